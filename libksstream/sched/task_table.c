#include "dead_tasks.h"
#include "event/pid_table.h"
#include "tracker_state.h"

/* Before tasks are released. A program may have two trackers, and much state for each task. */
constexpr unsigned int MIN_ADDED_TASKS = 2048;

static void copy_name(struct task *task)
{
	task->base.comm = task->name->text;
	task->is_stopper = g_str_has_prefix(task->base.comm, "migration/");
}

static void restore_released_task(const struct ks_tracker *tracker, struct task *task)
{
	uint32_t value = ks_pid_table_get(tracker->released_tasks, task->base.machine,
					  task->base.pid);

	if (!value)
		return;
	task->base.life = value / 2 - 1;
	task->state = TASK_DEAD;
	task->last_switch_out = value % 2 ? SWITCH_OUT_ZOMBIE : SWITCH_OUT_OTHER;
	task->since = INT64_MIN;
}

/* The set of the ks_tracked_task that a CPU refers to. */
static GHashTable *collect_current_tasks(const struct ks_tracker *tracker,
					 const struct machine *machine)
{
	GHashTable *tasks = g_hash_table_new(nullptr, nullptr);

	for (size_t i = 0; i < machine->n_cpus; i++) {
		g_hash_table_add(tasks, machine->cpus[i].current);
		g_hash_table_add(tasks, machine->cpus[i].first_entry_task);
		if (tracker->cpu_states && machine->cpus[i].has_data)
			g_hash_table_add(tasks, ks_cpu_states_get(tracker->cpu_states,
								  machine->index, (uint16_t)i)
							->task);
	}
	return tasks;
}

static void release_dead_tasks(struct ks_tracker *tracker, struct machine *machine, int64_t ts)
{
	g_autoptr(GHashTable) current_tasks = collect_current_tasks(tracker, machine);
	GHashTableIter iterator;
	struct task *task;

	g_hash_table_iter_init(&iterator, machine->tasks);
	while (g_hash_table_iter_next(&iterator, nullptr, (void **)&task)) {
		int32_t pid = task->base.pid;

		if (task->state != TASK_DEAD || task->hypotheses || task->first_wait ||
		    ks_get_elapsed(task->since, ts) <= MAX_SKEW_NS ||
		    g_hash_table_contains(current_tasks, task))
			continue;
		if (tracker->hooks.on_release &&
		    !tracker->hooks.on_release(tracker->context, &task->base))
			continue;
		UPDATE_CPU_STATES(tracker, release_task, &task->base);
		ks_pid_table_set(tracker->released_tasks, machine->index, pid,
				 2 * (task->base.life + 1) +
					 (task->last_switch_out == SWITCH_OUT_ZOMBIE));
		if (task->base.user)
			g_ptr_array_add(tracker->spare_users, task->base.user);
		ks_names_release(tracker->names, task->name);
		ks_cache_put(&tracker->task_cache, ks_cache_make_key(machine->index, pid), nullptr);
		g_hash_table_iter_remove(&iterator);
	}
	tracker->kept_task_count += g_hash_table_size(machine->tasks);
}

void ks_tracker_release_dead_tasks(struct ks_tracker *tracker, int64_t ts)
{
	if (tracker->added_task_count < MAX(MIN_ADDED_TASKS, tracker->kept_task_count))
		return;
	tracker->added_task_count = tracker->kept_task_count = 0;
	for (size_t m = 0; m < tracker->header->n_machines; m++)
		if (tracker->machines[m].tasks)
			release_dead_tasks(tracker, &tracker->machines[m], ts);
}

struct task *ks_task_find_uncached(struct ks_tracker *tracker, struct machine *machine, int32_t pid)
{
	struct task *task = g_hash_table_lookup(machine->tasks, GINT_TO_POINTER(pid));

	if (!task) {
		task = g_new(struct task, 1);
		*task = (struct task){
			.base = { .pid = pid, .machine = machine->index, .prio = KS_NO_PRIO },
			.name = ks_names_pin(tracker->names, machine->index, pid),
			.state = TASK_UNSEEN,
			.last_run_cpu = KS_NO_CPU,
		};
		copy_name(task);
		restore_released_task(tracker, task);
		if (tracker->spare_users->len)
			task->base.user = g_ptr_array_steal_index(tracker->spare_users,
								  tracker->spare_users->len - 1);
		tracker->added_task_count++;
		g_hash_table_insert(machine->tasks, GINT_TO_POINTER(pid), task);
	}
	return ks_cache_put(&tracker->task_cache, ks_cache_make_key(machine->index, pid), task);
}

/* Assigns the pid to a new task, unless the old one is in TASK_UNSEEN. */
void ks_task_reuse_pid(struct task *task)
{
	if (task->state == TASK_UNSEEN)
		return;
	*task = (struct task){ .base = task->base,
			       .name = task->name,
			       .tie = task->tie,
			       .first_wait = task->first_wait,
			       .state = TASK_UNSEEN,
			       .last_run_cpu = KS_NO_CPU,
			       .is_forked = true,
			       .early_wakeup = task->early_wakeup,
			       .earliest = task->earliest,
			       .epoch = task->epoch };
	task->base.life++;
	task->base.prio = KS_NO_PRIO;
}

static struct priority_history extend_history(const struct task *task, int64_t ts)
{
	struct priority_history history = task->priorities;
	int64_t duration;

	if (history.changed_ts <= task->since || !history.longest_duration)
		history = (struct priority_history){ .changed_ts = task->since };
	duration = ks_get_elapsed(history.changed_ts, ts);
	if (duration >= history.longest_duration) {
		history.longest_duration = duration;
		history.longest_priority = task->base.prio;
	}
	history.changed_ts = ts;
	return history;
}

void ks_task_set_priority(struct task *task, int32_t priority, int64_t ts)
{
	if (task->state != TASK_UNSEEN && task->base.prio != KS_NO_PRIO)
		task->priorities = extend_history(task, ts);
	task->base.prio = priority;
}

int32_t ks_task_get_longest_priority(const struct task *task, int64_t ts)
{
	if (task->priorities.changed_ts <= task->since || !task->priorities.longest_duration)
		return task->base.prio;
	return extend_history(task, ts).longest_priority;
}

void ks_task_update_attributes(struct ks_tracker *tracker, struct task *task,
			       const struct ks_sched_task *seen, int64_t ts)
{
	/* Pid 0 is another task on every CPU. */
	if (!task->base.pid)
		return;
	if (seen->prio != task->base.prio && seen->prio != KS_NO_PRIO)
		ks_task_set_priority(task, seen->prio, ts);
	ks_names_set(tracker->names, task->name, seen->comm);
	if (task->base.comm != task->name->text)
		copy_name(task);
}

/* For a CPU id in an event's payload. Adds it to counts.untraced if it has no data. Without a list
 * of CPUs, it has MAX_SKEW_NS to show some. */
bool ks_cpu_is_untraced(struct machine *machine, int32_t id, int64_t ts)
{
	struct cpu *cpu;

	if (id == KS_NO_CPU)
		return false;
	if (id < 0 || id >= KS_MAX_CPUS)
		return true;
	cpu = ks_cpu_find(machine, (uint16_t)id);
	if (!cpu->has_data && machine->lacks_cpu_list) {
		if (!cpu->is_awaited)
			cpu->since = ts;
		cpu->is_awaited = true;
		if (machine->is_live || ks_get_elapsed(cpu->since, ts) <= MAX_SKEW_NS)
			return false;
	}
	if (!cpu->has_data && !cpu->is_listed_untraced) {
		cpu->is_listed_untraced = true;
		*KS_APPEND(machine->counts.untraced, machine->counts.untraced_count) = (uint16_t)id;
	}
	return !cpu->has_data;
}

struct ks_tracked_task *ks_tracker_get_task(struct ks_tracker *tracker, uint16_t machine,
					    int32_t pid)
{
	return &ks_task_find(tracker, &tracker->machines[machine], pid)->base;
}

struct ks_tracked_task *ks_tracker_find_task(const struct ks_tracker *tracker, uint16_t machine,
					     int32_t pid)
{
	return g_hash_table_lookup(tracker->machines[machine].tasks, GINT_TO_POINTER(pid));
}

bool ks_tracked_task_is_waiting(const struct ks_tracked_task *task)
{
	return is_waiting((const struct task *)task);
}
