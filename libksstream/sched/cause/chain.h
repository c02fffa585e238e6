/*
 * Explains any range of a task's time. A sleep that another task ends has that task's causes over
 * the same time, to any depth. Call these after the last entry, when the history is final.
 */
#ifndef KS_CHAIN_H
#define KS_CHAIN_H

#include "attribution.h"
#include "sleep_site.h"
#include "task_log.h"

struct ks_sleep_description {
	int64_t start, end; /* of the whole sleep */
	int64_t duration; /* of its part in the range; 0 if there is no sleep */
	enum ks_state state; /* 0 if its switch-out is not recorded */
	const struct ks_cause *ended_by; /* a KS_CAUSE_TASK, KS_CAUSE_SLEEP or KS_CAUSE_UNKNOWN */
	uint16_t waker_cpu;
	int64_t timer_lateness; /* from the timer's expiry time until the waking */
	struct sleep_context context; /* for ks_sleep_context_describe() */
};

static inline bool ks_sleep_has_waker(const struct ks_sleep_description *sleep)
{
	return sleep->duration && sleep->ended_by->kind != KS_CAUSE_UNKNOWN &&
	       sleep->ended_by != &ks_cause_still_asleep;
}

/* In a guest: the steal that may have delayed the interrupt that ended sleep. */
struct ks_steal ks_sleep_find_steal(struct ks_history *history, uint16_t machine,
				    const struct ks_sleep_description *sleep);

/* The explained task's own states. Zero-initialise it. */
struct ks_task_activity {
	int64_t running, waiting, sleeping;
	uint64_t page_fault_count;
	struct ks_sleep_description longest_sleep;
};

/* A range of one task. */
struct task_range {
	int64_t from, to;
	ks_record_link last_record; /* any record of the task that ends at or after to */
	const char *comm;
	int32_t pid;
	uint16_t machine, cpu;
	bool is_cpu_time; /* it belongs to no task, and has the causes of cpu */
};

/* Adds exactly the range's duration to totals, and its states to activity. */
void ks_attribute_task_range(struct ks_history *history, const struct task_range *range,
			     struct ks_cause_totals *totals, struct ks_task_activity *activity);

/* Likewise, for a caller without a link. It reads the task's records from its last one back. */
void ks_attribute_task_time(struct ks_history *history, uint16_t machine, int32_t pid,
			    uint32_t life, int64_t from, int64_t to,
			    struct ks_cause_totals *totals);

#endif
