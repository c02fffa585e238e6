#include "matching_tasks.h"
#include "event/cache.h"
#include "event/derived.h"
#include "event/pid_table.h"
#include "event/pool.h"
#include "event/task_name.h"

struct ks_matching_tasks {
	struct ks_events *events;
	const struct ks_bins *bins;
	struct ks_selector *selector;
	struct ks_tgid_history *tgids; /* may be NULL */
	struct ks_names *names;
	struct ks_cache last_names; /* by machine and pid: at the task's last entry */
	GPtrArray *names_by_id; /* id 0 is no name */
	GHashTable *name_ids; /* by address */
	struct ks_pid_table *current_ids; /* of the task's name, if that matches */
	struct ks_pid_table *start_slots; /* of its first entry with that name */
	struct ks_pid_table *earlier_ids; /* of its latest other name that matched */
};

struct ks_matching_tasks *ks_matching_tasks_new(struct ks_events *events,
						const struct ks_bins *bins,
						struct ks_selector *selector,
						struct ks_tgid_history *tgids)
{
	struct ks_matching_tasks *tasks = KS_NEW(events, struct ks_matching_tasks, 1);

	tasks->events = events;
	tasks->bins = bins;
	tasks->selector = selector;
	tasks->tgids = tgids;
	tasks->names = ks_names_new(events);
	tasks->names_by_id = KS_OWN(events, g_ptr_array_new());
	tasks->name_ids = KS_OWN(events, g_hash_table_new(nullptr, nullptr));
	tasks->current_ids = ks_pid_table_new(events);
	tasks->start_slots = ks_pid_table_new(events);
	tasks->earlier_ids = ks_pid_table_new(events);
	g_ptr_array_add(tasks->names_by_id, nullptr);
	return tasks;
}

static uint32_t get_name_id(struct ks_matching_tasks *tasks, const char *name)
{
	uint32_t id = GPOINTER_TO_UINT(g_hash_table_lookup(tasks->name_ids, name));

	if (id)
		return id;
	id = tasks->names_by_id->len;
	g_ptr_array_add(tasks->names_by_id, (void *)name);
	g_hash_table_insert(tasks->name_ids, (void *)name, GUINT_TO_POINTER(id));
	return id;
}

static bool matches_tgid(const struct ks_matching_tasks *tasks, uint16_t machine, int32_t pid,
			 int64_t ts)
{
	return tasks->tgids && ks_tgid_history_matches(tasks->tgids, machine, pid, ts);
}

[[gnu::noinline]] static void note_name(struct ks_matching_tasks *tasks, uint16_t machine,
					int32_t pid, const char *name, int64_t ts)
{
	uint32_t old_id = ks_pid_table_get(tasks->current_ids, machine, pid);
	uint32_t id = ks_selector_matches_pid_or_comm(tasks->selector, pid, name) ||
				      matches_tgid(tasks, machine, pid, ts) ?
			      get_name_id(tasks, name) :
			      0;
	uint32_t slot = ks_bins_get_slot(tasks->bins, ts);

	ks_cache_put(&tasks->last_names, ks_cache_make_key(machine, pid), (void *)name);
	if (id == old_id)
		return;
	if (old_id && ks_pid_table_get(tasks->start_slots, machine, pid) < slot)
		ks_pid_table_set(tasks->earlier_ids, machine, pid, old_id);
	ks_pid_table_set(tasks->current_ids, machine, pid, id);
	ks_pid_table_set(tasks->start_slots, machine, pid, slot);
}

void ks_matching_tasks_add(struct ks_matching_tasks *tasks, const struct ks_matrix *matrix)
{
	const struct ks_header *header = ks_events_get_header(tasks->events);

	for (uint32_t i = 0; i < matrix->count; i++) {
		struct ks_entry entry = ks_matrix_get_entry(matrix, i);
		uint16_t machine = header->streams[entry.stream].machine;
		const char *name;

		if (entry.event >= 0) {
			entry.pid = ks_entry_get_recorded_pid(header, &entry);
			name = ks_names_apply_entry(tasks->names, &entry, false)->text;
		} else {
			ks_names_update(tasks->names, &entry);
			if (entry.event != KS_EVENT_LOST &&
			    !ks_events_of(tasks->events, &entry)->interval_kind)
				continue;
			name = ks_names_get(tasks->names, machine, entry.pid);
		}
		/* A reused pid may keep its name in another process. */
		if (name != ks_cache_get(&tasks->last_names,
					 ks_cache_make_key(machine, entry.pid)) ||
		    (G_UNLIKELY(tasks->tgids) &&
		     matches_tgid(tasks, machine, entry.pid, entry.ts) !=
			     !!ks_pid_table_get(tasks->current_ids, machine, entry.pid)))
			note_name(tasks, machine, entry.pid, name, entry.ts);
	}
}

struct visitor {
	const struct ks_matching_tasks *tasks;
	ks_name_fn *visit;
	void *context;
};

static void visit_name(void *context, uint16_t machine, int32_t pid, uint32_t id)
{
	const struct visitor *visitor = context;

	visitor->visit(visitor->context, machine, pid, visitor->tasks->names_by_id->pdata[id]);
}

static void visit_earlier_name(void *context, uint16_t machine, int32_t pid, uint32_t id)
{
	const struct visitor *visitor = context;

	if (!ks_pid_table_get(visitor->tasks->current_ids, machine, pid))
		visit_name(context, machine, pid, id);
}

void ks_matching_tasks_foreach(const struct ks_matching_tasks *tasks, ks_name_fn *visit,
			       void *context)
{
	struct visitor visitor = { tasks, visit, context };

	ks_pid_table_foreach(tasks->current_ids, visit_name, &visitor);
	ks_pid_table_foreach(tasks->earlier_ids, visit_earlier_name, &visitor);
}
