/* ks-read: a recording to a stream. */
#include <sched.h>

#include "cli/clocks.h"
#include "cli/input.h"
#include "cli/output.h"
#include "cli/progress.h"
#include "cli/selector.h"
#include "libtracecmd_reader.h"

enum { OPT_BUFFER, OPT_RAW_TS, OPT_SALVAGE, OPT_READER };

static const struct cli_option options[] = {
	[OPT_BUFFER] = { "buffer", "NAME", "read only this instance, or 'top'; may repeat" },
	[OPT_RAW_TS] = { "raw-ts", nullptr, "do not apply the recorded clock corrections" },
	[OPT_SALVAGE] = { "salvage", nullptr,
			  "keep the intact pages of a truncated or\n"
			  "damaged file, and mark the rest as loss" },
	[OPT_READER] = { "reader", "NAME", "native (default), or libtracecmd to compare" },
	{},
};

static const struct cli_program program = {
	.name = "ks-read",
	.operands = "[FILE]",
	.summary = "Turn a recording into a stream: all buffers and CPUs in time order, with the\n"
		   "recorded clock corrections applied. FILE is a trace.dat, a perf.data, a\n"
		   "Perfetto trace or ftrace text.",
	.example = "ks-read trace.dat | ks-sched | ks-stat",
	.output_type = CLI_STREAM,
	.options = options,
	.selector = CLI_SELECT_WINDOW,
};

/* The caller frees the result's buffers with g_free(). */
static struct ks_recording_options parse_options(void)
{
	static const char *const readers[] = { "native", "libtracecmd", nullptr };
	struct ks_recording_options settings = {};
	const char *argument;

	for (int option; (option = cli_next_option(&argument)) >= 0;) {
		if (option == OPT_BUFFER)
			*KS_APPEND(settings.buffers, settings.n_buffers) = argument;
		else if (option == OPT_RAW_TS)
			settings.raw_ts = true;
		else if (option == OPT_SALVAGE)
			settings.salvage = true;
		else
			settings.reference = cli_parse_choice(argument, readers) ?
						     &libtracecmd_reader :
						     nullptr;
	}
	if (settings.reference && (settings.raw_ts || settings.salvage))
		cli_die_usage("--raw-ts and --salvage need the native reader");
	return settings;
}

static void write_stream(struct ks_reader *reader, struct ks_recording *recording)
{
	struct ks_header *header = ks_reader_header(reader, &cli_error);
	struct ks_matrix *matrix;
	struct ks_writer *writer;

	cli_note_suspect_clocks(header);
	if (cli_select_entries(reader))
		ks_reader_seek(reader, cli_selector.window);
	writer = cli_write_stream(header);
	ks_reader_forward_on_demand(reader, writer);
	while (cli_check(ks_reader_read_matrix(reader, &matrix, &cli_error))) {
		cli_check(ks_writer_write_matrix(writer, matrix, &cli_error));
		cli_progress(ks_reader_get_name(reader), recording->bytes_read,
			     recording->bytes_total);
	}
}

/* The next stage wakes this one with each read, and is not to be preempted by it. */
static void request_batch_scheduling(void)
{
	if (sched_getscheduler(0) == SCHED_OTHER)
		sched_setscheduler(0, SCHED_BATCH, &(struct sched_param){});
}

int main(int argc, char **argv)
{
	struct ks_recording *recording;
	struct ks_recording_options settings;
	struct ks_reader *reader;
	const char *path;
	int count;

	cli_start(&program, argc, argv);
	settings = parse_options();
	path = cli_operands(1, &count)[0];
	cli_refuse_terminal();
	request_batch_scheduling();
	reader = ks_reader_new(cli_open_file(path), cli_input_name(path), nullptr);
	recording = cli_check_pointer(ks_reader_open_recording(reader, &settings, &cli_error));
	write_stream(reader, recording);
	for (guint i = 0; i < recording->notes->len; i++)
		cli_note("%s: %s", ks_reader_get_name(reader), (char *)recording->notes->pdata[i]);
	ks_reader_free(reader);
	g_free(settings.buffers);
	return cli_finish(CLI_OK);
}
