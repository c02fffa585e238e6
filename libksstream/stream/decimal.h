/* Exact parsing of decimal numbers, without floating point. */
#ifndef KS_DECIMAL_H
#define KS_DECIMAL_H

#include <stddef.h>
#include <stdint.h>

#include <ksstream/error.h>

/* A mantissa of this many digits times a factor of 43 bits fits 128 bits. */
constexpr size_t KS_DECIMAL_MAX_DIGITS = 25;

/* The value is mantissa * 10^exponent. */
struct ks_decimal {
	__int128 mantissa; /* without trailing zeros */
	int64_t exponent; /* 0 if the mantissa is */
	bool is_too_long; /* more than KS_DECIMAL_MAX_DIGITS significant digits: no value */

	/* How it was written. */
	size_t digit_count;
	size_t fraction_digit_count;
	bool has_point;
	bool has_exponent;
	int64_t written_exponent;
};

enum ks_decimal_status { KS_DECIMAL_OK, KS_DECIMAL_INEXACT, KS_DECIMAL_OVERFLOW };

/*
 * Parses the longest prefix of text of the form [+-]DIGITS[.DIGITS][e[+-]DIGITS],
 * where the digits on one side of the point may be missing. Returns the rest of
 * text, or NULL if it does not start with a number.
 */
[[nodiscard]] const char *ks_decimal_parse(const char *text, struct ks_decimal *decimal);

/* Stores decimal * factor if that is an integer that fits 128 bits. */
[[nodiscard]] enum ks_decimal_status ks_decimal_to_integer(const struct ks_decimal *decimal,
							   int64_t factor, __int128 *integer);

/* Stores decimal as a fraction over a power of ten. False if a term exceeds 64 bits. */
[[nodiscard]] bool ks_decimal_to_fraction(const struct ks_decimal *decimal, int64_t *numerator,
					  int64_t *denominator);

#define KS_TIME_SYNTAX_ERROR "'%s' is not a time like 300, 20us, 1.5ms or 6.903546135s"

/*
 * Stores decimal, a time in unit, as nanoseconds. The units are those of
 * ks_time_parse(), and "" for nanoseconds. text is for errors.
 */
[[nodiscard]] int ks_decimal_to_time(const struct ks_decimal *decimal, const char *unit,
				     const char *text, int64_t *value, struct ks_error *err);

#endif
