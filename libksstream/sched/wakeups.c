/* State transitions at wake-ups and migrations. */
#include "tracker_state.h"

static void note_waker(struct ks_tracker *tracker, const struct step *step, bool untraced)
{
	struct task *task = step->task;

	task->wakeup = make_wakeup_wait(tracker, step);
	task->waker_cpu = step->entry.cpu;
	task->names_untraced_cpu = untraced;
	UPDATE_CPU_STATES(tracker, apply_wakeup, &step->entry);
	CALL_HOOK(tracker, on_wakeup, &step->entry, &task->base);
}

/* True for a sched_wakeup before the task's first switch-in, whose waking may precede the data. */
static bool follows_initial_waking(const struct step *step)
{
	const struct machine *machine = step->machine;

	return step->event.kind == KS_SCHED_WAKEUP && step->task->last_run_cpu == KS_NO_CPU &&
	       !is_waiting(step->task) && !step->task->is_forked && !machine->epoch &&
	       (has_wakings(machine) ||
		(machine->start == KS_START_WAKING && has_format(machine, KS_SCHED_WAKING) &&
		 !machine->lacks_wakings));
}

static void start_wakeup_wait(struct ks_tracker *tracker, const struct step *step, bool untraced)
{
	struct task *task = step->task;
	/* If its switch-out fell in a gap, it may have been waiting ever since. */
	bool start_unseen = task->state == TASK_UNKNOWN && overlaps_gap(step->machine, task);
	bool waking_unseen = task->state != TASK_UNSEEN && step->event.kind == KS_SCHED_WAKEUP &&
			     has_wakings(step->machine);
	bool is_first_event = task->state == TASK_UNSEEN;
	int64_t earliest = start_unseen || waking_unseen ? task->earliest : step->entry.ts;
	struct ks_tracked_interval sleep;
	bool ends_sleep;

	task->maybe_running = step->event.kind != KS_SCHED_WAKEUP_NEW &&
			      (!is_state_known(task) || overlaps_gap(step->machine, task) ||
			       (is_waiting(task) && task->maybe_running));
	task->woken_within_skew = false;
	if (step->machine->skew)
		ks_skew_note_wakeup(step);
	task->is_initial = follows_initial_waking(step);
	ends_sleep = tracker->hooks.on_sleep &&
		     ks_sleep_end_at_wakeup(tracker, step, untraced, &sleep);
	note_initial_task(step->machine, task);
	if (step->event.kind == KS_SCHED_WAKEUP && task->state == TASK_SLEEPING &&
	    !task->is_initial)
		step->machine->lacks_wakings = true;
	if (waking_unseen && !task->is_initial && task->woken_epoch == step->machine->epoch)
		ks_skew_note_early_run(step, task, step->entry.ts);
	enter_state(step->machine, task,
		    step->event.kind == KS_SCHED_WAKING ? TASK_WAKING : TASK_WOKEN, step->entry.ts);
	task->earliest = is_first_event && task->is_initial ? MIN(step->machine->begin, earliest) :
							      earliest;
	task->epoch = get_step_epoch(step) - start_unseen;
	note_waker(tracker, step, untraced);
	if (ends_sleep)
		CALL_HOOK(tracker, on_sleep, &sleep);
	task->wait = task->wakeup;
	ks_wait_queue(tracker, task, KS_QUEUE_BEGIN, step->entry.ts, KS_NO_CPU, step->event.cpu);
}

static void complete_wakeup(struct ks_tracker *tracker, const struct step *step, bool untraced)
{
	struct task *task = step->task;

	if (task->state == TASK_SLEEPING_AFTER_WAKING)
		ks_wait_start_at_switch_out(tracker, task);
	task->state = TASK_WOKEN;
	task->names_untraced_cpu |= untraced;
	if (step->event.cpu != KS_NO_CPU)
		ks_wait_queue(tracker, task, KS_QUEUE_SELECT_CPU, step->entry.ts, KS_NO_CPU,
			      step->event.cpu);
}

/* The idle task wakes the stopper that the CPU seems to be running: it is back online. */
static bool ends_offline_period(const struct ks_tracker *tracker, const struct step *step)
{
	return step->task->state == TASK_RUNNING && step->task->cpu == step->entry.cpu &&
	       !ks_entry_get_recorded_pid(tracker->header, &step->entry);
}

/* For a task in a preemption wait. */
static void wake_preempted(struct ks_tracker *tracker, const struct step *step, bool untraced)
{
	struct machine *machine = step->machine;
	struct task *task = step->task;
	bool completes = step->event.kind == KS_SCHED_WAKEUP;
	bool follows_state_r = task->last_switch_out == SWITCH_OUT_STATE_R &&
			       step->entry.ts > task->since && !task->tie.conflict &&
			       !overlaps_gap(machine, task);

	if (follows_state_r && completes && task->has_pending_waking) {
		/* Linux 5.8 to 5.17 trace state R for a sleeper that is already being woken. */
		task->wait = task->wakeup;
		task->has_pending_waking = false;
		complete_wakeup(tracker, step, untraced);
	} else if (machine->counts.untraced_count ? !(completes && task->has_pending_waking) :
						    follows_state_r && !completes) {
		/* No sched_waking matches state R, so the task has run and slept since. */
		task->names_untraced_cpu |= machine->counts.untraced_count > 0;
		ks_wait_report(tracker, machine, task, &step->entry, KS_EVENT_DISCARDED,
			       KS_DISCARD_AMBIGUOUS);
		start_wakeup_wait(tracker, step, untraced);
	} else {
		task->has_pending_waking = !completes && has_seen_kind(machine, KS_SCHED_WAKEUP);
		task->names_untraced_cpu |= untraced;
		if (!completes)
			note_waker(tracker, step, task->names_untraced_cpu);
	}
}

void ks_wakeup_apply(struct ks_tracker *tracker, const struct step *step)
{
	struct task *task = step->task;
	bool untraced = ks_cpu_is_untraced(step->machine, step->event.cpu, step->entry.ts);
	bool completes = step->event.kind == KS_SCHED_WAKEUP;

	if (!completes && task->early.remaining_wait_count && ks_skew_absorb_waking(step))
		return;
	if (task->is_stopper && ends_offline_period(tracker, step)) {
		ks_cpu_invalidate_current(step->machine, step->entry.cpu, step->entry.ts);
		step->machine->may_lack_wakeups = true;
	}
	if ((task->state == TASK_RUNNING || is_preempted(task->state)) &&
	    step->entry.cpu != task->cpu)
		ks_skew_note_early_wakeup(step);
	if (task->state == TASK_RUNNING) {
		task->has_pending_waking = !completes;
		if (task->has_pending_waking)
			note_waker(tracker, step, untraced);
	} else if (completes &&
		   (task->state == TASK_SLEEPING_AFTER_WAKING || task->state == TASK_WAKING)) {
		complete_wakeup(tracker, step, untraced);
	} else if (!is_waiting(task) || task->state == TASK_PREEMPTED_OR_SLEEPING) {
		if (is_waiting(task) && overlaps_gap(step->machine, task))
			ks_wait_discard(tracker, step, task);
		else if (is_waiting(task) && task->early.remaining_wait_count)
			ks_wait_report(tracker, step->machine, task, &step->entry,
				       KS_EVENT_DISCARDED, KS_DISCARD_AMBIGUOUS);
		start_wakeup_wait(tracker, step, untraced);
	} else if (task->state != TASK_PREEMPTED) {
		if (!ks_wait_is_spurious(step->machine, task)) {
			ks_wait_discard(tracker, step, task);
			ks_skew_note_repeated_wakeup(step);
			if (task->waker_cpu != step->entry.cpu || task->early.remaining_wait_count)
				ks_skew_note_early_run(step, task, task->since);
		}
		start_wakeup_wait(tracker, step, untraced);
	} else {
		wake_preempted(tracker, step, untraced);
	}
	task->woken_epoch = get_step_epoch(step);
}

void ks_migration_apply(struct ks_tracker *tracker, const struct step *step)
{
	struct task *task = step->task;
	bool untraced = ks_cpu_is_untraced(step->machine, step->event.cpu, step->entry.ts);
	bool placing = task->state == TASK_SLEEPING_AFTER_WAKING ||
		       (task->state == TASK_WAKING &&
			has_seen_kind(step->machine, KS_SCHED_WAKEUP));

	untraced |= ks_cpu_is_untraced(step->machine, step->event.from_cpu, step->entry.ts);
	if (is_queued(step->machine, task))
		ks_wait_queue(tracker, task, placing ? KS_QUEUE_SELECT_CPU : KS_QUEUE_MIGRATE,
			      step->entry.ts, step->event.from_cpu, step->event.cpu);
	else if (task->state == TASK_SLEEPING_AFTER_WAKING && !untraced)
		task->cpu = step->event.cpu;
	else if (task->state == TASK_UNSEEN)
		CALL_HOOK(tracker, on_queue, &task->base, KS_QUEUE_MIGRATE, step->entry.ts,
			  step->event.from_cpu, step->event.cpu);
	task->names_untraced_cpu |= untraced;
}
