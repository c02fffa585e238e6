/* The interrupt and the timer in which a wake-up was recorded, from its CPU's state and flags. */
#include "cpu_state.h"
#include "kernel.h"

/* Before 4.13 and its backports, KS_FLAG_SOFTIRQ is also set while bottom halves are disabled. */
static bool is_softirq_flag_ambiguous(unsigned int version)
{
	if (version >= KERNEL_VERSION(4, 4, 78) && version < KERNEL_VERSION(4, 5, 0))
		return false;
	if (version >= KERNEL_VERSION(4, 9, 39) && version < KERNEL_VERSION(4, 10, 0))
		return false;
	return version && version < KERNEL_VERSION(4, 13, 0);
}

static enum ks_timer_status get_timer_status(const struct ks_cpu_states *states,
					     const struct ks_cpu_state *cpu,
					     const struct ks_wakeup_context *context,
					     int32_t woken_pid)
{
	enum ks_timer_status status = cpu->timer.irq_depth == cpu->irq_depth ? cpu->timer.status :
									       KS_TIMER_NONE;

	if (!status && !context->interrupt && !context->may_be_softirq &&
	    !context->may_be_interrupt)
		return KS_TIMER_NONE;
	/* A kernel-side filter can hide an expiry, or the restart of another task's timer. */
	if (!(status == KS_TIMER_MEASURED && cpu->timer.starter_pid == woken_pid) &&
	    ks_cpu_states_is_filtered(states, cpu->machine->index))
		return KS_TIMER_UNKNOWN;
	/* The CPU's data may begin inside a timer's function. */
	if (!status && !cpu->is_irq_stack_known && cpu->timer.exit_ts <= cpu->since)
		return cpu->machine->had_gaps ? KS_TIMER_UNKNOWN : KS_TIMER_INITIAL;
	return status;
}

struct ks_wakeup_context ks_cpu_states_get_wakeup_context(const struct ks_cpu_states *states,
							  const struct ks_cpu_state *cpu,
							  const struct ks_entry *entry,
							  int32_t woken_pid)
{
	static const struct ks_cause unnamed_irq = { .kind = KS_CAUSE_IRQ, .name = "" };
	static const struct ks_cause unnamed_softirq = { .kind = KS_CAUSE_SOFTIRQ, .name = "" };
	const struct ks_header *header = cpu->machine->header;
	const struct ks_cause *inner = cpu->irq_depth ? cpu->irq_stack[cpu->irq_depth - 1].cause :
							NULL;
	struct ks_wakeup_context context = { .interrupt = inner };
	uint8_t flags = ks_entry_get_flags(entry);

	if (!ks_entry_has_flags(&header->machines[cpu->machine->index], entry)) {
		context.may_be_interrupt = !inner;
	} else if ((flags & KS_FLAG_HARDIRQ) && (!inner || inner->kind != KS_CAUSE_IRQ)) {
		context.interrupt = &unnamed_irq;
	} else if (!inner && (flags & KS_FLAG_SOFTIRQ)) {
		if (is_softirq_flag_ambiguous(cpu->machine->kernel_version) &&
		    ks_entry_get_recorded_pid(header, entry))
			context.may_be_softirq = !cpu->machine->has_irq_exits[KS_IRQ_SOFT] ||
						 !cpu->is_irq_stack_known;
		else
			context.interrupt = &unnamed_softirq;
	}
	context.timer_status = get_timer_status(states, cpu, &context, woken_pid);
	/* By members: a copy of the whole would stall on store forwarding. */
	return (struct ks_wakeup_context){
		.interrupt = context.interrupt,
		.may_be_softirq = context.may_be_softirq,
		.may_be_interrupt = context.may_be_interrupt,
		.timer = context.timer_status == KS_TIMER_MEASURED ? cpu->timer.expiry :
								     (struct ks_timer_expiry){},
		.timer_status = context.timer_status,
	};
}
