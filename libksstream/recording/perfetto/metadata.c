#include <ksstream/limits.h>

#include "formats.h"
#include "metadata.h"

enum { SYSTEM_UTSNAME = BYTES_TAG(1), SYSTEM_CPU_COUNT = VARINT_TAG(8) };
enum { UTSNAME_RELEASE = BYTES_TAG(3), UTSNAME_MACHINE = BYTES_TAG(4) };
enum { TREE_PROCESS = BYTES_TAG(1), TREE_THREAD = BYTES_TAG(2) };
enum { TASK_PID = VARINT_TAG(1), PROCESS_CMDLINE = BYTES_TAG(3) };
enum { THREAD_NAME = BYTES_TAG(2), THREAD_TGID = VARINT_TAG(3) };
enum { CONFIG_DATA_SOURCE = BYTES_TAG(2), SOURCE_CONFIG = BYTES_TAG(1) };
enum { SOURCE_FTRACE_CONFIG = BYTES_TAG(100), FTRACE_TIDS_TO_TRACE = 35 };
enum { STATS_BUFFER = BYTES_TAG(1), BUFFER_CHUNKS_OVERWRITTEN = VARINT_TAG(3) };

/* Of a task's names, that with the highest rank is saved. A switch's rank is its time. */
constexpr int64_t RANK_PROGRAM = 0;
constexpr int64_t RANK_THREAD_NAME = INT64_MAX;

struct task {
	char name[COMM_SIZE]; /* empty if unknown */
	int64_t name_rank;
	int32_t tgid; /* 0 until it is stated; KS_UNKNOWN_PID if two statements differ */
	bool is_process; /* the process tree lists it as one */
};

static void add_utsname(struct trace_metadata *metadata, struct ks_bytes utsname)
{
	g_autofree char *release = wire_copy_string(wire_find_field(utsname, UTSNAME_RELEASE).bytes,
						    MAX_NAME_SIZE);
	g_autofree char *machine = wire_copy_string(wire_find_field(utsname, UTSNAME_MACHINE).bytes,
						    MAX_NAME_SIZE);

	/* A trace has no host name, for which the kernel's default is "(none)". */
	if (*release && !metadata->uname)
		metadata->uname = g_strdup_printf("Linux (none) %s %s", release, machine);
}

/* NULL for the idle task, and for a pid that Linux cannot assign. */
static struct task *get_task(struct trace_metadata *metadata, uint64_t pid)
{
	struct task *task;

	if (!pid || pid >= KS_MAX_TASKS)
		return nullptr;
	task = ks_cache_get(&metadata->cache, pid);
	if (task)
		return task;
	if (!metadata->tasks)
		metadata->tasks = g_hash_table_new_full(nullptr, nullptr, nullptr, g_free);
	task = g_hash_table_lookup(metadata->tasks, GSIZE_TO_POINTER(pid));
	if (!task) {
		task = g_new0(struct task, 1);
		g_hash_table_insert(metadata->tasks, GSIZE_TO_POINTER(pid), task);
	}
	return ks_cache_put(&metadata->cache, pid, task);
}

static void set_name(struct task *task, struct ks_bytes name, int64_t rank)
{
	size_t size = MIN(name.size, sizeof(task->name) - 1);

	if (!size || rank < task->name_rank)
		return;
	/* The usual size, as a constant, needs no call. */
	if (size == sizeof(task->name) - 1)
		memcpy(task->name, name.data, sizeof(task->name) - 1);
	else
		memcpy(task->name, name.data, size);
	task->name[size] = '\0';
	task->name_rank = rank;
}

void ks_pftrace_metadata_add_comm(struct trace_metadata *metadata, uint64_t pid,
				  struct ks_bytes comm, int64_t ts)
{
	struct task *task = get_task(metadata, pid);

	if (task)
		set_name(task, comm, MAX(ts, RANK_PROGRAM + 1));
}

/* The tree has no exact times, so a pid that is reused by another process gets no tgid. */
static void set_tgid(struct task *task, int32_t tgid)
{
	task->tgid = task->tgid && task->tgid != tgid ? KS_UNKNOWN_PID : tgid;
}

/* The kernel names a task after its program's base name. Those of kernel threads contain "/". */
static void add_process(struct trace_metadata *metadata, struct ks_bytes process)
{
	uint64_t pid = wire_find_field(process, TASK_PID).value;
	g_autofree char *program = wire_copy_string(wire_find_field(process, PROCESS_CMDLINE).bytes,
						    PATH_MAX);
	const char *name = *program == '/' ? strrchr(program, '/') + 1 : program;
	struct task *task = get_task(metadata, pid);

	if (task) {
		task->is_process = true;
		set_tgid(task, (int32_t)pid);
		set_name(task, ks_bytes_from_string(name), RANK_PROGRAM);
	}
}

static void add_thread(struct trace_metadata *metadata, struct ks_bytes thread)
{
	struct task *task = get_task(metadata, wire_find_field(thread, TASK_PID).value);
	uint64_t tgid = wire_find_field(thread, THREAD_TGID).value;

	if (task && tgid && tgid < KS_MAX_TASKS)
		set_tgid(task, (int32_t)tgid);
	if (task)
		set_name(task, wire_find_field(thread, THREAD_NAME).bytes, RANK_THREAD_NAME);
}

static bool has_thread_filter(struct ks_bytes data_source)
{
	struct ks_bytes config = wire_find_field(data_source, SOURCE_CONFIG).bytes;
	struct ks_bytes ftrace = wire_find_field(config, SOURCE_FTRACE_CONFIG).bytes;

	return wire_find_field(ftrace, VARINT_TAG(FTRACE_TIDS_TO_TRACE)).tag ||
	       wire_find_field(ftrace, BYTES_TAG(FTRACE_TIDS_TO_TRACE)).bytes.size;
}

int ks_pftrace_metadata_add(struct trace_metadata *metadata, const struct wire_field *data,
			    struct ks_error *err)
{
	struct wire wire = wire_open(data->bytes);
	struct wire_field field;

	while (wire_read_field(&wire, &field)) {
		if (data->tag == PACKET_SYSTEM_INFO && field.tag == SYSTEM_UTSNAME)
			add_utsname(metadata, field.bytes);
		else if (data->tag == PACKET_SYSTEM_INFO && field.tag == SYSTEM_CPU_COUNT)
			metadata->cpu_count = (uint32_t)MIN(field.value, KS_MAX_CPUS);
		else if (data->tag == PACKET_PROCESS_TREE && field.tag == TREE_PROCESS)
			add_process(metadata, field.bytes);
		else if (data->tag == PACKET_PROCESS_TREE && field.tag == TREE_THREAD)
			add_thread(metadata, field.bytes);
		else if (data->tag == PACKET_TRACE_CONFIG && field.tag == CONFIG_DATA_SOURCE)
			metadata->has_thread_filter |= has_thread_filter(field.bytes);
		else if (data->tag == PACKET_TRACE_STATS && field.tag == STATS_BUFFER)
			metadata->has_overwritten_chunks |=
				wire_find_field(field.bytes, BUFFER_CHUNKS_OVERWRITTEN).value != 0;
	}
	return wire.is_malformed ? ks_fail(err, "malformed field") : 0;
}

void ks_pftrace_metadata_describe(const struct trace_metadata *metadata, bool is_export,
				  struct ks_machine *machine)
{
	GHashTableIter iterator;
	void *pid, *value;

	machine->uname = g_strdup(metadata->uname);
	machine->cpu_count = metadata->cpu_count;
	if (!metadata->tasks)
		return;
	g_hash_table_iter_init(&iterator, metadata->tasks);
	while (g_hash_table_iter_next(&iterator, &pid, &value)) {
		const struct task *task = value;

		if (*task->name)
			*KS_APPEND(machine->tasks, machine->n_tasks) =
				(struct ks_task){ GPOINTER_TO_INT(pid), g_strdup(task->name) };
		/* ks-export makes a thread its own process if its tgid is unknown. */
		if (task->tgid > 0 &&
		    (!is_export || task->is_process || task->tgid != GPOINTER_TO_INT(pid)))
			*KS_APPEND(machine->tgids, machine->n_tgids) =
				(struct ks_tgid){ GPOINTER_TO_INT(pid), task->tgid };
	}
	ks_machine_sort_tasks(machine);
}

void ks_pftrace_metadata_release(struct trace_metadata *metadata)
{
	g_clear_pointer(&metadata->tasks, g_hash_table_destroy);
	g_clear_pointer(&metadata->uname, g_free);
}
