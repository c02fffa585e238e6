/* The filled model as a report. */
#ifndef HISTO_ROWS_H
#define HISTO_ROWS_H

#include "histo/histo.h"
#include "histo/runnable.h"

struct model {
	struct ks_events *events;
	struct ks_histo *histo;
	struct ks_runnable *runnable; /* NULL unless it is asked for */
	struct ks_bins bins;
	enum ks_by by;
	bool has_range; /* false for an empty trace, unless the user gave one */
};

void print_rows(const struct model *model);

#endif
