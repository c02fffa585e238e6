/* State transitions at switches, gaps and the end of the trace, and the intervals they end. */
#include "tracker_state.h"

const char *ks_wait_kind_name(enum ks_wait_kind kind)
{
	static const char *const names[] = { "wakeup", "preempt", "unknown" };

	return names[kind];
}

const char *ks_discard_reason_get_name(enum ks_discard_reason reason)
{
	static const char *const names[] = { "",	   "lost",	   "untraced_cpu",
					     "ran_unseen", "ambiguous",	   "no_wakeup",
					     "filtered",   "unknown_start" };

	return names[reason];
}

void ks_anomaly_record(struct ks_anomaly *anomaly, const struct ks_entry *entry)
{
	if (!anomaly->count++) {
		anomaly->ts = entry->ts;
		anomaly->cpu = entry->cpu;
	}
}

struct ks_tracked_interval ks_wait_make_interval(enum ks_derived type, struct task *task,
						 int64_t start, const struct ks_entry *at)
{
	return (struct ks_tracked_interval){ .type = type,
					     .task = &task->base,
					     .start = start,
					     .end = at->ts,
					     .stream = at->stream,
					     .cpu = at->cpu,
					     .prio = task->base.prio };
}

static void report_run(struct ks_tracker *tracker, struct task *task, const struct cpu *cpu,
		       const struct ks_entry *at, enum ks_state state, bool partial)
{
	struct ks_tracked_interval run;

	if (!task->base.pid || tracker->omits_runs)
		return;
	run = ks_wait_make_interval(KS_EVENT_RUN, task, MIN(cpu->since, at->ts), at);
	run.state = state;
	run.partial = partial;
	run.migrated = cpu->current && cpu->has_migrated_task;
	CALL_HOOK(tracker, on_interval, &run);
}

/* A window can open long before the sched_wakeup of a wait whose sched_waking it cuts off. */
static void report_initial_bound(struct ks_tracker *tracker, struct task *task,
				 const struct ks_entry *at)
{
	struct ks_tracked_interval bound = ks_wait_make_interval(KS_EVENT_DISCARDED, task,
								 task->earliest, at);

	bound.wait.kind = KS_WAIT_UNKNOWN;
	bound.discard_reason = KS_DISCARD_UNKNOWN_START;
	bound.initial = true;
	if (task->earliest < task->since && tracker->header->machines[task->base.machine].windowed)
		CALL_HOOK(tracker, on_interval, &bound);
}

/* For a wait at an edge of a staggered recording, where missing events are no sign of loss. */
static void qualify_staggered_wait(const struct machine *machine, const struct task *task,
				   struct ks_tracked_interval *wait)
{
	bool has_cpu = task->cpu >= 0 && (size_t)task->cpu < machine->n_cpus;
	int64_t cpu_end = has_cpu ? machine->cpus[task->cpu].end : machine->overlap.last;

	if (wait->type == KS_EVENT_OPEN_WAIT && cpu_end <= wait->start && cpu_end < wait->end) {
		wait->type = KS_EVENT_DISCARDED;
		wait->discard_reason = KS_DISCARD_UNTRACED_CPU;
		wait->uncertain = false;
		wait->initial = true;
	} else if (wait->type == KS_EVENT_OPEN_WAIT) {
		wait->uncertain |= cpu_end < wait->end;
	} else if (wait->discard_reason == KS_DISCARD_RAN_UNSEEN ||
		   wait->discard_reason == KS_DISCARD_AMBIGUOUS ||
		   (wait->discard_reason == KS_DISCARD_NO_WAKEUP && has_wakeup_events(machine))) {
		wait->initial = true;
	}
}

void ks_wait_report(struct ks_tracker *tracker, const struct machine *machine, struct task *task,
		    const struct ks_entry *at, enum ks_derived type, enum ks_discard_reason reason)
{
	struct ks_tracked_interval wait = ks_wait_make_interval(type, task, task->since, at);

	if (overlaps_gap(machine, task))
		reason = KS_DISCARD_LOST;
	else if (task->names_untraced_cpu)
		reason = KS_DISCARD_UNTRACED_CPU;
	else if (machine->filter.is_active && reason != KS_DISCARD_RAN_UNSEEN &&
		 !ks_coverage_includes_task(machine, task))
		reason = KS_DISCARD_FILTERED;
	if (reason) {
		wait.type = KS_EVENT_DISCARDED;
		wait.start = task->earliest;
	}
	wait.wait = task->wait;
	wait.discard_reason = reason;
	wait.prio = ks_task_get_longest_priority(task, at->ts);
	wait.starts_late = task->wait.started_by == KS_SCHED_WAKEUP &&
			   (task->is_initial || has_wakings(machine));
	wait.uncertain = !reason && (machine->counts.untraced_count || wait.starts_late);
	wait.initial = wait.uncertain && task->is_initial && !machine->counts.untraced_count;
	if (reason != KS_DISCARD_LOST && exceeds_overlap(machine, wait.start, wait.end))
		qualify_staggered_wait(machine, task, &wait);
	wait.inferred = task->state == TASK_SLEEPING_AFTER_WAKING;
	/* Without recorded switches, a wake-up is no evidence of a wait. */
	if (!machine->counts.events[KS_SCHED_SWITCH])
		return;
	CALL_HOOK(tracker, on_interval, &wait);
	if (reason)
		ks_sleep_note_discarded_wait(tracker, &wait);
	else if (task->is_initial)
		report_initial_bound(tracker, task, at);
}

void ks_wait_discard(struct ks_tracker *tracker, const struct step *step, struct task *task)
{
	ks_wait_report(tracker, step->machine, task, &step->entry, KS_EVENT_DISCARDED,
		       KS_DISCARD_RAN_UNSEEN);
}

void ks_wait_queue(struct ks_tracker *tracker, struct task *task, enum ks_queue_change change,
		   int64_t ts, int32_t from_cpu, int32_t cpu)
{
	task->cpu = cpu >= 0 && cpu < KS_MAX_CPUS ? cpu : KS_NO_CPU;
	CALL_HOOK(tracker, on_queue, &task->base, change, ts, from_cpu, task->cpu);
}

/* True for a task that was woken while it ran, before any switch could show that it did. */
bool ks_wait_is_spurious(struct machine *machine, const struct task *task)
{
	const struct cpu *cpu;

	if (!task->maybe_running || task->cpu == KS_NO_CPU)
		return false;
	cpu = ks_cpu_find(machine, (uint16_t)task->cpu);
	return !cpu->current && cpu->first_entry_task == task;
}

/* Queues the task from its switch-out, on the CPU that it left or was migrated to. */
void ks_wait_start_at_switch_out(struct ks_tracker *tracker, struct task *task)
{
	task->maybe_running = false;
	ks_wait_queue(tracker, task, KS_QUEUE_BEGIN, task->since, KS_NO_CPU, task->cpu);
}

void ks_cpu_invalidate_current(struct machine *machine, uint16_t id, int64_t ts)
{
	struct cpu *cpu = ks_cpu_find(machine, id);
	struct task *task = cpu->current;

	if (task && task->state == TASK_RUNNING && task->cpu == id)
		enter_state(machine, task, TASK_UNKNOWN, ts);
	set_current_task(machine, cpu, NULL, ts);
	cpu->first_entry_task = NULL;
	cpu->is_runtime_from_interrupt = false;
}

/* Discards the wait of a task that a switch-out shows to have been running. */
static void discard_wait_of_running_task(struct ks_tracker *tracker, const struct step *step,
					 struct task *task, bool cpu_known)
{
	bool was_running = !cpu_known && task->maybe_running;

	if (!was_running || overlaps_gap(step->machine, task))
		ks_wait_discard(tracker, step, task);
	task->has_pending_waking |= was_running && task->state == TASK_WAKING;
}

static enum switch_out_kind classify_switch_out(const struct ks_sched_event *event,
						enum yield yield, bool may_be_preempted)
{
	if (event->state == KS_STATE_RUNNABLE && yield == YIELD_YES)
		return SWITCH_OUT_YIELD;
	if (event->state == KS_STATE_RUNNABLE && !may_be_preempted)
		return SWITCH_OUT_STATE_R;
	if (event->state == KS_STATE_SLEEPING && event->task.pid)
		return SWITCH_OUT_STATE_S;
	return event->state == KS_STATE_ZOMBIE ? SWITCH_OUT_ZOMBIE : SWITCH_OUT_OTHER;
}

/* The state, if the switch-out turns out to be a sleep. */
static uint16_t get_sleep_state(enum ks_state state)
{
	return (uint16_t)(state & (KS_STATE_PREEMPTED - 1));
}

static void set_switched_out_state(struct ks_tracker *tracker, const struct step *step,
				   struct task *task)
{
	struct machine *machine = step->machine;
	enum ks_state state = step->event.state;
	int64_t ts = step->entry.ts;
	bool has_pending_waking = task->has_pending_waking;
	bool may_be_preempted = tracker->header->machines[machine->index].lacks_preempted_state;
	enum yield yield = step->event.prev.prio < 0 ? ks_auxiliary_detect_yield(step) : YIELD_NO;

	/* A task in state R+ has not yielded, and a sched_waking does not prove that it slept. */
	if (may_be_preempted && yield == YIELD_YES)
		yield = YIELD_POSSIBLE;
	task->cpu = step->entry.cpu;
	task->preemptor = step->event.task.pid;
	task->last_switch_out = classify_switch_out(&step->event, yield, may_be_preempted);
	task->is_initial = false;
	task->sleep_state = get_sleep_state(state);
	if (is_dead(state)) {
		enter_state(machine, task, TASK_DEAD, ts);
	} else if (is_runnable(state) && yield != YIELD_YES) {
		enter_state(machine, task, TASK_PREEMPTED, ts);
		if (may_be_sleep(state) || ks_skew_may_reorder_switch_out(step, task))
			task->state = TASK_PREEMPTED_OR_SLEEPING;
		task->has_pending_waking = has_pending_waking &&
					   has_seen_kind(machine, KS_SCHED_WAKEUP);
		task->is_start_ambiguous = yield == YIELD_POSSIBLE;
		task->wait = make_preemption_wait(task);
		task->names_untraced_cpu = false;
		ks_wait_start_at_switch_out(tracker, task);
	} else {
		enter_state(machine, task,
			    has_pending_waking ? TASK_SLEEPING_AFTER_WAKING : TASK_SLEEPING, ts);
		task->wait = task->wakeup;
		if (is_queued(machine, task))
			ks_wait_start_at_switch_out(tracker, task);
	}
	task->epoch = get_step_epoch(step);
}

/* For a switch from prev on a CPU that was running another task. */
static void handle_mismatch(struct ks_tracker *tracker, const struct step *step,
			    struct task *current, struct task *prev)
{
	struct machine *machine = step->machine;
	const struct cpu *cpu = ks_cpu_find(machine, step->entry.cpu);
	/* A CPU that goes offline stops tracing within its stopper thread, and returns idle. */
	bool was_offline = cpu->runs_stopper && !prev->base.pid;

	ks_cpu_invalidate_current(machine, step->entry.cpu, cpu->since);
	machine->may_lack_wakeups |= was_offline;
	if (was_offline)
		return;
	ks_anomaly_record(&machine->counts.mismatched, &step->entry);
	ks_coverage_note_mismatch(machine, current, prev);
	/* Its switch-in is missing, and with it the end of a wait. */
	if (prev->base.pid && !is_waiting(prev)) {
		struct ks_tracked_interval wait = ks_wait_make_interval(
			KS_EVENT_DISCARDED, prev,
			MIN(prev->state != TASK_UNSEEN ? prev->earliest : machine->begin,
			    step->entry.ts),
			&step->entry);

		wait.wait.kind = KS_WAIT_UNKNOWN;
		wait.discard_reason = KS_DISCARD_FILTERED;
		CALL_HOOK(tracker, on_interval, &wait);
		ks_sleep_note_discarded_wait(tracker, &wait);
	}
}

static void apply_switch_out(struct ks_tracker *tracker, const struct step *step, struct task *task)
{
	struct machine *machine = step->machine;
	const struct ks_entry *entry = &step->entry;
	struct cpu cpu = *ks_cpu_find(machine, entry->cpu);
	bool expected = cpu.current && cpu.current == task;
	bool runs_elsewhere = expected && task->state == TASK_RUNNING && task->cpu != entry->cpu;

	if (task->base.pid == KS_UNKNOWN_PID) {
		ks_cpu_invalidate_current(machine, entry->cpu, cpu.since);
		return;
	}
	if (expected || !cpu.current)
		report_run(tracker, task, &cpu, entry, step->event.state, !expected);
	else
		handle_mismatch(tracker, step, cpu.current, task);
	if (!cpu.current) {
		note_initial_task(machine, task);
		ks_sleep_discard(tracker, step, task);
	}
	if (runs_elsewhere)
		ks_skew_note_reversal(machine, task->since, entry->ts);
	/* Where CPUs' clocks differ, the task may seem to run on its next CPU, or to have died. */
	if (!task->base.pid || task->state == TASK_DEAD ||
	    (runs_elsewhere && !is_dead(step->event.state)))
		return;
	if (is_waiting(task))
		discard_wait_of_running_task(tracker, step, task, cpu.current);
	set_switched_out_state(tracker, step, task);
}

/* For a wait that ends with this step. */
static bool is_ambiguous(const struct step *step, const struct task *task)
{
	const struct machine *machine = step->machine;

	if (task->is_start_ambiguous || task->tie.is_earlier_wait_ambiguous)
		return true;
	/* At the edge of a gap, the tie may lack some of its events. */
	if (task->since == step->entry.ts &&
	    (task->tie.are_inner_waits_ambiguous || machine->gap_edge_ts == task->since))
		return true;
	/* A sleep would have ended with a wake-up, had those been recorded. */
	return task->state == TASK_PREEMPTED_OR_SLEEPING && !has_wakeup_events(machine);
}

/* A CPU idles only if its run queue is empty: a CPU without data may have pulled the task. */
static bool may_have_left_traced_cpus(struct machine *machine, const struct task *task)
{
	return task->cpu != KS_NO_CPU &&
	       ks_cpu_find(machine, (uint16_t)task->cpu)->idle_ts > task->since;
}

static void end_wait(struct ks_tracker *tracker, const struct step *step, struct task *task)
{
	bool skewed = (task->early.remaining_wait_count || task->woken_within_skew) &&
		      ks_skew_end_wait(step, task);

	if (step->machine->counts.untraced_count)
		task->names_untraced_cpu |= may_have_left_traced_cpus(step->machine, task);
	ks_wait_report(tracker, step->machine, task, &step->entry,
		       task->wait.kind == KS_WAIT_PREEMPT ? KS_EVENT_PREEMPT_LATENCY :
							    KS_EVENT_WAKEUP_LATENCY,
		       skewed || is_ambiguous(step, task) ? KS_DISCARD_AMBIGUOUS : KS_DISCARD_NONE);
}

static void apply_switch_in(struct ks_tracker *tracker, const struct step *step, struct task *task)
{
	bool has_pending_waking = is_waiting(task) && task->has_pending_waking;

	if (task->tie.is_earlier_wait_ambiguous)
		task->earliest = MIN(task->earliest, task->tie.earliest);
	if (is_waiting(task)) {
		end_wait(tracker, step, task);
	} else if (task->state == TASK_SLEEPING_AFTER_WAKING &&
		   !has_seen_kind(step->machine, KS_SCHED_WAKEUP)) {
		ks_wait_start_at_switch_out(tracker, task);
		end_wait(tracker, step, task);
	} else {
		ks_missing_wait_report(tracker, step, task);
	}
	enter_state(step->machine, task, TASK_RUNNING, step->entry.ts);
	task->has_pending_waking = has_pending_waking;
	task->tie.is_earlier_wait_ambiguous = false;
	task->has_signal = task->woken_within_skew = false;
	task->cpu = task->last_run_cpu = step->entry.cpu;
}

static void update_task(struct ks_tracker *tracker, struct task *task,
			const struct ks_sched_task *seen, int64_t ts)
{
	if (task->state == TASK_DEAD)
		ks_task_reuse_pid(task);
	ks_task_update_attributes(tracker, task, seen, ts);
}

static void apply_switch(struct ks_tracker *tracker, const struct step *step)
{
	struct cpu *cpu = ks_cpu_find(step->machine, step->entry.cpu);
	struct task *prev = step->prev ? step->prev : cpu->current;
	bool is_migrated;

	if (!prev || prev->base.pid != step->event.prev.pid)
		prev = ks_task_find(tracker, step->machine, step->event.prev.pid);
	if (cpu->current && cpu->current != prev)
		ks_exec_detect_exchange(tracker, step, cpu->current, prev);
	/* A late switch-out of a task that has died on another CPU starts no new life. */
	if (cpu->current && cpu->current == prev)
		ks_task_update_attributes(tracker, prev, &step->event.prev, step->entry.ts);
	else
		update_task(tracker, prev, &step->event.prev, step->entry.ts);
	UPDATE_CPU_STATES(tracker, apply_switch, &step->entry, &prev->base, &step->task->base,
			  KS_DECISION_SWITCH);
	CALL_HOOK(tracker, on_switch, &step->entry, &prev->base, &step->task->base);
	apply_switch_out(tracker, step, prev);
	if (step->machine->filter.is_active)
		ks_coverage_note_switch(step->machine, prev, step->task);
	is_migrated = step->task->last_run_cpu != step->entry.cpu &&
		      step->task->last_run_cpu != KS_NO_CPU;
	if (step->task->base.pid)
		apply_switch_in(tracker, step, step->task);
	/* Looking up the CPU that the task was queued on may have moved the array. */
	cpu = &step->machine->cpus[step->entry.cpu];
	set_current_task(step->machine, cpu, step->task, step->entry.ts);
	if (!step->task->base.pid)
		cpu->idle_ts = step->entry.ts;
	cpu->tick_needs_resched = cpu->is_runtime_from_interrupt = false;
	cpu->since = step->entry.ts;
	cpu->stream = step->entry.stream;
	cpu->has_switched = true;
	cpu->has_migrated_task = is_migrated;
}

void ks_waits_apply_step(struct ks_tracker *tracker, const struct step *step)
{
	enum ks_sched_kind kind = step->event.kind;
	struct task *task = step->task;

	if (task->first_wait && kind >= KS_SCHED_WAKING && kind <= KS_SCHED_WAKEUP_NEW)
		ks_first_wait_note_wakeup(step);
	if ((task->state == TASK_DEAD || task->lacks_creation_event) &&
	    ks_skew_absorb_stale_event(step))
		return;
	if (kind == KS_SCHED_RENAME)
		ks_exec_apply_rename(tracker, step);
	if (kind == KS_SCHED_WAKEUP_NEW || kind == KS_SCHED_FORK) {
		if (is_waiting(task)) {
			ks_wait_discard(tracker, step, task);
			ks_skew_note_repeated_wakeup(step);
		}
		ks_sleep_discard(tracker, step, task);
		ks_task_reuse_pid(task);
		task->is_forked = true;
		task->earliest = step->entry.ts;
		task->epoch = step->machine->epoch;
	}
	update_task(tracker, task, &step->event.task, step->entry.ts);
	if (kind == KS_SCHED_SWITCH)
		apply_switch(tracker, step);
	else if (!task->base.pid)
		return;
	else if (kind == KS_SCHED_MIGRATE)
		ks_migration_apply(tracker, step);
	else if (kind == KS_SCHED_EXEC)
		ks_exec_apply(tracker, step);
	else if (kind == KS_SCHED_WAKEUP || kind == KS_SCHED_WAKEUP_NEW ||
		 (kind == KS_SCHED_WAKING && step->machine->start == KS_START_WAKING))
		ks_wakeup_apply(tracker, step);
}

static void report_partial_run(struct ks_tracker *tracker, const struct cpu *cpu,
			       const struct ks_entry *at)
{
	struct task *task = cpu->current ? cpu->current : cpu->first_entry_task;

	if (task)
		report_run(tracker, task, cpu, at, KS_STATE_RUNNABLE, true);
}

/* At either edge of a gap. reports_run is true at its start, where the run so far is known. */
void ks_waits_apply_gap_edge(struct ks_tracker *tracker, const struct step *step, bool reports_run)
{
	struct cpu *cpu = ks_cpu_find(step->machine, step->entry.cpu);

	if (cpu->has_switched && cpu->stream != step->entry.stream)
		return;
	if (reports_run && cpu->has_switched)
		report_partial_run(tracker, cpu, &step->entry);
	ks_cpu_invalidate_current(step->machine, step->entry.cpu, step->entry.ts);
	cpu->since = step->entry.ts;
}

static int compare_pids(const void *a, const void *b)
{
	int32_t left = ((const struct task *)a)->base.pid;
	int32_t right = ((const struct task *)b)->base.pid;

	return (left > right) - (left < right);
}

/* An open wait belongs to the CPU it is queued on, if the machine's stream has that CPU. */
static struct ks_entry make_end_entry(const struct ks_tracker *tracker, struct machine *machine,
				      int32_t id)
{
	const struct ks_stream *stream = &tracker->header->streams[machine->stream];
	struct ks_entry at = { .ts = machine->end, .stream = machine->stream };

	if (id >= 0 && (size_t)id < machine->n_cpus && machine->cpus[id].has_data) {
		at.cpu = (uint16_t)id;
		at.stream = machine->cpus[id].stream;
	} else if (stream->n_cpus) {
		at.cpu = stream->cpus[0].id;
	} else {
		while (at.cpu + 1U < machine->n_cpus && !machine->cpus[at.cpu].has_data)
			at.cpu++;
	}
	return at;
}

static void report_open_wait(struct ks_tracker *tracker, struct machine *machine, struct task *task,
			     const struct ks_entry *at)
{
	bool may_wait = task->hypotheses ||
			(task->state == TASK_SLEEPING_AFTER_WAKING && is_queued(machine, task));

	/* A CPU without data may have pulled the task from its run queue. */
	task->names_untraced_cpu |= machine->counts.untraced_count &&
				    (may_wait || is_waiting(task));
	if (may_wait || (is_waiting(task) && !ks_wait_is_spurious(machine, task))) {
		ks_wait_report(tracker, machine, task, at, KS_EVENT_OPEN_WAIT,
			       may_wait || task->is_start_ambiguous ||
					       task->state == TASK_PREEMPTED_OR_SLEEPING ||
					       ks_skew_may_explain_wait(machine, task, at->ts) ?
				       KS_DISCARD_AMBIGUOUS :
				       KS_DISCARD_NONE);
	} else if (task->state != TASK_UNSEEN && task->state != TASK_DEAD &&
		   !ks_coverage_includes_task(machine, task)) {
		task->wait = (struct ks_wait){ .kind = KS_WAIT_UNKNOWN };
		ks_wait_report(tracker, machine, task, at, KS_EVENT_DISCARDED, KS_DISCARD_FILTERED);
	} else if (is_sleeping(task) && !has_wakeup_events(machine)) {
		/* It may have been woken, and have waited ever since. */
		task->wait = (struct ks_wait){ .kind = KS_WAIT_WAKEUP };
		ks_wait_report(tracker, machine, task, at, KS_EVENT_DISCARDED,
			       KS_DISCARD_NO_WAKEUP);
	} else {
		ks_sleep_report_open(tracker, machine, task, at);
	}
}

void ks_waits_end_machine(struct ks_tracker *tracker, struct machine *machine)
{
	g_autoptr(GList) tasks = g_list_sort(g_hash_table_get_values(machine->tasks), compare_pids);

	ks_first_waits_report_all(tracker, machine);
	UPDATE_CPU_STATES(tracker, apply_end, machine->index, machine->end);
	for (const GList *link = tasks; link; link = link->next) {
		struct task *task = link->data;
		struct ks_entry at = make_end_entry(tracker, machine, task->cpu);

		report_open_wait(tracker, machine, task, &at);
		if (task->state != TASK_DEAD && task->state != TASK_UNSEEN)
			enter_state(machine, task, TASK_UNKNOWN, machine->end);
	}
	for (size_t id = 0; id < machine->n_cpus; id++) {
		struct ks_entry at = make_end_entry(tracker, machine, (int32_t)id);

		if (machine->counts.events[KS_SCHED_SWITCH])
			report_partial_run(tracker, &machine->cpus[id], &at);
		ks_cpu_invalidate_current(machine, (uint16_t)id, at.ts);
		machine->cpus[id].since = at.ts;
	}
}
