/* printf's conversions as the kernel has them. */
#ifndef KS_PRINT_CONVERSION_H
#define KS_PRINT_CONVERSION_H

#include "context.h"

constexpr int KS_MAX_WIDTH = 4096;
constexpr int KS_FROM_ARGUMENT = -2; /* a width or precision written as "*" */

struct ks_conversion {
	char letter; /* one of "cdiouxXsp"; NUL if the format has ended */
	char extension[8]; /* the letters and digits after %p */
	uint8_t size; /* of the number, in bytes */
	bool left, zeros, alternate;
	char sign; /* what precedes a positive number: '+', ' ' or NUL */
	int width; /* 0 for none */
	int precision; /* -1 for none */
};

/*
 * Appends the text up to the next conversion to literal, and reads that
 * conversion. Returns what follows it, or NULL if it is invalid.
 */
const char *ks_conversion_parse(const char *format, uint8_t long_size, GString *literal,
				struct ks_conversion *conversion);

/* Gives the first remaining "*" its argument. */
void ks_conversion_fill(struct ks_conversion *conversion, int32_t argument);

static inline bool ks_conversion_has_star(const struct ks_conversion *conversion)
{
	return conversion->width == KS_FROM_ARGUMENT || conversion->precision == KS_FROM_ARGUMENT;
}

/* Whether it is %ps or its like. */
bool ks_conversion_is_symbol(const struct ks_conversion *conversion);

/* Whether it is a %p that prints what the pointer points to. */
bool ks_conversion_dereferences(const struct ks_conversion *conversion);

void ks_put_number(struct ks_print_context *context, const struct ks_conversion *conversion,
		   uint64_t value);

/* Applies the precision and the width to what was appended since offset start. */
void ks_pad_string(GString *out, const struct ks_conversion *conversion, size_t start);

/* Lower-case digits, at least digit_count of them. */
void ks_put_hex(GString *out, const char *prefix, uint64_t value, int digit_count);

#endif
