/* Follows tasks and machines, and passes each begin and end to the code that pairs it. */
#include "event/pid_table.h"
#include "marker.h"
#include "pairing_state.h"

/* The roles of an event, as bits. */
enum {
	ROLE_BUILTIN = 1,
	ROLE_USER = 2,
	ROLE_SCHED = 4,
	ROLE_NAMES = 8,
	ROLE_MARK = 16,
	ROLE_ERROR = 32
};

struct event_class {
	unsigned int roles;
	const struct ks_field *marker; /* NULL for other events */
};

static bool is_thinned(const struct span_machine *machine, int32_t id)
{
	for (size_t i = 0; i < machine->thinned_count; i++)
		if (machine->thinned[i] == id)
			return true;
	return false;
}

static int find_span_roles(struct ks_span_tracker *tracker, const struct ks_event *event,
			   struct ks_error *err)
{
	const struct span_machine *machine = &tracker->machines[event->machine];
	int is_user = machine->kinds & 1U << KS_SPAN_USER ?
			      ks_user_decoder_accepts(tracker->user_decoder, event, err) :
			      0;
	bool is_builtin = ks_span_decoder_accepts(tracker->decoder, event);

	if (is_user < 0)
		return -1;
	if ((is_user || is_builtin) && is_thinned(machine, event->id))
		return ks_fail_as(
			err, KS_ERROR_SPAN_FILTERED,
			"an earlier stage has dropped some %s events, so the spans would be false",
			event->name);
	return (is_user ? ROLE_USER : 0) | (is_builtin ? ROLE_BUILTIN : 0);
}

static void *classify_event(void *context, const struct ks_event *event)
{
	constexpr uint32_t sched_kinds = 1U << KS_SCHED_SWITCH | 1U << KS_SCHED_FORK |
					 1U << KS_SCHED_WAKEUP_NEW | 1U << KS_SCHED_EXEC;
	struct ks_span_tracker *tracker = context;
	const struct span_machine *machine = &tracker->machines[event->machine];
	int span_roles = machine->kinds ? find_span_roles(tracker, event, &tracker->class_error) :
					  0;
	struct event_class class = { span_roles < 0 ? ROLE_ERROR : (unsigned int)span_roles,
				     ks_event_find_marker_field(event) };

	if (!machine->kinds)
		return nullptr;
	if (ks_event_is_mark(event->id))
		class.roles |= ROLE_MARK;
	if (ks_event_states_names(event))
		class.roles |= ROLE_NAMES;
	if (sched_kinds & 1U << ks_sched_classify_event(event) && !is_thinned(machine, event->id))
		class.roles |= ROLE_SCHED;
	return class.roles ? g_memdup2(&class, sizeof(class)) : nullptr;
}

static void free_task(void *task)
{
	if (task)
		ks_task_spans_free(task);
	g_free(task);
}

static void init_machines(struct ks_span_tracker *tracker, struct ks_events *events,
			  const uint32_t *kinds)
{
	const struct ks_header *header = tracker->header;
	g_autofree bool *has_stream = g_new0(bool, header->n_machines);

	for (uint16_t m = 0; m < header->n_machines; m++) {
		struct ks_machine *recording = &header->machines[m];

		/* Given the thinned events, the decoder of interrupts would skip them silently. */
		tracker->machines[m] = (struct span_machine){
			.kinds = kinds[m],
			.range = KS_TIME_RANGE_EMPTY,
			.tasks = KS_OWN(events, g_hash_table_new_full(nullptr, nullptr, nullptr,
								      free_task)),
			.idle_tasks = KS_OWN(events, g_ptr_array_new_with_free_func(free_task)),
			.thinned = recording->thinned,
			.thinned_count = recording->n_thinned,
		};
		recording->n_thinned = 0;
	}
	for (size_t s = 0; s < header->n_streams; s++) {
		uint16_t m = tracker->streams[s].machine = header->streams[s].machine;
		struct span_machine *machine = &tracker->machines[m];

		KS_OWN_ARRAY(events, tracker->streams[s].cpus);
		machine->range = ks_time_range_union(machine->range,
						     ks_stream_get_time_range(&header->streams[s]));
		if (has_stream[m] && !machine->owners)
			machine->owners = KS_OWN(events, g_hash_table_new(nullptr, nullptr));
		has_stream[m] = true;
	}
}

struct ks_span_tracker *ks_span_tracker_new(struct ks_events *events, struct ks_symbols *symbols,
					    const uint32_t *kinds, const struct ks_user_span *user,
					    ks_span_fn *report, void *context, struct ks_error *err)
{
	const struct ks_header *header = ks_events_get_header(events);
	struct ks_span_tracker *tracker = KS_NEW(events, struct ks_span_tracker, 1);
	uint32_t all_kinds = 0;

	tracker->header = header;
	tracker->report = report;
	tracker->context = context;
	tracker->streams = KS_NEW(events, struct span_stream, header->n_streams);
	tracker->machines = KS_NEW(events, struct span_machine, header->n_machines);
	tracker->first_ts = INT64_MAX;
	tracker->last_ts = tracker->earliest_end_ts = INT64_MIN;
	init_machines(tracker, events, kinds);
	for (size_t m = 0; m < header->n_machines; m++)
		all_kinds |= kinds[m];
	tracker->names = ks_names_new(events);
	tracker->released_tasks = ks_pid_table_new(events);
	tracker->release_threshold = KS_TASK_RELEASE_THRESHOLD;
	tracker->classes = ks_classifier_new(events, classify_event, tracker);
	tracker->decoder = ks_span_decoder_new(events, symbols, all_kinds);
	tracker->sched_decoder = ks_sched_decoder_new(events);
	ks_keyed_spans_init(tracker, events);
	if (user)
		tracker->user_decoder = ks_user_decoder_new(events, user, err);
	return user && !tracker->user_decoder ? nullptr : tracker;
}

const struct ks_span_counts *ks_span_tracker_get_counts(const struct ks_span_tracker *tracker,
							enum ks_span_kind kind)
{
	return &tracker->counts[kind];
}

static struct span_task *create_task(struct ks_span_tracker *tracker, uint16_t machine, int32_t pid)
{
	struct span_task task = { .name = ks_names_pin(tracker->names, machine, pid),
				  .pid = pid,
				  .machine = machine };
	uint32_t released = ks_pid_table_get(tracker->released_tasks, machine, pid);

	if (released) {
		task.life = released / 2 - 1;
		task.is_forked = released % 2;
		task.was_scheduled = task.is_dead = true;
	}
	tracker->added_task_count++;
	return g_memdup2(&task, sizeof(task));
}

static gboolean release_if_dead(void *, void *value, void *context)
{
	struct ks_span_tracker *tracker = context;
	const struct span_task *task = value;

	if (!task->is_dead || task->stack)
		return FALSE;
	ks_pid_table_set(tracker->released_tasks, task->machine, task->pid,
			 2 * (task->life + 1) + task->is_forked);
	ks_names_release(tracker->names, task->name);
	ks_cache_put(&tracker->task_cache, ks_cache_make_key(task->machine, task->pid), nullptr);
	return TRUE;
}

[[gnu::noinline]] static void release_dead_tasks(struct ks_span_tracker *tracker)
{
	tracker->added_task_count = 0;
	tracker->release_threshold = KS_TASK_RELEASE_THRESHOLD;
	for (size_t m = 0; m < tracker->header->n_machines; m++) {
		GHashTable *tasks = tracker->machines[m].tasks;

		if (!tasks)
			continue;
		g_hash_table_foreach_remove(tasks, release_if_dead, tracker);
		tracker->release_threshold += g_hash_table_size(tasks);
	}
}

[[gnu::noinline]] static struct span_task *look_up_task(struct ks_span_tracker *tracker,
							uint16_t machine, int32_t pid, uint16_t cpu)
{
	struct span_machine *own = &tracker->machines[machine];
	struct span_task *task;

	if (!pid) {
		if (own->idle_tasks->len <= cpu)
			g_ptr_array_set_size(own->idle_tasks, cpu + 1);
		if (!own->idle_tasks->pdata[cpu])
			own->idle_tasks->pdata[cpu] = create_task(tracker, machine, 0);
		return own->idle_tasks->pdata[cpu];
	}
	task = g_hash_table_lookup(own->tasks, GINT_TO_POINTER(pid));
	if (!task) {
		task = create_task(tracker, machine, pid);
		g_hash_table_insert(own->tasks, GINT_TO_POINTER(pid), task);
	}
	return ks_cache_put(&tracker->task_cache, ks_cache_make_key(machine, pid), task);
}

static inline struct span_task *find_task(struct ks_span_tracker *tracker, uint16_t machine,
					  int32_t pid, uint16_t cpu)
{
	return ks_cache_get(&tracker->task_cache, ks_cache_make_key(machine, pid)) ?:
		       look_up_task(tracker, machine, pid, cpu);
}

/* Assigns the pid to a new task, by the same rule as the scheduler's tracker. */
static void reuse_pid(struct ks_span_tracker *tracker, struct span_task *task, int64_t ts)
{
	struct span_stack *stack = task->stack;

	/* The pid's last task has ended, and so have its spans, at an unknown time. */
	for (uint32_t i = 0; stack && i < stack->count; i++)
		stack->spans[i].fault = KS_SPAN_MISSING_END;
	ks_task_spans_finish(tracker, task, ts);
	task->life += task->was_scheduled;
	task->was_scheduled = task->is_dead = false;
	task->is_forked = true;
}

static inline void note_scheduled(struct ks_span_tracker *tracker, struct span_task *task,
				  int64_t ts)
{
	if (task->is_dead)
		reuse_pid(tracker, task, ts);
	task->was_scheduled = true;
}

static void apply_switch(struct ks_span_tracker *tracker, const struct ks_entry *entry,
			 struct span_task *prev, struct span_task *next, enum ks_state state)
{
	ks_span_get_cpu(tracker, entry->stream, entry->cpu)->switch_position = tracker->position;
	note_scheduled(tracker, prev, entry->ts);
	note_scheduled(tracker, next, entry->ts);
	ks_task_spans_apply_switch(tracker, prev, entry->ts);
	if (prev->pid && (state == KS_STATE_DEAD || state == KS_STATE_ZOMBIE)) {
		ks_task_spans_finish(tracker, prev, entry->ts);
		prev->is_dead = true;
	}
}

static int apply_sched_entry(struct ks_span_tracker *tracker, uint16_t machine,
			     const struct ks_entry *entry, struct ks_error *err)
{
	struct ks_sched_event event;
	struct span_task *task, *prev;
	int result = ks_sched_decode(tracker->sched_decoder, entry, &event, err);

	if (result <= 0)
		return result;
	task = find_task(tracker, machine, event.task.pid, entry->cpu);
	prev = find_task(tracker, machine, event.prev.pid, entry->cpu);
	if (event.kind == KS_SCHED_SWITCH) {
		apply_switch(tracker, entry, prev, task, event.state);
	} else if (event.kind != KS_SCHED_EXEC) {
		reuse_pid(tracker, task, entry->ts);
		task->was_scheduled = event.kind == KS_SCHED_WAKEUP_NEW;
	} else if (prev != task) {
		/* A thread that calls exec takes its leader's pid, and returns under it. */
		note_scheduled(tracker, task, entry->ts);
		ks_task_spans_finish(tracker, task, entry->ts);
		task->stack = g_steal_pointer(&prev->stack);
	}
	return 0;
}

/*
 * Whether another buffer has recorded the entry too. The first buffer to deliver an event on a
 * CPU owns it there, except that programs can write different markers to each buffer.
 */
static bool is_copy(struct ks_span_tracker *tracker, const struct event_class *class,
		    struct span_task *task, const struct ks_entry *entry)
{
	GHashTable *owners = tracker->machines[task->machine].owners;
	void *key = GUINT_TO_POINTER((uint32_t)(entry->event - KS_MIN_EVENT) * KS_MAX_CPUS +
				     entry->cpu);
	void *own = GUINT_TO_POINTER(entry->stream + 1U);
	struct ks_bytes text;
	void *owner;

	if (class->marker && ks_marker_read_text(class->marker, entry, &text)) {
		struct span_stack *stack = ks_task_spans_get_stack(task);
		g_autoptr(GBytes) bytes = g_bytes_new_static(text.data, text.size);
		unsigned int hash = g_bytes_hash(bytes);

		if (hash == stack->last_marker_hash && entry->stream != stack->last_marker_stream)
			return true;
		stack->last_marker_hash = hash;
		stack->last_marker_stream = entry->stream;
		return false;
	}
	owner = g_hash_table_lookup(owners, key);
	if (!owner)
		g_hash_table_insert(owners, key, own);
	return owner && owner != own;
}

static inline void apply_span_event(struct ks_span_tracker *tracker, struct span_task *task,
				    const struct ks_entry *entry, const struct ks_span_event *event)
{
	struct ks_entry moved;

	if (G_LIKELY(event->scope == KS_SCOPE_TASK)) {
		ks_task_spans_apply(tracker, task, entry, event);
		return;
	}
	moved = *entry;
	/* A power state is that of the CPU in its key, whichever task and CPU record it. */
	if (event->kind == KS_SPAN_FREQUENCY || event->kind == KS_SPAN_IDLE) {
		moved.cpu = (uint16_t)event->key;
		task = find_task(tracker, task->machine, 0, moved.cpu);
	}
	ks_keyed_spans_apply(tracker, task, &moved, event);
}

static inline int apply_entry(struct ks_span_tracker *tracker, const struct event_class *class,
			      const struct ks_entry *entry, struct ks_error *err)
{
	uint16_t index = tracker->streams[entry->stream].machine;
	const struct span_machine *machine = &tracker->machines[index];
	struct ks_span_event event;
	struct span_task *task;

	if (class->roles & ROLE_NAMES)
		ks_names_apply_entry(tracker->names, entry, false);
	if (class->roles == ROLE_NAMES)
		return 0;
	if (G_UNLIKELY(tracker->added_task_count >= tracker->release_threshold))
		release_dead_tasks(tracker);
	if (G_UNLIKELY(class->roles & ROLE_ERROR)) {
		*err = tracker->class_error;
		return ks_fail_in(err, "%s", tracker->header->machines[index].source);
	}
	if (G_UNLIKELY(class->roles & ROLE_MARK)) {
		ks_span_apply_mark(tracker, entry);
		return 0;
	}
	task = find_task(tracker, index, ks_entry_get_recorded_pid(tracker->header, entry),
			 entry->cpu);
	if (G_UNLIKELY(machine->owners) && is_copy(tracker, class, task, entry))
		return 0;
	if (class->roles & ROLE_BUILTIN && ks_span_decode(tracker->decoder, entry, &event) &&
	    machine->kinds & 1U << event.kind)
		apply_span_event(tracker, task, entry, &event);
	if (class->roles & ROLE_USER) {
		if (ks_user_decode(tracker->user_decoder, entry, KS_SPAN_END, &event))
			apply_span_event(tracker, task, entry, &event);
		if (ks_user_decode(tracker->user_decoder, entry, KS_SPAN_BEGIN, &event))
			apply_span_event(tracker, task, entry, &event);
	}
	if (G_UNLIKELY(tracker->task_span_count > KS_MAX_TASK_SPANS))
		return ks_fail(err, "%s: more than %d spans are open at once",
			       tracker->header->machines[index].source, KS_MAX_TASK_SPANS);
	return class->roles & ROLE_SCHED ? apply_sched_entry(tracker, index, entry, err) : 0;
}

static int compare_pids(const void *a, const void *b)
{
	return ks_compare(((const struct span_task *)a)->pid, ((const struct span_task *)b)->pid);
}

static void end_machine(struct ks_span_tracker *tracker, uint16_t index, int64_t ts)
{
	struct span_machine *machine = &tracker->machines[index];
	GList *tasks = g_list_sort(g_hash_table_get_values(machine->tasks), compare_pids);

	for (unsigned int cpu = 0; cpu < machine->idle_tasks->len; cpu++)
		if (machine->idle_tasks->pdata[cpu])
			ks_task_spans_finish(tracker, machine->idle_tasks->pdata[cpu], ts);
	for (; tasks; tasks = g_list_delete_link(tasks, tasks))
		ks_task_spans_finish(tracker, tasks->data, ts);
	ks_keyed_spans_finish(tracker, index, ts);
	machine->has_ended = true;
}

/* Ends, in order, the machines whose data end before ts. */
static void end_machines(struct ks_span_tracker *tracker, int64_t ts)
{
	for (;;) {
		struct span_machine *first = nullptr;

		for (size_t m = 0; m < tracker->header->n_machines; m++) {
			struct span_machine *machine = &tracker->machines[m];

			if (!machine->has_ended && !ks_time_range_is_empty(machine->range) &&
			    (!first || machine->range.last < first->range.last))
				first = machine;
		}
		tracker->earliest_end_ts = first ? first->range.last : INT64_MAX;
		if (tracker->earliest_end_ts >= ts)
			return;
		tracker->last_ts = MAX(tracker->last_ts, tracker->earliest_end_ts);
		end_machine(tracker, (uint16_t)(first - tracker->machines), tracker->last_ts);
	}
}

void ks_span_tracker_advance(struct ks_span_tracker *tracker, int64_t ts)
{
	if (ts > tracker->earliest_end_ts)
		end_machines(tracker, ts);
	tracker->last_ts = MAX(tracker->last_ts, ts);
}

int ks_span_tracker_add_matrix(struct ks_span_tracker *tracker, const struct ks_matrix *matrix,
			       struct ks_error *err)
{
	const struct ks_matrix columns = *matrix;

	tracker->first_ts = MIN(tracker->first_ts, columns.ts[0]);
	for (uint32_t i = 0; i < columns.count; i++) {
		const struct event_class *class =
			ks_classifier_get(tracker->classes, columns.stream[i], columns.event[i]);
		struct ks_entry entry;

		if (G_UNLIKELY(columns.ts[i] > tracker->earliest_end_ts)) {
			struct ks_time_range *range =
				&tracker->machines[tracker->streams[columns.stream[i]].machine]
					 .range;

			/* A range is too short where a clock stepped back. */
			if (!ks_time_range_is_empty(*range))
				range->last = MAX(range->last, columns.ts[i]);
			end_machines(tracker, columns.ts[i]);
		}
		tracker->last_ts = columns.ts[i];
		if (!class)
			continue;
		entry = ks_matrix_get_entry(&columns, i);
		tracker->position++;
		if (apply_entry(tracker, class, &entry, err))
			return -1;
	}
	return 0;
}

/* A machine without a time range may have ended before the other machines, which is a gap. */
static void mark_unknown_ends(struct ks_span_tracker *tracker)
{
	for (size_t s = 0; s < tracker->header->n_streams; s++) {
		const struct span_stream *stream = &tracker->streams[s];
		struct ks_entry mark = { .stream = (uint16_t)s, .event = KS_EVENT_LOST_BEGIN };

		if (ks_time_range_is_empty(tracker->machines[stream->machine].range))
			for (; mark.cpu <
			       MAX(stream->cpu_count,
				   MAX(tracker->header->machines[stream->machine].cpu_count, 1));
			     mark.cpu++)
				ks_span_apply_mark(tracker, &mark);
	}
}

int ks_span_tracker_finish(struct ks_span_tracker *tracker, struct ks_error *err)
{
	end_machines(tracker, INT64_MAX);
	if (tracker->header->n_machines > 1)
		mark_unknown_ends(tracker);
	for (uint16_t m = 0; m < tracker->header->n_machines; m++)
		end_machine(tracker, m, tracker->last_ts);
	ks_keyed_spans_finish(tracker, ALL_MACHINES, tracker->last_ts);
	return tracker->user_decoder ? ks_user_decoder_finish(tracker->user_decoder, err) : 0;
}
