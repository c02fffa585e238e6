/*
 * Parses the JSON that programs usually write, several times as fast as json-c. It accepts a
 * subset of what json-c does, with the same result, and json-c diagnoses or parses the rest.
 */
#ifndef KS_JSON_SCANNER_H
#define KS_JSON_SCANNER_H

#include "json_tree.h"

/*
 * text starts with "{" and is NUL-terminated. Returns the end of the object, or NULL if that is
 * invalid, incomplete or deeply nested, or has a \u escape or an integer beyond 64 bits.
 */
const char *ks_json_scan_object(struct ks_json_arena *arena, const char *text,
				struct ks_json **object);

#endif
