/*
 * KernelShark's visualisation model, filled in one pass. A lane is a stream, or
 * one CPU, task or event of a stream. It has a cell for each bin where it holds
 * something, so memory is linear in the occupied cells.
 */
#ifndef KS_HISTO_H
#define KS_HISTO_H

#include <ksstream/event.h>

#include "bins.h"
#include "stream/demand.h"

/* Keeps a model under 1 GB. A lane counts as one more cell. */
enum { KS_MAX_CELLS = 3000000 };

/* With KS_BY_NOTHING there is one lane, for everything. */
enum ks_by { KS_BY_STREAM, KS_BY_CPU, KS_BY_TASK, KS_BY_EVENT, KS_BY_TGID, KS_BY_NOTHING };

/* Whether a loss gap belongs to one lane, which then has KS_SUM_GAP_TIME. */
static inline bool ks_by_has_gaps(enum ks_by by)
{
	return by == KS_BY_STREAM || by == KS_BY_CPU || by == KS_BY_NOTHING;
}

/* What a cell adds up. An interval's time is split between bins; it counts where it ends. */
enum ks_sum {
	KS_SUM_EVENTS, /* recorded entries, hidden or not */
	KS_SUM_HIDDEN, /* those without KS_VISIBLE_EVENT */
	KS_SUM_LOST, /* events, in the gaps that have a count */
	KS_SUM_GAPS,
	KS_SUM_UNCOUNTED_GAPS,
	KS_SUM_GAP_TIME, /* not by task or event, which a gap does not have */
	KS_SUM_RUNS,
	KS_SUM_BUSY,
	KS_SUM_GUEST_BUSY, /* with KS_BY_NOTHING: it lies within the busy time of the host */
	KS_SUM_WAITS, /* wake-up and preemption */
	KS_SUM_WAIT_TIME,
	KS_SUM_UNCERTAIN_WAITS,
	KS_SUM_OPEN_WAITS,
	KS_SUM_OPEN_WAIT_TIME,
	KS_SUM_DISCARDED_WAITS,
	KS_SUM_OTHER_INTERVALS, /* the complete ones that are neither runs nor waits */
	KS_SUM_OTHER_INTERVAL_TIME, /* time that a task's spans and sleeps share counts once */
	KS_SUM_INCOMPLETE_INTERVALS, /* the open and discarded ones */
	KS_SUMS
};

/* The recorded pid and the CPU of an entry. */
struct ks_entry_origin {
	int32_t pid;
	uint16_t cpu;
};

struct ks_cell {
	int64_t sums[KS_SUMS];
	int64_t longest_wait;
	/* By task, its name at its last entry in the bin. With KS_HISTO_NAMES, last_drawn's. */
	const char *comm;
	uint32_t slot; /* see ks_bins_get_slot() */
	bool drawn; /* some recorded entry has KS_VISIBLE_GRAPH */
	struct ks_entry_origin first_drawn, last_drawn;
	/* Of the recorded entries, if any. An index counts all entries of the input from 0. */
	struct ks_entry_origin first, last;
	int64_t first_ts, last_ts;
	int64_t first_index, last_index;
	int64_t first_visible_index; /* with both KS_VISIBLE_GRAPH and _EVENT; -1 if none */
};

/* Recorded entries of one matrix that share a cell and are equally visible. */
struct ks_row_group {
	uint32_t first, last, count;
};

struct ks_lane {
	uint16_t stream;
	int32_t id; /* the CPU, pid, event, or tgid (KS_UNKNOWN_PID if unknown); else 0 */
	struct ks_cell *cells; /* by increasing slot; at least one */
	uint32_t n_cells;
	uint32_t capacity; /* private */
	struct ks_row_group pending; /* private: not yet counted in a cell */
	struct ks_lane *next_pending; /* private */
};

struct ks_histo;

/* The result lasts as long as events. */
struct ks_histo *ks_histo_new(struct ks_events *events, const struct ks_bins *bins, enum ks_by by);

enum ks_histo_flags {
	KS_HISTO_NAMES = 1, /* name the cells also if they are not by task */
	KS_HISTO_NO_INTERVAL_SUMS = 2, /* an interval only occupies the cell where it ends */
};

/* Set flags before the first matrix. KS_HISTO_NAMES may be cleared later. */
void ks_histo_set_flags(struct ks_histo *histo, unsigned int flags);

/* Counts an empty model's cells towards the KS_MAX_CELLS of another, which must be alive. */
void ks_histo_share_limit(struct ks_histo *histo, struct ks_histo *other);

enum ks_demand ks_histo_get_demand(const struct ks_histo *histo);

/* If false, the matrix may come from ks_reader_read_columns() without ks_reader_load_payloads(). */
bool ks_histo_needs_payloads(const struct ks_histo *histo, const struct ks_matrix *matrix);

/* Pass every matrix of the input, in order. */
int ks_histo_add(struct ks_histo *histo, const struct ks_matrix *matrix, struct ks_error *err);

/* Call once, after the last matrix. */
int ks_histo_finish(struct ks_histo *histo, struct ks_error *err);

/* The lanes of a finished model, by stream and then id. They last as long as histo. */
struct ks_lane *const *ks_histo_get_lanes(const struct ks_histo *histo, uint32_t *count);

#endif
