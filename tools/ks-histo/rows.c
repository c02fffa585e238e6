#include "cli/blocks.h"
#include "cli/output.h"
#include "cli/range.h"
#include "cli/report.h"
#include "cli/text.h"
#include "cli/unit.h"

#include "rows.h"
#include "stream/search.h"

enum { COLUMN_GAP = 2, DURATION_WIDTH = 10, NAME_WIDTH = 15, MIN_BAR = 8 };

/* A sum is defined only if the input has the entries that it is computed from. */
enum source { EVENTS, GAPS, RUNS, GUEST_RUNS, WAITS, OTHER_INTERVALS };

static const struct sum_column {
	const char *key;
	const char *title; /* a table shows it unless it is zero throughout; NULL: never */
	enum source source;
	bool is_duration;
} sum_columns[KS_SUMS] = {
	[KS_SUM_EVENTS] = { "count", "COUNT", EVENTS, false },
	[KS_SUM_HIDDEN] = { "hidden", "HIDDEN", EVENTS, false },
	[KS_SUM_LOST] = { "lost", "LOST", EVENTS, false },
	[KS_SUM_GAPS] = { "gaps", NULL, EVENTS, false },
	[KS_SUM_UNCOUNTED_GAPS] = { "uncounted_gaps", "UNCOUNTED GAPS", EVENTS, false },
	[KS_SUM_GAP_TIME] = { "gap_time", "IN GAPS", GAPS, true },
	[KS_SUM_RUNS] = { "runs", NULL, RUNS, false },
	[KS_SUM_BUSY] = { "busy", "BUSY", RUNS, true },
	[KS_SUM_GUEST_BUSY] = { "guest_busy", "GUEST BUSY", GUEST_RUNS, true },
	[KS_SUM_WAITS] = { "waits", "WAITS", WAITS, false },
	[KS_SUM_WAIT_TIME] = { "wait_time", NULL, WAITS, true },
	[KS_SUM_UNCERTAIN_WAITS] = { "uncertain", "UNCERTAIN", WAITS, false },
	[KS_SUM_OPEN_WAITS] = { "open", "OPEN", WAITS, false },
	[KS_SUM_OPEN_WAIT_TIME] = { "open_time", NULL, WAITS, true },
	[KS_SUM_DISCARDED_WAITS] = { "discarded", "DISCARDED", WAITS, false },
	[KS_SUM_OTHER_INTERVALS] = { "intervals", "INTERVALS", OTHER_INTERVALS, false },
	[KS_SUM_OTHER_INTERVAL_TIME] = { "interval_time", "IN INTERVALS", OTHER_INTERVALS, true },
	[KS_SUM_INCOMPLETE_INTERVALS] = { "incomplete_intervals", "INCOMPLETE", OTHER_INTERVALS,
					  false },
};

static const struct ks_lane empty_lane;

struct printer {
	const struct model *model;
	const struct ks_header *header;
	enum ks_unit unit;
	struct ks_lane *const *lanes;
	uint32_t n_lanes;
	struct ks_time_range data; /* bounds the overflow bins */
	struct ks_cell max_cell; /* the maximum of each sum */
	int64_t longest_bar;
	unsigned int *sources; /* by machine: a bit for each that it has */
	unsigned int columns; /* a bit for each source that gets columns */
	struct report *report;
	bool is_declaring; /* put_row() declares each column, as wide as its value, and prints
			      nothing */
	size_t width; /* of the declared columns, approximately */
	unsigned int bar_width; /* 0 for no bar */
};

static unsigned int *get_sources(const struct printer *printer, const struct ks_lane *lane)
{
	bool is_single_lane = printer->model->by == KS_BY_NOTHING;

	return &printer->sources[is_single_lane ? 0 :
						  printer->header->streams[lane->stream].machine];
}

/* The overflow bins get no bar: their size is unbounded. */
static int64_t get_bar_length(const struct ks_bins *bins, const struct ks_cell *cell)
{
	return ks_bins_get_number(bins, cell->slot) < 0 ? 0 : cell->sums[KS_SUM_EVENTS];
}

static void scan_lane(struct printer *printer, const struct ks_lane *lane)
{
	unsigned int *sources = get_sources(printer, lane);

	for (const struct ks_cell *cell = lane->cells; cell < lane->cells + lane->n_cells; cell++) {
		for (size_t s = 0; s < KS_SUMS; s++) {
			printer->max_cell.sums[s] = MAX(printer->max_cell.sums[s], cell->sums[s]);
			*sources |= cell->sums[s] ? 1U << sum_columns[s].source : 0;
		}
		printer->longest_bar = MAX(printer->longest_bar,
					   get_bar_length(&printer->model->bins, cell));
		if (cell->sums[KS_SUM_EVENTS])
			printer->data = ks_time_range_union(
				printer->data,
				(struct ks_time_range){ cell->first_ts, cell->last_ts });
	}
	printer->columns |= *sources;
}

static void scan_lanes(struct printer *printer)
{
	enum ks_by by = printer->model->by;

	printer->data = ks_header_get_time_range(printer->header);
	printer->columns = 1U << EVENTS | (ks_by_has_gaps(by) ? 1U << GAPS : 0);
	for (size_t m = 0; m < printer->header->n_machines; m++)
		if (*printer->header->machines[m].sched)
			printer->columns |= 1U << RUNS | 1U << WAITS;
	for (uint32_t l = 0; l < printer->n_lanes; l++)
		scan_lane(printer, printer->lanes[l]);
}

static void declare_column(struct printer *printer, const char *key, const char *title,
			   size_t width)
{
	report_column(printer->report, key, title);
	if (title)
		printer->width += MAX(width, strlen(title)) + COLUMN_GAP;
}

static void put_int(struct printer *printer, const char *key, const char *title, bool is_known,
		    int64_t value)
{
	char text[TEXT_NUMBER_SIZE];

	if (printer->is_declaring)
		declare_column(printer, key, title, (size_t)(text_int(text, value) - text));
	else if (is_known)
		report_int(printer->report, value);
	else
		report_null(printer->report);
}

static void put_duration(struct printer *printer, const char *key, const char *title, bool is_known,
			 int64_t duration)
{
	if (printer->is_declaring)
		declare_column(printer, key, title, DURATION_WIDTH);
	else if (is_known)
		report_duration(printer->report, duration, printer->unit);
	else
		report_null(printer->report);
}

static void put_time(struct printer *printer, const char *key, const char *title, int64_t ts)
{
	char text[TEXT_NUMBER_SIZE];

	if (printer->is_declaring)
		declare_column(printer, key, title,
			       (size_t)(text_time(text, ts, printer->unit) - text));
	else
		report_time(printer->report, ts, printer->unit);
}

static void put_text(struct printer *printer, const char *key, const char *title, const char *text,
		     size_t width)
{
	if (printer->is_declaring)
		declare_column(printer, key, title, width);
	else
		report_text(printer->report, text);
}

static const struct ks_event *get_lane_event(const struct printer *printer,
					     const struct ks_lane *lane)
{
	return ks_events_get(printer->model->events, printer->header->streams[lane->stream].machine,
			     lane->id);
}

static void put_keys(struct printer *printer, const struct ks_lane *lane,
		     const struct ks_cell *cell)
{
	enum ks_by by = printer->model->by;

	put_int(printer, "stream",
		by == KS_BY_STREAM || printer->header->n_streams > 1 ? "STREAM" : NULL, true,
		lane->stream);
	if (by == KS_BY_CPU) {
		put_int(printer, "cpu", "CPU", true, lane->id);
	} else if (by == KS_BY_TASK) {
		put_int(printer, "pid", "PID", true, lane->id);
		put_text(printer, "comm", "COMM", cell->comm, NAME_WIDTH);
	} else if (by == KS_BY_TGID) {
		put_int(printer, "tgid", "TGID", lane->id != KS_UNKNOWN_PID, lane->id);
	} else if (by == KS_BY_EVENT) {
		const struct ks_event *event = printer->n_lanes ? get_lane_event(printer, lane) :
								  NULL;

		put_text(printer, "system", NULL, event ? event->system : "", 0);
		put_text(printer, "event", "EVENT", event ? event->name : "",
			 event ? strlen(event->name) : 0);
	}
}

/* Whether the trace has no data for a CPU in a bin, which differs from an idle CPU. */
static bool is_inside_gap(const struct model *model, const struct ks_cell *cell)
{
	return model->by == KS_BY_CPU && ks_bins_get_number(&model->bins, cell->slot) >= 0 &&
	       cell->sums[KS_SUM_GAP_TIME] >= model->bins.size;
}

static void put_sums(struct printer *printer, const struct ks_lane *lane,
		     const struct ks_cell *cell)
{
	unsigned int sources = printer->n_lanes ? *get_sources(printer, lane) : 0;

	sources |= 1U << EVENTS | 1U << GAPS;
	if (is_inside_gap(printer->model, cell) && !cell->sums[KS_SUM_RUNS] &&
	    !cell->sums[KS_SUM_BUSY])
		sources &= ~(1U << RUNS);
	for (size_t s = 0; s < KS_SUMS; s++) {
		const struct sum_column *sum = &sum_columns[s];

		if (!(printer->columns & 1U << sum->source))
			continue;
		(sum->is_duration ? put_duration : put_int)(
			printer, sum->key, s == KS_SUM_EVENTS || cell->sums[s] ? sum->title : NULL,
			sources & 1U << sum->source, cell->sums[s]);
		if (s == KS_SUM_WAITS)
			put_duration(printer, "max_wait", cell->sums[s] ? "LONGEST" : NULL,
				     cell->sums[s], cell->longest_wait);
	}
}

static void put_runnable(struct printer *printer, const struct ks_lane *lane,
			 const struct ks_cell *cell)
{
	struct ks_step_summary summary = {};
	char mean[G_ASCII_DTOSTR_BUF_SIZE];

	if (printer->is_declaring) {
		declare_column(printer, "mean_runnable", "RUNNABLE", 0);
	} else {
		summary = ks_runnable_get(printer->model->runnable,
					  printer->header->streams[lane->stream].machine,
					  (uint16_t)lane->id, cell->slot);
		if (summary.known_time)
			report_literal(
				printer->report,
				g_ascii_formatd(mean, sizeof(mean),
						report_format() == REPORT_TABLE ? "%.2f" : "%.6f",
						summary.integral / (double)summary.known_time));
		else
			report_null(printer->report);
	}
	put_int(printer, "max_runnable", "MAX", summary.known_time, summary.max_count);
	put_duration(printer, "runnable_unknown_time", "UNKNOWN",
		     summary.known_time || summary.unknown_time, summary.unknown_time);
}

static void put_first_and_last(struct printer *printer, const struct ks_cell *cell)
{
	bool has_events = cell->sums[KS_SUM_EVENTS];

	if (printer->is_declaring)
		declare_column(printer, "visible", NULL, 0);
	else
		report_bool(printer->report, cell->sums[KS_SUM_HIDDEN] < cell->sums[KS_SUM_EVENTS]);
	put_int(printer, "first_index", NULL, has_events, cell->first_index);
	put_int(printer, "last_index", NULL, has_events, cell->last_index);
	put_int(printer, "first_visible_index", NULL, cell->first_visible_index >= 0,
		cell->first_visible_index);
	put_int(printer, "first_ts", NULL, has_events, cell->first_ts);
	put_int(printer, "last_ts", NULL, has_events, cell->last_ts);
	if (printer->model->by == KS_BY_CPU) {
		put_int(printer, "first_pid", NULL, has_events, cell->first.pid);
		put_int(printer, "last_pid", NULL, has_events, cell->last.pid);
		put_int(printer, "first_visible_pid", NULL, cell->drawn, cell->first_drawn.pid);
		put_int(printer, "last_visible_pid", NULL, cell->drawn, cell->last_drawn.pid);
	} else if (printer->model->by == KS_BY_TASK) {
		put_int(printer, "first_cpu", NULL, has_events, cell->first.cpu);
		put_int(printer, "last_cpu", NULL, has_events, cell->last.cpu);
		put_int(printer, "first_visible_cpu", NULL, cell->drawn, cell->first_drawn.cpu);
		put_int(printer, "last_visible_cpu", NULL, cell->drawn, cell->last_drawn.cpu);
	}
}

static void put_row(struct printer *printer, const struct ks_lane *lane, const struct ks_cell *cell)
{
	const struct ks_bins *bins = &printer->model->bins;
	int32_t bin = ks_bins_get_number(bins, cell->slot);
	bool has_keys = printer->model->by != KS_BY_NOTHING;

	put_int(printer, "bin", "BIN", true, bin);
	put_time(printer, "start", "START",
		 bin == KS_BIN_BELOW ? MIN(printer->data.first, bins->min) :
				       ks_bins_get_edge(bins, cell->slot - 1));
	put_time(printer, "end", NULL,
		 bin == KS_BIN_ABOVE ? MAX(printer->data.last, bins->max) :
				       ks_bins_get_edge(bins, cell->slot));
	if (has_keys)
		put_keys(printer, lane, cell);
	if (printer->model->runnable)
		put_runnable(printer, lane, cell);
	put_sums(printer, lane, cell);
	if (has_keys)
		put_first_and_last(printer, cell);
	put_int(printer, "from", NULL, true, bins->min);
	put_int(printer, "to", NULL, true, bins->max);
	if (printer->bar_width) {
		g_autofree char *bar = cli_bar((double)get_bar_length(bins, cell) /
						       (double)MAX(printer->longest_bar, 1),
					       printer->bar_width);

		report_text(printer->report, bar);
	}
}

/* Declares the columns by the widest row. On a terminal, the bars take the remaining width. */
static void declare_columns(struct printer *printer)
{
	const struct ks_lane *widest = printer->n_lanes ? printer->lanes[0] : &empty_lane;

	for (uint32_t l = 0; l < printer->n_lanes; l++)
		if (printer->model->by == KS_BY_EVENT ?
			    strlen(get_lane_event(printer, printer->lanes[l])->name) >
				    strlen(get_lane_event(printer, widest)->name) :
			    printer->lanes[l]->id > widest->id)
			widest = printer->lanes[l];
	/* The first bin has the widest start if that is negative. */
	printer->max_cell.slot = printer->model->bins.min < 0 ? 1 : printer->model->bins.count;
	printer->is_declaring = true;
	put_row(printer, widest, &printer->max_cell);
	printer->is_declaring = false;
	if (report_format() != REPORT_TABLE || !cli_output_is_terminal())
		return;
	printer->bar_width = MAX(cli_output_columns(), (unsigned int)printer->width + MIN_BAR) -
			     (unsigned int)printer->width;
	report_column(printer->report, NULL, "");
}

static void put_every_bin(struct printer *printer)
{
	const struct ks_lane *lane = printer->n_lanes ? printer->lanes[0] : &empty_lane;
	const struct ks_bins *bins = &printer->model->bins;
	uint32_t next = 0;

	for (uint32_t slot = 0; slot < bins->count + 2; slot++)
		if (next < lane->n_cells && lane->cells[next].slot == slot)
			put_row(printer, lane, &lane->cells[next++]);
		else if (ks_bins_get_number(bins, slot) >= 0 && printer->model->has_range)
			put_row(printer, lane, &(struct ks_cell){ .slot = slot });
}

struct row {
	uint32_t slot, lane, cell;
};

static void put_occupied_cells(struct printer *printer)
{
	g_autoptr(GArray) rows = g_array_new(FALSE, FALSE, sizeof(struct row));

	for (uint32_t l = 0; l < printer->n_lanes; l++)
		for (uint32_t c = 0; c < printer->lanes[l]->n_cells; c++)
			g_array_append_vals(
				rows, &(struct row){ printer->lanes[l]->cells[c].slot, l, c }, 1);
	KS_SORT_BY((struct row *)rows->data, rows->len, slot);
	for (guint r = 0; r < rows->len; r++) {
		const struct row *row = &g_array_index(rows, struct row, r);
		const struct ks_lane *lane = printer->lanes[row->lane];

		put_row(printer, lane, &lane->cells[row->cell]);
	}
}

/* As options, so that the next command can continue from this range. */
static void print_range(const struct ks_bins *bins, enum ks_unit unit)
{
	g_autofree char *options =
		cli_range_format_options((struct ks_time_range){ bins->min, bins->max }, unit);
	char size[TEXT_NUMBER_SIZE];

	*text_duration(size, bins->size, unit) = '\0';
	cli_printf("Range: --bins %u %s (%s a bin)\n", bins->count, options, size);
}

void print_rows(const struct model *model)
{
	const struct ks_header *header = ks_events_get_header(model->events);
	struct printer printer = {
		.model = model,
		.header = header,
		.unit = cli_unit(header),
		.sources = g_new0(unsigned int, header->n_machines + 1),
		.report = report_new(),
	};

	printer.lanes = ks_histo_get_lanes(model->histo, &printer.n_lanes);
	scan_lanes(&printer);
	declare_columns(&printer);
	if (report_format() == REPORT_TABLE && model->has_range)
		print_range(&model->bins, printer.unit);
	if (model->by == KS_BY_NOTHING)
		put_every_bin(&printer);
	else
		put_occupied_cells(&printer);
	report_end(printer.report);
	g_free(printer.sources);
}
