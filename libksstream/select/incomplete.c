#include <ksstream/interval.h>

#include "event/filtered.h"
#include "event/pool.h"
#include "incomplete.h"
#include "name_lookup.h"
#include "span/span_entry.h"

struct ks_incomplete_test {
	const struct ks_selector *selector;
	struct ks_matcher *matcher;
	struct ks_events *events;
	const struct ks_header *header;
	bool selects_only_tasks; /* which every interval states exactly */
	bool tests_unknown_sched_field, tests_unknown_span_field;
	bool tests_span_name;
	bool tests_uncertain;
	GByteArray *payload;
};

struct ks_incomplete_test *ks_incomplete_test_new(const struct ks_selector *selector,
						  struct ks_matcher *matcher,
						  struct ks_events *events)
{
	/* The fields that only complete, or only incomplete intervals of a kind have. */
	static const char *const sched_fields[] = {
		"kind",		 "reason", "initial",	     "waker",
		"waker_context", "by",	   "start",	     "inferred",
		"state",	 "timer",  "timer_lateness", "timer_slack",
		"total_latency", "steal",  "steal_unknown",  nullptr
	};
	static const char *const span_fields[] = { "self_duration", "label",   "depth",
						   "reason",	    "initial", nullptr };
	struct ks_incomplete_test *test = KS_NEW(events, struct ks_incomplete_test, 1);
	const struct ks_filter_field *field;

	*test = (struct ks_incomplete_test){
		.selector = selector,
		.matcher = matcher,
		.events = events,
		.header = ks_events_get_header(events),
		.selects_only_tasks = !selector->cpus.n_ranges && !selector->streams.n_ranges &&
				      !selector->events && !selector->where,
		.payload = KS_OWN(events, g_byte_array_new()),
	};
	for (size_t i = 0; selector->where && (field = ks_filter_get_field(selector->where, i));
	     i++) {
		test->tests_uncertain |= !strcmp(field->name, "uncertain");
		test->tests_span_name |= !strcmp(field->name, "name");
		test->tests_unknown_sched_field |= g_strv_contains(sched_fields, field->name);
		test->tests_unknown_span_field |= g_strv_contains(span_fields, field->name);
	}
	return test;
}

/* What the selector and earlier filters do to the events of one interval kind. */
struct kind_state {
	bool has_samples; /* a complete event is not dropped */
	bool has_unnamed_samples; /* a complete event matches no event pattern */
	bool is_discarded_dropped;
};

static struct kind_state get_kind_state(const struct ks_incomplete_test *test,
					const struct ks_event *event)
{
	const struct ks_machine *machine = &test->header->machines[event->machine];
	struct kind_state state = {};

	/* Formats are sorted by id, so the derived ones are first. */
	for (size_t f = 0; f < machine->n_formats; f++) {
		const struct ks_format *format = &test->header->formats[machine->formats[f]];
		const struct ks_event *other;
		bool is_dropped;

		if (format->id >= 0)
			break;
		other = ks_events_get(test->events, event->machine, format->id);
		if (other->interval_kind != event->interval_kind)
			continue;
		is_dropped = ks_machine_get_filter_state(machine, format->id) == KS_DROPPED;
		if (other->interval_status == KS_INTERVAL_DISCARDED)
			state.is_discarded_dropped |= is_dropped;
		if (other->interval_status != KS_INTERVAL_COMPLETE)
			continue;
		state.has_samples |= !is_dropped;
		state.has_unnamed_samples |=
			!ks_format_matches(format, ks_selector_get_event_patterns(test->selector));
	}
	return state;
}

/* A copy of the entry with 0 in a field. Its payload lasts until the next call. */
static struct ks_entry clear_field(struct ks_incomplete_test *test, const struct ks_entry *entry,
				   const char *name)
{
	const struct ks_field *field = ks_event_find_field(ks_events_of(test->events, entry), name);
	struct ks_entry copy = *entry;
	int64_t value;

	if (!ks_field_read_number(field, entry, &value))
		return copy;
	g_byte_array_append(g_byte_array_set_size(test->payload, 0), entry->data, entry->size);
	memset(test->payload->data + field->offset, 0, field->size);
	copy.data = test->payload->data;
	return copy;
}

/* This function and those below return 1 if the entry is selected, 0 or -1. */
static int test_variant(struct ks_incomplete_test *test, struct ks_entry entry,
			struct ks_error *err)
{
	int result = ks_matcher_test(test->matcher, &entry, err);

	return result < 0 ? -1 : !result;
}

static int test_on_every_cpu(struct ks_incomplete_test *test, struct ks_entry entry,
			     struct ks_error *err)
{
	const struct ks_header *header = test->header;
	uint16_t machine = header->streams[entry.stream].machine;
	int result = 0;

	for (size_t s = 0; s < header->n_streams; s++) {
		const struct ks_stream *stream = &header->streams[s];
		size_t count = stream->n_cpus ?: header->machines[machine].cpu_count ?: KS_MAX_CPUS;

		for (size_t c = 0; !result && stream->machine == machine && c < count; c++) {
			entry.stream = (uint16_t)s;
			entry.cpu = stream->n_cpus ? stream->cpus[c].id : (uint16_t)c;
			result = test_variant(test, entry, err);
		}
	}
	return result;
}

static int test_discarded(struct ks_incomplete_test *test, const struct ks_entry *entry,
			  struct ks_error *err)
{
	const struct ks_field *field = ks_event_find_field(ks_events_of(test->events, entry),
							   "reason");
	struct ks_entry shortest = clear_field(test, entry, "duration");
	struct ks_bytes reason;

	if (field && field->kind == KS_FIELD_STRING && ks_field_read_bytes(field, entry, &reason) &&
	    ks_discard_is_single_wait(reason))
		return test_variant(test, shortest, err);
	return test_on_every_cpu(test, *entry, err) ?: test_on_every_cpu(test, shortest, err);
}

static int test_as_certain(struct ks_incomplete_test *test, const struct ks_entry *entry,
			   struct ks_error *err)
{
	return test->tests_uncertain ?
		       test_variant(test, clear_field(test, entry, "uncertain"), err) :
		       0;
}

/* Whether the filter tests a field that an incomplete interval does not know. */
static bool is_undecidable(const struct ks_incomplete_test *test, const struct ks_event *event,
			   const struct ks_entry *entry)
{
	struct ks_span_fields fields;

	if (event->interval_kind != KS_INTERVAL_SPAN)
		return test->tests_unknown_sched_field;
	if (test->tests_unknown_span_field || !test->tests_span_name)
		return test->tests_unknown_span_field;
	/* Most ends do not state the name. */
	fields = ks_span_find_fields(event);
	return !ks_span_read(&fields, entry).name.size;
}

int ks_incomplete_test_entry(struct ks_incomplete_test *test, const struct ks_entry *entry,
			     struct ks_error *err)
{
	const struct ks_event *event;
	struct kind_state state;
	bool is_complete;

	if (test->selects_only_tasks)
		return 0;
	event = ks_events_of(test->events, entry);
	is_complete = event->interval_status == KS_INTERVAL_COMPLETE;
	if (!event->interval_kind || event->interval_kind == KS_INTERVAL_RUN ||
	    (is_complete && !test->tests_uncertain))
		return 0;
	/* If an event is dropped entirely, the header tells later stages. */
	state = get_kind_state(test, event);
	if (!state.has_samples || (is_complete && state.is_discarded_dropped) ||
	    ks_machine_get_filter_state(&test->header->machines[event->machine], event->id) ==
		    KS_DROPPED)
		return 0;
	if (is_complete)
		return test_as_certain(test, entry, err);
	if (!ks_matcher_matches_task(test->matcher, entry))
		return 0;
	/* Inverted event patterns may remove this entry, but keep samples of its task. */
	if (is_undecidable(test, event, entry) ||
	    (test->selector->invert && state.has_unnamed_samples))
		return 1;
	return event->interval_status == KS_INTERVAL_DISCARDED ? test_discarded(test, entry, err) :
								 test_as_certain(test, entry, err);
}
