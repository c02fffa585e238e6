/* Refuses input whose clock, scope or earlier filtering would make the waits false. */

#include "clock/clock_check.h"
#include "tracker_state.h"

int ks_tracker_check_input(struct ks_events *events, uint16_t machine, struct ks_error *err)
{
	const struct ks_header *header = ks_events_get_header(events);
	const struct ks_machine *own = &header->machines[machine];

	if (ks_check_nanoseconds(header, machine, err))
		return -1;
	if (own->lacks_switches)
		return ks_fail_as(
			err, KS_ERROR_PER_TASK_RECORDING,
			"%s: only some tasks' events were recorded, so the waits would be false",
			own->source);
	for (size_t i = 0; i < own->n_thinned; i++) {
		const struct ks_format *format = ks_header_find_format(header, machine,
								       own->thinned[i]);

		if (format && strstr(format->name, "sched_") &&
		    changes_task_state(
			    ks_sched_classify_event(ks_events_get(events, machine, format->id))))
			return ks_fail_as(
				err, KS_ERROR_SCHED_FILTERED,
				"%s: an earlier stage has dropped some %s events, so the waits would be false",
				own->source, format->name);
	}
	return 0;
}
