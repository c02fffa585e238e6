/* The causes of one CPU over time, from the start of the trace. */
#ifndef KS_CAUSE_TIMELINE_H
#define KS_CAUSE_TIMELINE_H

#include "sched/cause.h"
#include "spool.h"

struct segment {
	int64_t start; /* it lasts until the next one's */
	const struct ks_cause *cause;
	enum ks_decision decision;
};

/* It has at least one segment, which starts at INT64_MIN. Its members are private. */
struct timeline {
	struct spool_array segments;
	int64_t last_start;
	int64_t *block_starts; /* of the first segment of each block */
	size_t block_count;
};

void ks_timeline_init(struct timeline *timeline, struct spool *spool, const struct ks_cause *cause);
void ks_timeline_release(struct timeline *timeline);

/* Starts a segment at ts, or replaces the last one if that starts no earlier. */
void ks_timeline_set_decided(struct timeline *timeline, int64_t ts, const struct ks_cause *cause,
			     enum ks_decision decision);

static inline void ks_timeline_set(struct timeline *timeline, int64_t ts,
				   const struct ks_cause *cause)
{
	ks_timeline_set_decided(timeline, ts, cause, KS_DECISION_NONE);
}

struct segment ks_timeline_get_last(struct timeline *timeline);

/* Replaces old with cause in the segments that last beyond since. */
void ks_timeline_correct(struct timeline *timeline, int64_t since, const struct ks_cause *old,
			 const struct ks_cause *cause);

/* Replaces every cause of that kind in the segments that start at or after since. */
void ks_timeline_correct_kind(struct timeline *timeline, int64_t since, enum ks_cause_kind kind,
			      const struct ks_cause *cause);

struct timeline_cursor {
	struct segment segment;
	int64_t from, to; /* the part of segment that lies in the range */
	/* Private: */
	struct timeline *timeline;
	uint64_t next_index;
	int64_t end;
};

/*
 * Each call of ks_timeline_next() that returns true moves the cursor to the next segment
 * between from and to. Together they cover that range exactly, unless the spool has failed.
 */
struct timeline_cursor ks_timeline_seek(struct timeline *timeline, int64_t from, int64_t to);
bool ks_timeline_next(struct timeline_cursor *cursor);

#endif
