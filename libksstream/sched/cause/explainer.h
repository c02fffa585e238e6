/* Explains the intervals that a query selects, in one pass. Only those to be reported get causes.
 */
#ifndef KS_EXPLAINER_H
#define KS_EXPLAINER_H

#include <ksstream/interval.h>

#include "ranking.h"

struct ks_explainer {
	struct ks_history history; /* first, so that the hooks' context converts to either */
	struct ks_ranking ranking; /* the result */
	GPtrArray *recorded_events; /* those with entries, except the scheduler's */
	/* Private: */
	struct ks_events *events;
	struct ks_intervals *intervals;
	struct spool_array summed_intervals; /* of a summary */
	struct ks_syscall_scan *syscalls;
	struct ks_classifier *span_fields;
	GStringChunk *span_names;
	GPtrArray *state_candidates;
	bool has_vcpus;
};

/*
 * The header must have its time ranges, and the map of vcpus be complete. symbols may be NULL.
 * query is copied; the other arguments and its selector must outlive explainer.
 */
void ks_explainer_init(struct ks_explainer *explainer, struct ks_events *events,
		       struct ks_vcpus *vcpus, struct ks_symbols *symbols,
		       const struct ks_cause_query *query);
void ks_explainer_release(struct ks_explainer *explainer);

[[nodiscard]] int ks_explainer_add_matrix(struct ks_explainer *explainer,
					  const struct ks_matrix *matrix, struct ks_error *err);

/* Sorts the ranking and attributes its causes. */
[[nodiscard]] int ks_explainer_finish(struct ks_explainer *explainer, struct ks_error *err);

#endif
