/* One row per entry. Events differ in their fields, so these share the last cell. */
#include "dumper.h"

static void print_heading(struct dumper *)
{
	cli_printf(ENTRY_HEADINGS ",fields\n");
}

static char *put_key(char *to, const char *name, bool is_first)
{
	return PUT(stpcpy(is_first ? to : PUT(to, " "), name), "=");
}

char *put_csv_label(char *to, const struct ks_event *event)
{
	to = text_csv(PUT(to, ","), event->system, strlen(event->system));
	return text_csv(PUT(to, ","), event->name, strlen(event->name));
}

static bool is_before_formula(const char *from, const char *end)
{
	return *from == ';' && text_starts_formula(from + 1, end);
}

/*
 * One ASCII word is not quoted. Anything else is a JSON string, so that the cell can be split
 * again. A semicolon before a formula is escaped, since some spreadsheets start a cell there.
 */
static char *put_string(char *to, struct ks_bytes text, GString *scratch)
{
	const char *word = (const char *)text.data;
	const char *end;
	size_t i = 0;

	for (; i < text.size && g_ascii_isgraph(word[i]) && word[i] != '"' &&
	       !is_before_formula(word + i, word + text.size);
	     i++)
		to[i] = word[i];
	if (i == text.size && i)
		return to + i;
	g_string_set_size(scratch, TEXT_MAX_SIZE(text.size));
	end = text_json(scratch->str, text.data, text.size);
	for (const char *from = scratch->str; from < end; from++) {
		if (*from == '"')
			*to++ = '"';
		if (is_before_formula(from, end))
			to = PUT(to, "\\u003b");
		else
			*to++ = *from;
	}
	return to;
}

char *start_csv_row(const struct event_text *text, const struct ks_entry *entry,
		    struct ks_bytes comm)
{
	char *to = cli_reserve(text->max_fixed_size + TEXT_MAX_SIZE(comm.size));

	to = text_int(to, entry->ts);
	to = text_uint(PUT(to, ","), entry->stream);
	to = text_uint(PUT(to, ","), entry->cpu);
	to = text_int(PUT(to, ","), entry->pid);
	to = text_csv(PUT(to, ","), comm.data, comm.size);
	return mempcpy(to, text->label.data, text->label.size);
}

/* A pair FIELD_name for each value that has a name. */
static char *put_value_names(char *to, struct dumper *dumper, const struct event_text *text,
			     const struct ks_entry *entry)
{
	for (size_t i = 0; i < text->field_count; i++) {
		struct ks_bytes name;

		if (!get_value_name(dumper, &text->fields[i], entry, &name))
			continue;
		to = stpcpy(PUT(reserve_text(to, text, name.size), " "),
			    text->fields[i].field->name);
		to = put_string(PUT(to, "_name="), name, dumper->scratch);
	}
	return to;
}

static void print_entry(struct dumper *dumper, const struct event_text *text,
			const struct ks_entry *entry, struct ks_bytes comm)
{
	char *to = PUT(start_csv_row(text, entry, comm), ",\"");
	struct ks_bytes bytes;

	/* A value that lies outside the payload is left empty. */
	for (size_t i = 0; i < text->field_count; i++) {
		const struct ks_field *field = text->fields[i].field;
		int64_t value;

		to = mempcpy(to, text->fields[i].key.data, text->fields[i].key.size);
		if (ks_field_read_number(field, entry, &value)) {
			to = text_field_number(to, field, value);
		} else if (field->kind != KS_FIELD_NUMBER &&
			   ks_field_read_bytes(field, entry, &bytes)) {
			to = reserve_text(to, text, bytes.size);
			to = field->kind == KS_FIELD_STRING ?
				     put_string(to, bytes, dumper->scratch) :
				     ks_write_array(to, field, bytes);
		}
	}
	if (text->has_namers)
		to = put_value_names(to, dumper, text, entry);
	if (text->may_have_printk && ks_printer_format_printk(dumper->printer, entry, &bytes))
		to = put_string(PUT(reserve_text(to, text, bytes.size), " printk="), bytes,
				dumper->scratch);
	if (text->event->format_error)
		to = put_payload_hex(PUT(reserve_text(to, text, entry->size), "raw="), entry);
	cli_advance(PUT(to, "\"\n"));
}

const struct output_format csv_format = {
	.start = print_heading,
	.put_label = put_csv_label,
	.put_key = put_key,
	.print_entry = print_entry,
};
