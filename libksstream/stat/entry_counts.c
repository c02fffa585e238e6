#include "entry_counts.h"
#include "event/derived.h"

static struct ks_cpu_counts *add_cpu(struct ks_stream_counts *stream, uint16_t cpu)
{
	while (stream->cpu_count <= cpu)
		(void)KS_APPEND(stream->cpus, stream->cpu_count);
	stream->cpus[cpu] = g_new0(struct ks_cpu_counts, 1);
	stream->cpus[cpu]->time_range = KS_TIME_RANGE_EMPTY;
	return stream->cpus[cpu];
}

static struct ks_event_count *find_event(struct ks_stream_counts *stream, int32_t id)
{
	struct ks_event_count *event = g_hash_table_lookup(stream->events, &id);

	if (!event) {
		event = g_memdup2(&(struct ks_event_count){ .id = id }, sizeof(*event));
		g_hash_table_add(stream->events, event);
	}
	return event;
}

struct ks_entry_counts *ks_entry_counts_new(const struct ks_header *header)
{
	struct ks_entry_counts *counts =
		g_malloc0(sizeof(*counts) + header->n_streams * sizeof(*counts->streams));

	counts->stream_count = header->n_streams;
	for (size_t s = 0; s < header->n_streams; s++) {
		counts->streams[s].events = g_hash_table_new_full(g_int_hash, g_int_equal, g_free,
								  nullptr);
		for (size_t c = 0; c < header->streams[s].n_cpus; c++)
			add_cpu(&counts->streams[s], header->streams[s].cpus[c].id);
	}
	return counts;
}

void ks_entry_counts_free(struct ks_entry_counts *counts)
{
	for (size_t s = 0; s < counts->stream_count; s++) {
		struct ks_stream_counts *stream = &counts->streams[s];

		for (size_t c = 0; c < stream->cpu_count; c++)
			g_free(stream->cpus[c]);
		g_free(stream->cpus);
		g_hash_table_destroy(stream->events);
	}
	g_free(counts);
}

bool ks_matrix_has_marks(const struct ks_matrix *matrix)
{
	unsigned int has_marks = 0;

	for (size_t i = 0; i < matrix->count; i++)
		has_marks |= ks_event_is_mark(matrix->event[i]);
	return has_marks;
}

static void add_mark(struct ks_cpu_counts *cpu, struct ks_entry mark)
{
	int64_t value = ks_mark_get_value(&mark);

	if (mark.event == KS_EVENT_LOST) {
		cpu->first_gap_ts = cpu->gaps++ ? cpu->first_gap_ts : mark.ts;
		cpu->uncounted_gaps += value < 0;
		cpu->lost += MAX(value, 0);
	} else if (mark.event == KS_EVENT_CLOCK_HELD) {
		cpu->first_step_ts = cpu->steps_back++ ? cpu->first_step_ts : mark.ts;
		cpu->max_step = MAX(cpu->max_step, value);
	}
}

void ks_entry_counts_add(struct ks_entry_counts *counts, const struct ks_matrix *matrix)
{
	for (uint32_t i = 0; i < matrix->count; i++) {
		struct ks_stream_counts *stream = &counts->streams[matrix->stream[i]];
		int32_t id = matrix->event[i];
		uint64_t key = ks_cache_make_key(matrix->stream[i], id);
		struct ks_event_count *event = ks_cache_get(&counts->cache, key) ?:
						       ks_cache_put(&counts->cache, key,
								    find_event(stream, id));
		struct ks_cpu_counts *cpu = ks_stream_counts_find_cpu(stream, matrix->cpu[i]) ?:
						    add_cpu(stream, matrix->cpu[i]);

		event->count++;
		if (id >= 0) {
			cpu->events++;
			cpu->hidden += !(matrix->visible[i] & KS_VISIBLE_TEXT);
			cpu->time_range.first = MIN(cpu->time_range.first, matrix->ts[i]);
			cpu->time_range.last = matrix->ts[i];
		} else if (ks_event_is_mark(id)) {
			add_mark(cpu, ks_matrix_get_entry(matrix, i));
		}
	}
}

struct ks_cpu_counts ks_stream_counts_get_total(const struct ks_stream_counts *stream)
{
	struct ks_cpu_counts total = { .time_range = KS_TIME_RANGE_EMPTY };

	for (size_t c = 0; c < stream->cpu_count; c++) {
		const struct ks_cpu_counts *cpu = stream->cpus[c];

		if (!cpu)
			continue;
		total.events += cpu->events;
		total.hidden += cpu->hidden;
		total.time_range = ks_time_range_union(total.time_range, cpu->time_range);
		total.gaps += cpu->gaps;
		total.uncounted_gaps += cpu->uncounted_gaps;
		total.lost += cpu->lost;
		total.steps_back += cpu->steps_back;
	}
	return total;
}

static int compare_event_counts(const void *a, const void *b)
{
	const struct ks_event_count *left = a;
	const struct ks_event_count *right = b;

	return (left->count < right->count) - (left->count > right->count) ?: left->id - right->id;
}

GList *ks_stream_counts_sort_events(const struct ks_stream_counts *stream)
{
	return g_list_sort(g_hash_table_get_values(stream->events), compare_event_counts);
}
