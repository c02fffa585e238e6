/* What can occupy a CPU or delay a task. */
#ifndef KS_CAUSE_H
#define KS_CAUSE_H

#include <stdckdint.h>

#include "tracker.h"

enum ks_cause_kind : uint8_t {
	KS_CAUSE_TASK,
	KS_CAUSE_IRQ,
	KS_CAUSE_SOFTIRQ,
	KS_CAUSE_IDLE,
	KS_CAUSE_HYPERVISOR,
	KS_CAUSE_HOST_TASK,
	KS_CAUSE_THROTTLED,
	KS_CAUSE_UNKNOWN,
	KS_CAUSE_RUNNING, /* the explained task, or a waker of it, ran */
	KS_CAUSE_SLEEP, /* such a task slept until an interrupt or a timer */
	KS_CAUSE_HOST_CPU, /* never reported: it represents the causes of host_cpu */
};

/* What a change of a CPU's cause shows of the scheduler's choice. */
enum ks_decision {
	KS_DECISION_NONE,
	KS_DECISION_SWITCH, /* it chose the task that now runs */
	KS_DECISION_NO_RESCHED, /* an interrupt found need_resched clear, so it keeps the task */
};

struct timeline;

/* Equal causes have one address. A dead task's outlive it, so the members are packed. */
struct ks_cause {
	enum ks_cause_kind kind;
	/* Of a task: */
	uint16_t machine;
	int32_t pid;
	union {
		uint32_t life;
		uint32_t idle_state_number; /* of KS_CAUSE_IDLE: 1 + cpu_idle's state, or 0 */
	};
	int32_t prio;
	/* Of any kind: */
	const char *name;
	union {
		struct timeline *host_cpu;
		const struct ks_cause *for_guest; /* private: ks_causes_get_for_guest()'s result */
	};
};

/* The kinds of unknown time. */
extern const struct ks_cause ks_cause_unrecorded, ks_cause_lost, ks_cause_unrecorded_migration,
	ks_cause_ambiguous, ks_cause_filtered, ks_cause_unknown_cpu, ks_cause_offline;

const char *ks_cause_get_kind_name(enum ks_cause_kind kind);

/* The pid of a cause or a total that represents all tasks with its name. */
constexpr int32_t KS_FOLDED_PID = INT32_MIN;

static inline bool ks_cause_is_task(const struct ks_cause *cause)
{
	return cause->kind == KS_CAUSE_TASK || cause->kind == KS_CAUSE_HOST_TASK;
}

/* The state of cpu_idle that cause represents, or -1. */
static inline int64_t ks_cause_get_idle_state(const struct ks_cause *cause)
{
	return cause->kind == KS_CAUSE_IDLE ? (int64_t)cause->idle_state_number - 1 : -1;
}

/* True for a CPU's stopper thread, which is traced with prio 0 but runs before any other task. */
static inline bool ks_cause_is_stopper(const struct ks_cause *cause)
{
	return cause->kind == KS_CAUSE_TASK && !cause->prio &&
	       g_str_has_prefix(cause->name, "migration/");
}

/* The results of the functions below last as long as this. */
struct ks_causes;

struct ks_causes *ks_causes_new(struct ks_events *events);

/* Pid 0 gives KS_CAUSE_IDLE. */
const struct ks_cause *ks_causes_get_task(struct ks_causes *causes,
					  const struct ks_tracked_task *task, int32_t prio);
/* Likewise, and prepends the result to *created if it is new. */
const struct ks_cause *ks_causes_get_listed_task(struct ks_causes *causes,
						 const struct ks_tracked_task *task, int32_t prio,
						 GSList **created);
/* Removes a released task's causes from the index, and frees the list. They stay valid. */
void ks_causes_unindex(struct ks_causes *causes, GSList *created);
/* The KS_CAUSE_IDLE for a state of cpu_idle, which is at most INT32_MAX. */
const struct ks_cause *ks_causes_get_idle_state(struct ks_causes *causes, uint32_t state);
/* The KS_CAUSE_RUNNING of a KS_CAUSE_TASK. It has no priority. */
const struct ks_cause *ks_causes_get_running(struct ks_causes *causes, const struct ks_cause *task);
const struct ks_cause *ks_causes_get_named(struct ks_causes *causes, enum ks_cause_kind kind,
					   const char *name);

const struct ks_cause *ks_causes_get_named_bytes(struct ks_causes *causes, enum ks_cause_kind kind,
						 struct ks_bytes name);

/* For a task's cause: that of this kind for all tasks with its name. It has no priority. */
const struct ks_cause *ks_causes_get_folded(struct ks_causes *causes, enum ks_cause_kind kind,
					    const struct ks_cause *task);

/* What a cause on the host is to a guest whose vCPU it delays. */
const struct ks_cause *ks_causes_get_for_guest(struct ks_causes *causes,
					       const struct ks_cause *cause);

static inline int ks_compare(int64_t a, int64_t b)
{
	return (a > b) - (a < b);
}

/* Saturates at INT64_MAX. */
static inline int64_t ks_add_durations(int64_t a, int64_t b)
{
	int64_t sum;

	return ckd_add(&sum, a, b) ? INT64_MAX : sum;
}

#endif
