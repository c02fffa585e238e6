/* Adds what ks-why would report: the causes of waits, the sublane of causes, and the chain. */
#include "builder.h"
#include "event/pool.h"
#include "sched/cause/attribution.h"
#include "sched/cause/chain.h"
#include "sched/cause/explainer.h"

enum {
	/* As fractions of the range: */
	MIN_SHARE_DIVISOR = 25, /* of a cause whose tasks get lanes */
	MIN_LABEL_DIVISOR = 16, /* of a wait that gets its cause */
	MAX_INTERRUPTION_DIVISOR = 50, /* of an interrupt that does not split the box below it */

	/* A task with more causes than this has its bins filled in slices, to bound the memory. */
	MAX_UNSLICED_SHARES = 16384,
	SLICE_COUNT = 64,

	FIRST_PREEMPTOR_POSITION = 1 << 30, /* after the wakers */
};

struct explanation {
	struct builder *builder;
	struct ks_history *history;
	struct ks_timeline_lane *task;
	struct ks_cause_totals *bin_totals; /* of the delays */
	int64_t interrupted_time; /* of the latest bins of the lane of causes */
	const struct vcpu_history *stolen_vcpu; /* that of the longest segment of a host's task */
	int64_t max_stolen_time;
};

static void release_explainer(void *explainer)
{
	ks_explainer_release(explainer);
	g_free(explainer);
}

void ks_builder_init_explainer(struct builder *builder)
{
	const struct ks_header *header = builder->timeline.header;
	struct ks_events *events = builder->events;
	struct ks_cause_query query = { .selector = KS_NEW(events, struct ks_selector, 1),
					.subject = KS_SUBJECT_RANGE,
					.range = KS_TIME_RANGE_ALL,
					.at = KS_TIME_RANGE_ALL };
	struct ks_error error;

	for (uint16_t m = 0; m < (uint16_t)header->n_machines; m++)
		if (ks_tracker_check_input(events, m, &error))
			return;
	builder->explainer = g_new(struct ks_explainer, 1);
	ks_explainer_init(builder->explainer, events, ks_vcpus_new(events), builder->symbols,
			  &query);
	ks_events_own(events, builder->explainer, release_explainer);
}

/* It folds the tasks of very many causes by name. Those causes get no box and no lane. */
static struct ks_cause_totals make_folding_totals(const struct ks_history *history)
{
	struct ks_cause_totals totals = ks_cause_totals_make();

	totals.causes = history->causes;
	return totals;
}

static bool is_folded(const struct ks_share *share)
{
	return share->cause->pid == KS_FOLDED_PID;
}

static struct ks_timeline_lane *get_cause_lane(struct builder *builder, const struct ks_cause *task)
{
	struct ks_timeline_lane *lane = ks_builder_get_lane(builder, task->machine, true, task->pid,
							    task->life);

	lane->comm = lane->comm ?: task->name;
	return lane;
}

/* False for the explained task's own runs and sleeps, which its lane shows. */
static bool is_delay(const struct ks_cause *cause, const struct ks_waker_chain *chain)
{
	return chain ? chain->task != nullptr :
		       cause->kind != KS_CAUSE_RUNNING && cause->kind != KS_CAUSE_SLEEP;
}

/* share is a delay of task. */
static struct ks_box_interval make_cause_box(struct builder *builder, struct ks_timeline_lane *task,
					     const struct ks_share *share)
{
	static const enum ks_box_kind kinds[] = {
		[KS_CAUSE_TASK] = KS_BOX_RUN,
		[KS_CAUSE_IRQ] = KS_BOX_INTERRUPT,
		[KS_CAUSE_SOFTIRQ] = KS_BOX_INTERRUPT,
		[KS_CAUSE_IDLE] = KS_BOX_IDLE,
		[KS_CAUSE_HYPERVISOR] = KS_BOX_HYPERVISOR,
		[KS_CAUSE_HOST_TASK] = KS_BOX_RUN,
		[KS_CAUSE_THROTTLED] = KS_BOX_THROTTLED,
		[KS_CAUSE_UNKNOWN] = KS_BOX_UNKNOWN,
		[KS_CAUSE_RUNNING] = KS_BOX_RUN,
		[KS_CAUSE_SLEEP] = KS_BOX_SLEEP,
	};
	const struct ks_cause *cause = share->cause;
	struct ks_box_interval box = {
		.task = share->chain ? get_cause_lane(builder, share->chain->task) : task,
		.comm = share->chain ? share->chain->task->name : task->comm,
		.name = cause->name,
		.cause = cause,
		.kind = kinds[cause->kind],
		.cpu = (uint16_t)share->cpu,
	};

	if (box.kind == KS_BOX_RUN)
		box.cause_task = get_cause_lane(builder, cause);
	return box;
}

static void attribute_interval(struct ks_history *history, const struct ks_box_interval *interval,
			       struct ks_cause_totals *totals)
{
	const struct ks_timeline_lane *task = interval->task;

	if (interval->kind == KS_BOX_LATE_TIMER)
		ks_attribute_cpu_time(history, task->machine, interval->cpu, interval->start,
				      interval->end, &totals->sink);
	else
		ks_attribute_task_time(history, task->machine, task->id, task->life,
				       interval->start, interval->end, totals);
}

/* The delay that took more than half of interval, or NULL. */
static const struct ks_share *find_main_share(struct ks_shares shares,
					      const struct ks_box_interval *interval)
{
	const struct ks_share *share = shares.items;

	return shares.count && !is_folded(share) && is_delay(share->cause, share->chain) &&
			       share->duration > ks_box_interval_get_duration(interval) / 2 ?
		       share :
		       nullptr;
}

static void explain_subject(struct builder *builder, struct ks_history *history)
{
	struct ks_timeline *timeline = &builder->timeline;
	struct ks_cause_totals totals = make_folding_totals(history);
	const struct ks_share *share;
	struct ks_shares shares;

	attribute_interval(history, &timeline->subject, &totals);
	shares = ks_cause_totals_take_shares(&totals);
	share = find_main_share(shares, &timeline->subject);
	if (share)
		timeline->main_cause = make_cause_box(builder, timeline->subject.task, share);
	if (share && share->chain && share->inversion_duration > share->duration / 2) {
		timeline->blocked_task = share->blocked_task;
		timeline->blocking_task = share->chain->task;
	}
	ks_shares_release(&shares);
}

/* Gives the long waits or late timers in track their main causes. */
static void explain_boxes(struct builder *builder, struct ks_history *history,
			  struct ks_track *track)
{
	const struct ks_bins *bins = &builder->timeline.bins;

	for (size_t b = 0; b < track->box_count; b++) {
		struct ks_box_interval *interval = &track->boxes[b].longest;
		struct ks_cause_totals totals = make_folding_totals(history);
		const struct ks_share *share;
		struct ks_shares shares;

		if (track->boxes[b].is_small ||
		    track->boxes[b].time < (bins->max - bins->min) / MIN_LABEL_DIVISOR)
			continue;
		attribute_interval(history, interval, &totals);
		shares = ks_cause_totals_take_shares(&totals);
		share = find_main_share(shares, interval);
		if (share && !share->chain) {
			struct ks_box_interval cause = make_cause_box(builder, interval->task,
								      share);

			interval->name = cause.name;
			interval->cause = cause.cause;
			interval->cause_task = cause.cause_task;
			if (cause.kind == KS_BOX_THROTTLED)
				interval->kind = KS_BOX_THROTTLED;
		}
		ks_shares_release(&shares);
	}
}

static void find_stolen_vcpu(void *context, const struct ks_cause_segment *segment,
			     const struct ks_waker_chain *chain)
{
	struct explanation *explanation = context;

	if (is_delay(segment->cause, chain) && segment->cause->kind == KS_CAUSE_HOST_TASK &&
	    segment->to - segment->from > explanation->max_stolen_time) {
		explanation->max_stolen_time = segment->to - segment->from;
		explanation->stolen_vcpu = segment->vcpu;
	}
}

static void add_segment_to_bins(void *context, const struct ks_cause_segment *segment,
				const struct ks_waker_chain *chain)
{
	struct explanation *explanation = context;
	const struct ks_bins *bins = &explanation->builder->timeline.bins;
	struct ks_cause_segment part = *segment;

	if (!is_delay(segment->cause, chain))
		return;
	while (part.from < MIN(segment->to, bins->max)) {
		uint32_t slot = ks_bins_get_slot(bins, part.from);

		part.to = MIN(segment->to, ks_bins_get_edge(bins, slot));
		if (slot)
			ks_cause_totals_add(&explanation->bin_totals[slot - 1], chain, &part);
		part.from = part.to;
	}
}

/* Appends a bin to a track of causes. The last box grows if it has that cause and is near. */
static void add_cause_bin(struct ks_track *track, const struct ks_box_interval *interval,
			  int64_t time, int64_t max_distance)
{
	struct ks_box *last = track->box_count ? &track->boxes[track->box_count - 1] : nullptr;

	if (last && interval->start - last->end <= max_distance &&
	    last->longest.task == interval->task && last->longest.cause == interval->cause) {
		last->end = last->longest.end = interval->end;
		last->time += time;
	} else {
		*KS_APPEND(track->boxes, track->box_count) = (struct ks_box){
			interval->start, interval->end, time, .count = 1, .longest = *interval
		};
	}
}

/* A bin that is mostly delay gets its largest cause. Interrupts lie on top, as in a CPU's lane. */
static void fill_cause_lane(struct explanation *explanation, struct ks_timeline_lane *lane,
			    uint32_t first_bin, uint32_t end_bin)
{
	const struct ks_bins *bins = &explanation->builder->timeline.bins;

	for (uint32_t bin = first_bin; bin < end_bin; bin++) {
		struct ks_shares shares =
			ks_cause_totals_take_shares(&explanation->bin_totals[bin]);
		struct ks_box_interval box = {};
		int64_t delay = 0;

		for (size_t s = 0; s < shares.count; s++)
			delay += shares.items[s].duration;
		if (delay > bins->size / 2 && is_delay(shares.items->cause, shares.items->chain)) {
			box = make_cause_box(explanation->builder, explanation->task, shares.items);
			box.start = ks_bins_get_edge(bins, bin);
			box.end = box.start + bins->size;
		}
		if (box.kind == KS_BOX_INTERRUPT)
			add_cause_bin(&lane->tracks[KS_LAYER_INTERVALS], &box,
				      shares.items->duration, 0);
		else if (box.task)
			add_cause_bin(&lane->tracks[KS_LAYER_RUNS], &box, shares.items->duration,
				      MIN(explanation->interrupted_time,
					  (bins->max - bins->min) / MAX_INTERRUPTION_DIVISOR));
		explanation->interrupted_time = box.kind == KS_BOX_INTERRUPT ?
							explanation->interrupted_time + bins->size :
							0;
		ks_shares_release(&shares);
	}
}

static void show_task(struct builder *builder, struct ks_timeline_lane *task, unsigned int position)
{
	if (!task || !task->id || !task->comm ||
	    (!task->is_shown && builder->shown_task_count == builder->max_task_count))
		return;
	builder->shown_task_count += !task->is_shown;
	task->is_shown = true;
	if (!task->chain_position || position < task->chain_position)
		task->chain_position = position;
}

/* Shows the tasks of the large delays. Returns false if the delays are too small to be drawn. */
static bool show_chain(struct explanation *explanation, struct ks_shares shares)
{
	struct builder *builder = explanation->builder;
	const struct ks_bins *bins = &builder->timeline.bins;
	int64_t min_duration = (bins->max - bins->min) / MIN_SHARE_DIVISOR;
	int64_t delay = 0;

	for (unsigned int s = 0; s < shares.count; s++) {
		const struct ks_share *share = &shares.items[s];

		if (!is_delay(share->cause, share->chain))
			continue;
		delay = ks_add_durations(delay, share->duration);
		if (share->duration <= min_duration || is_folded(share))
			continue;
		for (auto chain = share->chain; chain; chain = chain->parent)
			show_task(builder, get_cause_lane(builder, chain->task), 1 + chain->length);
		if (ks_cause_is_task(share->cause))
			show_task(builder, get_cause_lane(builder, share->cause),
				  FIRST_PREEMPTOR_POSITION + s);
	}
	if (explanation->stolen_vcpu && explanation->max_stolen_time > min_duration)
		show_task(builder,
			  ks_builder_find_pid(builder, explanation->stolen_vcpu->thread->host,
					      explanation->stolen_vcpu->thread->pid),
			  2);
	return delay > min_duration;
}

/* The causes of the task's time, and of its late timers, from first_ts to last_ts. */
static struct ks_shares attribute_range(struct explanation *explanation, int64_t first_ts,
					int64_t last_ts, typeof(find_stolen_vcpu) *on_segment)
{
	struct ks_history *history = explanation->history;
	const struct ks_timeline_lane *task = explanation->task;
	const struct ks_track *late_timers = &task->tracks[KS_LAYER_LATE_TIMERS];
	/* Outside the recording, the cause of all time is unknown. */
	struct ks_time_range range = ks_time_range_intersection(
		ks_machine_get_time_range(history->header, task->machine),
		(struct ks_time_range){ first_ts, last_ts });
	struct ks_cause_totals totals = make_folding_totals(history);

	totals.on_segment = on_segment;
	totals.context = explanation;
	if (!ks_time_range_is_empty(range))
		ks_attribute_task_time(history, task->machine, task->id, task->life, range.first,
				       range.last, &totals);
	for (size_t b = 0; b < late_timers->box_count; b++) {
		const struct ks_box *box = &late_timers->boxes[b];
		int64_t start = MAX(box->start, first_ts);
		int64_t end = MIN(box->end, last_ts);

		/* On a vCPU, the sleep's attribution has the host's part of the lateness. */
		if (start < end &&
		    !ks_history_get_cpu(history, task->machine, box->longest.cpu)->vcpu)
			ks_attribute_cpu_time(history, task->machine, box->longest.cpu, start, end,
					      &totals.sink);
	}
	return ks_cause_totals_take_shares(&totals);
}

static void add_cause_lane(struct explanation *explanation, uint32_t slice_size)
{
	const struct ks_bins *bins = &explanation->builder->timeline.bins;
	struct ks_timeline_lane *lane = ks_builder_get_sublane(
		explanation->builder, explanation->task, "cause", KS_GROUP_CAUSES, 0);

	explanation->bin_totals = g_new(struct ks_cause_totals, bins->count);
	for (uint32_t bin = 0; bin < bins->count; bin++)
		explanation->bin_totals[bin] = ks_cause_totals_make();
	for (uint32_t first = 0; first < bins->count; first += slice_size) {
		uint32_t end = MIN(first + slice_size, bins->count);
		/* It owns the chains of the bins. */
		struct ks_shares shares =
			attribute_range(explanation, ks_bins_get_edge(bins, first),
					end < bins->count ? ks_bins_get_edge(bins, end) : bins->max,
					add_segment_to_bins);

		fill_cause_lane(explanation, lane, first, end);
		ks_shares_release(&shares);
	}
	g_free(explanation->bin_totals);
}

static void explain_task(struct builder *builder, struct ks_history *history,
			 struct ks_timeline_lane *task)
{
	const struct ks_bins *bins = &builder->timeline.bins;
	struct explanation explanation = { builder, history, .task = task };
	struct ks_shares shares = attribute_range(&explanation, bins->min, bins->max,
						  find_stolen_vcpu);
	bool has_delays = show_chain(&explanation, shares);
	uint32_t slice_size = shares.count > MAX_UNSLICED_SHARES ? bins->count / SLICE_COUNT + 1 :
								   bins->count;

	ks_shares_release(&shares);
	if (!has_delays)
		return;
	task->chain_position = 1;
	add_cause_lane(&explanation, slice_size);
}

int ks_builder_explain(struct builder *builder, struct ks_timeline_lane *task, struct ks_error *err)
{
	struct ks_history *history = &builder->explainer->history;
	const GPtrArray *tasks = builder->timeline.tasks;

	if (builder->timeline.subject.task)
		explain_subject(builder, history);
	if (task)
		explain_task(builder, history, task);
	for (guint t = 0; t < tasks->len; t++) {
		task = tasks->pdata[t];
		if (!task->is_shown)
			continue;
		explain_boxes(builder, history, &task->tracks[KS_LAYER_INTERVALS]);
		explain_boxes(builder, history, &task->tracks[KS_LAYER_LATE_TIMERS]);
	}
	return ks_spool_check(&history->spool, err);
}
