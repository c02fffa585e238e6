#include "current_task.h"
#include "event/cache.h"
#include "event/pool.h"

/* From the first to the last mark of one stream before a CPU's first switch. */
struct early_gap {
	int64_t begin, end;
	uint16_t stream;
	bool is_closed;
};

struct cpu {
	struct ks_current_task current;
	bool is_after_gap; /* a gap has ended, and no switch has followed */
	uint16_t owners[KS_SCHED_KINDS]; /* 1 + the first stream to deliver that kind; 0 for none */
	struct early_gap *early_gaps;
	size_t early_gap_count;
	uint8_t comm[256]; /* holds current.task.comm, which is truncated to it */
};

struct ks_current_tasks {
	const struct ks_header *header;
	struct ks_sched_decoder *decoder;
	ks_inferred_switch_fn *on_inferred_switch;
	void *context;
	bool *has_all_switches; /* by machine */
	bool *has_switches; /* by stream */
	GHashTable *cpus; /* by machine and id */
	struct ks_cache cache; /* of cpus */
};

bool ks_event_ids_include_switch(struct ks_events *events, uint16_t machine, const int32_t *ids,
				 size_t count)
{
	for (size_t i = 0; i < count; i++)
		if (ks_sched_classify_event(ks_events_get(events, machine, ids[i])) ==
		    KS_SCHED_SWITCH)
			return true;
	return false;
}

static void free_cpu(void *data)
{
	g_free(((struct cpu *)data)->early_gaps);
	g_free(data);
}

struct ks_current_tasks *ks_current_tasks_new(struct ks_events *events,
					      ks_inferred_switch_fn *on_inferred_switch,
					      void *context)
{
	const struct ks_header *header = ks_events_get_header(events);
	struct ks_current_tasks *tasks = KS_NEW(events, struct ks_current_tasks, 1);

	tasks->header = header;
	tasks->decoder = ks_sched_decoder_new(events);
	tasks->on_inferred_switch = on_inferred_switch;
	tasks->context = context;
	tasks->has_all_switches = KS_NEW(events, bool, header->n_machines);
	tasks->has_switches = KS_NEW(events, bool, header->n_streams);
	tasks->cpus = KS_OWN(events, g_hash_table_new_full(nullptr, nullptr, nullptr, free_cpu));
	for (uint16_t m = 0; m < (uint16_t)header->n_machines; m++) {
		const struct ks_machine *machine = &header->machines[m];

		tasks->has_all_switches[m] =
			!ks_event_ids_include_switch(events, m, machine->thinned,
						     machine->n_thinned) &&
			!ks_event_ids_include_switch(events, m, machine->dropped,
						     machine->n_dropped);
	}
	return tasks;
}

bool ks_current_tasks_has_all_switches(const struct ks_current_tasks *tasks, uint16_t machine)
{
	return tasks->has_all_switches[machine];
}

static struct cpu *get_cpu(struct ks_current_tasks *tasks, const struct ks_entry *entry)
{
	uint16_t machine = tasks->header->streams[entry->stream].machine;
	void *key = GUINT_TO_POINTER((guint)machine << 16 | entry->cpu);
	struct cpu *cpu = ks_cache_get(&tasks->cache, (uintptr_t)key);

	if (cpu)
		return cpu;
	cpu = g_hash_table_lookup(tasks->cpus, key);
	if (!cpu) {
		cpu = g_new(struct cpu, 1);
		*cpu = (struct cpu){ .current = { .machine = machine, .cpu = entry->cpu } };
		g_hash_table_insert(tasks->cpus, key, cpu);
	}
	return ks_cache_put(&tasks->cache, (uintptr_t)key, cpu);
}

static void set_unknown(struct ks_current_tasks *tasks, struct cpu *cpu, int64_t ts)
{
	cpu->is_after_gap = false;
	if (cpu->current.is_unknown)
		return;
	tasks->on_inferred_switch(tasks->context, &cpu->current, ts, nullptr);
	cpu->current.is_unknown = true;
	cpu->current.since = ts;
}

static void apply_gap_edge(struct ks_current_tasks *tasks, struct cpu *cpu, bool is_end, int64_t ts)
{
	set_unknown(tasks, cpu, is_end ? cpu->current.since : ts);
	if (is_end)
		cpu->current.since = ts;
	cpu->is_after_gap = is_end;
}

/* Applies the gap before a CPU's first switch, if a stream with switches has one. True if so. */
static bool apply_early_gap(struct ks_current_tasks *tasks, struct cpu *cpu)
{
	for (size_t i = 0; i < cpu->early_gap_count; i++) {
		const struct early_gap *gap = &cpu->early_gaps[i];

		if (!tasks->has_switches[gap->stream])
			continue;
		apply_gap_edge(tasks, cpu, false, gap->begin);
		if (gap->is_closed)
			apply_gap_edge(tasks, cpu, true, gap->end);
		return true;
	}
	return false;
}

static void apply_switch(struct ks_current_tasks *tasks, struct cpu *cpu, bool is_first,
			 const struct ks_entry *entry, const struct ks_sched_event *event)
{
	struct ks_current_task *current = &cpu->current;
	size_t comm_size = MIN(event->task.comm.size, sizeof(cpu->comm));

	tasks->has_switches[entry->stream] = true;
	if ((!is_first || apply_early_gap(tasks, cpu)) &&
	    (current->is_unknown || event->prev.pid != current->task.pid)) {
		int64_t known_ts = cpu->is_after_gap ? current->since : entry->ts;

		set_unknown(tasks, cpu, current->since);
		tasks->on_inferred_switch(tasks->context, current, known_ts, &event->prev);
	}
	if (comm_size)
		memcpy(cpu->comm, event->task.comm.data, comm_size);
	current->task = event->task;
	current->task.comm = (struct ks_bytes){ cpu->comm, comm_size };
	current->since = entry->ts;
	current->is_unknown = cpu->is_after_gap = false;
}

int ks_current_tasks_apply_event(struct ks_current_tasks *tasks, const struct ks_entry *entry,
				 struct ks_sched_event *event, struct ks_error *err)
{
	struct cpu *cpu = get_cpu(tasks, entry);
	int result = tasks->has_all_switches[cpu->current.machine] ?
			     ks_sched_decode(tasks->decoder, entry, event, err) :
			     0;
	bool is_first;

	if (result <= 0)
		return result;
	is_first = !cpu->owners[event->kind];
	if (is_first)
		cpu->owners[event->kind] = entry->stream + 1;
	if (cpu->owners[event->kind] != entry->stream + 1)
		return 0;
	if (event->kind == KS_SCHED_SWITCH)
		apply_switch(tasks, cpu, is_first, entry, event);
	return 1;
}

bool ks_current_tasks_apply_exec(struct ks_current_tasks *tasks, const struct ks_entry *entry,
				 struct ks_sched_event *event)
{
	struct ks_current_task *current = &get_cpu(tasks, entry)->current;

	if (current->is_unknown || event->prev.pid != current->task.pid ||
	    event->prev.pid == event->task.pid)
		return false;
	event->prev = current->task;
	current->task.pid = event->task.pid;
	current->since = entry->ts;
	event->task = current->task;
	event->state = KS_STATE_DEAD;
	return true;
}

void ks_current_tasks_apply_mark(struct ks_current_tasks *tasks, const struct ks_entry *mark)
{
	struct cpu *cpu = get_cpu(tasks, mark);
	bool is_end = mark->event == KS_EVENT_LOST;
	size_t i = 0;

	if (cpu->owners[KS_SCHED_SWITCH]) {
		if (cpu->owners[KS_SCHED_SWITCH] == mark->stream + 1)
			apply_gap_edge(tasks, cpu, is_end, mark->ts);
		return;
	}
	while (i < cpu->early_gap_count && cpu->early_gaps[i].stream != mark->stream)
		i++;
	if (i == cpu->early_gap_count)
		*KS_APPEND(cpu->early_gaps, cpu->early_gap_count) =
			(struct early_gap){ .stream = mark->stream, .begin = mark->ts };
	cpu->early_gaps[i].end = mark->ts;
	cpu->early_gaps[i].is_closed = is_end;
}

void ks_current_tasks_finish(struct ks_current_tasks *tasks)
{
	g_autoptr(GList) cpus = g_hash_table_get_values(tasks->cpus);

	for (GList *link = cpus; link; link = link->next)
		if (!((struct cpu *)link->data)->owners[KS_SCHED_SWITCH])
			apply_early_gap(tasks, link->data);
}
