#include "payload.h"

/* A __data_loc word holds a position and a length of 16 bits each. */
enum { MAX_DATA_LOC = 0xffff };

/* Extends the payload with zeros to cover size bytes at offset, and returns their address. */
static uint8_t *extend_payload(GByteArray *payload, size_t offset, size_t size)
{
	size_t old_size = payload->len;

	if (offset + size > old_size) {
		g_byte_array_set_size(payload, (guint)(offset + size));
		memset(payload->data + old_size, 0, offset + size - old_size);
	}
	return payload->data + offset;
}

int ks_payload_start(GByteArray *payload, const struct ks_event *event, struct ks_error *err)
{
	size_t fixed_size = KS_COMMON_SIZE;

	for (size_t i = 0; i < event->n_fields; i++) {
		const struct ks_field *field = &event->fields[i];

		fixed_size = MAX(fixed_size,
				 field->offset +
					 (field->location == KS_LOCATION_TAIL ? 0 : field->size));
	}
	if (fixed_size > KS_MAX_PAYLOAD)
		return ks_fail(err, "the format of %s is damaged", event->name);
	extend_payload(g_byte_array_set_size(payload, 0), 0, fixed_size);
	return 0;
}

uint8_t *ks_payload_allocate_field(GByteArray *payload, const struct ks_field *field, size_t size,
				   struct ks_error *err)
{
	size_t base = field->location == KS_LOCATION_REL_LOC ? field->offset + field->size : 0;
	size_t offset = payload->len;

	if (field->location == KS_LOCATION_FIXED && size > field->size) {
		ks_error_set(err, "%s: takes %zu bytes, and the field has %u", field->name, size,
			     field->size);
		return NULL;
	}
	if (field->location == KS_LOCATION_FIXED || field->location == KS_LOCATION_TAIL)
		return extend_payload(payload, field->offset, size);
	if (size > MAX_DATA_LOC || offset - base > MAX_DATA_LOC) {
		ks_error_set(err, "%s: an entry's strings and arrays are limited to %d bytes",
			     field->name, MAX_DATA_LOC);
		return NULL;
	}
	ks_store(payload->data + field->offset, sizeof(uint32_t), field->big_endian,
		 size << 16 | (offset - base));
	return extend_payload(payload, offset, size);
}
