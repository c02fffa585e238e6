#include <inttypes.h>

#include "notes.h"
#include "output.h"
#include "sched/kernel.h"

void notes_add(GPtrArray *notes, const char *format, ...)
{
	g_autofree char *note = NULL;
	va_list arguments;

	va_start(arguments, format);
	note = g_strdup_vprintf(format, arguments);
	va_end(arguments);
	if (!g_ptr_array_find_with_equal_func(notes, note, g_str_equal, NULL))
		g_ptr_array_add(notes, g_steal_pointer(&note));
}

static void add_omitted(GPtrArray *notes, const struct ks_omitted_intervals *omitted,
			const char *noun, const char *advice)
{
	if (omitted->count)
		notes_add(notes, "Left out: %" PRIu64 " %s%s of up to %s%s", omitted->count, noun,
			  omitted->count > 1 ? "s" : "",
			  format_duration(omitted->max_duration).text, advice);
}

GPtrArray *notes_new(const struct ks_explainer *explainer)
{
	const struct ks_ranking *ranking = &explainer->ranking;
	GPtrArray *notes = g_ptr_array_new_with_free_func(g_free);
	enum ks_subject subject = ranking->query.subject;
	g_autofree char *discarded = g_strconcat(
		"discarded ",
		ks_subject_get_name(subject == KS_SUBJECT_STATE ? KS_SUBJECT_WAIT : subject), NULL);

	if (!ranking->explanations->len && !ranking->totals->len)
		notes_add(notes, "No %s matches.",
			  subject == KS_SUBJECT_RANGE ? "task" : ks_subject_get_name(subject));
	add_omitted(notes, &ranking->discarded, discarded,
		    ", which the trace does not show whole; see ks-info --check.");
	add_omitted(
		notes, &ranking->truncated, "wait",
		" that began before the time window, but for any part within it; widen the window, or use ks-why --at.");
	for (size_t i = 0; i < ks_vcpus_count(explainer->history.vcpus); i++) {
		const struct ks_vcpu_thread *thread = ks_vcpus_get(explainer->history.vcpus, i);

		if (thread->outside.count)
			notes_add(
				notes,
				"%" PRIu64 " of %" PRIu64
				" switches on vCPU %u of stream %u lie outside guest mode, so the clocks or the vCPU map disagree and the host's causes may be wrong.",
				thread->outside.count, thread->checked, thread->cpu,
				explainer->history.machines[thread->guest].first_stream);
	}
	return notes;
}

/* A timer's lateness precedes the waking, so the duration of a wait does not include it. */
void notes_add_timer(GPtrArray *notes, const struct ks_ranking *ranking)
{
	int64_t lateness = ranking->max_timer_lateness;
	int64_t min_duration = ranking->query.min_duration;
	g_autofree char *name = NULL;

	if (!lateness || ranking->query.adds_timer_lateness || ranking->query.is_summary)
		return;
	for (unsigned int i = 0; i < ranking->explanations->len; i++) {
		const struct ks_explanation *explanation = ranking->explanations->pdata[i];

		if (explanation->wakeup.context.timer.lateness == lateness)
			return;
		min_duration = ks_explanation_get_duration(explanation);
	}
	if (lateness < min_duration)
		return;
	name = text_escaped(ranking->max_timer_task.comm);
	notes_add(notes,
		  "A timer of %s (pid %d) fired %s late; --sort total ranks such delays too.", name,
		  ranking->max_timer_task.pid, format_duration(lateness).text);
}

/* pattern is as for ks_event_matches(). */
static bool has_event(const struct ks_explainer *explainer, uint16_t machine, const char *pattern)
{
	const struct ks_tracker_counts *counts = ks_tracker_get_counts(explainer->history.tracker,
								       machine);

	for (enum ks_sched_kind kind = KS_SCHED_SWITCH; kind < KS_SCHED_KINDS; kind++)
		if (counts->events[kind] &&
		    ks_event_matches(pattern, "sched", ks_sched_kind_name(kind)))
			return true;
	for (unsigned int i = 0; i < explainer->recorded_events->len; i++) {
		const struct ks_event *event = explainer->recorded_events->pdata[i];

		if (event->machine == machine &&
		    ks_event_matches(pattern, event->system, event->name))
			return true;
	}
	return false;
}

static void add_event_option(GString *options, const char *name)
{
	g_string_append_printf(options, "%s-e %s", options->len ? " " : "", name);
}

/* names ends with NULL. */
static void add_missing_events(GString *options, const struct ks_explainer *explainer,
			       uint16_t machine, const char *const *names)
{
	for (; *names; names++)
		if (!has_event(explainer, machine, *names))
			add_event_option(options, *names);
}

char *format_record_options(const struct ks_explainer *explainer, uint16_t machine,
			    const struct ks_cause *cause)
{
	static const char *const cpu_events[] = { "sched_migrate_task", "sched_wakeup" };
	const struct machine_history *machines = explainer->history.machines;
	/* A guest's unknown time may be due to either trace. */
	uint16_t host = machines[machine].host == KS_NO_MACHINE ? machine :
								  (uint16_t)machines[machine].host;
	GString *options;

	if (cause == &ks_cause_lost &&
	    (machines[machine].state->had_gaps || machines[host].state->had_gaps))
		return g_strdup("-b 100000, for larger buffers");
	if (cause == &ks_cause_unrecorded &&
	    (ks_tracker_get_counts(explainer->history.tracker, machine)->untraced_count ||
	     ks_tracker_get_counts(explainer->history.tracker, host)->untraced_count))
		return g_strdup("-M -1, for all CPUs");
	if (cause == &ks_cause_unknown_waker && !has_event(explainer, machine, "sched_waking"))
		return g_strdup("-e sched_waking");
	if (cause == &ks_cause_unknown_cpu)
		return g_strdup("-e sched_migrate_task");
	if (cause != &ks_cause_unrecorded_migration)
		return NULL;
	options = g_string_new(NULL);
	for (size_t i = 0; i < G_N_ELEMENTS(cpu_events); i++)
		if (!has_event(explainer, machine, cpu_events[i]) &&
		    !has_event(explainer, host, cpu_events[i]))
			add_event_option(options, cpu_events[i]);
	return g_string_free(options, !options->len);
}

void notes_add_cause(GPtrArray *notes, const struct ks_explainer *explainer, uint16_t machine,
		     const struct ks_cause *cause)
{
	g_autofree char *options = format_record_options(explainer, machine, cause);

	if (cause == &ks_cause_filtered)
		notes_add(
			notes,
			"To explain what is unknown, record without -F, -P or a filter on scheduler events.");
	else if (options)
		notes_add(notes, "To explain what is unknown, give trace-cmd record %s.", options);
}

/* Adds the exit events of the entry events that the trace holds, and the reverse. */
static void add_unpaired_events(GString *options, const struct ks_explainer *explainer,
				uint16_t machine)
{
	for (unsigned int i = 0; i < explainer->recorded_events->len; i++) {
		const struct ks_event *event = explainer->recorded_events->pdata[i];
		g_autofree char *paired_name = event->machine == machine ?
						       ks_cpu_get_paired_event_name(event) :
						       NULL;

		if (paired_name && !has_event(explainer, machine, paired_name))
			add_event_option(options, paired_name);
	}
}

/* The events for the interrupts that do not pass through irq_handler_entry, such as timers. */
static void add_architecture_events(GString *options, const struct ks_explainer *explainer,
				    uint16_t machine)
{
	static const char *const arm[] = { "ipi_entry", "ipi_exit", NULL };
	static const char *const powerpc[] = { "timer_interrupt_entry", "timer_interrupt_exit",
					       NULL };

	switch (ks_kernel_get_architecture(explainer->history.header, machine)) {
	case ARCH_X86:
		if (!has_event(explainer, machine, "irq_vectors/*"))
			add_event_option(options, "irq_vectors");
		break;
	case ARCH_ARM:
		add_missing_events(options, explainer, machine, arm);
		break;
	case ARCH_POWERPC:
		add_missing_events(options, explainer, machine, powerpc);
		break;
	default:
		break;
	}
}

static void add_interrupt_advice(GPtrArray *notes, const struct ks_explainer *explainer,
				 uint16_t machine)
{
	static const char *const generic[] = { "irq_handler_entry", "irq_handler_exit",
					       "softirq_entry", "softirq_exit", NULL };
	g_autoptr(GString) options = g_string_new(NULL);
	bool has_exits = false;

	for (size_t i = 0; i < KS_IRQ_CLASS_COUNT; i++)
		has_exits |= explainer->history.machines[machine].state->has_irq_exits[i];
	add_unpaired_events(options, explainer, machine);
	/* Once some interrupts are recorded, a missing event may just not have occurred. */
	if (!has_exits && !options->len) {
		if (has_event(explainer, machine, "irq/*"))
			add_missing_events(options, explainer, machine, generic);
		else
			add_event_option(options, "irq");
		add_architecture_events(options, explainer, machine);
	}
	if (options->len || !has_exits)
		notes_add(
			notes,
			"Interrupts without entry and exit events count for the task they hit%s%s.",
			options->len ? "; add " : "", options->str);
}

static void add_host_advice(GPtrArray *notes, const struct ks_explainer *explainer, uint16_t host)
{
	static const char *const sched_events[] = { "sched_switch", "sched_wakeup",
						    "sched_migrate_task", NULL };
	g_autoptr(GString) options = g_string_new(NULL);

	if (!has_event(explainer, host, "sched_switch")) {
		if (has_event(explainer, host, "sched/*"))
			add_missing_events(options, explainer, host, sched_events);
		else
			add_event_option(options, "sched");
		notes_add(
			notes,
			"Hypervisor time includes the host's tasks; record the host with %s to name them.",
			options->str);
	}
	if (explainer->history.machines[host].has_guest_entries)
		return;
	g_string_truncate(options, 0);
	add_missing_events(options, explainer, host,
			   ks_vcpus_get_event_names(explainer->history.header, host));
	notes_add(notes, "Exits count for the guest's tasks%s%s.",
		  options->len ? "; record the host with " : "", options->str);
}

void notes_add_machine(GPtrArray *notes, const struct ks_explainer *explainer, uint16_t machine)
{
	int32_t host = explainer->history.machines[machine].host;

	add_interrupt_advice(notes, explainer, machine);
	if (host != KS_NO_MACHINE)
		add_host_advice(notes, explainer, (uint16_t)host);
	else if (explainer->history.header->machines[machine].host_id)
		notes_add(
			notes,
			"The host's share is not known; merge its trace, with --vcpu if it has no map of vCPUs.");
}
