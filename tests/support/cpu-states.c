/* cpu-states all|tasks <STREAM: prints the calls of the CPU state hooks, in microseconds. */
#include <inttypes.h>
#include <stdio.h>

#include <ksstream/reader.h>

#include "cli/program.h"
#include "sched/cpu_state.h"

static const char *format_cause(const struct ks_cause *cause)
{
	return cause->kind == KS_CAUSE_UNKNOWN ? "unknown" : cause->name;
}

static void on_change(void *, struct ks_cpu_state *, int64_t ts, const struct ks_cause *cause,
		      enum ks_decision)
{
	printf("%" PRId64 " %s\n", ts / 1000, format_cause(cause));
}

static void on_revision(void *, struct ks_cpu_state *, int64_t since, const struct ks_cause *old,
			const struct ks_cause *cause)
{
	printf("%s was %s since %" PRId64 "\n", format_cause(old), format_cause(cause),
	       MAX(since, 0) / 1000);
}

static void on_irq_end(void *, struct ks_cpu_state *, const struct ks_irq_frame *frame,
		       const struct ks_entry *exit_entry)
{
	printf("%s %s\n", frame->cause->name, exit_entry ? "exited" : "has no exit");
}

static void on_event(void *, struct ks_cpu_state *cpu, const struct ks_entry *,
		     const struct ks_cpu_event *event)
{
	if (event->kind >= KS_CPU_GUEST_ENTRY)
		puts(cpu->guest_mode == KS_MODE_GUEST ? "guest mode" : "host mode");
}

int main(int, char **argv)
{
	static const struct ks_cpu_hooks hooks = { on_change, on_revision, on_irq_end, on_event };
	struct ks_reader *reader = ks_reader_new(0, "standard input", NULL);
	struct ks_events *events =
		ks_events_new(cli_check_pointer(ks_reader_header(reader, &cli_error)));
	struct ks_tracker *tracker;
	struct ks_matrix *matrix;

	cli_check(ks_reader_find_time_ranges(reader, &cli_error));
	tracker = ks_tracker_new(events, NULL, NULL);
	ks_cpu_states_new(tracker, events, strcmp(argv[1], "all") ? 0 : KS_TRACK_ALL, &hooks, NULL);
	while (cli_check(ks_reader_read_matrix(reader, &matrix, &cli_error)))
		cli_check(ks_tracker_add_matrix(tracker, matrix, &cli_error));
	cli_check(ks_tracker_finish(tracker, &cli_error));
	ks_events_free(events);
	ks_reader_free(reader);
	return 0;
}
