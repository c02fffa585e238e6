/* --hist: the number of values of each group between successive powers of two. */
#include "cli/blocks.h"
#include "cli/output.h"
#include "cli/text.h"
#include "print.h"

/* LABEL_COLUMNS is the room for two durations and a count of 8 digits, with their gaps. */
enum { BAR_COLUMNS = 40, MIN_BAR_COLUMNS = 8, LABEL_COLUMNS = 28 };

static unsigned int get_bar_width(void)
{
	if (report_format() != REPORT_TABLE || !cli_output_is_terminal())
		return BAR_COLUMNS;
	return MIN(MAX(cli_output_columns(), LABEL_COLUMNS + MIN_BAR_COLUMNS) - LABEL_COLUMNS,
		   BAR_COLUMNS);
}

static void put_bounds(struct report *report, const struct ks_group *group, int octave)
{
	__int128 max_magnitude = ((__int128)1 << ABS(octave)) - 1;
	__int128 min_magnitude = (max_magnitude + 1) / 2;

	put_value(report, group, octave < 0 ? -max_magnitude : min_magnitude, true);
	put_value(report, group, octave < 0 ? -min_magnitude : max_magnitude, true);
}

static void put_bar(struct report *report, uint64_t count, uint64_t max_count)
{
	g_autofree char *bar = cli_bar((double)count / (double)max_count, get_bar_width());

	report_text(report, bar);
}

/* From the first occupied octave to the last. The group has values. */
static void put_buckets(struct report *report, const struct ks_stats *stats,
			const struct ks_group *group)
{
	uint64_t counts[KS_OCTAVE_COUNT];
	uint64_t cumulative_count = 0;
	uint64_t max_count = 0;

	ks_distribution_count_octaves(&group->summary->values, counts);
	for (int i = 0; i < KS_OCTAVE_COUNT; i++)
		max_count = MAX(max_count, counts[i]);
	for (int i = 0; cumulative_count < group->count; i++) {
		cumulative_count += counts[i];
		if (!cumulative_count)
			continue;
		if (report_format() != REPORT_TABLE)
			put_keys(report, stats, group);
		put_bounds(report, group, i - KS_MAX_OCTAVE);
		report_wide(report, counts[i]);
		put_bar(report, counts[i], max_count);
	}
}

static struct report *start_report(const struct ks_stats *stats)
{
	struct report *report = report_new();

	if (report_format() != REPORT_TABLE)
		declare_key_columns(report, stats);
	report_column(report, "low", "FROM");
	report_column(report, "high", "TO");
	report_column(report, "count", "COUNT");
	report_column(report, nullptr, "");
	return report;
}

static void print_bars(const struct ks_stats *stats, const struct ks_group *group)
{
	g_autofree char *name = format_group_name(stats, group);
	g_autofree char *title = text_escaped(name);
	struct report *report = start_report(stats);

	cli_printf("\n%s:\n", title);
	put_buckets(report, stats, group);
	report_end(report);
}

void print_histograms(const struct ks_stats *stats, size_t row_count)
{
	const GPtrArray *groups = stats->groups.list;
	struct report *shared_report = report_format() == REPORT_TABLE ? nullptr :
									 start_report(stats);

	for (size_t i = 0; i < row_count; i++) {
		const struct ks_group *group = groups->pdata[i];

		if (group->count && shared_report)
			put_buckets(shared_report, stats, group);
		else if (group->count)
			print_bars(stats, group);
	}
	if (shared_report)
		report_end(shared_report);
}
