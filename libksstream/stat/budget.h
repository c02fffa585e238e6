/* The evaluation of a query's conditions. A budget passes only if the trace shows that it holds. */
#ifndef KS_BUDGET_H
#define KS_BUDGET_H

#include "stats.h"

enum ks_violation_kind {
	/* Of a group and a condition. */
	KS_VIOLATION_VALUE,
	KS_VIOLATION_OPEN_WAIT,
	KS_VIOLATION_CLOCK_STEP, /* value passes, but not with clock_error added */
	KS_VIOLATION_CLOCK_RESOLUTION, /* likewise */
	KS_VIOLATION_BOUNDED_DISCARD, /* a discarded wait as long as its bound would fail */
	/* Of a group and a relative condition. */
	KS_VIOLATION_NEW, /* the baseline has no samples */
	KS_VIOLATION_GONE, /* only the baseline has samples */
	KS_VIOLATION_FEW_SAMPLES, /* too few, and less than half of the baseline's */
	KS_VIOLATION_ESTIMATE, /* value passes, but not within the error of the percentiles */
	/* Of a group. */
	KS_VIOLATION_DISCARDED,
	KS_VIOLATION_UNCERTAIN, /* value is their count */
	KS_VIOLATION_UNKNOWN_FIELD, /* value counts the intervals that flag it as unknown */
	/* Of a condition, and of a group if that is relative. value is the duration. */
	KS_VIOLATION_UNLISTED_WAIT,
	/* Of the input and the baseline together. */
	KS_VIOLATION_DIFFERENT_STARTS,
	/* Of the inputs, and of the baseline: at most one each. */
	KS_VIOLATION_NO_SAMPLES,
	KS_VIOLATION_NO_WAKEUPS,
	KS_VIOLATION_UNMARKED_GAPS,
	KS_VIOLATION_WAIT_IN_GAP,
	KS_VIOLATION_LOSS,
};

struct ks_violation {
	enum ks_violation_kind kind;
	const struct ks_group *group;
	const struct ks_condition *condition;
	__int128 value;
	int64_t clock_error;
	bool is_in_baseline;
};

/* The kind of wait that the budget depends on and a filter has removed, or NULL. */
const char *ks_budget_find_removed_waits(const struct ks_stats *stats);

/* Returns an array of struct ks_violation, those of groups first, which is empty if the budget
 * holds. */
GArray *ks_budget_evaluate(const struct ks_stats *stats);

#endif
