#include <glib.h>

#include <ksstream/bytes.h>

#include "distribution.h"

enum {
	/* This many values take about as much memory as the buckets of a wide range. */
	MAX_VALUES = 128,
	/* An octave has 2^7 buckets, so a bucket's midpoint is within 2^-8 of its values. */
	BUCKET_BITS = 7,
	OCTAVE = 1 << BUCKET_BITS,
};

/* Monotonic in value. Magnitudes below 2 * OCTAVE have a bucket each. */
static int32_t get_bucket(__int128 value)
{
	uint64_t magnitude = (uint64_t)ABS(value);
	int shift = 63 - BUCKET_BITS - __builtin_clzll(magnitude | OCTAVE);
	int32_t bucket = shift * OCTAVE + (int32_t)(magnitude >> shift);

	return value < 0 ? -bucket : bucket;
}

/* The binary logarithm of its width. */
static int get_bucket_shift(int32_t bucket)
{
	return MAX(ABS(bucket) / OCTAVE - 1, 0);
}

static __int128 get_bucket_midpoint(int32_t bucket)
{
	int shift = get_bucket_shift(bucket);
	__int128 lower_bound = (__int128)(ABS(bucket) - shift * OCTAVE) << shift;
	__int128 midpoint = lower_bound + ((__int128)1 << shift) / 2;

	return bucket < 0 ? -midpoint : midpoint;
}

static uint64_t get_bucket_count(const struct ks_distribution *distribution, size_t i)
{
	return ks_load(distribution->counts + i * distribution->count_width,
		       distribution->count_width, false);
}

/* Makes the buckets cover min to max, in whole octaves, with counts of this width. */
static void resize_buckets(struct ks_distribution *distribution, unsigned int width)
{
	int32_t first = get_bucket(distribution->min) & -OCTAVE;
	int32_t n_buckets = (get_bucket(distribution->max) | (OCTAVE - 1)) + 1 - first;
	uint8_t *counts = g_malloc0_n((size_t)n_buckets, width);

	for (int32_t i = 0; i < distribution->n_buckets; i++)
		ks_store(counts + (size_t)(distribution->first_bucket + i - first) * width, width,
			 false, get_bucket_count(distribution, (size_t)i));
	g_free(distribution->counts);
	distribution->counts = counts;
	distribution->first_bucket = first;
	distribution->n_buckets = (uint16_t)n_buckets;
	distribution->count_width = (uint8_t)width;
}

[[gnu::noinline]] static void add_to_bucket(struct ks_distribution *distribution, __int128 value)
{
	int32_t bucket = get_bucket(value);
	unsigned int width = distribution->count_width;
	uint64_t count;
	size_t i;

	if ((uint32_t)(bucket - distribution->first_bucket) >= distribution->n_buckets)
		resize_buckets(distribution, width);
	i = (size_t)(bucket - distribution->first_bucket);
	count = get_bucket_count(distribution, i) + 1;
	if (width < sizeof(count) && count >> 8 * width) {
		width *= 2;
		resize_buckets(distribution, width);
		i = (size_t)(bucket - distribution->first_bucket);
	}
	ks_store(distribution->counts + i * width, width, false, count);
}

/* Adds a value that needs more memory: the count is 0, a power of 4, or MAX_VALUES. */
[[gnu::noinline]] static void grow_and_add(struct ks_distribution *distribution, uint64_t count,
					   __int128 value)
{
	if (count < MAX_VALUES) {
		distribution->values = g_renew(__int128, distribution->values,
					       CLAMP(4 * count, 1, MAX_VALUES));
		distribution->values[count] = value;
		return;
	}
	resize_buckets(distribution, 1);
	for (size_t i = 0; i < MAX_VALUES; i++)
		add_to_bucket(distribution, distribution->values[i]);
	g_clear_pointer(&distribution->values, g_free);
	add_to_bucket(distribution, value);
}

void ks_distribution_add(struct ks_distribution *distribution, __int128 value)
{
	uint64_t count = distribution->count++;

	if (!count || value < distribution->min)
		distribution->min = value;
	if (!count || value > distribution->max)
		distribution->max = value;
	distribution->sum += value;
	if (count > MAX_VALUES) {
		size_t index = (uint32_t)(get_bucket(value) - distribution->first_bucket);

		/* Without a carry, only the low byte of a count changes. */
		if (index < distribution->n_buckets &&
		    distribution->counts[index * distribution->count_width] < UINT8_MAX)
			distribution->counts[index * distribution->count_width]++;
		else
			add_to_bucket(distribution, value);
	} else if (count == MAX_VALUES || (!(count & (count - 1)) && !(count & 0xaa))) {
		grow_and_add(distribution, count, value);
	} else {
		distribution->values[count] = value;
	}
}

/* Quickselect: the value at index in sorted order. It reorders values. */
static __int128 select_value(__int128 *values, int count, int index)
{
	for (int low = 0, high = count - 1; low < high;) {
		__int128 pivot = values[index];
		int left = low, right = high;

		while (left <= right) {
			while (values[left] < pivot)
				left++;
			while (values[right] > pivot)
				right--;
			if (left <= right) {
				__int128 swapped = values[left];

				values[left++] = values[right];
				values[right--] = swapped;
			}
		}
		low = right < index ? left : low;
		high = left > index ? right : high;
	}
	return values[index];
}

uint64_t ks_get_percentile_rank(uint64_t count, uint32_t ppm)
{
	uint64_t rank = count / KS_PPM * ppm + (count % KS_PPM * ppm + KS_PPM - 1) / KS_PPM;

	return MAX(rank, 1);
}

/* Scans down from the maximum, since most requested percentiles are high. */
static int32_t find_bucket_of_rank(const struct ks_distribution *distribution, uint64_t rank)
{
	int32_t i = get_bucket(distribution->max) - distribution->first_bucket + 1;

	for (uint64_t below = distribution->count; below >= rank;)
		below -= get_bucket_count(distribution, (size_t)--i);
	return distribution->first_bucket + i;
}

__int128 ks_distribution_get_percentile(const struct ks_distribution *distribution, uint32_t ppm)
{
	uint64_t rank = ks_get_percentile_rank(distribution->count, ppm);
	__int128 midpoint;

	if (rank == 1 || rank == distribution->count)
		return rank == 1 ? distribution->min : distribution->max;
	if (distribution->values)
		return select_value(distribution->values, (int)distribution->count, (int)rank - 1);
	midpoint = get_bucket_midpoint(find_bucket_of_rank(distribution, rank));
	return CLAMP(midpoint, distribution->min, distribution->max);
}

__int128 ks_distribution_get_percentile_error(const struct ks_distribution *distribution,
					      uint32_t ppm)
{
	uint64_t rank = ks_get_percentile_rank(distribution->count, ppm);

	if (distribution->values || rank == 1 || rank == distribution->count ||
	    distribution->min == distribution->max)
		return 0;
	return ((__int128)1 << get_bucket_shift(find_bucket_of_rank(distribution, rank))) / 2;
}

__int128 ks_distribution_get_mean(const struct ks_distribution *distribution, uint32_t scale)
{
	__int128 count = distribution->count;
	__int128 sum = ABS(distribution->sum);
	__int128 mean = sum / count * scale + (sum % count * scale + count / 2) / count;

	return distribution->sum < 0 ? -mean : mean;
}

static int get_octave(__int128 value)
{
	int octave = value ? 64 - __builtin_clzll((uint64_t)ABS(value)) : 0;

	return value < 0 ? -octave : octave;
}

void ks_distribution_count_octaves(const struct ks_distribution *distribution,
				   uint64_t counts[KS_OCTAVE_COUNT])
{
	memset(counts, 0, KS_OCTAVE_COUNT * sizeof(*counts));
	for (size_t i = 0; distribution->values && i < distribution->count; i++)
		counts[KS_MAX_OCTAVE + get_octave(distribution->values[i])]++;
	for (int32_t i = 0; i < distribution->n_buckets; i++)
		counts[KS_MAX_OCTAVE +
		       get_octave(get_bucket_midpoint(distribution->first_bucket + i))] +=
			get_bucket_count(distribution, (size_t)i);
}
