/* The entry that a snapshot was taken for, and the header key "snapshot" that describes it. */
#ifndef KS_TRIGGER_H
#define KS_TRIGGER_H

#include "evidence.h"

struct ks_trigger {
	int64_t start, end; /* equal unless the entry is an interval */
	int32_t event;
	int32_t pid;
	uint16_t stream, cpu;
	bool is_truncated; /* the snapshot lacks the start of the interval */
};

/*
 * Sets the key, which holds until the header gains a stage. It replaces an earlier one. evidence
 * has an element for each machine.
 */
void ks_header_set_trigger(struct ks_header *header, const struct ks_trigger *trigger,
			   const struct ks_machine_evidence *evidence);

/* False if the key is missing, invalid or outdated by a later stage. */
bool ks_header_get_trigger(const struct ks_header *header, struct ks_trigger *trigger);

/* Fills a result of ks_evidence_new(). In those cases, it stays empty. */
void ks_header_get_evidence(const struct ks_header *header, struct ks_machine_evidence *evidence);

#endif
