/* Timestamps: units, ranges and parsing. */
#ifndef KSSTREAM_TIME_H
#define KSSTREAM_TIME_H

#include <stdint.h>

#include <ksstream/error.h>

#pragma GCC visibility push(default)

/* What a clock counts. Only KS_UNIT_NS may be shown as seconds. */
enum ks_unit { KS_UNIT_NS, KS_UNIT_CYCLES, KS_UNIT_JIFFIES, KS_UNIT_COUNTS };

/* "ns", "cycles", "jiffies", "counts" and NULL, by enum ks_unit. */
extern const char *const ks_unit_names[];

/* The unit of the kernel's trace clock of this name; KS_UNIT_COUNTS if it is unknown. */
enum ks_unit ks_clock_get_unit(const char *clock);

/* The resolution of a coarse trace clock in nanoseconds, or 0 for any other clock. */
int64_t ks_clock_get_resolution(const char *clock);

/* Whether the kernel guarantees that the trace clock of this name is monotonic on each CPU. */
bool ks_clock_is_monotonic(const char *clock);

/* A closed range. It is empty if first > last. */
struct ks_time_range {
	int64_t first;
	int64_t last;
};

#define KS_TIME_RANGE_EMPTY ((struct ks_time_range){ INT64_MAX, INT64_MIN })
#define KS_TIME_RANGE_ALL ((struct ks_time_range){ INT64_MIN, INT64_MAX })

static inline bool ks_time_range_is_empty(struct ks_time_range range)
{
	return range.first > range.last;
}

struct ks_time_range ks_time_range_union(struct ks_time_range a, struct ks_time_range b);
struct ks_time_range ks_time_range_intersection(struct ks_time_range a, struct ks_time_range b);

/*
 * Parses "300", "-1.5ms" or "6.903546135s" exactly, to nanoseconds. The units are ns, us, ms, s,
 * min and h; a decimal point requires one. has_unit may be NULL. If *has_unit is false, *value
 * is a plain integer, which is valid for a clock of any unit.
 */
[[nodiscard]] int ks_time_parse(const char *text, int64_t *value, bool *has_unit,
				struct ks_error *err);

#pragma GCC visibility pop

#endif
