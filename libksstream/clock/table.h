/* The representation of an offset table, and lookups in it. */
#ifndef KS_TABLE_H
#define KS_TABLE_H

#include "clock.h"

struct ks_table {
	struct ks_table_row *rows; /* by cpu, then by strictly ascending ts */
	size_t *starts; /* CPU c has the rows from starts[c + 1] up to starts[c + 2] */
	int32_t highest_cpu;
};

/* The first row of the segment for ts, or NULL if no row applies. *is_single: it has no second. */
const struct ks_table_row *ks_table_find_segment(const struct ks_table *table, uint16_t cpu,
						 int64_t ts, bool *is_single);

/*
 * Fails if a timestamp of range, which is not empty, is so far outside the CPU's rows
 * that they cannot have been meant for it: more than 1,000 times their range, or a
 * million times the length of a sloped end segment. A constant offset has no limit.
 */
[[nodiscard]] int ks_table_check_extrapolation(const struct ks_table *table, uint16_t cpu,
					       struct ks_time_range range, struct ks_error *err);

bool ks_table_is_constant(const struct ks_table *table);

#endif
