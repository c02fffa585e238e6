/*
 * Which tasks' switches a recording holds, once it is seen to omit some.
 *
 * A pid filter (trace-cmd record -P or -F) records a switch if either of its two
 * tasks is selected. A switch from another task than the CPU was running shows
 * that neither of these two is selected, and a recorded switch between one of
 * them, or the idle task, and a third task shows that the third is. If a switch
 * of such a task is missing too, the filter is of another kind and no task is
 * known to be covered.
 */
#include "tracker_state.h"

/*
 * One unflagged loss looks like a filter. That hypothesis is dropped after this
 * many consecutive switches of uncovered tasks, none of which shows a missing one.
 */
constexpr uint32_t RECOVERY_SWITCH_COUNT = 1024;

/*
 * A filter on prev_pid also records switches to tasks that it does not select. So a
 * task that has yet to be seen leaving a CPU counts as selected only after this
 * many complete runs of selected tasks have confirmed a pid filter.
 */
constexpr uint32_t CONFIRMING_RUN_COUNT = 4;

static enum coverage get_coverage(const struct machine *machine, const struct task *task)
{
	if (!task->base.pid)
		return COVERAGE_PARTIAL;
	return task->filter_generation == machine->filter.generation ? task->coverage :
								       COVERAGE_UNKNOWN;
}

static void set_coverage(const struct machine *machine, struct task *task, enum coverage coverage)
{
	task->coverage = coverage;
	task->filter_generation = machine->filter.generation;
}

bool ks_coverage_includes_task(const struct machine *machine, const struct task *task)
{
	return !machine->filter.is_active ||
	       (machine->filter.selects_tasks && get_coverage(machine, task) == COVERAGE_FULL);
}

/* By default trace-cmd filters out the switches between two of its own recorder processes. */
static bool is_recorder(const struct task *task)
{
	return !strcmp(task->base.comm, "trace-cmd");
}

void ks_coverage_note_mismatch(struct machine *machine, struct task *current, struct task *prev)
{
	struct switch_filter *filter = &machine->filter;

	if (is_recorder(current) && is_recorder(prev))
		return;
	if (!filter->is_active)
		*filter = (struct switch_filter){ .generation = filter->generation + 1,
						  .is_active = true,
						  .selects_tasks = true };
	if (get_coverage(machine, current) == COVERAGE_FULL ||
	    get_coverage(machine, prev) == COVERAGE_FULL)
		filter->selects_tasks = false;
	set_coverage(machine, current, COVERAGE_PARTIAL);
	set_coverage(machine, prev, COVERAGE_PARTIAL);
	filter->consistent_switch_count = 0;
	machine->counts.filtered = true;
}

static void infer_coverage(const struct machine *machine, struct task *task,
			   const struct task *other)
{
	if (get_coverage(machine, task) == COVERAGE_UNKNOWN &&
	    get_coverage(machine, other) == COVERAGE_PARTIAL)
		set_coverage(machine, task, COVERAGE_FULL);
}

void ks_coverage_note_switch(struct machine *machine, struct task *prev, struct task *next)
{
	struct switch_filter *filter = &machine->filter;

	if (get_coverage(machine, prev) == COVERAGE_FULL &&
	    filter->covered_run_count < CONFIRMING_RUN_COUNT)
		filter->covered_run_count++;
	infer_coverage(machine, prev, next);
	if (next->last_switch_out != SWITCH_OUT_NONE ||
	    filter->covered_run_count == CONFIRMING_RUN_COUNT)
		infer_coverage(machine, next, prev);
	if (next->base.pid && !ks_coverage_includes_task(machine, next) &&
	    ++filter->consistent_switch_count >= RECOVERY_SWITCH_COUNT)
		filter->is_active = false;
}
