#include "report.h"
#include "output.h"
#include "table_layout.h"
#include "text.h"

enum { BLOCK_SIZE = 16 };

struct column {
	char *label; /* escaped for the format; NULL if the column is left out */
	size_t label_size;
	size_t width, max_size; /* of its cells, in terminal columns and in bytes */
	unsigned int priority;
	bool is_left_aligned; /* it holds text */
	bool ends_object;
	bool is_note; /* it is left out unless has_text */
	bool has_text;
};

/* A table's cell is buffered as this, followed by its text. */
struct cell {
	uint32_t size;
	uint32_t width;
};

struct report {
	enum report_format format;
	struct column *columns;
	size_t column_count;
	size_t next; /* the column of the next cell */
	unsigned int priority; /* of the columns declared next */
	const char *object_key; /* of the open object, or NULL */
	bool is_object_empty;
	bool has_header;
	bool in_row;
	const char *constant; /* of the last column, or NULL */
	char *cells; /* all those of a table; else only the one being written */
	size_t used_size, capacity;
};

struct report *report_new(void)
{
	struct report *report = g_new0(struct report, 1);

	report->format = report_format();
	return report;
}

/* to has TEXT_MAX_SIZE() bytes. */
static char *write_escaped(const struct report *report, char *to, const char *text)
{
	static char *(*const escapes[])(char *, const void *, size_t) = {
		[REPORT_TABLE] = text_name,
		[REPORT_CSV] = text_csv,
		[REPORT_JSONL] = text_json,
	};

	return escapes[report->format](to, text, strlen(text));
}

void report_column(struct report *report, const char *key, const char *title)
{
	const char *label = report->format == REPORT_TABLE ? title : key;
	struct column *column = KS_APPEND(report->columns, report->column_count);
	g_autofree char *escaped = nullptr;

	if (!label)
		return;
	escaped = g_malloc(TEXT_MAX_SIZE(strlen(label)));
	*write_escaped(report, escaped, label) = '\0';
	if (report->object_key && report->format == REPORT_CSV)
		column->label = g_strconcat(report->object_key, "_", escaped, nullptr);
	else if (report->is_object_empty && report->format == REPORT_JSONL)
		column->label = g_strconcat("\"", report->object_key, "\":{", escaped, nullptr);
	else
		column->label = g_strdup(escaped);
	column->label_size = strlen(column->label);
	column->priority = report->priority;
	report->is_object_empty = false;
}

void report_note_column(struct report *report, const char *title)
{
	report_column(report, nullptr, title);
	report->columns[report->column_count - 1].is_note = true;
}

void report_set_priority(struct report *report, unsigned int priority)
{
	report->priority = priority;
}

void report_begin_object(struct report *report, const char *key)
{
	report->object_key = key;
	report->is_object_empty = true;
}

void report_end_object(struct report *report)
{
	report->columns[report->column_count - 1].ends_object = report->format == REPORT_JSONL;
	report->object_key = nullptr;
}

void report_set_constant_column(struct report *report, const char *key, const char *text)
{
	if (!report->constant)
		report_column(report, key, key);
	report->constant = text;
}

static void buffer_cell(struct report *report, struct column *column, char *text, size_t size)
{
	struct cell cell = { (uint32_t)size, (uint32_t)size };

	/* Numbers are ASCII. */
	if (column->is_left_aligned || !report->has_header) {
		text[size] = '\0';
		cell.width = (uint32_t)text_columns(text);
	}
	memcpy(text - sizeof(cell), &cell, sizeof(cell));
	report->used_size += sizeof(cell) + size;
	column->width = MAX(column->width, cell.width);
	column->max_size = MAX(column->max_size, size);
}

static void print_cell(struct report *report, const struct column *column, const char *text,
		       size_t size)
{
	char *to = cli_reserve(column->label_size + size + sizeof(",:}"));

	if (report->in_row || report->format == REPORT_JSONL)
		*to++ = report->in_row ? ',' : '{';
	if (report->format == REPORT_JSONL) {
		to = mempcpy(to, column->label, column->label_size);
		*to++ = ':';
	}
	to = mempcpy(to, text, size);
	if (column->ends_object)
		*to++ = '}';
	cli_advance(to);
	report->in_row = true;
}

static inline char *get_cell_text(const struct report *report)
{
	return report->cells + report->used_size + sizeof(struct cell);
}

static inline char *reserve_cell(struct report *report, size_t max_size)
{
	size_t needed_size = report->used_size + sizeof(struct cell) + max_size + BLOCK_SIZE;

	if (G_UNLIKELY(needed_size > report->capacity)) {
		report->capacity = 2 * needed_size;
		report->cells = g_realloc(report->cells, report->capacity);
	}
	return get_cell_text(report);
}

static void end_row(struct report *report)
{
	if (report->format == REPORT_JSONL)
		cli_write("}", 1);
	if (report->format != REPORT_TABLE)
		cli_write("\n", 1);
	report->next = 0;
	report->in_row = false;
}

static inline void commit_cell(struct report *report, const char *end)
{
	struct column *column = &report->columns[report->next++];
	char *text = get_cell_text(report);

	if (column->label && report->format == REPORT_TABLE)
		buffer_cell(report, column, text, (size_t)(end - text));
	else if (column->label)
		print_cell(report, column, text, (size_t)(end - text));
	if (report->next == report->column_count)
		end_row(report);
}

static void put_header(struct report *report)
{
	for (size_t c = 0; report->format != REPORT_JSONL && c < report->column_count; c++) {
		const struct column *column = &report->columns[c];

		commit_cell(report,
			    stpcpy(reserve_cell(report, column->label_size), column->label ?: ""));
	}
	report->has_header = true;
}

char *report_begin_cell(struct report *report, size_t max_size)
{
	if (G_UNLIKELY(!report->has_header))
		put_header(report);
	return reserve_cell(report, max_size);
}

void report_end_cell(struct report *report, const char *end)
{
	commit_cell(report, end);
	if (G_UNLIKELY(report->constant) && report->next + 1 == report->column_count)
		commit_cell(
			report,
			write_escaped(report,
				      reserve_cell(report, TEXT_MAX_SIZE(strlen(report->constant))),
				      report->constant));
}

static inline char *begin_number(struct report *report)
{
	return report_begin_cell(report, TEXT_NUMBER_SIZE);
}

void report_int(struct report *report, int64_t value)
{
	report_end_cell(report, text_int(begin_number(report), value));
}

void report_optional_int(struct report *report, bool is_present, int64_t value)
{
	if (is_present)
		report_int(report, value);
	else
		report_null(report);
}

void report_wide(struct report *report, __int128 value)
{
	report_end_cell(report, text_wide(begin_number(report), value));
}

void report_time(struct report *report, int64_t ts, enum ks_unit unit)
{
	char *to = begin_number(report);

	report_end_cell(report, report->format == REPORT_TABLE ? text_time(to, ts, unit) :
								 text_int(to, ts));
}

void report_duration(struct report *report, int64_t duration, enum ks_unit unit)
{
	char *to = begin_number(report);

	report_end_cell(report, report->format == REPORT_TABLE ? text_duration(to, duration, unit) :
								 text_int(to, duration));
}

void report_literal(struct report *report, const char *text)
{
	size_t size = strlen(text);

	report_end_cell(report, mempcpy(report_begin_cell(report, size), text, size));
}

void report_bool(struct report *report, bool value)
{
	if (report->format == REPORT_TABLE)
		report_literal(report, value ? "yes" : "no");
	else
		report_literal(report, value ? "true" : "false");
}

void report_text(struct report *report, const char *text)
{
	char *to = report_begin_cell(report, TEXT_MAX_SIZE(strlen(text)));

	report->columns[report->next].is_left_aligned = true;
	report->columns[report->next].has_text |= *text;
	report_end_cell(report, write_escaped(report, to, text));
}

void report_null(struct report *report)
{
	static const char *const nulls[] = {
		[REPORT_TABLE] = "-",
		[REPORT_CSV] = "",
		[REPORT_JSONL] = "null",
	};

	report_literal(report, nulls[report->format]);
}

/* Writes up to BLOCK_SIZE bytes too many, which is faster than a call for these short texts. */
static inline char *write_cell(char *to, size_t space_count, const char *text, size_t size)
{
	memset(to, ' ', BLOCK_SIZE);
	if (G_UNLIKELY(space_count > BLOCK_SIZE))
		memset(to, ' ', space_count);
	to += space_count;
	memcpy(to, text, BLOCK_SIZE);
	if (G_UNLIKELY(size > BLOCK_SIZE))
		memcpy(to, text, size);
	return to + size;
}

/* In place: a character has at least as many bytes as columns, so the size does not grow. */
static void shorten_cell(char *text, struct cell *cell, const struct table_column *column)
{
	g_autofree char *whole = g_strndup(text, cell->size);
	g_autofree char *shortened = table_shorten_text(whole, column);

	*cell = (struct cell){ (uint32_t)strlen(shortened), (uint32_t)text_columns(shortened) };
	memcpy(text, shortened, cell->size);
}

/* Writes one row of a table, and moves *at to the next row's first cell. */
static inline char *write_row(char *to, const struct table_column *layout, size_t column_count,
			      char **at)
{
	size_t space_count = 0;
	char *next = *at;

	for (const struct table_column *column = layout; column < layout + column_count; column++) {
		char *text = next + sizeof(struct cell);
		struct cell cell;
		size_t padding;

		memcpy(&cell, next, sizeof(cell));
		next = text + cell.size;
		if (!column->is_shown)
			continue;
		if (G_UNLIKELY(cell.width > column->width))
			shorten_cell(text, &cell, column);
		padding = column->width - cell.width;
		space_count += column->is_text ? 0 : padding;
		if (cell.size) {
			to = write_cell(to, space_count, text, cell.size);
			space_count = 0;
		}
		space_count += (column->is_text ? padding : 0) + TABLE_COLUMN_GAP;
	}
	*at = next;
	*to++ = '\n';
	return to;
}

static void print_table(const struct report *report)
{
	struct table_column *layout = g_new(struct table_column, report->column_count);
	size_t max_row_size = BLOCK_SIZE;
	size_t hidden_count = 0;
	size_t count = 0;

	for (size_t c = 0; c < report->column_count; c++) {
		const struct column *column = &report->columns[c];

		if (!column->label)
			continue;
		layout[count++] = (struct table_column){
			column->width,
			column->priority,
			.is_shown = column->width && (column->has_text || !column->is_note),
			.is_text = column->is_left_aligned,
			.is_note = column->is_note,
			.is_bar = !column->label_size
		};
		max_row_size += column->width + column->max_size + TABLE_COLUMN_GAP;
	}
	if (cli_output_is_terminal())
		hidden_count = table_fit_columns(layout, count, cli_output_columns());
	for (char *cell = report->cells; cell < report->cells + report->used_size;)
		cli_advance(write_row(cli_reserve(max_row_size), layout, count, &cell));
	g_free(layout);
	if (hidden_count)
		cli_printf("(%zu more column%s in a pipe or file)\n", hidden_count,
			   hidden_count == 1 ? "" : "s");
}

void report_end(struct report *report)
{
	if (!report->has_header)
		put_header(report);
	if (report->used_size)
		print_table(report);
	for (size_t c = 0; c < report->column_count; c++)
		g_free(report->columns[c].label);
	g_free(report->columns);
	g_free(report->cells);
	g_free(report);
}
