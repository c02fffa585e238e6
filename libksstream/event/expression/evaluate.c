#include <errno.h>
#include <fnmatch.h>
#include <inttypes.h>
#include <math.h>

#include "evaluate.h"

/* Holds the digits of any 64-bit integer. */
constexpr size_t DECIMAL_SIZE = 24;

static ks_number set_fault(struct ks_evaluation *evaluation, enum ks_fault fault,
			   const struct ks_node *node)
{
	evaluation->fault = fault;
	evaluation->faulty_field = &node->field;
	return KS_UNKNOWN;
}

/* KS_OP_ELEMENT and KS_OP_LENGTH. */
static ks_number evaluate_array(const struct ks_node *node, struct ks_evaluation *evaluation)
{
	const struct ks_field *field = &node->field;
	struct ks_bytes bytes;
	ks_number index;

	if (!ks_field_read_extent(field, evaluation->entry, &bytes))
		return set_fault(evaluation, KS_FAULT_OUTSIDE_PAYLOAD, node);
	if (node->op == KS_OP_LENGTH)
		return bytes.size;
	index = ks_evaluate_number(node->operands[0], evaluation);
	if (index < 0 || index >= (ks_number)(bytes.size / field->width))
		return KS_UNKNOWN;
	return ks_field_widen(field, ks_field_read_element(field, bytes.data, (size_t)index));
}

bool ks_evaluate_name(const struct ks_node *node, struct ks_evaluation *evaluation,
		      struct ks_bytes *name)
{
	const struct ks_table_row *row;
	const char *string = NULL;
	ks_number value;
	uint64_t offset;

	if (node->op == KS_OP_LITERAL) {
		*name = ks_bytes_from_string(node->text);
		return true;
	}
	if (!node->is_text || !node->operands[0])
		return false;
	value = ks_evaluate_number(node->operands[0], evaluation);
	if (value == KS_UNKNOWN)
		return false;
	switch (node->op) {
	case KS_OP_CHOICE:
		return ks_evaluate_name(node->operands[value ? 1 : 2], evaluation, name);
	case KS_OP_SYMBOLIC:
		row = ks_node_find_row(node, (uint64_t)value);
		string = row ? row->name : NULL;
		break;
	case KS_OP_STRING_AT:
		string = ks_symbols_find_string(evaluation->symbols, evaluation->machine,
						(uint64_t)value);
		break;
	case KS_OP_FUNCTION:
		if (ks_symbols_find_function(evaluation->symbols, evaluation->machine,
					     (uint64_t)value, name, &offset))
			return true;
		if (ks_symbols_are_missing(evaluation->symbols, evaluation->machine))
			set_fault(evaluation, KS_FAULT_NO_SYMBOLS, node->operands[0]);
		break;
	default:
	}
	if (string)
		*name = ks_bytes_from_string(string);
	return string;
}

/* Text that is made from a number; "" for an address without a name. False if it is unknown. */
static bool convert_to_text(const struct ks_node *node, struct ks_evaluation *evaluation,
			    char digits[DECIMAL_SIZE], struct ks_bytes *text)
{
	ks_number value;

	if (node->op != KS_OP_DECIMAL) {
		*text = ks_bytes_from_string("");
		return ks_evaluate_name(node, evaluation, text) || !evaluation->fault;
	}
	value = ks_evaluate_number(node->operands[0], evaluation);
	if (value == KS_UNKNOWN)
		return false;
	g_snprintf(digits, DECIMAL_SIZE, "%s%" PRIu64, value < 0 ? "-" : "", (uint64_t)ABS(value));
	*text = ks_bytes_from_string(digits);
	return true;
}

/* Returns false if the text is unknown. It may point into digits. */
static bool evaluate_text(const struct ks_node *node, struct ks_evaluation *evaluation,
			  char digits[DECIMAL_SIZE], struct ks_bytes *text)
{
	if (node->op == KS_OP_LITERAL || node->op == KS_OP_COMM) {
		*text = ks_bytes_from_string(node->op == KS_OP_COMM ? evaluation->comm :
								      node->text);
		return true;
	}
	if (node->op != KS_OP_BYTES)
		return convert_to_text(node, evaluation, digits, text);
	if (!ks_field_read_bytes(&node->field, evaluation->entry, text)) {
		set_fault(evaluation, KS_FAULT_OUTSIDE_PAYLOAD, node);
		return false;
	}
	/* The kernel appends a newline to each marker. */
	if (text->size && text->data[text->size - 1] == '\n')
		text->size--;
	return true;
}

bool ks_match_pattern(const struct ks_node *comparison, const char *text, bool ignore_case)
{
	if (comparison->op == KS_OP_GLOB)
		return !fnmatch(comparison->operands[1]->text, text,
				ignore_case ? FNM_CASEFOLD : 0);
	return !regexec(comparison->regex, text, 0, NULL, 0);
}

static ks_number compare_texts(const struct ks_node *node, struct ks_evaluation *evaluation)
{
	g_autofree char *terminated = NULL;
	char digits[2][DECIMAL_SIZE];
	struct ks_bytes left;
	struct ks_bytes right;

	if (!evaluate_text(node->operands[0], evaluation, digits[0], &left) ||
	    !evaluate_text(node->operands[1], evaluation, digits[1], &right))
		return KS_UNKNOWN;
	if (node->op == KS_OP_EQ || node->op == KS_OP_NE)
		return (left.size == right.size && !memcmp(left.data, right.data, left.size)) ==
		       (node->op == KS_OP_EQ);
	terminated = g_strndup((const char *)left.data, left.size);
	return ks_match_pattern(node, terminated, false) == (node->op != KS_OP_NOT_REGEX);
}

/*
 * The integer that a KS_OP_PARSE_INTEGER node's text spells. Otherwise returns
 * KS_UNKNOWN, and sets *real to the text's value, or to NaN if it has none.
 */
static ks_number parse_text(const struct ks_node *node, struct ks_evaluation *evaluation,
			    double *real)
{
	g_autofree char *text = NULL;
	char digits[DECIMAL_SIZE];
	struct ks_bytes bytes;
	ks_number integer;
	char *end;

	*real = NAN;
	if (!evaluate_text(node->operands[0], evaluation, digits, &bytes) || !bytes.size)
		return KS_UNKNOWN;
	text = g_strndup((const char *)bytes.data, bytes.size);
	errno = 0;
	integer = *text == '-' ? (ks_number)g_ascii_strtoll(text, &end, 10) :
				 (ks_number)g_ascii_strtoull(text, &end, 10);
	if (!*end && !errno)
		return integer;
	*real = g_ascii_strtod(text, &end);
	if (*end)
		*real = NAN;
	return KS_UNKNOWN;
}

/* As in libtraceevent, -1 and 0xffffffffffffffff are equal: they are one 64-bit word. */
static bool are_equal(ks_number left, ks_number right)
{
	return left == right ||
	       (MIN(left, right) >= INT64_MIN && MAX(left, right) <= (ks_number)UINT64_MAX &&
		(uint64_t)left == (uint64_t)right);
}

static ks_number apply_operator(const struct ks_node *node, ks_number left, ks_number right,
				struct ks_evaluation *evaluation)
{
	ks_number result = 0;
	bool overflow = false;

	switch (node->op) {
	case KS_OP_EQ:
	case KS_OP_NE:
		return are_equal(left, right) == (node->op == KS_OP_EQ);
	case KS_OP_LT:
		return left < right;
	case KS_OP_LE:
		return left <= right;
	case KS_OP_GT:
		return left > right;
	case KS_OP_GE:
		return left >= right;
	case KS_OP_BIT_OR:
		return left | right;
	case KS_OP_XOR:
		return left ^ right;
	case KS_OP_BIT_AND:
		return left & right;
	case KS_OP_SHIFT_LEFT:
	case KS_OP_SHIFT_RIGHT:
		if (right < 0 || right >= 64)
			return KS_UNKNOWN;
		if (node->op == KS_OP_SHIFT_RIGHT)
			return left >> right;
		overflow = __builtin_mul_overflow(left, (ks_number)1 << right, &result);
		break;
	case KS_OP_ADD:
		overflow = __builtin_add_overflow(left, right, &result);
		break;
	case KS_OP_SUBTRACT:
		overflow = __builtin_sub_overflow(left, right, &result);
		break;
	case KS_OP_MULTIPLY:
		overflow = __builtin_mul_overflow(left, right, &result);
		break;
	default:
		evaluation->divided_by_zero |= !right;
		if (!right)
			return KS_UNKNOWN;
		result = node->op == KS_OP_DIVIDE ? left / right : left % right;
	}
	return overflow && !node->type.width ? KS_UNKNOWN : ks_wrap_number(result, node->type);
}

/* A comparison of which a KS_OP_PARSE_INTEGER operand may also spell a fraction, or no number. */
static ks_number compare_parsed(const struct ks_node *node, struct ks_evaluation *evaluation)
{
	ks_number values[2];
	double reals[2];

	for (size_t i = 0; i < G_N_ELEMENTS(values); i++) {
		const struct ks_node *operand = node->operands[i];
		bool is_parsed = operand->op == KS_OP_PARSE_INTEGER;

		values[i] = is_parsed ? parse_text(operand, evaluation, &reals[i]) :
					ks_evaluate_number(operand, evaluation);
		if (evaluation->fault || (values[i] == KS_UNKNOWN && !is_parsed))
			return KS_UNKNOWN;
		if (values[i] != KS_UNKNOWN)
			reals[i] = (double)values[i];
	}
	if (values[0] != KS_UNKNOWN && values[1] != KS_UNKNOWN)
		return apply_operator(node, values[0], values[1], evaluation);
	if (!isunordered(reals[0], reals[1]))
		return apply_operator(node, reals[0] > reals[1], reals[0] < reals[1], evaluation);
	if (node->op == KS_OP_EQ || node->op == KS_OP_NE)
		return node->op == KS_OP_NE;
	return set_fault(evaluation, KS_FAULT_TYPE_MISMATCH, node->operands[!isnan(reals[0])]);
}

static ks_number evaluate_logical(const struct ks_node *node, struct ks_evaluation *evaluation)
{
	bool decisive = node->op == KS_OP_OR;
	ks_number left = ks_evaluate_number(node->operands[0], evaluation);
	ks_number right;

	if (left != KS_UNKNOWN && (bool)left == decisive)
		return decisive;
	right = ks_evaluate_number(node->operands[1], evaluation);
	if (right != KS_UNKNOWN && (bool)right == decisive)
		return decisive;
	return left == KS_UNKNOWN || right == KS_UNKNOWN ? KS_UNKNOWN : !decisive;
}

static ks_number evaluate_binary(const struct ks_node *node, struct ks_evaluation *evaluation)
{
	ks_number left;
	ks_number right;

	if (node->operands[0]->is_text)
		return compare_texts(node, evaluation);
	if ((node->operands[0]->op == KS_OP_PARSE_INTEGER ||
	     node->operands[1]->op == KS_OP_PARSE_INTEGER) &&
	    ks_op_is_comparison(node->op))
		return compare_parsed(node, evaluation);
	left = ks_evaluate_number(node->operands[0], evaluation);
	right = ks_evaluate_number(node->operands[1], evaluation);
	if (left == KS_UNKNOWN || right == KS_UNKNOWN)
		return KS_UNKNOWN;
	return apply_operator(node, left, right, evaluation);
}

/* The operations whose result is unknown if operand 0 is. */
static ks_number evaluate_unary(const struct ks_node *node, struct ks_evaluation *evaluation)
{
	ks_number value = ks_evaluate_number(node->operands[0], evaluation);

	if (value == KS_UNKNOWN)
		return value;
	if (node->op == KS_OP_CHOICE)
		return ks_evaluate_number(node->operands[value ? 1 : 2], evaluation);
	if (node->op == KS_OP_LOOKUP)
		return ks_node_find_row(node, (uint64_t)value) != NULL;
	return node->op == KS_OP_NOT ? !value : ks_wrap_number(value, node->type);
}

static ks_number evaluate_parsed(const struct ks_node *node, struct ks_evaluation *evaluation)
{
	double real;
	ks_number value = parse_text(node, evaluation, &real);

	if (value == KS_UNKNOWN && !evaluation->fault)
		set_fault(evaluation, KS_FAULT_TYPE_MISMATCH, node);
	return value;
}

ks_number ks_evaluate_number(const struct ks_node *node, struct ks_evaluation *evaluation)
{
	int64_t value;

	switch (node->op) {
	case KS_OP_CONSTANT:
		return node->number;
	case KS_OP_FIELD:
		if (!ks_field_read_number(&node->field, evaluation->entry, &value))
			return set_fault(evaluation, KS_FAULT_OUTSIDE_PAYLOAD, node);
		return ks_field_widen(&node->field, value);
	case KS_OP_ELEMENT:
	case KS_OP_LENGTH:
		return evaluate_array(node, evaluation);
	case KS_OP_CPU:
		return evaluation->entry->cpu;
	case KS_OP_PID:
		return evaluation->pid;
	case KS_OP_MISMATCH:
		return set_fault(evaluation, KS_FAULT_TYPE_MISMATCH, node);
	case KS_OP_PARSE_INTEGER:
		return evaluate_parsed(node, evaluation);
	case KS_OP_LOOKUP:
	case KS_OP_CONVERT:
	case KS_OP_CHOICE:
	case KS_OP_NOT:
		return evaluate_unary(node, evaluation);
	case KS_OP_OR:
	case KS_OP_AND:
		return evaluate_logical(node, evaluation);
	default:
		return evaluate_binary(node, evaluation);
	}
}
