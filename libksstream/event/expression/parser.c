#include "parser.h"

/* A spelling precedes its prefixes. */
static const struct infix {
	const char *spelling;
	enum ks_op op;
	enum ks_precedence c_precedence;
} infixes[] = {
	{ "||", KS_OP_OR, KS_PRECEDENCE_OR },
	{ "&&", KS_OP_AND, KS_PRECEDENCE_AND },
	{ "==", KS_OP_EQ, KS_PRECEDENCE_EQUALITY },
	{ "!=", KS_OP_NE, KS_PRECEDENCE_EQUALITY },
	{ "=~", KS_OP_REGEX, KS_PRECEDENCE_NONE },
	{ "!~", KS_OP_NOT_REGEX, KS_PRECEDENCE_NONE },
	{ "~", KS_OP_GLOB, KS_PRECEDENCE_NONE },
	{ "<<", KS_OP_SHIFT_LEFT, KS_PRECEDENCE_SHIFT },
	{ ">>", KS_OP_SHIFT_RIGHT, KS_PRECEDENCE_SHIFT },
	{ "<=", KS_OP_LE, KS_PRECEDENCE_RELATION },
	{ ">=", KS_OP_GE, KS_PRECEDENCE_RELATION },
	{ "<", KS_OP_LT, KS_PRECEDENCE_RELATION },
	{ ">", KS_OP_GT, KS_PRECEDENCE_RELATION },
	{ "|", KS_OP_BIT_OR, KS_PRECEDENCE_BIT_OR },
	{ "^", KS_OP_XOR, KS_PRECEDENCE_XOR },
	{ "&", KS_OP_BIT_AND, KS_PRECEDENCE_BIT_AND },
	{ "+", KS_OP_ADD, KS_PRECEDENCE_SUM },
	{ "-", KS_OP_SUBTRACT, KS_PRECEDENCE_SUM },
	{ "*", KS_OP_MULTIPLY, KS_PRECEDENCE_PRODUCT },
	{ "/", KS_OP_DIVIDE, KS_PRECEDENCE_PRODUCT },
	{ "%", KS_OP_REMAINDER, KS_PRECEDENCE_PRODUCT },
};

struct ks_node *ks_parser_fail(struct ks_parser *parser, const char *message)
{
	ks_error_set(parser->err, "%s", message);
	return NULL;
}

char ks_parser_peek(struct ks_parser *parser)
{
	while (g_ascii_isspace(*parser->cursor))
		parser->cursor++;
	return *parser->cursor;
}

static bool is_next(struct ks_parser *parser, const char *token)
{
	return ks_parser_peek(parser) == *token && !strncmp(parser->cursor, token, strlen(token));
}

bool ks_parser_accept(struct ks_parser *parser, const char *token)
{
	if (!is_next(parser, token))
		return false;
	parser->cursor += strlen(token);
	return true;
}

char *ks_parser_read_word(struct ks_parser *parser, const char *extra_characters)
{
	char c = ks_parser_peek(parser);
	const char *start = parser->cursor;

	while (g_ascii_isalnum(c) || c == '_' || (c && strchr(extra_characters, c)))
		c = *++parser->cursor;
	return g_strndup(start, (size_t)(parser->cursor - start));
}

/* The next operator, if it has at least the minimum precedence. */
static const struct infix *accept_infix(struct ks_parser *parser, enum ks_precedence minimum,
					enum ks_precedence *precedence)
{
	for (const struct infix *infix = infixes; infix < infixes + G_N_ELEMENTS(infixes);
	     infix++) {
		if (!is_next(parser, infix->spelling))
			continue;
		*precedence = parser->is_filter && ks_op_is_comparison(infix->op) ?
				      KS_PRECEDENCE_FILTER_COMPARISON :
				      infix->c_precedence;
		if (*precedence < minimum)
			break;
		parser->cursor += strlen(infix->spelling);
		return infix;
	}
	return NULL;
}

struct ks_node *ks_parse_binary(struct ks_parser *parser, enum ks_precedence minimum)
{
	enum ks_precedence previous = KS_PRECEDENCE_NONE;
	enum ks_precedence precedence;
	const struct infix *infix;
	struct ks_node *node;

	if (++parser->nesting > KS_MAX_NESTING)
		return ks_parser_fail(parser, "nested too deeply");
	node = parser->parse_operand(parser);
	while (node && (infix = accept_infix(parser, minimum, &precedence))) {
		struct ks_node *right;

		if (precedence == KS_PRECEDENCE_FILTER_COMPARISON && precedence == previous)
			return ks_parser_fail(parser, "join two comparisons with && or ||");
		previous = precedence;
		right = ks_parse_binary(parser, precedence + 1);
		if (!right)
			return NULL;
		if ((infix->op == KS_OP_DIVIDE || infix->op == KS_OP_REMAINDER) &&
		    right->op == KS_OP_CONSTANT && !right->number)
			return ks_parser_fail(parser, "division by zero");
		node = parser->make_binary(parser, infix->op, node, right);
		if (node && node->height > KS_MAX_HEIGHT)
			return ks_parser_fail(parser, "too many operators");
	}
	parser->nesting--;
	return node;
}
