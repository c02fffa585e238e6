#include "windows.h"

static int fill_window(const struct window_reader *reader, struct window *window, uint64_t offset,
		       struct ks_error *err)
{
	window->offset = offset;
	window->size = MIN(WINDOW_SIZE, reader->end - offset);
	return ks_dat_read_bytes(reader->file, offset, window->size, &window->buffer, err);
}

static int prefetch_window(void *context, size_t slot_index, struct ks_error *err)
{
	struct window_reader *reader = context;
	uint64_t offset = reader->prefetch_offset;

	if (offset >= reader->end)
		return 0;
	reader->prefetch_offset += WINDOW_SIZE - MAX_EXTENT_SIZE;
	return fill_window(reader, &reader->windows[slot_index], offset, err) ?: 1;
}

void ks_perf_windows_init(struct window_reader *reader, const struct dat_file *file, uint64_t start,
			  uint64_t end)
{
	*reader = (struct window_reader){ .file = file, .end = end, .prefetch_offset = start };
	if (end >= start + MIN_PREFETCH_SIZE)
		reader->prefetch = ks_prefetch_new(prefetch_window, reader);
}

void ks_perf_windows_release(struct window_reader *reader)
{
	ks_prefetch_free(reader->prefetch);
	for (size_t i = 0; i < PREFETCH_SLOT_COUNT; i++)
		g_free(reader->windows[i].buffer.data);
}

static bool can_read(const struct window_reader *reader, uint64_t offset)
{
	const struct window *window = reader->current;

	return window && offset >= window->offset &&
	       (window->offset + window->size == reader->end ||
		offset + MAX_EXTENT_SIZE < window->offset + window->size);
}

int ks_perf_windows_read(struct window_reader *reader, uint64_t offset, struct ks_bytes *bytes,
			 struct ks_error *err)
{
	size_t slot_index;

	while (reader->prefetch && !can_read(reader, offset)) {
		bool is_behind = reader->current && offset < reader->current->offset;

		reader->current = nullptr;
		/* A direct read meets the same failure, if it concerns these bytes. */
		if (is_behind || ks_prefetch_next(reader->prefetch, &slot_index, err) <= 0)
			g_clear_pointer(&reader->prefetch, ks_prefetch_free);
		else
			reader->current = &reader->windows[slot_index];
	}
	if (!can_read(reader, offset)) {
		reader->current = nullptr;
		if (fill_window(reader, reader->windows, offset, err))
			return -1;
		reader->current = reader->windows;
	}
	offset -= reader->current->offset;
	*bytes = (struct ks_bytes){ reader->current->buffer.data + offset,
				    reader->current->size - offset };
	return 0;
}
