/* FIFO queues of time-ordered entries, which share a memory budget and a spill file. */
#ifndef KS_ENTRY_QUEUE_H
#define KS_ENTRY_QUEUE_H

#include <glib.h>

#include <ksstream/matrix.h>

#include "stream/file.h"

/* Zero-initialise both structs. The caller maintains queue_count and releases spill. */
struct ks_queue_pool {
	uint32_t queue_count;
	size_t memory_size;
	struct ks_spill spill;
};

struct ks_queue {
	GQueue blocks; /* oldest first */
	uint32_t position; /* in the oldest block */
};

void ks_queue_release(struct ks_queue *queue);
[[nodiscard]] int ks_queue_push(struct ks_queue_pool *pool, struct ks_queue *queue,
				const struct ks_entry *entry, struct ks_error *err);

/* Pops some entries with ts <= max_ts, valid until the next pop. Returns 1, 0 if none, or -1. */
[[nodiscard]] int ks_queue_pop(struct ks_queue_pool *pool, struct ks_queue *queue, int64_t max_ts,
			       struct ks_matrix *view, struct ks_error *err);

#endif
