/* The lines after the rows: totals, and warnings about missing data. */
#include <inttypes.h>

#include "cli/advice.h"
#include "cli/change.h"
#include "cli/output.h"
#include "cli/text.h"
#include "print.h"
#include "stat/baseline.h"

struct totals {
	uint64_t samples, open, discarded, uncertain;
};

static const char *get_plural_suffix(uint64_t count)
{
	return count == 1 ? "" : "s";
}

static struct totals sum_intervals(const GPtrArray *groups, enum ks_interval_kind kind)
{
	struct totals totals = { 0 };

	for (unsigned int i = 0; i < groups->len; i++) {
		const struct ks_group *group = groups->pdata[i];

		if (!group->summary || group->summary->interval_kind != kind)
			continue;
		totals.samples += group->count;
		totals.open += group->summary->open;
		totals.discarded += group->summary->discarded;
		totals.uncertain += group->summary->uncertain;
	}
	return totals;
}

static void append_starts(GString *lines, const struct ks_stats *stats)
{
	bool has_starts = false;

	for (size_t s = 0; s < KS_WAIT_START_COUNT; s++) {
		if (!stats->start_counts[s])
			continue;
		g_string_append_printf(lines, "%s %s (%" PRIu64 ")",
				       has_starts ? "," : "Wake-up waits start at",
				       ks_wait_start_names[s], stats->start_counts[s]);
		has_starts = true;
	}
	g_string_append(lines, has_starts ? ".\n" : "There are no wake-up waits.\n");
}

static void append_wait_count(GString *lines, uint64_t count, const char *kind, bool is_removed)
{
	if (is_removed)
		g_string_append_printf(lines, "%s ones filtered out", kind);
	else
		g_string_append_printf(lines, "%" PRIu64 " %s", count, kind);
}

static void append_totals(GString *lines, const struct ks_stats *stats, struct totals totals)
{
	enum ks_interval_kind kind = get_incomplete_kind(stats->query);

	g_string_append_printf(lines, "%" PRIu64 " %s%s", totals.samples,
			       ks_interval_kind_get_name(kind), get_plural_suffix(totals.samples));
	if (kind != KS_INTERVAL_SPAN)
		g_string_append_printf(lines, ", %" PRIu64 " uncertain", totals.uncertain);
	g_string_append(lines, "; not counted: ");
	append_wait_count(lines, totals.open, "open", stats->open_removed);
	g_string_append(lines, ", ");
	append_wait_count(lines, totals.discarded, "discarded", stats->discarded_removed);
	g_string_append(lines, ".\n");
	if (totals.discarded)
		g_string_append_printf(lines,
				       "Long %ss are discarded more often than short ones, "
				       "so the true figures may be worse.\n",
				       ks_interval_kind_get_name(kind));
}

static void append_timers(GString *lines, const struct ks_stats *stats)
{
	if (ks_query_needs_timers(stats->query) && stats->initial_timer_count)
		g_string_append_printf(lines,
				       "Timer lateness is not counted in %" PRIu64
				       " wait%s at the start of the data.\n",
				       stats->initial_timer_count,
				       get_plural_suffix(stats->initial_timer_count));
}

static void append_marks(GString *lines, const struct ks_stats *stats)
{
	uint64_t gaps = ks_stats_get_gap_count(stats);
	struct number_text lost = format_number(stats->lost_count);

	if (gaps && stats->lost_count)
		g_string_append_printf(lines, "%s%s events were lost, in %" PRIu64 " gap%s.\n",
				       stats->has_uncounted_gaps || stats->gap_end_count < gaps ?
					       "More than " :
					       "",
				       lost.text, gaps, get_plural_suffix(gaps));
	else if (gaps)
		g_string_append_printf(lines, "Events were lost in %" PRIu64 " gap%s.\n", gaps,
				       get_plural_suffix(gaps));
	if (stats->has_unmarked_gaps)
		g_string_append(
			lines,
			"There are unmarked gaps: a script removed waits, or loss marks were filtered out.\n");
	if (stats->clock_step_count)
		g_string_append_printf(lines,
				       "A clock stepped back %" PRIu64
				       " time%s; intervals there are too short.\n",
				       stats->clock_step_count,
				       get_plural_suffix(stats->clock_step_count));
}

/* What is missing from the baseline, in the words used for the input. */
static void append_baseline_totals(GString *lines, const struct ks_stats *baseline, bool has_totals)
{
	struct totals totals = sum_intervals(baseline->groups.list,
					     get_incomplete_kind(baseline->query));
	g_autoptr(GString) own_lines = g_string_new(nullptr);
	g_auto(GStrv) split = nullptr;

	if (has_totals)
		append_totals(own_lines, baseline, totals);
	append_marks(own_lines, baseline);
	split = g_strsplit(own_lines->str, "\n", -1);
	for (char **line = split; *line && **line; line++)
		g_string_append_printf(lines, "Baseline: %s\n", *line);
}

static void append_pair_counts(GString *lines, const struct ks_stats *stats)
{
	uint64_t counts[KS_PAIR_GONE + 1] = {};
	g_autofree char *note = nullptr;

	for (unsigned int i = 0; i < stats->groups.list->len; i++)
		counts[ks_group_get_pair_status(stats->groups.list->pdata[i])]++;
	note = change_describe_pair_counts("Rows", counts, stats->query->field != nullptr);
	g_string_append_printf(lines, "%s\n", note);
}

/* Warns of differences between the recordings that distort the comparison. */
static void append_mismatches(GString *lines, const struct ks_stats *stats)
{
	g_autofree char *note = change_describe_durations(stats->baseline->duration,
							  stats->duration);

	if (note)
		g_string_append_printf(lines, "%s\n", note);
	if (ks_stats_have_different_starts(stats))
		g_string_append(lines, CHANGE_DIFFERENT_STARTS "\n");
}

static void print_as_notes(const GString *lines)
{
	g_auto(GStrv) notes = g_strsplit(lines->str, "\n", -1);

	for (char **note = notes; *note && **note; note++)
		cli_note("%s", *note);
}

void print_footer(const struct ks_stats *stats, size_t row_count, bool has_histograms)
{
	const GPtrArray *groups = stats->groups.list;
	enum ks_interval_kind kind = get_incomplete_kind(stats->query);
	struct totals totals = sum_intervals(groups, kind);
	bool is_table = report_format() == REPORT_TABLE;
	/* Otherwise the rows have these numbers. */
	bool needs_totals = is_table || has_histograms || stats->stacks || row_count < groups->len;
	bool has_totals = stats->query->interval_kind == kind || totals.samples || totals.open ||
			  totals.discarded;
	g_autoptr(GString) lines = g_string_new(nullptr);

	if (is_table && row_count < groups->len)
		g_string_append_printf(lines, "%zu of %u rows.\n", row_count, groups->len);
	if (is_table && stats->baseline)
		append_pair_counts(lines, stats);
	if (has_totals && needs_totals &&
	    (is_table || totals.open || totals.discarded || totals.uncertain))
		append_totals(lines, stats, totals);
	if (has_totals && is_table && kind == KS_INTERVAL_WAIT)
		append_starts(lines, stats);
	if (is_table && !stats->baseline && choose_detail_columns(stats, row_count).has_total)
		g_string_append(
			lines,
			"MAX TOTAL adds the timer's lateness; --field total_latency judges it.\n");
	append_timers(lines, stats);
	if (stats->has_unknown_tgids)
		g_string_append_printf(
			lines, "Tasks whose process is unknown share a row%s.\n",
			cli_get_advice(&(struct ks_error){ .code = KS_ERROR_NO_TGIDS }));
	if (stats->has_recorded_events && stats->has_intervals &&
	    !ks_query_has_key(stats->query, KS_KEY_EVENT))
		g_string_append(lines, "The counts include ks-sched's runs and waits; "
				       "--waits gives the latencies.\n");
	append_marks(lines, stats);
	if (stats->baseline) {
		append_baseline_totals(lines, stats->baseline, has_totals && is_table);
		append_mismatches(lines, stats);
	}
	if (!is_table)
		print_as_notes(lines);
	else if (lines->len)
		cli_printf("\n%s", lines->str);
}
