#include "lanes.h"
#include "event/pool.h"

static int compare_lanes(const void *left, const void *right, void *)
{
	const struct ks_lane *a = left;
	const struct ks_lane *b = right;

	return a->stream != b->stream ? a->stream - b->stream : (a->id > b->id) - (a->id < b->id);
}

static void free_lane(void *data)
{
	struct ks_lane *lane = data;

	g_free(lane->cells);
	g_free(lane);
}

void ks_lanes_init(struct ks_lanes *lanes, struct ks_events *events)
{
	lanes->index = KS_OWN(events, g_tree_new_full(compare_lanes, nullptr, free_lane, nullptr));
	lanes->cell_count = &lanes->own_cell_count;
}

struct ks_lane *ks_lanes_look_up(struct ks_lanes *lanes, uint16_t stream, int32_t id)
{
	struct ks_lane key = { .stream = stream, .id = id };
	struct ks_lane *lane = g_tree_lookup(lanes->index, &key);

	if (!lane) {
		lane = g_memdup2(&key, sizeof(key));
		g_tree_insert(lanes->index, lane, lane);
	}
	return lane;
}

/* Inserts count uninitialised cells at index. */
static void insert_cells(struct ks_lane *lane, uint32_t index, uint32_t count)
{
	if (lane->n_cells + count > lane->capacity) {
		lane->capacity = MAX(lane->n_cells + count, lane->capacity + lane->capacity / 4);
		lane->cells = g_renew(struct ks_cell, lane->cells, lane->capacity);
	}
	memmove(&lane->cells[index + count], &lane->cells[index],
		(lane->n_cells - index) * sizeof(*lane->cells));
	lane->n_cells += count;
}

struct ks_cell *ks_lanes_cover(struct ks_lanes *lanes, struct ks_lane *lane, uint32_t first,
			       uint32_t last, struct ks_error *err)
{
	uint32_t end = lane->n_cells;
	uint32_t begin;
	uint32_t missing;

	while (end && lane->cells[end - 1].slot > last)
		end--;
	for (begin = end; begin && lane->cells[begin - 1].slot >= first;)
		begin--;
	missing = (last - first + 1) - (end - begin);
	if (!missing)
		return &lane->cells[begin];
	*lanes->cell_count += missing + !lane->n_cells;
	if (*lanes->cell_count > KS_MAX_CELLS) {
		ks_error_set(err, "more than %d cells are occupied; use fewer bins, or a filter",
			     KS_MAX_CELLS);
		return NULL;
	}
	insert_cells(lane, end, missing);
	/* From the back, so that no cell is overwritten before it has moved. */
	for (uint32_t slot = last + 1; slot-- > first;) {
		struct ks_cell *cell = &lane->cells[begin + slot - first];

		if (end > begin && lane->cells[end - 1].slot == slot)
			memmove(cell, &lane->cells[--end], sizeof(*cell));
		else
			*cell = (struct ks_cell){ .slot = slot, .first_visible_index = -1 };
	}
	return &lane->cells[begin];
}
