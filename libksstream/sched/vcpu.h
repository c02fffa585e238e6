/* Which host thread runs each CPU of a guest, and when it is in guest mode. */
#ifndef KS_VCPU_H
#define KS_VCPU_H

#include "cpu_event.h"

#define KS_NO_MACHINE (-1)

struct ks_vcpu_thread {
	uint16_t host; /* machine */
	int32_t pid; /* on the host */
	int32_t guest; /* machine, or KS_NO_MACHINE if its trace is not in the stream */
	uint16_t cpu; /* in the guest */
	const char *guest_name; /* may be "" */
	/* As of the thread's latest entry to or exit from guest mode: */
	bool in_guest;
	const struct ks_cause *reason; /* of the latest exit; NULL before the first */
	/* The guest CPU's recorded entries between two of those, and those that cannot be there. */
	uint64_t checked;
	struct ks_anomaly outside;
	void *user; /* NULL until the caller sets it */
};

struct ks_vcpus;

/* Starts from the maps in the hosts' recordings. The result lasts as long as events. */
struct ks_vcpus *ks_vcpus_new(struct ks_events *events);

/* Adds to the map before the first entry, in place of what it said of that thread or CPU. */
void ks_vcpus_link(struct ks_vcpus *vcpus, uint16_t host, int32_t pid, uint16_t guest,
		   uint16_t cpu);

/* Threads last as long as vcpus, unless ks_vcpus_link() replaces them. */
size_t ks_vcpus_count(const struct ks_vcpus *vcpus);
struct ks_vcpu_thread *ks_vcpus_get(const struct ks_vcpus *vcpus, size_t i);

/* The guest entry and exit events on the host's architecture, ended by NULL. */
const char *const *ks_vcpus_get_event_names(const struct ks_header *header, uint16_t host);

/*
 * Takes entries in order: the hosts' KVM events and marks, and those entries of
 * the guests that are to be checked. Others are ignored. Returns the thread that
 * the entry took into or out of guest mode, or NULL.
 */
struct ks_vcpu_thread *ks_vcpus_update(struct ks_vcpus *vcpus, const struct ks_entry *entry);

/* Likewise, for a caller that has decoded entry. event is NULL unless it changes the mode. */
struct ks_vcpu_thread *ks_vcpus_apply(struct ks_vcpus *vcpus, const struct ks_entry *entry,
				      const struct ks_cpu_event *event);

#endif
