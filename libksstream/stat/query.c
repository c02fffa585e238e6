#include "query.h"
#include "select/name_lookup.h"

const char *const ks_key_names[] = { "source", "stream", "cpu",	  "pid",  "tgid",
				     "comm",   "task",	 "event", nullptr };

const char *ks_query_get_field_name(const char *name)
{
	return g_str_has_prefix(name, "fields.") ? name + strlen("fields.") : name;
}

enum ks_interval_kind ks_query_find_interval_field(const char *field,
						   enum ks_interval_kind preferred_kind)
{
	if (!strcmp(field, "total_latency") || !strcmp(field, "timer_lateness"))
		return KS_INTERVAL_WAIT;
	if (!strcmp(field, "steal"))
		return preferred_kind == KS_INTERVAL_WAIT ? KS_INTERVAL_WAIT : KS_INTERVAL_RUN;
	return strcmp(field, "self_duration") ? KS_INTERVAL_NONE : KS_INTERVAL_SPAN;
}

const char *ks_interval_kind_get_name(enum ks_interval_kind kind)
{
	switch (kind) {
	case KS_INTERVAL_RUN:
		return "run";
	case KS_INTERVAL_WAIT:
		return "wait";
	case KS_INTERVAL_SLEEP:
		return "sleep";
	case KS_INTERVAL_SPAN:
		return "span";
	default:
		return "interval";
	}
}

bool ks_query_has_key(const struct ks_query *query, enum ks_key_kind kind)
{
	for (size_t k = 0; k < query->key_count; k++)
		if (query->keys[k].kind == kind)
			return true;
	return false;
}

void ks_query_add_key(struct ks_query *query, const char *name)
{
	/* A task has another pid in another recording. */
	struct ks_key key = { .name = query->has_baseline && !strcmp(name, "task") ? "comm" :
										     name };

	while (ks_key_names[key.kind] && strcmp(ks_key_names[key.kind], key.name) != 0)
		key.kind++;
	if (key.kind == KS_KEY_FIELD)
		key.field = ks_query_get_field_name(name);
	for (size_t k = 0; k < query->key_count; k++)
		if (query->keys[k].kind == key.kind && !g_strcmp0(query->keys[k].field, key.field))
			return;
	query->keys[query->key_count++] = key;
}

/* Whether a key's values are meaningful only within one machine. */
static bool is_machine_local(const struct ks_key *key)
{
	if (!key->field)
		return key->kind != KS_KEY_SOURCE && key->kind != KS_KEY_COMM &&
		       key->kind != KS_KEY_EVENT;
	return g_str_has_suffix(key->field, "pid") || g_str_has_suffix(key->field, "cpu") ||
	       !strcmp(key->field, "waker") || !strcmp(key->field, "by");
}

static bool has_host_or_guest(const struct ks_header *header)
{
	for (size_t m = 0; m < header->n_machines; m++)
		if (header->machines[m].n_guests || header->machines[m].host_id)
			return true;
	return false;
}

void ks_query_add_implicit_keys(struct ks_query *query, const struct ks_header *header,
				bool needs_event)
{
	/* A guest's time is also its host's, so their sum would count it twice. */
	bool needs_source = query->has_baseline || query->interval_kind == KS_INTERVAL_RUN ||
			    (ks_query_has_durations(query) &&
			     query->interval_kind != KS_INTERVAL_WAIT && has_host_or_guest(header));

	/* The durations of different events have no common statistics. */
	if (needs_event || ks_query_has_durations(query))
		ks_query_add_key(query, "event");
	for (size_t k = 0; k < query->key_count; k++)
		needs_source |= is_machine_local(&query->keys[k]);
	if (needs_source && !ks_query_has_key(query, KS_KEY_SOURCE)) {
		memmove(query->keys + 1, query->keys, query->key_count++ * sizeof(*query->keys));
		query->keys[0] = (struct ks_key){ KS_KEY_SOURCE, "source", .is_implicit = true };
	}
}

static struct ks_statistic choose_compared_statistic(const struct ks_query *query)
{
	for (size_t c = 0; c < query->condition_count; c++)
		if (query->conditions[c].is_relative)
			return query->conditions[c].statistic;
	if (query->interval_kind == KS_INTERVAL_RUN)
		return (struct ks_statistic){ KS_STAT_SUM, 0 };
	return query->field ? (struct ks_statistic){ KS_STAT_PERCENTILE, 990000 } :
			      (struct ks_statistic){ KS_STAT_COUNT, 0 };
}

bool ks_query_set_order(struct ks_query *query, const char *name)
{
	query->sort_statistic.kind = query->field && !name ? KS_STAT_MAX : KS_STAT_COUNT;
	if (query->interval_kind == KS_INTERVAL_RUN && !name)
		query->sort_statistic.kind = KS_STAT_SUM;
	if (query->has_baseline)
		query->sort_statistic = choose_compared_statistic(query);
	if (!name || ks_statistic_parse(name, &query->sort_statistic))
		return true;
	query->sorts_tasks_by_pid = !strcmp(name, "pid");
	for (const struct ks_key *key = query->keys; key < query->keys + query->key_count; key++)
		if (!strcmp(name, key->name) ||
		    (query->has_baseline && key->kind == KS_KEY_COMM && !strcmp(name, "task")) ||
		    (key->kind == KS_KEY_TASK &&
		     (query->sorts_tasks_by_pid || !strcmp(name, "comm"))))
			query->sort_key = key;
	return query->sort_key;
}

bool ks_events_have_intervals(struct ks_events *events, enum ks_interval_kind kind)
{
	static char *const patterns[] = { "ks/*", nullptr };
	struct ks_event_iterator iterator = { .events = events, .patterns = patterns };

	for (const struct ks_event *event; (event = ks_event_iterator_next(&iterator));)
		if (event->interval_kind == kind && event->interval_status == KS_INTERVAL_COMPLETE)
			return true;
	return false;
}
