/* Decodes some of a CPU's blocks before they are read for output, leaving its reader unchanged. */
#ifndef TRACEDAT_PRESCAN_H
#define TRACEDAT_PRESCAN_H

#include "cpu_reader.h"

/* The result of decoding a CPU's first and last blocks. */
struct cpu_sample {
	/* First to last event; empty if there is none, or there is damage that is an error. */
	struct ks_time_range span;
	size_t block_count, total_block_count;
	uint64_t event_count;
	uint32_t max_block_events;
	bool starts_with_gap;
	bool is_damaged; /* never set if salvaging */
};

enum scan_extent { SCAN_ALL, SCAN_TO_FIRST_GAP };

/* The result of decoding a CPU's blocks in order. */
struct cpu_scan {
	uint64_t event_count;
	bool has_gap;
	bool is_damaged; /* salvage skipped some data */
};

/* offsets is from ks_blocks_list(). */
struct cpu_sample ks_prescan_sample(const struct cpu_reader *reader, const GArray *offsets);

[[nodiscard]] int ks_prescan_count(const struct cpu_reader *reader, enum scan_extent extent,
				   struct cpu_scan *scan, struct ks_error *err);

/* Applies the recorded corrections. A time that overflows is unchanged: reading it fails. */
int64_t ks_prescan_correct_time(const struct cpu_reader *reader, int64_t ts);

/*
 * The offset of the last block that ends before ts, so that the event before a gap at ts is
 * read; else of the first block. The CPU's corrected times must never decrease.
 */
uint64_t ks_prescan_find_block(const struct cpu_reader *reader, const GArray *offsets, int64_t ts);

#endif
