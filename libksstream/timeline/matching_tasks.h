/*
 * The tasks that a selector matches by pid, or by the tgid or name at their last entry in some bin.
 * It finds those without a run or wait in the range, which have no lane by then.
 */
#ifndef KS_MATCHING_TASKS_H
#define KS_MATCHING_TASKS_H

#include <ksstream/names.h>

#include "histo/bins.h"
#include "select/tgid_history.h"

static inline bool ks_selector_matches_pid_or_comm(struct ks_selector *selector, int32_t pid,
						   const char *comm)
{
	return ks_number_set_contains(&selector->pids, pid) ||
	       (selector->comm_count && ks_selector_matches_comm(selector, comm));
}

struct ks_matching_tasks;

/* The result lasts as long as events. bins and selector must outlive it. tgids may be NULL. */
struct ks_matching_tasks *ks_matching_tasks_new(struct ks_events *events,
						const struct ks_bins *bins,
						struct ks_selector *selector,
						struct ks_tgid_history *tgids);

/* Pass every matrix of the input, in order, with its payloads, after tgids has seen it. */
void ks_matching_tasks_add(struct ks_matching_tasks *tasks, const struct ks_matrix *matrix);

/* Visits each task with its latest matching name, in no particular order. */
void ks_matching_tasks_foreach(const struct ks_matching_tasks *tasks, ks_name_fn *visit,
			       void *context);

#endif
