/* JSON values as the integers and strings that payloads hold. */
#ifndef KS_JSON_VALUE_H
#define KS_JSON_VALUE_H

#include <ksstream/error.h>
#include <ksstream/event.h>

#include "json_tree.h"

/* An integer, a Boolean, or a number such as 1e6 or 2.0 that is exactly a 64-bit integer. */
bool ks_json_get_integer(struct ks_json *value, __int128 *integer);

/* The same, or a string of decimal or 0x digits, within a range. name is for errors. */
[[nodiscard]] int ks_json_parse_integer(struct ks_json *value, const char *name, __int128 min,
					__int128 max, __int128 *integer, struct ks_error *err);

/* A string's content, or any other value as JSON. It lasts as long as value. */
const char *ks_json_get_text(struct ks_json *value);

/* Whether a value is an integer, or what jq and JavaScript round that integer to. */
bool ks_json_integer_matches(struct ks_json *value, __int128 integer);

/* Whether text is these bytes as ks-dump prints them, with U+FFFD for invalid ones. */
bool ks_json_text_matches(const char *text, struct ks_bytes bytes);

#endif
