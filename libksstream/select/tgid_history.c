#include "tgid_history.h"
#include "event/pid_table.h"
#include "event/pool.h"
#include "event/tgids.h"

/* A pid enters or leaves the selected processes. */
struct transition {
	int64_t ts;
	uint32_t previous; /* 1 + the index of the pid's previous transition, or 0 */
	bool is_selected; /* from ts */
};

struct ks_tgid_history {
	const struct ks_header *header;
	const struct ks_selector *selector;
	struct ks_tgids *tgids;
	GArray *transitions;
	struct ks_pid_table *last_transitions; /* as transition.previous */
	int32_t unknown_tgid_pid; /* of the first entry whose task has an unknown tgid, or 0 */
	bool has_entries;
};

struct ks_tgid_history *ks_tgid_history_new(struct ks_events *events,
					    const struct ks_selector *selector,
					    struct ks_error *err)
{
	struct ks_tgid_history *history = KS_NEW(events, struct ks_tgid_history, 1);

	*history = (struct ks_tgid_history){
		.header = ks_events_get_header(events),
		.selector = selector,
		.tgids = ks_tgids_new(events),
		.transitions = KS_OWN(events, g_array_new(FALSE, FALSE, sizeof(struct transition))),
		.last_transitions = ks_pid_table_new(events),
	};
	return ks_header_check_tgids(history->header, err) ? nullptr : history;
}

bool ks_tgid_history_matches(struct ks_tgid_history *history, uint16_t machine, int32_t pid,
			     int64_t ts)
{
	uint32_t position = ks_pid_table_get(history->last_transitions, machine, pid);

	while (position) {
		const struct transition *transition =
			&g_array_index(history->transitions, struct transition, position - 1);

		if (transition->ts <= ts)
			return transition->is_selected;
		position = transition->previous;
	}
	return ks_number_set_contains(
		&history->selector->tgids,
		pid ? ks_machine_get_tgid(&history->header->machines[machine], pid) : 0);
}

static void update_task(struct ks_tgid_history *history, uint16_t machine, int32_t pid, int64_t ts)
{
	struct transition transition = {
		ts, ks_pid_table_get(history->last_transitions, machine, pid),
		ks_number_set_contains(&history->selector->tgids,
				       ks_tgids_get(history->tgids, machine, pid))
	};

	if (transition.is_selected == ks_tgid_history_matches(history, machine, pid, INT64_MAX))
		return;
	g_array_append_val(history->transitions, transition);
	ks_pid_table_set(history->last_transitions, machine, pid, history->transitions->len);
}

void ks_tgid_history_add(struct ks_tgid_history *history, const struct ks_matrix *matrix)
{
	history->has_entries |= matrix->count > 0;
	for (uint32_t i = 0; i < matrix->count; i++) {
		struct ks_entry entry = ks_matrix_get_entry(matrix, i);
		uint16_t machine = history->header->streams[entry.stream].machine;
		int32_t pid = ks_tgids_update(history->tgids, &entry);

		if (pid)
			update_task(history, machine, pid, entry.ts);
		if (history->unknown_tgid_pid || ks_event_is_mark(entry.event) ||
		    ks_event_is_task_attribute(entry.event))
			continue;
		pid = ks_entry_get_recorded_pid(history->header, &entry);
		if (pid > 0 && ks_tgids_get(history->tgids, machine, pid) == KS_UNKNOWN_PID)
			history->unknown_tgid_pid = pid;
	}
}

int ks_tgid_history_finish(const struct ks_tgid_history *history, struct ks_error *err)
{
	if (history->has_entries && ks_tgids_check_stated(history->tgids, err))
		return -1;
	ks_selector_warn_unknown_tgid(history->selector, history->unknown_tgid_pid);
	return 0;
}
