#include <inttypes.h>

#include "json_reader.h"
#include "packer_state.h"

struct ks_packer *ks_packer_new(const char *name)
{
	struct ks_packer *packer = g_new(struct ks_packer, 1);

	*packer = (struct ks_packer){
		.name = name,
		.strings = g_string_chunk_new(4096),
		.key = g_string_new(NULL),
		.named_events = g_hash_table_new_full(g_str_hash, g_str_equal, NULL,
						      ks_pack_free_event),
		.aliases = g_hash_table_new(g_str_hash, g_str_equal),
		.tasks = g_hash_table_new_full(g_int64_hash, g_int64_equal, g_free, NULL),
		.field_sets = g_ptr_array_new_with_free_func(g_free),
		.field_set_index = g_hash_table_new(g_str_hash, g_str_equal),
		.template_names = g_hash_table_new(g_str_hash, g_str_equal),
		.declared = ks_header_new(),
		.observed = ks_header_new(),
		.payload = g_byte_array_sized_new(KS_COMMON_SIZE),
		.serialised = g_string_new(NULL),
	};
	ks_json_arena_init(&packer->arena);
	return packer;
}

void ks_packer_free(struct ks_packer *packer)
{
	ks_json_arena_release(&packer->arena);
	g_string_free(packer->serialised, TRUE);
	g_byte_array_unref(packer->payload);
	ks_spool_close(&packer->spool);
	ks_header_free(packer->observed);
	ks_header_free(packer->declared);
	g_hash_table_destroy(packer->template_names);
	g_hash_table_destroy(packer->field_set_index);
	g_ptr_array_unref(packer->field_sets);
	g_hash_table_destroy(packer->tasks);
	g_hash_table_destroy(packer->aliases);
	g_hash_table_destroy(packer->named_events);
	g_string_free(packer->key, TRUE);
	g_string_chunk_free(packer->strings);
	ks_events_free(packer->events);
	if (packer->template)
		ks_reader_free(packer->template);
	else
		ks_header_free(packer->header);
	g_free(packer);
}

static void add_machines(struct ks_packer *packer, size_t count)
{
	while (packer->header->n_machines < count)
		*KS_APPEND(packer->header->machines, packer->header->n_machines) =
			(struct ks_machine){ .source = g_strdup(packer->name),
					     .long_size = sizeof(int64_t) };
}

/* Without a template, a stream's first line sets its machine, unit and buffer. */
static void declare_stream(struct ks_packer *packer, const struct ks_line *line)
{
	struct ks_header *header = packer->header;
	struct ks_stream *stream;

	while (header->n_streams <= line->entry.stream)
		(void)KS_APPEND(header->streams, header->n_streams);
	stream = &header->streams[line->entry.stream];
	if (stream->n_cpus)
		return;
	stream->machine = (uint16_t)MAX(line->machine, 0);
	stream->unit = line->unit < 0 ? KS_UNIT_NS : (enum ks_unit)line->unit;
	stream->buffer = g_strdup(line->buffer);
	add_machines(packer, stream->machine + 1U);
}

/* Checks the line against its stream, and extends its CPU's time range. */
static int add_to_stream(struct ks_header *header, const struct ks_line *line, struct ks_error *err)
{
	const struct ks_entry *entry = &line->entry;
	struct ks_machine *machine;
	struct ks_stream *stream;

	if (entry->stream >= header->n_streams)
		return ks_fail(err, "stream: the template has no stream %u", entry->stream);
	stream = &header->streams[entry->stream];
	if (line->machine >= 0 && line->machine != stream->machine)
		return ks_fail(err,
			       "machine: stream %u belongs to machine %u, not %d; "
			       "give each machine a \"stream\" of its own",
			       entry->stream, stream->machine, line->machine);
	if ((line->unit >= 0 && line->unit != (int)stream->unit) ||
	    (line->ts_has_unit && stream->unit != KS_UNIT_NS))
		return ks_fail(err, "the clock of stream %u counts %s, and this line's does not",
			       entry->stream, ks_unit_names[stream->unit]);
	ks_stream_extend_time_range(stream, entry->cpu,
				    (struct ks_time_range){ entry->ts, entry->ts });
	machine = &header->machines[stream->machine];
	machine->cpu_count = MAX(machine->cpu_count, entry->cpu + 1U);
	return 0;
}

/* A ks_events cannot gain machines, so it is replaced when the header has. */
static struct ks_events *get_events(struct ks_packer *packer)
{
	if (packer->machine_count < packer->header->n_machines) {
		ks_events_free(packer->events);
		packer->events = ks_events_new(packer->header);
		packer->machine_count = packer->header->n_machines;
	}
	return packer->events;
}

/* The names on derived entries are those at their time, and are not saved. */
static void note_comm(struct ks_packer *packer, const struct named_event *event,
		      const struct ks_line *line)
{
	if (line->comm && strcmp(event->system, "ks") != 0)
		ks_pack_name_task(packer, event->machine, line->entry.pid, line->comm);
}

/* layout is NULL if the format will be inferred. */
static int complete_fields(struct ks_packer *packer, const struct named_event *event,
			   const struct ks_event *layout, struct ks_line *line,
			   struct ks_error *err)
{
	if (ks_line_collect_fields(line, layout, err))
		return -1;
	/* "comm" is a default for the fields, unless they supply the pid. */
	if (line->has_pid)
		note_comm(packer, event, line);
	/* Beside "raw", a null is a field that lies outside the payload. */
	if (!(layout && line->raw) && ks_pack_add_default_fields(packer, event, line, err))
		return -1;
	if (!line->has_pid)
		note_comm(packer, event, line);
	if (layout && layout->id == KS_EVENT_LOST && !ks_json_get(line->fields, "count"))
		ks_json_set(line->fields, "count", ks_json_new_integer(line->fields->arena, -1));
	return 0;
}

static int spool_line(struct ks_packer *packer, struct ks_json *object, uint64_t line_number,
		      struct ks_error *err)
{
	struct ks_spool_item item = { .line_number = line_number };
	const struct ks_event *layout;
	struct named_event *event;
	struct ks_line line;

	if (ks_line_parse(&line, object, err))
		return -1;
	if (line.comm && strcmp(line.comm, "<...>") != 0)
		item.comm = intern_string(packer, line.comm);
	if (!packer->template)
		declare_stream(packer, &line);
	if (add_to_stream(packer->header, &line, err))
		return -1;
	event = ks_pack_resolve_event(packer, packer->header->streams[line.entry.stream].machine,
				      &line, err);
	if (!event)
		return -1;
	line.system = event->system;
	line.event = event->name;
	layout = event->has_format ? ks_events_get(get_events(packer), event->machine, event->id) :
				     NULL;
	if (complete_fields(packer, event, layout, &line, err))
		return -1;
	event->counts[SOURCE_LINES]++;
	if (layout) {
		if (ks_pack_is_budgeted(layout))
			ks_pack_count_wait(packer, event, SOURCE_LINES, &line.entry);
		if (ks_line_encode(&line, packer->header, layout, packer->payload, err))
			return -1;
	} else {
		item.field_set = ks_pack_infer_fields(packer, event, &line, err);
		if (!item.field_set)
			return -1;
		ks_line_serialise_fields(&line, packer->serialised);
	}
	item.entry = line.entry;
	item.recorded_pid = line.recorded_pid;
	return ks_spool_add(&packer->spool, &item, err);
}

static int fail_at_line(const struct ks_packer *packer, uint64_t line_number, struct ks_error *err)
{
	return ks_fail_in(err, "%s: line %" PRIu64, packer->name, line_number);
}

static int spool_lines(struct ks_packer *packer, int fd, struct ks_error *err)
{
	struct ks_json_reader reader = ks_json_reader_init(fd, &packer->arena);
	int status;

	do
		status = ks_json_reader_next(&reader, err);
	while (status > 0 && !spool_line(packer, reader.object, reader.line_number, err));
	ks_json_reader_release(&reader);
	return status ? fail_at_line(packer, reader.line_number, err) : 0;
}

static int write_entry(void *packer, const struct ks_entry *entry, struct ks_error *err)
{
	return ks_writer_write_entry(((struct ks_packer *)packer)->writer, entry, err);
}

struct ks_header *ks_packer_read(struct ks_packer *packer, int fd, struct ks_error *err)
{
	if (!packer->template) {
		packer->header = ks_header_new();
		add_machines(packer, 1);
	}
	if (ks_spool_open(&packer->spool, err) || spool_lines(packer, fd, err) ||
	    ks_spool_rewind(&packer->spool, err) || ks_pack_define_formats(packer, err))
		return NULL;
	ks_pack_save_task_names(packer);
	if (ks_pack_create_tgid_writer(packer, write_entry, err))
		return NULL;
	packer->name_writer = ks_name_writer_new(get_events(packer), packer->header,
						 KS_TIME_RANGE_ALL, write_entry, packer, err);
	for (size_t m = 0; packer->template && m < packer->header->n_machines; m++)
		ks_pack_record_missing_entries(packer, (uint16_t)m);
	ks_pack_finish_time_ranges(packer);
	return packer->name_writer ? packer->header : NULL;
}

/* Replaces the serialised fields in item's entry with a payload of the inferred format. */
static int encode_inferred(struct ks_packer *packer, struct ks_spool_item *item,
			   struct ks_error *err)
{
	const struct field_set *set = item->field_set;
	struct ks_line line = { .entry = item->entry, .recorded_pid = item->recorded_pid };

	ks_json_arena_clear(&packer->arena);
	ks_line_deserialise_fields(&line, &packer->arena);
	if (ks_line_encode(&line, packer->header,
			   ks_events_get(get_events(packer), set->event->machine, set->id),
			   packer->payload, err))
		return fail_at_line(packer, item->line_number, err);
	item->entry = line.entry;
	return 0;
}

int ks_packer_write(struct ks_packer *packer, struct ks_writer *writer, struct ks_error *err)
{
	struct ks_spool_item item;
	int status;

	packer->writer = writer;
	if (ks_pack_write_attachments(packer, err))
		return -1;
	while ((status = ks_spool_next(&packer->spool, &item, err)) > 0)
		if ((item.field_set && encode_inferred(packer, &item, err)) ||
		    ks_pack_write_tgids(packer, &item.entry, err) ||
		    ks_name_writer_named_entry(packer->name_writer, &item.entry, item.comm, err))
			return -1;
	return status;
}
