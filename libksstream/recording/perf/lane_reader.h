/* Decodes a lane's samples in time order. */
#ifndef PERF_LANE_READER_H
#define PERF_LANE_READER_H

#include "lanes.h"
#include "recording/cpu_merge.h"
#include "stacks.h"

/* What the readers of all lanes share. */
struct sample_decoder {
	struct attr_table *attrs;
	struct stack_encoder stacks;
	struct buffer records;
	uint64_t unsorted_size; /* bytes in all readers' trees */
	uint64_t bytes_read;
};

struct lane_reader {
	const struct lane *lane;
	size_t next_extent;
	GTree *unsorted; /* samples and gaps that a later extent may precede; may be NULL */
};

void ks_perf_lane_reader_release(struct lane_reader *reader);

/* Before the first batch: skips extents that end before ts, but no gap. */
void ks_perf_lane_reader_seek(struct lane_reader *reader, struct sample_decoder *decoder,
			      int64_t ts);

/* As ks_batch_read_fn. */
int ks_perf_lane_reader_read(struct lane_reader *reader, struct sample_decoder *decoder,
			     struct ks_batch *batch, struct ks_error *err);

#endif
