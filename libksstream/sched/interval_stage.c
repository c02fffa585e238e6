#include <ksstream/interval.h>

#include "dead_tasks.h"
#include "deriving_stage.h"
#include "event/derived.h"
#include "interval_entry.h"
#include "interval_stage.h"
#include "pid_rewriter.h"
#include "steal.h"
#include "stream/reader_state.h"

struct interval_stage {
	struct ks_deriving_stage base;
	const struct ks_header *header; /* of the input */
	struct ks_events *events;
	struct ks_tracker *tracker;
	struct ks_cpu_states *cpu_states;
	struct ks_steal *steal; /* NULL without a guest and its host */
	struct ks_pid_rewriter *rewriter;
	bool omits_recorded; /* entries, and runs */
};

static void add_entry(struct interval_stage *self, const struct ks_tracked_interval *interval,
		      int64_t steal)
{
	struct ks_interval_details details = {
		.has_steal = self->steal && ks_steal_is_guest(self->steal, interval->task->machine),
		.steal = steal
	};
	uint8_t *payload = ks_reorder_buffer_reserve(&self->base.buffer, KS_INTERVAL_PAYLOAD_SIZE);
	struct ks_entry entry;

	if (interval->type != KS_EVENT_RUN && interval->type != KS_EVENT_PREEMPT_LATENCY)
		ks_wakeup_details_get(self->cpu_states, interval, &details.wakeup);
	ks_interval_entry_make(interval, &details, payload, &entry);
	ks_reorder_buffer_add(&self->base.buffer, &entry);
}

static void add_interval(void *context, const struct ks_tracked_interval *interval)
{
	struct interval_stage *self = context;
	int64_t steal = self->steal ? ks_steal_on_interval(self->steal, interval) : -1;

	if (!*self->header->machines[interval->task->machine].sched)
		add_entry(self, interval, steal);
}

static void add_sleep(void *context, const struct ks_tracked_interval *sleep)
{
	struct interval_stage *self = context;

	if (!self->header->machines[sleep->task->machine].sleeps)
		add_entry(self, sleep, -1);
}

static void note_wakeup(void *context, const struct ks_entry *entry, struct ks_tracked_task *task)
{
	struct interval_stage *self = context;

	ks_wakeup_details_store(self->cpu_states, self->events, entry, task);
}

static void note_switch(void *context, const struct ks_entry *entry, struct ks_tracked_task *prev,
			struct ks_tracked_task *next)
{
	ks_steal_on_switch(((struct interval_stage *)context)->steal, entry, prev, next);
}

static void note_first_entry(void *context, const struct ks_entry *entry,
			     struct ks_tracked_task *task)
{
	ks_steal_on_first_entry(((struct interval_stage *)context)->steal, entry, task);
}

static void note_queue_change(void *context, struct ks_tracked_task *task,
			      enum ks_queue_change change, int64_t ts, int32_t from_cpu,
			      int32_t cpu)
{
	ks_steal_on_queue(((struct interval_stage *)context)->steal, task, change, ts, from_cpu,
			  cpu);
}

static void note_gap(void *context, const struct ks_entry *mark, bool opens)
{
	ks_steal_on_gap(((struct interval_stage *)context)->steal, mark, opens);
}

static bool release_task(void *context, struct ks_tracked_task *task)
{
	ks_steal_on_release(((struct interval_stage *)context)->steal, task);
	return true;
}

static void create_tracker(struct interval_stage *self, bool with_sleeps)
{
	struct ks_tracker_hooks hooks = { .on_interval = add_interval,
					  .on_sleep = with_sleeps ? add_sleep : nullptr,
					  .on_wakeup = note_wakeup };

	self->steal = ks_steal_new(self->events);
	if (self->steal) {
		hooks.on_switch = note_switch;
		hooks.on_first_entry = note_first_entry;
		hooks.on_queue = note_queue_change;
		hooks.on_gap = note_gap;
		hooks.on_release = release_task;
	}
	self->tracker = ks_tracker_new(self->events, &hooks, self);
	self->cpu_states = ks_cpu_states_new(self->tracker, self->events,
					     KS_TRACK_INTERRUPTS | KS_TRACK_TIMERS,
					     &(struct ks_cpu_hooks){}, nullptr);
	ks_cpu_states_omit_tasks(self->cpu_states);
}

static int add_matrix(struct ks_deriving_stage *stage, struct ks_matrix *matrix,
		      struct ks_error *err)
{
	struct interval_stage *self = (struct interval_stage *)stage;
	int64_t deferred_ts, final_ts;

	if (ks_tracker_add_matrix(self->tracker, matrix, err))
		return -1;
	ks_tracker_release_dead_tasks(self->tracker, matrix->ts[0]);
	deferred_ts = ks_tracker_get_deferred_ts(self->tracker);
	final_ts = self->omits_recorded ? matrix->ts[matrix->count - 1] :
					  ks_pid_rewriter_apply(self->rewriter, matrix);
	/* Held entries limit how long an interval is deferred, which must not depend on the demand.
	 */
	if (self->omits_recorded && deferred_ts == INT64_MAX)
		ks_reorder_buffer_advance_derived(&stage->buffer, matrix);
	else
		ks_reorder_buffer_advance(&stage->buffer, matrix, MIN(final_ts, deferred_ts));
	if (ks_reorder_buffer_is_full(&self->base.buffer)) {
		ks_tracker_report_deferred(self->tracker);
		ks_pid_rewriter_advance(self->rewriter, INT64_MAX);
		ks_reorder_buffer_flush(&self->base.buffer);
	}
	return 0;
}

static int advance_time(struct ks_deriving_stage *stage, int64_t *ts, struct ks_error *err)
{
	struct interval_stage *self = (struct interval_stage *)stage;

	if (ks_tracker_advance(self->tracker, ts, err))
		return -1;
	*ts = ks_pid_rewriter_advance(self->rewriter, *ts);
	return 0;
}

static int finish_input(struct ks_deriving_stage *stage, struct ks_error *err)
{
	struct interval_stage *self = (struct interval_stage *)stage;

	if (ks_tracker_finish(self->tracker, err))
		return -1;
	ks_pid_rewriter_advance(self->rewriter, INT64_MAX);
	return 0;
}

static void set_demand(struct ks_stage *stage, enum ks_demand demand)
{
	struct interval_stage *self = (struct interval_stage *)stage;

	if (demand != KS_DEMAND_DERIVED)
		return;
	/* The rewriter refers to held entries by their distance from the latest one. */
	ks_pid_rewriter_advance(self->rewriter, INT64_MAX);
	self->omits_recorded = true;
	if (!self->steal)
		ks_tracker_omit_runs(self->tracker);
}

static void free_stage(struct ks_stage *stage)
{
	struct interval_stage *self = (struct interval_stage *)stage;

	ks_reorder_buffer_release(&self->base.buffer);
	ks_events_free(self->events);
	g_free(self);
}

/* Checks the machines that lack intervals, and gives them the formats. Returns their count. */
static int prepare_machines(struct ks_header *header, bool with_sleeps, struct ks_error *err)
{
	struct ks_events *events = ks_events_new(header);
	const struct ks_steal *steal = ks_steal_new(events);
	int count = 0;

	for (uint16_t m = 0; count >= 0 && m < header->n_machines; m++) {
		if (!ks_machine_lacks_intervals(&header->machines[m], with_sleeps))
			continue;
		count++;
		if (ks_interval_entry_define(header, m, ks_steal_is_guest(steal, m), err) ||
		    (with_sleeps && ks_interval_entry_define_sleeps(header, m, err)) ||
		    ks_tracker_check_input(events, m, err))
			count = -1;
	}
	ks_events_free(events);
	return count;
}

int ks_reader_push_interval_stage(struct ks_reader *reader, enum ks_start start, bool with_sleeps,
				  const struct ks_tracker **tracker, struct ks_error *err)
{
	static const struct ks_stage_ops ops = { .read = ks_deriving_stage_read,
						 .set_demand = set_demand,
						 .free = free_stage };
	static const struct ks_deriving_ops deriving_ops = { add_matrix, advance_time,
							     finish_input };
	struct ks_header *header = ks_reader_header(reader, err);
	int machine_count = header ? prepare_machines(header, with_sleeps, err) : -1;
	const struct ks_header *input_header;
	struct interval_stage *self;

	*tracker = nullptr;
	if (machine_count <= 0)
		return machine_count;
	if (ks_reader_find_stored_time_ranges(reader, err))
		return -1;
	input_header = ks_reader_snapshot_header(reader, err);
	if (!input_header)
		return -1;
	self = g_new0(struct interval_stage, 1);
	self->base.stage.ops = &ops;
	self->base.ops = &deriving_ops;
	self->header = input_header;
	self->events = ks_events_new(input_header);
	self->rewriter = ks_pid_rewriter_new(self->events, &self->base.buffer.held);
	create_tracker(self, with_sleeps);
	*tracker = self->tracker;
	for (uint16_t m = 0; m < header->n_machines; m++) {
		struct ks_machine *machine = &header->machines[m];

		if (!ks_machine_lacks_intervals(machine, with_sleeps) &&
		    !ks_steal_is_host(self->steal, m))
			ks_tracker_set_start(self->tracker, m, KS_START_NEVER);
		else
			ks_tracker_set_start(self->tracker, m,
					     ks_machine_get_start(machine, start));
		machine->sleeps |= with_sleeps;
		if (!*machine->sched) {
			g_free(machine->sched);
			machine->sched = g_strdup(ks_start_names[start]);
		}
	}
	ks_reader_push_stage(reader, &self->base.stage);
	return 0;
}

int ks_reader_derive_intervals(struct ks_reader *reader, struct ks_error *err)
{
	const struct ks_tracker *tracker;

	return ks_reader_push_interval_stage(reader, KS_START_WAKING, false, &tracker, err);
}

int ks_reader_derive_sleeps(struct ks_reader *reader, struct ks_error *err)
{
	const struct ks_tracker *tracker;

	return ks_reader_push_interval_stage(reader, KS_START_WAKING, true, &tracker, err);
}
