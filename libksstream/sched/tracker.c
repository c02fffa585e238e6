#include "event/filtered.h"
#include "event/pid_table.h"
#include "stream/vectors.h"
#include "tie_search.h"
#include "tracker_streams.h"

/* A longer tie is processed in parts, so that a stuck clock cannot exhaust memory. */
enum { MAX_TIE = 32768, MAX_TIE_BYTES = 8 << 20 };

enum { SELECTION_SIZE = 1024 };

/* The roles of an entry in the tracker. */
enum {
	ROLE_SCHED = 1,
	ROLE_SELECTED = 2,
	ROLE_GAP_EDGE = 4,
	ROLE_FIRST_ENTRY = 8,
	ROLE_CPU_EVENT = 16
};

/* What the tracker does with the entries of one event. */
struct event_class {
	unsigned int roles;
	struct ks_sched_layout *layout; /* with ROLE_SCHED */
	struct auxiliary_event auxiliary_event;
	bool states_names; /* that no step applies */
	bool has_side_effects; /* either of these two */
	bool is_plain; /* a recorded event without side effects */
	const struct ks_field *runtime_comm; /* of sched_stat_runtime, if it is a char[16] */
};

const char *const ks_start_names[] = { "waking", "wakeup", NULL };

static void *classify_event(void *context, const struct ks_event *event)
{
	const struct ks_tracker *tracker = context;
	struct event_class class = { .auxiliary_event = ks_auxiliary_classify_event(tracker->header,
										    event) };
	enum ks_sched_kind kind = ks_sched_classify_event(event);

	if (tracker->machines[event->machine].start == KS_START_NEVER)
		return NULL;
	if (event->id == KS_EVENT_LOST_BEGIN || event->id == KS_EVENT_LOST)
		class.roles = ROLE_GAP_EDGE;
	else if (kind)
		class.roles = ROLE_SCHED;
	else if (tracker->hooks.selects_event &&
		 tracker->hooks.selects_event(tracker->context, event))
		class.roles = ROLE_SELECTED;
	if (!(class.roles & (ROLE_GAP_EDGE | ROLE_SCHED)) && tracker->cpu_states &&
	    ks_cpu_states_tracks_event(tracker->cpu_states, event))
		class.roles |= ROLE_CPU_EVENT;
	/* A step applies the names that it decodes, which are all but an exec's and a parent's. */
	class.states_names = (!kind || kind == KS_SCHED_FORK || kind == KS_SCHED_EXEC) &&
			     ks_event_states_names(event);
	class.has_side_effects = class.auxiliary_event.kind || class.states_names;
	class.layout = ks_sched_decoder_get_layout(tracker->decoder, event);
	class.is_plain = event->id >= 0 && !class.has_side_effects;
	if (class.auxiliary_event.kind == AUXILIARY_RUNTIME && !class.roles) {
		const struct ks_field *comm = ks_event_find_field(event, "comm");

		if (comm && comm->location == KS_LOCATION_FIXED && comm->size == KS_COMM_SIZE)
			class.runtime_comm = comm;
	}
	return class.roles || class.has_side_effects ? g_memdup2(&class, sizeof(class)) : NULL;
}

static void find_described_kinds(const struct ks_header *header, struct machine *machine)
{
	static const enum ks_sched_kind kinds[] = { KS_SCHED_WAKING, KS_SCHED_WAKEUP,
						    KS_SCHED_WAKEUP_NEW, KS_SCHED_EXEC };
	const struct ks_machine *recording = &header->machines[machine->index];

	for (size_t f = 0; f < recording->n_formats; f++) {
		const struct ks_format *format = &header->formats[recording->formats[f]];

		for (size_t k = 0; k < G_N_ELEMENTS(kinds); k++) {
			if (strcmp(format->name, ks_sched_kind_name(kinds[k])) != 0)
				continue;
			if (ks_machine_get_filter_state(recording, format->id) != KS_DROPPED)
				machine->described_kinds |= 1U << kinds[k];
			else if (kinds[k] == KS_SCHED_WAKEUP_NEW)
				machine->dropped_wakeup_new = true;
		}
	}
}

static void add_traced_cpu(struct machine *machine, uint16_t id, uint16_t stream, int64_t ts)
{
	struct cpu *cpu = ks_cpu_find(machine, id);

	if (cpu->has_data)
		return;
	for (size_t i = 0; cpu->is_listed_untraced && i < machine->counts.untraced_count; i++)
		if (machine->counts.untraced[i] == id)
			machine->counts.untraced[i] =
				machine->counts.untraced[--machine->counts.untraced_count];
	*cpu = (struct cpu){
		.since = ts, .idle_ts = INT64_MIN, .stream = stream, .has_data = true
	};
	machine->traced_cpu_count++;
}

static void add_stream(struct ks_tracker *tracker, struct ks_events *events, uint16_t index)
{
	const struct ks_stream *stream = &tracker->header->streams[index];
	struct machine *machine = &tracker->machines[stream->machine];

	/* Until its first stream, a machine has no table of tasks. */
	if (!machine->tasks) {
		machine->tasks = KS_OWN(events, g_hash_table_new_full(NULL, NULL, NULL, g_free));
		find_described_kinds(tracker->header, machine);
	} else if (!machine->owners) {
		machine->owners = KS_OWN(events, g_hash_table_new(NULL, NULL));
	}
	tracker->streams[index].machine = machine;
	tracker->streams[index].cpus = KS_NEW(events, uint8_t, KS_MAX_CPUS);
	for (size_t c = 0; c < stream->n_cpus; c++) {
		struct ks_time_range span = stream->cpus[c].span;

		add_traced_cpu(machine, stream->cpus[c].id, index, span.first);
		if (!tracker->header->machines[stream->machine].staggered)
			continue;
		ks_cpu_find(machine, stream->cpus[c].id)->end = span.last;
		machine->overlap.first = MAX(machine->overlap.first, span.first);
		machine->overlap.last = MIN(machine->overlap.last, span.last);
	}
	tracker->streams[index].first_ts = INT64_MAX;
	tracker->lacks_spans |= !stream->n_cpus;
	machine->lacks_cpu_list = !machine->traced_cpu_count;
	machine->is_live = tracker->header->machines[stream->machine].live;
}

static void grow_steps(struct ks_tracker *tracker)
{
	tracker->capacity = MAX(16, 2 * tracker->capacity);
	tracker->steps = g_renew(struct step, tracker->steps, tracker->capacity);
	tracker->sources = g_renew(struct source, tracker->sources, tracker->capacity);
}

/* Frees the members that grow. */
static void release_tracker(void *data)
{
	struct ks_tracker *tracker = data;

	for (size_t m = 0; m < tracker->header->n_machines; m++) {
		g_queue_clear_full(&tracker->machines[m].first_waits, g_free);
		g_free(tracker->machines[m].cpus);
		g_free(tracker->machines[m].counts.untraced);
	}
	ks_matrix_release(&tracker->carried);
	g_free(tracker->steps);
	g_free(tracker->sources);
}

struct ks_tracker *ks_tracker_new(struct ks_events *events, const struct ks_tracker_hooks *hooks,
				  void *context)
{
	struct ks_tracker *tracker = KS_NEW(events, struct ks_tracker, 1);
	const struct ks_header *header = ks_events_get_header(events);

	tracker->header = header;
	if (hooks)
		tracker->hooks = *hooks;
	tracker->context = context;
	tracker->decoder = ks_sched_decoder_new(events);
	tracker->roles = ks_classifier_new(events, classify_event, tracker);
	tracker->machines = KS_NEW(events, struct machine, header->n_machines);
	tracker->streams = KS_NEW(events, struct stream, header->n_streams);
	tracker->names = ks_names_new(events);
	tracker->released_tasks = ks_pid_table_new(events);
	tracker->spare_users = KS_OWN(events, g_ptr_array_new());
	tracker->conflicts = KS_OWN(events, g_array_new(false, false, sizeof(struct conflict)));
	tracker->earliest_end_ts = tracker->flush_ts = INT64_MAX;
	tracker->last_ts = INT64_MIN;
	grow_steps(tracker);
	for (size_t m = 0; m < header->n_machines; m++)
		tracker->machines[m] = (struct machine){ .index = (uint16_t)m,
							 .begin = INT64_MIN,
							 .overlap = { INT64_MIN, INT64_MAX },
							 .gap_edge_ts = INT64_MIN };
	for (size_t s = 0; s < header->n_streams; s++)
		add_stream(tracker, events, (uint16_t)s);
	return ks_events_own(events, tracker, release_tracker);
}

void ks_tracker_set_cpu_states(struct ks_tracker *tracker, struct ks_cpu_states *states)
{
	tracker->cpu_states = states;
}

void ks_tracker_set_start(struct ks_tracker *tracker, uint16_t machine, enum ks_start start)
{
	tracker->machines[machine].start = start;
}

void ks_tracker_omit_runs(struct ks_tracker *tracker)
{
	tracker->omits_runs = true;
}

const struct ks_tracker_counts *ks_tracker_get_counts(const struct ks_tracker *tracker,
						      uint16_t machine)
{
	return &tracker->machines[machine].counts;
}

static void apply_first_entry(struct ks_tracker *tracker, const struct step *step)
{
	struct cpu *cpu = ks_cpu_find(step->machine, step->entry.cpu);

	tracker->streams[step->entry.stream].has_entries = true;
	add_traced_cpu(step->machine, step->entry.cpu, step->entry.stream, step->entry.ts);
	if (cpu->current || cpu->first_entry_task || step->event.kind == KS_SCHED_SWITCH)
		return;
	cpu->first_entry_task = ks_task_find(
		tracker, step->machine, ks_entry_get_recorded_pid(tracker->header, &step->entry));
	UPDATE_CPU_STATES(tracker, apply_first_entry, &step->entry, &cpu->first_entry_task->base);
	CALL_HOOK(tracker, on_first_entry, &step->entry, &cpu->first_entry_task->base);
}

/* For a stream with scheduler events: its gaps and time range now apply to the machine. */
static void activate_stream(struct ks_tracker *tracker, const struct ks_entry *entry)
{
	struct stream *stream = &tracker->streams[entry->stream];
	struct machine *machine = stream->machine;
	const struct ks_stream *described = &tracker->header->streams[entry->stream];
	struct ks_time_range span = described->n_cpus ?
					    ks_stream_get_time_range(described) :
					    (struct ks_time_range){ stream->first_ts, INT64_MAX };
	int64_t end = MAX(span.last, entry->ts);

	machine->begin = MAX(machine->begin, MIN(span.first, entry->ts));
	if (!stream->has_sched_events && stream->has_uncounted_gaps)
		machine->epoch++;
	stream->has_sched_events = true;
	ks_gaps_count(stream);
	if (!machine->active)
		machine->stream = entry->stream;
	machine->end = machine->active ? MAX(machine->end, end) : end;
	machine->active = true;
	tracker->earliest_end_ts = MIN(tracker->earliest_end_ts, machine->end);
}

/* The first buffer to deliver an event on a CPU owns it there; copies in others are ignored. */
static bool is_owned(const struct step *step)
{
	const struct ks_entry *entry = &step->entry;
	GHashTable *owners = step->machine->owners;
	void *key = GUINT_TO_POINTER((uint32_t)(entry->event - KS_MIN_EVENT) * KS_MAX_CPUS +
				     entry->cpu);
	void *own = GUINT_TO_POINTER(entry->stream + 1U);
	void *owner = owners ? g_hash_table_lookup(owners, key) : own;

	if (!owner)
		g_hash_table_insert(owners, key, own);
	/* A derived entry has no copies. */
	return !owner || owner == own || entry->event < 0;
}

ALWAYS_INLINE void apply_step(struct ks_tracker *tracker, const struct step *step)
{
	struct stream *stream = &tracker->streams[step->entry.stream];

	if (step->roles & ROLE_FIRST_ENTRY)
		apply_first_entry(tracker, step);
	if (step->task) {
		if (tracker->first_wait_count)
			ks_first_waits_report_due(tracker, step->machine, step->entry.ts);
		if (changes_task_state(step->event.kind) &&
		    !(stream->has_sched_events && step->machine->active))
			activate_stream(tracker, &step->entry);
		step->machine->counts.events[step->event.kind]++;
		ks_waits_apply_step(tracker, step);
	} else if (step->roles & (ROLE_SELECTED | ROLE_CPU_EVENT)) {
		stream->has_selected_events = true;
		if (step->roles & ROLE_CPU_EVENT)
			ks_cpu_states_apply_event(tracker->cpu_states, &step->entry);
		if (step->roles & ROLE_SELECTED)
			CALL_HOOK(tracker, on_entry, &step->entry);
	} else if (step->entry.event == KS_EVENT_LOST_BEGIN) {
		ks_gap_open(tracker, step, true);
	} else if (step->entry.event == KS_EVENT_LOST) {
		ks_gap_close(tracker, step);
	}
}

static void apply_tied_step(struct ks_tracker *tracker, const struct step *step)
{
	apply_step(tracker, step);
}

ALWAYS_INLINE int decode_step(struct ks_tracker *tracker, struct step *step, struct ks_error *err)
{
	const struct stream *stream = &tracker->streams[step->entry.stream];
	int found = 0;

	step->machine = stream->machine;
	step->prev = NULL;
	if ((step->roles & ROLE_GAP_EDGE) && may_hold_sched(stream))
		step->machine->gap_edge_ts = step->entry.ts;
	step->event.kind = KS_SCHED_NONE;
	if ((step->roles & (ROLE_SCHED | ROLE_SELECTED | ROLE_CPU_EVENT)) && !is_owned(step))
		step->roles &= ROLE_FIRST_ENTRY;
	if (step->roles & ROLE_SCHED)
		found = ks_sched_decode_as(tracker->decoder, step->layout, &step->entry,
					   &step->event, err);
	step->task = found > 0 ? ks_task_find(tracker, step->machine, step->event.task.pid) : NULL;
	if (step->task)
		step->machine->kinds |= 1U << step->event.kind;
	return found;
}

ALWAYS_INLINE int apply_steps(struct ks_tracker *tracker, uint32_t count, struct ks_error *err)
{
	for (uint32_t i = 0; i < count; i++)
		if (decode_step(tracker, &tracker->steps[i], err) < 0)
			return -1;
	if (count == 1 && !(tracker->steps->task && tracker->steps->task->hypotheses))
		apply_step(tracker, tracker->steps);
	else if (count)
		ks_ties_resolve(tracker, count, apply_tied_step);
	return 0;
}

static int apply_pending_steps(struct ks_tracker *tracker, struct ks_error *err)
{
	for (uint32_t i = 0; i < tracker->carried.count; i++)
		tracker->steps[i].entry = ks_matrix_get_entry(&tracker->carried, i);
	if (apply_steps(tracker, tracker->step_count, err))
		return -1;
	tracker->step_count = 0;
	tracker->step_bytes = 0;
	tracker->carried.count = 0;
	return 0;
}

static struct machine *find_earliest_ending_machine(struct ks_tracker *tracker)
{
	struct machine *first = NULL;

	for (size_t m = 0; m < tracker->header->n_machines; m++) {
		struct machine *machine = &tracker->machines[m];

		if (machine->active && (!first || machine->end < first->end))
			first = machine;
	}
	return first;
}

/* Ends the machines whose scheduler events end before ts, or all at the end of the input. */
static void end_machines(struct ks_tracker *tracker, const struct stream *stream, int64_t ts)
{
	struct machine *machine;

	/* A span is too short where a clock stepped back. */
	if (stream && stream->has_sched_events)
		stream->machine->end = MAX(stream->machine->end, ts);
	while ((machine = find_earliest_ending_machine(tracker)) &&
	       ((!stream && ts == INT64_MAX) || machine->end < ts)) {
		ks_waits_end_machine(tracker, machine);
		machine->active = false;
	}
	tracker->earliest_end_ts = machine ? machine->end : INT64_MAX;
}

static int advance_time(struct ks_tracker *tracker, const struct stream *stream, int64_t ts,
			struct ks_error *err)
{
	if (apply_pending_steps(tracker, err))
		return -1;
	if (ts > tracker->earliest_end_ts)
		end_machines(tracker, stream, ts);
	tracker->flush_ts = tracker->earliest_end_ts;
	return 0;
}

static void apply_names(struct ks_tracker *tracker, struct machine *machine,
			const struct ks_entry *entry)
{
	struct ks_stated_name stated[KS_MAX_STATED_NAMES];
	unsigned int count = ks_names_read(tracker->names, entry, stated);

	for (unsigned int i = 0; i < count; i++)
		ks_task_update_attributes(tracker, ks_task_find(tracker, machine, stated[i].pid),
					  &(struct ks_sched_task){ .prio = KS_NO_PRIO,
								   .comm = stated[i].name },
					  entry->ts);
}

/* The fast path for most sched_stat_runtime entries, which repeat the current task's name. */
static inline bool is_redundant_runtime(struct machine *machine, const struct event_class *class,
					const struct ks_entry *entry)
{
	const struct task *task = ks_cpu_find(machine, entry->cpu)->current;
	uint32_t offset = class->runtime_comm->offset;
	int64_t pid;

	return task && task->base.prio != DEADLINE_PRIORITY &&
	       entry->size >= (uint64_t)offset + KS_COMM_SIZE &&
	       ks_field_read_number(class->auxiliary_event.pid, entry, &pid) &&
	       pid == task->base.pid &&
	       !memcmp(entry->data + offset, task->name->comm, KS_COMM_SIZE);
}

/* Takes effect at once, ahead of the pending steps of the entry's own timestamp. */
static void apply_side_effects(struct ks_tracker *tracker, const struct event_class *class,
			       const struct ks_matrix *matrix, uint32_t row)
{
	struct ks_entry entry = ks_matrix_get_entry(matrix, row);
	struct machine *machine = tracker->streams[entry.stream].machine;

	if (class->states_names)
		apply_names(tracker, machine, &entry);
	if (class->auxiliary_event.kind)
		ks_auxiliary_apply_entry(tracker, machine, &class->auxiliary_event, &entry);
}

/* The fast path for an entry that is in no tie, and is not the first of its CPU. */
ALWAYS_INLINE int apply_single_step(struct ks_tracker *tracker, const struct ks_matrix *matrix,
				    uint32_t row, const struct event_class *class,
				    struct ks_error *err)
{
	tracker->steps->entry = ks_matrix_get_entry(matrix, row);
	tracker->steps->roles = class->roles;
	tracker->steps->layout = class->layout;
	if (apply_steps(tracker, 1, err))
		return -1;
	tracker->flush_ts = tracker->earliest_end_ts;
	return 0;
}

static int queue_step(struct ks_tracker *tracker, const struct ks_entry *entry,
		      const struct event_class *class, struct ks_error *err)
{
	struct stream *stream = &tracker->streams[entry->stream];
	unsigned int roles = class ? class->roles : 0;
	struct step *step;

	if (entry->event == KS_EVENT_LOST) {
		stream->cpus[entry->cpu] &= (uint8_t)~CPU_SEEN;
	} else if ((entry->event >= 0 || entry->event == KS_EVENT_CURRENT_TASK) &&
		   !(stream->cpus[entry->cpu] & CPU_SEEN) && entry->pid != KS_UNKNOWN_PID) {
		stream->cpus[entry->cpu] |= CPU_SEEN;
		roles |= stream->machine->start == KS_START_NEVER ? 0 : ROLE_FIRST_ENTRY;
	}
	if (!roles)
		return 0;
	if ((tracker->step_count == MAX_TIE || tracker->step_bytes > MAX_TIE_BYTES) &&
	    apply_pending_steps(tracker, err))
		return -1;
	if (tracker->step_count == tracker->capacity)
		grow_steps(tracker);
	step = &tracker->steps[tracker->step_count++];
	step->entry = *entry;
	step->roles = roles;
	step->layout = class ? class->layout : nullptr;
	tracker->step_bytes += entry->size;
	tracker->flush_ts = entry->ts;
	return 0;
}

static void observe_time_ranges(struct ks_tracker *tracker, const struct ks_matrix *matrix)
{
	for (uint32_t i = 0; i < matrix->count; i++) {
		struct stream *stream = &tracker->streams[matrix->stream[i]];

		stream->first_ts = MIN(stream->first_ts, matrix->ts[i]);
		tracker->last_ts = stream->machine->last_ts = matrix->ts[i];
	}
}

/*
 * Stores the indexes from first to before end of the entries that may have a role, and of the last.
 * It has no branch for an entry, which would be mispredicted.
 */
static uint32_t select_rows(const struct ks_tracker *tracker, const struct ks_matrix *matrix,
			    uint32_t first, uint32_t end, uint32_t rows[restrict])
{
	const uint8_t *cpus = tracker->streams->cpus;
	bool needs_all = tracker->header->n_streams > 1;
	uint32_t count = 0;

	for (uint32_t i = first; i < end - 1; i++) {
		/* The end of a gap makes the CPU's next entry a first one. */
		needs_all |= matrix->event[i] == KS_EVENT_LOST;
		rows[count] = i;
		count += needs_all | !(cpus[matrix->cpu[i]] & CPU_SEEN) |
			 !ks_classifier_is_known_null(tracker->roles, matrix->event[i]);
	}
	rows[count] = end - 1;
	return count + 1;
}

static int add_rows(struct ks_tracker *tracker, const struct ks_matrix *matrix,
		    const uint32_t *rows, uint32_t row_count, struct ks_error *err)
{
	const struct ks_matrix columns = *matrix;
	const struct event_class *classes[SELECTION_SIZE];

	/* Apart from the branches on them, so that a misprediction does not wait for a lookup. */
	for (uint32_t r = 0; r < row_count; r++)
		classes[r] = ks_classifier_get(tracker->roles, columns.stream[rows[r]],
					       columns.event[rows[r]]);
	for (uint32_t r = 0; r < row_count; r++) {
		uint32_t i = rows[r];
		const struct stream *stream = &tracker->streams[columns.stream[i]];
		const struct event_class *class = classes[r];

		if (columns.ts[i] > tracker->flush_ts &&
		    advance_time(tracker, stream, columns.ts[i], err))
			return -1;
		if (class && class->is_plain && stream->cpus[columns.cpu[i]] & CPU_SEEN &&
		    !tracker->step_count && i + 1 < columns.count &&
		    columns.ts[i + 1] > columns.ts[i]) {
			if (apply_single_step(tracker, matrix, i, class, err))
				return -1;
		} else if (class || !(stream->cpus[columns.cpu[i]] & CPU_SEEN)) {
			struct ks_entry entry = ks_matrix_get_entry(&columns, i);

			if (class && class->runtime_comm && stream->cpus[entry.cpu] & CPU_SEEN &&
			    is_redundant_runtime(stream->machine, class, &entry))
				continue;
			if (class && class->has_side_effects)
				apply_side_effects(tracker, class, matrix, i);
			if (queue_step(tracker, &entry, class, err))
				return -1;
		}
	}
	return 0;
}

int ks_tracker_add_matrix(struct ks_tracker *tracker, const struct ks_matrix *matrix,
			  struct ks_error *err)
{
	uint32_t rows[SELECTION_SIZE];

	if (tracker->lacks_spans)
		observe_time_ranges(tracker, matrix);
	for (uint32_t first = 0; first < matrix->count; first += SELECTION_SIZE) {
		uint32_t end = MIN(first + SELECTION_SIZE, matrix->count);

		if (add_rows(tracker, matrix, rows, select_rows(tracker, matrix, first, end, rows),
			     err))
			return -1;
	}
	while (tracker->carried.count < tracker->step_count)
		ks_matrix_append(&tracker->carried, &tracker->steps[tracker->carried.count].entry);
	return 0;
}

int ks_tracker_advance(struct ks_tracker *tracker, int64_t *ts, struct ks_error *err)
{
	*ts = MIN(*ts, INT64_MAX - 1);
	if (*ts > tracker->flush_ts && advance_time(tracker, nullptr, *ts, err))
		return -1;
	for (size_t m = 0;
	     tracker->first_wait_count && !tracker->step_count && m < tracker->header->n_machines;
	     m++)
		ks_first_waits_report_due(tracker, &tracker->machines[m], *ts);
	tracker->last_ts = MAX(tracker->last_ts, *ts);
	*ts = MIN(*ts, ks_tracker_get_deferred_ts(tracker));
	return 0;
}

/* For a machine without spans, at the end of the input. */
static void resolve_end(const struct ks_tracker *tracker, struct machine *machine)
{
	/* It may have ended before the other machines, which is a gap. */
	bool has_gap = tracker->header->n_machines > 1 && machine->last_ts < tracker->last_ts;

	machine->end = tracker->last_ts;
	machine->epoch += has_gap;
	for (size_t id = 0; id < machine->n_cpus; id++) {
		if (machine->cpus[id].is_awaited)
			ks_cpu_is_untraced(machine, (int32_t)id, INT64_MAX);
		if (has_gap)
			ks_cpu_invalidate_current(machine, (uint16_t)id, machine->end);
	}
}

int ks_tracker_finish(struct ks_tracker *tracker, struct ks_error *err)
{
	if (apply_pending_steps(tracker, err))
		return -1;
	for (size_t m = 0; tracker->lacks_spans && m < tracker->header->n_machines; m++)
		if (tracker->machines[m].active && tracker->machines[m].end == INT64_MAX)
			resolve_end(tracker, &tracker->machines[m]);
	end_machines(tracker, NULL, INT64_MAX);
	return 0;
}
