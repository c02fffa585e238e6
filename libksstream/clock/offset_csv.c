#include <csv.h>

#include <ksstream/header.h>

#include "csv_cell.h"
#include "offset_csv.h"

enum column { COLUMN_TS, COLUMN_OFFSET, COLUMN_CPU, COLUMN_UNIT, COLUMN_COUNT };

static const char *const headings[COLUMN_COUNT] = { "ts", "offset", "cpu", "unit" };

/* MAX_TITLE_LINES bounds the search for the heading row with each separator. */
enum { MAX_TITLE_LINES = 1000, MAX_CELLS = 16384 };

/* The first time cell with some notation. */
struct notation_example {
	char *cell; /* NULL if there is none */
	uint32_t line;
	enum column column;
};

struct parser {
	char separator;
	uint32_t line;
	GPtrArray *cells; /* of the row being read */
	size_t width; /* of the heading row; 0 until it is found */
	size_t indexes[COLUMN_COUNT]; /* SIZE_MAX for one that is missing */
	const char *units[COLUMN_COUNT];
	struct ks_table_row *rows;
	size_t n_rows;
	struct notation_example examples[KS_CELL_NOTATION_COUNT];
	bool is_input_finished;
	uint32_t unclosed_quote_line; /* 0 if there is none */
	struct ks_step *step;
	struct ks_error *err;
	bool failed;
};

/* The size of the first line, with its LF, CRLF or CR. */
static size_t get_line_size(const char *text, size_t size)
{
	size_t index = 0;

	while (index < size && text[index] != '\n' && text[index] != '\r')
		index++;
	if (index + 1 < size && text[index] == '\r' && text[index + 1] == '\n')
		index++;
	return MIN(index + 1, size);
}

/* Whether a line, split at every separator, has numbers in the columns ts and offset. */
static bool resembles_data_row(const struct parser *parser, const char *text, size_t size)
{
	g_autofree char *line = g_strndup(text, size);
	g_auto(GStrv) cells = g_strsplit(line, (char[]){ parser->separator, '\0' }, MAX_CELLS);

	for (enum column c = COLUMN_TS; c <= COLUMN_OFFSET; c++) {
		const char *cell;

		if (parser->indexes[c] >= g_strv_length(cells))
			return false;
		cell = ks_cell_normalize(cells[parser->indexes[c]]);
		if (!g_ascii_isdigit(cell[strspn(cell, "\" +-.,")]))
			return false;
	}
	return true;
}

/*
 * A quoted cell may span lines, as a note in a spreadsheet does. Its quote is
 * unclosed if it reaches the end of the input, or if it contains a data row,
 * since a stray quote in a later row may have ended it.
 */
static void check_quoted_lines(struct parser *parser, const char *text, size_t size)
{
	bool is_unclosed = parser->is_input_finished;
	uint32_t line_count = 0;

	for (size_t start = 0, line_size; start < size; start += line_size) {
		line_size = get_line_size(text + start, size - start);
		if (start && parser->width && !is_unclosed)
			is_unclosed = resembles_data_row(parser, text + start, line_size);
		line_count += text[start + line_size - 1] == '\n' ||
			      text[start + line_size - 1] == '\r';
	}
	if (is_unclosed && !parser->unclosed_quote_line)
		parser->unclosed_quote_line = parser->line - line_count;
}

static void handle_cell(void *text, size_t size, void *context)
{
	struct parser *parser = context;

	check_quoted_lines(parser, text, size);
	if (parser->cells->len < MAX_CELLS)
		g_ptr_array_add(parser->cells,
				ks_cell_normalize(g_strndup(size ? text : "", size)));
}

static const char *get_cell(const struct parser *parser, size_t index)
{
	return index < parser->cells->len ? parser->cells->pdata[index] : "";
}

/* The number of cells up to the last non-empty one. */
static size_t get_row_width(const struct parser *parser)
{
	size_t width = parser->cells->len;

	while (width && !*get_cell(parser, width - 1))
		width--;
	return width;
}

/* Finds the columns, if this row names ts and offset. */
static int parse_headings(struct parser *parser)
{
	const char *duplicate = NULL;

	for (enum column c = 0; c < COLUMN_COUNT; c++) {
		parser->indexes[c] = SIZE_MAX;
		for (size_t index = 0; index < parser->cells->len; index++) {
			const char *unit = ks_cell_match_heading(get_cell(parser, index),
								 headings[c]);

			if (!unit)
				continue;
			duplicate = parser->indexes[c] == SIZE_MAX ? duplicate : headings[c];
			parser->indexes[c] = index;
			parser->units[c] = unit;
		}
	}
	if (parser->indexes[COLUMN_TS] == SIZE_MAX || parser->indexes[COLUMN_OFFSET] == SIZE_MAX)
		return 0;
	parser->width = get_row_width(parser);
	return duplicate ? ks_fail(parser->err, "two columns are called %s", duplicate) : 0;
}

/*
 * Other columns are ignored. Ignoring one that was meant as cpu or unit, or to
 * select a stream, would apply the offsets to the wrong entries or at the wrong scale.
 */
static int check_headings(const struct parser *parser)
{
	static const struct {
		const char *pattern;
		enum column column; /* the rule is skipped if this column exists */
		const char *advice;
	} rules[] = {
		{ "cpu|(?<!s)core|processor|\\bhart", COLUMN_CPU, "holds CPU ids, call it cpu" },
		{ "(?<![a-z])unit", COLUMN_UNIT,
		  "holds the unit of another column, put that in its heading, as in 'offset (us)'" },
		{ "(?<![a-z])stream", COLUMN_COUNT, "selects streams, use one table for each" },
	};

	for (size_t r = 0; r < G_N_ELEMENTS(rules); r++) {
		if (rules[r].column < COLUMN_COUNT && parser->indexes[rules[r].column] != SIZE_MAX)
			continue;
		for (size_t index = 0; index < parser->width; index++)
			if (g_regex_match_simple(rules[r].pattern, get_cell(parser, index),
						 G_REGEX_CASELESS | G_REGEX_RAW, 0))
				return ks_fail_as(parser->err,
						  rules[r].column < COLUMN_COUNT ?
							  KS_ERROR_OTHER :
							  KS_ERROR_TABLE_STREAM_COLUMN,
						  "if column '%s' %s; if not, rename or delete it",
						  get_cell(parser, index), rules[r].advice);
	}
	return 0;
}

static int parse_unit(struct parser *parser, const char *cell)
{
	struct ks_step *step = parser->step;
	enum ks_unit unit = KS_UNIT_NS;

	if (!*cell)
		return 0;
	while (ks_unit_names[unit] && g_ascii_strcasecmp(cell, ks_unit_names[unit]) != 0)
		unit++;
	if (!ks_unit_names[unit])
		return ks_fail(parser->err,
			       "'%s' is not ns, cycles, jiffies or counts: this column says what "
			       "the clock counts afterwards; the unit of a column's numbers goes "
			       "in its heading, as in 'offset (us)'",
			       cell);
	if (step->converts && step->unit != unit)
		return ks_fail(parser->err, "'%s' differs from the rows above", cell);
	step->converts = true;
	step->unit = unit;
	return 0;
}

static int parse_cell(struct parser *parser, enum column c, struct ks_table_row *row)
{
	const char *cell = get_cell(parser, parser->indexes[c]);
	struct ks_cell_time time;

	if (c == COLUMN_CPU)
		return ks_cell_parse_cpu(cell, &row->cpu, parser->err);
	if (c == COLUMN_UNIT)
		return parse_unit(parser, cell);
	if (ks_cell_parse_time(cell, parser->units[c], parser->separator, &time, parser->err))
		return -1;
	*(c == COLUMN_TS ? &row->ts : &row->offset) = time.value;
	parser->step->in_ns |= time.has_unit;
	if (!parser->examples[time.notation].cell)
		parser->examples[time.notation] = (struct notation_example){ g_strdup(cell),
									     parser->line, c };
	return 0;
}

/* Concatenated tables repeat their headings. */
static bool is_repeated_heading_row(const struct parser *parser)
{
	for (enum column c = 0; c < COLUMN_COUNT; c++)
		if (parser->indexes[c] != SIZE_MAX &&
		    ks_cell_match_heading(get_cell(parser, parser->indexes[c]), headings[c]) !=
			    parser->units[c])
			return false;
	return true;
}

static int parse_row(struct parser *parser)
{
	struct ks_table_row row = { .line = parser->line };
	const char *first = get_cell(parser, 0);
	size_t width = get_row_width(parser);

	if (!parser->width)
		return parse_headings(parser) || check_headings(parser) ? -1 : 0;
	/* "#N/A" and "####" are spreadsheet error values, not comments. */
	if (!width || is_repeated_heading_row(parser) ||
	    (first[0] == '#' && !g_ascii_isupper(first[1]) && first[1] != '#'))
		return 0;
	if (width > parser->width && *get_cell(parser, parser->width) != '#')
		return ks_fail(parser->err,
			       "%zu cells under %zu headings; does a number have a '%c' in it?",
			       width, parser->width, parser->separator);
	for (enum column c = 0; c < COLUMN_COUNT; c++)
		if (parse_cell(parser, c, &row))
			return ks_fail_in(parser->err, "%s", headings[c]);
	*KS_APPEND(parser->rows, parser->n_rows) = row;
	return 0;
}

static void handle_row(int, void *context)
{
	struct parser *parser = context;

	if (!parser->failed && !parser->unclosed_quote_line && parse_row(parser)) {
		ks_error_prefix(parser->err, "line %u", parser->line);
		parser->failed = true;
	}
	g_ptr_array_set_size(parser->cells, 0);
}

/* Passes libcsv one line at a time, since it has no line counter. */
static void parse_lines(struct parser *parser, const char *text, size_t size)
{
	struct csv_parser csv;

	csv_init(&csv, 0);
	csv_set_delim(&csv, (unsigned char)parser->separator);
	parser->line = 0;
	parser->is_input_finished = false;
	parser->unclosed_quote_line = 0;
	while (size && !parser->failed && !parser->unclosed_quote_line &&
	       (parser->width || parser->line < MAX_TITLE_LINES)) {
		size_t part = get_line_size(text, size);

		parser->line++;
		if (csv_parse(&csv, text, part, handle_cell, handle_row, parser) != part) {
			ks_error_set(parser->err, "%s", csv_strerror(csv_error(&csv)));
			parser->failed = true;
		}
		text += part;
		size -= part;
	}
	/* This line end completes the last row, unless a quote is open. */
	csv_parse(&csv, "\n", 1, handle_cell, handle_row, parser);
	/* An open cell now includes the last line's end and, after LF, one more. */
	parser->line += parser->line && text[-1] == '\n' ? 2 : 1;
	parser->is_input_finished = true;
	csv_fini(&csv, handle_cell, handle_row, parser);
	csv_free(&csv);
}

static int check_notation(const struct parser *parser)
{
	const struct notation_example *comma = &parser->examples[KS_CELL_DECIMAL_COMMA];
	const struct notation_example *example = &parser->examples[KS_CELL_AMBIGUOUS];

	if (comma->cell && !example->cell)
		example = &parser->examples[KS_CELL_PROBABLY_POINT];
	if (!example->cell || (!comma->cell && parser->examples[KS_CELL_DECIMAL_POINT].cell))
		return 0;
	if (comma->cell)
		ks_error_set(parser->err, KS_CELL_AMBIGUITY_ERROR " (compare '%s' on line %u)",
			     example->cell, comma->cell, comma->line);
	else
		ks_error_set(parser->err, KS_CELL_AMBIGUITY_ERROR, example->cell);
	return ks_fail_in(parser->err, "line %u: %s", example->line, headings[example->column]);
}

static int check_table(const struct parser *parser)
{
	bool covers_all = false;

	if (parser->unclosed_quote_line)
		return ks_fail(
			parser->err,
			"line %u: a quote is not closed; end the cell with a quote, and double any quote inside it",
			parser->unclosed_quote_line);
	if (!parser->width)
		return ks_fail(parser->err, "no line has the headings ts and offset; "
					    "start the table with the line 'ts,offset'");
	for (size_t i = 0; i < parser->n_rows; i++)
		covers_all |= parser->rows[i].cpu == KS_ANY_CPU;
	if (parser->step->converts && !covers_all)
		return ks_fail(parser->err, "a table with a unit must convert every CPU; "
					    "add rows with an empty cpu");
	return check_notation(parser);
}

int ks_offset_csv_parse(const char *text, size_t size, struct ks_step *step, struct ks_error *err)
{
	static const char bom[] = "\ufeff";
	g_autoptr(GPtrArray) cells = g_ptr_array_new_with_free_func(g_free);
	struct parser parser = { .cells = cells, .step = step, .err = err };
	size_t skip = size >= strlen(bom) && !memcmp(text, bom, strlen(bom)) ? strlen(bom) : 0;

	*step = (struct ks_step){ .clock.kind = KS_CLOCK_TABLE };
	if (size > KS_OFFSET_CSV_MAX_SIZE)
		return ks_fail(err, "a table may have %zu MiB at most",
			       KS_OFFSET_CSV_MAX_SIZE >> 20);
	if (memchr(text, '\0', size))
		return ks_fail(err, "this is UTF-16 or binary, such as a workbook; "
				    "save it as CSV in UTF-8");
	/* The separator is the one that makes some line the heading row. */
	for (const char *next = ",;\t|"; *next && !parser.width && !parser.failed; next++) {
		parser.separator = *next;
		parse_lines(&parser, text + skip, size - skip);
	}
	if (!parser.failed && !check_table(&parser))
		step->clock.table = ks_table_new(parser.rows, parser.n_rows, err);
	for (size_t i = 0; i < KS_CELL_NOTATION_COUNT; i++)
		g_free(parser.examples[i].cell);
	g_free(parser.rows);
	return step->clock.table ? 0 : -1;
}
