/* CSV with a column for each field of --fields. */
#include "dumper.h"
#include "event/pool.h"
#include "select/name_lookup.h"

static bool has_value_names(struct ks_events *events, const char *name)
{
	struct ks_event_iterator iterator = { .events = events, .field = name };

	for (const struct ks_event *event; (event = ks_event_iterator_next(&iterator));) {
		const struct ks_field *field = ks_event_find_field(event, name);

		if (field && ks_value_namer_new(events, event, field))
			return true;
	}
	return false;
}

/* Appends a heading. It differs from earlier ones in more than case, which SQL ignores. */
static void print_unique_heading(GHashTable *headings, const char *name, const char *suffix)
{
	g_autoptr(GString) heading = g_string_new(name);

	g_string_append(heading, suffix);
	while (!g_hash_table_add(headings, g_ascii_strdown(heading->str, -1)))
		g_string_prepend(heading, "field_");
	cli_advance(text_csv(PUT(cli_reserve(TEXT_MAX_SIZE(heading->len) + 1), ","), heading->str,
			     heading->len));
}

static void print_heading(struct dumper *dumper)
{
	g_autoptr(GHashTable) headings = g_hash_table_new_full(g_str_hash, g_str_equal, g_free,
							       nullptr);
	g_auto(GStrv) entry_headings = g_strsplit(ENTRY_HEADINGS, ",", -1);
	const GPtrArray *names = dumper->field_names;

	for (char **heading = entry_headings; *heading; heading++)
		g_hash_table_add(headings, g_strdup(*heading));
	cli_printf(ENTRY_HEADINGS);
	dumper->has_name_columns = KS_NEW(dumper->events, bool, names->len);
	for (guint i = 0; i < names->len; i++) {
		print_unique_heading(headings, names->pdata[i], "");
		dumper->has_name_columns[i] = has_value_names(dumper->events, names->pdata[i]);
		if (dumper->has_name_columns[i])
			print_unique_heading(headings, names->pdata[i], "_name");
	}
	cli_printf("\n");
}

/* A value that lies outside the payload is left empty. */
static char *put_value(char *to, const struct event_text *text, const struct ks_field *field,
		       const struct ks_entry *entry)
{
	struct ks_bytes bytes;
	int64_t value;

	if (ks_field_read_number(field, entry, &value))
		return text_field_number(to, field, value);
	if (!field || field->kind == KS_FIELD_NUMBER || !ks_field_read_bytes(field, entry, &bytes))
		return to;
	to = reserve_text(to, text, bytes.size);
	if (field->kind == KS_FIELD_STRING)
		return text_csv(to, bytes.data, bytes.size);
	return PUT(ks_write_array(PUT(to, "\""), field, bytes), "\"");
}

static void print_entry(struct dumper *dumper, const struct event_text *text,
			const struct ks_entry *entry, struct ks_bytes comm)
{
	char *to = start_csv_row(text, entry, comm);

	for (size_t i = 0; i < text->field_count; i++) {
		struct ks_bytes name;

		to = put_value(PUT(to, ","), text, text->fields[i].field, entry);
		if (!dumper->has_name_columns[i])
			continue;
		to = PUT(to, ",");
		if (get_value_name(dumper, &text->fields[i], entry, &name))
			to = text_csv(reserve_text(to, text, name.size), name.data, name.size);
	}
	cli_advance(PUT(to, "\n"));
}

const struct output_format columns_format = {
	.has_columns = true,
	.start = print_heading,
	.put_label = put_csv_label,
	.print_entry = print_entry,
};
