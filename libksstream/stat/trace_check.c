#include <inttypes.h>

#include "clock/clock_check.h"
#include "event/filtered.h"
#include "sched/vcpu.h"
#include "trace_check.h"

struct trace_check {
	const struct ks_header *header;
	struct ks_events *events;
	struct ks_tracker *tracker;
	struct ks_vcpus *vcpus;
	struct ks_entry_counts *counts;
	struct ks_anomaly *unseen; /* by machine: waits of tasks that ran without a switch */
	ks_finding_fn *on_finding;
	void *context;
};

/* Sets the description of a finding, which must be an lvalue, and reports it. */
#define REPORT(check, finding, ...) \
	(ks_error_set(&(finding).description, __VA_ARGS__), \
	 (check)->on_finding((check)->context, &(finding)))

static struct ks_finding make_finding(const char *name, uint16_t machine, int32_t cpu)
{
	return (struct ks_finding){ name, machine, KS_FINDING_NONE, cpu, .count = KS_FINDING_NONE };
}

static int64_t saturate_count(__int128 count)
{
	return (int64_t)MIN(count, INT64_MAX);
}

/* Whether the order of the machine's scheduler events is evidence about the recording. */
static bool can_track(struct trace_check *check, uint16_t machine)
{
	struct ks_finding finding = make_finding(nullptr, machine, KS_FINDING_NONE);

	if (check->header->machines[machine].lacks_switches) {
		finding.check = "per_task";
		(void)ks_fail_as(&finding.description, KS_ERROR_PER_TASK_RECORDING,
				 "only some tasks' events were recorded");
		check->on_finding(check->context, &finding);
		return false;
	}
	/* The tracker also refuses clocks that count no nanoseconds, but order needs no unit. */
	if (check->header->machines[machine].n_thinned &&
	    ks_tracker_check_input(check->events, machine, &finding.description)) {
		REPORT(check, finding,
		       "after ks-filter, unflagged loss cannot be told from what it removed; "
		       "check the stream before the filter");
		return false;
	}
	return !ks_check_mixed_clocks(check->header, machine, &finding.description);
}

static void count_unseen_run(void *context, const struct ks_tracked_interval *interval)
{
	struct ks_anomaly *unseen =
		&((struct trace_check *)context)->unseen[interval->task->machine];

	if (interval->type == KS_EVENT_DISCARDED &&
	    interval->discard_reason == KS_DISCARD_RAN_UNSEEN && !interval->initial &&
	    !unseen->count++)
		*unseen = (struct ks_anomaly){ 1, interval->end, interval->cpu };
}

static int read_entries(struct trace_check *check, struct ks_reader *reader, struct ks_error *err)
{
	struct ks_matrix *matrix;
	int result;

	while ((result = ks_reader_read_matrix(reader, &matrix, err)) > 0) {
		uint32_t vcpu_row_count = ks_vcpus_count(check->vcpus) ? matrix->count : 0;

		ks_entry_counts_add(check->counts, matrix);
		if (ks_tracker_add_matrix(check->tracker, matrix, err))
			return ks_fail_in(err, "%s", ks_reader_get_name(reader));
		for (uint32_t i = 0; i < vcpu_row_count; i++) {
			struct ks_entry entry = ks_matrix_get_entry(matrix, i);

			ks_vcpus_update(check->vcpus, &entry);
		}
	}
	if (!result && ks_tracker_finish(check->tracker, err))
		return ks_fail_in(err, "%s", ks_reader_get_name(reader));
	return result;
}

/* A clause for the cause of a CPU's gaps; "" if it may be an overflow. */
static const char *get_gap_cause(const struct ks_header *header, const struct ks_finding *finding)
{
	const struct ks_stream *stream = &header->streams[finding->stream];

	if (header->machines[finding->machine].salvaged)
		return "; the file is damaged, or the buffer was too small";
	for (const struct ks_cpu_stats *stats = stream->stats;
	     stats && stats < stream->stats + stream->n_stats; stats++)
		if (stats->cpu == finding->cpu && !stats->overrun && !stats->dropped &&
		    !stats->commit_overrun)
			return "; the buffer did not overflow, so they were read from it but not saved";
	return "";
}

static void check_gaps(struct trace_check *check, struct ks_finding finding,
		       const struct ks_cpu_counts *cpu)
{
	g_autofree char *amount = nullptr;
	const char *cause = get_gap_cause(check->header, &finding);

	finding.check = "lost";
	finding.ts = &cpu->first_gap_ts;
	if (cpu->gaps > cpu->uncounted_gaps) {
		finding.count = saturate_count(cpu->lost);
		amount = g_strdup_printf("%s%" PRId64, cpu->uncounted_gaps ? "more than " : "",
					 finding.count);
	}
	ks_error_set(&finding.description, "%s events are missing, in %" PRIu64 " gap%s%s",
		     amount ?: "an unknown number of", cpu->gaps, cpu->gaps == 1 ? "" : "s", cause);
	finding.description.code = *cause ? KS_ERROR_OTHER : KS_ERROR_BUFFER_OVERFLOW;
	check->on_finding(check->context, &finding);
}

static void check_clock_steps(struct trace_check *check, struct ks_finding finding,
			      const struct ks_cpu_counts *cpu)
{
	/* A step is in the unit that the clock had then, which a calibration may have changed. */
	bool is_converted = check->header->streams[finding.stream].n_calibrations ||
			    check->header->machines[finding.machine].recorded.tsc_mult;

	finding.check = "backwards";
	finding.count = saturate_count(cpu->steps_back);
	finding.ts = &cpu->first_step_ts;
	finding.max_step = is_converted ? nullptr : &cpu->max_step;
	REPORT(check, finding, "the clock stepped back %" PRIu64 " time%s", cpu->steps_back,
	       cpu->steps_back == 1 ? "" : "s");
}

static void check_kernel_counters(struct trace_check *check, struct ks_finding finding,
				  const struct ks_cpu_stats *stats)
{
	const struct ks_cpu_counts *cpu =
		ks_stream_counts_find_cpu(&check->counts->streams[finding.stream], stats->cpu);
	/* Every overrun is marked as a gap, so a window without one excludes them all. */
	bool excludes_overrun = check->header->machines[finding.machine].windowed &&
				!(cpu && cpu->gaps);
	/* Unread events are no loss: trace-cmd saves these counters before it has read all. */
	const struct {
		uint64_t count;
		const char *description;
	} counters[] = {
		{ excludes_overrun ? 0 : stats->overrun, "overwritten in a full buffer" },
		{ stats->commit_overrun, "lost in nested writes" },
		{ stats->dropped, "dropped at a full buffer" },
	};

	finding.check = "statistics";
	finding.cpu = stats->cpu;
	for (size_t i = 0; i < G_N_ELEMENTS(counters); i++) {
		finding.count = saturate_count(counters[i].count);
		if (finding.count)
			REPORT(check, finding,
			       "over the whole recording, the kernel counted %" PRIu64 " events %s",
			       counters[i].count, counters[i].description);
	}
}

static void check_stream(struct trace_check *check, size_t index)
{
	const struct ks_stream_counts *counts = &check->counts->streams[index];
	const struct ks_stream *stream = &check->header->streams[index];
	struct ks_finding finding = make_finding(nullptr, stream->machine, 0);

	finding.stream = (int32_t)index;
	for (size_t c = 0; c < counts->cpu_count; c++) {
		finding.cpu = (int32_t)c;
		if (counts->cpus[c] && counts->cpus[c]->gaps)
			check_gaps(check, finding, counts->cpus[c]);
		if (counts->cpus[c] && counts->cpus[c]->steps_back)
			check_clock_steps(check, finding, counts->cpus[c]);
	}
	for (size_t i = 0; i < stream->n_stats; i++)
		check_kernel_counters(check, finding, &stream->stats[i]);
}

static void check_anomaly(struct trace_check *check, uint16_t machine, const char *name,
			  const struct ks_anomaly *anomaly, const char *description)
{
	struct ks_finding finding = make_finding(name, machine, anomaly->cpu);

	finding.count = saturate_count(anomaly->count);
	finding.ts = &anomaly->ts;
	if (anomaly->count)
		REPORT(check, finding,
		       "%s (%" PRIu64 " on all CPUs), so events are missing or out of order",
		       description, anomaly->count);
}

static bool has_entries(const struct trace_check *check, uint16_t machine, int32_t id)
{
	for (size_t s = 0; s < check->header->n_streams; s++)
		if (check->header->streams[s].machine == machine &&
		    g_hash_table_contains(check->counts->streams[s].events, &id))
			return true;
	return false;
}

static void check_scheduler(struct trace_check *check, uint16_t machine)
{
	const struct ks_tracker_counts *counts = ks_tracker_get_counts(check->tracker, machine);

	check_anomaly(check, machine, "unexplained", &counts->unexplained,
		      "a sleeping task ran without a wake-up");
	check_anomaly(check, machine, "mismatched", &counts->mismatched,
		      "a switch left a task that the CPU was not running");
	/* A gap or an untraced CPU explains that, and is a finding itself. */
	if (check->unseen[machine].count && !counts->untraced_count &&
	    !has_entries(check, machine, KS_EVENT_LOST))
		check_anomaly(check, machine, "unseen", &check->unseen[machine],
			      "a waiting task ran without a switch to it");
	for (size_t i = 0; i < counts->untraced_count; i++) {
		struct ks_finding finding = make_finding("untraced", machine, counts->untraced[i]);

		REPORT(check, finding,
		       "tasks were sent to this CPU, but the trace has no data for it");
	}
}

static void check_clock(struct trace_check *check, uint16_t machine, ks_clock_check_fn *test)
{
	struct ks_finding finding = make_finding("clock", machine, KS_FINDING_NONE);

	if (test(check->header, machine, &finding.description))
		check->on_finding(check->context, &finding);
}

static uint64_t count_guest_events(const struct trace_check *check,
				   const struct ks_vcpu_thread *vcpu)
{
	uint64_t count = 0;

	for (size_t s = 0; s < check->header->n_streams; s++) {
		const struct ks_cpu_counts *cpu =
			ks_stream_counts_find_cpu(&check->counts->streams[s], vcpu->cpu);

		if (cpu && check->header->streams[s].machine == vcpu->guest)
			count += cpu->events;
	}
	return count;
}

/* Whether a machine recorded the event, also if a filter has removed its entries since. */
static bool has_recorded_event(const struct trace_check *check, uint16_t index, const char *name)
{
	const struct ks_machine *machine = &check->header->machines[index];

	for (size_t f = 0; f < machine->n_formats; f++) {
		const struct ks_format *format = &check->header->formats[machine->formats[f]];

		if (!strcmp(format->name, name) &&
		    (ks_machine_get_filter_state(machine, format->id) ||
		     has_entries(check, index, format->id)))
			return true;
	}
	return false;
}

/* For a vCPU of which no event lies between two guest-mode events of its host thread. */
static void check_unmatched_vcpu(struct trace_check *check, const struct ks_vcpu_thread *vcpu,
				 struct ks_finding finding)
{
	/* The host's events may lie just outside a window. */
	bool is_windowed = check->header->machines[vcpu->host].windowed;
	g_autoptr(GPtrArray) missing = g_ptr_array_new_null_terminated(0, nullptr, true);

	for (const char *const *name = ks_vcpus_get_event_names(check->header, vcpu->host); *name;
	     name++)
		if (!is_windowed && !has_recorded_event(check, vcpu->host, *name))
			g_ptr_array_add(missing, (void *)*name);
	if (missing->len) {
		finding.check = nullptr;
		finding.missing_events = (char **)missing->pdata;
		REPORT(check, finding, "vCPU %u cannot be checked against its host", vcpu->cpu);
	} else if (is_windowed || !vcpu->reason) {
		finding.check = nullptr;
		REPORT(check, finding,
		       "vCPU %u cannot be checked against its host: the stream has too few "
		       "KVM events of host pid %d",
		       vcpu->cpu, vcpu->pid);
	} else {
		REPORT(check, finding,
		       "none of its %" PRId64 " events lies among the KVM events of host pid "
		       "%d, so the two clocks are not aligned",
		       finding.count, vcpu->pid);
	}
}

static void check_vcpu(struct trace_check *check, const struct ks_vcpu_thread *vcpu)
{
	struct ks_finding finding = make_finding("guest", (uint16_t)vcpu->guest, vcpu->cpu);

	finding.count = saturate_count(vcpu->outside.count ?: count_guest_events(check, vcpu));
	if (vcpu->outside.count) {
		finding.ts = &vcpu->outside.ts;
		REPORT(check, finding,
		       "%" PRIu64 " of %" PRIu64 " events lie where host pid %d was not in "
		       "guest mode, so the two clocks are not aligned",
		       vcpu->outside.count, vcpu->checked, vcpu->pid);
	} else if (finding.count && !vcpu->checked) {
		check_unmatched_vcpu(check, vcpu, finding);
	}
}

static void report_findings(struct trace_check *check)
{
	for (size_t s = 0; s < check->header->n_streams; s++)
		check_stream(check, s);
	for (uint16_t m = 0; m < check->header->n_machines; m++) {
		check_scheduler(check, m);
		check_clock(check, m, ks_check_mixed_clocks);
		check_clock(check, m, ks_check_tsc_conversion);
	}
	for (size_t i = 0; i < ks_vcpus_count(check->vcpus); i++)
		check_vcpu(check, ks_vcpus_get(check->vcpus, i));
}

int ks_check_trace(struct ks_reader *reader, ks_finding_fn *on_finding, void *context,
		   struct ks_error *err)
{
	static const struct ks_tracker_hooks hooks = { .on_interval = count_unseen_run };
	struct trace_check check = { ks_reader_header(reader, err), .on_finding = on_finding,
				     .context = context };
	int result;

	if (!check.header || ks_reader_find_time_ranges(reader, err))
		return -1;
	check.events = ks_events_new(check.header);
	check.tracker = ks_tracker_new(check.events, &hooks, &check);
	check.vcpus = ks_vcpus_new(check.events);
	check.counts = ks_entry_counts_new(check.header);
	check.unseen = g_new0(struct ks_anomaly, check.header->n_machines);
	for (uint16_t m = 0; m < check.header->n_machines; m++)
		if (!can_track(&check, m))
			ks_tracker_set_start(check.tracker, m, KS_START_NEVER);
	result = read_entries(&check, reader, err);
	if (!result)
		report_findings(&check);
	g_free(check.unseen);
	ks_entry_counts_free(check.counts);
	ks_events_free(check.events);
	return result;
}
