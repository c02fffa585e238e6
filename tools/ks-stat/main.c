/* ks-stat: counts and percentiles, over one or many inputs. */
#include "cli/input.h"
#include "cli/output.h"
#include "cli/selector.h"
#include "cli/symbols.h"
#include "cli/waits.h"
#include "options.h"
#include "print.h"
#include "sched/interval_stage.h"
#include "select/name_lookup.h"
#include "span/span_stage.h"
#include "stat/baseline.h"
#include "stat/budget.h"

/* The first two take precedence over waits: they exist only where a stage was asked for them. */
static enum ks_interval_kind get_default_interval_kind(struct ks_events *events)
{
	static const enum ks_interval_kind kinds[] = { KS_INTERVAL_SPAN, KS_INTERVAL_OTHER,
						       KS_INTERVAL_WAIT, KS_INTERVAL_SLEEP };

	for (size_t i = 0; i < G_N_ELEMENTS(kinds); i++)
		if (ks_events_have_intervals(events, kinds[i]))
			return kinds[i];
	return KS_INTERVAL_NONE;
}

static bool is_from_scheduler(enum ks_interval_kind kind)
{
	return kind != KS_INTERVAL_SPAN && kind != KS_INTERVAL_OTHER;
}

/* Whether a machine has the format of sched_switch, and has not been through ks-sched. */
static bool has_untracked_machine(const struct ks_header *header)
{
	for (size_t m = 0; m < header->n_machines; m++)
		for (size_t f = 0; !*header->machines[m].sched && f < header->machines[m].n_formats;
		     f++)
			if (!strcmp(header->formats[header->machines[m].formats[f]].name,
				    "sched_switch"))
				return true;
	return false;
}

/* Whether "--field duration" means intervals: they can be derived, and no tracepoint has it. */
static bool implies_intervals(struct ks_events *events)
{
	struct ks_event_iterator iterator = { .events = events, .field = "duration" };
	const struct ks_header *header = ks_events_get_header(events);

	/* Every recording has the formats of the system ftrace, hwlat among them. */
	for (const struct ks_event *event; (event = ks_event_iterator_next(&iterator));)
		if (strcmp(event->system, "ftrace") != 0)
			return false;
	for (uint16_t m = 0; m < header->n_machines; m++)
		if (ks_tracker_check_input(events, m, &cli_error))
			return false;
	return has_untracked_machine(header);
}

/* Whether the options ask for runs or waits that the input may lack. */
static bool needs_sched_intervals(const struct options *options, struct ks_events *events)
{
	const struct ks_query *query = &options->query;

	if (ks_selector_needs_intervals(&cli_selector, ks_events_get_header(events)))
		return true;
	if (query->interval_kind)
		return is_from_scheduler(query->interval_kind);
	if (options->needs_intervals)
		return is_from_scheduler(get_default_interval_kind(events));
	return ks_query_has_durations(query) && !cli_selector.events && implies_intervals(events);
}

static bool has_spans(const struct ks_header *header)
{
	for (size_t m = 0; m < header->n_machines; m++)
		if (header->machines[m].n_spans)
			return true;
	return false;
}

/* Makes the reader yield the intervals that the options need and its input lacks. */
static struct cli_waits derive_intervals(const struct options *options, struct ks_reader *reader,
					 struct ks_events *events)
{
	const struct ks_span_options span_options = { .kinds = KS_SPAN_DEFAULT_KINDS };
	const struct ks_header *header = ks_events_get_header(events);
	enum ks_interval_kind kind = options->query.interval_kind;
	const struct ks_span_tracker *tracker;

	if (kind == KS_INTERVAL_SPAN && !has_spans(header)) {
		if (options->is_kind_implied)
			cli_die("%s: it has no spans, unlike the first input; give --spans or --waits",
				ks_reader_get_name(reader));
		cli_check(ks_reader_push_span_stage(reader, &span_options, &tracker, &cli_error));
		return (struct cli_waits){};
	}
	if (kind == KS_INTERVAL_SLEEP || (needs_sched_intervals(options, events) &&
					  (!ks_events_have_intervals(events, KS_INTERVAL_WAIT) ||
					   has_untracked_machine(header))))
		return cli_waits_derive(reader, KS_START_WAKING, kind == KS_INTERVAL_SLEEP);
	return (struct cli_waits){};
}

/* Completes the query by the first input, and refuses an input that does not fit it. */
static void check_intervals(struct options *options, struct ks_events *events,
			    const char *input_name, bool is_first)
{
	enum ks_interval_kind offered_kind = get_default_interval_kind(events);
	const struct ks_query *query = &options->query;

	if (is_first)
		complete_query(options, events, offered_kind);
	if (query->interval_kind == KS_INTERVAL_OTHER && offered_kind != KS_INTERVAL_OTHER)
		cli_die("%s: it has no other intervals than runs and waits, unlike the first input; give --waits",
			input_name);
	if (is_first && query->interval_kind && ks_events_get_header(events)->n_streams &&
	    !ks_events_have_intervals(events, query->interval_kind))
		cli_die("%s: a filter has removed its %ss; keep them, or name a --field",
			input_name, ks_interval_kind_get_name(query->interval_kind));
	if (options->is_default_report && !query->interval_kind && offered_kind)
		cli_die("%s: it has intervals, but the first input has none; give --waits, or count with --by event",
			input_name);
}

/* Looks for a field of the query in an input. If is_final, a field that none had is fatal. */
static void check_field(const struct ks_query *query, struct ks_events *events, size_t key_index,
			bool is_final)
{
	static char *const wait_events[] = { "ks/wakeup_latency", "ks/preempt_latency", nullptr };
	static char *const sleep_events[] = { "ks/sleep", nullptr };
	static char *const span_events[] = { "ks/span", nullptr };
	static char *const run_events[] = { "ks/run", nullptr };
	static char *const *const kind_events[] = { [KS_INTERVAL_WAIT] = wait_events,
						    [KS_INTERVAL_SLEEP] = sleep_events,
						    [KS_INTERVAL_SPAN] = span_events,
						    [KS_INTERVAL_RUN] = run_events };
	static bool is_found[KS_MAX_KEYS + 1];
	char *const *patterns = kind_events[query->interval_kind];
	bool is_key = key_index < query->key_count;
	const char *name = is_key ? query->keys[key_index].field : query->field;

	if (!name || (!is_key && query->interval_kind && !ks_query_needs_steal(query)) ||
	    is_found[key_index])
		return;
	is_found[key_index] = ks_events_have_field(events, patterns, name, !is_key);
	if (is_found[key_index] || !is_final)
		return;
	if (!is_key && query->interval_kind)
		cli_die("--field: steal time needs a guest and its host, merged before ks-sched");
	if (ks_events_have_field(events, patterns, name, false))
		cli_die("--field: '%s' is not a number; count its values with --by %s", name, name);
	cli_check(ks_fail_unknown_field(events, patterns, name, is_key ? ks_key_names : nullptr,
					&cli_error));
}

static void check_fields(const struct ks_query *query, struct ks_events *events, bool is_final)
{
	for (size_t k = 0; ks_events_get_header(events)->n_streams && k <= query->key_count; k++)
		check_field(query, events, k, is_final);
}

/* For a report without rows: a kernel has the formats of many events that were not recorded. */
static void note_unused_fields(const struct ks_query *query, const struct ks_header *header)
{
	g_autoptr(GString) names = g_string_new(query->field);

	for (size_t k = 0; k < query->key_count; k++)
		if (query->keys[k].field)
			g_string_append_printf(names, "%s%s", names->len ? "' and also '" : "",
					       query->keys[k].field);
	if (!names->len || !header->n_streams)
		return;
	cli_check(ks_check_interval_field(header, nullptr, names->str, &cli_error));
	cli_note("no entry in question has a field '%s'", names->str);
}

/* Selects entries by hiding the others: a stack is another entry, and may precede the window. */
static struct ks_time_range select_by_hiding(struct ks_reader *reader)
{
	static struct ks_selector selector;

	cli_resolve_selector(reader);
	selector = cli_selector;
	selector.hide = true;
	selector.has_window = false;
	cli_check(ks_reader_select(reader, &selector, &cli_error));
	return ks_selector_get_window(&cli_selector);
}

/* Creates *stats if it is NULL. */
static void add_input(struct options *options, struct ks_stats **stats, struct ks_reader *reader,
		      bool is_first, bool is_last)
{
	const struct ks_header *header = cli_read_header(reader);
	const struct ks_query *query = &options->query;
	struct ks_events *events = ks_events_new(header);
	struct ks_symbols *symbols = nullptr;
	struct ks_time_range stack_window = KS_TIME_RANGE_ALL;
	struct cli_waits waits;

	if (is_first)
		resolve_field(options, events);
	waits = derive_intervals(options, reader, events);
	if (query->needs_stacks)
		stack_window = select_by_hiding(reader);
	else
		cli_select_entries(reader);
	check_intervals(options, events, ks_reader_get_name(reader), is_first);
	*stats = *stats ?: ks_stats_new(query);
	(*stats)->stack_window = stack_window;
	check_fields(query, events, is_last && ks_header_has_all_formats(header));
	if (ks_query_has_key(query, KS_KEY_FIELD) || query->needs_stacks)
		symbols = cli_open_symbols(reader, events);
	cli_check(ks_stats_add_input(*stats, reader, events, symbols, &cli_error));
	/* Recorded durations are a result even if there were no switches to derive others from. */
	if (waits.reader && !(ks_query_has_durations(query) && (*stats)->has_recorded_events))
		cli_waits_finish(&waits);
	check_fields(query, events, is_last);
	if (is_last && !query->interval_kind && !(*stats)->groups.list->len)
		note_unused_fields(query, header);
	ks_events_free(events);
}

static void refuse_removed_waits(const struct ks_stats *stats)
{
	const char *removed_kind = ks_budget_find_removed_waits(stats);
	enum ks_interval_kind kind = get_incomplete_kind(stats->query);
	const char *noun = ks_interval_kind_get_name(kind);

	if (removed_kind)
		cli_die("--fail-if: a filter has removed the %s %ss, so a budget could pass "
			"falsely; add open_%s,discarded%s%s to --event, or select tasks with --comm or --pid",
			removed_kind, noun, noun, kind == KS_INTERVAL_WAIT ? "" : "_",
			kind == KS_INTERVAL_WAIT ? "" : noun);
}

static void print_report(const struct options *options, struct ks_stats *stats)
{
	size_t row_count = MIN(stats->groups.list->len, options->max_row_count);

	refuse_removed_waits(stats);
	if (ks_query_has_relative_condition(stats->query))
		refuse_removed_waits(stats->baseline);
	ks_groups_sort(&stats->groups);
	if (stats->stacks)
		print_folded(stats, options->max_row_count);
	else if (stats->baseline && report_format() == REPORT_TABLE)
		print_comparison(stats, row_count);
	else if (!options->has_histograms || report_format() == REPORT_TABLE)
		print_table(stats, row_count);
	if (options->has_histograms)
		print_histograms(stats, row_count);
	print_footer(stats, row_count, options->has_histograms);
}

int main(int argc, char **argv)
{
	static struct ks_stats *stats, *baseline;
	struct cli_inputs inputs;
	struct options options;
	bool has_violations;

	parse_options(&options, argc, argv);
	inputs = options.baseline_path ? cli_open_readers_with_baseline(options.baseline_path) :
					 cli_open_readers(KS_MAX_STREAMS);
	/* One at a time, since a thousand headers together take gigabytes. */
	for (int i = 0; i < inputs.count; i++) {
		add_input(&options, options.baseline_path && !i ? &baseline : &stats,
			  inputs.readers[i], !i, i == inputs.count - 1);
		g_clear_pointer(&inputs.readers[i], ks_reader_free);
	}
	cli_close_streams(&inputs);
	g_assert(stats); /* there is at least one input */
	if (baseline)
		cli_check(ks_stats_set_baseline(stats, baseline, &cli_error));
	print_report(&options, stats);
	/* Violations come last on a terminal, and -o's file is written even if there are any. */
	cli_finish(CLI_OK);
	has_violations = print_violations(stats);
	release_options(&options);
	return has_violations ? CLI_CHECK_FAILED : CLI_OK;
}
