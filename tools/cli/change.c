#include <inttypes.h>

#include "change.h"
#include "text.h"

static const char *const status_names[] = {
	[KS_PAIR_PAIRED] = "paired",
	[KS_PAIR_NEW] = CHANGE_NEW,
	[KS_PAIR_GONE] = CHANGE_GONE,
};

char *change_describe_durations(int64_t before, int64_t after)
{
	char before_text[TEXT_NUMBER_SIZE], after_text[TEXT_NUMBER_SIZE];

	if (!before || !after || ABS(after - before) <= before / 10)
		return nullptr;
	*text_duration(before_text, before, KS_UNIT_NS) = '\0';
	*text_duration(after_text, after, KS_UNIT_NS) = '\0';
	return g_strdup_printf("Counts and sums cover %s before, but %s after.", before_text,
			       after_text);
}

char *change_describe_pair_counts(const char *noun, const uint64_t counts[KS_PAIR_GONE + 1],
				  bool has_marks)
{
	return g_strdup_printf(
		"%s: %" PRIu64 " paired, %" PRIu64 " " CHANGE_NEW ", %" PRIu64 " " CHANGE_GONE
		".%s",
		noun, counts[KS_PAIR_PAIRED], counts[KS_PAIR_NEW], counts[KS_PAIR_GONE],
		has_marks ? " A ? marks a change from too " CHANGE_FEW_SAMPLES "." : "");
}

char *text_change(char *to, __int128 before, __int128 after)
{
	const char *literal = after == before ? "0%" : "from 0";
	double percent;

	if (after == before || !before)
		return mempcpy(to, literal, strlen(literal));
	percent = 100 * (double)(after - before) / (double)ABS(before);
	return to +
	       g_snprintf(to, TEXT_NUMBER_SIZE, "%+.*f%%", ABS(percent) < 100 ? 1 : 0, percent);
}

char *text_marked_change(char *to, struct change change)
{
	const char *literal = change.status == KS_PAIR_PAIRED ? "-" : status_names[change.status];

	if (change.status == KS_PAIR_PAIRED && change.has_values)
		to = text_change(to, change.before, change.after);
	else
		to = mempcpy(to, literal, strlen(literal));
	return mempcpy(to, "?", change.has_few_samples);
}

void report_change_columns(struct report *report)
{
	report_column(report, "status", nullptr);
	report_column(report, "change", nullptr);
	report_column(report, "few_samples", nullptr);
}

void report_change(struct report *report, struct change change)
{
	double fraction = (double)(change.after - change.before) /
			  (double)(ABS(change.before) ?: 1);
	char text[TEXT_NUMBER_SIZE];

	report_text(report, status_names[change.status]);
	if (change.has_values && (change.before || !change.after))
		report_literal(report, g_ascii_formatd(text, sizeof(text), "%.6f", fraction));
	else
		report_null(report);
	report_bool(report, change.has_few_samples);
}
