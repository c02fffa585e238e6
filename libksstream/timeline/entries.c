/* Fills the lanes from the entries of intervals. */
#include <ksstream/interval.h>
#include <ksstream/names.h>

#include "builder.h"
#include "event/derived.h"
#include "event/pool.h"
#include "span/span_entry.h"

struct event_class {
	const struct ks_event *event;
	struct ks_span_fields span_fields;
};

static void *classify_event(void *context, const struct ks_event *event)
{
	struct event_class class = { .event = event };

	/* A discarded sleep or span is only a bound, which would hide what is known. */
	if (!event->interval_kind || (event->interval_status == KS_INTERVAL_DISCARDED &&
				      event->interval_kind != KS_INTERVAL_WAIT))
		return nullptr;
	if (event->interval_kind == KS_INTERVAL_OTHER)
		((struct builder *)context)->tracks_names = true;
	if (event->interval_kind == KS_INTERVAL_SPAN)
		class.span_fields = ks_span_find_fields(event);
	return g_memdup2(&class, sizeof(class));
}

void ks_builder_init_entries(struct builder *builder)
{
	const struct ks_header *header = builder->timeline.header;
	struct ks_events *events = builder->events;

	builder->classes = ks_classifier_new(events, classify_event, builder);
	builder->intervals = ks_intervals_new(events);
	builder->names = ks_names_new(events);
	builder->span_names = KS_OWN(events, g_string_chunk_new(256));
	/* Sets tracks_names before the first entry. */
	for (uint16_t m = 0; m < (uint16_t)header->n_machines; m++)
		for (size_t f = 0; f < header->machines[m].n_formats; f++) {
			int32_t id = header->formats[header->machines[m].formats[f]].id;

			if (id < 0)
				ks_classifier_get_by_event(builder->classes,
							   ks_events_get(events, m, id));
		}
}

/* Returns the stored copy of interval, or NULL. A NULL or idle task selects the lane of the CPU. */
static struct ks_box_interval *add_to_sublane(struct builder *builder, uint16_t machine,
					      const char *title, int64_t group,
					      struct ks_box_interval *interval, int64_t self_time)
{
	struct ks_timeline_lane *owner = interval->task;
	int64_t duration = ks_box_interval_get_duration(interval);
	struct ks_timeline_lane *lane;

	if (!owner || !owner->id)
		owner = ks_builder_get_lane(builder, machine, false, interval->cpu, 0);
	owner->longest_other = MAX(owner->longest_other, MIN(duration, INT64_MAX - 1) + 1);
	if (group == KS_GROUP_USER_SPANS && !interval->is_lower_bound)
		owner->longest_user_span = MAX(owner->longest_user_span, duration);
	lane = ks_builder_get_sublane(builder, owner, title, group, 0);
	lane->rows = lane->rows ?: g_new0(struct ks_span_rows, 1);
	return ks_span_rows_add(lane->rows, &builder->timeline.bins, interval, self_time);
}

static bool is_span_of_cpu(enum ks_span_kind kind)
{
	return kind == KS_SPAN_IRQ || kind == KS_SPAN_SOFTIRQ || kind == KS_SPAN_NMI ||
	       kind == KS_SPAN_TIMER || kind == KS_SPAN_FREQUENCY || kind == KS_SPAN_IDLE;
}

static void add_span(struct builder *builder, const struct event_class *class,
		     const struct ks_entry *entry, struct ks_box_interval *interval)
{
	struct ks_span_summary span = ks_span_read(&class->span_fields, entry);
	struct ks_bytes text = span.label.size ? span.label : span.name;
	enum ks_span_kind kind = span.kind;
	int64_t group = kind == KS_SPAN_USER   ? KS_GROUP_USER_SPANS :
			kind == KS_SPAN_MARKER ? KS_GROUP_MARKERS :
						 KS_GROUP_OTHER_SPANS + kind;
	g_autofree char *name = nullptr;

	if (is_span_of_cpu(kind))
		interval->task = nullptr;
	interval->kind = kind == KS_SPAN_FREQUENCY ? KS_BOX_FREQUENCY : KS_BOX_SPAN;
	/* Keyed spans overlap without nesting, and open ones have no self_duration. */
	interval = add_to_sublane(
		builder, class->event->machine, ks_span_kind_names[kind], group, interval,
		span.is_keyed || interval->is_lower_bound ? -1 : span.self_duration);
	/* Only the names of stored spans take memory. */
	if (!interval)
		return;
	name = g_strndup((const char *)text.data, text.size);
	interval->name = g_string_chunk_insert_const(builder->span_names, name);
	if (kind == KS_SPAN_FREQUENCY)
		interval->frequency = CLAMP(g_ascii_strtoll(name, nullptr, 10), 0, UINT32_MAX);
}

static int add_interval(struct builder *builder, const struct event_class *class,
			const struct ks_entry *entry, struct ks_error *err)
{
	const struct ks_event *event = class->event;
	struct ks_box_interval interval;
	struct ks_timeline_lane *task;
	struct ks_interval fields;

	builder->timeline.has_runs[event->machine] |= event->interval_kind == KS_INTERVAL_RUN;
	if (entry->ts < builder->timeline.bins.min || !(entry->visible & KS_VISIBLE_GRAPH))
		return 0;
	if (ks_intervals_read(builder->intervals, entry, &fields, err))
		return -1;
	if (!ks_builder_accepts(builder, fields.start, entry->ts, entry->cpu))
		return 0;
	task = ks_builder_get_lane(builder, event->machine, true, entry->pid, fields.life);
	interval = (struct ks_box_interval){
		.start = fields.start,
		.end = entry->ts,
		.task = task,
		.comm = task->comm,
		.kind = KS_BOX_OTHER,
		.cpu = entry->cpu,
		.is_uncertain = fields.uncertain,
		.is_lower_bound = fields.partial || fields.initial ||
				  event->interval_status == KS_INTERVAL_OPEN,
		.is_initial = fields.initial,
	};
	if (!task->comm || !fields.comm.size || !ks_bytes_equal_string(fields.comm, task->comm)) {
		ks_names_update(builder->names, entry);
		interval.comm = ks_names_get(builder->names, event->machine, entry->pid);
	}
	if (ks_event_is_sched_interval(event->id)) {
		interval.kind = ks_get_sched_box_kind(event->id);
		ks_builder_add_run_or_wait(builder, &interval);
		return 0;
	}
	ks_builder_set_task_name(builder, task, interval.comm, entry->ts);
	if (event->interval_kind == KS_INTERVAL_SLEEP) {
		interval.kind = KS_BOX_SLEEP;
		ks_track_add(&task->tracks[KS_LAYER_SLEEPS], &builder->timeline.bins, &interval);
	} else if (event->interval_kind == KS_INTERVAL_SPAN) {
		add_span(builder, class, entry, &interval);
	} else {
		interval.name = event->name;
		add_to_sublane(builder, event->machine, event->name,
			       KS_GROUP_OTHER_SPANS + KS_SPAN_KIND_COUNT - (int64_t)event->id,
			       &interval, -1);
	}
	return 0;
}

int ks_builder_add_entries(struct builder *builder, const struct ks_matrix *matrix,
			   struct ks_error *err)
{
	for (uint32_t i = 0; i < matrix->count; i++) {
		const struct event_class *class = nullptr;
		struct ks_entry entry;

		/* Derived events have negative ids. */
		if (matrix->event[i] < 0)
			class = ks_classifier_get(builder->classes, matrix->stream[i],
						  matrix->event[i]);
		if (!class && !builder->tracks_names)
			continue;
		entry = ks_matrix_get_entry(matrix, i);
		if (builder->tracks_names)
			ks_names_update(builder->names, &entry);
		if (class && add_interval(builder, class, &entry, err))
			return -1;
	}
	return 0;
}
