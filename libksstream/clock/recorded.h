/* Applying the clock corrections that trace-cmd stores in a recording. */
#ifndef KS_RECORDED_H
#define KS_RECORDED_H

#include <ksstream/header.h>

bool ks_recorded_is_identity(const struct ks_recorded *recorded);

/* Corrects *ts. False, with *ts unchanged, if the result overflows. */
bool ks_recorded_apply(const struct ks_recorded *recorded, uint16_t cpu, int64_t *ts);

/* floor(ts * mult / 2^shift), exactly, for a shift up to 63. */
static inline __int128 ks_scale(__int128 ts, uint64_t mult, uint32_t shift)
{
	return (ts * mult) >> shift;
}

/* Unlike ckd_add(), this leaves *ts unchanged if wide does not fit. */
static inline bool ks_narrow(__int128 wide, int64_t *ts)
{
	if (wide < INT64_MIN || wide > INT64_MAX)
		return false;
	*ts = (int64_t)wide;
	return true;
}

#endif
