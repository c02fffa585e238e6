/* The options that choose a time range and its bins, with CLI_SELECT_WINDOW. Any failure is fatal.
 */
#ifndef CLI_RANGE_H
#define CLI_RANGE_H

#include <ksstream/reader.h>

#include "histo/bins.h"
#include "selector.h"

enum cli_range_option {
	CLI_RANGE_BINS,
	CLI_RANGE_ZOOM_IN,
	CLI_RANGE_ZOOM_OUT,
	CLI_RANGE_SHIFT,
	CLI_RANGE_JUMP,
	CLI_RANGE_OPTIONS
};

/* The first CLI_RANGE_OPTIONS elements of a program's options. */
#define CLI_RANGE_OPTION_LIST(bins_help) \
	[CLI_RANGE_BINS] = { "bins", "N", bins_help }, \
	[CLI_RANGE_ZOOM_IN] = { "zoom-in", "R[@BIN]", \
				"cut the fraction R off the range, keeping BIN\n" \
				"fixed; moves apply in the order given" }, \
	[CLI_RANGE_ZOOM_OUT] = { "zoom-out", "R[@BIN]", "add the fraction R to the range" }, \
	[CLI_RANGE_SHIFT] = { "shift", "N", "move the range by N bins, back if negative" }, \
	[CLI_RANGE_JUMP] = { "jump", "TIME", "centre the range on TIME, unless TIME is in it" }

/* Zero-initialise it. */
struct cli_range {
	uint32_t bins; /* 0 if not given */
	struct cli_move *moves;
	size_t move_count;
};

void cli_range_parse_option(struct cli_range *range, enum cli_range_option option,
			    const char *argument);

/*
 * Calls cli_resolve_selector(), moves the selector's window to *bins, applies the moves and
 * frees them. False if neither the input nor an option has a time; *bins is valid even then.
 */
bool cli_range_resolve(struct cli_range *range, uint32_t default_bins, struct ks_reader *reader,
		       struct ks_bins *bins);

/* "--from 15.400000000s --to 15.500000000s", to be freed with g_free(). */
char *cli_range_format_options(struct ks_time_range range, enum ks_unit unit);

#endif
