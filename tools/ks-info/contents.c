/*
 * The report of a stream's contents has rows of several kinds. A table shows each kind
 * apart, JSON Lines gives each its own keys, and CSV has one header with the columns of all.
 */
#include <inttypes.h>

#include <ksstream/event.h>

#include "cli/output.h"
#include "cli/report.h"
#include "cli/text.h"
#include "clock/clock_check.h"
#include "print.h"

/* The columns of CSV, in order. */
static const char *const csv_keys[] = {
	"machine",    "stream",		"cpu",	      "source", "kernel",	"bits",
	"byte_order", "corrections",	"host",	      "guests", "command",	"buffer",
	"clock",      "unit",		"raw",	      "cpus",	"system",	"event",
	"count",      "hidden",		"first",      "last",	"duration",	"gaps",
	"lost",	      "uncounted_gaps", "steps_back", "offset", "calibrations", "lacks",
	"skipped",
};

enum cell_type {
	CELL_NULL,
	CELL_INT,
	CELL_LOWER_BOUND,
	CELL_BOOL,
	CELL_TIME,
	CELL_DURATION,
	CELL_TEXT
};

/* A row is an array of cells that ends with a zeroed one. */
struct cell {
	const char *key;
	const char *title; /* NULL if tables omit the column */
	__int128 number;
	const char *text;
	enum cell_type type;
};

struct row_printer {
	struct report *report;
	const char *kind; /* of the previous row */
	enum ks_unit unit; /* of the next row's times */
};

static void print_cell(struct report *report, const struct cell *cell, enum ks_unit unit)
{
	char text[TEXT_NUMBER_SIZE];

	if (cell->type == CELL_NULL) {
		report_null(report);
	} else if (cell->type == CELL_TEXT) {
		report_text(report, cell->text);
	} else if (cell->type == CELL_BOOL) {
		report_bool(report, cell->number);
	} else if (cell->type == CELL_LOWER_BOUND && report_format() == REPORT_TABLE) {
		g_snprintf(text, sizeof(text), "%" PRId64 "+?",
			   (int64_t)MIN(cell->number, INT64_MAX));
		report_literal(report, cell->number ? text : "?");
	} else if (cell->type == CELL_TIME) {
		report_time(report, (int64_t)cell->number, unit);
	} else if (cell->type == CELL_DURATION && cell->number <= INT64_MAX) {
		report_duration(report, (int64_t)cell->number, unit);
	} else {
		report_wide(report, cell->number);
	}
}

static unsigned int get_column_priority(const char *key)
{
	static const char *const least_important_first[] = {
		"unit", "cpus", "last", "system", "first", "clock", "duration", "buffer"
	};

	for (unsigned int i = 0; i < G_N_ELEMENTS(least_important_first); i++)
		if (!strcmp(key, least_important_first[i]))
			return i + 1;
	return REPORT_ESSENTIAL;
}

/* Starts a section with the columns of row. */
static void start_section(struct row_printer *printer, const struct cell *row)
{
	if (printer->report)
		report_end(printer->report);
	if (report_format() == REPORT_TABLE)
		cli_printf("\n");
	printer->report = report_new();
	report_column(printer->report, "kind", nullptr);
	for (; row->key; row++) {
		report_set_priority(printer->report, get_column_priority(row->key));
		report_column(printer->report, row->key, row->title);
	}
}

static void print_row(struct row_printer *printer, const char *kind, const struct cell *row)
{
	struct cell csv_row[G_N_ELEMENTS(csv_keys) + 1] = {};
	bool is_csv = report_format() == REPORT_CSV;

	for (size_t i = 0; is_csv && i < G_N_ELEMENTS(csv_keys); i++) {
		csv_row[i].key = csv_keys[i];
		for (const struct cell *cell = row; cell->key; cell++)
			if (!strcmp(cell->key, csv_keys[i]))
				csv_row[i] = *cell;
	}
	row = is_csv ? csv_row : row;
	if (!printer->report || (!is_csv && strcmp(kind, printer->kind) != 0))
		start_section(printer, row);
	printer->kind = kind;
	report_text(printer->report, kind);
	for (; row->key; row++)
		print_cell(printer->report, row, printer->unit);
}

#define NUMBER(key, title, type, value) { key, title, value, nullptr, type }
#define INT(key, title, value) NUMBER(key, title, CELL_INT, value)
#define TEXT(key, title, value) { key, title, 0, value, CELL_TEXT }

/* The type of a cell that is null if the time range of counts is empty. */
#define TIME_TYPE(counts, type) (ks_time_range_is_empty((counts)->time_range) ? CELL_NULL : (type))

/* The cells of a struct ks_cpu_counts. */
#define COUNTS(counts) \
	INT("count", "events", (counts)->events), INT("hidden", nullptr, (counts)->hidden), \
		NUMBER("first", "first", TIME_TYPE(counts, CELL_TIME), \
		       (counts)->time_range.first), \
		NUMBER("last", "last", TIME_TYPE(counts, CELL_TIME), (counts)->time_range.last), \
		NUMBER("duration", "span", TIME_TYPE(counts, CELL_DURATION), \
		       (__int128)(counts)->time_range.last - (counts)->time_range.first), \
		INT("gaps", "gaps", (counts)->gaps), \
		NUMBER("lost", "lost", (counts)->uncounted_gaps ? CELL_LOWER_BOUND : CELL_INT, \
		       (counts)->lost), \
		INT("uncounted_gaps", nullptr, (counts)->uncounted_gaps), \
		INT("steps_back", nullptr, (counts)->steps_back)

static void print_machine_row(struct row_printer *printer, const struct ks_header *header,
			      size_t index)
{
	const struct ks_machine *machine = &header->machines[index];
	g_autofree char *corrections = format_corrections(machine);
	g_autofree char *guests = format_guests(machine);
	g_autofree char *omissions = format_omissions(header, index);
	int host = find_host(header, machine);
	const struct cell row[] = {
		INT("machine", nullptr, index),
		TEXT("source", nullptr, machine->source),
		TEXT("kernel", nullptr, machine->uname),
		NUMBER("cpus", nullptr, machine->cpu_count ? CELL_INT : CELL_NULL,
		       machine->cpu_count),
		INT("bits", nullptr, 8 * (__int128)machine->long_size),
		TEXT("byte_order", nullptr, machine->big_endian ? "big" : "little"),
		TEXT("corrections", nullptr, corrections),
		NUMBER("host", nullptr, host < 0 ? CELL_NULL : CELL_INT, host),
		TEXT("guests", nullptr, guests),
		TEXT("lacks", nullptr, omissions),
		INT("skipped", nullptr, machine->skipped),
		{},
	};

	print_row(printer, "machine", row);
}

static void print_stage_rows(struct row_printer *printer, const struct ks_machine *machine,
			     size_t index)
{
	for (size_t i = 0; i < machine->n_stages; i++) {
		const struct cell row[] = { INT("machine", nullptr, index),
					    TEXT("command", nullptr, machine->stages[i]),
					    {} };

		print_row(printer, "stage", row);
	}
}

static size_t count_cpus(const struct ks_stream_counts *counts)
{
	size_t count = 0;

	for (size_t c = 0; c < counts->cpu_count; c++)
		count += !!counts->cpus[c];
	return count;
}

static void print_stream_row(struct row_printer *printer, const struct ks_stream *stream,
			     const struct ks_stream_counts *counts, size_t index)
{
	g_autofree char *steps = join_strings(stream->calibrations, stream->n_calibrations, " ");
	struct ks_cpu_counts total = ks_stream_counts_get_total(counts);
	const struct cell row[] = {
		INT("machine", nullptr, stream->machine),
		INT("stream", "stream", index),
		TEXT("buffer", "buffer",
		     !*stream->buffer && report_format() == REPORT_TABLE ? "top" : stream->buffer),
		TEXT("clock", "clock", stream->clock),
		TEXT("unit", "unit", ks_unit_names[printer->unit]),
		NUMBER("raw", nullptr, CELL_BOOL, stream->raw),
		INT("cpus", "cpus", count_cpus(counts)),
		COUNTS(&total),
		INT("offset", nullptr, stream->offset),
		TEXT("calibrations", nullptr, steps),
		{},
	};

	print_row(printer, "stream", row);
}

static void print_cpu_rows(struct row_printer *printer, const struct ks_stream_counts *counts,
			   size_t stream)
{
	for (size_t c = 0; c < counts->cpu_count; c++)
		if (counts->cpus[c])
			print_row(printer, "cpu",
				  (struct cell[]){ INT("stream", "stream", stream),
						   INT("cpu", "cpu", c),
						   COUNTS(counts->cpus[c]),
						   {} });
}

static void print_event_rows(struct row_printer *printer, struct ks_events *events,
			     const struct ks_stream_counts *counts, size_t stream)
{
	uint16_t machine = ks_events_get_header(events)->streams[stream].machine;
	g_autoptr(GList) sorted = ks_stream_counts_sort_events(counts);

	for (const GList *node = sorted; node; node = node->next) {
		const struct ks_event_count *count = node->data;
		const struct ks_event *event = ks_events_get(events, machine, count->id);
		const struct cell row[] = {
			INT("stream", "stream", stream),
			TEXT("system", "system", event->system),
			TEXT("event", "event", event->name),
			INT("count", "events", count->count),
			{},
		};

		print_row(printer, "event", row);
	}
}

void print_contents(const struct ks_header *header, const struct ks_entry_counts *counts)
{
	bool is_table = report_format() == REPORT_TABLE;
	struct ks_events *events = ks_events_new(header);
	struct row_printer printer = {};

	for (uint16_t m = 0; m < header->n_machines; m++)
		if (is_table)
			print_machine(header, m);
		else
			print_machine_row(&printer, header, m);
	for (size_t m = 0; !is_table && m < header->n_machines; m++)
		print_stage_rows(&printer, &header->machines[m], m);
	if (is_table && !header->n_streams)
		cli_printf("\nThe trace has no events.\n");
	for (size_t s = 0; s < header->n_streams; s++) {
		printer.unit = ks_check_clock_unit(header, &header->streams[s]);
		print_stream_row(&printer, &header->streams[s], &counts->streams[s], s);
	}
	for (size_t s = 0; s < header->n_streams; s++) {
		printer.unit = ks_check_clock_unit(header, &header->streams[s]);
		print_cpu_rows(&printer, &counts->streams[s], s);
	}
	for (size_t s = 0; s < header->n_streams; s++)
		print_event_rows(&printer, events, &counts->streams[s], s);
	if (printer.report)
		report_end(printer.report);
	ks_events_free(events);
}
