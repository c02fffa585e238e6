/* The value of an expression for one entry. */
#ifndef KS_EXPRESSION_EVALUATE_H
#define KS_EXPRESSION_EVALUATE_H

#include "event/symbols.h"
#include "node.h"

enum ks_fault {
	KS_FAULT_NONE,
	KS_FAULT_OUTSIDE_PAYLOAD,
	KS_FAULT_TYPE_MISMATCH,
	KS_FAULT_NO_SYMBOLS,
};

struct ks_evaluation {
	const struct ks_entry *entry;
	struct ks_symbols *symbols;
	uint16_t machine;
	int32_t pid; /* for KS_OP_PID */
	const char *comm; /* for KS_OP_COMM */

	/* Results besides the value, which is KS_UNKNOWN where these arise. */
	bool divided_by_zero;
	enum ks_fault fault;
	const struct ks_field *faulty_field;
};

/* node must not be text. || and && have a result if one known operand decides it. */
ks_number ks_evaluate_number(const struct ks_node *node, struct ks_evaluation *evaluation);

/*
 * The name that node gives a number: node is a KS_OP_SYMBOLIC, KS_OP_FUNCTION or KS_OP_STRING_AT,
 * or a choice among these and literals. Returns false if the number has no name.
 */
bool ks_evaluate_name(const struct ks_node *node, struct ks_evaluation *evaluation,
		      struct ks_bytes *name);

/* Whether text matches the glob or regular expression of a comparison node, ignoring any "!". */
bool ks_match_pattern(const struct ks_node *comparison, const char *text, bool ignore_case);

#endif
