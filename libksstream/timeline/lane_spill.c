/*
 * Keeps memory flat while tasks come and go. The lanes of tasks that are inactive, and that the
 * picture is unlikely to need, move to a temporary file. A lookup restores them, so the result
 * does not depend on what was spilled.
 */
#include "builder.h"
#include "event/pid_table.h"
#include "event/pool.h"
#include "stream/file.h"

/* The least number of new task lanes between two spills. */
constexpr unsigned int MIN_SPILL_INTERVAL = 1024;
constexpr unsigned int FLUSH_SIZE = 256 << 10;

/*
 * A task's lane and its sublanes follow, each with its rows if it has any, and then its boxes.
 * A position is 1 plus the offset in units of alignof(struct record), or 0 for none.
 */
struct record {
	alignas(8) uint32_t previous_position; /* of the pid's previous record */
	uint32_t life;
	uint32_t max_life; /* of this and the previous records */
	uint32_t size; /* of what follows */
};

struct lane_spill {
	struct ks_spill file;
	struct ks_pid_table *positions; /* of each pid's latest record */
	GByteArray *buffer; /* records that are still to be written */
	unsigned int next_task_count; /* the length of timeline.tasks at the next spill */
	int64_t last_ts; /* of the last spill */
	bool has_failed;
	struct ks_error error;
};

static void release_spill(void *data)
{
	struct lane_spill *spill = data;

	ks_spill_release(&spill->file);
	g_byte_array_unref(spill->buffer);
	g_free(spill);
}

void ks_builder_init_spill(struct builder *builder)
{
	builder->spill = g_new(struct lane_spill, 1);
	*builder->spill = (struct lane_spill){ .positions = ks_pid_table_new(builder->events),
					       .buffer = g_byte_array_new(),
					       .next_task_count = MIN_SPILL_INTERVAL,
					       .last_ts = INT64_MIN };
	ks_events_own(builder->events, builder->spill, release_spill);
}

int ks_builder_check_spill(const struct builder *builder, struct ks_error *err)
{
	if (!builder->spill->has_failed)
		return 0;
	*err = builder->spill->error;
	return -1;
}

static off_t get_offset(uint32_t position)
{
	return (off_t)(position - 1) * (off_t)alignof(struct record);
}

static bool read_bytes(struct lane_spill *spill, off_t offset, void *to, size_t size)
{
	if (offset >= spill->file.size && !spill->has_failed)
		memcpy(to, spill->buffer->data + (offset - spill->file.size), size);
	else if (!spill->has_failed)
		spill->has_failed = ks_spill_read(&spill->file, offset, to, size, &spill->error);
	return !spill->has_failed;
}

/* Reads the latest record of a pid, without its lanes. False if there is none. */
static bool read_latest_record(struct lane_spill *spill, uint16_t machine, int32_t pid,
			       struct record *record)
{
	uint32_t position = ks_pid_table_get(spill->positions, machine, pid);

	return position && read_bytes(spill, get_offset(position), record, sizeof(*record));
}

bool ks_builder_find_spilled_pid(struct builder *builder, uint16_t machine, int32_t pid,
				 uint32_t *life)
{
	struct record record;

	if (!read_latest_record(builder->spill, machine, pid, &record))
		return false;
	*life = record.life;
	return true;
}

static void *copy_bytes(const uint8_t **cursor, size_t size)
{
	*cursor += size;
	return g_memdup2(*cursor - size, size);
}

/* owner is NULL for the task's own lane. */
static struct ks_timeline_lane *read_lane(const uint8_t **cursor, struct ks_timeline_lane *owner)
{
	struct ks_timeline_lane *lane = copy_bytes(cursor, sizeof(*lane));
	struct ks_track *tracks[MAX_LANE_TRACKS];

	lane->owner = owner = owner ?: lane;
	if (lane->longest_wait.task)
		lane->longest_wait.task = owner;
	if (lane->rows)
		lane->rows = copy_bytes(cursor, sizeof(*lane->rows));
	for (size_t t = 0, count = ks_timeline_lane_list_tracks(lane, tracks); t < count; t++) {
		size_t box_count = tracks[t]->box_count;

		tracks[t]->boxes = nullptr;
		tracks[t]->box_count = 0;
		for (size_t b = 0; b < box_count; b++, *cursor += sizeof(struct ks_box)) {
			struct ks_box *box = KS_APPEND(tracks[t]->boxes, tracks[t]->box_count);

			memcpy(box, *cursor, sizeof(*box));
			box->longest.task = owner;
		}
	}
	return lane;
}

static struct ks_timeline_lane *read_task(struct builder *builder, off_t offset, size_t size)
{
	g_autoptr(GByteArray) bytes = g_byte_array_set_size(g_byte_array_new(), (guint)size);
	const uint8_t *cursor = bytes->data;
	struct ks_timeline_lane *task;

	if (!read_bytes(builder->spill, offset, bytes->data, size))
		return nullptr;
	task = read_lane(&cursor, nullptr);
	task->is_restored = true;
	ks_builder_insert_lane(builder, task);
	while (cursor < bytes->data + size)
		ks_builder_insert_lane(builder, read_lane(&cursor, task));
	builder->spilled_candidate_count -= ks_builder_is_candidate(builder, task);
	return task;
}

struct ks_timeline_lane *ks_builder_restore_task(struct builder *builder,
						 const struct ks_timeline_lane *key)
{
	struct lane_spill *spill = builder->spill;
	uint32_t position = ks_pid_table_get(spill->positions, key->machine, key->id);
	struct record record;

	while (position && read_bytes(spill, get_offset(position), &record, sizeof(record)) &&
	       record.max_life >= key->life) {
		if (record.life == key->life)
			return read_task(builder, get_offset(position) + (off_t)sizeof(record),
					 record.size);
		position = record.previous_position;
	}
	return nullptr;
}

static void append_bytes(GByteArray *buffer, const void *data, size_t size)
{
	g_byte_array_append(buffer, data, (guint)size);
}

static void append_lane(GByteArray *buffer, struct ks_timeline_lane *lane)
{
	struct ks_track *tracks[MAX_LANE_TRACKS];

	append_bytes(buffer, lane, sizeof(*lane));
	if (lane->rows)
		append_bytes(buffer, lane->rows, sizeof(*lane->rows));
	for (size_t t = 0, count = ks_timeline_lane_list_tracks(lane, tracks); t < count; t++)
		append_bytes(buffer, tracks[t]->boxes,
			     tracks[t]->box_count * sizeof(struct ks_box));
}

static void flush_buffer(struct lane_spill *spill)
{
	if (spill->buffer->len && !spill->has_failed)
		spill->has_failed = ks_spill_append(&spill->file, spill->buffer->data,
						    spill->buffer->len, &spill->error);
	g_byte_array_set_size(spill->buffer, 0);
}

/* The task's first sublane, or NULL. */
static struct ks_timeline_lane *find_sublane(GTree *lanes, const struct ks_timeline_lane *task)
{
	GTreeNode *node = g_tree_upper_bound(lanes, task);
	struct ks_timeline_lane *next = node ? g_tree_node_value(node) : nullptr;

	return next && next->owner == task ? next : nullptr;
}

/* Frees the task's lanes. */
static void spill_task(struct builder *builder, struct ks_timeline_lane *task)
{
	struct lane_spill *spill = builder->spill;
	GByteArray *buffer = spill->buffer;
	size_t start = buffer->len;
	size_t position = ((size_t)spill->file.size + start) / alignof(struct record) + 1;
	struct record record = { ks_pid_table_get(spill->positions, task->machine, task->id),
				 task->life, .max_life = task->life };
	struct ks_timeline_lane *sublane;
	struct record previous;

	if (position > UINT32_MAX && !spill->has_failed)
		spill->has_failed = ks_fail(&spill->error, KS_TEMPORARY_NAME
					    ": the lanes of tasks exceed the limit of 32 GiB");
	if (read_latest_record(spill, task->machine, task->id, &previous))
		record.max_life = MAX(record.max_life, previous.max_life);
	append_bytes(buffer, &record, sizeof(record));
	append_lane(buffer, task);
	while ((sublane = find_sublane(builder->lanes, task))) {
		append_lane(buffer, sublane);
		g_tree_remove(builder->lanes, sublane);
	}
	record.size = (uint32_t)(buffer->len - start - sizeof(record));
	memcpy(buffer->data + start, &record, sizeof(record));
	ks_pid_table_set(spill->positions, task->machine, task->id, (uint32_t)position);
	builder->spilled_candidate_count += ks_builder_is_candidate(builder, task);
	g_tree_remove(builder->lanes, task);
	if (buffer->len >= FLUSH_SIZE)
		flush_buffer(spill);
}

/* Pointers between lanes are not spilled, so both ends stay. */
static gboolean keep_linked_tasks(void *, void *value, void *)
{
	struct ks_timeline_lane *lane = value;
	struct ks_track *tracks[MAX_LANE_TRACKS];

	for (size_t t = 0, count = ks_timeline_lane_list_tracks(lane, tracks); t < count; t++) {
		for (size_t b = 0; b < tracks[t]->box_count; b++) {
			const struct ks_box_interval *interval = &tracks[t]->boxes[b].longest;

			if (interval->task && interval->task != lane->owner)
				interval->task->is_kept = true;
			if (interval->kind == KS_BOX_BLOCKED)
				lane->is_kept = interval->waker->is_kept = true;
		}
	}
	return FALSE;
}

/* Ranks and busy times only rise, so a task below these gains no lane or colour while spilled. */
static void keep_top_tasks(struct builder *builder)
{
	GPtrArray *tasks = builder->timeline.tasks;
	unsigned int candidate_count = 0;

	g_ptr_array_sort(tasks, ks_timeline_compare_busy_times);
	for (guint t = 0; t < tasks->len; t++)
		((struct ks_timeline_lane *)tasks->pdata[t])->is_kept = t < KS_BUSIEST_TASK_COUNT;
	g_ptr_array_sort(tasks, ks_builder_compare_ranks);
	for (guint t = 0; t < tasks->len && candidate_count < builder->max_task_count; t++) {
		struct ks_timeline_lane *task = tasks->pdata[t];

		if (ks_builder_is_candidate(builder, task)) {
			task->is_kept = true;
			candidate_count++;
		}
	}
}

void ks_builder_spill_lanes(struct builder *builder, int64_t ts)
{
	struct lane_spill *spill = builder->spill;
	GPtrArray *tasks = builder->timeline.tasks;
	guint kept_count = 0;

	if (tasks->len < spill->next_task_count)
		return;
	keep_top_tasks(builder);
	g_tree_foreach(builder->lanes, keep_linked_tasks, nullptr);
	for (guint t = 0; t < tasks->len; t++) {
		struct ks_timeline_lane *task = tasks->pdata[t];

		if (task->is_kept || task->is_restored || !task->comm ||
		    task->comm_ts > spill->last_ts)
			tasks->pdata[kept_count++] = task;
		else
			spill_task(builder, task);
	}
	g_ptr_array_set_size(tasks, (gint)kept_count);
	builder->caches[true] = builder->sublane_cache = (struct ks_cache){};
	spill->next_task_count = kept_count + MAX(MIN_SPILL_INTERVAL, kept_count / 4);
	spill->last_ts = ts;
}
