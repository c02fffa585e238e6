/* The merge of other readers as a reader's lowest stage. */
#include "attachments.h"
#include "clock/clock_check.h"
#include "merge.h"
#include "reader_state.h"
#include "schema.h"

struct merge_stage {
	struct ks_stage stage;
	struct ks_reader *reader;
	struct ks_reader **inputs;
	uint32_t input_count;
	struct ks_merge *merge; /* NULL until the first read */
};

static enum ks_read_result read_input(void *context, uint32_t lane, const struct ks_matrix **matrix,
				      int64_t *watermark, struct ks_error *err)
{
	const struct merge_stage *self = context;
	struct ks_reader *input = self->inputs[lane];
	enum ks_read_result result;

	input->forward = self->reader->forward;
	input->attachments = self->reader->attachments;
	result = ks_reader_advance(input, (struct ks_matrix **)matrix, watermark, err);
	return result == KS_READ_ENTRIES && ks_reader_load_payloads(input, err) ? KS_READ_ERROR :
										  result;
}

static enum ks_read_result read_merged(struct ks_stage *stage, struct ks_matrix **matrix,
				       int64_t *watermark, struct ks_error *err)
{
	struct merge_stage *self = (struct merge_stage *)stage;

	if (!self->merge)
		self->merge = ks_merge_new(self->input_count, read_input, self);
	return ks_merge_advance(self->merge, (const struct ks_matrix **)matrix, watermark, err);
}

static int find_time_ranges(struct ks_stage *stage, struct ks_error *err)
{
	const struct merge_stage *self = (struct merge_stage *)stage;

	for (uint32_t i = 0; i < self->input_count; i++)
		if (ks_reader_find_time_ranges(self->inputs[i], err))
			return -1;
	return 0;
}

static void set_demand(struct ks_stage *stage, enum ks_demand demand)
{
	const struct merge_stage *self = (struct merge_stage *)stage;

	for (uint32_t i = 0; i < self->input_count; i++)
		ks_reader_set_demand(self->inputs[i], demand);
}

static void free_stage(struct ks_stage *stage)
{
	struct merge_stage *self = (struct merge_stage *)stage;

	ks_merge_free(self->merge);
	g_free(self->inputs);
	g_free(self);
}

static const struct ks_stage_ops ops = { .read = read_merged,
					 .find_time_ranges = find_time_ranges,
					 .set_demand = set_demand,
					 .free = free_stage };

struct ks_reader *ks_reader_new_merged(const char *name)
{
	struct merge_stage *self = g_new(struct merge_stage, 1);

	*self = (struct merge_stage){ .stage.ops = &ops,
				      .reader = ks_reader_new(-1, name, nullptr) };
	self->reader->header = ks_header_new();
	ks_reader_push_stage(self->reader, &self->stage);
	return self->reader;
}

static int fail_unit_mismatch(const struct merge_stage *self, size_t index, enum ks_unit expected,
			      struct ks_error *err)
{
	const struct ks_header *header = self->reader->header;
	const struct ks_stream *stream = &header->streams[index];
	const char *source = header->machines[stream->machine].source;
	struct ks_reader *const *input = &self->inputs[self->input_count - 1];
	size_t end = header->n_streams;

	for (; (*input)->first_stream > index; input--)
		end = (*input)->first_stream;
	err->stream = end - (*input)->first_stream > 1 ? (int)(index - (*input)->first_stream) : -1;
	return ks_fail_as(err, ks_stream_get_conversion_code(header, stream),
			  "%s: the clock of %s counts %s, and another counts %s", (*input)->name,
			  *source ? source : "a stream",
			  ks_unit_names[ks_check_clock_unit(header, stream)],
			  ks_unit_names[expected]);
}

/* Compares the streams from first on with stream 0, and blames one that is not in nanoseconds. */
static int check_units(const struct merge_stage *self, size_t first, struct ks_error *err)
{
	const struct ks_header *header = self->reader->header;

	for (size_t s = first; s < header->n_streams; s++) {
		enum ks_unit expected = ks_check_clock_unit(header, header->streams);
		enum ks_unit unit = ks_check_clock_unit(header, &header->streams[s]);

		if (unit != expected)
			return unit == KS_UNIT_NS ? fail_unit_mismatch(self, 0, unit, err) :
						    fail_unit_mismatch(self, s, expected, err);
	}
	return 0;
}

int ks_reader_add_input(struct ks_reader *reader, struct ks_reader *input, struct ks_error *err)
{
	struct merge_stage *self = (struct merge_stage *)reader->top;

	if (!self || self->stage.ops != &ops || self->merge)
		return ks_fail(err, "%s: not an unread merging reader", reader->name);
	if (!ks_reader_header(input, err))
		return -1;
	if (input->top->input || input->top->ops == &ops || input->is_merged)
		return ks_fail(err,
			       "%s: cannot merge a reader that derives, selects or merges entries",
			       input->name);
	input->first_machine = (uint16_t)reader->header->n_machines;
	input->first_stream = (uint16_t)reader->header->n_streams;
	if (ks_header_append(reader->header, input->header, err))
		return ks_fail_in(err, "%s", input->name);
	ks_header_free(input->header);
	g_clear_pointer(&input->attachments, ks_attachments_free);
	g_ptr_array_unref(input->header_snapshots);
	input->header = reader->header;
	input->header_snapshots = g_ptr_array_ref(reader->header_snapshots);
	input->is_merged = true;
	*KS_APPEND(self->inputs, self->input_count) = input;
	/* A single input is in time order already, whatever its buffers count. */
	return self->input_count < 2 ?
		       0 :
		       check_units(self, self->input_count == 2 ? 0 : input->first_stream, err);
}
