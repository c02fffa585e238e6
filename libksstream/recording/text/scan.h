/* Scanning of borrowed text. A function that returns false leaves the text unchanged. */
#ifndef KS_TEXT_SCAN_H
#define KS_TEXT_SCAN_H

#include <stdckdint.h>

#include <ksstream/event.h>

static inline void skip_bytes(struct ks_bytes *text, size_t size)
{
	text->data += size;
	text->size -= size;
}

static inline struct ks_bytes take_bytes(struct ks_bytes *text, size_t size)
{
	skip_bytes(text, size);
	return (struct ks_bytes){ text->data - size, size };
}

static inline bool has_prefix(struct ks_bytes text, const char *prefix)
{
	return text.size >= strlen(prefix) && !memcmp(text.data, prefix, strlen(prefix));
}

static inline bool has_suffix(struct ks_bytes text, const char *suffix)
{
	size_t size = strlen(suffix);

	return text.size >= size && !memcmp(text.data + text.size - size, suffix, size);
}

/* Unlike a string field, text may hold a NUL. */
static inline bool is_equal_text(struct ks_bytes text, const char *string)
{
	return text.size == strlen(string) && has_prefix(text, string);
}

static inline bool skip_prefix(struct ks_bytes *text, const char *prefix)
{
	if (!has_prefix(*text, prefix))
		return false;
	skip_bytes(text, strlen(prefix));
	return true;
}

static inline bool remove_suffix(struct ks_bytes *text, const char *suffix)
{
	if (!has_suffix(*text, suffix))
		return false;
	text->size -= strlen(suffix);
	return true;
}

/* Skips to the end of the first occurrence of part. */
static inline bool skip_past(struct ks_bytes *text, const char *part)
{
	const uint8_t *start = memmem(text->data, text->size, part, strlen(part));

	if (start)
		skip_bytes(text, (size_t)(start - text->data) + strlen(part));
	return start;
}

static inline bool contains_text(struct ks_bytes text, const char *part)
{
	return skip_past(&text, part);
}

static inline bool is_blank(uint8_t character)
{
	return character == ' ' || character == '\t';
}

static inline bool skip_blanks(struct ks_bytes *text)
{
	size_t size = 0;

	while (size < text->size && is_blank(text->data[size]))
		size++;
	skip_bytes(text, size);
	return size;
}

static inline struct ks_bytes trim_end(struct ks_bytes text)
{
	while (text.size && is_blank(text.data[text.size - 1]))
		text.size--;
	return text;
}

static inline struct ks_bytes trim_blanks(struct ks_bytes text)
{
	skip_blanks(&text);
	return trim_end(text);
}

/* Takes the bytes up to the next white space, which may be none. */
static inline struct ks_bytes take_word(struct ks_bytes *text)
{
	size_t size = 0;

	while (size < text->size && text->data[size] > ' ')
		size++;
	return take_bytes(text, size);
}

/* Takes the characters of a C identifier or a kernel symbol, which may be none. */
static inline struct ks_bytes take_identifier(struct ks_bytes *text)
{
	size_t size = 0;

	while (size < text->size && (g_ascii_isalnum(text->data[size]) || text->data[size] == '_' ||
				     text->data[size] == '.'))
		size++;
	return take_bytes(text, size);
}

/* False without a digit, or if the number exceeds max. */
static inline bool take_decimal(struct ks_bytes *text, uint64_t max, uint64_t *number)
{
	uint64_t value = 0;
	size_t size = 0;

	for (; size < text->size && (uint8_t)(text->data[size] - '0') < 10; size++)
		if (ckd_mul(&value, value, 10) || ckd_add(&value, value, text->data[size] - '0'))
			return false;
	if (!size || value > max)
		return false;
	*number = value;
	skip_bytes(text, size);
	return true;
}

/* "0x" is optional. False without a digit, or with more than 16. */
static inline bool take_hexadecimal(struct ks_bytes *text, uint64_t *number)
{
	size_t start = has_prefix(*text, "0x") ? 2 : 0;
	size_t size = start;
	uint64_t value = 0;

	for (; size < text->size && g_ascii_isxdigit(text->data[size]); size++)
		value = value << 4 | ((text->data[size] & 0xfU) + (text->data[size] > '9' ? 9 : 0));
	if (size == start || size - start > 16)
		return false;
	*number = value;
	skip_bytes(text, size);
	return true;
}

#endif
