/* Merges lanes of time-ordered matrices into one sequence. Ties are ordered by lane index. */
#ifndef KS_MERGE_H
#define KS_MERGE_H

#include <ksstream/reader.h>

/* As ks_reader_advance(), for one lane and with payloads. *matrix lasts until its next call. */
typedef enum ks_read_result ks_refill_fn(void *context, uint32_t lane,
					 const struct ks_matrix **matrix, int64_t *watermark,
					 struct ks_error *err);

struct ks_merge;

struct ks_merge *ks_merge_new(uint32_t lane_count, ks_refill_fn *refill, void *context);
void ks_merge_free(struct ks_merge *merge);

/*
 * As ks_reader_advance(), with payloads. A lane that reported a watermark is not refilled until
 * all entries before that watermark, and then the watermark itself, have been returned.
 */
[[nodiscard]] enum ks_read_result ks_merge_advance(struct ks_merge *merge,
						   const struct ks_matrix **matrix,
						   int64_t *watermark, struct ks_error *err);

#endif
