/*
 * For each CPU of a machine, the number of time ranges that overlap, summarised by bin.
 *
 * A range is known only at its end, and may start arbitrarily early. So ranges go to a temporary
 * file, which is then read backwards: memory holds only the ranges that overlap one instant.
 */
#ifndef KS_STEP_COUNTS_H
#define KS_STEP_COUNTS_H

#include "bins.h"
#include "sched/cause/spool.h"

/* In place of a CPU. */
constexpr int32_t KS_ALL_CPUS = -1;

struct ks_step_summary {
	double integral; /* of the count over known_time */
	int64_t known_time, unknown_time;
	uint32_t max_count; /* that lasts for a positive part of known_time */
};

struct ks_step_counts;

/* The result lasts as long as events. spool must outlive it. */
struct ks_step_counts *ks_step_counts_new(struct ks_events *events, struct spool *spool,
					  const struct ks_bins *bins);

/*
 * These add 1 to a CPU's count from start to before end, or make the count unknown there. Memory
 * is flat if the ends are about in order.
 */
void ks_step_counts_add(struct ks_step_counts *counts, int32_t cpu, int64_t start, int64_t end);
void ks_step_counts_invalidate(struct ks_step_counts *counts, int32_t cpu, int64_t start,
			       int64_t end);

/*
 * Summarises the time from range.first to before range.last for the CPUs in cpus, and ignores the
 * others. Call it once, after the last range. The caller limits cpu_count times the bins.
 */
void ks_step_counts_finish(struct ks_step_counts *counts, struct ks_time_range range,
			   const uint16_t *cpus, size_t cpu_count);

/* Zeroed for a CPU that was not summarised. */
struct ks_step_summary ks_step_counts_get(const struct ks_step_counts *counts, uint16_t cpu,
					  uint32_t slot);

#endif
