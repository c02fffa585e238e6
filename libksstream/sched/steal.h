/* Steal time: the part of a guest's interval in which its vCPU's thread waited for a host CPU. */
#ifndef KS_STEAL_H
#define KS_STEAL_H

#include "tracker.h"

struct ks_steal;

/* The result lasts as long as events. It is NULL unless they include a guest and its host. */
struct ks_steal *ks_steal_new(struct ks_events *events);

bool ks_steal_is_guest(const struct ks_steal *steal, uint16_t machine);
bool ks_steal_is_host(const struct ks_steal *steal, uint16_t machine);

/* Call these from the tracker's hooks of the same names, for every machine. */
void ks_steal_on_switch(struct ks_steal *steal, const struct ks_entry *entry,
			const struct ks_tracked_task *prev, const struct ks_tracked_task *next);
void ks_steal_on_first_entry(struct ks_steal *steal, const struct ks_entry *entry,
			     const struct ks_tracked_task *task);
void ks_steal_on_queue(struct ks_steal *steal, const struct ks_tracked_task *task,
		       enum ks_queue_change change, int64_t ts, int32_t from_cpu, int32_t cpu);
void ks_steal_on_gap(struct ks_steal *steal, const struct ks_entry *mark, bool opens);
void ks_steal_on_release(struct ks_steal *steal, const struct ks_tracked_task *task);

/* Likewise. Returns the steal time of a guest's run or wait, or -1 if it is unknown. */
int64_t ks_steal_on_interval(struct ks_steal *steal, const struct ks_tracked_interval *interval);

#endif
