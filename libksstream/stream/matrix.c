#include <glib.h>

#include <ksstream/matrix.h>

#include "vectors.h"

void ks_matrix_reserve(struct ks_matrix *matrix, uint32_t entry_count, size_t payload_size)
{
	if (entry_count > matrix->capacity) {
		uint32_t capacity = MAX(entry_count, 2 * matrix->capacity);
		size_t padded_count = (size_t)capacity + KS_MATRIX_BLOCK;

		matrix->ts = g_renew(int64_t, matrix->ts, padded_count);
		matrix->stream = g_renew(uint16_t, matrix->stream, padded_count);
		matrix->cpu = g_renew(uint16_t, matrix->cpu, padded_count);
		matrix->pid = g_renew(int32_t, matrix->pid, padded_count);
		matrix->event = g_renew(int32_t, matrix->event, padded_count);
		matrix->visible = g_renew(uint8_t, matrix->visible, padded_count);
		matrix->offset = g_renew(uint32_t, matrix->offset, padded_count + 1);
		matrix->offset[0] = 0;
		matrix->capacity = capacity;
	}
	if (payload_size > matrix->data_capacity) {
		uint8_t *owned = matrix->data_capacity ? matrix->data : NULL;

		matrix->data_capacity = MAX(payload_size, 2 * matrix->data_capacity);
		matrix->data = g_realloc(owned, matrix->data_capacity + KS_MATRIX_SLACK);
	}
}

void ks_matrix_release(struct ks_matrix *matrix)
{
	g_free(matrix->ts);
	g_free(matrix->stream);
	g_free(matrix->cpu);
	g_free(matrix->pid);
	g_free(matrix->event);
	g_free(matrix->visible);
	g_free(matrix->offset);
	if (matrix->data_capacity)
		g_free(matrix->data);
	*matrix = (struct ks_matrix){ 0 };
}

void ks_matrix_append(struct ks_matrix *matrix, const struct ks_entry *entry)
{
	uint32_t i = matrix->count;
	size_t position = ks_matrix_get_payload_size(matrix);

	if (i == matrix->capacity || position + entry->size >= matrix->data_capacity)
		ks_matrix_reserve(matrix, i + 1, position + entry->size + 1);
	matrix->ts[i] = entry->ts;
	matrix->stream[i] = entry->stream;
	matrix->cpu[i] = entry->cpu;
	matrix->pid[i] = entry->pid;
	matrix->event[i] = entry->event;
	matrix->visible[i] = entry->visible;
	matrix->offset[i + 1] = (uint32_t)position + entry->size;
	matrix->count = i + 1;
	if (entry->size && entry->data != matrix->data + position)
		memcpy(matrix->data + position, entry->data, entry->size);
}

#define COPY_BLOCK(column) \
	memcpy(to->column + position, from->column + first, KS_MATRIX_BLOCK * sizeof(*from->column))

static inline void shift_block(uint32_t *restrict to, const uint32_t *restrict from, uint32_t shift)
{
	for (size_t i = 0; i < KS_MATRIX_BLOCK; i++)
		to[i] = from[i] + shift;
}

/* Most ranges are short, and copying whole blocks avoids branches on their length. */
TARGET_CLONES void ks_matrix_append_range(struct ks_matrix *to, const struct ks_matrix *from,
					  uint32_t first, uint32_t end)
{
	uint32_t used = (uint32_t)ks_matrix_get_payload_size(to);
	uint32_t count = to->count + end - first;
	uint32_t size, shift;

	if (first == end)
		return;
	size = from->offset[end] - from->offset[first];
	shift = used - from->offset[first];
	if (count > to->capacity || (size_t)used + size >= to->data_capacity)
		ks_matrix_reserve(to, count, (size_t)used + size + 1);
	if (size)
		memcpy(to->data + used, from->data + from->offset[first], size);
	for (size_t position = to->count; position < count;
	     position += KS_MATRIX_BLOCK, first += KS_MATRIX_BLOCK) {
		COPY_BLOCK(ts);
		COPY_BLOCK(stream);
		COPY_BLOCK(cpu);
		COPY_BLOCK(pid);
		COPY_BLOCK(event);
		COPY_BLOCK(visible);
		shift_block(to->offset + position + 1, from->offset + first + 1, shift);
	}
	to->count = count;
}

TARGET_CLONES static bool has_decrease(const int64_t *ts, size_t count)
{
	int64_t found = 0;

	for (size_t i = 1; i < count; i++)
		found |= ts[i] < ts[i - 1];
	return found;
}

uint32_t ks_matrix_find_disorder(const struct ks_matrix *matrix, int64_t previous_ts)
{
	uint32_t i = 0;

	if (matrix->ts[0] >= previous_ts && !has_decrease(matrix->ts, matrix->count))
		return matrix->count;
	for (; matrix->ts[i] >= previous_ts; i++)
		previous_ts = matrix->ts[i];
	return i;
}
