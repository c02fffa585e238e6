#include <string.h>

#include <glib.h>

#include "text.h"

enum { NS_PER_S = 1000000000 };

static char *write_sign(char *to, int64_t value, uint64_t *magnitude)
{
	*to = '-';
	*magnitude = value < 0 ? -(uint64_t)value : (uint64_t)value;
	return to + (value < 0);
}

char *text_int(char *to, int64_t value)
{
	uint64_t magnitude;

	to = write_sign(to, value, &magnitude);
	return text_uint(to, magnitude);
}

char *text_wide(char *to, __int128 value)
{
	const int64_t split = 1000000000000000000;
	char *last_high_digit;
	char last;

	if (value == (int64_t)value)
		return text_int(to, (int64_t)value);
	/* Adding split keeps the leading zeros; its 1 overwrites a digit, which is restored. */
	last_high_digit = text_wide(to, value / split) - 1;
	last = *last_high_digit;
	to = text_int(last_high_digit, split + ABS((int64_t)(value % split)));
	*last_high_digit = last;
	return to;
}

/* value / one, with as many decimals as one has zeros. */
static char *write_fixed_point(char *to, uint64_t value, uint64_t one)
{
	char *point = text_uint(to, value / one);

	to = text_uint(point, one + value % one);
	*point = '.';
	return to;
}

char *text_time(char *to, int64_t ts, enum ks_unit unit)
{
	uint64_t magnitude;

	to = write_sign(to, ts, &magnitude);
	return unit == KS_UNIT_NS ? write_fixed_point(to, magnitude, NS_PER_S) :
				    text_uint(to, magnitude);
}

char *text_duration(char *to, int64_t duration, enum ks_unit unit)
{
	static const char *const suffixes[] = { "us", "ms", "s" };
	const char *suffix = ks_unit_names[unit];
	uint64_t magnitude;
	uint64_t step = 1;
	size_t i = 0;

	to = write_sign(to, duration, &magnitude);
	if (unit != KS_UNIT_NS || magnitude < 1000) {
		to = text_uint(to, magnitude);
	} else {
		for (; i + 1 < G_N_ELEMENTS(suffixes) && (magnitude + step / 2) / step >= 1000000;
		     i++)
			step *= 1000;
		to = write_fixed_point(to, (magnitude + step / 2) / step, 1000);
		suffix = suffixes[i];
	}
	*to++ = ' ';
	return mempcpy(to, suffix, strlen(suffix));
}

enum { BLOCK = 16 };
enum style { NAME, LINE, LINES, CSV, JSON };

static bool is_control(gunichar c)
{
	return c < 0x20 || (c >= 0x7f && c < 0xa0) || (c >= 0x2028 && c <= 0x202e) ||
	       (c >= 0x2066 && c <= 0x2069);
}

static char *write_hex(char *to, const char *prefix, unsigned int value, int digits)
{
	to = mempcpy(to, prefix, 2);
	while (digits--)
		*to++ = "0123456789abcdef"[value >> (4 * digits) & 0xf];
	return to;
}

static char *escape_json(char *to, gunichar c)
{
	static const char plain[] = "\"\\\n\t\r";
	const char *found = c < 0x80 ? memchr(plain, (int)c, sizeof(plain) - 1) : NULL;

	if (!found)
		return write_hex(to, "\\u", c, 4);
	*to++ = '\\';
	*to++ = "\"\\ntr"[found - plain];
	return to;
}

/* Writes the character at *from, which is not plain ASCII, and moves past it. */
static char *escape_character(char *to, const char **from, const char *end, enum style style)
{
	const char *at = *from;
	gunichar c = *at ? g_utf8_get_char_validated(at, end - at) : 0;
	bool valid = c <= 0x10ffff;
	bool keep = valid ? !is_control(c) :
			    (style == LINE || style == LINES) && !is_control((guchar)*at);

	*from = valid ? g_utf8_next_char(at) : at + 1;
	if (style == JSON && (!keep || c < 0x80))
		return escape_json(to, valid ? c : 0xfffd);
	if (style == CSV && c == '"')
		*to++ = '"';
	if (keep || (style != NAME && c == '\t') || (style >= LINES && c == '\n'))
		return mempcpy(to, at, (size_t)(*from - at));
	for (; at < *from; at++)
		to = write_hex(to, "\\x", (guchar)*at, 2);
	return to;
}

static inline bool is_plain(char c, enum style style)
{
	return (c >= ' ') & (c <= '~') & (style < CSV || c != '"') & (style != JSON || c != '\\');
}

/* Of a fixed size and without branches, so that the compiler tests them all at once. */
static inline bool is_plain_block(const char *from, enum style style)
{
	uint8_t has_special = 0;

#pragma GCC unroll 1
	for (size_t i = 0; i < BLOCK; i++)
		has_special |= !is_plain(from[i], style);
	return !has_special;
}

static inline char *escape_text(char *to, const char *from, size_t size, enum style style)
{
	const char *end = from + size;

	for (; end - from >= BLOCK && is_plain_block(from, style); from += BLOCK)
		to = mempcpy(to, from, BLOCK);
	while (from < end) {
		if (is_plain(*from, style))
			*to++ = *from++;
		else
			to = escape_character(to, &from, end, style);
	}
	return to;
}

char *text_name(char *to, const void *from, size_t size)
{
	return escape_text(to, from, size, NAME);
}

char *text_line(char *to, const void *from, size_t size)
{
	return escape_text(to, from, size, LINE);
}

char *text_lines(char *to, const void *from, size_t size)
{
	return escape_text(to, from, size, LINES);
}

char *text_json(char *to, const void *from, size_t size)
{
	*to++ = '"';
	to = escape_text(to, from, size, JSON);
	*to++ = '"';
	return to;
}

/* Spreadsheets strip spaces and quotes before they look for a formula. */
bool text_starts_formula(const char *from, const char *end)
{
	while (from < end && (*from == ' ' || *from == '"'))
		from++;
	return from < end && (*from == '=' || *from == '+' || *from == '-' || *from == '@');
}

static bool is_separator(char c)
{
	return c == ';' || c == '\t' || c == '\n';
}

static const char *find_next_cell(const char *from, const char *end)
{
	while (from < end)
		if (is_separator(*from++))
			break;
	return from;
}

/* A reader that splits at semicolons or tabs ignores the quotes of a cell that follows a comma. */
char *text_csv(char *to, const void *from, size_t size)
{
	const char *text = from;
	const char *end = text + size;
	bool quote = false;

	for (size_t i = 0; i < size; i++)
		quote |= text[i] == ',' || text[i] == '"' || is_separator(text[i]);
	if (quote)
		*to++ = '"';
	while (text < end) {
		const char *start = text;

		if (text_starts_formula(start, end))
			*to++ = '\'';
		text = quote ? find_next_cell(start, end) : end;
		to = escape_text(to, start, (size_t)(text - start), CSV);
	}
	if (quote)
		*to++ = '"';
	return to;
}

char *text_escaped(const char *text)
{
	char *safe = g_malloc(TEXT_MAX_SIZE(strlen(text)));

	*text_name(safe, text, strlen(text)) = '\0';
	return safe;
}

char *text_shell_word(const char *text)
{
	static const char plain[] = G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "%+,-./:=@_";

	return *text && !text[strspn(text, plain)] ? g_strdup(text) : g_shell_quote(text);
}

size_t text_columns(const char *text)
{
	size_t columns = 0;

	for (; *text && (guchar)*text < 0x80; text++)
		columns++;
	for (; *text; text = g_utf8_next_char(text)) {
		gunichar c = g_utf8_get_char(text);

		if (c < 0x80 || !g_unichar_iszerowidth(c))
			columns += c >= 0x80 && g_unichar_iswide(c) ? 2 : 1;
	}
	return columns;
}
