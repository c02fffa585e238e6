#include <inttypes.h>

#include <glib.h>

#include <ksstream/limits.h>

#include "stream/search.h"
#include "table.h"

/* Extrapolation multiplies the error of a row by these factors at most. */
constexpr int MAX_RANGE_FACTOR = 1000;
constexpr int MAX_SEGMENT_FACTOR = 1000000;

/* Returns 1 if row differs from its sorted predecessor, 0 if it is a duplicate, or -1. */
static int check_row(const struct ks_table_row *previous, const struct ks_table_row *row,
		     struct ks_error *err)
{
	if (row->cpu < KS_ANY_CPU || row->cpu >= KS_MAX_CPUS)
		return ks_fail(err, "line %u: cpu %d is not from 0 to %d", row->line, row->cpu,
			       KS_MAX_CPUS - 1);
	if (!previous || previous->cpu != row->cpu)
		return 1;
	if (previous->ts == row->ts && previous->offset != row->offset)
		return ks_fail(err, "lines %u and %u give two offsets for ts %" PRId64,
			       previous->line, row->line, row->ts);
	if ((__int128)row->ts + row->offset < (__int128)previous->ts + previous->offset)
		return ks_fail(err,
			       "lines %u and %u: the map runs backwards: from ts %" PRId64
			       " to %" PRId64 " the offset decreases by more than ts increases",
			       previous->line, row->line, previous->ts, row->ts);
	return previous->ts != row->ts;
}

static void index_cpus(struct ks_table *table, size_t count)
{
	size_t index = 0;

	table->highest_cpu = table->rows[count - 1].cpu;
	table->starts = g_new(size_t, table->highest_cpu + 3);
	for (int32_t cpu = KS_ANY_CPU; cpu <= table->highest_cpu + 1; cpu++) {
		while (index < count && table->rows[index].cpu < cpu)
			index++;
		table->starts[cpu + 1] = index;
	}
}

struct ks_table *ks_table_new(const struct ks_table_row *rows, size_t count, struct ks_error *err)
{
	g_autofree struct ks_table_row *sorted = g_memdup2(rows, count * sizeof(*rows));
	struct ks_table *table;
	size_t unique_count = 0;

	if (!count) {
		ks_error_set(err, "the table has no rows");
		return NULL;
	}
	KS_SORT_BY(sorted, count, ts);
	KS_SORT_BY(sorted, count, cpu);
	for (size_t i = 0; i < count; i++) {
		int is_new = check_row(unique_count ? &sorted[unique_count - 1] : NULL, &sorted[i],
				       err);

		if (is_new < 0)
			return NULL;
		if (is_new)
			sorted[unique_count++] = sorted[i];
	}
	table = g_new0(struct ks_table, 1);
	table->rows = g_steal_pointer(&sorted);
	index_cpus(table, unique_count);
	return table;
}

void ks_table_free(struct ks_table *table)
{
	if (!table)
		return;
	g_free(table->rows);
	g_free(table->starts);
	g_free(table);
}

/* The CPU's rows are those from result[0] up to result[1]. */
static const size_t *get_row_bounds(const struct ks_table *table, uint16_t cpu)
{
	bool has_rows = cpu <= table->highest_cpu &&
			table->starts[cpu + 1] < table->starts[cpu + 2];

	return &table->starts[has_rows ? cpu + 1 : 0];
}

const struct ks_table_row *ks_table_find_segment(const struct ks_table *table, uint16_t cpu,
						 int64_t ts, bool *is_single)
{
	const size_t *start = get_row_bounds(table, cpu);
	const struct ks_table_row *row = &table->rows[start[0]];

	if (start[0] == start[1])
		return NULL;
	*is_single = start[1] - start[0] == 1;
	return *is_single ?
		       row :
		       row + KS_PARTITION_POINT(i, start[1] - start[0] - 2, row[i + 1].ts <= ts);
}

static bool has_constant_offset(const struct ks_table_row *first, const struct ks_table_row *last)
{
	while (first < last && first->offset == last->offset)
		first++;
	return first == last;
}

/* distance is that of ts from the nearer end of segment, the outermost of the rows. */
static int check_distance(const struct ks_table_row *first, const struct ks_table_row *last,
			  const struct ks_table_row *segment, int64_t ts, __int128 distance,
			  struct ks_error *err)
{
	int factor = MAX_RANGE_FACTOR;

	if (distance <= ((__int128)last->ts - first->ts) * factor) {
		first = &segment[0];
		last = &segment[1];
		factor = MAX_SEGMENT_FACTOR;
	}
	if (distance <= ((__int128)last->ts - first->ts) * factor ||
	    has_constant_offset(first, last))
		return 0;
	return ks_fail(
		err,
		"lines %u and %u cover ts %" PRId64 " to %" PRId64 ", and timestamp %" PRId64
		" is more than %d times that range away; give ts its unit, as in the heading "
		"'ts (s)', or add a row near that timestamp",
		first->line, last->line, first->ts, last->ts, ts, factor);
}

int ks_table_check_extrapolation(const struct ks_table *table, uint16_t cpu,
				 struct ks_time_range range, struct ks_error *err)
{
	const size_t *bounds = get_row_bounds(table, cpu);
	const struct ks_table_row *first;
	const struct ks_table_row *last;

	if (bounds[1] - bounds[0] < 2)
		return 0;
	first = &table->rows[bounds[0]];
	last = &table->rows[bounds[1] - 1];
	if (check_distance(first, last, first, range.first, (__int128)first->ts - range.first, err))
		return -1;
	return check_distance(first, last, last - 1, range.last, (__int128)range.last - last->ts,
			      err);
}

bool ks_table_is_constant(const struct ks_table *table)
{
	/* Without rows for any CPU, unlisted CPUs have the offset 0. */
	int64_t offset = table->starts[1] ? table->rows[0].offset : 0;

	for (size_t i = 0; i < table->starts[table->highest_cpu + 2]; i++)
		if (table->rows[i].offset != offset)
			return false;
	return true;
}
