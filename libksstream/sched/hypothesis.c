#include "hypothesis.h"

static void set_state(struct hypothesis *hypothesis, enum task_state state)
{
	hypothesis->state = state;
	hypothesis->age = AGE_IN_TIE;
}

/* Sets the hypothesis's CPU. Returns false if strict and it had another. */
static bool set_cpu(struct hypothesis *hypothesis, int32_t cpu, bool strict)
{
	bool is_consistent = !strict || hypothesis->cpu == KS_NO_CPU || hypothesis->cpu == cpu;

	if (cpu < 0 || cpu >= KS_MAX_CPUS)
		return true;
	hypothesis->cpu = (int16_t)cpu;
	return is_consistent;
}

static bool apply_switch_out(struct hypothesis *hypothesis, const struct step *step)
{
	enum ks_state state = step->event.state;

	if (hypothesis->state != TASK_RUNNING || !set_cpu(hypothesis, step->entry.cpu, true))
		return false;
	if (is_dead(state))
		set_state(hypothesis, TASK_DEAD);
	else if (may_be_sleep(state))
		set_state(hypothesis, TASK_PREEMPTED_OR_SLEEPING);
	else
		set_state(hypothesis, is_runnable(state) ? TASK_PREEMPTED : TASK_SLEEPING);
	return true;
}

static bool apply_switch_in(struct hypothesis *hypothesis, const struct step *step, bool strict)
{
	const struct machine *machine = step->machine;

	if (hypothesis->state == TASK_RUNNING || hypothesis->state == TASK_DEAD)
		return false;
	if (hypothesis->state == TASK_SLEEPING && (has_seen_kind(machine, KS_SCHED_WAKEUP) ||
						   (has_wakings(machine) && !hypothesis->pending)))
		return false;
	hypothesis->pending &= has_seen_kind(machine, KS_SCHED_WAKEUP);
	set_state(hypothesis, TASK_RUNNING);
	return set_cpu(hypothesis, step->entry.cpu, strict);
}

static bool apply_wakeup(struct hypothesis *hypothesis, const struct step *step, bool strict)
{
	bool is_waking = step->event.kind == KS_SCHED_WAKING;
	bool paired = has_wakings(step->machine) && has_seen_kind(step->machine, KS_SCHED_WAKEUP);
	bool sleeps = hypothesis->state == TASK_SLEEPING ||
		      hypothesis->state == TASK_PREEMPTED_OR_SLEEPING;

	if (hypothesis->state == TASK_WOKEN ||
	    (hypothesis->state == TASK_DEAD && !hypothesis->pending) ||
	    (paired && hypothesis->pending == is_waking))
		return false;
	if (sleeps && paired && !is_waking)
		hypothesis->state = TASK_WOKEN;
	else if (sleeps)
		set_state(hypothesis, paired ? TASK_SLEEPING : TASK_WOKEN);
	hypothesis->pending = is_waking && hypothesis->state != TASK_WOKEN;
	return (!strict && hypothesis->state == TASK_RUNNING) ||
	       set_cpu(hypothesis, step->event.cpu, strict);
}

static bool apply_migration(struct hypothesis *hypothesis, const struct step *step, bool strict)
{
	bool is_dequeued = hypothesis->state == TASK_DEAD ||
			   (hypothesis->state == TASK_SLEEPING && !hypothesis->pending);

	/* The kernel occasionally migrates a task that is on no run queue. */
	if (hypothesis->state == TASK_RUNNING || (strict && is_dequeued))
		return false;
	return set_cpu(hypothesis, step->event.from_cpu, strict) &&
	       set_cpu(hypothesis, step->event.cpu, false);
}

/* No pid is reused within one timestamp. */
static bool is_pid_free(const struct hypothesis *hypothesis)
{
	return hypothesis->state == TASK_DEAD && hypothesis->age != AGE_IN_TIE;
}

bool ks_hypothesis_apply_step(struct hypothesis *hypothesis, const struct step *step,
			      bool is_switch_out, bool strict)
{
	strict &= has_seen_kind(step->machine, KS_SCHED_MIGRATE);
	switch (step->event.kind) {
	case KS_SCHED_SWITCH:
		return is_switch_out ? apply_switch_out(hypothesis, step) :
				       apply_switch_in(hypothesis, step, strict);
	case KS_SCHED_WAKING:
	case KS_SCHED_WAKEUP:
		return apply_wakeup(hypothesis, step, strict);
	case KS_SCHED_MIGRATE:
		return apply_migration(hypothesis, step, strict);
	case KS_SCHED_WAKEUP_NEW:
		if (!is_pid_free(hypothesis))
			return false;
		*hypothesis = (struct hypothesis){ TASK_WOKEN, AGE_IN_TIE, false, KS_NO_CPU };
		return set_cpu(hypothesis, step->event.cpu, false);
	default:
		return is_pid_free(hypothesis);
	}
}

static struct hypothesis make_hypothesis(const struct machine *machine, const struct task *task)
{
	struct hypothesis hypothesis = { .state = task->state,
					 .age = task->is_start_ambiguous ? AGE_UNKNOWN : AGE_KNOWN,
					 .pending = task->has_pending_waking };

	if (task->state == TASK_SLEEPING_AFTER_WAKING ||
	    (task->state == TASK_WAKING && has_seen_kind(machine, KS_SCHED_WAKEUP))) {
		hypothesis.state = TASK_SLEEPING;
		hypothesis.pending = true;
	} else if (task->state == TASK_WAKING || task->state == TASK_WOKEN) {
		hypothesis.state = TASK_WOKEN;
		hypothesis.pending = false;
	}
	return hypothesis;
}

uint64_t ks_task_get_hypotheses(const struct machine *machine, const struct task *task)
{
	struct hypothesis hypothesis = make_hypothesis(machine, task);
	uint64_t set = get_hypothesis_bit(hypothesis);

	/* A gap on the CPU of a running task has already set TASK_UNKNOWN. */
	if (!is_state_known(task) || (task->state != TASK_RUNNING && overlaps_gap(machine, task)))
		return 0;
	if (task->hypotheses)
		return task->hypotheses;
	/* A waking, or its sched_wakeup, may have been lost before this state began. */
	if (task->woken_epoch != machine->epoch && hypothesis.state != TASK_WOKEN) {
		hypothesis.pending = !hypothesis.pending;
		hypothesis.age = hypothesis.state == TASK_SLEEPING ? AGE_UNKNOWN : hypothesis.age;
		set |= get_hypothesis_bit(hypothesis);
	}
	return set;
}

void ks_task_set_hypothesis(struct ks_tracker *tracker, const struct machine *machine,
			    struct task *task, struct hypothesis hypothesis)
{
	bool was_waiting = is_waiting(task);
	bool was_queued = is_queued(machine, task);

	task->state = hypothesis.state == TASK_WOKEN && hypothesis.pending ? TASK_WAKING :
									     hypothesis.state;
	/* A wait that has begun keeps its run queue, which a sleeping state would reset. */
	if (hypothesis.state == TASK_SLEEPING && hypothesis.pending)
		task->state = was_waiting && has_seen_kind(machine, KS_SCHED_WAKEUP) ?
				      TASK_WAKING :
				      TASK_SLEEPING_AFTER_WAKING;
	task->wait = is_preempted(task->state) ? make_preemption_wait(task) : task->wakeup;
	task->has_pending_waking = hypothesis.pending && hypothesis.state != TASK_SLEEPING;
	task->is_start_ambiguous = hypothesis.age == AGE_UNKNOWN;
	if (!was_queued && is_queued(machine, task))
		ks_wait_queue(tracker, task, KS_QUEUE_BEGIN, task->since, KS_NO_CPU, task->cpu);
	else if (task->state == TASK_SLEEPING)
		ks_wait_queue(tracker, task,
			      task->hypotheses ? KS_QUEUE_AMBIGUOUS : KS_QUEUE_CANCEL, task->since,
			      KS_NO_CPU, task->cpu);
}
