/* Each function takes the start of its token, and returns the end or NULL. */
#include <stdckdint.h>

#include "json_scanner.h"

/* It must be below json-c's limit of 32. */
constexpr int MAX_DEPTH = 16;

static const char *scan_value(struct ks_json_arena *arena, const char *cursor, int depth,
			      struct ks_json **value);

static const char *skip_space(const char *cursor)
{
	while (*cursor == ' ' || *cursor == '\n' || *cursor == '\t' || *cursor == '\r')
		cursor++;
	return cursor;
}

/* At least one. */
static const char *skip_digits(const char *cursor)
{
	size_t count = strspn(cursor, G_CSET_DIGITS);

	return count ? cursor + count : nullptr;
}

static const char *scan_double(struct ks_json_arena *arena, const char *start, const char *cursor,
			       struct ks_json **value)
{
	if (*cursor == '.')
		cursor = skip_digits(cursor + 1);
	if (cursor && (*cursor == 'e' || *cursor == 'E'))
		cursor = skip_digits(cursor + 1 + (cursor[1] == '+' || cursor[1] == '-'));
	if (!cursor)
		return nullptr;
	*value = ks_json_new(arena, KS_JSON_DOUBLE);
	(*value)->size = (uint32_t)(cursor - start);
	(*value)->text = ks_json_copy_text(arena, start, (*value)->size);
	return cursor;
}

static const char *scan_number(struct ks_json_arena *arena, const char *start,
			       struct ks_json **value)
{
	bool is_negative = *start == '-';
	const char *digits = start + is_negative;
	const char *cursor = digits;
	uint64_t magnitude = 0;

	for (; *cursor >= '0' && *cursor <= '9'; cursor++)
		if (ckd_mul(&magnitude, magnitude, 10) ||
		    ckd_add(&magnitude, magnitude, *cursor - '0'))
			return nullptr;
	if (cursor == digits || (*digits == '0' && cursor > digits + 1) ||
	    (is_negative && magnitude > INT64_MAX))
		return nullptr;
	if (*cursor == '.' || *cursor == 'e' || *cursor == 'E')
		return scan_double(arena, start, cursor, value);
	*value = ks_json_new_integer(arena, is_negative ? -(__int128)magnitude : magnitude);
	return cursor;
}

/* By the character after a backslash. */
static const char unescaped[UINT8_MAX + 1] = {
	['"'] = '"',  ['\\'] = '\\', ['/'] = '/',  ['b'] = '\b',
	['f'] = '\f', ['n'] = '\n',  ['r'] = '\r', ['t'] = '\t',
};

/* In place. Returns the new size. */
static uint32_t unescape_text(char *text)
{
	uint32_t size = 0;

	for (const char *from = text; *from; from++) {
		if (*from == '\\')
			text[size++] = unescaped[(uint8_t)*++from];
		else
			text[size++] = *from;
	}
	text[size] = '\0';
	return size;
}

static const char *scan_string(struct ks_json_arena *arena, const char *cursor, const char **text,
			       uint32_t *size)
{
	const char *start = ++cursor;
	bool has_escapes = false;
	char *copy;

	for (;; cursor += 2) {
		while ((uint8_t)*cursor >= ' ' && *cursor != '"' && *cursor != '\\')
			cursor++;
		if (*cursor == '"')
			break;
		if (*cursor != '\\' || !unescaped[(uint8_t)cursor[1]])
			return nullptr;
		has_escapes = true;
	}
	copy = ks_json_copy_text(arena, start, (size_t)(cursor - start));
	*size = has_escapes ? unescape_text(copy) : (uint32_t)(cursor - start);
	*text = copy;
	return cursor + 1;
}

static const char *scan_member(struct ks_json *container, const char *cursor, int depth)
{
	const char *name = nullptr;
	struct ks_json *value = nullptr;
	uint32_t name_size;

	if (container->type == KS_JSON_OBJECT) {
		cursor = *cursor == '"' ? scan_string(container->arena, cursor, &name, &name_size) :
					  nullptr;
		if (!cursor)
			return nullptr;
		cursor = skip_space(cursor);
		if (*cursor != ':')
			return nullptr;
		cursor = skip_space(cursor + 1);
	}
	cursor = scan_value(container->arena, cursor, depth, &value);
	if (name)
		ks_json_set(container, name, value);
	else
		ks_json_append(container, nullptr, 0, value);
	return cursor;
}

static const char *scan_container(struct ks_json *container, const char *cursor, int depth)
{
	char closing_bracket = container->type == KS_JSON_OBJECT ? '}' : ']';

	if (depth > MAX_DEPTH)
		return nullptr;
	cursor = skip_space(cursor + 1);
	if (*cursor == closing_bracket)
		return cursor + 1;
	for (;; cursor = skip_space(cursor + 1)) {
		cursor = scan_member(container, cursor, depth);
		if (!cursor)
			return nullptr;
		cursor = skip_space(cursor);
		if (*cursor != ',')
			return *cursor == closing_bracket ? cursor + 1 : nullptr;
	}
}

static const char *scan_keyword(const char *cursor, const char *keyword)
{
	return g_str_has_prefix(cursor, keyword) ? cursor + strlen(keyword) : nullptr;
}

static const char *scan_value(struct ks_json_arena *arena, const char *cursor, int depth,
			      struct ks_json **value)
{
	switch (*cursor) {
	case '"':
		*value = ks_json_new(arena, KS_JSON_STRING);
		return scan_string(arena, cursor, &(*value)->text, &(*value)->size);
	case '{':
	case '[':
		*value = ks_json_new(arena, *cursor == '{' ? KS_JSON_OBJECT : KS_JSON_ARRAY);
		return scan_container(*value, cursor, depth + 1);
	case 't':
	case 'f':
		*value = ks_json_new(arena, KS_JSON_BOOLEAN);
		(*value)->integer = *cursor == 't';
		return scan_keyword(cursor, *cursor == 't' ? "true" : "false");
	case 'n':
		*value = nullptr;
		return scan_keyword(cursor, "null");
	default:
		return scan_number(arena, cursor, value);
	}
}

const char *ks_json_scan_object(struct ks_json_arena *arena, const char *text,
				struct ks_json **object)
{
	return scan_value(arena, text, 0, object);
}
