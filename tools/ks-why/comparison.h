/* --baseline: each total and cause before and after, and their change. */
#ifndef WHY_COMPARISON_H
#define WHY_COMPARISON_H

#include "cli/change.h"
#include "text_report.h"

struct change get_total_change(const struct ks_task_total *total);

/* A total's second line, and a row for each of its causes that changed most. */
void print_changes(struct text_report *report, const struct ks_task_total *total,
		   const struct row_style *style);

/* Adds what baseline omits, and the differences between the inputs that distort a comparison. */
void add_comparison_notes(GPtrArray *notes, const struct ks_explainer *explainer,
			  const struct ks_explainer *baseline);

/* The note that ends a text report. */
void add_pair_count_note(GPtrArray *notes, const struct ks_ranking *ranking);

#endif
