/* Counts of an input's entries, by stream and CPU and by stream and event. */
#ifndef KS_ENTRY_COUNTS_H
#define KS_ENTRY_COUNTS_H

#include <ksstream/header.h>
#include <ksstream/matrix.h>

#include "event/cache.h"

struct ks_cpu_counts {
	uint64_t events; /* recorded ones */
	uint64_t hidden; /* of those */
	struct ks_time_range time_range; /* of those */
	uint64_t gaps;
	uint64_t uncounted_gaps; /* the kernel did not say how many events are missing */
	__int128 lost; /* in the other gaps */
	int64_t first_gap_ts;
	uint64_t steps_back;
	int64_t max_step;
	int64_t first_step_ts;
};

struct ks_event_count {
	int32_t id;
	uint64_t count;
};

struct ks_stream_counts {
	struct ks_cpu_counts **cpus; /* by id; sparse */
	size_t cpu_count;
	GHashTable *events; /* of struct ks_event_count, by the address of an id */
};

struct ks_entry_counts {
	struct ks_cache cache; /* private */
	size_t stream_count;
	struct ks_stream_counts streams[];
};

struct ks_entry_counts *ks_entry_counts_new(const struct ks_header *header);
void ks_entry_counts_free(struct ks_entry_counts *counts);

bool ks_matrix_has_marks(const struct ks_matrix *matrix);

/* The payloads must be loaded if the matrix has marks. */
void ks_entry_counts_add(struct ks_entry_counts *counts, const struct ks_matrix *matrix);

/* NULL if that CPU is neither listed nor seen. */
static inline struct ks_cpu_counts *ks_stream_counts_find_cpu(const struct ks_stream_counts *stream,
							      size_t cpu)
{
	return cpu < stream->cpu_count ? stream->cpus[cpu] : nullptr;
}

/* The sum over a stream's CPUs, without first_gap_ts, max_step and first_step_ts. */
struct ks_cpu_counts ks_stream_counts_get_total(const struct ks_stream_counts *stream);

/* Its struct ks_event_count by descending count, then by id. Free it with g_list_free(). */
GList *ks_stream_counts_sort_events(const struct ks_stream_counts *stream);

#endif
