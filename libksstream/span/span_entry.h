/* Formats and payloads of ks/span, ks/open_span and ks/discarded_span. */
#ifndef KS_SPAN_ENTRY_H
#define KS_SPAN_ENTRY_H

#include "span_event.h"

/* Why a span is no sample. */
enum ks_span_fault : uint8_t {
	KS_SPAN_VALID,
	KS_SPAN_LOST, /* it overlaps a gap */
	KS_SPAN_NO_BEGIN,
	KS_SPAN_MISSING_END,
	KS_SPAN_AMBIGUOUS, /* its end may be that of another span */
	KS_SPAN_CLOCK_HELD,
	KS_SPAN_LIMIT, /* too many spans were open */
	KS_SPAN_FAULT_COUNT,
};

/* By fault: the values of the field "reason". */
extern const char *const ks_span_fault_names[];

/* A span at its end. */
struct ks_span {
	enum ks_derived type; /* KS_EVENT_SPAN, KS_EVENT_OPEN_SPAN or KS_EVENT_DISCARDED_SPAN */
	enum ks_span_kind kind;
	enum ks_span_fault fault;
	uint8_t depth;
	bool is_keyed;
	bool is_initial; /* it may have begun before the data */
	uint16_t stream, cpu;
	int32_t pid;
	uint32_t life;
	int64_t end;
	int64_t duration, self_duration;
	const char *comm, *name, *label;
};

[[nodiscard]] int ks_span_entry_define(struct ks_header *header, uint16_t machine,
				       struct ks_error *err);

constexpr uint16_t KS_SPAN_PAYLOAD_SIZE = 2048;

/* The entry borrows payload. */
struct ks_entry ks_span_entry_make(const struct ks_span *span,
				   uint8_t payload[KS_SPAN_PAYLOAD_SIZE]);

/* The fields of an event of KS_INTERVAL_SPAN, beyond those of any interval. Each may be NULL. */
struct ks_span_fields {
	const struct ks_field *kind, *name, *label, *self_duration, *depth, *keyed;
};

struct ks_span_fields ks_span_find_fields(const struct ks_event *event);

/* Its texts are borrowed from the payload. A missing field is 0 or empty. */
struct ks_span_summary {
	enum ks_span_kind kind; /* KS_SPAN_USER if it is unknown */
	struct ks_bytes name, label;
	int64_t self_duration;
	uint8_t depth;
	bool is_keyed; /* a key paired it, so it does not nest */
};

struct ks_bytes ks_span_read_name(const struct ks_span_fields *fields,
				  const struct ks_entry *entry);
struct ks_span_summary ks_span_read(const struct ks_span_fields *fields,
				    const struct ks_entry *entry);

#endif
