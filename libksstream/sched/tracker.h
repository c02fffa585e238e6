/*
 * Tracks every task of every machine through the scheduler's events, in one
 * pass, and reports its runs, waits and sleeps. ks-sched(1) states the rules.
 */
#ifndef KS_TRACKER_H
#define KS_TRACKER_H

#include "event/derived.h"
#include "sched_event.h"

/* A task. It is valid as long as the tracker, and is reused for the next task with its pid. */
struct ks_tracked_task {
	int32_t pid;
	uint32_t life; /* how many tasks had this pid before */
	uint16_t machine;
	int32_t prio; /* the latest seen, or KS_NO_PRIO */
	const char *comm; /* the latest seen; equal names have one address */
	void *user; /* NULL until the caller sets it */
	struct ks_task_cpu_state *cpu_state; /* private to cpu_state.c */
};

enum ks_wait_kind {
	KS_WAIT_WAKEUP,
	KS_WAIT_PREEMPT,
	KS_WAIT_UNKNOWN, /* the data do not include the event that started it */
};

struct ks_wait {
	enum ks_wait_kind kind;
	enum ks_sched_kind started_by;
	int32_t by; /* the waker, or the task that took the CPU */
};

/* Why a wait or a sleep was discarded. */
enum ks_discard_reason {
	KS_DISCARD_NONE,
	KS_DISCARD_LOST, /* it overlaps a gap */
	KS_DISCARD_UNTRACED_CPU,
	KS_DISCARD_RAN_UNSEEN,
	KS_DISCARD_AMBIGUOUS, /* the events can be read in another order or sense */
	KS_DISCARD_NO_WAKEUP, /* the task slept, then ran with no recorded wake-up */
	KS_DISCARD_FILTERED, /* the recording omits switches, possibly of this task */
	KS_DISCARD_UNKNOWN_START, /* a first switch-in: the task may have been forked unrecorded */
};

/* A run, a wait or a sleep, at its end. */
struct ks_tracked_interval {
	enum ks_derived type; /* ks_event_is_sched_interval() or ks_event_is_sleep() */
	struct ks_tracked_task *task;
	int64_t start;
	int64_t end;
	uint16_t stream;
	uint16_t cpu;
	enum ks_state state; /* of a run or a sleep, at the switch-out; 0 if that is unrecorded */
	bool partial; /* of a run */
	bool migrated; /* of a run: the task's previous run was on another CPU */
	/* Of a wait or a sleep. A sleep's wait is the one that its wake-up starts. */
	struct ks_wait wait;
	enum ks_discard_reason discard_reason;
	int32_t prio; /* the priority that the task had for the longest part of the wait */
	bool initial; /* only an edge of the data cuts it, which is no sign of loss */
	bool uncertain; /* it starts late, or the machine has CPUs that were not traced */
	bool starts_late; /* at its sched_wakeup, since the trace lacks its sched_waking */
	bool inferred; /* no event shows that the waking took effect */
};

/* Saturates, since a hand-made stream may span more than 63 bits. */
static inline int64_t ks_get_elapsed(int64_t start, int64_t end)
{
	int64_t elapsed;

	return __builtin_sub_overflow(end, start, &elapsed) ? INT64_MAX : elapsed;
}

/* The enumerator's suffix in lower case, such as "wakeup" or "untraced_cpu". */
const char *ks_wait_kind_name(enum ks_wait_kind kind);
const char *ks_discard_reason_get_name(enum ks_discard_reason reason);

enum ks_queue_change {
	KS_QUEUE_BEGIN, /* a wait starts, and replaces any current one */
	KS_QUEUE_SELECT_CPU, /* the wake-up in progress has chosen its CPU */
	KS_QUEUE_MIGRATE,
	KS_QUEUE_AMBIGUOUS, /* after a tie it sleeps or waits; BEGIN or CANCEL follows */
	KS_QUEUE_CANCEL, /* it has been sleeping since ts */
};

/*
 * Any hook may be NULL. They are called in causal order, once the tracker has
 * seen a later timestamp. An entry is valid only during the call.
 */
struct ks_tracker_hooks {
	/*
	 * No call of on_queue precedes a wait of kind KS_WAIT_UNKNOWN. One that a task's
	 * first switch-in ends is deferred by 20 to 100 ms, but not past the machine's end.
	 */
	void (*on_interval)(void *context, const struct ks_tracked_interval *interval);
	/* After on_wakeup for the wake-up that ends it. It is on the CPU that the task left. */
	void (*on_sleep)(void *context, const struct ks_tracked_interval *sleep);
	/* Before the intervals that the switch ends. The idle task has pid 0. */
	void (*on_switch)(void *context, const struct ks_entry *entry, struct ks_tracked_task *prev,
			  struct ks_tracked_task *next);
	/* The wake-up that starts the task's next wait, if it has one. */
	void (*on_wakeup)(void *context, const struct ks_entry *entry,
			  struct ks_tracked_task *task);
	/* Where a waiting task is queued. The CPUs may be KS_NO_CPU. */
	void (*on_queue)(void *context, struct ks_tracked_task *task, enum ks_queue_change step,
			 int64_t ts, int32_t from_cpu, int32_t cpu);
	/* A CPU's first entry, or first after a gap, identifies its current task. */
	void (*on_first_entry)(void *context, const struct ks_entry *entry,
			       struct ks_tracked_task *task);
	/* A gap opens or closes in a stream that may hold scheduler or selected events. */
	void (*on_gap)(void *context, const struct ks_entry *mark, bool opens);
	/* Called once per event: whether on_entry gets its entries, from one buffer per CPU. */
	bool (*selects_event)(void *context, const struct ks_event *event);
	void (*on_entry)(void *context, const struct ks_entry *entry);
	/* See dead_tasks.h. False keeps the task. It may free the task's user, and clear it. */
	bool (*on_release)(void *context, struct ks_tracked_task *task);
};

/* The number of occurrences of an anomaly, and the ts and CPU of the first. */
struct ks_anomaly {
	uint64_t count;
	int64_t ts;
	uint16_t cpu;
};

struct ks_tracker_counts {
	uint64_t events[KS_SCHED_KINDS];
	/* Evidence of loss that has no loss entry: */
	struct ks_anomaly unexplained; /* switch-ins of a task that nothing woke or preempted */
	struct ks_anomaly mismatched; /* switches from another task than the CPU was running */
	bool filtered; /* the recording omits sched_switch events, as after trace-cmd record -P */
	/* CPUs without data that wake-ups or migrations named, in order of appearance. */
	uint16_t *untraced;
	size_t untraced_count;
};

enum ks_start {
	KS_START_WAKING, /* the default */
	KS_START_WAKEUP, /* ignore sched_waking */
	KS_START_NEVER, /* ignore the machine */
};

/* "waking", "wakeup" and NULL. */
extern const char *const ks_start_names[];

/* Fails if a machine's clock or an earlier filter would make waits false. */
int ks_tracker_check_input(struct ks_events *events, uint16_t machine, struct ks_error *err);

struct ks_tracker;

/*
 * events and hooks must outlive the result; hooks may be NULL. A machine whose
 * header has no spans ends with the input.
 */
struct ks_tracker *ks_tracker_new(struct ks_events *events, const struct ks_tracker_hooks *hooks,
				  void *context);

struct ks_cpu_states;

/* Call these before the first entry. The tracker updates states just before it calls a hook. */
void ks_tracker_set_cpu_states(struct ks_tracker *tracker, struct ks_cpu_states *states);
void ks_tracker_set_start(struct ks_tracker *tracker, uint16_t machine, enum ks_start start);

/* Between entries: no further run is reported. */
void ks_tracker_omit_runs(struct ks_tracker *tracker);

/*
 * Must be called with every entry, in order. Intervals that end before the last entry's ts
 * have then been reported, except the deferred ones.
 */
int ks_tracker_add_matrix(struct ks_tracker *tracker, const struct ks_matrix *matrix,
			  struct ks_error *err);

/*
 * Declares that no entry earlier than *ts will follow. Lowers *ts to the time before
 * which every interval has been reported.
 */
int ks_tracker_advance(struct ks_tracker *tracker, int64_t *ts, struct ks_error *err);

int ks_tracker_finish(struct ks_tracker *tracker, struct ks_error *err);

/* The end of the earliest deferred interval, or INT64_MAX. */
int64_t ks_tracker_get_deferred_ts(const struct ks_tracker *tracker);

/* Reports the deferred intervals now, by the evidence so far. */
void ks_tracker_report_deferred(struct ks_tracker *tracker);

const struct ks_tracker_counts *ks_tracker_get_counts(const struct ks_tracker *tracker,
						      uint16_t machine);

/* The task that has a pid now. */
struct ks_tracked_task *ks_tracker_get_task(struct ks_tracker *tracker, uint16_t machine,
					    int32_t pid);
/* Likewise, but NULL for a task that is released or has not been seen. */
struct ks_tracked_task *ks_tracker_find_task(const struct ks_tracker *tracker, uint16_t machine,
					     int32_t pid);
bool ks_tracked_task_is_waiting(const struct ks_tracked_task *task);

#endif
