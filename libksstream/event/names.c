#include "classifier.h"
#include "derived.h"
#include "event/task_name.h"
#include "pid_table.h"

constexpr uint32_t ROW_BATCH = 256;

/*
 * The fields that name a task. A task_rename without a pid field, as in some
 * kernels since 6.14, names none: its task may be any thread of the caller.
 */
static const struct {
	const char *event;
	struct {
		const char *pid, *name;
	} fields[KS_MAX_STATED_NAMES];
} name_sources[] = {
	{ "sched/sched_switch", { { "prev_pid", "prev_comm" }, { "next_pid", "next_comm" } } },
	{ "sched/sched_wak*", { { "pid", "comm" } } },
	{ "sched/sched_migrate_task", { { "pid", "comm" } } },
	{ "sched/sched_pi_setprio", { { "pid", "comm" } } },
	{ "sched/sched_stat_*", { { "pid", "comm" } } },
	{ "sched/sched_process_exit", { { "pid", "comm" } } },
	{ "sched/sched_process_exec", { { "pid", "filename" } } },
	{ "sched/sched_process_fork",
	  { { "parent_pid", "parent_comm" }, { "child_pid", "child_comm" } } },
	{ "task/task_newtask", { { "pid", "comm" } } },
	{ "task/task_rename", { { "pid", "newcomm" } } },
	{ "ks/task_name", { { "common_pid", KS_TASK_NAME_FIELD } } },
};

struct name_fields {
	uint16_t machine;
	bool is_exec;
	unsigned int count;
	const struct ks_field *pid[KS_MAX_STATED_NAMES];
	const struct ks_field *name[KS_MAX_STATED_NAMES];
	/* The payload size that holds all fields; UINT32_MAX unless they are s32 LE and char[16].
	 */
	uint32_t plain_size;
	struct {
		uint32_t pid, name;
	} offsets[KS_MAX_STATED_NAMES];
	/*
	 * The comm of a derived entry holds for that entry only. The entry follows all
	 * recorded ones of its timestamp, so it would undo a rename among them.
	 */
	const struct ks_field *own_name;
};

struct ks_names {
	const struct ks_header *header;
	struct ks_classifier *fields;
	struct ks_classifier *stating_fields; /* without the events that only have own_name */
	GHashTable *tasks;
	struct ks_cache cache; /* of tasks */
	GStringChunk *texts;
	unsigned int added_count; /* of tasks, since they were last packed */
	unsigned int pack_threshold; /* for added_count */
	/* The text, and written where it differs, of tasks without a record, as text ids. */
	struct ks_pid_table *packed_texts, *packed_written;
	GPtrArray *texts_by_id; /* id 0 is NULL */
	GHashTable *text_ids; /* by address */
	/* Set while the last entry seen has a name of its own. */
	const struct ks_task_name *own_task;
	const char *own_text;
};

static const struct ks_field *find_string_field(const struct ks_event *event, const char *name)
{
	const struct ks_field *field = ks_event_find_field(event, name);

	return field && field->kind == KS_FIELD_STRING ? field : NULL;
}

static void find_plain_layout(struct name_fields *fields)
{
	fields->plain_size = fields->is_exec ? UINT32_MAX : 0;
	for (unsigned int i = 0; i < fields->count; i++) {
		const struct ks_field *pid = fields->pid[i];
		const struct ks_field *name = fields->name[i];
		uint32_t end = MAX(pid->offset + pid->size, name->offset + name->size);

		if (pid->kind != KS_FIELD_NUMBER || pid->size != sizeof(int32_t) ||
		    pid->big_endian || name->location != KS_LOCATION_FIXED ||
		    name->size != KS_COMM_SIZE)
			end = UINT32_MAX;
		fields->plain_size = MAX(fields->plain_size, end);
		fields->offsets[i].pid = pid->offset;
		fields->offsets[i].name = name->offset;
	}
}

static struct name_fields find_name_fields(const struct ks_event *event)
{
	struct name_fields found = {
		.machine = event->machine,
		.is_exec = !strcmp(event->name, "sched_process_exec"),
		.own_name = event->id < 0 ? find_string_field(event, "comm") : NULL,
	};

	for (size_t s = 0; s < G_N_ELEMENTS(name_sources) && !found.count; s++) {
		if (!ks_event_matches(name_sources[s].event, event->system, event->name))
			continue;
		for (size_t f = 0; f < KS_MAX_STATED_NAMES && name_sources[s].fields[f].name; f++) {
			const struct ks_field *pid =
				ks_event_find_field(event, name_sources[s].fields[f].pid);
			const struct ks_field *name =
				find_string_field(event, name_sources[s].fields[f].name);

			if (!pid || !name)
				continue;
			found.pid[found.count] = pid;
			found.name[found.count++] = name;
		}
	}
	find_plain_layout(&found);
	return found;
}

bool ks_event_states_names(const struct ks_event *event)
{
	return find_name_fields(event).count;
}

bool ks_header_states_names(const struct ks_header *header)
{
	for (size_t f = 0; f < header->n_formats; f++) {
		const struct ks_format *format = &header->formats[f];

		for (size_t s = 0; format->id >= 0 && s < G_N_ELEMENTS(name_sources); s++)
			if (ks_event_matches(name_sources[s].event, format->system, format->name))
				return true;
	}
	return false;
}

static void *classify_event(void *, const struct ks_event *event)
{
	struct name_fields found = find_name_fields(event);

	return found.count || found.own_name ? g_memdup2(&found, sizeof(found)) : NULL;
}

static void *classify_stating_event(void *, const struct ks_event *event)
{
	return ks_event_states_names(event) ? classify_event(NULL, event) : NULL;
}

struct ks_names *ks_names_new(struct ks_events *events)
{
	struct ks_names *names = KS_NEW(events, struct ks_names, 1);

	names->header = ks_events_get_header(events);
	names->fields = ks_classifier_new(events, classify_event, NULL);
	names->stating_fields = ks_classifier_new(events, classify_stating_event, NULL);
	names->tasks = KS_OWN(events, g_hash_table_new_full(NULL, NULL, NULL, g_free));
	names->texts = KS_OWN(events, g_string_chunk_new(4096));
	names->pack_threshold = KS_TASK_RELEASE_THRESHOLD;
	names->packed_texts = ks_pid_table_new(events);
	names->packed_written = ks_pid_table_new(events);
	names->texts_by_id = KS_OWN(events, g_ptr_array_new());
	names->text_ids = KS_OWN(events, g_hash_table_new(NULL, NULL));
	g_ptr_array_add(names->texts_by_id, NULL);
	return names;
}

/* GLib hashes the low 32 bits, so the machine is mixed into them too. */
static uint64_t make_task_key(uint16_t machine, int32_t pid)
{
	return (uint64_t)machine << 32 | ((uint32_t)pid ^ (uint32_t)machine << 18);
}

static uint16_t get_task_machine(const struct ks_task_name *task)
{
	return (uint16_t)(task->key >> 32);
}

static int32_t get_task_pid(const struct ks_task_name *task)
{
	return (int32_t)(task->key ^ make_task_key(get_task_machine(task), 0));
}

static uint32_t get_text_id(struct ks_names *names, const char *text)
{
	uint32_t id = GPOINTER_TO_UINT(g_hash_table_lookup(names->text_ids, text));

	if (id)
		return id;
	id = names->texts_by_id->len;
	g_ptr_array_add(names->texts_by_id, (void *)text);
	g_hash_table_insert(names->text_ids, (void *)text, GUINT_TO_POINTER(id));
	return id;
}

/* Returns whether the record can be freed. */
static gboolean pack_task(void *, void *record, void *context)
{
	struct ks_names *names = context;
	const struct ks_task_name *task = record;
	uint16_t machine = get_task_machine(task);
	int32_t pid = get_task_pid(task);

	if (task->is_pinned || task == names->own_task)
		return FALSE;
	ks_pid_table_set(names->packed_texts, machine, pid, get_text_id(names, task->text));
	ks_pid_table_set(names->packed_written, machine, pid,
			 task->written == task->text ? 0 : get_text_id(names, task->written));
	ks_cache_put(&names->cache, ks_cache_make_key(machine, pid), NULL);
	return TRUE;
}

[[gnu::noinline]] static void pack_tasks(struct ks_names *names)
{
	g_hash_table_foreach_remove(names->tasks, pack_task, names);
	names->added_count = 0;
	names->pack_threshold = MAX(KS_TASK_RELEASE_THRESHOLD, g_hash_table_size(names->tasks));
}

static inline void pack_tasks_if_due(struct ks_names *names)
{
	if (G_UNLIKELY(names->added_count >= names->pack_threshold))
		pack_tasks(names);
}

void ks_names_release(struct ks_names *names, struct ks_task_name *task)
{
	task->is_pinned = false;
	if (pack_task(NULL, task, names))
		g_hash_table_remove(names->tasks, GSIZE_TO_POINTER(task->key));
}

[[gnu::noinline]] static struct ks_task_name *look_up_task(struct ks_names *names, uint16_t machine,
							   int32_t pid)
{
	uint64_t key = make_task_key(machine, pid);
	struct ks_task_name *task = g_hash_table_lookup(names->tasks, GSIZE_TO_POINTER(key));

	if (task)
		return task;
	task = g_new0(struct ks_task_name, 1);
	task->key = key;
	task->text = names->texts_by_id->pdata[ks_pid_table_get(names->packed_texts, machine, pid)];
	if (!task->text)
		task->text = g_string_chunk_insert_const(
			names->texts,
			ks_machine_get_saved_name(&names->header->machines[machine], pid));
	task->written =
		names->texts_by_id->pdata[ks_pid_table_get(names->packed_written, machine, pid)] ?:
			task->text;
	names->added_count++;
	g_hash_table_insert(names->tasks, GSIZE_TO_POINTER(key), task);
	return task;
}

static inline struct ks_task_name *find_task(struct ks_names *names, uint16_t machine, int32_t pid)
{
	uint64_t key = ks_cache_make_key(machine, pid);

	return ks_cache_get(&names->cache, key) ?:
		       ks_cache_put(&names->cache, key, look_up_task(names, machine, pid));
}

struct ks_task_name *ks_names_find(struct ks_names *names, uint16_t machine, int32_t pid)
{
	return find_task(names, machine, pid);
}

struct ks_task_name *ks_names_pin(struct ks_names *names, uint16_t machine, int32_t pid)
{
	struct ks_task_name *task = find_task(names, machine, pid);

	task->is_pinned = true;
	return task;
}

/* The interned form of a stated name, or the task's latest if the name does not apply. */
static const char *intern_name(struct ks_names *names, const struct ks_task_name *task,
			       struct ks_bytes name)
{
	g_autofree char *text = NULL;

	name.size = strnlen((const char *)name.data, name.size);
	/* Pid 0 is another task on every CPU, so it keeps one common name. */
	if (!name.size || ks_bytes_equal_string(name, task->text) || !get_task_pid(task))
		return task->text;
	text = g_strndup((const char *)name.data, name.size);
	return g_string_chunk_insert_const(names->texts, text);
}

void ks_names_replace(struct ks_names *names, struct ks_task_name *task, struct ks_bytes name)
{
	task->text = intern_name(names, task, name);
	if (name.size == KS_COMM_SIZE)
		memcpy(task->comm, name.data, KS_COMM_SIZE);
	else
		memset(task->comm, 0, KS_COMM_SIZE);
}

/* The name that exec gives a task, or nothing: after fexecve() it depends on the kernel version. */
static struct ks_bytes get_exec_name(struct ks_bytes path)
{
	static const char fd_prefix[] = "/dev/fd/";
	size_t length = strnlen((const char *)path.data, path.size);
	const uint8_t *slash = memrchr(path.data, '/', length);
	size_t start = slash ? (size_t)(slash + 1 - path.data) : 0;

	if (length >= strlen(fd_prefix) && !memcmp(path.data, fd_prefix, strlen(fd_prefix)))
		start = length;
	return (struct ks_bytes){ path.data + start, MIN(length - start, KS_COMM_SIZE - 1) };
}

/* False if the entry is too short for the fields, or they hold pid 0 or an empty name. */
static inline bool read_stated_name(const struct name_fields *fields, unsigned int index,
				    const struct ks_entry *entry, struct ks_stated_name *stated)
{
	int64_t pid;

	if (!ks_field_read_number(fields->pid[index], entry, &pid) || !pid)
		return false;
	stated->pid = (int32_t)pid;
	if (!ks_field_read_extent(fields->name[index], entry, &stated->name))
		return false;
	if (G_UNLIKELY(fields->is_exec))
		stated->name = get_exec_name(stated->name);
	return stated->name.size && *stated->name.data;
}

unsigned int ks_names_read(struct ks_names *names, const struct ks_entry *entry,
			   struct ks_stated_name stated[KS_MAX_STATED_NAMES])
{
	const struct name_fields *fields = ks_classifier_get(names->fields, entry->stream,
							     entry->event);
	unsigned int count = 0;

	for (unsigned int i = 0; fields && i < fields->count; i++)
		count += read_stated_name(fields, i, entry, &stated[count]);
	return count;
}

static inline void apply_name(struct ks_names *names, uint16_t machine,
			      struct ks_stated_name stated, bool is_written)
{
	struct ks_task_name *task = find_task(names, machine, stated.pid);

	ks_names_set(names, task, stated.name);
	if (is_written)
		task->written = task->text;
}

[[gnu::noinline]] static void apply_any_layout(struct ks_names *names,
					       const struct name_fields *fields,
					       struct ks_bytes payload, bool is_written)
{
	const struct ks_entry entry = { .data = payload.data, .size = (uint32_t)payload.size };
	struct ks_stated_name stated;

	for (unsigned int i = 0; i < fields->count; i++)
		if (read_stated_name(fields, i, &entry, &stated))
			apply_name(names, fields->machine, stated, is_written);
}

[[gnu::always_inline]] static inline void apply_stated_names(struct ks_names *names,
							     const struct name_fields *fields,
							     const struct ks_entry *entry,
							     bool is_written)
{
	if (G_UNLIKELY(entry->size < fields->plain_size)) {
		apply_any_layout(names, fields, (struct ks_bytes){ entry->data, entry->size },
				 is_written);
		return;
	}
	for (unsigned int i = 0; i < fields->count; i++) {
		struct ks_stated_name stated = {
			(int32_t)ks_load(entry->data + fields->offsets[i].pid, sizeof(int32_t),
					 false),
			{ entry->data + fields->offsets[i].name, KS_COMM_SIZE },
		};

		if (stated.pid && *stated.name.data)
			apply_name(names, fields->machine, stated, is_written);
	}
}

struct ks_task_name *ks_names_apply_entry(struct ks_names *names, const struct ks_entry *entry,
					  bool is_written)
{
	const struct name_fields *fields = ks_classifier_get(names->stating_fields, entry->stream,
							     entry->event);

	pack_tasks_if_due(names);
	if (fields)
		apply_stated_names(names, fields, entry, is_written);
	return find_task(names, names->header->streams[entry->stream].machine, entry->pid);
}

void ks_names_update(struct ks_names *names, const struct ks_entry *entry)
{
	const struct name_fields *fields = ks_classifier_get(names->fields, entry->stream,
							     entry->event);
	struct ks_bytes name;

	names->own_task = NULL;
	pack_tasks_if_due(names);
	if (!fields)
		return;
	apply_stated_names(names, fields, entry, false);
	if (fields->own_name && ks_field_read_extent(fields->own_name, entry, &name)) {
		names->own_task = find_task(names, fields->machine, entry->pid);
		names->own_text = intern_name(names, names->own_task, name);
	}
}

void ks_names_apply_rows(struct ks_names *names, const struct ks_matrix *matrix, uint32_t first,
			 uint32_t end)
{
	const struct ks_matrix columns = *matrix;
	struct ks_classifier *classifier = names->stating_fields;
	const struct name_fields *fields[ROW_BATCH];
	uint32_t rows[ROW_BATCH];

	pack_tasks_if_due(names);
	while (first < end) {
		uint32_t batch_end = MIN(end, first + ROW_BATCH);
		uint32_t count = 0;

		/* Without branches, since which rows state names is not predictable. */
		for (; first < batch_end; first++) {
			fields[count] = ks_classifier_get(classifier, columns.stream[first],
							  columns.event[first]);
			rows[count] = first;
			count += !!fields[count];
		}
		for (uint32_t i = 0; i < count; i++) {
			struct ks_entry entry = ks_matrix_get_entry(&columns, rows[i]);

			apply_stated_names(names, fields[i], &entry, false);
		}
	}
}

const char *ks_names_get(struct ks_names *names, uint16_t machine, int32_t pid)
{
	const struct ks_task_name *task = find_task(names, machine, pid);

	return task == names->own_task ? names->own_text : task->text;
}

struct name_visitor {
	const struct ks_names *names;
	ks_name_fn *visit;
	void *context;
};

static void visit_packed_task(void *context, uint16_t machine, int32_t pid, uint32_t text_id)
{
	const struct name_visitor *visitor = context;
	const char *text = visitor->names->texts_by_id->pdata[text_id];

	if (strcmp(text, "<...>") != 0 &&
	    !g_hash_table_contains(visitor->names->tasks,
				   GSIZE_TO_POINTER(make_task_key(machine, pid))))
		visitor->visit(visitor->context, machine, pid, text);
}

void ks_names_foreach(struct ks_names *names, ks_name_fn *visit, void *context)
{
	const struct ks_header *header = names->header;
	const struct ks_task_name *task;
	GHashTableIter iterator;

	for (uint16_t m = 0; m < (uint16_t)header->n_machines; m++) {
		for (size_t t = 0; t < header->machines[m].n_tasks; t++) {
			const struct ks_task *saved = &header->machines[m].tasks[t];

			if (!ks_pid_table_get(names->packed_texts, m, saved->pid) &&
			    !g_hash_table_contains(names->tasks,
						   GSIZE_TO_POINTER(make_task_key(m, saved->pid))))
				visit(context, m, saved->pid, saved->name);
		}
	}
	ks_pid_table_foreach(names->packed_texts, visit_packed_task,
			     &(struct name_visitor){ names, visit, context });
	g_hash_table_iter_init(&iterator, names->tasks);
	while (g_hash_table_iter_next(&iterator, NULL, (void **)&task))
		if (strcmp(task->text, "<...>") != 0)
			visit(context, get_task_machine(task), get_task_pid(task), task->text);
}
