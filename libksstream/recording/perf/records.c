#include "records.h"

/* Later versions add types, but no type is near these. simpleperf's start at 32768. */
constexpr uint32_t MAX_RECORD_TYPE = 127;
constexpr uint32_t SIMPLEPERF_FIRST_TYPE = 32768;

/* In the misc field of LOST_SAMPLES: a BPF filter has dropped them on purpose. */
constexpr uint16_t MISC_LOST_SAMPLES_BPF = 1 << 15;

static enum scan_result get_scan_result(int status)
{
	return status ? SCAN_FAILED : SCAN_OK;
}

static void read_comm(struct perf_data *perf, struct cursor *cursor, struct ks_bytes record,
		      struct task_record *task)
{
	struct ks_bytes name;

	task->tgid = (int32_t)ks_cursor_read_uint(cursor, 4);
	task->pid = (int32_t)ks_cursor_read_uint(cursor, 4);
	task->ts = ks_perf_parse_sample_id(&perf->attrs, record, cursor->offset + 8).ts;
	name = ks_cursor_read_bytes(cursor, MIN(ks_cursor_get_remaining(cursor), KS_COMM_SIZE - 1));
	memcpy(task->name, name.data, strnlen((const char *)name.data, name.size));
}

static void read_fork(struct cursor *cursor, struct task_record *task)
{
	task->is_fork = true;
	task->tgid = (int32_t)ks_cursor_read_uint(cursor, 4);
	ks_cursor_skip(cursor, 4);
	task->pid = (int32_t)ks_cursor_read_uint(cursor, 4);
	task->parent_pid = (int32_t)ks_cursor_read_uint(cursor, 4);
	task->ts = (int64_t)ks_cursor_read_uint(cursor, 8);
}

static int read_task(struct perf_data *perf, uint32_t type, struct cursor *cursor,
		     struct ks_bytes record)
{
	struct task_record task = {};

	if (type == PERF_RECORD_FORK)
		read_fork(cursor, &task);
	else
		read_comm(perf, cursor, record, &task);
	return cursor->failed ? 0 : ks_perf_tasks_add(&perf->tasks, &task, cursor->err);
}

static int read_lost(struct perf_data *perf, struct cursor *cursor, struct ks_bytes record)
{
	const struct attr_id *id = ks_perf_attrs_find_id(&perf->attrs,
							 ks_cursor_read_uint(cursor, 8));
	uint64_t count = ks_cursor_read_uint(cursor, 8);
	struct sample_id origin = ks_perf_parse_sample_id(&perf->attrs, record, cursor->offset);

	if (cursor->failed)
		return 0;
	if (id) {
		origin.attr = id->attr;
		origin.cpu = origin.cpu == UNKNOWN_CPU ? id->cpu : origin.cpu;
	}
	if (origin.cpu != UNKNOWN_CPU)
		return ks_perf_index_add_loss(perf->index, (uint16_t)origin.cpu,
					      origin.attr->is_backward, count, cursor->err);
	ks_perf_index_add_damage(perf->index);
	return 0;
}

/* perf closes a recording with each event's total, at time 0. It includes what LOST has counted. */
static void read_lost_total(struct perf_data *perf, struct cursor *cursor, struct ks_bytes record)
{
	bool big_endian = perf->attrs.big_endian;
	uint64_t count = ks_cursor_read_uint(cursor, 8);
	struct sample_id origin = ks_perf_parse_sample_id(&perf->attrs, record, cursor->offset);
	uint64_t **totals;

	if (cursor->failed || origin.ts || !origin.id || origin.id->cpu == UNKNOWN_CPU ||
	    ks_load(record.data + 4, 2, big_endian) & MISC_LOST_SAMPLES_BPF)
		return;
	totals = &perf->lost_totals[origin.id->attr->is_backward];
	*totals = *totals ?: g_new0(uint64_t, KS_MAX_CPUS);
	(*totals)[origin.id->cpu] += count;
}

/* The kernel writes LOST with the next sample, so a gap at the end has none. */
int ks_perf_apply_lost_totals(struct perf_data *perf, struct ks_error *err)
{
	for (size_t direction = 0; direction < G_N_ELEMENTS(perf->lost_totals); direction++)
		for (size_t cpu = 0; perf->lost_totals[direction] && cpu < KS_MAX_CPUS; cpu++) {
			const struct lane *lane = perf->index->lanes[direction][cpu];
			uint64_t marked_count = lane ? lane->lost_total : 0;
			uint64_t total = perf->lost_totals[direction][cpu];

			if (total > marked_count &&
			    ks_perf_index_add_loss(perf->index, (uint16_t)cpu, direction,
						   total - marked_count, err))
				return -1;
		}
	return 0;
}

static int read_attr(struct perf_data *perf, struct cursor *cursor)
{
	struct cursor lookahead = *cursor;
	struct ks_bytes attr, ids;

	ks_cursor_skip(&lookahead, offsetof(struct perf_event_attr, size));
	attr = ks_cursor_read_bytes(cursor, ks_cursor_read_uint(&lookahead, 4));
	ids = ks_cursor_read_bytes(cursor, ks_cursor_get_remaining(cursor));
	if (lookahead.failed || cursor->failed)
		return -1;
	return ks_perf_attrs_add(&perf->attrs, attr, ids, cursor->err);
}

static enum scope get_scope(uint64_t pid)
{
	return (int32_t)pid == -1 ? SCOPE_ALL_TASKS : SCOPE_SOME_TASKS;
}

static void read_id_index(struct perf_data *perf, struct cursor *cursor)
{
	for (uint64_t count = ks_cursor_read_uint(cursor, 8); count && !cursor->failed; count--) {
		struct attr_id *id = ks_perf_attrs_find_id(&perf->attrs,
							   ks_cursor_read_uint(cursor, 8));
		uint64_t cpu, pid;

		ks_cursor_skip(cursor, 8);
		cpu = ks_cursor_read_uint(cursor, 8);
		pid = ks_cursor_read_uint(cursor, 8);
		if (!id || cursor->failed)
			continue;
		id->cpu = cpu < KS_MAX_CPUS ? (int32_t)cpu : UNKNOWN_CPU;
		if (id->attr->is_tracepoint)
			perf->id_scope = MAX(perf->id_scope, get_scope(pid));
	}
}

enum scan_result ks_perf_apply_record(struct perf_data *perf, uint32_t type, struct ks_bytes record,
				      struct ks_error *err)
{
	struct cursor cursor = ks_cursor_open_memory(&perf->trace.file, record, "its fields", err);
	int status = 0;

	ks_cursor_skip(&cursor, RECORD_HEADER_SIZE);
	switch (type) {
	case PERF_RECORD_COMM:
	case PERF_RECORD_FORK:
		status = read_task(perf, type, &cursor, record);
		break;
	case PERF_RECORD_LOST:
		status = read_lost(perf, &cursor, record);
		break;
	case PERF_RECORD_LOST_SAMPLES:
		read_lost_total(perf, &cursor, record);
		break;
	case RECORD_ATTR:
		return get_scan_result(read_attr(perf, &cursor));
	case RECORD_FINISHED_ROUND:
		perf->index->round_count++;
		break;
	case RECORD_ID_INDEX:
		read_id_index(perf, &cursor);
		break;
	case RECORD_THREAD_MAP:
		if (ks_cursor_read_uint(&cursor, 8))
			perf->thread_map_scope = get_scope(ks_cursor_read_uint(&cursor, 8));
		break;
	case RECORD_FEATURE: {
		uint64_t feature = ks_cursor_read_uint(&cursor, 8);

		/* Tracing data has its own record, since the printk formats are read from the file.
		 */
		if (feature != FEATURE_TRACING_DATA && ks_perf_read_feature(perf, feature, &cursor))
			return SCAN_DAMAGED;
		break;
	}
	default:
		if (!type ||
		    (type > MAX_RECORD_TYPE && type - SIMPLEPERF_FIRST_TYPE > MAX_RECORD_TYPE)) {
			ks_error_set(err, "damaged: its type is %u", type);
			return SCAN_DAMAGED;
		}
		/* Of the types that perf adds, none is an event. */
		get_machine(&perf->trace)->skipped += type < RECORD_ATTR &&
						      type != PERF_RECORD_EXIT;
	}
	return cursor.failed ? SCAN_DAMAGED : get_scan_result(status);
}
