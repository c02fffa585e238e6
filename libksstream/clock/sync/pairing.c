/* Pairs the inputs' entries under a given line, and fits a line to the pairs. */
#include <math.h>
#include <stdlib.h>

#include "event_match.h"
#include "stream/search.h"

/* A match is ambiguous unless the adjacent repeats are this many times further away. */
constexpr int MIN_DISTANCE_RATIO = 8;
/* A residual above this fraction of the shorter input's duration does not constrain the line. */
constexpr int DURATION_PER_RESIDUAL = 100;
/* In median residuals: a little over five standard deviations of normal noise. */
constexpr int OUTLIER_THRESHOLD = 8;
constexpr int REFIT_ITERATIONS = 4;
/* A uniform sample of this size estimates the median closely enough. */
constexpr size_t MEDIAN_SAMPLE_SIZE = 4096;

static double get_distance(const struct event_group *group, enum ks_sync_side side, int64_t index,
			   double time)
{
	if (index < 0 || index >= group->count[side])
		return INFINITY;
	return fabs(group->times[side][index] - time);
}

static double get_adjacent_distance(const struct event_group *group, enum ks_sync_side side,
				    int64_t index, double time)
{
	return fmin(get_distance(group, side, index - 1, time),
		    get_distance(group, side, index + 1, time));
}

static uint32_t find_nearest(const struct event_group *group, enum ks_sync_side side, double time)
{
	uint32_t index = (uint32_t)KS_PARTITION_POINT(i, group->count[side] - 1,
						      group->times[side][i + 1] <= time);

	return index + (get_distance(group, side, index + 1, time) <
			get_distance(group, side, index, time));
}

double ks_sync_get_nearest_distance(const struct event_group *group, enum ks_sync_side side,
				    double time)
{
	return get_distance(group, side, find_nearest(group, side, time), time);
}

int32_t ks_sync_find_match(const struct matcher *matcher, struct line line,
			   struct occurrence occurrence)
{
	const struct event_group *group = occurrence.group;
	double other_time = group->times[OTHER][occurrence.index];
	double ref_time = evaluate_line(line, other_time);
	uint32_t index = find_nearest(group, REF, ref_time);
	double residual = get_distance(group, REF, index, ref_time);
	double duration = fmin(get_duration(&matcher->sync->inputs[REF]),
			       line.rate * get_duration(&matcher->sync->inputs[OTHER]));

	if (residual > (double)matcher->sync->tolerance ||
	    residual * DURATION_PER_RESIDUAL > duration ||
	    residual * MIN_DISTANCE_RATIO > get_adjacent_distance(group, REF, index, ref_time) ||
	    residual * MIN_DISTANCE_RATIO >
		    line.rate * get_adjacent_distance(group, OTHER, occurrence.index, other_time))
		return -1;
	return (int32_t)index;
}

/* Fits the residuals, not the times, so that the sums keep their precision. */
static bool fit_least_squares(const struct pair *pairs, size_t count, struct line *line)
{
	double mean_time = 0;
	double mean_residual = 0;
	double square_sum = 0;
	double product_sum = 0;

	for (size_t i = 0; i < count; i++) {
		mean_time += pairs[i].other_time / (double)count;
		mean_residual += get_residual(*line, pairs[i]) / (double)count;
	}
	for (size_t i = 0; i < count; i++) {
		double deviation = pairs[i].other_time - mean_time;

		square_sum += deviation * deviation;
		product_sum += deviation * (get_residual(*line, pairs[i]) - mean_residual);
	}
	if (count < MIN_PAIRS || square_sum < 1)
		return false;
	line->rate += product_sum / square_sum;
	line->intercept += mean_residual - product_sum / square_sum * mean_time;
	return line->rate > 0;
}

static double estimate_median_residual(const struct pair *pairs, size_t count, struct line line)
{
	size_t size = MIN(count, MEDIAN_SAMPLE_SIZE);
	double residuals[MEDIAN_SAMPLE_SIZE];

	for (size_t i = 0; i < size; i++)
		residuals[i] = fabs(get_residual(line, pairs[i * count / size]));
	qsort(residuals, size, sizeof(*residuals), compare_doubles);
	return residuals[size / 2];
}

static bool fit_without_outliers(GArray *pairs, struct line *line, double *median_residual)
{
	struct pair *items = (struct pair *)pairs->data;

	for (int iteration = 0; iteration < REFIT_ITERATIONS; iteration++) {
		unsigned int inlier_count = 0;

		if (!fit_least_squares(items, pairs->len, line))
			return false;
		*median_residual = estimate_median_residual(items, pairs->len, *line);
		/* Timestamps are integers, so allow one more tick of each clock. */
		for (unsigned int i = 0; i < pairs->len; i++)
			if (fabs(get_residual(*line, items[i])) <=
			    OUTLIER_THRESHOLD * *median_residual + 1 + line->rate)
				items[inlier_count++] = items[i];
		if (inlier_count < MIN_PAIRS)
			break;
		g_array_set_size(pairs, inlier_count);
	}
	return fit_least_squares(items, pairs->len, line);
}

bool ks_sync_refit_line(const struct matcher *matcher, const struct occurrence *occurrences,
			size_t count, struct regression *regression)
{
	GArray *pairs = g_array_set_size(regression->inliers, 0);

	for (size_t i = 0; i < count; i++) {
		const struct event_group *group = occurrences[i].group;
		int32_t match = ks_sync_find_match(matcher, regression->line, occurrences[i]);

		if (match >= 0) {
			struct pair pair = { group->times[OTHER][occurrences[i].index],
					     group->times[REF][match], is_unique(group) };

			g_array_append_val(pairs, pair);
		}
	}
	regression->match_count = pairs->len;
	return fit_without_outliers(pairs, &regression->line, &regression->median_residual);
}
