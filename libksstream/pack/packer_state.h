/* The state and functions that the parts of the packer share. */
#ifndef KS_PACKER_STATE_H
#define KS_PACKER_STATE_H

#include <ksstream/reader.h>

#include "event/kernel_events.h"
#include "event/name_writer.h"
#include "line.h"
#include "packer.h"
#include "spool.h"

/* What is counted: the template's entries, or the lines. */
enum source { SOURCE_TEMPLATE, SOURCE_LINES, SOURCE_COUNT };

/* An event of one machine, by name: inferred formats share a name, and change their ids. */
struct named_event {
	uint16_t machine;
	const char *system, *name;
	const char *key; /* in named_events */
	bool has_format; /* else its formats are inferred */
	int32_t id; /* if has_format */
	const struct ks_format_spec *standard; /* the kernel's layout, or NULL */
	GHashTable *value_kinds; /* for inference: a mask by field name */
	uint64_t counts[SOURCE_COUNT];
	GHashTable *waits; /* struct wait_counts by pid, if the event is a wait */
};

/* The fields that some lines of an event have. Each set gets a format of its own. */
struct field_set {
	struct named_event *event;
	int32_t id; /* set by ks_pack_define_formats() */
	size_t field_count;
	const char *names[]; /* in the order of its first line */
};

struct task {
	uint64_t key;
	uint16_t machine;
	int32_t pid;
	const char *first_name, *latest_name; /* NULL until a line gives one */
	bool has_wait_lines;
};

struct ks_packer {
	const char *name;
	struct ks_header *header; /* the template's, if there is one */
	struct ks_events *events;
	size_t machine_count; /* when events was created */
	GStringChunk *strings; /* owns every string of the tables below, and their keys */
	GString *key; /* scratch buffer */

	GHashTable *named_events; /* by machine, system and name */
	GHashTable *aliases; /* the same events, by the keys of a line */
	GHashTable *tasks; /* a set of struct task */
	GPtrArray *field_sets;
	GHashTable *field_set_index; /* by event and sorted field names */

	struct ks_reader *template; /* may be NULL */
	GHashTable *template_names; /* a set of machine, pid and name */
	/* Only the streams' CPUs are set: as the template declares them, and as its entries span.
	 */
	struct ks_header *declared, *observed;

	struct ks_spool spool;
	struct ks_json_arena arena; /* of the current line */
	GString *serialised; /* its fields, for the spool */
	GByteArray *payload;
	struct tgid_changes *tgid_changes; /* NULL without a template */
	struct ks_name_writer *name_writer;
	struct ks_writer *writer;
};

static inline char *intern_string(struct ks_packer *packer, const char *text)
{
	return g_string_chunk_insert_const(packer->strings, text);
}

/* event_table.c */
struct named_event *ks_pack_get_format_event(struct ks_packer *packer, uint16_t machine,
					     const char *system, const char *name);
struct named_event *ks_pack_resolve_event(struct ks_packer *packer, uint16_t machine,
					  const struct ks_line *line, struct ks_error *err);
void ks_pack_free_event(void *data);

/* task_table.c */
struct task *ks_pack_get_task(struct ks_packer *packer, uint16_t machine, int32_t pid);
void ks_pack_name_task(struct ks_packer *packer, uint16_t machine, int32_t pid, const char *name);
void ks_pack_add_template_name(struct ks_packer *packer, uint16_t machine, int32_t pid,
			       const char *name);
void ks_pack_save_task_names(struct ks_packer *packer);

/* default_fields.c: adds the fields that a switch or wake-up omits, and notes its task names. */
[[nodiscard]] int ks_pack_add_default_fields(struct ks_packer *packer,
					     const struct named_event *event, struct ks_line *line,
					     struct ks_error *err);

/* inference.c */
struct field_set *ks_pack_infer_fields(struct ks_packer *packer, struct named_event *event,
				       struct ks_line *line, struct ks_error *err);
[[nodiscard]] int ks_pack_define_formats(struct ks_packer *packer, struct ks_error *err);

/* missing_entries.c */
void ks_pack_count_wait(struct ks_packer *packer, struct named_event *event, enum source source,
			const struct ks_entry *entry);
void ks_pack_record_missing_entries(struct ks_packer *packer, uint16_t machine_index);

/* template.c */
void ks_pack_finish_time_ranges(struct ks_packer *packer);
[[nodiscard]] int ks_pack_write_attachments(struct ks_packer *packer, struct ks_error *err);

/* Waits, sleeps and spans: a budget must not pass if some are missing. All count as waits here. */
static inline bool ks_pack_is_budgeted(const struct ks_event *event)
{
	return event->interval_kind == KS_INTERVAL_WAIT ||
	       event->interval_kind == KS_INTERVAL_SLEEP ||
	       event->interval_kind == KS_INTERVAL_SPAN;
}

/* tgid_changes.c */
void ks_pack_init_tgid_changes(struct ks_packer *packer);
/* Pass every entry of the template. */
void ks_pack_record_tgid_change(struct ks_packer *packer, const struct ks_entry *entry);
/* Adds the format of ks/task_tgid to the header, if a tgid changes in the template. */
[[nodiscard]] int ks_pack_create_tgid_writer(struct ks_packer *packer, ks_entry_fn *emit,
					     struct ks_error *err);
/* Writes the ks/task_tgid entries that must precede entry. */
[[nodiscard]] int ks_pack_write_tgids(struct ks_packer *packer, const struct ks_entry *entry,
				      struct ks_error *err);

#endif
