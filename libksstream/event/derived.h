/* Formats and payloads of the derived events. */
#ifndef KS_DERIVED_H
#define KS_DERIVED_H

#include "format_builder.h"

/* The event's name within the system "ks". */
const char *ks_derived_get_name(enum ks_derived id);

/* The id of the interval with that name, or 0. */
int32_t ks_derived_find_interval(const char *name);

/* Sets the interval_kind and interval_status of an event whose fields are parsed. */
void ks_derived_classify(struct ks_event *event);

/* True for the intervals that ks-sched derives. */
static inline bool ks_event_is_sched_interval(int32_t id)
{
	return id <= KS_EVENT_WAKEUP_LATENCY && id >= KS_EVENT_DISCARDED;
}

/* True for those that ks-sched --sleeps adds. */
static inline bool ks_event_is_sleep(int32_t id)
{
	return id <= KS_EVENT_SLEEP && id >= KS_EVENT_DISCARDED_SLEEP;
}

/* True for those that ks-span adds. */
static inline bool ks_event_is_span(int32_t id)
{
	return id <= KS_EVENT_SPAN && id >= KS_EVENT_DISCARDED_SPAN;
}

/* Gives a machine the format of a derived event, unless it has one. */
[[nodiscard]] int ks_derived_define(struct ks_header *header, uint16_t machine, enum ks_derived id,
				    const struct ks_field_spec *fields, struct ks_error *err);

int ks_marks_define(struct ks_header *header, uint16_t machine, struct ks_error *err);

enum { KS_MARK_SIZE = 16 };

/*
 * A mark at the ts, stream, CPU and pid of another entry, with its payload in the
 * caller's buffer. value is ks/lost's count (-1 if unknown) or ks/clock_held's
 * step back; ks/lost_begin has none.
 */
struct ks_entry ks_mark_make(enum ks_derived id, const struct ks_entry *at, int64_t value,
			     uint8_t payload[KS_MARK_SIZE]);

/* A mark's value, or -1 if its payload has none. */
int64_t ks_mark_get_value(const struct ks_entry *mark);

/*
 * Keeps one CPU's time from stepping back. Start it as KS_HOLD_START and give
 * it each recorded event's timestamp in recorded order.
 */
struct ks_hold {
	int64_t highest;
	bool holding;
};

#define KS_HOLD_START ((struct ks_hold){ INT64_MIN, false })

/*
 * Raises *ts to the highest so far. For the first event of a held run, returns
 * how far its clock stepped back: a ks/clock_held mark goes before it. Else 0.
 */
static inline int64_t ks_hold_apply(struct ks_hold *hold, int64_t *ts)
{
	int64_t step = 0;

	if (*ts >= hold->highest) {
		*hold = (struct ks_hold){ *ts, false };
		return 0;
	}
	if (!hold->holding && __builtin_sub_overflow(hold->highest, *ts, &step))
		step = INT64_MAX;
	hold->holding = true;
	*ts = hold->highest;
	return step;
}

#endif
