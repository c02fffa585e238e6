#include "wakeup_details.h"
#include "event/pool.h"

enum context : uint8_t { CONTEXT_TASK, CONTEXT_IRQ, CONTEXT_SOFTIRQ, CONTEXT_UNKNOWN };

struct stored_wakeup {
	int64_t timer_lateness, timer_slack;
	enum ks_timer_status timer_status;
	enum context context;
};

static enum context get_context(const struct ks_wakeup_context *wakeup)
{
	if (wakeup->interrupt)
		return wakeup->interrupt->kind == KS_CAUSE_SOFTIRQ ? CONTEXT_SOFTIRQ : CONTEXT_IRQ;
	return wakeup->may_be_interrupt || wakeup->may_be_softirq ? CONTEXT_UNKNOWN : CONTEXT_TASK;
}

void ks_wakeup_details_store(struct ks_cpu_states *states, struct ks_events *events,
			     const struct ks_entry *entry, struct ks_tracked_task *task)
{
	struct ks_wakeup_context wakeup = ks_cpu_states_get_wakeup_context(
		states, ks_cpu_states_get(states, task->machine, entry->cpu), entry, task->pid);
	struct stored_wakeup *stored = task->user ?: KS_NEW(events, struct stored_wakeup, 1);
	bool is_late = wakeup.timer_status == KS_TIMER_MEASURED && wakeup.timer.due < entry->ts;

	task->user = stored;
	*stored = (struct stored_wakeup){
		.timer_lateness = is_late ? ks_get_elapsed(wakeup.timer.due, entry->ts) : 0,
		.timer_slack = wakeup.timer.slack,
		.timer_status = wakeup.timer_status,
		.context = get_context(&wakeup),
	};
}

void ks_wakeup_details_get(const struct ks_cpu_states *states,
			   const struct ks_tracked_interval *interval,
			   struct ks_wakeup_details *details)
{
	static const char *const context_names[] = { "task", "irq", "softirq", "unknown" };
	static const char *const timer_names[] = { "none", "measured", "initial", "unknown" };
	const struct stored_wakeup *stored = interval->task->user;
	const struct ks_machine_state *machine;
	enum ks_timer_status status;

	*details = (struct ks_wakeup_details){ .context = "unknown", .timer = "unknown" };
	if (!stored || interval->wait.kind != KS_WAIT_WAKEUP || !interval->wait.started_by)
		return;
	details->context = context_names[stored->context];
	machine = ks_cpu_states_get_machine(states, interval->task->machine);
	/* Without the exits, for example, any later wake-up would appear to come from a timer. */
	if (!machine->has_timer_starts || !machine->has_timer_entries ||
	    !machine->has_timer_exits) {
		details->timer = "unrecorded";
		return;
	}
	status = stored->timer_status;
	/* The waker can leave sched_wakeup to the task's CPU, which is interrupted or idle. */
	if (!status && interval->wait.started_by == KS_SCHED_WAKEUP &&
	    (!interval->wait.by || stored->context != CONTEXT_TASK))
		status = interval->initial ? KS_TIMER_INITIAL : KS_TIMER_UNKNOWN;
	details->timer = timer_names[status];
	details->timer_lateness = stored->timer_lateness;
	details->timer_slack = stored->timer_slack;
}
