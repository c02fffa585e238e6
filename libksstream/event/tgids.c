#include "tgids.h"
#include "classifier.h"
#include "derived.h"
#include "pid_table.h"

/* CLONE_THREAD, which has this value on every architecture. */
constexpr int64_t CLONE_THREAD_FLAG = 0x10000;

/* The kernel records the first three in this order for a new task. */
enum source_kind { NEW_TASK, FORK, FIRST_WAKEUP, EXIT, TASK_TGID, SOURCE_KIND_COUNT };

static const struct {
	const char *event, *pid_field;
	const char *value_field; /* NULL if the event can only invalidate a tgid */
} sources[SOURCE_KIND_COUNT] = {
	[NEW_TASK] = { "task/task_newtask", "pid", "clone_flags" },
	[FORK] = { "sched/sched_process_fork", "child_pid", nullptr },
	[FIRST_WAKEUP] = { "sched/sched_wakeup_new", "pid", nullptr },
	[EXIT] = { "sched/sched_process_exit", "pid", nullptr },
	[TASK_TGID] = { "ks/task_tgid", "common_pid", "tgid" },
};

struct source_fields {
	enum source_kind kind;
	uint16_t machine;
	const struct ks_field *pid, *value;
};

/* A task's state is a tgid or one of the first two values, combined with the flags. */
enum {
	TGID_IN_HEADER = 0,
	TGID_UNKNOWN = (1 << 29) - 1,
	TGID_MASK = TGID_UNKNOWN,
	WAS_FORKED = 1 << 29, /* a further sched_process_fork reuses the pid */
	HAS_EXITED = 1 << 30,
};

struct ks_tgids {
	const struct ks_header *header;
	struct ks_classifier *fields;
	struct ks_pid_table *states;
	const struct ks_pid_table *base_states; /* NULL, or those of the pids that states lacks */
	struct ks_cache cache; /* of each task's tgid plus CACHE_BIAS */
	bool has_stating_entry;
};

/* A cached value must not be 0. */
constexpr int64_t CACHE_BIAS = INT64_C(1) << 32;

static bool has_tgid_table(const struct ks_header *header)
{
	for (size_t m = 0; m < header->n_machines; m++)
		if (header->machines[m].n_tgids)
			return true;
	return false;
}

bool ks_header_states_tgids(const struct ks_header *header)
{
	for (size_t f = 0; f < header->n_formats; f++)
		for (size_t s = 0; s < SOURCE_KIND_COUNT; s++)
			if (sources[s].value_field &&
			    ks_event_matches(sources[s].event, header->formats[f].system,
					     header->formats[f].name))
				return true;
	return has_tgid_table(header);
}

static int fail_without_tgids(struct ks_error *err)
{
	return ks_fail_as(err, KS_ERROR_NO_TGIDS,
			  "the recording does not state the process (tgid) of any task");
}

int ks_header_check_tgids(const struct ks_header *header, struct ks_error *err)
{
	for (size_t m = 0; m < header->n_machines; m++)
		if (!header->machines[m].formats_complete)
			return 0;
	return ks_header_states_tgids(header) ? 0 : fail_without_tgids(err);
}

int ks_tgids_check_stated(const struct ks_tgids *tgids, struct ks_error *err)
{
	return tgids->has_stating_entry || has_tgid_table(tgids->header) ? 0 :
									   fail_without_tgids(err);
}

static void *classify_event(void *, const struct ks_event *event)
{
	for (enum source_kind kind = 0; kind < SOURCE_KIND_COUNT; kind++) {
		struct source_fields fields = { .kind = kind, .machine = event->machine };

		if (!ks_event_matches(sources[kind].event, event->system, event->name))
			continue;
		fields.pid = ks_event_find_field(event, sources[kind].pid_field);
		if (sources[kind].value_field)
			fields.value = ks_event_find_field(event, sources[kind].value_field);
		return g_memdup2(&fields, sizeof(fields));
	}
	return nullptr;
}

struct ks_tgids *ks_tgids_new(struct ks_events *events)
{
	struct ks_tgids *tgids = KS_NEW(events, struct ks_tgids, 1);

	tgids->header = ks_events_get_header(events);
	tgids->fields = ks_classifier_new(events, classify_event, nullptr);
	tgids->states = ks_pid_table_new(events);
	return tgids;
}

void ks_tgids_set_base(struct ks_tgids *tgids, const struct ks_tgids *base)
{
	tgids->base_states = base->states;
}

static uint32_t get_state(const struct ks_tgids *tgids, uint16_t machine, int32_t pid)
{
	return ks_pid_table_get(tgids->states, machine, pid) ?:
		       tgids->base_states ? ks_pid_table_get(tgids->base_states, machine, pid) :
					    0;
}

static int32_t look_up_tgid(const struct ks_tgids *tgids, uint16_t machine, int32_t pid)
{
	int32_t tgid = (int32_t)get_state(tgids, machine, pid) & TGID_MASK;

	if (pid <= 0)
		return pid ? KS_UNKNOWN_PID : 0;
	if (tgid == TGID_IN_HEADER)
		tgid = ks_machine_get_tgid(&tgids->header->machines[machine], pid);
	return tgid > 0 && tgid < TGID_UNKNOWN ? tgid : KS_UNKNOWN_PID;
}

int32_t ks_tgids_get(struct ks_tgids *tgids, uint16_t machine, int32_t pid)
{
	uint64_t key = ks_cache_make_key(machine, pid);
	void *cached = ks_cache_get(&tgids->cache, key);

	if (!cached)
		cached = ks_cache_put(
			&tgids->cache, key,
			GSIZE_TO_POINTER(look_up_tgid(tgids, machine, pid) + CACHE_BIAS));
	return (int32_t)((int64_t)GPOINTER_TO_SIZE(cached) - CACHE_BIAS);
}

static uint32_t encode_tgid(int64_t tgid)
{
	return tgid > 0 && tgid < TGID_UNKNOWN ? (uint32_t)tgid : TGID_UNKNOWN;
}

/* The state of the task pid after an entry that is about it. */
static uint32_t compute_state(struct ks_tgids *tgids, const struct source_fields *fields,
			      const struct ks_entry *entry, int32_t pid)
{
	uint32_t state = get_state(tgids, fields->machine, pid);
	int32_t parent_pid;
	int64_t value;

	if (fields->kind == EXIT)
		return state | HAS_EXITED;
	if (fields->kind == FORK)
		return (state & (WAS_FORKED | HAS_EXITED) ? TGID_UNKNOWN : state) | WAS_FORKED;
	if (fields->kind == FIRST_WAKEUP)
		return state & HAS_EXITED ? TGID_UNKNOWN : state;
	if (!ks_field_read_number(fields->value, entry, &value))
		return TGID_UNKNOWN;
	tgids->has_stating_entry = true;
	if (fields->kind == TASK_TGID)
		return encode_tgid(value);
	if (!(value & CLONE_THREAD_FLAG))
		return encode_tgid(pid);
	parent_pid = ks_entry_get_recorded_pid(tgids->header, entry);
	value = ks_tgids_get(tgids, fields->machine, parent_pid);
	if (value > 0)
		return encode_tgid(value);
	/* The header may have the thread although it lacks the parent, unless the pid is reused. */
	return state == TGID_IN_HEADER ? state : TGID_UNKNOWN;
}

int32_t ks_tgids_update(struct ks_tgids *tgids, const struct ks_entry *entry)
{
	const struct source_fields *fields = ks_classifier_get(tgids->fields, entry->stream,
							       entry->event);
	int64_t pid;

	if (!fields || !ks_field_read_number(fields->pid, entry, &pid) || pid <= 0 ||
	    pid > INT32_MAX)
		return 0;
	ks_pid_table_set(tgids->states, fields->machine, (int32_t)pid,
			 compute_state(tgids, fields, entry, (int32_t)pid));
	ks_cache_put(&tgids->cache, ks_cache_make_key(fields->machine, (int32_t)pid), nullptr);
	return (int32_t)pid;
}

uint32_t ks_tgids_find_stating_row(struct ks_tgids *tgids, const struct ks_matrix *matrix,
				   uint32_t first, uint32_t end)
{
	struct ks_classifier *fields = tgids->fields;
	const int32_t *ids = matrix->event;

	while (first < end && (ks_classifier_is_known_null(fields, ids[first]) ||
			       !ks_classifier_get(fields, matrix->stream[first], ids[first])))
		first++;
	return first;
}

bool ks_tgids_apply_rows(struct ks_tgids *tgids, const struct ks_matrix *matrix, uint32_t first,
			 uint32_t end)
{
	bool has_updated = false;

	for (uint32_t row = ks_tgids_find_stating_row(tgids, matrix, first, end); row < end;
	     row = ks_tgids_find_stating_row(tgids, matrix, row + 1, end)) {
		struct ks_entry entry = ks_matrix_get_entry(matrix, row);

		has_updated |= ks_tgids_update(tgids, &entry) != 0;
	}
	return has_updated;
}

static const struct ks_field_spec task_tgid_fields[] = { { .name = "tgid", .type = KS_S32 }, {} };

int ks_task_tgid_define(struct ks_header *header, uint16_t machine, struct ks_error *err)
{
	return ks_derived_define(header, machine, KS_EVENT_TASK_TGID, task_tgid_fields, err);
}

struct ks_entry ks_task_tgid_make(const struct ks_entry *at, struct ks_tgid task,
				  uint8_t payload[KS_TASK_TGID_SIZE])
{
	struct ks_entry entry = *at;

	ks_payload_encode_common(payload, KS_EVENT_TASK_TGID, task.pid);
	entry.pid = task.pid;
	entry.event = KS_EVENT_TASK_TGID;
	entry.visible = KS_VISIBLE_ALL & ~(KS_VISIBLE_TEXT | KS_VISIBLE_GRAPH | KS_VISIBLE_EVENT);
	entry.data = payload;
	entry.size = ks_payload_encode(payload, KS_TASK_TGID_SIZE, task_tgid_fields,
				       &(union ks_value){ task.tgid }, 1);
	return entry;
}
