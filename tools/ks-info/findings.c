/* --check: a line or a row for each finding. */
#include "cli/advice.h"
#include "cli/output.h"
#include "cli/report.h"
#include "cli/text.h"
#include "clock/clock_check.h"
#include "print.h"
#include "stat/trace_check.h"

struct finding_printer {
	const struct ks_header *header;
	const char *input_name;
	struct report *report; /* NULL for lines of text */
	size_t count;
};

/* Without a stream: that of the machine's first stream that does not count nanoseconds. */
static enum ks_unit get_unit(const struct ks_header *header, const struct ks_finding *finding)
{
	if (finding->stream != KS_FINDING_NONE)
		return ks_check_clock_unit(header, &header->streams[finding->stream]);
	for (size_t s = 0; s < header->n_streams; s++)
		if (header->streams[s].machine == finding->machine &&
		    header->streams[s].unit != KS_UNIT_NS)
			return header->streams[s].unit;
	return KS_UNIT_NS;
}

static char *format_description(const struct ks_header *header, const struct ks_finding *finding)
{
	g_autofree char *events = nullptr;
	char step[2 * TEXT_NUMBER_SIZE] = "";

	if (finding->missing_events) {
		events = g_strjoinv(" -e ", finding->missing_events);
		return g_strdup_printf("%s; record -e %s there", finding->description.text, events);
	}
	if (g_strcmp0(finding->check, "backwards") != 0)
		return g_strconcat(finding->description.text, cli_get_advice(&finding->description),
				   nullptr);
	if (finding->max_step)
		*text_duration(stpcpy(step, ", by up to "), *finding->max_step,
			       get_unit(header, finding)) = '\0';
	return g_strconcat(finding->description.text, step, ", and was held", nullptr);
}

static void print_row(struct report *report, const struct ks_finding *finding, const char *source,
		      const char *description)
{
	report_text(report, finding->check);
	report_int(report, finding->machine);
	report_text(report, source);
	report_optional_int(report, finding->stream != KS_FINDING_NONE, finding->stream);
	report_optional_int(report, finding->cpu != KS_FINDING_NONE, finding->cpu);
	report_optional_int(report, finding->count != KS_FINDING_NONE, finding->count);
	report_optional_int(report, finding->ts, finding->ts ? *finding->ts : 0);
	report_text(report, description);
}

static void print_line(const struct ks_header *header, const struct ks_finding *finding,
		       const char *description)
{
	g_autoptr(GString) line = g_string_new(header->machines[finding->machine].source);
	g_autofree char *escaped = nullptr;
	char time[TEXT_NUMBER_SIZE];

	if (!line->len)
		g_string_printf(line, "machine %u", finding->machine);
	if (finding->stream != KS_FINDING_NONE && header->n_streams > 1)
		g_string_append_printf(line, ", stream %d", finding->stream);
	if (finding->cpu != KS_FINDING_NONE)
		g_string_append_printf(line, ", CPU %d", finding->cpu);
	if (finding->ts) {
		*text_time(time, *finding->ts, get_unit(header, finding)) = '\0';
		g_string_append_printf(line, ", first at %s", time);
	}
	g_string_append_printf(line, ": %s", description);
	escaped = text_escaped(line->str);
	cli_printf("%s: %s\n", finding->check, escaped);
}

static void print_finding(void *context, const struct ks_finding *finding)
{
	struct finding_printer *printer = context;
	const char *source = printer->header->machines[finding->machine].source;
	g_autofree char *description = format_description(printer->header, finding);

	printer->count += !!finding->check;
	if (!finding->check)
		cli_note("%s: %s", *source ? source : printer->input_name, description);
	else if (printer->report)
		print_row(printer->report, finding, source, description);
	else
		print_line(printer->header, finding, description);
}

size_t print_findings(struct ks_reader *reader, const struct ks_header *header)
{
	static const char *const keys[] = { "check", "machine", "source", "stream",
					    "cpu",   "count",	"ts",	  "text" };
	struct finding_printer printer = { header, ks_reader_get_name(reader),
					   .report = report_format() == REPORT_TABLE ?
							     nullptr :
							     report_new() };

	for (size_t i = 0; printer.report && i < G_N_ELEMENTS(keys); i++)
		report_column(printer.report, keys[i], nullptr);
	cli_check(ks_check_trace(reader, print_finding, &printer, &cli_error));
	if (printer.report)
		report_end(printer.report);
	else if (!printer.count)
		cli_printf("ok: nothing shows that the trace is faulty\n");
	return printer.count;
}
