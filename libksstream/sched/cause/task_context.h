/*
 * What the trace shows around a sleep or a run: the system call, lock, block request, stack and
 * sched_blocked_reason of a sleep, the timer that ends it, and the page faults of a run.
 */
#ifndef KS_TASK_CONTEXT_H
#define KS_TASK_CONTEXT_H

#include "history.h"
#include "span/span_event.h"

struct ks_block_request {
	const char *name; /* the device and operation; NULL if there is no request */
	int64_t issue_ts; /* KS_NO_VALUE if that is not recorded */
	int64_t complete_ts;
};

/* The parts of a sleep's context that most sleeps lack. */
struct sleep_details {
	const char *lock;
	struct ks_block_request request;
	bool is_ended_by_request; /* the wake-up follows its completion, in the same context */
	bool is_io_wait; /* by sched_blocked_reason */
	uint16_t padding;
	uint32_t frame_count;
	uint64_t first_frame; /* of the stack */
	uint64_t blocked_caller; /* 0 without a sched_blocked_reason */
};

enum timer_kind : uint8_t { TIMER_NONE, TIMER_HIGH_RESOLUTION, TIMER_WHEEL, TIMER_KINDS };

struct timer_callback {
	union {
		uint64_t address;
		const char *name;
	};
	bool has_name;
	enum timer_kind kind;
	uint8_t padding[6];
};

struct sleep_context {
	const char *syscall; /* may be NULL */
	uint64_t details; /* 1 + the index of its struct sleep_details, or 0 */
	struct timer_callback timer; /* in which the wake-up was recorded */
};

/* In a task's log. Its members are private. */
struct task_context {
	uint64_t gap_count; /* ks_task_contexts.gap_count when syscall and lock were valid */
	const char *syscall;
	int64_t lock_key;
	struct sleep_details details; /* of the current or next sleep */
	uint64_t last_details; /* as sleep_context.details, of the latest sleep */
};

void ks_task_contexts_init(struct ks_history *history, struct ks_events *events);

/* As the tracker's hooks, and the CPU states' on_event. */
bool ks_task_contexts_select_event(struct ks_history *history, const struct ks_event *event);
void ks_task_contexts_add_entry(struct ks_history *history, const struct ks_entry *entry);
void ks_task_contexts_add_switch(struct ks_history *history, const struct ks_entry *entry,
				 struct ks_tracked_task *prev);
void ks_task_contexts_add_gap(struct ks_history *history);
void ks_task_contexts_add_cpu_event(struct ks_history *history, struct ks_cpu_state *cpu,
				    const struct ks_entry *entry, const struct ks_cpu_event *event);

/* For syscall_scan.c. */
void ks_task_contexts_add_syscall(struct ks_history *history, const struct ks_entry *entry,
				  const struct ks_span_event *event);

/* wakeup is NULL if the sleep is open at the end. */
struct sleep_context ks_task_context_end_sleep(struct ks_history *history,
					       const struct ks_tracked_interval *sleep,
					       const struct ks_wakeup *wakeup);

/* For a wake-up in an interrupt: that interrupt, by name where the trace shows it. */
const struct ks_cause *ks_task_contexts_get_interrupt(struct ks_history *history,
						      const struct ks_tracked_interval *sleep,
						      const struct ks_wakeup *wakeup);

/* The number of a CPU's page faults since the previous call, and the index of the first. */
uint32_t ks_task_contexts_take_faults(struct ks_history *history, uint16_t machine, uint16_t cpu,
				      uint64_t *first);

/* The functions below are for use after the last entry. */

bool ks_task_contexts_has_faults(const struct ks_history *history, uint16_t machine);

/* How many of the count page faults of a CPU from the index first lie in range. */
uint64_t ks_task_contexts_count_faults(struct ks_history *history, uint16_t machine, uint16_t cpu,
				       uint64_t first, uint32_t count, struct ks_time_range range);

#endif
