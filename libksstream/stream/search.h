/* Comparison, sorting and binary search. */
#ifndef KS_SEARCH_H
#define KS_SEARCH_H

#include <glib.h>

#include <ksstream/bytes.h>

/* Yields -1, 0 or 1. */
#define KS_COMPARE(a, b) (((a) > (b)) - ((a) < (b)))

struct ks_sort_key {
	size_t offset;
	unsigned int size;
	bool is_unsigned;
};

static inline int ks_compare_members(const void *a, const void *b, void *context)
{
	const struct ks_sort_key *key = context;
	const bool big_endian = G_BYTE_ORDER == G_BIG_ENDIAN;
	uint64_t sign_bit = (uint64_t)!key->is_unsigned << (8 * key->size - 1);

	return KS_COMPARE(
		ks_load((const uint8_t *)a + key->offset, key->size, big_endian) ^ sign_bit,
		ks_load((const uint8_t *)b + key->offset, key->size, big_endian) ^ sign_bit);
}

/* Sorts structs by an integer member, in ascending order. Unlike qsort(), it is stable. */
#define KS_SORT_BY(array, count, member) \
	g_qsort_with_data(array, (int)(count), sizeof(*(array)), ks_compare_members, \
			  &(struct ks_sort_key){ offsetof(typeof(*(array)), member), \
						 sizeof((array)->member), \
						 (typeof((array)->member))-1 > 0 })

/*
 * The number of indexes below count for which condition, an expression of the variable index,
 * is true. It must be true for a prefix of them. No branch depends on the data.
 */
#define KS_PARTITION_POINT(index, count, condition) \
	({ \
		size_t low_ = 0; \
		for (size_t size_ = (size_t)(count) + 1; size_ > 1; size_ -= size_ / 2) { \
			size_t index = low_ + size_ / 2 - 1; \
			low_ += size_ / 2 & -(size_t)(condition); \
		} \
		low_; \
	})

#endif
