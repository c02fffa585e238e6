#include "bprint.h"
#include "conversion.h"

struct arguments {
	struct ks_print_context *context;
	bool big_endian;
	size_t offset; /* in the payload */
};

/* A number is aligned to its size, but to no more than 4. */
static uint64_t read_number(struct arguments *arguments, size_t size)
{
	const struct ks_entry *entry = arguments->context->evaluation.entry;
	size_t alignment = MIN(size, sizeof(uint32_t));
	size_t offset = (arguments->offset + alignment - 1) / alignment * alignment;

	arguments->offset = offset + size;
	if (arguments->offset > entry->size) {
		arguments->context->is_damaged = true;
		return 0;
	}
	return ks_load(entry->data + offset, (unsigned int)size, arguments->big_endian);
}

static void print_string(struct arguments *arguments, const struct ks_conversion *conversion)
{
	const struct ks_entry *entry = arguments->context->evaluation.entry;
	size_t start = arguments->context->out->len;
	const char *text;
	size_t size;

	if (arguments->offset >= entry->size) {
		arguments->context->is_damaged = true;
		return;
	}
	text = (const char *)entry->data + arguments->offset;
	size = strnlen(text, entry->size - arguments->offset);
	arguments->offset += size + 1;
	ks_put(arguments->context->out, text, size);
	if (conversion->letter == 's')
		ks_pad_string(arguments->context->out, conversion, start);
}

static void print_argument(struct arguments *arguments, struct ks_conversion *conversion)
{
	while (ks_conversion_has_star(conversion))
		ks_conversion_fill(conversion, (int32_t)read_number(arguments, sizeof(int32_t)));
	/* The kernel prints at once what a pointer points to, and stores that text. */
	if (conversion->letter == 's' || ks_conversion_dereferences(conversion))
		print_string(arguments, conversion);
	else
		ks_put_number(arguments->context, conversion,
			      read_number(arguments, conversion->size));
}

void ks_print_packed(struct ks_print_context *context, const char *format,
		     const struct ks_field *buffer)
{
	struct arguments arguments = { context, buffer->big_endian, buffer->offset };

	while (*format && !ks_print_has_failed(context)) {
		struct ks_conversion conversion;

		format = ks_conversion_parse(format, context->long_size, context->out, &conversion);
		if (!format) {
			context->is_damaged = true;
			return;
		}
		if (conversion.letter)
			print_argument(&arguments, &conversion);
	}
}
