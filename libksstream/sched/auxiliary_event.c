/* Auxiliary events start or end no wait, but determine how a sched_switch is interpreted. */
#include "sched/kernel.h"
#include "tracker_state.h"

/* Where the tick is an ordinary device interrupt, irq_handler_exit ends it. */
static bool is_tick_a_device_interrupt(const struct ks_header *header, uint16_t machine)
{
	enum architecture architecture = ks_kernel_get_architecture(header, machine);

	return architecture == ARCH_ARM || architecture == ARCH_RISCV;
}

static enum auxiliary_kind get_auxiliary_kind(const struct ks_header *header,
					      const struct ks_event *event)
{
	static const struct {
		const char *name;
		enum auxiliary_kind kind;
	} events[] = {
		{ "local_timer_exit", AUXILIARY_TICK_EXIT },
		{ "timer_interrupt_exit", AUXILIARY_TICK_EXIT },
		{ "hrtimer_expire_exit", AUXILIARY_TICK_EXIT },
		{ "sched_stat_runtime", AUXILIARY_RUNTIME },
		{ "signal_generate", AUXILIARY_SIGNAL },
		{ "sched_pi_setprio", AUXILIARY_PRIORITY },
		{ "sched_process_exit", AUXILIARY_EXIT },
	};

	for (size_t i = 0; i < G_N_ELEMENTS(events); i++)
		if (!strcmp(event->name, events[i].name))
			return events[i].kind;
	if (!strcmp(event->name, "irq_handler_exit") &&
	    is_tick_a_device_interrupt(header, event->machine))
		return AUXILIARY_TICK_EXIT;
	return AUXILIARY_NONE;
}

struct auxiliary_event ks_auxiliary_classify_event(const struct ks_header *header,
						   const struct ks_event *event)
{
	struct auxiliary_event result = { .kind = get_auxiliary_kind(header, event) };

	if (result.kind != AUXILIARY_NONE && result.kind != AUXILIARY_TICK_EXIT) {
		result.pid = ks_event_find_field(event, "pid");
		result.priority = ks_event_find_field(event, "newprio");
		if (!result.pid || (result.kind == AUXILIARY_PRIORITY && !result.priority))
			result.kind = AUXILIARY_NONE;
	}
	return result;
}

void ks_auxiliary_apply_entry(struct ks_tracker *tracker, struct machine *machine,
			      const struct auxiliary_event *event, const struct ks_entry *entry)
{
	struct cpu *cpu = ks_cpu_find(machine, entry->cpu);
	struct task *task = cpu->current;
	int64_t pid, priority;

	if (event->kind == AUXILIARY_TICK_EXIT) {
		if (!ks_entry_has_flags(&tracker->header->machines[machine->index], entry))
			return;
		machine->has_ticks = true;
		cpu->tick_needs_resched = ks_entry_get_flags(entry) & KS_FLAG_NEED_RESCHED;
		return;
	}
	if (event->kind == AUXILIARY_RUNTIME) {
		if (task && task->base.prio == DEADLINE_PRIORITY &&
		    ks_field_read_number(event->pid, entry, &pid) && pid == task->base.pid)
			cpu->is_runtime_from_interrupt = ks_entry_get_flags(entry) &
							 KS_FLAG_HARDIRQ;
		return;
	}
	if (!ks_field_read_number(event->pid, entry, &pid))
		return;
	task = ks_task_find(tracker, machine, (int32_t)pid);
	if (event->kind == AUXILIARY_SIGNAL)
		task->has_signal |= task->state == TASK_RUNNING;
	else if (event->kind == AUXILIARY_EXIT)
		task->is_exiting = true;
	else if (ks_field_read_number(event->priority, entry, &priority))
		ks_task_set_priority(task, (int32_t)priority, entry->ts);
}

/*
 * A deadline task (priority -1) that calls sched_yield() sleeps until its next
 * period, and one that overruns is throttled until then. Both leave in state R,
 * but only the overrun is enforced by a tick, which sets need_resched. Since
 * Linux 6.8, sched_yield() also records a sched_stat_runtime outside any interrupt.
 */
enum yield ks_auxiliary_detect_yield(const struct step *step)
{
	const struct ks_sched_event *event = &step->event;
	const struct cpu *cpu = ks_cpu_find(step->machine, step->entry.cpu);

	/* Another deadline task or the stopper (priority 0) can preempt it. */
	if (event->prev.prio != DEADLINE_PRIORITY || event->state != KS_STATE_RUNNABLE ||
	    (event->task.pid && event->task.prio <= 0))
		return YIELD_NO;
	if (!step->machine->has_ticks)
		return cpu->is_runtime_from_interrupt ? YIELD_NO : YIELD_POSSIBLE;
	return cpu->tick_needs_resched ? YIELD_NO : YIELD_YES;
}
