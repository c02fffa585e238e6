#include <string.h>

#include <glib.h>

#include <ksstream/limits.h>

#include "clock.h"
#include "csv_cell.h"
#include "stream/decimal.h"

#define DIGITS "0123456789"

char *ks_cell_normalize(char *cell)
{
	static const struct {
		const char *unicode;
		char ascii;
	} replacements[] = {
		{ "\u00a0", ' ' }, { "\u202f", ' ' }, { "\u2009", ' ' },  { "\u200b", ' ' },
		{ "\ufeff", ' ' }, { "\u2212", '-' }, { "\u2019", '\'' }, { "\u2013", '-' },
	};
	char *to = cell;

	for (const char *from = cell; *from;) {
		size_t f = *from & 0x80 ? 0 : G_N_ELEMENTS(replacements);

		while (f < G_N_ELEMENTS(replacements) &&
		       strncmp(from, replacements[f].unicode, strlen(replacements[f].unicode)) != 0)
			f++;
		if (f < G_N_ELEMENTS(replacements)) {
			from += strlen(replacements[f].unicode);
			*to++ = replacements[f].ascii;
		} else {
			*to++ = *from++;
		}
	}
	*to = '\0';
	return g_strstrip(cell);
}

const char *ks_cell_match_heading(const char *cell, const char *name)
{
	static const char *const units[] = { "", "ns", "us", "\u00b5s", "\u03bcs", "ms", "s" };
	const char *rest = cell + strspn(cell, "# ");

	if (g_ascii_strncasecmp(rest, name, strlen(name)) != 0)
		return NULL;
	rest += strlen(name);
	if (g_ascii_isalnum(*rest))
		return NULL;
	rest += strspn(rest, " _([/");
	for (size_t u = 0; u < G_N_ELEMENTS(units); u++) {
		size_t length = strlen(units[u]);

		if (!g_ascii_strncasecmp(rest, units[u], length) &&
		    !rest[length + strspn(rest + length, ")]")])
			return units[u];
	}
	return NULL;
}

/* The number of three-digit groups at text, each preceded by mark. */
static size_t count_groups(const char *text, char mark)
{
	size_t count = 0;

	while (text[4 * count] == mark && strspn(text + 4 * count + 1, DIGITS) == 3)
		count++;
	return count;
}

struct number_marks {
	char group; /* the thousands separator, or 0 */
	char decimal; /* the decimal separator, or 0 */
	bool is_ambiguous; /* the only mark could be either, as in 1.500 and 1,500 */
};

/*
 * Copies cell to text without thousands separators and with a decimal point. An
 * ambiguous point is read as the decimal separator, and an ambiguous comma as the other.
 */
static struct number_marks normalize_number(GString *text, const char *cell)
{
	size_t sign_size = *cell == '-' || *cell == '+';
	size_t digit_count = strspn(cell + sign_size, DIGITS);
	const char *next = cell + sign_size + digit_count;
	struct number_marks marks = {};
	size_t group_count = 0;

	if (digit_count && digit_count <= 3 && cell[sign_size] != '0' && *next &&
	    strchr(",. '_", *next))
		group_count = count_groups(next, *next);
	if (group_count == 1 && strchr(".,", *next) && next[4] != '.' && next[4] != ',') {
		bool has_exponent = g_ascii_tolower(next[4]) == 'e';

		marks.is_ambiguous = !has_exponent;
		group_count = *next == ',' && !has_exponent;
	}
	g_string_append_len(text, cell, next - cell);
	for (; group_count; group_count--, next += 4) {
		marks.group = *next;
		g_string_append_len(text, next + 1, 3);
	}
	if (*next == '.' || *next == ',') {
		marks.decimal = *next++;
		g_string_append_c(text, '.');
	}
	g_string_append(text, next);
	return marks;
}

/* Spreadsheets round to a few digits and hide it behind an exponent, so all must be written. */
static bool has_rounded_digits(const struct ks_decimal *decimal)
{
	return decimal->written_exponent < 0 ||
	       (uint64_t)decimal->written_exponent > decimal->fraction_digit_count;
}

/* "1000.0" is how a float column holds 1000; "1.000" may be a thousand, or a second. */
static bool is_plain_integer(const struct ks_decimal *decimal)
{
	return decimal->exponent >= 0 &&
	       (decimal->has_exponent || decimal->fraction_digit_count < 3);
}

static enum ks_cell_notation get_notation(struct number_marks marks, const char *unit,
					  char separator)
{
	bool is_ns = !*unit || !g_ascii_strcasecmp(unit, "ns");

	/* Semicolons indicate a locale with a decimal comma, and nanoseconds are integers. */
	if (marks.is_ambiguous)
		return separator != ';' && is_ns == (marks.group == ',') ? KS_CELL_PROBABLY_POINT :
									   KS_CELL_AMBIGUOUS;
	if (marks.decimal == ',' || marks.group == '.')
		return KS_CELL_DECIMAL_COMMA;
	return marks.decimal || marks.group == ',' ? KS_CELL_DECIMAL_POINT : KS_CELL_NO_MARK;
}

int ks_cell_parse_time(const char *cell, const char *unit, char separator,
		       struct ks_cell_time *time, struct ks_error *err)
{
	g_autoptr(GString) text = g_string_new(NULL);
	struct number_marks marks = normalize_number(text, cell);
	struct ks_decimal decimal;
	const char *rest = ks_decimal_parse(text->str, &decimal);

	if (!*cell)
		return ks_fail(err, "the cell is empty");
	if (!rest || (marks.group && marks.group == marks.decimal))
		return ks_fail(err, KS_TIME_SYNTAX_ERROR, cell);
	if (has_rounded_digits(&decimal))
		return ks_fail(err,
			       "'%s' is in scientific notation, which drops digits; format the "
			       "column as whole numbers, or as text",
			       cell);
	if (marks.is_ambiguous && marks.group && separator != ',')
		return ks_fail(err, KS_CELL_AMBIGUITY_ERROR, cell);
	unit = *rest ? rest + strspn(rest, " ") : unit;
	if (!*unit && !is_plain_integer(&decimal))
		return ks_fail(err,
			       "'%s' is not whole nanoseconds; remove a mark between thousands, or "
			       "give a unit in the cell or the heading, as in 'ts (s)'",
			       cell);
	time->has_unit = *unit;
	time->notation = get_notation(marks, unit, separator);
	return ks_decimal_to_time(&decimal, unit, cell, &time->value, err);
}

int ks_cell_parse_cpu(const char *cell, int32_t *cpu, struct ks_error *err)
{
	g_autofree char *text = g_strdelimit(g_strdup(cell), ",", '.');
	struct ks_decimal decimal;
	const char *rest = ks_decimal_parse(text, &decimal);
	__int128 id;

	*cpu = KS_ANY_CPU;
	if (!*cell || !strcmp(cell, "*") || !g_ascii_strcasecmp(cell, "all"))
		return 0;
	if (!g_ascii_isdigit(*cell) || *rest || decimal.has_exponent ||
	    !is_plain_integer(&decimal) ||
	    ks_decimal_to_integer(&decimal, 1, &id) != KS_DECIMAL_OK || id >= KS_MAX_CPUS)
		return ks_fail(err, "'%s' is not a CPU from 0 to %d, nor empty for all", cell,
			       KS_MAX_CPUS - 1);
	*cpu = (int32_t)id;
	return 0;
}
