/* Packs one CPU's events into the pages of the kernel's ring buffer. */
#ifndef KS_DAT_PAGE_H
#define KS_DAT_PAGE_H

#include <ksstream/event.h>

#include "stream/file.h"

enum { KS_DAT_MIN_PAGE_SIZE = 4096 };

/* What all CPUs of a file share. */
struct ks_page_store {
	bool big_endian;
	unsigned int long_size;
	uint32_t page_size; /* it grows to hold the largest event */
	struct ks_spill spill; /* the chunks */
	size_t cpu_count; /* of those that have a page */
};

struct ks_chunk_extent {
	off_t offset;
	size_t size;
};

/*
 * A zeroed one is empty. Finished pages are spilled in chunks, to save system calls. In a chunk,
 * each page follows its size as a uint32_t, and lacks its padding.
 */
struct ks_cpu_pages {
	struct ks_chunk_extent *extents;
	size_t extent_count;
	size_t page_count;
	GString *chunk; /* the finished pages that are not spilled */
	GString *items; /* of the unfinished page */
	int64_t page_ts, last_ts;
	int64_t lost_count; /* before the unfinished page; -1 if unknown */
};

/* Entries come in time order, with times that are not negative. */
[[nodiscard]] int ks_cpu_pages_add_event(struct ks_cpu_pages *pages, struct ks_page_store *store,
					 const struct ks_entry *entry, struct ks_error *err);

/* Flags a gap that ends at ts. lost_count is -1 if unknown. */
[[nodiscard]] int ks_cpu_pages_add_gap(struct ks_cpu_pages *pages, struct ks_page_store *store,
				       int64_t ts, int64_t lost_count, struct ks_error *err);

/* Stores the unfinished page, if it has an event or a gap. */
[[nodiscard]] int ks_cpu_pages_flush(struct ks_cpu_pages *pages, struct ks_page_store *store,
				     struct ks_error *err);

/* Passes each stored page to write. */
[[nodiscard]] int ks_cpu_pages_write(const struct ks_cpu_pages *pages,
				     const struct ks_page_store *store,
				     void (*write)(const void *, size_t), struct ks_error *err);
void ks_cpu_pages_release(struct ks_cpu_pages *pages);

#endif
