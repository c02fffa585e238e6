/* One CPU's data as blocks of pages: compressed chunks, or runs of plain pages. */
#ifndef TRACEDAT_BLOCKS_H
#define TRACEDAT_BLOCKS_H

#include "metadata.h"
#include "page.h"

struct blocks {
	struct dat_file *file;
	struct page_layout layout;
	uint32_t padding_limit; /* bytes of zero pages that may follow the last page */
	bool is_chunked;
	bool is_truncated; /* one more failure follows the last block */
	uint64_t start, end; /* of the blocks, as the file states */
	uint64_t next; /* where the next block starts; may be set to any block's start */
};

void ks_blocks_init(struct blocks *blocks, struct trace *trace, const struct trace_buffer *buffer,
		    const struct cpu_data *data);

struct block_list {
	GArray *offsets; /* uint64_t, ascending */
	uint32_t max_size; /* decompressed */
};

/* Fills list. Blocks that cannot be found are an error, and the others are still listed. */
int ks_blocks_list(struct blocks *blocks, struct block_list *list, struct ks_error *err);

/*
 * Reads the next block into file->pages, less any padding. Returns its size, a multiple of the
 * page size; 0 at the end; or -1. After a failure, reading resumes at the next intact block.
 */
ssize_t ks_blocks_read(struct blocks *blocks, struct ks_error *err);

#endif
