#include "argument.h"
#include "delegate.h"

static void print_flags(const struct ks_node *node, uint64_t flags, GString *out)
{
	const char *delimiter = "";

	for (size_t i = 0; i < node->row_count && flags; i++) {
		const struct ks_table_row *row = &node->table[i];

		if ((flags & row->value) != row->value)
			continue;
		ks_put_text(out, delimiter);
		ks_put_text(out, row->name);
		delimiter = node->text;
		flags &= ~row->value;
	}
	if (flags) {
		ks_put_text(out, delimiter);
		ks_put_hex(out, "0x", flags, 1);
	}
}

static void print_symbolic(const struct ks_node *node, uint64_t value, GString *out)
{
	const struct ks_table_row *row = ks_node_find_row(node, value);

	if (row)
		ks_put_text(out, row->name);
	else
		ks_put_hex(out, "0x", value, 1);
}

static void print_string_at(uint64_t address, struct ks_print_context *context)
{
	const char *text = address ? ks_symbols_find_string(context->evaluation.symbols,
							    context->evaluation.machine, address) :
				     "(null)";

	if (text)
		ks_put_text(context->out, text);
	else
		ks_put_hex(context->out, "", address, 1);
}

static void print_hex(const struct ks_node *node, struct ks_bytes bytes, uint64_t count,
		      struct ks_print_context *context)
{
	context->is_damaged |= count > bytes.size;
	for (size_t i = 0; !context->is_damaged && i < count; i++)
		ks_put_hex(context->out, i ? node->text : "", bytes.data[i], 2);
}

static void print_array(const struct ks_node *node, struct ks_bytes bytes, uint64_t count,
			struct ks_print_context *context)
{
	ks_number width = ks_evaluate_number(node->operands[1], &context->evaluation);

	context->is_damaged |= (width != 1 && width != 2 && width != 4 && width != 8) ||
			       count > bytes.size / (size_t)width;
	ks_put_text(context->out, "{");
	for (size_t i = 0; !context->is_damaged && i < count; i++)
		ks_put_hex(context->out, i ? ",0x" : "0x",
			   ks_load(bytes.data + i * (size_t)width, (unsigned int)width,
				   node->field.big_endian),
			   1);
	ks_put_text(context->out, "}");
}

/* No kernel gives %s an array of wider elements than bytes. ks-pack does, for decimal values. */
static void print_elements(const struct ks_field *field, struct ks_bytes bytes,
			   struct ks_print_context *context)
{
	const struct ks_conversion decimal = { .letter = field->is_signed ? 'd' : 'u',
					       .size = field->width,
					       .precision = -1 };

	for (size_t i = 0; i < bytes.size / field->width; i++) {
		ks_put(context->out, " ", i > 0);
		ks_put_number(context, &decimal,
			      (uint64_t)ks_field_read_element(field, bytes.data, i));
	}
}

static bool get_bytes(const struct ks_node *node, struct ks_print_context *context,
		      struct ks_bytes *bytes)
{
	context->is_damaged |= !ks_field_read_extent(&node->field, context->evaluation.entry,
						     bytes);
	return !context->is_damaged;
}

static void print_pointer_target(const struct ks_node *node, const struct ks_conversion *conversion,
				 struct ks_print_context *context)
{
	struct ks_bytes bytes;

	context->is_damaged |= node->op != KS_OP_BYTES && node->op != KS_OP_FIELD;
	if (context->is_damaged || !get_bytes(node, context, &bytes))
		return;
	/* The width of %ph is its number of bytes. */
	if (conversion->extension[0] == 'h')
		bytes.size = MIN(bytes.size, (size_t)conversion->width);
	context->is_damaged |= !ks_delegate_print(context->delegate, context->out,
						  conversion->extension, bytes);
}

static void print_field(const struct ks_node *node, struct ks_print_context *context)
{
	struct ks_bytes bytes;

	if (!get_bytes(node, context, &bytes))
		return;
	if (node->op == KS_OP_MASK)
		context->is_damaged |= !ks_delegate_print(context->delegate, context->out,
							  node->text, bytes);
	else if (node->field.width > 1)
		print_elements(&node->field, bytes, context);
	else
		ks_put(context->out, bytes.data, strnlen((const char *)bytes.data, bytes.size));
}

/* Prints text that depends on a number: a pointer, or operand 0 of a __print_*() call. */
static void print_computed(const struct ks_node *node, struct ks_print_context *context)
{
	ks_number number = ks_evaluate_number(node->is_text ? node->operands[0] : node,
					      &context->evaluation);
	uint64_t value = (uint64_t)number;
	struct ks_bytes bytes;

	if (number == KS_UNKNOWN)
		ks_put_text(context->out, KS_UNKNOWN_TEXT);
	else if (!node->is_text)
		print_string_at(value, context);
	else if (node->op == KS_OP_FLAGS)
		print_flags(node, value, context->out);
	else if (node->op == KS_OP_SYMBOLIC)
		print_symbolic(node, value, context->out);
	else if (get_bytes(node, context, &bytes))
		(node->op == KS_OP_HEX ? print_hex : print_array)(node, bytes, value, context);
}

void ks_print_argument(const struct ks_node *argument, const struct ks_conversion *conversion,
		       struct ks_print_context *context)
{
	size_t start = context->out->len;

	while (argument->op == KS_OP_CHOICE) {
		ks_number condition = ks_evaluate_number(argument->operands[0],
							 &context->evaluation);

		if (condition == KS_UNKNOWN) {
			ks_put_text(context->out, KS_UNKNOWN_TEXT);
			return;
		}
		argument = argument->operands[condition ? 1 : 2];
	}
	if (conversion->letter == 'p') {
		print_pointer_target(argument, conversion, context);
		return;
	}
	if (argument->op == KS_OP_LITERAL)
		ks_put_text(context->out, argument->text);
	else if (argument->op == KS_OP_BYTES || argument->op == KS_OP_MASK)
		print_field(argument, context);
	else
		print_computed(argument, context);
	if (conversion->width || conversion->precision >= 0)
		ks_pad_string(context->out, conversion, start);
}
