/* The intervals and entries of a time range, by CPU and by task, at the resolution of its bins. */
#ifndef KS_TIMELINE_TIMELINE_H
#define KS_TIMELINE_TIMELINE_H

#include "event/symbols.h"
#include "histo/histo.h"
#include "select/tgid_history.h"
#include "span_rows.h"

/* One bin of one lane, over all buffers of the machine. */
struct ks_timeline_column {
	int64_t event_count; /* of those that are not hidden */
	int64_t lost_count;
	const struct ks_cell *last_drawn; /* with the latest entry to be drawn; may be NULL */
	bool has_gap;
};

/* The tracks of a lane, in the order in which they are drawn. */
enum ks_layer {
	KS_LAYER_UNKNOWN, /* a task's discarded waits, or where a CPU's task is unknown */
	KS_LAYER_SLEEPS,
	KS_LAYER_RUNS,
	KS_LAYER_INTERVALS, /* a task's waits, a CPU's interrupts, or the content of a sublane */
	KS_LAYER_LATE_TIMERS,
	KS_LAYER_COUNT
};

/*
 * A CPU, a task, or a sublane of either. A sublane holds the task's causes, or one row of the
 * spans of one kind or of the intervals of one other event.
 */
struct ks_timeline_lane {
	uint16_t machine;
	bool is_task;
	int32_t id; /* the CPU or pid */
	uint32_t life;
	const struct ks_timeline_lane *owner; /* of a sublane; else the lane itself */

	struct ks_track tracks[KS_LAYER_COUNT];
	struct ks_timeline_column *columns; /* by bin; NULL if it has no entries of its own */
	bool is_shown;

	/* Of a sublane: */
	const char *title; /* NULL for other lanes */
	int64_t group; /* orders the owner's sublanes; 0 for other lanes */
	unsigned int row;
	struct ks_span_rows *rows; /* private */

	/* Of a task: */
	bool is_selected;
	unsigned int chain_position; /* from 1 for the explained task and those that delayed it */
	const char *comm; /* the latest in the range; may be NULL unless it is shown or ran */
	int64_t comm_ts;
	int64_t busy_time;
	struct ks_box_interval longest_wait; /* its task is NULL if there is none */
	int64_t longest_other; /* 1 + the duration of its longest interval in a sublane, or 0 */
	int64_t longest_user_span; /* its duration, or 0 */
	int64_t open_count, discarded_count, uncertain_count; /* of its waits */
	struct ks_track tracked_sleeps; /* private: the large ones, with what ended them */
	bool is_kept, is_restored; /* private, of lane_spill.c */
};

/*
 * The groups of sublanes. In a box of causes, task is the one that the cause delayed: the explained
 * task or a waker. Its time is that of the cause within the box.
 */
enum { KS_GROUP_USER_SPANS = 1, KS_GROUP_MARKERS, KS_GROUP_OTHER_SPANS /* and above */ };
constexpr int64_t KS_GROUP_CAUSES = INT64_MAX;

/* ks_timeline.tasks has at least this many of the tasks with the most busy_time. */
constexpr unsigned int KS_BUSIEST_TASK_COUNT = 64;

/* Read-only, and complete after ks_timeline_finish(). */
struct ks_timeline {
	const struct ks_header *header;
	const struct ks_tracker *tracker;
	struct ks_bins bins;
	bool *has_runs; /* by machine; also outside the range */
	GPtrArray
		*tasks; /* those that are shown, that a box names or that are busiest, and others */
	struct ks_timeline_lane **lanes; /* those shown, by machine: CPUs, then tasks */
	size_t lane_count;
	unsigned int candidate_count;
	int64_t omitted_span_count; /* for lack of rows */

	const struct ks_box_interval *longest_wait; /* in a shown lane, or NULL */

	/*
	 * What the picture is about: a late timer, span, sleep or run of the explained task that
	 * dominates the range, else longest_wait. Its task is NULL if there is none.
	 */
	struct ks_box_interval subject;
	/* As a box of causes: what took more than half of subject. Its task is NULL if nothing did.
	 */
	struct ks_box_interval main_cause;
	/* If main_cause is a priority inversion, the tasks with their priorities; else NULL. */
	const struct ks_cause *blocked_task, *blocking_task;
};

/*
 * The candidates for lanes are the tasks that match the selector's pids, tgids or comms or, without
 * any, those with a wait or a sublane. Its streams restrict their machines, and its cpus
 * restrict CPU lanes and, unless it restricts tasks, intervals. The max_task_count with the longest
 * waits are shown. The explained task is the only one that matches, or the first of the pids. It
 * gets a sublane of causes, and the tasks that delayed it follow it.
 *
 * It derives the runs and waits of the machines that lack them, where the tracker accepts
 * the input. The header must have its time ranges. symbols may be NULL. tgids is NULL unless
 * selector has tgids; the timeline feeds it. symbols and selector must outlive the result.
 */
struct ks_timeline *ks_timeline_new(struct ks_events *events, const struct ks_bins *bins,
				    struct ks_symbols *symbols, struct ks_selector *selector,
				    struct ks_tgid_history *tgids, unsigned int max_task_count);

/* Pass every matrix of the input, in order, with its payloads. */
[[nodiscard]] int ks_timeline_add(struct ks_timeline *timeline, const struct ks_matrix *matrix,
				  struct ks_error *err);
[[nodiscard]] int ks_timeline_finish(struct ks_timeline *timeline, struct ks_error *err);

/* Orders lanes by machine, type, id and life, and an owner before its sublanes. */
int ks_timeline_lane_compare(const struct ks_timeline_lane *a, const struct ks_timeline_lane *b);

/* For sorting ks_timeline.tasks, the busiest first. */
int ks_timeline_compare_busy_times(const void *left, const void *right);

#endif
