/* Reading times, and writing numbers and untrusted text. */
#include <inttypes.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>
#include <glib.h>
#include <json.h>

#include "cli/text.h"

#define assert_text(call, expected) \
	do { \
		char to[256]; \
		*(call) = '\0'; \
		assert_string_equal(to, expected); \
	} while (0)
#define BYTES(literal) literal, sizeof(literal) - 1

static int64_t parsed(const char *text)
{
	struct ks_error err;
	int64_t value = 0;

	assert_int_equal(ks_time_parse(text, &value, NULL, &err), 0);
	return value;
}

static void times_are_read_exactly(G_GNUC_UNUSED void **state)
{
	static const char *const bad[] = { "",		 "-",
					   "1.5",	 "1e3",
					   "0.1ns",	 "5 parsecs",
					   "1.2.3s",	 "9223372036854775808",
					   "9999999999h" };
	struct ks_error err;
	int64_t value;

	assert_int_equal(parsed("300"), 300);
	assert_int_equal(parsed("-1.5ms"), -1500000);
	assert_int_equal(parsed("+20 US"), 20000);
	assert_int_equal(parsed("1729382256.910270459s"), 1729382256910270459);
	assert_int_equal(parsed("-9223372036854775808"), INT64_MIN);
	for (size_t i = 0; i < G_N_ELEMENTS(bad); i++)
		assert_int_equal(ks_time_parse(bad[i], &value, NULL, &err), -1);
}

static void numbers_agree_with_printf_and_times_read_back(G_GNUC_UNUSED void **state)
{
	g_autoptr(GRand) random = g_rand_new_with_seed(2);

	for (int i = 0; i < 20000; i++) {
		int64_t value = (int64_t)((uint64_t)g_rand_int(random) << 32 |
					  g_rand_int(random)) >>
				i % 64;
		g_autofree char *expected = g_strdup_printf("%" PRId64, value);
		char text[TEXT_NUMBER_SIZE];

		assert_text(text_int(to, value), expected);
		memcpy(text_time(text, value, KS_UNIT_NS), "s", 2);
		assert_int_equal(parsed(text), value);
	}
}

static void durations_take_the_unit_that_fits(G_GNUC_UNUSED void **state)
{
	assert_text(text_duration(to, 999, KS_UNIT_NS), "999 ns");
	assert_text(text_duration(to, -72380, KS_UNIT_NS), "-72.380 us");
	assert_text(text_duration(to, 39473921, KS_UNIT_NS), "39.474 ms");
	assert_text(text_duration(to, 999999501, KS_UNIT_NS), "1.000 s");
	assert_text(text_duration(to, 5000000, KS_UNIT_CYCLES), "5000000 cycles");
	assert_text(text_time(to, 5000000, KS_UNIT_CYCLES), "5000000");
}

static void numbers_past_64_bits_keep_every_digit(G_GNUC_UNUSED void **state)
{
	const __int128 quintillion = 1000000000000000000;

	assert_text(text_wide(to, INT64_MIN), "-9223372036854775808");
	assert_text(text_wide(to, (__int128)INT64_MIN - 1), "-9223372036854775809");
	assert_text(text_wide(to, 20 * quintillion + 7), "20000000000000000007");
	assert_text(text_wide(to, -((__int128)1 << 126)),
		    "-85070591730234615865843651857942052864");
}

static void each_number_of_digits_is_printed_in_full(G_GNUC_UNUSED void **state)
{
	for (unsigned __int128 power = 1; power <= UINT64_MAX; power *= 10) {
		for (uint64_t value = (uint64_t)power - 1; value <= power; value++) {
			g_autofree char *expected = g_strdup_printf("%" G_GUINT64_FORMAT, value);

			assert_text(text_uint(to, value), expected);
		}
	}
	assert_text(text_uint(to, UINT64_MAX), "18446744073709551615");
}

static void a_control_byte_is_escaped_anywhere_in_long_text(G_GNUC_UNUSED void **state)
{
	enum { SIZE = 50 };

	for (size_t at = 0; at < SIZE; at++) {
		g_autofree char *plain = g_strnfill(SIZE, 'a');
		char text[TEXT_MAX_SIZE(SIZE)];

		plain[at] = '\x9b';
		assert_ptr_equal(text_name(text, plain, SIZE), text + SIZE - 1 + strlen("\\x9b"));
		assert_memory_equal(text + at, "\\x9b", strlen("\\x9b"));
	}
}

static void text_stays_text(G_GNUC_UNUSED void **state)
{
	assert_text(text_name(to, BYTES("a\033[2J\n\xc2\x9b\xff\xc3\xa9")),
		    "a\\x1b[2J\\x0a\\xc2\\x9b\\xff\xc3\xa9");
	assert_text(text_lines(to, BYTES("a\n\t\r\x9b\0")), "a\n\t\\x0d\\x9b\\x00");
	assert_text(text_line(to, BYTES("a\n\t")), "a\\x0a\t");
	assert_text(text_csv(to, BYTES("=1+1")), "'=1+1");
	assert_text(text_csv(to, BYTES("a;=1;b\t-2")), "\"a;'=1;b\t'-2\"");
	assert_text(text_csv(to, BYTES(" @a,\"b\"")), "\"' @a,\"\"b\"\"\"");
}

static void any_bytes_make_valid_json(G_GNUC_UNUSED void **state)
{
	g_autoptr(GRand) random = g_rand_new_with_seed(3);

	for (int i = 0; i < 5000; i++) {
		char bytes[4] = { 0 };
		char text[TEXT_MAX_SIZE(sizeof(bytes))];
		struct json_object *back;

		for (size_t b = 0; b + 1 < sizeof(bytes); b++)
			bytes[b] = (char)g_rand_int_range(random, 1, 256);
		*text_json(text, bytes, strlen(bytes)) = '\0';
		assert_true(g_utf8_validate(text, -1, NULL));
		back = json_tokener_parse(text);
		assert_non_null(back);
		if (g_utf8_validate(bytes, -1, NULL))
			assert_string_equal(json_object_get_string(back), bytes);
		json_object_put(back);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(times_are_read_exactly),
		cmocka_unit_test(numbers_agree_with_printf_and_times_read_back),
		cmocka_unit_test(durations_take_the_unit_that_fits),
		cmocka_unit_test(numbers_past_64_bits_keep_every_digit),
		cmocka_unit_test(each_number_of_digits_is_printed_in_full),
		cmocka_unit_test(a_control_byte_is_escaped_anywhere_in_long_text),
		cmocka_unit_test(text_stays_text),
		cmocka_unit_test(any_bytes_make_valid_json),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
