/*
 * Every task's runs, waits and sleeps, in the history's temporary file. Each record links to its
 * task's previous one, and a sleep to its waker's record at the waking, so chain.h can explain
 * any range backwards from its end. Time between two records is unknown.
 */
#ifndef KS_TASK_LOG_H
#define KS_TASK_LOG_H

#include "task_context.h"

/* The address of a record, or of a slot that receives one later. 0 is none. */
typedef uint64_t ks_record_link;

enum record_kind {
	RECORD_NONE,
	RECORD_RUN,
	RECORD_WAIT,
	RECORD_SLEEP,
	RECORD_UNKNOWN,
	RECORD_KINDS
};

struct run_record {
	uint64_t first_fault; /* among the page faults of cpu */
	uint32_t fault_count;
	uint16_t cpu;
	uint16_t padding;
};

struct wait_record {
	struct wait_path path;
	int32_t waker_pid; /* 0 unless a task's wake-up started it */
	uint32_t padding;
};

/* Also the time before a task's fork, which its parent ends. */
struct sleep_record {
	const struct ks_cause *ended_by; /* a task, an interrupt, or a cause to report as it is */
	ks_record_link waker_record; /* if that is a task */
	int64_t overdue_ts; /* from here on its timer was late; else its end */
	struct sleep_context context;
	int32_t prio;
	uint16_t waker_cpu;
	uint16_t state; /* an enum ks_state; 0 if the switch-out is not recorded */
};

struct task_record {
	int64_t from, to;
	ks_record_link previous;
	union {
		struct run_record run;
		struct wait_record wait;
		struct sleep_record sleep;
		const struct ks_cause *unknown;
	};
	/* Not stored: */
	enum record_kind kind;
	uint64_t index; /* among the records of its kind, in the order of their ends */
};

/* One life of a task. */
struct task_life {
	struct ks_tracked_task task; /* as it was at the end of the logs' range, or of its life */
	ks_record_link last_record; /* likewise */
	struct ks_time_range range; /* from its first record to its last, or to its exit */
	int64_t last_seen_ts; /* excludes a discarded interval, which the next life may end */
	uint16_t stream, cpu; /* of last_record */
	bool is_forked, has_exited;
};

/* In task_history.log. Its members are private, except those for the explainer. */
struct task_log {
	struct task_context context;
	struct task_life life;
	bool is_past_range; /* life.task and life.last_record are final */
	ks_record_link head;
	int64_t end; /* of head */
	ks_record_link origin; /* the slot for a record before the first */
	ks_record_link pending_slot; /* receives the first record that reaches pending_ts */
	int64_t pending_ts;
	struct sleep_record fork; /* if the wake-up before its first record turns out to be one */
	bool has_ended; /* the life was complete when the task was released */
	/* For the explainer: */
	struct state_candidate *state_candidate;
};

extern const struct ks_cause ks_cause_unknown_state, ks_cause_unknown_waker, ks_cause_still_asleep;

struct ks_task_log_options {
	int64_t range_end;
	bool explains_many_ranges; /* so a larger cache of records saves time */
	/* Called with the history for each life that has records, once they are complete. */
	void (*on_life_end)(void *context, const struct task_life *life);
};

/* Sets history->logs and history->contexts, which events own. */
void ks_task_logs_init(struct ks_history *history, struct ks_events *events,
		       struct ks_task_log_options options);
void ks_task_logs_finish(struct ks_history *history);

struct task_log *ks_task_log_get(struct ks_history *history, struct ks_tracked_task *task);

/* Ends the life of a dead task, before ks_history_release_task(). */
void ks_task_log_release(struct ks_history *history, struct ks_tracked_task *task);

/* As the tracker's hooks. The first follows ks_history_add_wakeup(). */
void ks_task_log_add_wakeup(struct ks_history *history, const struct ks_entry *entry,
			    struct ks_tracked_task *task);
void ks_task_log_add_interval(struct ks_history *history,
			      const struct ks_tracked_interval *interval);
void ks_task_log_add_sleep(struct ks_history *history, const struct ks_tracked_interval *sleep);

/* During the pass: a link to the task's record that reaches ts, which is the current time. */
ks_record_link ks_task_log_link(struct ks_history *history, struct ks_tracked_task *task,
				int64_t ts);

/* The functions below are for use after ks_task_logs_finish(). */

/* The last record of a life; 0 if it has none. */
ks_record_link ks_task_log_find_head(struct ks_history *history, const struct ks_tracked_task *task,
				     uint32_t life);

/* False if link leads to no record. */
bool ks_task_log_load(struct ks_history *history, ks_record_link link, struct task_record *record);

/* Loads the first sleep of a vCPU's thread that ends after ts and that a host task ends. */
bool ks_task_log_find_vcpu_sleep(struct ks_history *history, const struct vcpu_history *vcpu,
				 int64_t ts, struct task_record *record);

#endif
