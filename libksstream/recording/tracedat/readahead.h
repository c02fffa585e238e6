/*
 * Decompresses and decodes each CPU's next blocks in worker threads, while earlier
 * entries are merged. The batches do not depend on the number of threads, which may be 0.
 */
#ifndef TRACEDAT_READAHEAD_H
#define TRACEDAT_READAHEAD_H

#include "cpu_reader.h"

struct readahead *ks_readahead_new(struct dat_file *file, size_t cpu_count);
void ks_readahead_free(struct readahead *pool);

/* As ks_cpu_reader_read() into an empty batch, but it may return several blocks at once. */
int ks_readahead_read(struct readahead *pool, size_t cpu_index, struct cpu_reader *reader,
		      const struct block_list *blocks, struct ks_batch *batch,
		      struct ks_error *err);

#endif
