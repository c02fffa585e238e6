/* Fills the caller's buffers in a worker thread, while the caller consumes earlier ones. */
#ifndef PERF_PREFETCH_H
#define PERF_PREFETCH_H

#include <stddef.h>
#include <stdint.h>

#include <ksstream/error.h>

constexpr size_t PREFETCH_SLOT_COUNT = 4;

/* Bytes of input below which a thread costs more than it saves. */
constexpr uint64_t MIN_PREFETCH_SIZE = 2 << 20;

/* Fills the buffer at slot_index. Returns 1, 0 at the end, or -1. */
typedef int prefetch_fn(void *context, size_t slot_index, struct ks_error *err);

/* NULL if there is no second core or no thread can start. */
struct prefetch *ks_prefetch_new(prefetch_fn *produce, void *context);
void ks_prefetch_free(struct prefetch *prefetch);

/* Returns the results of produce in order, and the last repeatedly. Releases the previous slot. */
int ks_prefetch_next(struct prefetch *prefetch, size_t *slot_index, struct ks_error *err);

#endif
