#include <inttypes.h>

#include <ksstream/limits.h>

#include "message.h"

/* The layout of a value after its type byte. */
struct layout {
	uint8_t length_width; /* bytes that hold a length */
	uint8_t fixed_size; /* bytes that the length does not count */
	uint8_t values_per_item; /* values per unit of length; 0 if it counts bytes */
};

enum { FIRST_TAGGED = 0xc0, NEVER_USED = 0xc1 };

static const struct layout layouts[] = {
	{ 0, 0, 0 }, { 0, 0, 0 }, { 0, 0, 0 }, { 0, 0, 0 }, /* nil, unused, booleans */
	{ 1, 0, 0 }, { 2, 0, 0 }, { 4, 0, 0 }, /* bin */
	{ 1, 1, 0 }, { 2, 1, 0 }, { 4, 1, 0 }, /* ext */
	{ 0, 4, 0 }, { 0, 8, 0 }, /* float */
	{ 0, 1, 0 }, { 0, 2, 0 }, { 0, 4, 0 }, { 0, 8, 0 }, /* uint */
	{ 0, 1, 0 }, { 0, 2, 0 }, { 0, 4, 0 }, { 0, 8, 0 }, /* int */
	{ 0, 2, 0 }, { 0, 3, 0 }, { 0, 5, 0 }, { 0, 9, 0 }, { 0, 17, 0 }, /* fixext */
	{ 1, 0, 0 }, { 2, 0, 0 }, { 4, 0, 0 }, /* str */
	{ 2, 0, 1 }, { 4, 0, 1 }, /* array */
	{ 2, 0, 2 }, { 4, 0, 2 }, /* map */
};

ssize_t ks_frame_scan(struct ks_frame *frame, const uint8_t *data, size_t available,
		      struct ks_error *err)
{
	while (frame->pending_count) {
		struct layout layout = { 0 };
		uint64_t length = 0;
		uint8_t first;

		if (frame->size >= available)
			return (ssize_t)frame->size + 1;
		first = data[frame->size];
		if (first == NEVER_USED)
			return ks_fail(err, "invalid msgpack type byte 0x%02x", first);
		if (first >= FIRST_TAGGED && first < FIRST_TAGGED + G_N_ELEMENTS(layouts)) {
			layout = layouts[first - FIRST_TAGGED];
		} else if (first >= 0xa0 && first < FIRST_TAGGED) {
			length = first & 0x1f;
		} else if (first >= 0x80 && first < 0xa0) {
			length = first & 0x0f;
			layout.values_per_item = first < 0x90 ? 2 : 1;
		}
		if (frame->size + 1 + layout.length_width > available)
			return (ssize_t)(frame->size + 1 + layout.length_width);
		if (layout.length_width)
			length = ks_load(data + frame->size + 1, layout.length_width, true);
		frame->size += 1U + layout.length_width + layout.fixed_size +
			       (layout.values_per_item ? 0 : length);
		frame->pending_count += length * layout.values_per_item - 1;
		frame->item_count += length * layout.values_per_item;
		if (frame->size > KS_MAX_MESSAGE)
			return ks_fail(err, "a message of %zu bytes or more; the limit is %d",
				       frame->size, KS_MAX_MESSAGE);
		if (frame->item_count > KS_MAX_ITEMS)
			return ks_fail(err,
				       "a message of %" PRIu64 " values or more; the limit is %d",
				       frame->item_count, KS_MAX_ITEMS);
	}
	return (ssize_t)frame->size;
}

const msgpack_object *ks_map_get(const msgpack_object *map, const char *key)
{
	if (map->type != MSGPACK_OBJECT_MAP)
		return NULL;
	for (uint32_t i = 0; i < map->via.map.size; i++)
		if (ks_object_equals(&map->via.map.ptr[i].key, key))
			return &map->via.map.ptr[i].val;
	return NULL;
}

bool ks_object_equals(const msgpack_object *object, const char *text)
{
	struct ks_bytes bytes;

	return ks_object_get_bytes(object, &bytes) && bytes.size == strlen(text) &&
	       !memcmp(bytes.data, text, bytes.size);
}

bool ks_object_get_int(const msgpack_object *object, int64_t min, int64_t max, int64_t *value)
{
	if (object && object->type == MSGPACK_OBJECT_NEGATIVE_INTEGER)
		*value = object->via.i64;
	else if (object && object->type == MSGPACK_OBJECT_POSITIVE_INTEGER &&
		 object->via.u64 <= INT64_MAX)
		*value = (int64_t)object->via.u64;
	else
		return false;
	return *value >= min && *value <= max;
}

bool ks_object_get_bytes(const msgpack_object *object, struct ks_bytes *bytes)
{
	if (object && object->type == MSGPACK_OBJECT_STR)
		*bytes = (struct ks_bytes){ (const uint8_t *)object->via.str.ptr,
					    object->via.str.size };
	else if (object && object->type == MSGPACK_OBJECT_BIN)
		*bytes = (struct ks_bytes){ (const uint8_t *)object->via.bin.ptr,
					    object->via.bin.size };
	else
		return false;
	return true;
}

static int append_bytes(void *buffer, const char *data, size_t size)
{
	g_string_append_len(buffer, data, (gssize)size);
	return 0;
}

void ks_packer_init(msgpack_packer *packer, GString *buffer)
{
	msgpack_packer_init(packer, buffer, append_bytes);
}

/* Vectorised, unlike GLib's tests: every stage writes a megabyte of formats. */
static bool is_ascii(const char *text, size_t size)
{
	uint8_t bits = 0;

	for (size_t i = 0; i < size; i++)
		bits |= (uint8_t)text[i];
	return bits < 0x80;
}

void ks_pack_text(msgpack_packer *packer, const char *text)
{
	size_t size = text ? strlen(text) : 0;

	if (is_ascii(text, size) || g_utf8_validate_len(text, size, NULL))
		msgpack_pack_str_with_body(packer, text, size);
	else
		msgpack_pack_bin_with_body(packer, text, size);
}

void ks_pack_message(msgpack_packer *packer, const char *type, size_t key_count)
{
	msgpack_pack_map(packer, 1 + key_count);
	ks_pack_text(packer, "type");
	ks_pack_text(packer, type);
}
