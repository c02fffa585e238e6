/* Pairs the begins and ends of spans, in one pass. ks-span(1) states the rules. */
#ifndef KS_SPAN_TRACKER_H
#define KS_SPAN_TRACKER_H

#include "span_entry.h"
#include "user_span.h"

enum {
	KS_MAX_SPAN_DEPTH = 256, /* open spans of one task; beyond it the oldest is discarded */
	KS_MAX_TASK_SPANS = 1 << 17, /* open spans of all tasks; beyond it the input is refused */
	KS_MAX_KEYED_SPANS = 1 << 16, /* open keyed spans; beyond it the oldest is discarded */
};

struct ks_span_counts {
	uint64_t complete, open;
	uint64_t initial; /* ends of spans that may have begun before the data */
	uint64_t discarded[KS_SPAN_FAULT_COUNT]; /* without the initial ones */
};

/* Spans are reported in the order of their ends. span is valid only during the call. */
typedef void ks_span_fn(void *context, const struct ks_span *span);

struct ks_span_tracker;

/*
 * The result lasts as long as events, whose header loses its lists of thinned events. kinds has a
 * set for each machine. user is NULL unless one includes KS_SPAN_USER. symbols may be NULL.
 */
[[nodiscard]] struct ks_span_tracker *ks_span_tracker_new(
	struct ks_events *events, struct ks_symbols *symbols, const uint32_t *kinds,
	const struct ks_user_span *user, ks_span_fn *report, void *context, struct ks_error *err);

/* Must be called with every entry, in order. */
[[nodiscard]] int ks_span_tracker_add_matrix(struct ks_span_tracker *tracker,
					     const struct ks_matrix *matrix, struct ks_error *err);

/* Declares that no entry earlier than ts will follow. No span that ends earlier will either. */
void ks_span_tracker_advance(struct ks_span_tracker *tracker, int64_t ts);

/* Reports the open spans. Fails if a pattern of the user's matched nothing. */
[[nodiscard]] int ks_span_tracker_finish(struct ks_span_tracker *tracker, struct ks_error *err);

const struct ks_span_counts *ks_span_tracker_get_counts(const struct ks_span_tracker *tracker,
							enum ks_span_kind kind);

#endif
