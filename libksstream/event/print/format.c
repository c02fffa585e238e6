#include "format.h"
#include "argument.h"
#include "event/expression/c_syntax.h"
#include "event/expression/c_types.h"

/* Literals up to this size are copied at this size, which is faster. */
constexpr size_t SHORT_LITERAL = 32;

size_t ks_count_newlines(struct ks_bytes text)
{
	size_t count = 0;

	for (size_t i = 0; i < text.size; i++)
		count += text.data[i] == '\n';
	return count;
}

static struct ks_node *parse_argument(struct ks_c_parser *parser)
{
	return ks_parser_accept(&parser->base, ",") ? ks_c_parse_expression(parser) : NULL;
}

/* Parses the arguments that the step's conversion consumes. */
static bool parse_step_arguments(struct ks_c_parser *parser, struct ks_print_step *step)
{
	struct ks_conversion unfilled = step->conversion;
	struct ks_node *argument;

	for (size_t i = 0; ks_conversion_has_star(&unfilled); i++) {
		step->stars[i] = ks_c_require_number(&parser->base, parse_argument(parser));
		if (!step->stars[i])
			return false;
		ks_conversion_fill(&unfilled, 0);
	}
	argument = parse_argument(parser);
	step->is_number = unfilled.letter != 's' && !ks_conversion_dereferences(&unfilled);
	step->argument = step->is_number ? ks_c_require_number(&parser->base, argument) : argument;
	return step->argument;
}

const struct ks_print_format *ks_print_format_compile(const struct ks_event *event,
						      uint8_t long_size, struct ks_symbols *symbols,
						      GPtrArray *arena)
{
	static const char label[] = "\nprint fmt:";
	const char *start = event->format_error ? NULL : strstr(event->text, label);
	g_autoptr(GString) literal = g_string_new(NULL);
	struct ks_print_format format = {};
	const struct ks_node *string;
	struct ks_c_parser parser;
	struct ks_error err;
	const char *cursor;

	if (!start)
		return NULL;
	parser = ks_c_parser_init(start + strlen(label), long_size, arena, &err);
	parser.event = event;
	parser.symbols = symbols;
	string = ks_c_parse_expression(&parser);
	cursor = string && string->op == KS_OP_LITERAL ? string->text : NULL;
	while (cursor && *cursor) {
		struct ks_print_step *step = KS_APPEND(format.steps, format.step_count);

		cursor = ks_conversion_parse(cursor, long_size, g_string_truncate(literal, 0),
					     &step->conversion);
		format.newline_count += ks_count_newlines(ks_get_bytes(literal));
		memset(ks_reserve(literal, SHORT_LITERAL), 0, SHORT_LITERAL);
		step->literal_size = literal->len;
		step->literal = ks_arena_copy(arena, literal->str, literal->len + SHORT_LITERAL);
		if (step->conversion.letter && !parse_step_arguments(&parser, step))
			cursor = NULL;
	}
	g_ptr_array_add(arena, format.steps);
	/* As in printf, surplus arguments are ignored. */
	if (!cursor || (ks_parser_peek(&parser.base) && *parser.base.cursor != ','))
		return NULL;
	return ks_arena_copy(arena, &format, sizeof(format));
}

static bool reads_field(const struct ks_node *node, const struct ks_field *field)
{
	for (size_t i = 0; i < G_N_ELEMENTS(node->operands) && node->operands[i]; i++)
		if (reads_field(node->operands[i], field))
			return true;
	return node->op == KS_OP_FIELD && !strcmp(node->field.name, field->name);
}

/* Whether an argument, or a branch of it, is a __print_symbolic() of the field. */
static bool is_enumeration(const struct ks_node *argument, const struct ks_field *field)
{
	if (argument->op == KS_OP_CHOICE)
		return is_enumeration(argument->operands[1], field) ||
		       is_enumeration(argument->operands[2], field);
	return argument->op == KS_OP_SYMBOLIC && reads_field(argument, field);
}

bool ks_print_step_is_enumeration(const struct ks_print_step *step, const struct ks_field *field)
{
	return step->argument && is_enumeration(step->argument, field);
}

enum ks_op ks_print_format_get_text_op(const struct ks_print_format *format,
				       const struct ks_field *field)
{
	for (size_t i = 0; i < format->step_count; i++) {
		const struct ks_print_step *step = &format->steps[i];

		if (!step->argument || step->argument->is_text ||
		    !reads_field(step->argument, field))
			continue;
		if (step->conversion.letter == 's')
			return KS_OP_STRING_AT;
		if (ks_conversion_is_symbol(&step->conversion))
			return KS_OP_FUNCTION;
	}
	return KS_OP_DECIMAL;
}

static inline void print_argument(const struct ks_print_step *step,
				  const struct ks_conversion *conversion,
				  struct ks_print_context *context)
{
	const struct ks_node *argument = step->argument;
	ks_number value;
	int64_t plain;

	if (!step->is_number) {
		ks_print_argument(argument, conversion, context);
		return;
	}
	/* Most arguments are plain fields. */
	if (argument->op == KS_OP_FIELD &&
	    ks_field_read_number(&argument->field, context->evaluation.entry, &plain)) {
		ks_put_number(context, conversion, (uint64_t)plain);
		return;
	}
	value = ks_evaluate_number(argument, &context->evaluation);
	if (value == KS_UNKNOWN)
		ks_put_text(context->out, KS_UNKNOWN_TEXT);
	else
		ks_put_number(context, conversion, (uint64_t)value);
}

static void print_with_stars(const struct ks_print_step *step, struct ks_print_context *context)
{
	struct ks_conversion filled = step->conversion;

	for (size_t i = 0; i < G_N_ELEMENTS(step->stars) && step->stars[i]; i++) {
		ks_number value = ks_evaluate_number(step->stars[i], &context->evaluation);

		context->is_damaged |= value == KS_UNKNOWN;
		ks_conversion_fill(&filled, (int32_t)value);
	}
	print_argument(step, &filled, context);
}

void ks_print_format_run(const struct ks_print_format *format, struct ks_print_context *context)
{
	for (size_t i = 0; i < format->step_count && context->out->len <= KS_MAX_PAYLOAD; i++) {
		const struct ks_print_step *step = &format->steps[i];

		if (step->literal_size <= SHORT_LITERAL) {
			memcpy(ks_reserve(context->out, SHORT_LITERAL), step->literal,
			       SHORT_LITERAL);
			context->out->len += step->literal_size;
		} else {
			ks_put(context->out, step->literal, step->literal_size);
		}
		if (step->stars[0])
			print_with_stars(step, context);
		else if (step->argument)
			print_argument(step, &step->conversion, context);
	}
}
