/* Buffered input that decompresses, and can skip or forward bytes without a copy. */
#ifndef KS_SOURCE_H
#define KS_SOURCE_H

#include "decoder.h"

/* The number of leading bytes that suffices to recognise compression or a stream. */
constexpr size_t KS_MAGIC_SIZE = 10;

struct ks_source {
	struct ks_fd_input input;
	uint8_t *buffer; /* with KS_MATRIX_SLACK bytes of padding */
	size_t start, end, capacity;
	uint64_t position; /* of start, in the decompressed stream */
	struct ks_decoder *decoder; /* NULL for plain input */
};

void ks_source_release(struct ks_source *source);

static inline const uint8_t *ks_source_get_data(const struct ks_source *source)
{
	return source->buffer + source->start;
}

static inline size_t ks_source_get_size(const struct ks_source *source)
{
	return source->end - source->start;
}

static inline struct ks_bytes ks_source_get_bytes(const struct ks_source *source)
{
	return (struct ks_bytes){ ks_source_get_data(source), ks_source_get_size(source) };
}

/* Whether the first buffered byte starts a msgpack map, as a stream's does. */
static inline bool ks_source_starts_with_map(const struct ks_source *source)
{
	uint8_t first = ks_source_get_size(source) ? *ks_source_get_data(source) : 0;

	return (first & 0xf0) == 0x80 || first == 0xde || first == 0xdf;
}

/* The consumed bytes remain valid until the next fill. */
static inline void ks_source_consume(struct ks_source *source, size_t size)
{
	source->start += size;
	source->position += size;
}

/*
 * Buffers min_size bytes and at most readahead more. Returns 1, 0 at an earlier EOF, -1, or
 * KS_INPUT_TIMEOUT, after which it may be called again.
 */
int ks_source_fill(struct ks_source *source, size_t min_size, size_t readahead,
		   struct ks_error *err);

/* Shrinks the buffer to the buffered bytes. */
void ks_source_trim(struct ks_source *source);

/*
 * The first fill: detects compression, and makes KS_MAGIC_SIZE decompressed bytes
 * available unless the input is shorter. Returns 0 or -1.
 */
[[nodiscard]] int ks_source_start(struct ks_source *source, size_t readahead, struct ks_error *err);

/* Treats the buffered bytes, and all after them, as having that encoding. */
[[nodiscard]] int ks_source_push_decoder(struct ks_source *source, enum ks_encoding encoding,
					 struct ks_error *err);

/* As ks_fd_input_splice(). The buffer must be empty. */
size_t ks_source_splice(struct ks_source *source, size_t size, int fd);

/* Returns a regular file with the whole input, owned by source, or -1. Call before consuming. */
int ks_source_get_regular_file(struct ks_source *source, struct ks_error *err);

/* Moves all remaining input to a temporary file, to whose start ks_source_rewind() goes. */
int ks_source_spool(struct ks_source *source, struct ks_error *err);
void ks_source_rewind(struct ks_source *source, uint64_t position);

#endif
