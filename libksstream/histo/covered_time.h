/* The time that each task's intervals have covered so far, so that nested time counts once. */
#ifndef KS_COVERED_TIME_H
#define KS_COVERED_TIME_H

#include <ksstream/event.h>

struct ks_covered_time;

/* The result lasts as long as events. All but a task's latest ranges go to a temporary file. */
struct ks_covered_time *ks_covered_time_new(struct ks_events *events);

typedef void ks_overlap_fn(void *context, int64_t start, int64_t end);

/*
 * Covers the time from start until end for the task that key identifies, and calls on_overlap for
 * each part that was covered already. end must not decrease between calls.
 */
[[nodiscard]] int ks_covered_time_add(struct ks_covered_time *covered, uint64_t key, int64_t start,
				      int64_t end, ks_overlap_fn *on_overlap, void *context,
				      struct ks_error *err);

#endif
