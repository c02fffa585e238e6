/*
 * What each CPU and vCPU did, and where each waiting task was queued, since the start of the
 * trace. It grows in a temporary file during the pass, and attribution.h queries it afterwards.
 */
#ifndef KS_HISTORY_H
#define KS_HISTORY_H

#include "refill.h"
#include "sched/cpu_state.h"
#include "sched/vcpu.h"
#include "snapshot/evidence.h"

constexpr int64_t NOT_QUEUED = INT64_MAX;

/* The part of a wait that is spent on one CPU. */
struct residency {
	int64_t from, to;
	int64_t queued_ts; /* of the sched_wakeup or migration after from, or NOT_QUEUED */
	uint64_t previous; /* 1 + the index of its predecessor in ks_history.residencies, or 0 */
	int32_t cpu; /* KS_NO_CPU if unknown */
	bool joins_throttled_queue; /* at queued_ts, another real-time task was throttled there */
	uint8_t padding[3]; /* spooled structs declare it, so that initialisers zero it */
};

/* All that attribution needs to know of a wait. */
struct wait_path {
	struct residency last_residency;
	int64_t start; /* residencies count only from here */
	int32_t prio; /* the lower of the task's priorities at the two ends */
	uint32_t migration_count;
	uint16_t machine;
	uint16_t start_cpu; /* which recorded the event that started the wait */
	uint8_t started_by; /* an enum ks_sched_kind: KS_SCHED_NONE if it began before the data */
	bool is_uncertain; /* the task may have been on a CPU that the trace lacks */
	bool has_begun;
	uint8_t padding;
};

struct ks_wakeup {
	struct ks_tracked_task waker;
	uint16_t cpu; /* which recorded it */
	uint8_t flags; /* its common_flags */
	struct ks_wakeup_context context;
};

/* In ks_tracked_task.user. */
struct task_history {
	struct vcpu_history *vcpu; /* that the task is the thread of, or NULL */
	struct wait_path wait; /* the latest */
	struct ks_wakeup wakeup; /* the latest */
	struct wait_path initial_wait; /* which began before the data, and is reported late */
	struct task_log *log; /* NULL until task_log.c needs it; freed with g_free() */
	unsigned int index; /* in ks_history.tasks */
};

/* In ks_cpu_state.user. */
struct cpu_history {
	struct timeline timeline;
	struct timeline idle_states; /* a KS_CAUSE_IDLE for each; NULL outside them */
	bool is_in_idle_state;
	uint16_t id;
	struct cpu_context *context; /* NULL until task_context.c needs it */
	struct ks_cause as_host_cpu; /* of kind KS_CAUSE_HOST_CPU */
	int32_t preempted_realtime_pid; /* or 0; it may have run since preempted_ts */
	int64_t preempted_ts;
	struct vcpu_history *vcpu; /* NULL unless it is a guest's, with its host in the stream */
};

/* In ks_vcpu_thread.user. */
struct vcpu_history {
	const struct ks_vcpu_thread *thread;
	struct timeline host_timeline; /* NULL in guest mode, and where the host shows nothing */
	struct timeline throttling; /* NULL where the thread is not throttled */
	struct spool_array waits; /* the thread's struct wait_path */
	int64_t host_end;
	int32_t running_cpu; /* of the host, or KS_NO_CPU */
	bool has_guest_entries;
	GQueue pending_explanations; /* of the thread's waits, until the guest has reacted */
};

struct machine_history {
	const struct ks_machine_state *state;
	int64_t first_ts;
	int32_t host; /* the machine that runs its vCPUs, or KS_NO_MACHINE */
	uint16_t first_stream;
	bool has_guest_entries; /* of a vCPU in the map */
	uint8_t evidence; /* enum ks_evidence bits; complete after ks_history_finish() */
	struct ks_refills refills;
	GPtrArray *cpus; /* owns each struct cpu_history */
};

/*
 * For a client that would otherwise run a tracker of its own. It gets on_interval, on_wakeup,
 * on_sleep and the CPU hooks other than on_event, and must not use the members named user.
 */
struct ks_history_observer {
	struct ks_tracker_hooks hooks;
	struct ks_cpu_hooks cpu_hooks;
	void *context;
};

#define NOTIFY_OBSERVER(history, hook, ...) \
	((history)->observer.hook ? \
		 (history)->observer.hook((history)->observer.context, __VA_ARGS__) : \
		 (void)0)

struct ks_history {
	const struct ks_header *header;
	struct ks_tracker *tracker;
	struct ks_cpu_states *cpu_states;
	struct ks_causes *causes;
	struct ks_vcpus *vcpus;
	struct machine_history *machines;
	struct spool spool;
	struct spool_array residencies; /* that migrations ended */
	const struct ks_tracked_task *switched_out; /* by the latest switch; the caller sets it */
	struct ks_task_logs *logs; /* NULL if only waits are explained */
	struct ks_task_contexts *contexts; /* likewise */
	struct ks_span_decoder *idle_decoder; /* NULL unless idle states are named */
	struct ks_symbols *symbols; /* may be NULL */
	GPtrArray *tasks; /* owns each struct task_history */
	struct ks_history_observer observer; /* may be set if logs is, before the first matrix */
};

/* The map of vcpus must be complete. symbols may be NULL. tracker's hooks call those below. */
void ks_history_init(struct ks_history *history, struct ks_tracker *tracker,
		     struct ks_events *events, struct ks_vcpus *vcpus, struct ks_symbols *symbols);
void ks_history_release(struct ks_history *history);

/* After the last entry. */
void ks_history_finish(struct ks_history *history);

struct cpu_history *ks_history_get_cpu(struct ks_history *history, uint16_t machine, uint16_t id);
struct task_history *ks_history_get_task(struct ks_history *history, struct ks_tracked_task *task);

/* Frees the task's struct task_history, if it has one. What it has spooled stays. */
void ks_history_release_task(struct ks_history *history, struct ks_tracked_task *task);

/* As the tracker's hooks. The first returns the vCPU that recorded entry, or NULL. */
struct vcpu_history *ks_history_add_wakeup(struct ks_history *history, const struct ks_entry *entry,
					   struct ks_tracked_task *task);
void ks_history_add_queue_change(void *context, struct ks_tracked_task *task,
				 enum ks_queue_change change, int64_t ts, int32_t from_cpu,
				 int32_t cpu);

/* For the tracker's hook of a wait that is not discarded. */
struct wait_path ks_history_get_path(struct ks_history *history,
				     const struct ks_tracked_interval *wait);

/* An open wait of unknown kind is open at its start, and ends with a switch-in. */
static inline bool ks_wait_is_open_at_end(const struct ks_tracked_interval *wait)
{
	return wait->type == KS_EVENT_OPEN_WAIT && wait->wait.kind != KS_WAIT_UNKNOWN;
}

#endif
