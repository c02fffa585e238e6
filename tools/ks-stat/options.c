#include "options.h"
#include "cli/change.h"
#include "cli/program.h"
#include "cli/selector.h"
#include "cli/value.h"
#include "select/name_lookup.h"
#include "stat/distribution.h"
#include "stream/decimal.h"

#define STATISTIC_NAMES \
	"count, min, mean, p50, p99, p99.9 (any pN), max, sum, open, discarded, uncertain"

enum {
	OPT_BY,
	OPT_FIELD,
	OPT_WAITS,
	OPT_SLEEPS,
	OPT_SPANS,
	OPT_RUNS,
	OPT_SORT,
	OPT_TOP,
	OPT_HIST,
	OPT_BASELINE,
	OPT_FAIL_IF,
	OPT_ALLOW_LOSS
};

static const struct cli_option option_table[] = {
	[OPT_BY] = { "by", "LIST",
		     "group by source, stream, cpu, pid, tgid, comm, task,\n"
		     "event or any field, as cpu,event or next_comm" },
	[OPT_FIELD] = { "field", "NAME",
			"summarise this field, not just count entries;\n"
			"total_latency is a wait plus its timer's lateness" },
	[OPT_WAITS] = { "waits", nullptr, "give the latency table, running ks-sched if need be" },
	[OPT_SLEEPS] = { "sleeps", nullptr, "likewise, each task's sleeps" },
	[OPT_SPANS] = { "spans", nullptr, "the spans by kind and name, derived if missing" },
	[OPT_RUNS] = { "runs", nullptr, "each task's CPU time, share, switches and migrations" },
	[OPT_SORT] = { "sort", "NAME", "order by count, mean, p99, max, sum... or a key" },
	[OPT_TOP] = { "top", "N|all", "show only the first N rows" },
	[OPT_HIST] = { "hist", nullptr, "draw a logarithmic histogram of each row" },
	[OPT_BASELINE] = CLI_BASELINE_OPTION,
	[OPT_FAIL_IF] = { "fail-if", "TEST",
			  "exit 1 if any row has, say, 'p99 > 100us' or,\n"
			  "with --baseline, 'p99 > +20%'" },
	[OPT_ALLOW_LOSS] = { "allow-loss", nullptr,
			     "let --fail-if pass although data are missing" },
	{},
};

static const struct cli_program program = {
	.name = "ks-stat",
	.operands = "[FILE]...",
	.summary =
		"Count entries and summarise their fields. With no options: the spans, worst\n"
		"first, if the input has been through ks-span; each task's wake-up and preemption\n"
		"latency if it has been through ks-sched; else the number of events of each kind.",
	.example = "ks-read trace.dat | ks-sched | ks-stat --top 10 --fail-if 'p99 > 100ms'",
	.output_type = CLI_REPORT,
	.has_folded_format = true,
	.options = option_table,
	.selector = CLI_SELECT_ALL,
};

/* Returns the relations of the operator at *text and skips it; 0 if there is none. */
static unsigned int parse_operator(const char **text)
{
	static const struct {
		const char *token;
		unsigned int relations;
	} operators[] = {
		{ ">=", KS_ABOVE | KS_EQUAL },
		{ "<=", KS_BELOW | KS_EQUAL },
		{ "!=", KS_ABOVE | KS_BELOW },
		{ "==", KS_EQUAL },
		{ ">", KS_ABOVE },
		{ "<", KS_BELOW },
	};

	for (size_t i = 0; i < G_N_ELEMENTS(operators); i++) {
		if (g_str_has_prefix(*text, operators[i].token)) {
			*text += strlen(operators[i].token);
			return operators[i].relations;
		}
	}
	return 0;
}

/* Parses "+20%" into parts per million. */
static __int128 parse_relative_limit(const char *text)
{
	constexpr int max_percent = 1000000;
	struct ks_decimal decimal;
	const char *rest = ks_decimal_parse(text, &decimal);
	__int128 ppm;

	if (!rest || strcmp(rest + strspn(rest, " "), "%") != 0 || (*text != '+' && *text != '-'))
		cli_die_option("'%s' is not a signed percentage like +20%% or -5%%", text);
	if (ks_decimal_to_integer(&decimal, KS_PPM / 100, &ppm) || ppm < -(__int128)KS_PPM ||
	    ppm > (__int128)max_percent * (KS_PPM / 100))
		cli_die_option("'%s' is not from -100%% to +%d%% with at most four decimals", text,
			       max_percent);
	return ppm;
}

static struct ks_condition parse_condition(const char *text)
{
	const char *rest = text + strcspn(text, "<>=!");
	g_autofree char *name = g_strstrip(g_strndup(text, (size_t)(rest - text)));
	struct ks_condition condition = { .text = text,
					  .failing_relations = parse_operator(&rest) };
	g_autofree char *limit = g_strstrip(g_strdup(rest));
	int64_t absolute_limit;
	bool has_unit;

	if (!condition.failing_relations)
		cli_die_option("'%s' is no comparison; write it like 'p99 > 100us', in quotes",
			       text);
	if (!ks_statistic_parse(name, &condition.statistic))
		cli_die_option("'%s' is not one of " STATISTIC_NAMES, name);
	if (strpbrk(limit, "<>=&|,"))
		cli_die_option("give each condition its own --fail-if");
	if (strchr(limit, '%')) {
		condition.is_relative = true;
		condition.limit = parse_relative_limit(limit);
		return condition;
	}
	/* Unlike a time, "1.5" is refused: as seconds it would make a budget pass falsely. */
	if (ks_time_parse(limit, &absolute_limit, &has_unit, &cli_error))
		cli_die_option("%s", cli_error.text);
	if (has_unit && !ks_statistic_is_value(condition.statistic))
		cli_die_option("%s is a number of entries, not a time", name);
	condition.limit = absolute_limit;
	return condition;
}

static void select_intervals(struct ks_query *query, enum ks_interval_kind kind)
{
	if (query->interval_kind && query->interval_kind != kind)
		cli_die_option("give only one of --waits, --sleeps, --spans and --runs");
	query->interval_kind = kind;
}

static void parse_option(struct options *options, int option, const char *argument)
{
	struct ks_query *query = &options->query;

	switch (option) {
	case OPT_BY:
		cli_parse_names(options->key_names, argument);
		if (options->key_names->len > KS_MAX_EXPLICIT_KEYS)
			cli_die_option("%u keys; the limit is %d", options->key_names->len,
				       KS_MAX_EXPLICIT_KEYS);
		break;
	case OPT_FIELD:
		if (query->field || strchr(argument, ','))
			cli_die_option("one field only");
		query->field = ks_query_get_field_name(argument);
		break;
	case OPT_WAITS:
		select_intervals(query, KS_INTERVAL_WAIT);
		break;
	case OPT_SLEEPS:
		select_intervals(query, KS_INTERVAL_SLEEP);
		break;
	case OPT_SPANS:
		select_intervals(query, KS_INTERVAL_SPAN);
		break;
	case OPT_RUNS:
		select_intervals(query, KS_INTERVAL_RUN);
		break;
	case OPT_SORT:
		options->sort = argument;
		break;
	case OPT_TOP:
		options->max_row_count = (size_t)cli_parse_top(argument, 1, INT32_MAX);
		break;
	case OPT_HIST:
		options->has_histograms = true;
		break;
	case OPT_BASELINE:
		if (options->baseline_path)
			cli_die_option("one baseline only");
		options->baseline_path = argument;
		query->has_baseline = true;
		break;
	case OPT_FAIL_IF:
		*KS_APPEND(query->conditions, query->condition_count) = parse_condition(argument);
		break;
	default:
		query->allows_loss = true;
	}
}

/* The highest kind among the statistics that the options need. */
static enum ks_statistic_kind get_max_statistic_kind(const struct options *options)
{
	enum ks_statistic_kind kind = options->has_histograms ? KS_STAT_MAX : KS_STAT_COUNT;
	struct ks_statistic sort;

	if (options->sort && ks_statistic_parse(options->sort, &sort))
		kind = MAX(kind, sort.kind);
	for (size_t c = 0; c < options->query.condition_count; c++)
		kind = MAX(kind, options->query.conditions[c].statistic.kind);
	return kind;
}

static void check_statistics(const struct options *options)
{
	if (get_max_statistic_kind(options) >= KS_STAT_OPEN)
		cli_die_usage("only waits can be open, discarded or uncertain, not '%s'",
			      options->query.field);
}

static void check_combinations(const struct options *options)
{
	const struct ks_query *query = &options->query;

	if (ks_query_has_relative_condition(query) && !query->has_baseline)
		cli_die_usage(
			"--fail-if: a percentage is relative to a --baseline, and there is none");
	if (query->has_baseline && options->has_histograms)
		cli_die_usage("--baseline and --hist exclude each other");
	if (query->needs_stacks && (query->has_baseline || query->condition_count ||
				    options->has_histograms || options->sort))
		cli_die_usage("--format folded excludes --baseline, --fail-if, --hist and --sort");
}

void parse_options(struct options *options, int argc, char **argv)
{
	const struct ks_query *query = &options->query;
	enum ks_statistic_kind max_kind;
	const char *argument;

	*options = (struct options){ .key_names = g_ptr_array_new_with_free_func(g_free),
				     .max_row_count = SIZE_MAX };
	cli_start(&program, argc, argv);
	for (int option; (option = cli_next_option(&argument)) >= 0;)
		parse_option(options, option, argument);
	options->query.needs_stacks = cli_common.format == REPORT_FOLDED;
	/* A negated test of an event's field would select the stacks of the rejected entries. */
	options->query.counts_stack_entries = !cli_selector.where;
	check_combinations(options);
	max_kind = get_max_statistic_kind(options);
	if (query->field && strcmp(query->field, "duration") != 0) {
		enum ks_interval_kind kind = ks_query_find_interval_field(query->field,
									  query->interval_kind);

		if (query->interval_kind && query->interval_kind != kind)
			cli_die_usage("--%ss summarises durations, not '%s'",
				      ks_interval_kind_get_name(query->interval_kind),
				      query->field);
		if (!kind)
			check_statistics(options);
	}
	options->needs_intervals = query->interval_kind ||
				   (!query->field && max_kind != KS_STAT_COUNT) ||
				   (query->has_baseline && !query->field &&
				    !options->key_names->len && !cli_selector.events);
	options->is_default_report = !options->needs_intervals && !query->field &&
				     !options->key_names->len &&
				     !(query->needs_stacks && cli_selector.events);
}

void release_options(struct options *options)
{
	g_ptr_array_unref(options->key_names);
	g_free(options->query.conditions);
}

void resolve_field(struct options *options, struct ks_events *events)
{
	struct ks_query *query = &options->query;
	struct ks_event_iterator iterator = { .events = events, .field = query->field };

	if (query->interval_kind || !query->field ||
	    !ks_query_find_interval_field(query->field, KS_INTERVAL_NONE))
		return;
	/* A recorded event's field of that name takes precedence. */
	for (const struct ks_event *event; (event = ks_event_iterator_next(&iterator));) {
		if (event->id >= 0 && ks_event_find_field(event, query->field)) {
			check_statistics(options);
			return;
		}
	}
	query->interval_kind = ks_query_find_interval_field(query->field, KS_INTERVAL_NONE);
	options->needs_intervals = true;
}

/* Whether --by is the only query option, and each of its keys describes a span. */
static bool groups_spans(const struct options *options, struct ks_events *events)
{
	static char *const span_events[] = { "ks/span", nullptr };
	struct ks_query query = {};

	if (options->query.field || options->query.needs_stacks || cli_selector.events ||
	    cli_selector.where)
		return false;
	for (unsigned int i = 0; i < options->key_names->len; i++)
		ks_query_add_key(&query, options->key_names->pdata[i]);
	for (size_t k = 0; k < query.key_count; k++)
		if (query.keys[k].field &&
		    !ks_events_have_field(events, span_events, query.keys[k].field, false))
			return false;
	return !ks_query_has_key(&query, KS_KEY_EVENT);
}

void complete_query(struct options *options, struct ks_events *events,
		    enum ks_interval_kind interval_kind)
{
	struct ks_query *query = &options->query;
	bool has_keys = options->key_names->len;

	options->is_kind_implied = !query->interval_kind;
	if (!query->interval_kind && options->needs_intervals)
		query->interval_kind = interval_kind ?: KS_INTERVAL_WAIT;
	else if (options->is_default_report ||
		 (!query->interval_kind && interval_kind == KS_INTERVAL_SPAN &&
		  groups_spans(options, events)))
		query->interval_kind = interval_kind;
	if (query->interval_kind && !query->field)
		query->field = "duration";
	for (unsigned int i = 0; i < options->key_names->len; i++)
		ks_query_add_key(query, options->key_names->pdata[i]);
	if (query->needs_stacks &&
	    (query->interval_kind == KS_INTERVAL_SPAN || query->interval_kind == KS_INTERVAL_OTHER))
		cli_die_usage(
			"--format folded: spans have no stacks; give --sleeps, --waits, --runs or --by");
	if (!has_keys && query->needs_stacks) {
		ks_query_add_key(query, "comm");
	} else if (!has_keys && query->interval_kind == KS_INTERVAL_SPAN) {
		ks_query_add_key(query, "kind");
		ks_query_add_key(query, "name");
	} else if (!has_keys && query->interval_kind &&
		   (!options->has_histograms || query->condition_count)) {
		/* A budget applies to each task, so with one a histogram must not pool tasks. */
		ks_query_add_key(query, "task");
	}
	ks_query_add_implicit_keys(query, ks_events_get_header(events), !has_keys);
	if (!ks_query_set_order(query, options->sort))
		cli_die_usage(
			"--sort: '%s' is neither a key of the rows nor one of " STATISTIC_NAMES,
			options->sort);
}
