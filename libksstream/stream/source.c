#include <glib.h>

#include <ksstream/matrix.h>

#include "source.h"

constexpr size_t SPOOL_READ_SIZE = 256 << 10;

void ks_source_release(struct ks_source *source)
{
	ks_decoder_free(source->decoder);
	ks_fd_input_release(&source->input);
	g_free(source->buffer);
}

int ks_source_push_decoder(struct ks_source *source, enum ks_encoding encoding,
			   struct ks_error *err)
{
	struct ks_decoder *decoder = ks_decoder_new(encoding, ks_source_get_bytes(source),
						    source->decoder, &source->input, err);

	if (!decoder)
		return -1;
	source->decoder = decoder;
	source->end = source->start;
	return 0;
}

static int reserve_buffer(struct ks_source *source, size_t size, struct ks_error *err)
{
	size_t available = ks_source_get_size(source);
	size_t capacity = MAX(size, source->capacity + source->capacity / 2);
	uint8_t *buffer;

	if (source->start)
		memmove(source->buffer, ks_source_get_data(source), available);
	source->start = 0;
	source->end = available;
	if (size <= source->capacity)
		return 0;
	buffer = g_try_realloc(source->buffer, capacity + KS_MATRIX_SLACK);
	if (!buffer)
		return ks_fail(err, "out of memory for a message of %zu bytes", size);
	source->buffer = buffer;
	source->capacity = capacity;
	return 0;
}

int ks_source_fill(struct ks_source *source, size_t min_size, size_t readahead,
		   struct ks_error *err)
{
	if (ks_source_get_size(source) >= min_size)
		return 1;
	if (reserve_buffer(source, min_size + readahead, err))
		return -1;
	while (source->end < min_size) {
		uint8_t *to = source->buffer + source->end;
		size_t size = min_size + readahead - source->end;
		ssize_t result = source->decoder ? ks_decoder_read(source->decoder, to, size, err) :
						   ks_fd_input_read(&source->input, to, size, err);

		if (result <= 0)
			return (int)result;
		source->end += (size_t)result;
	}
	return 1;
}

int ks_source_start(struct ks_source *source, size_t readahead, struct ks_error *err)
{
	enum ks_encoding encoding;

	if (ks_source_fill(source, KS_MAGIC_SIZE, readahead, err) < 0)
		return -1;
	encoding = ks_encoding_detect_compression(ks_source_get_bytes(source));
	if (source->decoder || !encoding)
		return 0;
	if (ks_source_push_decoder(source, encoding, err))
		return -1;
	return ks_source_fill(source, KS_MAGIC_SIZE, readahead, err) < 0 ? -1 : 0;
}

void ks_source_trim(struct ks_source *source)
{
	size_t available = ks_source_get_size(source);
	uint8_t *buffer = g_malloc0(available + KS_MATRIX_SLACK);

	memcpy(buffer, ks_source_get_data(source), available);
	g_free(source->buffer);
	source->buffer = buffer;
	source->start = 0;
	source->end = source->capacity = available;
}

size_t ks_source_splice(struct ks_source *source, size_t size, int fd)
{
	size_t moved = source->decoder ? 0 : ks_fd_input_splice(&source->input, size, fd);

	source->position += moved;
	return moved;
}

int ks_source_spool(struct ks_source *source, struct ks_error *err)
{
	uint64_t position = source->position;
	struct ks_spill spill = {};
	int result = ks_spill_append(&spill, NULL, 0, err);

	while (!result && (result = ks_source_fill(source, 1, SPOOL_READ_SIZE, err)) > 0) {
		result = ks_spill_append(&spill, ks_source_get_data(source),
					 ks_source_get_size(source), err);
		ks_source_consume(source, ks_source_get_size(source));
	}
	g_clear_pointer(&source->decoder, ks_decoder_free);
	ks_spill_release(&source->input.backlog);
	source->input.backlog = spill;
	ks_source_rewind(source, position);
	return result;
}

int ks_source_get_regular_file(struct ks_source *source, struct ks_error *err)
{
	if (source->input.is_file && !source->decoder)
		return source->input.fd;
	return ks_source_spool(source, err) ? -1 : source->input.backlog.fd;
}

void ks_source_rewind(struct ks_source *source, uint64_t position)
{
	source->input.backlog_position = 0;
	source->start = source->end;
	source->position = position;
}
