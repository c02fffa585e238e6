#include <stdlib.h>

#include "builder.h"
#include "event/pool.h"

struct ks_timeline *ks_timeline_new(struct ks_events *events, const struct ks_bins *bins,
				    struct ks_symbols *symbols, struct ks_selector *selector,
				    struct ks_tgid_history *tgids, unsigned int max_task_count)
{
	const struct ks_header *header = ks_events_get_header(events);
	struct builder *builder = KS_NEW(events, struct builder, 1);

	builder->timeline =
		(struct ks_timeline){ .header = header,
				      .bins = *bins,
				      .has_runs = KS_NEW(events, bool, header->n_machines),
				      .tasks = KS_OWN(events, g_ptr_array_new()) };
	KS_OWN_ARRAY(events, builder->timeline.lanes);
	builder->events = events;
	builder->symbols = symbols;
	builder->selector = selector;
	builder->tgids = tgids;
	builder->max_task_count = max_task_count;
	builder->is_machine_selected = KS_NEW(events, bool, header->n_machines);
	for (uint16_t m = 0; m < (uint16_t)header->n_machines; m++)
		builder->is_machine_selected[m] = ks_selector_matches_machine(selector, header, m);
	builder->by_cpu = ks_histo_new(events, bins, KS_BY_CPU);
	ks_histo_set_flags(builder->by_cpu, KS_HISTO_NAMES | KS_HISTO_NO_INTERVAL_SUMS);
	if (ks_selector_restricts_tasks(selector)) {
		builder->by_task = ks_histo_new(events, bins, KS_BY_TASK);
		ks_histo_set_flags(builder->by_task, KS_HISTO_NO_INTERVAL_SUMS);
		ks_histo_share_limit(builder->by_task, builder->by_cpu);
		builder->matching_tasks = ks_matching_tasks_new(events, &builder->timeline.bins,
								selector, tgids);
		ks_builder_init_explainer(builder);
	}
	ks_builder_init_lanes(builder);
	ks_builder_init_spill(builder);
	ks_builder_init_entries(builder);
	ks_builder_init_tracker(builder);
	return &builder->timeline;
}

static bool has_machine_without_runs(const struct ks_timeline *timeline)
{
	return memchr(timeline->has_runs, false, timeline->header->n_machines);
}

int ks_timeline_add(struct ks_timeline *timeline, const struct ks_matrix *matrix,
		    struct ks_error *err)
{
	struct builder *builder = (struct builder *)timeline;

	if (builder->tgids)
		ks_tgid_history_add(builder->tgids, matrix);
	if (ks_histo_add(builder->by_cpu, matrix, err) ||
	    ks_builder_feed_tracker(builder, matrix, err) ||
	    ks_builder_add_entries(builder, matrix, err))
		return -1;
	/* Only a machine without runs needs the cells of tasks, and names in those of CPUs. */
	if (!has_machine_without_runs(timeline))
		ks_histo_set_flags(builder->by_cpu, KS_HISTO_NO_INTERVAL_SUMS);
	else if (builder->by_task && ks_histo_add(builder->by_task, matrix, err))
		return -1;
	if (builder->matching_tasks)
		ks_matching_tasks_add(builder->matching_tasks, matrix);
	if (matrix->count)
		ks_builder_spill_lanes(builder, matrix->ts[matrix->count - 1]);
	return ks_builder_check_spill(builder, err);
}

/* Gives a selected task a lane, if it has no run or wait in the range. */
static void add_inactive_task(void *context, uint16_t machine, int32_t pid, const char *comm)
{
	struct builder *builder = context;
	struct ks_timeline_lane *task;
	uint32_t life;

	/* The idle task has no runs, so its lane would be empty. */
	if ((!pid && builder->timeline.has_runs[machine]) ||
	    ks_builder_find_spilled_pid(builder, machine, pid, &life))
		return;
	task = ks_builder_find_pid(builder, machine, pid) ?:
		       ks_builder_get_lane(builder, machine, true, pid, 0);
	if (!task->comm) {
		ks_builder_set_task_name(builder, task, comm, INT64_MIN);
		task->is_selected = true;
	}
	ks_builder_spill_lanes(builder, INT64_MAX);
}

static int compare_positions(const void *left, const void *right)
{
	const struct ks_timeline_lane *a = *(struct ks_timeline_lane *const *)left;
	const struct ks_timeline_lane *b = *(struct ks_timeline_lane *const *)right;

	return a->machine == b->machine && a->is_task && b->is_task ?
		       ks_builder_compare_ranks(left, right) :
		       ks_timeline_lane_compare(a, b);
}

static void select_tasks(struct builder *builder)
{
	struct ks_timeline *timeline = &builder->timeline;

	if (builder->matching_tasks)
		ks_matching_tasks_foreach(builder->matching_tasks, add_inactive_task, builder);
	g_ptr_array_sort(timeline->tasks, ks_builder_compare_ranks);
	for (guint t = 0; t < timeline->tasks->len; t++) {
		struct ks_timeline_lane *task = timeline->tasks->pdata[t];

		task->is_shown = ks_builder_is_candidate(builder, task) &&
				 timeline->candidate_count++ < builder->max_task_count;
		builder->shown_task_count += task->is_shown;
		if (task->is_shown && task->longest_wait.task &&
		    (!timeline->longest_wait ||
		     ks_box_interval_get_duration(&task->longest_wait) >
			     ks_box_interval_get_duration(timeline->longest_wait)))
			timeline->longest_wait = &task->longest_wait;
	}
	timeline->candidate_count += builder->spilled_candidate_count;
}

/* The only selected task, or the one with the first of the pids; else NULL. */
static struct ks_timeline_lane *find_explained_task(const struct builder *builder)
{
	const struct ks_selector *selector = builder->selector;
	const struct ks_time_range *first = selector->comm_count ? nullptr : selector->pids.ranges;
	const GPtrArray *tasks = builder->timeline.tasks;

	for (guint t = 0; builder->by_task && t < tasks->len; t++) {
		struct ks_timeline_lane *task = tasks->pdata[t];

		if (task->is_shown &&
		    (builder->timeline.candidate_count == 1 ||
		     (first && first->first == task->id && first->last == task->id)))
			return task;
	}
	return nullptr;
}

/*
 * The interval that fills the most of the range, if that is more than 1 / divisor of it. A sleep, a
 * run or a span that extends beyond the range is mere background, unless another task ends it.
 */
static const struct ks_box_interval *find_dominant_interval(const struct ks_track *track,
							    const struct ks_bins *bins, int divisor)
{
	const struct ks_box_interval *dominant = nullptr;
	int64_t max_time = (bins->max - bins->min) / divisor;

	for (size_t b = 0; b < track->box_count; b++) {
		const struct ks_box_interval *interval = &track->boxes[b].longest;
		int64_t time = ks_box_interval_get_visible_time(interval, bins);

		if (time > max_time &&
		    (interval->kind == KS_BOX_LATE_TIMER || interval->kind == KS_BOX_BLOCKED ||
		     (time == ks_box_interval_get_duration(interval) &&
		      !interval->is_lower_bound))) {
			dominant = interval;
			max_time = time;
		}
	}
	return dominant;
}

static const struct ks_box_interval *find_subject(struct builder *builder,
						  const struct ks_timeline_lane *task)
{
	const struct ks_bins *bins = &builder->timeline.bins;
	const struct ks_box_interval *subject;

	for (int64_t group = KS_GROUP_USER_SPANS; group <= KS_GROUP_MARKERS; group++) {
		struct ks_timeline_lane key = { task->machine, true, task->id, task->life,
						.group = group };
		const struct ks_timeline_lane *spans = g_tree_lookup(builder->lanes, &key);

		subject = spans ? find_dominant_interval(&spans->rows->large, bins, 2) : nullptr;
		if (subject)
			return subject;
	}
	subject = find_dominant_interval(&task->tracks[KS_LAYER_LATE_TIMERS], bins, 3);
	if (subject)
		return ks_box_interval_get_duration(subject) >
				       ks_box_interval_get_duration(&task->longest_wait) ?
			       subject :
			       &task->longest_wait;
	return find_dominant_interval(&task->tracked_sleeps, bins, 2) ?:
		       find_dominant_interval(&task->tracks[KS_LAYER_RUNS], bins, 2);
}

/* Without an explainer, the main cause of a wait is taken from the lane of its CPU. */
static void find_cause_in_cpu_lane(struct builder *builder)
{
	const struct ks_box_interval *wait = &builder->timeline.subject;
	const struct ks_timeline_lane *cpu = ks_builder_get_lane(builder, wait->task->machine,
								 false, wait->cpu, 0);
	const struct ks_box_interval *source =
		ks_track_find_majority_run(&cpu->tracks[KS_LAYER_INTERVALS], wait) ?:
			ks_track_find_majority_run(&cpu->tracks[KS_LAYER_RUNS], wait);

	if (source)
		builder->timeline.main_cause = (struct ks_box_interval){ .task = wait->task,
									 .comm = wait->comm,
									 .name = source->comm,
									 .cause = source->cause,
									 .cause_task = source->task,
									 .kind = source->kind,
									 .cpu = wait->cpu };
}

/* The entries of sleeps do not say whether an interrupt or a task ended them. */
static void add_wakers_to_sleeps(struct ks_timeline_lane *task)
{
	const struct ks_track *tracked = &task->tracked_sleeps;
	struct ks_track *sleeps = &task->tracks[KS_LAYER_SLEEPS];

	for (size_t b = 0, t = 0; b < sleeps->box_count; b++) {
		struct ks_box_interval *sleep = &sleeps->boxes[b].longest;

		while (t < tracked->box_count && tracked->boxes[t].longest.end < sleep->end)
			t++;
		if (t < tracked->box_count && tracked->boxes[t].longest.end == sleep->end &&
		    tracked->boxes[t].longest.start == sleep->start)
			*sleep = tracked->boxes[t].longest;
	}
}

/* Unless the input has sleeps, only the subject and the links of the chain are drawn. */
static void select_sleeps(struct builder *builder, struct ks_timeline_lane *task)
{
	const struct ks_box_interval *subject = &builder->timeline.subject;

	for (size_t b = 0; b < task->tracked_sleeps.box_count; b++) {
		const struct ks_box_interval *sleep = &task->tracked_sleeps.boxes[b].longest;

		if ((task == subject->task && sleep->start == subject->start &&
		     sleep->kind == subject->kind) ||
		    (task->chain_position && sleep->kind == KS_BOX_BLOCKED &&
		     sleep->waker->chain_position > task->chain_position))
			ks_track_add(&task->tracks[KS_LAYER_SLEEPS], &builder->timeline.bins,
				     sleep);
	}
}

static gboolean append_shown_lane(void *, void *value, void *context)
{
	struct builder *builder = context;
	struct ks_timeline_lane *lane = value;

	if (lane->is_task ? lane->owner->is_shown :
			    ks_number_set_allows(&builder->selector->cpus, lane->id))
		*KS_APPEND(builder->timeline.lanes, builder->timeline.lane_count) = lane;
	return FALSE;
}

/* Appends a lane for each row after the first. */
static void lay_out_sublane(struct builder *builder, struct ks_timeline_lane *lane)
{
	struct ks_timeline *timeline = &builder->timeline;
	struct ks_track tracks[KS_MAX_SPAN_ROWS] = {};
	unsigned int row_count = ks_span_rows_lay_out(lane->rows, tracks);

	timeline->omitted_span_count += lane->rows->omitted_count;
	lane->tracks[KS_LAYER_INTERVALS] = tracks[0];
	for (unsigned int row = 1; row < row_count; row++) {
		struct ks_timeline_lane *next =
			ks_builder_get_sublane(builder, lane->owner, lane->title, lane->group, row);

		next->tracks[KS_LAYER_INTERVALS] = tracks[row];
		*KS_APPEND(timeline->lanes, timeline->lane_count) = next;
	}
}

static void add_cells(const struct ks_bins *bins, struct ks_timeline_lane *lane,
		      const struct ks_lane *source)
{
	lane->columns = lane->columns ?: g_new0(struct ks_timeline_column, bins->count);
	for (const struct ks_cell *cell = source->cells; cell < source->cells + source->n_cells;
	     cell++) {
		int32_t bin = ks_bins_get_number(bins, cell->slot);
		struct ks_timeline_column *column;

		if (bin < 0)
			continue;
		column = &lane->columns[bin];
		column->event_count += cell->sums[KS_SUM_EVENTS] - cell->sums[KS_SUM_HIDDEN];
		column->lost_count += MIN(cell->sums[KS_SUM_LOST], INT64_MAX - column->lost_count);
		column->has_gap |= cell->sums[KS_SUM_GAPS] || cell->sums[KS_SUM_GAP_TIME];
		if (cell->drawn &&
		    (!column->last_drawn || cell->last_ts >= column->last_drawn->last_ts))
			column->last_drawn = cell;
	}
}

/* A hand-made stream may use CPUs that its header does not list. */
static void add_cpu_lanes(struct builder *builder)
{
	const struct ks_header *header = builder->timeline.header;
	uint32_t count;
	struct ks_lane *const *sources = ks_histo_get_lanes(builder->by_cpu, &count);

	for (size_t s = 0; s < header->n_streams; s++)
		for (size_t c = 0; c < header->streams[s].n_cpus; c++)
			ks_builder_get_lane(builder, header->streams[s].machine, false,
					    header->streams[s].cpus[c].id, 0);
	for (uint32_t s = 0; s < count; s++)
		add_cells(&builder->timeline.bins,
			  ks_builder_get_lane(builder, header->streams[sources[s]->stream].machine,
					      false, sources[s]->id, 0),
			  sources[s]);
}

/* Without runs, a bin belongs to the task of its last entry, as in KernelShark. */
static void derive_runs_from_entries(struct builder *builder, struct ks_timeline_lane *lane)
{
	const struct ks_bins *bins = &builder->timeline.bins;
	uint32_t count = 0;
	struct ks_lane *const *sources = lane->is_task && builder->by_task ?
						 ks_histo_get_lanes(builder->by_task, &count) :
						 nullptr;

	for (uint32_t s = 0; s < count; s++)
		if (sources[s]->id == lane->id &&
		    builder->timeline.header->streams[sources[s]->stream].machine == lane->machine)
			add_cells(bins, lane, sources[s]);
	for (uint32_t bin = 0; lane->columns && bin < bins->count; bin++) {
		const struct ks_cell *cell = lane->columns[bin].last_drawn;
		struct ks_box_interval interval = { .start = ks_bins_get_edge(bins, bin),
						    .end = ks_bins_get_edge(bins, bin + 1),
						    .kind = KS_BOX_EVENTS };

		if (!cell)
			continue;
		interval.cpu = cell->last_drawn.cpu;
		interval.comm = cell->comm;
		interval.task = ks_builder_get_lane(builder, lane->machine, true,
						    cell->last_drawn.pid, 0);
		interval.task->busy_time += !lane->is_task;
		ks_builder_set_task_name(builder, interval.task, cell->comm, cell->last_ts);
		ks_track_extend(&lane->tracks[KS_LAYER_RUNS], bins, &interval);
	}
}

static void finish_lanes(struct builder *builder)
{
	struct ks_timeline *timeline = &builder->timeline;

	g_tree_foreach(builder->lanes, append_shown_lane, builder);
	for (size_t l = 0, count = timeline->lane_count; l < count; l++) {
		struct ks_timeline_lane *lane = timeline->lanes[l];

		if (lane->rows)
			lay_out_sublane(builder, lane);
		else if (timeline->header->machines[lane->machine].sleeps)
			add_wakers_to_sleeps(lane);
		else
			select_sleeps(builder, lane);
	}
	if (timeline->lane_count)
		qsort(timeline->lanes, timeline->lane_count, sizeof(struct ks_timeline_lane *),
		      compare_positions);
	for (size_t l = 0; l < timeline->lane_count; l++)
		if (!timeline->has_runs[timeline->lanes[l]->machine] && !timeline->lanes[l]->title)
			derive_runs_from_entries(builder, timeline->lanes[l]);
}

int ks_timeline_finish(struct ks_timeline *timeline, struct ks_error *err)
{
	struct builder *builder = (struct builder *)timeline;
	const struct ks_box_interval *subject;
	struct ks_timeline_lane *task;

	if (ks_builder_finish_tracker(builder, err) || ks_histo_finish(builder->by_cpu, err) ||
	    (builder->by_task && ks_histo_finish(builder->by_task, err)))
		return -1;
	select_tasks(builder);
	add_cpu_lanes(builder);
	task = find_explained_task(builder);
	subject = (task ? find_subject(builder, task) : nullptr) ?: timeline->longest_wait;
	if (subject)
		timeline->subject = *subject;
	if (subject && subject == timeline->longest_wait && !builder->explainer)
		find_cause_in_cpu_lane(builder);
	if (builder->explainer && ks_builder_explain(builder, task, err))
		return -1;
	finish_lanes(builder);
	return ks_builder_check_spill(builder, err);
}
