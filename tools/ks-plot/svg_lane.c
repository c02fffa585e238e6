#include <inttypes.h>
#include <math.h>

#include "canvas.h"
#include "labels.h"

constexpr int SHADE_COUNT = 4;
constexpr int MIN_WAIT_HEIGHT = 2; /* pixels */
constexpr int TOOLTIP_WIDTH = 9; /* the minimum size of a pointer target */
constexpr int NARROW_INTERRUPT_DIVISOR = 4; /* of the lane's height */

/* Of the lane's height, so that a run's colour is recognisable. */
#define MIN_RUN_FRACTION 0.25

/* One bin of a row of bars. */
struct bar {
	int style; /* an index into the row's classes */
	int top;
	int height; /* 0 for no bar */
};

/* All bars of one class are one path, and equal neighbours one shape in it. */
static void put_bars(struct canvas *canvas, const struct bar *bars, int style, const char *class)
{
	uint32_t count = canvas->plot->bins->count;
	bool is_started = false;

	for (uint32_t bin = 0, end = 1; bin < count; bin = end++) {
		const struct bar *bar = &bars[bin];

		if (!bar->height || bar->style != style)
			continue;
		while (end < count && !memcmp(bar, &bars[end], sizeof(*bar)))
			end++;
		if (!is_started)
			canvas_put(canvas, "<path class=\"%s\" d=\"", class);
		is_started = true;
		canvas_put(canvas, "M%d %dv%dH%dv-%dz", canvas_get_bin_x(canvas, bin), bar->top,
			   bar->height, canvas_get_bin_x(canvas, end), bar->height);
	}
	if (is_started)
		canvas_put(canvas, "\"/>\n");
}

/* A bar's height shows its bin's coverage. Those of runs start at the bottom, others at the top. */
static void put_small_boxes(struct canvas *canvas, const struct ks_track *track, int height)
{
	const struct ks_bins *bins = canvas->plot->bins;
	g_autofree struct ks_bin_coverage *coverages = ks_track_get_coverage(track, bins);
	g_autofree struct bar *bars = g_new0(struct bar, bins->count);

	for (uint32_t bin = 0; bin < bins->count; bin++) {
		const struct ks_box_interval *top = coverages[bin].top_small;
		struct bar *bar = &bars[bin];
		double min_height;

		if (!top)
			continue;
		min_height = top->kind == KS_BOX_RUN ? MIN_RUN_FRACTION * height : MIN_WAIT_HEIGHT;
		/* Otherwise the timer's tick would draw a line along every CPU. */
		if (top->kind == KS_BOX_INTERRUPT)
			min_height = 0;
		bar->style = get_style(canvas->plot, top);
		bar->height =
			(int)lround(min_height + (height - min_height) * coverages[bin].fraction);
		bar->top = canvas->y + (top->kind == KS_BOX_RUN ? height - bar->height : 0);
	}
	for (int s = 0; s < STYLE_COUNT; s++)
		put_bars(canvas, bars, s, styles[s].class);
}

/* Neighbouring small boxes share a tooltip. */
static void put_small_tooltips(struct canvas *canvas, const struct ks_timeline_lane *lane,
			       const struct ks_track *track, int height)
{
	for (size_t b = 0; b < track->box_count;) {
		struct ks_box group = track->boxes[b++];
		double left = canvas_get_x(canvas, group.start);
		g_autofree char *tooltip = NULL;

		if (!group.is_small)
			continue;
		while (b < track->box_count && track->boxes[b].is_small &&
		       canvas_get_x(canvas, track->boxes[b].start) < left + TOOLTIP_WIDTH)
			ks_box_merge(&group, &track->boxes[b++]);
		tooltip = label_format_tooltip(canvas->plot, lane, &group);
		canvas_put_rect(canvas, "tip", left - 2, canvas_get_x(canvas, group.end) + 2,
				canvas->y, height, tooltip);
	}
}

/* True if an interrupt of the lane's full height lies between left and right. */
static bool has_wide_interrupt(const struct canvas *canvas, const struct ks_timeline_lane *lane,
			       double left, double right)
{
	const struct ks_track *track = &lane->tracks[KS_LAYER_INTERVALS];

	for (size_t b = 0; b < track->box_count; b++) {
		double start = canvas_get_x(canvas, track->boxes[b].start);
		double end = canvas_get_x(canvas, track->boxes[b].end);

		if (track->boxes[b].longest.kind == KS_BOX_INTERRUPT &&
		    end - start >= TOOLTIP_WIDTH && start < right && end > left)
			return true;
	}
	return false;
}

static void put_label(struct canvas *canvas, const struct ks_timeline_lane *lane,
		      const struct ks_box *box, int height)
{
	double left = canvas_get_x(canvas, box->start);
	double right = canvas_get_x(canvas, box->end);
	double middle = (left + right) / 2;
	g_autofree char *label = nullptr;
	double half_width;

	if (height >= SUBLANE_HEIGHT && right - left >= 2 * CHARACTER_WIDTH)
		label = label_format_box(canvas->plot, lane, &box->longest,
					 (size_t)((right - left - 2) / CHARACTER_WIDTH), false);
	if (!label)
		return;
	half_width = (double)text_columns(label) * CHARACTER_WIDTH / 2;
	if (box->longest.kind != KS_BOX_RUN ||
	    !has_wide_interrupt(canvas, lane, middle - half_width, middle + half_width))
		canvas_put_text(canvas,
				styles[get_style(canvas->plot, &box->longest)].is_dark ?
					"inside middle light" :
					"inside middle",
				middle, canvas->y + height / 2 + 4, label);
}

static void put_large_boxes(struct canvas *canvas, const struct ks_timeline_lane *lane,
			    const struct ks_track *track, int height)
{
	for (size_t b = 0; b < track->box_count; b++) {
		const struct ks_box *box = &track->boxes[b];
		enum ks_box_kind kind = box->longest.kind;
		double left = canvas_get_x(canvas, box->start);
		double right = canvas_get_x(canvas, box->end);
		g_autofree char *tooltip = nullptr;

		if (box->is_small)
			continue;
		tooltip = label_format_tooltip(canvas->plot, lane, box);
		/* A narrow interrupt leaves the label of the run below it legible. */
		canvas_put_rect(canvas,
				kind == KS_BOX_FREQUENCY ?
					"tip" :
					styles[get_style(canvas->plot, &box->longest)].class,
				left, right, canvas->y,
				kind == KS_BOX_INTERRUPT && right - left < TOOLTIP_WIDTH ?
					height / NARROW_INTERRUPT_DIVISOR :
					height,
				tooltip);
		put_label(canvas, lane, box, height);
	}
}

/* A band whose height is proportional to the frequency that fills the most of each bin. */
static void put_frequency_band(struct canvas *canvas, const struct ks_track *track, int height)
{
	const struct plot *plot = canvas->plot;
	g_autofree struct ks_bin_coverage *coverages = ks_track_get_coverage(track, plot->bins);
	g_autofree struct bar *bars = g_new0(struct bar, plot->bins->count);

	for (uint32_t bin = 0; bin < plot->bins->count; bin++)
		if (coverages[bin].top) {
			bars[bin].height = (int)MAX(coverages[bin].top->frequency * height /
							    MAX(plot->max_frequency, 1),
						    1);
			bars[bin].top = canvas->y + height - bars[bin].height;
		}
	put_bars(canvas, bars, 0, "frequency");
}

static void put_tracks(struct canvas *canvas, const struct ks_timeline_lane *lane, int height)
{
	const struct ks_track *intervals = &lane->tracks[KS_LAYER_INTERVALS];
	enum ks_box_kind kind = intervals->box_count ? intervals->boxes->longest.kind : KS_BOX_RUN;

	for (size_t layer = 0; layer < KS_LAYER_COUNT; layer++) {
		const struct ks_track *track = &lane->tracks[layer];

		if (track == intervals && kind == KS_BOX_FREQUENCY)
			put_frequency_band(canvas, track, height);
		else if (track->box_count && (track != intervals || kind != KS_BOX_INTERRUPT))
			put_small_boxes(canvas, track, height);
	}
	put_small_tooltips(canvas, lane, &lane->tracks[KS_LAYER_RUNS], height);
	for (size_t layer = 0; layer < KS_LAYER_COUNT; layer++)
		if (layer != KS_LAYER_RUNS)
			put_small_tooltips(canvas, lane, &lane->tracks[layer],
					   lane->title ? height : height / 2);
	for (size_t layer = 0; layer < KS_LAYER_COUNT; layer++)
		put_large_boxes(canvas, lane, &lane->tracks[layer], height);
	/* Interrupts lie on top of the runs that they interrupt. */
	if (kind == KS_BOX_INTERRUPT)
		put_small_boxes(canvas, intervals, height / NARROW_INTERRUPT_DIVISOR);
}

/* The shade is proportional to the logarithm of the event count. */
static void put_events(struct canvas *canvas, const struct ks_timeline_column *columns, int y)
{
	static const char *const shades[SHADE_COUNT] = { "e0", "e1", "e2", "e3" };
	g_autofree struct bar *bars = g_new0(struct bar, canvas->plot->bins->count);
	double scale = SHADE_COUNT / log((double)canvas->plot->max_event_count + 2);

	for (uint32_t bin = 0; bin < canvas->plot->bins->count; bin++)
		if (columns[bin].event_count)
			bars[bin] =
				(struct bar){ (int)(scale * log((double)columns[bin].event_count)),
					      y, EVENT_STRIP_HEIGHT };
	for (int d = 0; d < SHADE_COUNT; d++)
		put_bars(canvas, bars, d, shades[d]);
}

static void put_gaps(struct canvas *canvas, const struct ks_timeline_column *columns, int height)
{
	uint32_t count = canvas->plot->bins->count;

	for (uint32_t bin = 0; bin < count; bin++) {
		g_autofree char *tooltip = NULL;
		uint32_t first = bin;
		int64_t lost = 0;

		for (; bin < count && columns[bin].has_gap; bin++)
			lost += MIN(columns[bin].lost_count, INT64_MAX - lost);
		if (bin == first)
			continue;
		tooltip = lost ? g_strdup_printf("Gap: at least %" PRId64 " events were lost",
						 lost) :
				 g_strdup("Gap: events were lost");
		canvas_put_rect(canvas, "gap", canvas_get_bin_x(canvas, first),
				canvas_get_bin_x(canvas, bin), canvas->y, height, tooltip);
	}
}

void svg_fill_lane(struct canvas *canvas, const struct ks_timeline_lane *lane, int height)
{
	put_tracks(canvas, lane, height);
	if (lane->columns) {
		put_events(canvas, lane->columns, canvas->y + height + 1);
		put_gaps(canvas, lane->columns, height);
	}
}
