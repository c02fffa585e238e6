/* The text of markers, and atrace's syntax for spans in it. */
#ifndef KS_MARKER_H
#define KS_MARKER_H

#include "span_event.h"

/* Reads the field of ks_event_find_marker_field(), without its trailing newlines. */
[[nodiscard]] bool ks_marker_read_text(const struct ks_field *field, const struct ks_entry *entry,
				       struct ks_bytes *text);

/* Its members point into the parsed text. */
struct ks_atrace_marker {
	enum ks_span_phase phase; /* KS_SPAN_BEGIN or KS_SPAN_END */
	struct ks_bytes name;
	struct ks_bytes async_key; /* "pid|name|cookie" of S and F; else empty */
};

/* Parses "B|pid|name", "E", "E|pid", "E|pid|name", "S|pid|name|cookie" or "F|pid|name|cookie". */
[[nodiscard]] bool ks_marker_parse_atrace(struct ks_bytes text, struct ks_atrace_marker *marker);

#endif
