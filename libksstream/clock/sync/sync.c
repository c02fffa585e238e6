#include <math.h>
#include <stdckdint.h>

#include "clock/clock_check.h"
#include "fit.h"

/* Differences of timestamps, and their products, must fit int64_t and __int128. */
constexpr uint64_t MAX_DURATION = UINT64_C(1) << 62;

/* Offsets are rounded to nearest, and a clock table rounds down when it interpolates. */
constexpr double ROUNDING_ERROR = 1.5;

uint64_t ks_sync_hash_text(uint64_t key, struct ks_bytes text)
{
	const uint8_t *end = text.data + text.size;
	const uint8_t *next = text.data;
	uint64_t tail = 1;

	while (next < end && g_ascii_isspace(*next))
		next++;
	while (next < end && g_ascii_isspace(end[-1]))
		end--;
	for (; end - next >= (ptrdiff_t)sizeof(key); next += sizeof(key))
		key = hash_integer(key, ks_load(next, sizeof(key), false));
	while (next < end)
		tail = tail << 8 | *next++;
	return hash_integer(key, tail);
}

bool ks_sync_hash_field(uint64_t *key, const struct ks_field *field, const struct ks_entry *entry)
{
	struct ks_bytes bytes;
	int64_t number;

	if (ks_field_read_number(field, entry, &number)) {
		*key = hash_integer(*key, (uint64_t)number);
		return true;
	}
	if (field->kind == KS_FIELD_NUMBER || !ks_field_read_bytes(field, entry, &bytes))
		return false;
	if (field->kind == KS_FIELD_STRING)
		*key = ks_sync_hash_text(*key, bytes);
	for (size_t i = 0; field->kind == KS_FIELD_ARRAY && i < bytes.size / field->width; i++)
		*key = hash_integer(*key, (uint64_t)ks_field_read_element(field, bytes.data, i));
	return true;
}

/* Sets the unit. Fails unless all streams of the input use one clock. */
static int init_input(struct ks_sync *sync, enum ks_sync_side side)
{
	struct ks_sync_input *input = &sync->inputs[side];
	const struct ks_header *header = input->header;

	input->unit = KS_UNIT_NS;
	input->range = KS_TIME_RANGE_EMPTY;
	for (size_t s = 0; s < header->n_streams; s++) {
		enum ks_unit unit = ks_check_clock_unit(header, &header->streams[s]);

		if (s && unit != input->unit)
			return fail_input(sync, side, KS_ERROR_SYNC_MIXED_UNITS,
					  "its streams use different clocks, in %s and %s",
					  ks_unit_names[input->unit], ks_unit_names[unit]);
		input->unit = unit;
	}
	for (size_t m = 0; m < header->n_machines; m++)
		if (ks_check_buffer_distance(header, (uint16_t)m, &sync->error))
			return ks_fail_in(&sync->error, "%s", input->name);
	return 0;
}

int ks_sync_read_input(struct ks_sync *sync, enum ks_sync_side side, ks_classify_fn *classify,
		       visit_fn *visit, void *context)
{
	struct ks_sync_input *input = &sync->inputs[side];
	struct ks_events *events = ks_events_new(input->header);
	struct ks_classifier *classifier = ks_classifier_new(events, classify, context);
	struct ks_matrix *matrix;
	int status;

	while ((status = ks_reader_read_matrix(input->reader, &matrix, &sync->error)) > 0) {
		input->range.first = MIN(input->range.first, matrix->ts[0]);
		input->range.last = matrix->ts[matrix->count - 1];
		for (uint32_t i = 0; i < matrix->count; i++) {
			struct ks_entry entry = ks_matrix_get_entry(matrix, i);
			void *event_class = ks_classifier_get(classifier, entry.stream,
							      entry.event);

			if (event_class && entry.event >= 0)
				visit(context, event_class, &entry);
		}
		if (sync->error.code)
			break;
	}
	ks_events_free(events);
	if (status)
		return -1;
	if (!ks_time_range_is_empty(input->range) &&
	    (uint64_t)input->range.last - (uint64_t)input->range.first >= MAX_DURATION)
		return fail_input(sync, side, KS_ERROR_OTHER, "timestamps span more than 62 bits");
	return 0;
}

int ks_sync_estimate(struct ks_sync *sync)
{
	const struct ks_sync_input *inputs = sync->inputs;
	struct ks_sync_fit *fit = &sync->fit;
	struct line line;

	if (init_input(sync, REF) || init_input(sync, OTHER) ||
	    (sync->endpoints->event_pattern ? ks_sync_fit_messages(sync, &line) :
					      ks_sync_fit_events(sync, &line)))
		return -1;
	for (size_t i = 0; i < G_N_ELEMENTS(fit->offsets); i++) {
		int64_t ts = i ? inputs[OTHER].range.last : inputs[OTHER].range.first;
		double ref_time = round(evaluate_line(line, get_relative_time(&inputs[OTHER], ts)));

		if (fabs(ref_time) >= 0x1p63 ||
		    ckd_sub(&fit->offsets[i], (__int128)inputs[REF].range.first + (int64_t)ref_time,
			    ts))
			return fail_fit(sync, KS_ERROR_OTHER, "the offset overflows 64 bits");
	}
	fit->rate = line.rate;
	fit->error_bound = ceil(fit->error_bound + ROUNDING_ERROR);
	return 0;
}
