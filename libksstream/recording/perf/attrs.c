#include <inttypes.h>

#include "attrs.h"

constexpr guint MAX_ATTRS = 65536;
constexpr guint MAX_IDS = 1 << 22;

/* Positions in the bit field that follows read_format. */
enum attr_flag {
	FLAG_FREQ = 10,
	FLAG_ENABLE_ON_EXEC = 12,
	FLAG_SAMPLE_ID_ALL = 18,
	FLAG_USE_CLOCKID = 25,
	FLAG_WRITE_BACKWARD = 27,
};

#define LOAD_MEMBER(bytes, member, big_endian) \
	ks_load((bytes).data + offsetof(struct perf_event_attr, member), \
		sizeof(((struct perf_event_attr *)nullptr)->member), big_endian)

void ks_perf_attrs_init(struct attr_table *table)
{
	table->attrs = g_ptr_array_new_with_free_func(g_free);
	table->ids = g_hash_table_new_full(g_int64_hash, g_int64_equal, g_free, nullptr);
}

void ks_perf_attrs_release(struct attr_table *table)
{
	g_ptr_array_unref(table->attrs);
	g_hash_table_destroy(table->ids);
}

/* A big-endian compiler allocates a bit field from the most significant bit. */
static bool has_flag(struct ks_bytes attr, enum attr_flag flag, bool big_endian)
{
	constexpr size_t offset = offsetof(struct perf_event_attr, read_format) + sizeof(uint64_t);

	return ks_load(attr.data + offset, 8, big_endian) >> (big_endian ? 63 - flag : flag) & 1;
}

/* Returns the offset of the next 64-bit field of a sample if attr records it, else 0. */
static uint32_t allocate_field(struct attr *attr, uint64_t field)
{
	if (!(attr->sample_type & field))
		return 0;
	attr->fixed_size += sizeof(uint64_t);
	return attr->fixed_size - (uint32_t)sizeof(uint64_t);
}

static void compute_layout(struct attr *attr)
{
	uint32_t id_offset;

	attr->fixed_size = RECORD_HEADER_SIZE;
	attr->id_offset = allocate_field(attr, PERF_SAMPLE_IDENTIFIER);
	allocate_field(attr, PERF_SAMPLE_IP);
	attr->tid_offset = allocate_field(attr, PERF_SAMPLE_TID);
	attr->time_offset = allocate_field(attr, PERF_SAMPLE_TIME);
	allocate_field(attr, PERF_SAMPLE_ADDR);
	id_offset = allocate_field(attr, PERF_SAMPLE_ID);
	attr->id_offset = attr->id_offset ?: id_offset;
	allocate_field(attr, PERF_SAMPLE_STREAM_ID);
	attr->cpu_offset = allocate_field(attr, PERF_SAMPLE_CPU);
	allocate_field(attr, PERF_SAMPLE_PERIOD);
}

static struct attr parse_attr(struct ks_bytes bytes, bool big_endian)
{
	struct attr attr = {
		.is_tracepoint = LOAD_MEMBER(bytes, type, big_endian) == PERF_TYPE_TRACEPOINT,
		.is_backward = has_flag(bytes, FLAG_WRITE_BACKWARD, big_endian),
		.is_sampled = has_flag(bytes, FLAG_FREQ, big_endian) ||
			      LOAD_MEMBER(bytes, sample_period, big_endian) > 1,
		.has_sample_id = has_flag(bytes, FLAG_SAMPLE_ID_ALL, big_endian),
		.is_enabled_on_exec = has_flag(bytes, FLAG_ENABLE_ON_EXEC, big_endian),
		.has_clock_id = has_flag(bytes, FLAG_USE_CLOCKID, big_endian) &&
				bytes.size >= PERF_ATTR_SIZE_VER3,
		.event = (int32_t)MIN(LOAD_MEMBER(bytes, config, big_endian), KS_MAX_EVENT + 1),
		.sample_type = LOAD_MEMBER(bytes, sample_type, big_endian),
		.read_format = LOAD_MEMBER(bytes, read_format, big_endian),
	};

	if (attr.has_clock_id)
		attr.clock_id = (int32_t)LOAD_MEMBER(bytes, clockid, big_endian);
	compute_layout(&attr);
	return attr;
}

int ks_perf_attrs_add(struct attr_table *table, struct ks_bytes bytes, struct ks_bytes ids,
		      struct ks_error *err)
{
	size_t id_count = ids.size / sizeof(uint64_t);
	struct attr parsed;
	struct attr *attr;

	if (bytes.size < PERF_ATTR_SIZE_VER0)
		return ks_fail(err, "damaged: an event's description has %zu bytes", bytes.size);
	if (table->attrs->len == MAX_ATTRS || g_hash_table_size(table->ids) + id_count > MAX_IDS)
		return ks_fail(err, "more than the limit of %u events or %u event ids", MAX_ATTRS,
			       MAX_IDS);
	parsed = parse_attr(bytes, table->big_endian);
	if (parsed.is_tracepoint && parsed.event > KS_MAX_EVENT)
		return ks_fail(err, "damaged: a tracepoint's id exceeds %d", KS_MAX_EVENT);
	if (table->attrs->len && (!parsed.id_offset || parsed.id_offset != table->id_offset))
		return ks_fail(err, "sample_type %#" PRIx64 " does not identify a sample's event",
			       parsed.sample_type);
	attr = g_memdup2(&parsed, sizeof(parsed));
	table->only_attr = table->attrs->len ? nullptr : attr;
	table->id_offset = attr->id_offset;
	g_ptr_array_add(table->attrs, attr);
	for (size_t i = 0; i < id_count; i++) {
		struct attr_id id = { ks_load(ids.data + i * sizeof(uint64_t), 8,
					      table->big_endian),
				      attr, UNKNOWN_CPU };

		if (ks_perf_attrs_find_id(table, id.id))
			return ks_fail(err, "damaged: event id %" PRIu64 " is listed twice", id.id);
		g_hash_table_add(table->ids, g_memdup2(&id, sizeof(id)));
	}
	return 0;
}

struct attr_id *ks_perf_attrs_find_id(const struct attr_table *table, uint64_t id)
{
	return g_hash_table_lookup(table->ids, &id);
}

/* The size of those of fields that attr records. */
static size_t measure_fields(const struct attr *attr, uint64_t fields)
{
	return sizeof(uint64_t) * (size_t)__builtin_popcountll(attr->sample_type & fields);
}

struct sample_id ks_perf_parse_sample_id(const struct attr_table *table, struct ks_bytes record,
					 size_t body_size)
{
	constexpr uint64_t from_cpu = PERF_SAMPLE_CPU | PERF_SAMPLE_IDENTIFIER;
	constexpr uint64_t from_id = PERF_SAMPLE_ID | PERF_SAMPLE_STREAM_ID | from_cpu;
	const uint8_t *end = record.data + record.size;
	struct sample_id result = { .cpu = UNKNOWN_CPU };
	bool big_endian = table->big_endian;
	size_t size;

	if (!table->attrs->len)
		return result;
	/* Without an identifier, perf gives all attrs the same fields here. */
	result.attr = table->attrs->pdata[0];
	if (result.attr->sample_type & PERF_SAMPLE_IDENTIFIER)
		result.id = ks_perf_attrs_find_id(table, ks_load(end - 8, 8, big_endian));
	result.attr = result.id ? result.id->attr : result.attr;
	size = measure_fields(result.attr, PERF_SAMPLE_TIME | from_id);
	if (!result.attr->has_sample_id || body_size + size > record.size)
		return (struct sample_id){ .attr = result.attr, .cpu = UNKNOWN_CPU };
	if (result.attr->time_offset)
		result.ts = (int64_t)ks_load(end - size, 8, big_endian);
	if (!result.id && result.attr->sample_type & PERF_SAMPLE_ID)
		result.id = ks_perf_attrs_find_id(
			table, ks_load(end - measure_fields(result.attr, from_id), 8, big_endian));
	if (result.attr->cpu_offset) {
		uint64_t cpu = ks_load(end - measure_fields(result.attr, from_cpu), 4, big_endian);

		result.cpu = cpu < KS_MAX_CPUS ? (int32_t)cpu : UNKNOWN_CPU;
	}
	return result;
}

/* A count that is past the record, or too large for one, yields an offset past the record. */
static uint64_t load_count(struct ks_bytes record, uint64_t offset, bool big_endian)
{
	if (offset + sizeof(uint64_t) > record.size)
		return 0;
	return MIN(ks_load(record.data + offset, 8, big_endian), record.size);
}

uint64_t ks_perf_parse_variable_fields(struct sample *sample, struct ks_bytes record,
				       bool big_endian)
{
	constexpr uint64_t time_fields = PERF_FORMAT_TOTAL_TIME_ENABLED |
					 PERF_FORMAT_TOTAL_TIME_RUNNING;
	const struct attr *attr = sample->attr;
	uint64_t offset = attr->fixed_size;

	if (attr->sample_type & PERF_SAMPLE_READ) {
		uint64_t word_count =
			1 + (uint64_t)__builtin_popcountll(attr->read_format &
							   (PERF_FORMAT_ID | PERF_FORMAT_LOST));

		if (attr->read_format & PERF_FORMAT_GROUP)
			word_count = 1 + word_count * load_count(record, offset, big_endian);
		word_count += (uint64_t)__builtin_popcountll(attr->read_format & time_fields);
		offset += word_count * sizeof(uint64_t);
	}
	if (attr->sample_type & PERF_SAMPLE_CALLCHAIN) {
		sample->frame_count = load_count(record, offset, big_endian);
		offset += sizeof(uint64_t);
		sample->frames = record.data + MIN(offset, record.size);
		offset += sample->frame_count * sizeof(uint64_t);
	}
	return offset;
}
