/*
 * The syntax of filters: libtraceevent's filter language, and what the kernel's
 * filters add to it. libtraceevent's own parser is not used, since it accepts
 * negative numbers, globs, units and mixed && and || and then answers wrongly.
 */
#ifndef KS_EXPRESSION_FILTER_SYNTAX_H
#define KS_EXPRESSION_FILTER_SYNTAX_H

#include "filter.h"
#include "node.h"

/* What a field's position in the expression requires it to be. */
enum ks_usage { KS_USAGE_ANY, KS_USAGE_NUMBER, KS_USAGE_TEXT, KS_USAGE_ELEMENT };

struct ks_reference {
	struct ks_filter_field field;
	enum ks_usage usage;
};

/* A KS_OP_NAME node's number indexes references. Its operand, if any, is an element's index. */
struct ks_filter {
	struct ks_node *root; /* NULL until a condition is added */
	struct ks_reference *references;
	size_t reference_count;
	bool uses_comm;
	GPtrArray *arena;
	GPtrArray *regexes;
};

#endif
