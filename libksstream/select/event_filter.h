/* A selector's event patterns and where expression, bound to the formats of one stream. */
#ifndef KS_EVENT_FILTER_H
#define KS_EVENT_FILTER_H

#include "selector.h"

struct ks_event_filter;

/* Call before the first entry is read. The arguments must outlive the result. */
struct ks_event_filter *ks_event_filter_new(const struct ks_selector *selector,
					    struct ks_reader *reader, struct ks_events *events);

/* Fails if a pattern matches no format, or no selected event has a field with the right type. */
[[nodiscard]] int ks_event_filter_check(struct ks_event_filter *filter, struct ks_error *err);

/* Whether an entry in this format can match. */
bool ks_event_filter_can_match(struct ks_event_filter *filter, uint16_t machine,
			       const struct ks_format *format);

/*
 * Binds an event that has entries. *predicate is NULL if none of them can match,
 * and else lasts as long as filter.
 */
[[nodiscard]] int ks_event_filter_bind(struct ks_event_filter *filter, const struct ks_event *event,
				       const struct ks_predicate **predicate, struct ks_error *err);

/* Evaluates the where expression, which must exist. Returns 1, 0 or -1. */
[[nodiscard]] int ks_event_filter_test(struct ks_event_filter *filter,
				       const struct ks_predicate *predicate,
				       const struct ks_entry *entry, const char *comm,
				       struct ks_error *err);

/* At the stream's end: warns of fields that no bound event had. Returns their count, or -1. */
[[nodiscard]] int ks_event_filter_finish(struct ks_event_filter *filter, struct ks_error *err);

#endif
