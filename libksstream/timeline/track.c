#include <ksstream/header.h>

#include "track.h"

void ks_box_merge(struct ks_box *box, const struct ks_box *later)
{
	box->end = later->end;
	box->time += later->time;
	box->count += later->count;
	if (ks_box_interval_get_duration(&later->longest) >
	    ks_box_interval_get_duration(&box->longest))
		box->longest = later->longest;
}

/* The tracker defers the wait that a task's first switch-in ends, so it may follow later ones. */
static bool is_first_wait(const struct ks_track *track, const struct ks_box_interval *interval)
{
	if (interval->kind > KS_BOX_DISCARDED)
		return false;
	if (!track->boxes)
		return interval->is_initial;
	return !track->boxes->is_first_wait && interval->start < interval->end &&
	       interval->end <= track->boxes->start;
}

int64_t ks_box_interval_get_visible_time(const struct ks_box_interval *interval,
					 const struct ks_bins *bins)
{
	return CLAMP(interval->end, bins->min, bins->max) -
	       CLAMP(interval->start, bins->min, bins->max);
}

int64_t ks_track_add(struct ks_track *track, const struct ks_bins *bins,
		     const struct ks_box_interval *interval)
{
	bool is_first = is_first_wait(track, interval);
	struct ks_box *last = track->box_count && !is_first ? &track->boxes[track->box_count - 1] :
							      nullptr;
	/* Overlapping intervals are clipped, which bounds the number of boxes. */
	int64_t start = MAX(interval->start, last ? last->end : bins->min);
	int64_t end = CLAMP(interval->end, start, bins->max);
	bool is_small = end - start < bins->size;
	struct ks_box *box;

	if (is_small && last && last->is_small && !last->is_first_wait &&
	    start <= track->shared_until) {
		last->end = end;
		last->time += end - start;
		last->count++;
		if (ks_box_interval_get_duration(interval) >
		    ks_box_interval_get_duration(&last->longest))
			last->longest = *interval;
		return end - start;
	}
	box = KS_APPEND(track->boxes, track->box_count);
	if (is_first) {
		box = track->boxes;
		memmove(box + 1, box, (track->box_count - 1) * sizeof(*box));
	} else {
		track->shared_until =
			ks_bins_get_slot_range(bins, ks_bins_get_slot(bins, start)).last;
	}
	*box = (struct ks_box){ start, end, end - start, 1, *interval, is_small, is_first };
	return end - start;
}

void ks_track_extend(struct ks_track *track, const struct ks_bins *bins,
		     const struct ks_box_interval *interval)
{
	struct ks_box *last = track->box_count ? &track->boxes[track->box_count - 1] : NULL;

	if (last && last->end == interval->start && last->longest.task == interval->task &&
	    last->longest.comm == interval->comm && last->longest.cpu == interval->cpu) {
		last->end = last->longest.end = interval->end;
		last->time += interval->end - interval->start;
	} else {
		ks_track_add(track, bins, interval);
	}
}

/* Only the time of a box with one run belongs to a known task. */
static double get_overlap(const struct ks_box *box, const struct ks_box_interval *wait)
{
	int64_t start = MAX(box->longest.start, wait->start);
	int64_t end = MIN(box->longest.end, wait->end);

	return box->count == 1 && start < end ? (double)ks_get_elapsed(start, end) : 0;
}

static bool has_same_source(const struct ks_box_interval *a, const struct ks_box_interval *b)
{
	return a->task == b->task && a->cause == b->cause;
}

/* The Boyer-Moore majority vote, weighted by time. */
const struct ks_box_interval *ks_track_find_majority_run(const struct ks_track *runs,
							 const struct ks_box_interval *wait)
{
	const struct ks_box_interval *candidate = NULL;
	double margin = 0;
	double total = 0;

	for (size_t b = 0; b < runs->box_count; b++) {
		double time = get_overlap(&runs->boxes[b], wait);

		margin += candidate && has_same_source(candidate, &runs->boxes[b].longest) ? time :
											     -time;
		if (margin < 0) {
			candidate = &runs->boxes[b].longest;
			margin = -margin;
		}
	}
	for (size_t b = 0; candidate && b < runs->box_count; b++)
		if (has_same_source(candidate, &runs->boxes[b].longest))
			total += get_overlap(&runs->boxes[b], wait);
	return total > (double)ks_box_interval_get_duration(wait) / 2 ? candidate : NULL;
}

/* The box's time from start to end, if it is distributed evenly. */
static double get_time_within(const struct ks_box *box, int64_t start, int64_t end)
{
	int64_t from = MAX(start, box->start);
	int64_t to = MIN(end, box->end);

	if (to <= from)
		return 0;
	return (double)box->time * (double)(to - from) / (double)(box->end - box->start);
}

static void add_coverage(struct ks_bin_coverage *coverage, const struct ks_box *box,
			 double fraction)
{
	coverage->fraction = MIN(coverage->fraction + fraction, 1);
	if (fraction >= coverage->top_fraction) {
		coverage->top = &box->longest;
		coverage->top_fraction = fraction;
	}
	if (box->is_small && fraction >= coverage->top_small_fraction) {
		coverage->top_small = &box->longest;
		coverage->top_small_fraction = fraction;
	}
}

struct ks_bin_coverage *ks_track_get_coverage(const struct ks_track *track,
					      const struct ks_bins *bins)
{
	struct ks_bin_coverage *coverages = g_new0(struct ks_bin_coverage, bins->count);

	for (size_t b = 0; b < track->box_count; b++) {
		const struct ks_box *box = &track->boxes[b];
		uint32_t first = ks_bins_get_slot(bins, box->start);
		uint32_t last = box->end > box->start ? ks_bins_get_slot(bins, box->end - 1) :
							first;

		for (uint32_t slot = first; slot <= last; slot++)
			add_coverage(&coverages[slot - 1], box,
				     get_time_within(box, ks_bins_get_edge(bins, slot - 1),
						     ks_bins_get_edge(bins, slot)) /
					     (double)bins->size);
	}
	return coverages;
}
