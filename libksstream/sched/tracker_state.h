/*
 * The tracker's internals. tracker.c selects the relevant entries as steps. ties.c orders
 * the steps of one timestamp, using tie_search.c and hypothesis.c. waits.c and wakeups.c
 * apply them to the tasks of task_table.c, with sleeps.c. missing_wait.c, first_wait.c,
 * coverage.c, skew.c, exec.c and auxiliary_event.c interpret inconsistent sequences of events.
 */
#ifndef KS_TRACKER_STATE_H
#define KS_TRACKER_STATE_H

#include "cpu_state.h"
#include "event/classifier.h"
#include "event/task_name.h"
#include "tracker.h"

/* The assumed maximum lag between two CPUs' clocks: with evidence of skew, and without. */
enum { MAX_SKEW_NS = 20'000'000, SMALL_SKEW_NS = 1'000'000 };

enum { DEADLINE_PRIORITY = -1 };

/* Whether a filtered recording holds all switches of a task. */
enum coverage : uint8_t { COVERAGE_UNKNOWN, COVERAGE_FULL, COVERAGE_PARTIAL };

/* The hypothesis that the kernel filtered a machine's sched_switch events. */
struct switch_filter {
	uint32_t generation; /* incremented when it becomes active */
	uint32_t consistent_switch_count;
	uint32_t covered_run_count; /* complete runs of tasks with COVERAGE_FULL */
	bool is_active;
	bool selects_tasks; /* a pid filter explains every missing switch so far */
};

enum auxiliary_kind {
	AUXILIARY_NONE,
	AUXILIARY_TICK_EXIT,
	AUXILIARY_RUNTIME,
	AUXILIARY_SIGNAL,
	AUXILIARY_PRIORITY,
	AUXILIARY_EXIT
};

struct auxiliary_event {
	enum auxiliary_kind kind;
	const struct ks_field *pid, *priority;
};

enum yield { YIELD_NO, YIELD_POSSIBLE, YIELD_YES };

/* A run, or a sched_wakeup, that came ahead of any sched_waking. */
struct early_run {
	int64_t ts; /* of that, or of the task's latest wake-up wait's end */
	int32_t max_lag; /* of a wake-up that may belong to the run */
	uint8_t remaining_wait_count; /* until it expires; 0 if there is no early run */
	bool is_tentative; /* it was the task's first run, whose waking may precede the data */
};

/* A wake-up that may be sorted before the switch-out of the sleep that it ends. */
struct early_wakeup {
	int64_t ts;
	int64_t next_ts; /* of the latest wake-up that it may have displaced, else ts */
	bool is_set;
};

/* The priorities of a task whose priority has changed in its current state. */
struct priority_history {
	int64_t changed_ts; /* of the latest change; stale if not after the task's since */
	int64_t longest_duration; /* that one priority lasted before that */
	int32_t longest_priority;
};

/*
 * docs/architecture.md shows the transitions. A hypothesis has one of the first
 * six states, which are in order of decreasing probability.
 */
enum task_state : uint8_t {
	TASK_SLEEPING,
	TASK_WOKEN, /* waiting, after sched_wakeup or sched_wakeup_new */
	TASK_PREEMPTED,
	TASK_PREEMPTED_OR_SLEEPING, /* its switch-out can be interpreted as either */
	TASK_RUNNING,
	TASK_DEAD,
	TASK_WAKING, /* waiting, after sched_waking */
	TASK_SLEEPING_AFTER_WAKING, /* the waking that it got while running may be in progress */
	TASK_UNKNOWN, /* a gap or a missing switch has invalidated its state */
	TASK_UNSEEN, /* it has neither run nor waited since it got its pid */
};

/* The cases in which later events are interpreted by how a task left its CPU. */
enum switch_out_kind : uint8_t {
	SWITCH_OUT_NONE,
	SWITCH_OUT_OTHER,
	SWITCH_OUT_STATE_R, /* without the preempt flag */
	SWITCH_OUT_STATE_S, /* to another task than idle, so it may have stayed runnable */
	SWITCH_OUT_YIELD, /* a deadline task's sched_yield() */
	SWITCH_OUT_ZOMBIE, /* state Z, in which a thread group leader exits */
};

/* A task's state within one tie, which is a set of steps with equal timestamps. */
struct tie {
	uint64_t serial; /* of the tie */
	int64_t earliest; /* task.earliest before the tie */
	uint32_t source; /* of the task's first step */
	uint32_t transition_count;
	uint32_t conflict; /* index in ks_tracker.conflicts plus 1, or 0 */
	bool has_valid_order; /* at least one order of its steps is valid */
	bool is_earlier_wait_ambiguous; /* orders differ on the wait from before the tie */
	bool are_inner_waits_ambiguous; /* or on the waits within the tie */
};

struct task {
	struct ks_tracked_task base; /* first member, so that pointers convert */
	struct ks_task_name *name; /* base.comm is its text */
	enum task_state state;
	enum switch_out_kind last_switch_out;
	uint16_t sleep_state; /* the ks_state of its latest switch-out if that was a sleep, or 0 */
	int64_t since; /* the ts at which it entered the state */
	int64_t earliest; /* the lower bound of since, if events are missing */
	uint64_t epoch; /* machine.epoch at since */
	int32_t cpu; /* where it runs or is queued */
	int32_t last_run_cpu; /* of its latest switch-in */
	struct ks_wait wait;
	struct ks_wait wakeup; /* the latest, even if it started no wait */
	int32_t preemptor; /* likewise */
	uint64_t woken_epoch; /* the machine's, when its wakings were last known to be paired */
	uint64_t hypotheses; /* a set, if a tie has left several; state is that of the first */
	struct tie tie;
	struct early_run early;
	bool woken_within_skew; /* from another CPU, so it may have been running still */
	struct early_wakeup early_wakeup;
	int32_t waker_cpu; /* on which wakeup was recorded */
	int64_t first_run_ts; /* if lacks_creation_event */
	int32_t first_run_cpu; /* likewise */
	bool lacks_creation_event; /* no wake-up preceded its first switch-in */
	struct priority_history priorities;
	struct first_wait *first_wait; /* while its report is deferred */
	uint32_t filter_generation; /* in which coverage was set */
	enum coverage coverage;
	bool is_forked; /* sched_process_fork has named it as the child */
	bool is_exiting; /* it has had its sched_process_exit */
	bool is_stopper; /* its name is that of a CPU's stopper thread, migration/N */
	bool has_signal; /* one was sent to it during its latest run */
	bool has_pending_waking; /* it got a sched_waking while running or preempted */
	/* Properties of the current wait: */
	bool is_start_ambiguous; /* it may have begun at any ts from earliest */
	bool names_untraced_cpu;
	bool maybe_running; /* the state was unknown at the wake-up */
	bool is_initial; /* its sched_waking may precede the data */
};

struct cpu {
	struct task *current; /* NULL until a switch shows it */
	struct task *first_entry_task; /* the task of its first entry, while current is NULL */
	int64_t since; /* the ts of the latest switch, or the start of contiguous data */
	int64_t end; /* of its span in a staggered recording; else 0 */
	int64_t idle_ts; /* of the latest switch to the idle task */
	uint16_t stream; /* of its switches */
	bool has_data;
	bool has_switched;
	bool is_listed_untraced;
	bool is_awaited; /* an event has named it at since, and it may yet show data */
	bool runs_stopper;
	bool has_migrated_task; /* the previous run of current was on another CPU */
	bool tick_needs_resched; /* the latest tick since the switch set need_resched */
	bool is_runtime_from_interrupt; /* likewise, a deadline task's latest sched_stat_runtime */
};

struct machine {
	struct ks_tracker_counts counts;
	GHashTable *tasks; /* by pid */
	struct cpu *cpus;
	size_t n_cpus;
	GHashTable *owners; /* streams, by CPU and event; NULL if there is only one */
	uint64_t epoch; /* counts the edges of gaps */
	int64_t gap_end; /* the latest */
	int64_t gap_edge_ts; /* of the latest edge of a gap, including those pending in the tie */
	int64_t skew; /* the longest time by which two events were seen out of causal order */
	int64_t stopper_since; /* when running_stopper_count last rose from 0 */
	GQueue first_waits; /* deferred, in order of time */
	int64_t begin; /* the latest start of a stream that shows scheduler events */
	struct ks_time_range
		overlap; /* in which all CPUs were recorded; unbounded unless staggered */
	int64_t end; /* of those streams; INT64_MAX until the input ends if they have no spans */
	int64_t last_ts; /* of its entries, if a stream has no spans */
	enum ks_start start;
	uint32_t open_gaps;
	int32_t gap_cpu; /* KS_NO_CPU if several end then */
	unsigned int kinds; /* a bit for each ks_sched_kind seen, up to the end of the tie */
	unsigned int described_kinds; /* likewise: it has the format, and no stage dropped them */
	struct switch_filter filter;
	uint32_t traced_cpu_count;
	uint32_t running_stopper_count;
	int32_t max_initial_pid; /* among the tasks that existed before the data */
	uint16_t index;
	uint16_t stream; /* the first that shows scheduler events */
	bool dropped_wakeup_new; /* an earlier stage has removed its sched_wakeup_new events */
	bool lacks_wakings; /* a sleeping task's sched_wakeup came without a sched_waking */
	bool may_lack_wakeups; /* a sleeping task ran without one, or a CPU was offline */
	bool has_contradiction; /* between its events, which clock skew can explain */
	bool has_ticks;
	bool lacks_cpu_list; /* the header does not say which CPUs have data */
	bool is_live; /* all its CPUs are traced */
	bool active; /* it has shown scheduler events, and they have not ended */
};

/* An entry of the current timestamp. */
struct step {
	struct ks_entry entry;
	struct machine *machine;
	struct ks_sched_layout *layout; /* with ROLE_SCHED */
	struct ks_sched_event event;
	struct task *task; /* the event's, if it is a scheduler event */
	unsigned int roles;
	/* Only in a tie: */
	uint32_t source;
	bool is_applied;
	struct task *prev; /* of a switch */
	struct conflict *conflict, *prev_conflict; /* of task and prev, if they have one */
};

/* The index range of the steps of one stream and CPU, whose order is certain. */
struct source {
	uint32_t next;
	uint32_t end;
};

struct ks_tracker {
	const struct ks_header *header;
	struct ks_tracker_hooks hooks;
	void *context;
	struct ks_cpu_states *cpu_states; /* optional */
	struct ks_sched_decoder *decoder;
	struct ks_classifier *roles;
	struct machine *machines;
	struct stream *streams;
	struct ks_cache task_cache; /* by machine and pid */
	struct ks_names *names;
	struct ks_pid_table *released_tasks; /* 2 * (life + 1), plus 1 for a zombie */
	GPtrArray *spare_users; /* the user members of released tasks */
	unsigned int added_task_count; /* since tasks were last released */
	unsigned int kept_task_count; /* at that time */
	struct step *steps; /* of one timestamp */
	uint32_t step_count;
	size_t step_bytes; /* of their payloads */
	struct ks_matrix carried; /* the entries of the first steps, from earlier matrices */
	struct source *sources;
	GArray *conflicts; /* of the current tie */
	uint64_t tie_count;
	size_t first_wait_count; /* in the queues of all machines */
	uint32_t capacity; /* of steps and sources */
	int64_t earliest_end_ts; /* the earliest end of an active machine */
	bool omits_runs;
	bool lacks_spans; /* in at least one stream */
	int64_t last_ts; /* of the last entry or watermark, if lacks_spans */
	int64_t flush_ts; /* flush pending steps when ts exceeds this */
};

#define CALL_HOOK(tracker, name, ...) \
	((tracker)->hooks.name ? (tracker)->hooks.name((tracker)->context, __VA_ARGS__) : (void)0)

#define UPDATE_CPU_STATES(tracker, name, ...) \
	((tracker)->cpu_states ? ks_cpu_states_##name((tracker)->cpu_states, __VA_ARGS__) : (void)0)

/* task_table.c */
[[gnu::returns_nonnull]] struct task *ks_task_find_uncached(struct ks_tracker *tracker,
							    struct machine *machine, int32_t pid);
void ks_task_reuse_pid(struct task *task);
void ks_task_update_attributes(struct ks_tracker *tracker, struct task *task,
			       const struct ks_sched_task *seen, int64_t ts);
void ks_task_set_priority(struct task *task, int32_t priority, int64_t ts);
/* The priority that the task has had for the longest part of its state, up to ts. */
int32_t ks_task_get_longest_priority(const struct task *task, int64_t ts);
bool ks_cpu_is_untraced(struct machine *machine, int32_t id, int64_t ts);

/* coverage.c */
/* False if the recording may omit switches of the task. */
bool ks_coverage_includes_task(const struct machine *machine, const struct task *task);
/* For a switch from prev on a CPU that was running current. */
void ks_coverage_note_mismatch(struct machine *machine, struct task *current, struct task *prev);
/* For every switch while the machine's filter is active. */
void ks_coverage_note_switch(struct machine *machine, struct task *prev, struct task *next);

/* exec.c */
void ks_exec_apply(struct ks_tracker *tracker, const struct step *step);
/* For a task_rename, which precedes sched_process_exec. */
void ks_exec_apply_rename(struct ks_tracker *tracker, const struct step *step);
/* For a step recorded by prev on a CPU that was running current. May make prev current. */
void ks_exec_detect_exchange(struct ks_tracker *tracker, const struct step *step,
			     struct task *current, struct task *prev);

/* first_wait.c */
void ks_first_wait_defer(struct ks_tracker *tracker, const struct step *step, struct task *task);
/* For a wake-up of a task that has a first_wait. */
void ks_first_wait_note_wakeup(const struct step *step);
void ks_first_waits_report_due(struct ks_tracker *tracker, struct machine *machine, int64_t ts);
void ks_first_waits_report_all(struct ks_tracker *tracker, struct machine *machine);

/* auxiliary_event.c */
struct auxiliary_event ks_auxiliary_classify_event(const struct ks_header *header,
						   const struct ks_event *event);
void ks_auxiliary_apply_entry(struct ks_tracker *tracker, struct machine *machine,
			      const struct auxiliary_event *event, const struct ks_entry *entry);
/* Whether a switch is a deadline task's sched_yield(). */
enum yield ks_auxiliary_detect_yield(const struct step *step);

/* skew.c */
/* For a switch-in, or a sched_wakeup, that no sched_waking preceded. ts is within the run. */
void ks_skew_note_early_run(const struct step *step, struct task *task, int64_t ts);
/* For a task that another CPU wakes soon after its first switch-in, at ts. */
void ks_skew_note_first_run(struct task *task, int64_t ts);
/* For a wake-up by another CPU of a task that is running or preempted. */
void ks_skew_note_early_wakeup(const struct step *step);
/* For a wake-up or birth of a task in a wake-up wait: one of the two may end a later sleep. */
void ks_skew_note_repeated_wakeup(const struct step *step);
/* For a wake-up that starts a wait, before the task's state changes. */
void ks_skew_note_wakeup(const struct step *step);
/* For two events that are sorted in reverse causal order, at these times. */
void ks_skew_note_reversal(struct machine *machine, int64_t effect_ts, int64_t cause_ts);
/* True if the wake-up that started the task's wait may belong to an earlier run. */
bool ks_skew_may_explain_wait(struct machine *machine, const struct task *task, int64_t end);
/* As ks_skew_may_explain_wait(), at the switch-in of a task that ran early or was
 * woken_within_skew. */
bool ks_skew_end_wait(const struct step *step, struct task *task);
/* For a wake-up, before the task's state changes. True if an earlier one may have ended the sleep.
 */
bool ks_skew_end_sleep(const struct step *step);
/* True for the sched_waking of the early run in progress, which is then accounted for. */
bool ks_skew_absorb_waking(const struct step *step);
/* True if the task may have run and slept on another CPU after this switch-out. */
bool ks_skew_may_reorder_switch_out(const struct step *step, const struct task *task);
/* True for a birth after the task's first run, or a wake-up or migration after its death. */
bool ks_skew_absorb_stale_event(const struct step *step);

/* missing_wait.c: for the switch-in of a task that is not known to be waiting. */
void ks_missing_wait_report(struct ks_tracker *tracker, const struct step *step, struct task *task);
/* True if the task may have stayed runnable although it left its CPU in state S. */
bool ks_missing_wait_may_follow_signal(const struct machine *machine, const struct task *task);

/* sleeps.c */
/* For a wake-up that starts a wait, before the task's state changes. False if it ends no sleep. */
bool ks_sleep_end_at_wakeup(const struct ks_tracker *tracker, const struct step *step,
			    bool untraced, struct ks_tracked_interval *sleep);
/* For a step that shows the task to have run. It has no effect unless the task is sleeping. */
void ks_sleep_discard(struct ks_tracker *tracker, const struct step *step, struct task *task);
/* Reports the sleeps that may lie within wait. */
void ks_sleep_note_discarded_wait(struct ks_tracker *tracker,
				  const struct ks_tracked_interval *wait);
/* At the end of the machine, for a task that has no discarded wait there. */
void ks_sleep_report_open(struct ks_tracker *tracker, struct machine *machine, struct task *task,
			  const struct ks_entry *at);

/* waits.c */
void ks_anomaly_record(struct ks_anomaly *anomaly, const struct ks_entry *entry);
struct ks_tracked_interval ks_wait_make_interval(enum ks_derived type, struct task *task,
						 int64_t start, const struct ks_entry *at);
/* Reports the task's wait as type, or as discarded if reason or the machine's state requires it. */
void ks_wait_report(struct ks_tracker *tracker, const struct machine *machine, struct task *task,
		    const struct ks_entry *at, enum ks_derived type, enum ks_discard_reason reason);
/* Marks the CPU's current task as unknown from ts. */
void ks_cpu_invalidate_current(struct machine *machine, uint16_t id, int64_t ts);
void ks_waits_apply_step(struct ks_tracker *tracker, const struct step *step);
void ks_waits_apply_gap_edge(struct ks_tracker *tracker, const struct step *step, bool reports_run);
void ks_waits_end_machine(struct ks_tracker *tracker, struct machine *machine);
void ks_wait_discard(struct ks_tracker *tracker, const struct step *step, struct task *task);
void ks_wait_queue(struct ks_tracker *tracker, struct task *task, enum ks_queue_change change,
		   int64_t ts, int32_t from_cpu, int32_t cpu);
void ks_wait_start_at_switch_out(struct ks_tracker *tracker, struct task *task);
bool ks_wait_is_spurious(struct machine *machine, const struct task *task);

/* wakeups.c */
void ks_wakeup_apply(struct ks_tracker *tracker, const struct step *step);
void ks_migration_apply(struct ks_tracker *tracker, const struct step *step);

/* ties.c: calls apply for each step, in an order that the kernel can have produced. */
typedef void ks_apply_step_fn(struct ks_tracker *tracker, const struct step *step);
void ks_ties_resolve(struct ks_tracker *tracker, uint32_t count, ks_apply_step_fn *apply_step);

/* Finds or adds a task. */
static inline struct task *ks_task_find(struct ks_tracker *tracker, struct machine *machine,
					int32_t pid)
{
	return ks_cache_get(&tracker->task_cache, ks_cache_make_key(machine->index, pid)) ?:
		       ks_task_find_uncached(tracker, machine, pid);
}

/* The result is valid until the next call. */
static inline struct cpu *ks_cpu_find(struct machine *machine, uint16_t id)
{
	while (G_UNLIKELY(machine->n_cpus <= id))
		(void)KS_APPEND(machine->cpus, machine->n_cpus);
	return &machine->cpus[id];
}

/* task is NULL if it is unknown. */
static inline void set_current_task(struct machine *machine, struct cpu *cpu, struct task *task,
				    int64_t ts)
{
	bool runs_stopper = task && task->is_stopper;

	cpu->current = task;
	if (G_LIKELY(runs_stopper == cpu->runs_stopper))
		return;
	if (!machine->running_stopper_count)
		machine->stopper_since = ts;
	machine->running_stopper_count += runs_stopper - cpu->runs_stopper;
	cpu->runs_stopper = runs_stopper;
}

static inline void enter_state(const struct machine *machine, struct task *task,
			       enum task_state state, int64_t ts)
{
	task->state = state;
	task->since = ts;
	task->earliest = ts;
	task->epoch = machine->epoch;
	task->hypotheses = 0;
	task->has_pending_waking = false;
	task->is_start_ambiguous = false;
}

/* A step with the timestamp of the end of another CPU's gap may lie within that gap. */
static inline uint64_t get_step_epoch(const struct step *step)
{
	const struct machine *machine = step->machine;

	return machine->epoch - (machine->epoch && machine->gap_end == step->entry.ts &&
				 machine->gap_cpu != step->entry.cpu);
}

static inline struct ks_wait make_wakeup_wait(const struct ks_tracker *tracker,
					      const struct step *wakeup)
{
	return (struct ks_wait){ KS_WAIT_WAKEUP, wakeup->event.kind,
				 ks_entry_get_recorded_pid(tracker->header, &wakeup->entry) };
}

static inline struct ks_wait make_preemption_wait(const struct task *task)
{
	return (struct ks_wait){ KS_WAIT_PREEMPT, KS_SCHED_SWITCH, task->preemptor };
}

/* False for forks, execs and renames, which no wait depends on. */
static inline bool changes_task_state(enum ks_sched_kind kind)
{
	return kind >= KS_SCHED_SWITCH && kind <= KS_SCHED_MIGRATE;
}

static inline bool is_dead(enum ks_state state)
{
	return state == KS_STATE_DEAD || state == KS_STATE_ZOMBIE;
}

static inline bool is_runnable(enum ks_state state)
{
	return state == KS_STATE_RUNNABLE || (state & KS_STATE_PREEMPTED);
}

static inline bool may_be_sleep(enum ks_state state)
{
	return state == KS_STATE_PREEMPTED_OR_IDLE || state == KS_STATE_RUNNABLE_OR_SLEEPING;
}

static inline bool is_state_known(const struct task *task)
{
	return task->state != TASK_UNKNOWN && task->state != TASK_UNSEEN;
}

static inline bool is_preempted(enum task_state state)
{
	return state == TASK_PREEMPTED || state == TASK_PREEMPTED_OR_SLEEPING;
}

static inline bool is_waiting(const struct task *task)
{
	return task->state == TASK_WAKING || task->state == TASK_WOKEN || is_preempted(task->state);
}

static inline bool is_sleeping(const struct task *task)
{
	return task->state == TASK_SLEEPING || task->state == TASK_SLEEPING_AFTER_WAKING;
}

static inline bool overlaps_gap(const struct machine *machine, const struct task *task)
{
	return task->epoch != machine->epoch || machine->open_gaps;
}

/* Whether some CPU of a staggered recording may have been off between the two times. */
static inline bool exceeds_overlap(const struct machine *machine, int64_t start, int64_t end)
{
	return start < machine->overlap.first || end > machine->overlap.last;
}

/* CPUs without data explain a contradiction as well, but no reversal. */
static inline bool may_be_skewed(const struct machine *machine)
{
	return machine->skew || (machine->has_contradiction && !machine->counts.untraced_count);
}

static inline bool has_seen_kind(const struct machine *machine, enum ks_sched_kind kind)
{
	return machine->kinds >> kind & 1;
}

static inline bool has_format(const struct machine *machine, enum ks_sched_kind kind)
{
	return machine->described_kinds >> kind & 1;
}

/* For the first event of a task's life, if that event cannot be the first of a new task. */
static inline void note_initial_task(struct machine *machine, const struct task *task)
{
	if (task->state == TASK_UNSEEN && !task->is_forked && !task->base.life)
		machine->max_initial_pid = MAX(machine->max_initial_pid, task->base.pid);
}

static inline bool has_wakings(const struct machine *machine)
{
	return machine->start == KS_START_WAKING && has_seen_kind(machine, KS_SCHED_WAKING);
}

static inline bool has_wakeup_events(const struct machine *machine)
{
	return has_wakings(machine) || has_seen_kind(machine, KS_SCHED_WAKEUP);
}

/* If sched_wakeup is recorded, one will follow in TASK_SLEEPING_AFTER_WAKING. */
static inline bool is_queued(const struct machine *machine, const struct task *task)
{
	return is_waiting(task) || (task->state == TASK_SLEEPING_AFTER_WAKING &&
				    has_seen_kind(machine, KS_SCHED_WAKEUP));
}

#endif
