#include <string.h>

#include <glib.h>

#include <ksstream/time.h>

#include "decimal.h"

const char *const ks_unit_names[] = { "ns", "cycles", "jiffies", "counts", NULL };

enum ks_unit ks_clock_get_unit(const char *clock)
{
	static const char *const in_ns[] = { "local", "global", "perf",	    "mono", "mono_raw",
					     "boot",  "tai",	"realtime", NULL };
	static const char *const in_cycles[] = { "x86-tsc", "ppc-tb", "s390-tod", "tsc2nsec",
						 NULL };

	if (g_strv_contains(in_ns, clock))
		return KS_UNIT_NS;
	if (g_strv_contains(in_cycles, clock))
		return KS_UNIT_CYCLES;
	return strcmp(clock, "uptime") ? KS_UNIT_COUNTS : KS_UNIT_JIFFIES;
}

/* The kernel scales uptime to USER_HZ, which is 100 whatever CONFIG_HZ is. */
int64_t ks_clock_get_resolution(const char *clock)
{
	return ks_clock_get_unit(clock) == KS_UNIT_JIFFIES ? 10'000'000 : 0;
}

/*
 * Excluded: local, perf and the cycle counters, which suspend or the migration
 * of a guest can reset; tai, which can be set; boot and uptime, which a 32-bit CPU can
 * read half updated.
 */
bool ks_clock_is_monotonic(const char *clock)
{
	static const char *const monotonic[] = { "mono", "mono_raw", "global", "counter", NULL };

	return g_strv_contains(monotonic, clock);
}

int ks_time_parse(const char *text, int64_t *value, bool *has_unit, struct ks_error *err)
{
	struct ks_decimal decimal;
	const char *unit = ks_decimal_parse(text, &decimal);

	if (!unit || decimal.has_exponent)
		return ks_fail(err, KS_TIME_SYNTAX_ERROR, text);
	unit += strspn(unit, " ");
	if (decimal.has_point && !*unit)
		return ks_fail(err, "'%s' needs a unit: ns, us, ms or s", text);
	if (has_unit)
		*has_unit = *unit;
	return ks_decimal_to_time(&decimal, unit, text, value, err);
}
