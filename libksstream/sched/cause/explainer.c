#include "explainer.h"
#include "attribution.h"
#include "guest.h"
#include "idle_state.h"
#include "sched/dead_tasks.h"
#include "subjects.h"
#include "syscall_scan.h"

enum {
	MAX_GUEST_WAKEUPS = 16,
	MAX_PENDING_EXPLANATIONS = 64,
	/* A summary divides this many shares and chains among its tasks, but gives each the
	   minimum. */
	MAX_SUMMARY_SIZE = 65536,
	MIN_TOTAL_SIZE = 256,
	/* Over all totals. Their number can be quadratic in that of tasks. */
	SUMMARY_SIZE_LIMIT = 4000000,
};

struct summed_interval {
	union {
		struct wait_path path;
		struct task_range range;
	};
	struct ks_task_total *total;
};

static struct task_range get_task_range(const struct ks_explanation *explanation)
{
	return (struct task_range){ .from = explanation->interval.start,
				    .to = explanation->interval.end,
				    .last_record = explanation->last_record,
				    .comm = explanation->task.comm,
				    .pid = explanation->task.pid,
				    .machine = explanation->task.machine,
				    .cpu = explanation->interval.cpu,
				    .is_cpu_time = explanation->is_cpu_time };
}

void ks_explainer_rank(struct ks_explainer *explainer, const struct ks_explanation *explanation)
{
	struct ks_task_total *total = ks_ranking_add(&explainer->ranking, explanation);
	struct summed_interval *summed;

	if (!total)
		return;
	summed = ks_spool_array_append(&explainer->summed_intervals);
	*summed = (struct summed_interval){ .path = explanation->path, .total = total };
	if (explanation->subject != KS_SUBJECT_WAIT)
		summed->range = get_task_range(explanation);
}

/* Ranks the vCPU's oldest pending explanations, until at most max_count remain. */
static void flush_pending(struct ks_explainer *explainer, struct vcpu_history *vcpu,
			  unsigned int max_count)
{
	while (vcpu->pending_explanations.length > max_count) {
		g_autofree struct ks_explanation *explanation =
			g_queue_pop_head(&vcpu->pending_explanations);

		ks_explainer_rank(explainer, explanation);
	}
}

static void flush_all_pending(struct ks_explainer *explainer)
{
	for (size_t i = 0; i < ks_vcpus_count(explainer->history.vcpus); i++)
		flush_pending(explainer, ks_vcpus_get(explainer->history.vcpus, i)->user, 0);
}

static void on_switch(void *context, const struct ks_entry *entry, struct ks_tracked_task *prev,
		      struct ks_tracked_task *next)
{
	struct ks_explainer *explainer = context;
	struct vcpu_history *vcpu = explainer->has_vcpus ?
					    ks_guest_add_switch(context, entry, prev, next) :
					    NULL;

	explainer->history.switched_out = prev;
	if (explainer->history.logs) {
		ks_syscall_scan_advance(explainer->syscalls, entry->ts);
		ks_task_contexts_add_switch(context, entry, prev);
	}
	if (vcpu)
		flush_pending(context, vcpu, 0);
}

static void on_wakeup(void *context, const struct ks_entry *entry, struct ks_tracked_task *task)
{
	const struct vcpu_history *vcpu = ks_history_add_wakeup(context, entry, task);

	NOTIFY_OBSERVER((struct ks_history *)context, hooks.on_wakeup, entry, task);
	if (((struct ks_history *)context)->logs)
		ks_task_log_add_wakeup(context, entry, task);
	for (GList *link = vcpu ? vcpu->pending_explanations.head : NULL; link; link = link->next) {
		struct ks_explanation *explanation = link->data;

		if (ks_get_elapsed(explanation->interval.end, entry->ts) <= KS_MAX_REACTION_NS &&
		    explanation->guest_wakeup_count < MAX_GUEST_WAKEUPS)
			*KS_APPEND(explanation->guest_wakeups, explanation->guest_wakeup_count) =
				(struct ks_guest_wakeup){ *task, entry->ts };
	}
}

static struct ks_explanation create_explanation(struct ks_history *history,
						const struct ks_tracked_interval *wait,
						const struct vcpu_history *vcpu)
{
	struct ks_explanation explanation = { KS_SUBJECT_WAIT, *wait->task, *wait,
					      .is_open = wait->type == KS_EVENT_OPEN_WAIT,
					      .vcpu = vcpu ? vcpu->thread : NULL };

	explanation.interval.task = NULL;
	explanation.task.prio = wait->prio;
	if (vcpu && vcpu->thread->guest != KS_NO_MACHINE) {
		const struct ks_cpu_state *cpu = ks_cpu_states_get(
			history->cpu_states, (uint16_t)vcpu->thread->guest, vcpu->thread->cpu);

		if (cpu->task)
			explanation.guest_task = *cpu->task;
	}
	return explanation;
}

static bool explains_waits(const struct ks_explainer *explainer)
{
	enum ks_subject subject = explainer->ranking.query.subject;

	return subject == KS_SUBJECT_WAIT || subject == KS_SUBJECT_STATE;
}

static void add_discarded_wait(struct ks_explainer *explainer,
			       const struct ks_tracked_interval *wait)
{
	struct vcpu_history *vcpu = ks_history_get_task(&explainer->history, wait->task)->vcpu;
	struct ks_explanation explanation = create_explanation(&explainer->history, wait, vcpu);

	if (vcpu && wait->discard_reason != KS_DISCARD_LOST)
		ks_timeline_correct_kind(&vcpu->host_timeline, wait->start, KS_CAUSE_HOST_CPU,
					 &ks_cause_unrecorded);
	if (!wait->initial && explains_waits(explainer))
		ks_ranking_omit(&explainer->ranking, &explainer->ranking.discarded, &explanation);
}

static void add_wait(struct ks_explainer *explainer, const struct ks_tracked_interval *wait)
{
	struct ks_history *history = &explainer->history;
	struct machine_history *machine = &history->machines[wait->task->machine];
	const struct task_history *task = wait->task->user ?:
							     ks_history_get_task(history, wait->task);
	struct ks_explanation explanation;

	if (wait->type != KS_EVENT_OPEN_WAIT && task->wait.last_residency.cpu != wait->cpu)
		machine->evidence |= KS_EVIDENCE_UNRECORDED_MIGRATIONS;
	if (task->vcpu && task->vcpu->thread->guest != KS_NO_MACHINE &&
	    wait->wait.kind != KS_WAIT_UNKNOWN)
		*(struct wait_path *)ks_spool_array_append(&task->vcpu->waits) =
			ks_history_get_path(history, wait);
	if (ks_ranking_ignores(&explainer->ranking, ks_get_elapsed(wait->start, wait->end),
			       task->wakeup.context.timer.lateness) ||
	    !explains_waits(explainer))
		return;
	explanation = create_explanation(history, wait, task->vcpu);
	explanation.path = ks_history_get_path(history, wait);
	if (wait->wait.kind == KS_WAIT_WAKEUP)
		explanation.wakeup = task->wakeup;
	else if (wait->wait.kind == KS_WAIT_PREEMPT)
		explanation.preemptor = *ks_tracker_get_task(history->tracker, wait->task->machine,
							     wait->wait.by);
	else /* An initial wait is reported late, and the guest has run since. */
		explanation.guest_task = (struct ks_tracked_task){};
	if (wait->type != KS_EVENT_OPEN_WAIT)
		explanation.predecessor = *history->switched_out;
	/* Without the timers' exits, any later wake-up would appear to come from one. */
	if (!machine->state->has_timer_exits)
		explanation.wakeup.context.timer = (struct ks_timer_expiry){};
	if (!ks_ranking_accepts(&explainer->ranking, &explanation))
		return;
	if (history->logs)
		ks_subjects_note_wait(explainer, wait->task);
	if (task->vcpu) {
		g_queue_push_tail(&task->vcpu->pending_explanations,
				  g_memdup2(&explanation, sizeof(explanation)));
		flush_pending(explainer, task->vcpu, MAX_PENDING_EXPLANATIONS);
	} else {
		ks_explainer_rank(explainer, &explanation);
	}
}

static void on_interval(void *context, const struct ks_tracked_interval *interval)
{
	if (interval->type == KS_EVENT_DISCARDED)
		add_discarded_wait(context, interval);
	else if (interval->type != KS_EVENT_RUN)
		add_wait(context, interval);
}

static void on_logged_interval(void *context, const struct ks_tracked_interval *interval)
{
	on_interval(context, interval);
	ks_task_log_add_interval(context, interval);
	ks_subjects_add_interval(context, interval);
	NOTIFY_OBSERVER((struct ks_history *)context, hooks.on_interval, interval);
}

static void on_sleep(void *context, const struct ks_tracked_interval *sleep)
{
	ks_task_log_add_sleep(context, sleep);
	ks_subjects_add_interval(context, sleep);
	NOTIFY_OBSERVER((struct ks_history *)context, hooks.on_sleep, sleep);
}

static void on_gap(void *context, const struct ks_entry *mark, bool opens)
{
	ks_guest_add_gap(context, mark, opens);
	if (((struct ks_history *)context)->logs) {
		ks_syscall_scan_advance(((struct ks_explainer *)context)->syscalls, mark->ts);
		ks_task_contexts_add_gap(context);
	}
}

static bool select_event(void *context, const struct ks_event *event)
{
	struct ks_explainer *explainer = context;

	g_ptr_array_add(explainer->recorded_events, (void *)event);
	if (event->interval_kind == KS_INTERVAL_SPAN)
		return explainer->ranking.query.subject == KS_SUBJECT_SPAN;
	return ks_idle_states_select_event(context, event) ||
	       (explainer->history.logs && ks_task_contexts_select_event(context, event));
}

static void on_entry(void *context, const struct ks_entry *entry)
{
	if (entry->event < 0)
		ks_subjects_add_span(context, entry);
	else if (!ks_idle_states_add_entry(context, entry) && ((struct ks_history *)context)->logs)
		ks_task_contexts_add_entry(context, entry);
}

static bool on_release(void *context, struct ks_tracked_task *task)
{
	struct ks_history *history = context;
	const struct task_history *state = task->user;

	if (task == history->switched_out || (state && state->vcpu))
		return false;
	if (history->logs)
		ks_task_log_release(history, task);
	ks_history_release_task(history, task);
	return true;
}

void ks_explainer_init(struct ks_explainer *explainer, struct ks_events *events,
		       struct ks_vcpus *vcpus, struct ks_symbols *symbols,
		       const struct ks_cause_query *query)
{
	bool logs_tasks = query->subject != KS_SUBJECT_WAIT;
	const struct ks_tracker_hooks hooks = {
		.on_interval = logs_tasks ? on_logged_interval : on_interval,
		.on_sleep = logs_tasks ? on_sleep : NULL,
		.on_switch = on_switch,
		.on_wakeup = on_wakeup,
		.on_queue = ks_history_add_queue_change,
		.on_first_entry = ks_guest_add_first_entry,
		.on_gap = on_gap,
		.selects_event = select_event,
		.on_entry = on_entry,
		.on_release = on_release,
	};
	const struct ks_header *header = ks_events_get_header(events);
	struct ks_tracker *tracker = ks_tracker_new(events, &hooks, explainer);

	*explainer = (struct ks_explainer){
		.recorded_events = g_ptr_array_new(),
		.events = events,
		.intervals = ks_intervals_new(events),
		.has_vcpus = ks_vcpus_count(vcpus),
	};
	ks_history_init(&explainer->history, tracker, events, vcpus, symbols);
	ks_ranking_init(&explainer->ranking, header, query);
	ks_spool_array_init(&explainer->summed_intervals, &explainer->history.spool,
			    sizeof(struct summed_interval));
	if (query->names_idle_states)
		ks_idle_states_init(&explainer->history, events);
	if (logs_tasks) {
		ks_subjects_init(explainer);
		explainer->syscalls = ks_syscall_scan_new(&explainer->history, events);
	}
	/* Waits start where an earlier ks-sched started them. */
	for (uint16_t m = 0; m < header->n_machines; m++)
		if (!strcmp(header->machines[m].sched, ks_start_names[KS_START_WAKEUP]))
			ks_tracker_set_start(tracker, m, KS_START_WAKEUP);
}

void ks_explainer_release(struct ks_explainer *explainer)
{
	flush_all_pending(explainer);
	ks_spool_array_release(&explainer->summed_intervals);
	ks_ranking_release(&explainer->ranking);
	ks_history_release(&explainer->history);
	g_ptr_array_unref(explainer->recorded_events);
}

/*
 * Refuses a span without a valid duration, and counts the waits whose start a time window after
 * ks-sched has cut off.
 */
static int check_derived_entry(struct ks_explainer *explainer, struct ks_entry entry,
			       struct ks_error *err)
{
	const struct ks_event *event = ks_events_of(explainer->events, &entry);
	struct ks_interval interval;
	struct ks_explanation explanation;

	if (event->interval_kind == KS_INTERVAL_SPAN)
		return ks_intervals_read(explainer->intervals, &entry, &interval, err);
	if (event->interval_kind != KS_INTERVAL_WAIT || !explains_waits(explainer) ||
	    event->interval_status == KS_INTERVAL_DISCARDED)
		return 0;
	if (ks_intervals_read(explainer->intervals, &entry, &interval, err))
		return -1;
	if (interval.start >= explainer->history.machines[event->machine].first_ts)
		return 0;
	explanation = (struct ks_explanation){
		.task = *ks_tracker_get_task(explainer->history.tracker, event->machine, entry.pid),
		.interval = { .type = entry.event,
			      .start = interval.start,
			      .end = entry.ts,
			      .cpu = entry.cpu }
	};
	ks_ranking_omit(&explainer->ranking, &explainer->ranking.truncated, &explanation);
	return 0;
}

int ks_explainer_add_matrix(struct ks_explainer *explainer, const struct ks_matrix *matrix,
			    struct ks_error *err)
{
	int32_t id_bits = 0;

	if (explainer->syscalls)
		ks_syscall_scan_start(explainer->syscalls, matrix);
	if (ks_tracker_add_matrix(explainer->history.tracker, matrix, err))
		return -1;
	if (explainer->syscalls)
		ks_syscall_scan_advance(explainer->syscalls, INT64_MAX);
	/* Derived events have negative ids. This loop vectorises, and usually spares the next. */
	for (uint32_t i = 0; i < matrix->count; i++)
		id_bits |= matrix->event[i];
	for (uint32_t i = 0; id_bits < 0 && i < matrix->count; i++)
		if (matrix->event[i] < 0 &&
		    check_derived_entry(explainer, ks_matrix_get_entry(matrix, i), err))
			return -1;
	if (matrix->count)
		ks_tracker_release_dead_tasks(explainer->history.tracker, matrix->ts[0]);
	return ks_spool_check(&explainer->history.spool, err);
}

static int compare_ends(const void *a, const void *b)
{
	return ks_compare((*(const struct ks_explanation *const *)a)->interval.end,
			  (*(const struct ks_explanation *const *)b)->interval.end);
}

static void attribute_wait(struct ks_explainer *explainer, struct ks_explanation *explanation)
{
	struct ks_history *history = &explainer->history;
	const struct ks_timer_expiry *timer = &explanation->wakeup.context.timer;
	struct ks_cause_totals totals = ks_cause_totals_make();

	totals.causes = history->causes;
	explanation->starts_throttled = ks_attribute_wait(history, &explanation->path,
							  KS_TIME_RANGE_ALL, &totals.sink);
	explanation->causes = ks_cause_totals_take_shares(&totals);
	ks_attribute_cpu_time(history, explanation->task.machine, explanation->wakeup.cpu,
			      timer->due, ks_add_durations(timer->due, timer->lateness),
			      &totals.sink);
	explanation->timer_causes = ks_cause_totals_take_shares(&totals);
	explanation->other_cpu_idle = explainer->ranking.query.measures_idle_cpus ?
					      ks_measure_other_cpu_idle(history,
									&explanation->path) :
					      (struct ks_other_cpu_idle){ .duration = KS_NO_VALUE };
}

static void attribute_range(struct ks_history *history, struct ks_explanation *explanation)
{
	struct task_range range = get_task_range(explanation);
	struct ks_cause_totals totals = ks_cause_totals_make();

	totals.causes = history->causes;
	explanation->activity = g_new0(struct ks_task_activity, 1);
	ks_attribute_task_range(history, &range, &totals, explanation->activity);
	explanation->causes = ks_cause_totals_take_shares(&totals);
}

static void attribute_explanations(struct ks_explainer *explainer)
{
	g_autoptr(GPtrArray) by_time = g_ptr_array_new();

	/* In time order, the spool's blocks are read about once each. */
	g_ptr_array_extend(by_time, explainer->ranking.explanations, NULL, NULL);
	g_ptr_array_sort(by_time, compare_ends);
	for (unsigned int i = 0; i < by_time->len; i++) {
		struct ks_explanation *explanation = by_time->pdata[i];

		if (explanation->subject == KS_SUBJECT_WAIT)
			attribute_wait(explainer, explanation);
		else
			attribute_range(&explainer->history, explanation);
	}
}

static int attribute_totals(struct ks_explainer *explainer, struct ks_error *err)
{
	struct ks_history *history = &explainer->history;
	const GPtrArray *totals = explainer->ranking.totals;
	struct spool_array *intervals = &explainer->summed_intervals;
	size_t summary_size = 0;

	for (unsigned int i = 0; i < totals->len; i++) {
		struct ks_task_total *total = totals->pdata[i];

		total->is_reported = true;
		total->sums.causes = history->causes;
		total->sums.folds_names = explainer->ranking.query.folds_names;
		total->sums.max_size = MAX(MAX_SUMMARY_SIZE / totals->len, MIN_TOTAL_SIZE);
	}
	for (uint64_t i = 0; i < intervals->count; i++) {
		const struct summed_interval *summed = ks_spool_array_get(intervals, i);
		struct ks_task_total *total = summed->total;

		/* total is NULL in a block that could not be read. */
		if (!total || !total->is_reported)
			continue;
		summary_size -= total->sums.size;
		if (total->subject == KS_SUBJECT_WAIT)
			ks_attribute_wait(history, &summed->path, KS_TIME_RANGE_ALL,
					  &total->sums.sink);
		else
			ks_attribute_task_range(history, &summed->range, &total->sums,
						&total->activity);
		summary_size += total->sums.size;
		if (summary_size > SUMMARY_SIZE_LIMIT)
			break;
	}
	for (unsigned int i = 0; i < totals->len; i++) {
		struct ks_task_total *total = totals->pdata[i];

		total->causes = ks_cause_totals_take_shares(&total->sums);
		if (summary_size > SUMMARY_SIZE_LIMIT) {
			ks_shares_release(&total->causes);
			total->causes = (struct ks_shares){};
		}
	}
	if (summary_size > SUMMARY_SIZE_LIMIT)
		return ks_fail_as(
			err, KS_ERROR_TOO_MANY_CAUSES,
			"the causes and waker chains of the summary's %u totals exceed the limit of %d",
			totals->len, SUMMARY_SIZE_LIMIT);
	return 0;
}

int ks_explainer_finish(struct ks_explainer *explainer, struct ks_error *err)
{
	struct ks_history *history = &explainer->history;

	if (ks_tracker_finish(history->tracker, err))
		return -1;
	ks_history_finish(history);
	flush_all_pending(explainer);
	if (history->logs)
		ks_subjects_finish(explainer);
	ks_ranking_sort(&explainer->ranking);
	ks_attribute_vcpu_throttling(history);
	attribute_explanations(explainer);
	if (attribute_totals(explainer, err))
		return -1;
	return ks_spool_check(&history->spool, err);
}
