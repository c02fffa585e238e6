/* Switch-ins that end no recorded wait: the wait's bounds, and whether they indicate loss. */
#include "tracker_state.h"

/* Linux 5.18 to 6.15 trace state S for a task that a pending signal keeps runnable. */
bool ks_missing_wait_may_follow_signal(const struct machine *machine, const struct task *task)
{
	return task->state == TASK_SLEEPING && task->has_signal &&
	       task->last_switch_out == SWITCH_OUT_STATE_S && !task->is_start_ambiguous &&
	       !machine->filter.is_active && !machine->counts.untraced_count;
}

static bool may_have_signal_before_window(const struct ks_tracker *tracker, const struct task *task)
{
	return task->state == TASK_SLEEPING && task->last_switch_out == SWITCH_OUT_STATE_S &&
	       task->last_run_cpu == KS_NO_CPU &&
	       tracker->header->machines[task->base.machine].windowed;
}

static void report_signal_wait(struct ks_tracker *tracker, const struct step *step,
			       struct task *task)
{
	task->wait = make_preemption_wait(task);
	task->names_untraced_cpu = false;
	ks_wait_start_at_switch_out(tracker, task);
	ks_wait_report(tracker, step->machine, task, &step->entry, KS_EVENT_PREEMPT_LATENCY,
		       KS_DISCARD_NONE);
}

/*
 * A CPU that goes offline stops tracing within its stopper thread, and then wakes tasks.
 * On its way back it wakes the other CPUs' stoppers.
 */
static bool may_be_woken_by_offline_cpu(const struct machine *machine, const struct task *task)
{
	return task->state == TASK_SLEEPING && machine->running_stopper_count &&
	       (task->since <= machine->stopper_since || task->is_stopper) &&
	       !machine->filter.is_active;
}

void ks_missing_wait_report(struct ks_tracker *tracker, const struct step *step, struct task *task)
{
	struct machine *machine = step->machine;
	bool slept = is_sleeping(task);
	enum ks_discard_reason reason = slept ? KS_DISCARD_NO_WAKEUP : KS_DISCARD_AMBIGUOUS;
	struct ks_wait wait = { .kind = slept ? KS_WAIT_WAKEUP : KS_WAIT_UNKNOWN };

	if (task->state == TASK_UNSEEN) {
		task->lacks_creation_event = true;
		task->first_run_ts = step->entry.ts;
		task->first_run_cpu = step->entry.cpu;
	}
	if (task->state == TASK_UNSEEN && !task->is_forked) {
		ks_first_wait_defer(tracker, step, task);
		return;
	}
	if (task->state == TASK_UNSEEN) {
		wait.kind = KS_WAIT_WAKEUP;
		reason = KS_DISCARD_NO_WAKEUP;
		/* It may be the pid's previous task, in a run that is sorted after its exit. */
		if (task->base.life)
			ks_skew_note_first_run(task, step->entry.ts);
	} else if (overlaps_gap(machine, task)) {
		wait.kind = has_wakeup_events(machine) || slept ? KS_WAIT_WAKEUP : KS_WAIT_PREEMPT;
	} else if (task->state == TASK_SLEEPING && task->last_switch_out == SWITCH_OUT_YIELD) {
		return;
	} else if (slept && !has_wakeup_events(machine)) {
		/* Without wake-up events this is no sign of loss. */
	} else if (task->is_start_ambiguous || task->tie.has_valid_order ||
		   machine->gap_edge_ts == step->entry.ts) {
		wait = task->wait;
		reason = KS_DISCARD_AMBIGUOUS;
	} else if (ks_missing_wait_may_follow_signal(machine, task)) {
		report_signal_wait(tracker, step, task);
		return;
	} else if (may_be_woken_by_offline_cpu(machine, task)) {
		task->earliest = MAX(task->earliest, machine->stopper_since);
	} else if (task->state != TASK_UNKNOWN && !may_have_signal_before_window(tracker, task) &&
		   !exceeds_overlap(machine, task->earliest, step->entry.ts)) {
		ks_anomaly_record(&machine->counts.unexplained, &step->entry);
		ks_skew_note_early_run(step, task, step->entry.ts);
	}
	machine->may_lack_wakeups |= reason == KS_DISCARD_NO_WAKEUP && slept;
	task->wait = wait;
	task->names_untraced_cpu = slept && machine->counts.untraced_count;
	ks_wait_report(tracker, machine, task, &step->entry, KS_EVENT_DISCARDED, reason);
}
