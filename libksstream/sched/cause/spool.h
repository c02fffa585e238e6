/* Growing arrays that keep all but their latest items in a temporary file. */
#ifndef KS_SPOOL_H
#define KS_SPOOL_H

#include <stdint.h>

#include <glib.h>

#include "event/pool.h"
#include "stream/file.h"

enum { SPOOL_BLOCK_ITEMS = 1024, SPOOL_CACHE_BLOCKS = 4 };

/*
 * The file that arrays share. Zero-initialise it. The first I/O error is kept for
 * ks_spool_check(); after it, the items of blocks that cannot be read are zeroed.
 */
struct spool {
	struct ks_spill file;
	bool failed;
	struct ks_error error;
};

[[nodiscard]] int ks_spool_check(const struct spool *spool, struct ks_error *err);

struct spool_array {
	uint64_t count;
	uint32_t cache_size; /* in blocks, a power of 2; it may be set while count is 0 */
	/* Private: */
	struct spool *spool;
	uint32_t item_size;
	uint32_t tail_capacity;
	uint64_t spooled_count; /* the index of the first item of tail */
	uint8_t *tail;
	off_t *block_offsets;
	size_t block_count;
	struct cached_block {
		uint8_t *items; /* NULL if unused */
		size_t index;
		bool dirty;
	} *cache; /* NULL until a block is loaded */
};

void ks_spool_array_init(struct spool_array *array, struct spool *spool, uint32_t item_size);
/* Likewise, for an array in an object that events own already. It needs no release. */
void ks_spool_array_init_owned(struct spool_array *array, struct ks_events *events,
			       struct spool *spool, uint32_t item_size);
void ks_spool_array_release(struct spool_array *array);

/* The slow paths of the functions below. */
void ks_spool_array_make_room(struct spool_array *array);
void *ks_spool_array_load(struct spool_array *array, uint64_t index, bool modifies);

/*
 * The results of these three last until the next call on the array. index must be below count.
 * The items of a block are contiguous.
 */
static inline void *ks_spool_array_edit(struct spool_array *array, uint64_t index)
{
	if (index < array->spooled_count)
		return ks_spool_array_load(array, index, true);
	return array->tail + (index - array->spooled_count) * array->item_size;
}

static inline const void *ks_spool_array_get(struct spool_array *array, uint64_t index)
{
	if (index < array->spooled_count)
		return ks_spool_array_load(array, index, false);
	return ks_spool_array_edit(array, index);
}

/*
 * For items that start with an int64_t key, in ascending order: the index of the first one from
 * low to high whose key exceeds key, else high.
 */
uint64_t ks_spool_array_search(struct spool_array *array, uint64_t low, uint64_t high, int64_t key);

/* The new item is uninitialised. */
static inline void *ks_spool_array_append(struct spool_array *array)
{
	if (array->count - array->spooled_count == array->tail_capacity)
		ks_spool_array_make_room(array);
	return ks_spool_array_edit(array, array->count++);
}

#endif
