/* The SVG's page: titles, the lanes with their names, the axis and the legend. */
#include "canvas.h"
#include "labels.h"

/* In pixels. */
enum {
	PADDING = 20,
	TITLE_BASELINE = 34,
	SUBTITLE_BASELINE = 56,
	TITLE_HEIGHT = 74,
	AXIS_HEIGHT = 26,
	HEADING_HEIGHT = 28,
	LOW_LANE_HEIGHT = 12,
	LANE_GAP = 8,
	LEGEND_LINE = 24,
	SUBLANE_GAP = 3,
	ARROW_HEAD = 7,
	TITLE_CHARACTER_WIDTH = 11,
};

constexpr double MIN_ARROW_DISTANCE = 12; /* from the start of the sleep that it ends */

enum { MAX_TALL_LANE_COUNT = 16 };

#define ELLIPSIS "\u2026"

static int get_lane_height(const struct plot *plot, const struct ks_timeline_lane *lane)
{
	if (!lane->is_task && plot->cpu_count > MAX_TALL_LANE_COUNT)
		return LOW_LANE_HEIGHT;
	return lane->title ? SUBLANE_HEIGHT : TALL_LANE_HEIGHT;
}

static bool has_subject(const struct plot *plot, const struct ks_timeline_lane *lane)
{
	const struct ks_box_interval *subject = &plot->timeline->subject;

	if (!subject->task || lane->machine != subject->task->machine)
		return false;
	return lane->is_task ? lane == subject->task : !lane->title && lane->id == subject->cpu;
}

static void put_lane(struct canvas *canvas, const struct ks_timeline_lane *lane, uint32_t first,
		     uint32_t end)
{
	const struct plot *plot = canvas->plot;
	g_autofree char *name =
		label_format_lane(lane, (LEFT_MARGIN - PADDING) / CHARACTER_WIDTH - 2, ELLIPSIS);
	int height = get_lane_height(plot, lane);
	int baseline = canvas->y + height / 2 + 4;
	enum ks_box_kind subject_kind = plot->timeline->subject.kind;
	bool is_bold = has_subject(plot, lane);
	g_autofree char *class = g_strconcat("end", is_bold ? " bold" : "",
					     lane->title ? " faint" : "",
					     height < SUBLANE_HEIGHT ? " low" : "", NULL);

	canvas_put(canvas, "<g>\n");
	canvas_put_text(canvas, class, LEFT_MARGIN - 10, baseline, name);
	canvas_put_rect(canvas, "lane", canvas_get_bin_x(canvas, first),
			canvas_get_bin_x(canvas, end), canvas->y, height, NULL);
	canvas_put_grid(canvas, height);
	svg_fill_lane(canvas, lane, height);
	if (lane->longest_wait.task) {
		g_autofree char *wait = label_format_duration(plot, &lane->longest_wait);

		canvas_put_text(canvas, subject_kind == lane->longest_wait.kind ? class : "end",
				LEFT_MARGIN + canvas->width + RIGHT_MARGIN - PADDING, baseline,
				wait);
	}
	canvas_put(canvas, "</g>\n");
	canvas->y += height + (height < SUBLANE_HEIGHT ? EVENT_STRIP_HEIGHT + 3 : LANE_GAP);
}

/* Marks the time of the subject across all lanes. */
static void put_band(struct canvas *canvas, int top)
{
	double left = canvas_get_x(canvas, canvas->plot->timeline->subject.start);
	double right = canvas_get_x(canvas, canvas->plot->timeline->subject.end);

	canvas_put(canvas, "<g pointer-events=\"none\">\n");
	canvas_put_rect(canvas, "band", left, right, top, canvas->y - top, NULL);
	canvas_put(canvas, "<path class=\"rim\" d=\"M%.1f %dV%dM%.1f %dV%d\"/>\n</g>\n", left, top,
		   canvas->y, right, top, canvas->y);
}

/* An arrow at ts, from the middle of the waker's lane to the edge of the sleeper's. */
static void put_arrow(struct canvas *canvas, int64_t ts, int waker_top, int sleeper_top)
{
	int direction = sleeper_top > waker_top ? 1 : -1;
	int tip = sleeper_top + (direction > 0 ? 0 : TALL_LANE_HEIGHT);
	double x = canvas_get_x(canvas, ts);

	canvas_put(canvas, "<path class=\"arrow\" d=\"M%.1f %dV%dh-3l3 %d 3 %dh-3\"/>\n", x,
		   waker_top + TALL_LANE_HEIGHT / 2, tip - direction * ARROW_HEAD,
		   direction * ARROW_HEAD, -direction * ARROW_HEAD);
}

/* Draws the wake-ups between the count lanes of a machine, whose upper edges are in tops. */
static void put_arrows(struct canvas *canvas, struct ks_timeline_lane *const *lanes,
		       const int *tops, size_t count)
{
	for (size_t l = 0; l < count; l++) {
		const struct ks_track *sleeps = &lanes[l]->tracks[KS_LAYER_SLEEPS];

		for (size_t b = 0; b < sleeps->box_count; b++) {
			const struct ks_box_interval *sleep = &sleeps->boxes[b].longest;
			size_t waker = 0;

			if (sleep->kind != KS_BOX_BLOCKED || sleep->end > canvas->plot->bins->max ||
			    canvas_get_x(canvas, sleep->end) - canvas_get_x(canvas, sleep->start) <
				    MIN_ARROW_DISTANCE)
				continue;
			while (waker < count && lanes[waker] != sleep->waker)
				waker++;
			if (waker < count)
				put_arrow(canvas, sleep->end, tops[waker], tops[l]);
		}
	}
}

static void put_task_heading(struct canvas *canvas, const struct ks_timeline_lane *lane)
{
	canvas->y += HEADING_HEIGHT - LANE_GAP;
	canvas_put_text(canvas, "faint low end", LEFT_MARGIN - 10, canvas->y - 5, "task and pid");
	if (lane->longest_wait.task)
		canvas_put_text(canvas, "faint low end",
				LEFT_MARGIN + canvas->width + RIGHT_MARGIN - PADDING, canvas->y - 5,
				"longest wait");
}

/* Draws one machine's lanes from index, and returns the index after them. */
static size_t put_machine(struct canvas *canvas, size_t index)
{
	const struct plot *plot = canvas->plot;
	struct ks_timeline_lane *const *lanes = plot->timeline->lanes;
	uint16_t machine = lanes[index]->machine;
	g_autofree char *heading = label_format_machine(plot, machine);
	g_autofree int *tops = g_new(int, plot->timeline->lane_count - index);
	size_t count = 0;
	bool in_tasks = false;
	uint32_t first;
	uint32_t end;
	int top;

	plot_get_recorded_bins(plot, machine, &first, &end);
	canvas->y += HEADING_HEIGHT;
	canvas_put_text(canvas, "bold", PADDING, canvas->y - 10, heading);
	top = canvas->y - LANE_GAP / 2;
	for (; index < plot->timeline->lane_count && lanes[index]->machine == machine; index++) {
		if (lanes[index]->is_task && !in_tasks)
			put_task_heading(canvas, lanes[index]);
		in_tasks = lanes[index]->is_task;
		if (lanes[index]->title && (in_tasks || lanes[index - 1]->title))
			canvas->y -= LANE_GAP - SUBLANE_GAP;
		tops[count++] = canvas->y;
		put_lane(canvas, lanes[index], first, end);
	}
	if (plot->timeline->subject.task)
		put_band(canvas, top);
	put_arrows(canvas, lanes + index - count, tops, count);
	return index;
}

static void put_axis(struct canvas *canvas)
{
	canvas_put_grid(canvas, 6);
	canvas_put(canvas, "<path class=\"grid\" d=\"M%d %d.5h%d\"/>\n", LEFT_MARGIN, canvas->y,
		   canvas->width);
	for (size_t t = 0; t < canvas->tick_count; t++)
		canvas_put_text(canvas, "faint middle", canvas_get_x(canvas, canvas->ticks[t].ts),
				canvas->y + 20, canvas->ticks[t].label);
	canvas_put_text(canvas, "faint", PADDING, canvas->y + 20,
			axis_get_unit_name(canvas->plot->unit));
	canvas->y += AXIS_HEIGHT;
}

static void put_legend_item(struct canvas *canvas, int *x, const char *class, const char *text)
{
	int width = 20 + CHARACTER_WIDTH * (int)text_columns(text) + 24;

	if (*x + width > LEFT_MARGIN + canvas->width + RIGHT_MARGIN) {
		*x = PADDING;
		canvas->y += LEGEND_LINE;
	}
	canvas_put_rect(canvas, class, *x, *x + 14, canvas->y - 11, 12, NULL);
	canvas_put_text(canvas, "key", *x + 20, canvas->y, text);
	*x += width;
}

static void put_legend(struct canvas *canvas)
{
	const struct plot *plot = canvas->plot;
	int x = PADDING;

	canvas->y += LEGEND_LINE;
	for (size_t c = 0; c < COLOUR_COUNT && plot->coloured_tasks[c]; c++) {
		g_autofree char *name = label_format_task(plot->coloured_tasks[c], 32, ELLIPSIS);

		put_legend_item(canvas, &x, styles[c].class, name);
	}
	canvas->y += x > PADDING ? LEGEND_LINE : 0;
	x = PADDING;
	if (plot->has_uncoloured_tasks)
		put_legend_item(canvas, &x, styles[COLOUR_COUNT].class, "pale: other tasks");
	for (size_t kind = 0; kind < KS_BOX_KIND_COUNT; kind++)
		if (box_kind_names[kind] && plot->has_kind[kind])
			put_legend_item(canvas, &x, styles[FIRST_KIND_STYLE + kind].class,
					box_kind_names[kind]);
	if (plot->has_gaps)
		put_legend_item(canvas, &x, "gap", "lost events");
	put_legend_item(canvas, &x, "e2", "events, under each CPU");
}

static void put_body(struct canvas *canvas)
{
	const struct plot *plot = canvas->plot;
	g_autofree char *subtitle = label_format_subtitle(plot);

	canvas_put_text(canvas, "faint", PADDING, SUBTITLE_BASELINE, subtitle);
	canvas->y = TITLE_HEIGHT;
	if (plot->timeline->lane_count > 2 * MAX_TALL_LANE_COUNT)
		put_axis(canvas);
	for (size_t l = 0; l < plot->timeline->lane_count;)
		l = put_machine(canvas, l);
	put_axis(canvas);
	put_legend(canvas);
}

void draw_svg(const struct plot *plot)
{
	g_autofree char *headline = label_format_headline(plot);
	struct canvas canvas;
	bool is_long;

	canvas_start(&canvas, plot, headline);
	canvas.y = TITLE_BASELINE;
	is_long = (int)text_columns(headline) * TITLE_CHARACTER_WIDTH >
		  LEFT_MARGIN + canvas.width + RIGHT_MARGIN - PADDING;
	canvas_put_text(&canvas, is_long ? "long-title" : "title", PADDING, canvas.y, headline);
	if (plot->timeline->lane_count)
		put_body(&canvas);
	canvas.y += PADDING;
	canvas_finish(&canvas);
}
