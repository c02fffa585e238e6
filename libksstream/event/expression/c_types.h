/* C's integer types: their names, promotions and conversions. Constants are folded. */
#ifndef KS_EXPRESSION_C_TYPES_H
#define KS_EXPRESSION_C_TYPES_H

#include "parser.h"

struct ks_type_name {
	struct ks_type base; /* width 0 for a struct or an unknown typedef */
	bool is_bool;
	bool is_pointer;
	bool is_certain; /* the words cannot also be a variable */
};

/* Reads words and then stars. Returns false if there is no word. */
bool ks_c_parse_type_name(struct ks_parser *parser, uint8_t long_size, struct ks_type_name *name);

/* Reads an integer literal with its suffix, and gives it the type that C does. */
struct ks_node *ks_c_parse_integer(struct ks_parser *parser, uint8_t long_size);

/* These take NULL for an operand that failed to parse, and refuse text in place of a number. */
struct ks_node *ks_c_convert(struct ks_parser *parser, struct ks_node *node, struct ks_type type);
struct ks_node *ks_c_make_binary(struct ks_parser *parser, enum ks_op op, struct ks_node *left,
				 struct ks_node *right);
struct ks_node *ks_c_make_choice(struct ks_parser *parser, struct ks_node *condition,
				 struct ks_node *if_true, struct ks_node *if_false);

/* Returns a number as it is, and an unknown number for an array, whose address is not recorded. */
struct ks_node *ks_c_require_number(struct ks_parser *parser, struct ks_node *node);

#endif
