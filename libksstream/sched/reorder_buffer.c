#include "reorder_buffer.h"

enum { MAX_HELD = 1 << 17, MAX_HELD_BYTES = 8 << 20 };

static uint32_t get_stream_cpu_key(const struct ks_matrix *matrix, uint32_t i)
{
	return (uint32_t)matrix->stream[i] << 16 | matrix->cpu[i];
}

static bool is_before(const struct ks_matrix *a, uint32_t i, const struct ks_matrix *b, uint32_t j)
{
	return a->ts[i] != b->ts[j] ? a->ts[i] < b->ts[j] :
				      get_stream_cpu_key(a, i) < get_stream_cpu_key(b, j);
}

static void swap_with_spare(struct ks_reorder_buffer *buffer, struct ks_matrix *matrix)
{
	struct ks_matrix old = *matrix;

	*matrix = buffer->spare;
	buffer->spare = old;
	buffer->spare.count = 0;
}

static void drop_front(struct ks_reorder_buffer *buffer, struct ks_matrix *matrix, uint32_t count)
{
	if (!count)
		return;
	ks_matrix_append_range(&buffer->spare, matrix, count, matrix->count);
	swap_with_spare(buffer, matrix);
}

void ks_reorder_buffer_add(struct ks_reorder_buffer *buffer, const struct ks_entry *entry)
{
	struct ks_matrix *added = &buffer->added;

	ks_matrix_append(added, entry);
	if (added->count > 1 && is_before(added, added->count - 1, added, added->count - 2))
		buffer->is_unsorted = true;
}

static int compare_rows(const void *a, const void *b, void *matrix)
{
	uint32_t left = *(const uint32_t *)a;
	uint32_t right = *(const uint32_t *)b;

	return is_before(matrix, right, matrix, left) - is_before(matrix, left, matrix, right);
}

static void sort_added(struct ks_reorder_buffer *buffer)
{
	struct ks_matrix *added = &buffer->added;
	g_autofree uint32_t *order = g_new(uint32_t, added->count);

	for (uint32_t i = 0; i < added->count; i++)
		order[i] = i;
	g_qsort_with_data(order, (int)added->count, sizeof(*order), compare_rows, added);
	for (uint32_t i = 0; i < added->count; i++)
		ks_matrix_append_range(&buffer->spare, added, order[i], order[i] + 1);
	swap_with_spare(buffer, added);
	buffer->is_unsorted = false;
}

static struct ks_matrix *get_open_output(struct ks_reorder_buffer *buffer)
{
	if (buffer->complete_count == buffer->output_count)
		(void)KS_APPEND(buffer->outputs, buffer->output_count);
	return &buffer->outputs[buffer->complete_count];
}

[[gnu::always_inline]] static inline void output_rows(struct ks_reorder_buffer *buffer,
						      const struct ks_matrix *from, uint32_t first,
						      uint32_t end)
{
	while (first < end) {
		struct ks_matrix *output = get_open_output(buffer);
		uint32_t part = MIN(end - first, KS_MATRIX_ENTRIES - output->count);

		ks_matrix_append_range(output, from, first, first + part);
		first += part;
		buffer->complete_count += ks_matrix_is_full(output);
	}
}

/* Outputs the first count entries, each after the added entries that sort before it. */
static void merge_added_entries(struct ks_reorder_buffer *buffer, const struct ks_matrix *matrix,
				uint32_t count)
{
	const struct ks_matrix *added = &buffer->added;
	uint32_t output_count = 0;

	while (output_count < count && buffer->next_added < added->count) {
		uint32_t next = buffer->next_added;
		int64_t ts = added->ts[next];
		uint32_t end = output_count;

		while (end < count && matrix->ts[end] < ts)
			end++;
		while (end < count && !is_before(added, next, matrix, end))
			end++;
		output_rows(buffer, matrix, output_count, end);
		output_count = end;
		if (end == count)
			break;
		/* A switch usually adds two entries, a run and a wait: copy them together. */
		do
			buffer->next_added++;
		while (buffer->next_added < added->count &&
		       is_before(added, buffer->next_added, matrix, end));
		output_rows(buffer, added, next, buffer->next_added);
	}
	output_rows(buffer, matrix, output_count, count);
}

static uint32_t count_before(const struct ks_matrix *matrix, int64_t ts)
{
	uint32_t count = matrix->count;

	while (count && matrix->ts[count - 1] >= ts)
		count--;
	return count;
}

static void write_front(struct ks_reorder_buffer *buffer, uint32_t held,
			const struct ks_matrix *matrix, uint32_t count)
{
	if (buffer->is_unsorted)
		sort_added(buffer);
	merge_added_entries(buffer, &buffer->held, held);
	merge_added_entries(buffer, matrix, count);
	drop_front(buffer, &buffer->held, held);
	drop_front(buffer, &buffer->added, buffer->next_added);
	buffer->next_added = 0;
}

void ks_reorder_buffer_advance(struct ks_reorder_buffer *buffer, const struct ks_matrix *matrix,
			       int64_t final_ts)
{
	uint32_t count = count_before(matrix, final_ts);

	write_front(buffer, count_before(&buffer->held, final_ts), matrix, count);
	ks_matrix_append_range(&buffer->held, matrix, count, matrix->count);
}

bool ks_reorder_buffer_is_full(const struct ks_reorder_buffer *buffer)
{
	return buffer->held.count > MAX_HELD ||
	       ks_matrix_get_payload_size(&buffer->held) > MAX_HELD_BYTES;
}

static void flush_front(struct ks_reorder_buffer *buffer, uint32_t held_count, int64_t last_ts)
{
	struct ks_matrix *added = &buffer->added;
	uint32_t added_count;

	write_front(buffer, held_count, &buffer->held, 0);
	added_count = last_ts == INT64_MAX ? added->count : count_before(added, last_ts + 1);
	output_rows(buffer, added, 0, added_count);
	drop_front(buffer, added, added_count);
	if (get_open_output(buffer)->count)
		buffer->complete_count++;
}

void ks_reorder_buffer_flush_before(struct ks_reorder_buffer *buffer, int64_t ts)
{
	if (ts > INT64_MIN)
		flush_front(buffer, count_before(&buffer->held, ts), ts - 1);
}

void ks_reorder_buffer_advance_derived(struct ks_reorder_buffer *buffer,
				       const struct ks_matrix *matrix)
{
	for (uint32_t i = 0; i < matrix->count; i++)
		if (G_UNLIKELY(matrix->event[i] < 0))
			ks_matrix_append_range(&buffer->held, matrix, i, i + 1);
	ks_reorder_buffer_flush_before(buffer, matrix->ts[matrix->count - 1]);
}

void ks_reorder_buffer_flush(struct ks_reorder_buffer *buffer)
{
	flush_front(buffer, buffer->held.count, INT64_MAX);
}

struct ks_matrix *ks_reorder_buffer_pop(struct ks_reorder_buffer *buffer)
{
	struct ks_matrix *open_output, first;

	if (buffer->next_output < buffer->complete_count)
		return &buffer->outputs[buffer->next_output++];
	/* The consumed matrices are reused, behind the one that is being filled. */
	open_output = get_open_output(buffer);
	for (size_t i = 0; i < buffer->complete_count; i++)
		buffer->outputs[i].count = 0;
	first = buffer->outputs[0];
	buffer->outputs[0] = *open_output;
	*open_output = first;
	buffer->next_output = buffer->complete_count = 0;
	return nullptr;
}

void ks_reorder_buffer_release(struct ks_reorder_buffer *buffer)
{
	ks_matrix_release(&buffer->held);
	ks_matrix_release(&buffer->added);
	ks_matrix_release(&buffer->spare);
	for (size_t i = 0; i < buffer->output_count; i++)
		ks_matrix_release(&buffer->outputs[i]);
	g_free(buffer->outputs);
}
