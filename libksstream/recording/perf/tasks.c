#include <ksstream/limits.h>

#include "event/derived.h"
#include "event/tgids.h"
#include "stream/search.h"
#include "tasks.h"

void ks_perf_tasks_release(struct task_table *tasks)
{
	g_free(tasks->records);
	g_clear_pointer(&tasks->global_pids, g_hash_table_destroy);
	ks_matrix_release(&tasks->output);
}

int ks_perf_tasks_add(struct task_table *tasks, const struct task_record *record,
		      struct ks_error *err)
{
	if (tasks->n_records == KS_MAX_TASKS)
		return ks_fail(err, "more than the limit of %d forks and task names", KS_MAX_TASKS);
	*KS_APPEND(tasks->records, tasks->n_records) = *record;
	return 0;
}

void ks_perf_tasks_map_pid(struct task_table *tasks, int32_t pid, int32_t global_pid)
{
	if (!tasks->global_pids)
		tasks->global_pids = g_hash_table_new(nullptr, nullptr);
	if (pid < KS_MAX_TASKS)
		g_hash_table_insert(tasks->global_pids, GINT_TO_POINTER(pid),
				    GINT_TO_POINTER(global_pid));
}

/* The pid that payloads use, or 0 if no sample shows it. */
static int32_t get_global_pid(const struct task_table *tasks, int32_t pid)
{
	if (!tasks->global_pids)
		return pid;
	return GPOINTER_TO_INT(g_hash_table_lookup(tasks->global_pids, GINT_TO_POINTER(pid)));
}

static int compare_times(const void *a, const void *b, void *)
{
	int64_t left = ((const struct task_record *)a)->ts;
	int64_t right = ((const struct task_record *)b)->ts;

	return (left > right) - (left < right);
}

/* Names the forks, and clears the name of each record that changes nothing. */
static void resolve_names(struct task_table *tasks)
{
	g_autoptr(GHashTable) names = g_hash_table_new(nullptr, nullptr);

	for (size_t i = 0; i < tasks->n_records; i++) {
		struct task_record *record = &tasks->records[i];
		const char *name = g_hash_table_lookup(names, GINT_TO_POINTER(record->pid));
		const char *inherited = g_hash_table_lookup(names,
							    GINT_TO_POINTER(record->parent_pid));

		/* perf synthesises a FORK and then a COMM for each existing task. */
		if (record->is_fork && record->ts && inherited)
			memcpy(record->name, inherited, sizeof(record->name));
		if (name && !strcmp(name, record->name))
			*record->name = '\0';
		else if (*record->name)
			g_hash_table_insert(names, GINT_TO_POINTER(record->pid), record->name);
	}
}

int ks_perf_tasks_finish(struct task_table *tasks, struct ks_header *header, struct ks_error *err)
{
	struct ks_machine *machine = &header->machines[0];
	g_autoptr(GHashTable) named_pids = g_hash_table_new(nullptr, nullptr);
	g_autoptr(GHashTable) grouped_pids = g_hash_table_new(nullptr, nullptr);
	bool has_reused_pid = false;
	size_t rename_count = 0;

	g_qsort_with_data(tasks->records, (int)tasks->n_records, sizeof(*tasks->records),
			  compare_times, nullptr);
	resolve_names(tasks);
	for (size_t i = 0; i < tasks->n_records; i++) {
		struct task_record record = tasks->records[i];

		record.pid = get_global_pid(tasks, record.pid);
		record.tgid = get_global_pid(tasks, record.tgid);
		if (record.pid <= 0)
			continue;
		if (!g_hash_table_add(grouped_pids, GINT_TO_POINTER(record.pid)))
			record.reuses_pid = record.is_fork && record.ts;
		else if (record.tgid > 0)
			*KS_APPEND(machine->tgids,
				   machine->n_tgids) = (struct ks_tgid){ record.pid, record.tgid };
		if (*record.name && g_hash_table_add(named_pids, GINT_TO_POINTER(record.pid))) {
			*KS_APPEND(machine->tasks, machine->n_tasks) =
				(struct ks_task){ record.pid, g_strdup(record.name) };
			*record.name = '\0';
		}
		has_reused_pid |= record.reuses_pid;
		if (*record.name || record.reuses_pid)
			tasks->records[rename_count++] = record;
	}
	tasks->n_records = rename_count;
	ks_machine_sort_tasks(machine);
	return has_reused_pid ? ks_task_tgid_define(header, 0, err) : 0;
}

static void append_rename(struct ks_matrix *output, const struct task_record *record,
			  struct ks_entry entry)
{
	uint8_t payload[KS_COMMON_SIZE + KS_COMM_SIZE];

	ks_payload_encode_common(payload, KS_EVENT_TASK_NAME, record->pid);
	memcpy(payload + KS_COMMON_SIZE, record->name, KS_COMM_SIZE);
	entry.pid = record->pid;
	entry.event = KS_EVENT_TASK_NAME;
	entry.visible = KS_VISIBLE_ALL & ~(KS_VISIBLE_TEXT | KS_VISIBLE_GRAPH | KS_VISIBLE_EVENT);
	entry.data = payload;
	entry.size = KS_COMMON_SIZE + (uint32_t)strlen(record->name) + 1;
	ks_matrix_append(output, &entry);
}

static void append_tgid(struct ks_matrix *output, const struct task_record *record,
			struct ks_entry entry)
{
	uint8_t payload[KS_TASK_TGID_SIZE];

	entry = ks_task_tgid_make(
		&entry,
		(struct ks_tgid){ record->pid, record->tgid > 0 ? record->tgid : KS_UNKNOWN_PID },
		payload);
	ks_matrix_append(output, &entry);
}

struct ks_matrix *ks_perf_tasks_insert_renames(struct task_table *tasks, struct ks_matrix *matrix)
{
	uint32_t copied_count = 0;

	tasks->output.count = 0;
	/* Renames past the size limit of a matrix are inserted into the next one. */
	for (; tasks->next_rename < tasks->n_records && tasks->output.count < KS_MAX_MATRIX / 2;
	     tasks->next_rename++) {
		const struct task_record *record = &tasks->records[tasks->next_rename];
		uint32_t row;

		if (record->ts > matrix->ts[matrix->count - 1])
			break;
		row = (uint32_t)KS_PARTITION_POINT(i, matrix->count, matrix->ts[i] < record->ts);
		ks_matrix_append_range(&tasks->output, matrix, copied_count, row);
		if (record->reuses_pid)
			append_tgid(&tasks->output, record, ks_matrix_get_entry(matrix, row));
		if (*record->name)
			append_rename(&tasks->output, record, ks_matrix_get_entry(matrix, row));
		copied_count = row;
	}
	if (!tasks->output.count)
		return matrix;
	ks_matrix_append_range(&tasks->output, matrix, copied_count, matrix->count);
	return &tasks->output;
}
