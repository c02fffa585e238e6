/*
 * Looks up event and field names from user input. The error for an unknown name
 * gives the nearest one. A patterns argument is NULL-terminated, or NULL for all events.
 */
#ifndef KS_NAME_LOOKUP_H
#define KS_NAME_LOOKUP_H

#include <ksstream/event.h>

/* Whether no format follows the header, so that names can be checked before the stream's end. */
bool ks_header_has_all_formats(const struct ks_header *header);

bool ks_format_matches(const struct ks_format *format, char *const *patterns);

/* Searches the format's text without parsing it. False positives are possible. */
bool ks_format_mentions_field(const struct ks_format *format, const char *field);

/* Fails unless a format matches pattern, or the header has no stream. */
[[nodiscard]] int ks_check_event_pattern(const struct ks_header *header, const char *pattern,
					 struct ks_error *err);

/* Iterates over the events that match patterns and that no filter has dropped. */
struct ks_event_iterator {
	struct ks_events *events;
	char *const *patterns;
	const char *field; /* if set, formats that do not mention it are skipped */
	size_t machine, format_index; /* start at 0 */
};

/* NULL after the last event. */
const struct ks_event *ks_event_iterator_next(struct ks_event_iterator *iterator);

/* Whether one of those events has the field, as a number if must_be_number is set. */
bool ks_events_have_field(struct ks_events *events, char *const *patterns, const char *name,
			  bool must_be_number);

/* Sets err for a field that no event has, and returns -1. builtins are further valid names. */
int ks_fail_unknown_field(struct ks_events *events, char *const *patterns, const char *name,
			  const char *const *builtins, struct ks_error *err);

/* For a field that no entry had: fails if it is one that only derived intervals would have. */
[[nodiscard]] int ks_check_interval_field(const struct ks_header *header, char *const *patterns,
					  const char *name, struct ks_error *err);

/* The case-insensitive count of insertions, deletions, substitutions and transpositions. */
unsigned int ks_compute_edit_distance(const char *a, const char *b);

#endif
