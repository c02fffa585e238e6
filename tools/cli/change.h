/* The wording of a comparison with --baseline, for every program that has the option. */
#ifndef CLI_CHANGE_H
#define CLI_CHANGE_H

#include "report.h"
#include "stat/statistic.h"

#define CLI_BASELINE_OPTION { "baseline", "FILE", "compare with this earlier trace, by task name" }

/* Shown in place of the change, for what only the input has and what only the baseline has. */
#define CHANGE_NEW "new"
#define CHANGE_GONE "gone"
/* The note on a change that may be chance. */
#define CHANGE_FEW_SAMPLES "few samples"
/* The note on inputs whose waits start at different events. */
#define CHANGE_DIFFERENT_STARTS "Only one trace has waits from sched_waking, which are longer."

/* The note on inputs whose durations differ by more than a tenth, else NULL. g_free() it. */
char *change_describe_durations(int64_t before, int64_t after);

/* "NOUN: 3 paired, 1 new, 0 gone.", then the meaning of "?" if has_marks. g_free() it. */
char *change_describe_pair_counts(const char *noun, const uint64_t counts[KS_PAIR_GONE + 1],
				  bool has_marks);

/*
 * Writes the relative change, as "+412%", "-3.5%", "0%" or "from 0", without a NUL, and returns
 * its end. to has TEXT_NUMBER_SIZE bytes.
 */
char *text_change(char *to, __int128 before, __int128 after);

struct change {
	__int128 before, after;
	enum ks_pair_status status;
	bool has_values; /* before and after are both known */
	bool has_few_samples;
};

/* Likewise: "new", "gone", "-" without values, or text_change(); then "?" for few samples. */
char *text_marked_change(char *to, struct change change);

/* The columns status, change and few_samples of CSV and JSON Lines, and their cells. */
void report_change_columns(struct report *report);
void report_change(struct report *report, struct change change);

#endif
