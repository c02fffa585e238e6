#include <inttypes.h>
#include <stdckdint.h>

#include "select/tgid_history.h"
#include "selector.h"
#include "text.h"
#include "unit.h"

enum {
	OPT_PID,
	OPT_TGID,
	OPT_COMM,
	OPT_CPU,
	OPT_STREAM,
	OPT_EVENT,
	OPT_WHERE,
	OPT_FROM,
	OPT_TO,
	OPT_DURATION
};

const struct cli_option cli_selector_options[] = {
	[OPT_PID] = { "pid", "LIST", "tasks by pid, as 1,200-210" },
	[OPT_TGID] = { "tgid", "LIST", "all threads of these processes" },
	[OPT_COMM] = { "comm", "LIST", "tasks by their name at the time, as 'ctl,kworker*'" },
	[OPT_CPU] = { "cpu", "LIST", "CPUs, as 0,4-7" },
	[OPT_STREAM] = { "stream", "LIST", "streams, as ks-info numbers them" },
	[OPT_EVENT] = { "event", "LIST", "events, as sched_switch,irq/* or 'sched_wak*'" },
	[OPT_WHERE] = { "where", "EXPR",
			"a test of fields, as 'next_pid == 1 && CPU < 4',\n"
			"'duration > 1ms' or 'comm ~ \"kworker*\"'" },
	[OPT_FROM] = { "from", "TIME", "start of the window: 15.4, or +20ms into the trace" },
	[OPT_TO] = { "to", "TIME", "end of the window, inclusive" },
	[OPT_DURATION] = { "duration", "TIME", "length of the window, instead of --to" },
	{},
};

struct ks_selector cli_selector = { .warn = cli_note };
struct cli_window_options cli_window_options;
static bool has_selector_option;

void cli_parse_selector_option(int index, const char *argument)
{
	struct ks_selector *selector = &cli_selector;
	struct cli_window_options *window = &cli_window_options;

	has_selector_option = true;
	switch (index) {
	case OPT_PID:
		cli_parse_numbers(&selector->pids, argument, INT32_MIN, INT32_MAX);
		break;
	case OPT_TGID:
		cli_parse_numbers(&selector->tgids, argument, 0, INT32_MAX);
		break;
	case OPT_COMM:
		ks_selector_add_comms(selector, argument);
		break;
	case OPT_CPU:
		cli_parse_numbers(&selector->cpus, argument, 0, KS_MAX_CPUS - 1);
		break;
	case OPT_STREAM:
		cli_parse_numbers(&selector->streams, argument, 0, KS_MAX_STREAMS - 1);
		break;
	case OPT_EVENT:
		if (!selector->events)
			selector->events = g_ptr_array_new_null_terminated(0, g_free, TRUE);
		cli_parse_names(selector->events, argument);
		break;
	case OPT_WHERE:
		if (!selector->where)
			selector->where = ks_filter_new();
		if (ks_filter_add(selector->where, argument, &cli_error))
			cli_die_option("%s", cli_error.text);
		break;
	case OPT_FROM:
		window->from = cli_parse_time(argument);
		break;
	case OPT_TO:
		window->to = cli_parse_time(argument);
		break;
	default:
		window->duration = cli_parse_time(argument + (*argument == '+'));
		if (window->duration.value < 0)
			cli_die_option("'%s' is negative", argument);
	}
	if (window->to.text && window->duration.text)
		cli_die_usage("--to and --duration exclude each other");
	selector->has_window |= index >= OPT_FROM;
}

static void resolve_window(const struct ks_header *header)
{
	const struct cli_window_options *options = &cli_window_options;
	struct ks_time_range trace = ks_header_get_time_range(header);
	struct ks_time_range *window = &cli_selector.window;
	char first[TEXT_NUMBER_SIZE];
	char last[TEXT_NUMBER_SIZE];

	*window = cli_resolve_window(&options->from, &options->to, header);
	if (options->duration.text &&
	    ckd_add(&window->last, options->from.text ? window->first : trace.first,
		    cli_resolve_time(&options->duration, header, 0)))
		window->last = INT64_MAX;
	if (ks_time_range_is_empty(trace) ||
	    !ks_time_range_is_empty(ks_time_range_intersection(*window, trace)))
		return;
	*text_time(first, trace.first, cli_unit(header)) = '\0';
	*text_time(last, trace.last, cli_unit(header)) = '\0';
	cli_note("the window is outside the trace, which is from %s to %s", first, last);
}

/* The highest CPU that any machine has, or -1. */
static int64_t find_last_cpu(const struct ks_header *header)
{
	int64_t last = -1;

	for (size_t s = 0; s < header->n_streams; s++) {
		const struct ks_stream *stream = &header->streams[s];

		last = MAX(last, (int64_t)header->machines[stream->machine].cpu_count - 1);
		if (stream->n_cpus)
			last = MAX(last, stream->cpus[stream->n_cpus - 1].id);
	}
	return last;
}

bool cli_window_is_relative(void)
{
	const struct cli_window_options *options = &cli_window_options;

	return cli_time_is_relative(&options->from) || cli_time_is_relative(&options->to) ||
	       (options->duration.text && !options->from.text);
}

void cli_resolve_selector(struct ks_reader *reader)
{
	const struct ks_header *header = cli_check_pointer(ks_reader_header(reader, &cli_error));
	const struct ks_number_set *streams = &cli_selector.streams;
	const struct ks_number_set *cpus = &cli_selector.cpus;
	int64_t last_cpu;

	if (ks_header_is_live(header) ? cli_window_is_relative() :
					cli_selector.has_window || cpus->n_ranges)
		cli_check(ks_reader_find_time_ranges(reader, &cli_error));
	resolve_window(header);
	for (size_t i = 0; header->n_streams && i < streams->n_ranges; i++)
		if (streams->ranges[i].first >= (int64_t)header->n_streams)
			cli_die("--stream: there is no stream %" PRId64 "; the last is %zu",
				streams->ranges[i].first, header->n_streams - 1);
	last_cpu = find_last_cpu(header);
	for (size_t i = 0; last_cpu >= 0 && i < cpus->n_ranges; i++)
		if (cpus->ranges[i].first > last_cpu)
			cli_note("--cpu: there is no CPU %" PRId64 "; the last is %" PRId64,
				 cpus->ranges[i].first, last_cpu);
}

bool cli_select_entries(struct ks_reader *reader)
{
	if (!has_selector_option)
		return false;
	cli_resolve_selector(reader);
	cli_check(ks_reader_select(reader, &cli_selector, &cli_error));
	return true;
}

struct ks_tgid_history *cli_create_tgid_history(struct ks_reader *reader, struct ks_events *events)
{
	struct ks_tgid_history *history;

	if (!cli_selector.tgids.n_ranges)
		return nullptr;
	history = ks_tgid_history_new(events, &cli_selector, &cli_error);
	if (!history)
		cli_check(ks_fail_in(&cli_error, "%s", ks_reader_get_name(reader)));
	return history;
}

void cli_finish_tgid_history(const struct ks_tgid_history *history, struct ks_reader *reader)
{
	if (history && ks_tgid_history_finish(history, &cli_error))
		cli_check(ks_fail_in(&cli_error, "%s", ks_reader_get_name(reader)));
}
