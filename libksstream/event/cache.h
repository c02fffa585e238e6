/*
 * A direct-mapped cache from 64-bit keys to pointers, for lookups that occur once per entry:
 *
 *	task = ks_cache_get(&cache, key) ?: ks_cache_put(&cache, key, find_task(machine, pid));
 *
 * A zeroed cache is empty. It owns no value, and a put may evict any other key.
 */
#ifndef KS_CACHE_H
#define KS_CACHE_H

#include <stdint.h>

constexpr unsigned int KS_CACHE_BITS = 12;

struct ks_cache {
	struct ks_cache_slot {
		uint64_t key;
		void *value;
	} slots[1 << KS_CACHE_BITS];
};

/* The key of a pid, CPU or event id within a machine or stream. It is never 0. */
static inline uint64_t ks_cache_make_key(uint16_t scope, int32_t id)
{
	return (uint64_t)(scope + 1U) << 32 | (uint32_t)id;
}

/* The only slot that can hold key, by Fibonacci hashing. */
static inline struct ks_cache_slot *ks_cache_get_slot(struct ks_cache *cache, uint64_t key)
{
	return &cache->slots[key * 0x9e3779b97f4a7c15 >> (64 - KS_CACHE_BITS)];
}

/* NULL if key is not cached. */
static inline void *ks_cache_get(struct ks_cache *cache, uint64_t key)
{
	const struct ks_cache_slot *slot = ks_cache_get_slot(cache, key);

	return __builtin_expect(slot->key == key, true) ? slot->value : nullptr;
}

/* Returns value. Putting NULL invalidates key. */
static inline void *ks_cache_put(struct ks_cache *cache, uint64_t key, void *value)
{
	*ks_cache_get_slot(cache, key) = (struct ks_cache_slot){ key, value };
	return value;
}

#endif
