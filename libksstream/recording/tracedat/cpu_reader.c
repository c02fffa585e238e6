#include <inttypes.h>

#include "cpu_reader.h"

int ks_cpu_reader_salvage(const struct cpu_reader *reader, struct ks_error *err)
{
	if (*reader->buffer->name)
		ks_error_prefix(err, "buffer '%s', CPU %u", reader->buffer->name,
				reader->data->cpu);
	else
		ks_error_prefix(err, "CPU %u", reader->data->cpu);
	return ks_recording_salvage(&reader->trace->base, err);
}

static int skip_damage(struct cpu_reader *reader, struct ks_batch *batch, uint64_t byte_count,
		       struct ks_error *err)
{
	if (!reader->ignores_damage && ks_cpu_reader_salvage(reader, err))
		return -1;
	ks_batch_add_gap(batch, batch->events.count, -1);
	reader->damaged_regions++;
	reader->damaged_bytes += byte_count;
	return 0;
}

int ks_cpu_reader_read(struct cpu_reader *reader, struct ks_batch *batch, struct ks_error *err)
{
	struct blocks *blocks = &reader->blocks;
	uint32_t page_size = blocks->layout.size;
	uint64_t start = blocks->next;
	ssize_t size = ks_blocks_read(blocks, err);

	if (size < 0) {
		uint64_t end = MIN(blocks->next, blocks->file->size);

		return skip_damage(reader, batch, end - MIN(start, end), err) ? -1 : 1;
	}
	for (size_t offset = 0; offset < (size_t)size; offset += page_size) {
		const uint8_t *page = blocks->file->pages.data + offset;
		uint32_t first_index = batch->events.count;
		int64_t lost_count;

		if (!ks_page_decode(&blocks->layout, page, !reader->omits_payloads, &batch->events,
				    &lost_count, err)) {
			ks_batch_add_gap(batch, first_index, lost_count);
			reader->intact_pages++;
			continue;
		}
		if (blocks->is_chunked)
			ks_error_prefix(err, "page %zu of the chunk at byte %" PRIu64 " is damaged",
					offset / page_size, start);
		else
			ks_error_prefix(err, "the page at byte %" PRIu64 " is damaged",
					start + offset);
		if (skip_damage(reader, batch, (blocks->next - start) * page_size / (size_t)size,
				err))
			return -1;
	}
	return size > 0;
}
