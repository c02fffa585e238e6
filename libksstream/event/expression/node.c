#include "node.h"

void *ks_arena_copy(GPtrArray *arena, const void *data, size_t size)
{
	void *copy = g_memdup2(data, size);

	g_ptr_array_add(arena, copy);
	return copy;
}

struct ks_node *ks_node_new(GPtrArray *arena, struct ks_node node)
{
	node.is_text = node.op >= KS_OP_LITERAL;
	for (size_t i = 0; i < G_N_ELEMENTS(node.operands) && node.operands[i]; i++) {
		node.height = MAX(node.height, node.operands[i]->height + 1);
		node.is_text |= node.op == KS_OP_CHOICE && node.operands[i]->is_text;
	}
	return ks_arena_copy(arena, &node, sizeof(node));
}

struct ks_node *ks_node_new_constant(GPtrArray *arena, ks_number value, struct ks_type type)
{
	return ks_node_new(arena,
			   (struct ks_node){ .op = KS_OP_CONSTANT, .number = value, .type = type });
}

const struct ks_table_row *ks_node_find_row(const struct ks_node *node, uint64_t value)
{
	for (size_t i = 0; i < node->row_count; i++)
		if (node->table[i].value == value)
			return &node->table[i];
	return NULL;
}
