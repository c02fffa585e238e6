/* ks-stat's summaries against the sorted values themselves, on seeded random samples. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>

#include <cmocka.h>
#include <glib.h>

#include "stat/distribution.h"

enum { TRIALS = 400, SHAPES = 6 };

static int compare_values(const void *a, const void *b)
{
	__int128 left = *(const __int128 *)a;
	__int128 right = *(const __int128 *)b;

	return (left > right) - (left < right);
}

static __int128 generate_value(GRand *rand, unsigned int shape)
{
	uint64_t bits = (uint64_t)g_rand_int(rand) << 32 | g_rand_int(rand);
	int32_t shift = g_rand_int_range(rand, 0, 64);

	switch (shape) {
	case 0: /* unsigned, of every size */
		return bits >> shift;
	case 1: /* signed, of every size */
		return (int64_t)bits >> shift;
	case 2: /* latencies with a rare spike */
		return bits % 1000 ? 20000 + bits % 3000 : 1000000 + bits % 40000000;
	case 3: /* few values, so that counts grow large */
		return (__int128)(bits % 16 ? 1 : 3) << 20;
	case 4: /* the edges of octaves */
		return ((__int128)1 << shift) - bits % 2;
	default:
		return bits % 2 ? (__int128)UINT64_MAX : INT64_MIN;
	}
}

static void check_percentiles(const struct ks_distribution *distribution, const __int128 *sorted,
			      size_t count)
{
	static const uint32_t ppms[] = { 0, 10000, 250000, 500000, 900000, 990000, 999000, KS_PPM };

	for (size_t i = 0; i < G_N_ELEMENTS(ppms); i++) {
		__int128 estimate = ks_distribution_get_percentile(distribution, ppms[i]);
		size_t rank = 1;

		while (rank * KS_PPM < count * ppms[i])
			rank++;
		assert_true(ABS(estimate - sorted[rank - 1]) * 250 <= ABS(sorted[rank - 1]));
		assert_true(count > 128 || estimate == sorted[rank - 1]);
	}
}

static void check_octaves(const struct ks_distribution *distribution, const __int128 *values,
			  size_t count)
{
	uint64_t expected[KS_OCTAVE_COUNT] = { 0 };
	uint64_t actual[KS_OCTAVE_COUNT];

	for (size_t i = 0; i < count; i++) {
		int octave = 0;

		for (__int128 rest = values[i]; rest; rest /= 2)
			octave += values[i] < 0 ? -1 : 1;
		expected[KS_MAX_OCTAVE + octave]++;
	}
	ks_distribution_count_octaves(distribution, actual);
	assert_memory_equal(actual, expected, sizeof(expected));
}

static void check_sample(GRand *rand, unsigned int shape, size_t count)
{
	g_autofree __int128 *values = g_new(__int128, count);
	struct ks_distribution distribution = { 0 };
	__int128 sum = 0;

	for (size_t i = 0; i < count; i++) {
		values[i] = generate_value(rand, shape);
		sum += values[i];
		ks_distribution_add(&distribution, values[i]);
	}
	qsort(values, count, sizeof(*values), compare_values);
	assert_int_equal(distribution.count, count);
	assert_true(distribution.min == values[0] && distribution.max == values[count - 1]);
	assert_true(distribution.sum == sum);
	assert_true(2 * ABS(ks_distribution_get_mean(&distribution, 1) * count - sum) <=
		    (__int128)count);
	check_percentiles(&distribution, values, count);
	check_octaves(&distribution, values, count);
	g_free(distribution.values);
	g_free(distribution.counts);
}

static void percentiles_are_within_0_4_percent_and_the_rest_is_exact(G_GNUC_UNUSED void **state)
{
	g_autoptr(GRand) rand = g_rand_new_with_seed(1);

	for (unsigned int trial = 0; trial < TRIALS; trial++)
		check_sample(rand, trial % SHAPES, 1 + trial);
	for (unsigned int shape = 0; shape < SHAPES; shape++)
		check_sample(rand, shape, 80000);
}

static void memory_does_not_follow_the_number_of_values(G_GNUC_UNUSED void **state)
{
	struct ks_distribution distribution = { 0 };

	for (__int128 value = 1000; value < 4000000; value++)
		ks_distribution_add(&distribution, value);
	assert_null(distribution.values);
	assert_in_range(distribution.n_buckets * distribution.count_width, 1, 4096);
	g_free(distribution.values);
	g_free(distribution.counts);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(percentiles_are_within_0_4_percent_and_the_rest_is_exact),
		cmocka_unit_test(memory_does_not_follow_the_number_of_values),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
