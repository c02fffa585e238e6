/*
 * Clock skew between CPUs. Where one CPU's clock lags, a run there is sorted before
 * the wake-up that caused it. That wake-up then seems to start a wait as long as
 * the next sleep, and so does each following one. A switch-in without a wake-up is
 * the sign: the task ran early, and one of its next wake-ups may belong to that run.
 */
#include "tracker_state.h"

/* A task is no longer suspected after this many plausible wake-up waits in a row. */
constexpr uint8_t PLAUSIBLE_WAIT_COUNT = 4;

static void set_early_run(struct task *task, int64_t ts, bool is_tentative)
{
	task->early = (struct early_run){ .ts = ts,
					  .max_lag = is_tentative ? SMALL_SKEW_NS : MAX_SKEW_NS,
					  .remaining_wait_count = PLAUSIBLE_WAIT_COUNT,
					  .is_tentative = is_tentative };
}

/* A gap, a tie or a CPU that is off can put events out of order with no clock to blame. */
static bool is_skew_evidence(const struct step *step, const struct task *task)
{
	return task->state != TASK_UNSEEN && !overlaps_gap(step->machine, task) &&
	       !exceeds_overlap(step->machine, task->earliest, step->entry.ts) &&
	       !task->tie.conflict && step->machine->gap_edge_ts != step->entry.ts;
}

void ks_skew_note_early_run(const struct step *step, struct task *task, int64_t ts)
{
	if (is_skew_evidence(step, task)) {
		set_early_run(task, ts, false);
		/* If none of its wake-ups is recorded, a filter on them is the likelier cause. */
		step->machine->has_contradiction |= task->wakeup.started_by != KS_SCHED_NONE;
	} else {
		task->early = (struct early_run){ 0 };
	}
}

void ks_skew_note_early_wakeup(const struct step *step)
{
	step->task->early_wakeup = (struct early_wakeup){ step->entry.ts, step->entry.ts, true };
}

void ks_skew_note_repeated_wakeup(const struct step *step)
{
	if (!is_skew_evidence(step, step->task))
		return;
	step->machine->has_contradiction = true;
	ks_skew_note_early_wakeup(step);
}

void ks_skew_note_first_run(struct task *task, int64_t ts)
{
	if (!task->early.remaining_wait_count)
		set_early_run(task, ts, true);
}

void ks_skew_note_reversal(struct machine *machine, int64_t effect_ts, int64_t cause_ts)
{
	int64_t lag = ks_get_elapsed(effect_ts, cause_ts);

	if (lag <= MAX_SKEW_NS && !machine->filter.is_active)
		machine->skew = MAX(machine->skew, lag);
}

void ks_skew_note_wakeup(const struct step *step)
{
	struct task *task = step->task;

	/* The longest reversal so far is only a lower bound of the skew. */
	task->woken_within_skew =
		task->state == TASK_SLEEPING &&
		(step->entry.cpu != task->last_run_cpu || task->early.remaining_wait_count) &&
		ks_get_elapsed(task->since, step->entry.ts) < 2 * step->machine->skew;
}

static bool has_run_early(const struct machine *machine, const struct task *task)
{
	return task->early.remaining_wait_count && !machine->filter.is_active &&
	       (!task->early.is_tentative || machine->skew);
}

static bool is_queued_on_idle_cpu(struct machine *machine, const struct task *task)
{
	const struct task *current = task->cpu == KS_NO_CPU ?
					     NULL :
					     ks_cpu_find(machine, (uint16_t)task->cpu)->current;

	return current && !current->base.pid;
}

bool ks_skew_may_explain_wait(struct machine *machine, const struct task *task, int64_t end)
{
	int64_t lag = ks_get_elapsed(task->early.ts, task->since);
	int64_t duration = ks_get_elapsed(task->since, end);

	/* A filter's missing events look the same, and cost only the tasks that it omits. */
	if (machine->filter.is_active)
		return false;
	if (task->woken_within_skew && task->wait.kind == KS_WAIT_WAKEUP &&
	    duration > machine->skew)
		return true;
	/* If it is false but no longer than lag, its error is within the skew itself. */
	if (!task->early.remaining_wait_count || task->wait.kind != KS_WAIT_WAKEUP || lag <= 0 ||
	    lag >= duration || lag > MAX(task->early.max_lag, 2 * machine->skew))
		return false;
	/* One CPU's own order is certain, unless the task's other events are among them. */
	if (task->waker_cpu == task->last_run_cpu && (!machine->skew || lag > SMALL_SKEW_NS))
		return false;
	return has_run_early(machine, task) || (lag <= SMALL_SKEW_NS && duration > SMALL_SKEW_NS &&
						is_queued_on_idle_cpu(machine, task));
}

bool ks_skew_end_sleep(const struct step *step)
{
	const struct machine *machine = step->machine;
	struct task *task = step->task;
	struct early_wakeup *wakeup = &task->early_wakeup;
	int64_t max_skew = 2 * machine->skew;
	bool ran_early = has_run_early(machine, task);

	if (machine->filter.is_active)
		return false;
	/* The reversals so far may be much shorter than the skew, or none was measurable. */
	if (may_be_skewed(machine))
		max_skew = MAX(max_skew, SMALL_SKEW_NS);
	if (ran_early)
		max_skew = MAX(max_skew, task->early.max_lag);
	if (max_skew && wakeup->is_set &&
	    ks_get_elapsed(wakeup->next_ts, task->since) <= max_skew) {
		/*
		 * Then this wake-up may be early in turn. That is followed for one step only,
		 * or a periodic task with short runs would lose every later sleep.
		 */
		if (ks_get_elapsed(wakeup->ts, task->since) <= max_skew)
			wakeup->next_ts = step->entry.ts;
		return true;
	}
	return ran_early && ks_get_elapsed(task->early.ts, task->since) <= max_skew;
}

bool ks_skew_end_wait(const struct step *step, struct task *task)
{
	bool is_tentative = !has_run_early(step->machine, task);
	int64_t lag = MAX(0, ks_get_elapsed(task->early.ts, task->since));

	if (!ks_skew_may_explain_wait(step->machine, task, step->entry.ts)) {
		/* After a sched_wakeup alone, the sched_waking is still to come. */
		if (task->early.remaining_wait_count && task->wait.kind == KS_WAIT_WAKEUP &&
		    !(task->wait.started_by == KS_SCHED_WAKEUP && has_wakings(step->machine))) {
			task->early.remaining_wait_count--;
			task->early.ts = step->entry.ts;
			task->early.max_lag = SMALL_SKEW_NS;
		}
		return false;
	}
	/* Then this run, too, is ahead of its wake-up. */
	if (!is_tentative)
		ks_anomaly_record(&step->machine->counts.unexplained, &step->entry);
	set_early_run(task, step->entry.ts, is_tentative);
	/* The skew is constant, so the next wake-up would lag about as much. */
	task->early.max_lag = (int32_t)CLAMP(2 * MIN(lag, MAX_SKEW_NS), SMALL_SKEW_NS,
					     task->early.max_lag);
	return true;
}

bool ks_skew_absorb_waking(const struct step *step)
{
	struct task *task = step->task;
	int64_t lag = ks_get_elapsed(task->early.ts, step->entry.ts);

	if (task->early.remaining_wait_count != PLAUSIBLE_WAIT_COUNT ||
	    !has_run_early(step->machine, task) || task->state != TASK_RUNNING ||
	    step->entry.cpu == task->cpu || lag <= 0 || lag > SMALL_SKEW_NS)
		return false;
	ks_skew_note_reversal(step->machine, task->early.ts, step->entry.ts);
	task->early.remaining_wait_count--;
	return true;
}

bool ks_skew_may_reorder_switch_out(const struct step *step, const struct task *task)
{
	if (has_run_early(step->machine, task) &&
	    ks_get_elapsed(task->early.ts, step->entry.ts) <= MAX_SKEW_NS)
		return true;
	return task->last_run_cpu != step->entry.cpu && task->last_run_cpu != KS_NO_CPU &&
	       ks_cpu_find(step->machine, step->entry.cpu)->current == task;
}

bool ks_skew_absorb_stale_event(const struct step *step)
{
	struct task *task = step->task;
	enum ks_sched_kind kind = step->event.kind;

	/* No pid is reused within MAX_SKEW_NS. */
	if (kind != KS_SCHED_WAKEUP_NEW && kind != KS_SCHED_FORK)
		return task->state == TASK_DEAD && kind >= KS_SCHED_WAKING &&
		       kind <= KS_SCHED_MIGRATE &&
		       ks_get_elapsed(task->since, step->entry.ts) <= MAX_SKEW_NS;
	if (!task->lacks_creation_event || step->entry.cpu == task->first_run_cpu ||
	    ks_get_elapsed(task->first_run_ts, step->entry.ts) > MAX_SKEW_NS)
		return false;
	ks_skew_note_reversal(step->machine, task->first_run_ts, step->entry.ts);
	set_early_run(task, task->first_run_ts, false);
	return true;
}
