/*
 * A trace has no formats. A first pass collects the fields that each type of event has, from which
 * the formats are built; the second pass encodes the events as payloads of those formats.
 */
#ifndef KS_PFTRACE_EVENT_TYPES_H
#define KS_PFTRACE_EVENT_TYPES_H

#include "bundle.h"
#include "event/cache.h"
#include "event/format_builder.h"

constexpr size_t MAX_EVENT_FIELDS = 128;
constexpr size_t MAX_NAME_SIZE = 128;
constexpr size_t COMMON_FLAGS_OFFSET = 2;

enum field_conversion : uint8_t {
	CONVERSION_NONE,
	CONVERSION_DEVICE, /* from the dev_t of user space to the kernel's */
	CONVERSION_EXPORT_STATE,
};

struct event_field {
	char *name;
	uint32_t number; /* 0 in a generic event */
	uint64_t value_bits; /* the bitwise OR of its values */
	uint64_t last_event; /* the event_count of its type when it last occurred; 0 if never */
	enum field_conversion conversion;
	bool is_text;
	bool is_signed;
	bool is_repeated;
};

struct event_type {
	int32_t id;
	uint32_t number; /* in FtraceEvent */
	char *system; /* NULL if the trace does not state it */
	char *name;
	const char *name_suffix; /* of its format; NULL for none */
	struct event_field *fields;
	size_t n_fields;
	uint64_t event_count;
	bool is_omitted; /* all its events are removed in the second pass */
	struct ks_field_spec *specs; /* the format's fields; each tag is an index into fields */
	size_t n_specs;
};

/* The ids of the formats for the compact arrays. Those of the event types follow. */
enum { ID_COMPACT_SWITCH = 1, ID_COMPACT_WAKING, ID_FIRST_TYPE };

struct event_types {
	GPtrArray *all;
	GHashTable *by_number;
	GHashTable *by_name; /* generic events */
	struct ks_cache cache; /* of by_number */
	bool is_export;
};

void ks_pftrace_types_init(struct event_types *types, bool is_export);
void ks_pftrace_types_release(struct event_types *types);

/* Adds the type that a GenericEventDescriptor describes, unless its number is taken. */
[[nodiscard]] int ks_pftrace_types_add_descriptor(struct event_types *types,
						  struct ks_bytes descriptor, struct ks_error *err);

/* The event's type, which is added if it is new; NULL on failure. */
struct event_type *ks_pftrace_types_get(struct event_types *types, const struct event *event,
					struct ks_error *err);

/* NULL if the trace has no such type. */
struct event_type *ks_pftrace_types_find_number(const struct event_types *types, uint32_t number);
struct event_type *ks_pftrace_types_find_generic(const struct event_types *types, const char *name);

/* The first pass: validates the body of an event, and notes its fields. */
[[nodiscard]] int ks_pftrace_type_add_event(struct event_type *type, struct ks_bytes body,
					    struct ks_error *err);

/* The second pass. payload has UINT16_MAX bytes. Returns the size, or 0 on failure. */
uint32_t ks_pftrace_type_encode(const struct event_type *type, const struct event *event,
				uint8_t *payload, struct ks_error *err);

/* Sets value to the field of that name in an event's body. False if the body lacks it. */
bool ks_pftrace_type_read_field(const struct event_type *type, struct ks_bytes body,
				const char *name, struct wire_field *value);

#endif
