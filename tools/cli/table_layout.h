/* Fits the columns of a table to the width of a terminal. */
#ifndef CLI_TABLE_LAYOUT_H
#define CLI_TABLE_LAYOUT_H

#include <stddef.h>

constexpr size_t TABLE_COLUMN_GAP = 2;

struct table_column {
	size_t width; /* in terminal columns */
	unsigned int priority; /* see report_set_priority() */
	bool is_shown;
	bool is_text; /* its cells can be shortened */
	bool is_note; /* its cells are lists of phrases */
	bool is_bar; /* it only illustrates another column */
};

/*
 * Until the table is at most max_width wide: hides bars, shortens very long texts, hides
 * columns by priority, shortens texts further, and hides the other columns from the right.
 * The first column stays. Returns the number of columns hidden, without bars.
 */
size_t table_fit_columns(struct table_column *columns, size_t count, size_t max_width);

/*
 * Shortens escaped text that is wider than its column. A note loses its last phrases or words,
 * so that no number is cut, and any other text its middle. The result is for g_free().
 */
char *table_shorten_text(const char *text, const struct table_column *column);

#endif
