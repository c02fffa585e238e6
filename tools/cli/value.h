/* The values of options. An invalid one is fatal, and the message names its option. */
#ifndef CLI_VALUE_H
#define CLI_VALUE_H

#include "select/selector.h"

int64_t cli_parse_integer(const char *text, int64_t min, int64_t max);

/* The index of text among choices, which end with NULL. */
int cli_parse_choice(const char *text, const char *const *choices);

/* The value of --top: an integer from min to max, or "all", which yields max. */
int64_t cli_parse_top(const char *text, int64_t min, int64_t max);

/* Nanoseconds, possibly negative. "1.5" is seconds, and sets *has_unit, which may be NULL. */
int64_t cli_parse_duration(const char *text, bool *has_unit);

/* Adds copies of the names in an option's value, which commas separate. */
void cli_parse_names(GPtrArray *names, const char *list);

/* Adds the integers of a list such as "1,4-7". */
void cli_parse_numbers(struct ks_number_set *numbers, const char *text, int64_t min, int64_t max);

/* A timestamp or, with a leading "+", an offset from the start of the trace. */
struct cli_time {
	const char *text; /* NULL if not given */
	int64_t value;
	bool has_unit;
};

struct cli_time cli_parse_time(const char *text);

static inline bool cli_time_is_relative(const struct cli_time *time)
{
	return time->text && time->text[0] == '+';
}

/*
 * The timestamp, or fallback if none was given. A relative time needs the
 * header's time range. A unit is refused on a clock that does not count nanoseconds.
 */
int64_t cli_resolve_time(const struct cli_time *time, const struct ks_header *header,
			 int64_t fallback);

/* --from and --to together, open where not given. Refuses a window that runs backwards. */
struct ks_time_range cli_resolve_window(const struct cli_time *from, const struct cli_time *to,
					const struct ks_header *header);

#endif
