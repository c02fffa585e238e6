/* The C expressions of a print format, with the kernel's __get_*() and __print_*() macros. */
#ifndef KS_EXPRESSION_C_SYNTAX_H
#define KS_EXPRESSION_C_SYNTAX_H

#include "event/symbols.h"
#include "parser.h"

struct ks_c_parser {
	struct ks_parser base;
	const struct ks_event *event; /* NULL if there are no fields */
	struct ks_symbols *symbols; /* NULL leaves the addresses of functions unknown */
	uint8_t long_size;
};

/* The caller may then set event and symbols. Nodes are allocated in arena. */
struct ks_c_parser ks_c_parser_init(const char *text, uint8_t long_size, GPtrArray *arena,
				    struct ks_error *err);

/* Parses one expression, up to a comma or any other token that cannot continue it. */
struct ks_node *ks_c_parse_expression(struct ks_c_parser *parser);

/*
 * Parses rows of the form { value, "name" }, separated by commas, into node's
 * table. Rows whose value is unknown are omitted. Returns false at an invalid
 * row, and keeps those before it.
 */
bool ks_c_parse_table(struct ks_c_parser *parser, struct ks_node *node, uint8_t value_width);

#endif
