#include "budget.h"
#include "baseline.h"

const char *ks_budget_find_removed_waits(const struct ks_stats *stats)
{
	const struct ks_query *query = stats->query;
	bool needs_discarded = !query->allows_loss;
	bool needs_uncertain = !query->allows_loss;

	if (!query->condition_count)
		return nullptr;
	for (size_t c = 0; c < query->condition_count; c++) {
		needs_discarded |= query->conditions[c].statistic.kind == KS_STAT_DISCARDED;
		needs_uncertain |= query->conditions[c].statistic.kind == KS_STAT_UNCERTAIN;
	}
	if (stats->open_removed)
		return "open";
	if (stats->discarded_removed && needs_discarded)
		return "discarded";
	return stats->uncertain_removed && needs_uncertain ? "uncertain" : nullptr;
}

static void add_violation(GArray *violations, struct ks_violation violation,
			  enum ks_violation_kind kind)
{
	violation.kind = kind;
	g_array_append_val(violations, violation);
}

/* The relations to limit of the values from low to high. */
static unsigned int get_relations(__int128 low, __int128 high, __int128 limit)
{
	return (low < limit ? KS_BELOW : 0) | (high > limit ? KS_ABOVE : 0) |
	       (low <= limit && limit <= high ? KS_EQUAL : 0);
}

/* Exact, also where value, the group's statistic, is rounded or estimated. */
static unsigned int compare_with_limit(const struct ks_query *query, const struct ks_group *group,
				       const struct ks_condition *condition, __int128 value)
{
	const struct ks_summary *summary = group->summary;
	const struct ks_limit_counts *counts;
	uint64_t rank;

	if (condition->statistic.kind == KS_STAT_MEAN)
		return get_relations(summary->values.sum, summary->values.sum,
				     (__int128)condition->limit * group->count);
	if (condition->statistic.kind != KS_STAT_PERCENTILE)
		return get_relations(value, value, condition->limit);
	counts = &summary->limit_counts[condition - query->conditions];
	rank = ks_get_percentile_rank(group->count, condition->statistic.ppm);
	if (rank <= counts->below)
		return KS_BELOW;
	return rank > group->count - counts->above ? KS_ABOVE : KS_EQUAL;
}

/* Whether the condition is an upper limit on the field's values, and value exceeds it. */
static bool exceeds_upper_limit(const struct ks_condition *condition, __int128 value)
{
	unsigned int relations = condition->failing_relations;

	return ks_statistic_is_value(condition->statistic) && relations & KS_ABOVE &&
	       relations & ~(unsigned int)KS_BELOW & get_relations(value, value, condition->limit);
}

/* An open wait has no upper bound, so no percentile or mean tolerates one past the limit. */
static bool fails_by_open_wait(const struct ks_group *group, const struct ks_condition *condition)
{
	const struct ks_summary *summary = group->summary;
	enum ks_statistic_kind kind = condition->statistic.kind;

	if (!summary || !summary->open || (kind == KS_STAT_MIN && group->count))
		return false;
	return exceeds_upper_limit(condition, kind == KS_STAT_SUM ?
						      summary->values.sum + summary->open_sum :
						      summary->open_max);
}

/* Whether the group exists only because the data start within its waits. */
static bool has_only_initial_waits(const struct ks_group *group)
{
	const struct ks_summary *summary = group->summary;

	return summary && !group->count && !summary->discarded && summary->open &&
	       summary->open == summary->initial_open;
}

/* An interval can read too short by one tick, and by the clock steps that it overlaps. */
static void check_clock_error(GArray *violations, const struct ks_stats *stats,
			      struct ks_violation violation, const struct ks_condition *absolute)
{
	const struct ks_group *group = violation.group;
	__int128 steps = stats->query->allows_loss ? 0 : stats->clock_step_sum;
	int64_t error = (int64_t)MIN(steps + stats->clock_resolution, INT64_MAX);
	__int128 error_count = absolute->statistic.kind == KS_STAT_SUM ? group->count : 1;

	violation.clock_error = error;
	if (error && exceeds_upper_limit(absolute, violation.value + error * error_count) &&
	    group->summary->interval_kind)
		add_violation(violations, violation,
			      steps ? KS_VIOLATION_CLOCK_STEP : KS_VIOLATION_CLOCK_RESOLUTION);
}

static void check_absolute_condition(GArray *violations, const struct ks_stats *stats,
				     const struct ks_group *group,
				     const struct ks_condition *condition)
{
	struct ks_violation violation = { .group = group, .condition = condition };

	if (fails_by_open_wait(group, condition)) {
		add_violation(violations, violation, KS_VIOLATION_OPEN_WAIT);
		return;
	}
	if ((has_only_initial_waits(group) && condition->statistic.kind != KS_STAT_OPEN) ||
	    !ks_group_get_statistic(group, condition->statistic, &violation.value))
		return;
	if (compare_with_limit(stats->query, group, condition, violation.value) &
	    condition->failing_relations)
		add_violation(violations, violation, KS_VIOLATION_VALUE);
	else
		check_clock_error(violations, stats, violation, condition);
}

/* The absolute condition that a relative one stands for if the baseline's value is reference. */
static struct ks_condition resolve_condition(const struct ks_condition *relative,
					     __int128 reference)
{
	struct ks_condition absolute = *relative;
	__int128 magnitude = ABS(reference);
	__int128 low_product = magnitude % KS_PPM * relative->limit;
	__int128 remainder = low_product % KS_PPM;

	absolute.is_relative = false;
	absolute.limit = reference + magnitude / KS_PPM * relative->limit + low_product / KS_PPM -
			 (remainder < 0);
	/* The limit is rounded down, so an integer that equals it is below the true one. */
	if (remainder && absolute.failing_relations & KS_BELOW)
		absolute.failing_relations |= KS_EQUAL;
	else if (remainder)
		absolute.failing_relations &= ~(unsigned int)KS_EQUAL;
	return absolute;
}

static bool fails_relative_condition(const struct ks_condition *relative, __int128 before,
				     __int128 after)
{
	struct ks_condition absolute = resolve_condition(relative, before);

	return absolute.failing_relations & get_relations(after, after, absolute.limit);
}

/* 0 without samples. */
static __int128 get_baseline_value(const struct ks_group *group, struct ks_statistic statistic)
{
	__int128 value = 0;

	(void)ks_group_get_statistic(group->baseline, statistic, &value);
	return value;
}

/* Whether percentiles that pass as estimated could fail at their true values. */
static bool may_fail_by_estimate(const struct ks_group *group, const struct ks_condition *condition,
				 __int128 before, __int128 after)
{
	const struct ks_distribution *old_values = &group->baseline->summary->values;
	const struct ks_distribution *values = &group->summary->values;
	__int128 before_error = ks_distribution_get_percentile_error(old_values,
								     condition->statistic.ppm);
	__int128 after_error = ks_distribution_get_percentile_error(values,
								    condition->statistic.ppm);

	/* The same samples have the same error. */
	if (before == after && values->count == old_values->count &&
	    values->sum == old_values->sum && values->min == old_values->min &&
	    values->max == old_values->max)
		return false;
	return fails_relative_condition(condition, before - before_error, after + after_error) ||
	       fails_relative_condition(condition, before + before_error, after - after_error);
}

/* Both sides have a value for the statistic. */
static void check_change(GArray *violations, const struct ks_stats *stats,
			 struct ks_violation violation)
{
	const struct ks_group *group = violation.group;
	const struct ks_condition *condition = violation.condition;
	__int128 before = get_baseline_value(group, condition->statistic);
	struct ks_condition absolute = resolve_condition(condition, before);
	__int128 after = violation.value;

	if (condition->statistic.kind == KS_STAT_MEAN) {
		before = ks_distribution_get_mean(&group->baseline->summary->values, KS_PPM);
		after = ks_distribution_get_mean(&group->summary->values, KS_PPM);
	}
	if (fails_relative_condition(condition, before, after))
		add_violation(violations, violation, KS_VIOLATION_VALUE);
	else if (condition->statistic.kind == KS_STAT_PERCENTILE &&
		 may_fail_by_estimate(group, condition, before, after))
		add_violation(violations, violation, KS_VIOLATION_ESTIMATE);
	else if (!stats->query->allows_loss && 2 * group->count < group->baseline->count &&
		 group->count < ks_statistic_get_min_sample_count(condition->statistic))
		add_violation(violations, violation, KS_VIOLATION_FEW_SAMPLES);
	else
		check_clock_error(violations, stats, violation, &absolute);
}

static void check_relative_condition(GArray *violations, const struct ks_stats *stats,
				     const struct ks_group *group,
				     const struct ks_condition *condition)
{
	struct ks_statistic statistic = condition->statistic;
	/* An open wait is no regression if the baseline has one as long. */
	struct ks_condition open_limit = resolve_condition(
		condition, ks_group_get_statistic_with_open(group->baseline, statistic));
	struct ks_violation violation = { .group = group, .condition = condition };
	/* A task that is no longer preempted has not vanished. */
	bool is_gone = group->summary && !group->count && group->baseline->count &&
		       !ks_group_has_wakeup_sibling(stats, group);

	if (fails_by_open_wait(group, &open_limit))
		add_violation(violations, violation, KS_VIOLATION_OPEN_WAIT);
	else if (is_gone)
		add_violation(violations, violation, KS_VIOLATION_GONE);
	else if (ks_statistic_is_value(statistic) && group->count && !group->baseline->count)
		add_violation(violations, violation, KS_VIOLATION_NEW);
	else if (ks_group_get_statistic(group, statistic, &violation.value))
		check_change(violations, stats, violation);
}

/* Whether the group's discarded waits, at some lengths within their bounds, fail the condition. */
static bool may_fail_by_discarded(const struct ks_group *group,
				  const struct ks_condition *condition)
{
	const struct ks_summary *summary = group->summary;
	__int128 high = summary->bound_max;
	__int128 low = 0;

	switch (condition->statistic.kind) {
	case KS_STAT_COUNT:
		low = group->count;
		high = low + summary->bounded_count;
		break;
	case KS_STAT_SUM:
		low = summary->values.sum;
		high = low + summary->bound_sum + summary->open_sum;
		break;
	case KS_STAT_MAX:
		low = group->count ? summary->values.max : 0;
		high = MAX(low, high);
		break;
	default:
		if (!ks_statistic_is_value(condition->statistic))
			return false;
	}
	return condition->failing_relations & get_relations(low, high, condition->limit);
}

static void check_discarded(GArray *violations, const struct ks_query *query,
			    const struct ks_group *group)
{
	struct ks_violation violation = { .group = group };

	if (group->summary->discarded > group->summary->bounded_count) {
		add_violation(violations, violation, KS_VIOLATION_DISCARDED);
		return;
	}
	for (size_t c = 0; group->summary->discarded && c < query->condition_count; c++) {
		struct ks_condition absolute = query->conditions[c];

		violation.condition = &query->conditions[c];
		if (absolute.is_relative)
			absolute = resolve_condition(violation.condition,
						     ks_group_get_statistic_with_open(
							     group->baseline, absolute.statistic));
		if (may_fail_by_discarded(group, &absolute)) {
			add_violation(violations, violation, KS_VIOLATION_BOUNDED_DISCARD);
			return;
		}
	}
}

static bool fails_by_unlisted_wait(const struct ks_condition *absolute, int64_t duration)
{
	return absolute->statistic.kind != KS_STAT_MIN && exceeds_upper_limit(absolute, duration);
}

/* A relative limit differs by group, so each is judged by the unlisted waits of its task name. */
static void check_unlisted_waits(GArray *violations, const struct ks_stats *stats,
				 const struct ks_group *group)
{
	const struct ks_query *query = stats->query;
	const char *comm = nullptr;
	int64_t before, after;

	for (size_t k = 0; k < query->key_count; k++)
		if (query->keys[k].kind == KS_KEY_COMM)
			comm = group->keys[k].text;
	before = ks_stats_get_unlisted_duration(stats->baseline, comm);
	after = ks_stats_get_unlisted_duration(stats, comm);
	for (size_t c = 0; after && c < query->condition_count; c++) {
		struct ks_violation violation = { .group = group,
						  .condition = &query->conditions[c],
						  .value = after };
		struct ks_condition absolute;

		if (!violation.condition->is_relative)
			continue;
		absolute = resolve_condition(
			violation.condition,
			MAX(before, ks_group_get_statistic_with_open(
					    group->baseline, violation.condition->statistic)));
		if (fails_by_unlisted_wait(&absolute, after))
			add_violation(violations, violation, KS_VIOLATION_UNLISTED_WAIT);
	}
}

/* Adds the violations that allows_loss suppresses, except those of the inputs. */
static void check_incomplete_data(GArray *violations, const struct ks_stats *stats)
{
	const struct ks_query *query = stats->query;

	for (unsigned int i = 0; query->field && i < stats->groups.list->len; i++) {
		const struct ks_group *group = stats->groups.list->pdata[i];
		struct ks_violation uncertain = { .group = group,
						  .value = group->summary->uncertain -
							   group->summary->initial_uncertain };
		struct ks_violation unknown = { .group = group };

		if (ks_query_needs_timers(query))
			unknown.value = group->summary->max_total_latency.unknown_count;
		else if (ks_query_needs_steal(query))
			unknown.value = group->summary->steal.unknown_count;
		if (unknown.value)
			add_violation(violations, unknown, KS_VIOLATION_UNKNOWN_FIELD);
		check_discarded(violations, query, group);
		if (uncertain.value && group->summary->interval_kind != KS_INTERVAL_RUN)
			add_violation(violations, uncertain, KS_VIOLATION_UNCERTAIN);
		if (group->baseline && group->baseline->count)
			check_unlisted_waits(violations, stats, group);
	}
	for (size_t c = 0; stats->unlisted_wait.comm && c < query->condition_count; c++) {
		struct ks_violation unlisted = { .condition = &query->conditions[c],
						 .value = stats->unlisted_wait.duration };

		if (!unlisted.condition->is_relative &&
		    fails_by_unlisted_wait(unlisted.condition, stats->unlisted_wait.duration))
			add_violation(violations, unlisted, KS_VIOLATION_UNLISTED_WAIT);
	}
}

/* Adds the first reason why the samples, whatever their values, cannot show that a budget holds. */
static void check_inputs(GArray *violations, const struct ks_stats *stats, bool is_baseline)
{
	struct ks_violation violation = { .is_in_baseline = is_baseline };
	bool has_only_waits = true;
	bool has_samples = false;

	for (unsigned int i = 0; i < stats->groups.list->len; i++) {
		const struct ks_group *group = stats->groups.list->pdata[i];

		has_samples |= !!group->count;
		has_only_waits &= group->summary &&
				  group->summary->interval_kind == KS_INTERVAL_WAIT;
	}
	if (!has_samples)
		add_violation(violations, violation, KS_VIOLATION_NO_SAMPLES);
	else if (stats->lacks_wakeups || (stats->expects_wakeups && !stats->has_wakeups))
		add_violation(violations, violation, KS_VIOLATION_NO_WAKEUPS);
	else if (stats->query->allows_loss)
		return;
	else if (stats->has_unmarked_gaps)
		add_violation(violations, violation, KS_VIOLATION_UNMARKED_GAPS);
	else if (stats->gaps_may_hide_waits)
		add_violation(violations, violation, KS_VIOLATION_WAIT_IN_GAP);
	else if (!has_only_waits && ks_stats_get_gap_count(stats))
		add_violation(violations, violation, KS_VIOLATION_LOSS);
}

GArray *ks_budget_evaluate(const struct ks_stats *stats)
{
	GArray *violations = g_array_new(false, false, sizeof(struct ks_violation));
	const struct ks_query *query = stats->query;

	if (!query->condition_count)
		return violations;
	for (unsigned int i = 0; i < stats->groups.list->len; i++)
		for (size_t c = 0; c < query->condition_count; c++)
			(query->conditions[c].is_relative ?
				 check_relative_condition :
				 check_absolute_condition)(violations, stats,
							   stats->groups.list->pdata[i],
							   &query->conditions[c]);
	if (!query->allows_loss)
		check_incomplete_data(violations, stats);
	check_inputs(violations, stats, false);
	if (!ks_query_has_relative_condition(query))
		return violations;
	check_inputs(violations, stats->baseline, true);
	if (ks_stats_have_different_starts(stats))
		add_violation(violations, (struct ks_violation){}, KS_VIOLATION_DIFFERENT_STARTS);
	return violations;
}
