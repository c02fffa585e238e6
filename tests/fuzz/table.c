/* The offset table parser. An accepted table must be a non-decreasing map. */
#include <glib.h>

#include "clock/offset_csv.h"
#include "memory_file.h"

static void check_monotonic(const struct ks_clock *clock, uint16_t cpu)
{
	int64_t highest = INT64_MIN;

	for (int step = -63; step <= 63; step++) {
		int64_t ts = step < 0 ? -(INT64_MAX >> (63 + step)) : INT64_MAX >> (63 - step);

		if (!ks_clock_apply(clock, cpu, &ts))
			continue;
		if (ts < highest)
			abort();
		highest = ts;
	}
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct ks_error err;
	struct ks_step step;

	if (ks_offset_csv_parse((const char *)data, size, &step, &err))
		return 0;
	for (uint16_t cpu = 0; cpu < 3; cpu++)
		check_monotonic(&step.clock, cpu);
	ks_table_free((struct ks_table *)step.clock.table);
	return 0;
}
