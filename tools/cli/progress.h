/* One line of progress on standard error, only if that is a terminal and the job is long. */
#ifndef CLI_PROGRESS_H
#define CLI_PROGRESS_H

#include <stdint.h>

/* Starts the delay before the first update. */
void cli_progress_start(void);

/* Cheap enough to call for every matrix. */
void cli_progress(const char *name, uint64_t done, uint64_t total);
void cli_progress_clear(void);

#endif
