/* Warnings about clocks. */
#ifndef CLI_CLOCKS_H
#define CLI_CLOCKS_H

#include "clock/clock_check.h"

/* NULL if check passes, else its message and advice, unescaped. Free it with g_free(). */
char *cli_get_clock_warning(ks_clock_check_fn *check, const struct ks_header *header,
			    uint16_t machine);

/* Prints a note for each machine whose recorder seems to have described a clock wrongly. */
void cli_note_suspect_clocks(const struct ks_header *header);

#endif
