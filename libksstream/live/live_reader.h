/* Reads the kernel's per-CPU buffers while they fill, as time-ordered entries and watermarks. */
#ifndef KS_LIVE_READER_H
#define KS_LIVE_READER_H

#include <ksstream/reader.h>

#include "recording/tracedat/page.h"

/* One CPU of one stream. */
struct ks_live_cpu {
	int fd; /* of trace_pipe_raw, non-blocking; it stays the caller's */
	uint16_t stream;
	uint16_t id;
	struct page_layout layout;
};

/* Times are those of CLOCK_MONOTONIC, which the buffers must use. */
struct ks_live_source {
	struct ks_live_cpu *cpus; /* by stream, then id */
	size_t cpu_count;
	bool is_copy; /* the files are not the kernel's, so they end */
	int64_t start_ts; /* earlier events are dropped */
	_Atomic int64_t stop_ts; /* likewise later ones; INT64_MAX until a signal handler sets it */
	uint64_t late_count; /* result: events that came after their watermark, and became gaps */
};

/* Async-signal-safe. */
int64_t ks_live_get_time(void);

/*
 * Writes the events that have a format in the header's one machine, until stop_ts or the end of a
 * copy. Gaps are marked. It does not finish writer.
 */
[[nodiscard]] int ks_live_copy(struct ks_live_source *source, const struct ks_header *header,
			       struct ks_writer *writer, struct ks_error *err);

#endif
