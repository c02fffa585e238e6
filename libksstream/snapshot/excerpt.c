#include <zstd.h>

#include "event/derived.h"
#include "event/name_writer.h"
#include "event/pid_table.h"
#include "event/tgid_writer.h"
#include "excerpt.h"
#include "select/interval_clip.h"
#include "select/window.h"
#include "stream/schema.h"

/* Entries pass through name_writer, window and writer, in that order. */
struct excerpt {
	const struct ks_backlog *backlog;
	const struct ks_trigger *trigger;
	struct ks_machine_evidence *evidence;
	struct ks_pid_table *is_selected; /* 1 for the pids in evidence */
	struct ks_time_range range;
	struct ks_header *header;
	struct ks_events *events;
	GPtrArray *cpus; /* as backlog->cpus, at the current entry */
	struct ks_name_writer *name_writer;
	struct ks_window *window;
	struct ks_interval_clipper clipper;
	struct ks_tgid_writer *tgid_writer; /* NULL unless the input states tgids */
	struct ks_writer *writer;
	struct ks_error *err;
	int status; /* -1 once a write has failed */
};

static uint32_t count_earlier_entries(const struct ks_matrix *block, int64_t ts)
{
	uint32_t count = block->ts[block->count - 1] < ts ? block->count : 0;

	while (count < block->count && block->ts[count] < ts)
		count++;
	return count;
}

static void write_entry(void *context, const struct ks_entry *entry)
{
	struct excerpt *excerpt = context;

	if (!excerpt->status)
		excerpt->status = ks_writer_write_entry(excerpt->writer, entry, excerpt->err);
}

static int add_to_window(void *context, const struct ks_entry *entry, struct ks_error *)
{
	struct excerpt *excerpt = context;

	ks_window_add_entry(excerpt->window, entry);
	return excerpt->status;
}

/* Writes an entry of the range, after the tgids and names that it needs. */
static int write_with_attributes(struct excerpt *excerpt, const struct ks_entry *entry)
{
	if (excerpt->tgid_writer &&
	    ks_tgid_writer_prepare_entry(excerpt->tgid_writer, entry, excerpt->err))
		return -1;
	return ks_name_writer_entry(excerpt->name_writer, entry, excerpt->err);
}

/* Gives a task the name that it had before the backlog's first entry. */
static int restore_name(struct excerpt *excerpt, uint16_t stream, int32_t pid)
{
	uint16_t machine = excerpt->header->streams[stream].machine;
	/* The window drops this entry. */
	struct ks_entry entry = { .ts = INT64_MIN,
				  .pid = pid,
				  .event = KS_EVENT_CLOCK_HELD,
				  .stream = stream,
				  .visible = KS_VISIBLE_ALL };

	if (!excerpt->backlog->has_evicted)
		return 0;
	return ks_name_writer_named_entry(
		excerpt->name_writer, &entry,
		ks_names_find(excerpt->backlog->names, machine, pid)->text, excerpt->err);
}

/* For each task in the excerpt: notes whether it passes a filter, and restores its name. */
static int add_task(struct excerpt *excerpt, uint16_t stream, int32_t pid)
{
	uint16_t machine = excerpt->header->streams[stream].machine;

	if (ks_evidence_collector_selects_task(excerpt->backlog->evidence, machine, pid) &&
	    !ks_pid_table_get(excerpt->is_selected, machine, pid)) {
		ks_pid_table_set(excerpt->is_selected, machine, pid, 1);
		g_array_append_val(excerpt->evidence[machine].selected_pids, pid);
	}
	return restore_name(excerpt, stream, pid);
}

/* The first pass over the range: adds its tasks, and marks its symbols. */
static int scan_range(struct excerpt *excerpt, struct ks_symbols *symbols)
{
	for (const GList *link = excerpt->backlog->blocks.head; link; link = link->next) {
		const struct ks_matrix *block = link->data;

		for (uint32_t i = count_earlier_entries(block, excerpt->range.first);
		     i < block->count && block->ts[i] <= excerpt->range.last; i++) {
			struct ks_entry entry = ks_matrix_get_entry(block, i);
			const struct ks_event *event = ks_events_of(excerpt->backlog->events,
								    &entry);

			ks_symbols_mark_used(symbols, excerpt->header, &entry,
					     ks_event_get_address_alignment(event));
			if (add_task(excerpt, entry.stream, entry.pid) ||
			    add_task(excerpt, entry.stream,
				     ks_entry_get_recorded_pid(excerpt->header, &entry)))
				return -1;
		}
	}
	return 0;
}

static int write_symbols(struct excerpt *excerpt, struct ks_symbols *symbols, uint16_t machine,
			 const char *name)
{
	g_autofree char *text = ks_symbols_take_used(symbols, machine, name);
	size_t size = ZSTD_compressBound(strlen(text));
	g_autoptr(GByteArray) buffer = g_byte_array_sized_new((guint)size);
	uint8_t *frame = g_byte_array_set_size(buffer, (guint)size)->data;

	if (!*text)
		return 0;
	size = ZSTD_compress(frame, size, text, strlen(text), ZSTD_CLEVEL_DEFAULT);
	if (ZSTD_isError(size))
		return ks_fail(excerpt->err, "cannot compress %s: %s", name,
			       ZSTD_getErrorName(size));
	return ks_writer_write_attachment(excerpt->writer, machine, name,
					  (struct ks_bytes){ frame, size }, 0, excerpt->err);
}

static int visit_cpus(struct excerpt *excerpt,
		      int (*visit)(struct excerpt *, const struct ks_backlog_cpu *,
				   struct ks_entry))
{
	for (uint16_t stream = 0; stream < excerpt->cpus->len; stream++) {
		const GArray *states = excerpt->cpus->pdata[stream];

		for (uint16_t id = 0; id < states->len; id++) {
			const struct ks_backlog_cpu *cpu = ks_backlog_get_cpu(excerpt->cpus, stream,
									      id);

			if (visit(excerpt, cpu,
				  (struct ks_entry){ .ts = excerpt->range.first,
						     .pid = cpu->pid,
						     .stream = stream,
						     .cpu = id,
						     .visible = KS_VISIBLE_ALL }))
				return -1;
		}
	}
	return 0;
}

static bool has_current_task(const struct excerpt *excerpt, const struct ks_backlog_cpu *cpu,
			     const struct ks_entry *entry)
{
	const struct ks_header *input = ks_events_get_header(excerpt->backlog->events);
	uint16_t machine = input->streams[entry->stream].machine;
	struct ks_time_range range = ks_machine_get_time_range(input, machine);

	return cpu->has_switch && !cpu->is_in_gap &&
	       (ks_time_range_is_empty(range) || entry->ts <= range.last);
}

static int prepare_cpu(struct excerpt *excerpt, const struct ks_backlog_cpu *cpu,
		       struct ks_entry entry)
{
	if (!has_current_task(excerpt, cpu, &entry))
		return 0;
	ks_stream_extend_time_range(&excerpt->header->streams[entry.stream], entry.cpu,
				    (struct ks_time_range){ entry.ts, entry.ts });
	return add_task(excerpt, entry.stream, entry.pid);
}

static int write_cpu_state(struct excerpt *excerpt, const struct ks_backlog_cpu *cpu,
			   struct ks_entry entry)
{
	uint8_t payload[KS_MARK_SIZE];

	if (cpu->is_in_gap) {
		entry = ks_mark_make(KS_EVENT_LOST_BEGIN, &entry, 0, payload);
	} else if (has_current_task(excerpt, cpu, &entry)) {
		ks_payload_encode_common(payload, KS_EVENT_CURRENT_TASK, entry.pid);
		entry.event = KS_EVENT_CURRENT_TASK;
		entry.visible = KS_VISIBLE_ALL &
				~(KS_VISIBLE_TEXT | KS_VISIBLE_GRAPH | KS_VISIBLE_EVENT);
		entry.data = payload;
		entry.size = KS_COMMON_SIZE;
	} else {
		return 0;
	}
	return write_with_attributes(excerpt, &entry);
}

static int close_gap(struct excerpt *excerpt, const struct ks_backlog_cpu *cpu,
		     struct ks_entry entry)
{
	uint8_t payload[KS_MARK_SIZE];

	if (!cpu->is_in_gap)
		return 0;
	entry.ts = excerpt->range.last;
	entry = ks_mark_make(KS_EVENT_LOST, &entry, -1, payload);
	return add_to_window(excerpt, &entry, excerpt->err);
}

/* A live header has no spans, and says instead that every CPU is traced. */
static int prepare_header(struct excerpt *excerpt)
{
	struct ks_header *header = excerpt->header;

	for (size_t s = 0; s < header->n_streams; s++) {
		struct ks_stream *stream = &header->streams[s];
		struct ks_machine *machine = &header->machines[stream->machine];

		if (!machine->live)
			continue;
		machine->windowed = true;
		for (uint32_t cpu = 0; cpu < machine->cpu_count; cpu++)
			ks_stream_extend_time_range(stream, (uint16_t)cpu, excerpt->range);
	}
	for (uint16_t m = 0; m < header->n_machines; m++) {
		header->machines[m].live = false;
		excerpt->evidence[m].bits =
			ks_evidence_collector_get_bits(excerpt->backlog->evidence, m);
		if (ks_derived_define(header, m, KS_EVENT_CURRENT_TASK,
				      (const struct ks_field_spec[]){ {} }, excerpt->err))
			return -1;
	}
	return 0;
}

static int write_range(struct excerpt *excerpt)
{
	for (const GList *link = excerpt->backlog->blocks.head; link; link = link->next) {
		const struct ks_matrix *block = link->data;

		for (uint32_t i = count_earlier_entries(block, excerpt->range.first);
		     i < block->count && block->ts[i] <= excerpt->range.last; i++) {
			struct ks_entry entry = ks_matrix_get_entry(block, i);

			if (entry.event == KS_EVENT_LOST_BEGIN || entry.event == KS_EVENT_LOST)
				ks_backlog_get_cpu(excerpt->cpus, entry.stream, entry.cpu)
					->is_in_gap = entry.event == KS_EVENT_LOST_BEGIN;
			if ((entry.event == KS_EVENT_RUN &&
			     ks_clip_interval(&excerpt->clipper, &entry, excerpt->err)) ||
			    write_with_attributes(excerpt, &entry))
				return -1;
		}
	}
	if (visit_cpus(excerpt, close_gap))
		return -1;
	ks_window_finish(excerpt->window);
	return excerpt->status;
}

static int write_excerpt(struct excerpt *excerpt, struct ks_symbols *symbols,
			 ks_excerpt_open_fn *open, void *context)
{
	const struct ks_backlog *backlog = excerpt->backlog;
	struct ks_time_range range = excerpt->range;

	excerpt->window = ks_window_new(excerpt->events, excerpt->header, range, write_entry,
					excerpt);
	excerpt->name_writer = ks_name_writer_new(excerpt->events, excerpt->header, range,
						  add_to_window, excerpt, excerpt->err);
	if (!excerpt->name_writer)
		return -1;
	if (ks_header_states_tgids(excerpt->header)) {
		excerpt->tgid_writer = ks_tgid_writer_new(excerpt->events, excerpt->header,
							  backlog->tgids, add_to_window, excerpt,
							  excerpt->err);
		if (!excerpt->tgid_writer)
			return -1;
	}
	for (const GList *link = backlog->blocks.head; link; link = link->next)
		ks_backlog_update_cpus(backlog, excerpt->cpus, link->data,
				       count_earlier_entries(link->data, range.first));
	if (visit_cpus(excerpt, prepare_cpu) || scan_range(excerpt, symbols))
		return -1;
	for (const GList *link = backlog->blocks.head; link; link = link->next) {
		uint32_t count = count_earlier_entries(link->data, range.first);

		ks_name_writer_skip(excerpt->name_writer, link->data, 0, count);
		if (excerpt->tgid_writer)
			ks_tgid_writer_skip(excerpt->tgid_writer, link->data, 0, count);
	}
	ks_header_set_trigger(excerpt->header, excerpt->trigger, excerpt->evidence);
	excerpt->writer = open(context, excerpt->header, excerpt->err);
	if (!excerpt->writer)
		return -1;
	for (uint16_t m = 0; m < excerpt->header->n_machines; m++)
		if (write_symbols(excerpt, symbols, m, "kallsyms") ||
		    write_symbols(excerpt, symbols, m, "printk"))
			return -1;
	return visit_cpus(excerpt, write_cpu_state) ?: write_range(excerpt);
}

static void *copy_array(const void *array, void *)
{
	GArray *original = (GArray *)array;

	return g_array_append_vals(g_array_new(FALSE, TRUE, g_array_get_element_size(original)),
				   original->data, original->len);
}

int ks_excerpt_write(const struct ks_backlog *backlog, struct ks_symbols *symbols,
		     const struct ks_trigger *trigger, struct ks_time_range range,
		     ks_excerpt_open_fn *open, void *context, struct ks_error *err)
{
	g_autoptr(GByteArray) payload = g_byte_array_new();
	g_autoptr(GPtrArray) cpus = g_ptr_array_copy(backlog->cpus, copy_array, nullptr);
	struct excerpt excerpt = {
		.backlog = backlog,
		.trigger = trigger,
		.range = range,
		.header = ks_header_copy(ks_events_get_header(backlog->events), err),
		.cpus = cpus,
		.clipper = { backlog->events, backlog->intervals, range, payload },
		.err = err,
	};
	int result;

	if (!excerpt.header)
		return -1;
	excerpt.events = ks_events_new(excerpt.header);
	excerpt.evidence = ks_evidence_new(excerpt.events);
	excerpt.is_selected = ks_pid_table_new(excerpt.events);
	result = prepare_header(&excerpt) ?: write_excerpt(&excerpt, symbols, open, context);
	ks_events_free(excerpt.events);
	ks_header_free(excerpt.header);
	return result;
}
