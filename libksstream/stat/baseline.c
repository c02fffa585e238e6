#include "baseline.h"

static const struct ks_stat_source *get_source(const struct ks_stats *stats, size_t machine)
{
	return &g_array_index(stats->sources, struct ks_stat_source, machine);
}

static int check_machines(const struct ks_stats *stats, const struct ks_stats *baseline,
			  struct ks_error *err)
{
	unsigned int count = stats->sources->len;

	/* An empty input has no machine, and no group to pair. */
	if (count && baseline->sources->len && count != baseline->sources->len)
		return ks_fail(err,
			       "the number of machines is %u in the baseline, but %u in the input",
			       baseline->sources->len, count);
	for (size_t m = 0; count > 1 && m < baseline->sources->len; m++)
		if (get_source(stats, m)->is_guest != get_source(baseline, m)->is_guest)
			return ks_fail(err,
				       "machine %zu is %s in the baseline and %s in the input, "
				       "but only one of them is a guest",
				       m, get_source(baseline, m)->name,
				       get_source(stats, m)->name);
	return 0;
}

/* The text of the same key value in stats. */
static const char *translate_text(struct ks_stats *stats, const struct ks_key *key,
				  const char *text)
{
	for (size_t m = 0; key->kind == KS_KEY_SOURCE &&
			   m < MIN(stats->sources->len, stats->baseline->sources->len);
	     m++)
		if (get_source(stats->baseline, m)->name == text)
			return get_source(stats, m)->name;
	return text ? ks_groups_intern(&stats->groups, ks_bytes_from_string(text)) : nullptr;
}

/* An empty group is printed in the unit of its partner. */
static void copy_unit(struct ks_summary *to, const struct ks_summary *from)
{
	if (!to)
		return;
	to->interval_kind = from->interval_kind;
	to->ts_unit = from->ts_unit;
}

static void add_baseline_group(struct ks_stats *stats, const struct ks_group *before)
{
	const struct ks_query *query = stats->query;
	struct ks_key_value keys[KS_MAX_KEYS] = {};
	struct ks_group *group;
	uint64_t hash = 0;

	for (size_t k = 0; k < query->key_count; k++) {
		keys[k] = before->keys[k];
		keys[k].text = translate_text(stats, &query->keys[k], keys[k].text);
		hash = ks_key_value_add_to_hash(&keys[k], hash);
	}
	group = ks_groups_lookup(&stats->groups, keys, (uint32_t)(hash >> 32));
	group->baseline = before;
	if (ks_group_is_empty(group))
		copy_unit(group->summary, before->summary);
}

int ks_stats_set_baseline(struct ks_stats *stats, const struct ks_stats *baseline,
			  struct ks_error *err)
{
	GPtrArray *groups = stats->groups.list;

	if (check_machines(stats, baseline, err))
		return -1;
	stats->baseline = baseline;
	for (size_t k = 0; k < KS_MAX_KEYS; k++)
		stats->has_value_names[k] |= baseline->has_value_names[k];
	for (unsigned int s = stats->buffer_names->len; s < baseline->buffer_names->len; s++)
		g_ptr_array_add(stats->buffer_names, g_strdup(baseline->buffer_names->pdata[s]));
	for (unsigned int i = 0; i < baseline->groups.list->len; i++)
		add_baseline_group(stats, baseline->groups.list->pdata[i]);
	for (unsigned int i = 0; i < groups->len; i++) {
		struct ks_group *group = groups->pdata[i];
		struct ks_group *empty;

		if (group->baseline)
			continue;
		empty = ks_groups_new_empty(&stats->groups);
		copy_unit(empty->summary, group->summary);
		group->baseline = empty;
	}
	return 0;
}

enum ks_pair_status ks_group_get_pair_status(const struct ks_group *group)
{
	if (ks_group_is_empty(group))
		return KS_PAIR_GONE;
	return ks_group_is_empty(group->baseline) ? KS_PAIR_NEW : KS_PAIR_PAIRED;
}

bool ks_group_has_few_samples(const struct ks_group *group, struct ks_statistic statistic)
{
	uint64_t count = MIN(group->count, group->baseline->count);

	return count && count < ks_statistic_get_min_sample_count(statistic);
}

bool ks_group_has_wakeup_sibling(const struct ks_stats *stats, const struct ks_group *group)
{
	const struct ks_query *query = stats->query;
	struct ks_key_value keys[KS_MAX_KEYS] = {};
	const struct ks_group *sibling;
	bool is_preemption = false;
	uint64_t hash = 0;

	for (size_t k = 0; k < query->key_count; k++) {
		keys[k] = group->keys[k];
		if (query->keys[k].kind == KS_KEY_EVENT) {
			is_preemption = !strcmp(keys[k].text, "ks/preempt_latency");
			keys[k].text = stats->wakeup_label;
		}
		hash = ks_key_value_add_to_hash(&keys[k], hash);
	}
	sibling = ks_groups_find(&stats->groups, keys, (uint32_t)(hash >> 32));
	return is_preemption && sibling && sibling->count;
}

/* 1 if most waits start at sched_waking, -1 if at sched_wakeup, else 0. */
static int get_usual_start(const struct ks_stats *stats)
{
	const uint64_t *counts = stats->start_counts;

	return (counts[0] > counts[1]) - (counts[0] < counts[1]);
}

bool ks_stats_have_different_starts(const struct ks_stats *stats)
{
	return get_usual_start(stats) * get_usual_start(stats->baseline) < 0;
}
