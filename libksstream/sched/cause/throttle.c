#include "throttle.h"
#include "sched/kernel.h"

enum {
	FIRST_FAIR_PRIO = 100,
	/* The longest that clock skew, or a task in transit between run queues, can explain. */
	MAX_REORDER_NS = 1'000'000,
	/* A refill that releases the task makes its CPU switch within this time. */
	MAX_RELEASE_NS = 1'000'000,
};

/* A time in which the CPU only idled or ran lower priorities, with the interrupts in it. */
struct bypass {
	bool is_open;
	bool is_idle; /* at present */
	int64_t start;
	bool has_decision;
	bool is_conclusive; /* some decision has no explanation but throttling */
	bool continues_throttling; /* that began before the task was queued */
	int64_t last_decision_ts;
};

/* One residency of a wait. */
struct throttle_query {
	struct ks_refills *refills;
	int64_t to;
	enum sched_class sched_class;
	int64_t queued_ts; /* the task is on the run queue from here */
	bool starts_at_switch; /* queued_ts is its own switch-out */
	bool is_local; /* queued_ts was recorded on this CPU, so clock skew cannot reorder it */
	bool is_uncertain; /* the task may not have been on this run queue throughout */
	bool trusts_need_resched; /* the flag would be set from queued_ts if the task could run */
	unsigned int kernel_version; /* 0 if unknown */
	void (*add_range)(void *context, int64_t from, int64_t to);
	void *context;
};

enum sched_class ks_prio_get_class(int32_t prio)
{
	if (prio == KS_NO_PRIO)
		return CLASS_UNKNOWN;
	return prio < 0 ? CLASS_DEADLINE : prio < FIRST_FAIR_PRIO ? CLASS_REALTIME : CLASS_FAIR;
}

const struct ks_cause *ks_throttle_get_cause(int32_t prio)
{
	static const struct ks_cause causes[] = {
		[CLASS_UNKNOWN] = { .kind = KS_CAUSE_THROTTLED, .name = "CPU bandwidth limit" },
		[CLASS_FAIR] = { .kind = KS_CAUSE_THROTTLED, .name = "cgroup quota (cpu.max)" },
		[CLASS_REALTIME] = { .kind = KS_CAUSE_THROTTLED,
				     .name = "real-time budget (sched_rt_runtime_us)" },
		[CLASS_DEADLINE] = { .kind = KS_CAUSE_THROTTLED,
				     .name = "deadline runtime (sched_runtime)" },
	};

	return &causes[ks_prio_get_class(prio)];
}

bool ks_throttle_is_lower_priority(const struct ks_cause *cause, int32_t prio)
{
	if (cause->kind != KS_CAUSE_TASK || prio == KS_NO_PRIO || prio >= FIRST_FAIR_PRIO)
		return false;
	return cause->prio > prio && !ks_cause_is_stopper(cause);
}

/* The fair server (6.12) and proxy execution run lower priorities past a task with budget left. */
static bool has_strict_priorities(unsigned int version)
{
	return version && version < KERNEL_VERSION(6, 12, 0);
}

bool ks_throttle_bypasses_realtime(const struct ks_cpu_state *cpu)
{
	return cpu->is_switched_in &&
	       (!cpu->task->pid || (has_strict_priorities(cpu->machine->kernel_version) &&
				    ks_prio_get_class(cpu->task_cause->prio) == CLASS_FAIR));
}

/*
 * Linux 5.8 to 5.17 trace a task that is still being woken as runnable, and proxy execution
 * (6.17) passes through the idle task. Both last microseconds.
 */
static bool has_brief_bypasses(unsigned int version)
{
	return (version >= KERNEL_VERSION(5, 8, 0) && version < KERNEL_VERSION(5, 18, 0)) ||
	       version >= KERNEL_VERSION(6, 17, 0);
}

static void note_decision(const struct throttle_query *query, struct bypass *bypass,
			  const struct segment *segment)
{
	bool is_switch = segment->decision == KS_DECISION_SWITCH;

	if (!segment->decision || segment->start < query->queued_ts ||
	    (segment->start == query->queued_ts && !(is_switch && query->starts_at_switch)))
		return;
	bypass->has_decision = true;
	bypass->last_decision_ts = segment->start;
	/* Between two switches, an unrecorded priority boost may keep a task running. */
	if (is_switch)
		bypass->is_conclusive |= bypass->is_idle ||
					 has_strict_priorities(query->kernel_version);
	else
		bypass->is_conclusive |= bypass->is_idle && query->trusts_need_resched;
}

static bool is_conclusive(const struct throttle_query *query, const struct bypass *bypass,
			  int64_t end)
{
	bool is_long = ks_get_elapsed(MAX(query->queued_ts, bypass->start), end) > MAX_REORDER_NS;

	if (query->is_uncertain)
		return false;
	if (is_long)
		return bypass->is_conclusive || bypass->continues_throttling;
	return bypass->is_conclusive && query->is_local &&
	       !has_brief_bypasses(query->kernel_version);
}

/* A throttled task stays so until a refill, whatever runs meanwhile. */
static bool find_release(const struct throttle_query *query, const struct bypass *bypass,
			 int64_t end, int64_t *ts)
{
	return ks_refills_find(query->refills, query->sched_class,
			       (struct ks_time_range){ bypass->last_decision_ts, end }, true, ts) ||
	       ks_refills_find(query->refills, query->sched_class,
			       (struct ks_time_range){ end, query->to }, false, ts);
}

/* *reported is the end of the latest range. */
static void close_bypass(const struct throttle_query *query, struct bypass *bypass, int64_t end,
			 int64_t *reported)
{
	int64_t release = end;

	if (bypass->has_decision || bypass->continues_throttling) {
		bool is_confirmed = find_release(query, bypass, end, &release) &&
				    ks_get_elapsed(MIN(release, end), MAX(release, end)) <=
					    MAX_RELEASE_NS;
		int64_t start = MAX(bypass->start, *reported);

		if (start < release && (is_confirmed || is_conclusive(query, bypass, end))) {
			query->add_range(query->context, start, release);
			*reported = release;
		}
	}
	*bypass = (struct bypass){};
}

static void scan_timeline(const struct throttle_query *query, struct timeline *timeline,
			  const struct residency *residency, int32_t prio)
{
	struct timeline_cursor cursor = ks_timeline_seek(timeline, residency->from, residency->to);
	struct bypass bypass = {};
	int64_t reported = residency->from;
	bool is_first = true; /* only interrupts have preceded the segment */

	while (ks_timeline_next(&cursor)) {
		const struct ks_cause *cause = cursor.segment.cause;
		/* A switch that resumes a softirq does not say which task runs it. */
		bool is_interrupt = (cause->kind == KS_CAUSE_IRQ ||
				     cause->kind == KS_CAUSE_SOFTIRQ) &&
				    cursor.segment.decision != KS_DECISION_SWITCH;

		if (cause->kind == KS_CAUSE_IDLE || ks_throttle_is_lower_priority(cause, prio)) {
			if (!bypass.is_open)
				bypass = (struct bypass){
					.is_open = true,
					.start = cursor.from,
					.last_decision_ts = cursor.from,
					.continues_throttling = is_first &&
								residency->joins_throttled_queue
				};
			bypass.is_idle = cause->kind == KS_CAUSE_IDLE;
		} else if (!is_interrupt && bypass.is_open) {
			close_bypass(query, &bypass, cursor.from, &reported);
		}
		is_first &= is_interrupt;
		if (bypass.is_open)
			note_decision(query, &bypass, &cursor.segment);
	}
	close_bypass(query, &bypass, query->to, &reported);
}

void ks_throttle_find_ranges(struct ks_history *history, const struct wait_path *path,
			     const struct residency *residency,
			     void (*add_range)(void *context, int64_t from, int64_t to),
			     void *context)
{
	struct machine_history *machine = &history->machines[path->machine];
	struct cpu_history *cpu = ks_history_get_cpu(history, path->machine,
						     (uint16_t)residency->cpu);
	struct throttle_query query = {
		.refills = &machine->refills,
		.to = residency->to,
		.sched_class = ks_prio_get_class(path->prio),
		.queued_ts = residency->queued_ts,
		.is_local = !residency->previous && path->start_cpu == residency->cpu,
		/* sched_migrate_task precedes the enqueue, by as long as its CPU stalls. */
		.is_uncertain = path->is_uncertain || residency->previous,
		/* sched_wakeup_new likewise precedes the request to reschedule. */
		.trusts_need_resched = (machine->evidence & KS_EVIDENCE_NEED_RESCHED) &&
				       path->started_by != KS_SCHED_WAKEUP_NEW,
		.kernel_version = machine->state->kernel_version,
		.add_range = add_range,
		.context = context,
	};

	if (ks_cpu_states_is_filtered(history->cpu_states, path->machine))
		return;
	/* The task may have migrated away and back, or have run on a CPU without data. */
	query.is_uncertain |= !(machine->evidence & KS_EVIDENCE_MIGRATIONS) &&
			      ((machine->evidence & KS_EVIDENCE_UNRECORDED_MIGRATIONS) ||
			       history->header->streams[machine->first_stream].n_cpus <
				       history->header->machines[path->machine].cpu_count);
	if (residency->queued_ts == NOT_QUEUED) {
		if (path->started_by == KS_SCHED_WAKING &&
		    (machine->evidence & KS_EVIDENCE_WAKEUPS))
			return;
		query.queued_ts = residency->from;
		query.starts_at_switch = path->started_by == KS_SCHED_SWITCH;
		/* A remote sched_waking precedes the enqueue by an unknown time. */
		query.is_uncertain |= (path->started_by == KS_SCHED_WAKING && !query.is_local) ||
				      path->started_by == KS_SCHED_NONE;
	}
	scan_timeline(&query, &cpu->timeline, residency, path->prio);
}
