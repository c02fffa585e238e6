#include <inttypes.h>

#include <ksstream/bytes.h>

#include "page.h"
#include "stream/vectors.h"

enum { SMALLEST_ITEM = PAGE_WORD + KS_COMMON_SIZE };

/* An absolute timestamp holds the low 59 bits. The rest carry over, as in the kernel. */
static uint64_t extend_absolute_time(uint64_t now, uint64_t stamp)
{
	uint64_t high = now >> PAGE_ABSOLUTE_BITS << PAGE_ABSOLUTE_BITS;

	stamp |= high;
	return high && stamp < now ? stamp + (UINT64_C(1) << PAGE_ABSOLUTE_BITS) : stamp;
}

/* Returns the first item that does not fit, or end. */
ALWAYS_INLINE const uint8_t *decode_items(const uint8_t *item, const uint8_t *end, uint64_t now,
					  struct ks_matrix *matrix, bool big_endian,
					  bool with_payloads)
{
	/* Copies, since the compiler must assume that payload stores change *matrix. */
	const struct ks_matrix to = *matrix;
	size_t count = to.count;
	size_t used = ks_matrix_get_payload_size(&to);

	while (item < end) {
		uint32_t head = (uint32_t)ks_load(item, PAGE_WORD, big_endian);
		uint32_t type = big_endian ? head >> PAGE_DELTA_BITS :
					     head & ((1U << PAGE_TYPE_BITS) - 1);
		uint64_t delta = big_endian ? head & ((1U << PAGE_DELTA_BITS) - 1) :
					      head >> PAGE_TYPE_BITS;
		const uint8_t *payload = item + PAGE_WORD;
		size_t size = (size_t)type * PAGE_WORD;

		if (G_UNLIKELY(type == PAGE_TYPE_LONG_EVENT || type > PAGE_TYPE_LAST_EVENT)) {
			uint64_t word = ks_load(payload, PAGE_WORD, big_endian);

			if (type == PAGE_TYPE_PADDING && !delta) {
				item = end;
				break;
			}
			size = type <= PAGE_TYPE_PADDING ?
				       (word + PAGE_WORD - 1) / PAGE_WORD * PAGE_WORD :
				       PAGE_WORD;
			if (size < PAGE_WORD || end - payload < (ptrdiff_t)size)
				break;
			if (type != PAGE_TYPE_LONG_EVENT) {
				delta += type == PAGE_TYPE_PADDING ? 0 : word << PAGE_DELTA_BITS;
				now = type <= PAGE_TYPE_TIME_EXTEND ?
					      now + delta :
					      extend_absolute_time(now, delta);
				item = payload + size;
				continue;
			}
			payload += PAGE_WORD;
			size -= PAGE_WORD;
		}
		now += delta;
		if (G_UNLIKELY(size < KS_COMMON_SIZE || end - payload < (ptrdiff_t)size ||
			       now > INT64_MAX))
			break;
		if (with_payloads) {
			ks_payload_copy(to.data + used, payload, size);
			used += size;
		}
		to.ts[count] = (int64_t)now;
		to.event[count] = (int32_t)ks_load(payload + KS_COMMON_TYPE_AT, 2, big_endian);
		to.pid[count] = (int32_t)ks_load(payload + KS_COMMON_PID_AT, PAGE_WORD, big_endian);
		to.offset[++count] = (uint32_t)used;
		item = payload + size;
	}
	if (item == end)
		matrix->count = (uint32_t)count;
	return item;
}

TARGET_CLONES static const uint8_t *decode_page_items(const uint8_t *items, const uint8_t *end,
						      uint64_t now, struct ks_matrix *matrix,
						      bool big_endian, bool with_payloads)
{
	if (big_endian)
		return decode_items(items, end, now, matrix, true, with_payloads);
	if (with_payloads)
		return decode_items(items, end, now, matrix, false, true);
	return decode_items(items, end, now, matrix, false, false);
}

int ks_page_decode(const struct page_layout *layout, const uint8_t *page, bool with_payloads,
		   struct ks_matrix *matrix, int64_t *lost, struct ks_error *err)
{
	uint64_t now = ks_load(page, sizeof(now), layout->big_endian);
	uint64_t commit = ks_load(page + sizeof(now), layout->commit_size, layout->big_endian);
	const uint8_t *items = page + sizeof(now) + layout->commit_size;
	uint32_t capacity = layout->size - (uint32_t)(items - page);
	uint32_t length = commit & PAGE_COMMIT_LENGTH;
	const uint8_t *stop;

	/* Even an empty page has a timestamp. This is a hole in the file. */
	if (!now && !commit)
		return ks_fail(err, "it starts with zeros");
	if (length > capacity)
		return ks_fail(err, "its commit length %u exceeds its capacity %u", length,
			       capacity);
	*lost = commit & PAGE_COMMIT_LOST ? -1 : 0;
	if (*lost && (commit & PAGE_COMMIT_HAS_COUNT)) {
		uint64_t count;

		if (capacity - length < layout->commit_size)
			return ks_fail(err, "its lost event count is beyond its end");
		count = ks_load(items + length, layout->commit_size, layout->big_endian);
		*lost = count && count <= INT64_MAX ? (int64_t)count : -1;
	}
	ks_matrix_reserve(matrix, matrix->count + length / SMALLEST_ITEM + 1,
			  ks_matrix_get_payload_size(matrix) + length + 1);
	stop = decode_page_items(items, items + length, now, matrix, layout->big_endian,
				 with_payloads);
	if (stop != items + length)
		return ks_fail(err, "the item at its byte %td has an invalid length or time",
			       stop - page);
	return 0;
}
