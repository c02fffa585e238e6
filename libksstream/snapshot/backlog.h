/* A stream's latest entries, and the state that the entries before them have left. */
#ifndef KS_BACKLOG_H
#define KS_BACKLOG_H

#include <ksstream/interval.h>

#include "event/task_name.h"
#include "evidence.h"
#include "sched/sched_event.h"

struct ks_backlog_cpu {
	int32_t pid; /* of the current task */
	bool has_switch; /* since the last gap; else pid is not valid */
	bool is_in_gap;
};

struct ks_backlog {
	struct ks_events *events;
	struct ks_intervals *intervals;
	GQueue blocks; /* struct ks_matrix, oldest first; none is empty */
	size_t size; /* bytes allocated for the blocks */
	struct ks_time_range range; /* of which it has every entry; empty at first */
	bool has_evicted;
	struct ks_evidence_collector *evidence; /* of all entries, evicted or not */
	/* The state before the first block: */
	struct ks_names *names;
	struct ks_tgids *tgids;
	GPtrArray *cpus; /* by stream, a GArray of struct ks_backlog_cpu by id */
	struct ks_sched_decoder *decoder;
	struct ks_classifier *switches; /* the class of any other event is NULL */
};

/* The result lasts as long as events. */
struct ks_backlog *ks_backlog_new(struct ks_events *events);

[[nodiscard]] int ks_backlog_append(struct ks_backlog *backlog, const struct ks_matrix *matrix,
				    struct ks_error *err);

/* The timestamp of the last entry that ks_backlog_evict() would remove. */
int64_t ks_backlog_get_eviction_ts(const struct ks_backlog *backlog);

/* Removes the oldest block. */
void ks_backlog_evict(struct ks_backlog *backlog);

/* Applies the first count entries of block to cpus, which has the layout of backlog->cpus. */
void ks_backlog_update_cpus(const struct ks_backlog *backlog, GPtrArray *cpus,
			    const struct ks_matrix *block, uint32_t count);

struct ks_backlog_cpu *ks_backlog_get_cpu(GPtrArray *cpus, uint16_t stream, uint16_t id);

#endif
