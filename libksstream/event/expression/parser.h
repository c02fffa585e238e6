/* Precedence climbing over binary operators. A syntax supplies the operands and the typing. */
#ifndef KS_EXPRESSION_PARSER_H
#define KS_EXPRESSION_PARSER_H

#include <ksstream/error.h>

#include "node.h"

/* These bound the depth of recursion, in parsing and in evaluation. */
constexpr unsigned int KS_MAX_NESTING = 200;
constexpr unsigned int KS_MAX_HEIGHT = 10000;

/* From the loosest to the tightest. */
enum ks_precedence : uint8_t {
	KS_PRECEDENCE_NONE, /* the syntax lacks the operator */
	KS_PRECEDENCE_OR,
	KS_PRECEDENCE_AND,
	KS_PRECEDENCE_FILTER_COMPARISON,
	KS_PRECEDENCE_BIT_OR,
	KS_PRECEDENCE_XOR,
	KS_PRECEDENCE_BIT_AND,
	KS_PRECEDENCE_EQUALITY,
	KS_PRECEDENCE_RELATION,
	KS_PRECEDENCE_SHIFT,
	KS_PRECEDENCE_SUM,
	KS_PRECEDENCE_PRODUCT,
	KS_PRECEDENCE_PREFIX,
};

/* A syntax embeds this as its first member. Functions that return a node return NULL on error. */
struct ks_parser {
	const char *cursor;
	GPtrArray *arena;
	struct ks_error *err;
	unsigned int nesting;

	/* Adds the pattern operators, and puts all comparisons below the bit operators. */
	bool is_filter;
	struct ks_node *(*parse_operand)(struct ks_parser *parser);
	struct ks_node *(*make_binary)(struct ks_parser *parser, enum ks_op op,
				       struct ks_node *left, struct ks_node *right);
};

/* Parses as far as operators of at least the minimum precedence reach. */
struct ks_node *ks_parse_binary(struct ks_parser *parser, enum ks_precedence minimum);

/* Sets the parser's error, and returns NULL. */
struct ks_node *ks_parser_fail(struct ks_parser *parser, const char *message);

/* These skip white space first. */
char ks_parser_peek(struct ks_parser *parser);
bool ks_parser_accept(struct ks_parser *parser, const char *token);

/* Reads letters, digits, "_" and any of extra_characters, for g_free(). May be "". */
char *ks_parser_read_word(struct ks_parser *parser, const char *extra_characters);

#endif
