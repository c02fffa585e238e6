#include "tgid_writer.h"
#include "pool.h"
#include "task_name.h"

struct ks_tgid_writer {
	const struct ks_header *header;
	struct ks_tgids *input, *output;
	struct ks_names *names; /* only to find the pids in a payload */
	bool may_differ; /* the output lacks an entry that has updated input */
	ks_entry_fn *emit;
	void *context;
};

struct ks_tgid_writer *ks_tgid_writer_new(struct ks_events *events, struct ks_header *header,
					  const struct ks_tgids *base, ks_entry_fn *emit,
					  void *context, struct ks_error *err)
{
	struct ks_tgid_writer *writer = KS_NEW(events, struct ks_tgid_writer, 1);

	for (size_t m = 0; m < header->n_machines; m++)
		if (ks_task_tgid_define(header, (uint16_t)m, err))
			return nullptr;
	*writer = (struct ks_tgid_writer){ .header = header,
					   .input = ks_tgids_new(events),
					   .output = ks_tgids_new(events),
					   .names = ks_names_new(events),
					   .may_differ = base != nullptr,
					   .emit = emit,
					   .context = context };
	if (base)
		ks_tgids_set_base(writer->input, base);
	return writer;
}

void ks_tgid_writer_skip(struct ks_tgid_writer *writer, const struct ks_matrix *matrix,
			 uint32_t first, uint32_t end)
{
	writer->may_differ |= ks_tgids_apply_rows(writer->input, matrix, first, end);
}

/* Emits a ks/task_tgid at the time, stream and CPU of entry, unless the output has the tgid. */
static int emit_tgid(struct ks_tgid_writer *writer, const struct ks_entry *entry, int32_t pid,
		     struct ks_error *err)
{
	uint16_t machine = writer->header->streams[entry->stream].machine;
	int32_t tgid = ks_tgids_get(writer->input, machine, pid);
	uint8_t payload[KS_TASK_TGID_SIZE];
	struct ks_entry statement;

	if (G_LIKELY(tgid == ks_tgids_get(writer->output, machine, pid)))
		return 0;
	statement = ks_task_tgid_make(entry, (struct ks_tgid){ pid, tgid }, payload);
	ks_tgids_update(writer->output, &statement);
	return writer->emit(writer->context, &statement, err);
}

int ks_tgid_writer_prepare_entry(struct ks_tgid_writer *writer, const struct ks_entry *entry,
				 struct ks_error *err)
{
	/* The input's own statements are not copied. */
	if (ks_event_is_task_attribute(entry->event)) {
		writer->may_differ |= ks_tgids_update(writer->input, entry) != 0;
		return 0;
	}
	if (writer->may_differ) {
		struct ks_stated_name stated[KS_MAX_STATED_NAMES];
		/* A later stage derives intervals for the tasks in the payload. */
		unsigned int count = ks_names_read(writer->names, entry, stated);

		if (emit_tgid(writer, entry, entry->pid, err) ||
		    (!(entry->visible & KS_UNTOUCHED) &&
		     emit_tgid(writer, entry, ks_entry_get_recorded_pid(writer->header, entry),
			       err)))
			return -1;
		for (unsigned int i = 0; i < count; i++)
			if (emit_tgid(writer, entry, stated[i].pid, err))
				return -1;
	}
	if (ks_tgids_update(writer->input, entry))
		ks_tgids_update(writer->output, entry);
	return 0;
}
