/* --fail-if: a message for each violation of the budget. */
#include <inttypes.h>

#include "cli/text.h"
#include "print.h"
#include "stat/budget.h"

constexpr size_t MAX_GROUP_MESSAGES = 10;

#define ALLOW_LOSS "; --allow-loss accepts that"
#define UNLISTED_MESSAGE "its first or last %s is not shown, and may have lasted %s" ALLOW_LOSS

static const char *const input_messages[] = {
	[KS_VIOLATION_DIFFERENT_STARTS] =
		"wake-up waits start at sched_waking in one trace and at sched_wakeup in the other; "
		"derive both with ks-sched --start wakeup, or record the same events",
	[KS_VIOLATION_NO_SAMPLES] =
		"there are no samples, so nothing shows that the budget was kept",
	[KS_VIOLATION_NO_WAKEUPS] =
		"a trace has no samples of wake-up latency; record sched_waking, or judge "
		"preemption alone after ks-filter --invert --event wakeup_latency",
	[KS_VIOLATION_UNMARKED_GAPS] =
		"events were lost, or removed by a script; select waits with "
		"ks-filter, or accept that with --allow-loss",
	[KS_VIOLATION_WAIT_IN_GAP] =
		"events were lost, and a wait of any length may lie in a gap" ALLOW_LOSS,
	[KS_VIOLATION_LOSS] = "events were lost" ALLOW_LOSS,
};

/* group is that of the violation, or its baseline. */
static struct number_text format_statistic(const struct ks_violation *violation,
					   const struct ks_group *group)
{
	struct ks_statistic statistic;
	__int128 value = 0;

	g_assert(violation->condition);
	statistic = violation->condition->statistic;
	(void)ks_group_get_statistic(group, statistic, &value);
	if (!ks_statistic_is_value(statistic))
		return format_number(value);
	if (statistic.kind == KS_STAT_MEAN && !group->summary->interval_kind)
		return format_mean(group, 6);
	return format_value(group, value, false);
}

static char *format_value_violation(const struct ks_violation *violation)
{
	const struct ks_group *group = violation->group;

	g_assert(violation->condition);
	if (!violation->condition->is_relative)
		return g_strdup_printf("it is %s", format_statistic(violation, group).text);
	return g_strdup_printf("it is %s, and was %s (%s)%s",
			       format_statistic(violation, group).text,
			       format_statistic(violation, group->baseline).text,
			       format_change(group, violation->condition->statistic).text,
			       violation->kind == KS_VIOLATION_ESTIMATE ?
				       ", which is too near the limit for estimated percentiles" :
				       "");
}

static char *format_group_violation(const struct ks_query *query,
				    const struct ks_violation *violation)
{
	const struct ks_group *group = violation->group;
	const struct ks_summary *summary = group->summary;

	switch (violation->kind) {
	case KS_VIOLATION_VALUE:
	case KS_VIOLATION_ESTIMATE:
		return format_value_violation(violation);
	case KS_VIOLATION_NEW:
		return g_strdup("it has no samples in the baseline");
	case KS_VIOLATION_GONE:
		return g_strdup_printf("it has no samples, but had %" PRIu64,
				       group->baseline->count);
	case KS_VIOLATION_FEW_SAMPLES:
		return g_strdup_printf("too few samples to tell: %" PRIu64 ", after %" PRIu64
				       " in the baseline" ALLOW_LOSS,
				       group->count, group->baseline->count);
	case KS_VIOLATION_UNLISTED_WAIT:
		return g_strdup_printf(UNLISTED_MESSAGE,
				       ks_interval_kind_get_name(get_incomplete_kind(query)),
				       format_value(group, violation->value, false).text);
	case KS_VIOLATION_OPEN_WAIT:
		if (summary->is_open_max_initial)
			return g_strdup_printf("a %s that began before the data lasted at least %s",
					       ks_interval_kind_get_name(summary->interval_kind),
					       format_value(group, summary->open_max, false).text);
		return g_strdup_printf("still %s after %s",
				       summary->interval_kind == KS_INTERVAL_WAIT ? "waiting" :
										    "open",
				       format_value(group, summary->open_max, false).text);
	case KS_VIOLATION_BOUNDED_DISCARD:
		return g_strdup_printf("%" PRIu64
				       " discarded, of unknown length up to %s" ALLOW_LOSS,
				       summary->discarded,
				       format_value(group, summary->bound_max, false).text);
	case KS_VIOLATION_DISCARDED:
		return g_strdup_printf("%" PRIu64 " discarded, of unknown length" ALLOW_LOSS,
				       summary->discarded);
	case KS_VIOLATION_UNCERTAIN:
		return g_strdup_printf(
			"%s uncertain, perhaps cut short by lost events or an untraced CPU" ALLOW_LOSS,
			format_number(violation->value).text);
	case KS_VIOLATION_UNKNOWN_FIELD:
		return g_strdup_printf("%s with unknown %s" ALLOW_LOSS,
				       format_number(violation->value).text, query->field);
	default:
		return g_strdup_printf("it reads %s, but %s, so each interval may be %s longer",
				       format_statistic(violation, group).text,
				       violation->kind == KS_VIOLATION_CLOCK_STEP ?
					       "a clock stepped back" :
					       "the clock is coarse",
				       format_value(group, violation->clock_error, false).text);
	}
}

static void print_violation(const struct ks_stats *stats, const struct ks_violation *violation)
{
	const char *condition = violation->condition ? violation->condition->text : "";
	char duration[TEXT_NUMBER_SIZE];

	if (violation->group) {
		g_autofree char *name = format_group_name(stats, violation->group);
		g_autofree char *reason = format_group_violation(stats->query, violation);

		cli_note("failed: %s: %s%s%s", name, condition, *condition ? ": " : "", reason);
	} else if (violation->kind == KS_VIOLATION_UNLISTED_WAIT) {
		*text_duration(duration, stats->unlisted_wait.duration, KS_UNIT_NS) = '\0';
		cli_note("failed: %s (%" PRId32 "): %s: " UNLISTED_MESSAGE,
			 stats->unlisted_wait.comm, stats->unlisted_wait.pid, condition,
			 ks_interval_kind_get_name(get_incomplete_kind(stats->query)), duration);
	} else {
		cli_note("failed: %s%s", violation->is_in_baseline ? "baseline: " : "",
			 input_messages[violation->kind]);
	}
}

bool print_violations(const struct ks_stats *stats)
{
	g_autoptr(GArray) array = ks_budget_evaluate(stats);
	const struct ks_violation *violations = (const struct ks_violation *)array->data;
	size_t i = 0;

	for (; i < array->len && violations[i].group; i++)
		if (i < MAX_GROUP_MESSAGES)
			print_violation(stats, &violations[i]);
	if (i > MAX_GROUP_MESSAGES)
		cli_note("failed: and %zu more", i - MAX_GROUP_MESSAGES);
	for (; i < array->len; i++)
		print_violation(stats, &violations[i]);
	return array->len;
}
