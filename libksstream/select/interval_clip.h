/*
 * An interval's entry is at its end, so a time window would lose the intervals
 * that end after it, including the waits that a budget must see. They are clipped
 * to what would be reported if the trace ended there.
 */
#ifndef KS_INTERVAL_CLIP_H
#define KS_INTERVAL_CLIP_H

#include <ksstream/interval.h>

struct ks_interval_clipper {
	struct ks_events *events;
	struct ks_intervals *intervals;
	struct ks_time_range window;
	GByteArray *payload; /* of the entry that was clipped last */
};

/*
 * Clips an interval to the window's end, and a run to its start too. A complete
 * wait becomes an open one. Any other interval gets its field "partial" set; a
 * complete one without that field is hidden, so that it is no sample.
 */
[[nodiscard]] int ks_clip_interval(struct ks_interval_clipper *clipper, struct ks_entry *entry,
				   struct ks_error *err);

#endif
