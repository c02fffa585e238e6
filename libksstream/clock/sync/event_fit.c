/* Fits the clock map to events that both inputs recorded, and rejects a coincidental fit. */
#include <inttypes.h>
#include <math.h>

#include "event_match.h"

constexpr int REFINE_ITERATIONS = 3;
/* In mean residuals. */
constexpr int CLUSTER_WIDTH = 100;
constexpr size_t MIN_SAMPLES = 20;

/* The time up to which group->times[side] has every occurrence. group may be NULL. */
static double get_coverage_end(const struct matcher *matcher, const struct event_group *group,
			       enum ks_sync_side side)
{
	if (group && group->count[side] == MAX_OCCURRENCES)
		return group->times[side][MAX_OCCURRENCES - 1];
	return get_duration(&matcher->sync->inputs[side]);
}

/* Counts the group's occurrences in the time range that both inputs cover. */
static size_t count_overlap(const struct matcher *matcher, struct line line,
			    const struct event_group *group)
{
	double from = fmax(0, line.intercept) - (double)matcher->sync->tolerance;
	double to = fmin(get_coverage_end(matcher, group, REF),
			 evaluate_line(line, get_coverage_end(matcher, group, OTHER))) +
		    (double)matcher->sync->tolerance;
	size_t counts[KS_SYNC_SIDES] = {};

	for (enum ks_sync_side side = REF; side < KS_SYNC_SIDES; side++) {
		for (uint32_t i = 0; i < group->count[side]; i++) {
			double time = group->times[side][i];

			time = side == OTHER ? evaluate_line(line, time) : time;
			counts[side] += time >= from && time <= to;
		}
	}
	return MIN(counts[REF], counts[OTHER]);
}

/* The number of pairs that the groups yield if line is correct or, if it is NULL, at most. */
static size_t count_expected_pairs(const struct matcher *matcher, const struct line *line)
{
	size_t count = 0;

	for (unsigned int g = 0; g < matcher->groups->len; g++) {
		const struct event_group *group = matcher->groups->pdata[g];

		if (line && !is_unique(group))
			count += count_overlap(matcher, *line, group);
		else
			count += MIN(group->count[REF], group->count[OTHER]);
	}
	return count;
}

/* The pairs of one burst are not independent, so they count once. */
static size_t count_clusters(struct line line, const GArray *pairs, bool only_unique)
{
	const struct pair *items = (const struct pair *)pairs->data;
	double cluster_start = -INFINITY;
	double mean_residual = 0;
	size_t count = 0;

	for (unsigned int i = 0; i < pairs->len; i++)
		mean_residual += fabs(get_residual(line, items[i])) / pairs->len;
	for (unsigned int i = 0; i < pairs->len; i++) {
		if ((only_unique && !items[i].is_unique) ||
		    items[i].ref_time - cluster_start <= CLUSTER_WIDTH * mean_residual)
			continue;
		cluster_start = items[i].ref_time;
		count++;
	}
	return count;
}

/* Considers only the samples of side whose event and time the peer input also recorded. */
static bool has_matching_majority(const struct matcher *matcher, struct line line,
				  enum ks_sync_side side)
{
	g_autoptr(GHashTable) peer_names = g_hash_table_new(g_int64_hash, g_int64_equal);
	enum ks_sync_side peer = get_peer(side);
	double peer_rate = peer == OTHER ? line.rate : 1;
	size_t sample_count = 0;
	size_t match_count = 0;

	for (unsigned int i = 0; i < matcher->samples[peer]->len; i++) {
		struct sample *sample = &g_array_index(matcher->samples[peer], struct sample, i);

		if (sample->key <= matcher->max_key)
			g_hash_table_add(peer_names, &sample->name_hash);
	}
	for (unsigned int i = 0; i < matcher->samples[side]->len; i++) {
		struct sample sample = g_array_index(matcher->samples[side], struct sample, i);
		struct event_group *group = g_hash_table_lookup(matcher->groups_by_key,
								&sample.key);
		double time = side == OTHER ? evaluate_line(line, sample.time) :
					      (sample.time - line.intercept) / line.rate;

		if (sample.key > matcher->max_key || time < 0 ||
		    time > get_coverage_end(matcher, group, peer) ||
		    !g_hash_table_contains(peer_names, &sample.name_hash))
			continue;
		sample_count++;
		match_count += group &&
			       ks_sync_get_nearest_distance(group, peer, time) * peer_rate <=
				       (double)matcher->sync->tolerance;
	}
	return sample_count >= MIN_SAMPLES && 2 * match_count > sample_count;
}

/*
 * For kernel events, whose keys also occur in unrelated traces: any two bursts fit some line.
 * The inliers, which this sorts, must form MIN_PAIRS clusters. Unless those have unique keys,
 * most samples of one input must match too.
 */
static bool is_significant(const struct matcher *matcher, struct regression *regression)
{
	struct line line = regression->line;

	g_array_sort(regression->inliers, compare_doubles);
	if (count_clusters(line, regression->inliers, true) >= MIN_PAIRS)
		return true;
	return count_clusters(line, regression->inliers, false) >= MIN_PAIRS &&
	       (has_matching_majority(matcher, line, REF) ||
		has_matching_majority(matcher, line, OTHER));
}

static int compare_other_times(const void *a, const void *b)
{
	return compare_doubles((*(struct event_group *const *)a)->times[OTHER],
			       (*(struct event_group *const *)b)->times[OTHER]);
}

/* Random outliers are isolated. A long run means that a clock stepped or changed its rate. */
static int check_continuity(const struct matcher *matcher, struct line line)
{
	const struct ks_sync_input *other = &matcher->sync->inputs[OTHER];
	const GPtrArray *groups = matcher->groups;
	g_autoptr(GPtrArray) unique = g_ptr_array_new();
	unsigned int limit;

	for (unsigned int g = 0; g < groups->len && is_unique(groups->pdata[g]); g++)
		g_ptr_array_add(unique, groups->pdata[g]);
	g_ptr_array_sort(unique, compare_other_times);
	limit = MIN(MAX(16, unique->len / 50), MAX(4, unique->len / 4));
	for (unsigned int g = 0, run_start = 0; g < unique->len; g++) {
		const struct event_group *first = unique->pdata[run_start];
		uint64_t first_ts = (uint64_t)other->range.first + (uint64_t)first->times[OTHER][0];
		struct occurrence occurrence = { unique->pdata[g], 0 };

		if (ks_sync_find_match(matcher, line, occurrence) >= 0)
			run_start = g + 1;
		else if (g + 1 - run_start == limit)
			return fail_fit(matcher->sync, KS_ERROR_SYNC_DISCONTINUITY,
					"the pairs fit no single line: from ts %" PRId64 " in %s, "
					"%u consecutive pairs are outliers, so a clock steps or "
					"changes its rate",
					(int64_t)first_ts, other->name, limit);
	}
	return 0;
}

/* The true line is within the largest residual at the pairs, and may diverge beyond them. */
static double compute_error_bound(const struct ks_sync_input *other, struct line line,
				  const GArray *pairs)
{
	double first = INFINITY;
	double last = 0;
	double max_residual = 0;

	for (unsigned int i = 0; i < pairs->len; i++) {
		struct pair pair = g_array_index(pairs, struct pair, i);

		first = fmin(first, pair.other_time);
		last = fmax(last, pair.other_time);
		max_residual = fmax(max_residual, fabs(get_residual(line, pair)));
	}
	return (max_residual + 1) *
	       (1 + 2 * fmax(first, get_duration(other) - last) / (last - first));
}

/* Refits regression->line to all entries of the groups. */
static bool refine_line(const struct matcher *matcher, struct regression *regression)
{
	g_autofree struct occurrence *occurrences = NULL;
	size_t count = 0;

	for (unsigned int g = 0; g < matcher->groups->len; g++) {
		const struct event_group *group = matcher->groups->pdata[g];

		for (uint32_t i = 0; i < group->count[OTHER]; i++)
			*KS_APPEND(occurrences, count) = (struct occurrence){ group, i };
	}
	for (int iteration = 0; iteration < REFINE_ITERATIONS; iteration++)
		if (!ks_sync_refit_line(matcher, occurrences, count, regression))
			return false;
	return true;
}

static int fit_groups(const struct matcher *matcher, bool only_markers, struct line *line)
{
	g_autoptr(GArray) inliers = g_array_new(FALSE, FALSE, sizeof(struct pair));
	size_t expected_count = count_expected_pairs(matcher, NULL);
	struct regression regression = { .inliers = inliers };
	enum ransac_result result;
	bool has_line;

	if (expected_count < MIN_PAIRS)
		return fail_fit(matcher->sync, KS_ERROR_SYNC_FEW_EVENTS,
				"too few pairs: %zu events are in both inputs, and a fit needs %u",
				expected_count, MIN_PAIRS);
	result = ks_sync_search_line(matcher, &regression.line);
	has_line = result != RANSAC_NOT_FOUND && refine_line(matcher, &regression);
	if (has_line)
		expected_count = count_expected_pairs(matcher, &regression.line);
	if (!has_line || 2 * regression.match_count <= expected_count)
		return fail_fit(matcher->sync, KS_ERROR_SYNC_NO_FIT,
				"the pairs fit no line: the best matches %zu of %zu",
				regression.match_count, expected_count);
	if (!only_markers && !is_significant(matcher, &regression))
		return fail_fit(matcher->sync, KS_ERROR_SYNC_NO_FIT,
				"too few pairs: the %u on the best line may be coincidental",
				inliers->len);
	if (result == RANSAC_AMBIGUOUS)
		return fail_fit(matcher->sync, KS_ERROR_SYNC_AMBIGUOUS,
				"the pairs fit several lines: the common events are periodic");
	*line = regression.line;
	matcher->sync->fit = (struct ks_sync_fit){
		.error_bound = compute_error_bound(&matcher->sync->inputs[OTHER], *line, inliers),
		.pair_count = inliers->len,
		.excluded_count = MAX(expected_count, regression.match_count) - inliers->len,
		.median_residual = regression.median_residual,
	};
	return check_continuity(matcher, *line);
}

/* Two machines can share markers while their other events are unrelated. */
static int fit_all_or_markers(struct matcher matcher, struct line *line)
{
	g_autoptr(GPtrArray) markers = g_ptr_array_new();
	struct ks_error first_error;
	int status;

	for (unsigned int g = 0; g < matcher.groups->len; g++)
		if (((struct event_group *)matcher.groups->pdata[g])->is_marker)
			g_ptr_array_add(markers, matcher.groups->pdata[g]);
	status = fit_groups(&matcher, markers->len == matcher.groups->len, line);
	if (status && markers->len < matcher.groups->len) {
		first_error = matcher.sync->error;
		matcher.groups = markers;
		status = fit_groups(&matcher, true, line);
		matcher.sync->error = first_error;
	}
	return status;
}

int ks_sync_fit_events(struct ks_sync *sync, struct line *line)
{
	struct matcher matcher = { .sync = sync };
	int status = ks_sync_collect_groups(&matcher) ?: fit_all_or_markers(matcher, line);

	ks_sync_clear_matcher(&matcher);
	return status;
}
