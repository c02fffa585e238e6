#include "exported.h"
#include "sched/sched_event.h"

int64_t ks_pftrace_decode_export_state(uint64_t state)
{
	switch (state) {
	case 0x200:
		return KS_STATE_PARKED;
	case 0x402:
		return KS_STATE_IDLE;
	case 0x800:
		return KS_STATE_PREEMPTED;
	case KS_STATE_RUNNABLE_OR_SLEEPING: /* a runnable state could show a false wait */
		return KS_STATE_SLEEPING;
	default:
		return (int64_t)state;
	}
}

/* A placeholder's pid is this limit of Linux plus its CPU. */
static bool is_placeholder(const struct event *event, uint32_t pid_tag)
{
	uint64_t pid = wire_find_field(event->body, pid_tag).value;

	return pid >= KS_MAX_TASKS && pid < KS_MAX_TASKS + KS_MAX_CPUS;
}

bool ks_pftrace_is_placeholder_switch(const struct event *event)
{
	return event->number == EVENT_SCHED_SWITCH &&
	       (is_placeholder(event, EVENT_SWITCH_PREV_PID) ||
		is_placeholder(event, EVENT_SWITCH_NEXT_PID));
}

struct export_candidate ks_pftrace_get_export_candidate(const struct event *event)
{
	struct export_candidate candidate = { event->ts, event->pid, event->number };

	if (event->number == EVENT_SCHED_WAKING)
		candidate.pid = (int32_t)wire_find_field(event->body, EVENT_WAKING_PID).value;
	else if (event->number != EVENT_SCHED_SWITCH ||
		 wire_find_field(event->body, EVENT_SWITCH_PREV_STATE).value != KS_STATE_DEAD)
		candidate.number = 0;
	return candidate;
}

bool ks_pftrace_is_added_event(const struct export_candidate *previous,
			       const struct event_type *type, const struct event *event,
			       int64_t first_waking_ts)
{
	bool is_switch = previous->number == EVENT_SCHED_SWITCH;
	struct wire_field pid;
	bool has_added_event;

	if (!previous->number || previous->ts != event->ts || type->name_suffix)
		return false;
	if (is_switch)
		has_added_event = !strcmp(type->name, "sched_process_exec");
	else
		has_added_event = !strcmp(type->name, "sched_wakeup_new") ||
				  (!strcmp(type->name, "sched_wakeup") &&
				   event->ts < first_waking_ts);
	return has_added_event &&
	       ks_pftrace_type_read_field(type, event->body, is_switch ? "old_pid" : "pid", &pid) &&
	       (int32_t)pid.value == previous->pid;
}

/*
 * A switch or waking is generic if a second buffer repeats it, or if a filter has removed some
 * switches. The other generic scheduler events may then be duplicated or incomplete too.
 */
void ks_pftrace_rename_export_copies(struct event_types *types)
{
	struct event_type *wakings = ks_pftrace_types_find_number(types, EVENT_SCHED_WAKING);

	if (!ks_pftrace_types_find_generic(types, "sched_switch") &&
	    !ks_pftrace_types_find_generic(types, "sched_waking"))
		return;
	if (wakings)
		wakings->is_omitted = false;
	for (enum ks_sched_kind kind = KS_SCHED_SWITCH; kind < KS_SCHED_KINDS; kind++) {
		struct event_type *type = ks_pftrace_types_find_generic(types,
									ks_sched_kind_name(kind));

		if (type)
			type->name_suffix = "_copy";
	}
}
