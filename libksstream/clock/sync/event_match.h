/* Matching the events that both inputs recorded, and searching for the line that they fit. */
#ifndef KS_SYNC_EVENT_MATCH_H
#define KS_SYNC_EVENT_MATCH_H

#include "fit.h"

/* Further occurrences of a key in one input are ignored. */
constexpr uint32_t MAX_OCCURRENCES = 4096;
constexpr unsigned int MIN_PAIRS = 5;

/* The entries with one key, which is a hash of the event's name and field values. */
struct event_group {
	uint64_t key;
	double *times[KS_SYNC_SIDES]; /* ascending */
	uint32_t count[KS_SYNC_SIDES];
	bool is_marker;
};

/* An entry of one input, whether or not the other input has its key. */
struct sample {
	double time;
	uint64_t key;
	uint64_t name_hash;
};

struct matcher {
	struct ks_sync *sync;
	uint64_t max_key; /* higher keys were evicted from both inputs, to bound memory */
	GHashTable *groups_by_key; /* owns the groups that occur in both inputs */
	GPtrArray *groups; /* those to fit, least frequent first */
	GArray *samples[KS_SYNC_SIDES]; /* of struct sample: uniform, without markers */
};

/* An entry of OTHER: group->times[OTHER][index]. */
struct occurrence {
	const struct event_group *group;
	uint32_t index;
};

struct pair {
	double other_time; /* the sort key for compare_doubles() */
	double ref_time;
	bool is_unique;
};

struct regression {
	struct line line;
	GArray *inliers; /* of struct pair */
	size_t match_count; /* including outliers */
	double median_residual;
};

static inline bool is_unique(const struct event_group *group)
{
	return group->count[REF] == 1 && group->count[OTHER] == 1;
}

static inline double get_residual(struct line line, struct pair pair)
{
	return pair.ref_time - evaluate_line(line, pair.other_time);
}

static inline int compare_doubles(const void *a, const void *b)
{
	return KS_COMPARE(*(const double *)a, *(const double *)b);
}

/* Reads both inputs, and sets max_key and the containers. Clear matcher even after a failure. */
[[nodiscard]] int ks_sync_collect_groups(struct matcher *matcher);
void ks_sync_clear_matcher(struct matcher *matcher);

/* The distance from time to the nearest of group->times[side]. */
double ks_sync_get_nearest_distance(const struct event_group *group, enum ks_sync_side side,
				    double time);

/* The index of the occurrence's match in times[REF], or -1 if there is no unambiguous one. */
int32_t ks_sync_find_match(const struct matcher *matcher, struct line line,
			   struct occurrence occurrence);

/*
 * Matches the occurrences under regression->line, and refits it to the inliers by least squares.
 * Returns false if there are too few pairs or the rate is not positive.
 */
[[nodiscard]] bool ks_sync_refit_line(const struct matcher *matcher,
				      const struct occurrence *occurrences, size_t count,
				      struct regression *regression);

enum ransac_result { RANSAC_FOUND, RANSAC_NOT_FOUND, RANSAC_AMBIGUOUS };

/* matcher->groups must not be empty. The seed is fixed, so the result is deterministic. */
enum ransac_result ks_sync_search_line(const struct matcher *matcher, struct line *line);

#endif
