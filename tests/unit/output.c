#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <unistd.h>

#include <cmocka.h>

#include "cli/output.h"

/* Also deletes the file. */
static void assert_content(const char *path, const char *expected, size_t expected_size)
{
	g_autofree char *content = nullptr;
	size_t size;

	assert_true(g_file_get_contents(path, &content, &size, nullptr));
	assert_true(size >= expected_size);
	assert_memory_equal(content, expected, expected_size);
	assert_int_equal(unlink(path), 0);
}

static void outputs_are_buffered_and_committed_independently(void **)
{
	g_autofree char *directory = g_dir_make_tmp(nullptr, nullptr);
	struct ks_header *header = ks_header_new();
	struct cli_output *first;
	struct cli_output *second;
	struct cli_output *stream;

	assert_int_equal(chdir(directory), 0);
	first = cli_output_open("first");
	second = cli_output_open("second");
	stream = cli_output_open("stream.zst");
	cli_output_write(first, "a", 1);
	cli_output_write(second, "b", 1);
	cli_output_start_stream(stream, header);
	cli_output_write(first, "c", 1);
	cli_output_commit(second);
	assert_content("second", "b", 1);
	assert_int_equal(access("first", F_OK), -1);
	cli_output_commit(first);
	assert_content("first", "ac", 2);
	cli_output_commit(stream);
	assert_content("stream.zst", "\x28\xb5\x2f\xfd", 4);
	assert_int_equal(rmdir(directory), 0);
	ks_header_free(header);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(outputs_are_buffered_and_committed_independently),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
