/*
 * The expression tree that print formats and filters share. A print format's
 * numbers have C's types; a filter's are exact integers.
 */
#ifndef KS_EXPRESSION_NODE_H
#define KS_EXPRESSION_NODE_H

#include <regex.h>

#include <ksstream/event.h>

/* Holds every signed and unsigned 64-bit value. */
typedef __int128 ks_number;

/* No field or literal has this value. It propagates to every result that depends on it. */
#define KS_UNKNOWN ((ks_number)((unsigned __int128)1 << 127))

/* clang-format off */
enum ks_op : uint8_t {
	/* Numbers. */
	KS_OP_CONSTANT,
	KS_OP_FIELD,
	KS_OP_ELEMENT,		/* field[operand 0] */
	KS_OP_LENGTH,		/* of field, in bytes */
	KS_OP_CPU, KS_OP_PID,
	KS_OP_NAME,		/* a filter's field, before it is bound to an event */
	KS_OP_MISMATCH,		/* a filter's field whose type has no conversion */
	KS_OP_PARSE_INTEGER,	/* the integer that text operand 0 spells */
	KS_OP_LOOKUP,		/* whether table has operand 0 */
	KS_OP_CONVERT,		/* operand 0 as type */
	KS_OP_CHOICE,		/* operand 0 ? operand 1 : operand 2; text if either is */
	KS_OP_NOT, KS_OP_OR, KS_OP_AND,
	KS_OP_EQ, KS_OP_NE, KS_OP_LT, KS_OP_LE, KS_OP_GT, KS_OP_GE,
	KS_OP_GLOB, KS_OP_REGEX, KS_OP_NOT_REGEX,
	KS_OP_BIT_OR, KS_OP_XOR, KS_OP_BIT_AND, KS_OP_SHIFT_LEFT, KS_OP_SHIFT_RIGHT,
	KS_OP_ADD, KS_OP_SUBTRACT, KS_OP_MULTIPLY, KS_OP_DIVIDE, KS_OP_REMAINDER,

	/* Text. */
	KS_OP_LITERAL,
	KS_OP_BYTES,		/* field as a string or an array */
	KS_OP_COMM,
	KS_OP_FUNCTION,		/* the kernel function at address operand 0 */
	KS_OP_STRING_AT,	/* the printk string at address operand 0 */
	KS_OP_DECIMAL,		/* the digits of operand 0 */

	/* Text that only the printer produces, by the kernel's __print_*() and __get_*mask(). */
	KS_OP_SYMBOLIC,		/* operand 0 by table */
	KS_OP_FLAGS,		/* operand 0 by table, joined by text */
	KS_OP_HEX,		/* operand 0 bytes of field, joined by text */
	KS_OP_ARRAY,		/* operand 0 elements of field, of operand 1 bytes each */
	KS_OP_MASK,		/* field as text, which is "bitmask" or "cpumask" */
};
/* clang-format on */

struct ks_type {
	uint8_t width; /* in bytes; 0 for an exact integer */
	bool is_signed;
	bool is_opaque_pointer; /* its target's size is unknown, and so is arithmetic on it */
};

constexpr struct ks_type KS_TYPE_INT = { sizeof(int32_t), true, false };

struct ks_table_row {
	uint64_t value;
	const char *name;
};

struct ks_node {
	ks_number number; /* a constant, possibly KS_UNKNOWN; or the index of a name */
	enum ks_op op;
	bool is_text;
	struct ks_type type;
	uint32_t height; /* of the tree below; it bounds every recursion */
	struct ks_node *operands[3];
	struct ks_field field;
	const char *text;
	const regex_t *regex;
	const struct ks_table_row *table;
	size_t row_count;
};

/* An arena is a GPtrArray that frees its elements with g_free(). Returns the arena's copy. */
void *ks_arena_copy(GPtrArray *arena, const void *data, size_t size);

/* Copies node to the arena, and sets its height and is_text. */
struct ks_node *ks_node_new(GPtrArray *arena, struct ks_node node);
struct ks_node *ks_node_new_constant(GPtrArray *arena, ks_number value, struct ks_type type);

/* Converts a value to a type as C does. */
static inline ks_number ks_wrap_number(ks_number value, struct ks_type type)
{
	unsigned int unused_bits = 64 - 8U * type.width;
	uint64_t bits;

	if (!type.width)
		return value;
	bits = (uint64_t)value << unused_bits;
	if (type.is_signed)
		return (int64_t)bits >> unused_bits;
	return bits >> unused_bits;
}

static inline bool ks_op_is_comparison(enum ks_op op)
{
	return op >= KS_OP_EQ && op <= KS_OP_NOT_REGEX;
}

/* The first row with this value, or NULL. */
const struct ks_table_row *ks_node_find_row(const struct ks_node *node, uint64_t value);

#endif
