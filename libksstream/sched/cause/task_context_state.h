/* What task_context.c collects during the pass, and sleep_site.c reads after it. */
#ifndef KS_TASK_CONTEXT_STATE_H
#define KS_TASK_CONTEXT_STATE_H

#include "task_context.h"

/* A begin event is trusted only if its kind's end events are recorded too. */
struct machine_context {
	bool has_syscall_exits, has_lock_ends, has_timer_exits[TIMER_KINDS];
	bool has_faults;
};

struct ks_task_contexts {
	struct ks_events *events;
	struct ks_classifier *classifier;
	struct ks_span_decoder *spans;
	struct machine_context *machines;
	GHashTable *requests; /* each struct issued_request, by machine, device and sector */
	GStringChunk *names;
	struct spool_array details, frames;
	uint64_t gap_count;
};

#endif
