/* The work of ks-span, as a stage of a reader. */
#ifndef KS_SPAN_STAGE_H
#define KS_SPAN_STAGE_H

#include <ksstream/reader.h>

#include "span_tracker.h"

struct ks_span_options {
	uint32_t kinds; /* a set of built-in kinds */
	struct ks_user_span user; /* none if its begin is NULL */
};

/*
 * Makes the reader yield spans among its entries, except those that a machine has already. Call it
 * before reading any entry. *tracker belongs to the reader; it is NULL if there is nothing to add.
 */
[[nodiscard]] int ks_reader_push_span_stage(struct ks_reader *reader,
					    const struct ks_span_options *options,
					    const struct ks_span_tracker **tracker,
					    struct ks_error *err);

#endif
