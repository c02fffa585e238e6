/* The report: a row for each group. */
#include <inttypes.h>

#include "print.h"

/* A group and its summary take about this many cache lines. */
enum { CACHE_LINE = 64, GROUP_LINES = 7 };
enum { PREFETCH_DISTANCE = 2 };

static const struct column {
	const char *key, *title;
	struct ks_statistic statistic;
	unsigned int priority;
} columns[] = {
	{ "min", "MIN", { KS_STAT_MIN, 0 }, PRIORITY_MIN },
	{ "mean", "MEAN", { KS_STAT_MEAN, 0 }, PRIORITY_MEAN },
	{ "p50", "P50", { KS_STAT_PERCENTILE, 500000 }, PRIORITY_P50 },
	{ "p99", "P99", { KS_STAT_PERCENTILE, 990000 }, PRIORITY_P99 },
	{ "p999", "P99.9", { KS_STAT_PERCENTILE, 999000 }, PRIORITY_P999 },
	{ "max", "MAX", { KS_STAT_MAX, 0 }, REPORT_ESSENTIAL },
	{ "sum", "SUM", { KS_STAT_SUM, 0 }, PRIORITY_SUM },
};

/* Whether the table shows who uses the CPU, where the sum comes first. */
static bool is_run_table(const struct ks_query *query)
{
	return query->interval_kind == KS_INTERVAL_RUN && !ks_query_needs_steal(query) &&
	       report_format() == REPORT_TABLE;
}

/* A table of intervals has to fit a terminal. */
static bool is_omitted(const struct ks_query *query, enum ks_statistic_kind kind)
{
	if (is_run_table(query))
		return kind == KS_STAT_SUM ||
		       (kind != KS_STAT_MAX && kind != query->sort_statistic.kind);
	return (kind == KS_STAT_MIN || kind == KS_STAT_SUM) && kind != query->sort_statistic.kind &&
	       query->interval_kind && report_format() == REPORT_TABLE;
}

/* A statistic that orders or judges the rows is essential. */
static unsigned int get_priority(const struct ks_query *query, struct ks_statistic statistic,
				 unsigned int usual_priority)
{
	bool is_essential = !query->sort_key &&
			    ks_statistic_equal(statistic, query->sort_statistic);

	for (size_t c = 0; c < query->condition_count; c++)
		is_essential |= ks_statistic_equal(statistic, query->conditions[c].statistic);
	if (is_essential)
		return REPORT_ESSENTIAL;
	return statistic.kind == KS_STAT_MAX && is_run_table(query) ? PRIORITY_RUN_MAX :
								      usual_priority;
}

static void declare_value_columns(struct report *report, const struct ks_query *query)
{
	for (size_t c = 0; c < G_N_ELEMENTS(columns); c++) {
		if (!is_omitted(query, columns[c].statistic.kind))
			declare_column(report, columns[c].key, columns[c].title,
				       get_priority(query, columns[c].statistic,
						    columns[c].priority));
		if (columns[c].statistic.kind == KS_STAT_MAX)
			declare_column(report, "max_ts", "MAX AT", PRIORITY_MAX_TS);
	}
}

static void declare_wait_columns(struct report *report)
{
	static const char *const keys[] = { "open",	 "open_max", "discarded",
					    "uncertain", "inferred", "starts" };

	for (size_t i = 0; i < G_N_ELEMENTS(keys); i++)
		report_column(report, keys[i], nullptr);
}

void put_statistic(struct report *report, const struct ks_group *group,
		   struct ks_statistic statistic)
{
	__int128 value;

	if (!ks_group_get_statistic(group, statistic, &value)) {
		report_null(report);
	} else if (!ks_statistic_is_value(statistic)) {
		report_wide(report, value);
	} else if (statistic.kind == KS_STAT_MEAN && !group->summary->interval_kind) {
		report_literal(report,
			       format_mean(group, report_format() == REPORT_TABLE ? 2 : 6).text);
	} else {
		put_value(report, group, value,
			  statistic.kind != KS_STAT_MAX && statistic.kind != KS_STAT_SUM);
	}
}

static void put_statistics(struct report *report, const struct ks_query *query,
			   const struct ks_group *group)
{
	for (size_t c = 0; c < G_N_ELEMENTS(columns); c++) {
		if (!is_omitted(query, columns[c].statistic.kind))
			put_statistic(report, group, columns[c].statistic);
		if (columns[c].statistic.kind != KS_STAT_MAX)
			continue;
		if (group->count)
			report_time(report, group->summary->max_ts, group->summary->ts_unit);
		else
			report_null(report);
	}
}

static void add_note(GString *notes, uint64_t count, const char *label)
{
	if (count)
		g_string_append_printf(notes, "%s%" PRIu64 " %s", notes->len ? ", " : "", count,
				       label);
}

void append_notes(GString *notes, const struct ks_query *query, struct detail_columns details,
		  const struct ks_group *group)
{
	const struct ks_summary *summary = group->summary;

	add_note(notes, summary->open, "open");
	if (summary->open)
		g_string_append_printf(notes, " %s %s", summary->open > 1 ? "up to" : "for",
				       format_value(group, summary->open_max, false).text);
	add_note(notes, summary->discarded, "discarded");
	add_note(notes, summary->uncertain,
		 summary->interval_kind == KS_INTERVAL_RUN ? "partial" : "uncertain");
	add_note(notes, summary->inferred, "inferred");
	if (details.has_total || ks_query_needs_timers(query))
		add_note(notes, summary->max_total_latency.unknown_count, "with unknown lateness");
	if (details.has_steal || ks_query_needs_steal(query))
		add_note(notes, summary->steal.unknown_count, "with unknown steal");
}

static void put_wait_counts(struct report *report, const struct ks_stats *stats,
			    const struct ks_group *group, GString *starts)
{
	const struct ks_summary *summary = group->summary;

	report_optional_int(report, !stats->open_removed, (int64_t)summary->open);
	report_optional_int(report, summary->open, summary->open_max);
	report_optional_int(report, !stats->discarded_removed, (int64_t)summary->discarded);
	report_wide(report, summary->uncertain);
	report_wide(report, summary->inferred);
	g_string_truncate(starts, 0);
	for (unsigned int s = 0; s < KS_WAIT_START_COUNT; s++)
		if (summary->start_mask & 1U << s)
			g_string_append(g_string_append(starts, starts->len ? " " : ""),
					ks_wait_start_names[s]);
	report_text(report, starts->str);
}

/*
 * Sorted groups are scattered in memory, and nothing else runs while they are printed, so later
 * ones are prefetched. GCC drops the calls of a function that does nothing else.
 */
static const struct ks_group *get_row_with_prefetch(const GPtrArray *groups, size_t row)
{
	const char *far = groups->pdata[MIN(row + (size_t)2 * PREFETCH_DISTANCE, groups->len - 1)];
	const struct ks_group *near = groups->pdata[MIN(row + PREFETCH_DISTANCE, groups->len - 1)];

	for (size_t line = 0; line < GROUP_LINES; line++)
		__builtin_prefetch(far + line * CACHE_LINE);
	__builtin_prefetch(near->comm);
	if (near->summary)
		__builtin_prefetch(near->summary->values.values);
	return groups->pdata[row];
}

/* The columns after the keys. */
struct table {
	struct report *report;
	const struct ks_query *query;
	struct detail_columns details;
	bool has_leading_details;
	bool has_wait_columns; /* what a table has in its NOTES column */
	GString *scratch;
};

static void declare_summary_columns(const struct table *table)
{
	const struct ks_query *query = table->query;

	if (table->has_leading_details)
		declare_detail_columns(table->report, table->details);
	else
		declare_column(table->report, "count", "COUNT",
			       query->field ?
				       get_priority(query,
						    (struct ks_statistic){ KS_STAT_COUNT, 0 },
						    PRIORITY_COUNT) :
				       REPORT_ESSENTIAL);
	if (query->field)
		declare_value_columns(table->report, query);
	if (table->has_wait_columns)
		declare_wait_columns(table->report);
	if (!table->has_leading_details)
		declare_detail_columns(table->report, table->details);
}

static void put_summary(const struct table *table, const struct ks_stats *stats,
			const struct ks_group *group)
{
	if (table->has_leading_details)
		put_details(table->report, table->details, group);
	else
		report_wide(table->report, group->count);
	if (table->query->field)
		put_statistics(table->report, table->query, group);
	if (table->has_wait_columns)
		put_wait_counts(table->report, stats, group, table->scratch);
	if (!table->has_leading_details)
		put_details(table->report, table->details, group);
}

void print_table(const struct ks_stats *stats, size_t row_count)
{
	const struct ks_query *query = stats->query;
	const GPtrArray *groups = stats->groups.list;
	struct report *report = report_new();
	g_autoptr(GString) scratch = g_string_new(nullptr);
	const struct table table = {
		.report = report,
		.query = query,
		.details = choose_detail_columns(stats, row_count),
		.has_leading_details = is_run_table(query),
		.has_wait_columns = ks_query_has_durations(query) &&
				    report_format() != REPORT_TABLE,
		.scratch = scratch,
	};
	bool has_note_column = ks_query_has_durations(query) && !table.has_wait_columns;

	declare_key_columns(report, stats);
	declare_summary_columns(&table);
	if (stats->baseline) {
		report_begin_object(report, "baseline");
		declare_summary_columns(&table);
		report_end_object(report);
		report_change_columns(report);
	}
	if (has_note_column)
		report_note_column(report, "NOTES");
	for (size_t i = 0; i < row_count; i++) {
		const struct ks_group *group = get_row_with_prefetch(groups, i);

		put_keys(report, stats, group);
		put_summary(&table, stats, group);
		if (stats->baseline) {
			put_summary(&table, stats->baseline, group->baseline);
			report_change(report, get_change(group, query->sort_statistic));
		}
		if (has_note_column) {
			append_notes(g_string_truncate(scratch, 0), query, table.details, group);
			report_text(report, scratch->str);
		}
	}
	report_end(report);
}
