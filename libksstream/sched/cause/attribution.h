/* Splits time into causes. Call these after the last entry, when the history is final. */
#ifndef KS_ATTRIBUTION_H
#define KS_ATTRIBUTION_H

#include "history.h"
#include "totals.h"

/* Fills each vCPU's throttling timeline. Call it once, before the functions below. */
void ks_attribute_vcpu_throttling(struct ks_history *history);

/* Adds what occupied a CPU between from and to, and in a guest its host: exactly that time. */
void ks_attribute_cpu_time(struct ks_history *history, uint16_t machine, uint16_t cpu, int64_t from,
			   int64_t to, struct ks_cause_sink *sink);

/*
 * Adds the part of a wait from range.first up to range.last. With KS_TIME_RANGE_ALL, it returns
 * true if the wait's first nanosecond is throttled.
 */
bool ks_attribute_wait(struct ks_history *history, const struct wait_path *path,
		       struct ks_time_range range, struct ks_cause_sink *sink);

/* A guest reacts to its vCPU's resumption until its next switch, or for this long. */
constexpr int64_t KS_MAX_REACTION_NS = 1'000'000;

/* The time that host tasks took from a vCPU in one period outside guest mode. */
struct ks_steal {
	int64_t duration;
	const struct ks_cause
		*task; /* the KS_CAUSE_HOST_TASK with the longest run in it, or NULL */
};

/* The period between from and to that ends within KS_MAX_REACTION_NS of to; zeroed if none does. */
struct ks_steal ks_find_final_steal(struct ks_history *history, uint16_t machine, uint16_t cpu,
				    int64_t from, int64_t to);

/* How long other CPUs than its own were idle during a wait. */
struct ks_other_cpu_idle {
	int64_t duration; /* in which any was; KS_NO_VALUE if a filter hides idle time */
	int64_t max_duration; /* of one CPU */
	uint16_t cpu; /* that one; of several, the lowest */
};

struct ks_other_cpu_idle ks_measure_other_cpu_idle(struct ks_history *history,
						   const struct wait_path *path);

#endif
