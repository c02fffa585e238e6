/* Any stream through the span stage, and its bytes through the parser of markers. */
#include <ksstream/interval.h>

#include "event/derived.h"
#include "memory_file.h"
#include "span/marker.h"
#include "span/span_stage.h"

static void check_marker(struct ks_bytes text)
{
	struct ks_atrace_marker marker;

	if (ks_marker_parse_atrace(text, &marker) &&
	    (marker.name.data < text.data ||
	     marker.name.data + marker.name.size > text.data + text.size))
		abort();
}

/* Entries stay in order, and a span's self_duration lies within its duration. */
static void check_spans(struct ks_reader *reader, struct ks_events *events, struct ks_error *err)
{
	struct ks_intervals *intervals = ks_intervals_new(events);
	int64_t last_ts = INT64_MIN;
	struct ks_interval interval;
	struct ks_entry entry;

	for (; ks_reader_entry(reader, &entry, err) > 0; last_ts = entry.ts) {
		const struct ks_event *event = ks_events_of(events, &entry);
		struct ks_span_fields fields = ks_span_find_fields(event);
		int64_t self_duration = ks_span_read(&fields, &entry).self_duration;

		if (entry.ts < last_ts)
			abort();
		if (event->interval_kind == KS_INTERVAL_SPAN &&
		    (ks_intervals_read(intervals, &entry, &interval, err) || self_duration < 0 ||
		     self_duration > entry.ts - interval.start))
			abort();
	}
}

/* The checks do not hold for spans that the input has itself. */
static bool contains_spans(const uint8_t *data, size_t size)
{
	int fd = memory_file(data, size);
	struct ks_reader *reader = ks_reader_new(fd, "input", nullptr);
	struct ks_error err;
	struct ks_header *header = ks_reader_header(reader, &err);
	struct ks_entry entry;
	bool is_found = false;

	while (header && !is_found && ks_reader_entry(reader, &entry, &err) > 0)
		is_found = ks_event_is_span(entry.event);
	for (size_t f = 0; header && f < header->n_formats; f++)
		is_found |= ks_event_is_span(header->formats[f].id);
	ks_reader_free(reader);
	close(fd);
	return is_found;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	static const struct ks_user_span definitions[] = {
		{},
		{ .begin = "print=cycle * begin", .end = "print=cycle * end" },
		{ .begin = "print=cycle [0-9]*" },
		{ .begin = "print=cycle * begin", .end = "print=*", .key = "buf" },
		{ .begin = "sched_waking", .end = "sched_switch", .key = "pid=next_pid" },
	};
	const struct ks_span_options options = { (1U << KS_SPAN_USER) - 1,
						 definitions[size % G_N_ELEMENTS(definitions)] };
	bool has_spans = contains_spans(data, size);
	int fd = memory_file(data, size);
	struct ks_reader *reader = ks_reader_new(fd, "input", nullptr);
	const struct ks_span_tracker *tracker;
	struct ks_error err;

	check_marker((struct ks_bytes){ data, size });
	if (!has_spans && !ks_reader_push_span_stage(reader, &options, &tracker, &err)) {
		struct ks_events *events = ks_events_new(ks_reader_header(reader, &err));

		check_spans(reader, events, &err);
		ks_events_free(events);
	}
	ks_reader_free(reader);
	close(fd);
	return 0;
}
