/* --baseline: each group's statistics before and after, and their change. */
#include "cli/change.h"
#include "cli/text.h"
#include "print.h"
#include "stat/baseline.h"

/* A statistic of the table. Its three columns fit the terminal together or not at all. */
struct compared_statistic {
	struct ks_statistic statistic;
	unsigned int priority;
};

static void add_statistic(GArray *statistics, struct ks_statistic statistic, unsigned int priority)
{
	for (unsigned int i = 0; i < statistics->len; i++)
		if (ks_statistic_equal(
			    g_array_index(statistics, struct compared_statistic, i).statistic,
			    statistic))
			return;
	g_array_append_vals(statistics, &(struct compared_statistic){ statistic, priority }, 1);
}

/* The one that orders the rows comes first, then those of the budget. */
static GArray *choose_statistics(const struct ks_query *query)
{
	GArray *statistics = g_array_new(false, false, sizeof(struct compared_statistic));

	add_statistic(statistics, query->sort_statistic, REPORT_ESSENTIAL);
	for (size_t c = 0; c < query->condition_count; c++)
		add_statistic(statistics, query->conditions[c].statistic, PRIORITY_CONDITION);
	add_statistic(statistics, (struct ks_statistic){ KS_STAT_COUNT, 0 }, PRIORITY_COUNT);
	if (query->field) {
		add_statistic(statistics, (struct ks_statistic){ KS_STAT_MAX, 0 }, PRIORITY_DETAIL);
		add_statistic(statistics, (struct ks_statistic){ KS_STAT_SUM, 0 }, PRIORITY_SUM);
	}
	return statistics;
}

struct change get_change(const struct ks_group *group, struct ks_statistic statistic)
{
	struct change change = { .status = ks_group_get_pair_status(group),
				 .has_few_samples = ks_group_has_few_samples(group, statistic) };

	change.has_values = ks_group_get_statistic(group->baseline, statistic, &change.before) &&
			    ks_group_get_statistic(group, statistic, &change.after);
	/* Means are scaled alike, to keep their fractions. */
	if (change.has_values && statistic.kind == KS_STAT_MEAN) {
		change.before = ks_distribution_get_mean(&group->baseline->summary->values, KS_PPM);
		change.after = ks_distribution_get_mean(&group->summary->values, KS_PPM);
	}
	return change;
}

struct number_text format_change(const struct ks_group *group, struct ks_statistic statistic)
{
	struct number_text result;

	*text_marked_change(result.text, get_change(group, statistic)) = '\0';
	return result;
}

static void declare_statistic_columns(struct report *report,
				      const struct compared_statistic *compared)
{
	g_autofree char *name = ks_statistic_format(compared->statistic);
	g_autofree char *upper_name = g_ascii_strup(name, -1);
	g_autofree char *title = g_strconcat(upper_name, " BEFORE", nullptr);

	declare_column(report, nullptr, title, compared->priority);
	declare_column(report, nullptr, "AFTER", compared->priority);
	declare_column(report, nullptr, "CHANGE", compared->priority);
}

static void put_statistic_cells(struct report *report, const struct ks_group *group,
				struct ks_statistic statistic)
{
	put_statistic(report, group->baseline, statistic);
	put_statistic(report, group, statistic);
	report_literal(report, format_change(group, statistic).text);
}

static void format_notes(GString *notes, const struct ks_query *query, const struct ks_group *group)
{
	g_autoptr(GString) before = g_string_new(nullptr);

	append_notes(g_string_truncate(notes, 0), query, (struct detail_columns){}, group);
	append_notes(before, query, (struct detail_columns){}, group->baseline);
	if (before->len)
		g_string_append_printf(notes, "%sbefore: %s", notes->len ? ", " : "", before->str);
}

void print_comparison(const struct ks_stats *stats, size_t row_count)
{
	const struct ks_query *query = stats->query;
	const GPtrArray *groups = stats->groups.list;
	g_autoptr(GArray) array = choose_statistics(query);
	const struct compared_statistic *statistics =
		(const struct compared_statistic *)array->data;
	g_autoptr(GString) notes = g_string_new(nullptr);
	struct report *report = report_new();
	bool has_note_column = ks_query_has_durations(query);

	declare_key_columns(report, stats);
	for (unsigned int s = 0; s < array->len; s++)
		declare_statistic_columns(report, &statistics[s]);
	if (has_note_column)
		report_note_column(report, "NOTES");
	for (size_t i = 0; i < row_count; i++) {
		put_keys(report, stats, groups->pdata[i]);
		for (unsigned int s = 0; s < array->len; s++)
			put_statistic_cells(report, groups->pdata[i], statistics[s].statistic);
		if (has_note_column) {
			format_notes(notes, query, groups->pdata[i]);
			report_text(report, notes->str);
		}
	}
	report_end(report);
}
