/* What the packets other than ftrace's say about the machine and its tasks. */
#ifndef KS_PFTRACE_METADATA_H
#define KS_PFTRACE_METADATA_H

#include <ksstream/header.h>

#include "event/cache.h"
#include "packet_reader.h"

/* Starts zeroed. */
struct trace_metadata {
	char *uname;
	uint32_t cpu_count;
	GHashTable *tasks; /* by pid */
	struct ks_cache cache; /* of tasks */
	bool has_thread_filter; /* only the events of some threads were recorded */
	bool has_overwritten_chunks; /* one of the service's ring buffers has wrapped */
};

/* Takes system information, a process tree, or the service's configuration or statistics. */
[[nodiscard]] int ks_pftrace_metadata_add(struct trace_metadata *metadata,
					  const struct wire_field *data, struct ks_error *err);

/* Notes the name that a switch at about ts gives a task. The latest is the task's saved name. */
void ks_pftrace_metadata_add_comm(struct trace_metadata *metadata, uint64_t pid,
				  struct ks_bytes comm, int64_t ts);

void ks_pftrace_metadata_describe(const struct trace_metadata *metadata, bool is_export,
				  struct ks_machine *machine);
void ks_pftrace_metadata_release(struct trace_metadata *metadata);

#endif
