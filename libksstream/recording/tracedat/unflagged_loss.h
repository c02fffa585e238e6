/* Loss that the kernel's statistics show, but that no page flags. */
#ifndef TRACEDAT_UNFLAGGED_LOSS_H
#define TRACEDAT_UNFLAGGED_LOSS_H

#include "prescan.h"

/* Each count is that of a ks/lost entry: 0 for no gap, -1 for an unknown number of events. */
struct unflagged_loss {
	int64_t leading_count; /* before the CPU's first event */
	int64_t trailing_count; /* after its last event */
	uint64_t pending_count; /* events that the CPU's remaining pages must hold */
};

/* Whether the statistics alone prove that a CPU had events. stats may be NULL. */
bool ks_cpu_stats_show_events(const struct cpu_stats *stats);

/*
 * Compares a CPU's data with its statistics, if it has any. A gap before the
 * first event must be known before any output, and counting events costs a second
 * pass. So they are counted here only if the sample suggests a shortfall; any
 * other shortfall shows in pending_count after the last page.
 */
struct unflagged_loss ks_unflagged_loss_find(const struct cpu_reader *reader,
					     const struct cpu_sample *sample,
					     struct ks_time_range machine_span);

/* Adds the gaps to each batch of the CPU, in order. is_last marks the empty batch at its end. */
void ks_unflagged_loss_mark(struct unflagged_loss *loss, struct ks_batch *batch, bool is_last);

#endif
