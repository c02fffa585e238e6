#include <ksstream/header.h>

#include "spool.h"

/* Items that stay in memory after a block is written, since recent ones are edited most. */
enum { RETAINED_ITEMS = 128, MAX_TAIL_ITEMS = SPOOL_BLOCK_ITEMS + RETAINED_ITEMS };

int ks_spool_check(const struct spool *spool, struct ks_error *err)
{
	return spool->failed ? ks_fail(err, "%s", spool->error.text) : 0;
}

/* Appends a block to the file, and returns its offset. */
static off_t write_block(struct spool *spool, const uint8_t *items, size_t size)
{
	off_t offset = spool->file.size;

	spool->failed = spool->failed || ks_spill_append(&spool->file, items, size, &spool->error);
	return offset;
}

void ks_spool_array_init(struct spool_array *array, struct spool *spool, uint32_t item_size)
{
	*array = (struct spool_array){ .cache_size = SPOOL_CACHE_BLOCKS,
				       .spool = spool,
				       .item_size = item_size };
}

static void release_array(void *array)
{
	ks_spool_array_release(array);
}

void ks_spool_array_init_owned(struct spool_array *array, struct ks_events *events,
			       struct spool *spool, uint32_t item_size)
{
	ks_spool_array_init(array, spool, item_size);
	ks_events_own(events, array, release_array);
}

void ks_spool_array_release(struct spool_array *array)
{
	for (size_t i = 0; array->cache && i < array->cache_size; i++)
		g_free(array->cache[i].items);
	g_free(array->cache);
	g_free(array->block_offsets);
	g_free(array->tail);
}

void ks_spool_array_make_room(struct spool_array *array)
{
	size_t block_size = (size_t)SPOOL_BLOCK_ITEMS * array->item_size;

	if (array->tail_capacity < MAX_TAIL_ITEMS) {
		array->tail_capacity = MIN(2 * array->tail_capacity + 1, MAX_TAIL_ITEMS);
		array->tail = g_realloc_n(array->tail, array->tail_capacity, array->item_size);
		return;
	}
	*KS_APPEND(array->block_offsets, array->block_count) = write_block(array->spool,
									   array->tail, block_size);
	memcpy(array->tail, array->tail + block_size, (size_t)RETAINED_ITEMS * array->item_size);
	array->spooled_count += SPOOL_BLOCK_ITEMS;
}

void *ks_spool_array_load(struct spool_array *array, uint64_t index, bool modifies)
{
	size_t block_index = index / SPOOL_BLOCK_ITEMS;
	struct cached_block *block;
	size_t size = (size_t)SPOOL_BLOCK_ITEMS * array->item_size;
	struct spool *spool = array->spool;

	if (!array->cache)
		array->cache = g_new0(struct cached_block, array->cache_size);
	block = &array->cache[block_index & (array->cache_size - 1)];
	if (!block->items || block->index != block_index) {
		if (!block->items)
			block->items = g_malloc(size);
		if (block->dirty) {
			ks_spill_discard(&spool->file, array->block_offsets[block->index],
					 (off_t)size);
			array->block_offsets[block->index] = write_block(spool, block->items, size);
		}
		spool->failed = spool->failed ||
				ks_spill_read(&spool->file, array->block_offsets[block_index],
					      block->items, size, &spool->error);
		if (spool->failed)
			memset(block->items, 0, size);
		block->index = block_index;
		block->dirty = false;
	}
	block->dirty |= modifies;
	return block->items + index % SPOOL_BLOCK_ITEMS * array->item_size;
}

uint64_t ks_spool_array_search(struct spool_array *array, uint64_t low, uint64_t high, int64_t key)
{
	while (low < high) {
		uint64_t middle = low + (high - low) / 2;

		if (*(const int64_t *)ks_spool_array_get(array, middle) <= key)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}
