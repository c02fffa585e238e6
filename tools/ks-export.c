/* ks-export: a stream as a Perfetto trace or a trace.dat. */
#include "cli/input.h"
#include "cli/output.h"
#include "cli/selector.h"
#include "cli/symbols.h"
#include "cli/unit.h"
#include "cli/value.h"
#include "cli/waits.h"
#include "export/dat_exporter.h"
#include "perfetto/exporter.h"
#include "sched/current_task.h"

enum format { FORMAT_PERFETTO, FORMAT_DAT };

static const char *const format_names[] = { "perfetto", "dat", nullptr };

static const struct cli_option options[] = {
	{ "format", "FORMAT", "perfetto or dat; by default, dat only if -o ends\nin .dat" },
	{},
};

static const struct cli_program program = {
	.name = "ks-export",
	.operands = "[FILE]",
	.summary = "Write a stream as a Perfetto trace, with the waits of ks-sched, or as a\n"
		   "trace.dat for KernelShark and trace-cmd.",
	.example = "ks-read trace.dat | ks-sched | ks-export -o trace.pftrace",
	.output_type = CLI_OTHER,
	.options = options,
	.selector = CLI_SELECT_ALL,
};

static void export_perfetto(struct ks_reader *reader, const struct ks_header *header,
			    struct ks_events *events)
{
	struct ks_pf_exporter *exporter;
	struct ks_matrix *matrix;
	struct ks_bytes output;

	if (cli_unit(header) != KS_UNIT_NS)
		cli_die("%s: the clock counts %s, and Perfetto takes nanoseconds; "
			"convert it with %s",
			ks_reader_get_name(reader), ks_unit_names[cli_unit(header)],
			cli_get_conversion_advice(header));
	for (uint16_t m = 0; m < header->n_machines; m++)
		if (ks_event_ids_include_switch(events, m, header->machines[m].thinned,
						header->machines[m].n_thinned))
			cli_note(
				"%s: no CPU tracks, since a filter removed some switches; ks-filter --hide keeps them",
				header->machines[m].source);
	exporter = ks_pf_exporter_new(events);
	do {
		if (!cli_check(ks_reader_read_matrix(reader, &matrix, &cli_error)))
			matrix = NULL;
		cli_check(ks_pf_exporter_convert(exporter, matrix, &output, &cli_error));
		cli_write(output.data, output.size);
	} while (matrix);
}

static void export_dat(struct ks_reader *reader, struct ks_header *header, struct ks_events *events)
{
	struct ks_symbols *symbols = cli_open_symbols(reader, events);
	struct ks_dat_exporter *exporter = ks_dat_exporter_new(header, events, symbols);
	struct ks_matrix *matrix;

	while (cli_check(ks_reader_read_matrix(reader, &matrix, &cli_error)))
		cli_check(ks_dat_exporter_add(exporter, matrix, &cli_error));
	cli_check(ks_dat_exporter_finish(exporter, cli_write, &cli_error));
}

int main(int argc, char **argv)
{
	struct cli_waits waits = {};
	struct ks_events *events;
	struct ks_reader *reader;
	struct ks_header *header;
	int format = -1;

	cli_start(&program, argc, argv);
	for (const char *argument; cli_next_option(&argument) >= 0;)
		format = cli_parse_choice(argument, format_names);
	if (format < 0)
		format = cli_get_suffix_format(format_names, FORMAT_PERFETTO);
	cli_common.export_format = format == FORMAT_DAT ? "trace.dat" : "Perfetto";
	cli_refuse_terminal();
	reader = cli_open_stream(&header);
	if (ks_selector_needs_intervals(&cli_selector, header))
		waits = cli_waits_derive(reader, KS_START_WAKING, false);
	cli_select_entries(reader);
	events = ks_events_new(header);
	if (format == FORMAT_DAT)
		export_dat(reader, header, events);
	else
		export_perfetto(reader, header, events);
	if (waits.reader)
		cli_waits_finish(&waits);
	ks_events_free(events);
	ks_reader_free(reader);
	return cli_finish(CLI_OK);
}
