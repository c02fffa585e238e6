#include "symbolic.h"
#include "expression/c_syntax.h"

bool ks_symbolic_constant(const char **text, int64_t *value)
{
	g_autoptr(GPtrArray) arena = g_ptr_array_new_with_free_func(g_free);
	struct ks_error err;
	struct ks_c_parser parser = ks_c_parser_init(*text, sizeof(int64_t), arena, &err);
	const struct ks_node *node = ks_parse_binary(&parser.base, KS_PRECEDENCE_BIT_OR);

	if (!node || node->op != KS_OP_CONSTANT || node->number == KS_UNKNOWN)
		return false;
	*text = parser.base.cursor;
	*value = (int64_t)node->number;
	return true;
}

char *ks_symbolic_name(const char *format, unsigned int table, int64_t value)
{
	g_autoptr(GPtrArray) arena = g_ptr_array_new_with_free_func(g_free);
	const struct ks_table_row *row;
	struct ks_node symbolic = {};
	struct ks_c_parser parser;
	struct ks_error err;

	for (unsigned int i = 0; format && i <= table; i++) {
		format = strstr(format, "__print_symbolic");
		format = format ? strchr(format, '{') : NULL;
	}
	if (!format)
		return NULL;
	parser = ks_c_parser_init(format, sizeof(int64_t), arena, &err);
	ks_c_parse_table(&parser, &symbolic, sizeof(int64_t));
	row = ks_node_find_row(&symbolic, (uint64_t)value);
	return row ? g_strdup(row->name) : NULL;
}
