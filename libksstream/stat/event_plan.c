/* Binds a query to the fields of one event. */
#include "event/filtered.h"
#include "input_state.h"
#include "sched/sched_event.h"
#include "select/name_lookup.h"

static const int32_t wait_event_ids[] = {
	[KS_STAT_WAKEUP] = KS_EVENT_WAKEUP_LATENCY,
	[KS_STAT_PREEMPT] = KS_EVENT_PREEMPT_LATENCY,
};

/* A field that a damaged format mentions is an error, not an absent field. */
static const struct ks_field *find_field(struct ks_stat_input *input, const struct ks_event *event,
					 const char *name)
{
	if (event->format_error && event->text &&
	    ks_format_mentions_field(&(struct ks_format){ .text = (char *)event->text }, name))
		KS_STAT_FAIL(input, KS_ERROR_OTHER, "%s: cannot read field '%s' of %s: %s",
			     input->header->machines[event->machine].source, name, event->name,
			     event->format_error);
	return ks_event_find_field(event, name);
}

static const struct ks_field *find_typed_field(struct ks_stat_input *input,
					       const struct ks_event *event, const char *name,
					       enum ks_field_kind kind)
{
	const struct ks_field *field = find_field(input, event, name);

	return field && field->kind == kind ? field : nullptr;
}

/* Returns whether the event has the fields of all keys. */
static bool find_key_fields(struct ks_stat_input *input, const struct ks_event *event,
			    const struct ks_field **fields)
{
	bool has_all = true;

	for (size_t k = 0; k < input->query->key_count; k++) {
		if (!input->query->keys[k].field)
			continue;
		fields[k] = find_field(input, event, input->query->keys[k].field);
		has_all &= !!fields[k];
	}
	return has_all;
}

static bool is_selected(const struct ks_query *query, const struct ks_event *event)
{
	if (query->interval_kind)
		return event->interval_kind == query->interval_kind;
	if (query->needs_stacks)
		return event->id >= 0;
	/* Marks pass every filter, so they would inflate the counts of any selection. */
	return !ks_event_is_mark(event->id) || query->field ||
	       ks_query_has_key(query, KS_KEY_EVENT) || ks_query_has_key(query, KS_KEY_FIELD);
}

const struct ks_event *ks_stat_get_measured_event(struct ks_stat_input *input, uint16_t machine,
						  enum ks_derived id)
{
	const struct ks_event *event = ks_events_get(input->events, machine, id);
	const struct ks_field *fields[KS_MAX_KEYS];

	if (!ks_query_has_durations(input->query) || !event->text ||
	    !is_selected(input->query, event) ||
	    ks_machine_get_filter_state(&input->header->machines[machine], event->id) == KS_DROPPED)
		return nullptr;
	if (g_strcmp0(input->query->field, "duration") != 0 &&
	    !find_field(input, event, input->query->field))
		return nullptr;
	return find_key_fields(input, event, fields) ? event : nullptr;
}

static const char *intern_label(struct ks_stat_input *input, const struct ks_event *event)
{
	g_autofree char *label = g_strconcat(event->system, "/", event->name, nullptr);

	return ks_groups_intern(&input->stats->groups, ks_bytes_from_string(label));
}

/* For an open or discarded interval: finds the complete events that it belongs to. */
static void find_labels(struct ks_stat_input *input, struct ks_event_plan *plan)
{
	const struct ks_event *event = plan->event;
	bool is_wait = event->interval_kind == KS_INTERVAL_WAIT;
	int32_t other_id = event->interval_kind == KS_INTERVAL_SLEEP ? KS_EVENT_SLEEP :
								       KS_EVENT_SPAN;

	for (size_t i = 0; i < (is_wait ? KS_STAT_WAIT_COUNT : 1); i++) {
		const struct ks_event *complete = ks_stat_get_measured_event(
			input, event->machine, is_wait ? wait_event_ids[i] : other_id);

		plan->labels[i] = complete ? intern_label(input, complete) : nullptr;
		plan->is_incomplete |= !!complete;
	}
	if (is_wait && plan->is_incomplete)
		plan->wait_kind = find_typed_field(input, event, "kind", KS_FIELD_STRING);
	if (!plan->value || event->interval_status == KS_INTERVAL_DISCARDED) {
		plan->value = find_field(input, event, "duration");
		plan->adds_timer_lateness = ks_query_needs_timers(input->query);
	}
}

static void find_interval_fields(struct ks_stat_input *input, struct ks_event_plan *plan)
{
	const struct ks_event *event = plan->event;

	plan->interval_kind = event->interval_kind;
	plan->duration = find_typed_field(input, event, "duration", KS_FIELD_NUMBER);
	plan->life = find_typed_field(input, event, "life", KS_FIELD_NUMBER);
	plan->start = find_typed_field(input, event, "start", KS_FIELD_STRING);
	plan->inferred = find_typed_field(input, event, "inferred", KS_FIELD_NUMBER);
	plan->reason = find_typed_field(input, event, "reason", KS_FIELD_STRING);
	plan->initial = find_typed_field(input, event, "initial", KS_FIELD_NUMBER);
	plan->uncertain = find_typed_field(input, event, "uncertain", KS_FIELD_NUMBER) ?:
				  find_typed_field(input, event, "partial", KS_FIELD_NUMBER);
	plan->timer = find_typed_field(input, event, "timer", KS_FIELD_STRING);
	plan->timer_lateness = find_typed_field(input, event, "timer_lateness", KS_FIELD_NUMBER);
	plan->total_latency = find_typed_field(input, event, "total_latency", KS_FIELD_NUMBER);
	plan->steal = find_typed_field(input, event, "steal", KS_FIELD_NUMBER);
	plan->steal_unknown = find_typed_field(input, event, "steal_unknown", KS_FIELD_NUMBER);
	plan->migrated = find_typed_field(input, event, "migrated", KS_FIELD_NUMBER);
	plan->self_duration = find_typed_field(input, event, "self_duration", KS_FIELD_NUMBER);
	if (event->interval_status != KS_INTERVAL_COMPLETE)
		find_labels(input, plan);
	if (!plan->value || plan->value->kind != KS_FIELD_NUMBER ||
	    (plan->is_incomplete && event->interval_kind == KS_INTERVAL_WAIT && !plan->wait_kind))
		KS_STAT_FAIL(input, KS_ERROR_OTHER,
			     "%s: the format of %s lacks the fields that ks-sched gives it",
			     input->header->machines[event->machine].source, event->name);
}

/* Returns whether the event's entries are counted. */
static bool find_fields(struct ks_stat_input *input, struct ks_event_plan *plan)
{
	const struct ks_query *query = input->query;
	const struct ks_event *event = plan->event;
	bool has_keys = find_key_fields(input, event, plan->keys);

	if (query->field)
		plan->value = find_field(input, event, query->field);
	if (event->interval_kind)
		plan->comm = find_typed_field(input, event, "comm", KS_FIELD_STRING);
	/* Preemption waits have no timer, and a host's intervals no steal time. */
	if (query->interval_kind && event->interval_status == KS_INTERVAL_COMPLETE &&
	    !plan->value && g_strcmp0(query->field, "duration") != 0)
		return false;
	if (event->interval_kind && ks_query_has_durations(query))
		find_interval_fields(input, plan);
	if (query->interval_kind && event->interval_status != KS_INTERVAL_COMPLETE)
		return plan->is_incomplete;
	return plan->is_incomplete || (has_keys && (plan->value || !query->field));
}

void *ks_event_plan_new(void *context, const struct ks_event *event)
{
	struct ks_stat_input *input = context;
	struct ks_stat_machine *machine = &input->machines[event->machine];
	struct ks_event_plan *plan = g_new0(struct ks_event_plan, 1);

	plan->event = event;
	if (input->query->needs_stacks)
		plan->stack_event = ks_stack_event_classify(event);
	if (event->interval_kind == KS_INTERVAL_RUN || event->interval_kind == KS_INTERVAL_WAIT ||
	    ks_sched_classify_event(event))
		plan->stream_flags = KS_STAT_HAS_SCHEDULER_ENTRY;
	else if (event->id >= 0)
		plan->stream_flags = KS_STAT_HAS_OTHER_ENTRY;
	plan->is_counted = is_selected(input->query, event) && find_fields(input, plan);
	if (!plan->is_counted || (plan->value && plan->value->kind != KS_FIELD_NUMBER))
		return plan;
	plan->label = intern_label(input, event);
	for (size_t k = 0; k < input->query->key_count; k++) {
		if (plan->keys[k])
			plan->namers[k] = ks_value_namer_new(input->events, event, plan->keys[k]);
		plan->has_namers |= !!plan->namers[k];
		input->stats->has_value_names[k] |= !!plan->namers[k];
	}
	input->stats->has_recorded_events |= event->id >= 0;
	input->stats->has_intervals |= !!event->interval_kind;
	machine->has_durations |= !!plan->interval_kind;
	for (enum ks_stat_wait kind = 0; kind < KS_STAT_WAIT_COUNT; kind++)
		machine->has_waits[kind] |= event->id == wait_event_ids[kind];
	return plan;
}
