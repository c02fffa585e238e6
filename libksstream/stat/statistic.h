/* The statistics of a group, and conditions on them. */
#ifndef KS_STATISTIC_H
#define KS_STATISTIC_H

#include <stdint.h>

/* Those from KS_STAT_OPEN on exist only for intervals. */
enum ks_statistic_kind {
	KS_STAT_COUNT,
	KS_STAT_MIN,
	KS_STAT_MEAN,
	KS_STAT_MAX,
	KS_STAT_SUM,
	KS_STAT_PERCENTILE,
	KS_STAT_OPEN,
	KS_STAT_DISCARDED,
	KS_STAT_UNCERTAIN,
};

struct ks_statistic {
	enum ks_statistic_kind kind;
	uint32_t ppm; /* of a percentile */
};

/* False if no statistic has that name. */
[[nodiscard]] bool ks_statistic_parse(const char *name, struct ks_statistic *statistic);

/* A name that ks_statistic_parse() accepts, for g_free(). */
char *ks_statistic_format(struct ks_statistic statistic);

/*
 * The least number of samples from which it is an estimate: 10, and for a percentile enough for
 * one sample beyond it. Counts and sums are totals, and need none.
 */
uint64_t ks_statistic_get_min_sample_count(struct ks_statistic statistic);

static inline bool ks_statistic_equal(struct ks_statistic a, struct ks_statistic b)
{
	return a.kind == b.kind && (a.kind != KS_STAT_PERCENTILE || a.ppm == b.ppm);
}

/* Whether it is in the field's unit, rather than a number of entries. */
static inline bool ks_statistic_is_value(struct ks_statistic statistic)
{
	return statistic.kind > KS_STAT_COUNT && statistic.kind < KS_STAT_OPEN;
}

/* Whether a row is in both an input and its baseline, only in the input, or only in the baseline.
 */
enum ks_pair_status { KS_PAIR_PAIRED, KS_PAIR_NEW, KS_PAIR_GONE };

/* The result of comparing a statistic with a limit, as bits. */
enum ks_relation { KS_BELOW = 1, KS_EQUAL = 2, KS_ABOVE = 4 };

struct ks_condition {
	const char *text;
	struct ks_statistic statistic;
	unsigned int failing_relations;
	bool is_relative; /* limit is a change from the baseline, in parts per million */
	__int128 limit;
};

#endif
