/*
 * Turns the events of each CPU, in recorded order, into one time-ordered sequence of
 * entries: applies clock corrections, holds a clock that steps back, and marks gaps.
 */
#ifndef KS_CPU_MERGE_H
#define KS_CPU_MERGE_H

#include <ksstream/reader.h>

#include "event/derived.h"

struct ks_batch_mark {
	uint32_t index; /* of the event that it precedes; the event count if it follows all */
	enum ks_derived id; /* KS_EVENT_LOST or KS_EVENT_CLOCK_HELD */
	int64_t value;
};

/* Consecutive events of one CPU, with raw times. */
struct ks_batch {
	struct ks_matrix events; /* without stream, cpu and visible */
	struct ks_batch_mark *marks;
	size_t n_marks;
	int64_t watermark; /* with KS_READ_TIME */
};

/* Marks a gap before the event at index. lost_count is -1 if unknown; 0 marks nothing. */
static inline void ks_batch_add_gap(struct ks_batch *batch, uint32_t index, int64_t lost_count)
{
	if (lost_count)
		*KS_APPEND(batch->marks, batch->n_marks) =
			(struct ks_batch_mark){ index, KS_EVENT_LOST, lost_count };
}

static inline void ks_batch_clear(struct ks_batch *batch)
{
	batch->events.count = 0;
	batch->n_marks = 0;
}

static inline void ks_batch_release(struct ks_batch *batch)
{
	ks_matrix_release(&batch->events);
	g_free(batch->marks);
}

/*
 * Fills an empty batch. Returns 1; 0 at the CPU's end, which may still have gaps; or -1. A live
 * source without corrections may instead set only the watermark, and return KS_READ_TIME.
 */
typedef int ks_batch_read_fn(void *context, uint32_t cpu_index, struct ks_batch *batch,
			     struct ks_error *err);

/*
 * cpu_index counts the CPUs of the header's streams in order, which is also the
 * order of ties. corrections must outlive the merge; header need not.
 */
struct ks_cpu_merge *ks_cpu_merge_new(const struct ks_header *header,
				      const struct ks_recorded *corrections,
				      ks_batch_read_fn *read_batch, void *context);
void ks_cpu_merge_free(struct ks_cpu_merge *merge);

/* Stops reading each CPU at its first batch that ends after last_ts. */
void ks_cpu_merge_set_limit(struct ks_cpu_merge *merge, int64_t last_ts);

/* Returns 1 with entries, valid until the next call; 0 at the end; or -1. */
int ks_cpu_merge_next(struct ks_cpu_merge *merge, struct ks_matrix **matrix, struct ks_error *err);

/* As ks_cpu_merge_next(), and also returns the watermarks that hold for all CPUs. */
enum ks_read_result ks_cpu_merge_advance(struct ks_cpu_merge *merge, struct ks_matrix **matrix,
					 int64_t *watermark, struct ks_error *err);

#endif
