/* A caller-defined clock callback, run through the library's public interface. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <unistd.h>

#include <cmocka.h>

#include <ksstream/calibration.h>

#include "stream/file.h"

enum { ENTRY_COUNT = 50000, CPU_0_DELAY = 30001 };

static struct ks_error err;

static struct ks_reader *rewind_and_open(int fd)
{
	assert_int_equal(lseek(fd, 0, SEEK_SET), 0);
	return ks_reader_new(fd, "input", NULL);
}

/* Entry i is at time i on CPU i % 2, with pid i. The header has no spans. */
static int write_alternating_cpus(void)
{
	struct ks_header *header = ks_header_new();
	int fd = ks_file_create_temporary(&err);
	struct ks_writer *writer;

	(void)KS_APPEND(header->machines, header->n_machines);
	(void)KS_APPEND(header->streams, header->n_streams);
	writer = ks_writer_open(fd, "input", header, 0, &err);
	for (int32_t i = 0; i < ENTRY_COUNT; i++) {
		struct ks_entry entry = { .ts = i, .cpu = (uint16_t)(i % 2), .pid = i };

		assert_int_equal(ks_writer_write_entry(writer, &entry, &err), 0);
	}
	assert_int_equal(ks_writer_finish(writer, &err), 0);
	ks_writer_free(writer);
	ks_header_free(header);
	return fd;
}

/* Writes to output_fd. Returns 0 or -1. */
static int run_calibration(ks_clock_fn *callback, void *context, int output_fd)
{
	const struct ks_step step = {
		.clock = { .kind = KS_CLOCK_CALLBACK, .callback = callback, .context = context },
		.text = "my formula",
	};
	int input_fd = write_alternating_cpus();
	struct ks_reader *reader = rewind_and_open(input_fd);
	struct ks_calibration *calibration = ks_calibration_new(reader, &step, 1, NULL, &err);
	struct ks_writer *writer;
	bool failed;

	assert_non_null(calibration);
	writer = ks_writer_open(output_fd, "output", ks_reader_header(reader, &err), 0, &err);
	failed = ks_calibration_run(calibration, writer, &err) || ks_writer_finish(writer, &err);
	ks_writer_free(writer);
	ks_calibration_free(calibration);
	ks_reader_free(reader);
	close(input_fd);
	return failed ? -1 : 0;
}

static bool double_and_delay_cpu_0(void *delay, uint16_t cpu, int64_t *ts)
{
	*ts = 2 * *ts + (cpu ? 0 : *(const int64_t *)delay);
	return true;
}

static void a_callback_maps_entries_and_spans(void **)
{
	int output_fd = ks_file_create_temporary(&err);
	struct ks_reader *reader;
	struct ks_entry entry;
	struct ks_time_range span;
	int64_t delay = CPU_0_DELAY;
	int count = 0;

	assert_int_equal(run_calibration(double_and_delay_cpu_0, &delay, output_fd), 0);
	reader = rewind_and_open(output_fd);
	span = ks_header_get_time_range(ks_reader_header(reader, &err));
	assert_int_equal(span.first, 2);
	assert_int_equal(span.last, 2 * (ENTRY_COUNT - 2) + CPU_0_DELAY);
	/* The reader would reject entries that are out of order. */
	for (; ks_reader_entry(reader, &entry, &err) > 0; count++)
		assert_int_equal(entry.ts, 2 * entry.pid + (entry.pid % 2 ? 0 : CPU_0_DELAY));
	assert_int_equal(count, ENTRY_COUNT);
	ks_reader_free(reader);
	close(output_fd);
}

static void assert_calibration_fails(ks_clock_fn *callback, const char *message)
{
	int output_fd = ks_file_create_temporary(&err);

	assert_int_equal(run_calibration(callback, NULL, output_fd), -1);
	assert_string_equal(err.text, message);
	close(output_fd);
}

static bool step_back_at_100(void *, uint16_t, int64_t *ts)
{
	*ts = *ts == 100 ? 90 : *ts;
	return true;
}

static void a_non_monotonic_callback_is_an_error(void **)
{
	assert_calibration_fails(step_back_at_100,
				 "input: stream 0, CPU 0: the map runs backwards, from 98 to 90");
}

static bool fail_at_7(void *, uint16_t, int64_t *ts)
{
	return *ts != 7;
}

static void a_callback_without_a_result_is_an_error(void **)
{
	assert_calibration_fails(fail_at_7,
				 "input: stream 0: my formula: no result for timestamp 7");
}

static void a_merged_reader_finds_the_time_ranges_of_its_inputs(void **)
{
	int fds[] = { write_alternating_cpus(), write_alternating_cpus() };
	struct ks_reader *inputs[] = { rewind_and_open(fds[0]), rewind_and_open(fds[1]) };
	struct ks_reader *reader = ks_reader_new_merged("merged");
	struct ks_header *header = ks_reader_header(reader, &err);
	struct ks_entry entry;
	int count = 0;

	for (size_t i = 0; i < G_N_ELEMENTS(inputs); i++)
		assert_int_equal(ks_reader_add_input(reader, inputs[i], &err), 0);
	assert_int_equal(ks_reader_find_time_ranges(reader, &err), 0);
	assert_int_equal(ks_stream_get_time_range(&header->streams[1]).last, ENTRY_COUNT - 1);
	for (; ks_reader_entry(reader, &entry, &err) > 0; count++) {
		assert_int_equal(entry.ts, count / 2);
		assert_int_equal(entry.stream, count % 2);
	}
	assert_int_equal(count, 2 * ENTRY_COUNT);
	ks_reader_free(reader);
	for (size_t i = 0; i < G_N_ELEMENTS(inputs); i++) {
		ks_reader_free(inputs[i]);
		close(fds[i]);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_callback_maps_entries_and_spans),
		cmocka_unit_test(a_non_monotonic_callback_is_an_error),
		cmocka_unit_test(a_callback_without_a_result_is_an_error),
		cmocka_unit_test(a_merged_reader_finds_the_time_ranges_of_its_inputs),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
