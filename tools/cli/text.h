/*
 * Numbers and untrusted bytes as text. Functions with a "to" write there, add
 * no NUL, and return the end of what they wrote.
 */
#ifndef CLI_TEXT_H
#define CLI_TEXT_H

#include <stddef.h>
#include <stdint.h>

#include <ksstream/event.h>
#include <ksstream/time.h>

#include "event/print/array.h"
#include "event/print/decimal.h"

/* Buffer sizes for any number, and for size bytes escaped in any style. */
enum { TEXT_NUMBER_SIZE = 48 };
#define TEXT_MAX_SIZE(size) (6 * (size_t)(size) + 4)

static inline char *text_uint(char *to, uint64_t value)
{
	return ks_write_decimal(to, value);
}

char *text_int(char *to, int64_t value);
char *text_wide(char *to, __int128 value);

/* What ks_field_read_number() gave, by the field's sign. */
static inline char *text_field_number(char *to, const struct ks_field *field, int64_t value)
{
	return field->is_signed ? text_int(to, value) : text_uint(to, (uint64_t)value);
}

/* "15.479660330" for nanoseconds; any other unit stays an integer. */
char *text_time(char *to, int64_t ts, enum ks_unit unit);

/* "950 ns", "72.380 us", "39.474 ms", "1.250 s"; "12 cycles". */
char *text_duration(char *to, int64_t duration, enum ks_unit unit);

/* For a terminal: control bytes, bidirectional controls and invalid UTF-8 become \xNN. */
char *text_name(char *to, const void *from, size_t size);

/* Likewise, but tabs and invalid bytes that are no controls stay, as in trace-cmd. */
char *text_line(char *to, const void *from, size_t size);

/* As text_line(), but newlines stay too. */
char *text_lines(char *to, const void *from, size_t size);

/* A quoted JSON string. Invalid UTF-8 becomes U+FFFD. */
char *text_json(char *to, const void *from, size_t size);

/* A CSV cell, quoted if necessary. A formula at its start, or after ";", tab or newline, gets a '.
 */
char *text_csv(char *to, const void *from, size_t size);

/* Whether a spreadsheet would evaluate a cell that holds this text. */
bool text_starts_formula(const char *from, const char *end);

/* Results to be freed with g_free(): text_name() of a string, and a word safe in a shell. */
char *text_escaped(const char *text);
char *text_shell_word(const char *text);

/* How many terminal columns escaped text takes. */
size_t text_columns(const char *text);

#endif
