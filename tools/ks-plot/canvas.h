/* An SVG document under construction: its dimensions, styles and shapes. */
#ifndef PLOT_CANVAS_H
#define PLOT_CANVAS_H

#include "axis.h"
#include "plot.h"

/* In pixels. */
constexpr int LEFT_MARGIN = 190;
constexpr int RIGHT_MARGIN = 130;
constexpr int TALL_LANE_HEIGHT = 26;
constexpr int SUBLANE_HEIGHT = 20; /* lower lanes have no labels inside */
constexpr int EVENT_STRIP_HEIGHT = 3; /* under a CPU's lane */
constexpr int CHARACTER_WIDTH = 7; /* on average */

/* A style is a task's colour, a pale one for the other tasks, or a kind of box. */
enum { PALE_COLOUR_COUNT = 6, FIRST_KIND_STYLE = COLOUR_COUNT + PALE_COLOUR_COUNT };
enum { STYLE_COUNT = FIRST_KIND_STYLE + KS_BOX_KIND_COUNT };

struct style {
	const char *class;
	bool is_dark;
};

extern const struct style styles[STYLE_COUNT];

int get_style(const struct plot *plot, const struct ks_box_interval *interval);

struct canvas {
	const struct plot *plot;
	GString *out;
	int width; /* of the lanes */
	int y; /* where the next element starts */
	struct tick *ticks;
	size_t tick_count;
};

/* Appends markup unescaped. The functions below escape their texts. */
#define canvas_put(canvas, ...) g_string_append_printf((canvas)->out, __VA_ARGS__)

void canvas_start(struct canvas *canvas, const struct plot *plot, const char *title);

/* Writes the picture to the program's output, and releases the canvas. */
void canvas_finish(struct canvas *canvas);

double canvas_get_x(const struct canvas *canvas, int64_t ts);
int canvas_get_bin_x(const struct canvas *canvas, uint32_t bin);

void canvas_put_text(struct canvas *canvas, const char *class, double x, int y, const char *text);

/* tooltip may be NULL. */
void canvas_put_rect(struct canvas *canvas, const char *class, double left, double right, int y,
		     int height, const char *tooltip);

/* A line down from y at each tick of the axis. */
void canvas_put_grid(struct canvas *canvas, int height);

/* Draws the lane's tracks, events and gaps, down from canvas->y. */
void svg_fill_lane(struct canvas *canvas, const struct ks_timeline_lane *lane, int height);

#endif
