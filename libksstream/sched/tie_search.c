#include "tie_search.h"

/* Keeps time and memory linear in the length of a tie. */
enum { NODES_PER_TRANSITION = 32, MIN_NODE_BUDGET = 1024 };

/* A node's key has its hypothesis in the low bits, and its position in the rest. */
enum { HYPOTHESIS_BITS = 6, CPU_BITS = 16, POSITION_BITS = 64 - HYPOTHESIS_BITS - CPU_BITS };

/*
 * An outcome encodes the waits that the rest of an order ends: the kind of the wait from
 * before the tie, plus TIED_PREEMPTION for each preemption within it. The other
 * switch-ins end wake-up waits.
 */
enum {
	OUTCOME_INVALID = 0,
	EARLIER_UNKNOWN = 1,
	EARLIER_WAKEUP = 2,
	EARLIER_PREEMPTION = 3,
	EARLIER_MASK = 3,
	OUTCOME_VALID = 4,
	TIED_PREEMPTION = 8,
};

#define ALL_HYPOTHESES \
	(HYPOTHESES_WITH_AGE(AGE_UNKNOWN) & ~HYPOTHESES_IN_STATE(TASK_PREEMPTED_OR_SLEEPING) & \
	 ~(HYPOTHESES_IN_STATE(TASK_DEAD) & HYPOTHESES_PENDING))

static int8_t get_wakeup_balance(const struct step *step, bool is_switch_out)
{
	enum ks_state state = step->event.state;

	if (!has_seen_kind(step->machine, KS_SCHED_WAKEUP))
		return 0;
	if (is_switch_out)
		return is_runnable(state) || is_dead(state) ? 0 : -1;
	return step->event.kind == KS_SCHED_WAKEUP ? 1 : 0;
}

void ks_conflict_add_step(struct conflict *conflict, const struct step *step, bool is_switch_out)
{
	struct transition transition = { step, is_switch_out,
					 get_wakeup_balance(step, is_switch_out) };
	uint32_t i = conflict->transition_count++;

	if (!i)
		conflict->transitions = g_new(struct transition,
					      conflict->task->tie.transition_count);
	conflict->machine = step->machine;
	conflict->ts = step->entry.ts;
	conflict->switches |= step->event.kind == KS_SCHED_SWITCH;
	conflict->migrates |= step->event.kind == KS_SCHED_MIGRATE;
	if (step->event.kind == KS_SCHED_WAKING)
		conflict->waking = step;
	conflict->node.wakeup_balance += transition.wakeup_balance;
	conflict->transitions[i] = transition;
	if ((!i || conflict->transitions[i - 1].step->source != step->source) &&
	    conflict->sequence_count++ < MAX_SEQUENCES)
		conflict->sequences[conflict->sequence_count - 1] = (struct sequence){ step->source,
										       i, i, 0 };
	if (conflict->sequence_count <= MAX_SEQUENCES)
		conflict->sequences[conflict->sequence_count - 1].end++;
}

/* False if the conflict is too large. */
static bool assign_strides(struct conflict *conflict)
{
	uint64_t stride = 1;

	if (conflict->transition_count > MAX_TRANSITIONS ||
	    conflict->sequence_count > MAX_SEQUENCES)
		return false;
	for (uint32_t i = 0; i < conflict->sequence_count && !(stride >> POSITION_BITS); i++) {
		conflict->sequences[i].stride = stride;
		stride *= conflict->sequences[i].end - conflict->sequences[i].next + 1;
	}
	return !(stride >> POSITION_BITS);
}

static void *make_node_key(const struct search_node *node)
{
	uint64_t key = node->position << CPU_BITS | (uint16_t)node->hypothesis.cpu;

	return GSIZE_TO_POINTER(key << HYPOTHESIS_BITS | get_hypothesis_index(node->hypothesis));
}

static bool extend_node(const struct conflict *conflict, struct search_node *node,
			const struct sequence *sequence)
{
	const struct transition *transition = &conflict->transitions[sequence->next];

	node->position += sequence->stride;
	node->wakeup_balance -= transition->wakeup_balance;
	/* Every sleep but the last needs a wake-up of its own. */
	return ks_hypothesis_apply_step(&node->hypothesis, transition->step,
					transition->is_switch_out, conflict->strict) &&
	       node->wakeup_balance - (node->hypothesis.state == TASK_SLEEPING) >= -1;
}

static unsigned int get_transition_outcome(struct hypothesis before, struct hypothesis after)
{
	bool preempted = is_preempted(before.state);

	if (before.state == TASK_RUNNING || after.state != TASK_RUNNING)
		return 0;
	if (before.age == AGE_IN_TIE)
		return preempted ? TIED_PREEMPTION : 0;
	if (before.age == AGE_UNKNOWN)
		return EARLIER_UNKNOWN;
	return preempted ? EARLIER_PREEMPTION : EARLIER_WAKEUP;
}

/* Returns a valid outcome if either is, and marks the waits on which two valid ones differ. */
static unsigned int merge_outcomes(struct tie *tie, unsigned int one, unsigned int other)
{
	if (one == OUTCOME_INVALID || other == OUTCOME_INVALID)
		return one | other;
	tie->is_earlier_wait_ambiguous |= ((one ^ other) & EARLIER_MASK) != 0;
	tie->are_inner_waits_ambiguous |= one != other;
	return one;
}

static unsigned int record_final_hypothesis(struct conflict *conflict, struct hypothesis hypothesis)
{
	conflict->end_cpu = !conflict->ends || conflict->end_cpu == hypothesis.cpu ?
				    hypothesis.cpu :
				    KS_NO_CPU;
	conflict->ends |= get_hypothesis_bit(hypothesis);
	return OUTCOME_VALID;
}

/* NOLINTNEXTLINE(misc-no-recursion): at most MAX_TRANSITIONS deep */
static unsigned int visit_node(struct conflict *conflict, const struct search_node *node,
			       uint32_t left)
{
	unsigned int outcome = left ? OUTCOME_INVALID :
				      record_final_hypothesis(conflict, node->hypothesis);
	void *known;

	if (g_hash_table_lookup_extended(conflict->outcomes, make_node_key(node), NULL, &known))
		return GPOINTER_TO_UINT(known);
	if (!conflict->node_budget)
		return OUTCOME_INVALID;
	conflict->node_budget--;
	for (uint32_t i = 0; i < conflict->sequence_count; i++) {
		struct sequence *sequence = &conflict->sequences[i];
		struct search_node after = *node;
		unsigned int rest;

		if (sequence->next == sequence->end || !extend_node(conflict, &after, sequence))
			continue;
		sequence->next++;
		rest = visit_node(conflict, &after, left - 1);
		sequence->next--;
		if (rest != OUTCOME_INVALID)
			outcome = merge_outcomes(&conflict->task->tie, outcome,
						 rest + get_transition_outcome(node->hypothesis,
									       after.hypothesis));
	}
	g_hash_table_insert(conflict->outcomes, make_node_key(node), GUINT_TO_POINTER(outcome));
	return outcome;
}

/* Sets conflict.node to the first hypothesis in starts that has a valid order. */
static bool search_from_hypotheses(struct conflict *conflict, uint64_t starts, int32_t cpu,
				   bool strict)
{
	struct search_node start = { .wakeup_balance = conflict->node.wakeup_balance };
	unsigned int outcome = OUTCOME_INVALID;

	conflict->strict = strict;
	g_hash_table_remove_all(conflict->outcomes);
	for (; starts; starts &= starts - 1) {
		unsigned int own;

		start.hypothesis = get_first_hypothesis(starts, cpu);
		own = visit_node(conflict, &start, conflict->transition_count);
		if (own == OUTCOME_INVALID)
			continue;
		conflict->starts |= get_hypothesis_bit(start.hypothesis);
		if (outcome == OUTCOME_INVALID)
			conflict->node = start;
		outcome = merge_outcomes(&conflict->task->tie, outcome, own);
	}
	return outcome != OUTCOME_INVALID;
}

/* Relaxes the constraints until an order is valid. */
static bool search_orders(struct conflict *conflict)
{
	uint64_t known = ks_task_get_hypotheses(conflict->machine, conflict->task);
	int32_t cpu = conflict->task->cpu;

	conflict->outcomes = g_hash_table_new(NULL, NULL);
	conflict->node_budget = MIN_NODE_BUDGET + NODES_PER_TRANSITION * conflict->transition_count;
	if (search_from_hypotheses(conflict, known, cpu, true) ||
	    search_from_hypotheses(conflict, known, cpu, false))
		return true;
	conflict->is_unconstrained = true;
	return search_from_hypotheses(conflict, ALL_HYPOTHESES, KS_NO_CPU, true) ||
	       search_from_hypotheses(conflict, ALL_HYPOTHESES, KS_NO_CPU, false);
}

static uint64_t keep_if_multiple(uint64_t hypotheses)
{
	return hypotheses & (hypotheses - 1) ? hypotheses : 0;
}

/* Continues from a hypothesis of an earlier tie that is consistent with this one. */
static void resume_hypothesis(struct ks_tracker *tracker, const struct conflict *conflict)
{
	struct task *task = conflict->task;

	task->hypotheses = keep_if_multiple(conflict->starts);
	ks_task_set_hypothesis(tracker, conflict->machine, task, conflict->node.hypothesis);
	/* A migration is either part of the wake-up or a move between run queues. */
	if (conflict->migrates && is_queued(conflict->machine, task) &&
	    (conflict->starts & HYPOTHESES_IN_STATE(TASK_SLEEPING)) &&
	    (conflict->starts & ~HYPOTHESES_IN_STATE(TASK_SLEEPING)))
		ks_wait_queue(tracker, task, KS_QUEUE_MIGRATE, conflict->ts, KS_NO_CPU, task->cpu);
}

void ks_conflict_search_orders(struct ks_tracker *tracker, struct conflict *conflict)
{
	struct task *task = conflict->task;
	bool has_hypotheses = task->hypotheses;

	conflict->follows_valid_order = assign_strides(conflict) && search_orders(conflict);
	if (!conflict->follows_valid_order || !conflict->node_budget ||
	    conflict->machine->gap_edge_ts == conflict->ts) {
		conflict->ends = 0;
		task->tie.are_inner_waits_ambiguous = true;
	}
	task->tie.is_earlier_wait_ambiguous |= has_hypotheses &&
					       (conflict->is_unconstrained || !conflict->ends);
	/* Its waking was lost, so even the order of the sched_wakeup may be another. */
	task->tie.is_earlier_wait_ambiguous |=
		conflict->follows_valid_order &&
		get_hypothesis_bit(conflict->node.hypothesis) ==
			get_hypothesis_bit((struct hypothesis){
				.state = TASK_SLEEPING, .age = AGE_UNKNOWN, .pending = true });
	task->tie.earliest = task->earliest;
	task->tie.has_valid_order = conflict->follows_valid_order && !conflict->is_unconstrained;
	if (has_hypotheses && task->tie.has_valid_order) {
		resume_hypothesis(tracker, conflict);
	} else if (has_hypotheses) {
		task->is_start_ambiguous = true;
	}
	task->hypotheses = 0;
}

static uint32_t find_sequence(const struct conflict *conflict, const struct step *step)
{
	uint32_t i = 0;

	while (conflict->sequences[i].source != step->source)
		i++;
	return i;
}

/* Advances node, and returns whether a valid order passes through it. */
static bool advance_node(const struct conflict *conflict, struct search_node *node,
			 const struct sequence *sequence)
{
	return extend_node(conflict, node, sequence) &&
	       g_hash_table_lookup(conflict->outcomes, make_node_key(node));
}

enum rank ks_conflict_rank_step(const struct conflict *conflict, const struct step *step,
				bool is_switch_out)
{
	const struct task *task = conflict->task;
	struct search_node node = conflict->node;

	if (conflict->follows_valid_order) {
		if (!advance_node(conflict, &node,
				  &conflict->sequences[find_sequence(conflict, step)]))
			return RANK_INVALID;
	} else {
		uint64_t hypotheses = ks_task_get_hypotheses(conflict->machine, task);

		if (!hypotheses)
			return RANK_POSSIBLE;
		node.hypothesis = get_first_hypothesis(hypotheses, task->cpu);
		if (!ks_hypothesis_apply_step(&node.hypothesis, step, is_switch_out, false))
			return step->event.kind == KS_SCHED_SWITCH ? RANK_INVALID : RANK_POSSIBLE;
	}
	/* Most wake-ups find their task asleep. */
	return step->event.kind != KS_SCHED_SWITCH && step->entry.cpu != node.hypothesis.cpu &&
			       node.hypothesis.state > TASK_WOKEN ?
		       RANK_POSSIBLE :
		       RANK_PROBABLE;
}

const struct step *ks_conflict_find_fallback_step(const struct conflict *conflict)
{
	for (uint32_t i = 0; conflict->follows_valid_order && i < conflict->sequence_count; i++) {
		const struct sequence *sequence = &conflict->sequences[i];
		struct search_node node = conflict->node;

		if (sequence->next < sequence->end &&
		    conflict->transitions[sequence->next].step->event.kind != KS_SCHED_SWITCH &&
		    advance_node(conflict, &node, sequence))
			return conflict->transitions[sequence->next].step;
	}
	return NULL;
}

void ks_conflict_apply_step(struct conflict *conflict, const struct step *step)
{
	struct sequence *sequence;

	if (!conflict->follows_valid_order)
		return;
	sequence = &conflict->sequences[find_sequence(conflict, step)];
	conflict->follows_valid_order = advance_node(conflict, &conflict->node, sequence);
	conflict->task->tie.are_inner_waits_ambiguous |= !conflict->follows_valid_order;
	sequence->next++;
}

/* The set with its ages relative to the next timestamp. */
static uint64_t advance_ages(uint64_t set)
{
	uint64_t fresh = set & HYPOTHESES_WITH_AGE(AGE_IN_TIE);

	if (!fresh)
		return set;
	return fresh >> (AGE_IN_TIE - AGE_KNOWN) |
	       (set & HYPOTHESES_WITH_AGE(AGE_KNOWN)) << (AGE_UNKNOWN - AGE_KNOWN) |
	       (set & HYPOTHESES_WITH_AGE(AGE_UNKNOWN));
}

static void set_final_hypotheses(struct ks_tracker *tracker, const struct conflict *conflict,
				 uint64_t ends, int32_t cpu)
{
	struct task *task = conflict->task;
	uint64_t hypotheses = advance_ages(ends);

	if (ends & HYPOTHESES_WITH_AGE(AGE_IN_TIE)) {
		task->since = conflict->ts;
		task->earliest = hypotheses & HYPOTHESES_WITH_AGE(AGE_UNKNOWN) ?
					 task->tie.earliest :
					 task->since;
	}
	if (is_waiting(task) && task->cpu != cpu)
		ks_wait_queue(tracker, task, KS_QUEUE_MIGRATE, conflict->ts, task->cpu, cpu);
	/* Applied out of order, a sched_wakeup appeared to lack its waking. */
	if (conflict->waking && !conflict->follows_valid_order)
		task->wakeup = make_wakeup_wait(tracker, conflict->waking);
	task->cpu = cpu;
	task->hypotheses = keep_if_multiple(hypotheses);
	ks_task_set_hypothesis(tracker, conflict->machine, task,
			       get_first_hypothesis(hypotheses, cpu));
}

static void update_final_state(struct ks_tracker *tracker, const struct conflict *conflict)
{
	struct task *task = conflict->task;
	uint64_t ends = conflict->ends;
	bool is_off_cpu = task->state != TASK_RUNNING && task->state != TASK_DEAD;
	bool agree = !keep_if_multiple(ends) && conflict->end_cpu == task->cpu;

	if (conflict->machine->gap_edge_ts == conflict->ts) {
		task->epoch = task->woken_epoch = conflict->machine->epoch - 1;
	} else if (ends && !(ends & ~HYPOTHESES_IN_STATE(TASK_RUNNING)) &&
		   conflict->follows_valid_order) {
		if ((ends & HYPOTHESES_PENDING) && (ends & ~HYPOTHESES_PENDING)) {
			/* A sched_wakeup will confirm the waking, or a new waking replace it. */
			task->has_pending_waking |= has_seen_kind(conflict->machine,
								  KS_SCHED_WAKEUP) &&
						    conflict->waking;
			task->woken_epoch = conflict->machine->epoch - 1;
			if (conflict->waking)
				task->wakeup = make_wakeup_wait(tracker, conflict->waking);
		}
	} else if (!ends) {
		if (conflict->switches && is_off_cpu)
			set_final_hypotheses(
				tracker, conflict,
				HYPOTHESES_WITH_AGE(AGE_IN_TIE) &
					(HYPOTHESES_IN_STATE(TASK_SLEEPING) |
					 HYPOTHESES_IN_STATE(TASK_PREEMPTED) |
					 (HYPOTHESES_IN_STATE(TASK_WOKEN) & ~HYPOTHESES_PENDING)),
				KS_NO_CPU);
	} else if ((conflict->switches || !conflict->is_unconstrained) &&
		   !(agree && conflict->follows_valid_order)) {
		set_final_hypotheses(tracker, conflict, ends, conflict->end_cpu);
	}
}

void ks_conflict_finish(struct ks_tracker *tracker, struct conflict *conflict)
{
	update_final_state(tracker, conflict);
	conflict->task->tie = (struct tie){ 0 };
	g_clear_pointer(&conflict->outcomes, g_hash_table_destroy);
	g_free(conflict->transitions);
}
