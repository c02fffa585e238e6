/*
 * The wait that a task's first switch-in ends, when no event has started it. It
 * began before the data, unless the task was woken or forked unrecorded, or its
 * wake-up is sorted after it by clock skew. The events that follow tell which,
 * so the report is deferred.
 */
#include "tracker_state.h"

/* How long a report is deferred for evidence that wake-ups and forks are recorded. */
constexpr int64_t MAX_DEFERRAL_NS = 100'000'000;

/* When pids wrap, the kernel continues at this one, so it never reuses a lower pid. */
constexpr int32_t RESERVED_PIDS = 300;

struct first_wait {
	struct ks_tracked_interval interval;
	struct ks_tracked_task base; /* of the task at interval.end */
	bool follows_gap;
	bool follows_stopper; /* a CPU was in its stopper thread, so it may have been offline */
	bool is_woken; /* since, by another CPU */
	bool may_be_skewed; /* and within SMALL_SKEW_NS of interval.end */
};

void ks_first_wait_defer(struct ks_tracker *tracker, const struct step *step, struct task *task)
{
	struct machine *machine = step->machine;
	struct first_wait *first;

	if (machine->begin >= step->entry.ts)
		return;
	first = g_new(struct first_wait, 1);
	*first = (struct first_wait){ .interval = ks_wait_make_interval(KS_EVENT_DISCARDED, task,
									machine->begin,
									&step->entry),
				      .base = task->base,
				      .follows_stopper = machine->running_stopper_count > 0,
				      .follows_gap = machine->epoch > 0 };
	first->interval.wait.kind = KS_WAIT_UNKNOWN;
	task->first_wait = first;
	g_queue_push_tail(&machine->first_waits, first);
	tracker->first_wait_count++;
}

/*
 * trace-cmd record stores the formats of the enabled events, but extract stores
 * all. A wake-up event that has a format and no entries shows the second case.
 */
static bool seems_to_record_forks(const struct machine *machine)
{
	return has_format(machine, KS_SCHED_WAKEUP_NEW) &&
	       (has_seen_kind(machine, KS_SCHED_WAKING) || !has_format(machine, KS_SCHED_WAKING)) &&
	       (has_seen_kind(machine, KS_SCHED_WAKEUP) || !has_format(machine, KS_SCHED_WAKEUP));
}

/* Pids rise until they wrap, so one below an older task's is proof only if it is reserved. */
static bool predates_data(const struct machine *machine, const struct first_wait *first)
{
	return has_seen_kind(machine, KS_SCHED_WAKEUP_NEW) ||
	       has_seen_kind(machine, KS_SCHED_FORK) ||
	       (first->base.pid < machine->max_initial_pid &&
		(first->base.pid < RESERVED_PIDS || seems_to_record_forks(machine)));
}

void ks_first_wait_note_wakeup(const struct step *step)
{
	struct task *task = step->task;
	struct first_wait *first = task->first_wait;

	if (step->entry.cpu == first->interval.cpu)
		return;
	first->may_be_skewed |= step->event.kind == KS_SCHED_WAKEUP_NEW ||
				ks_get_elapsed(first->interval.end, step->entry.ts) <=
					SMALL_SKEW_NS;
	if (!first->is_woken && predates_data(step->machine, first))
		ks_skew_note_first_run(task, first->interval.end);
	first->is_woken = true;
}

static bool is_proven_initial(const struct machine *machine, const struct first_wait *first)
{
	return has_wakeup_events(machine) && predates_data(machine, first);
}

static bool may_lack_wakeup(const struct ks_machine *recording, const struct machine *machine,
			    const struct first_wait *first)
{
	return first->may_be_skewed || first->follows_stopper ||
	       machine->counts.unexplained.count || machine->may_lack_wakeups ||
	       machine->counts.filtered ||
	       (machine->traced_cpu_count < recording->cpu_count && !machine->is_live);
}

/* True for a new task in a recording that was not asked for the waits of new tasks. */
static bool is_unrecorded_fork(const struct ks_machine *recording, const struct machine *machine,
			       const struct first_wait *first)
{
	return has_wakeup_events(machine) && !seems_to_record_forks(machine) &&
	       !machine->dropped_wakeup_new && !recording->windowed &&
	       !predates_data(machine, first) && first->base.pid > machine->max_initial_pid;
}

/* Returns false if there is nothing to report. */
static bool classify_wait(const struct ks_tracker *tracker, const struct machine *machine,
			  struct first_wait *first)
{
	const struct ks_machine *recording = &tracker->header->machines[machine->index];
	struct ks_tracked_interval *wait = &first->interval;

	if (first->follows_gap) {
		wait->discard_reason = KS_DISCARD_LOST;
	} else if (machine->counts.untraced_count) {
		wait->discard_reason = KS_DISCARD_UNTRACED_CPU;
	} else if (!ks_coverage_includes_task(machine, (const struct task *)wait->task)) {
		wait->discard_reason = KS_DISCARD_FILTERED;
	} else if (is_proven_initial(machine, first) &&
		   !may_lack_wakeup(recording, machine, first)) {
		wait->type = KS_EVENT_OPEN_WAIT;
		wait->initial = true;
	} else {
		wait->discard_reason = KS_DISCARD_UNKNOWN_START;
		wait->initial = true;
		return !is_unrecorded_fork(recording, machine, first);
	}
	return true;
}

static void report_oldest(struct ks_tracker *tracker, struct machine *machine)
{
	g_autofree struct first_wait *first = g_queue_pop_head(&machine->first_waits);
	struct task *task = (struct task *)first->interval.task;
	struct ks_tracked_task latest = task->base;

	tracker->first_wait_count--;
	task->first_wait = NULL;
	if (!classify_wait(tracker, machine, first))
		return;
	/* The hook sees the name, life and priority that the task had at the time. */
	first->base.user = latest.user;
	task->base = first->base;
	CALL_HOOK(tracker, on_interval, &first->interval);
	latest.user = task->base.user;
	task->base = latest;
}

void ks_first_waits_report_due(struct ks_tracker *tracker, struct machine *machine, int64_t ts)
{
	const struct first_wait *first;

	while ((first = g_queue_peek_head(&machine->first_waits))) {
		int64_t delay = ks_get_elapsed(first->interval.end, ts);

		if (delay <= (is_proven_initial(machine, first) ? MAX_SKEW_NS : MAX_DEFERRAL_NS))
			return;
		report_oldest(tracker, machine);
	}
}

void ks_first_waits_report_all(struct ks_tracker *tracker, struct machine *machine)
{
	while (machine->first_waits.length)
		report_oldest(tracker, machine);
}

int64_t ks_tracker_get_deferred_ts(const struct ks_tracker *tracker)
{
	int64_t ts = INT64_MAX;

	for (size_t m = 0; tracker->first_wait_count && m < tracker->header->n_machines; m++) {
		const GList *head = tracker->machines[m].first_waits.head;

		if (head)
			ts = MIN(ts, ((const struct first_wait *)head->data)->interval.end);
	}
	return ts;
}

void ks_tracker_report_deferred(struct ks_tracker *tracker)
{
	for (size_t m = 0; tracker->first_wait_count && m < tracker->header->n_machines; m++)
		ks_first_waits_report_all(tracker, &tracker->machines[m]);
}
