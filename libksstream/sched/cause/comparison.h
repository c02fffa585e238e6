/* Pairs the totals of a summary, and their causes, with those of a baseline. */
#ifndef KS_CAUSE_COMPARISON_H
#define KS_CAUSE_COMPARISON_H

#include "ranking.h"
#include "stat/statistic.h"

/*
 * Both rankings must be complete summaries with folds_names, and baseline's explainer must outlive
 * ranking. Sets the baseline of each total and share, and adds empty ones for those that only
 * baseline has. Leaves at most max_count totals. Both are then in order of decreasing increase.
 * Machines are paired in order; it fails unless they, and the subjects, correspond.
 */
[[nodiscard]] int ks_ranking_set_baseline(struct ks_ranking *ranking,
					  const struct ks_ranking *baseline, size_t max_count,
					  struct ks_error *err);

enum ks_pair_status ks_task_total_get_pair_status(const struct ks_task_total *total);

/* Whether the total and its baseline have intervals, but too few for a change to mean much. */
bool ks_task_total_has_few_samples(const struct ks_task_total *total);

#endif
