#include "refill.h"

struct timer_function {
	const char *name; /* NULL unless the event has it as text */
	enum sched_class sched_class;
	struct timeline expiries; /* a segment starts at each */
};

static void free_function(void *function)
{
	ks_timeline_release(&((struct timer_function *)function)->expiries);
	g_free(function);
}

void ks_refills_init(struct ks_refills *refills, struct spool *spool, struct ks_symbols *symbols,
		     uint16_t machine)
{
	*refills = (struct ks_refills){ spool, symbols, machine,
					.functions = g_hash_table_new_full(NULL, NULL, NULL,
									   free_function) };
}

void ks_refills_release(struct ks_refills *refills)
{
	g_hash_table_destroy(refills->functions);
}

void ks_refills_add_expiry(struct ks_refills *refills, int64_t ts, const struct ks_cpu_event *event)
{
	const char *name = event->cause ? event->cause->name : NULL;
	void *key = name ? (void *)name : (void *)(intptr_t)event->timer_entry.function;
	struct timer_function *function = g_hash_table_lookup(refills->functions, key);

	if (!function) {
		function = g_new(struct timer_function, 1);
		function->name = name;
		ks_timeline_init(&function->expiries, refills->spool, NULL);
		g_hash_table_insert(refills->functions, key, function);
	}
	ks_timeline_set(&function->expiries, ts, NULL);
}

/* Tests prefixes, since link-time optimisation and CFI add suffixes. */
static enum sched_class get_timer_class(const char *name)
{
	if (g_str_has_prefix(name, "sched_rt_period_timer"))
		return CLASS_REALTIME;
	if (g_str_has_prefix(name, "sched_cfs_period_timer") ||
	    g_str_has_prefix(name, "sched_cfs_slack_timer"))
		return CLASS_FAIR;
	return g_str_has_prefix(name, "dl_task_timer") ? CLASS_DEADLINE : CLASS_UNKNOWN;
}

/* Returns true, to remove it, for a function that refills no budget. */
static gboolean classify_function(void *address, void *value, void *context)
{
	const struct ks_refills *refills = context;
	struct timer_function *function = value;
	const char *name = function->name;
	struct ks_bytes symbol;
	uint64_t offset;

	if (!name && refills->symbols &&
	    ks_symbols_find_function(refills->symbols, refills->machine, (uintptr_t)address,
				     &symbol, &offset) &&
	    !offset)
		name = (const char *)symbol.data;
	function->sched_class = get_timer_class(name ?: "");
	return function->sched_class == CLASS_UNKNOWN;
}

bool ks_refills_find(struct ks_refills *refills, enum sched_class sched_class,
		     struct ks_time_range range, bool finds_last, int64_t *ts)
{
	struct timer_function *function;
	GHashTableIter iterator;
	bool found = false;

	if (!refills->is_classified)
		g_hash_table_foreach_remove(refills->functions, classify_function, refills);
	refills->is_classified = true;
	g_hash_table_iter_init(&iterator, refills->functions);
	while (g_hash_table_iter_next(&iterator, NULL, (void **)&function)) {
		struct timeline_cursor cursor;

		if (function->sched_class != sched_class)
			continue;
		cursor = ks_timeline_seek(&function->expiries, range.first,
					  ks_add_durations(range.last, 1));
		while (ks_timeline_next(&cursor)) {
			int64_t expiry = cursor.segment.start;

			if (expiry < range.first)
				continue;
			if (!found || (finds_last ? expiry > *ts : expiry < *ts))
				*ts = expiry;
			found = true;
			if (!finds_last)
				break;
		}
	}
	return found;
}
