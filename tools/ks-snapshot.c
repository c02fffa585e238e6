/* ks-snapshot: stores the context of the longest waits or spans, each in its own file. */
#include <errno.h>
#include <inttypes.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cli/input.h"
#include "cli/output.h"
#include "cli/report.h"
#include "cli/selector.h"
#include "cli/symbols.h"
#include "cli/text.h"
#include "cli/waits.h"
#include "snapshot/recorder.h"

enum { OPTION_DIRECTORY, OPTION_TOP, OPTION_BEFORE, OPTION_AFTER, OPTION_HISTORY };

constexpr size_t DEFAULT_TOP = 10;
constexpr int64_t DEFAULT_BEFORE = 50'000'000;
constexpr int64_t DEFAULT_AFTER = 10'000'000;
constexpr size_t MIB = 1 << 20;
constexpr size_t DEFAULT_HISTORY_SIZE = 24 * MIB;

static const struct cli_option options[] = {
	[OPTION_DIRECTORY] = { "output-directory", "DIR",
			       "store the snapshots there (default: snapshots)" },
	[OPTION_TOP] = { "top", "N",
			 "keep the N longest, or all (default: 10; all with\n"
			 "--event or --where)" },
	[OPTION_BEFORE] = { "before", "DURATION", "context before the start (default: 50ms)" },
	[OPTION_AFTER] = { "after", "DURATION", "context after the end (default: 10ms)" },
	[OPTION_HISTORY] = { "history", "MIB", "memory for the latest entries (default: 24)" },
	{ 0 },
};

static const struct cli_program program = {
	.name = "ks-snapshot",
	.operands = "[FILE]",
	.summary = "Store the context of the longest waits or, after ks-span, spans, each as a\n"
		   "complete stream in its own file. List the files when the input ends.",
	.example = "ks-live -e sched -e irq | ks-snapshot --comm ctl --top 10",
	.output_type = CLI_REPORT,
	.options = options,
	.selector = CLI_SELECT_ALL,
};

struct store {
	const char *directory;
	struct cli_output *output; /* of the snapshot being written */
};

/* The user member of a ks_snapshot. */
struct snapshot_file {
	struct stat status; /* after the commit */
	char path[];
};

static int64_t parse_context(const char *argument)
{
	int64_t duration = cli_parse_duration(argument, nullptr);

	if (duration < 0)
		cli_die_option("'%s' is negative", argument);
	return duration;
}

static void parse_options(struct ks_recorder_options *settings, struct store *store)
{
	const char *argument;

	for (int option; (option = cli_next_option(&argument)) >= 0;) {
		if (option == OPTION_DIRECTORY)
			store->directory = argument;
		else if (option == OPTION_TOP)
			settings->max_count = (size_t)cli_parse_top(argument, 1, INT64_MAX);
		else if (option == OPTION_BEFORE)
			settings->before = parse_context(argument);
		else if (option == OPTION_AFTER)
			settings->after = parse_context(argument);
		else
			settings->history_size = MIB * (size_t)cli_parse_integer(argument, 1, MIB);
	}
	if (!settings->max_count)
		settings->max_count = cli_selector.events || cli_selector.where ? SIZE_MAX :
										  DEFAULT_TOP;
}

/* A path that does not exist yet, such as DIR/15.462718300-21283us-pid138.rec. */
static char *choose_path(const struct store *store, const struct ks_snapshot *snapshot)
{
	char time[TEXT_NUMBER_SIZE];
	struct stat status;

	*text_time(time, snapshot->trigger.end, KS_UNIT_NS) = '\0';
	for (unsigned int number = 1;; number++) {
		g_autofree char *suffix = g_strdup_printf("-%u", number);
		g_autofree char *name = g_strdup_printf(
			"%s-%" PRId64 "us-pid%d%s%s%s.rec", time, snapshot->duration / 1000,
			snapshot->trigger.pid, snapshot->is_open ? "-open" : "",
			snapshot->trigger.is_truncated ? "-truncated" : "",
			number > 1 ? suffix : "");
		g_autofree char *path = g_build_filename(store->directory, name, nullptr);

		if (lstat(path, &status))
			return g_steal_pointer(&path);
	}
}

static struct ks_writer *open_snapshot(void *context, struct ks_snapshot *snapshot,
				       const struct ks_header *header)
{
	struct store *store = context;
	g_autofree char *path = choose_path(store, snapshot);
	size_t size = strlen(path) + 1;
	struct snapshot_file *file = g_malloc0(sizeof(*file) + size);

	memcpy(file->path, path, size);
	snapshot->user = file;
	store->output = cli_output_open(path);
	return cli_output_start_stream(store->output, header);
}

static void commit_snapshot(void *context, struct ks_snapshot *snapshot)
{
	struct store *store = context;
	struct snapshot_file *file = snapshot->user;

	cli_output_commit(store->output);
	if (lstat(file->path, &file->status))
		file->status = (struct stat){};
	if (snapshot->trigger.is_truncated)
		cli_note("%s: the interval begins before the retained entries; increase --history, "
			 "or widen the input's time window",
			 file->path);
}

/* A file that has been replaced or modified since its commit is not this run's. */
static void remove_snapshot(void *, struct ks_snapshot *snapshot)
{
	const struct snapshot_file *file = snapshot->user;
	struct stat status;

	if (!lstat(file->path, &status) && status.st_dev == file->status.st_dev &&
	    status.st_ino == file->status.st_ino && status.st_size == file->status.st_size &&
	    !memcmp(&status.st_mtim, &file->status.st_mtim, sizeof(status.st_mtim)) &&
	    unlink(file->path))
		cli_note("%s: cannot remove: %s", file->path, g_strerror(errno));
}

static void report_snapshot(void *data, void *report)
{
	const struct ks_snapshot *snapshot = data;
	const struct snapshot_file *file = snapshot->user;
	g_autofree char *name = g_path_get_basename(file->path);

	report_time(report, snapshot->trigger.end, KS_UNIT_NS);
	report_duration(report, snapshot->duration, KS_UNIT_NS);
	report_int(report, snapshot->trigger.pid);
	report_text(report, snapshot->comm);
	report_text(report, name);
}

static void print_report(GSequence *snapshots)
{
	struct report *report = report_new();

	report_column(report, "ts", "TIME");
	report_column(report, "duration", "DURATION");
	report_column(report, "pid", "PID");
	report_column(report, "comm", "COMM");
	report_column(report, "file", "FILE");
	g_sequence_foreach(snapshots, report_snapshot, report);
	report_end(report);
}

static enum ks_interval_kind choose_trigger_kind(const struct ks_header *header)
{
	if (cli_selector.events)
		return KS_INTERVAL_NONE;
	for (size_t m = 0; m < header->n_machines; m++)
		if (header->machines[m].n_spans)
			return KS_INTERVAL_SPAN;
	return KS_INTERVAL_WAIT;
}

static void record_input(struct ks_reader *reader, struct ks_recorder *recorder)
{
	struct ks_matrix *matrix;
	struct ks_error read_error;
	int64_t watermark;
	int result;

	while ((result = ks_reader_advance(reader, &matrix, &watermark, &read_error)) > 0) {
		if (result == KS_READ_TIME) {
			cli_check(ks_recorder_advance(recorder, watermark, &cli_error));
			continue;
		}
		result = ks_reader_load_payloads(reader, &read_error);
		if (result)
			break;
		cli_check(ks_recorder_add_matrix(recorder, matrix, &cli_error));
	}
	/* A live source may fail because of the spike that is pending. */
	cli_check(ks_recorder_finish(recorder, &cli_error));
	if (result) {
		cli_error = read_error;
		cli_die_error();
	}
}

int main(int argc, char **argv)
{
	struct store store = { .directory = "snapshots" };
	struct ks_recorder_options settings = { .before = DEFAULT_BEFORE,
						.after = DEFAULT_AFTER,
						.history_size = DEFAULT_HISTORY_SIZE,
						.open = open_snapshot,
						.commit = commit_snapshot,
						.remove = remove_snapshot,
						.context = &store };
	struct ks_header *header;
	struct ks_reader *reader;
	struct ks_events *events;
	struct ks_recorder *recorder;
	struct cli_waits waits;

	cli_start(&program, argc, argv);
	parse_options(&settings, &store);
	reader = cli_open_stream(&header);
	events = ks_events_new(header);
	settings.symbols = cli_open_symbols(reader, events);
	settings.kind = choose_trigger_kind(header);
	if (!ks_header_is_live(header))
		cli_check(ks_reader_find_time_ranges(reader, &cli_error));
	cli_resolve_selector(reader);
	waits = cli_waits_derive(reader, KS_START_WAKING, false);
	ks_header_add_stage(header, cli_command());
	settings.matcher =
		cli_check_pointer(ks_matcher_new(&cli_selector, reader, events, &cli_error));
	if (g_mkdir_with_parents(store.directory, ACCESSPERMS) ||
	    access(store.directory, W_OK | X_OK))
		cli_die("%s: cannot store snapshots there: %s", store.directory, g_strerror(errno));
	recorder = ks_recorder_new(events, &settings);
	record_input(reader, recorder);
	if (settings.kind == KS_INTERVAL_WAIT)
		cli_waits_finish(&waits);
	cli_check(ks_matcher_finish(settings.matcher, &cli_error));
	print_report(ks_recorder_get_snapshots(recorder));
	ks_events_free(events);
	ks_reader_free(reader);
	return cli_finish(CLI_OK);
}
