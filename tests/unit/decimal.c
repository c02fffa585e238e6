#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <glib.h>

#include "stream/decimal.h"

static struct ks_decimal parse(const char *text)
{
	struct ks_decimal decimal;

	assert_string_equal(ks_decimal_parse(text, &decimal), "");
	return decimal;
}

static void assert_integer(const char *text, int64_t factor, enum ks_decimal_status status,
			   __int128 expected)
{
	struct ks_decimal decimal = parse(text);
	__int128 integer = 0;

	assert_int_equal(ks_decimal_to_integer(&decimal, factor, &integer), status);
	assert_true(integer == expected);
}

static void parsing_stops_after_the_number(void **)
{
	struct ks_decimal decimal;

	assert_string_equal(ks_decimal_parse("1.5.2", &decimal), ".2");
	assert_string_equal(ks_decimal_parse("5.e+", &decimal), "e+");
	assert_string_equal(ks_decimal_parse("-.5E-3 kHz", &decimal), " kHz");
	assert_null(ks_decimal_parse("-.e3", &decimal));
	assert_null(ks_decimal_parse(" 1", &decimal));
	assert_null(ks_decimal_parse("", &decimal));
}

static void integers_are_exact_or_refused(void **)
{
	assert_integer("18446744073709551615", 1, KS_DECIMAL_OK, UINT64_MAX);
	assert_integer("-0.0000000000000000000000000000001e31", 1, KS_DECIMAL_OK, -1);
	assert_integer("1.0000000000000000000000000000000000000000", 1, KS_DECIMAL_OK, 1);
	assert_integer("0e99999999999999999999", 1, KS_DECIMAL_OK, 0);
	assert_integer("0.025", 60000, KS_DECIMAL_OK, 1500);
	assert_integer("0.0015", 1000, KS_DECIMAL_INEXACT, 0);
	assert_integer("1e-99999999999999999999", 1, KS_DECIMAL_INEXACT, 0);
	assert_integer("1e39", 1, KS_DECIMAL_OVERFLOW, 0);
	assert_integer("1.00000000000000000000000000000000000000001", 1, KS_DECIMAL_OVERFLOW, 0);
}

static void an_integer_parses_with_its_point_at_any_position(void **)
{
	g_autoptr(GRand) random = g_rand_new_with_seed(1);

	for (int i = 0; i < 10000; i++) {
		uint64_t value = ((uint64_t)g_rand_int(random) << 32 | g_rand_int(random)) >>
				 g_rand_int_range(random, 0, 64);
		g_autofree char *digits = g_strdup_printf("%020" G_GUINT64_FORMAT, value);
		int index = g_rand_int_range(random, 0, 21);
		g_autofree char *text = g_strdup_printf("-%.*s.%se%d", index, digits,
							digits + index, 20 - index);

		assert_integer(text, 1, KS_DECIMAL_OK, -(__int128)value);
	}
}

static void fractions_have_a_power_of_ten_as_denominator(void **)
{
	struct ks_decimal decimal = parse("-0.250");
	int64_t numerator;
	int64_t denominator;

	assert_true(ks_decimal_to_fraction(&decimal, &numerator, &denominator));
	assert_true(numerator == -25 && denominator == 100);
	decimal = parse("19.2e6");
	assert_true(ks_decimal_to_fraction(&decimal, &numerator, &denominator));
	assert_true(numerator == 19200000 && denominator == 1);
	decimal = parse("1e-19");
	assert_false(ks_decimal_to_fraction(&decimal, &numerator, &denominator));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(parsing_stops_after_the_number),
		cmocka_unit_test(integers_are_exact_or_refused),
		cmocka_unit_test(an_integer_parses_with_its_point_at_any_position),
		cmocka_unit_test(fractions_have_a_power_of_ten_as_denominator),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
