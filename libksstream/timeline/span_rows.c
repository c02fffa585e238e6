#include <stdlib.h>

#include <ksstream/header.h>

#include "span_rows.h"
#include "stream/search.h"

/* An interval precedes those that it contains. */
static int compare_boxes(const void *left, const void *right)
{
	const struct ks_box_interval *a = &((const struct ks_box *)left)->longest;
	const struct ks_box_interval *b = &((const struct ks_box *)right)->longest;

	return ks_compare(a->start, b->start) ?: ks_compare(b->end, a->end);
}

/* Removes the large boxes that find no row. tracks, which may be NULL, gets the others. */
static void assign_rows(struct ks_span_rows *rows, struct ks_track *tracks)
{
	struct ks_track *large = &rows->large;
	int64_t row_ends[KS_MAX_SPAN_ROWS];
	unsigned int row_count = 0;
	size_t kept_count = 0;

	if (large->box_count)
		qsort(large->boxes, large->box_count, sizeof(*large->boxes), compare_boxes);
	for (size_t b = 0; b < large->box_count; b++) {
		struct ks_box box = large->boxes[b];
		unsigned int row = 0;

		while (row < row_count && row_ends[row] > box.start)
			row++;
		if (row == KS_MAX_SPAN_ROWS)
			continue;
		row_count = MAX(row_count, row + 1);
		row_ends[row] = box.end;
		large->boxes[kept_count++] = box;
		if (tracks)
			*KS_APPEND(tracks[row].boxes, tracks[row].box_count) = box;
	}
	rows->omitted_count += (int64_t)(large->box_count - kept_count);
	large->box_count = kept_count;
}

struct ks_box_interval *ks_span_rows_add(struct ks_span_rows *rows, const struct ks_bins *bins,
					 const struct ks_box_interval *interval, int64_t self_time)
{
	struct ks_track *small = &rows->small;
	struct ks_box *last = small->box_count ? &small->boxes[small->box_count - 1] : nullptr;
	struct ks_box box = { .start = MAX(interval->start, bins->min),
			      .end = MIN(interval->end, bins->max),
			      .time = ks_box_interval_get_visible_time(interval, bins),
			      .count = 1,
			      .longest = *interval };
	bool is_longest;

	if (box.time >= bins->size) {
		/* A row holds at most one large box for each bin. */
		if (rows->large.box_count >= (size_t)2 * KS_MAX_SPAN_ROWS * bins->count)
			assign_rows(rows, nullptr);
		last = KS_APPEND(rows->large.boxes, rows->large.box_count);
		*last = box;
		return &last->longest;
	}
	box.is_small = true;
	if (self_time < 0)
		self_time = last ? box.end - last->end : box.time;
	box.time = CLAMP(self_time, 0, box.time);
	if (!last || box.end > small->shared_until) {
		small->shared_until =
			ks_bins_get_slot_range(bins, ks_bins_get_slot(bins, box.end)).last;
		last = KS_APPEND(small->boxes, small->box_count);
		*last = box;
		return &last->longest;
	}
	is_longest = ks_box_interval_get_duration(interval) >
		     ks_box_interval_get_duration(&last->longest);
	last->start = MIN(last->start, box.start);
	ks_box_merge(last, &box);
	return is_longest ? &last->longest : nullptr;
}

/* For a track whose first large_count boxes are in order. */
static bool covers_interval(const struct ks_track *track, size_t large_count,
			    const struct ks_box_interval *interval)
{
	int64_t middle = interval->start + ks_box_interval_get_duration(interval) / 2;
	size_t count = KS_PARTITION_POINT(b, large_count, track->boxes[b].longest.start <= middle);

	return count && track->boxes[count - 1].longest.end > middle;
}

unsigned int ks_span_rows_lay_out(struct ks_span_rows *rows,
				  struct ks_track tracks[KS_MAX_SPAN_ROWS])
{
	size_t large_counts[KS_MAX_SPAN_ROWS];
	unsigned int row_count = 0;

	assign_rows(rows, tracks);
	for (unsigned int row = 0; row < KS_MAX_SPAN_ROWS; row++)
		large_counts[row] = tracks[row].box_count;
	for (size_t b = 0; b < rows->small.box_count; b++) {
		const struct ks_box *box = &rows->small.boxes[b];
		unsigned int row = 0;

		while (row < KS_MAX_SPAN_ROWS &&
		       covers_interval(&tracks[row], large_counts[row], &box->longest))
			row++;
		if (row < KS_MAX_SPAN_ROWS)
			*KS_APPEND(tracks[row].boxes, tracks[row].box_count) = *box;
		else
			rows->omitted_count += box->count;
	}
	while (row_count < KS_MAX_SPAN_ROWS && tracks[row_count].box_count)
		row_count++;
	return row_count;
}
