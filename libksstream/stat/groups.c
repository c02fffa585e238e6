#include "groups.h"

enum { RADIX_BITS = 13, RADIX = 1 << RADIX_BITS };
enum { GROUPS_PER_BLOCK = 512 };

static gboolean have_equal_keys(const void *a, const void *b)
{
	const struct ks_group *other = b;

	return ks_group_has_keys(a, other->keys, other->key_count);
}

static unsigned int get_hash(const void *group)
{
	return ((const struct ks_group *)group)->hash;
}

static size_t get_group_size(const struct ks_query *query)
{
	return sizeof(struct ks_group) + query->key_count * sizeof(struct ks_key_value);
}

void ks_groups_init(struct ks_groups *groups, const struct ks_query *query)
{
	groups->query = query;
	groups->index = g_hash_table_new(get_hash, have_equal_keys);
	groups->list = g_ptr_array_new();
	groups->probe = g_malloc0(get_group_size(query));
	groups->probe->key_count = (uint32_t)query->key_count;
	groups->probe->comm = "";
	groups->texts = g_string_chunk_new(4096);
}

const char *ks_groups_intern(struct ks_groups *groups, struct ks_bytes text)
{
	g_autofree char *terminated = nullptr;
	const char *cached;
	uint64_t hash = 0;

	for (size_t i = 0; i < text.size; i++)
		hash = hash * 33 + text.data[i];
	cached = ks_cache_get(&groups->text_cache, hash);
	if (cached && ks_bytes_equal_string(text, cached))
		return cached;
	terminated = g_strndup((const char *)text.data, text.size);
	return ks_cache_put(&groups->text_cache, hash,
			    g_string_chunk_insert_const(groups->texts, terminated));
}

/* It is a copy of the probe. Its summary follows it in memory, since they are read together. */
struct ks_group *ks_groups_new_empty(struct ks_groups *groups)
{
	const struct ks_query *query = groups->query;
	size_t alignment = alignof(struct ks_summary);
	size_t offset = (get_group_size(query) + alignment - 1) / alignment * alignment;
	size_t summary_size = sizeof(struct ks_summary) +
			      query->condition_count * sizeof(struct ks_limit_counts);
	size_t size = offset + (query->field ? summary_size : 0);
	struct ks_group *group;
	char *memory;

	if (groups->allocated_count % GROUPS_PER_BLOCK == 0)
		groups->block = g_malloc0_n(GROUPS_PER_BLOCK, size);
	memory = groups->block + groups->allocated_count++ % GROUPS_PER_BLOCK * size;
	group = memcpy(memory, groups->probe, get_group_size(query));
	if (query->field)
		group->summary = (struct ks_summary *)(memory + offset);
	return group;
}

struct ks_group *ks_groups_find(const struct ks_groups *groups, const struct ks_key_value *keys,
				uint32_t hash)
{
	groups->probe->hash = hash;
	memcpy(groups->probe->keys, keys, groups->probe->key_count * sizeof(*keys));
	return g_hash_table_lookup(groups->index, groups->probe);
}

struct ks_group *ks_groups_lookup(struct ks_groups *groups, const struct ks_key_value *keys,
				  uint32_t hash)
{
	struct ks_group *group = ks_groups_find(groups, keys, hash);

	if (!group) {
		group = ks_groups_new_empty(groups);
		g_ptr_array_add(groups->list, group);
		g_hash_table_add(groups->index, group);
	}
	return ks_cache_put(&groups->group_cache, hash, group);
}

bool ks_group_get_statistic(const struct ks_group *group, struct ks_statistic statistic,
			    __int128 *value)
{
	const struct ks_summary *summary = group->summary;

	if (ks_statistic_is_value(statistic) && statistic.kind != KS_STAT_SUM && !group->count)
		return false;
	switch (statistic.kind) {
	case KS_STAT_COUNT:
		*value = group->count;
		break;
	case KS_STAT_MIN:
		*value = summary->values.min;
		break;
	case KS_STAT_MEAN:
		*value = summary->values.sum / group->count;
		break;
	case KS_STAT_MAX:
		*value = summary->values.max;
		break;
	case KS_STAT_SUM:
		*value = summary->values.sum;
		break;
	case KS_STAT_PERCENTILE:
		*value = ks_distribution_get_percentile(&summary->values, statistic.ppm);
		break;
	case KS_STAT_OPEN:
		*value = summary->open;
		break;
	case KS_STAT_DISCARDED:
		*value = summary->discarded;
		break;
	case KS_STAT_UNCERTAIN:
		*value = summary->uncertain;
		break;
	}
	return true;
}

struct ranked_group {
	__int128 rank;
	struct ks_group *group;
	uint32_t radix_key;
};

static int compare_numbers(__int128 a, __int128 b)
{
	return (a > b) - (a < b);
}

static int compare_key(const struct ks_group *left, const struct ks_group *right, size_t key_index)
{
	const struct ks_key_value *a = &left->keys[key_index];
	const struct ks_key_value *b = &right->keys[key_index];

	return compare_numbers(a->type, b->type)	     ?:
		       compare_numbers(a->number, b->number) ?:
							       g_strcmp0(a->text, b->text);
}

static int compare_groups(const void *a, const void *b, void *context)
{
	const struct ks_query *query = context;
	const struct ranked_group *left = a;
	const struct ranked_group *right = b;
	int result;

	if (!query->sort_key)
		result = compare_numbers(right->rank, left->rank);
	else if (query->sort_key->kind == KS_KEY_TASK && !query->sorts_tasks_by_pid)
		result = strcmp(left->group->comm, right->group->comm);
	else
		result = compare_key(left->group, right->group,
				     (size_t)(query->sort_key - query->keys));
	for (size_t k = 0; !result && k < query->key_count; k++)
		result = compare_key(left->group, right->group, k);
	return result;
}

__int128 ks_group_get_statistic_with_open(const struct ks_group *group,
					  struct ks_statistic statistic)
{
	const struct ks_summary *summary = group->summary;
	__int128 value = 0;

	(void)ks_group_get_statistic(group, statistic, &value);
	if (!ks_statistic_is_value(statistic) || !summary->open ||
	    (statistic.kind == KS_STAT_MIN && group->count))
		return value;
	return statistic.kind == KS_STAT_SUM ? value + summary->open_sum :
					       MAX(value, summary->open_max);
}

static __int128 get_rank(const struct ks_group *group, struct ks_statistic statistic)
{
	__int128 rank = -((__int128)1 << 126);

	if (group->baseline)
		return ks_group_get_statistic_with_open(group, statistic) -
		       ks_group_get_statistic_with_open(group->baseline, statistic);
	if (ks_group_get_statistic(group, statistic, &rank) && statistic.kind == KS_STAT_MEAN)
		rank = ks_distribution_get_mean(&group->summary->values, KS_PPM);
	/* A starved task ranks by its open wait, which is not a sample. */
	if (statistic.kind == KS_STAT_MAX && group->summary->open)
		rank = MAX(rank, group->summary->open_max);
	return rank;
}

/* The upper bits of rank as a float, which fall as rank rises. Near ranks share them. */
static uint32_t get_radix_key(__int128 rank)
{
	float approximation = (float)(int64_t)CLAMP(rank, INT64_MIN, INT64_MAX);
	uint32_t bits;

	memcpy(&bits, &approximation, sizeof(bits));
	return (rank < 0 ? bits : ~bits & INT32_MAX) >> (32 - 2 * RADIX_BITS);
}

/* A stable counting sort by one digit of the radix keys. */
static void sort_by_digit(struct ranked_group *to, const struct ranked_group *from, size_t count,
			  unsigned int shift)
{
	g_autofree uint32_t *offsets = g_new0(uint32_t, RADIX + 1);

	for (size_t i = 0; i < count; i++)
		offsets[(from[i].radix_key >> shift) % RADIX + 1]++;
	for (size_t digit = 0; digit < RADIX; digit++)
		offsets[digit + 1] += offsets[digit];
	for (size_t i = 0; i < count; i++)
		to[offsets[(from[i].radix_key >> shift) % RADIX]++] = from[i];
}

/* A radix sort leaves only groups of nearly equal rank to the slow comparison. */
void ks_groups_sort(struct ks_groups *groups)
{
	const struct ks_query *query = groups->query;
	GPtrArray *list = groups->list;
	g_autofree struct ranked_group *rows = g_new(struct ranked_group, list->len);
	g_autofree struct ranked_group *scratch = g_new(struct ranked_group, list->len);

	for (unsigned int i = 0; i < list->len; i++) {
		__int128 rank = query->sort_key ? 0 :
						  get_rank(list->pdata[i], query->sort_statistic);

		rows[i] = (struct ranked_group){ rank, list->pdata[i], get_radix_key(rank) };
	}
	sort_by_digit(scratch, rows, list->len, 0);
	sort_by_digit(rows, scratch, list->len, RADIX_BITS);
	for (unsigned int first = 0, end = 0; first < list->len; first = end) {
		while (end < list->len && rows[end].radix_key == rows[first].radix_key)
			end++;
		if (end - first > 1)
			g_qsort_with_data(rows + first, (int)(end - first), sizeof(*rows),
					  compare_groups, (void *)query);
	}
	for (unsigned int i = 0; i < list->len; i++)
		list->pdata[i] = rows[i].group;
}
