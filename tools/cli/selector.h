/*
 * The selector options. A program lists those that it has in cli_program.selector,
 * and cli_next_option() parses them into cli_selector. Any failure is fatal.
 */
#ifndef CLI_SELECTOR_H
#define CLI_SELECTOR_H

#include "program.h"
#include "value.h"

/* Its window is valid after cli_resolve_selector(). */
extern struct ks_selector cli_selector;

/* --from, --to and --duration as given. */
extern struct cli_window_options {
	struct cli_time from, to, duration;
} cli_window_options;

/*
 * Resolves the window, and reports a stream, CPU or window that the input lacks.
 * For a program that tests entries itself; call it once, before reading any entry.
 */
void cli_resolve_selector(struct ks_reader *reader);

/*
 * If a selector option was given: cli_resolve_selector(), then ks_reader_select(),
 * and returns true. To select intervals, derive them first.
 */
bool cli_select_entries(struct ks_reader *reader);

/* For program.c: the options in the order of their bits, and their parser. */
extern const struct cli_option cli_selector_options[];
void cli_parse_selector_option(int index, const char *argument);

/* Whether the window counts from the start of the trace. */
bool cli_window_is_relative(void);

/* For a program that matches tasks itself. NULL without --tgid. Dies if no tgid is stated. */
struct ks_tgid_history *cli_create_tgid_history(struct ks_reader *reader, struct ks_events *events);

/* After the last entry. history may be NULL. */
void cli_finish_tgid_history(const struct ks_tgid_history *history, struct ks_reader *reader);

#endif
