/*
 * Entries with one timestamp are stored by CPU, which is not their causal order. Each
 * CPU's own order is certain. The order across CPUs matters only to a task with steps
 * on several CPUs: those steps form a conflict, which tie_search.c resolves.
 */
#include "tie_search.h"

/* Bounds the work per step, for any number of CPUs in the tie. */
enum { MAX_CANDIDATES = 512 };

static int compare_stream_cpu(const void *a, const void *b, G_GNUC_UNUSED void *context)
{
	const struct ks_entry *left = &((const struct step *)a)->entry;
	const struct ks_entry *right = &((const struct step *)b)->entry;

	return left->stream != right->stream ? left->stream - right->stream :
					       left->cpu - right->cpu;
}

/* Returns the number of sources, or 0 if the steps are not sorted by stream and CPU. */
static uint32_t find_sources(struct step *steps, uint32_t count, struct source *sources)
{
	uint32_t source_count = 0;

	for (uint32_t i = 0; i < count; i++) {
		int order = i ? compare_stream_cpu(&steps[i - 1], &steps[i], NULL) : -1;

		if (order > 0)
			return 0;
		if (order)
			sources[source_count++].next = i;
		sources[source_count - 1].end = i + 1;
		steps[i].source = source_count;
		steps[i].is_applied = false;
	}
	return source_count;
}

/* The task whose state the step changes: step.prev if is_switch_out, else step.task; or NULL. */
static struct task *get_affected_task(const struct step *step, bool is_switch_out)
{
	enum ks_sched_kind kind = step->event.kind;
	struct task *task = is_switch_out ? step->prev : step->task;

	if (!task || !task->base.pid || kind == KS_SCHED_EXEC || kind == KS_SCHED_RENAME ||
	    (kind == KS_SCHED_WAKING && step->machine->start != KS_START_WAKING))
		return NULL;
	return task;
}

static struct conflict *get_conflict(const struct ks_tracker *tracker, uint32_t i)
{
	return &g_array_index(tracker->conflicts, struct conflict, i);
}

static struct conflict *find_conflict(const struct ks_tracker *tracker, const struct step *step,
				      bool is_switch_out)
{
	const struct task *task = get_affected_task(step, is_switch_out);

	return task && task->tie.conflict ? get_conflict(tracker, task->tie.conflict - 1) : NULL;
}

/* A task with several hypotheses from an earlier tie has a conflict even on one CPU. */
static void count_transition(struct ks_tracker *tracker, const struct step *step, struct task *task)
{
	if (!task)
		return;
	if (task->tie.serial != tracker->tie_count)
		task->tie = (struct tie){ .serial = tracker->tie_count, .source = step->source };
	task->tie.transition_count++;
	if (task->tie.conflict || (task->tie.source == step->source && !task->hypotheses))
		return;
	g_array_append_val(tracker->conflicts, (struct conflict){ .task = task });
	task->tie.conflict = tracker->conflicts->len;
}

static void find_conflicts(struct ks_tracker *tracker, uint32_t count)
{
	const struct step *end = tracker->steps + count;

	tracker->tie_count++;
	for (struct step *step = tracker->steps; step < end; step++) {
		if (step->task && step->event.kind == KS_SCHED_SWITCH)
			step->prev = ks_task_find(tracker, step->machine, step->event.prev.pid);
		count_transition(tracker, step, get_affected_task(step, true));
		count_transition(tracker, step, get_affected_task(step, false));
	}
	for (struct step *step = tracker->steps; tracker->conflicts->len && step < end; step++) {
		step->prev_conflict = find_conflict(tracker, step, true);
		step->conflict = find_conflict(tracker, step, false);
		if (step->prev_conflict)
			ks_conflict_add_step(step->prev_conflict, step, true);
		if (step->conflict)
			ks_conflict_add_step(step->conflict, step, false);
	}
}

static enum rank rank_step(const struct step *step)
{
	enum rank prev_rank = step->prev_conflict ?
				      ks_conflict_rank_step(step->prev_conflict, step, true) :
				      RANK_PROBABLE;
	enum rank next_rank = step->conflict ? ks_conflict_rank_step(step->conflict, step, false) :
					       RANK_PROBABLE;

	return MAX(prev_rank, next_rank);
}

/*
 * A step chosen for one task can leave the next step of every source invalid for another.
 * A wake-up may then precede earlier steps of its source, since it does not change that CPU.
 */
static const struct step *find_fallback_step(const struct step *step)
{
	if (step->prev_conflict &&
	    ks_conflict_rank_step(step->prev_conflict, step, true) == RANK_INVALID)
		return ks_conflict_find_fallback_step(step->prev_conflict);
	return ks_conflict_find_fallback_step(step->conflict);
}

static const struct step *select_step(const struct step *steps, const struct source *sources,
				      uint32_t source_count)
{
	uint32_t candidates = MIN(source_count, MAX_CANDIDATES);
	enum rank best_rank = RANK_INVALID;
	const struct step *best = NULL;

	for (uint32_t i = 0; i < candidates && best_rank != RANK_PROBABLE; i++) {
		enum rank rank = rank_step(&steps[sources[i].next]);

		if (rank < best_rank) {
			best_rank = rank;
			best = &steps[sources[i].next];
		}
	}
	for (uint32_t i = 0; i < candidates && !best; i++)
		best = find_fallback_step(&steps[sources[i].next]);
	return best ? best : &steps[sources->next];
}

static void apply_by_rank(struct ks_tracker *tracker, uint32_t source_count,
			  ks_apply_step_fn *apply_step)
{
	struct step *steps = tracker->steps;
	struct source *sources = tracker->sources;

	while (source_count) {
		struct step *step = steps + (select_step(steps, sources, source_count) - steps);
		struct source *source = sources;

		if (step->prev_conflict)
			ks_conflict_apply_step(step->prev_conflict, step);
		if (step->conflict)
			ks_conflict_apply_step(step->conflict, step);
		apply_step(tracker, step);
		step->is_applied = true;
		while (steps[source->next].source != step->source)
			source++;
		while (source->next < source->end && steps[source->next].is_applied)
			source->next++;
		if (source->next == source->end) {
			memmove(sources + 1, sources,
				(size_t)(source - sources) * sizeof(*sources));
			sources++;
			source_count--;
		}
	}
}

void ks_ties_resolve(struct ks_tracker *tracker, uint32_t count, ks_apply_step_fn *apply_step)
{
	struct step *steps = tracker->steps;
	uint32_t source_count = find_sources(steps, count, tracker->sources);

	if (!source_count) {
		g_qsort_with_data(steps, (int)count, sizeof(*steps), compare_stream_cpu, NULL);
		source_count = find_sources(steps, count, tracker->sources);
	}
	find_conflicts(tracker, count);
	if (!tracker->conflicts->len) {
		for (uint32_t i = 0; i < count; i++)
			apply_step(tracker, &steps[i]);
		return;
	}
	for (uint32_t i = 0; i < tracker->conflicts->len; i++)
		ks_conflict_search_orders(tracker, get_conflict(tracker, i));
	apply_by_rank(tracker, source_count, apply_step);
	for (uint32_t i = 0; i < tracker->conflicts->len; i++)
		ks_conflict_finish(tracker, get_conflict(tracker, i));
	g_array_set_size(tracker->conflicts, 0);
}
