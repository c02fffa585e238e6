/* Adds entries to the groups that their keys select. */
#include <inttypes.h>

#include "event/derived.h"
#include "event/print/array.h"
#include "sample.h"
#include "sched/cause.h"
#include "select/incomplete.h"

const char *const ks_wait_start_names[] = { "sched_waking", "sched_wakeup", "sched_wakeup_new" };

void ks_sample_fail_payload(const struct sample *sample, const struct ks_field *field)
{
	KS_STAT_FAIL(sample->input, KS_ERROR_OTHER,
		     "%s: the %s entry at %" PRId64
		     " on CPU %u is damaged: field '%s' lies outside its %u bytes",
		     ks_reader_get_name(sample->input->reader), sample->plan->event->name,
		     sample->entry.ts, sample->entry.cpu, field->name, sample->entry.size);
}

[[gnu::noinline]] int64_t ks_sample_read_number(const struct sample *sample,
						const struct ks_field *field)
{
	return read_number(sample, field);
}

static const char *intern_text(const struct sample *sample, struct ks_bytes text)
{
	return ks_groups_intern(&sample->input->stats->groups, text);
}

static struct ks_bytes get_comm(const struct sample *sample)
{
	const struct ks_stat_input *input = sample->input;

	if (sample->plan->comm)
		return read_bytes(sample, sample->plan->comm);
	return ks_bytes_from_string(
		ks_names_get(input->names, sample->plan->event->machine,
			     ks_entry_get_recorded_pid(input->header, &sample->entry)));
}

static const char *intern_array(const struct sample *sample, const struct ks_field *field)
{
	struct ks_bytes bytes = read_bytes(sample, field);
	g_autofree char *text = g_malloc(5 * bytes.size + sizeof("[]"));

	*ks_write_array(text, field, bytes) = '\0';
	return intern_text(sample, ks_bytes_from_string(text));
}

static void read_field_key(const struct sample *sample, size_t key_index,
			   struct ks_key_value *value)
{
	const struct ks_field *field = sample->plan->keys[key_index];
	struct ks_value_namer *namer = sample->plan->namers[key_index];
	struct ks_bytes name;

	if (!field) {
		value->type = KS_VALUE_NULL;
	} else if (field->kind == KS_FIELD_STRING) {
		value->text = intern_text(sample, read_bytes(sample, field));
		value->type = KS_VALUE_TEXT;
	} else if (field->kind == KS_FIELD_ARRAY) {
		value->text = intern_array(sample, field);
		value->type = KS_VALUE_ARRAY;
	} else {
		value->number = read_number(sample, field);
		value->type = value->number < 0 && !field->is_signed ? KS_VALUE_UNSIGNED :
								       KS_VALUE_SIGNED;
		if (namer &&
		    ks_value_namer_get_name(namer, &sample->entry, sample->input->symbols, &name))
			value->text = intern_text(sample, name);
	}
}

static int32_t get_tgid(const struct sample *sample)
{
	return ks_tgids_get(sample->input->tgids, sample->plan->event->machine,
			    ks_entry_get_recorded_pid(sample->input->header, &sample->entry));
}

/* NULL if tgid is unknown. */
static const char *intern_process_name(const struct sample *sample, int32_t tgid)
{
	if (tgid == KS_UNKNOWN_PID)
		return nullptr;
	return intern_text(sample,
			   ks_bytes_from_string(ks_names_get(sample->input->names,
							     sample->plan->event->machine, tgid)));
}

static void read_tgid_key(const struct sample *sample, struct ks_key_value *value)
{
	int32_t tgid = get_tgid(sample);

	if (tgid == KS_UNKNOWN_PID) {
		value->type = KS_VALUE_NULL;
		sample->input->stats->has_unknown_tgids = true;
	} else if (sample->input->query->has_baseline) {
		value->type = KS_VALUE_TEXT;
		value->text = intern_process_name(sample, tgid);
	} else {
		value->type = KS_VALUE_SIGNED;
		value->number = tgid;
	}
}

/* Sets the members one by one: copying a whole value would stall on store forwarding. */
[[gnu::always_inline]] static inline void read_key(const struct sample *sample, size_t key_index,
						   const char *label, struct ks_key_value *value)
{
	const struct ks_stat_input *input = sample->input;
	const struct ks_entry *entry = &sample->entry;

	value->number = 0;
	value->text = nullptr;
	switch (input->query->keys[key_index].kind) {
	case KS_KEY_SOURCE:
		value->text = input->machines[sample->plan->event->machine].source;
		break;
	case KS_KEY_EVENT:
		value->text = label;
		break;
	case KS_KEY_COMM:
		value->text = intern_text(sample, get_comm(sample));
		break;
	case KS_KEY_FIELD:
		read_field_key(sample, key_index, value);
		return;
	case KS_KEY_TGID:
		read_tgid_key(sample, value);
		return;
	case KS_KEY_STREAM:
		value->number = input->first_stream + entry->stream;
		break;
	case KS_KEY_CPU:
		value->number = entry->cpu;
		break;
	case KS_KEY_PID:
		value->number = ks_entry_get_recorded_pid(input->header, entry);
		break;
	case KS_KEY_TASK:
		value->number = ks_entry_get_recorded_pid(input->header, entry) *
					((int64_t)1 << 32) +
				(uint32_t)read_number(sample, sample->plan->life);
		break;
	}
	value->type = value->text ? KS_VALUE_TEXT : KS_VALUE_SIGNED;
}

static struct ks_group *get_group(const struct sample *sample, const char *label)
{
	struct ks_groups *groups = &sample->input->stats->groups;
	size_t key_count = sample->input->query->key_count;
	struct ks_key_value keys[KS_MAX_KEYS];
	struct ks_group *group;
	uint64_t hash = 0;

	for (size_t k = 0; k < key_count; k++) {
		read_key(sample, k, label, &keys[k]);
		hash = ks_key_value_add_to_hash(&keys[k], hash);
	}
	group = ks_cache_get(&groups->group_cache, hash >> 32);
	if (!group || !ks_group_has_keys(group, keys, key_count))
		group = ks_groups_lookup(groups, keys, (uint32_t)(hash >> 32));
	if (sample->input->tgids)
		group->process_name = intern_process_name(sample, get_tgid(sample));
	/* Only numbers that share a name can differ. */
	for (size_t k = 0; sample->plan->has_namers && k < key_count; k++)
		group->keys[k].number = MIN(group->keys[k].number, keys[k].number);
	return group;
}

/* The group of an entry that is a sample. */
static inline struct ks_group *get_sample_group(const struct sample *sample)
{
	const struct ks_stat_input *input = sample->input;
	const struct ks_event_plan *plan = sample->plan;
	uint64_t life, key;

	if (!input->task_groups)
		return get_group(sample, plan->label);
	life = (uint64_t)read_number_of_width(sample, plan->life, sizeof(uint32_t));
	if ((life | (plan->event->index + 1)) > UINT16_MAX)
		return get_group(sample, plan->label);
	key = (uint64_t)(plan->event->index + 1) << 48 | life << 32 |
	      (uint32_t)ks_entry_get_recorded_pid(input->header, &sample->entry);
	return ks_cache_get(input->task_groups, key) ?:
		       ks_cache_put(input->task_groups, key, get_group(sample, plan->label));
}

static inline void set_task_name(const struct sample *sample, struct ks_group *group)
{
	struct ks_bytes comm;

	if (!sample->input->has_task_key)
		return;
	comm = get_comm(sample);
	if (!ks_bytes_equal_string(comm, group->comm))
		group->comm = intern_text(sample, comm);
}

static void count_start(const struct sample *sample, struct ks_summary *summary)
{
	struct ks_bytes start = read_extent(sample, sample->plan->start);

	for (unsigned int s = 0; s < KS_WAIT_START_COUNT; s++) {
		if (has_text(start, ks_wait_start_names[s])) {
			summary->start_mask |= (uint8_t)(1U << s);
			sample->input->stats->start_counts[s]++;
			return;
		}
	}
}

static void add_to_sum(struct ks_partial_value *sum, int64_t value)
{
	sum->value = ks_add_durations(sum->value, MAX(value, 0));
	sum->known_count++;
}

static void add_timer(const struct sample *sample, struct ks_partial_value *max_total)
{
	struct ks_stat_machine *machine = &sample->input->machines[sample->plan->event->machine];
	struct ks_bytes timer = read_extent(sample, sample->plan->timer);
	int64_t total = read_time(sample, sample->plan->total_latency);

	machine->has_wakeup_samples = true;
	if (has_text(timer, "none") || has_text(timer, "measured")) {
		machine->has_timers = true;
		max_total->known_count++;
	} else if (has_text(timer, "unknown")) {
		max_total->unknown_count++;
	} else {
		sample->input->stats->initial_timer_count++;
	}
	/* In the last two cases it is a lower bound. */
	max_total->value = MAX(max_total->value, total);
}

/* Whether the end of the data or the start of a gap ends the run, rather than a switch. */
static bool is_run_truncated(const struct sample *sample)
{
	const struct ks_entry *entry = &sample->entry, *gap = &sample->input->last_gap_begin;

	if (!read_flag(sample, sample->plan->uncertain))
		return false;
	return (gap->event && gap->ts == entry->ts && gap->stream == entry->stream &&
		gap->cpu == entry->cpu) ||
	       entry->ts >= ks_stream_get_time_range(&sample->input->header->streams[entry->stream])
				    .last;
}

static void add_run(const struct sample *sample, struct ks_group *group)
{
	struct ks_summary *summary = group->summary;

	if (!summary->machine_duration) {
		struct ks_time_range range = ks_machine_get_time_range(
			sample->input->header, sample->plan->event->machine);

		summary->machine_duration = range.first < range.last ?
						    ks_get_elapsed(range.first, range.last) :
						    -1;
	}
	/* A thread's longest run is often its first, before it names itself. */
	set_task_name(sample, group);
	summary->switch_count += !is_run_truncated(sample);
	if (sample->plan->migrated)
		add_to_sum(&summary->migrations, read_number(sample, sample->plan->migrated));
}

/* The values that are summarised beside an interval's duration. */
static void add_interval_details(const struct sample *sample, struct ks_summary *summary)
{
	const struct ks_event_plan *plan = sample->plan;

	if (read_flag(sample, plan->uncertain)) {
		summary->uncertain++;
		summary->initial_uncertain += read_flag(sample, plan->initial);
	}
	summary->inferred += read_flag(sample, plan->inferred);
	summary->self_duration += read_time(sample, plan->self_duration);
	if (plan->start)
		count_start(sample, summary);
	if (plan->timer)
		add_timer(sample, &summary->max_total_latency);
	if (read_flag(sample, plan->steal_unknown))
		summary->steal.unknown_count++;
	else if (plan->steal)
		add_to_sum(&summary->steal, read_time(sample, plan->steal));
	if (plan->steal && summary->steal.value)
		sample->input->stats->has_steal = true;
}

static void add_value(const struct sample *sample, struct ks_group *group)
{
	const struct ks_query *query = sample->input->query;
	const struct ks_event_plan *plan = sample->plan;
	struct ks_summary *summary = group->summary;
	__int128 value = ks_field_widen(plan->value, read_time(sample, plan->value));

	if (!summary->values.count || value > summary->values.max ||
	    (value == summary->values.max && sample->entry.ts < summary->max_ts)) {
		summary->max_ts = sample->entry.ts;
		summary->ts_unit = sample->input->header->streams[sample->entry.stream].unit;
		summary->interval_kind = plan->event->interval_status ? KS_INTERVAL_OTHER :
									plan->interval_kind;
		if (!summary->open || value >= summary->open_max)
			set_task_name(sample, group);
	}
	ks_distribution_add(&summary->values, value);
	for (size_t c = 0; c < query->condition_count; c++) {
		summary->limit_counts[c].below += value < query->conditions[c].limit;
		summary->limit_counts[c].above += value > query->conditions[c].limit;
	}
	if (plan->interval_kind)
		add_interval_details(sample, summary);
	if (query->interval_kind == KS_INTERVAL_RUN)
		add_run(sample, group);
}

static void add_open_interval(const struct sample *sample, struct ks_group *group, int64_t duration)
{
	struct ks_summary *summary = group->summary;
	bool is_initial = read_flag(sample, sample->plan->initial);

	if (!summary->open || duration > summary->open_max) {
		summary->open_max = duration;
		summary->is_open_max_initial = is_initial;
		if (!group->count || duration > summary->values.max)
			set_task_name(sample, group);
	}
	summary->open++;
	summary->initial_open += is_initial;
	summary->open_sum += duration;
}

/* True if the entry stands for one interval that is no longer than its duration. */
static bool is_bounded(const struct sample *sample)
{
	struct ks_bytes reason;

	if (!sample->plan->reason)
		return false;
	reason = read_bytes(sample, sample->plan->reason);
	return ks_discard_is_single_wait(reason) || ks_bytes_equal_string(reason, "no_begin") ||
	       ks_bytes_equal_string(reason, "missing_end");
}

static void add_discarded_interval(const struct sample *sample, struct ks_group *group,
				   int64_t bound)
{
	const struct ks_event_plan *plan = sample->plan;
	struct ks_summary *summary = group->summary;

	summary->discarded++;
	sample->input->machines[plan->event->machine].has_discarded_wakeups |=
		plan->wait_kind &&
		ks_bytes_equal_string(read_bytes(sample, plan->wait_kind), "wakeup");
	if (!group->count && !summary->open)
		set_task_name(sample, group);
	if (is_bounded(sample)) {
		summary->bounded_count++;
		summary->bound_max = MAX(summary->bound_max, bound);
		summary->bound_sum += bound;
	}
}

static void add_unlisted_wait(const struct sample *sample, int64_t duration)
{
	struct ks_stats *stats = sample->input->stats;
	const char *comm = sample->plan->comm ? intern_text(sample, get_comm(sample)) : "";

	if (stats->query->has_baseline && duration > ks_stats_get_unlisted_duration(stats, comm))
		g_hash_table_insert(stats->unlisted_durations, (void *)comm,
				    g_memdup2(&duration, sizeof(duration)));
	if (stats->unlisted_wait.comm && duration <= stats->unlisted_wait.duration)
		return;
	stats->unlisted_wait.duration = duration;
	stats->unlisted_wait.pid = sample->entry.pid;
	stats->unlisted_wait.comm = comm;
}

/* An entry that is hidden for its event rather than its task may belong to visible waits. */
static bool is_hidden_by_event(const struct ks_entry *entry)
{
	return (entry->visible & (KS_VISIBLE_TEXT | KS_VISIBLE_GRAPH)) == KS_VISIBLE_GRAPH;
}

/* The event key of the group that an incomplete interval belongs to; NULL if there is none. */
static const char *get_complete_label(const struct sample *sample)
{
	const char *const *labels = sample->plan->labels;
	struct ks_bytes kind;

	if (!sample->plan->wait_kind)
		return labels[0];
	kind = read_bytes(sample, sample->plan->wait_kind);
	if (ks_bytes_equal_string(kind, "preempt"))
		return labels[KS_STAT_PREEMPT];
	/* A wait of unknown kind counts for whichever kind is measured. */
	if (ks_bytes_equal_string(kind, "wakeup") || labels[KS_STAT_WAKEUP])
		return labels[KS_STAT_WAKEUP];
	return labels[KS_STAT_PREEMPT];
}

static void add_incomplete_interval(const struct sample *sample)
{
	struct ks_stats *stats = sample->input->stats;
	bool is_open = sample->plan->event->interval_status == KS_INTERVAL_OPEN;
	bool is_visible = sample->entry.visible & KS_VISIBLE_TEXT;
	int64_t duration = read_number(sample, sample->plan->value);
	const char *label = get_complete_label(sample);
	struct ks_group *group;

	if (!label || (!is_visible && !is_hidden_by_event(&sample->entry)))
		return;
	if (sample->plan->adds_timer_lateness)
		duration = ks_add_durations(duration,
					    read_number(sample, sample->plan->timer_lateness));
	/* A span's kind and name are known even if its begin is not, so it has a group. */
	if (read_flag(sample, sample->plan->initial) &&
	    !(is_visible && (is_open || sample->plan->interval_kind == KS_INTERVAL_SPAN))) {
		add_unlisted_wait(sample, duration);
	} else if (!is_visible) {
		*(is_open ? &stats->open_removed : &stats->discarded_removed) = true;
	} else {
		group = get_group(sample, label);
		group->summary->interval_kind = sample->plan->interval_kind;
		(is_open ? add_open_interval : add_discarded_interval)(sample, group, duration);
	}
}

static inline void add_sample(const struct sample *sample)
{
	const struct ks_event_plan *plan = sample->plan;
	struct ks_group *group;

	if (plan->is_incomplete) {
		add_incomplete_interval(sample);
	} else if (!(sample->entry.visible & KS_VISIBLE_TEXT)) {
		if (plan->interval_kind != KS_INTERVAL_RUN && is_hidden_by_event(&sample->entry))
			sample->input->stats->uncertain_removed |=
				read_flag(sample, plan->uncertain) &&
				!read_flag(sample, plan->initial);
	} else if (plan->value && plan->value->kind != KS_FIELD_NUMBER) {
		KS_STAT_FAIL(sample->input, KS_ERROR_FIELD_TYPE,
			     "%s: field '%s' is %s in %s/%s, not an integer",
			     ks_reader_get_name(sample->input->reader), plan->value->name,
			     plan->value->kind == KS_FIELD_STRING ? "text" : "an array",
			     plan->event->system, plan->event->name);
	} else if (sample->input->needs_steal && read_flag(sample, plan->steal_unknown)) {
		group = get_group(sample, plan->label);
		group->summary->interval_kind = plan->interval_kind;
		group->summary->steal.unknown_count++;
		if (!group->count)
			set_task_name(sample, group);
	} else {
		group = get_sample_group(sample);
		group->count++;
		if (plan->value)
			add_value(sample, group);
		else
			set_task_name(sample, group);
		if (sample->input->stack_matcher)
			ks_sample_add_to_stack(sample, group);
	}
}

static void add_mark(const struct sample *sample)
{
	struct ks_stats *stats = sample->input->stats;
	int64_t value = ks_mark_get_value(&sample->entry);

	if (sample->entry.event == KS_EVENT_CLOCK_HELD) {
		stats->clock_step_count++;
		stats->clock_step_sum += MAX(value, 0);
		return;
	}
	sample->input->stream_flags[sample->entry.stream] |= KS_STAT_HAS_GAP;
	if (sample->entry.event == KS_EVENT_LOST_BEGIN) {
		stats->gap_begin_count++;
		sample->input->last_gap_begin = sample->entry;
	} else {
		stats->gap_end_count++;
		stats->lost_count += MAX(value, 0);
		stats->has_uncounted_gaps |= value < 0;
	}
}

void ks_stat_add_entries(struct ks_stat_input *input, const struct ks_matrix *matrix,
			 const uint32_t *rows, uint32_t row_count)
{
	struct sample sample = { .input = input };

	for (uint32_t i = 0; i < row_count; i++) {
		sample.entry = ks_matrix_get_entry(matrix, rows[i]);
		sample.plan = ks_classifier_get(input->plans, sample.entry.stream,
						sample.entry.event);
		if (input->tracks_names)
			ks_names_update(input->names, &sample.entry);
		if (input->tgids)
			ks_tgids_update(input->tgids, &sample.entry);
		if (ks_event_is_mark(sample.entry.event))
			add_mark(&sample);
		if ((!input->stack_matcher || ks_sample_match_stack(&sample)) &&
		    sample.plan->is_counted)
			add_sample(&sample);
	}
}
