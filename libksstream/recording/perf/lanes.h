/*
 * An index of where each CPU's samples lie. perf writes them in blocks of one CPU, in which
 * case the index points into the file. Samples that are compressed, or whose CPUs alternate
 * too often for that, are copied to a temporary file in such blocks.
 */
#ifndef PERF_LANES_H
#define PERF_LANES_H

#include <ksstream/header.h>

#include "attrs.h"
#include "recording/tracedat/file.h"
#include "stream/file.h"

/* At least the size of any record. */
constexpr uint32_t MAX_EXTENT_SIZE = 64 << 10;

/* Whole records, of which all tracepoint samples belong to one lane. */
struct extent {
	const struct dat_file *file;
	uint64_t offset;
	int64_t min_ts, max_ts;
	int64_t lost_count; /* before its earliest sample; -1 if unknown */
	uint32_t size;
	uint32_t sequence; /* its position in the lane, in file order */
	bool is_unsorted;
};

/* One ring buffer. A CPU has two if only some events are recorded with overwrite. */
struct lane {
	uint16_t cpu;
	bool is_backward;
	struct extent *extents;
	size_t n_extents;
	int64_t lost_count; /* after the last extent; -1 if unknown */
	uint64_t lost_total; /* of its LOST records */

	/* Only while indexing. */
	bool is_extent_open; /* the last one may grow */
	GByteArray *unspooled; /* its records, if they belong in the spool; may be NULL */
	uint64_t damage_count, round_count; /* those of the index that the lane has marked */
};

struct lane_index {
	struct lane *lanes[2][KS_MAX_CPUS]; /* by is_backward, then CPU; NULL if unused */
	struct lane *current; /* of the latest sample; NULL if its extent cannot grow in place */
	struct lane *previous; /* of the latest sample */
	uint32_t previous_size; /* of that sample's record */
	uint64_t extent_count, byte_count;
	uint64_t damage_count, round_count;
	struct ks_spill spool;
	struct dat_file spool_file;
};

void ks_perf_index_free(struct lane_index *index);

/* file is NULL if record was decompressed. */
[[nodiscard]] int ks_perf_index_add_sample(struct lane_index *index, const struct sample *sample,
					   struct ks_bytes record, const struct dat_file *file,
					   uint64_t offset, struct ks_error *err);

/* The fast path of the above. Returns false unless the record extends the current extent. */
ALWAYS_INLINE bool try_extend_extent(struct lane_index *index, const struct sample *sample,
				     uint64_t offset, uint32_t size)
{
	struct lane *lane = index->current;
	struct extent *extent;

	if (!lane || lane->cpu != sample->cpu || sample->attr->is_backward)
		return false;
	extent = &lane->extents[lane->n_extents - 1];
	if (offset + size - extent->offset > MAX_EXTENT_SIZE || sample->ts < extent->max_ts)
		return false;
	extent->size = (uint32_t)(offset + size - extent->offset);
	extent->max_ts = sample->ts;
	index->previous_size = size;
	return true;
}

/* For a LOST record, which precedes the first sample after the gap. */
[[nodiscard]] int ks_perf_index_add_loss(struct lane_index *index, uint16_t cpu, bool is_backward,
					 uint64_t count, struct ks_error *err);

/* Marks a gap of unknown size at the current position of every lane. */
void ks_perf_index_add_damage(struct lane_index *index);

/* Removes the latest sample. Call it at most once after each. */
void ks_perf_index_drop_sample(struct lane_index *index);

/* Completes the lanes. After damage, every CPU below cpu_count has one. */
[[nodiscard]] int ks_perf_index_finish(struct lane_index *index, uint32_t cpu_count,
				       struct ks_error *err);

#endif
