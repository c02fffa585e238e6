/* Pairs the groups of a result with those of a baseline: the same query over an earlier input. */
#ifndef KS_BASELINE_H
#define KS_BASELINE_H

#include "stats.h"

/*
 * Sets stats->baseline and the baseline of each group. A group that only one side has gets an
 * empty partner. Machines are paired in order; it fails unless they correspond.
 */
[[nodiscard]] int ks_stats_set_baseline(struct ks_stats *stats, const struct ks_stats *baseline,
					struct ks_error *err);

enum ks_pair_status ks_group_get_pair_status(const struct ks_group *group);

/* Whether the group or its baseline has samples, but too few for a change to mean much. */
bool ks_group_has_few_samples(const struct ks_group *group, struct ks_statistic statistic);

/* Whether a group is of preemption waits, and its other keys have samples of wake-up waits. */
bool ks_group_has_wakeup_sibling(const struct ks_stats *stats, const struct ks_group *group);

/* Whether wake-up waits start at sched_waking on one side, and at sched_wakeup on the other. */
bool ks_stats_have_different_starts(const struct ks_stats *stats);

#endif
