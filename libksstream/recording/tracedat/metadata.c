#include <inttypes.h>
#include <sys/stat.h>

#include <ksstream/limits.h>

#include "metadata.h"
#include "page.h"
#include "stream/search.h"
#include "unflagged_loss.h"

void ks_dat_read_machine_layout(struct trace *trace, struct cursor *cursor)
{
	struct ks_machine *machine = get_machine(trace);
	uint64_t order = ks_cursor_read_uint(cursor, 1);

	machine->big_endian = trace->file.big_endian = order;
	machine->long_size = (uint32_t)ks_cursor_read_uint(cursor, 1);
	trace->page_size = (uint32_t)ks_cursor_read_uint(cursor, 4);
	if (order > 1 || (machine->long_size != 4 && machine->long_size != 8))
		ks_cursor_fail(cursor, "damaged: byte order %" PRIu64 ", long of %u bytes", order,
			       machine->long_size);
}

static int read_layout(struct trace *trace, struct ks_error *err)
{
	SCOPED_CURSOR cursor = ks_cursor_open_file(&trace->file, 0, trace->file.size, "header",
						   err);
	g_autofree char *version = nullptr;

	ks_cursor_skip(&cursor, sizeof(TRACE_MAGIC) - 1);
	version = ks_cursor_read_string(&cursor);
	if (strcmp(version, "6") != 0 && strcmp(version, "7") != 0)
		ks_cursor_fail(&cursor, "file version '%.8s' is neither 6 nor 7", version);
	trace->version = (unsigned int)g_ascii_digit_value(*version);
	ks_dat_read_machine_layout(trace, &cursor);
	if (cursor.failed)
		return -1;
	return trace->version == 6 ? ks_dat_read_v6(trace, &cursor) :
				     ks_dat_read_v7(trace, &cursor);
}

static int compare_buffers(const void *a, const void *b, void *)
{
	return !*((const struct trace_buffer *)b)->name - !*((const struct trace_buffer *)a)->name;
}

/* Links each CPU to its statistics, and adds the CPUs that had events but have no pages. */
static void attach_stats(const struct trace *trace, struct trace_buffer *buffer)
{
	const struct buffer_stats *stats = nullptr;
	g_autoptr(GHashTable) by_cpu = nullptr;
	GHashTableIter iterator;
	void *value;

	for (size_t s = 0; s < trace->n_stats && !stats; s++)
		if (trace->stats[s].n_cpus && !strcmp(trace->stats[s].name, buffer->name))
			stats = buffer->stats = &trace->stats[s];
	if (!stats)
		return;
	by_cpu = g_hash_table_new(nullptr, nullptr);
	for (size_t c = 0; c < stats->n_cpus; c++)
		g_hash_table_insert(by_cpu, GUINT_TO_POINTER(stats->cpus[c].counters.cpu),
				    &stats->cpus[c]);
	for (size_t c = 0; c < buffer->n_cpus; c++)
		if (g_hash_table_steal_extended(by_cpu, GUINT_TO_POINTER(buffer->cpus[c].cpu),
						nullptr, &value))
			buffer->cpus[c].stats = value;
	for (g_hash_table_iter_init(&iterator, by_cpu);
	     g_hash_table_iter_next(&iterator, nullptr, &value);) {
		const struct cpu_stats *cpu = value;

		if (ks_cpu_stats_show_events(cpu))
			*KS_APPEND(buffer->cpus, buffer->n_cpus) =
				(struct cpu_data){ .cpu = cpu->counters.cpu, .stats = cpu };
	}
}

static int validate_buffer(struct trace *trace, struct trace_buffer *buffer, struct ks_error *err)
{
	struct ks_machine *machine = get_machine(trace);

	attach_stats(trace, buffer);
	if (buffer->n_cpus && !is_valid_page_size(buffer->page_size))
		return ks_fail(err, "page size %u must be a power of two up to %d",
			       buffer->page_size, MAX_PAGE_SIZE);
	KS_SORT_BY(buffer->cpus, buffer->n_cpus, cpu);
	for (size_t c = 0; c < buffer->n_cpus; c++) {
		if (c && buffer->cpus[c].cpu == buffer->cpus[c - 1].cpu)
			return ks_fail(err, "damaged: a buffer lists CPU %u twice",
				       buffer->cpus[c].cpu);
		machine->cpu_count = MAX(machine->cpu_count, buffer->cpus[c].cpu + 1U);
	}
	return 0;
}

static int compare_offsets(const void *a, const void *b)
{
	return KS_COMPARE((*(struct cpu_data *const *)a)->offset,
			  (*(struct cpu_data *const *)b)->offset);
}

/* A page does not name its CPU, so a damaged table could give one CPU another's events. */
static int check_cpu_overlap(struct trace *trace, struct ks_error *err)
{
	g_autoptr(GPtrArray) all = g_ptr_array_new();

	for (size_t b = 0; b < trace->n_buffers; b++)
		for (size_t c = 0; c < trace->buffers[b].n_cpus; c++)
			if (trace->buffers[b].cpus[c].size)
				g_ptr_array_add(all, &trace->buffers[b].cpus[c]);
	g_ptr_array_sort(all, compare_offsets);
	for (guint i = 1; i < all->len; i++) {
		struct cpu_data *earlier = all->pdata[i - 1];
		struct cpu_data *later = all->pdata[i];
		uint64_t next_offset = i + 1 < all->len ?
					       ((struct cpu_data *)all->pdata[i + 1])->offset :
					       trace->file.size;
		uint64_t distance = later->offset - earlier->offset;

		if (distance && earlier->size <= distance)
			continue;
		ks_error_set(err, "CPU table: damaged: CPUs %u and %u overlap at byte %" PRIu64,
			     earlier->cpu, later->cpu, later->offset);
		if (ks_recording_salvage(&trace->base, err))
			return -1;
		earlier->size = distance;
		earlier->is_truncated = true;
		/* If the later offset is the damaged value, unused bytes follow that CPU's data. */
		if (!distance || later->offset + later->size + trace->page_size <= next_offset) {
			later->size = 0;
			later->is_truncated = true;
		}
	}
	return 0;
}

void ks_dat_init_metadata(struct trace *trace, int fd, struct ks_header *header)
{
	struct stat status;

	trace->file.fd = fd;
	trace->file.size = fstat(fd, &status) ? 0 : (uint64_t)status.st_size;
	trace->header = header;
	trace->last_boots = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
	get_machine(trace)->formats_complete = true;
}

int ks_dat_read_metadata(struct trace *trace, int fd, struct ks_header *header,
			 struct ks_error *err)
{
	ks_dat_init_metadata(trace, fd, header);
	if (read_layout(trace, err))
		return -1;
	if (trace->is_latency)
		return ks_fail_as(err, KS_ERROR_LATENCY_TRACE,
				  "a latency tracer's recording holds text and no events");
	if (trace->n_buffers > KS_MAX_STREAMS)
		return ks_fail(err, "more buffers than the limit of %d", KS_MAX_STREAMS);
	g_qsort_with_data(trace->buffers, (int)trace->n_buffers, sizeof(*trace->buffers),
			  compare_buffers, nullptr);
	for (size_t b = 0; b < trace->n_buffers; b++)
		if (validate_buffer(trace, &trace->buffers[b], err))
			return -1;
	ks_machine_sort_tasks(get_machine(trace));
	return check_cpu_overlap(trace, err);
}

void ks_dat_release_metadata(struct trace *trace)
{
	for (size_t b = 0; b < trace->n_buffers; b++) {
		g_free(trace->buffers[b].name);
		g_free(trace->buffers[b].clock);
		g_free(trace->buffers[b].cpus);
	}
	for (size_t s = 0; s < trace->n_stats; s++) {
		g_free(trace->stats[s].name);
		g_free(trace->stats[s].cpus);
	}
	g_free(trace->buffers);
	g_free(trace->stats);
	g_hash_table_destroy(trace->last_boots);
	g_free(trace->modules);
	ks_dat_free_time_shift(&trace->corrections);
	ks_dat_release_file(&trace->file);
}
