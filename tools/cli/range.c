#include "range.h"
#include "text.h"

struct cli_move {
	enum cli_range_option option;
	double ratio;
	int32_t mark;
	int64_t steps;
	struct cli_time time;
};

static void parse_zoom(struct cli_move *move, const char *text)
{
	bool is_zoom_in = move->option == CLI_RANGE_ZOOM_IN;
	char *end;

	move->ratio = g_ascii_strtod(text, &end);
	if (end == text || (*end && *end != '@') ||
	    !(move->ratio >= 0 && move->ratio <= (is_zoom_in ? 1 : 1e9)))
		cli_die_option("'%s' is not a fraction from 0 to %s, like 0.5 or 0.5@12", text,
			       is_zoom_in ? "1" : "1e9");
	move->mark = *end ? (int32_t)cli_parse_integer(end + 1, -1, KS_MAX_BINS - 1) : -1;
}

void cli_range_parse_option(struct cli_range *range, enum cli_range_option option,
			    const char *argument)
{
	struct cli_move move = { .option = option };

	if (option == CLI_RANGE_BINS) {
		range->bins = (uint32_t)cli_parse_integer(argument, 1, KS_MAX_BINS);
		return;
	}
	if (option == CLI_RANGE_SHIFT)
		move.steps = cli_parse_integer(argument, INT32_MIN, INT32_MAX);
	else if (option == CLI_RANGE_JUMP)
		move.time = cli_parse_time(argument);
	else
		parse_zoom(&move, argument);
	*KS_APPEND(range->moves, range->move_count) = move;
}

static int apply_move(const struct cli_move *move, const struct ks_header *header,
		      struct ks_bins *bins)
{
	struct ks_time_range data = ks_header_get_time_range(header);

	if (move->mark >= (int32_t)bins->count)
		cli_die_usage("cannot zoom at bin %d: the bins are 0 to %u", move->mark,
			      bins->count - 1);
	if (move->option == CLI_RANGE_ZOOM_IN)
		return ks_bins_zoom_in(bins, data, move->ratio, move->mark, &cli_error);
	if (move->option == CLI_RANGE_ZOOM_OUT)
		return ks_bins_zoom_out(bins, data, move->ratio, move->mark, &cli_error);
	if (move->option == CLI_RANGE_SHIFT)
		ks_bins_shift(bins, data, move->steps);
	else
		ks_bins_jump(bins, data, cli_resolve_time(&move->time, header, 0));
	return 0;
}

/* An end that was not given is the data's, but never beyond the other end. */
static struct ks_time_range get_initial_range(const struct ks_header *header)
{
	const struct cli_window_options *options = &cli_window_options;
	struct ks_time_range data = ks_header_get_time_range(header);
	struct ks_time_range window = cli_selector.window;

	if (ks_time_range_is_empty(data) && cli_window_is_relative())
		return KS_TIME_RANGE_EMPTY;
	return (struct ks_time_range){ options->from.text ? window.first :
							    MIN(data.first, window.last),
				       options->to.text || options->duration.text ?
					       window.last :
					       MAX(data.last, window.first) };
}

bool cli_range_resolve(struct cli_range *range, uint32_t default_bins, struct ks_reader *reader,
		       struct ks_bins *bins)
{
	const struct ks_header *header = cli_check_pointer(ks_reader_header(reader, &cli_error));
	struct ks_time_range initial;
	int result;

	cli_check(ks_reader_find_time_ranges(reader, &cli_error));
	cli_resolve_selector(reader);
	cli_selector.has_window = false;
	initial = get_initial_range(header);
	result = ks_bins_cover(bins, range->bins ? range->bins : default_bins,
			       ks_time_range_is_empty(initial) ? (struct ks_time_range){ 0, 0 } :
								 initial,
			       &cli_error);
	for (size_t i = 0; !result && i < range->move_count; i++)
		result = apply_move(&range->moves[i], header, bins);
	if (result)
		cli_die("%s: %s; narrow it with --from and --to", ks_reader_get_name(reader),
			cli_error.text);
	g_free(g_steal_pointer(&range->moves));
	return !ks_time_range_is_empty(initial);
}

char *cli_range_format_options(struct ks_time_range range, enum ks_unit unit)
{
	const char *suffix = unit == KS_UNIT_NS ? "s" : "";
	char from[TEXT_NUMBER_SIZE];
	char to[TEXT_NUMBER_SIZE];

	*text_time(from, range.first, unit) = '\0';
	*text_time(to, range.last, unit) = '\0';
	return g_strdup_printf("--from %s%s --to %s%s", from, suffix, to, suffix);
}
