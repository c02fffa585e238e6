/* ks-span: pairs begin and end events, and adds a span for each pair to a stream. */
#include <inttypes.h>

#include "cli/input.h"
#include "cli/output.h"
#include "cli/value.h"
#include "span/span_stage.h"

enum { OPTION_KIND, OPTION_BEGIN, OPTION_END, OPTION_KEY, OPTION_NAME };

static const struct cli_option options[] = {
	[OPTION_KIND] = { "kind", "LIST",
			  "irq, softirq, nmi, syscall, timer, work, block,\n"
			  "lock, exit, function, marker, frequency, idle;\n"
			  "default: all but the last two, or none with --begin" },
	[OPTION_BEGIN] = { "begin", "EVENT[=GLOB]",
			   "begin a span of your own at this event or marker" },
	[OPTION_END] = { "end", "EVENT[=GLOB]", "end it here; default: at the next begin" },
	[OPTION_KEY] = { "key", "FIELD[=FIELD]",
			 "pair by these fields, in any task or machine;\n"
			 "buf is the text that a GLOB's wildcards match" },
	[OPTION_NAME] = { "name", "NAME", "the name of those spans; default: the --begin" },
	{ 0 },
};

static const struct cli_program program = {
	.name = "ks-span",
	.operands = "[FILE]",
	.summary = "Pair begin and end events, such as those of interrupts, system calls, block\n"
		   "requests and your own markers, and add ks/span, ks/open_span and\n"
		   "ks/discarded_span entries to a stream.",
	.example = "ks-span --begin 'print=begin *' --end 'print=end *' trace.dat | ks-stat",
	.output_type = CLI_STREAM,
	.options = options,
};

static uint32_t parse_kinds(const char *list)
{
	g_autoptr(GPtrArray) names = g_ptr_array_new_with_free_func(g_free);
	uint32_t kinds = 0;

	cli_parse_names(names, list);
	for (unsigned int i = 0; i < names->len; i++)
		kinds |= 1U << cli_parse_choice(names->pdata[i], ks_span_kind_names);
	return kinds;
}

static struct ks_span_options parse_options(void)
{
	struct ks_span_options parsed = {};
	struct ks_user_span *user = &parsed.user;
	const char **values[] = {
		[OPTION_BEGIN] = &user->begin, &user->end, &user->key, &user->name
	};
	const char *argument;

	for (int option; (option = cli_next_option(&argument)) >= 0;) {
		if (option == OPTION_KIND)
			parsed.kinds |= parse_kinds(argument);
		else if (*values[option])
			cli_die_option(
				"given twice; use another ks-span for each further definition");
		else if (!*argument)
			cli_die_option("the value is empty");
		else
			*values[option] = argument;
	}
	if (!user->begin && (user->end || user->key || user->name || parsed.kinds >> KS_SPAN_USER))
		cli_die_usage("--end, --key, --name and --kind user need --begin");
	return parsed;
}

/* Prints the spans of one kind that are no samples. Returns how many spans it has in all. */
static uint64_t report_kind(const struct ks_span_counts *counts, const char *kind)
{
	static const char *const fault_texts[] = {
		[KS_SPAN_LOST] = "cut by a gap",
		[KS_SPAN_NO_BEGIN] = "without a begin",
		[KS_SPAN_MISSING_END] = "without an end",
		[KS_SPAN_AMBIGUOUS] = "with an ambiguous end",
		[KS_SPAN_CLOCK_HELD] = "cut by a clock step",
		[KS_SPAN_LIMIT] = "past the limit of open spans",
	};
	g_autoptr(GString) text = g_string_new(nullptr);
	uint64_t total = counts->complete + counts->open + counts->initial;

	for (enum ks_span_fault fault = KS_SPAN_LOST; fault < KS_SPAN_FAULT_COUNT; fault++) {
		total += counts->discarded[fault];
		if (counts->discarded[fault])
			g_string_append_printf(text, ", %" PRIu64 " %s", counts->discarded[fault],
					       fault_texts[fault]);
	}
	/* Any trace begins and ends within some spans, which is no reason for a note. */
	if (!text->len && (counts->complete || !total))
		return total;
	if (counts->initial)
		g_string_append_printf(text, ", %" PRIu64 " without a begin in the data",
				       counts->initial);
	if (counts->open)
		g_string_append_printf(text, ", %" PRIu64 " open at the end", counts->open);
	cli_note("%s spans: %" PRIu64 " complete; no samples: %s", kind, counts->complete,
		 text->str + strlen(", "));
	return total;
}

static void report_counts(const struct ks_span_tracker *tracker, uint32_t named_kinds,
			  bool is_default)
{
	uint64_t total = 0;

	for (enum ks_span_kind kind = 0; kind < KS_SPAN_KIND_COUNT; kind++) {
		uint64_t count = report_kind(ks_span_tracker_get_counts(tracker, kind),
					     ks_span_kind_names[kind]);

		if (!count && named_kinds & 1U << kind)
			cli_note("no %s spans were added; ks-span(1) lists the events to record",
				 ks_span_kind_names[kind]);
		total += count;
	}
	if (!total && is_default)
		cli_note(
			"no spans were added; ks-span(1) lists the events to record, and --begin pairs others");
}

int main(int argc, char **argv)
{
	const struct ks_span_tracker *tracker;
	struct ks_span_options span_options;
	struct ks_header *header;
	struct ks_reader *reader;
	struct ks_writer *writer;
	bool is_default;

	cli_start(&program, argc, argv);
	span_options = parse_options();
	is_default = !span_options.kinds && !span_options.user.begin;
	if (is_default)
		span_options.kinds = KS_SPAN_DEFAULT_KINDS;
	cli_refuse_terminal();
	reader = cli_open_stream(&header);
	cli_check(ks_reader_push_span_stage(reader, &span_options, &tracker, &cli_error));
	writer = tracker ? cli_write_stream(header) : cli_copy_stream(header);
	cli_check(ks_reader_copy(reader, writer, &cli_error));
	if (tracker)
		report_counts(tracker, is_default ? 0 : span_options.kinds, is_default);
	ks_reader_free(reader);
	return cli_finish(CLI_OK);
}
