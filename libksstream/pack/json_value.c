#include <inttypes.h>

#include <json.h>

#include "json_value.h"
#include "stream/decimal.h"

enum { DOUBLE_DIGITS = 17 };

/* Parses a JSON number without passing it through a double. False unless it is an integer. */
static bool parse_integer(const char *text, __int128 *integer)
{
	struct ks_decimal decimal;
	const char *rest = ks_decimal_parse(text, &decimal);

	return rest && !*rest && *text != '+' &&
	       ks_decimal_to_integer(&decimal, 1, integer) == KS_DECIMAL_OK &&
	       *integer >= INT64_MIN && *integer <= UINT64_MAX;
}

bool ks_json_get_integer(struct ks_json *value, __int128 *integer)
{
	switch (value ? value->type : KS_JSON_NULL) {
	case KS_JSON_BOOLEAN:
	case KS_JSON_INTEGER:
		*integer = value->integer;
		return true;
	case KS_JSON_DOUBLE:
		return parse_integer(value->text, integer);
	default:
		return false;
	}
}

static bool parse_quoted_integer(struct ks_json *value, __int128 *integer)
{
	const char *text = ks_json_get_text(value);
	guint64 bits;

	if (!ks_json_has_type(value, KS_JSON_STRING))
		return false;
	/* "1.000" is ambiguous: the point may separate thousands. */
	if (!g_str_has_prefix(text, "0x"))
		return !strchr(text, '.') && parse_integer(text, integer);
	if (!g_ascii_string_to_unsigned(text + 2, 16, 0, UINT64_MAX, &bits, NULL))
		return false;
	*integer = bits;
	return true;
}

int ks_json_parse_integer(struct ks_json *value, const char *name, __int128 min, __int128 max,
			  __int128 *integer, struct ks_error *err)
{
	if ((ks_json_get_integer(value, integer) || parse_quoted_integer(value, integer)) &&
	    *integer >= min && *integer <= max)
		return 0;
	return ks_fail(err, "%s: %.40s is not an integer from %" PRId64 " to %" PRIu64, name,
		       ks_json_format(value, JSON_C_TO_STRING_SPACED), (int64_t)min, (uint64_t)max);
}

const char *ks_json_get_text(struct ks_json *value)
{
	if (ks_json_has_type(value, KS_JSON_STRING) || ks_json_has_type(value, KS_JSON_DOUBLE))
		return value->text;
	return ks_json_format(value, JSON_C_TO_STRING_NOSLASHESCAPE);
}

/* A double is printed in full, or as its first digits and then zeros. */
static bool is_printed_double(__int128 integer)
{
	__int128 digits = integer < 0 ? -integer : integer;
	__int128 limit = 1;

	for (int i = 0; i < DOUBLE_DIGITS; i++)
		limit *= 10;
	while (digits >= limit && digits % 10 == 0)
		digits /= 10;
	return digits < limit || (__int128)(double)integer == integer;
}

bool ks_json_integer_matches(struct ks_json *value, __int128 integer)
{
	__int128 actual;

	if (!ks_json_get_integer(value, &actual))
		return false;
	/* json-c clamps a value that jq has rounded beyond the 64-bit range. */
	return actual == integer ||
	       ((double)actual == (double)integer &&
		(is_printed_double(actual) || actual == UINT64_MAX || actual == INT64_MIN));
}

bool ks_json_text_matches(const char *text, struct ks_bytes bytes)
{
	g_autofree char *valid = NULL;

	if (strlen(text) == bytes.size && !memcmp(text, bytes.data, bytes.size))
		return true;
	valid = g_utf8_make_valid((const char *)bytes.data, (gssize)bytes.size);
	return !strcmp(text, valid);
}
