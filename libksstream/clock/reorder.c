/*
 * Calibration that changes the order of entries. A lane is a stream, or one of its CPUs if the
 * map differs between them, so order is preserved within it. Entries are queued by lane, and
 * merged up to the watermark: the least timestamp that any lane can still produce.
 */
#include <inttypes.h>

#include "clock.h"
#include "entry_queue.h"
#include "event/derived.h"
#include "plan.h"
#include "stream/merge.h"

/* A merge visits every lane, so it is deferred until both numbers of entries are queued. */
constexpr uint32_t MIN_BATCH_SIZE = 4 * KS_MATRIX_ENTRIES;
constexpr uint32_t MIN_BATCH_SIZE_PER_LANE = 4;

struct lane {
	struct ks_queue queue;
	struct ks_matrix view; /* the result of the last pop */
	const struct ks_chain *chain;
	uint32_t rank; /* stream << 16 | cpu, which orders ties */
	bool has_event; /* other than a mark */
	bool is_at_end;
	struct ks_hold hold; /* of the recorded corrections */
	int64_t last_ts;
	/* A ks/lost at the machine's last timestamp, deferred until it is known if an event
	 * follows. */
	struct ks_matrix deferred_loss;
};

struct sorter {
	const struct ks_calibration *calibration;
	struct ks_writer *writer;
	struct ks_queue_pool pool;
	struct lane_table {
		struct lane **lanes; /* by CPU id */
		size_t count;
	} *streams;
	GPtrArray *lanes;
	bool is_sorted; /* lanes, by rank */
	int64_t watermark; /* all earlier entries are written */
	int64_t max_ts; /* of the current merge */
};

static struct lane *get_lane(struct sorter *sorter, size_t stream, uint16_t cpu)
{
	const struct ks_chain *chain = &sorter->calibration->chains[stream];
	struct lane_table *table = &sorter->streams[stream];
	uint16_t index = chain->is_per_cpu ? cpu : 0;

	while (table->count <= index)
		(void)KS_APPEND(table->lanes, table->count);
	if (!table->lanes[index]) {
		struct lane lane = { .chain = chain,
				     .rank = (uint32_t)stream << 16 | index,
				     .hold = KS_HOLD_START,
				     .last_ts = INT64_MIN };

		table->lanes[index] = g_memdup2(&lane, sizeof(lane));
		g_ptr_array_add(sorter->lanes, table->lanes[index]);
		sorter->pool.queue_count++;
		sorter->is_sorted = false;
	}
	return table->lanes[index];
}

/*
 * Treats a corrected entry as the recording reader does: clamps a decreasing timestamp, and keeps
 * marks adjacent to their events. Returns the amount by which the timestamp decreased.
 */
static int64_t clamp_recorded(struct lane *lane, const struct ks_transform *transform, int64_t raw,
			      struct ks_entry *entry)
{
	if (!ks_event_is_mark(entry->event)) {
		lane->has_event = true;
		return ks_hold_apply(&lane->hold, &entry->ts);
	}
	/* A gap without an event on one side extends to that end of the machine's new range. */
	if (!ks_clock_preserves_order(&transform->clock)) {
		if (entry->event == KS_EVENT_LOST_BEGIN && !lane->has_event &&
		    raw == transform->before.first)
			entry->ts = transform->after.first;
		if (lane->is_at_end && raw >= transform->before.last)
			entry->ts = transform->after.last;
	}
	entry->ts = MAX(entry->ts, lane->hold.highest);
	return 0;
}

/* Maps the entry's timestamp. *step_back is the result of clamp_recorded(). */
static int map_entry(struct lane *lane, struct ks_entry *entry, int64_t *step_back,
		     struct ks_error *err)
{
	for (size_t i = 0; i < lane->chain->count; i++) {
		const struct ks_transform *transform = &lane->chain->transforms[i];
		int64_t before = entry->ts;

		if (!ks_clock_apply(&transform->clock, entry->cpu, &entry->ts))
			return ks_transform_fail(transform, entry->stream, before, err);
		if (transform->clock.kind == KS_CLOCK_RECORDED)
			*step_back = clamp_recorded(lane, transform, before, entry);
	}
	return 0;
}

static int check_order(const struct sorter *sorter, const struct lane *lane,
		       const struct ks_entry *entry, struct ks_error *err)
{
	const struct ks_stream *stream = &sorter->calibration->header->streams[entry->stream];
	int64_t min_ts = MAX(lane->last_ts, sorter->watermark);

	if (entry->ts >= min_ts)
		return 0;
	if (entry->ts >= lane->last_ts && !ks_stream_find_cpu(stream, entry->cpu))
		return ks_fail(err,
			       "stream %u: CPU %u is not in the header, and its entry comes too "
			       "late to be put in order; list every CPU there, or none",
			       entry->stream, entry->cpu);
	return ks_fail(err,
		       "stream %u, CPU %u: the map runs backwards, from %" PRId64 " to %" PRId64,
		       entry->stream, entry->cpu, min_ts, entry->ts);
}

static int queue_entry(struct sorter *sorter, struct lane *lane, struct ks_entry entry,
		       struct ks_error *err)
{
	int64_t step_back = 0;

	if (map_entry(lane, &entry, &step_back, err) || check_order(sorter, lane, &entry, err))
		return ks_fail_in(err, "%s", ks_reader_get_name(sorter->calibration->reader));
	lane->last_ts = entry.ts;
	if (step_back) {
		uint8_t payload[KS_MARK_SIZE];
		struct ks_entry mark = ks_mark_make(KS_EVENT_CLOCK_HELD, &entry, step_back,
						    payload);

		if (ks_queue_push(&sorter->pool, &lane->queue, &mark, err))
			return -1;
	}
	return ks_queue_push(&sorter->pool, &lane->queue, &entry, err);
}

static int queue_deferred_loss(struct sorter *sorter, struct lane *lane, struct ks_error *err)
{
	if (!lane->deferred_loss.count)
		return 0;
	lane->deferred_loss.count = 0;
	return queue_entry(sorter, lane, ks_matrix_get_entry(&lane->deferred_loss, 0), err);
}

static int process_entry(struct sorter *sorter, struct ks_entry entry, struct ks_error *err)
{
	struct lane *lane = get_lane(sorter, entry.stream, entry.cpu);

	if (queue_deferred_loss(sorter, lane, err))
		return -1;
	if (entry.event != KS_EVENT_LOST || !lane->chain->is_per_cpu ||
	    entry.ts < lane->chain->transforms->before.last)
		return queue_entry(sorter, lane, entry, err);
	ks_matrix_append(&lane->deferred_loss, &entry);
	return 0;
}

/* A lower bound on the mapped timestamps of the lane's future entries, from input time ts on. */
static int64_t get_lane_watermark(const struct lane *lane, int64_t ts)
{
	if (lane->deferred_loss.count)
		return lane->last_ts;
	for (size_t i = 0; i < lane->chain->count; i++) {
		const struct ks_clock *clock = &lane->chain->transforms[i].clock;

		/* A guest's shift can decrease by any amount, down to the clamp. */
		if ((clock->kind == KS_CLOCK_RECORDED && !ks_clock_preserves_order(clock)) ||
		    !ks_clock_apply(clock, (uint16_t)lane->rank, &ts))
			return lane->last_ts;
	}
	return ts;
}

static enum ks_read_result pop_lane(void *context, uint32_t index, const struct ks_matrix **matrix,
				    int64_t *, struct ks_error *err)
{
	struct sorter *sorter = context;
	struct lane *lane = sorter->lanes->pdata[index];

	*matrix = &lane->view;
	return ks_queue_pop(&sorter->pool, &lane->queue, sorter->max_ts, &lane->view, err);
}

static int compare_ranks(const void *a, const void *b)
{
	return (int)(*(struct lane *const *)a)->rank - (int)(*(struct lane *const *)b)->rank;
}

static int write_until(struct sorter *sorter, int64_t max_ts, struct ks_error *err)
{
	struct ks_merge *merge = ks_merge_new(sorter->lanes->len, pop_lane, sorter);
	const struct ks_matrix *matrix;
	int more;

	if (!sorter->is_sorted)
		g_ptr_array_sort(sorter->lanes, compare_ranks);
	sorter->is_sorted = true;
	sorter->max_ts = max_ts;
	while ((more = ks_merge_advance(merge, &matrix, &(int64_t){}, err)) > 0)
		if (ks_writer_write_matrix(sorter->writer, matrix, err))
			break;
	ks_merge_free(merge);
	return more ? -1 : 0;
}

static int advance_watermark(struct sorter *sorter, int64_t input_ts, struct ks_error *err)
{
	int64_t watermark = INT64_MAX;

	for (unsigned int i = 0; i < sorter->lanes->len; i++) {
		int64_t bound = get_lane_watermark(sorter->lanes->pdata[i], input_ts);

		watermark = MIN(watermark, bound);
	}
	if (!sorter->lanes->len || watermark <= sorter->watermark)
		return 0;
	sorter->watermark = watermark;
	return write_until(sorter, watermark - 1, err);
}

static int process_input(struct sorter *sorter, struct ks_error *err)
{
	struct ks_matrix *matrix;
	size_t batch_size = 0;
	struct ks_reader *reader = sorter->calibration->reader;
	int64_t input_ts;
	int more;

	while ((more = ks_reader_advance(reader, &matrix, &input_ts, err)) > 0) {
		if (more == KS_READ_TIME) {
			if (advance_watermark(sorter, input_ts, err) ||
			    ks_writer_advance(sorter->writer, sorter->watermark, err))
				return -1;
			continue;
		}
		if (ks_reader_load_payloads(reader, err))
			return -1;
		for (uint32_t i = 0; i < matrix->count; i++)
			if (process_entry(sorter, ks_matrix_get_entry(matrix, i), err))
				return -1;
		batch_size += matrix->count;
		if (batch_size < MAX(MIN_BATCH_SIZE, MIN_BATCH_SIZE_PER_LANE * sorter->lanes->len))
			continue;
		batch_size = 0;
		if (advance_watermark(sorter, matrix->ts[matrix->count - 1], err))
			return -1;
	}
	for (unsigned int i = 0; !more && i < sorter->lanes->len; i++) {
		struct lane *lane = sorter->lanes->pdata[i];

		lane->is_at_end = true;
		more = queue_deferred_loss(sorter, lane, err);
	}
	return more ?: write_until(sorter, INT64_MAX, err);
}

static void free_lane(void *data)
{
	struct lane *lane = data;

	ks_queue_release(&lane->queue);
	ks_matrix_release(&lane->deferred_loss);
	g_free(lane);
}

int ks_calibration_reorder(struct ks_calibration *calibration, struct ks_writer *writer,
			   struct ks_error *err)
{
	const struct ks_header *header = calibration->header;
	g_autofree struct lane_table *streams = g_new0(struct lane_table, header->n_streams);
	g_autoptr(GPtrArray) lanes = g_ptr_array_new_with_free_func(free_lane);
	struct sorter sorter = { calibration, writer, .streams = streams, .lanes = lanes,
				 .watermark = INT64_MIN };
	int result;

	/* A lane must bound the watermark even before its first entry. */
	for (size_t s = 0; s < header->n_streams; s++) {
		if (!calibration->chains[s].is_per_cpu)
			get_lane(&sorter, s, 0);
		for (size_t c = 0; c < header->streams[s].n_cpus; c++)
			get_lane(&sorter, s, header->streams[s].cpus[c].id);
	}
	result = process_input(&sorter, err);
	for (size_t s = 0; s < header->n_streams; s++)
		g_free(streams[s].lanes);
	ks_spill_release(&sorter.pool.spill);
	return result;
}
