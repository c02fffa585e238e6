/* The events of a perf.data file (perf_event_attr), and the layout of their records. */
#ifndef PERF_ATTRS_H
#define PERF_ATTRS_H

#include <linux/perf_event.h>

#include <ksstream/bytes.h>
#include <ksstream/error.h>
#include <ksstream/limits.h>

#include "event/cache.h"
#include "stream/vectors.h"

constexpr uint32_t RECORD_HEADER_SIZE = 8;
constexpr int32_t UNKNOWN_CPU = -1;

/* An offset is from the start of a sample, and 0 for a field that was not recorded. */
struct attr {
	bool is_tracepoint;
	bool is_backward; /* its buffer is overwritten, and saved with the newest record first */
	bool is_sampled; /* only some occurrences are recorded */
	bool has_sample_id; /* records other than samples end with a struct sample_id */
	bool is_enabled_on_exec;
	bool has_clock_id;
	int32_t clock_id;
	int32_t event; /* the id of a tracepoint's format */
	uint64_t sample_type;
	uint64_t read_format;
	uint32_t id_offset, tid_offset, time_offset, cpu_offset;
	uint32_t fixed_size; /* of a sample, up to the fields of variable size */
	uint32_t payload_size; /* without perf's padding; 0 if it varies or is unknown */
};

/* One file descriptor of an attr. */
struct attr_id {
	uint64_t id;
	const struct attr *attr;
	int32_t cpu; /* or UNKNOWN_CPU */
};

struct attr_table {
	GPtrArray *attrs;
	GHashTable *ids; /* a set of struct attr_id */
	const struct attr *only_attr; /* NULL unless there is exactly one */
	uint32_t id_offset; /* in every sample */
	bool big_endian;
	struct ks_cache cache; /* of attrs, by id */
};

/* A sample of a tracepoint. It points into the record. */
struct sample {
	const struct attr *attr;
	int64_t ts;
	uint32_t cpu;
	struct ks_bytes payload;
	const uint8_t *frames; /* the call chain, as 64-bit addresses and context markers */
	size_t frame_count;
};

/* The time and CPU at the end of a record that is not a sample. */
struct sample_id {
	const struct attr *attr; /* NULL only if there is none at all */
	const struct attr_id *id; /* NULL if it is absent or unknown */
	int64_t ts; /* 0 if it is absent, or if perf synthesised the record */
	int32_t cpu; /* or UNKNOWN_CPU */
};

void ks_perf_attrs_init(struct attr_table *table);
void ks_perf_attrs_release(struct attr_table *table);

/* bytes is a perf_event_attr of any version, and ids an array of 64-bit integers. */
[[nodiscard]] int ks_perf_attrs_add(struct attr_table *table, struct ks_bytes bytes,
				    struct ks_bytes ids, struct ks_error *err);

/* NULL if no attr has that id. */
struct attr_id *ks_perf_attrs_find_id(const struct attr_table *table, uint64_t id);

/* body_size is the least size of the record without its sample_id. */
struct sample_id ks_perf_parse_sample_id(const struct attr_table *table, struct ks_bytes record,
					 size_t body_size);

/* Sets the call chain. Returns the offset of the next field, which may exceed record.size. */
uint64_t ks_perf_parse_variable_fields(struct sample *sample, struct ks_bytes record,
				       bool big_endian);

enum sample_status {
	SAMPLE_TRACEPOINT,
	SAMPLE_OTHER_EVENT,
	SAMPLE_LACKS_FIELDS, /* a tracepoint without its time, CPU or payload */
	SAMPLE_UNKNOWN_ID,
	SAMPLE_BAD_SIZE,
	SAMPLE_BAD_VALUE,
};

/* The id of a sample must be readable: it lies within KS_MATRIX_SLACK bytes of the start. */
ALWAYS_INLINE const struct attr *find_sample_attr(struct attr_table *table, const uint8_t *record,
						  bool big_endian)
{
	uint64_t id = ks_load(record + table->id_offset, 8, big_endian);
	const struct attr *attr = table->only_attr ?: ks_cache_get(&table->cache, id);
	const struct attr_id *found;

	if (G_LIKELY(attr))
		return attr;
	found = ks_perf_attrs_find_id(table, id);
	return found ? ks_cache_put(&table->cache, id, (void *)found->attr) : nullptr;
}

/* KS_MATRIX_SLACK bytes must follow record. sample is complete only for SAMPLE_TRACEPOINT. */
ALWAYS_INLINE enum sample_status parse_sample(struct attr_table *table, struct ks_bytes record,
					      struct sample *sample, bool big_endian)
{
	constexpr uint64_t required = PERF_SAMPLE_TIME | PERF_SAMPLE_CPU | PERF_SAMPLE_RAW;
	const struct attr *attr = find_sample_attr(table, record.data, big_endian);
	uint64_t offset, end;

	if (G_UNLIKELY(!attr))
		return SAMPLE_UNKNOWN_ID;
	if (G_UNLIKELY(record.size < attr->fixed_size))
		return SAMPLE_BAD_SIZE;
	if (G_UNLIKELY(!attr->is_tracepoint))
		return SAMPLE_OTHER_EVENT;
	if (G_UNLIKELY((attr->sample_type & required) != required))
		return SAMPLE_LACKS_FIELDS;
	*sample = (struct sample){
		.attr = attr,
		.ts = (int64_t)ks_load(record.data + attr->time_offset, 8, big_endian),
		.cpu = (uint32_t)ks_load(record.data + attr->cpu_offset, 4, big_endian),
	};
	offset = attr->fixed_size;
	if (G_UNLIKELY(attr->sample_type & (PERF_SAMPLE_READ | PERF_SAMPLE_CALLCHAIN))) {
		/* The copy keeps sample in registers for the other records. */
		struct sample copy = *sample;

		offset = ks_perf_parse_variable_fields(&copy, record, big_endian);
		*sample = copy;
	}
	if (G_UNLIKELY(offset + sizeof(uint32_t) + KS_COMMON_SIZE > record.size))
		return SAMPLE_BAD_SIZE;
	sample->payload = (struct ks_bytes){ record.data + offset + sizeof(uint32_t),
					     ks_load(record.data + offset, 4, big_endian) };
	end = offset + sizeof(uint32_t) + sample->payload.size;
	if (G_UNLIKELY(end != record.size)) {
		constexpr uint64_t leading = ((PERF_SAMPLE_RAW << 1) - 1) | PERF_SAMPLE_IDENTIFIER;

		if (end > record.size || !(attr->sample_type & ~leading) ||
		    sample->payload.size < KS_COMMON_SIZE)
			return SAMPLE_BAD_SIZE;
	}
	if (G_UNLIKELY(sample->ts < 0 || sample->cpu >= KS_MAX_CPUS ||
		       ks_load(sample->payload.data + KS_COMMON_TYPE_AT, 2, big_endian) !=
			       (uint64_t)attr->event))
		return SAMPLE_BAD_VALUE;
	return SAMPLE_TRACEPOINT;
}

#endif
