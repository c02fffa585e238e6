/* Sleeps: from a switch-out in a sleep state until the wake-up that starts the next wait. */
#include "tracker_state.h"

static bool has_yielded(const struct task *task)
{
	return task->state == TASK_SLEEPING && task->last_switch_out == SWITCH_OUT_YIELD;
}

/* The sleep up to at. It is discarded if reason or the machine's state requires it. */
static struct ks_tracked_interval make_sleep(struct machine *machine, struct task *task,
					     const struct ks_entry *at, enum ks_derived type,
					     enum ks_discard_reason reason)
{
	struct ks_tracked_interval sleep = ks_wait_make_interval(type, task, task->since, at);

	if (overlaps_gap(machine, task))
		reason = KS_DISCARD_LOST;
	else if (!ks_coverage_includes_task(machine, task))
		reason = KS_DISCARD_FILTERED;
	if (reason) {
		sleep.type = KS_EVENT_DISCARDED_SLEEP;
		sleep.start = MIN(task->earliest, task->since);
	}
	if (task->cpu != KS_NO_CPU && ks_cpu_find(machine, (uint16_t)task->cpu)->has_data) {
		sleep.cpu = (uint16_t)task->cpu;
		sleep.stream = machine->cpus[task->cpu].stream;
	}
	sleep.state = task->sleep_state;
	sleep.discard_reason = reason;
	return sleep;
}

/* The kernel also wakes a task that has set its sleep state but has not left its CPU. */
static bool is_known_off_cpu(const struct step *step)
{
	const struct cpu *cpu;
	const struct task *current;

	if (step->event.cpu == KS_NO_CPU)
		return false;
	cpu = ks_cpu_find(step->machine, (uint16_t)step->event.cpu);
	current = cpu->current ?: cpu->first_entry_task;
	return current && current != step->task;
}

/* For a task whose first event is this wake-up. */
static struct ks_tracked_interval make_initial_sleep(const struct ks_tracker *tracker,
						     const struct step *step, bool untraced)
{
	const struct machine *machine = step->machine;
	struct ks_tracked_interval sleep = ks_wait_make_interval(
		KS_EVENT_DISCARDED_SLEEP, step->task, machine->begin, &step->entry);

	if (machine->epoch)
		sleep.discard_reason = KS_DISCARD_LOST;
	else if (untraced || machine->counts.untraced_count)
		sleep.discard_reason = KS_DISCARD_UNTRACED_CPU;
	else if (machine->filter.is_active)
		sleep.discard_reason = KS_DISCARD_FILTERED;
	else if (!machine->counts.events[KS_SCHED_SWITCH] || machine->counts.filtered ||
		 machine->may_lack_wakeups || may_be_skewed(machine) ||
		 machine->traced_cpu_count < tracker->header->machines[machine->index].cpu_count ||
		 !is_known_off_cpu(step))
		sleep.discard_reason = KS_DISCARD_UNKNOWN_START;
	else
		sleep.type = KS_EVENT_OPEN_SLEEP;
	sleep.initial = !sleep.discard_reason || sleep.discard_reason == KS_DISCARD_UNKNOWN_START;
	return sleep;
}

static bool is_end_ambiguous(const struct step *step)
{
	const struct task *task = step->task;

	/* Its sched_waking is missing, and not for lack of the waker's CPU. */
	if (step->event.kind == KS_SCHED_WAKEUP && has_wakings(step->machine) &&
	    !step->machine->counts.untraced_count)
		return true;
	if (!task->sleep_state || task->is_start_ambiguous || task->tie.is_earlier_wait_ambiguous ||
	    ks_skew_end_sleep(step))
		return true;
	/* In another order of the tie, the wake-up finds the task running. */
	return task->since == step->entry.ts &&
	       (task->tie.conflict || step->machine->gap_edge_ts == task->since);
}

bool ks_sleep_end_at_wakeup(const struct ks_tracker *tracker, const struct step *step,
			    bool untraced, struct ks_tracked_interval *sleep)
{
	struct machine *machine = step->machine;
	struct task *task = step->task;
	enum ks_discard_reason reason = KS_DISCARD_NONE;

	if (task->state == TASK_UNSEEN) {
		if (task->is_forked || task->is_initial ||
		    step->event.kind == KS_SCHED_WAKEUP_NEW || machine->begin >= step->entry.ts)
			return false;
		*sleep = make_initial_sleep(tracker, step, untraced);
		sleep->wait = make_wakeup_wait(tracker, step);
		return true;
	}
	/* In these cases ks_sleep_note_discarded_wait() reports it. */
	if (!is_sleeping(task) &&
	    (overlaps_gap(machine, task) ||
	     (task->state != TASK_UNKNOWN &&
	      (task->state != TASK_PREEMPTED_OR_SLEEPING || task->early.remaining_wait_count))))
		return false;
	if (untraced)
		reason = KS_DISCARD_UNTRACED_CPU;
	else if (task->state == TASK_UNKNOWN || is_end_ambiguous(step))
		reason = KS_DISCARD_AMBIGUOUS;
	*sleep = make_sleep(machine, task, &step->entry, KS_EVENT_SLEEP, reason);
	sleep->wait = make_wakeup_wait(tracker, step);
	sleep->uncertain = !sleep->discard_reason && machine->counts.untraced_count;
	return true;
}

void ks_sleep_discard(struct ks_tracker *tracker, const struct step *step, struct task *task)
{
	struct ks_tracked_interval sleep;

	if (!tracker->hooks.on_sleep || !is_sleeping(task))
		return;
	sleep = make_sleep(step->machine, task, &step->entry, KS_EVENT_SLEEP,
			   KS_DISCARD_RAN_UNSEEN);
	CALL_HOOK(tracker, on_sleep, &sleep);
}

/* False if the task is known to have been runnable throughout the discarded wait. */
static bool may_hide_sleep(const struct ks_tracked_interval *wait, const struct task *task)
{
	switch (wait->discard_reason) {
	case KS_DISCARD_UNKNOWN_START:
		return false;
	case KS_DISCARD_NO_WAKEUP:
		return is_sleeping(task);
	case KS_DISCARD_AMBIGUOUS:
		return task->state != TASK_PREEMPTED || task->hypotheses ||
		       task->tie.is_earlier_wait_ambiguous;
	default:
		return true;
	}
}

void ks_sleep_note_discarded_wait(struct ks_tracker *tracker,
				  const struct ks_tracked_interval *wait)
{
	const struct task *task = (const struct task *)wait->task;
	struct ks_tracked_interval sleep = *wait;

	if (!tracker->hooks.on_sleep || !may_hide_sleep(wait, task))
		return;
	sleep.type = KS_EVENT_DISCARDED_SLEEP;
	if (is_sleeping(task))
		sleep.start = MIN(wait->start, task->since);
	CALL_HOOK(tracker, on_sleep, &sleep);
}

void ks_sleep_report_open(struct ks_tracker *tracker, struct machine *machine, struct task *task,
			  const struct ks_entry *at)
{
	enum ks_discard_reason reason = KS_DISCARD_NONE;
	struct ks_tracked_interval sleep;

	if (!tracker->hooks.on_sleep || has_yielded(task) ||
	    !(is_sleeping(task) || task->state == TASK_UNKNOWN))
		return;
	if (machine->counts.untraced_count)
		reason = KS_DISCARD_UNTRACED_CPU;
	else if (task->state != TASK_SLEEPING || !task->sleep_state || task->is_start_ambiguous ||
		 ks_missing_wait_may_follow_signal(machine, task))
		reason = KS_DISCARD_AMBIGUOUS;
	else if (machine->counts.unexplained.count)
		reason = KS_DISCARD_NO_WAKEUP;
	sleep = make_sleep(machine, task, at, KS_EVENT_OPEN_SLEEP, reason);
	CALL_HOOK(tracker, on_sleep, &sleep);
}
