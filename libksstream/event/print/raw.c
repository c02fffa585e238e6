#include "raw.h"
#include "conversion.h"

static void put_bytes(GString *out, struct ks_bytes bytes)
{
	ks_put(out, "ARRAY[", strlen("ARRAY["));
	for (size_t i = 0; i < bytes.size; i++)
		ks_put_hex(out, i ? ", " : "", bytes.data[i], 2);
	ks_put(out, "]", 1);
}

static void put_array(GString *out, const struct ks_field *field, struct ks_bytes bytes)
{
	size_t size = 0;

	while (size < bytes.size &&
	       (g_ascii_isprint(bytes.data[size]) || g_ascii_isspace(bytes.data[size])))
		size++;
	if (field->width == 1 && (size == bytes.size || !bytes.data[size]))
		ks_put(out, bytes.data, size);
	else
		put_bytes(out, bytes);
}

/* A long is taken for an address, unless it is signed and has 64 bits. */
static void put_number(struct ks_print_context *context, const struct ks_field *field,
		       int64_t value)
{
	bool hex = strchr(field->type, '*') ||
		   (strstr(field->type, "long") && (!field->is_signed || field->width == 4));
	struct ks_conversion conversion = {
		.letter = (char)(hex		  ? 'x' :
				 field->is_signed ? 'd' :
						    'u'),
		.size = field->width,
		.width = field->is_signed && field->width == 2 ? 2 : 0,
		.precision = -1,
	};

	if (hex)
		ks_put_text(context->out, "0x");
	ks_put_number(context, &conversion, (uint64_t)value);
}

static void put_field(struct ks_print_context *context, const struct ks_field *field)
{
	struct ks_bytes bytes;
	int64_t value;

	ks_put(context->out, " ", 1);
	ks_put(context->out, field->name, strlen(field->name));
	ks_put(context->out, "=", 1);
	if (ks_field_read_number(field, context->evaluation.entry, &value))
		put_number(context, field, value);
	else if (field->kind != KS_FIELD_NUMBER &&
		 (field->kind == KS_FIELD_STRING ? ks_field_read_extent : ks_field_read_bytes)(
			 field, context->evaluation.entry, &bytes))
		put_array(context->out, field, bytes);
	else
		ks_put(context->out, "?", 1);
}

void ks_print_raw(struct ks_print_context *context)
{
	const struct ks_event *event = context->event;

	if (event->format_error) {
		ks_put(context->out, " raw=", strlen(" raw="));
		put_bytes(context->out, (struct ks_bytes){ context->evaluation.entry->data,
							   context->evaluation.entry->size });
	}
	for (size_t i = 0; i < event->n_fields && !ks_print_has_failed(context); i++)
		if (!event->fields[i].common)
			put_field(context, &event->fields[i]);
}
