/* Turns the bundles of one CPU into events with payloads, and restores what compact_sched omits. */
#ifndef KS_PFTRACE_CPU_DECODER_H
#define KS_PFTRACE_CPU_DECODER_H

#include "index.h"
#include "recording/cpu_merge.h"

struct current_task {
	int32_t pid; /* or KS_UNKNOWN_PID */
	int32_t prio;
	uint8_t comm[COMM_SIZE];
};

struct cpu_decoder {
	struct trace_index *index;
	uint8_t *payload; /* a buffer of UINT16_MAX bytes, which all CPUs share */
	struct current_task current;
	int32_t previous_pid; /* of the task that the latest switch took off the CPU */
	bool has_all_switches; /* otherwise current stays unknown */
	/* An export has a flag of lost events at each end of a gap. */
	bool is_in_export_gap;
	struct export_candidate export_candidate;
};

void ks_pftrace_decoder_init(struct cpu_decoder *decoder, struct trace_index *index,
			     uint8_t *payload);

/* Marks a gap after the events that batch has so far. */
void ks_pftrace_decoder_add_gap(struct cpu_decoder *decoder, struct ks_batch *batch);

/* Appends the bundle's events and gaps to batch; after a failure, some of them. */
[[nodiscard]] int ks_pftrace_decode_bundle(struct cpu_decoder *decoder, struct ks_bytes bytes,
					   struct ks_batch *batch, struct ks_error *err);

#endif
