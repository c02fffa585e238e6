#include "c_syntax.h"
#include "c_types.h"

static struct ks_node *make_node(struct ks_c_parser *parser, struct ks_node node)
{
	return ks_node_new(parser->base.arena, node);
}

static struct ks_node *make_int(struct ks_c_parser *parser, ks_number value)
{
	return ks_node_new_constant(parser->base.arena, value, KS_TYPE_INT);
}

/* Returns node if token follows it. */
static struct ks_node *expect_token(struct ks_c_parser *parser, struct ks_node *node,
				    const char *token)
{
	if (!node || ks_parser_accept(&parser->base, token))
		return node;
	ks_error_set(parser->base.err, "expected '%s'", token);
	return NULL;
}

/* Reads one character of a string or character literal. */
static char read_character(const char **cursor)
{
	static const char letters[] = "abfnrtv";
	const char *letter;
	char c = *(*cursor)++;
	int value = 0;

	if (c != '\\' || !**cursor)
		return c;
	if (**cursor >= '0' && **cursor <= '7') {
		for (int i = 0; i < 3 && **cursor >= '0' && **cursor <= '7'; i++)
			value = value * 8 + *(*cursor)++ - '0';
		return (char)value;
	}
	c = *(*cursor)++;
	letter = strchr(letters, c);
	return (char)(letter ? "\a\b\f\n\r\t\v"[letter - letters] : c);
}

/* Adjacent literals are one string. */
static struct ks_node *parse_string(struct ks_c_parser *parser)
{
	g_autoptr(GString) text = g_string_new(NULL);
	const char **cursor = &parser->base.cursor;

	while (ks_parser_accept(&parser->base, "\"")) {
		while (**cursor && **cursor != '"')
			g_string_append_c(text, read_character(cursor));
		if (!ks_parser_accept(&parser->base, "\""))
			return ks_parser_fail(&parser->base, "unterminated string literal");
	}
	return make_node(parser,
			 (struct ks_node){ .op = KS_OP_LITERAL,
					   .text = ks_arena_copy(parser->base.arena, text->str,
								 text->len + 1) });
}

static struct ks_node *make_bytes(struct ks_c_parser *parser, struct ks_node *node)
{
	if (node && node->op != KS_OP_FIELD && node->op != KS_OP_BYTES)
		return ks_parser_fail(&parser->base, "expected a field");
	return node ? make_node(parser,
				(struct ks_node){ .op = KS_OP_BYTES, .field = node->field }) :
		      NULL;
}

static struct ks_node *parse_field_name(struct ks_c_parser *parser)
{
	g_autofree char *name = ks_parser_read_word(&parser->base, "");
	const struct ks_field *field = parser->event ? ks_event_find_field(parser->event, name) :
						       NULL;
	bool is_opaque_pointer;

	if (!field)
		return ks_parser_fail(&parser->base, "the event has no such field");
	is_opaque_pointer = strchr(field->type, '*') && !strstr(field->type, "void") &&
			    !strstr(field->type, "char");
	return make_node(parser,
			 (struct ks_node){
				 .op = field->kind == KS_FIELD_NUMBER ? KS_OP_FIELD : KS_OP_BYTES,
				 .type = { field->width, field->is_signed, is_opaque_pointer },
				 .field = *field,
			 });
}

/* Before Linux 4.1, formats held the names of enumerators instead of their values. */
static struct ks_node *resolve_identifier(struct ks_c_parser *parser, const char *name)
{
	static const char *const enumerations[][11] = {
		{ "HI_SOFTIRQ", "TIMER_SOFTIRQ", "NET_TX_SOFTIRQ", "NET_RX_SOFTIRQ",
		  "BLOCK_SOFTIRQ", "IRQ_POLL_SOFTIRQ", "TASKLET_SOFTIRQ", "SCHED_SOFTIRQ",
		  "HRTIMER_SOFTIRQ", "RCU_SOFTIRQ" },
		{ "HRTIMER_NORESTART", "HRTIMER_RESTART" },
		{ "false", "true" },
	};
	uint64_t address = 0;

	for (size_t i = 0; i < G_N_ELEMENTS(enumerations); i++)
		for (int value = 0; enumerations[i][value]; value++)
			if (!strcmp(name, enumerations[i][value]))
				return make_int(parser, value);
	if (parser->symbols)
		address = ks_symbols_find_address(parser->symbols, parser->event->machine, name);
	if (!address)
		return make_int(parser, KS_UNKNOWN);
	return ks_node_new_constant(parser->base.arena, address,
				    (struct ks_type){ .width = parser->long_size });
}

/* As the kernel does, a row without a name ends the table. */
static bool parse_rows(struct ks_c_parser *parser, GArray *rows, uint8_t value_width)
{
	struct ks_parser *base = &parser->base;
	bool has_ended = false;

	while (ks_parser_accept(base, "{")) {
		struct ks_node *value = NULL;
		struct ks_node *name = NULL;

		if (!ks_parser_accept(base, "}")) {
			value = ks_c_convert(base, ks_c_parse_expression(parser),
					     (struct ks_type){ .width = value_width });
			if (expect_token(parser, value, ","))
				name = expect_token(parser, ks_c_parse_expression(parser), "}");
			if (!name)
				return false;
		}
		has_ended |= !name || name->op != KS_OP_LITERAL;
		if (!has_ended && value->op == KS_OP_CONSTANT && value->number != KS_UNKNOWN)
			g_array_append_vals(
				rows, &(struct ks_table_row){ (uint64_t)value->number, name->text },
				1);
		if (!ks_parser_accept(base, ","))
			break;
	}
	return true;
}

bool ks_c_parse_table(struct ks_c_parser *parser, struct ks_node *node, uint8_t value_width)
{
	g_autoptr(GArray) rows = g_array_new(FALSE, FALSE, sizeof(struct ks_table_row));
	/* A value is an enumerator, so that kallsyms need not be loaded. */
	struct ks_symbols *symbols = g_steal_pointer(&parser->symbols);
	bool is_valid = parse_rows(parser, rows, value_width);

	parser->symbols = symbols;
	node->row_count = rows->len;
	node->table = ks_arena_copy(parser->base.arena, rows->data,
				    rows->len * sizeof(*node->table));
	return is_valid;
}

/* The arguments of __print_symbolic() and __print_flags(). */
static struct ks_node *parse_table_call(struct ks_c_parser *parser, enum ks_op op, bool is_u64)
{
	struct ks_type type = { .width = is_u64 ? sizeof(uint64_t) : parser->long_size };
	struct ks_node node = { .op = op };

	node.operands[0] = ks_c_convert(&parser->base, ks_c_parse_expression(parser), type);
	if (!expect_token(parser, node.operands[0], ","))
		return NULL;
	if (op == KS_OP_FLAGS) {
		struct ks_node *delimiter = expect_token(parser, parse_string(parser), ",");

		if (!delimiter)
			return NULL;
		node.text = delimiter->text;
	}
	return ks_c_parse_table(parser, &node, type.width) ? make_node(parser, node) : NULL;
}

/* Parses ", number" after a valid argument. */
static struct ks_node *parse_next_number(struct ks_c_parser *parser, struct ks_node *previous)
{
	if (!expect_token(parser, previous, ","))
		return NULL;
	return ks_c_require_number(&parser->base, ks_c_parse_expression(parser));
}

static struct ks_node *make_length(struct ks_c_parser *parser, const struct ks_node *array)
{
	return make_node(parser, (struct ks_node){ .op = KS_OP_LENGTH,
						   .type = { .width = sizeof(uint32_t) },
						   .field = array->field });
}

/* The arguments of __get_NAME() and __get_rel_NAME(). */
static struct ks_node *parse_get_call(struct ks_c_parser *parser, const char *name)
{
	struct ks_node *array = make_bytes(parser, parse_field_name(parser));

	if (!array)
		return NULL;
	if (!strcmp(name, "dynamic_array_len"))
		return make_length(parser, array);
	if (!strcmp(name, "bitmask") || !strcmp(name, "cpumask")) {
		array->op = KS_OP_MASK;
		array->text = *name == 'b' ? "bitmask" : "cpumask";
	} else if (!strcmp(name, "str")) {
		array->field.width = 1;
	} else if (strcmp(name, "dynamic_array") != 0 && strcmp(name, "sockaddr") != 0) {
		return ks_parser_fail(&parser->base, "unknown function");
	}
	return array;
}

/* The arguments of __print_hex(), __print_hex_str(), __print_array(), __print_dynamic_array(). */
static struct ks_node *parse_array_call(struct ks_c_parser *parser, const char *name)
{
	bool is_dynamic = !strcmp(name, "dynamic_array");
	struct ks_node *array = make_bytes(parser, is_dynamic ? parse_field_name(parser) :
								ks_c_parse_expression(parser));
	struct ks_node node = { .op = KS_OP_ARRAY,
				.operands = { parse_next_number(parser, array) } };

	if (!node.operands[0])
		return NULL;
	node.field = array->field;
	if (g_str_has_prefix(name, "hex")) {
		node.op = KS_OP_HEX;
		node.text = strcmp(name, "hex") ? "" : " ";
		return make_node(parser, node);
	}
	node.operands[1] = is_dynamic ? node.operands[0] : parse_next_number(parser, array);
	if (is_dynamic)
		node.operands[0] = ks_c_make_binary(&parser->base, KS_OP_DIVIDE,
						    make_length(parser, array), node.operands[1]);
	return node.operands[1] ? make_node(parser, node) : NULL;
}

static bool skip_prefix(const char **text, const char *prefix)
{
	if (!g_str_has_prefix(*text, prefix))
		return false;
	*text += strlen(prefix);
	return true;
}

static struct ks_node *parse_arguments(struct ks_c_parser *parser, const char *name)
{
	static const char *const array_calls[] = { "hex", "hex_str", "array", "dynamic_array",
						   NULL };
	struct ks_type_name type;
	struct ks_node *node;

	if (skip_prefix(&name, "__get_rel_") || skip_prefix(&name, "__get_"))
		return parse_get_call(parser, name);
	if (!strcmp(name, "__builtin_expect")) {
		node = ks_c_parse_expression(parser);
		return parse_next_number(parser, node) ? node : NULL;
	}
	if (!strcmp(name, "sizeof")) {
		if (!ks_c_parse_type_name(&parser->base, parser->long_size, &type) ||
		    !(type.is_pointer || type.base.width))
			return ks_parser_fail(&parser->base, "sizeof of an unknown type");
		return ks_node_new_constant(parser->base.arena,
					    type.is_pointer ? parser->long_size : type.base.width,
					    (struct ks_type){ .width = parser->long_size });
	}
	if (skip_prefix(&name, "__print_")) {
		if (g_strv_contains(array_calls, name))
			return parse_array_call(parser, name);
		if (skip_prefix(&name, "symbolic"))
			return parse_table_call(parser, KS_OP_SYMBOLIC, *name);
		if (skip_prefix(&name, "flags"))
			return parse_table_call(parser, KS_OP_FLAGS, *name);
	}
	return ks_parser_fail(&parser->base, "unknown function");
}

static struct ks_node *parse_primary(struct ks_c_parser *parser)
{
	struct ks_parser *base = &parser->base;
	g_autofree char *name = NULL;

	if (g_ascii_isdigit(ks_parser_peek(base)))
		return ks_c_parse_integer(base, parser->long_size);
	if (*base->cursor == '"')
		return parse_string(parser);
	if (ks_parser_accept(base, "'") && *base->cursor)
		return expect_token(parser,
				    make_int(parser, (uint8_t)read_character(&base->cursor)), "'");
	if (ks_parser_accept(base, "REC->") || ks_parser_accept(base, "(REC)->"))
		return parse_field_name(parser);
	if (ks_parser_accept(base, "("))
		return expect_token(parser, ks_c_parse_expression(parser), ")");
	name = ks_parser_read_word(base, "");
	if (!*name)
		return ks_parser_fail(base, "expected an operand");
	if (ks_parser_accept(base, "("))
		return expect_token(parser, parse_arguments(parser, name), ")");
	return resolve_identifier(parser, name);
}

static struct ks_node *parse_postfix(struct ks_c_parser *parser)
{
	struct ks_node *array = parse_primary(parser);
	struct ks_node *index;

	if (!array || !ks_parser_accept(&parser->base, "["))
		return array;
	if (array->op != KS_OP_BYTES)
		return ks_parser_fail(&parser->base, "only an array field can be indexed");
	index = ks_c_require_number(&parser->base, ks_c_parse_expression(parser));
	if (!expect_token(parser, index, "]"))
		return NULL;
	return make_node(parser,
			 (struct ks_node){
				 .op = KS_OP_ELEMENT,
				 .type = { array->field.width, array->field.is_signed, false },
				 .field = array->field,
				 .operands = { index },
			 });
}

/* Reads "(type)". An unknown word is a typedef only if an operand follows. */
static bool accept_cast(struct ks_c_parser *parser, struct ks_type_name *type)
{
	struct ks_parser *base = &parser->base;
	const char *start = base->cursor;

	if (ks_parser_accept(base, "(") && ks_c_parse_type_name(base, parser->long_size, type) &&
	    ks_parser_accept(base, ")")) {
		char next = ks_parser_peek(base);

		if (type->is_certain || g_ascii_isalnum(next) || (next && strchr("_(~", next)))
			return true;
	}
	base->cursor = start;
	return false;
}

static struct ks_node *apply_cast(struct ks_c_parser *parser, const struct ks_type_name *type,
				  struct ks_node *node)
{
	if (!node || (!type->is_pointer && !type->base.width))
		return node;
	if (!type->is_pointer)
		return type->is_bool ? ks_c_make_binary(&parser->base, KS_OP_NE, node,
							make_int(parser, 0)) :
				       ks_c_convert(&parser->base, node, type->base);
	if (!node->is_text)
		return ks_c_convert(&parser->base, node,
				    (struct ks_type){ parser->long_size, false,
						      type->base.width != 1 });
	if (node->op == KS_OP_BYTES && type->base.width) {
		node->field.width = type->base.width;
		node->field.is_signed = type->base.is_signed;
	}
	return node;
}

static struct ks_node *parse_operand(struct ks_parser *base)
{
	/* Each is a binary operation on a constant: 0 - x, 0 + x, 0 == x and -1 ^ x. */
	static const struct {
		const char *spelling;
		enum ks_op op;
		int left;
	} prefixes[] = {
		{ "-", KS_OP_SUBTRACT, 0 },
		{ "+", KS_OP_ADD, 0 },
		{ "!", KS_OP_EQ, 0 },
		{ "~", KS_OP_XOR, -1 },
	};
	struct ks_c_parser *parser = (struct ks_c_parser *)base;
	struct ks_type_name type;

	for (size_t i = 0; i < G_N_ELEMENTS(prefixes); i++)
		if (ks_parser_accept(base, prefixes[i].spelling))
			return ks_c_make_binary(base, prefixes[i].op,
						make_int(parser, prefixes[i].left),
						ks_parse_binary(base, KS_PRECEDENCE_PREFIX));
	if (ks_parser_accept(base, "&"))
		return make_bytes(parser, ks_parse_binary(base, KS_PRECEDENCE_PREFIX));
	if (accept_cast(parser, &type))
		return apply_cast(parser, &type, ks_parse_binary(base, KS_PRECEDENCE_PREFIX));
	return parse_postfix(parser);
}

struct ks_node *ks_c_parse_expression(struct ks_c_parser *parser)
{
	struct ks_parser *base = &parser->base;
	struct ks_node *condition = ks_parse_binary(base, KS_PRECEDENCE_OR);
	struct ks_node *if_true;
	struct ks_node *if_false;

	if (!condition || !ks_parser_accept(base, "?"))
		return condition;
	base->nesting++;
	if_true = ks_c_parse_expression(parser);
	if_false = expect_token(parser, if_true, ":") ? ks_c_parse_expression(parser) : NULL;
	base->nesting--;
	return ks_c_make_choice(base, condition, if_true, if_false);
}

struct ks_c_parser ks_c_parser_init(const char *text, uint8_t long_size, GPtrArray *arena,
				    struct ks_error *err)
{
	return (struct ks_c_parser){
		.base = { .cursor = text,
			  .arena = arena,
			  .err = err,
			  .parse_operand = parse_operand,
			  .make_binary = ks_c_make_binary },
		.long_size = long_size,
	};
}
