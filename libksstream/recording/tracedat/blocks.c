#include <inttypes.h>

#include "blocks.h"

enum { COUNT_SIZE = 4, PLAIN_BLOCK_SIZE = 32 << 10, SEARCH_STEP = 4096 };

static uint32_t get_plain_block_size(const struct blocks *blocks)
{
	return MAX(PLAIN_BLOCK_SIZE, blocks->layout.size);
}

void ks_blocks_init(struct blocks *blocks, struct trace *trace, const struct trace_buffer *buffer,
		    const struct cpu_data *data)
{
	/* Exceeds any file size, and cannot overflow a sum. */
	const uint64_t max_offset = UINT64_C(1) << 60;
	uint32_t file_page_size = MIN(trace->page_size, MAX_PAGE_SIZE);

	*blocks = (struct blocks){
		.file = &trace->file,
		.layout = { buffer->page_size, trace->commit_size, trace->file.big_endian },
		.padding_limit = file_page_size - MIN(file_page_size, buffer->page_size),
		.is_chunked = buffer->is_chunked,
		.is_truncated = data->is_truncated,
		.start = MIN(data->offset, max_offset) + (buffer->is_chunked ? COUNT_SIZE : 0),
	};
	/* trace-cmd before 3.2 leaves the chunk count out of the size; later ones do not. */
	blocks->end = blocks->start + MIN(data->size, max_offset);
	blocks->next = blocks->start;
}

static bool has_block(const struct blocks *blocks)
{
	return blocks->next + (blocks->is_chunked ? COUNT_SIZE : 0) < blocks->end;
}

static int find_chunk(struct blocks *blocks, uint64_t offset, struct chunk *chunk,
		      struct ks_error *err)
{
	if (ks_dat_find_chunk(blocks->file, offset, blocks->end, MAX_CHUNK, chunk, err))
		return -1;
	if (!chunk->size || chunk->size % blocks->layout.size)
		return ks_fail(err,
			       "the chunk at byte %" PRIu64 " is damaged: its size %u is no "
			       "multiple of the page size",
			       offset, chunk->size);
	return 0;
}

/* Advances to the next valid chunk header that the compression's magic follows. */
static void skip_to_next_chunk(struct blocks *blocks)
{
	const char *magic = blocks->file->compression == COMPRESSION_ZLIB ? "\x78" :
									    "\x28\xb5\x2f\xfd";
	uint64_t end = MIN(blocks->end, blocks->file->size);
	uint64_t offset = blocks->next + CHUNK_HEADER_SIZE + 1;
	struct buffer window = {};
	struct ks_error unused;
	struct chunk chunk;

	blocks->next = blocks->end;
	while (offset + strlen(magic) <= end) {
		size_t size = MIN(end - offset, SEARCH_STEP);
		const uint8_t *found;

		if (ks_dat_read_bytes(blocks->file, offset, size, &window, &unused))
			break;
		found = memmem(window.data, size, magic, strlen(magic));
		offset += found ? (size_t)(found - window.data) : size - strlen(magic);
		if (found && !find_chunk(blocks, offset - CHUNK_HEADER_SIZE, &chunk, &unused)) {
			blocks->next = chunk.offset;
			break;
		}
		offset++;
	}
	g_free(window.data);
}

/* Describes the next block, compressed or not, as a chunk, and advances past it. */
static int advance_block(struct blocks *blocks, struct chunk *block, struct ks_error *err)
{
	uint64_t end = MIN(blocks->end, blocks->file->size);
	uint64_t size = end > blocks->next ? MIN(end - blocks->next, get_plain_block_size(blocks)) :
					     0;

	if (blocks->is_chunked && find_chunk(blocks, blocks->next, block, err)) {
		skip_to_next_chunk(blocks);
		return -1;
	}
	if (blocks->is_chunked) {
		blocks->next = get_chunk_end(block);
		return 0;
	}
	*block = (struct chunk){ .offset = blocks->next,
				 .size = (uint32_t)(size - size % blocks->layout.size) };
	blocks->next = block->size ? blocks->next + block->size : blocks->end;
	if (block->size)
		return 0;
	if (end < blocks->end)
		return ks_fail(err,
			       "the file is truncated at byte %" PRIu64
			       "; its pages end at byte %" PRIu64,
			       end, blocks->end);
	return ks_fail(err, "damaged: the data ends inside the page at byte %" PRIu64,
		       block->offset);
}

static int check_count(struct blocks *blocks, uint64_t found, struct ks_error *err)
{
	SCOPED_CURSOR cursor = ks_cursor_open_file(blocks->file, blocks->start - COUNT_SIZE,
						   blocks->file->size, "chunk count", err);
	uint64_t count = ks_cursor_read_uint(&cursor, COUNT_SIZE);

	if (count != found)
		ks_cursor_fail(&cursor,
			       "damaged: byte %" PRIu64 " holds %" PRIu64 ", expected %" PRIu64,
			       blocks->start - COUNT_SIZE, count, found);
	return ks_cursor_get_status(&cursor);
}

int ks_blocks_list(struct blocks *blocks, struct block_list *list, struct ks_error *err)
{
	struct ks_error unused;
	int result = 0;

	*list = (struct block_list){ .offsets = g_array_new(FALSE, FALSE, sizeof(uint64_t)) };
	for (blocks->next = blocks->start; has_block(blocks);) {
		struct chunk block;

		if (advance_block(blocks, &block, result ? &unused : err)) {
			result = -1;
			continue;
		}
		g_array_append_val(list->offsets, block.offset);
		list->max_size = MAX(list->max_size, block.size);
	}
	blocks->next = blocks->start;
	if (result || !blocks->is_chunked || blocks->start == blocks->end)
		return result;
	result = check_count(blocks, list->offsets->len, err);
	blocks->is_truncated |= result < 0;
	return result;
}

static ssize_t read_block(struct blocks *blocks, struct ks_error *err)
{
	struct buffer *pages = &blocks->file->pages;
	struct chunk block;

	if (!has_block(blocks) && !blocks->is_truncated)
		return 0;
	if (!has_block(blocks)) {
		blocks->is_truncated = false;
		return ks_fail(err, "its pages from byte %" PRIu64 " on cannot be found",
			       MIN(blocks->end, blocks->file->size));
	}
	if (advance_block(blocks, &block, err))
		return -1;
	if (!blocks->is_chunked)
		return ks_dat_read_bytes(blocks->file, block.offset, block.size, pages, err) ?
			       -1 :
			       (ssize_t)block.size;
	if (!ks_dat_decompress(blocks->file, &block, pages, err))
		return block.size;
	/* The damage may be in its length. */
	blocks->next = block.offset;
	skip_to_next_chunk(blocks);
	return -1;
}

static bool is_all_zero(const uint8_t *bytes, size_t size)
{
	return !bytes[0] && !memcmp(bytes, bytes + 1, size - 1);
}

/* trace-cmd pads a CPU's data with zeros to a multiple of the top buffer's page size. */
static size_t get_padding_size(const struct blocks *blocks, const uint8_t *pages, size_t size)
{
	uint64_t bytes_after = has_block(blocks) ? blocks->end - blocks->next : 0;
	uint32_t page_size = blocks->layout.size;
	size_t padding = 0;

	while (padding < size && bytes_after + padding + page_size <= blocks->padding_limit &&
	       is_all_zero(pages + size - padding - page_size, page_size))
		padding += page_size;
	return padding;
}

ssize_t ks_blocks_read(struct blocks *blocks, struct ks_error *err)
{
	ssize_t size;

	while ((size = read_block(blocks, err)) > 0) {
		size -= (ssize_t)get_padding_size(blocks, blocks->file->pages.data, (size_t)size);
		if (size)
			break;
	}
	return size;
}
