#include <stdckdint.h>

#include "lanes.h"

constexpr uint64_t MAX_EXTENTS = 1 << 22;
/* Past this many extents, samples are spooled while the mean extent is smaller than the next. */
constexpr uint64_t FREE_EXTENT_COUNT = 4096;
constexpr uint64_t MIN_MEAN_EXTENT_SIZE = 8 << 10;

void ks_perf_index_free(struct lane_index *index)
{
	for (size_t direction = 0; direction < G_N_ELEMENTS(index->lanes); direction++)
		for (size_t cpu = 0; cpu < KS_MAX_CPUS; cpu++) {
			struct lane *lane = index->lanes[direction][cpu];

			if (!lane)
				continue;
			g_clear_pointer(&lane->unspooled, g_byte_array_unref);
			g_free(lane->extents);
			g_free(lane);
		}
	ks_spill_release(&index->spool);
	g_free(index);
}

static void add_lost_count(int64_t *total, int64_t count)
{
	if (*total < 0 || count < 0 || ckd_add(total, *total, count))
		*total = -1;
}

static struct extent *get_last_extent(const struct lane *lane)
{
	return &lane->extents[lane->n_extents - 1];
}

static int close_extent(struct lane_index *index, struct lane *lane, struct ks_error *err)
{
	struct extent *extent;

	if (!lane->is_extent_open)
		return 0;
	lane->is_extent_open = false;
	index->current = nullptr;
	extent = get_last_extent(lane);
	index->byte_count += extent->size;
	if (extent->file != &index->spool_file)
		return 0;
	extent->offset = (uint64_t)index->spool.size;
	return ks_spill_append(&index->spool, lane->unspooled->data, extent->size, err);
}

/*
 * Marks the damage since the lane's last record. A backward buffer is saved once per round,
 * and an unknown number of events before its oldest sample have been overwritten.
 */
static int update_lane(struct lane_index *index, struct lane *lane, struct ks_error *err)
{
	bool has_damage = lane->damage_count != index->damage_count;
	bool has_overwrite = lane->is_backward && lane->round_count != index->round_count &&
			     lane->n_extents;

	lane->damage_count = index->damage_count;
	lane->round_count = index->round_count;
	if (!has_damage && !has_overwrite)
		return 0;
	if (lane->is_backward && lane->n_extents)
		get_last_extent(lane)->lost_count = -1;
	else
		lane->lost_count = -1;
	return close_extent(index, lane, err);
}

static struct lane *get_lane(struct lane_index *index, uint16_t cpu, bool is_backward)
{
	struct lane **lane = &index->lanes[is_backward][cpu];

	if (!*lane) {
		*lane = g_new(struct lane, 1);
		**lane = (struct lane){ .cpu = cpu, .is_backward = is_backward };
	}
	return *lane;
}

static int open_extent(struct lane_index *index, struct lane *lane, const struct dat_file *file,
		       uint64_t offset, int64_t ts, struct ks_error *err)
{
	uint32_t sequence = (uint32_t)lane->n_extents;

	if (close_extent(index, lane, err))
		return -1;
	if (index->extent_count++ == MAX_EXTENTS)
		return ks_fail(err, "more than the limit of %d blocks of samples",
			       (int)MAX_EXTENTS);
	if (!file ||
	    index->extent_count > FREE_EXTENT_COUNT + index->byte_count / MIN_MEAN_EXTENT_SIZE) {
		file = &index->spool_file;
		lane->unspooled = g_byte_array_set_size(lane->unspooled ?: g_byte_array_new(), 0);
	}
	*KS_APPEND(lane->extents, lane->n_extents) = (struct extent){
		.file = file, .offset = offset, .min_ts = ts, .max_ts = ts, .sequence = sequence
	};
	lane->is_extent_open = true;
	return 0;
}

static bool can_extend(const struct lane_index *index, const struct lane *lane,
		       const struct dat_file *file, uint64_t offset, size_t size)
{
	const struct extent *extent = lane->is_extent_open ? get_last_extent(lane) : nullptr;

	if (extent && extent->file == &index->spool_file)
		return extent->size + size <= MAX_EXTENT_SIZE;
	return extent && lane == index->current && extent->file == file &&
	       offset + size - extent->offset <= MAX_EXTENT_SIZE;
}

int ks_perf_index_add_sample(struct lane_index *index, const struct sample *sample,
			     struct ks_bytes record, const struct dat_file *file, uint64_t offset,
			     struct ks_error *err)
{
	struct lane *lane = get_lane(index, (uint16_t)sample->cpu, sample->attr->is_backward);
	struct extent *extent;

	if (update_lane(index, lane, err) ||
	    (!can_extend(index, lane, file, offset, record.size) &&
	     open_extent(index, lane, file, offset, sample->ts, err)))
		return -1;
	extent = get_last_extent(lane);
	extent->is_unsorted |= lane->is_backward || sample->ts < extent->max_ts;
	extent->min_ts = MIN(extent->min_ts, sample->ts);
	extent->max_ts = MAX(extent->max_ts, sample->ts);
	if (extent->file == &index->spool_file) {
		extent->size =
			g_byte_array_append(lane->unspooled, record.data, (guint)record.size)->len;
		index->current = nullptr;
	} else {
		extent->size = (uint32_t)(offset + record.size - extent->offset);
		index->current = lane;
	}
	index->previous = lane;
	index->previous_size = (uint32_t)record.size;
	if (!lane->lost_count)
		return 0;
	add_lost_count(&extent->lost_count, lane->lost_count);
	lane->lost_count = 0;
	/* In a backward lane, the samples that follow are older than the gap. */
	return lane->is_backward ? close_extent(index, lane, err) : 0;
}

int ks_perf_index_add_loss(struct lane_index *index, uint16_t cpu, bool is_backward, uint64_t count,
			   struct ks_error *err)
{
	struct lane *lane = get_lane(index, cpu, is_backward);

	if (update_lane(index, lane, err))
		return -1;
	add_lost_count(&lane->lost_count, (int64_t)count);
	lane->lost_total += count;
	return close_extent(index, lane, err);
}

void ks_perf_index_add_damage(struct lane_index *index)
{
	index->damage_count++;
	index->current = nullptr;
}

void ks_perf_index_drop_sample(struct lane_index *index)
{
	get_last_extent(index->previous)->size -= index->previous_size;
}

static int compare_extents(const void *a, const void *b, void *)
{
	int64_t left = ((const struct extent *)a)->min_ts;
	int64_t right = ((const struct extent *)b)->min_ts;

	return (left > right) - (left < right);
}

static int finish_lane(struct lane_index *index, struct lane *lane, struct ks_error *err)
{
	if (update_lane(index, lane, err) || close_extent(index, lane, err))
		return -1;
	/* The newest samples of a backward lane come first, so any damage may have held them. */
	if (lane->is_backward && index->damage_count)
		lane->lost_count = -1;
	g_clear_pointer(&lane->unspooled, g_byte_array_unref);
	g_qsort_with_data(lane->extents, (int)lane->n_extents, sizeof(*lane->extents),
			  compare_extents, nullptr);
	return 0;
}

int ks_perf_index_finish(struct lane_index *index, uint32_t cpu_count, struct ks_error *err)
{
	bool is_backward = index->previous && index->previous->is_backward;

	index->round_count++;
	for (uint32_t cpu = 0; index->damage_count && cpu < cpu_count; cpu++)
		get_lane(index, (uint16_t)cpu, is_backward);
	for (size_t direction = 0; direction < G_N_ELEMENTS(index->lanes); direction++)
		for (size_t cpu = 0; cpu < KS_MAX_CPUS; cpu++)
			if (index->lanes[direction][cpu] &&
			    finish_lane(index, index->lanes[direction][cpu], err))
				return -1;
	index->spool_file = (struct dat_file){ .fd = index->spool.fd,
					       .size = (uint64_t)index->spool.size };
	return 0;
}
