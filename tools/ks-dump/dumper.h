/* Prints entries in one of the output formats. Functions with a "to" follow cli/text.h. */
#ifndef DUMP_DUMPER_H
#define DUMP_DUMPER_H

#include <ksstream/names.h>

#include "cli/output.h"
#include "cli/text.h"
#include "event/cache.h"
#include "event/print/printer.h"
#include "event/value_name.h"

/* Writes a string literal. */
#define PUT(to, literal) ((char *)mempcpy((to), "" literal, sizeof(literal) - 1))

/* What the lines of one event have in common. */
struct event_text {
	const struct ks_event *event;
	struct ks_bytes label; /* from put_label() */
	bool may_have_printk;
	bool has_namers;
	size_t max_fixed_size; /* of a line, without its strings and arrays */
	size_t field_count;
	struct field_text {
		const struct ks_field *field; /* with has_columns, NULL if the event lacks it */
		struct ks_bytes key; /* from put_key() */
		struct ks_value_namer *namer; /* NULL unless its numbers have names */
	} fields[];
};

struct dumper {
	const struct output_format *format;
	const struct ks_header *header;
	struct ks_events *events;
	struct ks_classifier *event_texts;
	struct ks_names *names;
	struct ks_printer *printer;
	struct ks_symbols *symbols;
	const GPtrArray *field_names; /* of --fields, or NULL for all */
	bool *has_name_columns; /* by index in field_names */
	GStringChunk *strings; /* the labels and keys */
	GString *scratch;
	char **stream_prefixes; /* for text */
	struct ks_cache saved_names;
};

struct output_format {
	bool shows_hidden;
	bool has_columns; /* an event_text has one element for each of field_names */
	bool shows_saved_name; /* as trace-cmd does, and not the name at the entry's time */
	/* Called before the first entry. May be NULL. */
	void (*start)(struct dumper *dumper);
	/* Writes the event's name with its punctuation. */
	char *(*put_label)(char *to, const struct ks_event *event);
	/* Writes what precedes a field's value. May be NULL. */
	char *(*put_key)(char *to, const char *name, bool is_first);
	void (*print_entry)(struct dumper *dumper, const struct event_text *text,
			    const struct ks_entry *entry, struct ks_bytes comm);
};

extern const struct output_format text_format, csv_format, columns_format, jsonl_format;

/* field_names must outlive the result. */
struct dumper *dumper_new(const struct output_format *format, struct ks_events *events,
			  struct ks_symbols *symbols, const GPtrArray *field_names);
void dumper_print_matrix(struct dumper *dumper, const struct ks_matrix *matrix);

/* Commits the output up to "to". Reserves space for size bytes escaped, and the line's fixed part.
 */
static inline char *reserve_text(const char *to, const struct event_text *text, size_t size)
{
	cli_advance(to);
	return cli_reserve(text->max_fixed_size + TEXT_MAX_SIZE(size));
}

/* The name of an enumerator or kernel address. It lasts until the next call for this field. */
static inline bool get_value_name(const struct dumper *dumper, const struct field_text *field,
				  const struct ks_entry *entry, struct ks_bytes *name)
{
	return field->namer && ks_value_namer_get_name(field->namer, entry, dumper->symbols, name);
}

/* Both forms of CSV start each row with these columns. */
#define ENTRY_HEADINGS "ts,stream,cpu,pid,comm,system,event"
char *put_csv_label(char *to, const struct ks_event *event);
char *start_csv_row(const struct event_text *text, const struct ks_entry *entry,
		    struct ks_bytes comm);

/* Writes the payload as two hexadecimal digits per byte. */
char *put_payload_hex(char *to, const struct ks_entry *entry);

#endif
