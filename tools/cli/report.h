/* Rows of values, printed in the form that --format chose. */
#ifndef CLI_REPORT_H
#define CLI_REPORT_H

#include <stddef.h>
#include <stdint.h>

#include <ksstream/time.h>

#include "program.h"

static inline enum report_format report_format(void)
{
	return cli_common.format;
}

struct report;

/*
 * Declare the columns, then give the cells row by row. CSV and JSON Lines go
 * out as they come, with integers for times; a table waits for report_end().
 */
struct report *report_new(void);

/*
 * key names the column in CSV and JSON Lines, title in a table. With either
 * NULL, those forms leave the column out. Both are copied. A column of bars has the title "".
 */
void report_column(struct report *report, const char *key, const char *title);

/* A column of text that only a table has, and only if some row has a text in it. */
void report_note_column(struct report *report, const char *title);

/*
 * For the columns declared next. A table that is wider than its terminal loses columns by
 * ascending priority, and those of equal priority together. It loses those with the initial
 * priority, REPORT_ESSENTIAL, last and from the right. Files and pipes get every column.
 */
enum { REPORT_ESSENTIAL };
void report_set_priority(struct report *report, unsigned int priority);

/*
 * The columns declared between these two calls form a nested object in JSON Lines, and have
 * "key_" before their keys in CSV. They must follow another column.
 */
void report_begin_object(struct report *report, const char *key);
void report_end_object(struct report *report);

/*
 * Between rows: gives every following row a last cell with this text, which must outlive them.
 * The first call declares the column, after all others.
 */
void report_set_constant_column(struct report *report, const char *key, const char *text);

void report_int(struct report *report, int64_t value);
void report_optional_int(struct report *report, bool is_present, int64_t value); /* or null */
void report_wide(struct report *report, __int128 value);
void report_time(struct report *report, int64_t ts, enum ks_unit unit);
void report_duration(struct report *report, int64_t duration, enum ks_unit unit);
void report_bool(struct report *report, bool value);
void report_text(struct report *report, const char *text); /* any bytes; escaped here */
void report_literal(struct report *report, const char *text); /* a number, or JSON, as it is */
void report_null(struct report *report);

/* As report_literal(), without a copy: write up to max_size bytes there, then pass their end. */
char *report_begin_cell(struct report *report, size_t max_size);
void report_end_cell(struct report *report, const char *end);

/* Prints what is left and frees the report. */
void report_end(struct report *report);

#endif
