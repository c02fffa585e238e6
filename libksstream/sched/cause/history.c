#include "guest.h"
#include "idle_state.h"
#include "snapshot/trigger.h"
#include "task_context.h"
#include "throttle.h"

static struct cpu_history *get_cpu_history(struct ks_history *history, struct ks_cpu_state *state)
{
	struct cpu_history *cpu = state->user;

	if (G_UNLIKELY(!cpu)) {
		state->user = cpu = g_new0(struct cpu_history, 1);
		cpu->as_host_cpu = (struct ks_cause){ KS_CAUSE_HOST_CPU,
						      .host_cpu = &cpu->timeline };
		ks_timeline_init(&cpu->timeline, &history->spool, &ks_cause_unrecorded);
		ks_timeline_init(&cpu->idle_states, &history->spool, NULL);
		cpu->id = state->id;
		g_ptr_array_add(history->machines[state->machine->index].cpus, cpu);
	}
	return cpu;
}

struct cpu_history *ks_history_get_cpu(struct ks_history *history, uint16_t machine, uint16_t id)
{
	return get_cpu_history(history, ks_cpu_states_get(history->cpu_states, machine, id));
}

struct task_history *ks_history_get_task(struct ks_history *history, struct ks_tracked_task *task)
{
	if (G_UNLIKELY(!task->user)) {
		struct task_history *state = g_new0(struct task_history, 1);

		state->index = history->tasks->len;
		g_ptr_array_add(history->tasks, state);
		task->user = state;
	}
	return task->user;
}

void ks_history_release_task(struct ks_history *history, struct ks_tracked_task *task)
{
	const struct task_history *state = g_steal_pointer(&task->user);
	struct task_history *last;

	if (!state)
		return;
	last = history->tasks->pdata[history->tasks->len - 1];
	last->index = state->index;
	g_ptr_array_remove_index_fast(history->tasks, state->index);
}

static void free_task(void *task)
{
	g_free(((struct task_history *)task)->log);
	g_free(task);
}

static void on_change(void *context, struct ks_cpu_state *cpu, int64_t ts,
		      const struct ks_cause *cause, enum ks_decision decision)
{
	struct cpu_history *history = get_cpu_history(context, cpu);

	ks_timeline_set_decided(&history->timeline, ts, cause, decision);
	/* The exit from the idle state may be missing. */
	if (history->is_in_idle_state && (cause->kind == KS_CAUSE_TASK || cause == &ks_cause_lost))
		ks_idle_state_end(history, ts);
	NOTIFY_OBSERVER((struct ks_history *)context, cpu_hooks.on_change, cpu, ts, cause,
			decision);
}

static void on_revision(void *context, struct ks_cpu_state *cpu, int64_t since,
			const struct ks_cause *old, const struct ks_cause *cause)
{
	ks_timeline_correct(&get_cpu_history(context, cpu)->timeline, since, old, cause);
	NOTIFY_OBSERVER((struct ks_history *)context, cpu_hooks.on_revision, cpu, since, old,
			cause);
}

static void on_irq_end(void *context, struct ks_cpu_state *cpu, const struct ks_irq_frame *frame,
		       const struct ks_entry *exit_entry)
{
	NOTIFY_OBSERVER((struct ks_history *)context, cpu_hooks.on_irq_end, cpu, frame, exit_entry);
}

static void on_event(void *context, struct ks_cpu_state *cpu, const struct ks_entry *entry,
		     const struct ks_cpu_event *event)
{
	struct ks_history *history = context;

	if (history->contexts)
		ks_task_contexts_add_cpu_event(history, cpu, entry, event);
	if (event->kind == KS_CPU_TIMER_ENTRY)
		ks_refills_add_expiry(&history->machines[cpu->machine->index].refills, entry->ts,
				      event);
	else if (event->kind >= KS_CPU_GUEST_ENTRY)
		ks_guest_add_mode_change(history, entry, event);
}

static void free_cpu(void *cpu)
{
	ks_timeline_release(&((struct cpu_history *)cpu)->timeline);
	ks_timeline_release(&((struct cpu_history *)cpu)->idle_states);
	g_free(cpu);
}

void ks_history_init(struct ks_history *history, struct ks_tracker *tracker,
		     struct ks_events *events, struct ks_vcpus *vcpus, struct ks_symbols *symbols)
{
	static const struct ks_cpu_hooks hooks = { on_change, on_revision, on_irq_end, on_event };
	const struct ks_header *header = ks_events_get_header(events);
	struct ks_machine_evidence *evidence = ks_evidence_new(events);

	ks_header_get_evidence(header, evidence);
	*history = (struct ks_history){
		.header = header,
		.tracker = tracker,
		.cpu_states = ks_cpu_states_new(tracker, events, KS_TRACK_ALL, &hooks, history),
		.vcpus = vcpus,
		.machines = g_new0(struct machine_history, header->n_machines),
		.symbols = symbols,
		.tasks = g_ptr_array_new_with_free_func(free_task),
	};
	history->causes = ks_cpu_states_get_causes(history->cpu_states);
	ks_spool_array_init(&history->residencies, &history->spool, sizeof(struct residency));
	for (uint16_t m = 0; m < header->n_machines; m++) {
		if (evidence[m].bits)
			ks_cpu_states_set_filtered(history->cpu_states, m,
						   evidence[m].bits & KS_EVIDENCE_FILTERED,
						   evidence[m].selected_pids);
		history->machines[m].evidence = evidence[m].bits;
		history->machines[m].state = ks_cpu_states_get_machine(history->cpu_states, m);
		history->machines[m].first_ts = ks_machine_get_time_range(header, m).first;
		history->machines[m].host = KS_NO_MACHINE;
		history->machines[m].cpus = g_ptr_array_new_with_free_func(free_cpu);
		ks_refills_init(&history->machines[m].refills, &history->spool, symbols, m);
	}
	for (size_t s = header->n_streams; s--;)
		history->machines[header->streams[s].machine].first_stream = (uint16_t)s;
	ks_guest_init_vcpus(history);
}

void ks_history_release(struct ks_history *history)
{
	ks_guest_release_vcpus(history);
	for (size_t m = 0; m < history->header->n_machines; m++) {
		ks_refills_release(&history->machines[m].refills);
		g_ptr_array_unref(history->machines[m].cpus);
	}
	g_free(history->machines);
	g_ptr_array_unref(history->tasks);
	ks_spool_array_release(&history->residencies);
	ks_spill_release(&history->spool.file);
}

void ks_history_finish(struct ks_history *history)
{
	for (uint16_t m = 0; m < history->header->n_machines; m++) {
		struct machine_history *machine = &history->machines[m];

		machine->evidence |=
			ks_evidence_from_counts(ks_tracker_get_counts(history->tracker, m));
		if (machine->state->has_need_resched)
			machine->evidence |= KS_EVIDENCE_NEED_RESCHED;
	}
}

struct vcpu_history *ks_history_add_wakeup(struct ks_history *history, const struct ks_entry *entry,
					   struct ks_tracked_task *task)
{
	struct ks_cpu_state *cpu = ks_cpu_states_get(history->cpu_states, task->machine,
						     entry->cpu);
	struct ks_wakeup *wakeup = &ks_history_get_task(history, task)->wakeup;
	int32_t pid = ks_entry_get_recorded_pid(history->header, entry);

	wakeup->waker = cpu->task && cpu->task->pid == pid ?
				*cpu->task :
				*ks_tracker_get_task(history->tracker, task->machine, pid);
	wakeup->cpu = entry->cpu;
	wakeup->flags = ks_entry_get_flags(entry);
	wakeup->context = ks_cpu_states_get_wakeup_context(history->cpu_states, cpu, entry,
							   task->pid);
	return get_cpu_history(history, cpu)->vcpu;
}

static void begin_path(struct wait_path *path, const struct ks_tracked_task *task, int64_t ts,
		       int32_t cpu)
{
	*path = (struct wait_path){ { .from = ts, .queued_ts = NOT_QUEUED, .cpu = cpu },
				    .prio = task->prio,
				    .start_cpu = (uint16_t)cpu,
				    .has_begun = true };
}

/* cpu is where the task was queued as the data begin, if this is the first call for it. */
static struct wait_path *get_initial_path(struct task_history *state,
					  const struct ks_tracked_task *task, int32_t cpu)
{
	if (!state->initial_wait.has_begun)
		begin_path(&state->initial_wait, task, INT64_MIN, cpu);
	return &state->initial_wait;
}

/* The CPU of a residency is unknown unless the task leaves it from there. */
static void end_residency(struct residency *residency, int64_t ts, int32_t end_cpu)
{
	residency->to = ts;
	if (end_cpu != residency->cpu)
		residency->cpu = KS_NO_CPU;
}

static void add_migration(struct ks_history *history, struct wait_path *path, int64_t ts,
			  int32_t from_cpu, int32_t cpu)
{
	struct residency *residency = &path->last_residency;

	path->migration_count += cpu != residency->cpu;
	end_residency(residency, ts, from_cpu);
	*(struct residency *)ks_spool_array_append(&history->residencies) = *residency;
	*residency = (struct residency){
		.from = ts, .queued_ts = ts, .previous = history->residencies.count, .cpu = cpu
	};
}

/* Notes whether a real-time task is queued behind a preempted one that the CPU has bypassed. */
static void note_realtime_queue(struct ks_history *history, struct ks_tracked_task *task,
				struct residency *residency, int64_t ts)
{
	struct ks_cpu_state *state = ks_cpu_states_get(history->cpu_states, task->machine,
						       (uint16_t)residency->cpu);
	struct cpu_history *cpu = get_cpu_history(history, state);
	struct ks_tracked_task *preempted =
		cpu->preempted_realtime_pid ? ks_tracker_find_task(history->tracker, task->machine,
								   cpu->preempted_realtime_pid) :
					      NULL;
	const struct residency *other =
		preempted ? &ks_history_get_task(history, preempted)->wait.last_residency : NULL;

	if (other && ks_tracked_task_is_waiting(preempted) && other->cpu == state->id &&
	    other->from == cpu->preempted_ts) {
		residency->joins_throttled_queue = preempted != task &&
						   ks_throttle_bypasses_realtime(state);
	} else if (task == history->switched_out && ts == state->since) {
		cpu->preempted_realtime_pid = task->pid;
		cpu->preempted_ts = ts;
	}
}

void ks_history_add_queue_change(void *context, struct ks_tracked_task *task,
				 enum ks_queue_change change, int64_t ts, int32_t from_cpu,
				 int32_t cpu)
{
	struct ks_history *history = context;
	struct task_history *state = ks_history_get_task(history, task);
	struct wait_path *path = &state->wait;

	if (change == KS_QUEUE_MIGRATE && !path->has_begun)
		path = get_initial_path(state, task, from_cpu);
	if (state->vcpu)
		ks_guest_add_queue_change(history, state->vcpu, &path->last_residency, change, ts,
					  from_cpu, cpu);
	if (change == KS_QUEUE_BEGIN) {
		begin_path(path, task, ts, cpu);
	} else if (change == KS_QUEUE_MIGRATE) {
		add_migration(history, path, ts, from_cpu, cpu);
	} else if (change == KS_QUEUE_SELECT_CPU) {
		/* The whole residency counts for cpu. */
		path->last_residency.cpu = cpu;
		path->last_residency.joins_throttled_queue = false;
		/* A migration, which has from_cpu, precedes the enqueue. */
		path->last_residency.queued_ts = from_cpu == KS_NO_CPU ? ts : NOT_QUEUED;
	} else {
		return;
	}
	if (cpu >= 0 && cpu < KS_MAX_CPUS && ks_prio_get_class(task->prio) == CLASS_REALTIME)
		note_realtime_queue(history, task, &path->last_residency, ts);
}

struct wait_path ks_history_get_path(struct ks_history *history,
				     const struct ks_tracked_interval *wait)
{
	struct task_history *state = ks_history_get_task(history, wait->task);
	bool is_initial = wait->wait.kind == KS_WAIT_UNKNOWN;
	struct wait_path path = is_initial ? *get_initial_path(state, wait->task, wait->cpu) :
					     state->wait;

	path.machine = wait->task->machine;
	end_residency(&path.last_residency, wait->end,
		      ks_wait_is_open_at_end(wait) ? path.last_residency.cpu : wait->cpu);
	path.start = wait->start;
	path.prio = MAX(MAX(path.prio, wait->prio), wait->task->prio);
	path.started_by = is_initial ? KS_SCHED_NONE : (uint8_t)wait->wait.started_by;
	path.is_uncertain = wait->uncertain && !wait->starts_late;
	if (wait->wait.kind == KS_WAIT_WAKEUP)
		path.start_cpu = state->wakeup.cpu;
	return path;
}
