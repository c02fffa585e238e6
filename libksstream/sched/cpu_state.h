/*
 * The state of each CPU, as an output of the tracker: its current task, interrupt stack, running
 * hrtimer and guest mode, and whether each is known.
 */
#ifndef KS_CPU_STATE_H
#define KS_CPU_STATE_H

#include "cpu_event.h"

enum { KS_MAX_IRQ_DEPTH = 12 };

struct ks_irq_frame {
	const struct ks_cause *cause;
	enum ks_irq_class irq_class;
	int64_t irq_number; /* of KS_IRQ_HANDLER, else KS_NO_VALUE */
	int64_t since;
};

struct ks_timer_expiry {
	int64_t due; /* the hard expiry time, on the trace's clock */
	int64_t lateness; /* 0 if it expired by then */
	int64_t slack; /* the hard less the soft expiry time */
};

/* Whether an hrtimer caused a wake-up. */
enum ks_timer_status : uint8_t {
	KS_TIMER_NONE,
	KS_TIMER_MEASURED,
	KS_TIMER_INITIAL, /* it may have, and was started before the data */
	KS_TIMER_UNKNOWN, /* it may have, and its events are lost or filtered */
};

/* The latest hrtimer that expired on a CPU. */
struct ks_cpu_timer {
	enum ks_timer_status status; /* while its function runs; else KS_TIMER_NONE */
	unsigned int irq_depth; /* at which it runs */
	struct ks_timer_expiry expiry;
	int32_t starter_pid;
	int64_t exit_ts;
	int64_t now; /* the kernel's latest reading of the timer's clock, or KS_NO_VALUE */
	int64_t now_ts; /* of the first entry with that reading */
};

enum ks_guest_mode { KS_MODE_UNKNOWN, KS_MODE_HOST, KS_MODE_GUEST };

struct ks_machine_state {
	const struct ks_header *header;
	uint16_t index;
	unsigned int kernel_version; /* 0 if unknown */
	unsigned int open_gap_count;
	bool had_gaps;
	bool has_irq_exits[KS_IRQ_CLASS_COUNT];
	bool lacks_irq_exits[KS_IRQ_CLASS_COUNT]; /* so entries of that class are not stacked */
	bool has_timer_starts, has_timer_entries, has_timer_exits;
	bool has_need_resched; /* the flag is recorded */
	/* Private: */
	bool is_filter_known, is_filtered;
	GPtrArray *cpus; /* by id, with holes */
	GHashTable *timers; /* the started hrtimers, by address */
};

/* Read-only, except for user. It lasts as long as its ks_cpu_states. */
struct ks_cpu_state {
	struct ks_machine_state *machine;
	uint16_t id;
	/* NULL before the CPU's first entry, from a gap until the next entry, and after the end. */
	struct ks_tracked_task *task;
	const struct ks_cause *task_cause; /* of kind KS_CAUSE_UNKNOWN if task is NULL */
	int64_t since; /* the switch or gap edge; INT64_MIN before the first */
	bool is_switched_in; /* a switch showed task, and not just the pid of an entry */
	unsigned int open_gap_count; /* over the machine's streams */
	struct ks_irq_frame irq_stack[KS_MAX_IRQ_DEPTH];
	unsigned int irq_depth;
	bool is_irq_stack_known; /* else the data may begin inside an interrupt */
	const struct ks_cause *cokernel_thread; /* NULL while Linux runs */
	unsigned int cokernel_irq_depth; /* of the interrupts that it preempted */
	struct ks_cpu_timer timer;
	enum ks_guest_mode guest_mode; /* KS_MODE_HOST from a switch until a recorded guest entry */
	void *user; /* NULL until the caller sets it */
};

/* Any of these may be NULL. They precede the tracker's own hook for the same entry. */
struct ks_cpu_hooks {
	/*
	 * From ts on, cause occupies the CPU: the innermost interrupt, else the task, or unknown.
	 * It may repeat. Before the first call it is ks_cause_unrecorded. An NMI's ts is in the
	 * past.
	 */
	void (*on_change)(void *context, struct ks_cpu_state *cpu, int64_t ts,
			  const struct ks_cause *cause, enum ks_decision decision);
	/*
	 * The time from since until now that was reported as old belongs to cause. That is the task
	 * under its final name and priority, or unknown if a switch or interrupt exit is missing.
	 */
	void (*on_revision)(void *context, struct ks_cpu_state *cpu, int64_t since,
			    const struct ks_cause *old, const struct ks_cause *cause);
	/* frame has left the stack. exit_entry is NULL if its exit was not recorded. */
	void (*on_irq_end)(void *context, struct ks_cpu_state *cpu,
			   const struct ks_irq_frame *frame, const struct ks_entry *exit_entry);
	/* After an event of a tracked feature has been applied. */
	void (*on_event)(void *context, struct ks_cpu_state *cpu, const struct ks_entry *entry,
			 const struct ks_cpu_event *event);
};

struct ks_cpu_states;

/*
 * Attaches to tracker, before its first entry. The current task is always tracked, and
 * features adds KS_TRACK_ bits. hooks is copied.
 */
struct ks_cpu_states *ks_cpu_states_new(struct ks_tracker *tracker, struct ks_events *events,
					unsigned int features, const struct ks_cpu_hooks *hooks,
					void *context);

struct ks_cpu_state *ks_cpu_states_get(struct ks_cpu_states *states, uint16_t machine, uint16_t id);
const struct ks_machine_state *ks_cpu_states_get_machine(const struct ks_cpu_states *states,
							 uint16_t machine);
struct ks_causes *ks_cpu_states_get_causes(const struct ks_cpu_states *states);

/* The cause that represents task, with its current name and priority. */
const struct ks_cause *ks_cpu_states_get_task_cause(struct ks_cpu_states *states,
						    struct ks_tracked_task *task);

/* For a caller that needs only wake-up contexts: the CPUs' tasks and causes become undefined. */
void ks_cpu_states_omit_tasks(struct ks_cpu_states *states);

/* True if counts show that the kernel recorded only some of a machine's switches. */
bool ks_counts_show_filter(const struct ks_tracker_counts *counts);

/*
 * For a part of a recording: overrides what its entries show of a filter. selected_pids has the
 * int32_t pids of the tasks that pass it.
 */
void ks_cpu_states_set_filtered(struct ks_cpu_states *states, uint16_t machine, bool is_filtered,
				const GArray *selected_pids);

/* Unless it has been set, ks_counts_show_filter() for the entries so far. */
bool ks_cpu_states_is_filtered(const struct ks_cpu_states *states, uint16_t machine);

/*
 * After the last entry of a filtered machine: ks_cause_filtered if other tasks may have run
 * unrecorded in time that was reported as cause, else cause.
 */
const struct ks_cause *ks_cpu_states_get_filtered_cause(const struct ks_cpu_states *states,
							uint16_t machine,
							const struct ks_cause *cause);

/* The context in which a wake-up was recorded. */
struct ks_wakeup_context {
	const struct ks_cause *interrupt; /* NULL if none is known; its name may be "" */
	bool may_be_softirq; /* the kernel's flags do not distinguish a softirq from the task */
	bool may_be_interrupt; /* the flags were not recorded, and no interrupt is known to run */
	struct ks_timer_expiry timer; /* zeroed unless an hrtimer's function woke the task */
	enum ks_timer_status timer_status; /* valid if the machine has all three timer events */
};

/* For the tracker's hook of the wake-up entry of the task woken_pid, which cpu recorded. */
struct ks_wakeup_context ks_cpu_states_get_wakeup_context(const struct ks_cpu_states *states,
							  const struct ks_cpu_state *cpu,
							  const struct ks_entry *entry,
							  int32_t woken_pid);

/* Only the tracker calls the rest. decision is KS_DECISION_NONE for an exec that changes a pid. */
void ks_cpu_states_apply_switch(struct ks_cpu_states *states, const struct ks_entry *entry,
				struct ks_tracked_task *prev, struct ks_tracked_task *next,
				enum ks_decision decision);
void ks_cpu_states_apply_first_entry(struct ks_cpu_states *states, const struct ks_entry *entry,
				     struct ks_tracked_task *task);
void ks_cpu_states_apply_wakeup(struct ks_cpu_states *states, const struct ks_entry *entry);
void ks_cpu_states_apply_gap(struct ks_cpu_states *states, const struct ks_entry *mark, bool opens);
void ks_cpu_states_apply_end(struct ks_cpu_states *states, uint16_t machine, int64_t ts);
void ks_cpu_states_release_task(struct ks_cpu_states *states, struct ks_tracked_task *task);
bool ks_cpu_states_tracks_event(const struct ks_cpu_states *states, const struct ks_event *event);
void ks_cpu_states_apply_event(struct ks_cpu_states *states, const struct ks_entry *entry);

#endif
