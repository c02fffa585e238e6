/* The idle state of each CPU over time, from cpu_idle. */
#ifndef KS_IDLE_STATE_H
#define KS_IDLE_STATE_H

#include "history.h"

/* Sets history->idle_decoder. Without this call, idle time has no state. */
void ks_idle_states_init(struct ks_history *history, struct ks_events *events);

/* As the tracker's hooks. The second returns false for an entry of another event. */
bool ks_idle_states_select_event(struct ks_history *history, const struct ks_event *event);
bool ks_idle_states_add_entry(struct ks_history *history, const struct ks_entry *entry);

/* Ends the CPU's idle state, if it is in one. */
void ks_idle_state_end(struct cpu_history *cpu, int64_t ts);

#endif
