#include <inttypes.h>
#include <stdckdint.h>

#include <ksstream/interval.h>

#include "event/classifier.h"

struct interval_fields {
	const struct ks_field *duration, *comm, *life, *uncertain, *initial, *partial;
};

struct ks_intervals {
	struct ks_events *events;
	struct ks_classifier *fields;
};

static void *find_fields(void *, const struct ks_event *event)
{
	struct interval_fields fields = {
		.duration = ks_event_find_field(event, "duration"),
		.comm = ks_event_find_field(event, "comm"),
		.life = ks_event_find_field(event, "life"),
		.uncertain = ks_event_find_field(event, "uncertain"),
		.initial = ks_event_find_field(event, "initial"),
		.partial = ks_event_find_field(event, "partial"),
	};

	return g_memdup2(&fields, sizeof(fields));
}

struct ks_intervals *ks_intervals_new(struct ks_events *events)
{
	struct ks_intervals intervals = { events, ks_classifier_new(events, find_fields, nullptr) };

	return KS_OWN(events, g_memdup2(&intervals, sizeof(intervals)));
}

static int64_t read_number_or(const struct ks_field *field, const struct ks_entry *entry,
			      int64_t value)
{
	ks_field_read_number(field, entry, &value);
	return value;
}

int ks_intervals_read(struct ks_intervals *intervals, const struct ks_entry *entry,
		      struct ks_interval *interval, struct ks_error *err)
{
	const struct interval_fields *fields = ks_classifier_get(intervals->fields, entry->stream,
								 entry->event);
	int64_t duration = read_number_or(fields->duration, entry, -1);

	if (duration < 0 || ckd_sub(&interval->start, entry->ts, duration))
		return ks_fail(err, "the %s entry at %" PRId64 " has no valid duration",
			       ks_events_of(intervals->events, entry)->name, entry->ts);
	if (!fields->comm || fields->comm->kind != KS_FIELD_STRING ||
	    !ks_field_read_bytes(fields->comm, entry, &interval->comm))
		interval->comm = (struct ks_bytes){ (const uint8_t *)"", 0 };
	interval->life = (uint32_t)read_number_or(fields->life, entry, 0);
	interval->uncertain = read_number_or(fields->uncertain, entry, 0);
	interval->initial = read_number_or(fields->initial, entry, 0);
	interval->partial = read_number_or(fields->partial, entry, 0);
	return 0;
}
