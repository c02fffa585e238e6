/* A watermark through the interval stage releases the entries before it, and changes no result. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>
#include <fcntl.h>
#include <glib.h>
#include <unistd.h>

#include <ksstream/interval.h>

#include "stream/stage.h"

/* ks-sched(1): the pid of an entry can be rewritten up to 1 ms after a switch. */
constexpr int64_t MAX_DEFERRAL_NS = 100'000'000;
constexpr int64_t LOOKAHEAD_NS = 1'000'000;

/* Passes on one entry at a time. Before each new timestamp, it yields that as a watermark. */
struct watermark_stage {
	struct ks_stage stage;
	struct ks_matrix *input;
	struct ks_matrix output;
	uint32_t row;
	int64_t watermark;
};

static enum ks_read_result read_entry(struct ks_stage *stage, struct ks_matrix **matrix,
				      int64_t *watermark, struct ks_error *err)
{
	struct watermark_stage *self = (struct watermark_stage *)stage;

	if (!self->input || self->row == self->input->count) {
		enum ks_read_result result = ks_stage_read(stage->input, &self->input, watermark,
							   err);

		if (result != KS_READ_ENTRIES)
			return result;
		assert_int_equal(ks_stage_load(stage->input, err), 0);
		self->row = 0;
	}
	if (self->input->ts[self->row] > self->watermark) {
		*watermark = self->watermark = self->input->ts[self->row];
		return KS_READ_TIME;
	}
	self->output.count = 0;
	ks_matrix_append_range(&self->output, self->input, self->row, self->row + 1);
	self->row++;
	*matrix = &self->output;
	return KS_READ_ENTRIES;
}

static void free_stage(struct ks_stage *stage)
{
	ks_matrix_release(&((struct watermark_stage *)stage)->output);
	g_free(stage);
}

/* source is NULL for a reader without watermarks. */
static struct ks_reader *open_reader(int fd, struct watermark_stage *source)
{
	struct ks_reader *reader = ks_reader_new(fd, "trace", nullptr);
	struct ks_error err;

	assert_non_null(ks_reader_header(reader, &err));
	if (source)
		ks_reader_push_stage(reader, &source->stage);
	assert_int_equal(ks_reader_derive_intervals(reader, &err), 0);
	return reader;
}

static struct ks_matrix read_all_entries(const char *path)
{
	int fd = open(path, O_RDONLY | O_CLOEXEC);
	struct ks_reader *reader = open_reader(fd, nullptr);
	struct ks_matrix entries = {}, *matrix;
	struct ks_error err;
	int result;

	ks_matrix_reserve(&entries, KS_MATRIX_ENTRIES, KS_MATRIX_BYTES);
	while ((result = ks_reader_read_matrix(reader, &matrix, &err)) > 0)
		ks_matrix_append_range(&entries, matrix, 0, matrix->count);
	assert_int_equal(result, 0);
	ks_reader_free(reader);
	close(fd);
	return entries;
}

static void assert_entries_equal(struct ks_entry actual, struct ks_entry expected)
{
	assert_int_equal(actual.ts, expected.ts);
	assert_int_equal(actual.stream, expected.stream);
	assert_int_equal(actual.cpu, expected.cpu);
	assert_int_equal(actual.event, expected.event);
	assert_int_equal(actual.pid, expected.pid);
	assert_int_equal(actual.visible, expected.visible);
	assert_int_equal(actual.size, expected.size);
	assert_memory_equal(actual.data, expected.data, expected.size);
}

/* Whether an entry with the ts of row is its task's first switch-in, by the rewritten pids. */
static bool has_first_switch_in(const struct ks_matrix *entries, uint32_t row)
{
	for (uint32_t i = row; i < entries->count && entries->ts[i] == entries->ts[row]; i++) {
		bool is_first = !(entries->visible[i] & KS_UNTOUCHED);

		for (uint32_t j = 0; is_first && j < i; j++)
			is_first = entries->pid[j] != entries->pid[i] ||
				   entries->visible[j] & KS_UNTOUCHED;
		if (is_first)
			return true;
	}
	return false;
}

static void test_watermarks_release_earlier_entries(void **state)
{
	static const struct ks_stage_ops ops = { .read = read_entry, .free = free_stage };
	g_autofree char *path = g_build_filename(g_getenv("TRACES") ?: "tests/traces", *state,
						 NULL);
	struct ks_matrix expected = read_all_entries(path), *matrix;
	struct watermark_stage *source = g_new(struct watermark_stage, 1);
	int fd = open(path, O_RDONLY | O_CLOEXEC);
	uint32_t count = 0, watermark_count = 0;
	struct ks_reader *reader;
	enum ks_read_result result;
	struct ks_error err;
	int64_t watermark;

	*source = (struct watermark_stage){ .stage.ops = &ops, .watermark = INT64_MIN };
	reader = open_reader(fd, source);
	while ((result = ks_reader_advance(reader, &matrix, &watermark, &err)) > KS_READ_END) {
		if (result == KS_READ_ENTRIES) {
			assert_in_range(matrix->count, 1, expected.count - count);
			for (uint32_t i = 0; i < matrix->count; i++)
				assert_entries_equal(ks_matrix_get_entry(matrix, i),
						     ks_matrix_get_entry(&expected, count++));
			continue;
		}
		assert_true(!count || expected.ts[count - 1] < watermark);
		assert_true(count < expected.count && expected.ts[count] >= watermark);
		assert_true(watermark <= source->watermark);
		watermark_count++;
		/* Only a deferred first wait delays it by more. */
		assert_true(source->watermark - watermark <= LOOKAHEAD_NS ||
			    (has_first_switch_in(&expected, count) &&
			     source->watermark - watermark <= MAX_DEFERRAL_NS));
	}
	assert_int_equal(result, KS_READ_END);
	assert_int_equal(count, expected.count);
	assert_true(watermark_count > 100);
	ks_matrix_release(&expected);
	ks_reader_free(reader);
	close(fd);
}

int main(void)
{
	/* Initial waits, two buffers, gaps, ties, and entries whose pid is rewritten. */
	const struct CMUnitTest tests[] = {
		cmocka_unit_test_prestate(test_watermarks_release_earlier_entries,
					  "why-blocked.dat"),
		cmocka_unit_test_prestate(test_watermarks_release_earlier_entries,
					  "marker-names.dat"),
		cmocka_unit_test_prestate(test_watermarks_release_earlier_entries,
					  "multi-buffer.dat"),
		cmocka_unit_test_prestate(test_watermarks_release_earlier_entries,
					  "lost-events.dat"),
		cmocka_unit_test_prestate(test_watermarks_release_earlier_entries,
					  "abs-timestamp.dat"),
		cmocka_unit_test_prestate(test_watermarks_release_earlier_entries, "bio-a.dat"),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
