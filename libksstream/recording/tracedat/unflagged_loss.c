#include <stdckdint.h>

#include "unflagged_loss.h"

enum {
	/* A CPU starts late if it has no event in the first 1/100 of the recording. */
	LATE_START_DIVISOR = 100,
	/* Event sizes vary, so unsampled pages may hold this many times the sampled density. */
	DENSITY_MARGIN = 2,
};

bool ks_cpu_stats_show_events(const struct cpu_stats *stats)
{
	return stats && (stats->counters.read || stats->counters.overrun);
}

static int64_t to_gap_count(uint64_t count)
{
	return count <= INT64_MAX ? (int64_t)count : -1;
}

static bool suggests_shortfall(const struct cpu_sample *sample, uint64_t read_count,
			       struct ks_time_range machine_span)
{
	__int128 delay = (__int128)sample->span.first - machine_span.first;
	__int128 duration = (__int128)machine_span.last - machine_span.first;

	if (sample->event_count >= read_count)
		return false;
	if (sample->block_count == sample->total_block_count)
		return true;
	return (!sample->starts_with_gap && delay * LATE_START_DIVISOR > duration) ||
	       read_count / DENSITY_MARGIN / sample->total_block_count > sample->max_block_events;
}

/* Every event that was read precedes the oldest page that the kernel still had. */
static bool may_lack_tail(const struct cpu_reader *reader, const struct cpu_sample *sample)
{
	const struct cpu_stats *stats = reader->data->stats;

	return !ks_time_range_is_empty(sample->span) &&
	       (!stats->oldest_ts ||
		ks_prescan_correct_time(reader, stats->oldest_ts) > sample->span.last);
}

struct unflagged_loss ks_unflagged_loss_find(const struct cpu_reader *reader,
					     const struct cpu_sample *sample,
					     struct ks_time_range machine_span)
{
	const struct cpu_stats *stats = reader->data->stats;
	struct unflagged_loss loss = {};
	const struct ks_cpu_stats *counters;
	struct ks_error unused; /* reading for output reports the same damage */
	struct cpu_scan scan;
	uint64_t missing_count;

	if (!stats)
		return loss;
	counters = &stats->counters;
	/* A full buffer that may not overwrite drops new events, and flags no page. */
	loss.trailing_count = counters->dropped ? -1 : 0;
	/* Only a scan tells the events of damaged pages, which are marked, from missing ones. */
	if (!reader->trace->base.salvage &&
	    !suggests_shortfall(sample, counters->read, machine_span)) {
		loss.pending_count = sample->event_count < counters->read ? counters->read : 0;
		if (counters->overrun && !sample->starts_with_gap &&
		    !ks_prescan_count(reader, SCAN_TO_FIRST_GAP, &scan, &unused) && !scan.has_gap)
			loss.leading_count = to_gap_count(counters->overrun);
		return loss;
	}
	if (ks_prescan_count(reader, SCAN_ALL, &scan, &unused) || scan.is_damaged)
		return loss;
	missing_count = counters->read - MIN(counters->read, scan.event_count);
	if (missing_count && may_lack_tail(reader, sample))
		return (struct unflagged_loss){ .leading_count = -1, .trailing_count = -1 };
	/* A kernel that flags one overrun flags them all. */
	if (!scan.has_gap && ckd_add(&missing_count, missing_count, counters->overrun))
		missing_count = UINT64_MAX;
	loss.leading_count = to_gap_count(missing_count);
	return loss;
}

void ks_unflagged_loss_mark(struct unflagged_loss *loss, struct ks_batch *batch, bool is_last)
{
	ks_batch_add_gap(batch, 0, loss->leading_count);
	loss->leading_count = 0;
	loss->pending_count -= MIN(loss->pending_count, batch->events.count);
	if (is_last)
		ks_batch_add_gap(batch, batch->events.count,
				 loss->trailing_count ?: to_gap_count(loss->pending_count));
}
