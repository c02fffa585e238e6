/*
 * The number of runnable tasks of each CPU in each bin: the running one, unless it is idle, and
 * those that wait in the CPU's run queue. ks-histo(1) states when that number is unknown.
 */
#ifndef KS_RUNNABLE_H
#define KS_RUNNABLE_H

#include <ksstream/reader.h>

#include "step_counts.h"

struct ks_runnable;

/*
 * Makes the reader count runnable tasks as it passes its entries on. Call it before reading any
 * entry, and before selecting. The result belongs to the reader. Fails as ks_tracker_check_input().
 */
struct ks_runnable *ks_reader_count_runnable(struct ks_reader *reader, const struct ks_bins *bins,
					     struct ks_error *err);

/* After the reader's last entry. slot is from ks_bins_get_slot(). */
struct ks_step_summary ks_runnable_get(const struct ks_runnable *runnable, uint16_t machine,
				       uint16_t cpu, uint32_t slot);

#endif
