#include <limits.h>

#include "table_layout.h"
#include "text.h"

#define ELLIPSIS "..."

enum {
	ELLIPSIS_WIDTH = sizeof(ELLIPSIS) - 1,
	MIN_TEXT_WIDTH = 10,
	/* A text up to this wide, or up to a third of the terminal, outranks optional columns. */
	LONG_TEXT_WIDTH = 30,
};

struct layout {
	struct table_column *columns;
	size_t count, max_width;
};

static bool is_too_wide(const struct layout *layout)
{
	size_t width = 0;

	for (size_t c = 0; c < layout->count; c++)
		if (layout->columns[c].is_shown)
			width += layout->columns[c].width + TABLE_COLUMN_GAP;
	return width > layout->max_width + TABLE_COLUMN_GAP;
}

/* Narrows the widest text columns, at most to min_width. */
static void shrink_texts(const struct layout *layout, size_t min_width)
{
	size_t limit = MAX(layout->max_width, min_width);

	for (; limit >= min_width && is_too_wide(layout); limit--)
		for (size_t c = 0; c < layout->count; c++)
			if (layout->columns[c].is_text && is_too_wide(layout))
				layout->columns[c].width = MIN(layout->columns[c].width, limit);
}

/* Hides the shown columns of the lowest priority, and returns their count. */
static size_t hide_lowest_priority(const struct layout *layout)
{
	unsigned int lowest = UINT_MAX;
	size_t hidden_count = 0;

	for (size_t c = 0; c < layout->count; c++)
		if (layout->columns[c].is_shown && layout->columns[c].priority)
			lowest = MIN(lowest, layout->columns[c].priority);
	for (size_t c = 0; c < layout->count; c++) {
		if (layout->columns[c].is_shown && layout->columns[c].priority == lowest) {
			layout->columns[c].is_shown = false;
			hidden_count++;
		}
	}
	return hidden_count;
}

static size_t hide_from_right(const struct layout *layout)
{
	size_t hidden_count = 0;
	size_t first = 0;

	while (first < layout->count && !layout->columns[first].is_shown)
		first++;
	for (size_t c = layout->count; c > first + 1 && is_too_wide(layout); c--) {
		hidden_count += layout->columns[c - 1].is_shown;
		layout->columns[c - 1].is_shown = false;
	}
	return hidden_count;
}

size_t table_fit_columns(struct table_column *columns, size_t count, size_t max_width)
{
	const struct layout layout = { columns, count, max_width };
	g_autofree struct table_column *original = g_memdup2(columns, count * sizeof(*columns));
	size_t hidden_count = 0;

	for (size_t c = 0; c < count; c++)
		if (columns[c].is_bar && is_too_wide(&layout))
			columns[c].is_shown = false;
	shrink_texts(&layout, MAX(max_width / 3, LONG_TEXT_WIDTH));
	for (size_t newly_hidden = 1; newly_hidden && is_too_wide(&layout);) {
		newly_hidden = hide_lowest_priority(&layout);
		hidden_count += newly_hidden;
	}
	shrink_texts(&layout, MIN_TEXT_WIDTH);
	hidden_count += hide_from_right(&layout);
	/* The texts get back the width that the hidden columns have left over. */
	for (size_t c = 0; c < count; c++)
		columns[c].width = original[c].width;
	shrink_texts(&layout, MIN_TEXT_WIDTH);
	return hidden_count;
}

static size_t get_character_width(const char *character)
{
	char copy[sizeof("\U0010ffff")] = {};

	return text_columns(
		memcpy(copy, character, (size_t)(g_utf8_next_char(character) - character)));
}

/* The end of the longest prefix that is at most max_width wide. */
static const char *find_prefix_end(const char *text, size_t max_width)
{
	for (; *text && get_character_width(text) <= max_width; text = g_utf8_next_char(text))
		max_width -= get_character_width(text);
	return text;
}

static const char *find_suffix(const char *text, size_t max_width)
{
	for (size_t width = text_columns(text); width > max_width; text = g_utf8_next_char(text))
		width -= get_character_width(text);
	return text;
}

char *table_shorten_text(const char *text, const struct table_column *column)
{
	size_t kept_width = column->width - ELLIPSIS_WIDTH;

	if (column->is_note) {
		gssize size = find_prefix_end(text, kept_width) - text;
		const char *comma = g_strrstr_len(text, size, ", ");
		const char *space = comma ? comma + 1 : g_strrstr_len(text, size, " ");

		return g_strdup_printf("%.*s" ELLIPSIS, space ? (int)(space + 1 - text) : 0, text);
	}
	return g_strdup_printf("%.*s" ELLIPSIS "%s",
			       (int)(find_prefix_end(text, (kept_width + 1) / 2) - text), text,
			       find_suffix(text, kept_width / 2));
}
