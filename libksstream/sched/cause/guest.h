/* Records each vCPU's host_timeline: what the host did with it outside guest mode. */
#ifndef KS_GUEST_H
#define KS_GUEST_H

#include "history.h"

/* Links a struct vcpu_history to each thread of the map, its task and its guest's CPU. */
void ks_guest_init_vcpus(struct ks_history *history);
void ks_guest_release_vcpus(struct ks_history *history);

void ks_guest_add_mode_change(struct ks_history *history, const struct ks_entry *entry,
			      const struct ks_cpu_event *event);

/* As the tracker's hooks, with a struct ks_history as context. residency precedes the change. */
struct vcpu_history *ks_guest_add_switch(struct ks_history *history, const struct ks_entry *entry,
					 struct ks_tracked_task *prev,
					 struct ks_tracked_task *next);
void ks_guest_add_queue_change(struct ks_history *history, struct vcpu_history *vcpu,
			       const struct residency *residency, enum ks_queue_change change,
			       int64_t ts, int32_t from_cpu, int32_t cpu);
void ks_guest_add_first_entry(void *context, const struct ks_entry *entry,
			      struct ks_tracked_task *task);
void ks_guest_add_gap(void *context, const struct ks_entry *mark, bool opens);

#endif
