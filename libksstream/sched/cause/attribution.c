#include "attribution.h"
#include "throttle.h"

/* The CPU whose time is being split. */
struct cpu_attribution {
	struct ks_history *history;
	struct ks_cause_sink *sink;
	struct vcpu_history *vcpu;
	uint16_t cpu;
};

static void add_segment(const struct cpu_attribution *attribution, const struct ks_cause *cause,
			const struct timeline_cursor *cursor)
{
	ks_sink_add(attribution->sink,
		    (struct ks_cause_segment){ cause, cursor->from, cursor->to, attribution->cpu,
					       attribution->vcpu });
}

/* Splits the idle segment at cursor by the idle states of the attributed CPU. */
static void add_idle_time(const struct cpu_attribution *attribution, uint16_t machine,
			  const struct timeline_cursor *cursor)
{
	struct cpu_history *cpu = ks_history_get_cpu(attribution->history, machine,
						     attribution->cpu);
	struct timeline_cursor state = ks_timeline_seek(&cpu->idle_states, cursor->from,
							cursor->to);

	while (ks_timeline_next(&state))
		add_segment(attribution, state.segment.cause ?: cursor->segment.cause, &state);
}

static void add_timeline(const struct cpu_attribution *attribution, uint16_t machine,
			 struct timeline *timeline, int64_t from, int64_t to, bool is_for_guest)
{
	struct ks_history *history = attribution->history;
	struct timeline_cursor cursor = ks_timeline_seek(timeline, from, to);
	bool is_filtered = ks_cpu_states_is_filtered(history->cpu_states, machine);

	while (ks_timeline_next(&cursor)) {
		const struct ks_cause *cause = cursor.segment.cause;

		if (is_filtered)
			cause = ks_cpu_states_get_filtered_cause(history->cpu_states, machine,
								 cause);
		if (is_for_guest)
			cause = ks_causes_get_for_guest(history->causes, cause);
		if (cause->kind == KS_CAUSE_IDLE)
			add_idle_time(attribution, machine, &cursor);
		else
			add_segment(attribution, cause, &cursor);
	}
}

/* Adds a time in which the vCPU's thread was queued on host_cpu, as its guest sees it. */
static void add_host_time(const struct cpu_attribution *attribution, struct timeline *host_cpu,
			  int64_t from, int64_t to)
{
	struct timeline_cursor cursor = ks_timeline_seek(&attribution->vcpu->throttling, from, to);

	while (ks_timeline_next(&cursor))
		if (cursor.segment.cause)
			add_segment(attribution, cursor.segment.cause, &cursor);
		else
			add_timeline(attribution, attribution->vcpu->thread->host, host_cpu,
				     cursor.from, cursor.to, true);
}

void ks_attribute_cpu_time(struct ks_history *history, uint16_t machine, uint16_t cpu, int64_t from,
			   int64_t to, struct ks_cause_sink *sink)
{
	struct cpu_history *own = ks_history_get_cpu(history, machine, cpu);
	const struct cpu_attribution attribution = { history, sink, own->vcpu, cpu };

	if (own->vcpu && from < to) {
		int64_t host_end = CLAMP(own->vcpu->host_end, from, to);
		struct timeline_cursor cursor = ks_timeline_seek(&own->vcpu->host_timeline, from,
								 host_end);

		while (ks_timeline_next(&cursor)) {
			const struct ks_cause *cause = cursor.segment.cause;

			if (!cause)
				add_timeline(&attribution, machine, &own->timeline, cursor.from,
					     cursor.to, false);
			else if (cause->kind == KS_CAUSE_HOST_CPU)
				add_host_time(&attribution, cause->host_cpu, cursor.from,
					      cursor.to);
			else
				add_segment(&attribution, cause, &cursor);
		}
		from = host_end;
	}
	add_timeline(&attribution, machine, &own->timeline, from, to, false);
}

struct steal_sink {
	struct ks_cause_sink sink;
	int64_t reaction_start;
	struct ks_steal steal;
	int64_t max_duration; /* of a segment of steal */
};

static void add_steal_segment(struct ks_cause_sink *base, const struct ks_cause_segment *segment)
{
	struct steal_sink *sink = (struct steal_sink *)base;
	int64_t duration = ks_get_elapsed(segment->from, segment->to);

	if (segment->cause->kind == KS_CAUSE_HOST_TASK) {
		sink->steal.duration = ks_add_durations(sink->steal.duration, duration);
		if (duration > sink->max_duration)
			sink->steal.task = segment->cause;
		sink->max_duration = MAX(sink->max_duration, duration);
	} else if (segment->cause->kind != KS_CAUSE_HYPERVISOR &&
		   segment->from < sink->reaction_start) {
		sink->steal = (struct ks_steal){};
		sink->max_duration = 0;
	}
}

struct ks_steal ks_find_final_steal(struct ks_history *history, uint16_t machine, uint16_t cpu,
				    int64_t from, int64_t to)
{
	struct steal_sink sink = { { add_steal_segment },
				   .reaction_start = MAX(to, INT64_MIN + KS_MAX_REACTION_NS) -
						     KS_MAX_REACTION_NS };

	if (ks_history_get_cpu(history, machine, cpu)->vcpu)
		ks_attribute_cpu_time(history, machine, cpu, from, to, &sink.sink);
	return sink.steal;
}

/* Replaces *residency with its predecessor in its wait. False if it is the first. */
static bool load_previous_residency(struct ks_history *history, struct residency *residency)
{
	if (!residency->previous)
		return false;
	*residency = *(const struct residency *)ks_spool_array_get(&history->residencies,
								   residency->previous - 1);
	return true;
}

struct wait_attribution {
	struct ks_history *history;
	const struct wait_path *path;
	struct ks_time_range range; /* only this part is added */
	struct ks_cause_sink *sink;
	struct residency residency;
	int64_t position; /* sink has the residency up to here */
	bool starts_throttled; /* the residency does */
};

static void add_wait_part(struct wait_attribution *wait, const struct ks_cause *cause, int64_t from,
			  int64_t to, int32_t cpu)
{
	ks_sink_add(wait->sink, (struct ks_cause_segment){ cause, MAX(from, wait->range.first),
							   MIN(to, wait->range.last), .cpu = cpu });
}

static void add_unthrottled_time(struct wait_attribution *wait, int64_t to)
{
	ks_attribute_cpu_time(wait->history, wait->path->machine, (uint16_t)wait->residency.cpu,
			      MAX(wait->position, wait->range.first), MIN(to, wait->range.last),
			      wait->sink);
}

static void add_throttled_range(void *context, int64_t from, int64_t to)
{
	struct wait_attribution *wait = context;

	add_unthrottled_time(wait, from);
	add_wait_part(wait, ks_throttle_get_cause(wait->path->prio), from, to, wait->residency.cpu);
	wait->position = to;
	wait->starts_throttled |= from == wait->residency.from;
}

/* The CPU of an initial wait is known only if a migration would have been recorded. */
static bool has_unknown_cpu(const struct ks_history *history, const struct wait_path *path)
{
	return path->started_by == KS_SCHED_NONE &&
	       history->header->machines[path->machine].cpu_count != 1 &&
	       !(history->machines[path->machine].evidence & KS_EVIDENCE_MIGRATIONS);
}

bool ks_attribute_wait(struct ks_history *history, const struct wait_path *path,
		       struct ks_time_range range, struct ks_cause_sink *sink)
{
	struct wait_attribution wait = { history, path, range, sink,
					 .residency = path->last_residency };
	struct residency *residency = &wait.residency;

	if (has_unknown_cpu(history, path)) {
		add_wait_part(&wait, &ks_cause_unknown_cpu, path->start, residency->to, KS_NO_CPU);
		return false;
	}
	do {
		wait.position = residency->from = MAX(residency->from, path->start);
		wait.starts_throttled = false;
		residency->to = MAX(residency->to, residency->from);
		if (residency->cpu == KS_NO_CPU) {
			add_wait_part(&wait, &ks_cause_unrecorded_migration, residency->from,
				      residency->to, KS_NO_CPU);
		} else if (residency->from <= range.last) {
			ks_throttle_find_ranges(history, path, residency, add_throttled_range,
						&wait);
			add_unthrottled_time(&wait, residency->to);
		}
	} while (residency->from >= range.first && load_previous_residency(history, residency));
	return wait.starts_throttled;
}

/* Moves cursor to its first idle segment that ends after ts. False if there is none. */
static bool find_idle_segment(struct timeline_cursor *cursor, int64_t ts)
{
	while (cursor->to <= ts || cursor->segment.cause->kind != KS_CAUSE_IDLE)
		if (!ks_timeline_next(cursor))
			return false;
	return true;
}

/* The length of the union of the idle segments of the CPUs other than residency's. */
static int64_t measure_idle_time(struct ks_history *history, uint16_t machine,
				 const struct residency *residency)
{
	g_autoptr(GArray) cursors = g_array_new(FALSE, FALSE, sizeof(struct timeline_cursor));
	const GPtrArray *cpus = history->machines[machine].cpus;
	int64_t position = residency->from;
	int64_t sum = 0;

	for (unsigned int i = 0; i < cpus->len; i++) {
		struct cpu_history *cpu = cpus->pdata[i];
		struct timeline_cursor cursor;

		if (cpu->id == residency->cpu)
			continue;
		cursor = ks_timeline_seek(&cpu->timeline, residency->from, residency->to);
		g_array_append_val(cursors, cursor);
	}
	while (cursors->len && position < residency->to) {
		struct ks_time_range next = { INT64_MAX, INT64_MAX };

		for (unsigned int i = cursors->len; i--;) {
			struct timeline_cursor *cursor = &g_array_index(cursors,
									struct timeline_cursor, i);
			int64_t from;

			if (!find_idle_segment(cursor, position)) {
				g_array_remove_index_fast(cursors, i);
				continue;
			}
			from = MAX(cursor->from, position);
			if (from < next.first || (from == next.first && cursor->to > next.last))
				next = (struct ks_time_range){ from, cursor->to };
		}
		sum = ks_add_durations(sum, ks_get_elapsed(next.first, next.last));
		position = next.last;
	}
	return sum;
}

/* Adds the idle time of each other CPU than residency's to sums, by its index in cpus. */
static void add_idle_times(const GPtrArray *cpus, const struct residency *residency, int64_t *sums)
{
	for (unsigned int i = 0; i < cpus->len; i++) {
		struct cpu_history *cpu = cpus->pdata[i];
		struct timeline_cursor cursor = ks_timeline_seek(&cpu->timeline, residency->from,
								 residency->to);

		while (cpu->id != residency->cpu && ks_timeline_next(&cursor))
			if (cursor.segment.cause->kind == KS_CAUSE_IDLE)
				sums[i] = ks_add_durations(sums[i],
							   ks_get_elapsed(cursor.from, cursor.to));
	}
}

struct ks_other_cpu_idle ks_measure_other_cpu_idle(struct ks_history *history,
						   const struct wait_path *path)
{
	const GPtrArray *cpus = history->machines[path->machine].cpus;
	int64_t *sums;
	struct residency residency = path->last_residency;
	struct ks_other_cpu_idle idle = {};

	if (ks_cpu_states_is_filtered(history->cpu_states, path->machine))
		return (struct ks_other_cpu_idle){ .duration = KS_NO_VALUE };
	sums = g_new0(int64_t, cpus->len);
	do {
		int64_t duration;

		residency.from = MAX(residency.from, path->start);
		duration = measure_idle_time(history, path->machine, &residency);
		idle.duration = ks_add_durations(idle.duration, duration);
		if (duration)
			add_idle_times(cpus, &residency, sums);
	} while (load_previous_residency(history, &residency));
	for (unsigned int i = 0; i < cpus->len; i++) {
		uint16_t id = ((const struct cpu_history *)cpus->pdata[i])->id;

		if (sums[i] > idle.max_duration ||
		    (sums[i] == idle.max_duration && id < idle.cpu)) {
			idle.max_duration = sums[i];
			idle.cpu = id;
		}
	}
	g_free(sums);
	return idle;
}

static void append_range(void *ranges, int64_t from, int64_t to)
{
	g_array_append_vals(ranges, &(struct ks_time_range){ from, to }, 1);
}

static int compare_range_starts(const void *a, const void *b)
{
	return ks_compare(((const struct ks_time_range *)a)->first,
			  ((const struct ks_time_range *)b)->first);
}

static void add_vcpu_throttling(struct ks_history *history, struct vcpu_history *vcpu,
				const struct wait_path *path, GArray *ranges)
{
	struct residency residency = path->last_residency;

	g_array_set_size(ranges, 0);
	do {
		if (residency.cpu != KS_NO_CPU)
			ks_throttle_find_ranges(history, path, &residency, append_range, ranges);
	} while (load_previous_residency(history, &residency));
	g_array_sort(ranges, compare_range_starts);
	for (unsigned int i = 0; i < ranges->len; i++) {
		struct ks_time_range range = g_array_index(ranges, struct ks_time_range, i);

		ks_timeline_set(&vcpu->throttling, range.first,
				ks_causes_get_for_guest(history->causes,
							ks_throttle_get_cause(path->prio)));
		ks_timeline_set(&vcpu->throttling, range.last, NULL);
	}
}

void ks_attribute_vcpu_throttling(struct ks_history *history)
{
	g_autoptr(GArray) ranges = g_array_new(FALSE, FALSE, sizeof(struct ks_time_range));

	for (size_t v = 0; v < ks_vcpus_count(history->vcpus); v++) {
		struct vcpu_history *vcpu = ks_vcpus_get(history->vcpus, v)->user;

		for (uint64_t i = 0; i < vcpu->waits.count; i++)
			add_vcpu_throttling(history, vcpu, ks_spool_array_get(&vcpu->waits, i),
					    ranges);
	}
}
