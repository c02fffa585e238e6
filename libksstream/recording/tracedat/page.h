/* The kernel's ring buffer page. */
#ifndef TRACEDAT_PAGE_H
#define TRACEDAT_PAGE_H

#include <ksstream/error.h>
#include <ksstream/matrix.h>

enum { MIN_PAGE_SIZE = 64, MAX_PAGE_SIZE = 1 << 20 };

/* An item starts with a word that holds its type and its time since the previous item. */
enum {
	PAGE_WORD = 4,
	PAGE_TYPE_BITS = 5,
	PAGE_DELTA_BITS = 27,
	PAGE_ABSOLUTE_BITS = 59,
	PAGE_TYPE_LONG_EVENT = 0,
	PAGE_TYPE_LAST_EVENT = 28, /* up to this one, the type is the event's size in words */
	PAGE_TYPE_PADDING = 29,
	PAGE_TYPE_TIME_EXTEND = 30,
};

constexpr uint32_t PAGE_COMMIT_LENGTH = (1U << 27) - 1;
constexpr uint32_t PAGE_COMMIT_HAS_COUNT = 1U << 30;
constexpr uint32_t PAGE_COMMIT_LOST = 1U << 31;

struct page_layout {
	uint32_t size;
	unsigned int commit_size; /* 4 or 8 */
	bool big_endian;
};

static inline bool is_valid_page_size(uint32_t size)
{
	return size >= MIN_PAGE_SIZE && size <= MAX_PAGE_SIZE && !(size & (size - 1));
}

/*
 * Appends a page's events to a matrix, all or none, except for stream, cpu and
 * visible. *lost is the number of events lost before it, or -1 if that is
 * unknown. Without payloads, each has the size 0. KS_MATRIX_SLACK bytes after the page must be
 * readable.
 */
int ks_page_decode(const struct page_layout *layout, const uint8_t *page, bool with_payloads,
		   struct ks_matrix *matrix, int64_t *lost, struct ks_error *err);

#endif
