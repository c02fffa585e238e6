/* Bounds-checked access to the bytes of a trace.dat file. */
#ifndef TRACEDAT_FILE_H
#define TRACEDAT_FILE_H

#include <zstd.h>

#include <ksstream/bytes.h>
#include <ksstream/error.h>

enum {
	MAX_SECTION = 256 << 20, /* bytes, decompressed */
	MAX_METADATA = 512 << 20, /* all sections together */
	MAX_CHUNK = 16 << 20, /* bytes, decompressed */
	CHUNK_HEADER_SIZE = 8, /* the compressed size, then the decompressed size */
};

enum compression { COMPRESSION_NONE, COMPRESSION_ZSTD, COMPRESSION_ZLIB };

struct buffer {
	uint8_t *data; /* with KS_MATRIX_SLACK extra bytes */
	size_t capacity;
};

struct dat_file {
	int fd;
	uint64_t size;
	bool big_endian;
	enum compression compression;
	uint64_t metadata_size; /* decompressed so far */
	ZSTD_DCtx *zstd;
	struct libdeflate_decompressor *zlib;
	struct buffer compressed; /* the bytes from compressed_start to compressed_end */
	uint64_t compressed_start, compressed_end;
	struct buffer pages; /* of the block that was read last */
};

struct chunk {
	uint64_t offset; /* of its header */
	uint32_t compressed_size, size;
};

static inline uint64_t get_chunk_end(const struct chunk *chunk)
{
	return chunk->offset + CHUNK_HEADER_SIZE + chunk->compressed_size;
}

void ks_dat_release_file(struct dat_file *file);

/* Reads size bytes at an offset to the start of a buffer, which grows as needed. */
int ks_dat_read_bytes(const struct dat_file *file, uint64_t offset, size_t size,
		      struct buffer *output, struct ks_error *err);

/* Reads a chunk's header. The chunk must end by end, and decompress to at most limit bytes. */
int ks_dat_find_chunk(struct dat_file *file, uint64_t offset, uint64_t end, uint32_t limit,
		      struct chunk *chunk, struct ks_error *err);
int ks_dat_decompress(struct dat_file *file, const struct chunk *chunk, struct buffer *output,
		      struct ks_error *err);

/*
 * Reads values in order, from the file or from memory. After its first failure
 * it yields zeros and empty text, so a parser checks once, with ks_cursor_get_status().
 */
struct cursor {
	struct dat_file *file;
	const char *label; /* the part being read, for errors */
	struct ks_error *err;
	uint64_t offset, end;
	const uint8_t *window; /* the bytes from window_start to window_end */
	uint64_t window_start, window_end;
	struct buffer owned;
	bool failed;
};

struct cursor ks_cursor_open_file(struct dat_file *file, uint64_t offset, uint64_t end,
				  const char *label, struct ks_error *err);
struct cursor ks_cursor_open_memory(struct dat_file *file, struct ks_bytes bytes, const char *label,
				    struct ks_error *err);
struct cursor ks_cursor_open_chunk(struct dat_file *file, const struct chunk *chunk,
				   const char *label, struct ks_error *err);
void ks_cursor_release(struct cursor *cursor);

/* Declares a cursor that is released when it goes out of scope. */
#define SCOPED_CURSOR __attribute__((cleanup(ks_cursor_release))) struct cursor

/* Marks the cursor as failed, with the error that is in its err. */
void ks_cursor_propagate_error(struct cursor *cursor);

/* Sets the error, with a printf format, unless the cursor has already failed. */
#define ks_cursor_fail(cursor, ...) \
	((cursor)->failed ? \
		 (void)0 : \
		 (ks_error_set((cursor)->err, __VA_ARGS__), ks_cursor_propagate_error(cursor)))

static inline int ks_cursor_get_status(const struct cursor *cursor)
{
	return cursor->failed ? -1 : 0;
}

static inline uint64_t ks_cursor_get_remaining(const struct cursor *cursor)
{
	return cursor->failed ? 0 : cursor->end - cursor->offset;
}

/* The bytes are valid until the next call. */
struct ks_bytes ks_cursor_read_bytes(struct cursor *cursor, uint64_t size);
void ks_cursor_skip(struct cursor *cursor, uint64_t size);
uint64_t ks_cursor_read_uint(struct cursor *cursor, unsigned int width);

/* NUL-terminated text, or text after a length of length_width bytes. The caller frees it. */
char *ks_cursor_read_string(struct cursor *cursor);
char *ks_cursor_read_text(struct cursor *cursor, unsigned int length_width);

/* All bytes up to the end, as text. The caller frees it. */
char *ks_cursor_read_remainder(struct cursor *cursor);

/* Consumes word and its NUL if they come next. */
bool ks_cursor_accept(struct cursor *cursor, const char *word);

#endif
