#include "recorder.h"
#include "event/pool.h"
#include "sched/cpu_event.h"
#include "span/span_event.h"
#include "stream/search.h"

/* Precedes an interval that a snapshot needs whole, to include the interrupt that starts it. */
constexpr int64_t LEAD_TIME = 1'000'000;

/* The tracker decides within this time after a task's first switch-in whether it had waited. */
constexpr int64_t INITIAL_WAIT_CONTEXT = 100'000'000;

struct ks_recorder {
	struct ks_recorder_options options;
	const struct ks_header *header;
	struct ks_backlog *backlog;
	struct ks_span_decoder *idle_decoder;
	struct ks_names *names; /* at the latest entry; NULL if the triggers carry their names */
	GSequence *snapshots; /* at most max_count */
	GQueue pending; /* those whose context is incomplete, by their end */
	GQueue deferred; /* those with a context_start that are not stored yet */
	GQueue displaced; /* stored, but no longer in snapshots; the shortest first */
	size_t stored_count;
	uint64_t trigger_count;
	uint64_t truncated_count; /* of the stored snapshots */
	struct ks_snapshot *current; /* the one being stored */
};

static void free_snapshot(void *data)
{
	struct ks_snapshot *snapshot = data;

	g_free(snapshot->comm);
	g_free(snapshot->user);
	g_free(snapshot);
}

static void release_recorder(void *data)
{
	struct ks_recorder *recorder = data;

	for (GSequenceIter *iter = g_sequence_get_begin_iter(recorder->snapshots);
	     !g_sequence_iter_is_end(iter); iter = g_sequence_iter_next(iter))
		free_snapshot(g_sequence_get(iter));
	g_sequence_free(recorder->snapshots);
	g_queue_clear(&recorder->pending);
	g_queue_clear(&recorder->deferred);
	g_queue_clear_full(&recorder->displaced, free_snapshot);
}

struct ks_recorder *ks_recorder_new(struct ks_events *events,
				    const struct ks_recorder_options *options)
{
	struct ks_recorder *recorder = KS_NEW(events, struct ks_recorder, 1);

	*recorder = (struct ks_recorder){
		.options = *options,
		.header = ks_events_get_header(events),
		.backlog = ks_backlog_new(events),
		.idle_decoder = ks_span_decoder_new(events, nullptr, 1U << KS_SPAN_IDLE),
		.names = options->kind ? nullptr : ks_names_new(events),
		.snapshots = g_sequence_new(nullptr),
	};
	ks_events_own(events, recorder, release_recorder);
	return recorder;
}

GSequence *ks_recorder_get_snapshots(const struct ks_recorder *recorder)
{
	return recorder->snapshots;
}

static int64_t subtract_duration(int64_t ts, int64_t duration)
{
	return ckd_sub(&ts, ts, duration) ? INT64_MIN : ts;
}

/* A search backward from a trigger's end. */
struct context_search {
	const struct ks_trigger *trigger;
	int64_t first; /* the earliest time that is needed so far */
	bool follows_wakers; /* false for a wait, of which the waker is no cause */
	GHashTable *pids; /* of the trigger's task and wakers: those whose previous run is needed */
	GHashTable *idle_cpus; /* by stream and CPU: those whose previous idle event is needed */
};

static void apply_idle_event(struct context_search *search, const struct ks_entry *entry,
			     const struct ks_span_event *event)
{
	void *key = GUINT_TO_POINTER((uint32_t)entry->stream << 16 | entry->cpu);

	if (g_hash_table_remove(search->idle_cpus, key) && event->phase != KS_SPAN_STOP)
		search->first = MIN(search->first, entry->ts);
	if (entry->ts >= search->trigger->start)
		g_hash_table_add(search->idle_cpus, key);
}

/* Adds the waker to pids, if entry is a task's wake-up of one of them. */
static void add_waker(const struct ks_recorder *recorder, const struct ks_entry *entry,
		      GHashTable *pids)
{
	int32_t waker = ks_entry_get_recorded_pid(recorder->header, entry);
	struct ks_sched_event event;
	struct ks_error ignored; /* the tracker reports it */

	if (entry->event >= 0 && waker > 0 && !(ks_entry_get_flags(entry) & KS_FLAG_HARDIRQ) &&
	    ks_sched_decode(recorder->backlog->decoder, entry, &event, &ignored) > 0 &&
	    (event.kind == KS_SCHED_WAKING || event.kind == KS_SCHED_WAKEUP ||
	     event.kind == KS_SCHED_WAKEUP_NEW) &&
	    g_hash_table_contains(pids, GINT_TO_POINTER(event.task.pid)))
		g_hash_table_add(pids, GINT_TO_POINTER(waker));
}

static void search_entry(const struct ks_recorder *recorder, struct context_search *search,
			 const struct ks_entry *entry)
{
	const struct ks_stream *streams = recorder->header->streams;
	const struct ks_trigger *trigger = search->trigger;
	bool is_on_machine = streams[entry->stream].machine == streams[trigger->stream].machine;
	struct ks_span_event event;
	struct ks_interval wait;
	struct ks_error ignored;

	if (entry->event == KS_EVENT_RUN) {
		if (is_on_machine && entry->ts <= trigger->start &&
		    g_hash_table_remove(search->pids, GINT_TO_POINTER(entry->pid)))
			search->first = MIN(search->first, entry->ts);
	} else if (entry->event == KS_EVENT_WAKEUP_LATENCY ||
		   entry->event == KS_EVENT_PREEMPT_LATENCY) {
		if (entry->ts >= trigger->start &&
		    !ks_intervals_read(recorder->backlog->intervals, entry, &wait, &ignored))
			search->first = MIN(search->first, wait.start);
	} else if (ks_span_decode(recorder->idle_decoder, entry, &event)) {
		apply_idle_event(search, entry, &event);
	} else if (search->follows_wakers && is_on_machine && entry->ts > trigger->start) {
		add_waker(recorder, entry, search->pids);
	}
}

/*
 * The explanation of a trigger needs the start of each wait that is in progress at its start,
 * since that task may be a waker, and the previous run of its task and wakers, which starts their
 * timers. It also needs the entry into each idle state that ends meanwhile.
 */
static int64_t find_context_start(const struct ks_recorder *recorder,
				  const struct ks_trigger *trigger)
{
	int64_t latest_start = subtract_duration(trigger->start, recorder->options.before);
	g_autoptr(GHashTable) idle_cpus = g_hash_table_new(nullptr, nullptr);
	g_autoptr(GHashTable) pids = g_hash_table_new(nullptr, nullptr);
	const struct ks_event *event =
		ks_events_get(recorder->backlog->events,
			      recorder->header->streams[trigger->stream].machine, trigger->event);
	struct context_search search = { trigger, trigger->start,
					 event->interval_kind != KS_INTERVAL_WAIT, pids,
					 idle_cpus };

	if (trigger->start == trigger->end && trigger->event >= 0)
		return latest_start;
	g_hash_table_add(pids, GINT_TO_POINTER(trigger->pid));
	for (const GList *link = recorder->backlog->blocks.tail; link; link = link->prev) {
		const struct ks_matrix *block = link->data;

		for (size_t i =
			     KS_PARTITION_POINT(row, block->count, block->ts[row] <= trigger->end);
		     i--;) {
			struct ks_entry entry = ks_matrix_get_entry(block, (uint32_t)i);

			search_entry(recorder, &search, &entry);
		}
		if (block->ts[0] < trigger->start && !g_hash_table_size(pids) &&
		    !g_hash_table_size(idle_cpus))
			break;
	}
	return MIN(subtract_duration(search.first, LEAD_TIME), latest_start);
}

static int64_t get_context_end(const struct ks_recorder *recorder,
			       const struct ks_snapshot *snapshot)
{
	return ks_add_durations(snapshot->trigger.end,
				MAX(recorder->options.after,
				    snapshot->is_initial ? INITIAL_WAIT_CONTEXT : 0));
}

static struct ks_writer *open_current(void *context, const struct ks_header *header,
				      struct ks_error *)
{
	struct ks_recorder *recorder = context;

	return recorder->options.open(recorder->options.context, recorder->current, header);
}

static int store_snapshot(struct ks_recorder *recorder, struct ks_snapshot *snapshot,
			  struct ks_error *err)
{
	const struct ks_recorder_options *options = &recorder->options;
	const struct ks_backlog *backlog = recorder->backlog;
	struct ks_trigger *trigger = &snapshot->trigger;
	uint16_t machine = recorder->header->streams[trigger->stream].machine;
	struct ks_time_range range = { snapshot->context_start,
				       MIN(get_context_end(recorder, snapshot),
					   backlog->range.last) };

	/* A header's spans may begin before the first entry. */
	if (backlog->has_evicted || ks_header_is_live(recorder->header))
		range.first = MIN(MAX(range.first, backlog->range.first), trigger->end);
	trigger->is_truncated =
		trigger->start <
		MAX(range.first,
		    recorder->header->machines[machine].live ?
			    INT64_MIN :
			    ks_machine_get_time_range(recorder->header, machine).first);
	recorder->truncated_count += trigger->is_truncated;
	recorder->current = snapshot;
	if (ks_excerpt_write(backlog, options->symbols, trigger, range, open_current, recorder,
			     err))
		return -1;
	options->commit(options->context, snapshot);
	snapshot->is_stored = true;
	if (++recorder->stored_count > options->max_count) {
		struct ks_snapshot *shortest = g_queue_pop_head(&recorder->displaced);

		options->remove(options->context, shortest);
		free_snapshot(shortest);
		recorder->stored_count--;
	}
	return 0;
}

/* Moves a link of recorder->pending to recorder->deferred. */
static void defer_snapshot(struct ks_recorder *recorder, GList *link)
{
	struct ks_snapshot *snapshot = link->data;

	snapshot->context_start = find_context_start(recorder, &snapshot->trigger);
	g_queue_unlink(&recorder->pending, link);
	g_queue_push_tail_link(&recorder->deferred, link);
}

/* Stores each deferred snapshot whose context begins at or before ts. */
static int store_deferred(struct ks_recorder *recorder, int64_t ts, struct ks_error *err)
{
	for (GList *link = recorder->deferred.head, *next; link; link = next) {
		struct ks_snapshot *snapshot = link->data;

		next = link->next;
		if (snapshot->context_start > ts)
			continue;
		g_queue_delete_link(&recorder->deferred, link);
		if (store_snapshot(recorder, snapshot, err))
			return -1;
	}
	return 0;
}

int ks_recorder_advance(struct ks_recorder *recorder, int64_t watermark, struct ks_error *err)
{
	struct ks_time_range *range = &recorder->backlog->range;

	range->last = MAX(range->last, watermark);
	while (recorder->pending.head &&
	       get_context_end(recorder, recorder->pending.head->data) < watermark)
		defer_snapshot(recorder, recorder->pending.head);
	return ks_header_is_live(recorder->header) ? store_deferred(recorder, INT64_MAX, err) : 0;
}

/* Stores each snapshot whose context begins at or before ts, even if it is incomplete. */
static int store_pending(struct ks_recorder *recorder, int64_t ts, struct ks_error *err)
{
	for (GList *link = recorder->pending.head, *next; link; link = next) {
		const struct ks_snapshot *snapshot = link->data;

		next = link->next;
		if (subtract_duration(snapshot->trigger.start, recorder->options.before) <= ts)
			defer_snapshot(recorder, link);
	}
	return store_deferred(recorder, ts, err);
}

int ks_recorder_finish(struct ks_recorder *recorder, struct ks_error *err)
{
	return store_pending(recorder, INT64_MAX, err);
}

static int compare_snapshots(const void *a, const void *b, void *)
{
	const struct ks_snapshot *left = a, *right = b;

	return ks_compare(right->duration, left->duration) ?:
		       ks_compare((int64_t)left->sequence, (int64_t)right->sequence);
}

/* Makes room for a trigger of this duration. False if it is not among the longest. */
static bool reserve_rank(struct ks_recorder *recorder, int64_t duration)
{
	GSequenceIter *last;
	struct ks_snapshot *shortest;

	if (recorder->trigger_count < recorder->options.max_count)
		return true;
	last = g_sequence_iter_prev(g_sequence_get_end_iter(recorder->snapshots));
	shortest = g_sequence_get(last);
	if (duration <= shortest->duration)
		return false;
	g_sequence_remove(last);
	if (shortest->is_stored) {
		g_queue_push_tail(&recorder->displaced, shortest);
	} else {
		if (!g_queue_remove(&recorder->pending, shortest))
			g_queue_remove(&recorder->deferred, shortest);
		free_snapshot(shortest);
	}
	return true;
}

static int test_entry(struct ks_recorder *recorder, const struct ks_entry *entry,
		      struct ks_error *err)
{
	const struct ks_backlog *backlog = recorder->backlog;
	int hidden_bits = ks_matcher_test(recorder->options.matcher, entry, err);
	const char *name = recorder->names ?
				   ks_names_apply_entry(recorder->names, entry, false)->text :
				   "";
	struct ks_interval interval = { .start = entry->ts };
	const struct ks_event *event;
	struct ks_snapshot *snapshot;

	if (hidden_bits || ks_event_is_mark(entry->event) || !(entry->visible & KS_VISIBLE_EVENT))
		return MIN(hidden_bits, 0);
	/* Only derived events are intervals. */
	if (recorder->options.kind && entry->event >= 0)
		return 0;
	event = ks_events_of(backlog->events, entry);
	if (recorder->options.kind && (event->interval_kind != recorder->options.kind ||
				       event->interval_status == KS_INTERVAL_DISCARDED))
		return 0;
	if (event->interval_kind && event->interval_status != KS_INTERVAL_DISCARDED &&
	    ks_intervals_read(backlog->intervals, entry, &interval, err))
		return -1;
	if (!reserve_rank(recorder, ks_get_elapsed(interval.start, entry->ts)))
		return 0;
	snapshot = g_new(struct ks_snapshot, 1);
	*snapshot = (struct ks_snapshot){
		.trigger = { interval.start, entry->ts, entry->event, entry->pid, entry->stream,
			     entry->cpu, false },
		.duration = ks_get_elapsed(interval.start, entry->ts),
		.comm = interval.comm.size ?
				g_strndup((const char *)interval.comm.data, interval.comm.size) :
				g_strdup(name),
		.sequence = recorder->trigger_count++,
		.is_open = event->interval_status == KS_INTERVAL_OPEN || interval.partial,
		.is_initial = interval.initial && event->interval_kind == KS_INTERVAL_WAIT,
	};
	g_sequence_insert_sorted(recorder->snapshots, snapshot, compare_snapshots, nullptr);
	g_queue_push_tail(&recorder->pending, snapshot);
	return 0;
}

static int evict_history(struct ks_recorder *recorder, struct ks_error *err)
{
	struct ks_backlog *backlog = recorder->backlog;
	size_t history_size = recorder->options.history_size;
	uint64_t truncated_count = recorder->truncated_count;
	size_t max_size = history_size;

	while (backlog->size > max_size && backlog->blocks.length > 1) {
		if (store_pending(recorder, ks_backlog_get_eviction_ts(backlog), err))
			return -1;
		ks_backlog_evict(backlog);
		/* Intervals that outlast the history and keep growing would rewrite it for each
		 * matrix. */
		if (recorder->truncated_count - truncated_count >= recorder->options.max_count)
			max_size = history_size - history_size / 4;
	}
	return 0;
}

int ks_recorder_add_matrix(struct ks_recorder *recorder, const struct ks_matrix *matrix,
			   struct ks_error *err)
{
	struct ks_backlog *backlog = recorder->backlog;

	if (ks_backlog_append(backlog, matrix, err))
		return -1;
	for (uint32_t i = 0; i < matrix->count; i++) {
		struct ks_entry entry = ks_matrix_get_entry(matrix, i);

		if (test_entry(recorder, &entry, err))
			return -1;
	}
	if (ks_recorder_advance(recorder, matrix->ts[matrix->count - 1], err))
		return -1;
	return evict_history(recorder, err);
}
