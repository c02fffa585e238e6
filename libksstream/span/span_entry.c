#include "span_entry.h"
#include "event/derived.h"

const char *const ks_span_fault_names[] = { "",		 "lost",       "no_begin", "missing_end",
					    "ambiguous", "clock_held", "limit" };

/* clang-format off */
#define COMMON_FIELDS \
	{ .name = "duration", .type = KS_S64 }, \
	{ .name = "comm", .type = KS_STRING }, \
	{ .name = "life", .type = KS_U32 }, \
	{ .name = "kind", .type = KS_STRING }, \
	{ .name = "name", .type = KS_STRING }, \
	{ .name = "label", .type = KS_STRING }, \
	{ .name = "depth", .type = KS_U8 }, \
	{ .name = "keyed", .type = KS_U8 }
/* clang-format on */
enum { COMMON_FIELD_COUNT = 8 };

static const struct ks_field_spec open_fields[] = { COMMON_FIELDS, {} };
static const struct ks_field_spec complete_fields[] = { COMMON_FIELDS,
							{ .name = "self_duration", .type = KS_S64 },
							{} };
static const struct ks_field_spec discarded_fields[] = { COMMON_FIELDS,
							 { .name = "reason", .type = KS_STRING },
							 { .name = "initial", .type = KS_U8 },
							 {} };

int ks_span_entry_define(struct ks_header *header, uint16_t machine, struct ks_error *err)
{
	if (ks_derived_define(header, machine, KS_EVENT_SPAN, complete_fields, err) ||
	    ks_derived_define(header, machine, KS_EVENT_OPEN_SPAN, open_fields, err))
		return -1;
	return ks_derived_define(header, machine, KS_EVENT_DISCARDED_SPAN, discarded_fields, err);
}

static inline union ks_value make_string(const char *text)
{
	return (union ks_value){ .bytes = { (const uint8_t *)text, KS_MAX_SPAN_NAME } };
}

/* Returns the payload's size. */
static inline uint32_t encode_span(const struct ks_span *span, uint8_t *payload)
{
	union ks_value values[COMMON_FIELD_COUNT + 2] = {
		{ span->duration },	 make_string(span->comm),
		{ span->life },		 make_string(ks_span_kind_names[span->kind]),
		make_string(span->name), make_string(span->label),
		{ span->depth },	 { span->is_keyed },
		{ span->self_duration },
	};

	ks_payload_encode_common(payload, span->type, span->pid);
	if (G_LIKELY(span->type == KS_EVENT_SPAN))
		return ks_payload_encode(payload, KS_SPAN_PAYLOAD_SIZE, complete_fields, values,
					 COMMON_FIELD_COUNT + 1);
	if (span->type == KS_EVENT_OPEN_SPAN)
		return ks_payload_encode(payload, KS_SPAN_PAYLOAD_SIZE, open_fields, values,
					 COMMON_FIELD_COUNT);
	values[COMMON_FIELD_COUNT] = make_string(ks_span_fault_names[span->fault]);
	values[COMMON_FIELD_COUNT + 1].number = span->is_initial;
	return ks_payload_encode(payload, KS_SPAN_PAYLOAD_SIZE, discarded_fields, values,
				 COMMON_FIELD_COUNT + 2);
}

struct ks_entry ks_span_entry_make(const struct ks_span *span,
				   uint8_t payload[KS_SPAN_PAYLOAD_SIZE])
{
	return (struct ks_entry){
		.ts = span->end,
		.data = payload,
		.size = encode_span(span, payload),
		.pid = span->pid,
		.event = span->type,
		.stream = span->stream,
		.cpu = span->cpu,
		.visible = KS_VISIBLE_ALL,
	};
}

struct ks_span_fields ks_span_find_fields(const struct ks_event *event)
{
	return (struct ks_span_fields){
		ks_event_find_field(event, "kind"),  ks_event_find_field(event, "name"),
		ks_event_find_field(event, "label"), ks_event_find_field(event, "self_duration"),
		ks_event_find_field(event, "depth"), ks_event_find_field(event, "keyed"),
	};
}

static struct ks_bytes read_text(const struct ks_field *field, const struct ks_entry *entry)
{
	struct ks_bytes text;

	return field && field->kind == KS_FIELD_STRING && ks_field_read_bytes(field, entry, &text) ?
		       text :
		       ks_bytes_from_string("");
}

static int64_t read_number(const struct ks_field *field, const struct ks_entry *entry)
{
	int64_t value;

	return ks_field_read_number(field, entry, &value) ? value : 0;
}

static enum ks_span_kind find_kind(struct ks_bytes name)
{
	for (enum ks_span_kind kind = 0; name.size && kind < KS_SPAN_USER; kind++)
		if (*name.data == (uint8_t)*ks_span_kind_names[kind] &&
		    ks_bytes_equal_string(name, ks_span_kind_names[kind]))
			return kind;
	return KS_SPAN_USER;
}

struct ks_bytes ks_span_read_name(const struct ks_span_fields *fields, const struct ks_entry *entry)
{
	return read_text(fields->name, entry);
}

struct ks_span_summary ks_span_read(const struct ks_span_fields *fields,
				    const struct ks_entry *entry)
{
	return (struct ks_span_summary){
		.kind = find_kind(read_text(fields->kind, entry)),
		.name = ks_span_read_name(fields, entry),
		.label = read_text(fields->label, entry),
		.self_duration = read_number(fields->self_duration, entry),
		.depth = (uint8_t)read_number(fields->depth, entry),
		.is_keyed = read_number(fields->keyed, entry),
	};
}
