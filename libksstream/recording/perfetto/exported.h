/* Undoes what perfetto/exporter.c adds and changes for the sake of Perfetto's viewer. */
#ifndef KS_PFTRACE_EXPORTED_H
#define KS_PFTRACE_EXPORTED_H

#include "event_types.h"

/* A CPU's previous event, if the exporter may have added it. Zeroed, it is none. */
struct export_candidate {
	int64_t ts;
	int32_t pid; /* the task that it wakes or ends */
	uint32_t number; /* EVENT_SCHED_WAKING or EVENT_SCHED_SWITCH */
};

/* An export has the states of Linux 4.4. Returns the standard one of kernel_events.h. */
int64_t ks_pftrace_decode_export_state(uint64_t state);

/* True for a switch from or to the task that stands for an unknown one. */
bool ks_pftrace_is_placeholder_switch(const struct event *event);

/* The state after event. */
struct export_candidate ks_pftrace_get_export_candidate(const struct event *event);

/*
 * True if the exporter added previous for event. It adds a sched_waking before each
 * sched_wakeup_new, and before each sched_wakeup that precedes the first recorded sched_waking, at
 * first_waking_ts. It adds a sched_switch before an exec that changes the task's pid.
 */
bool ks_pftrace_is_added_event(const struct export_candidate *previous,
			       const struct event_type *type, const struct event *event,
			       int64_t first_waking_ts);

/* After the first pass: keeps the analyses from using events that the exporter did not trust. */
void ks_pftrace_rename_export_copies(struct event_types *types);

#endif
