#include "covered_time.h"
#include "event/pool.h"
#include "stream/file.h"

constexpr uint32_t BLOCK_RANGES = 64;
constexpr off_t NO_BLOCK = -1;

/* A task's disjoint ranges, as a stack with the latest on top. */
struct range_stack {
	uint64_t key;
	struct ks_time_range *ranges; /* the top: up to two blocks' worth */
	uint32_t count;
	off_t block; /* the offset of the next ranges in the file */
};

struct block {
	struct ks_time_range ranges[BLOCK_RANGES];
	off_t previous;
};

struct ks_covered_time {
	GHashTable *stacks;
	struct ks_spill spill;
};

static void free_stack(void *stack)
{
	g_free(((struct range_stack *)stack)->ranges);
	g_free(stack);
}

static void release_spill(void *spill)
{
	ks_spill_release(spill);
}

struct ks_covered_time *ks_covered_time_new(struct ks_events *events)
{
	struct ks_covered_time *covered = KS_NEW(events, struct ks_covered_time, 1);

	covered->stacks = KS_OWN(events, g_hash_table_new_full(g_int64_hash, g_int64_equal, nullptr,
							       free_stack));
	ks_events_own(events, &covered->spill, release_spill);
	return covered;
}

static int load_block(struct ks_spill *spill, struct range_stack *stack, struct ks_error *err)
{
	struct block block;

	if (ks_spill_read(spill, stack->block, &block, sizeof(block), err))
		return -1;
	stack->ranges = g_renew(struct ks_time_range, stack->ranges, BLOCK_RANGES);
	memcpy(stack->ranges, block.ranges, sizeof(block.ranges));
	stack->count = BLOCK_RANGES;
	stack->block = block.previous;
	return 0;
}

static int store_block(struct ks_spill *spill, struct range_stack *stack, struct ks_error *err)
{
	struct block block = { .previous = stack->block };

	memcpy(block.ranges, stack->ranges, sizeof(block.ranges));
	stack->count -= BLOCK_RANGES;
	memcpy(stack->ranges, stack->ranges + BLOCK_RANGES, stack->count * sizeof(*stack->ranges));
	stack->block = spill->size;
	return ks_spill_append(spill, &block, sizeof(block), err);
}

int ks_covered_time_add(struct ks_covered_time *covered, uint64_t key, int64_t start, int64_t end,
			ks_overlap_fn *on_overlap, void *context, struct ks_error *err)
{
	struct range_stack *stack = g_hash_table_lookup(covered->stacks, &key);
	struct ks_time_range merged = { start, end };

	if (!stack) {
		stack = g_memdup2(&(struct range_stack){ key, .block = NO_BLOCK }, sizeof(*stack));
		g_hash_table_insert(covered->stacks, &stack->key, stack);
	}
	for (;; stack->count--) {
		struct ks_time_range top;

		if (!stack->count && stack->block != NO_BLOCK &&
		    load_block(&covered->spill, stack, err))
			return -1;
		if (!stack->count || stack->ranges[stack->count - 1].last < start)
			break;
		top = stack->ranges[stack->count - 1];
		on_overlap(context, MAX(top.first, start), top.last);
		merged.first = MIN(merged.first, top.first);
	}
	if (stack->count == 2 * BLOCK_RANGES && store_block(&covered->spill, stack, err))
		return -1;
	*KS_APPEND(stack->ranges, stack->count) = merged;
	return 0;
}
