/*
 * Salvage of a version 7 buffer whose CPU table is lost, as it is in every
 * truncated file: the table follows the pages. Each CPU's data starts on a page
 * boundary, and the statistics, which come earlier, tell which CPUs had any.
 */
#include <ksstream/limits.h>

#include "metadata.h"
#include "page.h"

static uint64_t round_up(uint64_t offset, uint32_t page_size)
{
	return (offset + page_size - 1) / page_size * page_size;
}

/* Measures one CPU's compressed data. A recorder that is stopped leaves a count of 0. */
static void measure_chunks(struct trace *trace, struct cpu_data *data, uint64_t end)
{
	struct ks_error unused;
	SCOPED_CURSOR cursor = ks_cursor_open_file(&trace->file, data->offset, end, "", &unused);
	uint64_t count = ks_cursor_read_uint(&cursor, 4);
	uint64_t offset = cursor.offset;
	uint64_t found = 0;
	struct chunk chunk;

	for (; !count || found < count; found++, offset = get_chunk_end(&chunk))
		if (ks_dat_find_chunk(&trace->file, offset, end, MAX_CHUNK, &chunk, &unused))
			break;
	data->size = offset - data->offset;
	data->is_truncated = !count || found < count;
}

/* One CPU's plain pages end with its last event, or else where the time decreases. */
static void measure_pages(struct trace *trace, struct cpu_data *data, uint64_t end,
			  uint64_t expected_count)
{
	const struct page_layout layout = { trace->page_size, trace->commit_size,
					    trace->file.big_endian };
	struct ks_matrix matrix = {};
	struct buffer page = {};
	uint64_t offset = data->offset;
	int64_t latest = 0;
	uint64_t event_count = 0;

	for (; !expected_count || event_count != expected_count; offset += layout.size) {
		struct ks_error unused;
		int64_t lost;

		matrix.count = 0;
		if (offset >= end && end < trace->file.size)
			break;
		data->is_truncated =
			ks_dat_read_bytes(&trace->file, offset, layout.size, &page, &unused) ||
			ks_page_decode(&layout, page.data, false, &matrix, &lost, &unused);
		if (data->is_truncated || (matrix.count && matrix.ts[0] < latest))
			break;
		latest = matrix.count ? matrix.ts[matrix.count - 1] : latest;
		event_count += matrix.count;
	}
	data->size = offset - data->offset;
	ks_matrix_release(&matrix);
	g_free(page.data);
}

/* Adds the CPU whose data comes next, and advances *offset past it. */
static void add_cpu(struct trace *trace, struct trace_buffer *buffer,
		    const struct ks_cpu_stats *cpu, uint64_t *offset, uint64_t end)
{
	struct cpu_data *data = KS_APPEND(buffer->cpus, buffer->n_cpus);

	*data = (struct cpu_data){ .cpu = cpu->cpu,
				   .offset = round_up(*offset, buffer->page_size) };
	if (data->offset >= end)
		data->is_truncated = true;
	else if (buffer->is_chunked)
		measure_chunks(trace, data, end);
	else
		measure_pages(trace, data, end, cpu->read + cpu->unread);
	/* Damage may hide any number of CPUs, so the CPU of later pages is unknown. */
	*offset = data->is_truncated ? end : data->offset + data->size;
}

static void add_cpus_in_file_order(struct trace *trace, struct trace_buffer *buffer,
				   uint64_t offset, uint64_t end)
{
	uint32_t cpus = get_machine(trace)->cpu_count;
	/* Any CPU may have had data after the truncation. */
	bool is_truncated = end >= trace->file.size;

	for (uint32_t c = 0; c < KS_MAX_CPUS; c++) {
		if (round_up(offset, buffer->page_size) >= end && !(is_truncated && c < cpus))
			break;
		add_cpu(trace, buffer, &(struct ks_cpu_stats){ .cpu = (uint16_t)c }, &offset, end);
		is_truncated |= buffer->cpus[c].is_truncated;
	}
	g_ptr_array_add(trace->base.notes,
			g_strdup("there are no statistics, so CPUs are numbered in file order; "
				 "that is wrong if a lower one had no events"));
}

void ks_dat_rebuild_buffer(struct trace *trace, size_t index, uint64_t offset, uint64_t end,
			   bool is_chunked)
{
	const struct buffer_stats *stats = index < trace->n_stats ? &trace->stats[index] : nullptr;
	struct trace_buffer *buffer = KS_APPEND(trace->buffers, trace->n_buffers);

	buffer->name = stats ? g_strdup(stats->name) :
		       index ? g_strdup_printf("buffer-%zu", index) :
			       g_strdup("");
	buffer->page_size = trace->page_size;
	buffer->is_chunked = is_chunked;
	if (!is_valid_page_size(buffer->page_size))
		return;
	if (!stats || !stats->n_cpus) {
		add_cpus_in_file_order(trace, buffer, offset, end);
		return;
	}
	for (size_t c = 0; c < stats->n_cpus; c++)
		if (stats->cpus[c].counters.read || stats->cpus[c].counters.unread)
			add_cpu(trace, buffer, &stats->cpus[c].counters, &offset, end);
}
