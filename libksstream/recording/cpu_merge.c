#include <inttypes.h>
#include <stdckdint.h>

#include "clock/recorded.h"
#include "cpu_merge.h"
#include "stream/merge.h"
#include "stream/search.h"

struct cpu_input {
	struct ks_hold raw_hold, hold;
	struct ks_entry previous; /* the last event; initially the machine's first time */
	int64_t lost_count; /* of a gap that no event has ended yet, or -1; 0 if there is none */
	struct ks_batch batch;
	bool has_ended;
};

struct ks_cpu_merge {
	struct cpu_input *inputs;
	size_t n_inputs;
	const struct ks_recorded *corrections; /* NULL for the identity */
	int64_t last_ts; /* of the machine */
	int64_t limit_ts;
	ks_batch_read_fn *read_batch;
	void *context;
	struct ks_merge *merge;
};

static void hold_times(struct ks_batch *batch, struct ks_hold *hold)
{
	struct ks_matrix *events = &batch->events;

	if (ks_matrix_find_disorder(events, hold->highest) == events->count) {
		*hold = (struct ks_hold){ events->ts[events->count - 1], false };
		return;
	}
	for (uint32_t i = 0; i < events->count; i++) {
		int64_t step = ks_hold_apply(hold, &events->ts[i]);

		if (step)
			*KS_APPEND(batch->marks, batch->n_marks) =
				(struct ks_batch_mark){ i, KS_EVENT_CLOCK_HELD, step };
	}
}

/*
 * Times are held before the corrections and again after them, which is what
 * "ks-read --raw-ts | ks-calib --recorded" must do, so the two agree.
 */
static int correct_times(struct cpu_input *input, const struct ks_recorded *corrections,
			 struct ks_error *err)
{
	struct ks_matrix *events = &input->batch.events;

	hold_times(&input->batch, &input->raw_hold);
	if (!corrections)
		return 0;
	for (uint32_t i = 0; i < events->count; i++)
		if (!ks_recorded_apply(corrections, input->previous.cpu, &events->ts[i]))
			return ks_fail_as(err, KS_ERROR_BAD_CORRECTIONS,
					  "CPU %u: the recorded corrections take time %" PRId64
					  " past 64 bits",
					  input->previous.cpu, events->ts[i]);
	hold_times(&input->batch, &input->hold);
	return 0;
}

static void append_mark(struct ks_matrix *matrix, enum ks_derived id, const struct ks_entry *entry,
			int64_t value)
{
	uint8_t payload[KS_MARK_SIZE];
	struct ks_entry mark = ks_mark_make(id, entry, value, payload);

	ks_matrix_append(matrix, &mark);
}

/* Gaps with no event between them are one gap. */
static void extend_gap(struct cpu_input *input, struct ks_matrix *output, int64_t count)
{
	if (!input->lost_count)
		append_mark(output, KS_EVENT_LOST_BEGIN, &input->previous, 0);
	if (count < 0 || input->lost_count < 0 ||
	    ckd_add(&input->lost_count, input->lost_count, count))
		input->lost_count = -1;
}

static void end_gap(struct cpu_input *input, struct ks_matrix *output, const struct ks_entry *entry)
{
	if (input->lost_count)
		append_mark(output, KS_EVENT_LOST, entry, input->lost_count);
	input->lost_count = 0;
}

static void insert_marks(struct cpu_input *input)
{
	struct ks_batch *batch = &input->batch;
	struct ks_matrix marked = { 0 };
	size_t m = 0;

	/* Stable, so at one event gaps precede held clocks. */
	KS_SORT_BY(batch->marks, batch->n_marks, index);
	for (uint32_t i = 0;; i++) {
		struct ks_entry event;

		for (; m < batch->n_marks && batch->marks[m].index == i &&
		       batch->marks[m].id == KS_EVENT_LOST;
		     m++)
			extend_gap(input, &marked, batch->marks[m].value);
		if (i == batch->events.count)
			break;
		event = ks_matrix_get_entry(&batch->events, i);
		end_gap(input, &marked, &event);
		for (; m < batch->n_marks && batch->marks[m].index == i; m++)
			append_mark(&marked, KS_EVENT_CLOCK_HELD, &event, batch->marks[m].value);
		ks_matrix_append(&marked, &event);
		input->previous = event;
	}
	ks_matrix_release(&batch->events);
	batch->events = marked;
}

static void fill_column(uint16_t *column, size_t count, uint16_t value)
{
	for (size_t i = 0; i < count; i++)
		column[i] = value;
}

/* Converts the events of the batch to entries, in place. */
static int convert_batch(struct cpu_input *input, const struct ks_recorded *corrections,
			 struct ks_error *err)
{
	struct ks_matrix *events = &input->batch.events;
	struct ks_hold *last_hold = corrections ? &input->hold : &input->raw_hold;

	/* A gap may open at the machine's first time, which damage can put after this CPU's. */
	if (input->batch.n_marks)
		last_hold->highest = MAX(last_hold->highest, input->previous.ts);
	if (events->count) {
		if (correct_times(input, corrections, err))
			return -1;
		fill_column(events->stream, events->count, input->previous.stream);
		fill_column(events->cpu, events->count, input->previous.cpu);
		memset(events->visible, KS_VISIBLE_ALL, events->count);
	}
	if (input->batch.n_marks || input->lost_count)
		insert_marks(input);
	else if (events->count)
		input->previous = ks_matrix_get_entry(events, events->count - 1);
	return 0;
}

static enum ks_read_result refill_input(void *context, uint32_t index,
					const struct ks_matrix **matrix, int64_t *watermark,
					struct ks_error *err)
{
	struct ks_cpu_merge *merge = context;
	struct cpu_input *input = &merge->inputs[index];
	struct ks_matrix *events = &input->batch.events;

	*matrix = events;
	events->count = 0;
	while (!input->has_ended && !events->count && input->previous.ts <= merge->limit_ts) {
		int result;

		ks_batch_clear(&input->batch);
		result = merge->read_batch(merge->context, index, &input->batch, err);
		if (result == KS_READ_TIME) {
			/* A later gap opens here at the earliest. */
			*watermark = input->previous.ts = MAX(input->previous.ts,
							      input->batch.watermark);
			return KS_READ_TIME;
		}
		if (result < 0 || convert_batch(input, merge->corrections, err))
			return -1;
		input->has_ended = !result;
		if (input->has_ended) {
			input->previous.ts = MAX(input->previous.ts, merge->last_ts);
			end_gap(input, events, &input->previous);
		}
	}
	return events->count > 0;
}

struct ks_cpu_merge *ks_cpu_merge_new(const struct ks_header *header,
				      const struct ks_recorded *corrections,
				      ks_batch_read_fn *read_batch, void *context)
{
	struct ks_cpu_merge *merge = g_new(struct ks_cpu_merge, 1);
	struct ks_time_range span = ks_header_get_time_range(header);

	if (ks_time_range_is_empty(span))
		span = (struct ks_time_range){};
	*merge = (struct ks_cpu_merge){
		.corrections = ks_recorded_is_identity(corrections) ? nullptr : corrections,
		.last_ts = span.last,
		.limit_ts = INT64_MAX,
		.read_batch = read_batch,
		.context = context,
	};
	for (size_t s = 0; s < header->n_streams; s++)
		for (size_t c = 0; c < header->streams[s].n_cpus; c++)
			*KS_APPEND(merge->inputs, merge->n_inputs) = (struct cpu_input){
				.raw_hold = KS_HOLD_START,
				.hold = KS_HOLD_START,
				.previous = { .ts = span.first,
					      .stream = (uint16_t)s,
					      .cpu = header->streams[s].cpus[c].id },
			};
	merge->merge = ks_merge_new((uint32_t)merge->n_inputs, refill_input, merge);
	return merge;
}

void ks_cpu_merge_free(struct ks_cpu_merge *merge)
{
	if (!merge)
		return;
	ks_merge_free(merge->merge);
	for (size_t i = 0; i < merge->n_inputs; i++)
		ks_batch_release(&merge->inputs[i].batch);
	g_free(merge->inputs);
	g_free(merge);
}

void ks_cpu_merge_set_limit(struct ks_cpu_merge *merge, int64_t last_ts)
{
	merge->limit_ts = last_ts;
}

enum ks_read_result ks_cpu_merge_advance(struct ks_cpu_merge *merge, struct ks_matrix **matrix,
					 int64_t *watermark, struct ks_error *err)
{
	return ks_merge_advance(merge->merge, (const struct ks_matrix **)matrix, watermark, err);
}

int ks_cpu_merge_next(struct ks_cpu_merge *merge, struct ks_matrix **matrix, struct ks_error *err)
{
	return ks_cpu_merge_advance(merge, matrix, &(int64_t){}, err);
}
