#include "comparison.h"

static int check_inputs(const struct ks_ranking *ranking, const struct ks_ranking *baseline,
			struct ks_error *err)
{
	const struct ks_header *after = ranking->header, *before = baseline->header;

	if (ranking->query.subject != baseline->query.subject)
		return ks_fail(err, "the baseline has %ss to explain, but the input has %ss",
			       ks_subject_get_name(baseline->query.subject),
			       ks_subject_get_name(ranking->query.subject));
	if (after->n_machines != before->n_machines)
		return ks_fail(
			err, "the number of machines is %zu in the baseline, but %zu in the input",
			before->n_machines, after->n_machines);
	for (size_t m = 0; after->n_machines > 1 && m < after->n_machines; m++)
		if (!after->machines[m].host_id != !before->machines[m].host_id)
			return ks_fail(err, "machine %zu is a guest in only one of the inputs", m);
	return 0;
}

static bool has_omitted_chain(struct ks_shares shares)
{
	for (size_t i = 0; i < shares.count; i++)
		if (shares.items[i].chain == &ks_waker_chain_omitted)
			return true;
	return false;
}

static int compare_share_keys(const void *a, const void *b)
{
	return ks_shares_compare_keys(a, b);
}

static int compare_share_changes(const void *a, const void *b)
{
	const struct ks_share *left = a, *right = b;

	return ks_compare(right->duration - right->baseline, left->duration - left->baseline) ?:
		       ks_shares_compare_keys(left, right);
}

static void merge_share(struct ks_share *sum, const struct ks_share *share)
{
	if (!sum->count) {
		int64_t baseline = sum->baseline;

		*sum = *share;
		sum->baseline = ks_add_durations(baseline, share->baseline);
		return;
	}
	sum->baseline = ks_add_durations(sum->baseline, share->baseline);
	sum->duration = ks_add_durations(sum->duration, share->duration);
	sum->count += share->count;
	sum->max_duration = MAX(sum->max_duration, share->max_duration);
	sum->has_several_cpus |= share->count &&
				 (share->has_several_cpus || share->cpu != sum->cpu);
}

static void pair_shares(struct ks_shares *shares, struct ks_shares baseline)
{
	/* A chain that one side has omitted would seem to be new or gone. */
	bool omits_chains = has_omitted_chain(*shares) || has_omitted_chain(baseline);
	size_t count = shares->count + baseline.count;
	struct ks_share *items;

	if (!count)
		return;
	shares->items = items = g_renew(struct ks_share, shares->items, count);
	for (size_t i = 0; i < baseline.count; i++)
		items[shares->count + i] =
			(struct ks_share){ baseline.items[i].chain, baseline.items[i].cause,
					   .baseline = baseline.items[i].duration,
					   .cpu = KS_NO_CPU };
	for (size_t i = 0; omits_chains && i < count; i++) {
		items[i].chain = items[i].chain ? &ks_waker_chain_omitted : nullptr;
		items[i].inversion_duration = 0;
	}
	qsort(items, count, sizeof(*items), compare_share_keys);
	shares->count = 1;
	for (size_t i = 1; i < count; i++)
		if (ks_shares_compare_keys(&items[shares->count - 1], &items[i]))
			items[shares->count++] = items[i];
		else
			merge_share(&items[shares->count - 1], &items[i]);
	qsort(items, shares->count, sizeof(*items), compare_share_changes);
}

static int compare_total_keys(const void *a, const void *b)
{
	return ks_task_totals_compare_keys(a, b);
}

static int compare_total_changes(const void *a, const void *b)
{
	const struct ks_task_total *left = *(const struct ks_task_total *const *)a;
	const struct ks_task_total *right = *(const struct ks_task_total *const *)b;

	return ks_compare(right->duration - right->baseline->duration,
			  left->duration - left->baseline->duration) ?:
		       ks_task_totals_compare_keys(left, right);
}

int ks_ranking_set_baseline(struct ks_ranking *ranking, const struct ks_ranking *baseline,
			    size_t max_count, struct ks_error *err)
{
	static const struct ks_task_total empty;
	/* The ranking's own table hashes the addresses of names, which differ between inputs. */
	g_autoptr(GTree) by_key = g_tree_new(compare_total_keys);
	GPtrArray *totals = ranking->totals;

	if (check_inputs(ranking, baseline, err))
		return -1;
	ranking->has_baseline = true;
	for (unsigned int i = 0; i < totals->len; i++) {
		((struct ks_task_total *)totals->pdata[i])->baseline = &empty;
		g_tree_insert(by_key, totals->pdata[i], totals->pdata[i]);
	}
	for (unsigned int i = 0; i < baseline->totals->len; i++) {
		const struct ks_task_total *before = baseline->totals->pdata[i];
		struct ks_task_total *total = g_tree_lookup(by_key, before) ?:
						      ks_ranking_add_total(ranking, before);

		total->baseline = before;
	}
	for (unsigned int i = 0; i < totals->len; i++) {
		struct ks_task_total *total = totals->pdata[i];

		pair_shares(&total->causes, total->baseline->causes);
		ranking->pair_counts[ks_task_total_get_pair_status(total)]++;
	}
	g_ptr_array_sort(totals, compare_total_changes);
	if (totals->len > max_count)
		g_ptr_array_set_size(totals, (int)max_count);
	return 0;
}

enum ks_pair_status ks_task_total_get_pair_status(const struct ks_task_total *total)
{
	if (!total->count)
		return KS_PAIR_GONE;
	return total->baseline->count ? KS_PAIR_PAIRED : KS_PAIR_NEW;
}

bool ks_task_total_has_few_samples(const struct ks_task_total *total)
{
	uint64_t count = MIN(total->count, total->baseline->count);

	return count &&
	       count < ks_statistic_get_min_sample_count((struct ks_statistic){ KS_STAT_MEAN, 0 });
}
