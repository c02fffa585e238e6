/* The explainer's subjects other than waits: sleeps, runs, spans and ranges. */
#ifndef KS_SUBJECTS_H
#define KS_SUBJECTS_H

#include "explainer.h"

/* Starts the history's task logs. */
void ks_subjects_init(struct ks_explainer *explainer);

/* Takes each interval and sleep of the tracker, after the task's log has. */
void ks_subjects_add_interval(struct ks_explainer *explainer,
			      const struct ks_tracked_interval *interval);

/* For KS_SUBJECT_STATE: a wait of the task matches, and takes precedence. */
void ks_subjects_note_wait(struct ks_explainer *explainer, struct ks_tracked_task *task);

void ks_subjects_add_span(struct ks_explainer *explainer, const struct ks_entry *entry);
void ks_subjects_finish(struct ks_explainer *explainer);

/* In explainer.c: ranks an explanation that ks_ranking_accepts(). */
void ks_explainer_rank(struct ks_explainer *explainer, const struct ks_explanation *explanation);

#endif
