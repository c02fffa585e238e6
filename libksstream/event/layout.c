#include <stdlib.h>

#include "layout.h"

/*
 * libtraceevent's parser crashes and leaks on damaged field lines, so a line
 * must match this pattern, whose groups then give the whole declaration. The
 * bracket of a fixed array may hold an expression.
 */
static const char field_pattern[] =
	"^\\s*field(?: special)?:\\s*"
	"((?:[A-Za-z_]\\w*+[ *]++)*[A-Za-z_]\\w*+(?: ?\\[\\][ *]*+|[ *]++))"
	"([A-Za-z_]\\w*+)"
	"((?:\\[[^;]*\\])?);"
	"\\s*offset:(\\d{1,7});\\s*size:(\\d{1,7});"
	"(?:\\s*signed:([01]);)?\\s*$";

enum part { TYPE = 1, NAME, BRACKET, OFFSET, SIZE, SIGNED };

static const GRegex *get_field_regex(void)
{
	static GRegex *regex;

	if (g_once_init_enter(&regex))
		g_once_init_leave(&regex, g_regex_new(field_pattern, G_REGEX_RAW, 0, NULL));
	return regex;
}

/* Kernels built with BTF leave such tags in the types of system calls' arguments. */
static void erase_attributes(char *line)
{
	char *start;
	char *end;

	while ((start = strstr(line, "__attribute__((")) && (end = strstr(start, "))")))
		memset(start, ' ', (size_t)(end - start) + strspn(end, ")"));
}

/* The parts by enum part, of which SIGNED may be NULL. NULL if the line is damaged. */
static char **split_field(char *line)
{
	g_autoptr(GMatchInfo) match = NULL;

	if (strlen(line) > KS_MAX_FIELD_NAME)
		return NULL;
	erase_attributes(line);
	return g_regex_match(get_field_regex(), line, 0, &match) ? g_match_info_fetch_all(match) :
								   NULL;
}

static bool is_width(unsigned long size)
{
	return size == 1 || size == 2 || size == 4 || size == 8;
}

/* Arrays of u8 and unsigned char hold addresses and raw data, as does trace_marker_raw's. */
static bool is_string_type(const struct ks_event *event, const char *type)
{
	return strstr(type, "char") && !strstr(type, "unsigned") && !strchr(type, '*') &&
	       strcmp(event->name, "raw_data") != 0;
}

/* Where no length is declared, as in a kprobe's "u64 arg[]", only the type tells the width. */
static uint8_t get_element_width(const struct ks_field *field, const char *bracket,
				 uint8_t long_size)
{
	static const struct {
		const char *suffix;
		uint8_t width; /* 0 for a long */
	} types[] = { { "16", 2 }, { "short", 2 },     { "32", 4 },   { "int", 4 }, { "pid_t", 4 },
		      { "64", 8 }, { "long long", 8 }, { "long", 0 }, { "*", 0 } };
	g_autofree char *type = g_strchomp(g_strndup(field->type, strcspn(field->type, "[")));
	char *end = NULL;
	unsigned long length = *bracket ? strtoul(bracket + 1, &end, 10) : 0;

	if (length && !strcmp(end, "]") && is_width(field->size / length))
		return (uint8_t)(field->size / length);
	for (size_t i = 0; i < G_N_ELEMENTS(types); i++)
		if (g_str_has_suffix(type, types[i].suffix))
			return types[i].width ? types[i].width : long_size;
	return 1;
}

static void set_field_kind(struct ks_field *field, const struct ks_event *event,
			   const char *bracket, uint8_t long_size)
{
	bool relative = g_str_has_prefix(field->type, "__rel_loc");
	bool dynamic = relative || g_str_has_prefix(field->type, "__data_loc");
	bool array = dynamic || *bracket || strchr(field->type, '[') || !field->size;

	if (!array && is_width(field->size)) {
		field->width = (uint8_t)field->size;
		return;
	}
	if (dynamic && field->size == sizeof(uint32_t))
		field->location = relative ? KS_LOCATION_REL_LOC : KS_LOCATION_DATA_LOC;
	else if (!field->size)
		field->location = KS_LOCATION_TAIL;
	field->kind = array && is_string_type(event, field->type) ? KS_FIELD_STRING :
								    KS_FIELD_ARRAY;
	field->width = field->kind == KS_FIELD_ARRAY && array ?
			       get_element_width(field, bracket, long_size) :
			       1;
	/* Stack traces are declared with eight frames, and run to the payload's end. */
	if (!strcmp(event->name, "kernel_stack") && !strcmp(field->name, "caller"))
		field->location = KS_LOCATION_TAIL;
}

static bool add_field(struct ks_event *event, char *line, const struct ks_machine *machine,
		      GStringChunk *texts)
{
	g_auto(GStrv) parts = split_field(line);
	bool in_common = !event->n_fields || event->fields[event->n_fields - 1].common;
	struct ks_field *field;

	if (!parts)
		return false;
	field = KS_APPEND(event->fields, event->n_fields);
	*field = (struct ks_field){
		.name = g_string_chunk_insert_const(texts, parts[NAME]),
		.type = g_string_chunk_insert_const(texts, g_strchomp(parts[TYPE])),
		.offset = (uint32_t)strtoul(parts[OFFSET], NULL, 10),
		.size = (uint32_t)strtoul(parts[SIZE], NULL, 10),
		.is_signed = !g_strcmp0(parts[SIGNED], "1"),
		.big_endian = event->id >= 0 && machine->big_endian,
		.common = in_common && g_str_has_prefix(parts[NAME], "common_"),
	};
	set_field_kind(field, event, parts[BRACKET], ks_get_long_size(machine));
	return true;
}

static bool add_fields(struct ks_event *event, const struct ks_machine *machine,
		       GStringChunk *texts)
{
	const char *start = strstr(event->text, "format:\n");
	const char *end = start ? strstr(start, "\nprint fmt:") : NULL;
	g_autofree char *body = NULL;
	g_auto(GStrv) lines = NULL;

	if (!start)
		return false;
	body = end ? g_strndup(start, (size_t)(end - start)) : g_strdup(start);
	lines = g_strsplit(body, "\n", KS_MAX_FIELDS + 1);
	for (char **line = lines + 1; *line; line++)
		if (**line && !add_field(event, *line, machine, texts))
			return false;
	return true;
}

void ks_layout_parse(struct ks_event *event, const struct ks_machine *machine, GStringChunk *texts)
{
	if (add_fields(event, machine, texts))
		return;
	event->n_fields = 0;
	event->format_error = "its format is damaged";
}
