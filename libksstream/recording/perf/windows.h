/* Reads a range of a file in overlapping windows, so that every record lies within one. */
#ifndef PERF_WINDOWS_H
#define PERF_WINDOWS_H

#include "lanes.h"
#include "prefetch.h"

/* It stays in the cache. */
constexpr size_t WINDOW_SIZE = 5 * MAX_EXTENT_SIZE;

struct window_reader {
	const struct dat_file *file;
	uint64_t end;
	struct window {
		struct buffer buffer;
		uint64_t offset;
		size_t size;
	} windows[PREFETCH_SLOT_COUNT];
	const struct window *current; /* NULL before the first read */
	struct prefetch *prefetch; /* NULL unless a thread reads ahead */
	uint64_t prefetch_offset; /* belongs to that thread */
};

/* The reader must not move, and is for offsets from start to before end. */
void ks_perf_windows_init(struct window_reader *reader, const struct dat_file *file, uint64_t start,
			  uint64_t end);
void ks_perf_windows_release(struct window_reader *reader);

/*
 * Sets *bytes to those at offset: more than MAX_EXTENT_SIZE, or all up to the end. They are valid
 * until the next call, and KS_MATRIX_SLACK readable bytes follow them.
 */
[[nodiscard]] int ks_perf_windows_read(struct window_reader *reader, uint64_t offset,
				       struct ks_bytes *bytes, struct ks_error *err);

#endif
