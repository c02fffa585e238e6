#include "timeline.h"

/* The decision is in the low bits of the cause's address, which makes the spool a third smaller. */
struct stored_segment {
	int64_t start;
	uintptr_t tagged_cause;
};

constexpr uintptr_t DECISION_MASK = 3;
static_assert(alignof(struct ks_cause) > DECISION_MASK);

static struct segment get_segment(struct timeline *timeline, uint64_t index)
{
	const struct stored_segment *stored = ks_spool_array_get(&timeline->segments, index);

	return (struct segment){ stored->start,
				 (const struct ks_cause *)(stored->tagged_cause & ~DECISION_MASK),
				 (enum ks_decision)(stored->tagged_cause & DECISION_MASK) };
}

static void set_cause(struct timeline *timeline, uint64_t index, const struct ks_cause *cause,
		      enum ks_decision decision)
{
	struct stored_segment *stored = ks_spool_array_edit(&timeline->segments, index);

	stored->tagged_cause = (uintptr_t)cause | decision;
}

static inline void append_segment(struct timeline *timeline, int64_t ts,
				  const struct ks_cause *cause, enum ks_decision decision)
{
	timeline->last_start = ts;
	if (timeline->segments.count % SPOOL_BLOCK_ITEMS == 0)
		*KS_APPEND(timeline->block_starts, timeline->block_count) = ts;
	*(struct stored_segment *)ks_spool_array_append(&timeline->segments) =
		(struct stored_segment){ ts, (uintptr_t)cause | decision };
}

void ks_timeline_init(struct timeline *timeline, struct spool *spool, const struct ks_cause *cause)
{
	*timeline = (struct timeline){ 0 };
	ks_spool_array_init(&timeline->segments, spool, sizeof(struct stored_segment));
	append_segment(timeline, INT64_MIN, cause, KS_DECISION_NONE);
}

void ks_timeline_release(struct timeline *timeline)
{
	ks_spool_array_release(&timeline->segments);
	g_free(timeline->block_starts);
}

struct segment ks_timeline_get_last(struct timeline *timeline)
{
	return get_segment(timeline, timeline->segments.count - 1);
}

void ks_timeline_set_decided(struct timeline *timeline, int64_t ts, const struct ks_cause *cause,
			     enum ks_decision decision)
{
	if (timeline->last_start >= ts)
		set_cause(timeline, timeline->segments.count - 1, cause, decision);
	else
		append_segment(timeline, ts, cause, decision);
}

void ks_timeline_correct(struct timeline *timeline, int64_t since, const struct ks_cause *old,
			 const struct ks_cause *cause)
{
	for (uint64_t i = timeline->segments.count; i--;) {
		struct segment segment = get_segment(timeline, i);

		if (segment.cause == old)
			set_cause(timeline, i, cause, segment.decision);
		if (segment.start <= since)
			break;
	}
}

void ks_timeline_correct_kind(struct timeline *timeline, int64_t since, enum ks_cause_kind kind,
			      const struct ks_cause *cause)
{
	for (uint64_t i = timeline->segments.count; i--;) {
		struct segment segment = get_segment(timeline, i);

		if (segment.start < since)
			break;
		if (segment.cause && segment.cause->kind == kind)
			set_cause(timeline, i, cause, segment.decision);
	}
}

/* The index of the last segment that starts at or before ts. It reads one block. */
static uint64_t find_segment(struct timeline *timeline, int64_t ts)
{
	uint64_t low = 0;
	uint64_t high = timeline->block_count;
	const struct stored_segment *block;

	while (high - low > 1) {
		uint64_t middle = low + (high - low) / 2;

		if (timeline->block_starts[middle] <= ts)
			low = middle;
		else
			high = middle;
	}
	low *= SPOOL_BLOCK_ITEMS;
	high = MIN(low + SPOOL_BLOCK_ITEMS, timeline->segments.count);
	block = ks_spool_array_get(&timeline->segments, low);
	while (high - low > 1) {
		uint64_t middle = low + (high - low) / 2;

		if (block[middle % SPOOL_BLOCK_ITEMS].start <= ts)
			low = middle;
		else
			high = middle;
	}
	return low;
}

struct timeline_cursor ks_timeline_seek(struct timeline *timeline, int64_t from, int64_t to)
{
	return (struct timeline_cursor){ .to = from,
					 .timeline = timeline,
					 .next_index = from < to ? find_segment(timeline, from) : 0,
					 .end = to };
}

bool ks_timeline_next(struct timeline_cursor *cursor)
{
	struct timeline *timeline = cursor->timeline;

	if (cursor->to >= cursor->end)
		return false;
	cursor->segment = get_segment(timeline, cursor->next_index++);
	cursor->from = cursor->to;
	cursor->to = cursor->end;
	if (cursor->next_index < timeline->segments.count) {
		int64_t next_start = get_segment(timeline, cursor->next_index).start;

		cursor->to = MIN(cursor->end, next_start);
	}
	return !timeline->segments.spool->failed;
}
