/* A time range divided into equal bins, with KernelShark's formulas for zoom, shift and jump. */
#ifndef KS_BINS_H
#define KS_BINS_H

#include <ksstream/time.h>

enum {
	KS_MAX_BINS = 1 << 24,
	/* The numbers of the overflow bins, as in libkshark. */
	KS_BIN_BELOW = -2,
	KS_BIN_ABOVE = -1,
};

/* Bin k holds the times from min + k * size up to the next bin; the last also holds max. */
struct ks_bins {
	int64_t min;
	int64_t max; /* min + count * size */
	int64_t size;
	uint32_t count;
};

/*
 * Covers a range with 1 to KS_MAX_BINS bins, padding it evenly to a multiple of
 * count. This and zooming fail if max - min would pass INT64_MAX.
 */
int ks_bins_cover(struct ks_bins *bins, uint32_t count, struct ks_time_range range,
		  struct ks_error *err);

/*
 * These four take the time range of the data, and do nothing if it is empty.
 *
 * Zooming removes or adds the fraction ratio of the range, while the bin
 * mark (negative for the middle) stays fixed. It stops at the data's ends,
 * and at bins of size 5. ratio is from 0 to 1 inward, and to 2^32 outward.
 */
int ks_bins_zoom_in(struct ks_bins *bins, struct ks_time_range data, double ratio, int32_t mark,
		    struct ks_error *err);
int ks_bins_zoom_out(struct ks_bins *bins, struct ks_time_range data, double ratio, int32_t mark,
		     struct ks_error *err);

/* Moves by steps bins, backwards if negative, unless no data lies on that side. */
void ks_bins_shift(struct ks_bins *bins, struct ks_time_range data, int64_t steps);

/* Centres the range on ts as far as the data allows, unless ts is inside it already. */
void ks_bins_jump(struct ks_bins *bins, struct ks_time_range data, int64_t ts);

/*
 * Slots number all bins in time order: 0 is the lower overflow bin, k + 1 is
 * bin k, and count + 1 is the upper overflow bin.
 */
uint32_t ks_bins_get_slot(const struct ks_bins *bins, int64_t ts);

/* The timestamps that a slot holds. The slot must not be empty. */
struct ks_time_range ks_bins_get_slot_range(const struct ks_bins *bins, uint32_t slot);

/* A slot's bin: KS_BIN_BELOW, 0 to count - 1, or KS_BIN_ABOVE. */
int32_t ks_bins_get_number(const struct ks_bins *bins, uint32_t slot);

/* Where bin k starts; max for k = count. */
static inline int64_t ks_bins_get_edge(const struct ks_bins *bins, uint32_t k)
{
	return bins->min + bins->size * k;
}

#endif
