#include <unistd.h>

#include "attachments.h"
#include "reader_state.h"
#include "recording/perf/directory.h"
#include "recording/recording.h"
#include "relay.h"
#include "schema.h"

struct ks_reader *ks_reader_new(int fd, const char *name, struct ks_reader *sibling)
{
	struct ks_reader *reader = g_new0(struct ks_reader, 1);
	int data_fd = ks_perf_open_directory(fd);

	reader->directory_fd = data_fd < 0 ? -1 : fd;
	reader->name = g_strdup(name);
	reader->header_snapshots = g_ptr_array_new_with_free_func((GDestroyNotify)ks_header_free);
	ks_fd_input_init(&reader->source.input, data_fd < 0 ? fd : data_fd,
			 sibling ? &sibling->source.input : nullptr);
	return reader;
}

void ks_reader_free(struct ks_reader *reader)
{
	if (!reader)
		return;
	for (struct ks_stage *stage = reader->top, *input; stage; stage = input) {
		input = stage->input;
		stage->ops->free(stage);
	}
	g_ptr_array_unref(reader->header_snapshots);
	if (!reader->is_merged) {
		ks_header_free(reader->header);
		ks_attachments_free(reader->attachments);
	}
	if (reader->directory_fd >= 0)
		close(reader->source.input.fd);
	ks_source_release(&reader->source);
	g_free(reader->name);
	g_free(reader);
}

const char *ks_reader_get_name(const struct ks_reader *reader)
{
	return reader->name;
}

void ks_reader_push_stage(struct ks_reader *reader, struct ks_stage *stage)
{
	stage->input = reader->top;
	reader->top = stage;
	reader->bottom = reader->bottom ?: stage;
}

struct ks_header *ks_reader_header(struct ks_reader *reader, struct ks_error *err)
{
	const struct ks_recording_format *format;

	if (reader->top)
		return reader->header;
	if (ks_recording_probe(&reader->source, &format, err))
		ks_error_prefix(err, "%s", reader->name);
	else if (!format)
		return ks_reader_open_stream(reader, err) ? nullptr : reader->header;
	else
		ks_reader_open_recording(reader, &(struct ks_recording_options){}, err);
	return reader->header;
}

struct ks_header *ks_reader_snapshot_header(struct ks_reader *reader, struct ks_error *err)
{
	struct ks_header *snapshot = ks_header_copy(reader->header, err);

	if (snapshot)
		g_ptr_array_add(reader->header_snapshots, snapshot);
	return snapshot;
}

int ks_reader_add_format(struct ks_reader *reader, uint16_t machine, const struct ks_format *format,
			 struct ks_error *err)
{
	for (guint i = 0; i < reader->header_snapshots->len; i++)
		if (ks_header_add_format(reader->header_snapshots->pdata[i], machine, format, err))
			return -1;
	return ks_header_add_format(reader->header, machine, format, err);
}

int ks_reader_find_time_ranges(struct ks_reader *reader, struct ks_error *err)
{
	if (reader->has_time_ranges || !reader->bottom->ops->find_time_ranges)
		return 0;
	reader->has_time_ranges = true;
	return reader->bottom->ops->find_time_ranges(reader->bottom, err);
}

int ks_reader_find_stored_time_ranges(struct ks_reader *reader, struct ks_error *err)
{
	if (ks_header_is_live(reader->header) ||
	    (!reader->source.input.is_file && reader->header->n_streams == 1))
		return 0;
	return ks_reader_find_time_ranges(reader, err);
}

void ks_reader_forward(struct ks_reader *reader, struct ks_writer *writer)
{
	reader->forward = writer;
	reader->adopts_demand = false;
}

void ks_reader_keep_attachments(struct ks_reader *reader)
{
	if (!reader->attachments)
		reader->attachments = ks_attachments_new();
}

char *ks_reader_get_attachment(struct ks_reader *reader, uint16_t machine, const char *name,
			       struct ks_error *err)
{
	char *text = ks_attachments_unpack(reader->attachments, machine, name, err);

	if (!text)
		ks_error_prefix(err, "%s", reader->name);
	return text;
}

enum ks_read_result ks_reader_advance(struct ks_reader *reader, struct ks_matrix **matrix,
				      int64_t *watermark, struct ks_error *err)
{
	enum ks_read_result result;

	if (reader->adopts_demand && !reader->demand)
		ks_reader_set_demand(reader, ks_writer_accept_demand(reader->forward));
	result = ks_stage_read(reader->top, matrix, watermark, err);
	reader->current = result == KS_READ_ENTRIES ? *matrix : nullptr;
	reader->next_entry = 0;
	return result;
}

int ks_reader_read_columns(struct ks_reader *reader, struct ks_matrix **matrix,
			   struct ks_error *err)
{
	enum ks_read_result result;
	int64_t watermark;

	while ((result = ks_reader_advance(reader, matrix, &watermark, err)) == KS_READ_TIME)
		if (reader->forward && ks_writer_flush(reader->forward, err))
			return -1;
	return result;
}

int ks_reader_load_payloads(struct ks_reader *reader, struct ks_error *err)
{
	return ks_stage_load(reader->top, err);
}

int ks_reader_read_matrix(struct ks_reader *reader, struct ks_matrix **matrix, struct ks_error *err)
{
	int result = ks_reader_read_columns(reader, matrix, err);

	return result > 0 && ks_reader_load_payloads(reader, err) ? -1 : result;
}

int ks_reader_entry(struct ks_reader *reader, struct ks_entry *entry, struct ks_error *err)
{
	struct ks_matrix *matrix = reader->current;

	if (!matrix || reader->next_entry >= matrix->count) {
		int result = ks_reader_read_matrix(reader, &matrix, err);

		if (result <= 0)
			return result;
	}
	*entry = ks_matrix_get_entry(matrix, reader->next_entry++);
	return 1;
}

int ks_reader_relay(struct ks_reader *reader, struct ks_writer *writer, struct ks_error *err)
{
	if (reader->top->ops->relay)
		return reader->top->ops->relay(reader->top, writer, err);
	return ks_reader_load_payloads(reader, err) ?:
		       ks_writer_write_matrix(writer, reader->current, err);
}

int ks_reader_copy(struct ks_reader *reader, struct ks_writer *writer, struct ks_error *err)
{
	enum ks_read_result result;
	struct ks_matrix *matrix;
	int64_t watermark;

	ks_reader_forward_on_demand(reader, writer);
	while ((result = ks_reader_advance(reader, &matrix, &watermark, err)) > KS_READ_END)
		if (result == KS_READ_TIME ? ks_writer_advance(writer, watermark, err) :
					     ks_reader_relay(reader, writer, err))
			return -1;
	return result;
}
