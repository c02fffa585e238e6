#include "interval_clip.h"
#include "event/derived.h"
#include "event/filtered.h"
#include "event/payload.h"
#include "matcher.h"

/* By interval kind: what a complete interval becomes if it lasts beyond the window. */
static const struct {
	int32_t id; /* 0 if it keeps its event */
	const char *noun;
} open_events[] = {
	[KS_INTERVAL_WAIT] = { KS_EVENT_OPEN_WAIT, "wait" },
	[KS_INTERVAL_SLEEP] = { KS_EVENT_OPEN_SLEEP, "sleep" },
	[KS_INTERVAL_SPAN] = { KS_EVENT_OPEN_SPAN, "span" },
};

/* Returns false if the payload has no such numeric field. */
static bool set_number(GByteArray *payload, const struct ks_field *field, int64_t value)
{
	if (!field || field->kind != KS_FIELD_NUMBER || field->offset + field->size > payload->len)
		return false;
	ks_store(payload->data + field->offset, field->width, false, (uint64_t)value);
	return true;
}

static int set_text(GByteArray *payload, const struct ks_field *field, struct ks_bytes text,
		    struct ks_error *err)
{
	size_t size;
	uint8_t *target;

	if (!field || field->kind != KS_FIELD_STRING)
		return 0;
	size = field->location == KS_LOCATION_FIXED ? field->size : text.size + 1;
	target = ks_payload_allocate_field(payload, field, size, err);
	if (!target)
		return -1;
	memcpy(memset(target, 0, size), text.data, MIN(text.size, size));
	return 0;
}

/* Builds a payload of the event target from the entry's fields of the same names. */
static int convert_payload(GByteArray *payload, const struct ks_event *target,
			   const struct ks_event *source, const struct ks_entry *entry,
			   struct ks_error *err)
{
	if (ks_payload_start(payload, target, err))
		return -1;
	for (size_t f = 0; f < target->n_fields; f++) {
		const struct ks_field *field = ks_event_find_field(source, target->fields[f].name);
		struct ks_bytes text;
		int64_t number;

		if (ks_field_read_number(field, entry, &number))
			set_number(payload, &target->fields[f], number);
		else if (field && ks_field_read_bytes(field, entry, &text) &&
			 set_text(payload, &target->fields[f], text, err))
			return -1;
	}
	ks_payload_encode_common(payload->data, target->id, entry->pid);
	return 0;
}

/* Fills payload with the entry's fields, except the duration, as they are at end_ts. */
static int build_payload(GByteArray *payload, const struct ks_event *target,
			 const struct ks_event *source, const struct ks_entry *entry,
			 int64_t end_ts, struct ks_error *err)
{
	/* "wakeup" of wakeup_latency, "preempt" of preempt_latency. */
	struct ks_bytes wait_kind = { (const uint8_t *)source->name, strcspn(source->name, "_") };

	if (source->interval_kind == KS_INTERVAL_OTHER) {
		g_byte_array_append(g_byte_array_set_size(payload, 0), entry->data, entry->size);
		return 0;
	}
	if (convert_payload(payload, target, source, entry, err))
		return -1;
	if (target != source && source->interval_kind == KS_INTERVAL_WAIT)
		return set_text(payload, ks_event_find_field(target, "kind"), wait_kind, err);
	if (end_ts == entry->ts || source->interval_kind != KS_INTERVAL_RUN)
		return 0;
	return set_text(payload, ks_event_find_field(target, "state"), ks_bytes_from_string("R"),
			err);
}

int ks_clip_interval(struct ks_interval_clipper *clipper, struct ks_entry *entry,
		     struct ks_error *err)
{
	const struct ks_event *source = ks_events_of(clipper->events, entry);
	const struct ks_machine *machine =
		&ks_events_get_header(clipper->events)->machines[source->machine];
	const struct ks_event *target = source;
	GByteArray *payload = clipper->payload;
	struct ks_interval interval;
	struct ks_time_range part;

	if (!source->interval_kind || entry->ts < clipper->window.first)
		return 0;
	if (ks_intervals_read(clipper->intervals, entry, &interval, err))
		return -1;
	/* Except for a run, an interval that ends in the window is a valid sample as a whole. */
	part.first = source->interval_kind == KS_INTERVAL_RUN ?
			     MAX(interval.start, clipper->window.first) :
			     interval.start;
	part.last = MIN(entry->ts, clipper->window.last);
	if (ks_time_range_is_empty(part) ||
	    (part.first == interval.start && part.last == entry->ts))
		return 0;
	if (source->interval_status == KS_INTERVAL_COMPLETE &&
	    open_events[source->interval_kind].id)
		target = ks_events_get(clipper->events, source->machine,
				       open_events[source->interval_kind].id);
	if (target->format_error)
		return ks_fail(err,
			       "%s: a %s crosses the window's end, but the stream has no format "
			       "for ks/%s",
			       machine->source, open_events[source->interval_kind].noun,
			       ks_derived_get_name(target->id));
	/* The header says that target has no entries, so this one is left past the window. */
	if (ks_machine_get_filter_state(machine, target->id) == KS_DROPPED)
		return 0;
	if (build_payload(payload, target, source, entry, part.last, err))
		return -1;
	set_number(payload, ks_event_find_field(target, "duration"), part.last - part.first);
	if (!set_number(payload, ks_event_find_field(target, "partial"), true) &&
	    target->interval_status == KS_INTERVAL_COMPLETE)
		entry->visible &= (uint8_t)~KS_HIDE_EVENT;
	entry->event = target->id;
	entry->ts = part.last;
	entry->data = payload->data;
	entry->size = payload->len;
	return 0;
}
