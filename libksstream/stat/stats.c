#include "entry_counts.h"
#include "event/filtered.h"
#include "input_state.h"
#include "sched/tracker.h"
#include "stream/demand.h"

struct ks_stats *ks_stats_new(const struct ks_query *query)
{
	struct ks_stats *stats = g_new0(struct ks_stats, 1);

	stats->query = query;
	stats->source_counts = g_hash_table_new(nullptr, nullptr);
	stats->buffer_names = g_ptr_array_new_with_free_func(g_free);
	stats->stacks = query->needs_stacks ? ks_stacks_new() : nullptr;
	stats->stack_window = KS_TIME_RANGE_ALL;
	stats->sources = g_array_new(false, false, sizeof(struct ks_stat_source));
	stats->unlisted_durations = g_hash_table_new_full(g_str_hash, g_str_equal, nullptr, g_free);
	ks_groups_init(&stats->groups, query);
	stats->wakeup_label = ks_groups_intern(&stats->groups,
					       ks_bytes_from_string("ks/wakeup_latency"));
	return stats;
}

int64_t ks_stats_get_unlisted_duration(const struct ks_stats *stats, const char *comm)
{
	const int64_t *duration = comm ? g_hash_table_lookup(stats->unlisted_durations, comm) :
					 &stats->unlisted_wait.duration;

	return duration ? *duration : 0;
}

/* The second machine with the source "a.dat" is "a.dat#2". */
static const char *intern_unique_source(struct ks_stats *stats, const char *source)
{
	void *key = (void *)ks_groups_intern(&stats->groups, ks_bytes_from_string(source));
	unsigned int count = GPOINTER_TO_UINT(g_hash_table_lookup(stats->source_counts, key)) + 1;
	g_autofree char *numbered = g_strdup_printf("%s#%u", source, count);

	g_hash_table_insert(stats->source_counts, key, GUINT_TO_POINTER(count));
	/* Another source may have the numbered name. */
	return count > 1 ? intern_unique_source(stats, numbered) : key;
}

static bool needs_recorded_entries(const struct ks_stat_input *input)
{
	return !input->query->interval_kind || input->tracks_names || input->stack_matcher;
}

/* Stores the indexes of the entries that matter, without branches: they would be mispredicted. */
static uint32_t select_rows(struct ks_stat_input *input, const struct ks_matrix *matrix,
			    uint32_t *rows)
{
	bool needs_all = needs_recorded_entries(input);
	const int32_t *ids = matrix->event;
	uint32_t entry_count = matrix->count;
	uint32_t derived_count = 0;
	uint32_t count = 0;

	for (uint32_t i = 0; i < entry_count; i++) {
		rows[derived_count] = i;
		derived_count += needs_all | (ids[i] < 0);
	}
	for (uint32_t i = 0; !needs_all && i < derived_count; i++) {
		uint32_t row = rows[i];
		const struct ks_event_plan *plan = ks_classifier_get(input->plans,
								     matrix->stream[row], ids[row]);

		rows[count] = row;
		count += plan->is_counted | ks_event_is_mark(ids[row]);
	}
	return needs_all ? entry_count : count;
}

static bool reads_fields(const struct ks_stat_input *input)
{
	const struct ks_query *query = input->query;

	return query->field || query->needs_stacks || input->names ||
	       ks_query_has_key(query, KS_KEY_FIELD);
}

static enum ks_demand get_demand(const struct ks_stat_input *input)
{
	/* With several streams, a gap's effect depends on which events each one has recorded. */
	if (!needs_recorded_entries(input) && input->query->interval_kind != KS_INTERVAL_RUN &&
	    input->header->n_streams == 1)
		return KS_DEMAND_DERIVED;
	return reads_fields(input) ? KS_DEMAND_ALL : KS_DEMAND_COLUMNS;
}

static bool needs_payloads(const struct ks_stat_input *input, const struct ks_matrix *matrix)
{
	const struct ks_query *query = input->query;
	uint8_t common_bits = KS_UNTOUCHED;

	if (reads_fields(input) || ks_matrix_has_marks(matrix))
		return true;
	if (!ks_query_has_key(query, KS_KEY_PID))
		return false;
	/* A pid that ks-sched has rewritten is read from the payload. */
	for (size_t i = 0; i < matrix->count; i++)
		common_bits &= matrix->visible[i];
	return !common_bits;
}

static void update_stream_flags(struct ks_stat_input *input, const struct ks_matrix *matrix)
{
	/* Once a stream has a scheduler entry, its other entries are irrelevant. */
	if (input->header->n_streams == 1 && input->stream_flags[0] & KS_STAT_HAS_SCHEDULER_ENTRY)
		return;
	for (uint32_t i = 0; i < matrix->count; i++) {
		const struct ks_event_plan *plan =
			ks_classifier_get(input->plans, matrix->stream[i], matrix->event[i]);

		input->stream_flags[matrix->stream[i]] |= plan->stream_flags;
	}
}

static int read_matrices(struct ks_stat_input *input, uint32_t *rows, struct ks_error *err)
{
	struct ks_matrix *matrix;
	int result;

	if (input->tgids && ks_header_check_tgids(input->header, err))
		return ks_fail_in(err, "%s", ks_reader_get_name(input->reader));
	ks_reader_set_demand(input->reader, get_demand(input));
	while ((result = ks_reader_read_columns(input->reader, &matrix, err)) > 0) {
		uint32_t row_count = select_rows(input, matrix, rows);

		if (input->has_failed || (row_count && needs_payloads(input, matrix) &&
					  ks_reader_load_payloads(input->reader, err)))
			return -1;
		ks_stat_add_entries(input, matrix, rows, row_count);
		if (input->query->condition_count && ks_query_has_durations(input->query))
			update_stream_flags(input, matrix);
		if (input->has_failed)
			return -1;
		if (input->stats->groups.list->len > KS_MAX_GROUPS)
			return ks_fail_as(err, KS_ERROR_TOO_MANY_GROUPS,
					  "more than %d groups, which is the limit", KS_MAX_GROUPS);
		if (input->stack_matcher &&
		    ks_stack_matcher_count_stacks(input->stack_matcher) > KS_MAX_GROUPS)
			return ks_fail(err, "more than %d distinct stacks, which is the limit",
				       KS_MAX_GROUPS);
	}
	if (!result && input->tgids && ks_tgids_check_stated(input->tgids, err))
		return ks_fail_in(err, "%s", ks_reader_get_name(input->reader));
	return result;
}

/* Notes whether a filter has removed the incomplete intervals of a measured event. */
static void note_removed_events(struct ks_stats *stats, const struct ks_machine *machine,
				enum ks_derived open_id, enum ks_derived discarded_id)
{
	stats->open_removed |= ks_machine_get_filter_state(machine, open_id) == KS_DROPPED;
	stats->discarded_removed |= ks_machine_get_filter_state(machine, discarded_id) ==
				    KS_DROPPED;
}

/* Refuses a machine whose waits would all read as if no timer had been late. */
static void check_timers(struct ks_stat_input *input, uint16_t index)
{
	const struct ks_event *event = ks_events_get(input->events, index, KS_EVENT_WAKEUP_LATENCY);
	const struct ks_stat_machine *state = &input->machines[index];

	if (!ks_query_needs_timers(input->query) || !event->text)
		return;
	if (!ks_event_find_field(event, input->query->field))
		KS_STAT_FAIL(input, KS_ERROR_OLD_INTERVALS, "%s: its waits have no field '%s'",
			     state->source, input->query->field);
	else if (state->has_wakeup_samples && !state->has_timers)
		KS_STAT_FAIL(input, KS_ERROR_NO_TIMERS,
			     "%s: %s is unknown, since no timer events cover the selected waits",
			     state->source, input->query->field);
}

static void finish_machine(struct ks_stat_input *input, uint16_t index)
{
	const struct ks_machine *machine = &input->header->machines[index];
	struct ks_stat_machine *state = &input->machines[index];
	const struct ks_event *wakeup = ks_stat_get_measured_event(input, index,
								   KS_EVENT_WAKEUP_LATENCY);
	bool expects_wakeups = wakeup &&
			       ks_machine_get_filter_state(machine, wakeup->id) == KS_INTACT;
	struct ks_stats *stats = input->stats;

	g_array_append_vals(stats->sources,
			    &(struct ks_stat_source){ state->source, machine->host_id }, 1);
	stats->has_unmarked_gaps |= ks_machine_get_filter_state(machine, KS_EVENT_LOST) !=
				    KS_INTACT;
	state->measures_waits = wakeup ||
				ks_stat_get_measured_event(input, index, KS_EVENT_PREEMPT_LATENCY);
	if (ks_stat_get_measured_event(input, index, KS_EVENT_SLEEP))
		note_removed_events(stats, machine, KS_EVENT_OPEN_SLEEP, KS_EVENT_DISCARDED_SLEEP);
	if (ks_stat_get_measured_event(input, index, KS_EVENT_SPAN))
		note_removed_events(stats, machine, KS_EVENT_OPEN_SPAN, KS_EVENT_DISCARDED_SPAN);
	stats->has_timers |= state->has_timers;
	check_timers(input, index);
	if (!state->measures_waits)
		return;
	stats->has_wakeups |= state->has_waits[KS_STAT_WAKEUP];
	stats->expects_wakeups |= expects_wakeups;
	/* A selection of tasks may have no wake-up waits, but then it has no discarded ones. */
	stats->lacks_wakeups |= !state->has_waits[KS_STAT_WAKEUP] &&
				((expects_wakeups && state->has_waits[KS_STAT_PREEMPT]) ||
				 state->has_discarded_wakeups);
	note_removed_events(stats, machine, KS_EVENT_OPEN_WAIT, KS_EVENT_DISCARDED);
}

static void finish_stream(struct ks_stat_input *input, size_t index)
{
	const struct ks_stream *stream = &input->header->streams[index];
	const struct ks_stat_machine *state = &input->machines[stream->machine];
	uint8_t flags = input->stream_flags[index];
	struct ks_stats *stats = input->stats;

	g_ptr_array_add(stats->buffer_names, g_strdup(stream->buffer));
	if (state->measures_waits || state->has_durations)
		stats->clock_resolution =
			MAX(stats->clock_resolution,
			    MAX(stream->resolution, ks_clock_get_resolution(stream->clock)));
	/* After a filter, the absence of scheduler entries from a stream proves nothing. */
	if (state->measures_waits && flags & KS_STAT_HAS_GAP)
		stats->gaps_may_hide_waits |=
			flags != (KS_STAT_HAS_GAP | KS_STAT_HAS_OTHER_ENTRY) ||
			ks_machine_get_filter_state(&input->header->machines[stream->machine],
						    KS_EVENT_RUN) != KS_INTACT;
}

static bool is_keyed_by_task(const struct ks_query *query)
{
	for (size_t k = 0; k < query->key_count; k++)
		if (query->keys[k].kind != KS_KEY_SOURCE && query->keys[k].kind != KS_KEY_EVENT &&
		    query->keys[k].kind != KS_KEY_TASK)
			return false;
	return ks_query_has_key(query, KS_KEY_TASK);
}

static int64_t get_duration(const struct ks_header *header)
{
	struct ks_time_range range = ks_header_get_time_range(header);

	if (ks_time_range_is_empty(range) || ks_header_get_unit(header) != KS_UNIT_NS)
		return 0;
	return ks_get_elapsed(range.first, range.last);
}

int ks_stats_add_input(struct ks_stats *stats, struct ks_reader *reader, struct ks_events *events,
		       struct ks_symbols *symbols, struct ks_error *err)
{
	const struct ks_header *header = ks_events_get_header(events);
	uint32_t *rows = g_new(uint32_t, KS_MAX_MATRIX);
	struct ks_stat_input input = {
		.stats = stats,
		.query = stats->query,
		.reader = reader,
		.header = header,
		.events = events,
		.symbols = symbols,
		.machines = g_new0(struct ks_stat_machine, header->n_machines),
		.stream_flags = g_new0(uint8_t, header->n_streams),
		.first_stream = stats->buffer_names->len,
		.has_task_key = ks_query_has_key(stats->query, KS_KEY_TASK),
		.needs_steal = ks_query_needs_steal(stats->query),
		.task_groups = is_keyed_by_task(stats->query) ? g_new0(struct ks_cache, 1) :
								nullptr,
		.err = err,
	};

	input.plans = ks_classifier_new(events, ks_event_plan_new, &input);
	if (ks_query_has_key(stats->query, KS_KEY_TGID))
		input.tgids = ks_tgids_new(events);
	if (input.has_task_key || input.tgids || ks_query_has_key(stats->query, KS_KEY_COMM))
		input.names = ks_names_new(events);
	input.tracks_names = input.names && (input.tgids || !stats->query->interval_kind ||
					     stats->query->interval_kind == KS_INTERVAL_OTHER);
	for (size_t m = 0; m < header->n_machines; m++)
		input.machines[m].source = intern_unique_source(stats, header->machines[m].source);
	if (stats->stacks)
		input.stack_matcher = ks_stack_matcher_new(stats->stacks, &stats->groups, header,
							   symbols);
	input.has_failed = read_matrices(&input, rows, err);
	if (stats->stacks)
		ks_stack_matcher_finish(input.stack_matcher);
	for (uint16_t m = 0; m < header->n_machines; m++)
		finish_machine(&input, m);
	for (size_t s = 0; s < header->n_streams; s++)
		finish_stream(&input, s);
	stats->duration = get_duration(header);
	g_free(input.task_groups);
	g_free(input.stream_flags);
	g_free(input.machines);
	g_free(rows);
	return input.has_failed ? -1 : 0;
}
