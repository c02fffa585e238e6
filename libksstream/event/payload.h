/* Builds a payload for a parsed format, such as a kernel's. For synthesised ones see
 * format_builder.h. */
#ifndef KS_PAYLOAD_H
#define KS_PAYLOAD_H

#include <ksstream/event.h>

/* Makes payload zeros that cover the event's fixed fields. Fails if its format is damaged. */
int ks_payload_start(GByteArray *payload, const struct ks_event *event, struct ks_error *err);

/*
 * Gives a string or an array of a started payload size bytes, and returns
 * them for the caller to fill before the next call. NULL if they do not fit.
 */
uint8_t *ks_payload_allocate_field(GByteArray *payload, const struct ks_field *field, size_t size,
				   struct ks_error *err);

#endif
