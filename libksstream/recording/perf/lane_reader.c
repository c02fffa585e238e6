/*
 * Most extents are sorted and disjoint, and are decoded directly. The rest pass through a tree:
 * an interrupt can write its sample between another's timestamp and that one's write, a
 * backward buffer has the newest first, and per-thread buffers overlap in time.
 */
#include <inttypes.h>

#include "lane_reader.h"

constexpr uint64_t MAX_UNSORTED_SIZE = 256 << 20;

/* A record, or a gap if size is 0. */
struct unsorted_item {
	int64_t ts;
	int64_t order; /* among equal times */
	int64_t lost_count;
	uint32_t size;
	uint8_t record[];
};

void ks_perf_lane_reader_release(struct lane_reader *reader)
{
	g_clear_pointer(&reader->unsorted, g_tree_destroy);
}

void ks_perf_lane_reader_seek(struct lane_reader *reader, struct sample_decoder *decoder,
			      int64_t ts)
{
	const struct lane *lane = reader->lane;

	/* A gap begins at the sample before it, so the last extent before ts is kept. */
	for (; reader->next_extent + 1 < lane->n_extents; reader->next_extent++) {
		const struct extent *extent = &lane->extents[reader->next_extent];

		if (extent[0].lost_count || extent[1].lost_count ||
		    MAX(extent[0].max_ts, extent[1].max_ts) >= ts)
			break;
		decoder->bytes_read += extent->size;
	}
}

/* KS_MATRIX_SLACK bytes must follow record. */
ALWAYS_INLINE void append_sample(const struct sample_decoder *decoder, const struct sample *sample,
				 struct ks_bytes record, struct ks_matrix *output, bool big_endian)
{
	uint32_t row = output->count;
	uint32_t position = output->offset[row];
	uint32_t size = (uint32_t)sample->payload.size;

	/* perf pads a payload, so that it ends at a multiple of 8 bytes in the record. */
	if (size - sample->attr->payload_size < sizeof(uint64_t))
		size = sample->attr->payload_size;
	if (G_UNLIKELY(row == output->capacity || position + size >= output->data_capacity))
		ks_matrix_reserve(output, row + 1, position + size + 1);
	output->ts[row] = sample->ts;
	output->pid[row] = (int32_t)ks_load(sample->payload.data + KS_COMMON_PID_AT, 4, big_endian);
	output->event[row] = sample->attr->event;
	output->offset[row + 1] = position + size;
	output->count = row + 1;
	ks_payload_copy(output->data + position, sample->payload.data, size);
	if (G_UNLIKELY(sample->frame_count)) {
		struct sample copy = *sample;

		ks_perf_stacks_append(&decoder->stacks, &copy, record, output);
	}
}

static int compare_items(const void *a, const void *b, void *)
{
	const struct unsorted_item *left = a;
	const struct unsorted_item *right = b;

	if (left->ts != right->ts)
		return left->ts < right->ts ? -1 : 1;
	return (left->order > right->order) - (left->order < right->order);
}

/* position is an offset in the extent, or just outside it for the gap. */
static struct unsorted_item *insert_item(struct lane_reader *reader, struct sample_decoder *decoder,
					 const struct extent *extent, int64_t ts, int64_t position,
					 struct ks_bytes record)
{
	struct unsorted_item *item = g_malloc0(sizeof(*item) + record.size + KS_MATRIX_SLACK);
	int64_t order = (int64_t)extent->sequence * 2 * MAX_EXTENT_SIZE + position;

	item->ts = ts;
	item->order = reader->lane->is_backward ? -order : order;
	item->size = (uint32_t)record.size;
	if (record.size)
		memcpy(item->record, record.data, record.size);
	if (!reader->unsorted)
		reader->unsorted = g_tree_new_full(compare_items, nullptr, g_free, nullptr);
	g_tree_insert(reader->unsorted, item, nullptr);
	decoder->unsorted_size += item->size;
	return item;
}

/* Appends the samples to output, or inserts them in the tree if it is NULL. */
ALWAYS_INLINE int decode_extent(struct lane_reader *reader, struct sample_decoder *decoder,
				const struct extent *extent, struct ks_matrix *output,
				bool big_endian, struct ks_error *err)
{
	struct attr_table *attrs = decoder->attrs;
	const uint8_t *data = decoder->records.data;
	const size_t size = extent->size;

	for (size_t position = 0; position < size;) {
		struct ks_bytes record = { data + position,
					   ks_load(data + position + 6, 2, big_endian) };
		struct sample sample;

		if (G_UNLIKELY(record.size < RECORD_HEADER_SIZE || record.size > size - position))
			return ks_fail(err,
				       "the record at byte %" PRIu64 " changed while it was read",
				       extent->offset + position);
		if (ks_load(record.data, 4, big_endian) == PERF_RECORD_SAMPLE &&
		    parse_sample(attrs, record, &sample, big_endian) == SAMPLE_TRACEPOINT) {
			if (output)
				append_sample(decoder, &sample, record, output, big_endian);
			else
				insert_item(reader, decoder, extent, sample.ts, (int64_t)position,
					    record);
		}
		position += record.size;
	}
	return 0;
}

static struct unsorted_item *get_first_item(const struct lane_reader *reader)
{
	GTreeNode *node = reader->unsorted ? g_tree_node_first(reader->unsorted) : nullptr;

	return node ? g_tree_node_key(node) : nullptr;
}

static const struct extent *get_next_extent(const struct lane_reader *reader)
{
	return reader->next_extent < reader->lane->n_extents ?
		       &reader->lane->extents[reader->next_extent] :
		       nullptr;
}

static int read_extent(struct lane_reader *reader, struct sample_decoder *decoder,
		       struct ks_batch *batch, struct ks_error *err)
{
	const struct extent *extent = &reader->lane->extents[reader->next_extent++];
	const struct extent *next = get_next_extent(reader);

	if (ks_dat_read_bytes(extent->file, extent->offset, extent->size, &decoder->records, err))
		return -1;
	decoder->bytes_read += extent->size;
	if (!extent->is_unsorted && !get_first_item(reader) &&
	    (!next || extent->max_ts <= next->min_ts)) {
		ks_batch_add_gap(batch, 0, extent->lost_count);
		if (decoder->attrs->big_endian)
			return decode_extent(reader, decoder, extent, &batch->events, true, err);
		return decode_extent(reader, decoder, extent, &batch->events, false, err);
	}
	if (decoder->unsorted_size > MAX_UNSORTED_SIZE)
		return ks_fail(err,
			       "more than the limit of %" PRIu64
			       " bytes of samples are out of time order",
			       MAX_UNSORTED_SIZE);
	if (extent->lost_count)
		insert_item(reader, decoder, extent, extent->min_ts,
			    reader->lane->is_backward ? (int64_t)extent->size : -1,
			    (struct ks_bytes){})
			->lost_count = extent->lost_count;
	return decode_extent(reader, decoder, extent, nullptr, decoder->attrs->big_endian, err);
}

/* Moves the items that precede all unread extents to the batch, until it is full. */
static void release_items(struct lane_reader *reader, struct sample_decoder *decoder,
			  struct ks_batch *batch)
{
	const struct extent *next = get_next_extent(reader);
	bool big_endian = decoder->attrs->big_endian;
	struct unsorted_item *item;

	while ((item = get_first_item(reader)) && (!next || item->ts < next->min_ts) &&
	       !ks_matrix_is_full(&batch->events)) {
		struct ks_bytes record = { item->record, item->size };
		struct sample sample;

		ks_batch_add_gap(batch, batch->events.count, item->lost_count);
		if (item->size &&
		    parse_sample(decoder->attrs, record, &sample, big_endian) == SAMPLE_TRACEPOINT)
			append_sample(decoder, &sample, record, &batch->events, big_endian);
		decoder->unsorted_size -= item->size;
		g_tree_remove(reader->unsorted, item);
	}
}

int ks_perf_lane_reader_read(struct lane_reader *reader, struct sample_decoder *decoder,
			     struct ks_batch *batch, struct ks_error *err)
{
	ks_matrix_reserve(&batch->events, 1, 1);
	release_items(reader, decoder, batch);
	if (batch->events.count || batch->n_marks)
		return 1;
	if (get_next_extent(reader))
		return read_extent(reader, decoder, batch, err) ?: 1;
	ks_batch_add_gap(batch, 0, reader->lane->lost_count);
	return 0;
}
