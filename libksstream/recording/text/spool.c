/*
 * ks_cpu_merge orders ties by CPU, but the file's order is the true one within a rounded time. So
 * the spool adds to each time its rank among equal ones, and removes that after the merge.
 */
#include <inttypes.h>

#include "recording/cpu_merge.h"
#include "spool.h"
#include "stream/file.h"

constexpr size_t BLOCK_SIZE = 16 << 10;
constexpr size_t MAX_LANES = KS_MAX_CPUS;

/* Precedes each payload. Event 0 is a gap, whose ts is the count of lost events. */
struct [[gnu::packed]] record {
	int64_t ts;
	int32_t pid;
	uint16_t event;
	uint16_t size;
};

struct block {
	off_t offset;
	size_t size;
};

/* One CPU of one buffer. */
struct lane {
	int64_t resolution; /* of its stream */
	uint16_t cpu;
	struct ks_time_range span;
	int64_t last_ts, last_rank;
	uint64_t global_gap_count; /* of those that it has recorded */
	struct block *blocks;
	size_t block_count, next_block;
	GString *tail; /* the records after the last block */
};

struct buffer {
	char *name;
	int64_t resolution; /* as in struct text_columns; -1 before the first event */
	GHashTable *lanes; /* by CPU */
	bool is_selected;
};

struct text_spool {
	struct ks_recording *recording;
	struct ks_spill file;
	GPtrArray *buffers; /* the top buffer first */
	GHashTable *buffers_by_name;
	size_t lane_count;
	uint64_t global_gap_count;
	int64_t last_ts, last_rank;

	GPtrArray *merged_lanes; /* by stream, then CPU */
	int64_t common_resolution; /* of all streams; 0 if they differ */
	GString *block;
	struct ks_cpu_merge *merge;
};

static void free_lane(void *data)
{
	struct lane *lane = data;

	g_string_free(lane->tail, TRUE);
	g_free(lane->blocks);
	g_free(lane);
}

static void free_buffer(void *data)
{
	struct buffer *buffer = data;

	g_hash_table_destroy(buffer->lanes);
	g_free(buffer->name);
	g_free(buffer);
}

static struct buffer *add_buffer(struct text_spool *spool, const char *name)
{
	struct buffer *buffer = g_new(struct buffer, 1);

	*buffer = (struct buffer){
		.name = g_strdup(name),
		.resolution = -1,
		.lanes = g_hash_table_new_full(nullptr, nullptr, nullptr, free_lane),
	};
	g_ptr_array_add(spool->buffers, buffer);
	g_hash_table_insert(spool->buffers_by_name, buffer->name, buffer);
	return buffer;
}

struct text_spool *ks_text_spool_new(struct ks_recording *recording)
{
	struct text_spool *spool = g_new(struct text_spool, 1);

	*spool = (struct text_spool){
		.recording = recording,
		.buffers = g_ptr_array_new_with_free_func(free_buffer),
		.buffers_by_name = g_hash_table_new(g_str_hash, g_str_equal),
		.last_ts = -1,
		.merged_lanes = g_ptr_array_new(),
		.block = g_string_new(nullptr),
	};
	add_buffer(spool, "");
	return spool;
}

void ks_text_spool_free(struct text_spool *spool)
{
	ks_cpu_merge_free(spool->merge);
	g_string_free(spool->block, TRUE);
	g_ptr_array_unref(spool->merged_lanes);
	g_hash_table_destroy(spool->buffers_by_name);
	g_ptr_array_unref(spool->buffers);
	ks_spill_release(&spool->file);
	g_free(spool);
}

static struct buffer *get_buffer(struct text_spool *spool, struct ks_bytes name,
				 struct ks_error *err)
{
	g_autofree char *key = nullptr;
	struct buffer *buffer;

	if (!name.size)
		return spool->buffers->pdata[0];
	key = g_strndup((const char *)name.data, name.size);
	buffer = g_hash_table_lookup(spool->buffers_by_name, key);
	if (buffer)
		return buffer;
	/* With several inputs, the label is a file's name, and pids mean nothing across files. */
	if (strpbrk(key, "./ ")) {
		ks_error_set(err, "the label '%s' names a file, so the text merges recordings",
			     key);
		return nullptr;
	}
	return add_buffer(spool, key);
}

static struct lane *get_lane(struct text_spool *spool, struct buffer *buffer, uint32_t cpu,
			     struct ks_error *err)
{
	struct lane *lane = g_hash_table_lookup(buffer->lanes, GUINT_TO_POINTER(cpu));

	if (lane)
		return lane;
	if (cpu >= KS_MAX_CPUS || spool->lane_count == MAX_LANES) {
		ks_error_set(err, "CPU %u exceeds the limit of %zu CPUs over all buffers", cpu,
			     MAX_LANES);
		return nullptr;
	}
	lane = g_new(struct lane, 1);
	*lane = (struct lane){ .cpu = (uint16_t)cpu,
			       .span = KS_TIME_RANGE_EMPTY,
			       .last_ts = -1,
			       .tail = g_string_new(nullptr) };
	g_hash_table_insert(buffer->lanes, GUINT_TO_POINTER(cpu), lane);
	spool->lane_count++;
	return lane;
}

static int append_record(struct text_spool *spool, struct lane *lane, const struct record *record,
			 const uint8_t *payload, struct ks_error *err)
{
	GString *tail = lane->tail;
	size_t size = sizeof(*record) + record->size;

	if (tail->len && tail->len + size >= BLOCK_SIZE) {
		*KS_APPEND(lane->blocks, lane->block_count) = (struct block){ spool->file.size,
									      tail->len };
		if (ks_spill_append(&spool->file, tail->str, tail->len, err))
			return -1;
		tail->len = 0;
	}
	g_string_set_size(tail, tail->len + size);
	memcpy(mempcpy(tail->str + tail->len - size, record, sizeof(*record)), payload,
	       record->size);
	return 0;
}

static int append_gap(struct text_spool *spool, struct lane *lane, int64_t lost_count,
		      struct ks_error *err)
{
	return append_record(spool, lane, &(struct record){ .ts = lost_count }, (uint8_t[1]){},
			     err);
}

static int append_global_gaps(struct text_spool *spool, struct lane *lane, struct ks_error *err)
{
	if (lane->global_gap_count == spool->global_gap_count)
		return 0;
	lane->global_gap_count = spool->global_gap_count;
	return append_gap(spool, lane, -1, err);
}

static int64_t get_tie_rank(struct text_spool *spool, struct lane *lane, int64_t ts,
			    int64_t resolution)
{
	int64_t rank = ts == spool->last_ts ? spool->last_rank + 1 : 0;

	/* A line of another CPU with another time may lie between two ties of this one. */
	if (ts == lane->last_ts)
		rank = MAX(rank, lane->last_rank);
	rank = resolution > 1 && ts <= INT64_MAX - resolution ? MIN(rank, resolution - 1) : 0;
	spool->last_ts = lane->last_ts = ts;
	spool->last_rank = lane->last_rank = rank;
	return rank;
}

int ks_text_spool_add_event(struct text_spool *spool, const struct text_columns *columns,
			    const struct ks_entry *entry, struct ks_error *err)
{
	struct buffer *buffer = get_buffer(spool, columns->buffer, err);
	struct lane *lane = buffer ? get_lane(spool, buffer, columns->cpu, err) : nullptr;
	struct record record = { columns->ts, columns->pid, (uint16_t)entry->event,
				 (uint16_t)entry->size };

	if (!lane || append_global_gaps(spool, lane, err))
		return -1;
	if (buffer->resolution >= 0 && buffer->resolution != columns->resolution) {
		ks_error_set(err, "the timestamp has another number of decimals than earlier ones");
		return 0;
	}
	buffer->resolution = columns->resolution;
	if (ks_time_range_is_empty(lane->span))
		lane->span.first = columns->ts;
	lane->span.last = MAX(lane->span.last, columns->ts);
	record.ts += get_tie_rank(spool, lane, columns->ts, columns->resolution);
	return append_record(spool, lane, &record, entry->data, err) ?: 1;
}

int ks_text_spool_add_gap(struct text_spool *spool, struct ks_bytes buffer_name, uint32_t cpu,
			  int64_t lost_count, struct ks_error *err)
{
	struct buffer *buffer = get_buffer(spool, buffer_name, err);
	struct lane *lane = buffer ? get_lane(spool, buffer, cpu, err) : nullptr;

	return lane ? append_gap(spool, lane, lost_count, err) : -1;
}

void ks_text_spool_add_global_gap(struct text_spool *spool)
{
	spool->global_gap_count++;
}

static int read_batch(void *context, uint32_t index, struct ks_batch *batch, struct ks_error *err)
{
	struct text_spool *spool = context;
	struct lane *lane = spool->merged_lanes->pdata[index];
	struct ks_bytes records = { (const uint8_t *)lane->tail->str, lane->tail->len };

	if (lane->next_block > lane->block_count)
		return 0;
	if (lane->next_block < lane->block_count) {
		const struct block *block = &lane->blocks[lane->next_block];

		g_string_set_size(spool->block, block->size);
		if (ks_spill_read(&spool->file, block->offset, spool->block->str, block->size, err))
			return -1;
		records = (struct ks_bytes){ (const uint8_t *)spool->block->str, block->size };
		spool->recording->bytes_read += block->size;
	}
	lane->next_block++;
	while (records.size) {
		struct record record;

		memcpy(&record, take_bytes(&records, sizeof(record)).data, sizeof(record));
		/* A rank could move an event past one of a buffer with finer times. */
		if (record.event && !spool->common_resolution && lane->resolution)
			record.ts -= record.ts % lane->resolution;
		if (!record.event)
			ks_batch_add_gap(batch, batch->events.count, record.ts);
		else
			ks_matrix_append(&batch->events,
					 &(struct ks_entry){ .ts = record.ts,
							     .data = records.data,
							     .size = record.size,
							     .pid = record.pid,
							     .event = record.event });
		skip_bytes(&records, record.size);
	}
	return 1;
}

static int select_buffers(struct text_spool *spool, const struct ks_recording_options *options,
			  struct ks_error *err)
{
	g_autoptr(GString) names = g_string_new("top");

	for (guint i = 0; i < spool->buffers->len; i++) {
		struct buffer *buffer = spool->buffers->pdata[i];

		buffer->is_selected = !options->n_buffers;
		if (i)
			g_string_append_printf(names, ", %s", buffer->name);
	}
	for (size_t i = 0; i < options->n_buffers; i++) {
		const char *name = options->buffers[i];
		struct buffer *buffer = g_hash_table_lookup(spool->buffers_by_name, name);

		if (!buffer && strcmp(name, "top") != 0)
			return ks_fail(err, "there is no buffer '%s'; it has %s", name, names->str);
		buffer = buffer ?: spool->buffers->pdata[0];
		buffer->is_selected = true;
	}
	return 0;
}

static int compare_lanes(const void *a, const void *b)
{
	return ((const struct lane *)a)->cpu - ((const struct lane *)b)->cpu;
}

static int add_stream(struct text_spool *spool, const struct buffer *buffer,
		      struct ks_header *header, struct ks_error *err)
{
	g_autoptr(GList) lanes = g_list_sort(g_hash_table_get_values(buffer->lanes), compare_lanes);
	struct ks_stream *stream = KS_APPEND(header->streams, header->n_streams);
	struct ks_machine *machine = &header->machines[0];

	stream->buffer = g_strdup(buffer->name);
	stream->clock = g_strdup("unknown");
	stream->unit = buffer->resolution ? KS_UNIT_NS : KS_UNIT_COUNTS;
	stream->resolution = buffer->resolution > 1 ? buffer->resolution : 0;
	if (header->n_streams == 1)
		spool->common_resolution = stream->resolution;
	else if (spool->common_resolution != stream->resolution)
		spool->common_resolution = 0;
	for (const GList *node = lanes; node; node = node->next) {
		struct lane *lane = node->data;

		if (append_global_gaps(spool, lane, err))
			return -1;
		lane->resolution = stream->resolution;
		ks_stream_extend_time_range(stream, lane->cpu, lane->span);
		machine->cpu_count = MAX(machine->cpu_count, lane->cpu + 1U);
		g_ptr_array_add(spool->merged_lanes, lane);
	}
	return 0;
}

int ks_text_spool_finish(struct text_spool *spool, const struct ks_recording_options *options,
			 struct ks_header *header, struct ks_error *err)
{
	if (select_buffers(spool, options, err))
		return -1;
	for (guint i = 0; i < spool->buffers->len; i++) {
		const struct buffer *buffer = spool->buffers->pdata[i];

		if (buffer->is_selected && g_hash_table_size(buffer->lanes) &&
		    add_stream(spool, buffer, header, err))
			return -1;
	}
	spool->recording->bytes_total = (uint64_t)spool->file.size;
	spool->merge = ks_cpu_merge_new(header, &(struct ks_recorded){}, read_batch, spool);
	return 0;
}

/* The step of a ks/clock_held mark is the difference of two times with ranks. */
static void round_clock_step(struct ks_matrix *matrix, uint32_t index, int64_t resolution)
{
	struct ks_entry mark = ks_matrix_get_entry(matrix, index);
	int64_t step = ks_mark_get_value(&mark);

	step = MIN(step, INT64_MAX - resolution) + resolution / 2;
	ks_mark_make(KS_EVENT_CLOCK_HELD, &mark, MAX(step - step % resolution, resolution),
		     (uint8_t *)mark.data);
}

int ks_text_spool_read(struct text_spool *spool, struct ks_matrix **matrix, struct ks_error *err)
{
	int result = ks_cpu_merge_next(spool->merge, matrix, err);
	int64_t resolution = spool->common_resolution;

	for (uint32_t i = 0; result > 0 && resolution && i < (*matrix)->count; i++) {
		(*matrix)->ts[i] -= (*matrix)->ts[i] % resolution;
		if ((*matrix)->event[i] == KS_EVENT_CLOCK_HELD)
			round_clock_step(*matrix, i, resolution);
	}
	return result;
}
