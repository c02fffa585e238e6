/*
 * A summary of integers in bounded memory. Count, sum and extremes are exact,
 * and so are the percentiles of up to 128 values; beyond that they are within
 * 0.4%. No result depends on the order of insertion.
 */
#ifndef KS_DISTRIBUTION_H
#define KS_DISTRIBUTION_H

#include <stdint.h>

constexpr uint32_t KS_PPM = 1000000;

/* Zero-initialise it. It owns values and counts, which g_free() releases. */
struct ks_distribution {
	__int128 min, max, sum;
	uint64_t count;

	/* Private: first the values themselves; then little-endian counts in logarithmic buckets.
	 */
	__int128 *values;
	uint8_t *counts;
	int32_t first_bucket;
	uint16_t n_buckets;
	uint8_t count_width;
};

/* value is from INT64_MIN to UINT64_MAX. */
void ks_distribution_add(struct ks_distribution *distribution, __int128 value);

/* The nearest rank, from 1 to count, of the percentile ppm / 10000. */
uint64_t ks_get_percentile_rank(uint64_t count, uint32_t ppm);

/* The value of that rank. The distribution must not be empty, and its private values may move. */
__int128 ks_distribution_get_percentile(const struct ks_distribution *distribution, uint32_t ppm);

/* The most by which that value can differ from the true percentile. */
__int128 ks_distribution_get_percentile_error(const struct ks_distribution *distribution,
					      uint32_t ppm);

/* Rounded to the nearest multiple of 1 / scale, and multiplied by scale. */
__int128 ks_distribution_get_mean(const struct ks_distribution *distribution, uint32_t scale);

/* Octave 0 holds 0, octave k the values from 2^(k-1) to 2^k - 1, and -k their negatives. */
enum { KS_MAX_OCTAVE = 64, KS_OCTAVE_COUNT = 2 * KS_MAX_OCTAVE + 1 };

/* Sets counts[KS_MAX_OCTAVE + k] to the exact number of values in octave k. */
void ks_distribution_count_octaves(const struct ks_distribution *distribution,
				   uint64_t counts[KS_OCTAVE_COUNT]);

#endif
