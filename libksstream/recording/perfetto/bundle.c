#include <inttypes.h>

#include <ksstream/limits.h>

#include "bundle.h"

/* One bundle of each CPU is in memory, decoded. The recorder's have tens of KiB. */
constexpr size_t MAX_BUNDLE_SIZE = 4 << 20;

enum {
	BUNDLE_CPU = VARINT_TAG(1),
	BUNDLE_COMPACT_SCHED = BYTES_TAG(4),
	BUNDLE_CLOCK = VARINT_TAG(5),
	BUNDLE_ERROR = BYTES_TAG(8),
	BUNDLE_PREVIOUS_END = VARINT_TAG(10),
};

enum { EVENT_TIME = VARINT_TAG(1), EVENT_PID = VARINT_TAG(2), EVENT_FLAGS = VARINT_TAG(5) };

static uint32_t count_varints(struct ks_bytes bytes)
{
	uint32_t count = 0;

	for (size_t i = 0; i < bytes.size; i++)
		count += bytes.data[i] < 0x80;
	return count;
}

static int parse_compact_arrays(struct bundle *bundle, struct ks_error *err)
{
	struct wire wire = wire_open(bundle->compact);
	uint32_t counts[COMPACT_FIELD_END] = {};
	struct wire_field field;

	while (wire_read_field(&wire, &field)) {
		uint32_t number = wire_get_number(&field);

		if (number == COMPACT_NAME || number >= COMPACT_FIELD_END)
			continue;
		if (wire_get_type(&field) != WIRE_BYTES || counts[number] ||
		    (field.bytes.size && field.bytes.data[field.bytes.size - 1] >= 0x80))
			return ks_fail(err, "compact_sched field %u is not one packed array",
				       number);
		bundle->arrays[number] = wire_open(field.bytes);
		counts[number] = count_varints(field.bytes);
	}
	if (wire.is_malformed)
		return ks_fail(err, "malformed compact_sched");
	bundle->switch_count = counts[SWITCH_TIME];
	bundle->waking_count = counts[WAKING_TIME];
	for (unsigned int number = SWITCH_TIME; number < COMPACT_FIELD_END; number++) {
		uint32_t expected = counts[number < WAKING_TIME ? SWITCH_TIME : WAKING_TIME];

		if (counts[number] != expected && number != COMPACT_NAME &&
		    (number != WAKING_FLAGS || counts[number]))
			return ks_fail(err, "compact_sched field %u has %u values for %u events",
				       number, counts[number], expected);
	}
	return 0;
}

int ks_pftrace_parse_bundle(struct ks_bytes bytes, struct bundle *bundle, struct ks_error *err)
{
	struct wire wire = wire_open(bytes);
	struct wire_field field;

	if (bytes.size > MAX_BUNDLE_SIZE)
		return ks_fail(err, "its %zu bytes exceed the limit of %zu", bytes.size,
			       MAX_BUNDLE_SIZE);
	*bundle = (struct bundle){ .cpu = UINT64_MAX };
	while (wire_read_field(&wire, &field)) {
		switch (field.tag) {
		case BUNDLE_CPU:
			bundle->cpu = field.value;
			break;
		case BUNDLE_LOST_EVENTS:
			bundle->has_lost_events |= field.value != 0;
			break;
		case BUNDLE_COMPACT_SCHED:
			if (bundle->compact.size)
				return ks_fail(err, "more than one compact_sched");
			bundle->compact = field.bytes;
			break;
		case BUNDLE_CLOCK:
			bundle->clock = field.value;
			break;
		case BUNDLE_ERROR:
			bundle->has_recorder_error = true;
			break;
		case BUNDLE_PREVIOUS_END:
			bundle->has_previous_end_ts = true;
			bundle->previous_end_ts = field.value;
			break;
		default:
			break;
		}
	}
	if (wire.is_malformed)
		return ks_fail(err, "malformed field");
	if (bundle->cpu == UINT64_MAX)
		return ks_fail(err, "no CPU number");
	if (bundle->cpu >= KS_MAX_CPUS)
		return ks_fail(err, "CPU %" PRIu64 " must be below the limit of %d", bundle->cpu,
			       KS_MAX_CPUS);
	return parse_compact_arrays(bundle, err);
}

void ks_pftrace_load_names(const struct bundle *bundle, GArray *names)
{
	struct wire wire = wire_open(bundle->compact);
	struct wire_field field;

	g_array_set_size(names, 0);
	while (wire_read_field(&wire, &field)) {
		uint8_t comm[COMM_SIZE] = {};

		if (field.tag != BYTES_TAG(COMPACT_NAME))
			continue;
		memcpy(comm, field.bytes.data, MIN(field.bytes.size, sizeof(comm)));
		g_array_append_vals(names, comm, 1);
	}
}

int ks_pftrace_parse_event(struct ks_bytes bytes, struct event *event, struct ks_error *err)
{
	struct wire wire = wire_open(bytes);
	struct wire_field field;

	*event = (struct event){ .ts = -1 };
	while (wire_read_field(&wire, &field)) {
		if (field.tag == EVENT_TIME) {
			event->ts = (int64_t)field.value;
		} else if (field.tag == EVENT_PID) {
			event->pid = (int32_t)field.value;
		} else if (field.tag == EVENT_FLAGS) {
			event->flags = (uint8_t)field.value;
		} else if (wire_get_type(&field) == WIRE_BYTES) {
			event->number = wire_get_number(&field);
			event->body = field.bytes;
		}
	}
	if (wire.is_malformed)
		return ks_fail(err, "malformed event");
	if (event->ts < 0)
		return ks_fail(err, "an event's time is missing or exceeds 63 bits");
	return 0;
}
