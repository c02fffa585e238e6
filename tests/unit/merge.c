/* ks_merge against a stable sort, on seeded random lanes. */
#include <setjmp.h>
#include <stdarg.h>
#include <stdckdint.h>
#include <stddef.h>

#include <cmocka.h>
#include <glib.h>

#include "stream/merge.h"

enum { MAX_LANES = 70, TRIAL_COUNT = 150, MAX_PAYLOAD_SIZE = 300000 };

struct item {
	int64_t ts;
	uint32_t lane, index, size;
};

struct fixture {
	GRand *random;
	GArray *lanes[MAX_LANES];
	guint next[MAX_LANES];
	struct ks_matrix matrices[MAX_LANES];
	bool has_watermarks;
	int64_t watermarks[MAX_LANES]; /* of the last refill; INT64_MIN if it had none */
	int64_t merged_watermark;
	uint8_t *bytes; /* item n's payload starts at byte n % 256 */
};

static uint32_t draw_below(struct fixture *fixture, int32_t limit)
{
	return (uint32_t)g_rand_int_range(fixture->random, 0, limit);
}

/* Yields ties, runs, and steps beyond the range of a merge key. Saturates at INT64_MAX. */
static int64_t draw_next_ts(struct fixture *fixture, int64_t ts, uint32_t burst_length)
{
	int64_t step = draw_below(fixture, (int32_t)burst_length) ? draw_below(fixture, 3) :
								    draw_below(fixture, 5000);

	if (!draw_below(fixture, 400))
		step = INT64_MAX >> draw_below(fixture, 12);
	return ckd_add(&ts, ts, step) ? INT64_MAX : ts;
}

static enum ks_read_result refill_lane(void *context, uint32_t lane,
				       const struct ks_matrix **matrix, int64_t *watermark,
				       struct ks_error *)
{
	struct fixture *fixture = context;
	struct ks_matrix *lane_matrix = &fixture->matrices[lane];
	uint32_t batch_size = 1 + draw_below(fixture, draw_below(fixture, 2) ? 4 : 6000);

	/* A refill may block, so the merge must first pass on the lane's watermark. */
	assert_true(fixture->merged_watermark >= fixture->watermarks[lane]);
	fixture->watermarks[lane] = INT64_MIN;
	if (fixture->has_watermarks && fixture->next[lane] < fixture->lanes[lane]->len &&
	    draw_below(fixture, 2)) {
		int64_t next_ts =
			g_array_index(fixture->lanes[lane], struct item, fixture->next[lane]).ts;

		if (ckd_sub(watermark, next_ts, draw_below(fixture, 2) * draw_below(fixture, 9000)))
			*watermark = INT64_MIN;
		fixture->watermarks[lane] = *watermark;
		return KS_READ_TIME;
	}
	lane_matrix->count = 0;
	while (lane_matrix->count < batch_size && fixture->next[lane] < fixture->lanes[lane]->len) {
		struct item item = g_array_index(fixture->lanes[lane], struct item,
						 fixture->next[lane]++);
		struct ks_entry entry = { .ts = item.ts,
					  .pid = (int32_t)item.index,
					  .cpu = (uint16_t)lane,
					  .size = item.size,
					  .data = fixture->bytes + item.index % 256 };

		ks_matrix_append(lane_matrix, &entry);
	}
	*matrix = lane_matrix;
	return lane_matrix->count > 0;
}

static int compare_timestamps(const void *a, const void *b)
{
	int64_t left = ((const struct item *)a)->ts;
	int64_t right = ((const struct item *)b)->ts;

	return (left > right) - (left < right);
}

/* Fills the lanes, and returns their items in the expected order. */
static GArray *generate_items(struct fixture *fixture, uint32_t lane_count)
{
	GArray *items = g_array_new(FALSE, FALSE, sizeof(struct item));
	int64_t start = draw_below(fixture, 2) ? INT64_MIN : -100;
	uint32_t burst_length = 1 + draw_below(fixture, draw_below(fixture, 2) ? 3 : 500);

	for (uint32_t lane = 0; lane < lane_count; lane++) {
		uint32_t item_count = draw_below(fixture, (int32_t)(12000 / lane_count));
		int64_t ts = start;

		fixture->lanes[lane] = g_array_new(FALSE, FALSE, sizeof(struct item));
		fixture->next[lane] = 0;
		fixture->watermarks[lane] = INT64_MIN;
		for (uint32_t i = 0; i < item_count; i++) {
			int32_t size_limit = draw_below(fixture, 2000) ? 90 : MAX_PAYLOAD_SIZE;
			struct item item = { ts, lane, items->len,
					     draw_below(fixture, size_limit) };

			g_array_append_val(fixture->lanes[lane], item);
			g_array_append_val(items, item);
			ts = draw_next_ts(fixture, ts, burst_length);
		}
	}
	g_array_sort(items, compare_timestamps);
	return items;
}

static void check_trial(struct fixture *fixture, uint32_t lane_count)
{
	GArray *items = generate_items(fixture, lane_count);
	struct ks_merge *merge = ks_merge_new(lane_count, refill_lane, fixture);
	const struct ks_matrix *matrix;
	struct ks_error err;
	guint merged_count = 0;
	enum ks_read_result result;
	int64_t watermark;

	fixture->merged_watermark = INT64_MIN;
	while ((result = ks_merge_advance(merge, &matrix, &watermark, &err)) > 0) {
		if (result == KS_READ_TIME) {
			assert_true(fixture->has_watermarks);
			assert_true(watermark >= fixture->merged_watermark);
			assert_true(watermark <=
				    g_array_index(items, struct item, merged_count).ts);
			fixture->merged_watermark = watermark;
			continue;
		}
		assert_in_range(matrix->count, 1,
				MIN(KS_MATRIX_ENTRIES, items->len - merged_count));
		for (uint32_t i = 0; i < matrix->count; i++) {
			struct item expected = g_array_index(items, struct item, merged_count++);
			const uint8_t *payload = fixture->bytes + expected.index % 256;
			struct ks_entry entry = ks_matrix_get_entry(matrix, i);

			assert_int_equal(entry.pid, expected.index);
			assert_int_equal(entry.ts, expected.ts);
			assert_int_equal(entry.cpu, expected.lane);
			assert_int_equal(entry.size, expected.size);
			assert_int_equal(memcmp(entry.data, payload, expected.size), 0);
		}
	}
	assert_int_equal(merged_count, items->len);
	ks_merge_free(merge);
	g_array_unref(items);
	for (uint32_t lane = 0; lane < lane_count; lane++) {
		g_array_unref(fixture->lanes[lane]);
		ks_matrix_release(&fixture->matrices[lane]);
	}
}

static void run_trials(bool has_watermarks)
{
	struct fixture fixture = { .random = g_rand_new_with_seed(1),
				   .has_watermarks = has_watermarks,
				   .bytes = g_malloc(MAX_PAYLOAD_SIZE + 256) };

	for (size_t i = 0; i < MAX_PAYLOAD_SIZE + 256; i++)
		fixture.bytes[i] = (uint8_t)(i * 7);
	for (uint32_t trial = 0; trial < TRIAL_COUNT; trial++) {
		int32_t max_lanes = trial % 2 ? 4 : MAX_LANES;

		check_trial(&fixture, trial < 4 ? trial : 1 + draw_below(&fixture, max_lanes));
	}
	g_free(fixture.bytes);
	g_rand_free(fixture.random);
}

static void merging_equals_a_stable_sort(void **)
{
	run_trials(false);
}

static void watermarks_keep_the_order_and_are_passed_on(void **)
{
	run_trials(true);
}

/* Lane 0 has entries at 10, 20 and 30. Lane 1 reports the watermark 20, then 35, and ends. */
static enum ks_read_result refill_scripted(void *context, uint32_t lane,
					   const struct ks_matrix **matrix, int64_t *watermark,
					   struct ks_error *)
{
	struct fixture *fixture = context;
	guint call = fixture->next[lane]++;

	*matrix = &fixture->matrices[lane];
	if (!lane)
		return call ? KS_READ_END : KS_READ_ENTRIES;
	*watermark = call ? 35 : 20;
	return call < 2 ? KS_READ_TIME : KS_READ_END;
}

static void an_idle_lane_delays_only_entries_after_its_watermark(void **)
{
	struct fixture fixture = {};
	struct ks_merge *merge = ks_merge_new(2, refill_scripted, &fixture);
	g_autoptr(GString) results = g_string_new(nullptr);
	const struct ks_matrix *matrix;
	enum ks_read_result result;
	struct ks_error err;
	int64_t watermark;

	for (int64_t ts = 10; ts <= 30; ts += 10)
		ks_matrix_append(fixture.matrices, &(struct ks_entry){ .ts = ts });
	while ((result = ks_merge_advance(merge, &matrix, &watermark, &err)) > 0) {
		if (result == KS_READ_TIME)
			g_string_append_printf(results, "watermark %d", (int)watermark);
		for (uint32_t i = 0; result == KS_READ_ENTRIES && i < matrix->count; i++)
			g_string_append_printf(results, "[%d]", (int)matrix->ts[i]);
		g_string_append_printf(results, " after %u refills; ", fixture.next[1]);
	}
	assert_string_equal(results->str, "[10][20] after 1 refills; watermark 20 after 1 refills; "
					  "[30] after 2 refills; watermark 35 after 2 refills; ");
	ks_merge_free(merge);
	ks_matrix_release(fixture.matrices);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(merging_equals_a_stable_sort),
		cmocka_unit_test(watermarks_keep_the_order_and_are_passed_on),
		cmocka_unit_test(an_idle_lane_delays_only_entries_after_its_watermark),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
