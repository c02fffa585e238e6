/* One JSON object, parsed by the keys that ks-dump writes. */
#ifndef KS_PACK_LINE_H
#define KS_PACK_LINE_H

#include <ksstream/matrix.h>
#include <ksstream/time.h>

#include "json_value.h"

/* It borrows from the object. Texts that were not given are NULL. */
struct ks_line {
	struct ks_json *object;
	struct ks_json *fields; /* never NULL */
	struct ks_entry entry; /* without its event and payload */
	int32_t recorded_pid; /* for the payload */
	bool has_pid;
	bool ts_has_unit;
	bool has_dump_layout; /* it has "system" and "fields", as ks-dump's lines do */
	bool has_other_keys; /* that may be fields */
	int32_t machine; /* -1 if not given */
	int unit; /* an enum ks_unit, or -1 */
	const char *comm;
	const char *system;
	const char *event; /* never NULL */
	const char *buffer;
	const char *raw;
};

[[nodiscard]] int ks_line_parse(struct ks_line *line, struct ks_json *object, struct ks_error *err);

/*
 * Moves the keys that do not describe the entry into "fields", so that a flat log
 * works. event is the line's format, or NULL if that will be inferred. "raw" and
 * "common_NAME" are fields too, unless they have the meaning that ks-dump gives them.
 */
[[nodiscard]] int ks_line_collect_fields(struct ks_line *line, const struct ks_event *event,
					 struct ks_error *err);

/* True for the names of the four common fields of an inferred format. */
bool ks_line_is_default_common_field(const char *name);

/* Sets the entry's payload to the fields and the common_ keys, serialised in buffer. */
void ks_line_serialise_fields(struct ks_line *line, GString *buffer);

/* Sets object and fields from such a payload, from which they borrow. */
void ks_line_deserialise_fields(struct ks_line *line, struct ks_json_arena *arena);

/*
 * Sets the entry's event, and its payload in buffer. A field that the line lacks is 0 or empty,
 * and one that the event lacks is an error. "raw" supplies each field whose value is unchanged.
 */
[[nodiscard]] int ks_line_encode(struct ks_line *line, const struct ks_header *header,
				 const struct ks_event *event, GByteArray *buffer,
				 struct ks_error *err);

#endif
