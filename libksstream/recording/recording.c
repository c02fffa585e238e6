#include <ksstream/names.h>

#include "event/derived.h"
#include "event/name_writer.h"
#include "recording.h"
#include "stream/attachments.h"
#include "stream/reader_state.h"
#include "stream/schema.h"

constexpr guint MAX_NOTES = 20;
constexpr size_t PROBE_SIZE = 64 << 10;

static const struct ks_recording_format *const formats[] = {
	&ks_tracedat_format,
	&ks_perfetto_format,
	&ks_perf_data_format,
	&ks_text_format, /* last, since it has no magic number */
};

int ks_recording_probe(struct ks_source *source, const struct ks_recording_format **format,
		       struct ks_error *err)
{
	int result = ks_source_start(source, 0, err);

	*format = nullptr;
	/* A stream must not wait for more bytes. */
	if (!result && ks_source_starts_with_map(source))
		return 0;
	if (!result && ks_source_fill(source, PROBE_SIZE, 0, err) < 0)
		result = -1;
	for (size_t i = 0; i < G_N_ELEMENTS(formats) && !*format; i++)
		if (formats[i]->probe(ks_source_get_bytes(source)))
			*format = formats[i];
	return result;
}

int ks_recording_probe_file(int fd, const char *export_format, const char **name,
			    struct ks_error *err)
{
	const struct ks_recording_format *format;
	struct ks_source source = {};
	int result;

	ks_fd_input_init(&source.input, fd, nullptr);
	result = ks_recording_probe(&source, &format, err) && !source.decoder ? -1 : 0;
	if (format && format->is_export && !g_strcmp0(format->name, export_format) &&
	    format->is_export(ks_source_get_bytes(&source)))
		format = nullptr;
	*name = format ? format->name : nullptr;
	ks_source_release(&source);
	return result;
}

int ks_recording_salvage(struct ks_recording *recording, struct ks_error *err)
{
	if (!recording->salvage) {
		err->code = KS_ERROR_SALVAGEABLE;
		return -1;
	}
	if (recording->notes->len < MAX_NOTES)
		g_ptr_array_add(recording->notes, g_strdup(err->text));
	return 0;
}

int ks_recording_add_attachment(struct ks_recording *recording, const char *name,
				struct ks_bytes part, uint8_t skip, struct ks_error *err)
{
	const struct ks_reader *reader = recording->reader;
	struct ks_bytes name_bytes = { (const uint8_t *)name, strlen(name) };
	uint16_t machine = reader->first_machine;

	if (reader->attachments &&
	    ks_attachments_add(reader->attachments, machine, name_bytes, part, skip, err))
		return -1;
	recording->has_output_error = reader->forward &&
				      ks_writer_write_attachment(reader->forward, machine, name,
								 part, skip, err);
	return recording->has_output_error ? -1 : 0;
}

static enum ks_read_result read_matrix(struct ks_stage *stage, struct ks_matrix **matrix, int64_t *,
				       struct ks_error *err)
{
	struct ks_recording *recording = (struct ks_recording *)stage;
	const struct ks_reader *reader = recording->reader;
	int result = 0;

	if (!recording->has_read_attachments && (reader->attachments || reader->forward))
		result = recording->format->read_attachments(recording, err);
	recording->has_read_attachments = true;
	if (!result)
		result = recording->format->next(recording, matrix, err);
	if (result < 0 && !recording->has_output_error)
		ks_error_prefix(err, "%s", reader->name);
	for (uint32_t i = 0; result > 0 && reader->first_stream && i < (*matrix)->count; i++)
		(*matrix)->stream[i] += reader->first_stream;
	return result;
}

static void set_demand(struct ks_stage *stage, enum ks_demand demand)
{
	((struct ks_recording *)stage)->may_omit_payloads = demand == KS_DEMAND_COLUMNS;
}

static void free_stage(struct ks_stage *stage)
{
	struct ks_recording *recording = (struct ks_recording *)stage;

	recording->format->close(recording);
	g_ptr_array_unref(recording->notes);
	g_free(recording);
}

static const char *describe_unknown_input(struct ks_bytes prefix)
{
	if (!prefix.size)
		return "is empty";
	if (prefix.size > 6 && !memcmp(prefix.data + 1, "\xa4type", 5))
		return "this is a stream already, not a recording";
	return "not a trace.dat file";
}

static int open_recording(struct ks_reader *reader, const struct ks_recording_options *options,
			  struct ks_header *header, struct ks_error *err)
{
	static const struct ks_stage_ops ops = { .read = read_matrix,
						 .set_demand = set_demand,
						 .free = free_stage };
	struct ks_machine *machine = KS_APPEND(header->machines, header->n_machines);
	struct ks_source *source = &reader->source;
	const struct ks_recording_format *format;
	int fd = -1;

	machine->source = g_strdup(reader->name);
	machine->salvaged = options->salvage;
	if (ks_recording_probe(source, &format, err))
		return -1;
	if (!format)
		return ks_fail(err, "%s", describe_unknown_input(ks_source_get_bytes(source)));
	/* A recording stores its CPUs one after another, so a pipe must be spooled. */
	if (!format->is_sequential)
		fd = ks_source_get_regular_file(source, err);
	if ((!format->is_sequential && fd < 0) || ks_marks_define(header, 0, err) ||
	    ks_task_name_define(header, 0, err))
		return -1;
	reader->recording = g_malloc0(format->state_size);
	*reader->recording = (struct ks_recording){
		.stage.ops = &ops,
		.reader = reader,
		.format = format,
		.salvage = options->salvage,
		.notes = g_ptr_array_new_with_free_func(g_free),
	};
	ks_reader_push_stage(reader, &reader->recording->stage);
	return format->open(reader->recording, fd, options, header, err);
}

struct ks_recording *ks_reader_open_recording(struct ks_reader *reader,
					      const struct ks_recording_options *options,
					      struct ks_error *err)
{
	struct ks_header *header = ks_header_new();

	if (open_recording(reader, options, header, err)) {
		ks_error_prefix(err, "%s", reader->name);
		ks_header_free(header);
		return nullptr;
	}
	ks_header_set_defaults(header);
	reader->header = header;
	return reader->recording;
}

struct ks_recording *ks_reader_get_recording(const struct ks_reader *reader)
{
	return reader->recording;
}

void ks_reader_seek(struct ks_reader *reader, struct ks_time_range window)
{
	if (!reader->recording || !reader->recording->format->seek)
		return;
	/* Any earlier event may state the name that a task has in the window. */
	if (ks_header_states_names(reader->header))
		window.first = INT64_MIN;
	reader->recording->format->seek(reader->recording, window);
}
