/* Private to stat/: an entry that is being added, and the reading of its fields. */
#ifndef KS_STAT_SAMPLE_H
#define KS_STAT_SAMPLE_H

#include "input_state.h"

struct sample {
	struct ks_entry entry;
	const struct ks_event_plan *plan;
	struct ks_stat_input *input;
};

/* Fails the input, since the field lies outside the payload. */
[[gnu::cold]] void ks_sample_fail_payload(const struct sample *sample,
					  const struct ks_field *field);

/* As read_number(), but not inlined. */
int64_t ks_sample_read_number(const struct sample *sample, const struct ks_field *field);

/* 0 for a NULL field. */
static inline int64_t read_number(const struct sample *sample, const struct ks_field *field)
{
	int64_t number = 0;

	if (field && !ks_field_read_number(field, &sample->entry, &number))
		ks_sample_fail_payload(sample, field);
	return number;
}

/* As read_number(), but faster for the width that ks-sched gives a field. */
static inline int64_t read_number_of_width(const struct sample *sample,
					   const struct ks_field *field, uint8_t width)
{
	const struct ks_entry *entry = &sample->entry;
	uint64_t value;

	if (!field)
		return 0;
	if (G_UNLIKELY(field->size != width || field->big_endian ||
		       field->offset + width > entry->size))
		return ks_sample_read_number(sample, field);
	value = ks_load(entry->data + field->offset, width, false);
	/* Only a value with its top bit set depends on the sign. */
	return G_LIKELY(!(value >> (8 * width - 1))) ? (int64_t)value :
						       ks_sample_read_number(sample, field);
}

static inline bool read_flag(const struct sample *sample, const struct ks_field *field)
{
	return read_number_of_width(sample, field, sizeof(uint8_t));
}

static inline int64_t read_time(const struct sample *sample, const struct ks_field *field)
{
	return read_number_of_width(sample, field, sizeof(int64_t));
}

/* A string and whatever follows its NUL, for has_text(). */
static inline struct ks_bytes read_extent(const struct sample *sample, const struct ks_field *field)
{
	struct ks_bytes bytes = {};

	if (!ks_field_read_extent(field, &sample->entry, &bytes))
		ks_sample_fail_payload(sample, field);
	return bytes;
}

/* With a constant text, this is a few instructions. */
[[gnu::always_inline]] static inline bool has_text(struct ks_bytes extent, const char *text)
{
	size_t size = strlen(text);

	return extent.size >= size && !memcmp(extent.data, text, size) &&
	       (extent.size == size || !extent.data[size]);
}

static inline struct ks_bytes read_bytes(const struct sample *sample, const struct ks_field *field)
{
	struct ks_bytes bytes;

	if (ks_field_read_bytes(field, &sample->entry, &bytes))
		return bytes;
	ks_sample_fail_payload(sample, field);
	return ks_bytes_from_string("");
}

/* Passes the entry to the input's stack matcher, and returns whether it may be a sample. */
bool ks_sample_match_stack(const struct sample *sample);

/* Adds the sample's weight to its stack within group. */
void ks_sample_add_to_stack(const struct sample *sample, const struct ks_group *group);

#endif
