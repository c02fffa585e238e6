#include "comparison.h"
#include "cli/output.h"
#include "notes.h"
#include "sched/cause/comparison.h"

#define ROW_FORMAT INDENT "%10s  %10s  %8s  "

struct change get_total_change(const struct ks_task_total *total)
{
	return (struct change){ total->baseline->duration, total->duration,
				ks_task_total_get_pair_status(total), true,
				ks_task_total_has_few_samples(total) };
}

static void start_row(struct change change)
{
	struct number_text text;

	*text_marked_change(text.text, change) = '\0';
	cli_printf(
		ROW_FORMAT,
		change.status == KS_PAIR_NEW ? "-" : format_duration((int64_t)change.before).text,
		change.status == KS_PAIR_GONE ? "-" : format_duration((int64_t)change.after).text,
		text.text);
}

static void start_cause_row(const struct ks_task_total *total, int64_t before, int64_t after)
{
	enum ks_pair_status status = !before ? KS_PAIR_NEW : !after ? KS_PAIR_GONE : KS_PAIR_PAIRED;

	start_row((struct change){ before, after, status, true,
				   ks_task_total_has_few_samples(total) });
}

static int64_t get_change_size(const struct ks_share *share)
{
	return ABS(share->duration - share->baseline);
}

void print_changes(struct text_report *report, const struct ks_task_total *total,
		   const struct row_style *style)
{
	const struct ks_share *items = total->causes.items;
	size_t count = total->causes.count;
	size_t rest_first = 0, rest_end = count; /* the shares without a row of their own */
	int64_t before = 0, after = 0;

	cli_printf(ROW_FORMAT "CAUSE\n", "BEFORE", "AFTER", "CHANGE");
	start_row(get_total_change(total));
	cli_printf("all\n");
	/* The largest increases are at the start, and the largest decreases at the end. */
	for (size_t row = 0; row < (count > MAX_ROWS ? MAX_ROWS - 1 : count); row++)
		if (get_change_size(&items[rest_first]) >= get_change_size(&items[rest_end - 1]))
			rest_first++;
		else
			rest_end--;
	for (size_t i = 0; i < count; i++) {
		if (i >= rest_first && i < rest_end) {
			before = ks_add_durations(before, items[i].baseline);
			after = ks_add_durations(after, items[i].duration);
			continue;
		}
		start_cause_row(total, items[i].baseline, items[i].duration);
		style->print_cause(&total->task, &items[i]);
		cli_printf("\n");
		if (items[i].duration)
			notes_add_cause(report->notes, report->explainer, total->task.machine,
					items[i].cause);
	}
	if (rest_first < rest_end) {
		start_cause_row(total, before, after);
		cli_printf("%*s%zu smaller changes\n", style->kind_width, "",
			   rest_end - rest_first);
	}
}

static bool starts_at_waking(const struct ks_explainer *explainer, uint16_t machine)
{
	return ks_tracker_get_counts(explainer->history.tracker, machine)
		       ->events[KS_SCHED_WAKING] &&
	       strcmp(explainer->history.header->machines[machine].sched,
		      ks_start_names[KS_START_WAKEUP]) != 0;
}

void add_comparison_notes(GPtrArray *notes, const struct ks_explainer *explainer,
			  const struct ks_explainer *baseline)
{
	g_autoptr(GPtrArray) baseline_notes = notes_new(baseline);
	g_autofree char *duration_note = change_describe_durations(
		baseline->ranking.covered_duration, explainer->ranking.covered_duration);

	for (unsigned int i = 0; i < baseline_notes->len; i++)
		notes_add(notes, "In the baseline: %s", (const char *)baseline_notes->pdata[i]);
	if (duration_note)
		notes_add(notes, "%s", duration_note);
	for (uint16_t m = 0; m < explainer->history.header->n_machines; m++)
		if (starts_at_waking(explainer, m) != starts_at_waking(baseline, m))
			notes_add(notes, CHANGE_DIFFERENT_STARTS);
}

void add_pair_count_note(GPtrArray *notes, const struct ks_ranking *ranking)
{
	g_autofree char *note = change_describe_pair_counts("Totals", ranking->pair_counts, true);

	notes_add(notes, "%s", note);
}
