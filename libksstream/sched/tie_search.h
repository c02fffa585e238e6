/* Search for the valid orders of a conflict: one task's steps on several CPUs in one tie. */
#ifndef KS_TIE_SEARCH_H
#define KS_TIE_SEARCH_H

#include "hypothesis.h"

/* A larger conflict is not searched. */
enum { MAX_TRANSITIONS = 2048, MAX_SEQUENCES = 16 };

/* A switch is two transitions: one task's switch-out, then another's switch-in. */
struct transition {
	const struct step *step;
	bool is_switch_out;
	int8_t wakeup_balance; /* 1 if it can end a sleep, -1 if it starts one */
};

/* The index range of the transitions of one source. */
struct sequence {
	uint32_t source;
	uint32_t next, end;
	uint64_t stride; /* what each of them adds to search_node.position */
};

/* A prefix of an order. */
struct search_node {
	uint64_t position; /* encodes how many transitions of each sequence are applied */
	struct hypothesis hypothesis;
	int32_t wakeup_balance; /* the sum over the remaining transitions */
};

struct conflict {
	struct task *task;
	struct machine *machine;
	int64_t ts;
	struct transition *transitions;
	uint32_t transition_count;
	struct sequence sequences[MAX_SEQUENCES];
	uint32_t sequence_count; /* may exceed MAX_SEQUENCES */
	bool switches, migrates;
	const struct step *waking; /* any sched_waking among the steps, or NULL */
	/* The search: */
	GHashTable *outcomes; /* by visited node */
	uint32_t node_budget; /* the number of nodes that may still be visited */
	bool strict;
	bool is_unconstrained; /* the search started from every possible state */
	uint64_t starts; /* the hypotheses before the tie from which some order is possible */
	uint64_t ends; /* the task's hypotheses after the tie, or 0 if those are not known */
	int32_t end_cpu;
	/* The order that is being applied: */
	bool follows_valid_order; /* it is one of the valid orders that the search found */
	struct search_node node;
};

/* How probable a transition is as the next one. */
enum rank { RANK_PROBABLE, RANK_POSSIBLE, RANK_INVALID };

/* Call it for all the task's transitions, sorted by source. conflict is zeroed but for its task. */
void ks_conflict_add_step(struct conflict *conflict, const struct step *step, bool is_switch_out);

/* Searches the valid orders, and marks in task.tie the waits on which they differ. */
void ks_conflict_search_orders(struct ks_tracker *tracker, struct conflict *conflict);

/* For the next transition of a source. */
enum rank ks_conflict_rank_step(const struct conflict *conflict, const struct step *step,
				bool is_switch_out);
void ks_conflict_apply_step(struct conflict *conflict, const struct step *step);

/* A wake-up or migration that may come next, or NULL. */
const struct step *ks_conflict_find_fallback_step(const struct conflict *conflict);

/* After the last transition: gives the task every valid hypothesis, and releases the conflict. */
void ks_conflict_finish(struct ks_tracker *tracker, struct conflict *conflict);

#endif
