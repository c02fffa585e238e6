/*
 * An event's print format as a list of steps. libtraceevent's parser is not
 * used: it loses parentheses and associativity, and crashes on damaged formats.
 */
#ifndef KS_PRINT_FORMAT_H
#define KS_PRINT_FORMAT_H

#include "conversion.h"

/* Literal text, and then one conversion. */
struct ks_print_step {
	const char *literal;
	size_t literal_size;
	struct ks_conversion conversion;
	const struct ks_node *stars[2];
	const struct ks_node *argument; /* NULL if the format ends with the literal */
	bool is_number; /* the conversion prints the argument's numeric value */
};

struct ks_print_format {
	struct ks_print_step *steps;
	size_t step_count;
	size_t newline_count; /* in the literals */
};

/* NULL if the print format is invalid. symbols may be NULL. The result is allocated in arena. */
const struct ks_print_format *ks_print_format_compile(const struct ks_event *event,
						      uint8_t long_size, struct ks_symbols *symbols,
						      GPtrArray *arena);

/* Whether the step's argument, or a branch of it, is a __print_symbolic() of the field. */
bool ks_print_step_is_enumeration(const struct ks_print_step *step, const struct ks_field *field);

/* How a numeric field is printed: KS_OP_FUNCTION for %ps, KS_OP_STRING_AT for %s, else
 * KS_OP_DECIMAL. */
enum ks_op ks_print_format_get_text_op(const struct ks_print_format *format,
				       const struct ks_field *field);

void ks_print_format_run(const struct ks_print_format *format, struct ks_print_context *context);

size_t ks_count_newlines(struct ks_bytes text);

#endif
