#include "entry_queue.h"
#include "stream/search.h"

/* Above this size, a queue keeps only its first and last block in memory. */
constexpr size_t MEMORY_BUDGET = 12 << 20;
/* The capacity of a block is this total divided among the queues, within the two limits. */
constexpr uint32_t TOTAL_CAPACITY = 32768;
constexpr uint32_t MIN_CAPACITY = 16;
constexpr uint32_t MAX_CAPACITY = 1024;
constexpr size_t TYPICAL_PAYLOAD_SIZE = 48;
constexpr size_t ROW_SIZE = sizeof(int64_t) + 3 * sizeof(int32_t) + 2 * sizeof(uint16_t) + 1;

/* A matrix in one allocation, which starts at entries.ts, so that one write spills it. */
struct block {
	struct ks_matrix entries; /* ts is NULL while spilled */
	size_t spill_size;
	off_t spill_offset;
};

static size_t get_slab_size(const struct ks_matrix *entries, size_t payload_size)
{
	return entries->capacity * ROW_SIZE + sizeof(*entries->offset) + payload_size;
}

static void allocate_slab(struct ks_queue_pool *pool, struct ks_matrix *entries)
{
	size_t size = get_slab_size(entries, entries->data_capacity);

	pool->memory_size += size;
	entries->ts = g_malloc(size + KS_MATRIX_SLACK);
	entries->offset = (uint32_t *)(entries->ts + entries->capacity);
	entries->pid = (int32_t *)(entries->offset + entries->capacity + 1);
	entries->event = entries->pid + entries->capacity;
	entries->stream = (uint16_t *)(entries->event + entries->capacity);
	entries->cpu = entries->stream + entries->capacity;
	entries->visible = (uint8_t *)(entries->cpu + entries->capacity);
	entries->data = entries->visible + entries->capacity;
	entries->offset[0] = 0;
}

static void free_slab(struct ks_queue_pool *pool, struct ks_matrix *entries)
{
	pool->memory_size -= get_slab_size(entries, entries->data_capacity);
	g_clear_pointer(&entries->ts, g_free);
}

void ks_queue_release(struct ks_queue *queue)
{
	for (struct block *block; (block = g_queue_pop_head(&queue->blocks)); g_free(block))
		g_free(block->entries.ts);
}

int ks_queue_push(struct ks_queue_pool *pool, struct ks_queue *queue, const struct ks_entry *entry,
		  struct ks_error *err)
{
	struct block *block = queue->blocks.tail ? queue->blocks.tail->data : nullptr;
	size_t used = block ? ks_matrix_get_payload_size(&block->entries) : 0;

	if (!block || block->entries.count == block->entries.capacity ||
	    used + entry->size >= block->entries.data_capacity) {
		if (block && queue->blocks.length > 1 && pool->memory_size > MEMORY_BUDGET) {
			block->spill_size = get_slab_size(&block->entries, used);
			block->spill_offset = pool->spill.size;
			if (ks_spill_append(&pool->spill, block->entries.ts, block->spill_size,
					    err))
				return -1;
			free_slab(pool, &block->entries);
		}
		block = g_new0(struct block, 1);
		block->entries.capacity = CLAMP(TOTAL_CAPACITY / pool->queue_count, MIN_CAPACITY,
						MAX_CAPACITY);
		block->entries.data_capacity = block->entries.capacity * TYPICAL_PAYLOAD_SIZE +
					       entry->size;
		allocate_slab(pool, &block->entries);
		g_queue_push_tail(&queue->blocks, block);
	}
	ks_matrix_append(&block->entries, entry);
	return 0;
}

int ks_queue_pop(struct ks_queue_pool *pool, struct ks_queue *queue, int64_t max_ts,
		 struct ks_matrix *view, struct ks_error *err)
{
	struct block *block = g_queue_peek_head(&queue->blocks);
	const struct ks_matrix *entries;
	uint32_t first;

	if (block && queue->position == block->entries.count) {
		free_slab(pool, &block->entries);
		g_free(g_queue_pop_head(&queue->blocks));
		queue->position = 0;
		block = g_queue_peek_head(&queue->blocks);
	}
	if (!block)
		return 0;
	entries = &block->entries;
	if (!entries->ts) {
		allocate_slab(pool, &block->entries);
		if (ks_spill_read(&pool->spill, block->spill_offset, entries->ts, block->spill_size,
				  err))
			return -1;
		ks_spill_discard(&pool->spill, block->spill_offset, (off_t)block->spill_size);
	}
	first = queue->position;
	queue->position += (uint32_t)KS_PARTITION_POINT(i, entries->count - first,
							entries->ts[first + i] <= max_ts);
	*view = (struct ks_matrix){
		.count = queue->position - first,
		.ts = entries->ts + first,
		.stream = entries->stream + first,
		.cpu = entries->cpu + first,
		.pid = entries->pid + first,
		.event = entries->event + first,
		.visible = entries->visible + first,
		.offset = entries->offset + first,
		.data = entries->data,
	};
	return view->count > 0;
}
