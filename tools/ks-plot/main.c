/* ks-plot: a stream to a picture of its timeline. */
#include <inttypes.h>

#include "cli/advice.h"
#include "cli/input.h"
#include "cli/output.h"
#include "cli/range.h"
#include "cli/symbols.h"
#include "cli/waits.h"

#include "plot.h"

enum { DEFAULT_TOP = 5, MAX_TASK_LANES = 256, MAX_PLOT_BINS = 16384, MIN_TEXT_BINS = 10 };
enum { OPT_TOP = CLI_RANGE_OPTIONS, OPT_FORMAT };
enum { FORMAT_SVG, FORMAT_TEXT };

static const struct cli_option options[] = {
	CLI_RANGE_OPTION_LIST("columns of the picture (default: 900 pixels, or the\n"
			      "terminal's width)"),
	[OPT_TOP] = { "top", "N",
		      "at most N task lanes, longest wait first (default\n5, or 256 with --pid, --tgid or --comm)" },
	[OPT_FORMAT] = { "format", "FORMAT", "svg or text (default: text on a terminal)" },
	{},
};

static const struct cli_program program = {
	.name = "ks-plot",
	.operands = "[FILE]",
	.summary =
		"Draw a timeline: a lane for each CPU, coloured by task, and lanes for the tasks\n"
		"that waited longest or that --pid, --tgid and --comm name, with waits as boxes.\n"
		"For one task, it adds the causes of its delays and the tasks involved.\n"
		"It draws on a terminal, and writes SVG anywhere else.",
	.example = "ks-read trace.dat | ks-plot -o trace.svg",
	.output_type = CLI_OTHER,
	.options = options,
	.selector = CLI_SELECT_ALL,
};

struct settings {
	struct cli_range range;
	int64_t top;
	int format;
};

static int get_default_format(void)
{
	static const char *const suffixes[] = { "svg",	"txt", "png", "jpg",
						"jpeg", "gif", "pdf", NULL };
	int format = cli_get_suffix_format(suffixes, -1);

	if (format > FORMAT_TEXT)
		cli_die_usage("%s: only SVG and text can be written; name it NAME.svg",
			      cli_common.output);
	return format >= 0 ? format : cli_output_is_terminal() ? FORMAT_TEXT : FORMAT_SVG;
}

static struct settings parse_options(void)
{
	static const char *const formats[] = { "svg", "text", NULL };
	struct settings settings = { .top = -1, .format = -1 };
	const char *argument;
	int option;

	while ((option = cli_next_option(&argument)) >= 0)
		if (option == CLI_RANGE_BINS)
			settings.range.bins = (uint32_t)cli_parse_integer(argument, 1,
									  MAX_PLOT_BINS);
		else if (option == OPT_TOP)
			settings.top = cli_parse_top(argument, 0, MAX_TASK_LANES);
		else if (option == OPT_FORMAT)
			settings.format = cli_parse_choice(argument, formats);
		else
			cli_range_parse_option(&settings.range, (enum cli_range_option)option,
					       argument);
	if (settings.top < 0)
		settings.top = ks_selector_restricts_tasks(&cli_selector) ? MAX_TASK_LANES :
									    DEFAULT_TOP;
	if (settings.format < 0)
		settings.format = get_default_format();
	return settings;
}

static uint32_t get_default_bins(int format)
{
	if (format == FORMAT_SVG)
		return SVG_BINS;
	return CLAMP(cli_output_columns(), TEXT_MARGIN + MIN_TEXT_BINS, MAX_PLOT_BINS) -
	       TEXT_MARGIN;
}

/* A machine whose runs and waits would be false is drawn without them. */
static void check_machines(struct ks_header *header)
{
	struct ks_events *events = ks_events_new(header);

	for (uint16_t m = 0; m < header->n_machines; m++)
		if (!*header->machines[m].sched && ks_tracker_check_input(events, m, &cli_error)) {
			cli_note("drawing events only: %s%s", cli_error.text,
				 cli_get_advice(&cli_error));
			/* The derivation skips a machine that has this key. */
			g_free(header->machines[m].sched);
			header->machines[m].sched = g_strdup(ks_start_names[KS_START_WAKING]);
		}
	ks_events_free(events);
}

/*
 * Applies --event and --where, which need the intervals as entries; the other selector options
 * choose lanes and the range. Returns the tracker that derives those entries, or NULL.
 */
static const struct ks_tracker *select_entries(struct ks_reader *reader)
{
	static struct ks_selector selector = { .warn = cli_note };
	struct cli_waits waits;

	if (!cli_selector.events && !cli_selector.where)
		return nullptr;
	waits = cli_waits_derive(reader, KS_START_WAKING, false);
	selector.events = cli_selector.events;
	selector.where = cli_selector.where;
	cli_check(ks_reader_select(reader, &selector, &cli_error));
	return waits.tracker;
}

static void check_task_count(const struct ks_timeline *timeline, int64_t top)
{
	if (!timeline->candidate_count && timeline->header->n_streams)
		cli_die("no task in the input matches %s; ks-histo --bins 1 --by task "
			"lists the tasks",
			cli_selector.tgids.n_ranges ? "--pid, --tgid or --comm" :
						      "--pid or --comm");
	if (timeline->candidate_count > top)
		cli_note("%u tasks match; drawing the %d with the longest waits",
			 timeline->candidate_count, (int)top);
}

int main(int argc, char **argv)
{
	const struct ks_tracker *stage_tracker;
	struct ks_symbols *symbols = nullptr;
	struct ks_tgid_history *tgids;
	struct ks_timeline *timeline;
	struct settings settings;
	struct ks_header *header;
	struct ks_events *events;
	struct ks_reader *reader;
	struct ks_matrix *matrix;
	struct ks_bins bins;
	struct plot plot;
	bool has_range;

	cli_start(&program, argc, argv);
	settings = parse_options();
	reader = cli_open_stream(&header);
	has_range = cli_range_resolve(&settings.range, get_default_bins(settings.format), reader,
				      &bins);
	check_machines(header);
	stage_tracker = select_entries(reader);
	events = ks_events_new(header);
	if (ks_selector_restricts_tasks(&cli_selector))
		symbols = cli_open_symbols(reader, events);
	tgids = cli_create_tgid_history(reader, events);
	timeline = ks_timeline_new(events, &bins, symbols, &cli_selector, tgids,
				   (unsigned int)settings.top);
	while (cli_check(ks_reader_read_matrix(reader, &matrix, &cli_error)))
		if (ks_timeline_add(timeline, matrix, &cli_error))
			cli_die("%s: %s", ks_reader_get_name(reader), cli_error.text);
	cli_finish_tgid_history(tgids, reader);
	if (has_range && ks_timeline_finish(timeline, &cli_error))
		cli_die("%s: %s", ks_reader_get_name(reader), cli_error.text);
	/* Unlike cli_waits_finish(), this accepts a trace without switches. */
	for (uint16_t m = 0; m < header->n_machines; m++)
		if (stage_tracker || !*header->machines[m].sched)
			cli_waits_note(stage_tracker ?: timeline->tracker, header, m,
				       KS_START_WAKING);
	if (timeline->omitted_span_count)
		cli_note("%" PRId64 " spans are not drawn, since they need more than %d rows",
			 timeline->omitted_span_count, KS_MAX_SPAN_ROWS);
	if (has_range && ks_selector_restricts_tasks(&cli_selector))
		check_task_count(timeline, settings.top);
	plot = plot_make(timeline);
	(settings.format == FORMAT_SVG ? draw_svg : draw_text)(&plot);
	ks_events_free(events);
	ks_reader_free(reader);
	return cli_finish(CLI_OK);
}
