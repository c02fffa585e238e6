/* Reads the protobuf wire format in place, without a schema and without allocation. */
#ifndef KS_PFTRACE_WIRE_H
#define KS_PFTRACE_WIRE_H

#include <ksstream/bytes.h>

enum wire_type { WIRE_VARINT = 0, WIRE_FIXED64 = 1, WIRE_BYTES = 2, WIRE_FIXED32 = 5 };

#define VARINT_TAG(number) ((number) << 3 | WIRE_VARINT)
#define BYTES_TAG(number) ((number) << 3 | WIRE_BYTES)

constexpr size_t WIRE_MAX_VARINT_SIZE = 10;

/* A cursor in one message or packed array. */
struct wire {
	const uint8_t *next, *end;
	bool is_malformed; /* once set, next equals end */
};

struct wire_field {
	uint32_t tag;
	uint64_t value; /* 0 for WIRE_BYTES */
	struct ks_bytes bytes; /* empty for the other types */
};

static inline struct wire wire_open(struct ks_bytes bytes)
{
	return (struct wire){ bytes.data, bytes.size ? bytes.data + bytes.size : bytes.data,
			      false };
}

static inline struct ks_bytes wire_get_remainder(const struct wire *wire)
{
	return (struct ks_bytes){ wire->next, (size_t)(wire->end - wire->next) };
}

static inline uint32_t wire_get_number(const struct wire_field *field)
{
	return field->tag >> 3;
}

static inline enum wire_type wire_get_type(const struct wire_field *field)
{
	return field->tag & 7;
}

static inline void wire_set_malformed(struct wire *wire)
{
	wire->is_malformed = true;
	wire->next = wire->end;
}

/* Returns 0 and sets is_malformed if the varint is truncated or too long. */
static inline uint64_t wire_read_varint(struct wire *wire)
{
	uint64_t value = 0;

	for (unsigned int shift = 0; shift < 64 && wire->next != wire->end; shift += 7) {
		uint8_t byte = *wire->next++;

		value |= (uint64_t)(byte & 0x7f) << shift;
		if (byte < 0x80)
			return value;
	}
	wire_set_malformed(wire);
	return 0;
}

static inline struct ks_bytes wire_read_bytes(struct wire *wire, uint64_t size)
{
	struct ks_bytes bytes = { wire->next, size };

	if (size > wire_get_remainder(wire).size) {
		wire_set_malformed(wire);
		return wire_get_remainder(wire);
	}
	wire->next += size;
	return bytes;
}

/* False at the end of the message, or if it is malformed. */
static inline bool wire_read_field(struct wire *wire, struct wire_field *field)
{
	uint64_t tag;

	if (wire->next == wire->end)
		return false;
	tag = wire_read_varint(wire);
	*field = (struct wire_field){ (uint32_t)tag, 0, { wire->next, 0 } };
	if (tag > UINT32_MAX || !wire_get_number(field)) {
		wire_set_malformed(wire);
		return false;
	}
	if (wire_get_type(field) == WIRE_VARINT) {
		field->value = wire_read_varint(wire);
	} else if (wire_get_type(field) == WIRE_BYTES) {
		field->bytes = wire_read_bytes(wire, wire_read_varint(wire));
	} else if (wire_get_type(field) == WIRE_FIXED32 || wire_get_type(field) == WIRE_FIXED64) {
		unsigned int width = wire_get_type(field) == WIRE_FIXED32 ? 4 : 8;
		struct ks_bytes bytes = wire_read_bytes(wire, width);

		field->value = bytes.size ? ks_load(bytes.data, width, false) : 0;
	} else {
		wire_set_malformed(wire);
	}
	return !wire->is_malformed;
}

/* The first field with that tag. If there is none, the result is empty and its tag is 0. */
static inline struct wire_field wire_find_field(struct ks_bytes message, uint32_t tag)
{
	struct wire wire = wire_open(message);
	struct wire_field field;

	while (wire_read_field(&wire, &field))
		if (field.tag == tag)
			return field;
	return (struct wire_field){ .bytes.data = (const uint8_t *)"" };
}

/* A string field up to its first NUL and at most max_size bytes, for g_free(). */
static inline char *wire_copy_string(struct ks_bytes bytes, size_t max_size)
{
	return g_strndup((const char *)bytes.data, MIN(bytes.size, max_size));
}

#endif
