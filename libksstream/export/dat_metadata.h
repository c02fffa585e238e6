/* Encodes the part of a version 6 trace.dat that precedes the pages. */
#ifndef KS_DAT_METADATA_H
#define KS_DAT_METADATA_H

#include "dat_page.h"

struct ks_dat_buffer {
	const char *name; /* "" for the top buffer, which comes first */
	const struct ks_cpu_pages *cpus; /* by id */
	size_t cpu_count;
};

struct ks_dat_metadata {
	const struct ks_header *header;
	uint16_t machine;
	const struct ks_stream *stream; /* whose clock all buffers get */
	const struct ks_page_store *store;
	GHashTable *used_events; /* a set of ids */
	const char *kallsyms, *printk, *task_names;
	struct ks_dat_buffer *buffers;
	size_t buffer_count;
};

/* The result is a whole number of pages. The pages follow it, by buffer and then by CPU. */
GByteArray *ks_dat_encode_metadata(const struct ks_dat_metadata *metadata);

#endif
