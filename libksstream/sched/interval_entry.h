/* The formats and payloads of the entries that ks-sched adds. */
#ifndef KS_INTERVAL_ENTRY_H
#define KS_INTERVAL_ENTRY_H

#include "wakeup_details.h"

enum { KS_INTERVAL_PAYLOAD_SIZE = 768 };

/* The values of an entry that the tracker does not provide. */
struct ks_interval_details {
	struct ks_wakeup_details wakeup; /* unused for runs and preemption waits */
	bool has_steal; /* the machine's formats have the field */
	int64_t steal; /* -1 if unknown */
};

[[nodiscard]] int ks_interval_entry_define(struct ks_header *header, uint16_t machine,
					   bool has_steal, struct ks_error *err);
[[nodiscard]] int ks_interval_entry_define_sleeps(struct ks_header *header, uint16_t machine,
						  struct ks_error *err);

/*
 * Fills the entry for an interval, with its payload in the caller's buffer. Returning it would
 * copy it, which stalls on store forwarding.
 */
void ks_interval_entry_make(const struct ks_tracked_interval *interval,
			    const struct ks_interval_details *details,
			    uint8_t payload[KS_INTERVAL_PAYLOAD_SIZE], struct ks_entry *entry);

#endif
