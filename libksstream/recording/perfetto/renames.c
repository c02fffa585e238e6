#include "renames.h"
#include "formats.h"

/* Offsets in the payload that compact_switch_fields describes. */
enum { PREV_COMM_OFFSET = KS_COMMON_SIZE, NEXT_PID_OFFSET = 56 };

struct pending_renames {
	int32_t event_id;
	struct ks_field pid, name; /* without their strings */
	GHashTable *names; /* by pid: the new names of tasks that have not switched since */
};

static int32_t find_rename_id(const struct ks_header *header)
{
	for (size_t i = 0; i < header->n_formats; i++)
		if (!strcmp(header->formats[i].name, "task_rename"))
			return header->formats[i].id;
	return 0;
}

struct pending_renames *ks_pftrace_renames_new(const struct ks_header *header)
{
	int32_t id = find_rename_id(header);
	struct pending_renames *renames = nullptr;
	const struct ks_field *pid, *name;
	struct ks_events *events;

	if (!id || !ks_header_find_format(header, 0, ID_COMPACT_SWITCH))
		return nullptr;
	events = ks_events_new(header);
	pid = ks_event_find_field(ks_events_get(events, 0, id), "pid");
	name = ks_event_find_field(ks_events_get(events, 0, id), "newcomm");
	if (pid && name && name->kind == KS_FIELD_STRING) {
		renames = g_new(struct pending_renames, 1);
		*renames = (struct pending_renames){
			id, *pid, *name, g_hash_table_new_full(nullptr, nullptr, nullptr, g_free)
		};
	}
	ks_events_free(events);
	return renames;
}

void ks_pftrace_renames_free(struct pending_renames *renames)
{
	if (renames)
		g_hash_table_destroy(renames->names);
	g_free(renames);
}

static void add_rename(struct pending_renames *renames, const struct ks_entry *entry)
{
	struct ks_bytes name;
	int64_t pid;

	if (ks_field_read_number(&renames->pid, entry, &pid) && pid > 0 && pid < KS_MAX_TASKS &&
	    ks_field_read_bytes(&renames->name, entry, &name))
		g_hash_table_insert(renames->names, GSIZE_TO_POINTER(pid),
				    memcpy(g_malloc0(COMM_SIZE), name.data,
					   MIN(name.size, COMM_SIZE)));
}

static void apply_switch(struct pending_renames *renames, int32_t prev_pid, uint8_t *payload)
{
	const uint8_t *name = g_hash_table_lookup(renames->names, GINT_TO_POINTER(prev_pid));
	int32_t next_pid = (int32_t)ks_load(payload + NEXT_PID_OFFSET, sizeof(int32_t), false);

	if (name) {
		memcpy(payload + PREV_COMM_OFFSET, name, COMM_SIZE);
		g_hash_table_remove(renames->names, GINT_TO_POINTER(prev_pid));
	}
	g_hash_table_remove(renames->names, GINT_TO_POINTER(next_pid));
}

void ks_pftrace_renames_apply(struct pending_renames *renames, struct ks_matrix *matrix)
{
	bool is_pending = g_hash_table_size(renames->names);

	for (uint32_t i = 0; i < matrix->count; i++) {
		if (matrix->event[i] == renames->event_id) {
			struct ks_entry entry = ks_matrix_get_entry(matrix, i);

			add_rename(renames, &entry);
			is_pending = true;
		} else if (is_pending && matrix->event[i] == ID_COMPACT_SWITCH) {
			apply_switch(renames, matrix->pid[i], matrix->data + matrix->offset[i]);
			is_pending = g_hash_table_size(renames->names);
		}
	}
}
