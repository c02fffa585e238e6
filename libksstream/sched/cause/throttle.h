/*
 * Finds the parts of a wait in which the task was throttled. The evidence is a CPU that could
 * have run the queued task, and chose to idle or to run a lower priority. ks-why(1) has the rules.
 */
#ifndef KS_THROTTLE_H
#define KS_THROTTLE_H

#include "history.h"

/* prio is the kernel's number, or KS_NO_PRIO. */
enum sched_class ks_prio_get_class(int32_t prio);

const struct ks_cause *ks_throttle_get_cause(int32_t prio);

/* True if cause is a task that the scheduler runs only after a real-time task with prio. */
bool ks_throttle_is_lower_priority(const struct ks_cause *cause, int32_t prio);

/* True if the CPU's latest switch shows that real-time tasks queued there are throttled. */
bool ks_throttle_bypasses_realtime(const struct ks_cpu_state *cpu);

/* Calls add_range for each throttled part of a residency of path, in order and without overlap. */
void ks_throttle_find_ranges(struct ks_history *history, const struct wait_path *path,
			     const struct residency *residency,
			     void (*add_range)(void *context, int64_t from, int64_t to),
			     void *context);

#endif
