#include <inttypes.h>

#include <ksstream/limits.h>

#include "schema.h"

/* Each table defines T as its struct. A key is named after its member. */
#define SCALAR(m) .name = #m, .offset = offsetof(T, m), .size = sizeof(((T *)0)->m)
#define LIST(m) \
	.name = #m, .offset = offsetof(T, m), .size = sizeof(*((T *)0)->m), \
	.count_offset = offsetof(T, n_##m)
#define RANGE(low, high) .type = KS_KEY_INT, .min = (low), .max = (high)
#define I64 RANGE(INT64_MIN, INT64_MAX)
#define PID RANGE(INT32_MIN, INT32_MAX)
#define CPU RANGE(0, KS_MAX_CPUS - 1)
#define EVENT RANGE(KS_MIN_EVENT, KS_MAX_EVENT)
#define U64 .type = KS_KEY_U64
#define BOOL .type = KS_KEY_BOOL
#define TEXT .type = KS_KEY_TEXT
#define RECORD(r) .type = KS_KEY_RECORD, .record = &(r)
#define REQUIRED .required = true
#define EXTENSIBLE(keys) { keys, G_N_ELEMENTS(keys), offsetof(T, extra) }
/* A correction that is only partly understood would give wrong times. */
#define CLOSED(keys) { keys, G_N_ELEMENTS(keys), 0 }

#define T struct ks_shift_sample
static const struct ks_record_key sample_keys[] = {
	{ SCALAR(time), I64, REQUIRED },
	{ SCALAR(offset), I64, REQUIRED },
	{ SCALAR(scaling), U64, REQUIRED },
	{ SCALAR(fraction), RANGE(0, 63) },
};
static const struct ks_record sample = CLOSED(sample_keys);
#undef T

#define T struct ks_shift_cpu
static const struct ks_record_key shift_keys[] = { { LIST(samples), RECORD(sample) } };
static const struct ks_record shift = CLOSED(shift_keys);
#undef T

#define T struct ks_recorded
static const struct ks_record_key recorded_keys[] = {
	{ LIST(shift), RECORD(shift) },
	{ SCALAR(interpolate), BOOL },
	{ SCALAR(tsc_mult), RANGE(0, UINT32_MAX) },
	{ SCALAR(tsc_shift), RANGE(0, 63) },
	{ SCALAR(tsc_offset), I64 },
	{ SCALAR(offset), I64 },
	{ SCALAR(date), I64 },
};
static const struct ks_record recorded = CLOSED(recorded_keys);
#undef T

#define T struct ks_format
static const struct ks_record_key format_keys[] = {
	{ SCALAR(id), EVENT, REQUIRED },
	{ SCALAR(system), TEXT, REQUIRED },
	{ SCALAR(name), TEXT, REQUIRED },
	{ SCALAR(text), TEXT, REQUIRED },
};
const struct ks_record ks_format_record = EXTENSIBLE(format_keys);
#undef T

#define T struct ks_vcpu
static const struct ks_record_key vcpu_keys[] = {
	{ SCALAR(cpu), CPU, REQUIRED },
	{ SCALAR(pid), PID, REQUIRED },
};
static const struct ks_record vcpu = EXTENSIBLE(vcpu_keys);
#undef T

#define T struct ks_guest
static const struct ks_record_key guest_keys[] = {
	{ SCALAR(name), TEXT },
	{ SCALAR(trace_id), U64 },
	{ LIST(vcpus), RECORD(vcpu) },
};
static const struct ks_record guest = EXTENSIBLE(guest_keys);
#undef T

#define T struct ks_machine
static const struct ks_record_key machine_keys[] = {
	{ SCALAR(source), TEXT },
	{ SCALAR(uname), TEXT },
	{ SCALAR(trace_clock), TEXT },
	{ SCALAR(big_endian), BOOL },
	{ SCALAR(long_size), RANGE(0, 8) },
	{ SCALAR(cpu_count), RANGE(0, KS_MAX_CPUS) },
	{ SCALAR(trace_id), U64 },
	{ SCALAR(host_id), U64 },
	{ LIST(guests), RECORD(guest) },
	{ SCALAR(recorded), RECORD(recorded) },
	{ LIST(formats), RANGE(0, KS_MAX_ITEMS) },
	{ SCALAR(formats_complete), BOOL },
	{ LIST(tasks), .type = KS_KEY_TASKS },
	{ LIST(tgids), .type = KS_KEY_TGIDS },
	{ SCALAR(live), BOOL },
	{ SCALAR(lacks_wakers), BOOL },
	{ SCALAR(lacks_irq_flags), BOOL },
	{ SCALAR(lacks_preempted_state), BOOL },
	{ SCALAR(lacks_switches), BOOL },
	{ SCALAR(staggered), BOOL },
	{ SCALAR(skipped), U64 },
	{ LIST(stages), TEXT },
	{ SCALAR(salvaged), BOOL },
	{ SCALAR(windowed), BOOL },
	{ SCALAR(sched), TEXT },
	{ SCALAR(sleeps), BOOL },
	{ LIST(spans), TEXT },
	{ SCALAR(shared_spans), BOOL },
	{ LIST(dropped), EVENT },
	{ LIST(thinned), EVENT },
};
static const struct ks_record machine = EXTENSIBLE(machine_keys);
#undef T

#define T struct ks_cpu
static const struct ks_record_key cpu_keys[] = {
	{ SCALAR(id), CPU, REQUIRED },
	{ SCALAR(span), .type = KS_KEY_RANGE, REQUIRED },
};
static const struct ks_record cpu = EXTENSIBLE(cpu_keys);
#undef T

#define T struct ks_cpu_stats
static const struct ks_record_key stats_keys[] = {
	{ SCALAR(cpu), CPU, REQUIRED }, { SCALAR(overrun), U64 }, { SCALAR(commit_overrun), U64 },
	{ SCALAR(dropped), U64 },	{ SCALAR(unread), U64 },  { SCALAR(read), U64 },
	{ SCALAR(in_ticks), BOOL },
};
static const struct ks_record stats = EXTENSIBLE(stats_keys);
#undef T

#define T struct ks_stream
static const struct ks_record_key stream_keys[] = {
	{ SCALAR(machine), RANGE(0, KS_MAX_STREAMS - 1) },
	{ SCALAR(buffer), TEXT },
	{ SCALAR(clock), TEXT },
	{ SCALAR(unit), .type = KS_KEY_UNIT },
	{ SCALAR(resolution), RANGE(0, INT64_MAX) },
	{ SCALAR(raw), BOOL },
	{ SCALAR(offset), I64 },
	{ LIST(calibrations), TEXT },
	{ SCALAR(conversion), TEXT },
	{ SCALAR(table_applied), BOOL },
	{ LIST(cpus), RECORD(cpu) },
	{ LIST(stats), RECORD(stats) },
};
static const struct ks_record stream = EXTENSIBLE(stream_keys);
#undef T

#define T struct ks_header
static const struct ks_record_key header_keys[] = {
	{ LIST(machines), RECORD(machine), REQUIRED },
	{ LIST(streams), RECORD(stream), REQUIRED },
	{ LIST(formats), RECORD(ks_format_record) },
};
const struct ks_record ks_header_record = EXTENSIBLE(header_keys);
#undef T

void ks_header_pack(msgpack_packer *packer, const struct ks_header *header, bool has_checksum)
{
	ks_pack_message(packer, "ksstream",
			1U + has_checksum + ks_record_count_keys(&ks_header_record, header));
	ks_pack_text(packer, "version");
	msgpack_pack_array(packer, 2);
	msgpack_pack_int(packer, KS_FORMAT_MAJOR);
	msgpack_pack_int(packer, KS_FORMAT_MINOR);
	if (has_checksum) {
		ks_pack_text(packer, KS_CHECKSUM_KEY);
		msgpack_pack_true(packer);
	}
	ks_record_pack_keys(packer, &ks_header_record, header);
}

static int check_version(const msgpack_object *message, bool *is_1_0, struct ks_error *err)
{
	const msgpack_object *version = ks_map_get(message, "version");
	int64_t major;

	if (!ks_object_equals(ks_map_get(message, "type"), "ksstream"))
		return ks_fail(err, "not a ksstream stream: its first message is no header");
	if (!version || version->type != MSGPACK_OBJECT_ARRAY || version->via.array.size != 2 ||
	    !ks_object_get_int(version->via.array.ptr, 1, INT64_MAX, &major))
		return ks_fail(err, "header: version: must be [major, minor]");
	if (major > KS_FORMAT_MAJOR)
		return ks_fail(err,
			       "stream format version %" PRId64
			       " is newer than this program's %d; upgrade ksstream",
			       major, KS_FORMAT_MAJOR);
	*is_1_0 = ks_object_get_int(&version->via.array.ptr[1], 0, 0, &(int64_t){});
	return 0;
}

static int compare_formats(const void *a, const void *b, void *formats)
{
	const struct ks_format *all = formats;

	return all[*(const uint32_t *)a].id - all[*(const uint32_t *)b].id;
}

static int validate_machine(struct ks_header *header, struct ks_machine *m, struct ks_error *err)
{
	for (size_t i = 0; i < m->n_formats; i++)
		if (m->formats[i] >= header->n_formats)
			return ks_fail(err, "format %u is not in the header", m->formats[i]);
	g_qsort_with_data(m->formats, (int)m->n_formats, sizeof(*m->formats), compare_formats,
			  header->formats);
	for (size_t i = 1; i < m->n_formats; i++)
		if (!compare_formats(&m->formats[i - 1], &m->formats[i], header->formats))
			return ks_fail(err, "two formats have id %d",
				       header->formats[m->formats[i]].id);
	for (size_t c = 0; c < m->recorded.n_shift; c++) {
		const struct ks_shift_cpu *table = &m->recorded.shift[c];

		for (size_t i = 1; i < table->n_samples; i++)
			if (table->samples[i].time <= table->samples[i - 1].time)
				return ks_fail(err,
					       "recorded.shift[%zu].samples[%zu].time %" PRId64
					       " must exceed %" PRId64,
					       c, i, table->samples[i].time,
					       table->samples[i - 1].time);
	}
	if (!m->long_size)
		m->long_size = 8;
	if (m->long_size != 4 && m->long_size != 8)
		return ks_fail(err, "long_size %u must be 4 or 8", m->long_size);
	ks_machine_sort_tasks(m);
	return 0;
}

static int validate_header(struct ks_header *header, struct ks_error *err)
{
	if (header->n_machines > KS_MAX_STREAMS || header->n_streams > KS_MAX_STREAMS)
		return ks_fail(err, "%zu machines and %zu streams; the limit is %d",
			       header->n_machines, header->n_streams, KS_MAX_STREAMS);
	for (size_t i = 0; i < header->n_machines; i++)
		if (validate_machine(header, &header->machines[i], err))
			return ks_fail_in(err, "machines[%zu]", i);
	for (size_t i = 0; i < header->n_streams; i++) {
		const struct ks_stream *s = &header->streams[i];

		if (s->machine >= header->n_machines)
			return ks_fail(err, "streams[%zu]: there is no machine %u", i, s->machine);
		for (size_t c = 1; c < s->n_cpus; c++)
			if (s->cpus[c].id <= s->cpus[c - 1].id)
				return ks_fail(err, "streams[%zu]: cpus[%zu].id %u must exceed %u",
					       i, c, s->cpus[c].id, s->cpus[c - 1].id);
	}
	return 0;
}

void ks_header_set_defaults(struct ks_header *header)
{
	ks_record_set_defaults(&ks_header_record, header);
}

struct ks_header *ks_header_unpack(const msgpack_object *message, struct ks_error *err)
{
	static const char *const framing_keys[] = { "type", "version", KS_CHECKSUM_KEY, NULL };
	struct ks_header *header;
	bool is_1_0 = false;

	if (check_version(message, &is_1_0, err))
		return NULL;
	header = ks_header_new();
	if (ks_record_unpack(message, &ks_header_record, framing_keys, header, err) ||
	    validate_header(header, err)) {
		ks_error_prefix(err, "header");
		ks_header_free(header);
		return NULL;
	}
	ks_header_set_defaults(header);
	if (is_1_0)
		ks_header_upgrade_1_0(header);
	return header;
}

struct ks_header *ks_header_copy(const struct ks_header *header, struct ks_error *err)
{
	g_autoptr(GString) packed = g_string_new(nullptr);
	struct ks_header *copy = nullptr;
	msgpack_unpacked message;
	msgpack_packer packer;

	ks_packer_init(&packer, packed);
	ks_header_pack(&packer, header, false);
	msgpack_unpacked_init(&message);
	if (msgpack_unpack_next(&message, packed->str, packed->len, nullptr) ==
	    MSGPACK_UNPACK_SUCCESS)
		copy = ks_header_unpack(&message.data, err);
	else
		ks_error_set(err, "out of memory for a header of %zu bytes", packed->len);
	msgpack_unpacked_destroy(&message);
	return copy;
}
