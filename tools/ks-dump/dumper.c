#include "dumper.h"
#include "event/classifier.h"
#include "event/layout.h"

/* Bounds a line's punctuation, and its keys and numbers other than those of fields. */
constexpr size_t MAX_LINE_OVERHEAD = 16 * TEXT_NUMBER_SIZE;

/* Copies the scratch buffer up to end. */
static struct ks_bytes store_scratch(struct dumper *dumper, const char *end)
{
	const char *start = dumper->scratch->str;

	return (struct ks_bytes){ (uint8_t *)g_string_chunk_insert_len(dumper->strings, start,
								       end - start),
				  (size_t)(end - start) };
}

static void add_field_text(struct dumper *dumper, struct event_text *text,
			   const struct ks_field *field)
{
	struct field_text *added = &text->fields[text->field_count++];

	added->field = field;
	text->max_fixed_size += dumper->format->has_columns ? TEXT_NUMBER_SIZE : 0;
	if (!field)
		return;
	if (dumper->format->put_key)
		added->key = store_scratch(dumper, dumper->format->put_key(dumper->scratch->str,
									   field->name,
									   added == text->fields));
	added->namer = ks_value_namer_new(dumper->events, text->event, field);
	text->has_namers |= !!added->namer;
}

static void *make_event_text(void *context, const struct ks_event *event)
{
	struct dumper *dumper = context;
	const struct output_format *format = dumper->format;
	const GPtrArray *names = dumper->field_names;
	size_t max_count = names ? names->len : event->n_fields;
	struct event_text *text = g_malloc0(sizeof(*text) + max_count * sizeof(*text->fields));
	char *scratch = g_string_set_size(
				dumper->scratch,
				MAX_LINE_OVERHEAD + KS_MAX_FIELD_NAME +
					TEXT_MAX_SIZE(strlen(event->system) + strlen(event->name)))
				->str;

	text->event = event;
	text->label = store_scratch(dumper, format->put_label(scratch, event));
	text->may_have_printk = !strcmp(event->system, "ftrace");
	text->max_fixed_size = MAX_LINE_OVERHEAD + text->label.size;
	for (size_t i = 0; format->put_key && i < event->n_fields; i++)
		text->max_fixed_size += strlen(event->fields[i].name) + TEXT_NUMBER_SIZE;
	for (size_t i = 0; (format->put_key || format->has_columns) && i < max_count; i++) {
		const struct ks_field *field = names ? ks_event_find_field(event, names->pdata[i]) :
						       &event->fields[i];

		if (format->has_columns || (field && !field->common))
			add_field_text(dumper, text, field);
	}
	return text;
}

struct dumper *dumper_new(const struct output_format *format, struct ks_events *events,
			  struct ks_symbols *symbols, const GPtrArray *field_names)
{
	struct dumper *dumper = KS_NEW(events, struct dumper, 1);

	dumper->format = format;
	dumper->header = ks_events_get_header(events);
	dumper->events = events;
	dumper->symbols = symbols;
	dumper->field_names = field_names;
	dumper->event_texts = ks_classifier_new(events, make_event_text, dumper);
	dumper->names = ks_names_new(events);
	dumper->printer = ks_printer_new(events, symbols);
	dumper->strings = KS_OWN(events, g_string_chunk_new(4096));
	dumper->scratch = KS_OWN(events, g_string_new(NULL));
	if (format->start)
		format->start(dumper);
	return dumper;
}

static const char *get_saved_name(struct dumper *dumper, uint16_t machine, int32_t pid)
{
	uint64_t key = ks_cache_make_key(machine, pid);

	return ks_cache_get(&dumper->saved_names, key) ?:
		       ks_cache_put(&dumper->saved_names, key,
				    (void *)ks_machine_get_saved_name(
					    &dumper->header->machines[machine], pid));
}

void dumper_print_matrix(struct dumper *dumper, const struct ks_matrix *matrix)
{
	const struct output_format *format = dumper->format;

	for (uint32_t i = 0; i < matrix->count; i++) {
		struct ks_entry entry = ks_matrix_get_entry(matrix, i);
		bool shows_saved_name = format->shows_saved_name &&
					(entry.event >= 0 || ks_event_is_mark(entry.event));
		const struct event_text *text;
		const char *comm;

		if (!shows_saved_name)
			ks_names_update(dumper->names, &entry);
		if (ks_event_is_task_attribute(entry.event) ||
		    (!(entry.visible & KS_VISIBLE_TEXT) && !format->shows_hidden))
			continue;
		text = ks_classifier_get(dumper->event_texts, entry.stream, entry.event);
		comm = shows_saved_name ?
			       get_saved_name(dumper, text->event->machine, entry.pid) :
			       ks_names_get(dumper->names, text->event->machine, entry.pid);
		format->print_entry(dumper, text, &entry, ks_bytes_from_string(comm));
	}
}

char *put_payload_hex(char *to, const struct ks_entry *entry)
{
	static const char digits[] = "0123456789abcdef";

	for (size_t i = 0; i < entry->size; i++) {
		*to++ = digits[entry->data[i] >> 4];
		*to++ = digits[entry->data[i] & 0xf];
	}
	return to;
}
