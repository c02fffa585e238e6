#include "cpu_decoder.h"
#include "sched/sched_event.h"

constexpr uint64_t NO_TIME = UINT64_MAX;
constexpr size_t MAX_COMPACT_PAYLOAD = 64;

static const struct current_task unknown_task = { .pid = KS_UNKNOWN_PID, .prio = KS_NO_PRIO };

/* The three time-ordered lists of a bundle, each at its next event. */
struct cursor {
	struct bundle bundle;
	uint64_t switch_ts, waking_ts, event_ts; /* NO_TIME after the last */
	struct wire fields; /* of the bundle, after event */
	struct event event;
};

void ks_pftrace_decoder_init(struct cpu_decoder *decoder, struct trace_index *index,
			     uint8_t *payload)
{
	*decoder = (struct cpu_decoder){ index, payload, unknown_task,
					 .previous_pid = KS_UNKNOWN_PID };
}

void ks_pftrace_decoder_add_gap(struct cpu_decoder *decoder, struct ks_batch *batch)
{
	ks_batch_add_gap(batch, batch->events.count, -1);
	decoder->current = unknown_task;
	decoder->previous_pid = KS_UNKNOWN_PID;
	decoder->export_candidate.number = 0;
}

static uint64_t read_array(struct cursor *cursor, enum compact_field array)
{
	return wire_read_varint(&cursor->bundle.arrays[array]);
}

static uint64_t peek_array(const struct cursor *cursor, enum compact_field array)
{
	struct wire wire = cursor->bundle.arrays[array];

	return wire_read_varint(&wire);
}

static uint64_t read_next_time(struct cursor *cursor, enum compact_field array, uint64_t ts)
{
	const struct wire *times = &cursor->bundle.arrays[array];

	return times->next == times->end ? NO_TIME : (ts + read_array(cursor, array)) & INT64_MAX;
}

static const uint8_t *read_name(const struct cpu_decoder *decoder, struct cursor *cursor,
				enum compact_field array, struct ks_error *err)
{
	const GArray *names = decoder->index->names;
	uint64_t index = read_array(cursor, array);

	if (index < names->len)
		return (const uint8_t *)names->data + index * COMM_SIZE;
	ks_error_set(err, "a compact_sched name index exceeds the table of %u names", names->len);
	return nullptr;
}

/* The caller has reserved the space. Returns the payload, with its common fields set. */
static uint8_t *start_compact_event(struct ks_matrix *events, int32_t id, uint64_t ts, int32_t pid)
{
	uint8_t *payload = events->data + ks_matrix_get_payload_size(events);

	events->ts[events->count] = (int64_t)ts;
	events->pid[events->count] = pid;
	events->event[events->count] = id;
	ks_payload_encode_common(payload, id, pid);
	return payload;
}

static void finish_compact_event(struct ks_matrix *events, uint32_t size)
{
	uint32_t offset = (uint32_t)ks_matrix_get_payload_size(events);

	events->offset[events->count++] = offset;
	events->offset[events->count] = offset + size;
}

/*
 * A CPU that goes offline stops tracing in its stopper thread and returns idle. The state of the
 * next switch is then the idle task's: nothing preempts the stopper.
 */
static bool has_been_offline(const struct current_task *task, uint64_t prev_state)
{
	return !task->prio && (!prev_state || prev_state == KS_STATE_PREEMPTED) &&
	       !memcmp(task->comm, "migration/", strlen("migration/"));
}

static int decode_switch(struct cpu_decoder *decoder, struct cursor *cursor,
			 struct ks_matrix *events, struct ks_error *err)
{
	const uint8_t *comm = read_name(decoder, cursor, SWITCH_NAME_INDEX, err);
	uint64_t state = read_array(cursor, SWITCH_PREV_STATE);
	int32_t pid = (int32_t)read_array(cursor, SWITCH_NEXT_PID);
	int32_t prio = (int32_t)read_array(cursor, SWITCH_NEXT_PRIO);
	struct current_task *current = &decoder->current;
	uint8_t *payload;

	if (!comm)
		return -1;
	if (has_been_offline(current, state))
		*current = (struct current_task){ .pid = 0, .prio = KS_NO_PRIO };
	payload = start_compact_event(events, ID_COMPACT_SWITCH, cursor->switch_ts, current->pid);
	finish_compact_event(
		events,
		ks_payload_encode(payload, UINT16_MAX, compact_switch_fields,
				  (union ks_value[]){ { .bytes = { current->comm, COMM_SIZE } },
						      { current->pid },
						      { current->prio },
						      { (int64_t)state },
						      { .bytes = { comm, COMM_SIZE } },
						      { pid },
						      { prio } },
				  G_N_ELEMENTS(compact_switch_fields)));
	if (decoder->has_all_switches) {
		decoder->previous_pid = current->pid;
		current->pid = pid;
		current->prio = prio;
		memcpy(current->comm, comm, COMM_SIZE);
	}
	cursor->switch_ts = read_next_time(cursor, SWITCH_TIME, cursor->switch_ts);
	return 0;
}

static int decode_waking(struct cpu_decoder *decoder, struct cursor *cursor,
			 struct ks_matrix *events, struct ks_error *err)
{
	const uint8_t *comm = read_name(decoder, cursor, WAKING_NAME_INDEX, err);
	union ks_value values[] = {
		{ .bytes = { comm, COMM_SIZE } },
		{ (int64_t)read_array(cursor, WAKING_PID) },
		{ (int64_t)read_array(cursor, WAKING_PRIO) },
		{ (int64_t)read_array(cursor, WAKING_TARGET_CPU) },
	};
	uint8_t *payload;

	if (!comm)
		return -1;
	payload = start_compact_event(events, ID_COMPACT_WAKING, cursor->waking_ts,
				      decoder->current.pid);
	payload[COMMON_FLAGS_OFFSET] = (uint8_t)read_array(cursor, WAKING_FLAGS);
	finish_compact_event(events, ks_payload_encode(payload, UINT16_MAX, compact_waking_fields,
						       values, G_N_ELEMENTS(values)));
	cursor->waking_ts = read_next_time(cursor, WAKING_TIME, cursor->waking_ts);
	return 0;
}

/* During the context switch that follows a sched_switch, events still have the previous pid. */
static bool may_be_of_previous_task(const struct cpu_decoder *decoder, const struct event *event)
{
	if (event->number == EVENT_TASK_RENAME || event->number == EVENT_EXEC)
		return false;
	if (decoder->previous_pid == KS_UNKNOWN_PID)
		return decoder->current.pid != KS_UNKNOWN_PID;
	return event->pid == decoder->previous_pid;
}

/*
 * An ordinary event states the current task, which the switches do not show at the start, after a
 * gap, or after an exec has changed its pid.
 */
static void update_current_task(struct cpu_decoder *decoder, const struct event *event)
{
	if (event->number == EVENT_SCHED_SWITCH) {
		decoder->current = unknown_task;
	} else if (event->pid != decoder->current.pid) {
		if (may_be_of_previous_task(decoder, event))
			return;
		decoder->current = (struct current_task){ .pid = event->pid, .prio = KS_NO_PRIO };
	}
	decoder->previous_pid = event->pid;
}

static int read_next_event(struct cpu_decoder *decoder, struct cursor *cursor,
			   struct ks_batch *batch, struct ks_error *err)
{
	bool is_export = decoder->index->types.is_export;
	struct wire_field field;

	cursor->event_ts = NO_TIME;
	while (wire_read_field(&cursor->fields, &field)) {
		if (is_export && field.tag == BUNDLE_LOST_EVENTS) {
			decoder->is_in_export_gap = !decoder->is_in_export_gap;
			ks_pftrace_decoder_add_gap(decoder, batch);
		}
		if (field.tag != BUNDLE_EVENT)
			continue;
		if (ks_pftrace_parse_event(field.bytes, &cursor->event, err))
			return -1;
		if (!is_export || !ks_pftrace_is_placeholder_switch(&cursor->event)) {
			cursor->event_ts = (uint64_t)cursor->event.ts;
			break;
		}
	}
	return 0;
}

static void apply_export_rules(struct cpu_decoder *decoder, const struct event_type *type,
			       const struct event *event, struct ks_batch *batch)
{
	/* An event within a gap is from another buffer of the exported stream. */
	if (decoder->is_in_export_gap)
		ks_pftrace_decoder_add_gap(decoder, batch);
	if (batch->events.count &&
	    ks_pftrace_is_added_event(&decoder->export_candidate, type, event,
				      decoder->index->first_waking_ts))
		batch->events.count--;
	decoder->export_candidate = ks_pftrace_get_export_candidate(event);
}

static int decode_event(struct cpu_decoder *decoder, struct cursor *cursor, struct ks_batch *batch,
			struct ks_error *err)
{
	const struct event *event = &cursor->event;
	const struct event_type *type = ks_pftrace_types_get(&decoder->index->types, event, err);
	struct ks_entry entry = { .ts = event->ts, .data = decoder->payload, .pid = event->pid };

	if (!type)
		return -1;
	entry.event = type->id;
	entry.size = ks_pftrace_type_encode(type, event, decoder->payload, err);
	if (!entry.size)
		return -1;
	if (decoder->index->types.is_export)
		apply_export_rules(decoder, type, event, batch);
	ks_matrix_append(&batch->events, &entry);
	if (decoder->has_all_switches)
		update_current_task(decoder, event);
	return read_next_event(decoder, cursor, batch, err);
}

/*
 * The trace does not keep the order of a tie between the lists. A switch comes last, but before
 * the waking of the task that it puts to sleep, and before an event of the task that it starts.
 */
static bool is_switch_next(const struct cpu_decoder *decoder, const struct cursor *cursor)
{
	uint64_t ts = cursor->switch_ts;

	if (ts != MIN(cursor->waking_ts, cursor->event_ts))
		return ts < MIN(cursor->waking_ts, cursor->event_ts);
	if (ts == cursor->waking_ts)
		return (int32_t)peek_array(cursor, WAKING_PID) == decoder->current.pid;
	return (int32_t)peek_array(cursor, SWITCH_NEXT_PID) == cursor->event.pid;
}

static void reserve_compact_events(const struct bundle *bundle, struct ks_matrix *events)
{
	uint32_t count = bundle->switch_count + bundle->waking_count;

	ks_matrix_reserve(events, events->count + count,
			  ks_matrix_get_payload_size(events) + count * MAX_COMPACT_PAYLOAD);
}

int ks_pftrace_decode_bundle(struct cpu_decoder *decoder, struct ks_bytes bytes,
			     struct ks_batch *batch, struct ks_error *err)
{
	struct cursor cursor = { .fields = wire_open(bytes) };
	struct bundle *bundle = &cursor.bundle;
	int result;

	if (ks_pftrace_parse_bundle(bytes, bundle, err))
		return -1;
	if (bundle->has_recorder_error ||
	    (bundle->has_lost_events && !decoder->index->types.is_export))
		ks_pftrace_decoder_add_gap(decoder, batch);
	ks_pftrace_load_names(bundle, decoder->index->names);
	reserve_compact_events(bundle, &batch->events);
	cursor.switch_ts = read_next_time(&cursor, SWITCH_TIME, 0);
	cursor.waking_ts = read_next_time(&cursor, WAKING_TIME, 0);
	result = read_next_event(decoder, &cursor, batch, err);
	while (!result && (cursor.switch_ts & cursor.waking_ts & cursor.event_ts) != NO_TIME) {
		if (is_switch_next(decoder, &cursor)) {
			bundle->switch_count--;
			result = decode_switch(decoder, &cursor, &batch->events, err);
		} else if (cursor.waking_ts <= cursor.event_ts) {
			bundle->waking_count--;
			result = decode_waking(decoder, &cursor, &batch->events, err);
		} else {
			result = decode_event(decoder, &cursor, batch, err);
			reserve_compact_events(bundle, &batch->events);
		}
	}
	/* The skipped page may be at either end of the bundle. */
	if (bundle->has_recorder_error)
		ks_pftrace_decoder_add_gap(decoder, batch);
	return result;
}
