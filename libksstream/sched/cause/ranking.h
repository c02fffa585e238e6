/* Selects the intervals to report, and keeps the longest or each task's total. */
#ifndef KS_RANKING_H
#define KS_RANKING_H

#include "chain.h"
#include "select/tgid_history.h"
#include "snapshot/trigger.h"
#include "stat/statistic.h"

/* A guest's task that was woken just after its vCPU resumed. */
struct ks_guest_wakeup {
	struct ks_tracked_task task;
	int64_t ts;
};

/* What is explained. */
enum ks_subject {
	KS_SUBJECT_WAIT,
	KS_SUBJECT_SLEEP,
	KS_SUBJECT_RUN,
	KS_SUBJECT_SPAN,
	KS_SUBJECT_RANGE,
	KS_SUBJECT_STATE, /* in a query: each task's wait, else its sleep or run, at one instant */
};

/* "wait", "sleep", "run", "span", "range" or "wait, sleep or run". */
const char *ks_subject_get_name(enum ks_subject subject);

/* Equal texts have one address. All are NULL except for a span. */
struct ks_span_name {
	const char *kind, *name;
};

/* One interval. Its shares and what follows from them are set only after the last entry. */
struct ks_explanation {
	enum ks_subject subject;
	struct ks_tracked_task task; /* as it was at the end, but with the wait's priority */
	struct ks_tracked_interval interval; /* its task is NULL */
	struct ks_shares causes;
	bool is_open; /* the data cut it, so its duration is a lower bound */
	/* Except for a wait: */
	ks_record_link last_record;
	int64_t last_seen_ts; /* of a range: when the task last had its pid for certain */
	bool is_cpu_time; /* a span of the idle task, or of a CPU itself */
	struct ks_task_activity *activity;
	struct ks_span_name span;
	char *label; /* of a span; may be NULL */
	/* Of a wait: */
	struct wait_path path;
	struct ks_other_cpu_idle other_cpu_idle;
	bool starts_throttled;
	struct ks_wakeup wakeup; /* zeroed unless one started the wait */
	struct ks_shares timer_causes; /* of the lateness of the wake-up's timer */
	struct ks_tracked_task preemptor; /* of a KS_WAIT_PREEMPT */
	struct ks_tracked_task predecessor; /* on the CPU; pid 0 if idle or unknown */
	/* If the task is a vCPU's thread: */
	const struct ks_vcpu_thread *vcpu;
	struct ks_tracked_task guest_task; /* running on the vCPU; pid 0 if idle or unknown */
	struct ks_guest_wakeup *guest_wakeups;
	size_t guest_wakeup_count;
};

static inline int64_t ks_explanation_get_duration(const struct ks_explanation *explanation)
{
	return ks_get_elapsed(explanation->interval.start, explanation->interval.end);
}

/* From the timer's due time, if it was late. */
static inline struct ks_time_range ks_explanation_get_range(
	const struct ks_explanation *explanation)
{
	const struct ks_timer_expiry *timer = &explanation->wakeup.context.timer;

	return (struct ks_time_range){ timer->lateness ? timer->due : explanation->interval.start,
				       explanation->interval.end };
}

/* All the selected intervals of one task that have one subject and span name. */
struct ks_task_total {
	struct ks_tracked_task task; /* as it was at its longest interval */
	enum ks_subject subject;
	struct ks_span_name span;
	uint16_t stream;
	uint64_t count, open_count, uncertain_count;
	int64_t duration, max_duration;
	struct ks_shares causes;
	struct ks_task_activity activity; /* except for waits */
	const struct ks_task_total *baseline; /* NULL without one; see comparison.h */
	/* Private: */
	bool is_reported;
	struct ks_cause_totals sums;
};

/* Orders totals by task, subject and span name. With folds_names, it holds between two inputs. */
int ks_task_totals_compare_keys(const struct ks_task_total *a, const struct ks_task_total *b);

struct ks_cause_query {
	enum ks_subject subject;
	struct ks_time_range range; /* of KS_SUBJECT_RANGE; KS_TIME_RANGE_ALL for each lifetime */
	/* Its streams select machines, its CPUs where a wait ends, and its window by overlap. */
	struct ks_selector *selector;
	struct ks_tgid_history *tgids; /* NULL unless the selector has tgids; gets a matrix first */
	struct ks_time_range at; /* a second window */
	const struct ks_trigger *trigger; /* if set, the only interval that matches */
	int64_t min_duration;
	size_t max_count; /* 0 to record only the history, for chain.h */
	bool adds_timer_lateness; /* to the duration that is ranked */
	bool is_summary;
	bool folds_names; /* a summary's tasks and causes have KS_FOLDED_PID, one for each name */
	bool measures_idle_cpus; /* else other_cpu_idle.duration is KS_NO_VALUE */
	bool names_idle_states; /* else all idle time has one cause */
};

/* Intervals that match the query but cannot be explained. */
struct ks_omitted_intervals {
	uint64_t count;
	int64_t max_duration;
};

struct ks_ranking {
	const struct ks_header *header;
	struct ks_cause_query query;
	GPtrArray *explanations; /* sorted by ks_ranking_sort() */
	GPtrArray *totals; /* likewise, for a summary */
	struct ks_omitted_intervals discarded;
	struct ks_omitted_intervals truncated; /* by the start of the stream's time window */
	int64_t max_timer_lateness; /* over the selected tasks */
	struct ks_tracked_task max_timer_task;
	int64_t covered_duration; /* of the input, within the query's window and range */
	bool has_baseline;
	uint64_t pair_counts[KS_PAIR_GONE + 1]; /* of all totals, if it has one */
	/* Private: */
	int64_t threshold; /* a shorter wait cannot be reported */
	GHashTable *totals_by_task;
};

void ks_ranking_init(struct ks_ranking *ranking, const struct ks_header *header,
		     const struct ks_cause_query *query);
void ks_ranking_release(struct ks_ranking *ranking);

/* A fast test: true if a wait of this duration and timer lateness cannot affect the ranking. */
static inline bool ks_ranking_ignores(const struct ks_ranking *ranking, int64_t duration,
				      int64_t lateness)
{
	return lateness <= ranking->max_timer_lateness &&
	       ks_add_durations(duration, ranking->query.adds_timer_lateness ? lateness : 0) <
		       ranking->threshold;
}

/* A vCPU's wait is also that of the guest's tasks that it delayed, on the guest's CPU. */
bool ks_ranking_matches_tasks(const struct ks_ranking *ranking,
			      const struct ks_explanation *explanation);

/* Notes the wait's timer. False if it cannot be reported, whichever tasks its guest wakes next. */
bool ks_ranking_accepts(struct ks_ranking *ranking, const struct ks_explanation *explanation);

/*
 * Copies an accepted explanation, and takes ownership of its guest_wakeups and label.
 * Returns the total that a summary has added it to, or NULL.
 */
struct ks_task_total *ks_ranking_add(struct ks_ranking *ranking,
				     const struct ks_explanation *explanation);

/* Adds an empty total with the task, subject, span name and stream of key. */
struct ks_task_total *ks_ranking_add_total(struct ks_ranking *ranking,
					   const struct ks_task_total *key);

/* Counts a wait in omitted, if it matches the query. */
void ks_ranking_omit(struct ks_ranking *ranking, struct ks_omitted_intervals *omitted,
		     const struct ks_explanation *explanation);

/* After the last wait: leaves at most max_count explanations and totals, the longest first. */
void ks_ranking_sort(struct ks_ranking *ranking);

#endif
