/*
 * A thread that calls exec exchanges pids with its exiting leader, while it runs
 * and before sched_process_exec. Either task can be switched out in between.
 */
#include "tracker_state.h"

static bool is_exiting_leader(const struct task *task)
{
	return task->base.pid &&
	       (task->state == TASK_DEAD ? task->last_switch_out == SWITCH_OUT_ZOMBIE :
					   task->is_exiting);
}

/* True for an unseen task with a lower pid that replaces the current task, under its name. */
static bool may_have_exited_before_window(const struct ks_tracker *tracker, const struct step *step,
					  const struct task *current, const struct task *task)
{
	struct ks_bytes comm = step->event.prev.comm;

	if (task->state != TASK_UNSEEN || task->base.pid > current->base.pid ||
	    !has_format(step->machine, KS_SCHED_EXEC) ||
	    !tracker->header->machines[task->base.machine].windowed)
		return false;
	return step->event.kind == KS_SCHED_RENAME ||
	       (comm.size && !strncmp((const char *)comm.data, current->base.comm, comm.size));
}

/* Makes next the current task of a CPU in place of prev, which is the same kernel task. */
static void replace_current(struct ks_tracker *tracker, const struct step *step, int32_t cpu,
			    struct task *prev, struct task *next)
{
	struct ks_entry entry = step->entry;

	entry.cpu = (uint16_t)cpu;
	UPDATE_CPU_STATES(tracker, apply_switch, &entry, &prev->base, &next->base,
			  step->event.kind == KS_SCHED_SWITCH ? KS_DECISION_SWITCH :
								KS_DECISION_NONE);
	CALL_HOOK(tracker, on_switch, &entry, &prev->base, &next->base);
	enter_state(step->machine, next, TASK_RUNNING, entry.ts);
	next->cpu = next->last_run_cpu = cpu;
	set_current_task(step->machine, ks_cpu_find(step->machine, entry.cpu), next, entry.ts);
}

static bool is_current(struct machine *machine, const struct task *task)
{
	return task->state == TASK_RUNNING && task->cpu != KS_NO_CPU &&
	       ks_cpu_find(machine, (uint16_t)task->cpu)->current == task;
}

static void exchange_pids(struct ks_tracker *tracker, const struct step *step, struct task *thread,
			  int32_t thread_cpu, struct task *leader)
{
	struct machine *machine = step->machine;
	int32_t leader_cpu = is_current(machine, leader) ? leader->cpu : KS_NO_CPU;
	bool is_leader_queued = is_waiting(leader);
	int64_t queued_since = leader->earliest;

	if (leader->state == TASK_DEAD)
		ks_task_reuse_pid(leader);
	leader->is_exiting = false;
	replace_current(tracker, step, thread_cpu, thread, leader);
	if (leader_cpu != KS_NO_CPU)
		replace_current(tracker, step, leader_cpu, leader, thread);
	else if (is_leader_queued)
		enter_state(machine, thread, TASK_UNKNOWN, queued_since);
	else
		enter_state(machine, thread, TASK_DEAD, step->entry.ts);
}

void ks_exec_apply(struct ks_tracker *tracker, const struct step *step)
{
	struct task *thread = ks_cpu_find(step->machine, step->entry.cpu)->current;

	if (thread && thread != step->task && thread->base.pid &&
	    thread->base.pid == step->event.prev.pid)
		exchange_pids(tracker, step, thread, step->entry.cpu, step->task);
}

void ks_exec_detect_exchange(struct ks_tracker *tracker, const struct step *step,
			     struct task *current, struct task *prev)
{
	if (step->machine->filter.is_active || !current->base.pid || !prev->base.pid)
		return;
	if (!is_dead(step->event.state) &&
	    (is_exiting_leader(prev) ||
	     may_have_exited_before_window(tracker, step, current, prev)))
		exchange_pids(tracker, step, current, step->entry.cpu, prev);
	else if (is_exiting_leader(current) && is_current(step->machine, current) &&
		 is_current(step->machine, prev))
		exchange_pids(tracker, step, prev, prev->cpu, current);
}

void ks_exec_apply_rename(struct ks_tracker *tracker, const struct step *step)
{
	struct task *current = ks_cpu_find(step->machine, step->entry.cpu)->current;

	if (current && current != step->task &&
	    ks_entry_get_recorded_pid(tracker->header, &step->entry) == step->task->base.pid)
		ks_exec_detect_exchange(tracker, step, current, step->task);
}
