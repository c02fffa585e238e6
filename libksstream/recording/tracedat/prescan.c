#include "prescan.h"
#include "clock/recorded.h"

/* Adds a block to sample. Returns its first and highest raw time; empty if it has no event. */
static struct ks_time_range sample_block(struct cpu_reader reader, uint64_t offset,
					 struct cpu_sample *sample)
{
	struct ks_time_range span = KS_TIME_RANGE_EMPTY;
	struct ks_batch batch = {};
	const struct ks_matrix *events = &batch.events;
	struct ks_error unused;

	reader.ignores_damage = true;
	reader.blocks.next = offset;
	ks_cpu_reader_read(&reader, &batch, &unused);
	sample->is_damaged |= reader.damaged_regions && !reader.trace->base.salvage;
	sample->starts_with_gap |= !sample->event_count && batch.n_marks && !batch.marks[0].index;
	sample->block_count++;
	sample->event_count += events->count;
	sample->max_block_events = MAX(sample->max_block_events, events->count);
	if (events->count)
		span = (struct ks_time_range){ events->ts[0], events->ts[0] };
	for (uint32_t i = 0; i < events->count; i++)
		span.last = MAX(span.last, events->ts[i]);
	ks_batch_release(&batch);
	return span;
}

int64_t ks_prescan_correct_time(const struct cpu_reader *reader, int64_t ts)
{
	ks_recorded_apply(&reader->trace->corrections, reader->data->cpu, &ts);
	return ts;
}

struct cpu_sample ks_prescan_sample(const struct cpu_reader *reader, const GArray *offsets)
{
	struct cpu_sample sample = { .span = KS_TIME_RANGE_EMPTY,
				     .total_block_count = offsets->len };
	struct ks_time_range first = KS_TIME_RANGE_EMPTY;
	struct ks_time_range last = KS_TIME_RANGE_EMPTY;
	size_t low = 0;
	size_t high = offsets->len;

	while (low < high && ks_time_range_is_empty(first) && !sample.is_damaged)
		first = sample_block(*reader, g_array_index(offsets, uint64_t, low++), &sample);
	while (low < high && ks_time_range_is_empty(last) && !sample.is_damaged)
		last = sample_block(*reader, g_array_index(offsets, uint64_t, --high), &sample);
	if (ks_time_range_is_empty(first) || sample.is_damaged)
		return sample;
	last.last = ks_prescan_correct_time(reader, MAX(first.last, last.last));
	first.first = ks_prescan_correct_time(reader, first.first);
	sample.span = (struct ks_time_range){ first.first, MAX(first.first, last.last) };
	return sample;
}

int ks_prescan_count(const struct cpu_reader *reader, enum scan_extent extent,
		     struct cpu_scan *scan, struct ks_error *err)
{
	struct cpu_reader copy = *reader;
	struct ks_batch batch = {};
	int result;

	copy.ignores_damage = reader->trace->base.salvage;
	*scan = (struct cpu_scan){};
	do {
		ks_batch_clear(&batch);
		result = ks_cpu_reader_read(&copy, &batch, err);
		scan->event_count += batch.events.count;
		scan->has_gap |= batch.n_marks > 0;
	} while (result > 0 && !(extent == SCAN_TO_FIRST_GAP && scan->has_gap));
	scan->is_damaged = copy.damaged_regions;
	ks_batch_release(&batch);
	return result < 0 ? -1 : 0;
}

uint64_t ks_prescan_find_block(const struct cpu_reader *reader, const GArray *offsets, int64_t ts)
{
	size_t low = 0;
	size_t high = offsets->len;

	while (high - low > 1) {
		size_t middle = low + (high - low) / 2;
		struct ks_time_range span = sample_block(
			*reader, g_array_index(offsets, uint64_t, middle), &(struct cpu_sample){});

		if (!ks_time_range_is_empty(span) &&
		    ks_prescan_correct_time(reader, span.last) < ts)
			low = middle;
		else
			high = middle;
	}
	return low ? g_array_index(offsets, uint64_t, low) : reader->blocks.start;
}
