#include <inttypes.h>
#include <stdckdint.h>

#include "program.h"
#include "unit.h"
#include "value.h"

int64_t cli_parse_integer(const char *text, int64_t min, int64_t max)
{
	gint64 value;

	if (!g_ascii_string_to_signed(text, 10, min, max, &value, NULL))
		cli_die_option("'%s' is not an integer from %" PRId64 " to %" PRId64, text, min,
			       max);
	return value;
}

int cli_parse_choice(const char *text, const char *const *choices)
{
	for (int i = 0; choices[i]; i++)
		if (!strcmp(text, choices[i]))
			return i;
	cli_die_option("'%s' is not one of %s", text, g_strjoinv(", ", (char **)choices));
}

int64_t cli_parse_top(const char *text, int64_t min, int64_t max)
{
	gint64 value = max;

	if (strcmp(text, "all") != 0 && !g_ascii_string_to_signed(text, 10, min, max, &value, NULL))
		cli_die_option("'%s' is not 'all' or an integer from %" PRId64 " to %" PRId64, text,
			       min, max);
	return value;
}

int64_t cli_parse_duration(const char *text, bool *has_unit)
{
	bool is_seconds = g_regex_match_simple("^[-+]?[0-9]*\\.[0-9]+$", text, G_REGEX_RAW, 0);
	g_autofree char *with_unit = g_strconcat(text, is_seconds ? "s" : "", NULL);
	int64_t value;

	if (ks_time_parse(with_unit, &value, has_unit, &cli_error))
		cli_die_option("%s", cli_error.text);
	return value;
}

void cli_parse_names(GPtrArray *names, const char *list)
{
	g_auto(GStrv) items = g_strsplit(list, ",", -1);

	if (!*items)
		cli_die_option("needs a name");
	for (char **item = items; *item; item++) {
		if (!*g_strstrip(*item))
			cli_die_option("'%s' has an empty name", list);
		g_ptr_array_add(names, g_strdup(*item));
	}
}

void cli_parse_numbers(struct ks_number_set *numbers, const char *text, int64_t min, int64_t max)
{
	g_auto(GStrv) items = g_strsplit(text, ",", -1);

	if (!*items)
		cli_die_option("needs a number, or a list like 1,4-7");
	for (char **item = items; *item; item++) {
		struct ks_time_range *range = KS_APPEND(numbers->ranges, numbers->n_ranges);
		char *dash = *g_strstrip(*item) ? strchr(*item + 1, '-') : NULL;

		if (dash)
			*dash = '\0';
		range->first = cli_parse_integer(*item, min, max);
		range->last = dash ? cli_parse_integer(dash + 1, range->first, max) : range->first;
	}
}

struct cli_time cli_parse_time(const char *text)
{
	struct cli_time time = { .text = text };

	time.value = cli_parse_duration(text, &time.has_unit);
	return time;
}

int64_t cli_resolve_time(const struct cli_time *time, const struct ks_header *header,
			 int64_t fallback)
{
	struct ks_time_range range = ks_header_get_time_range(header);
	enum ks_unit unit = cli_unit(header);
	int64_t ts = time->value;

	if (!time->text)
		return fallback;
	if (time->has_unit && unit != KS_UNIT_NS)
		cli_die("'%s' is a time, but this clock counts %s; give a plain integer, "
			"or convert the clock with ks-calib --hz",
			time->text, ks_unit_names[unit]);
	if (cli_time_is_relative(time) && !ks_time_range_is_empty(range) &&
	    ckd_add(&ts, range.first, time->value))
		cli_die("'%s' lies past the last possible timestamp", time->text);
	return ts;
}

struct ks_time_range cli_resolve_window(const struct cli_time *from, const struct cli_time *to,
					const struct ks_header *header)
{
	struct ks_time_range window = { cli_resolve_time(from, header, INT64_MIN),
					cli_resolve_time(to, header, INT64_MAX) };

	if (!ks_time_range_is_empty(window))
		return window;
	/* An empty trace has no start to count from, and nothing to select. */
	if (ks_time_range_is_empty(ks_header_get_time_range(header)) &&
	    cli_time_is_relative(from) != cli_time_is_relative(to))
		return KS_TIME_RANGE_ALL;
	cli_die("--from %s is after --to %s%s", from->text, to->text,
		cli_time_is_relative(to) ? "; a + counts from the start of the trace" : "");
}
