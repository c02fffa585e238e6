/* The state that the parts of the span tracker share. */
#ifndef KS_PAIRING_STATE_H
#define KS_PAIRING_STATE_H

#include "event/classifier.h"
#include "event/task_name.h"
#include "sched/cause.h"
#include "span_tracker.h"

/* An entry's "position" is its ordinal in the input, from 1. It orders equal timestamps. */
constexpr uint64_t GAP_IS_OPEN = UINT64_MAX;

constexpr unsigned int MAX_SPAN_VARIANTS = 4;

struct open_span {
	int64_t start;
	int64_t self_duration; /* until its stack's accounted_ts */
	uint64_t position; /* of its begin */
	int64_t key;
	int64_t detail; /* its begin's call_depth or sector_count */
	const char *name;
	char *owned_name; /* NULL unless name is a copy */
	char *label; /* may be NULL */
	uint16_t stream, cpu;
	enum ks_span_kind kind;
	uint8_t variant;
	uint8_t depth;
	bool is_keyed;
	bool may_lack_end; /* another user span began within it, so it may not be open */
	enum ks_span_fault fault; /* known at its begin */
};

/* The open spans of a task, in the order of their begins. */
struct span_stack {
	struct open_span *spans;
	uint32_t count, capacity;
	int64_t accounted_ts; /* the last span's self_duration is complete until here */
	uint32_t seen_kinds;
	int64_t last_ts[KS_SPAN_KIND_COUNT]; /* of each seen kind's latest event */
	int64_t last_syscall; /* the number of the latest to end */
	uint8_t last_syscall_variant;
	uint16_t last_marker_stream;
	unsigned int last_marker_hash;
};

/* It is reused for the next task with its pid. Pid 0 has one for each CPU. */
struct span_task {
	struct span_stack *stack; /* NULL until it has a span, and after its death */
	struct ks_task_name *name;
	int32_t pid;
	uint32_t life;
	uint16_t machine;
	bool was_scheduled, is_dead, is_forked;
};

/* One CPU of one stream. The positions are 0 if there was no such entry. */
struct span_cpu {
	uint64_t gap_position; /* of the latest gap's end, or GAP_IS_OPEN */
	uint64_t switch_position;
	bool has_held_ts; /* of the latest ks/clock_held */
	int64_t held_ts;
};

struct span_stream {
	uint16_t machine;
	uint32_t open_gap_count;
	uint64_t gap_position; /* the highest of its CPUs' */
	struct span_cpu *cpus; /* by id */
	size_t cpu_count;
};

struct span_machine {
	uint32_t kinds;
	struct ks_time_range range; /* of its data */
	bool has_ended;
	GHashTable *tasks; /* by pid */
	GPtrArray *idle_tasks; /* by CPU, with holes */
	GHashTable *owners; /* by event and CPU, 1 + a stream; NULL if it has one stream */
	int32_t *thinned;
	size_t thinned_count;
	/* By kind and variant. If only the latter is set, the ends were not recorded. */
	bool has_ends[KS_SPAN_KIND_COUNT][MAX_SPAN_VARIANTS];
	bool has_missing_ends[KS_SPAN_KIND_COUNT][MAX_SPAN_VARIANTS];
};

struct ks_span_tracker {
	const struct ks_header *header;
	ks_span_fn *report;
	void *context;
	uint64_t position; /* of the current entry */
	bool has_faults; /* a gap or a held clock has occurred */
	struct span_stream *streams;
	struct span_machine *machines;
	size_t task_span_count;
	GHashTable *keyed_spans;
	GQueue keyed_order; /* by begin */
	struct ks_span_counts counts[KS_SPAN_KIND_COUNT];
	int64_t first_ts, last_ts; /* of the input so far */
	int64_t earliest_end_ts; /* of the machines that have not ended */
	struct ks_names *names;
	struct ks_pid_table *released_tasks; /* 2 * (life + 1), plus is_forked */
	unsigned int added_task_count; /* since tasks were last released */
	unsigned int release_threshold; /* for added_task_count */
	struct ks_classifier *classes;
	struct ks_span_decoder *decoder;
	struct ks_user_decoder *user_decoder; /* may be NULL */
	struct ks_sched_decoder *sched_decoder;
	struct ks_error class_error; /* of the first event that cannot be used */
	struct ks_cache task_cache;
};

/* span_report.c */

struct span_cpu *ks_span_get_cpu(struct ks_span_tracker *tracker, uint16_t stream, uint16_t cpu);

/* Applies ks/lost_begin, ks/lost or ks/clock_held. */
void ks_span_apply_mark(struct ks_span_tracker *tracker, const struct ks_entry *mark);

/* Initialises span from its begin. */
void ks_span_open(struct ks_span_tracker *tracker, struct open_span *span,
		  const struct ks_entry *entry, const struct ks_span_event *event);

/* These three report span as that of task, and release it. The first tells if it is a sample. */
bool ks_span_close(struct ks_span_tracker *tracker, struct open_span *span,
		   const struct span_task *task, const struct ks_entry *end);
void ks_span_discard(struct ks_span_tracker *tracker, struct open_span *span,
		     const struct span_task *task, int64_t ts, enum ks_span_fault fault);
/* The data, or the task, end at ts. */
void ks_span_cut(struct ks_span_tracker *tracker, struct open_span *span,
		 const struct span_task *task, int64_t ts);

/* Reports an end without a begin, which cannot be earlier than since or the data. */
void ks_span_report_unpaired_end(struct ks_span_tracker *tracker, const struct span_task *task,
				 const struct ks_entry *entry, const struct ks_span_event *event,
				 int64_t since, bool may_precede_data);

static inline void ks_span_release(struct open_span *span)
{
	if (G_UNLIKELY(span->owned_name || span->label)) {
		g_free(span->owned_name);
		g_free(span->label);
	}
}

/* task_spans.c: the events of KS_SCOPE_TASK */

void ks_task_spans_apply(struct ks_span_tracker *tracker, struct span_task *task,
			 const struct ks_entry *entry, const struct ks_span_event *event);
struct span_stack *ks_task_spans_get_stack(struct span_task *task);

/* The task leaves its CPU, so it is in no hard interrupt. */
void ks_task_spans_apply_switch(struct ks_span_tracker *tracker, struct span_task *task,
				int64_t ts);

/* Cuts the task's open spans at ts, and frees its stack. */
void ks_task_spans_finish(struct ks_span_tracker *tracker, struct span_task *task, int64_t ts);
void ks_task_spans_free(struct span_task *task);

/* keyed_spans.c: the other events */

void ks_keyed_spans_init(struct ks_span_tracker *tracker, struct ks_events *events);
void ks_keyed_spans_apply(struct ks_span_tracker *tracker, const struct span_task *task,
			  const struct ks_entry *entry, const struct ks_span_event *event);

/* Cuts a machine's open spans at ts; with ALL_MACHINES, those that any machine could end. */
constexpr int32_t ALL_MACHINES = -1;
void ks_keyed_spans_finish(struct ks_span_tracker *tracker, int32_t machine, int64_t ts);

#endif
