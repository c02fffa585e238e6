#include "name_writer.h"
#include "derived.h"
#include "event/task_name.h"
#include "pool.h"

struct ks_name_writer {
	const struct ks_header *header;
	struct ks_names *names;
	struct ks_time_range range;
	ks_entry_fn *emit;
	void *context;
	GByteArray *payload;
};

int ks_task_name_define(struct ks_header *header, uint16_t machine, struct ks_error *err)
{
	static const struct ks_field_spec fields[] = {
		{ KS_TASK_NAME_FIELD, KS_INLINE_STRING, .print = "%s" },
		{},
	};

	return ks_derived_define(header, machine, KS_EVENT_TASK_NAME, fields, err);
}

struct ks_name_writer *ks_name_writer_new(struct ks_events *events, struct ks_header *header,
					  struct ks_time_range range, ks_entry_fn *emit,
					  void *context, struct ks_error *err)
{
	struct ks_name_writer *writer;

	for (size_t m = 0; m < header->n_machines; m++)
		if (ks_task_name_define(header, (uint16_t)m, err))
			return NULL;
	writer = KS_NEW(events, struct ks_name_writer, 1);
	*writer = (struct ks_name_writer){ .header = header,
					   .names = ks_names_new(events),
					   .range = range,
					   .emit = emit,
					   .context = context,
					   .payload = KS_OWN(events, g_byte_array_new()) };
	return writer;
}

void ks_name_writer_skip(struct ks_name_writer *writer, const struct ks_matrix *matrix,
			 uint32_t first, uint32_t end)
{
	ks_names_apply_rows(writer->names, matrix, first, end);
}

static struct ks_task_name *find_task(struct ks_name_writer *writer, const struct ks_entry *entry,
				      int32_t pid)
{
	return ks_names_find(writer->names, writer->header->streams[entry->stream].machine, pid);
}

/* Emits a ks/task_name at the time, stream and CPU of entry, unless the output has the name. */
static int emit_name(struct ks_name_writer *writer, const struct ks_entry *entry, int32_t pid,
		     struct ks_error *err)
{
	struct ks_task_name *task = find_task(writer, entry, pid);
	GByteArray *payload = writer->payload;
	struct ks_entry name;

	if (G_LIKELY(task->written == task->text))
		return 0;
	task->written = task->text;
	ks_payload_encode_common(g_byte_array_set_size(payload, KS_COMMON_SIZE)->data,
				 KS_EVENT_TASK_NAME, pid);
	g_byte_array_append(payload, (const uint8_t *)task->text, (guint)strlen(task->text) + 1);
	name = *entry;
	name.pid = pid;
	name.event = KS_EVENT_TASK_NAME;
	name.visible = KS_VISIBLE_ALL & ~(KS_VISIBLE_TEXT | KS_VISIBLE_GRAPH | KS_VISIBLE_EVENT);
	name.data = payload->data;
	name.size = payload->len;
	return writer->emit(writer->context, &name, err);
}

int ks_name_writer_entry(struct ks_name_writer *writer, const struct ks_entry *entry,
			 struct ks_error *err)
{
	bool is_attribute = ks_event_is_task_attribute(entry->event);
	bool is_kept = !is_attribute && entry->ts >= writer->range.first &&
		       entry->ts <= writer->range.last;
	const struct ks_task_name *task = ks_names_apply_entry(writer->names, entry, is_kept);

	if (is_attribute)
		return 0;
	/* Runs and waits carry their own names. */
	if (is_kept && (entry->event >= 0 || ks_event_is_mark(entry->event) ||
			entry->event == KS_EVENT_CURRENT_TASK)) {
		if (!(entry->visible & KS_UNTOUCHED) &&
		    emit_name(writer, entry, ks_entry_get_recorded_pid(writer->header, entry), err))
			return -1;
		if (task->written != task->text && emit_name(writer, entry, entry->pid, err))
			return -1;
	}
	return writer->emit(writer->context, entry, err);
}

int ks_name_writer_named_entry(struct ks_name_writer *writer, const struct ks_entry *entry,
			       const char *name, struct ks_error *err)
{
	if (name && (entry->event >= 0 || ks_event_is_mark(entry->event)))
		ks_names_set(writer->names, find_task(writer, entry, entry->pid),
			     ks_bytes_from_string(name));
	return ks_name_writer_entry(writer, entry, err);
}
