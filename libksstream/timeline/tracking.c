/* Fills the lanes from the hooks of the tracker and its CPU states, which encode no entries. */
#include <ksstream/header.h>

#include "builder.h"
#include "event/pool.h"
#include "sched/cause/explainer.h"
#include "sched/cpu_state.h"
#include "sched/dead_tasks.h"
#include "sched/interval_stage.h"

constexpr unsigned int DRAWN_FEATURES = KS_TRACK_INTERRUPTS | KS_TRACK_TIMERS;

/* The intervals end at the CPU's next change. */
struct tracked_cpu {
	bool has_unknown_task; /* from unknown_since */
	int64_t unknown_since;
	struct ks_irq_frame
		suspended_irq; /* by a switch, a gap or the end; its cause may be NULL */
	bool is_irq_discarded; /* the frame that ends next lost its exit */
};

/* The result is valid until the next call. */
static struct tracked_cpu *get_tracked_cpu(struct builder *builder, const struct ks_cpu_state *cpu)
{
	GArray *cpus = builder->tracked_cpus[cpu->machine->index];

	if (G_UNLIKELY(cpu->id >= cpus->len))
		g_array_set_size(cpus, cpu->id + 1U);
	return &g_array_index(cpus, struct tracked_cpu, cpu->id);
}

static struct ks_timeline_lane *get_task_lane(struct builder *builder, struct ks_tracked_task *task)
{
	return ks_builder_get_lane(builder, task->machine, true, task->pid, task->life);
}

static void add_to_cpu(struct builder *builder, const struct ks_cpu_state *cpu, enum ks_layer layer,
		       struct ks_box_interval interval)
{
	interval.cpu = cpu->id;
	if (interval.start < interval.end &&
	    ks_builder_accepts(builder, interval.start, interval.end, cpu->id))
		ks_track_add(&ks_builder_get_lane(builder, cpu->machine->index, false, cpu->id, 0)
				      ->tracks[layer],
			     &builder->timeline.bins, &interval);
}

static struct ks_box_interval make_interval(struct builder *builder,
					    const struct ks_tracked_interval *interval,
					    enum ks_box_kind kind)
{
	return (struct ks_box_interval){
		.start = interval->start,
		.end = interval->end,
		.task = get_task_lane(builder, interval->task),
		.comm = interval->task->comm,
		.kind = kind,
		.cpu = interval->cpu,
		.is_uncertain = interval->uncertain && kind != KS_BOX_DISCARDED,
		.is_lower_bound = interval->partial || interval->initial || kind == KS_BOX_OPEN ||
				  interval->type == KS_EVENT_OPEN_SLEEP,
		.is_initial = interval->initial,
	};
}

static void on_interval(void *context, const struct ks_tracked_interval *interval)
{
	struct builder *builder = context;
	uint16_t machine = interval->task->machine;
	struct ks_box_interval box_interval;

	if (*builder->timeline.header->machines[machine].sched)
		return;
	builder->timeline.has_runs[machine] |= interval->type == KS_EVENT_RUN;
	if (!ks_builder_accepts(builder, interval->start, interval->end, interval->cpu))
		return;
	box_interval = make_interval(builder, interval, ks_get_sched_box_kind(interval->type));
	ks_builder_add_run_or_wait(builder, &box_interval);
}

static void on_wakeup(void *context, const struct ks_entry *entry, struct ks_tracked_task *task)
{
	struct builder *builder = context;
	const struct ks_cpu_state *cpu = ks_cpu_states_get(builder->cpu_states, task->machine,
							   entry->cpu);
	const struct ks_timer_expiry *timer = &builder->wakeup->timer;
	struct ks_box_interval lateness;

	*builder->wakeup = ks_cpu_states_get_wakeup_context(builder->cpu_states, cpu, entry,
							    task->pid);
	/* Without the timers' exits, any later wake-up would appear to come from one. */
	if (timer->lateness < builder->timeline.bins.size || !cpu->machine->has_timer_exits ||
	    builder->has_thinned_cpu_events[task->machine] ||
	    !ks_builder_accepts(builder, timer->due, entry->ts, entry->cpu))
		return;
	lateness = (struct ks_box_interval){ .start = timer->due,
					     .end = ks_add_durations(timer->due, timer->lateness),
					     .task = get_task_lane(builder, task),
					     .comm = task->comm,
					     .kind = KS_BOX_LATE_TIMER,
					     .cpu = entry->cpu };
	ks_track_add(&lateness.task->tracks[KS_LAYER_LATE_TIMERS], &builder->timeline.bins,
		     &lateness);
}

static void on_sleep(void *context, const struct ks_tracked_interval *sleep)
{
	struct builder *builder = context;
	const struct ks_wakeup_context *wakeup = builder->wakeup;
	struct ks_box_interval interval;

	if (sleep->type == KS_EVENT_DISCARDED_SLEEP ||
	    ks_get_elapsed(sleep->start, sleep->end) < builder->timeline.bins.size ||
	    !ks_builder_accepts(builder, sleep->start, sleep->end, sleep->cpu))
		return;
	interval = make_interval(builder, sleep, KS_BOX_SLEEP);
	if (sleep->type == KS_EVENT_SLEEP || sleep->initial) {
		interval.cause = wakeup->interrupt;
		if (sleep->wait.by > 0 && sleep->wait.by != sleep->task->pid &&
		    !wakeup->interrupt && !wakeup->may_be_interrupt && !wakeup->may_be_softirq) {
			struct ks_tracked_task *waker = ks_tracker_get_task(
				builder->tracker, sleep->task->machine, sleep->wait.by);

			interval.kind = KS_BOX_BLOCKED;
			interval.waker = get_task_lane(builder, waker);
			interval.name = waker->comm;
		}
	}
	ks_track_add(&interval.task->tracked_sleeps, &builder->timeline.bins, &interval);
}

static void add_interrupt(struct builder *builder, const struct ks_cpu_state *cpu,
			  const struct ks_irq_frame *frame, int64_t end)
{
	if (!builder->has_thinned_cpu_events[cpu->machine->index])
		add_to_cpu(builder, cpu, KS_LAYER_INTERVALS,
			   (struct ks_box_interval){ .start = frame->since,
						     .end = end,
						     .cause = frame->cause,
						     .kind = KS_BOX_INTERRUPT });
}

/* Only the outermost interrupt is drawn. */
static void on_irq_end(void *context, struct ks_cpu_state *cpu, const struct ks_irq_frame *frame,
		       const struct ks_entry *exit_entry)
{
	struct tracked_cpu *tracked;

	if (exit_entry) {
		if (!cpu->irq_depth && (exit_entry->visible & KS_VISIBLE_GRAPH))
			add_interrupt(context, cpu, frame, exit_entry->ts);
		return;
	}
	tracked = get_tracked_cpu(context, cpu);
	if (!cpu->irq_depth && !tracked->is_irq_discarded)
		tracked->suspended_irq = *frame;
	tracked->is_irq_discarded = false;
}

/* Gaps are in the columns, and the time before a CPU's first switch has a partial run. */
static void on_revision(void *context, struct ks_cpu_state *cpu, int64_t since,
			const struct ks_cause *old, const struct ks_cause *cause)
{
	struct tracked_cpu *tracked = get_tracked_cpu(context, cpu);

	if (old != cpu->task_cause) {
		tracked->is_irq_discarded = true;
	} else if (cause->kind == KS_CAUSE_UNKNOWN && cpu->is_switched_in) {
		tracked->has_unknown_task = true;
		tracked->unknown_since = since;
	}
}

static void on_change(void *context, struct ks_cpu_state *cpu, int64_t ts, const struct ks_cause *,
		      enum ks_decision)
{
	struct tracked_cpu *tracked = get_tracked_cpu(context, cpu);

	if (tracked->suspended_irq.cause)
		add_interrupt(context, cpu, &tracked->suspended_irq, ts);
	if (tracked->has_unknown_task)
		add_to_cpu(context, cpu, KS_LAYER_UNKNOWN,
			   (struct ks_box_interval){ .start = tracked->unknown_since,
						     .end = ts,
						     .kind = KS_BOX_UNKNOWN });
	tracked->suspended_irq.cause = nullptr;
	tracked->has_unknown_task = false;
}

static bool has_thinned_cpu_events(const struct builder *builder,
				   const struct ks_cpu_decoder *decoder, uint16_t machine)
{
	const struct ks_machine *recording = &builder->timeline.header->machines[machine];

	for (size_t i = 0; i < recording->n_thinned; i++)
		if (ks_cpu_decoder_accepts(decoder, ks_events_get(builder->events, machine,
								  recording->thinned[i])))
			return true;
	return false;
}

static void create_tracker(struct builder *builder, const struct ks_history_observer *observer)
{
	const struct ks_header *header = builder->timeline.header;
	struct ks_error error;

	builder->tracker = ks_tracker_new(builder->events, &observer->hooks, builder);
	builder->cpu_states = ks_cpu_states_new(builder->tracker, builder->events, DRAWN_FEATURES,
						&observer->cpu_hooks, builder);
	for (uint16_t m = 0; m < (uint16_t)header->n_machines; m++)
		ks_tracker_set_start(builder->tracker, m,
				     ks_tracker_check_input(builder->events, m, &error) ?
					     KS_START_NEVER :
					     ks_machine_get_start(&header->machines[m],
								  KS_START_WAKING));
}

void ks_builder_init_tracker(struct builder *builder)
{
	const struct ks_header *header = builder->timeline.header;
	struct ks_events *events = builder->events;
	struct ks_history_observer observer = {
		.hooks = { .on_interval = on_interval, .on_wakeup = on_wakeup },
		.cpu_hooks = { .on_change = on_change,
			       .on_revision = on_revision,
			       .on_irq_end = on_irq_end },
		.context = builder,
	};
	const struct ks_cpu_decoder *decoder;

	for (size_t m = 0; m < header->n_machines; m++)
		if (builder->by_task || header->machines[m].sleeps)
			observer.hooks.on_sleep = on_sleep;
	if (builder->explainer) {
		builder->explainer->history.observer = observer;
		builder->tracker = builder->explainer->history.tracker;
		builder->cpu_states = builder->explainer->history.cpu_states;
	} else {
		create_tracker(builder, &observer);
	}
	builder->timeline.tracker = builder->tracker;
	builder->wakeup = KS_NEW(events, struct ks_wakeup_context, 1);
	builder->tracked_cpus = KS_NEW(events, GArray *, header->n_machines);
	builder->has_thinned_cpu_events = KS_NEW(events, bool, header->n_machines);
	decoder = ks_cpu_decoder_new(events, ks_cpu_states_get_causes(builder->cpu_states),
				     DRAWN_FEATURES);
	for (uint16_t m = 0; m < (uint16_t)header->n_machines; m++) {
		builder->tracked_cpus[m] =
			KS_OWN(events, g_array_new(FALSE, TRUE, sizeof(struct tracked_cpu)));
		builder->has_thinned_cpu_events[m] = has_thinned_cpu_events(builder, decoder, m);
	}
}

int ks_builder_feed_tracker(struct builder *builder, const struct ks_matrix *matrix,
			    struct ks_error *err)
{
	if (builder->explainer)
		return ks_explainer_add_matrix(builder->explainer, matrix, err);
	if (ks_tracker_add_matrix(builder->tracker, matrix, err))
		return -1;
	if (matrix->count)
		ks_tracker_release_dead_tasks(builder->tracker, matrix->ts[0]);
	return 0;
}

int ks_builder_finish_tracker(struct builder *builder, struct ks_error *err)
{
	return builder->explainer ? ks_explainer_finish(builder->explainer, err) :
				    ks_tracker_finish(builder->tracker, err);
}
