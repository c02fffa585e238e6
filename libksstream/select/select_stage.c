#include "event/name_writer.h"
#include "event/pool.h"
#include "event/tgid_writer.h"
#include "incomplete.h"
#include "interval_clip.h"
#include "stream/stage.h"
#include "window.h"

struct select_stage {
	struct ks_stage stage;
	struct ks_events *events;
	struct ks_matcher *matcher;
	struct ks_incomplete_test *incomplete;
	struct ks_matrix *input; /* the matrix that was read last */
	/* The rest is unused if the selector hides. */
	struct ks_interval_clipper clipper;
	struct ks_window *window; /* NULL unless the selector clips */
	struct ks_name_writer *names;
	struct ks_tgid_writer *tgids; /* NULL unless the input states tgids */
	uint32_t *candidate_rows;
	struct ks_matrix *outputs; /* the result of one input matrix; reused */
	size_t output_capacity, output_count, next_output;
	enum ks_read_result input_result; /* returned after the outputs, unless KS_READ_ENTRIES */
	int64_t watermark;
};

/* Takes the matcher's result for an entry. Returns 1 if it must stay although rejected, 0 or -1. */
static int test_incomplete(struct select_stage *self, const struct ks_entry *entry, int hidden_bits,
			   struct ks_error *err)
{
	if (hidden_bits <= 0 || entry->event >= 0)
		return MIN(hidden_bits, 0);
	return ks_incomplete_test_entry(self->incomplete, entry, err);
}

static bool has_discarded_interval(struct select_stage *self)
{
	for (uint32_t i = 0; i < self->input->count; i++) {
		struct ks_entry entry = { .stream = self->input->stream[i],
					  .event = self->input->event[i] };

		if (entry.event < 0 &&
		    ks_events_of(self->events, &entry)->interval_status == KS_INTERVAL_DISCARDED)
			return true;
	}
	return false;
}

static enum ks_read_result read_and_hide(struct ks_stage *stage, struct ks_matrix **matrix,
					 int64_t *watermark, struct ks_error *err)
{
	struct select_stage *self = (struct select_stage *)stage;
	enum ks_read_result result = ks_stage_read(stage->input, &self->input, watermark, err);

	if (result == KS_READ_END)
		return ks_matcher_finish(self->matcher, err);
	if (result != KS_READ_ENTRIES)
		return result;
	if ((ks_matcher_needs_payloads(self->matcher) || has_discarded_interval(self)) &&
	    ks_stage_load(stage->input, err))
		return KS_READ_ERROR;
	*matrix = self->input;
	for (uint32_t i = 0; i < self->input->count; i++) {
		struct ks_entry entry = ks_matrix_get_entry(self->input, i);
		int hidden_bits = ks_matcher_test(self->matcher, &entry, err);
		int must_keep = test_incomplete(self, &entry, hidden_bits, err);

		if (must_keep < 0)
			return KS_READ_ERROR;
		self->input->visible[i] &= (uint8_t)~(must_keep ? KS_HIDE_EVENT : hidden_bits);
	}
	return KS_READ_ENTRIES;
}

static int load_input(struct ks_stage *stage, struct ks_error *err)
{
	return ks_stage_load(stage->input, err);
}

static int relay_input(struct ks_stage *stage, struct ks_writer *writer, struct ks_error *err)
{
	if (stage->input->ops->relay)
		return stage->input->ops->relay(stage->input, writer, err);
	return load_input(stage, err) ?:
		       ks_writer_write_matrix(writer, ((struct select_stage *)stage)->input, err);
}

static void append_output(void *context, const struct ks_entry *entry)
{
	struct select_stage *self = context;

	if (!self->output_count || ks_matrix_is_full(&self->outputs[self->output_count - 1])) {
		if (self->output_count == self->output_capacity)
			(void)KS_APPEND(self->outputs, self->output_capacity);
		self->outputs[self->output_count++].count = 0;
	}
	ks_matrix_append(&self->outputs[self->output_count - 1], entry);
}

static int emit_entry(void *context, const struct ks_entry *entry, struct ks_error *)
{
	struct select_stage *self = context;

	if (self->window)
		ks_window_add_entry(self->window, entry);
	else
		append_output(self, entry);
	return 0;
}

static void skip_rows(struct select_stage *self, uint32_t first, uint32_t end)
{
	ks_name_writer_skip(self->names, self->input, first, end);
	if (self->tgids)
		ks_tgid_writer_skip(self->tgids, self->input, first, end);
}

/* Writes the entry of that row, after the tgids and names that it needs. */
static int write_row(struct select_stage *self, uint32_t row, const struct ks_entry *entry,
		     struct ks_error *err)
{
	/* The window drops the entries that precede it. */
	if (self->tgids && self->window && entry->ts < self->clipper.window.first)
		ks_tgid_writer_skip(self->tgids, self->input, row, row + 1);
	else if (self->tgids && ks_tgid_writer_prepare_entry(self->tgids, entry, err))
		return -1;
	return ks_name_writer_entry(self->names, entry, err);
}

static int select_rows(struct select_stage *self, struct ks_error *err)
{
	const struct ks_matrix *input = self->input;
	uint32_t count = ks_matcher_find_candidates(self->matcher, input, self->candidate_rows);
	uint32_t next_row = 0;

	/* After the window, task names no longer matter, so the payloads stay unread. */
	if (!count && self->window && input->ts[0] > self->clipper.window.last)
		return 0;
	if (ks_stage_load(self->stage.input, err))
		return -1;
	for (uint32_t i = 0; i < count; i++) {
		uint32_t row = self->candidate_rows[i];
		struct ks_entry entry = ks_matrix_get_entry(input, row);
		int hidden_bits, must_keep;

		if (self->window && entry.event < 0 &&
		    ks_clip_interval(&self->clipper, &entry, err))
			return -1;
		hidden_bits = ks_matcher_test(self->matcher, &entry, err);
		must_keep = test_incomplete(self, &entry, hidden_bits, err);
		if (must_keep < 0)
			return -1;
		if (hidden_bits && !must_keep)
			continue;
		if (must_keep)
			entry.visible &= (uint8_t)~KS_HIDE_EVENT;
		if (next_row < row)
			skip_rows(self, next_row, row);
		if (write_row(self, row, &entry, err))
			return -1;
		next_row = row + 1;
	}
	skip_rows(self, next_row, input->count);
	return 0;
}

static int process_input(struct select_stage *self, struct ks_error *err)
{
	self->output_count = self->next_output = 0;
	self->input_result = ks_stage_read(self->stage.input, &self->input, &self->watermark, err);
	switch (self->input_result) {
	case KS_READ_ENTRIES:
		return select_rows(self, err);
	case KS_READ_TIME:
		if (self->window)
			self->watermark = ks_window_advance(self->window, self->watermark);
		return 0;
	case KS_READ_END:
		if (self->window)
			ks_window_finish(self->window);
		return ks_matcher_finish(self->matcher, err);
	case KS_READ_ERROR:
		break;
	}
	return -1;
}

static enum ks_read_result read_selected(struct ks_stage *stage, struct ks_matrix **matrix,
					 int64_t *watermark, struct ks_error *err)
{
	struct select_stage *self = (struct select_stage *)stage;

	while (self->next_output == self->output_count) {
		if (self->input_result == KS_READ_END)
			return KS_READ_END;
		if (self->input_result == KS_READ_TIME) {
			self->input_result = KS_READ_ENTRIES;
			*watermark = self->watermark;
			return KS_READ_TIME;
		}
		if (process_input(self, err))
			return KS_READ_ERROR;
	}
	*matrix = &self->outputs[self->next_output++];
	return KS_READ_ENTRIES;
}

static void free_stage(struct ks_stage *stage)
{
	struct select_stage *self = (struct select_stage *)stage;

	for (size_t i = 0; i < self->output_capacity; i++)
		ks_matrix_release(&self->outputs[i]);
	g_free(self->outputs);
	ks_events_free(self->events);
	g_free(self);
}

static int prepare_removal(struct select_stage *self, const struct ks_selector *selector,
			   struct ks_header *header, struct ks_error *err)
{
	ks_matcher_update_header(self->matcher, header);
	self->candidate_rows = KS_NEW(self->events, uint32_t, KS_MAX_MATRIX);
	if (ks_selector_clips(selector)) {
		self->window = ks_window_new(self->events, header, selector->window, append_output,
					     self);
		self->clipper =
			(struct ks_interval_clipper){ self->events, ks_intervals_new(self->events),
						      selector->window,
						      KS_OWN(self->events, g_byte_array_new()) };
	}
	if (ks_header_states_tgids(header)) {
		self->tgids = ks_tgid_writer_new(self->events, header, nullptr, emit_entry, self,
						 err);
		if (!self->tgids)
			return -1;
	}
	self->names = ks_name_writer_new(self->events, header,
					 self->window ? selector->window : KS_TIME_RANGE_ALL,
					 emit_entry, self, err);
	return self->names ? 0 : -1;
}

int ks_reader_select(struct ks_reader *reader, struct ks_selector *selector, struct ks_error *err)
{
	static const struct ks_stage_ops remove_ops = { .read = read_selected, .free = free_stage };
	static const struct ks_stage_ops hide_ops = {
		.read = read_and_hide,
		.load = load_input,
		.relay = relay_input,
		.free = free_stage,
	};
	struct ks_header *header = ks_reader_header(reader, err);
	struct select_stage *self;

	/* The scan for time ranges also finds the late formats that the header must account for. */
	if (!header || ks_reader_find_stored_time_ranges(reader, err))
		return -1;
	self = g_new0(struct select_stage, 1);
	self->stage.ops = selector->hide ? &hide_ops : &remove_ops;
	self->input_result = KS_READ_ENTRIES;
	self->events = ks_events_new(header);
	ks_reader_push_stage(reader, &self->stage);
	self->matcher = ks_matcher_new(selector, reader, self->events, err);
	if (!self->matcher)
		return -1;
	self->incomplete = ks_incomplete_test_new(selector, self->matcher, self->events);
	return selector->hide ? 0 : prepare_removal(self, selector, header, err);
}
