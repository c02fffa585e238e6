/* What an entry's payload means: its event's name and fields. */
#ifndef KSSTREAM_EVENT_H
#define KSSTREAM_EVENT_H

#include <ksstream/bytes.h>
#include <ksstream/header.h>
#include <ksstream/limits.h>
#include <ksstream/matrix.h>

#pragma GCC visibility push(default)

enum ks_field_kind { KS_FIELD_NUMBER, KS_FIELD_STRING, KS_FIELD_ARRAY };

/* Where a string or an array lies. */
enum ks_field_location {
	KS_LOCATION_FIXED, /* size bytes at offset */
	KS_LOCATION_TAIL, /* from offset to the payload's end */
	KS_LOCATION_DATA_LOC, /* a word at offset holds length << 16 | position */
	KS_LOCATION_REL_LOC, /* likewise, counted from the end of that word */
};

struct ks_field {
	const char *name;
	const char *type; /* as declared, without the bracket after the name */
	enum ks_field_kind kind;
	enum ks_field_location location;
	uint32_t offset;
	uint32_t size;
	uint8_t width; /* of the number or of one element: 1, 2, 4 or 8 */
	bool is_signed;
	bool big_endian;
	bool common; /* common_pid and its like */
};

/*
 * Entries of the system "ks", which stages derive. They have formats like any event. Their ids
 * are negative, and their payloads are little-endian, with the id's magnitude as common_type.
 */
enum ks_derived {
	KS_EVENT_LOST_BEGIN = -1,
	KS_EVENT_LOST = -2,
	KS_EVENT_CLOCK_HELD = -3,
	KS_EVENT_WAKEUP_LATENCY = -4,
	KS_EVENT_PREEMPT_LATENCY = -5,
	KS_EVENT_RUN = -6,
	KS_EVENT_OPEN_WAIT = -7,
	KS_EVENT_DISCARDED = -8,
	KS_EVENT_TASK_NAME = -9,
	KS_EVENT_SPAN = -10,
	KS_EVENT_OPEN_SPAN = -11,
	KS_EVENT_DISCARDED_SPAN = -12,
	KS_EVENT_SLEEP = -13,
	KS_EVENT_OPEN_SLEEP = -14,
	KS_EVENT_DISCARDED_SLEEP = -15,
	KS_EVENT_CURRENT_TASK = -16,
	KS_EVENT_TASK_TGID = -17,
};

/* A mark says that the recording is faulty there: ks/lost_begin, ks/lost or ks/clock_held. */
static inline bool ks_event_is_mark(int32_t id)
{
	return id < 0 && id >= KS_EVENT_CLOCK_HELD;
}

/* These entries only update a task's name or process. Programs neither print nor count them. */
static inline bool ks_event_is_task_attribute(int32_t id)
{
	return id == KS_EVENT_TASK_NAME || id == KS_EVENT_TASK_TGID;
}

/* A derived event with a numeric field "duration" is an interval, which ends at its entry. */
enum ks_interval_kind {
	KS_INTERVAL_NONE,
	KS_INTERVAL_RUN, /* the task ran on the entry's CPU */
	KS_INTERVAL_WAIT, /* the task was runnable */
	KS_INTERVAL_OTHER, /* it is known by its event's name */
	KS_INTERVAL_SLEEP, /* the task slept, after it left the entry's CPU */
	KS_INTERVAL_SPAN, /* between a begin and an end event; spans may nest */
};

/* Only a complete interval is a sample. */
enum ks_interval_status {
	KS_INTERVAL_COMPLETE,
	KS_INTERVAL_OPEN, /* the data cut it, so its duration is a lower bound */
	KS_INTERVAL_DISCARDED, /* its duration is an upper bound, or unknown */
};

struct ks_event {
	int32_t id;
	uint16_t machine;
	uint32_t index; /* counts events from 0 as they are first asked for: a key for caches */
	const char *system; /* "" without a format */
	const char *name; /* "unknown_ID" without a format */
	const char *text; /* the format; NULL if there is none */
	const char *format_error; /* NULL, or why the fields are unknown */
	struct ks_field *fields; /* the common ones first */
	size_t n_fields;
	enum ks_interval_kind interval_kind;
	enum ks_interval_status interval_status;
};

struct ks_events;

/* Formats are parsed on first use. The header must outlive the result, and gain no machine. */
struct ks_events *ks_events_new(const struct ks_header *header);
/* Also frees every object that was created from events. */
void ks_events_free(struct ks_events *events);
const struct ks_header *ks_events_get_header(const struct ks_events *events);

/* Never NULL for an id within limits.h. The result lasts as long as events. */
const struct ks_event *ks_events_get(struct ks_events *events, uint16_t machine, int32_t id);
const struct ks_event *ks_events_of(struct ks_events *events, const struct ks_entry *entry);

/* Matches a shell pattern of the form "name" or "system/name"; "system:name" works too. */
bool ks_event_matches(const char *pattern, const char *system, const char *name);

/* NULL if the event has no such field. */
const struct ks_field *ks_event_find_field(const struct ks_event *event, const char *name);

/* The text field of a marker, which is what was written to trace_marker; NULL for other events. */
const struct ks_field *ks_event_find_marker_field(const struct ks_event *event);

/* Element i of bytes that ks_field_read_bytes() gave. Cast to uint64_t unless is_signed. */
static inline int64_t ks_field_read_element(const struct ks_field *field, const uint8_t *bytes,
					    size_t i)
{
	unsigned int unused = 64 - 8U * field->width;
	uint64_t value;

	/* Most are plain ints. */
	if (G_LIKELY(field->width == 4 && field->is_signed && !field->big_endian))
		return (int32_t)ks_load(bytes + i * 4, 4, false);
	value = ks_load(bytes + i * field->width, field->width, field->big_endian);
	return field->is_signed ? (int64_t)(value << unused) >> unused : (int64_t)value;
}

/* The true value of what ks_field_read_element() or ks_field_read_number() gave. */
static inline __int128 ks_field_widen(const struct ks_field *field, int64_t value)
{
	return field->is_signed ? (__int128)value : (__int128)(uint64_t)value;
}

/* False if the field is NULL or no number, or the payload is too short for it. */
static inline bool ks_field_read_number(const struct ks_field *field, const struct ks_entry *entry,
					int64_t *value)
{
	if (!field || field->kind != KS_FIELD_NUMBER || field->offset + field->size > entry->size)
		return false;
	*value = ks_field_read_element(field, entry->data + field->offset, 0);
	return true;
}

/* As ks_field_read_bytes(), but with whatever follows a string's NUL or an array's last element. */
static inline bool ks_field_read_extent(const struct ks_field *field, const struct ks_entry *entry,
					struct ks_bytes *bytes)
{
	uint32_t at = field->offset;
	uint32_t size;

	if (at > entry->size)
		return false;
	size = entry->size - at;
	if (field->location == KS_LOCATION_FIXED) {
		size = MIN(size, field->size);
	} else if (field->location != KS_LOCATION_TAIL) {
		uint32_t word;

		if (size < sizeof(word))
			return false;
		word = (uint32_t)ks_load(entry->data + at, sizeof(word), field->big_endian);
		at = (word & 0xffff) +
		     (field->location == KS_LOCATION_REL_LOC ? at + field->size : 0);
		size = word >> 16;
		if (at + size > entry->size)
			return false;
	}
	*bytes = (struct ks_bytes){ entry->data + at, size };
	return true;
}

/*
 * A string up to its NUL, or an array's whole elements. False if they lie
 * outside the payload. A fixed array is cut at the payload's end, as the
 * kernel cuts stack traces.
 */
bool ks_field_read_bytes(const struct ks_field *field, const struct ks_entry *entry,
			 struct ks_bytes *bytes);

/* A text in the form in which ks_field_read_bytes() gives a string, and the comparison of the two.
 */
static inline struct ks_bytes ks_bytes_from_string(const char *text)
{
	return (struct ks_bytes){ (const uint8_t *)text, strlen(text) };
}

static inline bool ks_bytes_equal_string(struct ks_bytes bytes, const char *text)
{
	return !strncmp(text, (const char *)bytes.data, bytes.size) && !text[bytes.size];
}

/*
 * The pid that the kernel recorded, also after ks-sched has rewritten entry->pid.
 * It reads the payload only if the entry lacks KS_UNTOUCHED.
 */
static inline int32_t ks_entry_get_recorded_pid(const struct ks_header *header,
						const struct ks_entry *entry)
{
	if (G_LIKELY(entry->visible & KS_UNTOUCHED) || entry->size < KS_COMMON_SIZE)
		return entry->pid;
	return (int32_t)ks_load(
		entry->data + KS_COMMON_PID_AT, sizeof(int32_t),
		entry->event >= 0 &&
			header->machines[header->streams[entry->stream].machine].big_endian);
}

#pragma GCC visibility pop

#endif
