#include <inttypes.h>
#include <stdckdint.h>

#include "dat_page.h"
#include "event/pool.h"
#include "event/print/context.h"
#include "recording/tracedat/page.h"

/* A time extension, then an event's header and length. */
enum { MAX_ITEM_OVERHEAD = 4 * PAGE_WORD };

/* A chunk is spilled at MAX_CHUNK_SIZE, or at its CPU's share of MAX_BUFFERED_SIZE. */
constexpr size_t MAX_CHUNK_SIZE = 120 << 10;
constexpr size_t MAX_BUFFERED_SIZE = 2 << 20;

static uint32_t get_header_size(const struct ks_page_store *store)
{
	return (uint32_t)sizeof(uint64_t) + store->long_size;
}

/* The lost event count follows the items. */
static uint32_t get_item_capacity(const struct ks_page_store *store)
{
	return store->page_size - get_header_size(store) - store->long_size;
}

static uint8_t *append_bytes(GString *buffer, size_t size)
{
	char *end = ks_reserve(buffer, size);

	buffer->len += size;
	return (uint8_t *)end;
}

static inline void append_number(GString *buffer, const struct ks_page_store *store,
				 unsigned int width, uint64_t number)
{
	ks_store(append_bytes(buffer, width), width, store->big_endian, number);
}

static void append_item_header(GString *items, const struct ks_page_store *store, uint32_t type,
			       uint64_t delta)
{
	delta &= (1U << PAGE_DELTA_BITS) - 1;
	append_number(items, store, PAGE_WORD,
		      store->big_endian ? type << PAGE_DELTA_BITS | delta :
					  delta << PAGE_TYPE_BITS | type);
}

static GString *get_items(struct ks_cpu_pages *pages)
{
	return pages->items = pages->items ?: g_string_new(nullptr);
}

static int spill_chunk(struct ks_cpu_pages *pages, struct ks_page_store *store,
		       struct ks_error *err)
{
	size_t size = pages->chunk->len;

	*KS_APPEND(pages->extents,
		   pages->extent_count) = (struct ks_chunk_extent){ store->spill.size, size };
	pages->chunk->len = 0;
	return ks_spill_append(&store->spill, pages->chunk->str, size, err);
}

int ks_cpu_pages_flush(struct ks_cpu_pages *pages, struct ks_page_store *store,
		       struct ks_error *err)
{
	GString *items = get_items(pages);
	uint64_t commit = items->len;
	uint32_t size;

	if (!items->len && !pages->lost_count)
		return 0;
	if (pages->lost_count)
		commit |= PAGE_COMMIT_LOST;
	if (pages->lost_count > 0 && pages->lost_count <= INT32_MAX) {
		commit |= PAGE_COMMIT_HAS_COUNT;
		append_number(items, store, store->long_size, (uint64_t)pages->lost_count);
	}
	if (!pages->page_count++) {
		pages->chunk = g_string_new(nullptr);
		store->cpu_count++;
	}
	size = get_header_size(store) + (uint32_t)items->len;
	ks_put(pages->chunk, &size, sizeof(size));
	append_number(pages->chunk, store, sizeof(uint64_t), (uint64_t)pages->page_ts);
	append_number(pages->chunk, store, store->long_size, commit);
	ks_put(pages->chunk, items->str, items->len);
	items->len = 0;
	pages->lost_count = 0;
	if (pages->chunk->len < MIN(MAX_CHUNK_SIZE, MAX_BUFFERED_SIZE / store->cpu_count))
		return 0;
	return spill_chunk(pages, store, err);
}

int ks_cpu_pages_add_gap(struct ks_cpu_pages *pages, struct ks_page_store *store, int64_t ts,
			 int64_t lost_count, struct ks_error *err)
{
	/* Readers see a gap only before a page's first event, so gaps without one are joined. */
	if (pages->lost_count && !pages->items->len) {
		if (pages->lost_count < 0 || lost_count < 0 ||
		    ckd_add(&lost_count, lost_count, pages->lost_count))
			lost_count = -1;
	} else if (ks_cpu_pages_flush(pages, store, err)) {
		return -1;
	}
	pages->lost_count = lost_count > 0 ? lost_count : -1;
	pages->page_ts = ts;
	return 0;
}

int ks_cpu_pages_add_event(struct ks_cpu_pages *pages, struct ks_page_store *store,
			   const struct ks_entry *entry, struct ks_error *err)
{
	uint32_t size = (MAX(entry->size, KS_COMMON_SIZE) + PAGE_WORD - 1) / PAGE_WORD * PAGE_WORD;
	uint64_t delta = (uint64_t)(entry->ts - pages->last_ts);
	GString *items = get_items(pages);
	uint8_t *payload;

	while (size + MAX_ITEM_OVERHEAD > get_item_capacity(store)) {
		if (store->page_size == MAX_PAGE_SIZE)
			return ks_fail(err,
				       "the entry at %" PRId64 " has %" PRIu32
				       " bytes, which exceeds a trace.dat page of %d",
				       entry->ts, entry->size, MAX_PAGE_SIZE);
		store->page_size *= 2;
	}
	if (items->len &&
	    (items->len + size + MAX_ITEM_OVERHEAD > get_item_capacity(store) ||
	     delta >> PAGE_ABSOLUTE_BITS) &&
	    ks_cpu_pages_flush(pages, store, err))
		return -1;
	if (!items->len) {
		pages->page_ts = entry->ts;
		delta = 0;
	} else if (delta >> PAGE_DELTA_BITS) {
		append_item_header(items, store, PAGE_TYPE_TIME_EXTEND, delta);
		append_number(items, store, PAGE_WORD, delta >> PAGE_DELTA_BITS);
		delta = 0;
	}
	pages->last_ts = entry->ts;
	if (size <= PAGE_TYPE_LAST_EVENT * PAGE_WORD) {
		append_item_header(items, store, size / PAGE_WORD, delta);
	} else {
		append_item_header(items, store, PAGE_TYPE_LONG_EVENT, delta);
		append_number(items, store, PAGE_WORD, size + PAGE_WORD);
	}
	payload = append_bytes(items, size);
	/* Any padding lies in the last KS_COMMON_SIZE bytes. */
	memset(payload + size - KS_COMMON_SIZE, 0, KS_COMMON_SIZE);
	memcpy(payload, entry->data, entry->size);
	/* A stream made by other programs need not repeat the columns in the payload. */
	ks_store(payload + KS_COMMON_TYPE_AT, sizeof(uint16_t), store->big_endian,
		 (uint64_t)entry->event);
	ks_store(payload + KS_COMMON_PID_AT, sizeof(entry->pid), store->big_endian,
		 (uint32_t)entry->pid);
	return 0;
}

static void write_chunk(const GString *chunk, const struct ks_page_store *store,
			void (*write)(const void *, size_t))
{
	g_autofree uint8_t *padding = g_malloc0(store->page_size);
	uint32_t size;

	for (size_t offset = 0; offset < chunk->len; offset += sizeof(size) + size) {
		memcpy(&size, chunk->str + offset, sizeof(size));
		write(chunk->str + offset + sizeof(size), size);
		write(padding, store->page_size - size);
	}
}

int ks_cpu_pages_write(const struct ks_cpu_pages *pages, const struct ks_page_store *store,
		       void (*write)(const void *, size_t), struct ks_error *err)
{
	g_autoptr(GString) chunk = g_string_new(nullptr);

	for (size_t i = 0; i < pages->extent_count; i++) {
		struct ks_chunk_extent extent = pages->extents[i];

		g_string_set_size(chunk, extent.size);
		if (ks_spill_read(&store->spill, extent.offset, chunk->str, extent.size, err))
			return -1;
		write_chunk(chunk, store, write);
	}
	if (pages->chunk)
		write_chunk(pages->chunk, store, write);
	return 0;
}

void ks_cpu_pages_release(struct ks_cpu_pages *pages)
{
	g_clear_pointer(&pages->chunk, ks_free_string);
	g_clear_pointer(&pages->items, ks_free_string);
	g_free(pages->extents);
}
