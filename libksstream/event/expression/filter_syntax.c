#include <errno.h>

#include <ksstream/time.h>

#include "filter_syntax.h"
#include "parser.h"

struct filter_parser {
	struct ks_parser base;
	struct ks_filter *filter;
};

const char *const ks_filter_builtins[] = { "CPU", "PID", "COMM", NULL };

static struct ks_filter *get_filter(struct ks_parser *parser)
{
	return ((struct filter_parser *)parser)->filter;
}

struct ks_filter *ks_filter_new(void)
{
	struct ks_filter *filter = g_new0(struct ks_filter, 1);

	filter->arena = g_ptr_array_new_with_free_func(g_free);
	filter->regexes = g_ptr_array_new_with_free_func((GDestroyNotify)regfree);
	return filter;
}

void ks_filter_free(struct ks_filter *filter)
{
	g_ptr_array_unref(filter->regexes);
	g_ptr_array_unref(filter->arena);
	g_free(filter->references);
	g_free(filter);
}

const struct ks_filter_field *ks_filter_get_field(const struct ks_filter *filter, size_t index)
{
	return index < filter->reference_count ? &filter->references[index].field : NULL;
}

bool ks_filter_uses_comm(const struct ks_filter *filter)
{
	return filter->uses_comm;
}

static struct ks_node *parse_number(struct ks_parser *parser)
{
	g_autofree char *word = ks_parser_read_word(parser, ".");
	struct ks_node *node = ks_node_new_constant(parser->arena, 0, (struct ks_type){});
	bool has_unit;
	int64_t time;
	char *end;

	errno = 0;
	node->number = g_ascii_strtoull(word, &end, 0);
	if (!*end)
		return errno ? ks_parser_fail(parser, "a number exceeds 64 bits") : node;
	if (ks_time_parse(word, &time, &has_unit, parser->err))
		return NULL;
	node->number = time;
	return has_unit ? node :
			  ks_parser_fail(parser, "a number that starts with 0 must be octal");
}

/* A backslash stays, for globs and regular expressions, unless it is before the quote. */
static struct ks_node *parse_text(struct ks_parser *parser)
{
	char quote = *parser->cursor++;
	g_autoptr(GString) text = g_string_new(NULL);

	for (; *parser->cursor != quote; parser->cursor++) {
		if (!*parser->cursor)
			return ks_parser_fail(parser, "a quote is not closed");
		if (*parser->cursor == '\\' && parser->cursor[1]) {
			parser->cursor++;
			if (*parser->cursor != quote)
				g_string_append_c(text, '\\');
		}
		g_string_append_c(text, *parser->cursor);
	}
	parser->cursor++;
	return ks_node_new(
		parser->arena,
		(struct ks_node){ .op = KS_OP_LITERAL,
				  .text = ks_arena_copy(parser->arena, text->str, text->len + 1) });
}

static struct ks_node *parse_name(struct ks_parser *parser)
{
	static const enum ks_op builtin_ops[] = { KS_OP_CPU, KS_OP_PID, KS_OP_COMM };
	struct ks_filter *filter = get_filter(parser);
	struct ks_node node = { .op = KS_OP_NAME, .number = filter->reference_count };
	char *name = ks_parser_read_word(parser, "");
	struct ks_reference *reference;

	g_ptr_array_add(parser->arena, name);
	for (size_t i = 0; i < G_N_ELEMENTS(builtin_ops); i++)
		if (!strcmp(name, ks_filter_builtins[i]))
			node.op = builtin_ops[i];
	filter->uses_comm |= node.op == KS_OP_COMM;
	if (node.op != KS_OP_NAME)
		return ks_node_new(parser->arena, node);
	reference = KS_APPEND(filter->references, filter->reference_count);
	reference->field.name = name;
	if (ks_parser_accept(parser, "[")) {
		reference->usage = KS_USAGE_ELEMENT;
		if (g_ascii_isdigit(ks_parser_peek(parser)))
			node.operands[0] = parse_number(parser);
		if (!node.operands[0] || !ks_parser_accept(parser, "]"))
			return ks_parser_fail(parser, "an element is written as in args[0]");
	}
	return ks_node_new(parser->arena, node);
}

static enum ks_usage get_usage(struct ks_parser *parser, const struct ks_node *node)
{
	if (node->op == KS_OP_NAME && !node->operands[0])
		return get_filter(parser)->references[node->number].usage;
	return node->is_text ? KS_USAGE_TEXT : KS_USAGE_NUMBER;
}

/* Returns node, or NULL if it is NULL or of the other type. */
static struct ks_node *require_usage(struct ks_parser *parser, struct ks_node *node,
				     enum ks_usage usage)
{
	if (!node || get_usage(parser, node) == usage)
		return node;
	if (get_usage(parser, node) != KS_USAGE_ANY)
		return ks_parser_fail(
			parser, usage == KS_USAGE_TEXT ?
					"a number cannot be compared with text" :
					"text can only be compared, with ==, !=, ~, =~ or !~");
	get_filter(parser)->references[node->number].usage = usage;
	return node;
}

static const regex_t *compile_regex(struct ks_parser *parser, const char *pattern)
{
	regex_t *regex = ks_arena_copy(parser->arena, &(regex_t){}, sizeof(*regex));
	int status = regcomp(regex, pattern, REG_ICASE | REG_NOSUB);
	char message[128];

	if (status) {
		regerror(status, regex, message, sizeof(message));
		ks_error_set(parser->err, "bad regular expression: %s", message);
		return NULL;
	}
	g_ptr_array_add(get_filter(parser)->regexes, regex);
	return regex;
}

static struct ks_node *make_binary(struct ks_parser *parser, enum ks_op op, struct ks_node *left,
				   struct ks_node *right)
{
	struct ks_node node = { .op = op, .operands = { left, right } };
	bool is_regex = op == KS_OP_REGEX || op == KS_OP_NOT_REGEX;
	enum ks_usage usage = KS_USAGE_NUMBER;

	if (op == KS_OP_EQ || op == KS_OP_NE) {
		usage = MAX(get_usage(parser, left), get_usage(parser, right));
		if (right->op == KS_OP_NAME)
			get_filter(parser)->references[right->number].field.may_be_text =
				usage != KS_USAGE_NUMBER;
	} else if (op == KS_OP_GLOB || is_regex) {
		if (right->op != KS_OP_LITERAL)
			return ks_parser_fail(parser, "a pattern must be in quotes");
		usage = KS_USAGE_TEXT;
	}
	if (!require_usage(parser, left, usage) || !require_usage(parser, right, usage))
		return NULL;
	node.regex = is_regex ? compile_regex(parser, right->text) : NULL;
	return is_regex && !node.regex ? NULL : ks_node_new(parser->arena, node);
}

static struct ks_node *parse_operand(struct ks_parser *parser)
{
	char first = ks_parser_peek(parser);
	struct ks_node *node;

	if (g_ascii_isdigit(first))
		return parse_number(parser);
	if (g_ascii_isalpha(first) || first == '_')
		return parse_name(parser);
	if (first == '"' || first == '\'')
		return parse_text(parser);
	if (ks_parser_accept(parser, "!")) {
		node = ks_parse_binary(parser, KS_PRECEDENCE_FILTER_COMPARISON);
		if (!require_usage(parser, node, KS_USAGE_NUMBER))
			return NULL;
		return ks_node_new(parser->arena,
				   (struct ks_node){ .op = KS_OP_NOT, .operands = { node } });
	}
	if (ks_parser_accept(parser, "-")) {
		struct ks_node *zero = ks_node_new_constant(parser->arena, 0, (struct ks_type){});

		node = ks_parse_binary(parser, KS_PRECEDENCE_PREFIX);
		return node ? make_binary(parser, KS_OP_SUBTRACT, zero, node) : NULL;
	}
	if (!ks_parser_accept(parser, "("))
		return ks_parser_fail(parser, "a field, a number or quoted text is missing");
	node = ks_parse_binary(parser, KS_PRECEDENCE_OR);
	return !node || ks_parser_accept(parser, ")") ? node :
							ks_parser_fail(parser, "a ')' is missing");
}

static const char *describe_trailing_text(const char *text)
{
	if (*text == '=')
		return "compare with ==";
	if (*text == ':' || *text == ',')
		return "give the bare expression, and name events with --event";
	return *text == ')' ? "a '(' is missing" : "an operator such as == or && is missing";
}

int ks_filter_add(struct ks_filter *filter, const char *text, struct ks_error *err)
{
	struct filter_parser filter_parser = {
		.base = { .cursor = text,
			  .arena = filter->arena,
			  .err = err,
			  .is_filter = true,
			  .parse_operand = parse_operand,
			  .make_binary = make_binary },
		.filter = filter,
	};
	struct ks_parser *parser = &filter_parser.base;
	struct ks_node *node = ks_parse_binary(parser, KS_PRECEDENCE_OR);

	if (node && ks_parser_peek(parser))
		node = ks_parser_fail(parser, describe_trailing_text(parser->cursor));
	if (!require_usage(parser, node, KS_USAGE_NUMBER))
		return *parser->cursor ? ks_fail_in(err, "before '%.40s'", parser->cursor) :
					 ks_fail_in(err, "at the end of '%.200s'", text);
	filter->root = filter->root ? make_binary(parser, KS_OP_AND, filter->root, node) : node;
	return filter->root->height > KS_MAX_HEIGHT ? ks_fail(err, "too many operators") : 0;
}
