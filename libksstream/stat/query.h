/* What to aggregate: the keys of the groups, the summarised field, the budget and the order. */
#ifndef KS_QUERY_H
#define KS_QUERY_H

#include <ksstream/event.h>

#include "statistic.h"

enum ks_key_kind {
	KS_KEY_SOURCE,
	KS_KEY_STREAM,
	KS_KEY_CPU,
	KS_KEY_PID,
	KS_KEY_TGID, /* with a baseline, its value is the name of the process */
	KS_KEY_COMM,
	KS_KEY_TASK,
	KS_KEY_EVENT,
	KS_KEY_FIELD,
};

/* By enum ks_key_kind; NULL for KS_KEY_FIELD. */
extern const char *const ks_key_names[];

struct ks_key {
	enum ks_key_kind kind;
	const char *name; /* as given */
	const char *field; /* NULL unless it is a field */
	bool is_implicit;
};

/* The source and the event may be added to the explicit keys. */
enum { KS_MAX_EXPLICIT_KEYS = 8, KS_MAX_KEYS = KS_MAX_EXPLICIT_KEYS + 2 };

/* It borrows its strings and conditions. */
struct ks_query {
	struct ks_key keys[KS_MAX_KEYS];
	size_t key_count;
	const char *field; /* NULL to count entries */
	enum ks_interval_kind interval_kind; /* if set, only these count, and field is a time */
	struct ks_condition *conditions;
	size_t condition_count;
	bool allows_loss;
	bool has_baseline; /* tasks are grouped by name, and the order is by increase */
	bool needs_stacks; /* unselected entries must be hidden, not removed, to keep their stacks
			    */
	bool counts_stack_entries; /* with needs_stacks: a stack is a sample if its event is none */
	struct ks_statistic sort_statistic; /* descending, unless there is a sort_key */
	const struct ks_key *sort_key; /* ascending; one of keys, or NULL */
	bool sorts_tasks_by_pid;
};

static inline bool ks_query_has_durations(const struct ks_query *query)
{
	return query->interval_kind || !g_strcmp0(query->field, "duration");
}

static inline bool ks_query_has_relative_condition(const struct ks_query *query)
{
	for (size_t c = 0; c < query->condition_count; c++)
		if (query->conditions[c].is_relative)
			return true;
	return false;
}

/* Whether the field is valid only where the trace shows the timers. */
static inline bool ks_query_needs_timers(const struct ks_query *query)
{
	return query->interval_kind == KS_INTERVAL_WAIT &&
	       (!g_strcmp0(query->field, "total_latency") ||
		!g_strcmp0(query->field, "timer_lateness"));
}

static inline bool ks_query_needs_steal(const struct ks_query *query)
{
	return query->interval_kind && !g_strcmp0(query->field, "steal");
}

/*
 * The kind of the intervals whose field of that name can replace their duration in a query:
 * preferred_kind if it is one, else the usual one, or KS_INTERVAL_NONE for any other field.
 */
enum ks_interval_kind ks_query_find_interval_field(const char *field,
						   enum ks_interval_kind preferred_kind);

/* "run", "wait", "sleep", "span" or "interval". */
const char *ks_interval_kind_get_name(enum ks_interval_kind kind);

/* Removes the prefix "fields.", which tells a field from a key of the same name. */
const char *ks_query_get_field_name(const char *name);

bool ks_query_has_key(const struct ks_query *query, enum ks_key_kind kind);

/* name is one of ks_key_names, or a field. A duplicate is ignored. Set has_baseline first. */
void ks_query_add_key(struct ks_query *query, const char *name);

/* Adds the keys without which a group would mix events or machines. Call it after field is set. */
void ks_query_add_implicit_keys(struct ks_query *query, const struct ks_header *header,
				bool needs_event);

/* Call it last. name is a statistic, a key, or NULL for the worst first. False if it is none. */
[[nodiscard]] bool ks_query_set_order(struct ks_query *query, const char *name);

/* Whether there is the format of an interval of that kind, which no filter has dropped. */
bool ks_events_have_intervals(struct ks_events *events, enum ks_interval_kind kind);

#endif
