/* Decodes the begins and ends of the spans that a user defines by patterns. */
#ifndef KS_USER_SPAN_H
#define KS_USER_SPAN_H

#include "span_event.h"

/* As the options of ks-span(1). All but begin may be NULL. */
struct ks_user_span {
	const char *begin, *end; /* EVENT[=GLOB] */
	const char *key; /* FIELD[=FIELD],... */
	const char *name;
};

struct ks_user_decoder;

/* The result lasts as long as events. Fails on bad syntax, or an EVENT that the header rules out.
 */
[[nodiscard]] struct ks_user_decoder *ks_user_decoder_new(struct ks_events *events,
							  const struct ks_user_span *definition,
							  struct ks_error *err);

/* Returns 1 if a pattern selects event, 0 if not, or -1 if event lacks a field of the key. */
[[nodiscard]] int ks_user_decoder_accepts(struct ks_user_decoder *decoder,
					  const struct ks_event *event, struct ks_error *err);

/* Whether the entry of an accepted event is an end, or a begin. It may be both. */
[[nodiscard]] bool ks_user_decode(struct ks_user_decoder *decoder, const struct ks_entry *entry,
				  enum ks_span_phase phase, struct ks_span_event *event);

/* After the last entry: fails if a pattern matched none, and names the nearest candidates. */
[[nodiscard]] int ks_user_decoder_finish(struct ks_user_decoder *decoder, struct ks_error *err);

#endif
