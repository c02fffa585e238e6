#include <inttypes.h>

#include "histo.h"
#include "runnable.h"
#include "sched/dead_tasks.h"
#include "stream/stage.h"

struct cpu {
	bool has_entries;
	int32_t current_pid;
	int64_t current_since;
};

struct machine {
	struct ks_step_counts *counts;
	GArray *cpus; /* of struct cpu, by id */
	unsigned int open_gap_count;
	int64_t gap_start,
		gap_end; /* of the latest time with any gap; gap_end is INT64_MAX before */
	int64_t waits_end; /* of the waits that are open at the end, or INT64_MAX */
	bool has_migration_format, has_first_wakeup_format;
};

/* A waiting task is in the run queue of cpu from ts until its next placement. */
struct placement {
	int64_t ts;
	int32_t cpu; /* may be KS_NO_CPU */
};

/* The user data of a ks_tracked_task. */
struct task {
	GArray *placements; /* of its current wait */
	bool has_waited, has_run;
	bool migrated_before_first_wait;
};

struct ks_runnable {
	struct ks_stage stage;
	const struct ks_header *header;
	struct ks_events *events;
	struct ks_tracker *tracker;
	struct ks_bins bins;
	struct spool spool;
	struct machine *machines;
	GHashTable *tasks; /* a set that owns each struct task */
	bool has_ended;
};

static struct machine *get_machine(struct ks_runnable *self, const struct ks_entry *entry)
{
	return &self->machines[self->header->streams[entry->stream].machine];
}

static void free_task(void *task)
{
	g_array_unref(((struct task *)task)->placements);
	g_free(task);
}

static struct task *get_task(struct ks_runnable *self, struct ks_tracked_task *tracked)
{
	struct task *task = tracked->user;

	if (task)
		return task;
	task = tracked->user = g_new0(struct task, 1);
	task->placements = g_array_new(FALSE, FALSE, sizeof(struct placement));
	g_hash_table_add(self->tasks, task);
	return task;
}

static bool release_task(void *context, struct ks_tracked_task *task)
{
	g_hash_table_remove(((struct ks_runnable *)context)->tasks, g_steal_pointer(&task->user));
	return true;
}

/* The CPU ran prev_pid until the entry, if that is the task that it was last known to run. */
static void set_current_task(struct machine *machine, const struct ks_entry *entry,
			     int32_t prev_pid, int32_t next_pid)
{
	struct cpu *cpu;

	g_array_set_size(machine->cpus, MAX(machine->cpus->len, entry->cpu + 1U));
	cpu = &g_array_index(machine->cpus, struct cpu, entry->cpu);
	if (!cpu->has_entries || cpu->current_pid != prev_pid)
		ks_step_counts_invalidate(machine->counts, entry->cpu,
					  cpu->has_entries ? cpu->current_since : INT64_MIN,
					  entry->ts);
	else if (prev_pid)
		ks_step_counts_add(machine->counts, entry->cpu, cpu->current_since, entry->ts);
	*cpu = (struct cpu){ true, next_pid, entry->ts };
}

static void handle_switch(void *context, const struct ks_entry *entry, struct ks_tracked_task *prev,
			  struct ks_tracked_task *next)
{
	struct machine *machine = get_machine(context, entry);
	struct task *task = get_task(context, next);

	set_current_task(machine, entry, prev->pid, next->pid);
	/* A new task has waited since its fork, which only sched_wakeup_new shows. */
	if (!machine->has_first_wakeup_format && next->pid && !task->has_run && !task->has_waited)
		ks_step_counts_invalidate(machine->counts, entry->cpu, INT64_MIN, entry->ts);
	task->has_run = true;
}

static void handle_first_entry(void *context, const struct ks_entry *entry,
			       struct ks_tracked_task *task)
{
	struct machine *machine = get_machine(context, entry);
	int32_t prev_pid =
		entry->cpu < machine->cpus->len ?
			g_array_index(machine->cpus, struct cpu, entry->cpu).current_pid :
			0;

	/* The earlier task ran until the gap, within which every count is unknown. */
	set_current_task(machine, entry, prev_pid, task->pid);
}

/* A gap on one CPU can hide a wake-up or migration to any other. */
static void handle_gap(void *context, const struct ks_entry *mark, bool opens)
{
	struct machine *machine = get_machine(context, mark);

	if (opens && !machine->open_gap_count++)
		machine->gap_start = mark->ts;
	if (opens || !machine->open_gap_count)
		return;
	if (--machine->open_gap_count)
		return;
	machine->gap_end = mark->ts;
	ks_step_counts_invalidate(machine->counts, KS_ALL_CPUS, machine->gap_start, mark->ts);
}

static void handle_queue_change(void *context, struct ks_tracked_task *tracked,
				enum ks_queue_change change, int64_t ts, int32_t from_cpu,
				int32_t cpu)
{
	struct task *task = get_task(context, tracked);
	GArray *placements = task->placements;
	struct placement *last = placements->len ? &g_array_index(placements, struct placement,
								  placements->len - 1) :
						   nullptr;

	if (change == KS_QUEUE_BEGIN) {
		task->has_waited = true;
		g_array_append_vals(g_array_set_size(placements, 0), &(struct placement){ ts, cpu },
				    1);
	} else if (change == KS_QUEUE_SELECT_CPU && last) {
		last->cpu = cpu;
	} else if (change == KS_QUEUE_MIGRATE && last) {
		last->cpu = last->cpu == KS_NO_CPU || last->cpu == from_cpu ? from_cpu : KS_NO_CPU;
		g_array_append_vals(placements, &(struct placement){ ts, cpu }, 1);
	} else if (change == KS_QUEUE_MIGRATE) {
		task->migrated_before_first_wait |= !task->has_waited;
	} else if (change == KS_QUEUE_CANCEL) {
		g_array_set_size(placements, 0);
	}
}

/* Adds each part of a wait to the CPU on which the task was queued. */
static void add_wait(struct machine *machine, const struct ks_tracked_interval *wait,
		     const GArray *placements)
{
	int64_t start = wait->start;

	for (guint i = 0; i < placements->len; i++) {
		const struct placement *placement = &g_array_index(placements, struct placement, i);
		bool is_last = i + 1 == placements->len;
		int64_t end = is_last ? wait->end : CLAMP(placement[1].ts, start, wait->end);

		/* If it ran on another CPU, it migrated at an unrecorded time. */
		if (placement->cpu == KS_NO_CPU ||
		    (is_last && wait->type != KS_EVENT_OPEN_WAIT && placement->cpu != wait->cpu))
			ks_step_counts_invalidate(machine->counts, KS_ALL_CPUS, start, end);
		else
			ks_step_counts_add(machine->counts, placement->cpu, start, end);
		start = end;
	}
	ks_step_counts_invalidate(machine->counts, KS_ALL_CPUS, start, wait->end);
}

/* A wait whose start the data lack. It is reported late, possibly during the task's next wait. */
static void add_first_wait(struct machine *machine, const struct ks_tracked_interval *wait,
			   const struct task *task)
{
	struct ks_step_counts *counts = machine->counts;

	if (task->migrated_before_first_wait || !machine->has_migration_format)
		ks_step_counts_invalidate(counts, KS_ALL_CPUS, wait->start, wait->end);
	else if (wait->type == KS_EVENT_DISCARDED)
		ks_step_counts_invalidate(counts, wait->cpu, wait->start, wait->end);
	else
		ks_step_counts_add(counts, wait->cpu, wait->start, wait->end);
}

static void handle_wait(void *context, const struct ks_tracked_interval *wait)
{
	struct ks_runnable *self = context;
	struct machine *machine = &self->machines[wait->task->machine];
	struct task *task = get_task(self, wait->task);
	bool is_discarded = wait->type == KS_EVENT_DISCARDED;

	if (wait->type == KS_EVENT_RUN)
		return;
	if (wait->wait.kind == KS_WAIT_UNKNOWN &&
	    (!is_discarded || wait->discard_reason == KS_DISCARD_UNKNOWN_START)) {
		add_first_wait(machine, wait, task);
		return;
	}
	if (is_discarded) {
		ks_step_counts_invalidate(machine->counts, KS_ALL_CPUS, wait->start, wait->end);
		return;
	}
	if (wait->starts_late)
		ks_step_counts_invalidate(machine->counts, KS_ALL_CPUS, machine->gap_end,
					  wait->start);
	if (wait->type == KS_EVENT_OPEN_WAIT)
		machine->waits_end = MIN(machine->waits_end, wait->end);
	add_wait(machine, wait, task->placements);
	g_array_set_size(task->placements, 0);
}

/* Whether the recording can lack the waits of any task at any time. */
static bool lacks_waits(const struct ks_tracker_counts *counts)
{
	return counts->filtered || counts->untraced_count || !counts->events[KS_SCHED_SWITCH] ||
	       !(counts->events[KS_SCHED_WAKING] || counts->events[KS_SCHED_WAKEUP]);
}

/* The time after which the machine's data may lack scheduler events. */
static int64_t find_known_end(const struct ks_runnable *self, uint16_t index, int64_t last_ts)
{
	const struct machine *machine = &self->machines[index];
	const struct ks_header *header = self->header;
	int64_t end = MIN(last_ts,
			  machine->open_gap_count ? machine->gap_start : machine->waits_end);

	if (lacks_waits(ks_tracker_get_counts(self->tracker, index)))
		return INT64_MIN;
	for (size_t s = 0; header->machines[index].staggered && s < header->n_streams; s++)
		for (size_t c = 0;
		     header->streams[s].machine == index && c < header->streams[s].n_cpus; c++)
			end = MIN(end, header->streams[s].cpus[c].span.last);
	return end;
}

/* Adds the machine's cells to *cell_count. */
static int finish_machine(struct ks_runnable *self, uint16_t index, uint64_t *cell_count,
			  struct ks_error *err)
{
	struct machine *machine = &self->machines[index];
	struct ks_time_range range = ks_machine_get_time_range(self->header, index);
	uint16_t *ids = KS_NEW(self->events, uint16_t, machine->cpus->len);
	size_t cpu_count = 0;

	if (ks_time_range_is_empty(range))
		return 0;
	if ((uint64_t)range.last - (uint64_t)range.first > INT64_MAX)
		return ks_fail(err, "the time range of machine %u exceeds 2^63", index);
	for (uint16_t id = 0; id < (uint16_t)machine->cpus->len; id++) {
		const struct cpu *cpu = &g_array_index(machine->cpus, struct cpu, id);

		if (cpu->has_entries)
			ids[cpu_count++] = id;
		if (cpu->current_pid)
			ks_step_counts_add(machine->counts, id, cpu->current_since, range.last);
	}
	*cell_count += cpu_count * self->bins.count;
	if (*cell_count > KS_MAX_CELLS)
		return ks_fail(err,
			       "bins times CPUs is %" PRIu64 "; the limit for runnable tasks is %d",
			       *cell_count, KS_MAX_CELLS);
	ks_step_counts_invalidate(machine->counts, KS_ALL_CPUS,
				  find_known_end(self, index, range.last), range.last);
	ks_step_counts_finish(machine->counts, range, ids, cpu_count);
	return 0;
}

static int finish_counts(struct ks_runnable *self, struct ks_error *err)
{
	uint64_t cell_count = 0;

	self->has_ended = true;
	if (ks_tracker_finish(self->tracker, err))
		return -1;
	for (size_t m = 0; m < self->header->n_machines; m++)
		if (finish_machine(self, (uint16_t)m, &cell_count, err))
			return -1;
	return ks_spool_check(&self->spool, err);
}

static enum ks_read_result read_and_count(struct ks_stage *stage, struct ks_matrix **matrix,
					  int64_t *watermark, struct ks_error *err)
{
	struct ks_runnable *self = (struct ks_runnable *)stage;
	enum ks_read_result result = ks_stage_read(stage->input, matrix, watermark, err);

	if (result == KS_READ_END && !self->has_ended)
		return finish_counts(self, err);
	if (result != KS_READ_ENTRIES)
		return result;
	if (ks_stage_load(stage->input, err) || ks_tracker_add_matrix(self->tracker, *matrix, err))
		return KS_READ_ERROR;
	ks_tracker_release_dead_tasks(self->tracker, (*matrix)->ts[(*matrix)->count - 1]);
	return KS_READ_ENTRIES;
}

static void free_stage(struct ks_stage *stage)
{
	struct ks_runnable *self = (struct ks_runnable *)stage;

	ks_events_free(self->events);
	ks_spill_release(&self->spool.file);
	g_free(self);
}

static bool has_format(const struct ks_header *header, size_t index, const char *name)
{
	const struct ks_machine *machine = &header->machines[index];

	for (size_t f = 0; f < machine->n_formats; f++)
		if (!strcmp(header->formats[machine->formats[f]].name, name))
			return true;
	return false;
}

struct ks_runnable *ks_reader_count_runnable(struct ks_reader *reader, const struct ks_bins *bins,
					     struct ks_error *err)
{
	static const struct ks_stage_ops ops = { .read = read_and_count, .free = free_stage };
	static const struct ks_tracker_hooks hooks = { .on_interval = handle_wait,
						       .on_switch = handle_switch,
						       .on_queue = handle_queue_change,
						       .on_first_entry = handle_first_entry,
						       .on_gap = handle_gap,
						       .on_release = release_task };
	const struct ks_header *header;
	struct ks_runnable *self;
	struct ks_events *events;

	if (ks_reader_find_time_ranges(reader, err))
		return nullptr;
	header = ks_reader_snapshot_header(reader, err);
	if (!header)
		return nullptr;
	events = ks_events_new(header);
	self = g_new(struct ks_runnable, 1);
	*self = (struct ks_runnable){
		.stage.ops = &ops,
		.header = header,
		.events = events,
		.bins = *bins,
		.machines = KS_NEW(events, struct machine, header->n_machines),
		.tasks = KS_OWN(events,
				g_hash_table_new_full(nullptr, nullptr, free_task, nullptr)),
	};
	ks_reader_push_stage(reader, &self->stage);
	for (size_t m = 0; m < header->n_machines; m++) {
		if (ks_tracker_check_input(events, (uint16_t)m, err))
			return nullptr;
		self->machines[m] = (struct machine){
			.counts = ks_step_counts_new(events, &self->spool, bins),
			.cpus = KS_OWN(events, g_array_new(FALSE, TRUE, sizeof(struct cpu))),
			.gap_end = INT64_MAX,
			.waits_end = INT64_MAX,
			.has_migration_format = has_format(header, m, "sched_migrate_task"),
			.has_first_wakeup_format = has_format(header, m, "sched_wakeup_new"),
		};
	}
	self->tracker = ks_tracker_new(events, &hooks, self);
	ks_tracker_omit_runs(self->tracker);
	return self;
}

struct ks_step_summary ks_runnable_get(const struct ks_runnable *runnable, uint16_t machine,
				       uint16_t cpu, uint32_t slot)
{
	return ks_step_counts_get(runnable->machines[machine].counts, cpu, slot);
}
