/*
 * A pattern is one printed form of an event: literal text with captures "{field:type}". A capture
 * without a field is discarded. A match must cover the whole text, since a task's name can
 * imitate any part of it.
 */
#ifndef KS_TEXT_PATTERN_H
#define KS_TEXT_PATTERN_H

#include "event/format_builder.h"
#include "symbol_table.h"

enum capture_type : char {
	/* With the option "fields", the kernel prints any number as "0x102 (258)". */
	CAPTURE_NUMBER = 'd', /* decimal, or hexadecimal after "0x" */
	CAPTURE_HEXADECIMAL = 'x',
	CAPTURE_RETURN_VALUE = 'r', /* hexadecimal and signed */
	CAPTURE_ARGUMENTS = 'a', /* hexadecimal numbers, separated by ", " */
	CAPTURE_DEVICE = 'v', /* "MAJOR,MINOR" */
	CAPTURE_HANDLED = 'h', /* "handled" or "unhandled" */
	CAPTURE_LOCK_FLAGS = 'l', /* such as "SPIN|MUTEX" */
	CAPTURE_SYMBOL = 'f',
	CAPTURE_STATE = 'S', /* these two follow the task's name */
	CAPTURE_PLUGIN_STATE = 'P',
	CAPTURE_WORD = 'w',
	/* These are as short as the rest of the pattern allows. */
	CAPTURE_TASK_NAME = 'n',
	CAPTURE_STRING = 's',
};

constexpr size_t MAX_CAPTURES = 24;
constexpr size_t MAX_ARGUMENTS = 8;
constexpr size_t TASK_NAME_SIZE = 15; /* without the NUL */

struct text_capture {
	enum capture_type type;
	size_t field_index; /* MAX_CAPTURES if it is discarded */
	bool is_32_bits;
	struct ks_bytes suffix; /* the literal text after it */
};

struct text_pattern {
	GStringChunk *strings;
	struct ks_bytes prefix; /* the literal text before the first capture */
	struct text_capture captures[MAX_CAPTURES];
	size_t capture_count;
	struct ks_field_spec fields[MAX_CAPTURES + 1];
	size_t field_count;
	bool lacks_preemption; /* it prints the state R+ as R */
	int32_t id; /* for the owner; initially 0 */
};

struct text_match {
	struct text_symbols *symbols;
	size_t max_name_size;
	bool allows_remainder; /* the pattern may end at a space */

	struct ks_bytes remainder;
	union ks_value values[MAX_CAPTURES + 1]; /* by field index */
	uint8_t names[MAX_CAPTURES][TASK_NAME_SIZE + 1]; /* by capture index */
	uint8_t arguments[MAX_ARGUMENTS * sizeof(uint64_t)];
};

/*
 * Fields that standard has too take their order, type and print format from it; standard may be
 * NULL. Returns NULL if source has more than MAX_CAPTURES captures, or repeats a field.
 */
struct text_pattern *ks_text_pattern_new(const char *source, const struct ks_format_spec *standard);
void ks_text_pattern_free(struct text_pattern *pattern);

/* The caller sets the first three members of match. Its values borrow from text. */
bool ks_text_pattern_match(const struct text_pattern *pattern, struct ks_bytes text,
			   struct text_match *match);

/*
 * Appends to source the pattern of text, if that is a list "key=value key=value" or a system
 * call's "key: value, key: value". Otherwise returns false.
 */
bool ks_text_pattern_infer(GString *source, struct ks_bytes text);

#endif
