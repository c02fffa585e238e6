#include <ksstream/limits.h>

#include "event/derived.h"
#include "event/pool.h"
#include "window.h"

struct ks_window {
	struct ks_time_range range;
	ks_window_output_fn *emit;
	void *context;
	GTree *gaps; /* the ks/lost_begin of each open gap, by CPU key */
	bool has_started; /* gaps from before the range have been moved to its start */
	/*
	 * Buffers the entries with a boundary's timestamp, to sort them by stream
	 * and CPU together with the marks that are clamped to it.
	 */
	struct ks_matrix boundary;
};

static void *get_cpu_key(uint16_t stream, uint16_t cpu)
{
	return GUINT_TO_POINTER((uint32_t)stream << 16 | cpu);
}

static int compare_keys(const void *a, const void *b, void *)
{
	return (a > b) - (a < b);
}

struct ks_window *ks_window_new(struct ks_events *events, struct ks_header *header,
				struct ks_time_range range, ks_window_output_fn *emit,
				void *context)
{
	struct ks_window *window = KS_NEW(events, struct ks_window, 1);

	ks_events_own(events, &window->boundary, (GDestroyNotify)ks_matrix_release);
	window->range = range;
	window->emit = emit;
	window->context = context;
	window->gaps = KS_OWN(events, g_tree_new_full(compare_keys, NULL, NULL, g_free));
	for (size_t m = 0; m < header->n_machines; m++) {
		struct ks_time_range machine_range = ks_machine_get_time_range(header, (uint16_t)m);

		header->machines[m].windowed |= ks_time_range_is_empty(machine_range) ||
						range.first > machine_range.first ||
						range.last < machine_range.last;
	}
	for (size_t s = 0; s < header->n_streams; s++) {
		for (size_t c = 0; c < header->streams[s].n_cpus; c++) {
			struct ks_cpu *cpu = &header->streams[s].cpus[c];

			cpu->span = ks_time_range_intersection(cpu->span, range);
		}
	}
	return window;
}

static gboolean clamp_begin(void *, void *value, void *context)
{
	struct ks_window *window = context;
	uint8_t payload[KS_MARK_SIZE];
	struct ks_entry mark = ks_mark_make(KS_EVENT_LOST_BEGIN, value, 0, payload);

	if (mark.ts < window->range.first) {
		mark.ts = window->range.first;
		ks_matrix_append(&window->boundary, &mark);
	}
	return FALSE;
}

static void start_window(struct ks_window *window)
{
	if (!window->has_started)
		g_tree_foreach(window->gaps, clamp_begin, window);
	window->has_started = true;
}

static int compare_rows(const void *a, const void *b, void *context)
{
	const struct ks_matrix *boundary = context;
	uint32_t left = *(const uint32_t *)a;
	uint32_t right = *(const uint32_t *)b;

	return compare_keys(get_cpu_key(boundary->stream[left], boundary->cpu[left]),
			    get_cpu_key(boundary->stream[right], boundary->cpu[right]), NULL);
}

static void flush_boundary(struct ks_window *window)
{
	struct ks_matrix *boundary = &window->boundary;
	g_autofree uint32_t *order = g_new(uint32_t, boundary->count);

	for (uint32_t i = 0; i < boundary->count; i++)
		order[i] = i;
	g_qsort_with_data(order, (int)boundary->count, sizeof(*order), compare_rows, boundary);
	for (uint32_t i = 0; i < boundary->count; i++) {
		struct ks_entry entry = ks_matrix_get_entry(boundary, order[i]);

		window->emit(window->context, &entry);
	}
	boundary->count = 0;
}

static void keep_entry(struct ks_window *window, struct ks_entry entry)
{
	struct ks_matrix *boundary = &window->boundary;

	entry.ts = MIN(entry.ts, window->range.last);
	/* Held clocks can give many entries one timestamp; bounded memory overrides tie order. */
	if (boundary->count && (boundary->ts[0] != entry.ts || boundary->count >= KS_MAX_MATRIX))
		flush_boundary(window);
	if (entry.ts == window->range.first || entry.ts == window->range.last)
		ks_matrix_append(boundary, &entry);
	else
		window->emit(window->context, &entry);
}

static void begin_gap(struct ks_window *window, const struct ks_entry *begin)
{
	if (begin->ts <= window->range.last)
		g_tree_insert(window->gaps, get_cpu_key(begin->stream, begin->cpu),
			      g_memdup2(begin, sizeof(*begin)));
	/* At range.last, the gap's end decides whether it is kept. */
	if (begin->ts >= window->range.first && begin->ts < window->range.last)
		keep_entry(window, *begin);
}

/* A gap that only touches a boundary of the range from outside is omitted. */
static void end_gap(struct ks_window *window, struct ks_entry begin, const struct ks_entry *end)
{
	struct ks_time_range range = window->range;
	uint8_t payload[KS_MARK_SIZE];

	g_tree_remove(window->gaps, get_cpu_key(end->stream, end->cpu));
	if ((begin.ts < range.first && end->ts <= range.first) ||
	    (begin.ts == range.last && end->ts > range.last))
		return;
	if (begin.ts == range.last)
		keep_entry(window, ks_mark_make(KS_EVENT_LOST_BEGIN, &begin, 0, payload));
	keep_entry(window, *end);
}

void ks_window_add_entry(struct ks_window *window, const struct ks_entry *entry)
{
	const struct ks_entry *begin = nullptr;

	if (entry->ts > window->range.first)
		start_window(window);
	if (entry->event == KS_EVENT_LOST)
		begin = g_tree_lookup(window->gaps, get_cpu_key(entry->stream, entry->cpu));
	if (entry->event == KS_EVENT_LOST_BEGIN)
		begin_gap(window, entry);
	else if (begin)
		end_gap(window, *begin, entry);
	else if (entry->ts >= window->range.first && entry->ts <= window->range.last)
		keep_entry(window, *entry);
}

int64_t ks_window_advance(struct ks_window *window, int64_t watermark)
{
	watermark = MIN(watermark, window->range.last);
	if (watermark > window->range.first)
		start_window(window);
	if (window->boundary.count && window->boundary.ts[0] < watermark)
		flush_boundary(window);
	return watermark;
}

void ks_window_finish(struct ks_window *window)
{
	start_window(window);
	flush_boundary(window);
}
