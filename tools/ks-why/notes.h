/*
 * The notes after a report: an array of distinct sentences. Advice on what to record names no
 * event that the trace contains or that its architecture lacks.
 */
#ifndef WHY_NOTES_H
#define WHY_NOTES_H

#include "sched/cause/explainer.h"

/* Starts with what the report omits or may have wrong. */
GPtrArray *notes_new(const struct ks_explainer *explainer);
[[gnu::format(printf, 2, 3)]] void notes_add(GPtrArray *notes, const char *format, ...);
void notes_add_timer(GPtrArray *notes, const struct ks_ranking *ranking);
void notes_add_cause(GPtrArray *notes, const struct ks_explainer *explainer, uint16_t machine,
		     const struct ks_cause *cause);
void notes_add_machine(GPtrArray *notes, const struct ks_explainer *explainer, uint16_t machine);

/* The options of trace-cmd record that would have shown cause, or NULL. The caller frees them. */
char *format_record_options(const struct ks_explainer *explainer, uint16_t machine,
			    const struct ks_cause *cause);

#endif
