/* Decodes one CPU's blocks into batches. A copy of a reader continues independently. */
#ifndef TRACEDAT_CPU_READER_H
#define TRACEDAT_CPU_READER_H

#include "blocks.h"
#include "recording/cpu_merge.h"

struct cpu_reader {
	struct trace *trace;
	const struct trace_buffer *buffer;
	const struct cpu_data *data;
	struct blocks blocks;
	bool ignores_damage; /* damage is a gap, with neither error nor note */
	bool omits_payloads;
	uint64_t intact_pages;
	uint64_t damaged_regions, damaged_bytes; /* marked as gaps */
};

/* Prefixes err with the buffer and CPU, and calls ks_recording_salvage(). */
[[nodiscard]] int ks_cpu_reader_salvage(const struct cpu_reader *reader, struct ks_error *err);

/* Appends the next block's events and gaps to batch. Returns 1, 0 at the end, or -1. */
int ks_cpu_reader_read(struct cpu_reader *reader, struct ks_batch *batch, struct ks_error *err);

#endif
