/* What the CPU states show of each task's latest wake-up: its context, and its timer's lateness. */
#ifndef KS_WAKEUP_DETAILS_H
#define KS_WAKEUP_DETAILS_H

#include "cpu_state.h"

struct ks_wakeup_details {
	const char *context; /* the value of the field waker_context */
	const char *timer; /* of the field timer */
	int64_t timer_lateness, timer_slack;
};

/* For the tracker's hook on_wakeup. It takes task->user, whose memory belongs to events. */
void ks_wakeup_details_store(struct ks_cpu_states *states, struct ks_events *events,
			     const struct ks_entry *entry, struct ks_tracked_task *task);

/* Those of the wake-up that starts a wait or ends a sleep. */
void ks_wakeup_details_get(const struct ks_cpu_states *states,
			   const struct ks_tracked_interval *interval,
			   struct ks_wakeup_details *details);

#endif
