#include <ksstream/header.h>

#include "axis.h"

enum { LABEL_GAP = 4, NS_PER_S = 1000000000 };

/* Writes ts without the decimals that are zero in every multiple of step. */
static size_t write_label(char *label, int64_t ts, int64_t step, enum ks_unit unit)
{
	char *end = text_time(label, ts, unit);

	for (int64_t power = 10; unit == KS_UNIT_NS && power <= NS_PER_S && step % power == 0;
	     power *= 10)
		end--;
	end -= end[-1] == '.';
	*end = '\0';
	return (size_t)(end - label);
}

static bool labels_fit(const struct ks_bins *bins, int64_t step, enum ks_unit unit,
		       unsigned int characters)
{
	char label[TEXT_NUMBER_SIZE];
	size_t first = write_label(label, bins->min, step, unit);
	size_t last = write_label(label, bins->max, step, unit);

	return (__int128)step * characters >=
	       (__int128)(bins->max - bins->min) * (MAX(first, last) + LABEL_GAP);
}

/* 1, 2 or 5 times a power of ten. */
static int64_t choose_step(const struct ks_bins *bins, enum ks_unit unit, unsigned int characters)
{
	static const int64_t digits[] = { 1, 2, 5 };

	for (int64_t power = 1;; power *= 10) {
		for (size_t d = 0; d < G_N_ELEMENTS(digits); d++)
			if (labels_fit(bins, digits[d] * power, unit, characters))
				return digits[d] * power;
		if (power > INT64_MAX / 10)
			return 5 * power;
	}
}

struct tick *axis_make_ticks(const struct ks_bins *bins, enum ks_unit unit, unsigned int characters,
			     size_t *count)
{
	int64_t step = choose_step(bins, unit, characters);
	__int128 ts = bins->min / step * step;
	struct tick *ticks = NULL;

	*count = 0;
	for (ts += ts < bins->min ? step : 0; ts <= bins->max; ts += step) {
		struct tick *tick = KS_APPEND(ticks, *count);

		tick->ts = (int64_t)ts;
		write_label(tick->label, tick->ts, step, unit);
	}
	return ticks;
}

const char *axis_get_unit_name(enum ks_unit unit)
{
	return unit == KS_UNIT_NS ? "seconds" : ks_unit_names[unit];
}
