/* The scheduler's events, read the same way from every kernel. */
#ifndef KS_SCHED_EVENT_H
#define KS_SCHED_EVENT_H

#include <ksstream/event.h>

enum ks_sched_kind {
	KS_SCHED_NONE,
	KS_SCHED_SWITCH,
	KS_SCHED_WAKING,
	KS_SCHED_WAKEUP,
	KS_SCHED_WAKEUP_NEW,
	KS_SCHED_MIGRATE,
	KS_SCHED_FORK,
	KS_SCHED_EXEC,
	KS_SCHED_RENAME,
	KS_SCHED_KINDS,
};

/* Why a task left its CPU. The values are those of prev_state since Linux 4.20. */
enum ks_state {
	KS_STATE_RUNNABLE = 0,
	KS_STATE_SLEEPING = 0x1,
	KS_STATE_BLOCKED = 0x2,
	KS_STATE_STOPPED = 0x4,
	KS_STATE_TRACED = 0x8,
	KS_STATE_DEAD = 0x10,
	KS_STATE_ZOMBIE = 0x20,
	KS_STATE_PARKED = 0x40,
	KS_STATE_IDLE = 0x80,
	KS_STATE_PREEMPTED = 0x100,
	/* Some kernels from 4.14 to 4.19 record one value for both. */
	KS_STATE_PREEMPTED_OR_IDLE = 0x180,
	/* Their value for R is that of S in a distribution's kernel of the same version. */
	KS_STATE_RUNNABLE_OR_SLEEPING = 0x101,
};

/* For a field that the format lacks. */
#define KS_NO_PRIO INT32_MIN
#define KS_NO_CPU (-1)

struct ks_sched_task {
	int32_t pid;
	int32_t prio;
	struct ks_bytes comm; /* in the payload, to its end or a NUL; empty if there is none */
};

struct ks_sched_event {
	enum ks_sched_kind kind;
	struct ks_sched_task task; /* switched in, woken, migrated, forked or renamed */
	struct ks_sched_task prev; /* switched out; in an exec, the task under its old pid */
	enum ks_state state; /* of prev, in a switch */
	int32_t cpu; /* where a wake-up or migration puts the task */
	int32_t from_cpu; /* of a migration */
};

/* "sched_switch" and so on. */
const char *ks_sched_kind_name(enum ks_sched_kind kind);
enum ks_sched_kind ks_sched_classify_event(const struct ks_event *event);

/* "R", "S", "D", "T", "t", "X", "Z", "P", "I", "R+", "R+|I" or "R|S". */
const char *ks_state_name(enum ks_state state);

struct ks_sched_decoder;

/* The result lasts as long as events. */
struct ks_sched_decoder *ks_sched_decoder_new(struct ks_events *events);

/*
 * Returns 1 for a scheduler event, and 0 for any other entry, a wake-up that failed
 * or a task_rename without a pid. It is an error if a pid or the state cannot be read.
 */
int ks_sched_decode(struct ks_sched_decoder *decoder, const struct ks_entry *entry,
		    struct ks_sched_event *event, struct ks_error *err);

/* The same in two steps, for a caller that has its own class for each event. A layout may be NULL.
 */
struct ks_sched_layout *ks_sched_decoder_get_layout(struct ks_sched_decoder *decoder,
						    const struct ks_event *event);
int ks_sched_decode_as(const struct ks_sched_decoder *decoder, struct ks_sched_layout *layout,
		       const struct ks_entry *entry, struct ks_sched_event *event,
		       struct ks_error *err);

#endif
