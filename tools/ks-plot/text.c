#include <stdlib.h>

#include "cli/blocks.h"
#include "cli/output.h"

#include "axis.h"
#include "labels.h"

constexpr int LOWEST_BLOCK = 0x2581;
constexpr int BLOCK_COUNT = 8;
constexpr int MIDDLE_DOT = 0xb7;

/* In the terminal's 256 colours, near those of the SVG but visible on black too. */
enum { PLAIN = 0, GREY = 246, FAINT = 242, BLACK = 16, GAP_COLOUR = 197 };
static const uint8_t task_colours[COLOUR_COUNT] = { 32, 36, 214, 117, 175, 99, 142, 125 };

static const struct {
	char glyph;
	uint8_t colour;
	bool is_inverse;
} kind_styles[KS_BOX_KIND_COUNT] = {
	[KS_BOX_WAKEUP] = { '=', 202, true },	  [KS_BOX_PREEMPT] = { '~', 141, true },
	[KS_BOX_OPEN] = { '>', 220, true },	  [KS_BOX_DISCARDED] = { '?', GREY, false },
	[KS_BOX_THROTTLED] = { '%', 180, true },  [KS_BOX_LATE_TIMER] = { '<', 211, true },
	[KS_BOX_BLOCKED] = { '-', 167, false },	  [KS_BOX_SLEEP] = { '_', GREY, false },
	[KS_BOX_INTERRUPT] = { '!', 196, true },  [KS_BOX_HYPERVISOR] = { '@', 110, true },
	[KS_BOX_IDLE] = { ':', GREY, false },	  [KS_BOX_SPAN] = { '*', 72, true },
	[KS_BOX_FREQUENCY] = { '9', 67, false },  [KS_BOX_OTHER] = { '*', 72, true },
	[KS_BOX_UNKNOWN] = { '\\', GREY, false },
};

#define GAP_GLYPH '/'
#define SHORT_WAIT_GLYPH '|'

struct glyph {
	gunichar character;
	uint8_t colour;
	bool is_inverse;
	const struct ks_box_interval *source; /* which fills the bin; else NULL */
};

struct screen {
	const struct plot *plot;
	bool has_colour;
	bool has_blocks; /* else a letter identifies the task */
	bool has_kind[KS_BOX_KIND_COUNT]; /* of the glyphs so far */
	size_t x; /* in a line of the legend */
};

static void put_glyphs(const struct screen *screen, const struct glyph *glyphs, size_t count)
{
	struct glyph current = { 0 };

	for (const struct glyph *glyph = glyphs; glyph < glyphs + count; glyph++) {
		char *to;

		if (screen->has_colour &&
		    (glyph->colour != current.colour || glyph->is_inverse != current.is_inverse)) {
			current = *glyph;
			if (current.is_inverse)
				cli_printf("\033[0;38;5;%d;48;5;%dm", BLACK, current.colour);
			else if (current.colour == PLAIN)
				cli_printf("\033[0m");
			else
				cli_printf("\033[0;38;5;%dm", current.colour);
		}
		to = cli_reserve(6);
		cli_advance(to + g_unichar_to_utf8(glyph->character, to));
	}
	if (current.colour != PLAIN)
		cli_printf("\033[0m");
}

static struct glyph make_task_glyph(const struct screen *screen, int colour, double busy)
{
	struct glyph glyph = { .colour = colour == NO_COLOUR ? GREY : task_colours[colour] };

	if (screen->has_blocks)
		glyph.character = LOWEST_BLOCK + (gunichar)MIN(busy * BLOCK_COUNT, BLOCK_COUNT - 1);
	else if (colour == NO_COLOUR)
		glyph.character = busy >= 0.5 ? '#' : '+';
	else
		glyph.character = (gunichar)((busy >= 0.5 ? 'A' : 'a') + colour);
	return glyph;
}

static struct glyph make_kind_glyph(enum ks_box_kind kind, double fraction)
{
	if (fraction < 0.5 && kind != KS_BOX_UNKNOWN)
		return (struct glyph){ SHORT_WAIT_GLYPH, .colour = kind_styles[kind].colour };
	return (struct glyph){ (gunichar)kind_styles[kind].glyph, kind_styles[kind].colour,
			       .is_inverse = kind_styles[kind].is_inverse };
}

/* A block or a digit, in proportion to the highest frequency in the picture. */
static struct glyph make_frequency_glyph(const struct screen *screen, int64_t frequency)
{
	int64_t max_frequency = MAX(screen->plot->max_frequency, 1);
	int64_t level_count = screen->has_blocks ? BLOCK_COUNT : 9;
	int64_t level = MAX((frequency * level_count + max_frequency / 2) / max_frequency, 1) - 1;

	return (struct glyph){ (gunichar)((screen->has_blocks ? LOWEST_BLOCK : '1') + level),
			       .colour = kind_styles[KS_BOX_FREQUENCY].colour };
}

static struct glyph make_box_glyph(const struct screen *screen,
				   const struct ks_bin_coverage *coverage)
{
	const struct ks_box_interval *interval = coverage->top;
	struct glyph glyph;

	if (interval->kind == KS_BOX_FREQUENCY)
		glyph = make_frequency_glyph(screen, interval->frequency);
	else if (box_kind_names[interval->kind])
		glyph = make_kind_glyph(interval->kind, interval->kind == KS_BOX_DISCARDED ?
								1 :
								coverage->fraction);
	else
		glyph = make_task_glyph(
			screen, plot_get_colour(screen->plot, plot_get_running_task(interval)),
			coverage->fraction);
	if (interval != coverage->top_small && coverage->top_fraction >= 0.5)
		glyph.source = interval;
	return glyph;
}

/* Writes an ASCII label into the middle of the count glyphs that one interval fills, if it fits. */
static void put_label(const struct screen *screen, const struct ks_timeline_lane *lane,
		      struct glyph *glyphs, size_t count)
{
	const struct ks_box_interval *interval = glyphs->source;
	bool is_run = !box_kind_names[interval->kind];
	/* A space remains on each side, except around a task's name. */
	size_t margin = is_run && !lane->title ? 0 : 2;
	g_autofree char *text = nullptr;
	g_autofree char *label = nullptr;
	size_t length;

	/* Without blocks, the letters of a name would be mistaken for tasks. */
	if (count <= margin || (is_run && !lane->title && !screen->has_blocks) ||
	    (interval->kind == KS_BOX_UNKNOWN && !lane->title))
		return;
	/* If possible, so does a glyph. */
	if (count > 2 * margin)
		text = label_format_box(screen->plot, lane, interval, count - 2 * margin, true);
	if (!text && !is_run)
		text = label_format_box(screen->plot, lane, interval, count - margin, true);
	if (!text || !g_str_is_ascii(text))
		return;
	label = strlen(text) + 2 <= count ? g_strconcat(" ", text, " ", NULL) : g_strdup(text);
	length = strlen(label);
	glyphs += (count - length) / 2;
	for (size_t i = 0; i < length; i++) {
		glyphs[i].character = (gunichar)label[i];
		glyphs[i].is_inverse |= is_run;
	}
}

static void put_labels(const struct screen *screen, const struct ks_timeline_lane *lane,
		       struct glyph *glyphs)
{
	uint32_t count = screen->plot->bins->count;

	for (uint32_t bin = 0, end = 1; bin < count; bin = end++) {
		while (end < count && glyphs[end].source == glyphs[bin].source)
			end++;
		if (glyphs[bin].source)
			put_label(screen, lane, glyphs + bin, end - bin);
	}
}

/* The middle of a task's longest wait is marked however short it is. 0 if there is none. */
static uint32_t get_longest_wait_slot(const struct ks_bins *bins,
				      const struct ks_timeline_lane *lane)
{
	const struct ks_box_interval *wait = &lane->longest_wait;

	return wait->task ? ks_bins_get_slot(bins,
					     wait->start + ks_box_interval_get_duration(wait) / 2) :
			    0;
}

/* The layer that a bin shows, or KS_LAYER_COUNT if all are empty there. */
static enum ks_layer choose_layer(const struct ks_timeline_lane *lane,
				  struct ks_bin_coverage *const *layers, uint32_t bin,
				  bool has_longest_wait)
{
	const struct ks_bin_coverage *intervals = &layers[KS_LAYER_INTERVALS][bin];
	const struct ks_bin_coverage *unknown = &layers[KS_LAYER_UNKNOWN][bin];
	const struct ks_bin_coverage *runs = &layers[KS_LAYER_RUNS][bin];
	double sleep_fraction = layers[KS_LAYER_SLEEPS][bin].fraction;

	if (layers[KS_LAYER_LATE_TIMERS][bin].fraction >= 0.5)
		return KS_LAYER_LATE_TIMERS;
	/* A run includes its interrupts. */
	if (intervals->top && (intervals->top->kind == KS_BOX_INTERRUPT ?
				       intervals->fraction >= 0.5 :
				       intervals->fraction >= runs->fraction || has_longest_wait))
		return KS_LAYER_INTERVALS;
	if (!lane->is_task && unknown->fraction > runs->fraction)
		return KS_LAYER_UNKNOWN;
	if (runs->top)
		return KS_LAYER_RUNS;
	if (unknown->top)
		return KS_LAYER_UNKNOWN;
	return sleep_fraction >= 0.5 ? KS_LAYER_SLEEPS : KS_LAYER_COUNT;
}

static void put_lane(struct screen *screen, const struct ks_timeline_lane *lane, uint32_t first,
		     uint32_t end)
{
	const struct ks_bins *bins = screen->plot->bins;
	g_autofree char *name = label_format_lane(lane, TEXT_MARGIN - 1, "~");
	struct ks_bin_coverage *layers[KS_LAYER_COUNT];
	struct glyph *glyphs = g_new(struct glyph, bins->count);
	uint32_t longest_wait_slot = get_longest_wait_slot(bins, lane);

	for (size_t layer = 0; layer < KS_LAYER_COUNT; layer++)
		layers[layer] = ks_track_get_coverage(&lane->tracks[layer], bins);
	for (uint32_t bin = 0; bin < bins->count; bin++) {
		enum ks_layer layer = choose_layer(lane, layers, bin, bin + 1 == longest_wait_slot);

		if (lane->columns && lane->columns[bin].has_gap)
			glyphs[bin] = (struct glyph){ GAP_GLYPH, .colour = GAP_COLOUR };
		else if (layer != KS_LAYER_COUNT)
			glyphs[bin] = make_box_glyph(screen, &layers[layer][bin]);
		else if (bin >= first && bin < end && lane->group != KS_GROUP_CAUSES)
			glyphs[bin] = (struct glyph){ screen->has_blocks ? MIDDLE_DOT : '.',
						      .colour = FAINT };
		else
			glyphs[bin] = (struct glyph){ ' ', .colour = PLAIN };
		if (glyphs[bin].character != GAP_GLYPH && layer != KS_LAYER_COUNT)
			screen->has_kind[layers[layer][bin].top->kind] = true;
	}
	for (size_t layer = 0; layer < KS_LAYER_COUNT; layer++)
		g_free(layers[layer]);
	put_labels(screen, lane, glyphs);
	cli_printf("%*s%s ", (int)(TEXT_MARGIN - 1 - text_columns(name)), "", name);
	put_glyphs(screen, glyphs, bins->count);
	cli_printf("\n");
	g_free(glyphs);
}

/* Breaks the text at spaces, to the picture's width. */
static void put_line(const struct screen *screen, const char *text, bool bold)
{
	g_auto(GStrv) words = g_strsplit(text, " ", -1);
	size_t x = 0;

	bold &= screen->has_colour;
	cli_printf("%s", bold ? "\033[1m" : "");
	for (char **word = words; *word; word++) {
		bool wrap = x &&
			    x + 1 + text_columns(*word) > TEXT_MARGIN + screen->plot->bins->count;

		cli_printf("%s%s", wrap ? "\n" : x ? " " : "", *word);
		x = (wrap || !x ? 0 : x + 1) + text_columns(*word);
	}
	cli_printf("%s\n", bold ? "\033[0m" : "");
}

/* Each label starts in the bin of its time. */
static void put_axis(const struct plot *plot)
{
	const struct ks_bins *bins = plot->bins;
	size_t count;
	g_autofree struct tick *ticks = axis_make_ticks(bins, plot->unit, bins->count, &count);
	size_t x = 0;

	cli_printf("%*s ", TEXT_MARGIN - 1, axis_get_unit_name(plot->unit));
	for (size_t t = 0; t < count; t++) {
		size_t at = ks_bins_get_slot(bins, ticks[t].ts) - 1;
		size_t end = at + 1 + strlen(ticks[t].label);

		if (at < x || end > bins->count)
			continue;
		cli_printf("%*s^%s", (int)(at - x), "", ticks[t].label);
		x = end;
	}
	cli_printf("\n");
}

static void put_legend_item(struct screen *screen, struct glyph glyph, const char *text)
{
	size_t width = 2 + text_columns(text);

	if (screen->x && screen->x + 2 + width > TEXT_MARGIN + screen->plot->bins->count) {
		cli_printf("\n");
		screen->x = 0;
	}
	cli_printf("%s", screen->x ? "  " : "");
	put_glyphs(screen, &glyph, 1);
	cli_printf(" %s", text);
	screen->x += (screen->x ? 2 : 0) + width;
}

static void put_legend(struct screen *screen)
{
	const struct plot *plot = screen->plot;

	cli_printf("\n");
	for (int c = 0; c < COLOUR_COUNT && plot->coloured_tasks[c]; c++) {
		g_autofree char *name = label_format_task(plot->coloured_tasks[c], 32, "~");

		put_legend_item(screen, make_task_glyph(screen, c, 1), name);
	}
	if (plot->has_uncoloured_tasks)
		put_legend_item(screen, make_task_glyph(screen, NO_COLOUR, 1), "other tasks");
	if (plot->has_kind[KS_BOX_RUN])
		put_legend_item(screen,
				make_task_glyph(screen, plot->coloured_tasks[0] ? 0 : NO_COLOUR,
						0.2),
				"partly busy");
	for (enum ks_box_kind kind = 0; kind < KS_BOX_KIND_COUNT; kind++)
		if (box_kind_names[kind] && screen->has_kind[kind] && kind != KS_BOX_FREQUENCY)
			put_legend_item(screen, make_kind_glyph(kind, 1), box_kind_names[kind]);
	if (screen->has_kind[KS_BOX_FREQUENCY]) {
		g_autofree char *frequency = label_format_frequency(plot->max_frequency);

		put_legend_item(screen, make_frequency_glyph(screen, plot->max_frequency),
				frequency);
	}
	if (plot->timeline->longest_wait)
		put_legend_item(screen, make_kind_glyph(KS_BOX_WAKEUP, 0), "short wait");
	if (plot->has_gaps)
		put_legend_item(screen, (struct glyph){ GAP_GLYPH, .colour = GAP_COLOUR },
				"lost events");
	cli_printf("\n");
}

static bool is_colour_enabled(void)
{
	const char *no_color = getenv("NO_COLOR");

	return cli_output_is_terminal() && !(no_color && *no_color) &&
	       g_strcmp0(getenv("TERM"), "dumb") != 0;
}

void draw_text(const struct plot *plot)
{
	struct screen screen = { .plot = plot, .has_colour = is_colour_enabled() };
	g_autofree char *headline = label_format_headline(plot);
	g_autofree char *subtitle = label_format_subtitle(plot);
	uint32_t first = 0;
	uint32_t end = 0;

	screen.has_blocks = screen.has_colour && cli_blocks_available();
	put_line(&screen, headline, true);
	if (!plot->timeline->lane_count)
		return;
	put_line(&screen, subtitle, false);
	for (size_t l = 0; l < plot->timeline->lane_count; l++) {
		const struct ks_timeline_lane *lane = plot->timeline->lanes[l];

		if (!l || lane->machine != plot->timeline->lanes[l - 1]->machine) {
			g_autofree char *heading = label_format_machine(plot, lane->machine);

			cli_printf("\n");
			put_line(&screen, heading, true);
			plot_get_recorded_bins(plot, lane->machine, &first, &end);
		}
		put_lane(&screen, lane, first, end);
	}
	put_axis(plot);
	put_legend(&screen);
}
