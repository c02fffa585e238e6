#include "task_log.h"
#include "event/pid_table.h"
#include "event/pool.h"

const struct ks_cause ks_cause_unknown_state = {
	KS_CAUSE_UNKNOWN, .name = "the trace does not show the task's state"
};
const struct ks_cause ks_cause_unknown_waker = { KS_CAUSE_UNKNOWN,
						 .name = "the trace does not show what woke it" };
const struct ks_cause ks_cause_still_asleep = { KS_CAUSE_SLEEP, .name = "the end of the trace" };
static const struct ks_cause exited = { KS_CAUSE_UNKNOWN, .name = "the task had exited" };
static const struct ks_cause idle_waker = { KS_CAUSE_SLEEP, .name = "the idle task" };
static const struct ks_cause unnamed_irq = { KS_CAUSE_IRQ, .name = "" };

/* A link has the kind in its low bits, and the index above them. */
enum { LINK_SLOT = RECORD_KINDS, LINK_KIND_BITS = 3, LINK_KIND_MASK = 7 };

/* Overlapping ranges read the same blocks of records. */
enum { RECORD_CACHE_BLOCKS = 32 };

struct vcpu_sleep {
	int64_t to;
	ks_record_link link;
};

struct ended_life {
	ks_record_link head;
	uint32_t life;
	uint32_t previous; /* 1 + the index of an earlier life of its pid, or 0 */
};

struct ks_task_logs {
	struct ks_events *events;
	struct ks_task_log_options options;
	struct spool_array arrays[LINK_SLOT + 1]; /* by the kind of a link */
	GHashTable *vcpu_sleeps; /* a spool_array of struct vcpu_sleep, by struct vcpu_history */
	struct spool_array ended_lives; /* those that have records */
	struct ks_pid_table *last_ended_lives; /* as ended_life.previous */
};

static ks_record_link make_link(unsigned int kind, uint64_t index)
{
	return index << LINK_KIND_BITS | kind;
}

void ks_task_logs_init(struct ks_history *history, struct ks_events *events,
		       struct ks_task_log_options options)
{
	constexpr uint32_t header_size = offsetof(struct task_record, run);
	static const uint32_t sizes[] = {
		[RECORD_RUN] = header_size + sizeof(struct run_record),
		[RECORD_WAIT] = header_size + sizeof(struct wait_record),
		[RECORD_SLEEP] = header_size + sizeof(struct sleep_record),
		[RECORD_UNKNOWN] = header_size + sizeof(void *),
		[LINK_SLOT] = sizeof(ks_record_link),
	};
	struct ks_task_logs *logs = KS_NEW(events, struct ks_task_logs, 1);

	logs->events = events;
	logs->options = options;
	logs->last_ended_lives = ks_pid_table_new(events);
	ks_spool_array_init_owned(&logs->ended_lives, events, &history->spool,
				  sizeof(struct ended_life));
	logs->vcpu_sleeps = KS_OWN(events, g_hash_table_new(NULL, NULL));
	for (size_t kind = RECORD_RUN; kind <= LINK_SLOT; kind++) {
		ks_spool_array_init_owned(&logs->arrays[kind], events, &history->spool,
					  sizes[kind]);
		if (options.explains_many_ranges)
			logs->arrays[kind].cache_size = RECORD_CACHE_BLOCKS;
	}
	history->logs = logs;
	ks_task_contexts_init(history, events);
}

static ks_record_link add_slot(struct ks_task_logs *logs)
{
	*(ks_record_link *)ks_spool_array_append(&logs->arrays[LINK_SLOT]) = 0;
	return make_link(LINK_SLOT, logs->arrays[LINK_SLOT].count - 1);
}

/* Sets the slot that *slot links to, if any, and clears *slot. */
static void fill_slot(struct ks_task_logs *logs, ks_record_link *slot, ks_record_link link)
{
	if (*slot)
		*(ks_record_link *)ks_spool_array_edit(&logs->arrays[LINK_SLOT],
						       *slot >> LINK_KIND_BITS) = link;
	*slot = 0;
}

static void end_life(struct ks_history *history, struct task_log *log)
{
	struct ks_task_logs *logs = history->logs;
	const struct ks_tracked_task *task = &log->life.task;

	fill_slot(logs, &log->pending_slot, log->head);
	if (!log->head || log->has_ended)
		return;
	*(struct ended_life *)ks_spool_array_append(&logs->ended_lives) = (struct ended_life){
		log->head, task->life,
		ks_pid_table_get(logs->last_ended_lives, task->machine, task->pid)
	};
	ks_pid_table_set(logs->last_ended_lives, task->machine, task->pid,
			 (uint32_t)logs->ended_lives.count);
	logs->options.on_life_end(history, &log->life);
}

ks_record_link ks_task_log_find_head(struct ks_history *history, const struct ks_tracked_task *task,
				     uint32_t life)
{
	struct ks_task_logs *logs = history->logs;
	uint32_t position = ks_pid_table_get(logs->last_ended_lives, task->machine, task->pid);

	while (position) {
		const struct ended_life *ended = ks_spool_array_get(&logs->ended_lives,
								    position - 1);

		if (ended->life <= life)
			return ended->life == life ? ended->head : 0;
		position = ended->previous;
	}
	return 0;
}

[[gnu::cold]] static void start_life(struct ks_history *history, struct task_history *state,
				     const struct ks_tracked_task *task)
{
	ks_record_link head = 0;

	/* An entry may still name a task that has been released. */
	if (state->log) {
		end_life(history, state->log);
	} else {
		state->log = g_new(struct task_log, 1);
		head = ks_task_log_find_head(history, task, task->life);
	}
	*state->log = (struct task_log){ .life.task = *task,
					 .head = head,
					 .end = head ? INT64_MAX : INT64_MIN,
					 .has_ended = head };
}

void ks_task_log_release(struct ks_history *history, struct ks_tracked_task *task)
{
	const struct task_history *state = task->user;

	if (state && state->log)
		end_life(history, state->log);
}

struct task_log *ks_task_log_get(struct ks_history *history, struct ks_tracked_task *task)
{
	struct task_history *state = task->user ?: ks_history_get_task(history, task);

	if (G_UNLIKELY(!state->log || state->log->life.task.life < task->life))
		start_life(history, state, task);
	return state->log;
}

void ks_task_logs_finish(struct ks_history *history)
{
	for (unsigned int i = 0; i < history->tasks->len; i++) {
		const struct task_history *state = history->tasks->pdata[i];

		if (state->log)
			end_life(history, state->log);
	}
}

/* The result has only its first three members set, and lasts until the next record of its kind. */
static struct task_record *store_record(struct ks_task_logs *logs, enum record_kind kind,
					struct ks_time_range range, ks_record_link previous)
{
	struct task_record *record = ks_spool_array_append(&logs->arrays[kind]);

	record->from = range.first;
	record->to = range.last;
	record->previous = previous;
	return record;
}

static struct task_record *append_record(struct ks_task_logs *logs, struct task_log *log,
					 enum record_kind kind, struct ks_time_range range)
{
	ks_record_link previous = log->head ?: (log->origin = add_slot(logs));

	log->head = make_link(kind, logs->arrays[kind].count);
	log->end = range.last;
	if (log->pending_slot && range.last >= log->pending_ts)
		fill_slot(logs, &log->pending_slot, log->head);
	if (!log->is_past_range)
		log->life.last_record = log->head;
	log->is_past_range |= range.last >= logs->options.range_end;
	return store_record(logs, kind, range, previous);
}

static struct task_record *append_interval(struct ks_task_logs *logs, struct task_log *log,
					   enum record_kind kind,
					   const struct ks_tracked_interval *interval)
{
	if (!log->head)
		log->life.range.first = interval->start;
	log->life.range.last = interval->end;
	log->life.last_seen_ts = kind == RECORD_UNKNOWN ? interval->start : interval->end;
	if (!log->is_past_range) {
		log->life.task = *interval->task;
		log->life.stream = interval->stream;
		log->life.cpu = interval->cpu;
	}
	return append_record(logs, log, kind,
			     (struct ks_time_range){ interval->start, interval->end });
}

ks_record_link ks_task_log_link(struct ks_history *history, struct ks_tracked_task *task,
				int64_t ts)
{
	struct task_log *log = ks_task_log_get(history, task);

	if (log->end >= ts)
		return log->head;
	if (!log->pending_slot)
		log->pending_slot = add_slot(history->logs);
	log->pending_ts = ts;
	return log->pending_slot;
}

/* True if the wake-up is known to have been recorded in its waker's own context. */
static bool has_task_waker(const struct ks_wakeup *wakeup)
{
	return wakeup->waker.pid > 0 && !wakeup->context.interrupt &&
	       !wakeup->context.may_be_softirq && !wakeup->context.may_be_interrupt;
}

static void link_waker(struct ks_history *history, const struct ks_wakeup *wakeup, int64_t ts,
		       struct sleep_record *sleep)
{
	struct ks_tracked_task *waker = ks_tracker_get_task(history->tracker, wakeup->waker.machine,
							    wakeup->waker.pid);

	sleep->ended_by = ks_cpu_states_get_task_cause(history->cpu_states, waker);
	sleep->waker_record = ks_task_log_link(history, waker, ts);
}

void ks_task_log_add_wakeup(struct ks_history *history, const struct ks_entry *entry,
			    struct ks_tracked_task *task)
{
	struct task_log *log = ks_task_log_get(history, task);
	const struct ks_wakeup *wakeup = &ks_history_get_task(history, task)->wakeup;

	/* Only the wait that follows shows whether this is a fork. */
	if (log->head)
		return;
	log->fork = (struct sleep_record){ &ks_cause_unknown_waker, .overdue_ts = entry->ts,
					   .prio = KS_NO_PRIO, .waker_cpu = entry->cpu };
	if (wakeup->waker.pid > 0)
		link_waker(history, wakeup, entry->ts, &log->fork);
}

/* sched_wakeup may be recorded by the interrupt or idle task that the waker's CPU signalled. */
static bool may_hide_remote_waker(const struct ks_history *history, const struct ks_wakeup *wakeup)
{
	const struct ks_cause *interrupt = wakeup->context.interrupt;

	if (history->header->machines[wakeup->waker.machine].cpu_count == 1)
		return false;
	if (!interrupt)
		return !wakeup->waker.pid;
	return interrupt->kind == KS_CAUSE_IRQ &&
	       (!*interrupt->name || strcasestr(interrupt->name, "resched") ||
		strcasestr(interrupt->name, "call") || strcasestr(interrupt->name, "ipi") ||
		strcasestr(interrupt->name, "doorbell"));
}

/* For a wake-up that has no task as its waker. */
static const struct ks_cause *get_sleep_end(struct ks_history *history,
					    const struct ks_tracked_interval *sleep,
					    const struct ks_wakeup *wakeup)
{
	if (sleep->wait.started_by == KS_SCHED_WAKEUP && may_hide_remote_waker(history, wakeup))
		return &ks_cause_unknown_waker;
	if (wakeup->context.interrupt)
		return ks_task_contexts_get_interrupt(history, sleep, wakeup);
	if (wakeup->waker.pid)
		return &ks_cause_unknown_waker;
	return wakeup->context.may_be_interrupt ? &unnamed_irq : &idle_waker;
}

static void add_discarded(struct ks_task_logs *logs, struct task_log *log,
			  const struct ks_tracked_interval *interval)
{
	const struct ks_cause *cause = &ks_cause_unknown_state;

	if (interval->discard_reason == KS_DISCARD_LOST)
		cause = &ks_cause_lost;
	else if (interval->discard_reason == KS_DISCARD_FILTERED)
		cause = &ks_cause_filtered;
	else if (interval->discard_reason == KS_DISCARD_NO_WAKEUP)
		cause = &ks_cause_unknown_waker;
	/* The bounds of an initial one may include a valid wait. */
	if (!interval->initial)
		append_interval(logs, log, RECORD_UNKNOWN, interval)->unknown = cause;
}

/* False for an interval that is reported after later ones of its task. */
static bool is_in_order(const struct task_log *log, const struct ks_tracked_interval *interval)
{
	return interval->task->life == log->life.task.life && interval->end >= log->end;
}

static void index_vcpu_sleep(struct ks_history *history, struct vcpu_history *vcpu,
			     const struct task_log *log)
{
	struct ks_task_logs *logs = history->logs;
	struct spool_array *sleeps = g_hash_table_lookup(logs->vcpu_sleeps, vcpu);

	if (!sleeps) {
		sleeps = KS_NEW(logs->events, struct spool_array, 1);
		ks_spool_array_init_owned(sleeps, logs->events, &history->spool,
					  sizeof(struct vcpu_sleep));
		g_hash_table_insert(logs->vcpu_sleeps, vcpu, sleeps);
	}
	*(struct vcpu_sleep *)ks_spool_array_append(sleeps) = (struct vcpu_sleep){ log->end,
										   log->head };
}

void ks_task_log_add_sleep(struct ks_history *history, const struct ks_tracked_interval *sleep)
{
	struct task_log *log = ks_task_log_get(history, sleep->task);
	const struct task_history *state = ks_history_get_task(history, sleep->task);
	const struct ks_wakeup *wakeup = sleep->wait.started_by ? &state->wakeup : NULL;
	struct sleep_record record = { &ks_cause_still_asleep, .overdue_ts = sleep->end,
				       .prio = sleep->prio, .state = (uint16_t)sleep->state };

	if (!is_in_order(log, sleep))
		return;
	if (sleep->type == KS_EVENT_DISCARDED_SLEEP) {
		add_discarded(history->logs, log, sleep);
		return;
	}
	record.context = ks_task_context_end_sleep(history, sleep, wakeup);
	if (sleep->wait.started_by) {
		record.waker_cpu = wakeup->cpu;
		if (wakeup->context.timer.lateness)
			record.overdue_ts = MIN(wakeup->context.timer.due, sleep->end);
		if (has_task_waker(wakeup))
			link_waker(history, wakeup, sleep->end, &record);
		else
			record.ended_by = get_sleep_end(history, sleep, wakeup);
	}
	append_interval(history->logs, log, RECORD_SLEEP, sleep)->sleep = record;
	/* What another vCPU's thread does is its guest's activity, not the host's. */
	if (state->vcpu && record.waker_record &&
	    !ks_history_get_task(history,
				 ks_tracker_get_task(history->tracker, sleep->task->machine,
						     state->wakeup.waker.pid))
		     ->vcpu)
		index_vcpu_sleep(history, state->vcpu, log);
}

static void add_run(struct ks_history *history, struct task_log *log,
		    const struct ks_tracked_interval *run)
{
	struct run_record record = { .cpu = run->cpu };

	record.fault_count = ks_task_contexts_take_faults(history, run->task->machine, run->cpu,
							  &record.first_fault);
	append_interval(history->logs, log, RECORD_RUN, run)->run = record;
	if (run->state != KS_STATE_DEAD && run->state != KS_STATE_ZOMBIE)
		return;
	log->life.has_exited = true;
	append_record(history->logs, log, RECORD_UNKNOWN,
		      (struct ks_time_range){ run->end, INT64_MAX })
		->unknown = &exited;
}

/* A wait that began before the data is reported late, and precedes the task's first record. */
static void prepend_wait(struct ks_history *history, struct task_log *log,
			 const struct ks_tracked_interval *wait)
{
	struct ks_task_logs *logs = history->logs;
	struct wait_record record = { .path = ks_history_get_path(history, wait) };

	store_record(logs, RECORD_WAIT, (struct ks_time_range){ wait->start, wait->end }, 0)->wait =
		record;
	fill_slot(logs, &log->origin, make_link(RECORD_WAIT, logs->arrays[RECORD_WAIT].count - 1));
	log->life.range.first = MIN(log->life.range.first, wait->start);
}

static void add_wait(struct ks_history *history, struct task_log *log,
		     const struct ks_tracked_interval *wait)
{
	if (!log->head && wait->wait.started_by == KS_SCHED_WAKEUP_NEW && log->fork.ended_by) {
		append_record(history->logs, log, RECORD_SLEEP,
			      (struct ks_time_range){ INT64_MIN, log->fork.overdue_ts })
			->sleep = log->fork;
		log->life.is_forked = true;
		log->life.range.first = log->fork.overdue_ts;
	}
	if (wait->type == KS_EVENT_DISCARDED)
		add_discarded(history->logs, log, wait);
	else
		append_interval(history->logs, log, RECORD_WAIT, wait)->wait = (struct wait_record){
			ks_history_get_path(history, wait),
			.waker_pid = wait->wait.kind == KS_WAIT_WAKEUP ? wait->wait.by : 0
		};
}

void ks_task_log_add_interval(struct ks_history *history,
			      const struct ks_tracked_interval *interval)
{
	struct task_log *log = ks_task_log_get(history, interval->task);

	if (!is_in_order(log, interval)) {
		if (interval->type == KS_EVENT_OPEN_WAIT && interval->initial &&
		    interval->task->life == log->life.task.life)
			prepend_wait(history, log, interval);
	} else if (interval->type == KS_EVENT_RUN) {
		add_run(history, log, interval);
	} else {
		add_wait(history, log, interval);
	}
}

bool ks_task_log_load(struct ks_history *history, ks_record_link link, struct task_record *record)
{
	struct spool_array *array = &history->logs->arrays[LINK_SLOT];

	if ((link & LINK_KIND_MASK) == LINK_SLOT)
		link = *(const ks_record_link *)ks_spool_array_get(array, link >> LINK_KIND_BITS);
	if (!link)
		return false;
	record->kind = link & LINK_KIND_MASK;
	record->index = link >> LINK_KIND_BITS;
	array = &history->logs->arrays[record->kind];
	memcpy(record, ks_spool_array_get(array, record->index), array->item_size);
	return !history->spool.failed;
}

bool ks_task_log_find_vcpu_sleep(struct ks_history *history, const struct vcpu_history *vcpu,
				 int64_t ts, struct task_record *record)
{
	struct spool_array *sleeps = g_hash_table_lookup(history->logs->vcpu_sleeps, vcpu);
	uint64_t index = sleeps ? ks_spool_array_search(sleeps, 0, sleeps->count, ts) : 0;

	return sleeps && index < sleeps->count &&
	       ks_task_log_load(
		       history,
		       ((const struct vcpu_sleep *)ks_spool_array_get(sleeps, index))->link,
		       record);
}
