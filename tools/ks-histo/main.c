/* ks-histo: a stream to time bins. */
#include "cli/input.h"
#include "cli/output.h"
#include "cli/range.h"
#include "cli/waits.h"

#include "event/tgids.h"
#include "rows.h"

enum { DEFAULT_BINS = 50 };
enum { OPT_BY = CLI_RANGE_OPTIONS, OPT_RUNNABLE };

static const struct cli_option options[] = {
	CLI_RANGE_OPTION_LIST("number of bins (default 50)"),
	[OPT_BY] = { "by", "KEY",
		     "a row for each stream, cpu, task, tgid or event\nthat a bin holds" },
	[OPT_RUNNABLE] = { "runnable", nullptr,
			   "add each CPU's mean and largest number of\nrunnable tasks; implies --by cpu" },
	{ 0 },
};

static const struct cli_program program = {
	.name = "ks-histo",
	.operands = "[FILE]",
	.summary =
		"Count events in equal bins of time, as KernelShark's model does. Bin -2 holds\n"
		"what lies before the range and bin -1 what lies after it. After ks-sched, each\n"
		"bin also has its busy time and waits.",
	.example = "ks-read trace.dat | ks-histo --bins 20 --by cpu",
	.output_type = CLI_REPORT,
	.options = options,
	.selector = CLI_SELECT_ALL,
};

static void fill_model(struct ks_histo *histo, struct ks_reader *reader)
{
	struct ks_matrix *matrix;

	ks_reader_set_demand(reader, ks_histo_get_demand(histo));
	while (cli_check(ks_reader_read_columns(reader, &matrix, &cli_error))) {
		if (ks_histo_needs_payloads(histo, matrix))
			cli_check(ks_reader_load_payloads(reader, &cli_error));
		if (ks_histo_add(histo, matrix, &cli_error))
			cli_die("%s: %s", ks_reader_get_name(reader), cli_error.text);
	}
	if (ks_histo_finish(histo, &cli_error)) {
		ks_error_prefix(&cli_error, "%s", ks_reader_get_name(reader));
		cli_check(-1);
	}
}

int main(int argc, char **argv)
{
	static const char *const keys[] = { "stream", "cpu", "task", "event", "tgid", NULL };
	struct model model = { .by = KS_BY_NOTHING };
	struct cli_range range = { 0 };
	struct cli_waits waits = {};
	struct ks_header *header;
	struct ks_reader *reader;
	const char *argument;
	bool counts_runnable = false;
	int option;

	cli_start(&program, argc, argv);
	while ((option = cli_next_option(&argument)) >= 0)
		if (option == OPT_BY)
			model.by = (enum ks_by)cli_parse_choice(argument, keys);
		else if (option == OPT_RUNNABLE)
			counts_runnable = true;
		else
			cli_range_parse_option(&range, (enum cli_range_option)option, argument);
	if (counts_runnable && model.by != KS_BY_NOTHING && model.by != KS_BY_CPU)
		cli_die_usage("--runnable needs --by cpu, not --by %s", keys[model.by]);
	if (counts_runnable)
		model.by = KS_BY_CPU;
	reader = cli_open_stream(&header);
	model.has_range = cli_range_resolve(&range, DEFAULT_BINS, reader, &model.bins);
	if (model.by == KS_BY_TGID)
		cli_check(ks_header_check_tgids(header, &cli_error));
	if (counts_runnable)
		model.runnable = cli_check_pointer(
			ks_reader_count_runnable(reader, &model.bins, &cli_error));
	/* Runs give a CPU a cell in the bins where it has no event. */
	if (counts_runnable || ks_selector_needs_intervals(&cli_selector, header))
		waits = cli_waits_derive(reader, KS_START_WAKING, false);
	if (ks_selector_restricts_tasks(&cli_selector) || cli_selector.cpus.n_ranges ||
	    cli_selector.streams.n_ranges || cli_selector.events || cli_selector.where)
		cli_check(ks_reader_select(reader, &cli_selector, &cli_error));
	model.events = ks_events_new(header);
	model.histo = ks_histo_new(model.events, &model.bins, model.by);
	fill_model(model.histo, reader);
	if (waits.reader)
		cli_waits_finish(&waits);
	print_rows(&model);
	ks_events_free(model.events);
	ks_reader_free(reader);
	return cli_finish(CLI_OK);
}
