#include "interval_entry.h"

/* Far above the kernel's 15 bytes, for names from ks-pack. */
constexpr size_t MAX_STRING = 255;
constexpr size_t MAX_FIELDS = 15;

/* The fields' tags. */
enum {
	DURATION,
	COMM,
	LIFE,
	BY,
	PRIO,
	START,
	STATE,
	SLEEP_STATE,
	KIND,
	REASON,
	UNCERTAIN,
	INFERRED,
	INITIAL,
	PARTIAL,
	MIGRATED,
	WAKER_CONTEXT,
	TIMER,
	TIMER_LATENESS,
	TIMER_SLACK,
	TOTAL_LATENCY,
	/* Only in a guest. They come last in a table. */
	STEAL,
	STEAL_UNKNOWN,
};

/* clang-format off */
#define COMMON_FIELDS \
	{ "duration", KS_S64, .tag = DURATION }, \
	{ "comm", KS_STRING, .tag = COMM }, \
	{ "life", KS_U32, .tag = LIFE }
#define STEAL_FIELDS \
	{ "steal", KS_S64, .tag = STEAL }, \
	{ "steal_unknown", KS_U8, .tag = STEAL_UNKNOWN }
/* clang-format on */

/* By the magnitude of the event's id. */
static const struct ks_field_spec fields[][MAX_FIELDS + 1] = {
	[-KS_EVENT_WAKEUP_LATENCY] = {
		COMMON_FIELDS,
		{ "waker", KS_S32, .tag = BY },
		{ "prio", KS_S32, .tag = PRIO },
		{ "start", KS_STRING, .tag = START },
		{ "uncertain", KS_U8, .tag = UNCERTAIN },
		{ "inferred", KS_U8, .tag = INFERRED },
		{ "initial", KS_U8, .tag = INITIAL },
		{ "timer", KS_STRING, .tag = TIMER },
		{ "timer_lateness", KS_S64, .tag = TIMER_LATENESS },
		{ "timer_slack", KS_S64, .tag = TIMER_SLACK },
		{ "total_latency", KS_S64, .tag = TOTAL_LATENCY },
		STEAL_FIELDS,
	},
	[-KS_EVENT_PREEMPT_LATENCY] = {
		COMMON_FIELDS,
		{ "by", KS_S32, .tag = BY },
		{ "prio", KS_S32, .tag = PRIO },
		{ "uncertain", KS_U8, .tag = UNCERTAIN },
		STEAL_FIELDS,
	},
	[-KS_EVENT_RUN] = {
		COMMON_FIELDS,
		{ "state", KS_STRING, .tag = STATE },
		{ "partial", KS_U8, .tag = PARTIAL },
		{ "migrated", KS_U8, .tag = MIGRATED },
		STEAL_FIELDS,
	},
	[-KS_EVENT_OPEN_WAIT] = {
		COMMON_FIELDS,
		{ "kind", KS_STRING, .tag = KIND },
		{ "prio", KS_S32, .tag = PRIO },
		{ "uncertain", KS_U8, .tag = UNCERTAIN },
		{ "initial", KS_U8, .tag = INITIAL },
		{ "timer_lateness", KS_S64, .tag = TIMER_LATENESS },
	},
	[-KS_EVENT_DISCARDED] = {
		COMMON_FIELDS,
		{ "kind", KS_STRING, .tag = KIND },
		{ "reason", KS_STRING, .tag = REASON },
		{ "prio", KS_S32, .tag = PRIO },
		{ "initial", KS_U8, .tag = INITIAL },
		{ "timer_lateness", KS_S64, .tag = TIMER_LATENESS },
	},
	[-KS_EVENT_SLEEP] = {
		COMMON_FIELDS,
		{ "state", KS_STRING, .tag = SLEEP_STATE },
		{ "waker", KS_S32, .tag = BY },
		{ "waker_context", KS_STRING, .tag = WAKER_CONTEXT },
		{ "prio", KS_S32, .tag = PRIO },
		{ "uncertain", KS_U8, .tag = UNCERTAIN },
	},
	[-KS_EVENT_OPEN_SLEEP] = {
		COMMON_FIELDS,
		{ "state", KS_STRING, .tag = SLEEP_STATE },
		{ "prio", KS_S32, .tag = PRIO },
		{ "initial", KS_U8, .tag = INITIAL },
	},
	[-KS_EVENT_DISCARDED_SLEEP] = {
		COMMON_FIELDS,
		{ "reason", KS_STRING, .tag = REASON },
		{ "prio", KS_S32, .tag = PRIO },
		{ "initial", KS_U8, .tag = INITIAL },
	},
};

int ks_interval_entry_define(struct ks_header *header, uint16_t machine, bool has_steal,
			     struct ks_error *err)
{
	for (int id = KS_EVENT_WAKEUP_LATENCY; ks_event_is_sched_interval(id); id--) {
		struct ks_field_spec table[MAX_FIELDS + 1] = {};

		for (size_t i = 0; i < MAX_FIELDS && (has_steal || fields[-id][i].tag < STEAL); i++)
			table[i] = fields[-id][i];
		if (ks_derived_define(header, machine, id, table, err))
			return -1;
	}
	return 0;
}

int ks_interval_entry_define_sleeps(struct ks_header *header, uint16_t machine,
				    struct ks_error *err)
{
	for (int id = KS_EVENT_SLEEP; ks_event_is_sleep(id); id--)
		if (ks_derived_define(header, machine, id, fields[-id], err))
			return -1;
	return 0;
}

/* Inlined with a constant id, the loops over the tables become a few stores. */
#define SPECIALISED static inline __attribute__((always_inline))

SPECIALISED const char *get_string(const struct ks_tracked_interval *interval,
				   const struct ks_interval_details *details, uint16_t tag)
{
	switch (tag) {
	case START:
		return ks_sched_kind_name(interval->wait.started_by);
	case STATE:
		return ks_state_name(interval->state);
	case SLEEP_STATE:
		return interval->state ? ks_state_name(interval->state) : "unknown";
	case WAKER_CONTEXT:
		return details->wakeup.context;
	case TIMER:
		return details->wakeup.timer;
	case KIND:
		return ks_wait_kind_name(interval->wait.kind);
	case REASON:
		return ks_discard_reason_get_name(interval->discard_reason);
	default:
		return interval->task->comm;
	}
}

SPECIALISED int64_t get_number(const struct ks_tracked_interval *interval,
			       const struct ks_interval_details *details, uint16_t tag)
{
	switch (tag) {
	case DURATION:
		return ks_get_elapsed(interval->start, interval->end);
	case LIFE:
		return interval->task->life;
	case PRIO:
		return interval->prio;
	case UNCERTAIN:
		return interval->uncertain;
	case INFERRED:
		return interval->inferred;
	case INITIAL:
		return interval->initial;
	case PARTIAL:
		return interval->partial;
	case MIGRATED:
		return interval->migrated;
	case TIMER_LATENESS:
		return details->wakeup.timer_lateness;
	case TIMER_SLACK:
		return details->wakeup.timer_slack;
	case TOTAL_LATENCY:
		return ks_add_durations(details->wakeup.timer_lateness,
					ks_get_elapsed(interval->start, interval->end));
	case STEAL:
		return MAX(details->steal, 0);
	case STEAL_UNKNOWN:
		return details->steal < 0;
	default:
		return interval->wait.by;
	}
}

/* Returns the payload's size. */
SPECIALISED uint32_t encode_fields(enum ks_derived id, const struct ks_tracked_interval *interval,
				   const struct ks_interval_details *details, bool has_steal,
				   uint8_t *payload)
{
	union ks_value values[MAX_FIELDS];
	size_t count = 0;

#pragma GCC unroll 16
	for (size_t i = 0; i < MAX_FIELDS; i++) {
		const struct ks_field_spec *field = &fields[-id][i];

		count += field->name && (has_steal || field->tag < STEAL);
		if (field->type == KS_STRING)
			values[i].bytes = (struct ks_bytes){ (const uint8_t *)get_string(
								     interval, details, field->tag),
							     MAX_STRING };
		else
			values[i].number = get_number(interval, details, field->tag);
	}
	return ks_payload_encode(payload, KS_INTERVAL_PAYLOAD_SIZE, fields[-id], values, count);
}

static uint32_t encode_interval(const struct ks_tracked_interval *interval,
				const struct ks_interval_details *details, uint8_t *payload)
{
	if (details->has_steal)
		return encode_fields(interval->type, interval, details, true, payload);
	switch (interval->type) {
	case KS_EVENT_RUN:
		return encode_fields(KS_EVENT_RUN, interval, details, false, payload);
	case KS_EVENT_WAKEUP_LATENCY:
		return encode_fields(KS_EVENT_WAKEUP_LATENCY, interval, details, false, payload);
	case KS_EVENT_PREEMPT_LATENCY:
		return encode_fields(KS_EVENT_PREEMPT_LATENCY, interval, details, false, payload);
	case KS_EVENT_SLEEP:
		return encode_fields(KS_EVENT_SLEEP, interval, details, false, payload);
	default:
		return encode_fields(interval->type, interval, details, false, payload);
	}
}

void ks_interval_entry_make(const struct ks_tracked_interval *interval,
			    const struct ks_interval_details *details,
			    uint8_t payload[KS_INTERVAL_PAYLOAD_SIZE], struct ks_entry *entry)
{
	enum ks_derived id = interval->type;

	ks_payload_encode_common(payload, id, interval->task->pid);
	*entry = (struct ks_entry){
		.ts = interval->end,
		.data = payload,
		.size = encode_interval(interval, details, payload),
		.pid = interval->task->pid,
		.event = id,
		.stream = interval->stream,
		.cpu = interval->cpu,
		.visible = KS_VISIBLE_ALL,
	};
}
