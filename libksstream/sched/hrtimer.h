/* Matches each hrtimer's expiry with its start, to fill ks_cpu_state.timer. */
#ifndef KS_HRTIMER_H
#define KS_HRTIMER_H

#include "cpu_state.h"

/* For a KS_CPU_TIMER_START that the task pid recorded, and for a KS_CPU_TIMER_ENTRY. */
void ks_hrtimer_start(struct ks_cpu_state *cpu, int64_t ts, int32_t pid,
		      const struct ks_cpu_event *event);
void ks_hrtimer_expire(struct ks_cpu_state *cpu, int64_t ts, const struct ks_cpu_event *event);

#endif
