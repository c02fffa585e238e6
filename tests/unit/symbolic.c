#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <glib.h>

#include "event/symbolic.h"

/* The compiler gives the expected value. */
#define ASSERT_CONSTANT(expression) assert_constant(#expression, expression)

static void assert_constant(const char *text, int64_t expected)
{
	int64_t value;

	assert_true(ks_symbolic_constant(&text, &value));
	assert_int_equal(value, expected);
	assert_string_equal(text, "");
}

static void constants_are_evaluated_as_in_c(G_GNUC_UNUSED void **state)
{
	ASSERT_CONSTANT((((0x00 | 0x01 | 0x02 | 0x7c) + 1) << 1));
	ASSERT_CONSTANT(0x040 + 14 - 2);
	ASSERT_CONSTANT(1U << 12);
	ASSERT_CONSTANT(-1);
	ASSERT_CONSTANT(-1U >> 4);
	ASSERT_CONSTANT((unsigned char)~1 * 3 - 20 / -3);
}

static void damaged_constants_are_refused(G_GNUC_UNUSED void **state)
{
	g_autofree char *deep = g_strnfill(100000, '(');
	const char *texts[] = { "", "TASK_STATE_MAX", "(1", "1 +", deep };
	int64_t value;

	for (size_t i = 0; i < G_N_ELEMENTS(texts); i++)
		assert_false(ks_symbolic_constant(&texts[i], &value));
}

static void names_come_from_the_table_asked_for(G_GNUC_UNUSED void **state)
{
	static const char format[] = "__print_symbolic(a, { NAMED, \"x\" }, { 1, \"one\" }) : "
				     "__print_symbolic(a, { 0 + 1, \"uno\" }, { 2, \"due\" })";
	g_autofree char *first = ks_symbolic_name(format, 0, 1);
	g_autofree char *second = ks_symbolic_name(format, 1, 1);

	assert_string_equal(first, "one");
	assert_string_equal(second, "uno");
	assert_null(ks_symbolic_name(format, 0, 2));
	assert_null(ks_symbolic_name(format, 2, 1));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(constants_are_evaluated_as_in_c),
		cmocka_unit_test(damaged_constants_are_refused),
		cmocka_unit_test(names_come_from_the_table_asked_for),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
