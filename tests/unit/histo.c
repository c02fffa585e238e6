/* The bin model on hand-made entries: where libkshark's goes wrong, and against plain counting. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "event/derived.h"
#include "histo/histo.h"

#define SPAN(first, last) ((struct ks_time_range){ first, last })
#define LIST(...) ((const int64_t[]){ __VA_ARGS__, -1 })

static struct ks_error err;

struct fixture {
	struct ks_header *header;
	struct ks_events *events;
	struct ks_histo *histo;
	struct ks_matrix matrix;
};

static struct ks_bins cover(uint32_t count, int64_t first, int64_t last)
{
	struct ks_bins bins;

	assert_int_equal(ks_bins_cover(&bins, count, SPAN(first, last), &err), 0);
	return bins;
}

static void start(struct fixture *fixture, const struct ks_bins *bins, enum ks_by by)
{
	static const struct ks_field_spec duration[] = { { .name = "duration", .type = KS_S64 },
							 {} };
	struct ks_header *header = ks_header_new();

	KS_APPEND(header->machines, header->n_machines)->long_size = 8;
	(void)KS_APPEND(header->streams, header->n_streams);
	assert_int_equal(ks_derived_define(header, 0, KS_EVENT_RUN, duration, &err), 0);
	*fixture = (struct fixture){ .header = header, .events = ks_events_new(header) };
	fixture->histo = ks_histo_new(fixture->events, bins, by);
}

/* A derived entry gets value where both a mark's count and a run's duration lie. */
static void append(struct fixture *fixture, int64_t ts, uint16_t cpu, int32_t event, int64_t value)
{
	uint8_t payload[KS_MARK_SIZE];
	struct ks_entry entry = ks_mark_make(
		KS_EVENT_LOST, &(struct ks_entry){ .ts = ts, .cpu = cpu }, value, payload);

	entry.event = event;
	ks_matrix_append(&fixture->matrix, &entry);
}

static int flush(struct fixture *fixture)
{
	int result = ks_histo_add(fixture->histo, &fixture->matrix, &err);

	fixture->matrix.count = 0;
	return result;
}

static void finish(struct fixture *fixture)
{
	assert_int_equal(flush(fixture), 0);
	assert_int_equal(ks_histo_finish(fixture->histo, &err), 0);
}

static void release(struct fixture *fixture)
{
	ks_matrix_release(&fixture->matrix);
	ks_events_free(fixture->events);
	ks_header_free(fixture->header);
}

static int64_t sum_at(const struct fixture *fixture, int32_t id, uint32_t slot, enum ks_sum sum)
{
	uint32_t count;
	struct ks_lane *const *lanes = ks_histo_get_lanes(fixture->histo, &count);

	for (uint32_t l = 0; l < count; l++)
		for (uint32_t c = 0; lanes[l]->id == id && c < lanes[l]->n_cells; c++)
			if (lanes[l]->cells[c].slot == slot)
				return lanes[l]->cells[c].sums[sum];
	return 0;
}

/* counts runs from the lower overflow bin to the upper one. */
static void expect_counts(struct ks_bins bins, const int64_t *times, const int64_t *counts)
{
	struct fixture fixture;

	start(&fixture, &bins, KS_BY_NOTHING);
	for (; *times >= 0; times++)
		append(&fixture, *times, 0, 1, 0);
	finish(&fixture);
	for (uint32_t slot = 0; slot < bins.count + 2; slot++)
		assert_int_equal(sum_at(&fixture, 0, slot, KS_SUM_EVENTS), counts[slot]);
	release(&fixture);
}

static void a_first_entry_at_min_is_in_bin_0(G_GNUC_UNUSED void **state)
{
	expect_counts(cover(4, 100, 140), LIST(100, 105, 110), LIST(0, 2, 1, 0, 0, 0));
}

static void a_first_entry_beyond_bin_0_is_counted(G_GNUC_UNUSED void **state)
{
	expect_counts(cover(4, 100, 140), LIST(125, 126, 135), LIST(0, 0, 0, 2, 1, 0));
	expect_counts(cover(4, 100, 140), LIST(120, 126, 135), LIST(0, 0, 0, 2, 1, 0));
}

static void a_range_beside_the_data_puts_all_in_one_overflow_bin(G_GNUC_UNUSED void **state)
{
	expect_counts(cover(2, 100, 140), LIST(1, 2, 99), LIST(3, 0, 0, 0));
	expect_counts(cover(2, 100, 140), LIST(141, 500), LIST(0, 0, 0, 2));
}

static void a_shift_files_entries_on_the_old_and_new_max(G_GNUC_UNUSED void **state)
{
	struct ks_bins bins = cover(4, 100, 140);

	ks_bins_shift(&bins, SPAN(90, 170), 1);
	expect_counts(bins, LIST(90, 135, 140, 150, 170), LIST(1, 0, 0, 1, 2, 1));
	ks_bins_shift(&bins, SPAN(90, 170), -1);
	expect_counts(bins, LIST(90, 135, 140, 150, 170), LIST(1, 0, 0, 0, 2, 2));
}

static void empty_bins_take_nothing_from_the_overflow_bins(G_GNUC_UNUSED void **state)
{
	expect_counts(cover(4, 100, 140), LIST(10, 20, 200), LIST(2, 0, 0, 0, 0, 1));
}

static void a_single_bin_holds_its_max(G_GNUC_UNUSED void **state)
{
	expect_counts(cover(1, 100, 140), LIST(99, 100, 140, 141), LIST(1, 2, 1));
}

static void zooming_out_below_time_0_stops_at_the_data(G_GNUC_UNUSED void **state)
{
	struct ks_bins bins = cover(4, 100, 140);

	assert_int_equal(ks_bins_zoom_out(&bins, SPAN(20, 420), 50, -1, &err), 0);
	assert_int_equal(bins.min, 20);
	assert_int_equal(bins.max, 420);
}

static void below_is_bin_minus_2_and_above_is_minus_1(G_GNUC_UNUSED void **state)
{
	struct ks_bins bins = cover(4, 100, 140);

	assert_int_equal(ks_bins_get_number(&bins, ks_bins_get_slot(&bins, 99)), -2);
	assert_int_equal(ks_bins_get_number(&bins, ks_bins_get_slot(&bins, 141)), -1);
}

static void a_shift_away_from_all_data_does_nothing(G_GNUC_UNUSED void **state)
{
	struct ks_bins bins = cover(4, 100, 140);

	ks_bins_shift(&bins, SPAN(100, 140), 1);
	assert_int_equal(bins.min, 100);
	ks_bins_shift(&bins, SPAN(100, 140), -1);
	assert_int_equal(bins.min, 100);
}

static void ranges_reach_both_ends_of_time_but_not_at_once(G_GNUC_UNUSED void **state)
{
	struct ks_bins bins = cover(8, INT64_MIN, INT64_MIN + 9);

	assert_true(bins.min == INT64_MIN && bins.max == INT64_MIN + 16);
	expect_counts(cover(2, INT64_MAX, INT64_MAX), LIST(0, INT64_MAX), LIST(1, 0, 1, 0));
	assert_int_equal(ks_bins_cover(&bins, 8, KS_TIME_RANGE_ALL, &err), -1);
}

static void a_gap_that_nothing_closes_lasts_to_the_end(G_GNUC_UNUSED void **state)
{
	struct ks_bins bins = cover(2, 100, 140);
	struct fixture fixture;

	start(&fixture, &bins, KS_BY_CPU);
	append(&fixture, 105, 1, KS_EVENT_LOST_BEGIN, 0);
	append(&fixture, 130, 0, 1, 0);
	finish(&fixture);
	assert_int_equal(sum_at(&fixture, 1, 1, KS_SUM_GAP_TIME), 15);
	assert_int_equal(sum_at(&fixture, 1, 2, KS_SUM_GAP_TIME), 10);
	assert_int_equal(sum_at(&fixture, 1, 2, KS_SUM_UNCOUNTED_GAPS), 1);
	release(&fixture);
}

static void impossible_durations_are_refused(G_GNUC_UNUSED void **state)
{
	static const int64_t durations[] = { -1, INT64_MAX };
	struct ks_bins bins = cover(2, 100, 140);
	struct fixture fixture;

	for (size_t i = 0; i < G_N_ELEMENTS(durations); i++) {
		start(&fixture, &bins, KS_BY_CPU);
		append(&fixture, 50, 0, KS_EVENT_RUN, durations[i]);
		append(&fixture, 60, 0, KS_EVENT_RUN, durations[i]);
		assert_int_equal(flush(&fixture), -1);
		release(&fixture);
	}
}

enum { CPUS = 3, MOST_BINS = 12, LAST_TICK = 300 };

/* The slot of the tick from ts to ts + 1. The moment max is in the last bin, but the tick is not.
 */
static uint32_t slot_of_tick(const struct ks_bins *bins, int64_t ts)
{
	uint32_t slot = 0;

	while (slot <= bins->count && bins->min + bins->size * slot <= ts)
		slot++;
	return slot;
}

static void check_random_runs(GRand *dice)
{
	int64_t low = g_rand_int_range(dice, -20, LAST_TICK);
	struct ks_bins bins = cover((uint32_t)g_rand_int_range(dice, 1, MOST_BINS + 1), low,
				    low + g_rand_int_range(dice, 0, LAST_TICK));
	int64_t busy[CPUS][MOST_BINS + 2] = { 0 };
	int64_t events[CPUS][MOST_BINS + 2] = { 0 };
	struct fixture fixture;

	start(&fixture, &bins, KS_BY_CPU);
	for (int64_t ts = 0; ts < LAST_TICK; ts += g_rand_int_range(dice, 0, 20)) {
		uint16_t cpu = (uint16_t)g_rand_int_range(dice, 0, CPUS);
		int64_t duration = g_rand_boolean(dice) ? g_rand_int_range(dice, 0, 150) : -1;

		append(&fixture, ts, cpu, duration < 0 ? 1 : KS_EVENT_RUN, duration);
		events[cpu][slot_of_tick(&bins, ts - (ts == bins.max))] += duration < 0;
		for (int64_t tick = ts - duration; tick < ts; tick++)
			busy[cpu][slot_of_tick(&bins, tick)]++;
		if (!g_rand_int_range(dice, 0, 5))
			assert_int_equal(flush(&fixture), 0);
	}
	finish(&fixture);
	for (int32_t cpu = 0; cpu < CPUS; cpu++)
		for (uint32_t slot = 0; slot < bins.count + 2; slot++) {
			assert_int_equal(sum_at(&fixture, cpu, slot, KS_SUM_BUSY), busy[cpu][slot]);
			assert_int_equal(sum_at(&fixture, cpu, slot, KS_SUM_EVENTS),
					 events[cpu][slot]);
		}
	release(&fixture);
}

static void intervals_are_split_as_by_counting_each_tick(G_GNUC_UNUSED void **state)
{
	g_autoptr(GRand) dice = g_rand_new_with_seed(5);

	for (int trial = 0; trial < 1000; trial++)
		check_random_runs(dice);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_first_entry_at_min_is_in_bin_0),
		cmocka_unit_test(a_first_entry_beyond_bin_0_is_counted),
		cmocka_unit_test(a_range_beside_the_data_puts_all_in_one_overflow_bin),
		cmocka_unit_test(a_shift_files_entries_on_the_old_and_new_max),
		cmocka_unit_test(empty_bins_take_nothing_from_the_overflow_bins),
		cmocka_unit_test(a_single_bin_holds_its_max),
		cmocka_unit_test(zooming_out_below_time_0_stops_at_the_data),
		cmocka_unit_test(below_is_bin_minus_2_and_above_is_minus_1),
		cmocka_unit_test(a_shift_away_from_all_data_does_nothing),
		cmocka_unit_test(ranges_reach_both_ends_of_time_but_not_at_once),
		cmocka_unit_test(a_gap_that_nothing_closes_lasts_to_the_end),
		cmocka_unit_test(impossible_durations_are_refused),
		cmocka_unit_test(intervals_are_split_as_by_counting_each_tick),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
