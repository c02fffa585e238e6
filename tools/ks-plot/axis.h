/* The round times that label the time axis. */
#ifndef PLOT_AXIS_H
#define PLOT_AXIS_H

#include "cli/text.h"
#include "histo/bins.h"

struct tick {
	int64_t ts;
	char label[TEXT_NUMBER_SIZE];
};

/* As many ticks as fit an axis of that width in characters. g_free() them. */
struct tick *axis_make_ticks(const struct ks_bins *bins, enum ks_unit unit, unsigned int characters,
			     size_t *count);

/* "seconds", or the name of another unit. */
const char *axis_get_unit_name(enum ks_unit unit);

#endif
