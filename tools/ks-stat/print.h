/* The output of ks-stat. row_count is that of the leading groups to print. */
#ifndef STAT_PRINT_H
#define STAT_PRINT_H

#include "cli/change.h"
#include "stat/stats.h"

/* The kind of interval that the totals and the messages on incomplete ones refer to. */
static inline enum ks_interval_kind get_incomplete_kind(const struct ks_query *query)
{
	if (query->interval_kind == KS_INTERVAL_SLEEP || query->interval_kind == KS_INTERVAL_SPAN)
		return query->interval_kind;
	return KS_INTERVAL_WAIT;
}

/* A table that is wider than its terminal loses columns in this order. */
enum column_priority {
	PRIORITY_P999 = REPORT_ESSENTIAL + 1,
	PRIORITY_P50,
	PRIORITY_MIN,
	PRIORITY_MEAN,
	PRIORITY_MAX_TS,
	PRIORITY_SUM,
	PRIORITY_RUN_MAX,
	PRIORITY_DETAIL,
	PRIORITY_P99,
	PRIORITY_COUNT,
	PRIORITY_SHARE,
	PRIORITY_CONDITION,
};

/* Declares one column, and leaves the report's priority at REPORT_ESSENTIAL. */
void declare_column(struct report *report, const char *key, const char *title,
		    unsigned int priority);

void print_table(const struct ks_stats *stats, size_t row_count);

/* The heaviest stacks. It is fatal if the inputs have none. */
void print_folded(const struct ks_stats *stats, size_t max_line_count);

/* Bars in the table format; in the others, a row for each bucket. */
void print_histograms(const struct ks_stats *stats, size_t row_count);

/* Totals and warnings under a table; in other formats, only warnings, on standard error. */
void print_footer(const struct ks_stats *stats, size_t row_count, bool has_histograms);

/* Evaluates the budget, and prints its violations on standard error. True if there are any. */
bool print_violations(const struct ks_stats *stats);

/* From details.c: the columns that intervals of one kind have beside their statistics. */
struct detail_columns {
	bool has_total, has_steal, has_run, has_self;
};

/* A table has only those with values in its rows. */
struct detail_columns choose_detail_columns(const struct ks_stats *stats, size_t row_count);
void declare_detail_columns(struct report *report, struct detail_columns columns);
void put_details(struct report *report, struct detail_columns columns,
		 const struct ks_group *group);

/* From cells.c: a group's keys and values, as cells of a report and as text. */
void declare_key_columns(struct report *report, const struct ks_stats *stats);
void put_keys(struct report *report, const struct ks_stats *stats, const struct ks_group *group);
void put_value(struct report *report, const struct ks_group *group, __int128 value, bool is_brief);

/* As in "victim (194), wakeup_latency". Not escaped; free it with g_free(). */
char *format_group_name(const struct ks_stats *stats, const struct ks_group *group);

/* The keys as the outermost frames of a stack. Not escaped; free it with g_strfreev(). */
char **format_key_frames(const struct ks_stats *stats, const struct ks_group *group);

/* Returned by value, since a table may have a million. */
struct number_text {
	char text[64];
};

struct number_text format_number(__int128 value);

/* A value of the group's field. A duration has three digits if is_brief, else three decimals. */
struct number_text format_value(const struct ks_group *group, __int128 value, bool is_brief);

/* The mean of a group that has values, without trailing zeros. */
struct number_text format_mean(const struct ks_group *group, unsigned int decimal_count);

/* From table.c, for comparison.c. */
void put_statistic(struct report *report, const struct ks_group *group,
		   struct ks_statistic statistic);
/* Appends what is unusual in the group's intervals, as a list. */
void append_notes(GString *notes, const struct ks_query *query, struct detail_columns details,
		  const struct ks_group *group);

/* From comparison.c: the table for --baseline, and the change of a group that has a baseline. */
void print_comparison(const struct ks_stats *stats, size_t row_count);
struct change get_change(const struct ks_group *group, struct ks_statistic statistic);
struct number_text format_change(const struct ks_group *group, struct ks_statistic statistic);

#endif
