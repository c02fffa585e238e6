/* A timeline with its colours and legend, and the two formats that it is drawn in. */
#ifndef PLOT_PLOT_H
#define PLOT_PLOT_H

#include "timeline/timeline.h"

enum { COLOUR_COUNT = 8, NO_COLOUR = -1 };

struct plot {
	const struct ks_timeline *timeline;
	const struct ks_bins *bins;
	enum ks_unit unit;
	const struct ks_timeline_lane *coloured_tasks[COLOUR_COUNT]; /* NULL after the last */
	/* Of the shown lanes: */
	size_t cpu_count;
	int64_t max_event_count; /* in a column */
	int64_t max_frequency; /* in kHz */
	int64_t open_count, discarded_count, uncertain_count;
	bool has_uncoloured_tasks;
	bool has_gaps;
	bool has_kind[KS_BOX_KIND_COUNT];
};

/* The timeline must be finished, and outlive the result. Its tasks are reordered. */
struct plot plot_make(const struct ks_timeline *timeline);

/* An index into coloured_tasks, or NO_COLOUR. */
int plot_get_colour(const struct plot *plot, const struct ks_timeline_lane *task);

/* The task that gives a box of KS_BOX_RUN or KS_BOX_EVENTS its colour. */
static inline const struct ks_timeline_lane *plot_get_running_task(
	const struct ks_box_interval *interval)
{
	return interval->cause_task ?: interval->task;
}

/* The bins that a machine's recording covers, from first to before end. */
void plot_get_recorded_bins(const struct plot *plot, uint16_t machine, uint32_t *first,
			    uint32_t *end);

/* SVG lanes are at least SVG_BINS pixels wide. Text has TEXT_MARGIN columns for lane names. */
enum { SVG_BINS = 900, TEXT_MARGIN = 20 };

void draw_svg(const struct plot *plot);
void draw_text(const struct plot *plot);

#endif
