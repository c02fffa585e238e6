/*
 * The task on each CPU by its sched_switch events and loss marks alone, in stream order. It is for
 * consumers that run no tracker; cpu_state.h has the tracker's full state of a CPU.
 */
#ifndef KS_CURRENT_TASK_H
#define KS_CURRENT_TASK_H

#include "sched_event.h"

/* Read-only. A CPU starts with pid 0, as known. */
struct ks_current_task {
	uint16_t machine;
	uint16_t cpu;
	bool is_unknown;
	struct ks_sched_task task; /* invalid if is_unknown */
	int64_t since; /* the latest change, or the end of the gap after it */
};

/*
 * A change at ts that no switch records; current is the state before it. next is NULL where the
 * task becomes unknown: at a gap, or at the switch before one from another task than was running.
 */
typedef void ks_inferred_switch_fn(void *context, const struct ks_current_task *current, int64_t ts,
				   const struct ks_sched_task *next);

struct ks_current_tasks;

/* The result lasts as long as events. */
struct ks_current_tasks *ks_current_tasks_new(struct ks_events *events,
					      ks_inferred_switch_fn *on_inferred_switch,
					      void *context);

/* Whether ids, such as a machine's thinned or dropped, include that of a sched_switch. */
bool ks_event_ids_include_switch(struct ks_events *events, uint16_t machine, const int32_t *ids,
				 size_t count);

/* False if a filter has removed switches of the machine. Its events are then ignored. */
bool ks_current_tasks_has_all_switches(const struct ks_current_tasks *tasks, uint16_t machine);

/*
 * As ks_sched_decode(), and applies a switch. It also returns 0 if another buffer was the first to
 * deliver that kind of event on the CPU.
 */
[[nodiscard]] int ks_current_tasks_apply_event(struct ks_current_tasks *tasks,
					       const struct ks_entry *entry,
					       struct ks_sched_event *event, struct ks_error *err);

/* If an exec changes the pid of the CPU's task, converts event to a switch and returns true. */
bool ks_current_tasks_apply_exec(struct ks_current_tasks *tasks, const struct ks_entry *entry,
				 struct ks_sched_event *event);

/* Takes a ks/lost_begin or a ks/lost. */
void ks_current_tasks_apply_mark(struct ks_current_tasks *tasks, const struct ks_entry *mark);

/* After the last entry: applies the gaps of the CPUs that had no switch. */
void ks_current_tasks_finish(struct ks_current_tasks *tasks);

#endif
