#include "format_builder.h"

static const struct {
	const char *declaration;
	bool is_signed;
	const char *conversion;
	const char *accessor; /* the macro that yields the value; NULL for REC->name */
} types[] = {
	[KS_U8] = { "u8", false, "%u", NULL },
	[KS_S32] = { "int", true, "%d", NULL },
	[KS_U32] = { "u32", false, "%u", NULL },
	[KS_S64] = { "s64", true, "%lld", NULL },
	[KS_U64] = { "u64", false, "%llu", NULL },
	[KS_STRING] = { "__data_loc char[]", false, "%s", "__get_str" },
	[KS_U8_ARRAY] = { "__data_loc u8[]", false, "%s", "__get_dynamic_array" },
	[KS_S64_ARRAY] = { "__data_loc s64[]", true, "[%s]", "__get_dynamic_array" },
	[KS_U64_ARRAY] = { "__data_loc u64[]", false, "[%s]", "__get_dynamic_array" },
	[KS_INLINE_STRING] = { "char", false, "%s", NULL },
	[KS_INLINE_BYTES] = { "u8", false, "%s", NULL },
	[KS_INLINE_U64_ARRAY] = { "u64", false, "%s", NULL },
};

static void append_fields(GString *text, const struct ks_field_spec *field)
{
	for (uint32_t offset = KS_COMMON_SIZE; field->name; field++) {
		uint32_t size = ks_field_spec_get_size(field);

		g_string_append_printf(text, "\tfield:%s %s", types[field->type].declaration,
				       field->name);
		/* The precision leaves the brackets empty for size 0. */
		if (field->type >= KS_INLINE_STRING)
			g_string_append_printf(text, "[%.0u]", size);
		g_string_append_printf(text, ";\toffset:%u;\tsize:%u;\tsigned:%d;\n", offset, size,
				       types[field->type].is_signed);
		offset += size;
	}
}

static void append_print_format(GString *text, const struct ks_field_spec *fields)
{
	g_autoptr(GString) arguments = g_string_new(NULL);

	g_string_append_c(text, '"');
	for (const struct ks_field_spec *field = fields; field->name; field++) {
		const char *accessor = types[field->type].accessor;

		if (field != fields)
			g_string_append_c(text, ' ');
		if (field->print)
			g_string_append(text, field->print);
		else
			g_string_append_printf(text, "%s=%s", field->name,
					       types[field->type].conversion);
		if (field->arguments)
			g_string_append_printf(arguments, ", %s", field->arguments);
		else if (accessor)
			g_string_append_printf(arguments, ", %s(%s)", accessor, field->name);
		else
			g_string_append_printf(arguments, ", REC->%s", field->name);
	}
	g_string_append_printf(text, "\"%s", arguments->str);
}

char *ks_format_build_text(const struct ks_format_spec *spec, int32_t id)
{
	g_autofree char *name = g_strcanon(g_strdup(spec->name), KS_IDENTIFIER_CHARACTERS, '_');
	GString *text = g_string_new(NULL);

	g_string_printf(
		text,
		"name: %s\nID: %d\nformat:\n"
		"\tfield:unsigned short common_type;\toffset:0;\tsize:2;\tsigned:0;\n"
		"\tfield:unsigned char common_flags;\toffset:2;\tsize:1;\tsigned:0;\n"
		"\tfield:unsigned char common_preempt_count;\toffset:3;\tsize:1;\tsigned:0;\n"
		"\tfield:int common_pid;\toffset:4;\tsize:4;\tsigned:1;\n\n",
		name, ABS(id));
	append_fields(text, spec->fields);
	g_string_append(text, "\nprint fmt: ");
	if (spec->print)
		g_string_append(text, spec->print);
	else
		append_print_format(text, spec->fields);
	return g_string_free(g_string_append_c(text, '\n'), FALSE);
}

int ks_format_define(struct ks_header *header, uint16_t machine, int32_t id,
		     const struct ks_format_spec *spec, struct ks_error *err)
{
	g_autofree char *text = ks_format_build_text(spec, id);
	struct ks_format format = {
		.id = id, .system = (char *)spec->system, .name = (char *)spec->name, .text = text
	};

	return ks_header_add_format(header, machine, &format, err);
}
