/* ks-why: splits waits, sleeps, runs, spans and ranges into their causes. */
#include "cli/input.h"
#include "cli/output.h"
#include "cli/report.h"
#include "cli/selector.h"
#include "cli/symbols.h"
#include "cli/waits.h"
#include "comparison.h"
#include "notes.h"
#include "sched/cause/comparison.h"
#include "span/span_stage.h"

enum { DEFAULT_TOP = 10 };

/* The first options are those of each enum ks_subject. */
enum { TOP = KS_SUBJECT_STATE, AT, MINIMUM, SORT, SUMMARY, BY, BASELINE, VCPU, OPTION_COUNT };

static const struct cli_option options[OPTION_COUNT + 1] = {
	[KS_SUBJECT_WAIT] = { "waits", NULL, "explain waits for a CPU (the default)" },
	[KS_SUBJECT_SLEEP] = { "sleeps", NULL, "explain sleeps" },
	[KS_SUBJECT_RUN] = { "runs", NULL, "explain runs" },
	[KS_SUBJECT_SPAN] = { "spans", NULL, "explain spans (the default after ks-span)" },
	[KS_SUBJECT_RANGE] = { "range", "FROM,TO|all",
			       "explain this time range of each selected task,\n"
			       "or its lifetime" },
	[TOP] = { "top", "N", "the N longest, or all (default: 10)" },
	[AT] = { "at", "TIME",
		 "only those in progress at TIME: 15.46, or +20ms;\n"
		 "for selected tasks, a wait, sleep or run" },
	[MINIMUM] = { "min", "DURATION", "only those at least this long: 100us" },
	[SORT] = { "sort", "LENGTH",
		   "rank by wait (the default), or by total, which\n"
		   "adds how late the waking timer fired" },
	[SUMMARY] = { "summary", NULL, "total the causes for each task" },
	[BY] = { "by", "pid|comm",
		 "with --summary: keep tasks apart (the default),\n"
		 "or fold them and their causes by name" },
	[BASELINE] = CLI_BASELINE_OPTION,
	[VCPU] = { "vcpu", "CPU=PID,...",
		   "which host thread runs which guest CPU, if the\n"
		   "host's trace does not say; with more than two\n"
		   "machines, STREAM:CPU=STREAM:PID" },
};

static const struct cli_program program = {
	.name = "ks-why",
	.operands = "[FILE]...",
	.summary =
		"Explain the longest waits, sleeps or spans, or any time range of a task: which\n"
		"tasks, interrupts or host activity took the time, through any chain of wakers.",
	.example = "ks-read trace.dat | ks-sched | ks-why --top 5",
	.output_type = CLI_REPORT,
	.options = options,
	.selector = CLI_SELECT_ALL & ~(CLI_SELECT_EVENT | CLI_SELECT_WHERE),
};

enum { NOT_GIVEN = -1 };

struct vcpu_link {
	int32_t guest_stream, cpu, host_stream, pid;
};

struct settings {
	struct ks_cause_query query;
	const char *baseline_path; /* may be NULL */
	bool has_subject;
	bool has_query_option;
	char **range_parts; /* the texts of range_from and range_to */
	struct cli_time at, range_from, range_to;
	struct vcpu_link *links;
	size_t link_count;
};

/* "[STREAM:]NUMBER" */
static int32_t parse_endpoint(const char *text, int32_t min, int32_t max, int32_t *stream)
{
	g_auto(GStrv) parts = g_strsplit(text, ":", 2);
	bool has_stream = parts[0] && parts[1];

	*stream = has_stream ? (int32_t)cli_parse_integer(parts[0], 0, KS_MAX_STREAMS - 1) :
			       NOT_GIVEN;
	return (int32_t)cli_parse_integer(has_stream ? parts[1] : text, min, max);
}

static void parse_links(struct settings *settings, const char *argument)
{
	g_auto(GStrv) items = g_strsplit(argument, ",", 0);

	for (char **item = items; *item; item++) {
		g_auto(GStrv) endpoints = g_strsplit(*item, "=", 2);
		struct vcpu_link *link = KS_APPEND(settings->links, settings->link_count);

		if (!endpoints[0] || !endpoints[1])
			cli_die_option("'%s' is not CPU=PID, as in 0=160", *item);
		link->cpu = parse_endpoint(endpoints[0], 0, KS_MAX_CPUS - 1, &link->guest_stream);
		link->pid = parse_endpoint(endpoints[1], 1, INT32_MAX, &link->host_stream);
	}
}

static void parse_range(struct settings *settings, const char *argument)
{
	g_clear_pointer(&settings->range_parts, g_strfreev);
	settings->range_from = settings->range_to = (struct cli_time){};
	if (!strcmp(argument, "all"))
		return;
	settings->range_parts = g_strsplit(argument, ",", 0);
	if (g_strv_length(settings->range_parts) != 2)
		cli_die_option("'%s' is neither all nor FROM,TO, as in 15.44,15.48", argument);
	settings->range_from = cli_parse_time(settings->range_parts[0]);
	settings->range_to = cli_parse_time(settings->range_parts[1]);
}

static void parse_subject(struct settings *settings, enum ks_subject subject, const char *argument)
{
	if (settings->has_subject && settings->query.subject != subject)
		cli_die_usage("--%s and --%s exclude each other",
			      options[settings->query.subject].name, options[subject].name);
	settings->has_subject = true;
	settings->query.subject = subject;
	if (subject == KS_SUBJECT_RANGE)
		parse_range(settings, argument);
}

static void parse_baseline(struct settings *settings, const char *argument)
{
	if (settings->baseline_path)
		cli_die_option("one baseline only");
	settings->baseline_path = argument;
}

/* group_key is the choice of --by, or NOT_GIVEN. */
static void set_grouping(struct settings *settings, int group_key)
{
	if (!settings->query.is_summary && (group_key != NOT_GIVEN || settings->baseline_path))
		cli_die_usage("--%s needs --summary",
			      options[settings->baseline_path ? BASELINE : BY].name);
	if (settings->baseline_path && !group_key)
		cli_die_usage("--baseline pairs tasks by name, and excludes --by pid");
	settings->query.folds_names = group_key > 0 || settings->baseline_path;
}

static void parse_options(struct settings *settings)
{
	static const char *const sort_keys[] = { "wait", "total", NULL };
	static const char *const group_keys[] = { "pid", "comm", NULL };
	int group_key = NOT_GIVEN;
	struct ks_cause_query *query = &settings->query;
	int64_t top = NOT_GIVEN;
	const char *argument;
	int option;

	while ((option = cli_next_option(&argument)) >= 0) {
		settings->has_query_option |= option != VCPU;
		if (option < TOP)
			parse_subject(settings, (enum ks_subject)option, argument);
		else if (option == TOP)
			top = cli_parse_top(argument, 0, INT32_MAX);
		else if (option == AT)
			settings->at = cli_parse_time(argument);
		else if (option == MINIMUM)
			query->min_duration = cli_parse_duration(argument, NULL);
		else if (option == SORT)
			query->adds_timer_lateness = cli_parse_choice(argument, sort_keys);
		else if (option == SUMMARY)
			query->is_summary = true;
		else if (option == BY)
			group_key = cli_parse_choice(argument, group_keys);
		else if (option == BASELINE)
			parse_baseline(settings, argument);
		else
			parse_links(settings, argument);
	}
	set_grouping(settings, group_key);
	if (query->adds_timer_lateness && query->subject != KS_SUBJECT_WAIT)
		cli_die_usage("--sort total ranks waits, and excludes --%s",
			      options[query->subject].name);
	query->measures_idle_cpus = report_format() != REPORT_CSV;
	query->names_idle_states = true;
	if (top == NOT_GIVEN)
		top = query->is_summary ? 0 : DEFAULT_TOP;
	query->max_count = top ? (size_t)top : SIZE_MAX;
}

static bool has_spans(const struct ks_header *header)
{
	for (size_t m = 0; m < header->n_machines; m++)
		if (header->machines[m].n_spans)
			return true;
	return false;
}

/* With --spans, an input that has not been through ks-span gets its default kinds. */
static void choose_subject(struct settings *settings, struct ks_reader *reader,
			   const struct ks_header *header)
{
	static const struct ks_span_options span_options = { .kinds = KS_SPAN_DEFAULT_KINDS };
	struct ks_cause_query *query = &settings->query;
	const struct ks_span_tracker *tracker;

	if (query->subject == KS_SUBJECT_SPAN && !has_spans(header))
		cli_check(ks_reader_push_span_stage(reader, &span_options, &tracker, &cli_error));
	if (settings->has_subject)
		return;
	if (has_spans(header) && !query->adds_timer_lateness)
		query->subject = KS_SUBJECT_SPAN;
	else if (settings->at.text && ks_selector_restricts_tasks(query->selector))
		query->subject = KS_SUBJECT_STATE;
}

/* Unless an option selects intervals, a snapshot is explained by the one it was taken for. */
static void select_trigger(struct settings *settings, struct ks_events *events,
			   struct ks_trigger *trigger, const char *name)
{
	static const enum ks_subject subjects[] = {
		[KS_INTERVAL_RUN] = KS_SUBJECT_RUN,
		[KS_INTERVAL_WAIT] = KS_SUBJECT_WAIT,
		[KS_INTERVAL_SLEEP] = KS_SUBJECT_SLEEP,
		[KS_INTERVAL_SPAN] = KS_SUBJECT_SPAN,
	};
	const struct ks_header *header = ks_events_get_header(events);
	const struct ks_selector *selector = settings->query.selector;
	const struct ks_event *event;

	if (settings->has_query_option || ks_selector_restricts_tasks(selector) ||
	    selector->cpus.n_ranges || selector->streams.n_ranges || selector->has_window ||
	    !ks_header_get_trigger(header, trigger))
		return;
	event = ks_events_get(events, header->streams[trigger->stream].machine, trigger->event);
	if (!event->interval_kind || event->interval_kind == KS_INTERVAL_OTHER ||
	    event->interval_status == KS_INTERVAL_DISCARDED)
		return;
	if (trigger->is_truncated)
		cli_note("%s: the snapshot lacks the start of its interval of %s", name,
			 format_duration(ks_get_elapsed(trigger->start, trigger->end)).text);
	settings->query.subject = subjects[event->interval_kind];
	settings->query.trigger = trigger;
}

static struct ks_time_range resolve_range(const struct settings *settings,
					  const struct ks_header *header)
{
	struct ks_time_range range = { cli_resolve_time(&settings->range_from, header, INT64_MIN),
				       cli_resolve_time(&settings->range_to, header, INT64_MAX) };

	if (range.first >= range.last)
		cli_die("--range: %s is not before %s", settings->range_from.text,
			settings->range_to.text);
	return range;
}

static uint16_t get_stream_machine(const struct ks_header *header, int32_t stream)
{
	if ((size_t)stream >= header->n_streams)
		cli_die("--vcpu: there is no stream %d; ks-info lists the streams", stream);
	return header->streams[stream].machine;
}

/* Of two machines, the host is the first unless the link says otherwise. */
static void add_link(struct ks_vcpus *vcpus, const struct ks_header *header,
		     const struct vcpu_link *link)
{
	bool has_host = link->host_stream != NOT_GIVEN;
	bool has_guest = link->guest_stream != NOT_GIVEN;
	uint16_t host = has_host ? get_stream_machine(header, link->host_stream) : 0;
	uint16_t guest = has_guest ? get_stream_machine(header, link->guest_stream) : !host;

	if (header->n_machines < 2)
		cli_die("--vcpu: the input has one machine; join the host's and the guest's streams with ks-merge");
	if (header->n_machines > 2 && !(has_host && has_guest))
		cli_die("--vcpu: with %zu machines, say which are meant: STREAM:CPU=STREAM:PID",
			header->n_machines);
	if (!has_host)
		host = !guest;
	if (host == guest)
		cli_die("--vcpu: streams %d and %d are of one machine", link->guest_stream,
			link->host_stream);
	ks_vcpus_link(vcpus, host, link->pid, guest, (uint16_t)link->cpu);
}

/* baseline may be NULL. */
static void print_report(struct ks_explainer *explainer, const struct ks_explainer *baseline,
			 const char *path, struct record_output *output)
{
	g_autoptr(GPtrArray) notes = notes_new(explainer);

	if (baseline)
		add_comparison_notes(notes, explainer, baseline);
	if (report_format() == REPORT_TABLE) {
		if (output->names_files) {
			g_autofree char *name = text_escaped(cli_input_name(path));

			cli_printf("%s==> %s <==\n", output->file_count++ ? "\n" : "", name);
		}
		print_text_report(explainer, path, notes);
		return;
	}
	print_records(explainer, path, output);
	for (unsigned int i = 0; i < notes->len; i++)
		cli_note("%s%s%s", output->names_files ? path : "", output->names_files ? ": " : "",
			 (const char *)notes->pdata[i]);
}

static void explain_input(struct ks_reader *reader, struct ks_explainer *explainer)
{
	const struct ks_history *history = &explainer->history;
	struct ks_tgid_history *tgids = explainer->ranking.query.tgids;
	struct ks_matrix *matrix;

	while (cli_check(ks_reader_read_matrix(reader, &matrix, &cli_error))) {
		if (tgids)
			ks_tgid_history_add(tgids, matrix);
		cli_check(ks_explainer_add_matrix(explainer, matrix, &cli_error));
	}
	cli_finish_tgid_history(tgids, reader);
	cli_check(ks_explainer_finish(explainer, &cli_error));
	cli_waits_require_switches(history->tracker, history->header, ks_reader_get_name(reader));
	/* ks-sched has printed these notes for the machines that it processed. */
	for (uint16_t m = 0; m < history->header->n_machines; m++)
		if (!*history->header->machines[m].sched)
			cli_waits_note(history->tracker, history->header, m, KS_START_WAKING);
}

struct explained_file {
	struct ks_events *events;
	struct ks_trigger trigger;
	struct ks_explainer explainer;
};

/* settings is a copy, since each file has its own subject and times. */
static void explain_file(struct settings settings, struct ks_reader *reader,
			 struct explained_file *file)
{
	struct ks_header *header = cli_read_header(reader);
	struct ks_events *events = ks_events_new(header);
	struct ks_symbols *symbols = cli_open_symbols(reader, events);
	struct ks_vcpus *vcpus;

	cli_check(ks_reader_find_time_ranges(reader, &cli_error));
	choose_subject(&settings, reader, header);
	cli_resolve_selector(reader);
	select_trigger(&settings, events, &file->trigger, ks_reader_get_name(reader));
	settings.query.at = cli_resolve_window(&settings.at, &settings.at, header);
	settings.query.range = resolve_range(&settings, header);
	settings.query.tgids = cli_create_tgid_history(reader, events);
	vcpus = ks_vcpus_new(events);
	for (size_t i = 0; i < settings.link_count; i++)
		add_link(vcpus, header, &settings.links[i]);
	for (uint16_t m = 0; m < header->n_machines; m++)
		cli_check(ks_tracker_check_input(events, m, &cli_error));
	file->events = events;
	ks_explainer_init(&file->explainer, events, vcpus, symbols, &settings.query);
	explain_input(reader, &file->explainer);
}

static void release_file(struct explained_file *file)
{
	ks_explainer_release(&file->explainer);
	ks_events_free(file->events);
}

static void report_files(const struct settings *settings, struct cli_inputs *inputs,
			 struct record_output *output)
{
	char **paths = cli_operands(INT_MAX, &inputs->count);

	output->names_files = inputs->count > 1;
	for (int i = 0; i < inputs->count; i++) {
		struct explained_file file;

		explain_file(*settings, inputs->readers[i], &file);
		print_report(&file.explainer, NULL, paths[i], output);
		release_file(&file);
		g_clear_pointer(&inputs->readers[i], ks_reader_free);
	}
}

/* --top applies to the changes, so both inputs need all their totals. */
static void report_comparison(struct settings settings, const struct cli_inputs *inputs,
			      struct record_output *output)
{
	size_t max_count = settings.query.max_count;
	struct explained_file before, after;
	int count;

	settings.query.max_count = SIZE_MAX;
	explain_file(settings, inputs->readers[0], &before);
	explain_file(settings, inputs->readers[1], &after);
	cli_check(ks_ranking_set_baseline(&after.explainer.ranking, &before.explainer.ranking,
					  max_count, &cli_error));
	print_report(&after.explainer, &before.explainer, cli_operands(1, &count)[0], output);
	release_file(&after);
	release_file(&before);
}

int main(int argc, char **argv)
{
	struct settings settings = { .query.selector = &cli_selector };
	struct record_output output = {};
	struct cli_inputs inputs;

	cli_start(&program, argc, argv);
	parse_options(&settings);
	if (settings.baseline_path) {
		inputs = cli_open_readers_with_baseline(settings.baseline_path);
		report_comparison(settings, &inputs, &output);
	} else {
		inputs = cli_open_readers(INT_MAX);
		report_files(&settings, &inputs, &output);
	}
	if (output.report)
		report_end(output.report);
	cli_close_streams(&inputs);
	g_free(settings.links);
	g_strfreev(settings.range_parts);
	return cli_finish(CLI_OK);
}
