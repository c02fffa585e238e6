#include <stdckdint.h>

#include "recorded.h"
#include "stream/search.h"

bool ks_recorded_is_identity(const struct ks_recorded *recorded)
{
	return !recorded->n_shift && !recorded->tsc_mult && !recorded->offset && !recorded->date;
}

static bool apply_shift(const struct ks_shift_cpu *table, bool interpolate, int64_t *ts)
{
	bool interpolates = interpolate && table->n_samples > 1;
	const struct ks_shift_sample *sample = &table->samples[KS_PARTITION_POINT(
		i, table->n_samples - interpolates - 1, table->samples[i + 1].time <= *ts)];
	__int128 offset = sample->offset;

	if (interpolates) {
		__int128 run = (__int128)sample[1].time - sample->time;
		__int128 rise = (__int128)sample[1].offset - sample->offset;
		__int128 product;

		/* Division truncates, so negative slopes are 1 too high, as in trace-cmd. */
		if (ckd_mul(&product, (__int128)*ts - sample->time, rise) ||
		    ckd_add(&product, product, run / 2) || ckd_add(&offset, offset, product / run))
			return false;
	}
	return !ckd_add(ts, ks_scale(*ts, sample->scaling, sample->fraction), offset);
}

bool ks_recorded_apply(const struct ks_recorded *recorded, uint16_t cpu, int64_t *ts)
{
	int64_t shifted = *ts;
	__int128 wide;

	if (cpu < recorded->n_shift && recorded->shift[cpu].n_samples &&
	    !apply_shift(&recorded->shift[cpu], recorded->interpolate, &shifted))
		return false;
	wide = recorded->tsc_mult ? ks_scale(shifted, recorded->tsc_mult, recorded->tsc_shift) :
				    shifted;
	return ks_narrow(wide + recorded->offset + recorded->date, ts);
}
