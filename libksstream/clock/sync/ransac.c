/* Finds the line despite repeats, unmatched entries and outliers, by random sample consensus. */
#include "event_match.h"

constexpr uint32_t MAX_TEST_COUNT = 256;
/* A key that occurs once in each input cannot match by chance, so it scores higher. */
constexpr unsigned int UNIQUE_SCORE = 16;
/* This many such matches determine the line. */
constexpr unsigned int MIN_UNIQUE_MATCHES = 2;
constexpr uint32_t RANDOM_TRIALS = 2000;
constexpr unsigned int MAX_SLIDING_GROUPS = 3;
/* Windows per window length: several, since an entry may be missing, and more if they are cheap. */
constexpr uint32_t MIN_WINDOWS = 3;
constexpr uint32_t MAX_WINDOWS = 16;
constexpr uint32_t SLIDING_TRIALS = 4096;
constexpr int REFINE_ITERATIONS = 8;

struct candidate {
	struct line line;
	unsigned int score;
	unsigned int unique_count; /* of its matches */
};

struct search {
	const struct matcher *matcher;
	GRand *random;
	struct occurrence *test_set; /* the entries that each line is scored on */
	uint32_t test_count;
	GArray *candidates;
	struct candidate best;
};

static uint32_t draw_index(struct search *search, uint32_t count)
{
	return (uint32_t)g_rand_int_range(search->random, 0, (int32_t)count);
}

/*
 * Each group, least frequent first, gets an equal share of the remaining size. Its sample is
 * stratified and random: with a fixed stride, keys that repeat together would give equal times.
 */
static void select_test_set(struct search *search)
{
	const GPtrArray *groups = search->matcher->groups;

	for (unsigned int g = 0; g < groups->len && search->test_count < MAX_TEST_COUNT; g++) {
		const struct event_group *group = groups->pdata[g];
		uint32_t count = group->count[OTHER];
		uint32_t share = MAX(1, (MAX_TEST_COUNT - search->test_count) / (groups->len - g));
		uint32_t size = MIN(share, count);

		for (uint32_t i = 0; i < size; i++)
			*KS_APPEND(search->test_set, search->test_count) = (struct occurrence){
				group, (i * count + draw_index(search, count)) / size
			};
	}
}

static int32_t match_test_entry(const struct search *search, struct line line, uint32_t index)
{
	return ks_sync_find_match(search->matcher, line, search->test_set[index]);
}

static struct candidate score_line(const struct search *search, struct line line)
{
	struct candidate candidate = { .line = line };

	for (uint32_t i = 0; i < search->test_count; i++) {
		bool unique = is_unique(search->test_set[i].group);

		if (match_test_entry(search, line, i) >= 0) {
			candidate.score += unique ? UNIQUE_SCORE : 1;
			candidate.unique_count += unique;
		}
	}
	return candidate;
}

/* A line through two close pairs extrapolates poorly; each refit matches more distant entries. */
static struct candidate refine_candidate(const struct search *search, struct candidate candidate)
{
	g_autoptr(GArray) inliers = g_array_new(FALSE, FALSE, sizeof(struct pair));
	struct regression regression = { .line = candidate.line, .inliers = inliers };

	for (int iteration = 0; iteration < REFINE_ITERATIONS; iteration++) {
		struct candidate refit;

		if (!ks_sync_refit_line(search->matcher, search->test_set, search->test_count,
					&regression))
			break;
		refit = score_line(search, regression.line);
		if (refit.score <= candidate.score)
			break;
		candidate = refit;
	}
	return candidate;
}

/* Scores the line that maps a to index a_match of its times[REF], and b to b_match. */
static void try_line(struct search *search, struct occurrence a, uint32_t a_match,
		     struct occurrence b, uint32_t b_match)
{
	double a_other = a.group->times[OTHER][a.index];
	double a_ref = a.group->times[REF][a_match];
	double run = b.group->times[OTHER][b.index] - a_other;
	double rise = b.group->times[REF][b_match] - a_ref;
	struct candidate candidate;

	if (rise * run <= 0)
		return;
	candidate = score_line(search, (struct line){ a_ref - rise / run * a_other, rise / run });
	if (candidate.score > search->best.score)
		search->best = candidate = refine_candidate(search, candidate);
	g_array_append_val(search->candidates, candidate);
}

/* If a key has the same count in both inputs, equal indexes are the most likely match. */
static uint32_t draw_match(struct search *search, struct occurrence occurrence)
{
	const uint32_t *count = occurrence.group->count;

	if (count[REF] == count[OTHER] && draw_index(search, 2))
		return occurrence.index;
	return draw_index(search, count[REF]);
}

static void try_random_pairs(struct search *search)
{
	for (uint32_t trial = 0; trial < RANDOM_TRIALS; trial++) {
		/* The first entries have the least frequent keys, so the fewest matches. */
		uint32_t limit = MIN(search->test_count, 2 + trial / 4);
		struct occurrence a = search->test_set[draw_index(search, limit)];
		struct occurrence b = search->test_set[draw_index(search, limit)];
		uint32_t a_match = draw_match(search, a);

		try_line(search, a, a_match, b, draw_match(search, b));
	}
}

/* If all keys repeat, only their intervals identify them: slide a window of OTHER along REF. */
static void try_sliding_windows(struct search *search, const struct event_group *group)
{
	const uint32_t *count = group->count;
	uint32_t window_count = CLAMP(SLIDING_TRIALS / count[REF], MIN_WINDOWS, MAX_WINDOWS);

	for (uint32_t length = MIN(count[REF], count[OTHER]) / 2; length; length /= 4) {
		for (uint32_t window = 0; window < window_count; window++) {
			struct occurrence a = { group, draw_index(search, count[OTHER] - length) };
			struct occurrence b = { group, a.index + length };

			for (uint32_t i = 0; i + length < count[REF]; i++)
				try_line(search, a, i, b, i + length);
		}
	}
}

/* Whether a line with different matches scores nearly as high, as with periodic events. */
static bool has_alternative_line(const struct search *search)
{
	unsigned int min_score = search->best.score - search->best.score / 4;

	for (unsigned int c = 0; c < search->candidates->len; c++) {
		struct candidate candidate = g_array_index(search->candidates, struct candidate, c);
		unsigned int difference_count = 0;

		for (uint32_t i = 0; candidate.score >= min_score && i < search->test_count; i++) {
			int32_t match = match_test_entry(search, candidate.line, i);

			difference_count += match >= 0 &&
					    match != match_test_entry(search, search->best.line, i);
		}
		if (2 * difference_count > search->best.score)
			return true;
	}
	return false;
}

enum ransac_result ks_sync_search_line(const struct matcher *matcher, struct line *line)
{
	g_autoptr(GRand) random = g_rand_new_with_seed(1);
	g_autoptr(GArray) candidates = g_array_new(FALSE, FALSE, sizeof(struct candidate));
	struct search search = { matcher, random, .candidates = candidates };
	enum ransac_result result = RANSAC_FOUND;
	unsigned int remaining;

	select_test_set(&search);
	g_assert(search.test_set);
	try_random_pairs(&search);
	remaining = search.best.unique_count >= MIN_UNIQUE_MATCHES ? 0 : MAX_SLIDING_GROUPS;
	for (unsigned int g = 0; g < matcher->groups->len && remaining; g++) {
		const struct event_group *group = matcher->groups->pdata[g];

		if (MIN(group->count[REF], group->count[OTHER]) >= 2) {
			try_sliding_windows(&search, group);
			remaining--;
		}
	}
	*line = search.best.line;
	if (!search.best.score)
		result = RANSAC_NOT_FOUND;
	else if (search.best.unique_count < MIN_UNIQUE_MATCHES && has_alternative_line(&search))
		result = RANSAC_AMBIGUOUS;
	g_free(search.test_set);
	return result;
}
