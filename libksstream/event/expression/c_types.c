#include <errno.h>

#include "c_types.h"
#include "evaluate.h"

constexpr uint8_t WIDTH_OF_LONG = UINT8_MAX;

/* Each list starts and ends with a space. The "__" of __u32 and its like is left out. */
static const struct {
	const char *names;
	struct ks_type type;
} typedefs[] = {
	{ " u8 uint8_t void ", { .width = 1 } },
	{ " s8 int8_t ", { .width = 1, .is_signed = true } },
	{ " u16 uint16_t le16 be16 umode_t ", { .width = 2 } },
	{ " s16 int16_t ", { .width = 2, .is_signed = true } },
	{ " u32 uint32_t le32 be32 uint gfp_t fmode_t dev_t uid_t gid_t ", { .width = 4 } },
	{ " s32 int32_t pid_t kernel_rwf_t ", { .width = 4, .is_signed = true } },
	{ " u64 uint64_t le64 be64 sector_t ", { .width = 8 } },
	{ " s64 int64_t loff_t ktime_t time64_t ", { .width = 8, .is_signed = true } },
	{ " size_t uintptr_t ulong pgoff_t ", { .width = WIDTH_OF_LONG } },
	{ " ssize_t ptrdiff_t off_t ", { .width = WIDTH_OF_LONG, .is_signed = true } },
};

/* Applies a keyword or a known typedef to name. Returns false for any other word. */
static bool apply_type_word(struct ks_type_name *name, const char *word, bool *has_sign)
{
	g_autofree char *key = g_strconcat(" ", word + strspn(word, "_"), " ", NULL);
	struct ks_type *type = &name->base;

	name->is_bool |= !strcmp(word, "bool") || !strcmp(word, "_Bool");
	for (size_t i = 0; i < G_N_ELEMENTS(typedefs); i++) {
		if (name->is_bool || strstr(typedefs[i].names, key)) {
			*type = typedefs[i].type;
			return true;
		}
	}
	if (!strstr(" signed unsigned char short int long ", key))
		return strstr(" const volatile struct union enum ", key);
	if (g_str_has_suffix(word, "signed")) {
		*has_sign = true;
		type->is_signed = *word == 's';
	} else if (!*has_sign) {
		/* The kernel is built with -funsigned-char. */
		type->is_signed = strcmp(word, "char") != 0;
	}
	if (!strcmp(word, "long"))
		type->width = type->width == WIDTH_OF_LONG ? sizeof(int64_t) : WIDTH_OF_LONG;
	else if (!strcmp(word, "char") || !strcmp(word, "short"))
		type->width = *word == 'c' ? 1 : 2;
	else if (!type->width)
		type->width = sizeof(int32_t);
	return true;
}

bool ks_c_parse_type_name(struct ks_parser *parser, uint8_t long_size, struct ks_type_name *name)
{
	bool has_sign = false;
	bool has_word = false;

	*name = (struct ks_type_name){};
	while (g_ascii_isalpha(ks_parser_peek(parser)) || *parser->cursor == '_') {
		g_autofree char *word = ks_parser_read_word(parser, "");

		name->is_certain |= apply_type_word(name, word, &has_sign);
		has_word = true;
	}
	while (has_word && ks_parser_accept(parser, "*"))
		name->is_pointer = name->is_certain = true;
	if (name->base.width == WIDTH_OF_LONG)
		name->base.width = long_size;
	return has_word;
}

struct ks_node *ks_c_parse_integer(struct ks_parser *parser, uint8_t long_size)
{
	g_autofree char *word = ks_parser_read_word(parser, "");
	struct ks_type type = KS_TYPE_INT;
	bool is_unsigned = false;
	size_t long_count = 0;
	ks_number value;
	char *suffix;

	errno = 0;
	value = g_ascii_strtoull(word, &suffix, 0);
	if (errno || suffix[strspn(suffix, "uUlL")])
		return ks_parser_fail(parser, "invalid integer literal");
	for (; *suffix; suffix++) {
		is_unsigned |= g_ascii_tolower(*suffix) == 'u';
		long_count += g_ascii_tolower(*suffix) == 'l';
	}
	if (long_count)
		type.width = long_count == 1 ? long_size : sizeof(int64_t);
	/* Only an octal or hexadecimal literal becomes unsigned before it becomes wider. */
	if (value > (is_unsigned || *word == '0' ? UINT32_MAX : INT32_MAX))
		type.width = sizeof(int64_t);
	type.is_signed = !is_unsigned && ks_wrap_number(value, type) == value;
	return ks_node_new_constant(parser->arena, value, type);
}

/* The kernel's macros expand to long chains of constants, which are computed here, once. */
static struct ks_node *make_folded(struct ks_parser *parser, struct ks_node node)
{
	struct ks_evaluation evaluation = {};

	for (size_t i = 0; i < G_N_ELEMENTS(node.operands) && node.operands[i]; i++)
		if (node.operands[i]->op != KS_OP_CONSTANT)
			return ks_node_new(parser->arena, node);
	return ks_node_new_constant(parser->arena, ks_evaluate_number(&node, &evaluation),
				    node.type);
}

struct ks_node *ks_c_require_number(struct ks_parser *parser, struct ks_node *node)
{
	if (!node || !node->is_text)
		return node;
	if (node->op == KS_OP_BYTES)
		return ks_node_new_constant(parser->arena, KS_UNKNOWN, KS_TYPE_INT);
	return ks_parser_fail(parser, "text is used as a number");
}

struct ks_node *ks_c_convert(struct ks_parser *parser, struct ks_node *node, struct ks_type type)
{
	node = ks_c_require_number(parser, node);
	if (!node || (node->type.width == type.width && node->type.is_signed == type.is_signed &&
		      node->type.is_opaque_pointer == type.is_opaque_pointer))
		return node;
	return make_folded(parser, (struct ks_node){ .op = KS_OP_CONVERT,
						     .type = type,
						     .operands = { node } });
}

static struct ks_type promote_type(struct ks_type type)
{
	return type.width < sizeof(int32_t) ? KS_TYPE_INT : type;
}

/* C's "usual arithmetic conversions". */
static struct ks_type get_common_type(struct ks_type left, struct ks_type right)
{
	left = promote_type(left);
	right = promote_type(right);
	if (left.width != right.width)
		return left.width > right.width ? left : right;
	return left.is_signed ? right : left;
}

/* As ks_c_convert(), but adds no node where every value is preserved. */
static struct ks_node *convert_operand(struct ks_parser *parser, struct ks_node *node,
				       struct ks_type type)
{
	if (node->type.width < type.width && (type.is_signed || !node->type.is_signed))
		return node;
	return ks_c_convert(parser, node, type);
}

struct ks_node *ks_c_make_binary(struct ks_parser *parser, enum ks_op op, struct ks_node *left,
				 struct ks_node *right)
{
	struct ks_type type = KS_TYPE_INT;

	left = ks_c_require_number(parser, left);
	right = ks_c_require_number(parser, right);
	if (!left || !right)
		return NULL;
	if (op == KS_OP_SHIFT_LEFT || op == KS_OP_SHIFT_RIGHT) {
		type = promote_type(left->type);
	} else if (op != KS_OP_OR && op != KS_OP_AND) {
		type = get_common_type(left->type, right->type);
		if ((op == KS_OP_ADD || op == KS_OP_SUBTRACT) &&
		    (left->type.is_opaque_pointer || right->type.is_opaque_pointer))
			return ks_node_new_constant(parser->arena, KS_UNKNOWN, type);
		left = convert_operand(parser, left, type);
		right = convert_operand(parser, right, type);
	}
	return make_folded(parser, (struct ks_node){
					   .op = op,
					   .type = ks_op_is_comparison(op) ? KS_TYPE_INT : type,
					   .operands = { left, right },
				   });
}

struct ks_node *ks_c_make_choice(struct ks_parser *parser, struct ks_node *condition,
				 struct ks_node *if_true, struct ks_node *if_false)
{
	struct ks_node choice = { .op = KS_OP_CHOICE,
				  .operands = { condition, if_true, if_false } };

	if (!condition || !if_true || !if_false)
		return NULL;
	/* A string or an array is never a null pointer. */
	if (condition->is_text)
		return if_true;
	if (if_true->is_text || if_false->is_text)
		return ks_node_new(parser->arena, choice);
	choice.type = get_common_type(if_true->type, if_false->type);
	choice.operands[1] = convert_operand(parser, if_true, choice.type);
	choice.operands[2] = convert_operand(parser, if_false, choice.type);
	return make_folded(parser, choice);
}
