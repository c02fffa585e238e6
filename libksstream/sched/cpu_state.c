#include "cpu_state.h"
#include "event/pid_table.h"
#include "event/pool.h"
#include "hrtimer.h"
#include "kernel.h"

/* Rarer mismatches are isolated losses, which make only their own runs unknown. */
constexpr uint64_t MAX_SWITCHES_PER_MISMATCH = 1024;

struct ks_task_cpu_state {
	const struct ks_cause *cause; /* the latest that represented the task */
	const struct ks_cause *softirq; /* in which it was preempted */
	GSList *causes; /* all that have represented it */
	bool lacks_switches; /* a switch to or from it is missing, outside any gap */
	bool passes_filter; /* a switch between it and a task that lacks_switches was recorded */
};

enum { RELEASED_LACKS_SWITCHES = 1, RELEASED_PASSES_FILTER = 2 };

struct ks_cpu_states {
	const struct ks_header *header;
	struct ks_tracker *tracker;
	struct ks_cpu_hooks hooks;
	void *context;
	struct ks_causes *causes;
	struct ks_cpu_decoder *decoder;
	struct ks_machine_state *machines;
	struct ks_events *events;
	GHashTable *tasks; /* a set that owns each struct ks_task_cpu_state */
	struct ks_pid_table *released_flags; /* RELEASED_ bits */
	struct ks_pid_table *is_selected; /* on a machine with is_filter_known */
	bool omits_tasks;
	unsigned int preempted_softirq_count; /* of the tasks whose softirq is set */
};

#define CALL_HOOK(states, name, ...) \
	((states)->hooks.name ? (states)->hooks.name((states)->context, __VA_ARGS__) : (void)0)

static void free_task_state(void *state)
{
	g_slist_free(((struct ks_task_cpu_state *)state)->causes);
	g_free(state);
}

struct ks_cpu_states *ks_cpu_states_new(struct ks_tracker *tracker, struct ks_events *events,
					unsigned int features, const struct ks_cpu_hooks *hooks,
					void *context)
{
	const struct ks_header *header = ks_events_get_header(events);
	struct ks_cpu_states *states = KS_NEW(events, struct ks_cpu_states, 1);

	*states = (struct ks_cpu_states){
		.header = header,
		.tracker = tracker,
		.hooks = *hooks,
		.context = context,
		.causes = ks_causes_new(events),
		.machines = KS_NEW(events, struct ks_machine_state, header->n_machines),
		.events = events,
		.tasks = KS_OWN(events, g_hash_table_new_full(NULL, NULL, free_task_state, NULL)),
		.is_selected = ks_pid_table_new(events),
		.released_flags = ks_pid_table_new(events),
	};
	states->decoder = ks_cpu_decoder_new(events, states->causes, features);
	for (size_t m = 0; m < header->n_machines; m++)
		states->machines[m] = (struct ks_machine_state){
			.header = header,
			.index = (uint16_t)m,
			.kernel_version = ks_kernel_parse_version(header->machines[m].uname),
			.cpus = KS_OWN(events, g_ptr_array_new_with_free_func(g_free)),
			.timers = KS_OWN(events, g_hash_table_new_full(NULL, NULL, NULL, g_free)),
		};
	if (tracker)
		ks_tracker_set_cpu_states(tracker, states);
	return states;
}

[[gnu::cold]] static struct ks_cpu_state *create_cpu(struct ks_machine_state *machine, uint16_t id)
{
	struct ks_cpu_state cpu = { .machine = machine,
				    .id = id,
				    .task_cause = &ks_cause_unrecorded,
				    .since = INT64_MIN,
				    .timer = { .now = KS_NO_VALUE, .exit_ts = INT64_MIN } };

	if (machine->cpus->len <= id)
		g_ptr_array_set_size(machine->cpus, id + 1);
	return machine->cpus->pdata[id] = g_memdup2(&cpu, sizeof(cpu));
}

struct ks_cpu_state *ks_cpu_states_get(struct ks_cpu_states *states, uint16_t machine, uint16_t id)
{
	const GPtrArray *cpus = states->machines[machine].cpus;

	return id < cpus->len && cpus->pdata[id] ? cpus->pdata[id] :
						   create_cpu(&states->machines[machine], id);
}

const struct ks_machine_state *ks_cpu_states_get_machine(const struct ks_cpu_states *states,
							 uint16_t machine)
{
	return &states->machines[machine];
}

struct ks_causes *ks_cpu_states_get_causes(const struct ks_cpu_states *states)
{
	return states->causes;
}

static struct ks_cpu_state *get_entry_cpu(struct ks_cpu_states *states,
					  const struct ks_entry *entry)
{
	return ks_cpu_states_get(states, states->header->streams[entry->stream].machine,
				 entry->cpu);
}

/* The state that task had when it was released; zeroed for any other. */
static struct ks_task_cpu_state load_released_state(const struct ks_cpu_states *states,
						    uint16_t machine, int32_t pid)
{
	uint32_t flags = ks_pid_table_get(states->released_flags, machine, pid);

	return (struct ks_task_cpu_state){ .lacks_switches = flags & RELEASED_LACKS_SWITCHES,
					   .passes_filter = flags & RELEASED_PASSES_FILTER };
}

[[gnu::noinline]] static void create_task_state(struct ks_cpu_states *states,
						struct ks_tracked_task *task)
{
	task->cpu_state = g_new(struct ks_task_cpu_state, 1);
	*task->cpu_state = load_released_state(states, task->machine, task->pid);
	g_hash_table_add(states->tasks, task->cpu_state);
}

static struct ks_task_cpu_state *get_task_state(struct ks_cpu_states *states,
						struct ks_tracked_task *task)
{
	if (G_UNLIKELY(!task->cpu_state))
		create_task_state(states, task);
	return task->cpu_state;
}

static inline const struct ks_cause *get_task_cause(struct ks_cpu_states *states,
						    struct ks_tracked_task *task, int32_t prio)
{
	const struct ks_cause **cause = &get_task_state(states, task)->cause;

	if (!*cause || (*cause)->name != task->comm || (*cause)->prio != prio ||
	    (*cause)->life != task->life)
		*cause = ks_causes_get_listed_task(states->causes, task, prio,
						   &task->cpu_state->causes);
	return *cause;
}

const struct ks_cause *ks_cpu_states_get_task_cause(struct ks_cpu_states *states,
						    struct ks_tracked_task *task)
{
	return get_task_cause(states, task, task->prio);
}

/* The innermost interrupt gets the time, so nested time counts once. */
static const struct ks_cause *get_current_cause(const struct ks_cpu_state *cpu)
{
	if (cpu->cokernel_thread && cpu->irq_depth <= cpu->cokernel_irq_depth)
		return cpu->cokernel_thread;
	return cpu->irq_depth ? cpu->irq_stack[cpu->irq_depth - 1].cause : cpu->task_cause;
}

static void report_change(struct ks_cpu_states *states, struct ks_cpu_state *cpu, int64_t ts,
			  enum ks_decision decision)
{
	CALL_HOOK(states, on_change, cpu, ts,
		  cpu->open_gap_count ? &ks_cause_lost : get_current_cause(cpu), decision);
}

/* Reassigns the time of the current run so far, and starts its remainder at ts. */
static void split_run(struct ks_cpu_states *states, struct ks_cpu_state *cpu, int64_t ts,
		      const struct ks_cause *cause)
{
	CALL_HOOK(states, on_revision, cpu, cpu->since, cpu->task_cause, cause);
	cpu->since = ts;
}

/* A CPU that goes offline stops tracing within its stopper thread, and returns idle. */
static bool runs_stopper(const struct ks_cpu_state *cpu)
{
	return cpu->is_switched_in && ks_cause_is_stopper(cpu->task_cause);
}

/*
 * task is the one that runs now. A run has the task's name at its end, and the higher of the
 * priorities at its two ends, since the task may exec or be boosted meanwhile.
 */
static void revise_run(struct ks_cpu_states *states, struct ks_cpu_state *cpu,
		       struct ks_tracked_task *task)
{
	const struct ks_cause *cause = &ks_cause_lost;
	int32_t start_prio = cpu->is_switched_in ? cpu->task_cause->prio : KS_NO_PRIO;

	if (task->pid == KS_UNKNOWN_PID) {
		cause = cpu->machine->had_gaps ? &ks_cause_lost : &ks_cause_unrecorded;
	} else if (!task->pid && runs_stopper(cpu)) {
		cause = &ks_cause_offline;
	} else if (cpu->is_switched_in && cpu->task != task) {
		get_task_state(states, cpu->task)->lacks_switches = true;
		get_task_state(states, task)->lacks_switches = true;
	} else {
		cause = get_task_cause(states, task,
				       start_prio == KS_NO_PRIO ? task->prio :
								  MIN(task->prio, start_prio));
	}
	if (cause != cpu->task_cause)
		CALL_HOOK(states, on_revision, cpu, cpu->since, cpu->task_cause, cause);
	cpu->task_cause = cause;
}

/* Pops the interrupts above depth, whose exits were not recorded. */
static void discard_frames(struct ks_cpu_states *states, struct ks_cpu_state *cpu,
			   unsigned int depth)
{
	while (cpu->irq_depth > depth) {
		const struct ks_irq_frame *frame = &cpu->irq_stack[--cpu->irq_depth];
		bool has_exits = cpu->machine->has_irq_exits[frame->irq_class];

		cpu->machine->lacks_irq_exits[frame->irq_class] = !has_exits;
		CALL_HOOK(states, on_revision, cpu, frame->since, frame->cause,
			  has_exits ? &ks_cause_lost : get_current_cause(cpu));
		CALL_HOOK(states, on_irq_end, cpu, frame, NULL);
	}
}

/* task is NULL if it is unknown. */
static inline void start_run(struct ks_cpu_states *states, struct ks_cpu_state *cpu, int64_t ts,
			     struct ks_tracked_task *task)
{
	while (cpu->irq_depth) {
		cpu->irq_depth--;
		CALL_HOOK(states, on_irq_end, cpu, &cpu->irq_stack[cpu->irq_depth], NULL);
	}
	cpu->task = task;
	cpu->task_cause = task ? get_task_cause(states, task, task->prio) : &ks_cause_unrecorded;
	cpu->since = ts;
	cpu->is_switched_in = task;
	cpu->is_irq_stack_known = task;
	cpu->cokernel_thread = NULL;
	cpu->timer.status = KS_TIMER_NONE;
	cpu->guest_mode = task ? KS_MODE_HOST : KS_MODE_UNKNOWN;
}

static void set_preempted_softirq(struct ks_cpu_states *states, struct ks_task_cpu_state *task,
				  const struct ks_cause *softirq)
{
	states->preempted_softirq_count -= !!task->softirq;
	states->preempted_softirq_count += !!softirq;
	task->softirq = softirq;
}

void ks_cpu_states_release_task(struct ks_cpu_states *states, struct ks_tracked_task *task)
{
	struct ks_task_cpu_state *state = g_steal_pointer(&task->cpu_state);

	if (!state)
		return;
	ks_pid_table_set(states->released_flags, task->machine, task->pid,
			 (state->lacks_switches ? RELEASED_LACKS_SWITCHES : 0) |
				 (state->passes_filter ? RELEASED_PASSES_FILTER : 0));
	set_preempted_softirq(states, state, NULL);
	ks_causes_unindex(states->causes, g_steal_pointer(&state->causes));
	g_hash_table_remove(states->tasks, state);
}

[[gnu::noinline]] static void switch_tasks(struct ks_cpu_states *states, struct ks_cpu_state *cpu,
					   const struct ks_entry *entry,
					   struct ks_tracked_task *prev,
					   struct ks_tracked_task *next, enum ks_decision decision)
{
	struct ks_task_cpu_state *prev_state = get_task_state(states, prev);
	struct ks_task_cpu_state *next_state = get_task_state(states, next);

	set_preempted_softirq(states, prev_state, NULL);
	if (cpu->irq_depth) {
		/* With PREEMPT_RT, a task can be preempted in a softirq. */
		if (cpu->irq_stack[0].irq_class == KS_IRQ_SOFT && prev->pid &&
		    cpu->machine->has_irq_exits[KS_IRQ_SOFT])
			set_preempted_softirq(states, prev_state, cpu->irq_stack[0].cause);
		discard_frames(states, cpu, prev_state->softirq ? 1 : 0);
	}
	revise_run(states, cpu, prev);
	prev_state->passes_filter |= next_state->lacks_switches;
	next_state->passes_filter |= prev_state->lacks_switches;
	start_run(states, cpu, entry->ts, next);
	if (next_state->softirq)
		cpu->irq_stack[cpu->irq_depth++] = (struct ks_irq_frame){ next_state->softirq,
									  KS_IRQ_SOFT, KS_NO_VALUE,
									  entry->ts };
	set_preempted_softirq(states, next_state, NULL);
	cpu->machine->has_need_resched |= ks_entry_get_flags(entry) & KS_FLAG_NEED_RESCHED;
	report_change(states, cpu, entry->ts, decision);
}

void ks_cpu_states_omit_tasks(struct ks_cpu_states *states)
{
	states->omits_tasks = true;
}

void ks_cpu_states_apply_switch(struct ks_cpu_states *states, const struct ks_entry *entry,
				struct ks_tracked_task *prev, struct ks_tracked_task *next,
				enum ks_decision decision)
{
	struct ks_cpu_state *cpu = get_entry_cpu(states, entry);

	if (states->omits_tasks && !cpu->irq_depth && !states->preempted_softirq_count) {
		start_run(states, cpu, entry->ts, NULL);
		cpu->is_irq_stack_known = true;
	} else {
		switch_tasks(states, cpu, entry, prev, next, decision);
	}
}

void ks_cpu_states_apply_first_entry(struct ks_cpu_states *states, const struct ks_entry *entry,
				     struct ks_tracked_task *task)
{
	struct ks_cpu_state *cpu = get_entry_cpu(states, entry);

	if (cpu->task)
		return;
	cpu->task = task;
	revise_run(states, cpu, task);
}

/* The entry may be the first since its CPU went offline. */
void ks_cpu_states_apply_wakeup(struct ks_cpu_states *states, const struct ks_entry *entry)
{
	struct ks_tracked_task *idle;
	struct ks_cpu_state *cpu;

	if (states->omits_tasks)
		return;
	cpu = get_entry_cpu(states, entry);
	if (!runs_stopper(cpu) || ks_entry_get_recorded_pid(states->header, entry))
		return;
	idle = ks_tracker_get_task(states->tracker, cpu->machine->index, 0);
	revise_run(states, cpu, idle);
	start_run(states, cpu, entry->ts, idle);
	cpu->is_irq_stack_known = false;
	report_change(states, cpu, entry->ts, KS_DECISION_NONE);
}

static void reset_cpu(struct ks_cpu_states *states, struct ks_cpu_state *cpu, int64_t ts)
{
	if (cpu->irq_depth &&
	    !cpu->machine->has_irq_exits[cpu->irq_stack[cpu->irq_depth - 1].irq_class])
		discard_frames(states, cpu, 0);
	if (cpu->task)
		revise_run(states, cpu, cpu->task);
	start_run(states, cpu, ts, NULL);
	report_change(states, cpu, ts, KS_DECISION_NONE);
}

void ks_cpu_states_apply_gap(struct ks_cpu_states *states, const struct ks_entry *mark, bool opens)
{
	struct ks_cpu_state *cpu = get_entry_cpu(states, mark);

	cpu->open_gap_count += opens ? 1 : -1U;
	cpu->machine->open_gap_count += opens ? 1 : -1U;
	cpu->machine->had_gaps = true;
	/* The gap may hide the restart of a timer. */
	g_hash_table_remove_all(cpu->machine->timers);
	reset_cpu(states, cpu, mark->ts);
}

void ks_cpu_states_apply_end(struct ks_cpu_states *states, uint16_t machine, int64_t ts)
{
	const GPtrArray *cpus = states->machines[machine].cpus;

	for (unsigned int id = 0; id < cpus->len; id++)
		if (cpus->pdata[id])
			reset_cpu(states, cpus->pdata[id], ts);
}

/*
 * The index of the innermost frame with the event's class and irq_number, or irq_depth if there
 * is none. Handlers of different numbers nest, where one demultiplexes others.
 */
static unsigned int find_frame(const struct ks_cpu_state *cpu, const struct ks_cpu_event *event)
{
	for (unsigned int i = cpu->irq_depth; i--;) {
		const struct ks_irq_frame *frame = &cpu->irq_stack[i];

		if (frame->irq_class == event->irq_class &&
		    (frame->irq_number == event->irq_number || frame->irq_number == KS_NO_VALUE ||
		     event->irq_number == KS_NO_VALUE))
			return i;
		/* Any hard interrupt can recur while a softirq runs. */
		if (frame->irq_class == KS_IRQ_SOFT)
			break;
	}
	return cpu->irq_depth;
}

/* For an entry of a hard interrupt. Flags without KS_FLAG_HARDIRQ were not recorded. */
static enum ks_decision read_decision(struct ks_cpu_state *cpu, const struct ks_entry *entry)
{
	unsigned int flags = ks_entry_get_flags(entry) & (KS_FLAG_HARDIRQ | KS_FLAG_NEED_RESCHED);

	cpu->machine->has_need_resched |= flags & KS_FLAG_NEED_RESCHED;
	return flags == KS_FLAG_HARDIRQ ? KS_DECISION_NO_RESCHED : KS_DECISION_NONE;
}

static void enter_irq(struct ks_cpu_states *states, struct ks_cpu_state *cpu,
		      const struct ks_entry *entry, const struct ks_cpu_event *event)
{
	discard_frames(states, cpu, find_frame(cpu, event));
	if (cpu->irq_depth == KS_MAX_IRQ_DEPTH)
		discard_frames(states, cpu, 0);
	if (!cpu->machine->lacks_irq_exits[event->irq_class])
		cpu->irq_stack[cpu->irq_depth++] = (struct ks_irq_frame){
			event->cause, event->irq_class, event->irq_number, entry->ts
		};
	cpu->is_irq_stack_known = true;
	report_change(states, cpu, entry->ts, read_decision(cpu, entry));
}

static void exit_irq(struct ks_cpu_states *states, struct ks_cpu_state *cpu,
		     const struct ks_entry *entry, const struct ks_cpu_event *event)
{
	unsigned int index = find_frame(cpu, event);

	cpu->machine->has_irq_exits[event->irq_class] = true;
	cpu->machine->lacks_irq_exits[event->irq_class] = false;
	if (index < cpu->irq_depth) {
		discard_frames(states, cpu, index + 1);
		cpu->irq_depth = index;
		CALL_HOOK(states, on_irq_end, cpu, &cpu->irq_stack[index], entry);
	} else if (!cpu->is_irq_stack_known) {
		/* The CPU's data begins inside this interrupt. */
		split_run(states, cpu, entry->ts, &ks_cause_lost);
	}
	cpu->is_irq_stack_known = true;
	if (cpu->timer.irq_depth > cpu->irq_depth)
		cpu->timer.status = KS_TIMER_NONE;
	report_change(states, cpu, entry->ts, KS_DECISION_NONE);
}

static void apply_nmi(struct ks_cpu_states *states, struct ks_cpu_state *cpu, int64_t ts,
		      const struct ks_cpu_event *event)
{
	int64_t start;

	if (cpu->open_gap_count || event->nmi_duration <= 0 ||
	    ckd_sub(&start, ts, event->nmi_duration))
		return;
	CALL_HOOK(states, on_change, cpu, start, event->cause, KS_DECISION_NONE);
	report_change(states, cpu, ts, KS_DECISION_NONE);
}

static void apply_cokernel_switch(struct ks_cpu_states *states, struct ks_cpu_state *cpu,
				  int64_t ts, const struct ks_cpu_event *event)
{
	if (!cpu->cokernel_thread) {
		/* Linux was preempted at an unrecorded time. */
		if (!event->is_from_linux)
			split_run(states, cpu, ts, &ks_cause_unrecorded);
		cpu->cokernel_irq_depth = cpu->irq_depth;
	}
	cpu->cokernel_thread = event->cause;
	report_change(states, cpu, ts, KS_DECISION_NONE);
}

bool ks_cpu_states_tracks_event(const struct ks_cpu_states *states, const struct ks_event *event)
{
	return ks_cpu_decoder_accepts(states->decoder, event);
}

void ks_cpu_states_apply_event(struct ks_cpu_states *states, const struct ks_entry *entry)
{
	struct ks_cpu_state *cpu = get_entry_cpu(states, entry);
	struct ks_cpu_event event;

	if (!ks_cpu_decode(states->decoder, entry, &event))
		return;
	switch (event.kind) {
	case KS_CPU_IRQ_ENTRY:
		enter_irq(states, cpu, entry, &event);
		break;
	case KS_CPU_IRQ_EXIT:
		exit_irq(states, cpu, entry, &event);
		break;
	case KS_CPU_NMI:
		apply_nmi(states, cpu, entry->ts, &event);
		break;
	case KS_CPU_COKERNEL_SWITCH:
		apply_cokernel_switch(states, cpu, entry->ts, &event);
		break;
	case KS_CPU_TIMER_START:
		ks_hrtimer_start(cpu, entry->ts, ks_entry_get_recorded_pid(states->header, entry),
				 &event);
		break;
	case KS_CPU_TIMER_ENTRY:
		/* It substitutes for the interrupt's entry, where that is not recorded. */
		if (!cpu->irq_depth && read_decision(cpu, entry))
			report_change(states, cpu, entry->ts, KS_DECISION_NO_RESCHED);
		ks_hrtimer_expire(cpu, entry->ts, &event);
		break;
	case KS_CPU_TIMER_EXIT:
		cpu->machine->has_timer_exits = true;
		cpu->timer.status = KS_TIMER_NONE;
		cpu->timer.exit_ts = entry->ts;
		break;
	default:
		cpu->guest_mode = event.kind == KS_CPU_GUEST_ENTRY ? KS_MODE_GUEST : KS_MODE_HOST;
	}
	CALL_HOOK(states, on_event, cpu, entry, &event);
}

bool ks_counts_show_filter(const struct ks_tracker_counts *counts)
{
	return counts->filtered && counts->mismatched.count * MAX_SWITCHES_PER_MISMATCH >=
					   counts->events[KS_SCHED_SWITCH];
}

void ks_cpu_states_set_filtered(struct ks_cpu_states *states, uint16_t machine, bool is_filtered,
				const GArray *selected_pids)
{
	states->machines[machine].is_filter_known = true;
	states->machines[machine].is_filtered = is_filtered;
	for (unsigned int i = 0; i < selected_pids->len; i++)
		ks_pid_table_set(states->is_selected, machine,
				 g_array_index(selected_pids, int32_t, i), 1);
}

bool ks_cpu_states_is_filtered(const struct ks_cpu_states *states, uint16_t machine)
{
	if (states->machines[machine].is_filter_known)
		return states->machines[machine].is_filtered;
	return ks_counts_show_filter(ks_tracker_get_counts(states->tracker, machine));
}

const struct ks_cause *ks_cpu_states_get_filtered_cause(const struct ks_cpu_states *states,
							uint16_t machine,
							const struct ks_cause *cause)
{
	const struct ks_tracked_task *task;
	struct ks_task_cpu_state state;

	if (cause->kind == KS_CAUSE_IDLE ||
	    (cause == &ks_cause_lost && !states->machines[machine].had_gaps))
		return &ks_cause_filtered;
	if (cause->kind != KS_CAUSE_TASK)
		return cause;
	if (states->machines[machine].is_filter_known)
		return ks_pid_table_get(states->is_selected, machine, cause->pid) ?
			       cause :
			       &ks_cause_filtered;
	task = ks_tracker_find_task(states->tracker, machine, cause->pid);
	state = task && task->cpu_state ? *task->cpu_state :
					  load_released_state(states, machine, cause->pid);
	return state.passes_filter && !state.lacks_switches ? cause : &ks_cause_filtered;
}
