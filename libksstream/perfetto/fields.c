#include "fields.h"
#include "event/pool.h"
#include "event/print/array.h"
#include "event/print/context.h"
#include "packets.h"

/* Packing is most of the export's work, and most fields have few distinct values. */
enum { MEMO_BITS = 5, MAX_MEMO_TEXT_SIZE = 24 };

struct memo {
	uint64_t number; /* or the size of text */
	uint8_t text[MAX_MEMO_TEXT_SIZE];
	size_t packed_size; /* 0 if the memo is empty */
};

struct slot {
	const struct ks_field *field;
	ProtobufCBinaryData name;
	struct memo *memos; /* allocated on first use, with packed_values */
	uint8_t *packed_values; /* get_memo_capacity() bytes for each memo */
};

struct ks_pf_fields {
	struct ks_events *events;
	enum ks_pf_fields_encoding encoding;
	ProtobufCBinaryData name;
	struct slot *slots;
	size_t slot_count;
	GString *packed;
	size_t prefix_size; /* of the part of packed that all entries share */
	GString *array_text;
};

ProtobufCBinaryData ks_pf_make_text(GStringChunk *texts, const void *text, size_t size)
{
	g_autofree char *valid = NULL;

	if (g_utf8_validate_len(text, size, NULL))
		return (ProtobufCBinaryData){ size, (uint8_t *)text };
	valid = g_utf8_make_valid(text, (gssize)size);
	return (ProtobufCBinaryData){ strlen(valid),
				      (uint8_t *)g_string_chunk_insert(texts, valid) };
}

struct ks_pf_fields *ks_pf_fields_new(struct ks_events *events, const struct ks_event *event,
				      enum ks_pf_fields_encoding encoding)
{
	struct ks_pf_fields *fields = KS_NEW(events, struct ks_pf_fields, 1);
	GStringChunk *names = KS_OWN(events, g_string_chunk_new(0));

	*fields = (struct ks_pf_fields){
		events,
		encoding,
		.name = ks_pf_make_text(names, event->name, strlen(event->name)),
		.slots = KS_NEW(events, struct slot, event->n_fields),
		.packed = KS_OWN(events, g_string_new(nullptr)),
		.array_text = KS_OWN(events, g_string_new(nullptr)),
	};
	if (encoding == KS_PF_GENERIC_EVENT) {
		KsPf__Generic generic = KS_PF__GENERIC__INIT;

		generic.name = fields->name;
		fields->prefix_size = ks_pf__generic__pack(
			&generic, ks_pf_reserve(fields->packed, generic.name.len));
	}
	for (const struct ks_field *field = event->fields; field < event->fields + event->n_fields;
	     field++)
		if (!field->common)
			fields->slots[fields->slot_count++] = (struct slot){
				field,
				.name = ks_pf_make_text(names, field->name, strlen(field->name))
			};
	return fields;
}

ProtobufCBinaryData ks_pf_fields_get_name(const struct ks_pf_fields *fields)
{
	return fields->name;
}

/* In both packers, the two kinds of number share their storage. */
static size_t pack_generic_field(const struct slot *slot, uint64_t number, ProtobufCBinaryData text,
				 uint8_t *to)
{
	KsPf__GenericField part = KS_PF__GENERIC_FIELD__INIT;
	KsPf__Field message = KS_PF__FIELD__INIT;

	part.field = &message;
	message.name = slot->name;
	if (slot->field->kind == KS_FIELD_NUMBER) {
		message.value_case = slot->field->is_signed ? KS_PF__FIELD__VALUE_SIGNED_NUMBER :
							      KS_PF__FIELD__VALUE_NUMBER;
		message.number = number;
	} else {
		message.value_case = KS_PF__FIELD__VALUE_TEXT;
		message.text = text;
	}
	return ks_pf__generic_field__pack(&part, to);
}

static size_t pack_annotation(const struct slot *slot, uint64_t number, ProtobufCBinaryData text,
			      uint8_t *to)
{
	KsPf__TrackEventAnnotation part = KS_PF__TRACK_EVENT_ANNOTATION__INIT;
	KsPf__Annotation message = KS_PF__ANNOTATION__INIT;

	part.annotation = &message;
	message.name = slot->name;
	if (slot->field->kind == KS_FIELD_NUMBER) {
		message.value_case = slot->field->is_signed ?
					     KS_PF__ANNOTATION__VALUE_SIGNED_NUMBER :
					     KS_PF__ANNOTATION__VALUE_NUMBER;
		message.number = number;
	} else {
		message.value_case = KS_PF__ANNOTATION__VALUE_TEXT;
		message.text = text;
	}
	return ks_pf__track_event_annotation__pack(&part, to);
}

/* Appends a field to fields->packed. Its kind selects number or text. */
static void append_field(struct ks_pf_fields *fields, const struct slot *slot, uint64_t number,
			 ProtobufCBinaryData text)
{
	uint8_t *to = ks_pf_reserve(fields->packed, slot->name.len + text.len);

	fields->packed->len += fields->encoding == KS_PF_ANNOTATIONS ?
				       pack_annotation(slot, number, text, to) :
				       pack_generic_field(slot, number, text, to);
}

static size_t get_memo_capacity(const struct slot *slot)
{
	return slot->name.len + MAX_MEMO_TEXT_SIZE + KS_PF_FIELD_OVERHEAD;
}

/* As append_field(). A string is given as text, with its size as number. */
static inline void append_memoized(struct ks_pf_fields *fields, struct slot *slot, uint64_t number,
				   struct ks_bytes text, GStringChunk *texts)
{
	size_t capacity = get_memo_capacity(slot);
	size_t start = fields->packed->len;
	uint64_t hash = number;
	struct memo *memo;
	uint8_t *packed;

	if (G_UNLIKELY(!slot->memos)) {
		slot->memos = KS_NEW(fields->events, struct memo, 1 << MEMO_BITS);
		slot->packed_values = KS_NEW(fields->events, uint8_t, capacity << MEMO_BITS);
	}
	for (size_t i = 0; i < text.size; i++)
		hash = hash * 33 + text.data[i];
	memo = &slot->memos[hash * 0x9e3779b97f4a7c15 >> (64 - MEMO_BITS)];
	packed = slot->packed_values + (size_t)(memo - slot->memos) * capacity;
	if (memo->packed_size && memo->number == number &&
	    (!text.size || !memcmp(memo->text, text.data, text.size))) {
		ks_put(fields->packed, packed, memo->packed_size);
		return;
	}
	append_field(fields, slot, number,
		     text.size ? ks_pf_make_text(texts, text.data, text.size) :
				 (ProtobufCBinaryData){});
	/* U+FFFD is longer than the bytes that it replaces. */
	if (fields->packed->len - start > capacity)
		return;
	memo->number = number;
	memo->packed_size = fields->packed->len - start;
	memcpy(packed, fields->packed->str + start, memo->packed_size);
	if (text.size)
		memcpy(memo->text, text.data, text.size);
}

static ProtobufCBinaryData format_array(GString *buffer, const struct ks_field *field,
					struct ks_bytes bytes)
{
	char *text = ks_reserve(buffer, 5 * bytes.size + 2);

	return (ProtobufCBinaryData){ (size_t)(ks_write_array(text, field, bytes) - text),
				      (uint8_t *)text };
}

ProtobufCBinaryData ks_pf_fields_pack(struct ks_pf_fields *fields, const struct ks_entry *entry,
				      GStringChunk *texts)
{
	fields->packed->len = fields->prefix_size;
	for (struct slot *slot = fields->slots; slot < fields->slots + fields->slot_count; slot++) {
		const struct ks_field *field = slot->field;
		struct ks_bytes bytes;
		int64_t number;

		if (ks_field_read_number(field, entry, &number))
			append_memoized(fields, slot, (uint64_t)number, (struct ks_bytes){}, texts);
		else if (field->kind == KS_FIELD_NUMBER ||
			 !ks_field_read_bytes(field, entry, &bytes))
			continue;
		else if (field->kind != KS_FIELD_STRING)
			append_field(fields, slot, 0,
				     format_array(fields->array_text, field, bytes));
		else if (bytes.size <= MAX_MEMO_TEXT_SIZE)
			append_memoized(fields, slot, bytes.size, bytes, texts);
		else
			append_field(fields, slot, 0,
				     ks_pf_make_text(texts, bytes.data, bytes.size));
	}
	return (ProtobufCBinaryData){ fields->packed->len, (uint8_t *)fields->packed->str };
}
