#include <stdckdint.h>

#include <glib.h>

#include "clock/recorded.h"
#include "decimal.h"

/* Appends a digit. Zeros are only counted, in exponent, until another digit follows. */
static void append_digit(struct ks_decimal *decimal, int digit, size_t *significant_count)
{
	decimal->digit_count++;
	decimal->fraction_digit_count += decimal->has_point;
	if (!digit) {
		decimal->exponent += decimal->mantissa != 0;
		return;
	}
	*significant_count += (size_t)decimal->exponent + 1;
	decimal->is_too_long = *significant_count > KS_DECIMAL_MAX_DIGITS;
	if (decimal->is_too_long)
		return;
	for (; decimal->exponent; decimal->exponent--)
		decimal->mantissa *= 10;
	decimal->mantissa = decimal->mantissa * 10 + digit;
}

static const char *skip_sign(const char *text)
{
	return text + (*text == '-' || *text == '+');
}

static const char *parse_exponent(const char *text, struct ks_decimal *decimal)
{
	int64_t exponent;
	char *end;

	if (g_ascii_tolower(*text) != 'e' || !g_ascii_isdigit(*skip_sign(text + 1)))
		return text;
	exponent = g_ascii_strtoll(text + 1, &end, 10);
	decimal->has_exponent = true;
	decimal->written_exponent = CLAMP(exponent, INT32_MIN, INT32_MAX);
	return end;
}

const char *ks_decimal_parse(const char *text, struct ks_decimal *decimal)
{
	const char *next = skip_sign(text);
	size_t significant_count = 0;

	*decimal = (struct ks_decimal){};
	for (; g_ascii_isdigit(*next) || (*next == '.' && !decimal->has_point); next++)
		if (*next == '.')
			decimal->has_point = true;
		else
			append_digit(decimal, *next - '0', &significant_count);
	if (!decimal->digit_count)
		return nullptr;
	next = parse_exponent(next, decimal);
	if (decimal->mantissa)
		decimal->exponent += decimal->written_exponent -
				     (int64_t)decimal->fraction_digit_count;
	if (*text == '-')
		decimal->mantissa = -decimal->mantissa;
	return next;
}

enum ks_decimal_status ks_decimal_to_integer(const struct ks_decimal *decimal, int64_t factor,
					     __int128 *integer)
{
	__int128 value;

	if (decimal->is_too_long || ckd_mul(&value, decimal->mantissa, factor))
		return KS_DECIMAL_OVERFLOW;
	for (int64_t exponent = decimal->exponent; value && exponent > 0; exponent--)
		if (ckd_mul(&value, value, 10))
			return KS_DECIMAL_OVERFLOW;
	for (int64_t exponent = decimal->exponent; value && exponent < 0; exponent++) {
		if (value % 10)
			return KS_DECIMAL_INEXACT;
		value /= 10;
	}
	*integer = value;
	return KS_DECIMAL_OK;
}

bool ks_decimal_to_fraction(const struct ks_decimal *decimal, int64_t *numerator,
			    int64_t *denominator)
{
	__int128 integer;

	*denominator = 1;
	for (int64_t exponent = decimal->exponent; exponent < 0; exponent++)
		if (ckd_mul(denominator, *denominator, 10))
			return false;
	return ks_decimal_to_integer(decimal, *denominator, &integer) == KS_DECIMAL_OK &&
	       integer >= -INT64_MAX && ks_narrow(integer, numerator);
}

/* The nanoseconds in one unit, or 0 if there is no such unit. */
static int64_t get_unit_ns(const char *unit)
{
	static const struct {
		const char *name;
		int64_t ns;
	} units[] = {
		{ "", 1 },
		{ "ns", 1 },
		{ "us", 1000 },
		{ "\u00b5s", 1000 },
		{ "\u03bcs", 1000 },
		{ "ms", 1000000 },
		{ "s", 1000000000 },
		{ "min", 60000000000 },
		{ "h", 3600000000000 },
	};

	for (size_t i = 0; i < G_N_ELEMENTS(units); i++)
		if (!g_ascii_strcasecmp(unit, units[i].name))
			return units[i].ns;
	return 0;
}

int ks_decimal_to_time(const struct ks_decimal *decimal, const char *unit, const char *text,
		       int64_t *value, struct ks_error *err)
{
	int64_t unit_ns = get_unit_ns(unit);
	enum ks_decimal_status status;
	__int128 ns;

	if (decimal->digit_count > KS_DECIMAL_MAX_DIGITS)
		return ks_fail(err, "'%s' has too many digits", text);
	if (!unit_ns)
		return ks_fail(err, KS_TIME_SYNTAX_ERROR, text);
	status = ks_decimal_to_integer(decimal, unit_ns, &ns);
	if (status == KS_DECIMAL_INEXACT)
		return ks_fail(err, "'%s' is finer than a nanosecond", text);
	if (status != KS_DECIMAL_OK || !ks_narrow(ns, value))
		return ks_fail(err, "'%s' does not fit 64 bits of nanoseconds", text);
	return 0;
}
