/* The result of a query over any number of inputs: its groups, and what the inputs lack. */
#ifndef KS_STATS_H
#define KS_STATS_H

#include <ksstream/reader.h>

#include "event/symbols.h"
#include "groups.h"
#include "stacks.h"

enum { KS_MAX_GROUPS = 2000000, KS_WAIT_START_COUNT = 3 };

/* The events that can start a wake-up wait. */
extern const char *const ks_wait_start_names[KS_WAIT_START_COUNT];

/* A machine of an input. */
struct ks_stat_source {
	const char *name; /* the value of the source key */
	bool is_guest;
};

struct ks_stats {
	const struct ks_query *query;
	GHashTable *source_counts; /* private: machines by interned source name */
	GArray *sources; /* of struct ks_stat_source */
	const struct ks_stats *baseline; /* see ks_stats_set_baseline(); else NULL */
	const char *wakeup_label; /* the value of the event key for wake-up waits */
	int64_t duration; /* of the last input's data; 0 unless it is known in nanoseconds */
	GPtrArray *buffer_names; /* by the value of the stream key */
	bool has_value_names[KS_MAX_KEYS]; /* by key: a print format names the field's numbers */
	uint64_t start_counts[KS_WAIT_START_COUNT];
	uint64_t gap_begin_count, gap_end_count; /* a gap may lack either mark */
	__int128 lost_count; /* in the gaps that have a count */
	bool has_uncounted_gaps;
	bool has_unmarked_gaps; /* a script removed marks or waits */
	bool gaps_may_hide_waits; /* set only if the query has conditions */
	bool has_recorded_events, has_intervals; /* among the events that the query counts */
	bool has_timers, has_steal; /* some sample has a known lateness; a steal time above 0 */
	bool has_unknown_tgids; /* in a key */
	bool has_wakeups; /* hidden ones too */
	bool expects_wakeups; /* they are measured, and no filter has removed any */
	bool lacks_wakeups; /* some machine should have them, and has none */
	uint64_t initial_timer_count; /* samples whose timer may precede the data */
	uint64_t clock_step_count; /* ks/clock_held marks */
	__int128 clock_step_sum;
	int64_t clock_resolution; /* the coarsest, in nanoseconds; 0 if all are fine */
	/* A filter removed such intervals, and kept intervals to which they may belong. */
	bool open_removed, discarded_removed, uncertain_removed;
	/* The longest first wait or sleep in no group: its start is unknown, or it is hidden. */
	struct {
		int64_t duration;
		const char *comm; /* NULL if there is none */
		int32_t pid;
	} unlisted_wait;
	GHashTable *unlisted_durations; /* private: the same by task name, if there is a baseline */
	struct ks_stacks *stacks; /* NULL unless the query needs them */
	/* With stacks: the time of the next input that counts. An interval counts by its overlap.
	 */
	struct ks_time_range stack_window;
	struct ks_groups groups;
};

static inline uint64_t ks_stats_get_gap_count(const struct ks_stats *stats)
{
	return MAX(stats->gap_begin_count, stats->gap_end_count);
}

/* With a baseline: the longest unlisted wait of the tasks with that name, or of all for NULL. */
int64_t ks_stats_get_unlisted_duration(const struct ks_stats *stats, const char *comm);

/* query must be complete, and outlive the result. That lasts until the process
 * ends: freeing each group would take as long as printing it.
 */
struct ks_stats *ks_stats_new(const struct ks_query *query);

/* Reads an input to its end. events are of its header; symbols is for field keys and stacks. */
[[nodiscard]] int ks_stats_add_input(struct ks_stats *stats, struct ks_reader *reader,
				     struct ks_events *events, struct ks_symbols *symbols,
				     struct ks_error *err);

#endif
