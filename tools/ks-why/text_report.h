/* What the parts of the text report share. */
#ifndef WHY_TEXT_REPORT_H
#define WHY_TEXT_REPORT_H

#include "output.h"

#define INDENT "   "

enum { MAX_ROWS = 8 }; /* of causes; the rest share one */

struct text_report {
	struct ks_explainer *explainer;
	const struct ks_header *header;
	const char *operand; /* shell-quoted, or NULL if the input cannot be reopened */
	GPtrArray *notes;
	bool *is_reported; /* by machine: an interval of it is in the report */
};

struct number_text format_time(int64_t ts);
void print_name(const char *name);

/* prio may be KS_NO_PRIO. */
void print_task(const char *comm, int32_t pid, int32_t prio);

/* The task of a heading, and its machine if there are several. */
void print_subject(struct text_report *report, const struct ks_tracked_task *task);

struct row_style {
	/* Prints what follows a row's percentage and duration. */
	void (*print_cause)(const struct ks_tracked_task *task, const struct ks_share *share);
	int kind_width; /* of the column for the cause's kind that this starts with, or 0 */
};

/* Prints a row for each large share, and one for the rest. */
void print_shares(struct text_report *report, const struct ks_tracked_task *task,
		  struct ks_shares shares, int64_t total_duration, const struct row_style *style);

/* " in 3 waits, 1 still open", then the same for any baseline. */
void print_counts(const struct ks_task_total *total);

/* range_report.c: sleeps, runs, spans and ranges, after their rank. */
void print_range_explanation(struct text_report *report, const struct ks_explanation *explanation);
void print_range_total(struct text_report *report, const struct ks_task_total *total);

/* plot_command.c */
void print_plot_command(const struct text_report *report, const struct ks_explanation *explanation);

/* path as a shell word, or NULL if another process cannot open it. The caller frees it. */
char *quote_operand(const char *path);

#endif
