#include "derived.h"

/* By the magnitude of the id. */
static const struct {
	const char *name;
	enum ks_interval_kind kind;
	enum ks_interval_status status;
} derived_events[] = {
	[-KS_EVENT_LOST_BEGIN] = { .name = "lost_begin" },
	[-KS_EVENT_LOST] = { .name = "lost" },
	[-KS_EVENT_CLOCK_HELD] = { .name = "clock_held" },
	[-KS_EVENT_WAKEUP_LATENCY] = { "wakeup_latency", KS_INTERVAL_WAIT, KS_INTERVAL_COMPLETE },
	[-KS_EVENT_PREEMPT_LATENCY] = { "preempt_latency", KS_INTERVAL_WAIT, KS_INTERVAL_COMPLETE },
	[-KS_EVENT_RUN] = { "run", KS_INTERVAL_RUN, KS_INTERVAL_COMPLETE },
	[-KS_EVENT_OPEN_WAIT] = { "open_wait", KS_INTERVAL_WAIT, KS_INTERVAL_OPEN },
	[-KS_EVENT_DISCARDED] = { "discarded", KS_INTERVAL_WAIT, KS_INTERVAL_DISCARDED },
	[-KS_EVENT_TASK_NAME] = { .name = "task_name" },
	[-KS_EVENT_SPAN] = { "span", KS_INTERVAL_SPAN, KS_INTERVAL_COMPLETE },
	[-KS_EVENT_OPEN_SPAN] = { "open_span", KS_INTERVAL_SPAN, KS_INTERVAL_OPEN },
	[-KS_EVENT_DISCARDED_SPAN] = { "discarded_span", KS_INTERVAL_SPAN, KS_INTERVAL_DISCARDED },
	[-KS_EVENT_SLEEP] = { "sleep", KS_INTERVAL_SLEEP, KS_INTERVAL_COMPLETE },
	[-KS_EVENT_OPEN_SLEEP] = { "open_sleep", KS_INTERVAL_SLEEP, KS_INTERVAL_OPEN },
	[-KS_EVENT_DISCARDED_SLEEP] = { "discarded_sleep", KS_INTERVAL_SLEEP,
					KS_INTERVAL_DISCARDED },
	[-KS_EVENT_CURRENT_TASK] = { .name = "current_task" },
	[-KS_EVENT_TASK_TGID] = { .name = "task_tgid" },
};

const char *ks_derived_get_name(enum ks_derived id)
{
	return derived_events[-id].name;
}

int32_t ks_derived_find_interval(const char *name)
{
	for (int32_t i = 1; i < (int32_t)G_N_ELEMENTS(derived_events); i++)
		if (derived_events[i].kind != KS_INTERVAL_NONE &&
		    !strcmp(name, derived_events[i].name))
			return -i;
	return 0;
}

void ks_derived_classify(struct ks_event *event)
{
	const struct ks_field *duration = ks_event_find_field(event, "duration");

	if (event->id >= 0)
		return;
	if ((size_t)-event->id < G_N_ELEMENTS(derived_events) && derived_events[-event->id].name) {
		event->interval_kind = derived_events[-event->id].kind;
		event->interval_status = derived_events[-event->id].status;
	} else if (duration && duration->kind == KS_FIELD_NUMBER) {
		event->interval_kind = KS_INTERVAL_OTHER;
	}
}

int ks_derived_define(struct ks_header *header, uint16_t machine, enum ks_derived id,
		      const struct ks_field_spec *fields, struct ks_error *err)
{
	struct ks_format_spec spec = { "ks", ks_derived_get_name(id), .fields = fields };

	if (id == KS_EVENT_LOST_BEGIN)
		spec.print = "\"events are missing from here\"";
	/* A stored stream keeps its own format. */
	if (ks_header_find_format(header, machine, id))
		return 0;
	return ks_format_define(header, machine, id, &spec, err);
}

/* By the magnitude of the id. */
static const struct ks_field_spec mark_fields[][2] = {
	[-KS_EVENT_LOST] = { { .name = "count", .type = KS_S64 } },
	[-KS_EVENT_CLOCK_HELD] = { { .name = "step", .type = KS_S64 } },
};

int ks_marks_define(struct ks_header *header, uint16_t machine, struct ks_error *err)
{
	for (int id = KS_EVENT_LOST_BEGIN; ks_event_is_mark(id); id--)
		if (ks_derived_define(header, machine, id, mark_fields[-id], err))
			return -1;
	return 0;
}

struct ks_entry ks_mark_make(enum ks_derived id, const struct ks_entry *at, int64_t value,
			     uint8_t payload[KS_MARK_SIZE])
{
	struct ks_entry mark = *at;

	ks_payload_encode_common(payload, id, at->pid);
	mark.event = id;
	mark.visible = KS_VISIBLE_ALL;
	mark.data = payload;
	mark.size = ks_payload_encode(payload, KS_MARK_SIZE, mark_fields[-id],
				      &(union ks_value){ value }, id != KS_EVENT_LOST_BEGIN);
	return mark;
}

int64_t ks_mark_get_value(const struct ks_entry *mark)
{
	if (mark->size < KS_MARK_SIZE)
		return -1;
	return (int64_t)ks_load(mark->data + KS_COMMON_SIZE, sizeof(int64_t), false);
}
