#include <inttypes.h>

#include <ksstream/limits.h>

#include "columns.h"
#include "vectors.h"

#define HOST_IS_BIG_ENDIAN (G_BYTE_ORDER == G_BIG_ENDIAN)

/* An array of integers. The loops over it are inlined for each constant width. */
struct cells {
	uint8_t *data;
	unsigned int width;
	bool big_endian;
};

ALWAYS_INLINE void convert_fixed(uint8_t *restrict to, unsigned int to_width, bool to_big,
				 const uint8_t *restrict from, unsigned int from_width,
				 bool from_big, size_t count, uint64_t addend)
{
	for (size_t i = 0; i < count; i++)
		ks_store(to + i * to_width, to_width, to_big,
			 (from_width ? ks_load(from + i * from_width, from_width, from_big) : 0) +
				 addend);
}

/* to = from + addend, wrapping at the width of to. A width of 0 means all zeros. */
ALWAYS_INLINE void convert_to_width(struct cells to, unsigned int to_width, struct cells from,
				    size_t count, uint64_t addend)
{
	if (from.width == 0)
		convert_fixed(to.data, to_width, to.big_endian, from.data, 0, from.big_endian,
			      count, addend);
	else if (from.width == 1)
		convert_fixed(to.data, to_width, to.big_endian, from.data, 1, from.big_endian,
			      count, addend);
	else if (from.width == 2)
		convert_fixed(to.data, to_width, to.big_endian, from.data, 2, from.big_endian,
			      count, addend);
	else if (from.width == 4)
		convert_fixed(to.data, to_width, to.big_endian, from.data, 4, from.big_endian,
			      count, addend);
	else
		convert_fixed(to.data, to_width, to.big_endian, from.data, 8, from.big_endian,
			      count, addend);
}

TARGET_CLONES static void convert_cells(struct cells to, struct cells from, size_t count,
					uint64_t addend)
{
	/* This removes the byte-swapping variants on a little-endian host. */
	to.big_endian &= HOST_IS_BIG_ENDIAN;
	from.big_endian &= HOST_IS_BIG_ENDIAN;
	if (to.width == 1)
		convert_to_width(to, 1, from, count, addend);
	else if (to.width == 2)
		convert_to_width(to, 2, from, count, addend);
	else if (to.width == 4)
		convert_to_width(to, 4, from, count, addend);
	else if (to.width == 8)
		convert_to_width(to, 8, from, count, addend);
}

struct range {
	int64_t min, max;
};

#define RETURN_RANGE(type) \
	do { \
		type min = (type)ks_load(cells.data, sizeof(type), cells.big_endian); \
		type max = min; \
		for (size_t i = 0; i < count; i++) { \
			type value = (type)ks_load(cells.data + i * sizeof(type), sizeof(type), \
						   cells.big_endian); \
			min = MIN(min, value); \
			max = MAX(max, value); \
		} \
		return (struct range){ (int64_t)min, (int64_t)max }; \
	} while (0)

/* is_signed applies to width 4 only. Unsigned values from 2^63 wrap. */
TARGET_CLONES static struct range find_range(struct cells cells, size_t count, bool is_signed)
{
	cells.big_endian &= HOST_IS_BIG_ENDIAN;
	if (cells.width == 1)
		RETURN_RANGE(uint8_t);
	if (cells.width == 2)
		RETURN_RANGE(uint16_t);
	if (cells.width == 4 && is_signed)
		RETURN_RANGE(int32_t);
	if (cells.width == 4)
		RETURN_RANGE(uint32_t);
	if (cells.width == 8)
		RETURN_RANGE(uint64_t);
	return (struct range){ 0, 0 };
}

#define CELLS(array) ((struct cells){ (uint8_t *)(array), sizeof(*(array)), HOST_IS_BIG_ENDIAN })

/* In the order of an entry message. The header limits the stream column. */
static const struct column {
	const char *name;
	struct range limits;
} columns[] = {
	{ "ts", { INT64_MIN, INT64_MAX } },	     { "stream", { 0, 0 } },
	{ "cpu", { 0, KS_MAX_CPUS - 1 } },	     { "pid", { INT32_MIN, INT32_MAX } },
	{ "event", { KS_MIN_EVENT, KS_MAX_EVENT } }, { "visible", { 0, UINT8_MAX } },
	{ "size", { 0, KS_MAX_PAYLOAD } },
};

enum { TS_COLUMN = 0, STREAM_COLUMN = 1, COLUMN_COUNT = G_N_ELEMENTS(columns) };

static struct range get_limits(size_t column, struct ks_id_range streams)
{
	return column == STREAM_COLUMN ? (struct range){ 0, (int64_t)streams.count - 1 } :
					 columns[column].limits;
}

static struct cells get_cells(const struct ks_matrix *matrix, uint32_t *sizes, size_t column)
{
	return (struct cells[]){ CELLS(matrix->ts),  CELLS(matrix->stream), CELLS(matrix->cpu),
				 CELLS(matrix->pid), CELLS(matrix->event),  CELLS(matrix->visible),
				 CELLS(sizes) }[column];
}

static void pack_column(msgpack_packer *packer, size_t column, struct cells cells, size_t count)
{
	const int64_t *ts = (const int64_t *)cells.data;
	struct range range = column == TS_COLUMN ? (struct range){ ts[0], ts[count - 1] } :
						   find_range(cells, count, true);
	uint64_t max_delta = (uint64_t)range.max - (uint64_t)range.min;
	struct cells packed = {};
	GString *buffer = packer->data;

	if (max_delta)
		packed.width = max_delta >> 32 ? 8 : max_delta >> 16 ? 4 : max_delta >> 8 ? 2 : 1;
	ks_pack_text(packer, columns[column].name);
	msgpack_pack_array(packer, 2);
	msgpack_pack_int64(packer, range.min);
	msgpack_pack_bin(packer, count * packed.width);
	g_string_set_size(buffer, buffer->len + count * packed.width);
	packed.data = (uint8_t *)buffer->str + buffer->len - count * packed.width;
	convert_cells(packed, cells, count, -(uint64_t)range.min);
}

TARGET_CLONES static void compute_sizes(uint32_t *restrict sizes, const uint32_t *restrict offset,
					size_t count)
{
	for (size_t i = 0; i < count; i++)
		sizes[i] = offset[i + 1] - offset[i];
}

void ks_columns_pack(msgpack_packer *packer, const struct ks_matrix *matrix)
{
	size_t count = matrix->count;
	g_autofree uint32_t *sizes = g_new(uint32_t, count);

	compute_sizes(sizes, matrix->offset, count);
	ks_pack_message(packer, "matrix", 1 + COLUMN_COUNT);
	ks_pack_text(packer, "count");
	msgpack_pack_uint32(packer, matrix->count);
	for (size_t c = 0; c < COLUMN_COUNT; c++)
		pack_column(packer, c, get_cells(matrix, sizes, c), count);
	msgpack_pack_bin(packer, ks_matrix_get_payload_size(matrix));
}

static bool is_within(struct range limits, int64_t base, struct range deltas)
{
	return (__int128)base + (uint64_t)deltas.min >= limits.min &&
	       (__int128)base + (uint64_t)deltas.max <= limits.max;
}

static int unpack_column(const msgpack_object *message, struct ks_matrix *matrix, size_t column,
			 struct ks_id_range streams, struct ks_error *err)
{
	const char *name = columns[column].name;
	const msgpack_object *pair = ks_map_get(message, name);
	struct range limits = get_limits(column, streams);
	size_t count = matrix->count;
	struct ks_bytes bytes;
	struct cells packed;
	uint64_t max_delta;
	int64_t base;

	if (!pair || pair->type != MSGPACK_OBJECT_ARRAY || pair->via.array.size != 2 ||
	    !ks_object_get_int(&pair->via.array.ptr[0], INT64_MIN, INT64_MAX, &base) ||
	    !ks_object_get_bytes(&pair->via.array.ptr[1], &bytes))
		return ks_fail(err, "column %s must be [base, bin]", name);
	packed = (struct cells){ (uint8_t *)bytes.data, (unsigned int)(bytes.size / count), false };
	if (bytes.size % count || packed.width > 8 || (packed.width & (packed.width - 1)))
		return ks_fail(err, "column %s has %zu bytes for %zu entries", name, bytes.size,
			       count);
	/* The values are scanned only if their width permits an invalid one. */
	max_delta = packed.width ? UINT64_MAX >> (64 - 8 * packed.width) : 0;
	if (!is_within(limits, base, (struct range){ 0, (int64_t)max_delta }) &&
	    !is_within(limits, base, find_range(packed, count, false)))
		return ks_fail(err, "column %s has a value outside %" PRId64 " to %" PRId64, name,
			       limits.min, limits.max);
	convert_cells(get_cells(matrix, matrix->offset + 1, column), packed, count,
		      (uint64_t)base + (column == STREAM_COLUMN ? streams.first : 0));
	return 0;
}

int ks_columns_unpack(const msgpack_object *message, struct ks_matrix *matrix,
		      struct ks_id_range streams, struct ks_error *err)
{
	uint64_t total_size = 0;
	uint32_t *offset;
	int64_t count;

	if (!ks_object_get_int(ks_map_get(message, "count"), 1, KS_MAX_MATRIX, &count))
		return ks_fail(err, "count must be from 1 to %d", KS_MAX_MATRIX);
	ks_matrix_reserve(matrix, (uint32_t)count, 0);
	matrix->count = (uint32_t)count;
	for (size_t c = 0; c < COLUMN_COUNT; c++)
		if (unpack_column(message, matrix, c, streams, err))
			return -1;
	if (!matrix->offset[1] && !find_range(CELLS(matrix->offset + 1), matrix->count, false).max)
		return 0;
	/* The prefix sum turns the sizes in offset[1..count] into offsets. */
	for (offset = matrix->offset + 1; count--; offset++)
		*offset = (uint32_t)(total_size += *offset);
	if (total_size > KS_MAX_MESSAGE)
		return ks_fail(err, "%" PRIu64 " bytes of payloads; the limit is %d", total_size,
			       KS_MAX_MESSAGE);
	return 0;
}

void ks_row_pack(msgpack_packer *packer, struct ks_entry entry)
{
	const int64_t values[] = { entry.ts,  entry.stream, entry.cpu,
				   entry.pid, entry.event,  entry.visible };

	msgpack_pack_array(packer, COLUMN_COUNT);
	for (size_t c = 0; c < G_N_ELEMENTS(values); c++)
		msgpack_pack_int64(packer, values[c]);
	msgpack_pack_bin_with_body(packer, entry.data, entry.size);
}

int ks_row_unpack(const msgpack_object_array *row, struct ks_matrix *matrix,
		  struct ks_id_range streams, struct ks_error *err)
{
	int64_t values[COLUMN_COUNT - 1];
	struct ks_bytes payload;

	if (row->size != COLUMN_COUNT)
		return ks_fail(err, "an entry has %u items, not %d", row->size, COLUMN_COUNT);
	for (size_t c = 0; c < G_N_ELEMENTS(values); c++) {
		struct range limits = get_limits(c, streams);

		if (!ks_object_get_int(&row->ptr[c], limits.min, limits.max, &values[c]))
			return ks_fail(err,
				       "an entry's %s must be an integer from %" PRId64
				       " to %" PRId64,
				       columns[c].name, limits.min, limits.max);
	}
	if (!ks_object_get_bytes(&row->ptr[COLUMN_COUNT - 1], &payload) ||
	    payload.size > KS_MAX_PAYLOAD)
		return ks_fail(err, "an entry's payload must be a bin of at most %d bytes",
			       KS_MAX_PAYLOAD);
	ks_matrix_append(matrix, &(struct ks_entry){
					 .ts = values[0],
					 .stream = (uint16_t)(values[1] + streams.first),
					 .cpu = (uint16_t)values[2],
					 .pid = (int32_t)values[3],
					 .event = (int32_t)values[4],
					 .visible = (uint8_t)values[5],
					 .data = payload.data,
					 .size = (uint32_t)payload.size,
				 });
	return 0;
}
