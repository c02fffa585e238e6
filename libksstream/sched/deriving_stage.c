#include "deriving_stage.h"

static int process_input(struct ks_deriving_stage *self, struct ks_error *err)
{
	struct ks_stage *input = self->stage.input;
	struct ks_matrix *matrix;

	switch (ks_stage_read(input, &matrix, &self->watermark, err)) {
	case KS_READ_ERROR:
		return -1;
	case KS_READ_ENTRIES:
		return ks_stage_load(input, err) ? -1 : self->ops->add_matrix(self, matrix, err);
	case KS_READ_TIME:
		if (self->ops->advance(self, &self->watermark, err))
			return -1;
		self->has_watermark = true;
		ks_reorder_buffer_flush_before(&self->buffer, self->watermark);
		return 0;
	case KS_READ_END:
		break;
	}
	self->has_ended = true;
	if (self->ops->finish(self, err))
		return -1;
	ks_reorder_buffer_flush(&self->buffer);
	return 0;
}

enum ks_read_result ks_deriving_stage_read(struct ks_stage *stage, struct ks_matrix **matrix,
					   int64_t *watermark, struct ks_error *err)
{
	struct ks_deriving_stage *self = (struct ks_deriving_stage *)stage;

	while (!(*matrix = ks_reorder_buffer_pop(&self->buffer))) {
		if (self->has_watermark) {
			self->has_watermark = false;
			*watermark = self->watermark;
			return KS_READ_TIME;
		}
		if (self->has_ended)
			return KS_READ_END;
		if (process_input(self, err))
			return KS_READ_ERROR;
	}
	return KS_READ_ENTRIES;
}
