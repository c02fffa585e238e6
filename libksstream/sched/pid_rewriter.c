#include "pid_rewriter.h"
#include "event/classifier.h"
#include "tracker.h"

constexpr int64_t LOOKAHEAD_NS = 1'000'000;

struct switch_fields {
	const struct ks_field *prev_pid;
	const struct ks_field *next_pid;
};

/* The latest switch on one CPU of one stream. */
struct cpu_switch {
	int64_t ts;
	int32_t prev_pid;
	int32_t next_pid; /* 0 once no further entry can be rewritten */
	/* The candidate is the latest entry after the switch that has prev_pid. */
	bool has_candidate;
	bool is_pending; /* it is in ks_pid_rewriter.pending */
	int64_t candidate_ts;
	uint64_t candidate_index; /* among all entries */
};

struct ks_pid_rewriter {
	struct ks_classifier *fields;
	const struct ks_header *header;
	GHashTable *switches; /* by stream and CPU */
	struct ks_cache switch_cache;
	GPtrArray *pending; /* switches that have or had a candidate */
	int32_t active_count; /* of the switches with a next_pid */
	uint64_t entry_count; /* before matrix */
	struct ks_matrix *held;
	struct ks_matrix *matrix;
};

static void *find_fields(void *context, const struct ks_event *event)
{
	const struct ks_pid_rewriter *rewriter = context;
	struct switch_fields fields = { ks_event_find_field(event, "prev_pid"),
					ks_event_find_field(event, "next_pid") };

	if (*rewriter->header->machines[event->machine].sched ||
	    ks_sched_classify_event(event) != KS_SCHED_SWITCH || !fields.prev_pid ||
	    !fields.next_pid)
		return NULL;
	return g_memdup2(&fields, sizeof(fields));
}

struct ks_pid_rewriter *ks_pid_rewriter_new(struct ks_events *events, struct ks_matrix *held)
{
	struct ks_pid_rewriter *rewriter = KS_NEW(events, struct ks_pid_rewriter, 1);

	rewriter->fields = ks_classifier_new(events, find_fields, rewriter);
	rewriter->header = ks_events_get_header(events);
	rewriter->switches = KS_OWN(events,
				    g_hash_table_new_full(nullptr, nullptr, nullptr, g_free));
	rewriter->pending = KS_OWN(events, g_ptr_array_new());
	rewriter->held = held;
	return rewriter;
}

static void rewrite_pid(struct ks_matrix *matrix, uint32_t row, int32_t pid)
{
	matrix->pid[row] = pid;
	matrix->visible[row] &= (uint8_t)~KS_UNTOUCHED;
}

static void rewrite_candidate(struct ks_pid_rewriter *rewriter, struct cpu_switch *last)
{
	int64_t row = (int64_t)(last->candidate_index - rewriter->entry_count);

	if (!last->has_candidate)
		return;
	last->has_candidate = false;
	if (row >= 0)
		rewrite_pid(rewriter->matrix, (uint32_t)row, last->next_pid);
	else
		rewrite_pid(rewriter->held, (uint32_t)(rewriter->held->count + row),
			    last->next_pid);
}

static struct cpu_switch *find_switch(struct ks_pid_rewriter *rewriter, uint64_t key)
{
	struct cpu_switch *last = g_hash_table_lookup(rewriter->switches, GSIZE_TO_POINTER(key));

	if (!last) {
		last = g_new0(struct cpu_switch, 1);
		g_hash_table_insert(rewriter->switches, GSIZE_TO_POINTER(key), last);
	}
	return ks_cache_put(&rewriter->switch_cache, key, last);
}

static void process_switch(struct ks_pid_rewriter *rewriter, struct cpu_switch *last,
			   const struct switch_fields *fields, uint32_t row)
{
	struct ks_entry entry = ks_matrix_get_entry(rewriter->matrix, row);
	int64_t prev_pid, next_pid;

	/* The tracker refuses a switch that is too short. */
	if (!ks_field_read_number(fields->prev_pid, &entry, &prev_pid) ||
	    !ks_field_read_number(fields->next_pid, &entry, &next_pid))
		return;
	rewrite_candidate(rewriter, last);
	last->prev_pid = (int32_t)prev_pid;
	rewriter->active_count += !!(int32_t)next_pid - !!last->next_pid;
	last->next_pid = (int32_t)next_pid;
	last->ts = entry.ts;
	rewrite_pid(rewriter->matrix, row, last->next_pid);
}

static void process_later_entry(struct ks_pid_rewriter *rewriter, struct cpu_switch *last,
				uint32_t row)
{
	struct ks_entry entry = ks_matrix_get_entry(rewriter->matrix, row);

	if (entry.event < 0 || entry.pid != last->prev_pid ||
	    ks_get_elapsed(last->ts, entry.ts) > LOOKAHEAD_NS) {
		rewrite_candidate(rewriter, last);
		last->next_pid = 0;
		rewriter->active_count--;
		return;
	}
	last->has_candidate = true;
	last->candidate_index = rewriter->entry_count + row;
	last->candidate_ts = entry.ts;
	if (!last->is_pending)
		g_ptr_array_add(rewriter->pending, last);
	last->is_pending = true;
}

int64_t ks_pid_rewriter_advance(struct ks_pid_rewriter *rewriter, int64_t ts)
{
	int64_t final_ts = ts;

	for (unsigned int i = rewriter->pending->len; i--;) {
		struct cpu_switch *last = rewriter->pending->pdata[i];

		if (ts == INT64_MAX || ks_get_elapsed(last->ts, ts) > LOOKAHEAD_NS)
			rewrite_candidate(rewriter, last);
		last->is_pending = last->has_candidate;
		if (last->is_pending)
			final_ts = MIN(final_ts, last->candidate_ts);
		else
			g_ptr_array_remove_index_fast(rewriter->pending, i);
	}
	return final_ts;
}

int64_t ks_pid_rewriter_apply(struct ks_pid_rewriter *rewriter, struct ks_matrix *matrix)
{
	const struct ks_matrix columns = *matrix;
	int64_t final_ts;

	rewriter->matrix = matrix;
	for (uint32_t i = 0; i < columns.count; i++) {
		uint64_t key = (uint64_t)columns.stream[i] * KS_MAX_CPUS + columns.cpu[i] + 1;
		const struct switch_fields *fields;
		struct cpu_switch *last;

		if (!rewriter->active_count &&
		    ks_classifier_is_known_null(rewriter->fields, columns.event[i]))
			continue;
		fields = ks_classifier_get(rewriter->fields, columns.stream[i], columns.event[i]);
		last = ks_cache_get(&rewriter->switch_cache, key) ?: find_switch(rewriter, key);
		if (fields)
			process_switch(rewriter, last, fields, i);
		else if (last->next_pid && !ks_event_is_task_attribute(columns.event[i]))
			process_later_entry(rewriter, last, i);
	}
	final_ts = ks_pid_rewriter_advance(rewriter, columns.ts[columns.count - 1]);
	rewriter->entry_count += columns.count;
	return final_ts;
}
