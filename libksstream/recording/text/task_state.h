/* sched_switch's prev_state, from its printed forms to that of event/kernel_events.h. */
#ifndef KS_TEXT_TASK_STATE_H
#define KS_TEXT_TASK_STATE_H

#include "scan.h"

/*
 * Takes letters such as "R+" or "D|K", or the number of any kernel. comm is the task's name.
 * is_from_plugin selects the letters of trace-cmd's sched_switch plugin.
 */
bool ks_text_take_state_letters(struct ks_bytes *text, bool is_from_plugin, struct ks_bytes comm,
				int64_t *state);
int64_t ks_text_convert_state_number(uint64_t number, struct ks_bytes comm);

#endif
