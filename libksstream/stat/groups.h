/* The table of groups: a count and a summary for each combination of key values. */
#ifndef KS_GROUPS_H
#define KS_GROUPS_H

#include "distribution.h"
#include "event/cache.h"
#include "query.h"

enum ks_value_type : uint8_t {
	KS_VALUE_NULL,
	KS_VALUE_SIGNED,
	KS_VALUE_UNSIGNED, /* only above INT64_MAX */
	KS_VALUE_TEXT,
	KS_VALUE_ARRAY, /* its text is JSON */
};

/* A number with a text is grouped by that name, and is the least of its group. */
struct ks_key_value {
	int64_t number; /* of a task: pid << 32 | life */
	const char *text; /* from ks_groups_intern(), or NULL */
	enum ks_value_type type;
};

static inline __int128 ks_key_value_get_number(const struct ks_key_value *value)
{
	return value->type == KS_VALUE_UNSIGNED ? (__int128)(uint64_t)value->number : value->number;
}

/* The sum or maximum of a field that an interval may lack, or flag as unknown. */
struct ks_partial_value {
	int64_t value; /* a sum saturates */
	uint64_t known_count, unknown_count;
};

struct ks_summary {
	struct ks_distribution values;
	int64_t max_ts; /* of the first entry with the maximum */
	enum ks_unit ts_unit;
	enum ks_interval_kind interval_kind; /* set if the values are durations of intervals */
	uint8_t start_mask; /* a bit for each of ks_wait_start_names */
	bool is_open_max_initial;
	uint64_t open, discarded, uncertain, inferred;
	/* Of the open and the uncertain intervals, those that began before the data. */
	uint64_t initial_open, initial_uncertain;
	int64_t open_max;
	__int128 open_sum;
	/* The discarded intervals whose duration is an upper bound on all that is missing. */
	uint64_t bounded_count;
	int64_t bound_max;
	__int128 bound_sum;
	struct ks_partial_value max_total_latency; /* of wake-up waits */
	struct ks_partial_value steal;
	struct ks_partial_value migrations; /* of runs */
	uint64_t switch_count; /* the runs that end with a switch */
	int64_t machine_duration; /* of runs: the length of their machine's data */
	__int128 self_duration; /* of spans */
	/* For each condition, the samples on either side of its limit: an exact percentile test. */
	struct ks_limit_counts {
		uint64_t below, above;
	} limit_counts[];
};

struct ks_group {
	uint32_t hash;
	uint32_t key_count;
	uint64_t count;
	struct ks_summary *summary; /* NULL without a field */
	const char *comm; /* with a task key: its name at the maximum; for runs and counts, the
			     latest */
	const char *process_name; /* with a known tgid as a key: the latest name of its leader */
	const struct ks_group *baseline; /* see ks_stats_set_baseline(); else NULL */
	struct ks_key_value keys[];
};

/* Whether no entry has been added to it. */
static inline bool ks_group_is_empty(const struct ks_group *group)
{
	const struct ks_summary *summary = group->summary;

	return !group->count &&
	       !(summary && (summary->open || summary->discarded || summary->steal.unknown_count));
}

/* Its members are private, except list and group_cache. */
struct ks_groups {
	GPtrArray *list; /* in order of creation, until ks_groups_sort() */
	const struct ks_query *query;
	struct ks_group *probe;
	char *block; /* the memory of the latest groups */
	size_t allocated_count;
	GHashTable *index;
	GStringChunk *texts;
	struct ks_cache group_cache, text_cache; /* by hash */
};

/* groups must be zeroed, and query must outlive it. */
void ks_groups_init(struct ks_groups *groups, const struct ks_query *query);

/* A copy that lasts as long as groups. Equal texts have one address. */
const char *ks_groups_intern(struct ks_groups *groups, struct ks_bytes text);

static inline uint64_t ks_key_value_get_identity(const struct ks_key_value *value)
{
	return (uintptr_t)value->text ?: (uint64_t)value->number;
}

/* Apply it to each key, starting with 0. The hash of a group is the result's upper half. */
static inline uint64_t ks_key_value_add_to_hash(const struct ks_key_value *value, uint64_t hash)
{
	return ((hash ^ hash >> 32) + ks_key_value_get_identity(value)) * 0x9e3779b97f4a7c15;
}

static inline bool ks_group_has_keys(const struct ks_group *group, const struct ks_key_value *keys,
				     size_t key_count)
{
	for (size_t k = 0; k < key_count; k++)
		if (ks_key_value_get_identity(&group->keys[k]) !=
			    ks_key_value_get_identity(&keys[k]) ||
		    group->keys[k].type != keys[k].type)
			return false;
	return true;
}

/* An empty group that is not in the list, and whose keys mean nothing. */
struct ks_group *ks_groups_new_empty(struct ks_groups *groups);

/* NULL if no group has those keys. */
struct ks_group *ks_groups_find(const struct ks_groups *groups, const struct ks_key_value *keys,
				uint32_t hash);

/* Finds or adds the group with those keys, and puts it in group_cache under their hash. */
struct ks_group *ks_groups_lookup(struct ks_groups *groups, const struct ks_key_value *keys,
				  uint32_t hash);

/* Sorts the list as the query says. Ties go by the keys, so the order of inputs has no effect. */
void ks_groups_sort(struct ks_groups *groups);

/* False if the group has no value for it. A mean is truncated, as in trace-cmd. */
bool ks_group_get_statistic(const struct ks_group *group, struct ks_statistic statistic,
			    __int128 *value);

/* The statistic or 0, raised to the longest open interval. A sum includes the open intervals. */
__int128 ks_group_get_statistic_with_open(const struct ks_group *group,
					  struct ks_statistic statistic);

#endif
