/*
 * A sequence of intervals at the resolution of bins. One at least as long as a bin has its own
 * box; the shorter ones that start in one bin share a box. So there are at most two boxes a bin.
 */
#ifndef KS_TRACK_H
#define KS_TRACK_H

#include "histo/bins.h"
#include "sched/cause.h"

enum ks_box_kind : uint8_t {
	KS_BOX_RUN,
	KS_BOX_WAKEUP,
	KS_BOX_PREEMPT,
	KS_BOX_OPEN,
	KS_BOX_DISCARDED,
	KS_BOX_THROTTLED, /* a wait that is mostly throttled, or that cause */
	KS_BOX_LATE_TIMER, /* from the expiry time of the timer that woke the task */
	KS_BOX_BLOCKED, /* a sleep that another task ended */
	KS_BOX_SLEEP, /* any other sleep */
	KS_BOX_INTERRUPT,
	KS_BOX_HYPERVISOR,
	KS_BOX_IDLE, /* only as a cause */
	KS_BOX_SPAN,
	KS_BOX_FREQUENCY,
	KS_BOX_OTHER, /* of KS_INTERVAL_OTHER */
	KS_BOX_UNKNOWN, /* the trace does not show which task ran */
	KS_BOX_EVENTS, /* replaces runs on a machine that has none */
};

constexpr unsigned int KS_BOX_KIND_COUNT = KS_BOX_EVENTS + 1;

struct ks_box_interval {
	int64_t start, end;
	struct ks_timeline_lane *task; /* NULL for an interval of a CPU */
	const char *comm; /* the task's name at end */
	const char *name; /* of a span, of waker or of cause_task */
	/*
	 * May be NULL. It is the interrupt, or the one that ended a sleep; or it took more than
	 * half of a wait or a timer's lateness; or the box is in a lane of causes.
	 */
	const struct ks_cause *cause;
	union {
		struct ks_timeline_lane *waker; /* of KS_BOX_BLOCKED */
		struct ks_timeline_lane *cause_task; /* with cause, if that is a task */
		int64_t frequency; /* of KS_BOX_FREQUENCY, in kHz */
	};
	enum ks_box_kind kind;
	uint16_t cpu;
	bool is_uncertain;
	bool is_lower_bound; /* its duration is */
	bool is_initial; /* it began before the data */
};

static inline int64_t ks_box_interval_get_duration(const struct ks_box_interval *interval)
{
	return ks_get_elapsed(interval->start, interval->end);
}

struct ks_box {
	int64_t start, end; /* within the range */
	int64_t time; /* how much of that its intervals cover */
	int64_t count;
	struct ks_box_interval longest; /* not clipped to the range */
	bool is_small; /* its intervals are shorter than a bin */
	bool is_first_wait; /* it is never shared, so that the order of arrival has no effect */
};

/* A zeroed track is empty; g_free() its boxes. */
struct ks_track {
	struct ks_box *boxes;
	size_t box_count;
	int64_t shared_until; /* the last timestamp of the bin that the last box starts in */
};

/*
 * Takes intervals that intersect the range, in the order of their ends, except that
 * the earliest may come at any point. Returns the time added.
 */
int64_t ks_track_add(struct ks_track *track, const struct ks_bins *bins,
		     const struct ks_box_interval *interval);

/* As ks_track_add(), but lengthens the last box if it is adjacent, with equal task, comm and CPU.
 */
void ks_track_extend(struct ks_track *track, const struct ks_bins *bins,
		     const struct ks_box_interval *interval);

/* The length of the part of interval that lies in the range. */
int64_t ks_box_interval_get_visible_time(const struct ks_box_interval *interval,
					 const struct ks_bins *bins);

/* Adds the intervals of a later box. */
void ks_box_merge(struct ks_box *box, const struct ks_box *later);

/* An interval of the task or interrupt that took more than half of wait, or NULL. */
const struct ks_box_interval *ks_track_find_majority_run(const struct ks_track *runs,
							 const struct ks_box_interval *wait);

/* The part of a track in one bin. */
struct ks_bin_coverage {
	double fraction; /* of the bin, from 0 to 1 */
	const struct ks_box_interval *top; /* of the box with the most time there; may be NULL */
	const struct ks_box_interval *top_small; /* likewise among the small boxes */
	double top_fraction, top_small_fraction;
};

/* An element for each bin, to be freed with g_free(). */
struct ks_bin_coverage *ks_track_get_coverage(const struct ks_track *track,
					      const struct ks_bins *bins);

#endif
