/* The columns that depend on the kind of interval: total latency, steal, CPU use and self time. */
#include "print.h"

struct detail_columns choose_detail_columns(const struct ks_stats *stats, size_t row_count)
{
	const struct ks_query *query = stats->query;
	enum ks_interval_kind kind = query->interval_kind;
	bool is_table = report_format() == REPORT_TABLE;
	struct detail_columns columns = {};

	if (!kind)
		return columns;
	if (!is_table) {
		columns.has_total = kind == KS_INTERVAL_WAIT;
		columns.has_steal = kind == KS_INTERVAL_WAIT || kind == KS_INTERVAL_RUN;
	}
	for (size_t i = 0; is_table && (stats->has_timers || stats->has_steal) && i < row_count;
	     i++) {
		const struct ks_group *group = stats->groups.list->pdata[i];

		columns.has_total |= group->summary->max_total_latency.known_count &&
				     !ks_query_needs_timers(query);
		columns.has_steal |= group->summary->steal.value && !ks_query_needs_steal(query);
	}
	columns.has_run = kind == KS_INTERVAL_RUN && !ks_query_needs_steal(query);
	columns.has_self = kind == KS_INTERVAL_SPAN;
	return columns;
}

void declare_detail_columns(struct report *report, struct detail_columns columns)
{
	if (columns.has_total) {
		declare_column(report, "max_total_latency", "MAX TOTAL", PRIORITY_DETAIL);
		report_column(report, "timer_unknown", nullptr);
	}
	if (columns.has_run) {
		report_column(report, nullptr, "TIME");
		declare_column(report, "share", "SHARE", PRIORITY_SHARE);
	}
	if (columns.has_steal) {
		declare_column(report, "steal", "STEAL", PRIORITY_DETAIL);
		report_column(report, "steal_unknown", nullptr);
	}
	if (columns.has_run) {
		declare_column(report, "switches", "SWITCHES", PRIORITY_COUNT);
		declare_column(report, "migrations", "MIGRATIONS", PRIORITY_DETAIL);
	}
	if (columns.has_self)
		declare_column(report, "self_duration", "SELF", PRIORITY_DETAIL);
}

static void put_partial_time(struct report *report, const struct ks_group *group,
			     struct ks_partial_value time)
{
	if (time.known_count)
		put_value(report, group, time.value, false);
	else
		report_null(report);
	report_wide(report, time.unknown_count);
}

/* Of one CPU over the machine's data, as in top: a percentage in a table, else a fraction. */
static void put_share(struct report *report, const struct ks_summary *summary)
{
	double share;
	char text[64];

	if (summary->machine_duration <= 0) {
		report_null(report);
		return;
	}
	share = (double)summary->values.sum / (double)summary->machine_duration;
	if (report_format() == REPORT_TABLE)
		g_snprintf(text, sizeof(text), "%.1f%%", 100 * share);
	else
		g_ascii_formatd(text, sizeof(text), "%.6f", share);
	report_literal(report, text);
}

void put_details(struct report *report, struct detail_columns columns, const struct ks_group *group)
{
	const struct ks_summary *summary = group->summary;

	if (columns.has_total)
		put_partial_time(report, group, summary->max_total_latency);
	if (columns.has_run) {
		put_value(report, group, summary->values.sum, false);
		put_share(report, summary);
	}
	if (columns.has_steal)
		put_partial_time(report, group, summary->steal);
	if (columns.has_run) {
		report_wide(report, summary->switch_count);
		report_optional_int(report, summary->migrations.known_count,
				    summary->migrations.value);
	}
	if (columns.has_self)
		put_value(report, group, summary->self_duration, false);
}
