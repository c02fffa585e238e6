#include <errno.h>
#include <inttypes.h>

#include <unistd.h>

#include <libdeflate.h>

#include <ksstream/matrix.h>

#include "file.h"

enum { WINDOW_SIZE = 16 << 10, MAX_STRING = 4096 };

void ks_dat_release_file(struct dat_file *file)
{
	ZSTD_freeDCtx(file->zstd);
	libdeflate_free_decompressor(file->zlib);
	g_free(file->compressed.data);
	g_free(file->pages.data);
}

static int reserve_buffer(struct buffer *buffer, size_t size, struct ks_error *err)
{
	if (buffer->data && size <= buffer->capacity)
		return 0;
	g_free(buffer->data);
	buffer->data = g_try_malloc0(size + KS_MATRIX_SLACK);
	buffer->capacity = size;
	return buffer->data ? 0 : ks_fail(err, "out of memory for %zu bytes", size);
}

static int fail_truncated(const struct dat_file *file, struct ks_error *err)
{
	return ks_fail(err, "the file is truncated at byte %" PRIu64, file->size);
}

int ks_dat_read_bytes(const struct dat_file *file, uint64_t offset, size_t size,
		      struct buffer *output, struct ks_error *err)
{
	if (offset > file->size || size > file->size - offset)
		return fail_truncated(file, err);
	if (reserve_buffer(output, size, err))
		return -1;
	for (size_t done = 0; done < size;) {
		ssize_t count = pread(file->fd, output->data + done, size - done,
				      (off_t)(offset + done));

		if (count <= 0)
			return ks_fail(err, "cannot read at byte %" PRIu64 ": %s", offset + done,
				       count ? g_strerror(errno) : "the file has shrunk");
		done += (size_t)count;
	}
	return 0;
}

/* Returns size bytes at offset, valid until the next call, or NULL. One read serves several chunks.
 */
static const uint8_t *read_compressed(struct dat_file *file, uint64_t offset, size_t size,
				      struct ks_error *err)
{
	if (offset < file->compressed_start || offset + size > file->compressed_end) {
		size_t length = MAX(size, MIN(WINDOW_SIZE, file->size - MIN(offset, file->size)));

		file->compressed_start = file->compressed_end = offset;
		if (ks_dat_read_bytes(file, offset, length, &file->compressed, err))
			return nullptr;
		file->compressed_end += length;
	}
	return file->compressed.data + (offset - file->compressed_start);
}

int ks_dat_find_chunk(struct dat_file *file, uint64_t offset, uint64_t end, uint32_t limit,
		      struct chunk *chunk, struct ks_error *err)
{
	const uint8_t *header = read_compressed(file, offset, CHUNK_HEADER_SIZE, err);

	if (!header)
		return -1;
	chunk->offset = offset;
	chunk->compressed_size = (uint32_t)ks_load(header, 4, file->big_endian);
	chunk->size = (uint32_t)ks_load(header + 4, 4, file->big_endian);
	if (get_chunk_end(chunk) > end || !chunk->compressed_size)
		return ks_fail(err, "the chunk at byte %" PRIu64 " is damaged: compressed size %u",
			       offset, chunk->compressed_size);
	if (get_chunk_end(chunk) > file->size)
		return fail_truncated(file, err);
	if (chunk->size > limit || chunk->compressed_size > 2 * limit)
		return ks_fail(err, "the chunk at byte %" PRIu64 " holds %u bytes; the limit is %u",
			       offset, MAX(chunk->compressed_size, chunk->size), limit);
	return 0;
}

int ks_dat_decompress(struct dat_file *file, const struct chunk *chunk, struct buffer *output,
		      struct ks_error *err)
{
	const uint8_t *input = read_compressed(file, chunk->offset + CHUNK_HEADER_SIZE,
					       chunk->compressed_size, err);
	const char *reason = nullptr;
	size_t size = 0;

	if (!input || reserve_buffer(output, chunk->size, err))
		return -1;
	if (file->compression == COMPRESSION_ZLIB) {
		file->zlib = file->zlib ?: libdeflate_alloc_decompressor();
		if (!file->zlib)
			reason = "out of memory";
		else if (libdeflate_zlib_decompress(file->zlib, input, chunk->compressed_size,
						    output->data, chunk->size, &size))
			reason = "its zlib data is invalid, or exceeds its stated size";
	} else {
		if (!file->zstd)
			file->zstd = ZSTD_createDCtx();
		size = ZSTD_decompressDCtx(file->zstd, output->data, chunk->size, input,
					   chunk->compressed_size);
		reason = ZSTD_isError(size) ? ZSTD_getErrorName(size) : nullptr;
	}
	if (reason || size != chunk->size)
		return ks_fail(err, "the chunk at byte %" PRIu64 " is damaged: %s", chunk->offset,
			       reason ? reason : "it decompresses to less than its stated size");
	return 0;
}

struct cursor ks_cursor_open_file(struct dat_file *file, uint64_t offset, uint64_t end,
				  const char *label, struct ks_error *err)
{
	return (struct cursor){
		.file = file, .label = label, .err = err, .offset = MIN(offset, end), .end = end
	};
}

struct cursor ks_cursor_open_memory(struct dat_file *file, struct ks_bytes bytes, const char *label,
				    struct ks_error *err)
{
	struct cursor cursor = ks_cursor_open_file(file, 0, bytes.size, label, err);

	cursor.window = bytes.data;
	cursor.window_end = bytes.size;
	return cursor;
}

void ks_cursor_propagate_error(struct cursor *cursor)
{
	ks_error_prefix(cursor->err, "%s", cursor->label);
	cursor->failed = true;
}

struct cursor ks_cursor_open_chunk(struct dat_file *file, const struct chunk *chunk,
				   const char *label, struct ks_error *err)
{
	struct cursor cursor = ks_cursor_open_file(file, 0, chunk->size, label, err);

	file->metadata_size += chunk->size;
	if (file->metadata_size > MAX_METADATA)
		ks_cursor_fail(&cursor, "the decompressed sections exceed the limit of %d bytes",
			       MAX_METADATA);
	else if (ks_dat_decompress(file, chunk, &cursor.owned, err))
		ks_cursor_propagate_error(&cursor);
	cursor.window = cursor.owned.data;
	cursor.window_end = chunk->size;
	return cursor;
}

void ks_cursor_release(struct cursor *cursor)
{
	g_free(cursor->owned.data);
}

static bool check_size(struct cursor *cursor, uint64_t size)
{
	if (size > ks_cursor_get_remaining(cursor) && cursor->end == cursor->file->size)
		ks_cursor_fail(cursor,
			       "the file is truncated or damaged: it ends at byte %" PRIu64
			       ", but %" PRIu64 " bytes should follow byte %" PRIu64,
			       cursor->end, size, cursor->offset);
	else if (size > ks_cursor_get_remaining(cursor))
		ks_cursor_fail(cursor,
			       "damaged: %" PRIu64 " bytes are needed, and %" PRIu64 " remain",
			       size, ks_cursor_get_remaining(cursor));
	else if (size > MAX_SECTION)
		ks_cursor_fail(cursor, "%" PRIu64 " bytes; the limit is %d", size, MAX_SECTION);
	return !cursor->failed;
}

static struct ks_bytes peek_bytes(struct cursor *cursor, uint64_t size)
{
	static const uint8_t zeros[sizeof(uint64_t)];

	if (check_size(cursor, size) && size && cursor->offset + size > cursor->window_end) {
		uint64_t length = MIN(MAX(size, WINDOW_SIZE), ks_cursor_get_remaining(cursor));

		if (ks_dat_read_bytes(cursor->file, cursor->offset, length, &cursor->owned,
				      cursor->err))
			ks_cursor_propagate_error(cursor);
		cursor->window = cursor->owned.data;
		cursor->window_start = cursor->offset;
		cursor->window_end = cursor->offset + length;
	}
	if (cursor->failed || !size)
		return (struct ks_bytes){ zeros, 0 };
	return (struct ks_bytes){ cursor->window + (cursor->offset - cursor->window_start), size };
}

struct ks_bytes ks_cursor_read_bytes(struct cursor *cursor, uint64_t size)
{
	struct ks_bytes bytes = peek_bytes(cursor, size);

	cursor->offset += bytes.size;
	return bytes;
}

void ks_cursor_skip(struct cursor *cursor, uint64_t size)
{
	if (check_size(cursor, size))
		cursor->offset += size;
}

uint64_t ks_cursor_read_uint(struct cursor *cursor, unsigned int width)
{
	return ks_load(ks_cursor_read_bytes(cursor, width).data, width, cursor->file->big_endian);
}

static char *copy_text(struct ks_bytes bytes)
{
	return g_strndup((const char *)bytes.data, bytes.size);
}

char *ks_cursor_read_string(struct cursor *cursor)
{
	struct ks_bytes next = peek_bytes(cursor, MIN(ks_cursor_get_remaining(cursor), MAX_STRING));
	size_t length = strnlen((const char *)next.data, next.size);

	if (length == MAX_STRING)
		ks_cursor_fail(cursor, "damaged: a string has no NUL in %d bytes", MAX_STRING);
	return copy_text(ks_cursor_read_bytes(cursor, length + 1));
}

char *ks_cursor_read_text(struct cursor *cursor, unsigned int length_width)
{
	return copy_text(ks_cursor_read_bytes(cursor, ks_cursor_read_uint(cursor, length_width)));
}

char *ks_cursor_read_remainder(struct cursor *cursor)
{
	return copy_text(ks_cursor_read_bytes(cursor, ks_cursor_get_remaining(cursor)));
}

bool ks_cursor_accept(struct cursor *cursor, const char *word)
{
	struct ks_bytes next = peek_bytes(cursor, strlen(word) + 1);

	if (!next.size || memcmp(next.data, word, next.size) != 0)
		return false;
	cursor->offset += next.size;
	return true;
}
