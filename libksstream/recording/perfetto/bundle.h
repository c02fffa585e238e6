/* An FtraceEventBundle holds consecutive events of one CPU, as messages and as compact arrays. */
#ifndef KS_PFTRACE_BUNDLE_H
#define KS_PFTRACE_BUNDLE_H

#include <ksstream/error.h>

#include "wire.h"

constexpr uint16_t COMM_SIZE = 16;

enum bundle_tag {
	BUNDLE_EVENT = BYTES_TAG(2),
	BUNDLE_LOST_EVENTS = VARINT_TAG(3),
	BUNDLE_DESCRIPTOR = BYTES_TAG(11),
};

/* The field numbers of CompactSched. The first time of an array is absolute, the rest deltas. */
enum compact_field {
	SWITCH_TIME = 1,
	SWITCH_PREV_STATE,
	SWITCH_NEXT_PID,
	SWITCH_NEXT_PRIO,
	COMPACT_NAME, /* no array, but a repeated string */
	SWITCH_NAME_INDEX,
	WAKING_TIME,
	WAKING_PID,
	WAKING_TARGET_CPU,
	WAKING_PRIO,
	WAKING_NAME_INDEX,
	WAKING_FLAGS, /* empty in older traces */
	COMPACT_FIELD_END,
};

struct bundle {
	struct ks_bytes compact;
	struct wire arrays[COMPACT_FIELD_END];
	uint32_t switch_count, waking_count;
	uint64_t cpu;
	uint64_t clock;
	uint64_t previous_end_ts; /* 0 in the first bundle of a CPU */
	bool has_previous_end_ts;
	bool has_lost_events;
	bool has_recorder_error; /* the recorder skipped a page that it could not parse */
};

/* The field numbers of FtraceEvent that need special treatment. */
enum event_number {
	EVENT_SCHED_SWITCH = 4,
	EVENT_SCHED_WAKING = 20,
	EVENT_TASK_RENAME = 236,
	EVENT_EXEC = 237,
	EVENT_GENERIC = 327,
};

enum event_body_tag {
	EVENT_SWITCH_PREV_PID = VARINT_TAG(2),
	EVENT_SWITCH_PREV_STATE = VARINT_TAG(4),
	EVENT_SWITCH_NEXT_COMM = BYTES_TAG(5),
	EVENT_SWITCH_NEXT_PID = VARINT_TAG(6),
	EVENT_WAKING_PID = VARINT_TAG(2),
};

/* An FtraceEvent. */
struct event {
	int64_t ts;
	int32_t pid;
	uint8_t flags;
	uint32_t number; /* 0 if the event has no body */
	struct ks_bytes body;
};

/* The results of these two point into bytes. */
[[nodiscard]] int ks_pftrace_parse_bundle(struct ks_bytes bytes, struct bundle *bundle,
					  struct ks_error *err);
[[nodiscard]] int ks_pftrace_parse_event(struct ks_bytes bytes, struct event *event,
					 struct ks_error *err);

/* Replaces the elements of names, each COMM_SIZE bytes padded with NULs, with the bundle's. */
void ks_pftrace_load_names(const struct bundle *bundle, GArray *names);

#endif
