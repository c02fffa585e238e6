#include <math.h>

#include "cli/output.h"

#include "canvas.h"
#include "labels.h"

/* The task colours are from the palettes of Okabe and Ito and of Paul Tol. */
static const char stylesheet[] =
	"text{font:13px system-ui,'Segoe UI',Helvetica,Arial,sans-serif;fill:#1f2933}\n"
	".title{font-size:19px;font-weight:600}.bold{font-weight:600}.faint{fill:#5f6b7a}\n"
	".long-title{font-size:16px;font-weight:600}\n"
	".end{text-anchor:end}.middle{text-anchor:middle}.low{font-size:11px}\n"
	".inside{font-size:12px;pointer-events:none}.light{fill:#fff}\n"
	".lane{fill:#f3f5f8}.grid{stroke:#dde2e8}.tip{fill:none;pointer-events:all}\n"
	".t0{fill:#0072b2}.t1{fill:#009e73}.t2{fill:#e69f00}.t3{fill:#56b4e9}\n"
	".t4{fill:#cc79a7}.t5{fill:#332288}.t6{fill:#999933}.t7{fill:#882255}\n"
	".p0{fill:#b1b9c3}.p1{fill:#a9c0de}.p2{fill:#aed1bd}\n"
	".p3{fill:#d6c3a9}.p4{fill:#cdb7d0}.p5{fill:#a8d0d6}\n"
	".e0{fill:#c9cfd6}.e1{fill:#9aa4b0}.e2{fill:#616d7b}.e3{fill:#27313c}\n"
	".wakeup{fill:#fde3d0;stroke:#d55e00}\n"
	".preempt{fill:#e9e2f6;stroke:#5d3a9b;stroke-dasharray:5 2}\n"
	".open{fill:#fff6c9;stroke:#1f2933}\n"
	".discarded{fill:none;pointer-events:all;stroke:#7b8794;stroke-dasharray:1 2}\n"
	"path.wakeup{fill:#d55e00;stroke:none}path.preempt{fill:#5d3a9b;stroke:none}\n"
	"path.open{fill:#1f2933;stroke:none}path.discarded{fill:#7b8794;stroke:none}\n"
	".gap{fill:url(#hatch);stroke:#1f2933;stroke-width:.5}\n"
	".band{fill:#d55e00;opacity:.06}.rim{fill:none;stroke:#d55e00;stroke-dasharray:3 3}\n";

/* Each is included only in a plot that has its kind. */
static const char *const kind_stylesheets[KS_BOX_KIND_COUNT] = {
	[KS_BOX_THROTTLED] = ".throttled{fill:#f3e3c3;stroke:#8c5a00}\n",
	[KS_BOX_LATE_TIMER] =
		".late{fill:#fbd5e3;stroke:#b0125b}path.late{fill:#b0125b;stroke:none}\n",
	[KS_BOX_BLOCKED] = (".blocked{fill:#fdeaea;stroke:#b42318;stroke-dasharray:2 2}\n"
			    "path.blocked{fill:#f2b8b5;stroke:none}\n"
			    ".arrow{fill:#1f2933;stroke:#1f2933;stroke-width:1.5}\n"),
	[KS_BOX_SLEEP] =
		".sleep{fill:#e3e8ee;stroke:#b1b9c3}path.sleep{fill:#cfd6de;stroke:none}\n",
	[KS_BOX_INTERRUPT] = ".interrupt{fill:#c81e1e}\n",
	[KS_BOX_HYPERVISOR] = ".hypervisor{fill:#3e4c59}\n",
	[KS_BOX_IDLE] = ".idle{fill:#fff;stroke:#9aa4b0}\n",
	[KS_BOX_SPAN] = ".span{fill:#d7f0e8;stroke:#117733}path.span{fill:#117733;stroke:none}\n",
	[KS_BOX_FREQUENCY] = ".frequency{fill:#9fc5e8}\n",
	[KS_BOX_OTHER] =
		".other{fill:#d7f0e8;stroke:#117733}path.other{fill:#117733;stroke:none}\n",
	[KS_BOX_UNKNOWN] = (".unknown{fill:#c3c9d1;stroke:#5f6b7a;stroke-dasharray:1 2}\n"
			    "path.unknown{fill:#7b8794;stroke:none}\n"),
};

const struct style styles[STYLE_COUNT] = {
	{ "t0", true },
	{ "t1", true },
	{ "t2", false },
	{ "t3", false },
	{ "t4", false },
	{ "t5", true },
	{ "t6", false },
	{ "t7", true },
	{ "p0", false },
	{ "p1", false },
	{ "p2", false },
	{ "p3", false },
	{ "p4", false },
	{ "p5", false },
	[FIRST_KIND_STYLE + KS_BOX_WAKEUP] = { "wakeup", false },
	[FIRST_KIND_STYLE + KS_BOX_PREEMPT] = { "preempt", false },
	[FIRST_KIND_STYLE + KS_BOX_OPEN] = { "open", false },
	[FIRST_KIND_STYLE + KS_BOX_DISCARDED] = { "discarded", false },
	[FIRST_KIND_STYLE + KS_BOX_THROTTLED] = { "throttled", false },
	[FIRST_KIND_STYLE + KS_BOX_LATE_TIMER] = { "late", false },
	[FIRST_KIND_STYLE + KS_BOX_BLOCKED] = { "blocked", false },
	[FIRST_KIND_STYLE + KS_BOX_SLEEP] = { "sleep", false },
	[FIRST_KIND_STYLE + KS_BOX_INTERRUPT] = { "interrupt", true },
	[FIRST_KIND_STYLE + KS_BOX_HYPERVISOR] = { "hypervisor", true },
	[FIRST_KIND_STYLE + KS_BOX_IDLE] = { "idle", false },
	[FIRST_KIND_STYLE + KS_BOX_SPAN] = { "span", false },
	[FIRST_KIND_STYLE + KS_BOX_FREQUENCY] = { "frequency", false },
	[FIRST_KIND_STYLE + KS_BOX_OTHER] = { "other", false },
	[FIRST_KIND_STYLE + KS_BOX_UNKNOWN] = { "unknown", false },
};

int get_style(const struct plot *plot, const struct ks_box_interval *interval)
{
	const struct ks_timeline_lane *task;
	int colour;

	if (box_kind_names[interval->kind])
		return FIRST_KIND_STYLE + (int)interval->kind;
	task = plot_get_running_task(interval);
	colour = plot_get_colour(plot, task);
	return colour != NO_COLOUR ? colour :
				     COLOUR_COUNT + (int)((uint32_t)task->id % PALE_COLOUR_COUNT);
}

double canvas_get_x(const struct canvas *canvas, int64_t ts)
{
	const struct ks_bins *bins = canvas->plot->bins;

	return LEFT_MARGIN + (double)(CLAMP(ts, bins->min, bins->max) - bins->min) /
				     (double)(bins->max - bins->min) * canvas->width;
}

int canvas_get_bin_x(const struct canvas *canvas, uint32_t bin)
{
	return LEFT_MARGIN + (int)((int64_t)bin * canvas->width / canvas->plot->bins->count);
}

static void put_escaped(struct canvas *canvas, const char *text)
{
	g_autofree char *markup = g_markup_escape_text(text, -1);
	g_autoptr(GString) safe = g_string_new(markup);

	/* Valid UTF-8, but not allowed in XML. */
	g_string_replace(safe, "\xef\xbf\xbe", "\ufffd", 0);
	g_string_replace(safe, "\xef\xbf\xbf", "\ufffd", 0);
	g_string_append(canvas->out, safe->str);
}

void canvas_put_text(struct canvas *canvas, const char *class, double x, int y, const char *text)
{
	canvas_put(canvas, "<text class=\"%s\" x=\"%.0f\" y=\"%d\">", class, x, y);
	put_escaped(canvas, text);
	canvas_put(canvas, "</text>\n");
}

void canvas_put_rect(struct canvas *canvas, const char *class, double left, double right, int y,
		     int height, const char *tooltip)
{
	canvas_put(canvas, "<rect class=\"%s\" x=\"%.1f\" y=\"%d\" width=\"%.1f\" height=\"%d\"%s",
		   class, left, y, right - left, height, tooltip ? "><title>" : "/>\n");
	if (!tooltip)
		return;
	put_escaped(canvas, tooltip);
	canvas_put(canvas, "</title></rect>\n");
}

void canvas_put_grid(struct canvas *canvas, int height)
{
	canvas_put(canvas, "<path class=\"grid\" d=\"");
	for (size_t t = 0; t < canvas->tick_count; t++)
		canvas_put(canvas, "M%.0f.5 %dv%d",
			   floor(canvas_get_x(canvas, canvas->ticks[t].ts)), canvas->y, height);
	canvas_put(canvas, "\"/>\n");
}

void canvas_start(struct canvas *canvas, const struct plot *plot, const char *title)
{
	*canvas = (struct canvas){
		.plot = plot,
		.out = g_string_new("<title>"),
		.width = (int)MAX(plot->bins->count, SVG_BINS),
	};
	canvas->ticks = axis_make_ticks(plot->bins, plot->unit,
					(unsigned int)canvas->width / (CHARACTER_WIDTH + 2),
					&canvas->tick_count);
	put_escaped(canvas, title);
	canvas_put(canvas, "</title>\n<style>\n%s", stylesheet);
	for (size_t kind = 0; kind < KS_BOX_KIND_COUNT; kind++)
		if (plot->has_kind[kind] && kind_stylesheets[kind])
			g_string_append(canvas->out, kind_stylesheets[kind]);
	canvas_put(canvas, "</style>\n");
	canvas_put(canvas,
		   "<pattern id=\"hatch\" width=\"5\" height=\"5\" patternUnits=\"userSpaceOnUse\" "
		   "patternTransform=\"rotate(45)\"><path d=\"M0 0h5v5H0z\" fill=\"#fff\"/>"
		   "<path d=\"M0 0h1.5v5H0z\" fill=\"#1f2933\"/></pattern>\n"
		   "<rect width=\"100%%\" height=\"100%%\" fill=\"#fff\"/>\n");
}

/* The height is known only now, so the opening tag comes last. */
void canvas_finish(struct canvas *canvas)
{
	int width = LEFT_MARGIN + canvas->width + RIGHT_MARGIN;

	cli_printf("<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n"
		   "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"%d\" height=\"%d\" "
		   "viewBox=\"0 0 %d %d\">\n",
		   width, canvas->y, width, canvas->y);
	canvas_put(canvas, "</svg>\n");
	cli_write(canvas->out->str, canvas->out->len);
	g_string_free(canvas->out, TRUE);
	g_free(canvas->ticks);
}
