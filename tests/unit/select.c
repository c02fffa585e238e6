/* The select stage passes watermarks on, and none precedes an entry that it holds back. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cmocka.h>

#include "select/selector.h"
#include "stream/stage.h"

/* Yields each entry as one matrix, after a watermark with its timestamp. */
struct script_stage {
	struct ks_stage stage;
	struct ks_matrix matrix;
	size_t step;
};

static const struct ks_entry script[] = {
	{ .ts = 5, .cpu = 1, .event = KS_EVENT_LOST_BEGIN },
	{ .ts = 10, .event = 1 },
	{ .ts = 15, .event = 1 },
	{ .ts = 20, .event = 1 },
	{ .ts = 30, .cpu = 1, .event = KS_EVENT_LOST },
};

static enum ks_read_result read_script(struct ks_stage *stage, struct ks_matrix **matrix,
				       int64_t *watermark, struct ks_error *)
{
	struct script_stage *self = (struct script_stage *)stage;
	size_t step = self->step++;

	if (step / 2 >= G_N_ELEMENTS(script))
		return KS_READ_END;
	*watermark = script[step / 2].ts;
	*matrix = &self->matrix;
	self->matrix.count = 0;
	ks_matrix_append(&self->matrix, &script[step / 2]);
	return step % 2 ? KS_READ_ENTRIES : KS_READ_TIME;
}

static void free_script(struct ks_stage *stage)
{
	ks_matrix_release(&((struct script_stage *)stage)->matrix);
}

/* Returns a descriptor of a stream with one machine and no entry. */
static int create_empty_stream(void)
{
	int fd = memfd_create("stream", 0);
	struct ks_header *header = ks_header_new();
	struct ks_writer *writer;
	struct ks_error err;

	(void)KS_APPEND(header->machines, header->n_machines);
	(void)KS_APPEND(header->streams, header->n_streams);
	writer = ks_writer_open(fd, "stream", header, 0, &err);
	assert_non_null(writer);
	assert_int_equal(ks_writer_finish(writer, &err), 0);
	ks_writer_free(writer);
	ks_header_free(header);
	lseek(fd, 0, SEEK_SET);
	return fd;
}

/* expected lists watermarks as "wTS", and entries as "TS:EVENT". */
static void assert_output(struct ks_selector selector, const char *expected)
{
	static const struct ks_stage_ops ops = { .read = read_script, .free = free_script };
	struct script_stage input = { .stage.ops = &ops };
	int fd = create_empty_stream();
	struct ks_reader *reader = ks_reader_new(fd, "stream", nullptr);
	g_autoptr(GString) actual = g_string_new(nullptr);
	enum ks_read_result result;
	struct ks_matrix *matrix;
	struct ks_error err;
	int64_t watermark;

	assert_non_null(ks_reader_header(reader, &err));
	ks_reader_push_stage(reader, &input.stage);
	assert_int_equal(ks_reader_select(reader, &selector, &err), 0);
	while ((result = ks_reader_advance(reader, &matrix, &watermark, &err)) > 0) {
		if (result == KS_READ_TIME)
			g_string_append_printf(actual, "w%d ", (int)watermark);
		for (uint32_t i = 0; result == KS_READ_ENTRIES && i < matrix->count; i++)
			g_string_append_printf(actual, "%d:%d ", (int)matrix->ts[i],
					       matrix->event[i]);
	}
	assert_int_equal(result, KS_READ_END);
	assert_string_equal(actual->str, expected);
	ks_reader_free(reader);
	close(fd);
}

static void test_window_limits_watermarks_to_its_end(void **)
{
	assert_output((struct ks_selector){ .has_window = true, .window = { 10, 20 } },
		      "w5 w10 10:1 10:-1 w15 15:1 w20 w20 20:1 20:-2 ");
}

static void test_time_advances_without_selected_entries(void **)
{
	struct ks_time_range cpus = { 1, 1 };

	assert_output((struct ks_selector){ .cpus = { &cpus, 1 } },
		      "w5 5:-1 w10 w15 w20 w30 30:-2 ");
	assert_output((struct ks_selector){ .cpus = { &cpus, 1 }, .hide = true },
		      "w5 5:-1 w10 10:1 w15 15:1 w20 20:1 w30 30:-2 ");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_window_limits_watermarks_to_its_end),
		cmocka_unit_test(test_time_advances_without_selected_entries),
	};

	return cmocka_run_group_tests(tests, nullptr, nullptr);
}
