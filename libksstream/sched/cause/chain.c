#include "chain.h"
#include "throttle.h"

/* A priority inversion counts if it takes at least this fraction of the task's own sleep. */
enum { MIN_INVERSION_DIVISOR = 10 };

static const struct ks_cause cyclic = { KS_CAUSE_UNKNOWN,
					.name = "the recorded wakers form a cycle" };

/* One task of the chain, whose records are read backwards. */
struct frame {
	const struct ks_waker_chain *chain;
	const char *comm;
	int32_t pid;
	uint16_t machine;
	bool is_for_guest; /* it is a host's task that a vCPU's thread waits for */
	ks_record_link next_record;
	int64_t from, position; /* the time that remains to be explained */
	/* A waker's sleeps end before the one that it ends, which excludes cycles. */
	uint64_t sleep_limit;
	const struct ks_cause *blocked_task; /* the chain's highest real-time priority, or NULL */
	/* The block request that the task completed, until its last sleep has been read; or NULL.
	 */
	const struct ks_cause *request;
};

struct inversion {
	struct ks_share *share;
	const struct ks_cause *blocked_task;
};

struct walk {
	struct ks_history *history;
	struct ks_cause_totals *totals;
	struct ks_task_activity *activity;
	GArray *frames;
	GArray *inversions; /* within the explained task's current sleep */
	int64_t sleep_duration; /* of that */
	const struct ks_cause *task, *running; /* the latest result of ks_causes_get_running() */
};

/* Receives the CPU time of one record. */
struct record_sink {
	struct ks_cause_sink sink;
	struct walk *walk;
	const struct frame *frame;
	const struct task_record *record;
	const struct ks_cause *sleep_cause; /* of a sleep */
};

static void walk_frames(struct walk *walk, struct frame first);

static struct ks_share *add_segment(struct walk *walk, const struct frame *frame,
				    struct ks_cause_segment segment)
{
	if (segment.from >= segment.to)
		return NULL;
	if (frame->is_for_guest) {
		segment.cause = ks_causes_get_for_guest(walk->history->causes, segment.cause);
		segment.cpu = KS_NO_CPU;
	}
	return ks_cause_totals_add(walk->totals, frame->chain, &segment);
}

static void add_time(struct walk *walk, const struct frame *frame, const struct ks_cause *cause,
		     int64_t from, int64_t to)
{
	add_segment(walk, frame, (struct ks_cause_segment){ cause, from, to, .cpu = KS_NO_CPU });
}

static bool is_interrupt(const struct ks_cause *cause)
{
	return cause->kind == KS_CAUSE_IRQ || cause->kind == KS_CAUSE_SOFTIRQ;
}

/* What ended a sleep: a task to follow, or the cause of the whole sleep. */
static const struct ks_cause *resolve_sleep_end(struct ks_history *history, uint16_t machine,
						const struct sleep_record *sleep)
{
	const struct ks_cause *end = sleep->ended_by;
	const struct ks_cause *cause = ks_sleep_context_get_timer(history, machine,
								  &sleep->context);
	g_autofree char *name = NULL;

	if (!cause && !is_interrupt(end))
		return end;
	cause = ks_sleep_context_get_request(history, &sleep->context) ?: cause;
	if (cause)
		return cause;
	if (*end->name)
		name = g_strdup_printf("%s %s", ks_cause_get_kind_name(end->kind), end->name);
	else
		name = g_strdup(end->kind == KS_CAUSE_IRQ ? "an interrupt" : "a softirq");
	return ks_causes_get_named(history->causes, KS_CAUSE_SLEEP, name);
}

/* The frame of the task that ends sleep, which is a record of the frame sleeper. */
static struct frame make_waker_frame(struct walk *walk, const struct frame *sleeper,
				     const struct task_record *sleep, int64_t from, int64_t to)
{
	const struct ks_cause *waker = sleep->sleep.ended_by;

	return (struct frame){
		.chain = ks_cause_totals_extend_chain(walk->totals, sleeper->chain, waker),
		.comm = waker->name,
		.pid = waker->pid,
		.machine = waker->machine,
		.is_for_guest = sleeper->is_for_guest,
		.next_record = sleep->sleep.waker_record,
		.from = from,
		.position = to,
		.sleep_limit = sleep->index,
		.blocked_task = sleeper->blocked_task,
		.request = ks_sleep_context_get_request(walk->history, &sleep->sleep.context),
	};
}

/* Where a vCPU's thread sleeps until a task of the host wakes it, that task has the time. */
static void add_exit_time(struct walk *walk, const struct frame *frame,
			  struct ks_cause_segment segment)
{
	uint16_t host = segment.vcpu->thread->host;
	int64_t end = segment.to;
	struct task_record sleep;

	while (segment.from < end &&
	       ks_task_log_find_vcpu_sleep(walk->history, segment.vcpu, segment.from, &sleep) &&
	       sleep.from < end && sleep.to > segment.from &&
	       resolve_sleep_end(walk->history, host, &sleep.sleep)->kind == KS_CAUSE_TASK) {
		struct frame waker;

		segment.to = MAX(sleep.from, segment.from);
		add_segment(walk, frame, segment);
		segment.from = MIN(sleep.to, end);
		waker = make_waker_frame(walk, frame, &sleep, segment.to, segment.from);
		waker.is_for_guest = true;
		waker.blocked_task = NULL;
		walk_frames(walk, waker);
	}
	segment.to = end;
	add_segment(walk, frame, segment);
}

/* True if task, by running, keeps the chain's real-time task asleep although it ranks below it. */
static bool is_inversion(const struct frame *frame, const struct wait_record *wait,
			 const struct ks_cause *task)
{
	if (!frame->blocked_task || !ks_throttle_is_lower_priority(task, frame->blocked_task->prio))
		return false;
	/* A waker that has yet to leave the CPU is handing over, unless its priority keeps it
	 * there. */
	return task->pid != wait->waker_pid ||
	       (task->prio < wait->path.prio && ks_prio_get_class(task->prio) != CLASS_FAIR);
}

static void note_inversion(struct walk *walk, const struct frame *frame, struct ks_share *share,
			   int64_t duration)
{
	struct inversion inversion = { share, frame->blocked_task };

	if (!share->pending_inversion)
		g_array_append_val(walk->inversions, inversion);
	share->pending_inversion = ks_add_durations(share->pending_inversion, duration);
}

static void commit_inversions(struct walk *walk)
{
	int64_t sum = 0;

	for (unsigned int i = 0; i < walk->inversions->len; i++)
		sum = ks_add_durations(sum, g_array_index(walk->inversions, struct inversion, i)
						    .share->pending_inversion);
	for (unsigned int i = 0; i < walk->inversions->len; i++) {
		struct inversion inversion = g_array_index(walk->inversions, struct inversion, i);
		struct ks_share *share = inversion.share;

		if (sum >= walk->sleep_duration / MIN_INVERSION_DIVISOR) {
			share->inversion_duration = ks_add_durations(share->inversion_duration,
								     share->pending_inversion);
			share->blocked_task = inversion.blocked_task;
		}
		share->pending_inversion = 0;
	}
	g_array_set_size(walk->inversions, 0);
}

static const struct ks_cause *get_run_cause(struct walk *walk, const struct frame *frame,
					    const struct ks_cause_segment *segment)
{
	const struct ks_cause *cause = segment->cause;

	if (cause->kind == KS_CAUSE_IDLE)
		return &ks_cause_unknown_state;
	if (cause->kind != KS_CAUSE_TASK || cause->pid != frame->pid || frame->is_for_guest)
		return cause;
	if (walk->totals->folds_names ||
	    (frame->chain == &ks_waker_chain_omitted &&
	     ks_cause_totals_is_full(walk->totals, ks_get_elapsed(segment->from, segment->to))))
		return ks_causes_get_folded(walk->history->causes, KS_CAUSE_RUNNING, cause);
	if (cause != walk->task)
		walk->running = ks_causes_get_running(walk->history->causes, cause);
	walk->task = cause;
	return walk->running;
}

static void add_record_segment(struct ks_cause_sink *base, const struct ks_cause_segment *original)
{
	const struct record_sink *sink = (const struct record_sink *)base;
	struct ks_cause_segment segment = *original;
	enum ks_cause_kind kind = segment.cause->kind;
	struct ks_share *share;

	if (kind == KS_CAUSE_HYPERVISOR && segment.vcpu && !sink->frame->is_for_guest) {
		add_exit_time(sink->walk, sink->frame, segment);
		return;
	}
	if (sink->record->kind == RECORD_RUN)
		segment.cause = get_run_cause(sink->walk, sink->frame, &segment);
	else if (sink->record->kind == RECORD_SLEEP && kind != KS_CAUSE_HOST_TASK)
		segment.cause = sink->sleep_cause;
	share = add_segment(sink->walk, sink->frame, segment);
	if (sink->record->kind == RECORD_WAIT && share->chain != &ks_waker_chain_omitted &&
	    is_inversion(sink->frame, &sink->record->wait, segment.cause))
		note_inversion(sink->walk, sink->frame, share,
			       ks_get_elapsed(segment.from, segment.to));
}

static void add_sleep_part(struct record_sink *sink, const struct ks_cause *cause, int64_t from,
			   int64_t to)
{
	int32_t cpu = cause == &ks_cause_still_asleep ? KS_NO_CPU : sink->record->sleep.waker_cpu;

	add_segment(sink->walk, sink->frame,
		    (struct ks_cause_segment){ cause, from, to, .cpu = cpu });
}

/* For a sleep that no task ends. In a guest, a timer may be late because of the host. */
static void add_sleep_time(struct record_sink *sink, const struct ks_cause *cause, int64_t from,
			   int64_t to)
{
	struct ks_history *history = sink->walk->history;
	const struct frame *frame = sink->frame;
	const struct sleep_record *sleep = &sink->record->sleep;
	int64_t overdue_ts = sleep->context.timer.kind && cause->kind == KS_CAUSE_SLEEP ?
				     CLAMP(sleep->overdue_ts, from, to) :
				     to;
	g_autofree char *name = NULL;

	add_sleep_part(sink, cause, from, overdue_ts);
	if (overdue_ts == to || !history->machines[frame->machine].state->has_timer_exits) {
		add_sleep_part(sink, cause, overdue_ts, to);
		return;
	}
	name = g_strconcat(cause->name, " (overdue)", NULL);
	sink->sleep_cause = ks_causes_get_named(history->causes, KS_CAUSE_SLEEP, name);
	if (ks_history_get_cpu(history, frame->machine, sleep->waker_cpu)->vcpu)
		ks_attribute_cpu_time(history, frame->machine, sleep->waker_cpu, overdue_ts, to,
				      &sink->sink);
	else
		add_sleep_part(sink, sink->sleep_cause, overdue_ts, to);
}

/* The sleeper's identity and priority, if that is the chain's highest real-time priority. */
static const struct ks_cause *get_blocked_task(struct walk *walk, const struct frame *frame,
					       const struct sleep_record *sleep)
{
	const struct ks_cause sleeper = { KS_CAUSE_TASK, .name = frame->comm, .prio = sleep->prio };
	int32_t prio = sleep->prio;
	struct ks_tracked_task task;

	/* A kernel thread that has no work is not blocked. */
	if (sleep->state == KS_STATE_IDLE || sleep->state == KS_STATE_PARKED ||
	    ks_cause_is_stopper(&sleeper))
		return frame->blocked_task;
	if (ks_prio_get_class(prio) < CLASS_REALTIME || frame->is_for_guest ||
	    (frame->blocked_task && frame->blocked_task->prio <= prio))
		return frame->blocked_task;
	task = (struct ks_tracked_task){ .pid = walk->totals->folds_names ? KS_FOLDED_PID :
									    frame->pid,
					 .machine = frame->machine,
					 .comm = frame->comm };
	return ks_causes_get_task(walk->history->causes, &task, prio);
}

static void add_sleep(struct record_sink *sink, int64_t from, int64_t to)
{
	struct walk *walk = sink->walk;
	const struct frame *frame = sink->frame;
	const struct task_record *record = sink->record;
	const struct ks_cause *end = resolve_sleep_end(walk->history, frame->machine,
						       &record->sleep);
	struct frame waker;

	if (record->index >= frame->sleep_limit) {
		add_time(walk, frame, &cyclic, from, to);
	} else if (end->kind != KS_CAUSE_TASK) {
		/* An interrupt's thread is woken for the request that it then completes. */
		if (frame->request && is_interrupt(record->sleep.ended_by) &&
		    !record->sleep.context.timer.kind)
			end = frame->request;
		add_sleep_time(sink, end, from, to);
	} else {
		waker = make_waker_frame(walk, frame, record, from, to);
		waker.blocked_task = get_blocked_task(walk, frame, &record->sleep);
		g_array_append_val(walk->frames, waker);
	}
}

/* For a part of a record of the explained task itself. */
static void note_activity(struct walk *walk, const struct frame *frame,
			  const struct task_record *record, int64_t from, int64_t to)
{
	struct ks_task_activity *activity = walk->activity;
	const struct sleep_record *sleep = &record->sleep;
	int64_t duration = ks_get_elapsed(from, to);

	commit_inversions(walk);
	walk->sleep_duration = duration;
	if (record->kind == RECORD_RUN) {
		activity->running = ks_add_durations(activity->running, duration);
		if (record->run.fault_count)
			activity->page_fault_count += ks_task_contexts_count_faults(
				walk->history, frame->machine, record->run.cpu,
				record->run.first_fault, record->run.fault_count,
				(struct ks_time_range){ from, to });
	} else if (record->kind == RECORD_WAIT) {
		activity->waiting = ks_add_durations(activity->waiting, duration);
	} else if (record->kind == RECORD_SLEEP && record->from != INT64_MIN) {
		activity->sleeping = ks_add_durations(activity->sleeping, duration);
		if (duration >= activity->longest_sleep.duration)
			activity->longest_sleep = (struct ks_sleep_description){
				record->from,
				record->to,
				duration,
				sleep->state,
				resolve_sleep_end(walk->history, frame->machine, sleep),
				sleep->waker_cpu,
				walk->history->machines[frame->machine].state->has_timer_exits ?
					ks_get_elapsed(sleep->overdue_ts, record->to) :
					0,
				sleep->context,
			};
	}
}

static void add_record(struct walk *walk, const struct frame *frame,
		       const struct task_record *record, int64_t from, int64_t to)
{
	struct record_sink sink = { { add_record_segment }, walk, frame, .record = record };

	if (!frame->chain)
		note_activity(walk, frame, record, from, to);
	if (record->kind == RECORD_RUN)
		ks_attribute_cpu_time(walk->history, frame->machine, record->run.cpu, from, to,
				      &sink.sink);
	else if (record->kind == RECORD_WAIT)
		ks_attribute_wait(walk->history, &record->wait.path,
				  (struct ks_time_range){ from, to }, &sink.sink);
	else if (record->kind == RECORD_SLEEP)
		add_sleep(&sink, from, to);
	else
		add_time(walk, frame, record->unknown, from, to);
}

/* In a filtered recording, only the selected tasks' records are complete. */
static bool is_hidden_by_filter(const struct ks_history *history, const struct frame *frame)
{
	struct ks_cause task = { KS_CAUSE_TASK, .pid = frame->pid };

	return ks_cpu_states_is_filtered(history->cpu_states, frame->machine) &&
	       ks_cpu_states_get_filtered_cause(history->cpu_states, frame->machine, &task) !=
		       &task;
}

/* Uses a stack of its own, since a chain may be as long as there are tasks. */
static void walk_frames(struct walk *walk, struct frame first)
{
	unsigned int depth = walk->frames->len;

	g_array_append_val(walk->frames, first);
	while (walk->frames->len > depth) {
		struct frame *top = &g_array_index(walk->frames, struct frame,
						   walk->frames->len - 1);
		struct frame frame = *top;
		bool is_hidden = frame.chain && is_hidden_by_filter(walk->history, &frame);
		struct task_record record;
		int64_t to;

		if (frame.position <= frame.from || is_hidden ||
		    !ks_task_log_load(walk->history, frame.next_record, &record)) {
			add_time(walk, &frame,
				 is_hidden ? &ks_cause_filtered : &ks_cause_unknown_state,
				 frame.from, frame.position);
			walk->frames->len--;
			continue;
		}
		to = CLAMP(record.to, frame.from, frame.position);
		top->next_record = record.previous;
		if (record.kind == RECORD_SLEEP)
			top->request = NULL;
		top->position = CLAMP(record.from, frame.from, to);
		add_time(walk, &frame, &ks_cause_unknown_state, to, frame.position);
		if (top->position < to)
			add_record(walk, &frame, &record, top->position, to);
	}
}

struct ks_steal ks_sleep_find_steal(struct ks_history *history, uint16_t machine,
				    const struct ks_sleep_description *sleep)
{
	if (!ks_sleep_has_waker(sleep) || sleep->ended_by->kind != KS_CAUSE_SLEEP)
		return (struct ks_steal){};
	return ks_find_final_steal(history, machine, sleep->waker_cpu, sleep->start, sleep->end);
}

void ks_attribute_task_range(struct ks_history *history, const struct task_range *range,
			     struct ks_cause_totals *totals, struct ks_task_activity *activity)
{
	g_autoptr(GArray) frames = g_array_new(FALSE, FALSE, sizeof(struct frame));
	g_autoptr(GArray) inversions = g_array_new(FALSE, FALSE, sizeof(struct inversion));
	struct walk walk = { history, totals, activity, frames, .inversions = inversions };

	if (range->is_cpu_time) {
		ks_attribute_cpu_time(history, range->machine, range->cpu, range->from, range->to,
				      &totals->sink);
		return;
	}
	walk_frames(&walk, (struct frame){ .pid = range->pid,
					   .machine = range->machine,
					   .comm = range->comm,
					   .next_record = range->last_record,
					   .from = range->from,
					   .position = range->to,
					   .sleep_limit = UINT64_MAX });
	commit_inversions(&walk);
}

void ks_attribute_task_time(struct ks_history *history, uint16_t machine, int32_t pid,
			    uint32_t life, int64_t from, int64_t to, struct ks_cause_totals *totals)
{
	struct ks_tracked_task *task = ks_tracker_get_task(history->tracker, machine, pid);
	struct task_range range = { .from = from,
				    .to = to,
				    .last_record = ks_task_log_find_head(history, task, life),
				    .comm = task->comm,
				    .pid = pid,
				    .machine = machine };

	ks_attribute_task_range(history, &range, totals, &(struct ks_task_activity){});
}
