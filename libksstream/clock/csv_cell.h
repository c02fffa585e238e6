/* Parses the numbers and headings of an offset table, in any locale's notation. */
#ifndef KS_CSV_CELL_H
#define KS_CSV_CELL_H

#include <stdint.h>

#include <ksstream/error.h>

/* Strips whitespace and replaces Unicode spaces and minus signs with ASCII, in place. */
char *ks_cell_normalize(char *cell);

/* NULL unless the cell is that heading. Else its unit: "us" for "Offset (us)", or "". */
const char *ks_cell_match_heading(const char *cell, const char *name);

/* What a number shows of the file's decimal separator. */
enum ks_cell_notation {
	KS_CELL_NO_MARK,
	KS_CELL_DECIMAL_POINT, /* 1.5 or 1,000,000 */
	KS_CELL_DECIMAL_COMMA, /* 1,5 or 1.000.000 */
	/* These two, 1.500 or 1,500, were parsed as if the decimal separator is a point. */
	KS_CELL_PROBABLY_POINT, /* valid unless another cell has KS_CELL_DECIMAL_COMMA */
	KS_CELL_AMBIGUOUS, /* also needs another cell with KS_CELL_DECIMAL_POINT */
	KS_CELL_NOTATION_COUNT,
};

#define KS_CELL_AMBIGUITY_ERROR \
	"in '%s' the mark may separate decimals or thousands; write an integer without marks, " \
	"in a smaller unit if necessary"

struct ks_cell_time {
	int64_t value;
	bool has_unit; /* in the cell or its heading: value is in nanoseconds */
	enum ks_cell_notation notation;
};

/* Parses a time. unit is that of the heading, and separator the file's cell separator. */
[[nodiscard]] int ks_cell_parse_time(const char *cell, const char *unit, char separator,
				     struct ks_cell_time *time, struct ks_error *err);

/* Parses a CPU's id. An empty cell, "*" and "all" give KS_ANY_CPU. */
int ks_cell_parse_cpu(const char *cell, int32_t *cpu, struct ks_error *err);

#endif
