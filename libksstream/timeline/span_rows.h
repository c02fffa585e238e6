/*
 * Intervals that nest or overlap, laid out in rows: each is in the first row that is free,
 * so below those that contain it. Memory is linear in the bins.
 */
#ifndef KS_SPAN_ROWS_H
#define KS_SPAN_ROWS_H

#include "track.h"

enum { KS_MAX_SPAN_ROWS = 6 };

/* Zero-initialise it, and g_free() the boxes of both tracks. */
struct ks_span_rows {
	struct ks_track large; /* a box for each interval at least as long as a bin */
	struct ks_track small; /* a box for the shorter ones that end in each bin */
	int64_t omitted_count; /* of intervals that found no row */
};

/*
 * Takes intervals that intersect the range, in the order of their ends. self_time excludes
 * nested intervals; it is negative if unknown. Returns the stored copy of interval, or NULL.
 */
struct ks_box_interval *ks_span_rows_add(struct ks_span_rows *rows, const struct ks_bins *bins,
					 const struct ks_box_interval *interval, int64_t self_time);

/* Fills the empty tracks, and returns how many have boxes. */
unsigned int ks_span_rows_lay_out(struct ks_span_rows *rows,
				  struct ks_track tracks[KS_MAX_SPAN_ROWS]);

#endif
