/* KVM's events of guest mode, which differ by architecture. */
#ifndef KS_KVM_EVENT_H
#define KS_KVM_EVENT_H

#include <ksstream/event.h>

#include "kernel.h"

/* Where an exit event has its reason. Any field may be NULL. */
struct kvm_exit_layout {
	const struct ks_event *event;
	enum architecture architecture;
	const struct ks_field *reason;
	const struct ks_field *isa; /* x86: Intel or AMD */
	const struct ks_field *exception_class; /* Arm: of a trap */
};

struct kvm_exit_layout ks_kvm_get_exit_layout(const struct ks_header *header,
					      const struct ks_event *event);

/* A number, and the index of the table of names that it belongs to: 0 or 1. */
struct kvm_exit_reason {
	unsigned int table;
	uint32_t number;
};

/* False if the entry has no numeric reason. */
bool ks_kvm_read_exit_reason(const struct kvm_exit_layout *layout, const struct ks_entry *entry,
			     struct kvm_exit_reason *reason);

/* The format's name for it, else the architecture's, else "exit N". The caller frees it. */
char *ks_kvm_get_exit_name(const struct kvm_exit_layout *layout, struct kvm_exit_reason reason);

#endif
