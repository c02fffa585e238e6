/* The bin model's storage: lanes found by key, each a sorted array of occupied cells. */
#ifndef KS_LANES_H
#define KS_LANES_H

#include "event/cache.h"
#include "histo.h"

struct ks_lanes {
	GTree *index; /* each lane is its own key; by stream, then id */
	struct ks_cache cache; /* of index */
	size_t own_cell_count;
	size_t *cell_count; /* own_cell_count, or that of the lanes that share the limit */
};

/* lanes must be zeroed. */
void ks_lanes_init(struct ks_lanes *lanes, struct ks_events *events);

/* The slow path of ks_lanes_get(). */
struct ks_lane *ks_lanes_look_up(struct ks_lanes *lanes, uint16_t stream, int32_t id);

/* Creates the lane if it is new. */
static inline struct ks_lane *ks_lanes_get(struct ks_lanes *lanes, uint16_t stream, int32_t id)
{
	uint64_t key = ks_cache_make_key(stream, id);

	return ks_cache_get(&lanes->cache, key) ?:
		       ks_cache_put(&lanes->cache, key, ks_lanes_look_up(lanes, stream, id));
}

/*
 * Gives a lane a cell for each slot from first to last, and returns the first.
 * The lane's cells may move. The time is linear in the cells from first to the lane's end.
 */
struct ks_cell *ks_lanes_cover(struct ks_lanes *lanes, struct ks_lane *lane, uint32_t first,
			       uint32_t last, struct ks_error *err);

#endif
