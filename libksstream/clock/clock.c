#include <stdckdint.h>

#include "stream/vectors.h"
#include "table.h"

enum { NS_PER_SECOND = 1000000000, MILLION = 1000000, MAX_SHIFT = 63 };

int ks_clock_check(const struct ks_clock *clock, struct ks_error *err)
{
	struct ks_ratio rate = clock->rate;

	if (clock->kind == KS_CLOCK_TSC && clock->shift > MAX_SHIFT)
		return ks_fail(err, "the shift is %u; the limit is %d", clock->shift, MAX_SHIFT);
	if (clock->kind == KS_CLOCK_HZ && (rate.num <= 0 || rate.den <= 0))
		return ks_fail(err, "a frequency must be above 0");
	if (clock->kind == KS_CLOCK_DRIFT &&
	    (rate.den <= 0 || rate.num <= (__int128)rate.den * -MILLION))
		return ks_fail(err, "from -%d ppm down, time stops or runs backwards", MILLION);
	return 0;
}

static unsigned __int128 get_magnitude(__int128 value)
{
	return (unsigned __int128)(value < 0 ? -value : value);
}

/*
 * Stores base + floor(a * b / divisor) if that fits 64 bits. A product of two
 * 65-bit differences needs all 128 bits, so its sign is computed separately.
 */
static inline bool add_quotient(__int128 base, __int128 a, __int128 b, __int128 divisor,
				int64_t *ts)
{
	bool negative = (a < 0) != (b < 0);
	unsigned __int128 product;
	unsigned __int128 quotient;

	if (ckd_mul(&product, get_magnitude(a), get_magnitude(b)))
		return false;
	quotient = product / (unsigned __int128)divisor;
	if (quotient >> 100)
		return false;
	if (!negative)
		return ks_narrow(base + (__int128)quotient, ts);
	quotient += quotient * (unsigned __int128)divisor != product;
	return ks_narrow(base - (__int128)quotient, ts);
}

static bool apply_table(const struct ks_table *table, uint16_t cpu, int64_t *ts)
{
	bool is_single;
	const struct ks_table_row *row = ks_table_find_segment(table, cpu, *ts, &is_single);

	if (!row)
		return true;
	if (is_single)
		return ks_narrow((__int128)*ts + row->offset, ts);
	return add_quotient((__int128)*ts + row->offset, (__int128)*ts - row->ts,
			    (__int128)row[1].offset - row->offset, (__int128)row[1].ts - row->ts,
			    ts);
}

ALWAYS_INLINE bool apply_kind(enum ks_clock_kind kind, const struct ks_clock *clock, uint16_t cpu,
			      int64_t *ts)
{
	int64_t result = *ts;

	switch (kind) {
	case KS_CLOCK_OFFSET:
		return ks_narrow((__int128)*ts + clock->offset, ts);
	case KS_CLOCK_TSC:
		return ks_narrow(
			ks_scale(*ts, clock->mult, clock->shift & MAX_SHIFT) + clock->offset, ts);
	case KS_CLOCK_HZ:
		return add_quotient(0, *ts, (__int128)clock->rate.den * NS_PER_SECOND,
				    clock->rate.num, ts);
	case KS_CLOCK_DRIFT:
		return add_quotient(*ts, (__int128)*ts - clock->anchor, clock->rate.num,
				    (__int128)clock->rate.den * MILLION, ts);
	case KS_CLOCK_TABLE:
		return apply_table(clock->table, cpu, ts);
	case KS_CLOCK_RECORDED:
		return ks_recorded_apply(clock->recorded, cpu, ts);
	default:
		return clock->callback(clock->context, cpu, &result) && ks_narrow(result, ts);
	}
}

bool ks_clock_apply(const struct ks_clock *clock, uint16_t cpu, int64_t *ts)
{
	return apply_kind(clock->kind, clock, cpu, ts);
}

/* False, with ts unchanged, if a result would overflow. ts is ascending. */
TARGET_CLONES static bool add_offset(int64_t *ts, size_t count, int64_t offset)
{
	int64_t result;

	if (!count || ckd_add(&result, ts[0], offset) || ckd_add(&result, ts[count - 1], offset))
		return false;
	for (size_t i = 0; i < count; i++)
		ts[i] += offset;
	return true;
}

size_t ks_clock_apply_all(const struct ks_clock *clock, const uint16_t *cpus, int64_t *ts,
			  size_t count)
{
	/* Stores to ts cannot change a copy, so its members stay in registers. */
	const struct ks_clock copy = *clock;
	size_t i = 0;

	if (copy.kind == KS_CLOCK_OFFSET && add_offset(ts, count, copy.offset))
		return count;
	if (copy.kind == KS_CLOCK_TSC)
		while (i < count && apply_kind(KS_CLOCK_TSC, &copy, 0, &ts[i]))
			i++;
	else
		while (i < count && ks_clock_apply(clock, cpus[i], &ts[i]))
			i++;
	return i;
}

bool ks_clock_is_shift(const struct ks_clock *clock)
{
	switch (clock->kind) {
	case KS_CLOCK_OFFSET:
		return true;
	case KS_CLOCK_TSC:
		return clock->mult == UINT64_C(1) << clock->shift;
	case KS_CLOCK_HZ:
		return clock->rate.num == (__int128)clock->rate.den * NS_PER_SECOND;
	case KS_CLOCK_DRIFT:
		return !clock->rate.num;
	case KS_CLOCK_TABLE:
		return ks_table_is_constant(clock->table);
	case KS_CLOCK_RECORDED:
		return !clock->recorded->n_shift && !clock->recorded->tsc_mult;
	default:
		return false;
	}
}

bool ks_clock_preserves_order(const struct ks_clock *clock)
{
	if (clock->kind == KS_CLOCK_TABLE)
		return clock->table->highest_cpu == KS_ANY_CPU;
	if (clock->kind == KS_CLOCK_RECORDED)
		return !clock->recorded->n_shift;
	return clock->kind != KS_CLOCK_CALLBACK;
}
