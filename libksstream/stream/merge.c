#include "merge.h"

#include "search.h"
#include "vectors.h"

/* After this many consecutive entries of one lane, the rest of its run is copied in bulk. */
constexpr uint32_t MIN_RUN_LENGTH = 12;

/* The hardware prefetcher tracks the narrow columns of up to this many lanes. */
constexpr uint32_t MAX_PREFETCHED_LANES = 8;
constexpr size_t CACHE_LINE = 64;

struct lane {
	/* The current matrix; empty at the end. In an idle lane, one placeholder at second_ts. */
	struct ks_matrix from;
	uint32_t next;
	bool is_idle; /* the last refill returned a watermark */
	int64_t second_ts; /* of the entry after next: removes a load from the critical path */
};

/*
 * A sort key is (ts - base) << lane_bits | lane. Differences saturate at max_delta,
 * typically days, until rebase_keys() advances base.
 */
struct keys {
	int64_t base;
	uint64_t max_delta;
	unsigned int lane_bits;
};

constexpr uint64_t END_KEY = UINT64_MAX;

/* A tournament tree: finds the minimum key in log2(leaf_count) branch-free steps. */
struct tree {
	uint64_t *keys; /* the parent of node n is n / 2; lane i is node leaf_count + i */
	uint64_t winner;
	size_t leaf_count; /* a power of two, at least 2 */
};

struct ks_merge {
	struct lane *lanes;
	uint32_t lane_count;
	ks_refill_fn *refill;
	void *context;
	bool is_started;
	int64_t watermark; /* the last one returned */
	bool needs_flush; /* no watermark has followed the start, or the last entries */
	struct keys keys;
	struct tree tree;
	struct ks_matrix out;
};

static inline uint32_t get_winner_lane(const struct tree *tree)
{
	return (uint32_t)(tree->winner & (tree->leaf_count - 1));
}

/* Sets the key of the winning lane, and finds the new winner. */
static inline void replace_winner(struct tree *tree, uint64_t key)
{
	uint64_t *keys = tree->keys;
	size_t node = tree->leaf_count + get_winner_lane(tree);

	do {
		keys[node] = key;
		key = MIN(key, keys[node ^ 1]);
		node /= 2;
	} while (node > 1);
	tree->winner = key;
}

static inline uint64_t make_key(struct keys keys, int64_t ts, uint32_t lane)
{
	return MIN((uint64_t)ts - (uint64_t)keys.base, keys.max_delta) << keys.lane_bits | lane;
}

static inline uint64_t get_saturated_key(struct keys keys)
{
	return keys.max_delta << keys.lane_bits;
}

struct ks_merge *ks_merge_new(uint32_t lane_count, ks_refill_fn *refill, void *context)
{
	struct ks_merge *merge = g_new0(struct ks_merge, 1);

	merge->keys.lane_bits = g_bit_storage(MAX(lane_count, 2) - 1);
	merge->keys.max_delta = (END_KEY >> merge->keys.lane_bits) - 1;
	merge->tree.leaf_count = (size_t)1 << merge->keys.lane_bits;
	merge->tree.keys = g_new(uint64_t, 2 * merge->tree.leaf_count);
	merge->lanes = g_new0(struct lane, merge->tree.leaf_count);
	merge->lane_count = lane_count;
	merge->keys.base = merge->watermark = INT64_MIN;
	merge->needs_flush = true;
	merge->refill = refill;
	merge->context = context;
	ks_matrix_reserve(&merge->out, KS_MATRIX_ENTRIES, KS_MATRIX_BYTES);
	return merge;
}

void ks_merge_free(struct ks_merge *merge)
{
	if (!merge)
		return;
	ks_matrix_release(&merge->out);
	g_free(merge->tree.keys);
	g_free(merge->lanes);
	g_free(merge);
}

/* For the last entry, second_ts is its own timestamp and is not used. */
static inline void seek_lane(struct lane *lane, uint32_t next)
{
	lane->next = next;
	lane->second_ts = lane->from.ts[MIN(next + 1, lane->from.count - 1)];
}

static int refill_lane(struct ks_merge *merge, uint32_t index, struct ks_error *err)
{
	static uint32_t empty_payload[2];
	struct lane *lane = &merge->lanes[index];
	const struct ks_matrix placeholder = { .count = 1,
					       .ts = &lane->second_ts,
					       .offset = empty_payload };
	const struct ks_matrix *matrix;
	enum ks_read_result result = merge->refill(merge->context, index, &matrix, &lane->second_ts,
						   err);

	lane->from.count = 0;
	lane->is_idle = result == KS_READ_TIME;
	if (result <= KS_READ_END)
		return result;
	/* No later entry precedes base, so a stale watermark may be raised to it. */
	lane->second_ts = MAX(lane->second_ts, merge->keys.base);
	lane->from = lane->is_idle ? placeholder : *matrix;
	seek_lane(lane, 0);
	return 0;
}

static uint64_t get_lane_key(const struct ks_merge *merge, uint32_t index)
{
	const struct lane *lane = &merge->lanes[index];

	return lane->from.count ? make_key(merge->keys, lane->from.ts[lane->next], index) : END_KEY;
}

static void rebase_keys(struct ks_merge *merge)
{
	merge->keys.base = INT64_MAX;
	for (const struct lane *lane = merge->lanes; lane < merge->lanes + merge->lane_count;
	     lane++)
		if (lane->from.count)
			merge->keys.base = MIN(merge->keys.base, lane->from.ts[lane->next]);
	for (uint32_t i = 0; i < merge->tree.leaf_count; i++)
		merge->tree.keys[merge->tree.leaf_count + i] = get_lane_key(merge, i);
	for (size_t node = merge->tree.leaf_count - 1; node; node--)
		merge->tree.keys[node] = MIN(merge->tree.keys[2 * node],
					     merge->tree.keys[2 * node + 1]);
	merge->tree.winner = merge->tree.keys[1];
}

/* The end of the winning lane's entries that precede all other lanes and fit the output. */
static uint32_t find_run_end(const struct ks_merge *merge, const struct lane *lane, uint32_t index)
{
	const struct ks_matrix *from = &lane->from;
	uint64_t limit = get_saturated_key(merge->keys);
	size_t last_byte = from->offset[lane->next] + KS_MATRIX_BYTES -
			   ks_matrix_get_payload_size(&merge->out);
	uint32_t count = MIN(from->count - lane->next, KS_MATRIX_ENTRIES - merge->out.count);
	uint32_t second = lane->next + 1;

	for (size_t node = merge->tree.leaf_count + index; node > 1; node /= 2)
		limit = MIN(limit, merge->tree.keys[node ^ 1]);
	return second + (uint32_t)KS_PARTITION_POINT(
				i, count - 1,
				(make_key(merge->keys, from->ts[second + i], index) < limit) &
					(from->offset[second + i] < last_byte));
}

ALWAYS_INLINE void prefetch_entry(const struct ks_matrix *from, size_t i, size_t offset,
				  bool all_columns)
{
	__builtin_prefetch(from->data + offset + 3 * CACHE_LINE);
	__builtin_prefetch(from->ts + i + 12);
	if (!all_columns)
		return;
	__builtin_prefetch(from->offset + i + 12);
	__builtin_prefetch(from->stream + i + 12);
	__builtin_prefetch(from->cpu + i + 12);
	__builtin_prefetch(from->pid + i + 12);
	__builtin_prefetch(from->event + i + 12);
	__builtin_prefetch(from->visible + i + 12);
}

/*
 * Copies single entries while lanes alternate. Stops before an entry that starts a long run,
 * is the last of its matrix, has a saturated key, or does not fit the output.
 */
ALWAYS_INLINE void copy_entries(struct ks_merge *merge, bool all_columns)
{
	/* Copies, since the compiler must assume that payload stores change anything. */
	struct tree tree = merge->tree;
	const struct keys keys = merge->keys;
	struct lane *const lanes = merge->lanes;
	const struct ks_matrix to = merge->out;
	size_t count = to.count;
	uint32_t used = to.offset[count];
	uint32_t previous = UINT32_MAX;
	uint32_t run_length = 0;

	while (count < KS_MATRIX_ENTRIES && tree.winner < get_saturated_key(keys)) {
		uint32_t index = get_winner_lane(&tree);
		struct lane *lane = &lanes[index];
		const struct ks_matrix *from = &lane->from;
		uint32_t i = lane->next;
		uint32_t offset = from->offset[i];
		uint32_t size = from->offset[i + 1] - offset;

		run_length = (run_length + 1) & -(uint32_t)(index == previous);
		previous = index;
		if (run_length == MIN_RUN_LENGTH || i + 1 == from->count ||
		    used + size >= KS_MATRIX_BYTES)
			break;
		replace_winner(&tree, make_key(keys, lane->second_ts, index));
		seek_lane(lane, i + 1);
		prefetch_entry(from, i, offset, all_columns);
		to.ts[count] = from->ts[i];
		to.stream[count] = from->stream[i];
		to.cpu[count] = from->cpu[i];
		to.pid[count] = from->pid[i];
		to.event[count] = from->event[i];
		to.visible[count] = from->visible[i];
		if (size)
			ks_payload_copy(to.data + used, from->data + offset, size);
		used += size;
		to.offset[++count] = used;
	}
	merge->tree = tree;
	merge->out.count = (uint32_t)count;
}

TARGET_CLONES static void interleave_lanes(struct ks_merge *merge)
{
	if (merge->lane_count > MAX_PREFETCHED_LANES)
		copy_entries(merge, true);
	else
		copy_entries(merge, false);
}

static int copy_run(struct ks_merge *merge, struct ks_error *err)
{
	uint32_t index = get_winner_lane(&merge->tree);
	struct lane *lane = &merge->lanes[index];
	uint32_t end = find_run_end(merge, lane, index);

	if (!lane->is_idle)
		ks_matrix_append_range(&merge->out, &lane->from, lane->next, end);
	if (end < lane->from.count)
		seek_lane(lane, end);
	else if (refill_lane(merge, index, err))
		return -1;
	replace_winner(&merge->tree, get_lane_key(merge, index));
	return 0;
}

enum ks_read_result ks_merge_advance(struct ks_merge *merge, const struct ks_matrix **matrix,
				     int64_t *watermark, struct ks_error *err)
{
	if (!merge->is_started) {
		for (uint32_t i = 0; i < merge->lane_count; i++)
			if (refill_lane(merge, i, err))
				return KS_READ_ERROR;
		rebase_keys(merge);
		merge->is_started = true;
	}
	merge->out.count = 0;
	*matrix = &merge->out;
	while (!ks_matrix_is_full(&merge->out)) {
		const struct lane *lane;

		interleave_lanes(merge);
		if (merge->tree.winner == END_KEY || ks_matrix_is_full(&merge->out))
			break;
		if (merge->tree.winner >= get_saturated_key(merge->keys))
			rebase_keys(merge);
		lane = &merge->lanes[get_winner_lane(&merge->tree)];
		if (lane->is_idle && merge->out.count)
			break;
		if (lane->is_idle && (lane->second_ts > merge->watermark || merge->needs_flush)) {
			*watermark = merge->watermark = MAX(merge->watermark, lane->second_ts);
			merge->needs_flush = false;
			return KS_READ_TIME;
		}
		if (copy_run(merge, err))
			return KS_READ_ERROR;
	}
	merge->needs_flush = true;
	return merge->out.count ? KS_READ_ENTRIES : KS_READ_END;
}
