#include <ksstream/header.h>

#include "search.h"

struct ks_time_range ks_time_range_union(struct ks_time_range a, struct ks_time_range b)
{
	if (ks_time_range_is_empty(a) || ks_time_range_is_empty(b))
		return ks_time_range_is_empty(a) ? b : a;
	return (struct ks_time_range){ MIN(a.first, b.first), MAX(a.last, b.last) };
}

struct ks_time_range ks_time_range_intersection(struct ks_time_range a, struct ks_time_range b)
{
	struct ks_time_range both = { MAX(a.first, b.first), MIN(a.last, b.last) };

	return ks_time_range_is_empty(both) ? KS_TIME_RANGE_EMPTY : both;
}

struct ks_time_range ks_stream_get_time_range(const struct ks_stream *stream)
{
	struct ks_time_range span = KS_TIME_RANGE_EMPTY;

	for (size_t c = 0; c < stream->n_cpus; c++)
		span = ks_time_range_union(span, stream->cpus[c].span);
	return span;
}

struct ks_time_range ks_machine_get_time_range(const struct ks_header *header, uint16_t machine)
{
	struct ks_time_range span = KS_TIME_RANGE_EMPTY;

	for (size_t s = 0; s < header->n_streams; s++)
		if (header->streams[s].machine == machine)
			span = ks_time_range_union(span,
						   ks_stream_get_time_range(&header->streams[s]));
	return span;
}

struct ks_time_range ks_header_get_time_range(const struct ks_header *header)
{
	struct ks_time_range span = KS_TIME_RANGE_EMPTY;

	for (size_t s = 0; s < header->n_streams; s++)
		span = ks_time_range_union(span, ks_stream_get_time_range(&header->streams[s]));
	return span;
}

/* The index at which id is stored, or would be inserted, in stream->cpus. */
static size_t find_cpu_index(const struct ks_stream *stream, uint16_t id)
{
	return KS_PARTITION_POINT(i, stream->n_cpus, stream->cpus[i].id < id);
}

struct ks_cpu *ks_stream_find_cpu(const struct ks_stream *stream, uint16_t id)
{
	size_t index = find_cpu_index(stream, id);

	return index < stream->n_cpus && stream->cpus[index].id == id ? &stream->cpus[index] : NULL;
}

void ks_stream_extend_time_range(struct ks_stream *stream, uint16_t id, struct ks_time_range span)
{
	struct ks_cpu *cpu = ks_stream_find_cpu(stream, id);
	size_t index;

	if (cpu) {
		cpu->span = ks_time_range_union(cpu->span, span);
		return;
	}
	index = find_cpu_index(stream, id);
	(void)KS_APPEND(stream->cpus, stream->n_cpus);
	memmove(&stream->cpus[index + 1], &stream->cpus[index],
		(stream->n_cpus - 1 - index) * sizeof(*cpu));
	stream->cpus[index] = (struct ks_cpu){ .id = id, .span = span };
}
