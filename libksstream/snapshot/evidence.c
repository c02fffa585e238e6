#include "evidence.h"
#include "event/pid_table.h"
#include "event/pool.h"
#include "sched/cpu_state.h"
#include "sched/dead_tasks.h"

/* As the members of struct ks_task_cpu_state, which would keep a cause for each dead task. */
enum { LACKS_SWITCHES = 1, PASSES_FILTER = 2 };

struct ks_evidence_collector {
	const struct ks_header *header;
	struct ks_tracker *tracker; /* a task's user is 1 + the CPU on which it is queued */
	uint8_t *bits; /* by machine: those that the tracker's counts do not hold */
	struct ks_pid_table *task_flags;
	struct ks_pid_table *current_pids; /* by CPU: 1 + the pid that was switched in, or 0 */
};

struct ks_machine_evidence *ks_evidence_new(struct ks_events *events)
{
	size_t count = ks_events_get_header(events)->n_machines;
	struct ks_machine_evidence *evidence = KS_NEW(events, struct ks_machine_evidence, count);

	for (size_t m = 0; m < count; m++)
		evidence[m].selected_pids = KS_OWN(events,
						   g_array_new(FALSE, FALSE, sizeof(int32_t)));
	return evidence;
}

uint8_t ks_evidence_from_counts(const struct ks_tracker_counts *counts)
{
	return (counts->events[KS_SCHED_WAKEUP] ? KS_EVIDENCE_WAKEUPS : 0) |
	       (counts->events[KS_SCHED_MIGRATE] ? KS_EVIDENCE_MIGRATIONS : 0);
}

static bool has_flag(const struct ks_evidence_collector *collector, uint16_t machine, int32_t pid,
		     uint32_t flag)
{
	return ks_pid_table_get(collector->task_flags, machine, pid) & flag;
}

static void set_flag(struct ks_evidence_collector *collector, uint16_t machine, int32_t pid,
		     uint32_t flag)
{
	ks_pid_table_set(collector->task_flags, machine, pid,
			 ks_pid_table_get(collector->task_flags, machine, pid) | flag);
}

static void on_gap(void *context, const struct ks_entry *mark, bool)
{
	struct ks_evidence_collector *collector = context;

	ks_pid_table_set(collector->current_pids, collector->header->streams[mark->stream].machine,
			 mark->cpu, 0);
}

static void on_switch(void *context, const struct ks_entry *entry, struct ks_tracked_task *prev,
		      struct ks_tracked_task *next)
{
	struct ks_evidence_collector *collector = context;
	uint16_t machine = prev->machine;
	uint32_t current = ks_pid_table_get(collector->current_pids, machine, entry->cpu);

	if (current && current - 1 != (uint32_t)prev->pid) {
		set_flag(collector, machine, (int32_t)(current - 1), LACKS_SWITCHES);
		set_flag(collector, machine, prev->pid, LACKS_SWITCHES);
	}
	if (has_flag(collector, machine, next->pid, LACKS_SWITCHES))
		set_flag(collector, machine, prev->pid, PASSES_FILTER);
	if (has_flag(collector, machine, prev->pid, LACKS_SWITCHES))
		set_flag(collector, machine, next->pid, PASSES_FILTER);
	ks_pid_table_set(collector->current_pids, machine, entry->cpu, 1 + (uint32_t)next->pid);
	if (ks_entry_get_flags(entry) & KS_FLAG_NEED_RESCHED)
		collector->bits[machine] |= KS_EVIDENCE_NEED_RESCHED;
}

static void on_queue(void *, struct ks_tracked_task *task, enum ks_queue_change change, int64_t,
		     int32_t, int32_t cpu)
{
	if (change != KS_QUEUE_AMBIGUOUS && change != KS_QUEUE_CANCEL)
		task->user = GUINT_TO_POINTER(1U + (uint32_t)cpu);
}

static void on_interval(void *context, const struct ks_tracked_interval *wait)
{
	struct ks_evidence_collector *collector = context;

	if ((wait->type == KS_EVENT_WAKEUP_LATENCY || wait->type == KS_EVENT_PREEMPT_LATENCY) &&
	    GPOINTER_TO_UINT(wait->task->user) != 1U + wait->cpu)
		collector->bits[wait->task->machine] |= KS_EVIDENCE_UNRECORDED_MIGRATIONS;
}

struct ks_evidence_collector *ks_evidence_collector_new(struct ks_events *events)
{
	static const struct ks_tracker_hooks hooks = { .on_interval = on_interval,
						       .on_switch = on_switch,
						       .on_queue = on_queue,
						       .on_gap = on_gap };
	struct ks_evidence_collector *collector = KS_NEW(events, struct ks_evidence_collector, 1);
	const struct ks_header *header = ks_events_get_header(events);
	struct ks_error ignored; /* ks-why refuses such a machine */

	collector->header = header;
	collector->tracker = ks_tracker_new(events, &hooks, collector);
	collector->task_flags = ks_pid_table_new(events);
	collector->current_pids = ks_pid_table_new(events);
	collector->bits = KS_NEW(events, uint8_t, header->n_machines);
	for (uint16_t m = 0; m < header->n_machines; m++)
		if (ks_tracker_check_input(events, m, &ignored))
			ks_tracker_set_start(collector->tracker, m, KS_START_NEVER);
		else
			collector->bits[m] = KS_EVIDENCE_KNOWN;
	return collector;
}

int ks_evidence_collector_add_matrix(struct ks_evidence_collector *collector,
				     const struct ks_matrix *matrix, struct ks_error *err)
{
	if (ks_tracker_add_matrix(collector->tracker, matrix, err))
		return -1;
	ks_tracker_release_dead_tasks(collector->tracker, matrix->ts[0]);
	return 0;
}

uint8_t ks_evidence_collector_get_bits(const struct ks_evidence_collector *collector,
				       uint16_t machine)
{
	const struct ks_tracker_counts *counts = ks_tracker_get_counts(collector->tracker, machine);

	return collector->bits[machine] | ks_evidence_from_counts(counts) |
	       (ks_counts_show_filter(counts) ? KS_EVIDENCE_FILTERED : 0);
}

bool ks_evidence_collector_selects_task(const struct ks_evidence_collector *collector,
					uint16_t machine, int32_t pid)
{
	return ks_counts_show_filter(ks_tracker_get_counts(collector->tracker, machine)) &&
	       ks_pid_table_get(collector->task_flags, machine, pid) == PASSES_FILTER;
}
