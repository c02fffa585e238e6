/*
 * What the rest of an input shows about how each machine was recorded. Causes depend on it, and a
 * snapshot is too short to show it, so its header states it.
 */
#ifndef KS_EVIDENCE_H
#define KS_EVIDENCE_H

#include <glib.h>

#include <ksstream/event.h>

/* Bits of a machine's evidence. They are stored in streams. */
enum ks_evidence : uint8_t {
	KS_EVIDENCE_KNOWN = 1, /* without it, the other bits are 0 and mean nothing */
	KS_EVIDENCE_WAKEUPS = 2, /* sched_wakeup has entries */
	KS_EVIDENCE_MIGRATIONS = 4, /* sched_migrate_task has entries */
	KS_EVIDENCE_UNRECORDED_MIGRATIONS = 8, /* a wait ended on another CPU than its queue's */
	KS_EVIDENCE_NEED_RESCHED = 16, /* a switch has that flag */
	KS_EVIDENCE_FILTERED = 32, /* the kernel recorded only some switches */
};

/* Of one machine. */
struct ks_machine_evidence {
	uint8_t bits;
	GArray *selected_pids; /* int32_t: the tasks whose switches pass the filter */
};

/* The result lasts as long as events. It has an element for each machine, with no bits or pids. */
struct ks_machine_evidence *ks_evidence_new(struct ks_events *events);

struct ks_tracker_counts;

/* The bits that follow from the number of a machine's scheduler events. */
uint8_t ks_evidence_from_counts(const struct ks_tracker_counts *counts);

struct ks_evidence_collector;

/* The result lasts as long as events. */
struct ks_evidence_collector *ks_evidence_collector_new(struct ks_events *events);

[[nodiscard]] int ks_evidence_collector_add_matrix(struct ks_evidence_collector *collector,
						   const struct ks_matrix *matrix,
						   struct ks_error *err);

/* By the entries so far, as is the next. */
uint8_t ks_evidence_collector_get_bits(const struct ks_evidence_collector *collector,
				       uint16_t machine);

/* True if the machine's switches are filtered, and all those of this task seem to be recorded. */
bool ks_evidence_collector_selects_task(const struct ks_evidence_collector *collector,
					uint16_t machine, int32_t pid);

#endif
