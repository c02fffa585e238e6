#include "trigger.h"
#include "stream/message.h"

static constexpr char HEADER_KEY[] = "snapshot";
static constexpr char EVIDENCE_KEY[] = "evidence";

enum { START, END, EVENT, PID, STREAM, CPU, TRUNCATED, STAGE_COUNT, KEY_COUNT };

static const struct {
	const char *name;
	int64_t min, max;
} keys[KEY_COUNT] = {
	[START] = { "start", INT64_MIN, INT64_MAX },
	[END] = { "end", INT64_MIN, INT64_MAX },
	[EVENT] = { "event", KS_MIN_EVENT, KS_MAX_EVENT },
	[PID] = { "pid", INT32_MIN, INT32_MAX },
	[STREAM] = { "stream", 0, KS_MAX_STREAMS - 1 },
	[CPU] = { "cpu", 0, KS_MAX_CPUS - 1 },
	[TRUNCATED] = { "truncated", 0, 1 },
	[STAGE_COUNT] = { "stage_count", 0, INT64_MAX },
};

static int64_t count_stages(const struct ks_header *header)
{
	size_t count = 0;

	for (size_t m = 0; m < header->n_machines; m++)
		count += header->machines[m].n_stages;
	return (int64_t)count;
}

/* Unpacks the key's value, and sets the offsets at which the pair begins and ends in extra. */
static bool find_key(const struct ks_extra *extra, msgpack_unpacked *value, size_t *begin,
		     size_t *end)
{
	for (*begin = *end = 0; msgpack_unpack_next(value, extra->packed, extra->size, end) > 0;
	     *begin = *end) {
		bool matches = ks_object_equals(&value->data, HEADER_KEY);

		if (msgpack_unpack_next(value, extra->packed, extra->size, end) > 0 && matches)
			return true;
	}
	return false;
}

/* An array of the bits, then the pids. */
static void pack_evidence(msgpack_packer *packer, const struct ks_machine_evidence *evidence)
{
	msgpack_pack_array(packer, 1 + evidence->selected_pids->len);
	msgpack_pack_uint8(packer, evidence->bits);
	for (unsigned int i = 0; i < evidence->selected_pids->len; i++)
		msgpack_pack_int32(packer, g_array_index(evidence->selected_pids, int32_t, i));
}

static void unpack_evidence(const msgpack_object *array, struct ks_machine_evidence *evidence)
{
	int64_t value;

	if (array->type != MSGPACK_OBJECT_ARRAY || !array->via.array.size ||
	    !ks_object_get_int(array->via.array.ptr, 0, INT64_MAX, &value) ||
	    !(value & KS_EVIDENCE_KNOWN))
		return;
	evidence->bits = (uint8_t)value;
	for (uint32_t i = 1; i < array->via.array.size; i++)
		if (ks_object_get_int(&array->via.array.ptr[i], 1, INT32_MAX, &value))
			g_array_append_vals(evidence->selected_pids, &(int32_t){ (int32_t)value },
					    1);
}

void ks_header_set_trigger(struct ks_header *header, const struct ks_trigger *trigger,
			   const struct ks_machine_evidence *evidence)
{
	const int64_t values[KEY_COUNT] = {
		[START] = trigger->start,
		[END] = trigger->end,
		[EVENT] = trigger->event,
		[PID] = trigger->pid,
		[STREAM] = trigger->stream,
		[CPU] = trigger->cpu,
		[TRUNCATED] = trigger->is_truncated,
		[STAGE_COUNT] = count_stages(header),
	};
	struct ks_extra *extra = &header->extra;
	GString *packed = g_string_new_len(extra->packed, (gssize)extra->size);
	msgpack_unpacked previous = {};
	msgpack_packer packer;
	size_t begin, end;

	if (find_key(extra, &previous, &begin, &end))
		g_string_erase(packed, (gssize)begin, (gssize)(end - begin));
	else
		extra->count++;
	msgpack_unpacked_destroy(&previous);
	ks_packer_init(&packer, packed);
	ks_pack_text(&packer, HEADER_KEY);
	msgpack_pack_map(&packer, KEY_COUNT + 1);
	for (int i = 0; i < KEY_COUNT; i++) {
		ks_pack_text(&packer, keys[i].name);
		msgpack_pack_int64(&packer, values[i]);
	}
	ks_pack_text(&packer, EVIDENCE_KEY);
	msgpack_pack_array(&packer, header->n_machines);
	for (size_t m = 0; m < header->n_machines; m++)
		pack_evidence(&packer, &evidence[m]);
	g_free(extra->packed);
	extra->size = packed->len;
	extra->packed = g_string_free(packed, FALSE);
}

bool ks_header_get_trigger(const struct ks_header *header, struct ks_trigger *trigger)
{
	int64_t values[KEY_COUNT] = {};
	msgpack_unpacked map = {};
	size_t begin, end;
	bool is_valid = find_key(&header->extra, &map, &begin, &end);

	for (int i = 0; is_valid && i < KEY_COUNT; i++)
		is_valid = ks_object_get_int(ks_map_get(&map.data, keys[i].name), keys[i].min,
					     keys[i].max, &values[i]);
	msgpack_unpacked_destroy(&map);
	*trigger = (struct ks_trigger){ .start = values[START],
					.end = values[END],
					.event = (int32_t)values[EVENT],
					.pid = (int32_t)values[PID],
					.stream = (uint16_t)values[STREAM],
					.cpu = (uint16_t)values[CPU],
					.is_truncated = values[TRUNCATED] };
	return is_valid && trigger->stream < header->n_streams &&
	       values[STAGE_COUNT] == count_stages(header);
}

void ks_header_get_evidence(const struct ks_header *header, struct ks_machine_evidence *evidence)
{
	const msgpack_object *array = nullptr;
	msgpack_unpacked map = {};
	struct ks_trigger trigger;
	size_t begin, end;

	if (ks_header_get_trigger(header, &trigger) && find_key(&header->extra, &map, &begin, &end))
		array = ks_map_get(&map.data, EVIDENCE_KEY);
	if (array && array->type == MSGPACK_OBJECT_ARRAY &&
	    array->via.array.size == header->n_machines)
		for (size_t m = 0; m < header->n_machines; m++)
			unpack_evidence(&array->via.array.ptr[m], &evidence[m]);
	msgpack_unpacked_destroy(&map);
}
