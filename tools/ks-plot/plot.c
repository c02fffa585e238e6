#include "cli/unit.h"

#include "plot.h"

/* The number of colours that selected tasks get before the busiest tasks get any. */
enum { SELECTED_COLOUR_COUNT = COLOUR_COUNT / 2 };

static_assert(COLOUR_COUNT <= KS_BUSIEST_TASK_COUNT);

int plot_get_colour(const struct plot *plot, const struct ks_timeline_lane *task)
{
	for (int colour = 0; colour < COLOUR_COUNT; colour++)
		if (plot->coloured_tasks[colour] == task)
			return colour;
	return NO_COLOUR;
}

static void assign_colour(struct plot *plot, const struct ks_timeline_lane *task, int limit)
{
	int colour = plot_get_colour(plot, nullptr);

	if (task->id && colour != NO_COLOUR && colour < limit &&
	    plot_get_colour(plot, task) == NO_COLOUR)
		plot->coloured_tasks[colour] = task;
}

static void assign_colours(struct plot *plot)
{
	const struct ks_timeline *timeline = plot->timeline;

	if (timeline->main_cause.cause_task)
		assign_colour(plot, timeline->main_cause.cause_task, COLOUR_COUNT);
	if (timeline->subject.task)
		assign_colour(plot, timeline->subject.task, COLOUR_COUNT);
	for (size_t l = 0; l < timeline->lane_count; l++)
		if (timeline->lanes[l]->chain_position)
			assign_colour(plot, timeline->lanes[l], COLOUR_COUNT);
	for (size_t l = 0; l < timeline->lane_count; l++)
		if (timeline->lanes[l]->is_selected)
			assign_colour(plot, timeline->lanes[l], SELECTED_COLOUR_COUNT);
	g_ptr_array_sort(timeline->tasks, ks_timeline_compare_busy_times);
	for (guint t = 0; t < timeline->tasks->len; t++)
		if (((struct ks_timeline_lane *)timeline->tasks->pdata[t])->busy_time)
			assign_colour(plot, timeline->tasks->pdata[t], COLOUR_COUNT);
}

static void scan_track(struct plot *plot, const struct ks_track *track)
{
	for (size_t b = 0; b < track->box_count; b++) {
		const struct ks_box_interval *interval = &track->boxes[b].longest;

		plot->has_kind[interval->kind] = true;
		if (interval->kind == KS_BOX_RUN || interval->kind == KS_BOX_EVENTS)
			plot->has_uncoloured_tasks |=
				plot_get_colour(plot, plot_get_running_task(interval)) == NO_COLOUR;
		if (interval->kind == KS_BOX_FREQUENCY)
			plot->max_frequency = MAX(plot->max_frequency, interval->frequency);
	}
}

struct plot plot_make(const struct ks_timeline *timeline)
{
	struct plot plot = { .timeline = timeline,
			     .bins = &timeline->bins,
			     .unit = cli_unit(timeline->header) };

	assign_colours(&plot);
	for (size_t l = 0; l < timeline->lane_count; l++) {
		const struct ks_timeline_lane *lane = timeline->lanes[l];

		for (size_t layer = 0; layer < KS_LAYER_COUNT; layer++)
			scan_track(&plot, &lane->tracks[layer]);
		for (uint32_t bin = 0; lane->columns && bin < plot.bins->count; bin++) {
			plot.has_gaps |= lane->columns[bin].has_gap;
			plot.max_event_count = MAX(plot.max_event_count,
						   lane->columns[bin].event_count);
		}
		plot.cpu_count += !lane->is_task && !lane->title;
		plot.open_count += lane->open_count;
		plot.discarded_count += lane->discarded_count;
		plot.uncertain_count += lane->uncertain_count;
	}
	return plot;
}

void plot_get_recorded_bins(const struct plot *plot, uint16_t machine, uint32_t *first,
			    uint32_t *end)
{
	const struct ks_bins *bins = plot->bins;
	struct ks_time_range range = ks_time_range_intersection(
		ks_machine_get_time_range(plot->timeline->header, machine),
		(struct ks_time_range){ bins->min, bins->max });

	*first = ks_time_range_is_empty(range) ? 0 : ks_bins_get_slot(bins, range.first) - 1;
	*end = ks_time_range_is_empty(range) ? 0 : ks_bins_get_slot(bins, range.last);
}
