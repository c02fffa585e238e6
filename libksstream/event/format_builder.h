/*
 * Formats and payloads of synthesised events, from one table of fields:
 *
 *	static const struct ks_field_spec fields[] = {
 *		{ .name = "duration", .type = KS_S64 }, { .name = "name", .type = KS_STRING }, {}
 *	};
 *
 * The four common fields come first, and the table's follow without padding.
 */
#ifndef KS_FORMAT_BUILDER_H
#define KS_FORMAT_BUILDER_H

#include <ksstream/event.h>

#define KS_IDENTIFIER_CHARACTERS G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "_"

enum ks_field_type : uint8_t {
	KS_U8,
	KS_S32,
	KS_U32,
	KS_S64,
	KS_U64,
	/* __data_loc fields, whose values follow the last field. */
	KS_STRING,
	KS_U8_ARRAY,
	KS_S64_ARRAY,
	KS_U64_ARRAY,
	/* Values in the field itself. Size 0 is for the last field, if none is __data_loc. */
	KS_INLINE_STRING,
	KS_INLINE_BYTES,
	KS_INLINE_U64_ARRAY,
};

/* A table of these ends with one whose name is NULL. */
struct ks_field_spec {
	const char *name;
	enum ks_field_type type;
	uint16_t size; /* of a KS_INLINE_* field, in bytes */
	uint16_t tag; /* for the table's owner, to identify the source of the value */
	const char *print; /* its part of the format string; NULL for "name=" and a conversion */
	const char *arguments; /* of that part; NULL for the field's value */
};

struct ks_format_spec {
	const char *system;
	const char *name;
	const struct ks_field_spec *fields;
	const char *print; /* all that follows "print fmt: "; NULL joins the fields' parts */
};

/* The text of the format, for g_free(). */
char *ks_format_build_text(const struct ks_format_spec *spec, int32_t id);

/* Adds the format to a machine of the header. */
[[nodiscard]] int ks_format_define(struct ks_header *header, uint16_t machine, int32_t id,
				   const struct ks_format_spec *spec, struct ks_error *err);

/* The bytes of a string end at a NUL, if there is one. Those of an array are little-endian. */
union ks_value {
	int64_t number;
	struct ks_bytes bytes;
};

static inline uint32_t ks_field_spec_get_size(const struct ks_field_spec *field)
{
	if (field->type >= KS_INLINE_STRING)
		return field->size;
	if (field->type == KS_U8)
		return 1;
	return field->type == KS_S64 || field->type == KS_U64 ? 8 : 4;
}

/* Writes the common fields, little-endian, with common_flags and common_preempt_count 0. */
static inline void ks_payload_encode_common(uint8_t *payload, int32_t id, int32_t pid)
{
	ks_store(payload + KS_COMMON_TYPE_AT, sizeof(uint32_t), false, (uint16_t)ABS(id));
	ks_store(payload + KS_COMMON_PID_AT, sizeof(pid), false, (uint32_t)pid);
}

/* Returns the size with the NUL. */
static inline uint32_t ks_payload_encode_string(uint8_t *to, struct ks_bytes text)
{
	uint32_t size = text.size ? (uint32_t)strnlen((const char *)text.data, text.size) : 0;

	if (size)
		memcpy(to, text.data, size);
	to[size] = '\0';
	return size + 1;
}

/*
 * Writes values[i] as fields[i] for all count fields, little-endian, after the common fields.
 * Returns the payload's size, or 0 if a value's bytes.size exceeds its field or what remains of
 * capacity. With a constant table and a constant count of up to 16, it compiles to the stores
 * alone.
 */
[[gnu::always_inline]] static inline uint32_t ks_payload_encode(uint8_t *payload, uint16_t capacity,
								const struct ks_field_spec *fields,
								const union ks_value *values,
								size_t count)
{
	uint32_t offset = KS_COMMON_SIZE;
	uint32_t end = KS_COMMON_SIZE;

#pragma GCC unroll 16
	for (size_t i = 0; i < count; i++)
		end += ks_field_spec_get_size(&fields[i]);
	if (end > capacity)
		return 0;
#pragma GCC unroll 16
	for (size_t i = 0; i < count; i++) {
		enum ks_field_type type = fields[i].type;
		uint32_t size = ks_field_spec_get_size(&fields[i]);
		const struct ks_bytes *bytes = &values[i].bytes;
		uint32_t start = end;

		if (type < KS_STRING) {
			ks_store(payload + offset, size, false, (uint64_t)values[i].number);
		} else if (type >= KS_INLINE_STRING && size) {
			if (bytes->size > size)
				return 0;
			memcpy(memset(payload + offset, 0, size), bytes->data, bytes->size);
		} else if (end + bytes->size >= capacity) {
			return 0;
		} else if (type == KS_STRING || type == KS_INLINE_STRING) {
			end += ks_payload_encode_string(payload + end, *bytes);
		} else {
			memcpy(payload + end, bytes->data, bytes->size);
			end += (uint32_t)bytes->size;
		}
		if (type >= KS_STRING && type < KS_INLINE_STRING)
			ks_store(payload + offset, size, false, (end - start) << 16 | start);
		offset += size;
	}
	return end;
}

#endif
