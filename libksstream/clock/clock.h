/* Applying a map from one clock to another, exactly for every timestamp. */
#ifndef KS_CLOCK_H
#define KS_CLOCK_H

#include <ksstream/calibration.h>

#include "recorded.h"

/* Fails if the parameters are invalid or the map decreases. The calls below need a valid clock. */
[[nodiscard]] int ks_clock_check(const struct ks_clock *clock, struct ks_error *err);

/* Maps *ts. False, with *ts unchanged, if the result overflows or the callback has none. */
bool ks_clock_apply(const struct ks_clock *clock, uint16_t cpu, int64_t *ts);

/* Maps count ascending timestamps. Returns count, or the index of the first failure, which is
 * unchanged. */
size_t ks_clock_apply_all(const struct ks_clock *clock, const uint16_t *cpus, int64_t *ts,
			  size_t count);

/* True if it adds one constant on every CPU, which preserves durations. */
bool ks_clock_is_shift(const struct ks_clock *clock);

/* True if it is the same on every CPU and non-decreasing. */
bool ks_clock_preserves_order(const struct ks_clock *clock);

#endif
