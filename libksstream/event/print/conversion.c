#include "conversion.h"
#include "decimal.h"

/* Holds a sign and the 22 octal digits of a 64-bit number. */
constexpr size_t NUMBER_SIZE = 24;

static const char *read_literal(const char *format, GString *literal)
{
	for (; *format && (format[0] != '%' || format[1] == '%'); format++) {
		format += *format == '%';
		ks_put(literal, format, 1);
	}
	return format;
}

static const char *read_count(const char *format, int *count)
{
	if (*format == '*') {
		*count = KS_FROM_ARGUMENT;
		return format + 1;
	}
	for (*count = 0; g_ascii_isdigit(*format); format++)
		*count = MIN(*count * 10 + (*format - '0'), KS_MAX_WIDTH);
	return format;
}

static const char *read_size(const char *format, uint8_t long_size, uint8_t *size)
{
	static const struct {
		const char *letters;
		uint8_t size;
	} sizes[] = { { "hh", 1 }, { "h", 2 }, { "ll", 8 }, { "L", 8 }, { "l", 0 },
		      { "z", 0 },  { "Z", 0 }, { "t", 0 },  { "", 4 } };
	size_t i = 0;

	while (strncmp(format, sizes[i].letters, strlen(sizes[i].letters)) != 0)
		i++;
	*size = sizes[i].size ? sizes[i].size : long_size;
	return format + strlen(sizes[i].letters);
}

static bool starts_with_any(const char *text, const char *letters)
{
	return *text && strchr(letters, *text);
}

const char *ks_conversion_parse(const char *format, uint8_t long_size, GString *literal,
				struct ks_conversion *conversion)
{
	*conversion = (struct ks_conversion){ .precision = -1 };
	format = read_literal(format, literal);
	if (!*format)
		return format;
	for (format++; starts_with_any(format, "-0#+ "); format++) {
		conversion->left |= *format == '-';
		conversion->zeros |= *format == '0';
		conversion->alternate |= *format == '#';
		if (starts_with_any(format, "+ ") && conversion->sign != '+')
			conversion->sign = *format;
	}
	format = read_count(format, &conversion->width);
	if (*format == '.')
		format = read_count(format + 1, &conversion->precision);
	format = read_size(format, long_size, &conversion->size);
	if (!starts_with_any(format, "cdiouxXsp"))
		return NULL;
	conversion->letter = *format++;
	if (starts_with_any(&conversion->letter, "cp"))
		conversion->size = conversion->letter == 'c' ? 1 : long_size;
	for (size_t i = 0; conversion->letter == 'p' && g_ascii_isalnum(*format); i++, format++)
		if (i < sizeof(conversion->extension) - 1)
			conversion->extension[i] = *format;
	return format;
}

void ks_conversion_fill(struct ks_conversion *conversion, int32_t argument)
{
	if (conversion->width != KS_FROM_ARGUMENT) {
		conversion->precision = MAX(argument, -1);
		return;
	}
	conversion->left |= argument < 0;
	conversion->width = (int)MIN(ABS((int64_t)argument), KS_MAX_WIDTH);
}

bool ks_conversion_is_symbol(const struct ks_conversion *conversion)
{
	return starts_with_any(conversion->extension, "sSfFB");
}

bool ks_conversion_dereferences(const struct ks_conversion *conversion)
{
	return conversion->extension[0] && !starts_with_any(conversion->extension, "sSfFBxKe");
}

static void put_repeated(GString *out, char c, ptrdiff_t count)
{
	if (count <= 0)
		return;
	memset(ks_reserve(out, (size_t)count), c, (size_t)count);
	out->len += (size_t)count;
}

void ks_pad_string(GString *out, const struct ks_conversion *conversion, size_t start)
{
	size_t size = out->len - start;
	ptrdiff_t padding;

	if (conversion->precision >= 0)
		size = MIN(size, (size_t)conversion->precision);
	out->len = start + size;
	padding = conversion->width - (ptrdiff_t)size;
	put_repeated(out, ' ', padding);
	if (padding > 0 && !conversion->left) {
		memmove(out->str + start + padding, out->str + start, size);
		memset(out->str + start, ' ', (size_t)padding);
	}
}

/* In base 2^bits. */
static inline char *write_digits(char *to, uint64_t value, unsigned int bits, const char *digits)
{
	char *end = to + (g_bit_storage(value) + bits - 1) / bits;

	for (char *at = end; at > to; value >>= bits)
		*--at = digits[value & ((1U << bits) - 1)];
	return end;
}

static char *write_magnitude(char *to, char letter, uint64_t value)
{
	switch (letter) {
	case 'x':
		return write_digits(to, value, 4, "0123456789abcdef");
	case 'X':
		return write_digits(to, value, 4, "0123456789ABCDEF");
	case 'o':
		return write_digits(to, value, 3, "01234567");
	default:
		return ks_write_decimal(to, value);
	}
}

/* sign is NUL for none. */
static void put_padded(GString *out, const struct ks_conversion *conversion, char sign,
		       uint64_t value)
{
	char letter = conversion->letter;
	char digits[NUMBER_SIZE];
	char prefix[] = { sign, letter };
	ptrdiff_t prefix_size = sign != '\0';
	ptrdiff_t size = write_magnitude(digits, letter, value) - digits;
	ptrdiff_t zeros = MAX(MIN(conversion->precision, KS_MAX_WIDTH) - size, 0);
	ptrdiff_t blanks;

	if (conversion->alternate && letter == 'o' && value)
		zeros = MAX(zeros, 1);
	/* Unlike libc's, the kernel's %#x gives 0 its prefix too. */
	if (conversion->alternate && (letter == 'x' || letter == 'X')) {
		prefix[0] = '0';
		prefix_size = 2;
	}
	blanks = MAX(conversion->width - prefix_size - zeros - size, 0);
	if (conversion->zeros && !conversion->left) {
		zeros += blanks;
		blanks = 0;
	}
	put_repeated(out, ' ', conversion->left ? 0 : blanks);
	ks_put(out, prefix, (size_t)prefix_size);
	put_repeated(out, '0', zeros);
	ks_put(out, digits, (size_t)size);
	put_repeated(out, ' ', conversion->left ? blanks : 0);
}

static void put_integer(GString *out, const struct ks_conversion *conversion, uint64_t value)
{
	unsigned int unused = 64 - 8U * conversion->size;
	char sign = '\0';
	char *to;

	value <<= unused;
	if (conversion->letter == 'd' || conversion->letter == 'i') {
		sign = (char)((int64_t)value < 0 ? '-' : conversion->sign);
		value = (uint64_t)((int64_t)value >> unused);
		value = sign == '-' ? -value : value;
	} else {
		value >>= unused;
	}
	if (conversion->width || conversion->precision >= 0 || conversion->alternate) {
		put_padded(out, conversion, sign, value);
		return;
	}
	to = ks_reserve(out, NUMBER_SIZE);
	*to = sign;
	out->len = (size_t)(write_magnitude(to + (sign != '\0'), conversion->letter, value) -
			    out->str);
}

void ks_put_hex(GString *out, const char *prefix, uint64_t value, int digit_count)
{
	ks_put(out, prefix, strlen(prefix));
	put_integer(out,
		    &(struct ks_conversion){ .letter = 'x',
					     .size = sizeof(value),
					     .precision = digit_count > 1 ? digit_count : -1 },
		    value);
}

/* Addresses are in trace-cmd's notation. */
static void put_pointer(struct ks_print_context *context, const struct ks_conversion *conversion,
			uint64_t value)
{
	bool is_symbol = ks_conversion_is_symbol(conversion);
	struct ks_bytes name;
	uint64_t offset;

	if (is_symbol &&
	    ks_symbols_find_function(context->evaluation.symbols, context->evaluation.machine,
				     value, &name, &offset)) {
		ks_put(context->out, name.data, name.size);
		if (g_ascii_isupper(conversion->extension[0]))
			ks_put_hex(context->out, "+0x", offset, 1);
	} else if (is_symbol || value) {
		ks_put_hex(context->out, "0x", value, 1);
	} else {
		ks_put_text(context->out, "(nil)");
	}
}

void ks_put_number(struct ks_print_context *context, const struct ks_conversion *conversion,
		   uint64_t value)
{
	size_t start = context->out->len;

	if (conversion->letter == 'p') {
		put_pointer(context, conversion,
			    (uint64_t)ks_wrap_number(
				    value, (struct ks_type){ .width = context->long_size }));
	} else if (conversion->letter == 'c') {
		ks_put(context->out, &(char){ (char)value }, (char)value != '\0');
		ks_pad_string(context->out, conversion, start);
	} else {
		put_integer(context->out, conversion, value);
	}
}
