/* Encodes a line's fields as a payload of an event's format. */
#include "event/payload.h"
#include "line.h"

struct encoder {
	GByteArray *payload;
	const struct ks_line *line;
	struct ks_entry raw; /* data is NULL if the line has none */
};

static bool array_matches(struct ks_json *value, const struct ks_field *field,
			  struct ks_bytes bytes)
{
	size_t index = 0;

	if (!ks_json_has_type(value, KS_JSON_ARRAY) || value->size != bytes.size / field->width)
		return false;
	KS_JSON_FOR_EACH(element, value)
		if (!ks_json_integer_matches(
			    element->value,
			    ks_field_widen(field,
					   ks_field_read_element(field, bytes.data, index++))))
			return false;
	return true;
}

/* Whether a field's value is what ks-dump printed for the raw payload. */
static bool is_unchanged(const struct encoder *encoder, const struct ks_field *field)
{
	struct ks_json *value = ks_json_get(encoder->line->fields, field->name);
	struct ks_bytes bytes;
	int64_t number;

	if (ks_field_read_number(field, &encoder->raw, &number))
		return ks_json_integer_matches(value, ks_field_widen(field, number));
	if (field->kind == KS_FIELD_NUMBER || !ks_field_read_bytes(field, &encoder->raw, &bytes))
		return !value;
	if (field->kind == KS_FIELD_ARRAY)
		return array_matches(value, field, bytes);
	return value && ks_json_text_matches(ks_json_get_text(value), bytes);
}

static int put_bytes(GByteArray *payload, const struct ks_field *field, const void *data,
		     size_t size, struct ks_error *err)
{
	uint8_t *to = ks_payload_allocate_field(payload, field, size, err);

	if (to)
		memcpy(to, data, size);
	return to ? 0 : -1;
}

static int put_number(uint8_t *to, const struct ks_field *field, struct ks_json *value,
		      struct ks_error *err)
{
	__int128 count = (__int128)1 << (8 * field->width);
	__int128 min = field->is_signed ? -count / 2 : 0;
	__int128 integer;

	if (ks_json_parse_integer(value, field->name, min, min + count - 1, &integer, err))
		return -1;
	ks_store(to, field->width, field->big_endian, (uint64_t)integer);
	return 0;
}

static int put_string(GByteArray *payload, const struct ks_field *field, struct ks_json *value,
		      struct ks_error *err)
{
	const char *text = value ? ks_json_get_text(value) : "";
	size_t size = strlen(text);

	if (ks_json_has_type(value, KS_JSON_STRING) && value->size > size)
		return ks_fail(err, "%s: a string cannot hold \\u0000", field->name);
	/* A fixed field is zeroed already, and may be filled to its end. */
	return put_bytes(payload, field, text, size + (field->location != KS_LOCATION_FIXED), err);
}

static int put_array(GByteArray *payload, const struct ks_field *field, struct ks_json *value,
		     struct ks_error *err)
{
	size_t count;
	uint8_t *to;

	if (value && !ks_json_has_type(value, KS_JSON_ARRAY))
		return ks_fail(err, "%s: must be an array of integers", field->name);
	count = value ? value->size : 0;
	to = ks_payload_allocate_field(payload, field, count * field->width, err);
	if (!to || !value)
		return to ? 0 : -1;
	KS_JSON_FOR_EACH(element, value) {
		if (put_number(to, field, element->value, err))
			return -1;
		to += field->width;
	}
	return 0;
}

static int put_field(const struct encoder *encoder, const struct ks_field *field,
		     struct ks_error *err)
{
	struct ks_json *value = ks_json_get(encoder->line->fields, field->name);
	struct ks_bytes bytes;

	if (value && encoder->raw.data && is_unchanged(encoder, field) &&
	    ks_field_read_extent(field, &encoder->raw, &bytes))
		return put_bytes(encoder->payload, field, bytes.data, bytes.size, err);
	if (field->kind == KS_FIELD_STRING)
		return put_string(encoder->payload, field, value, err);
	if (field->kind == KS_FIELD_ARRAY)
		return put_array(encoder->payload, field, value, err);
	return value ? put_number(encoder->payload->data + field->offset, field, value, err) : 0;
}

static int put_fields(const struct encoder *encoder, const struct ks_event *event,
		      struct ks_error *err)
{
	if (ks_payload_start(encoder->payload, event, err))
		return -1;
	for (size_t i = 0; i < event->n_fields; i++)
		if (!event->fields[i].common && put_field(encoder, &event->fields[i], err))
			return -1;
	return 0;
}

static int put_common_fields(const struct encoder *encoder, const struct ks_event *event,
			     bool big_endian, struct ks_error *err)
{
	GByteArray *payload = encoder->payload;

	if (payload->len < KS_COMMON_SIZE)
		return 0;
	for (size_t i = 0; i < event->n_fields && event->fields[i].common; i++) {
		const struct ks_field *field = &event->fields[i];
		struct ks_json *value = ks_json_get(encoder->line->object, field->name);

		if (value && field->kind == KS_FIELD_NUMBER &&
		    field->offset + field->size <= payload->len &&
		    put_number(payload->data + field->offset, field, value, err))
			return -1;
	}
	ks_store(payload->data + KS_COMMON_TYPE_AT, sizeof(uint16_t), big_endian,
		 (uint64_t)ABS(event->id));
	ks_store(payload->data + KS_COMMON_PID_AT, sizeof(int32_t), big_endian,
		 (uint32_t)encoder->line->recorded_pid);
	return 0;
}

static int check_field_names(const struct ks_event *event, const struct ks_line *line,
			     struct ks_error *err)
{
	KS_JSON_FOR_EACH(member, line->fields) {
		const struct ks_field *field = ks_event_find_field(event, member->name);

		if (member->value && (!field || field->common))
			return ks_fail(err, "the event %s has no field '%s'", event->name,
				       member->name);
	}
	return 0;
}

static int parse_hex(const char *text, GByteArray *bytes, struct ks_error *err)
{
	g_byte_array_set_size(bytes, (guint)(strlen(text) / 2));
	for (uint8_t *to = bytes->data; *text; text += 2) {
		if (!g_ascii_isxdigit(text[0]) || !g_ascii_isxdigit(text[1]))
			return ks_fail(err, "raw: must be pairs of hexadecimal digits");
		*to++ = (uint8_t)(g_ascii_xdigit_value(text[0]) << 4 |
				  g_ascii_xdigit_value(text[1]));
	}
	return 0;
}

int ks_line_encode(struct ks_line *line, const struct ks_header *header,
		   const struct ks_event *event, GByteArray *buffer, struct ks_error *err)
{
	struct encoder encoder = { .payload = buffer, .line = line };
	g_autoptr(GByteArray) raw = line->raw ? g_byte_array_sized_new(1) : NULL;
	bool is_unedited = raw;

	if ((raw && parse_hex(line->raw, raw, err)) || check_field_names(event, line, err))
		return -1;
	if (raw)
		encoder.raw = (struct ks_entry){ .data = raw->data, .size = raw->len };
	g_byte_array_set_size(buffer, 0);
	for (size_t i = 0; is_unedited && i < event->n_fields; i++)
		is_unedited = event->fields[i].common || is_unchanged(&encoder, &event->fields[i]);
	if (is_unedited)
		g_byte_array_append(buffer, raw->data, raw->len);
	else if (put_fields(&encoder, event, err))
		return -1;
	line->entry.event = event->id;
	line->entry.data = buffer->data;
	line->entry.size = buffer->len;
	return put_common_fields(&encoder, event,
				 event->id >= 0 && header->machines[event->machine].big_endian,
				 err);
}
