#include <glib.h>

#include "bins.h"

constexpr int MIN_ZOOM_BIN_SIZE = 5;

/* Moves the range as near to min as 64-bit timestamps allow. */
static void set_min(struct ks_bins *bins, __int128 min)
{
	int64_t width = bins->size * bins->count;

	bins->min = (int64_t)CLAMP(min, INT64_MIN, INT64_MAX - width);
	bins->max = bins->min + width;
}

static int cover_range(struct ks_bins *bins, __int128 low, __int128 high, struct ks_error *err)
{
	__int128 range = MAX(high - low, bins->count);
	__int128 size = (range + bins->count - 1) / bins->count;

	if (size * bins->count > INT64_MAX)
		return ks_fail(err, "the range is longer than 2^63 - 1, which is 292 years");
	bins->size = (int64_t)size;
	set_min(bins, low - (size * bins->count - range) / 2);
	return 0;
}

int ks_bins_cover(struct ks_bins *bins, uint32_t count, struct ks_time_range range,
		  struct ks_error *err)
{
	if (count < 1 || count > KS_MAX_BINS)
		return ks_fail(err, "%u bins; there must be from 1 to %d", count, KS_MAX_BINS);
	bins->count = count;
	return cover_range(bins, range.first, range.last, err);
}

/* Widens the range by a fraction that may be negative. The rounding is KernelShark's. */
static int scale_range(struct ks_bins *bins, struct ks_time_range data, double ratio, int32_t mark,
		       struct ks_error *err)
{
	uint32_t fixed = mark < 0 ? bins->count / 2 : (uint32_t)mark;
	double change = (double)(bins->max - bins->min) * ratio;
	__int128 before = (__int128)(fixed == bins->count - 1 ? change :
								change * fixed / bins->count);
	__int128 low = MAX(bins->min - before, data.first);
	__int128 high = MIN(bins->max + (__int128)change - before, data.last);

	if (ks_time_range_is_empty(data))
		return 0;
	if (cover_range(bins, low, high, err))
		return -1;
	if (MAX(high - low, bins->count) % bins->count == 0)
		return 0;
	/* The padding may have crossed an end of the data. */
	if (bins->min < data.first)
		set_min(bins, data.first);
	else if (bins->max > data.last)
		set_min(bins, (__int128)data.last - (bins->max - bins->min));
	return 0;
}

int ks_bins_zoom_in(struct ks_bins *bins, struct ks_time_range data, double ratio, int32_t mark,
		    struct ks_error *err)
{
	double width = (double)(bins->max - bins->min);
	double min_width = (double)bins->count * MIN_ZOOM_BIN_SIZE;

	if (width * (1 - ratio) < min_width)
		ratio = 1 - min_width / width;
	return scale_range(bins, data, -ratio, mark, err);
}

int ks_bins_zoom_out(struct ks_bins *bins, struct ks_time_range data, double ratio, int32_t mark,
		     struct ks_error *err)
{
	return scale_range(bins, data, ratio, mark, err);
}

void ks_bins_shift(struct ks_bins *bins, struct ks_time_range data, int64_t steps)
{
	if (!ks_time_range_is_empty(data) &&
	    (steps < 0 ? data.first < bins->min : data.last > bins->max))
		set_min(bins, bins->min + (__int128)steps * bins->size);
}

void ks_bins_jump(struct ks_bins *bins, struct ks_time_range data, int64_t ts)
{
	int64_t width = bins->max - bins->min;
	__int128 min = (__int128)ts - width / 2;

	if (ks_time_range_is_empty(data) || (ts > bins->min && ts < bins->max))
		return;
	set_min(bins, min < data.first ? data.first : MIN(min, (__int128)data.last - width));
}

uint32_t ks_bins_get_slot(const struct ks_bins *bins, int64_t ts)
{
	if (ts < bins->min)
		return 0;
	if (ts >= bins->max)
		return bins->count + (ts > bins->max);
	return (uint32_t)((ts - bins->min) / bins->size) + 1;
}

struct ks_time_range ks_bins_get_slot_range(const struct ks_bins *bins, uint32_t slot)
{
	if (slot == 0)
		return (struct ks_time_range){ INT64_MIN, bins->min - 1 };
	if (slot > bins->count)
		return (struct ks_time_range){ bins->max + 1, INT64_MAX };
	return (struct ks_time_range){ ks_bins_get_edge(bins, slot - 1),
				       ks_bins_get_edge(bins, slot) - (slot < bins->count) };
}

int32_t ks_bins_get_number(const struct ks_bins *bins, uint32_t slot)
{
	if (slot == 0)
		return KS_BIN_BELOW;
	return slot > bins->count ? KS_BIN_ABOVE : (int32_t)slot - 1;
}
