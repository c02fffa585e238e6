/*
 * Bundles are in time order only within one CPU of one packet sequence, and nothing bounds the lag
 * between CPUs. So a first pass lists the bundles of each, and collects all that the header needs.
 */
#ifndef KS_PFTRACE_INDEX_H
#define KS_PFTRACE_INDEX_H

#include "bundle_list.h"
#include "exported.h"
#include "formats.h"
#include "metadata.h"
#include "recording/recording.h"
#include "stream/source.h"

/* The kernel's counters of one CPU at the start or the end of the recording. */
struct cpu_counters {
	uint64_t overrun, commit_overrun, dropped;
};

/* One CPU of one sequence. */
struct sequence_cpu {
	uint16_t id;
	struct bundle_list bundles;
	struct ks_time_range span;
	size_t max_bundle_size;
	uint64_t discontinuity_count; /* the sequence's, at this CPU's latest bundle */
	struct cpu_counters start_counters, end_counters;
	struct export_candidate export_candidate;
	bool has_bundles;
	bool has_unread_events; /* by the latest statistics, which no bundle has followed */
	bool has_lost_events; /* some bundle says so */
	bool has_unverified_start; /* nothing shows whether its first bundle was overwritten */
	bool has_all_switches; /* so the current task is known between its events */
	bool starts_with_gap, ends_with_gap;
	struct sequence_cpu *next; /* the same CPU in a later sequence of the same stream */
};

/* The packets of one writer. */
struct sequence {
	uint32_t id;
	GPtrArray *cpus; /* struct sequence_cpu */
	struct ks_time_range span;
	uint64_t clock;
	uint64_t dropped_packet_count;
	int64_t flushed_ts; /* span.last at the latest final statistics; INT64_MIN without any */
	bool has_bundles;
	bool has_first_packet; /* its start has not been overwritten */
	bool has_switches;
	bool is_from_service;
};

struct trace_index {
	struct bundle_store store;
	struct event_types types;
	struct compact_summary compact;
	struct trace_metadata metadata;
	GPtrArray *sequences;
	GHashTable *sequences_by_id;
	GHashTable *cpus; /* by sequence id and CPU */
	GArray *names; /* a buffer for ks_pftrace_load_names() */
	uint64_t file_size;
	uint64_t resident_size; /* the sum of the CPUs' largest bundles */
	uint64_t bundle_count;
	uint64_t damage_count;
	uint64_t damaged_size;
	uint32_t machine_id;
	bool has_machine_id;
	bool has_unknown_pids;
	int64_t first_waking_ts; /* of an export: see ks_pftrace_is_added_event() */
};

/* index starts zeroed, and must be released after a failure too. */
[[nodiscard]] int ks_pftrace_index_build(struct trace_index *index, struct ks_recording *recording,
					 int fd, struct ks_error *err);
void ks_pftrace_index_release(struct trace_index *index);

#endif
