/* The tracker's state of each stream, which tracker.c shares with gaps.c. */
#ifndef KS_TRACKER_STREAMS_H
#define KS_TRACKER_STREAMS_H

#include "tracker_state.h"

/* Flags of one CPU of one stream. */
enum { CPU_SEEN = 1, CPU_IN_GAP = 2, CPU_GAP_REPORTED = 4 };

struct stream {
	struct machine *machine;
	uint8_t *cpus;
	int64_t first_ts; /* of its entries, if the header has no spans */
	uint32_t open_gaps;
	bool has_entries; /* any recorded entry */
	bool has_selected_events;
	bool has_sched_events;
	bool are_gaps_counted; /* open_gaps is included in machine.open_gaps */
	bool has_uncounted_gaps; /* an earlier gap was not */
};

static inline bool may_hold_sched(const struct stream *stream)
{
	return stream->has_sched_events || !stream->has_entries;
}

/* Makes the stream's open gaps count for its machine. */
void ks_gaps_count(struct stream *stream);

/* has_begin_entry is false if step is the gap's end, and nothing has marked its begin. */
void ks_gap_open(struct ks_tracker *tracker, const struct step *step, bool has_begin_entry);
void ks_gap_close(struct ks_tracker *tracker, const struct step *step);

#endif
