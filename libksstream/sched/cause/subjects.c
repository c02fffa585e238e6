#include "subjects.h"
#include "event/classifier.h"
#include "span/span_entry.h"

enum { MAX_UNCACHED_RANGES = 100 };

/* What a task did at the instant of a KS_SUBJECT_STATE, unless it waited. */
struct state_candidate {
	struct ks_explanation explanation;
	bool has_explanation, has_wait;
};

static struct ks_explanation create_explanation(enum ks_subject subject,
						const struct ks_tracked_interval *interval)
{
	struct ks_explanation explanation = { subject, *interval->task, .interval = *interval };

	explanation.interval.task = NULL;
	return explanation;
}

static bool includes_life(const struct ks_cause_query *query, const struct task_life *life)
{
	if (life->has_exited && life->range.last <= query->range.first)
		return false;
	/* A task that is named by its pid may be explained by its parent alone. */
	return !life->is_forked || life->range.first < query->range.last ||
	       (query->selector->pids.n_ranges && !life->task.life);
}

static void add_life(void *context, const struct task_life *life)
{
	struct ks_explainer *explainer = context;
	const struct ks_cause_query *query = &explainer->ranking.query;
	bool is_lifetime = query->range.first == INT64_MIN && query->range.last == INT64_MAX;
	struct ks_time_range range = is_lifetime ? life->range : query->range;
	struct ks_explanation explanation = { KS_SUBJECT_RANGE,
					      life->task,
					      { .type = KS_EVENT_SPAN,
						.start = range.first,
						.end = range.last,
						.stream = life->stream,
						.cpu = life->cpu },
					      .last_record = life->last_record,
					      .last_seen_ts = life->last_seen_ts };

	if (query->subject == KS_SUBJECT_RANGE && life->task.pid && includes_life(query, life) &&
	    range.first <= range.last && ks_ranking_accepts(&explainer->ranking, &explanation))
		ks_explainer_rank(explainer, &explanation);
}

static void *find_span_fields(void *, const struct ks_event *event)
{
	struct ks_span_fields fields = ks_span_find_fields(event);

	return g_memdup2(&fields, sizeof(fields));
}

void ks_subjects_init(struct ks_explainer *explainer)
{
	const struct ks_cause_query *query = &explainer->ranking.query;
	struct ks_events *events = explainer->events;

	explainer->span_fields = ks_classifier_new(events, find_span_fields, NULL);
	explainer->span_names = KS_OWN(events, g_string_chunk_new(256));
	explainer->state_candidates = KS_OWN(events, g_ptr_array_new_with_free_func(g_free));
	ks_task_logs_init(
		&explainer->history, events,
		(struct ks_task_log_options){
			query->subject == KS_SUBJECT_RANGE ? query->range.last : INT64_MIN,
			query->is_summary || query->max_count > MAX_UNCACHED_RANGES, add_life });
}

static struct state_candidate *get_candidate(struct ks_explainer *explainer,
					     struct ks_tracked_task *task)
{
	struct task_log *log = ks_task_log_get(&explainer->history, task);

	if (!log->state_candidate) {
		log->state_candidate = g_new0(struct state_candidate, 1);
		g_ptr_array_add(explainer->state_candidates, log->state_candidate);
	}
	return log->state_candidate;
}

void ks_subjects_note_wait(struct ks_explainer *explainer, struct ks_tracked_task *task)
{
	get_candidate(explainer, task)->has_wait = true;
}

void ks_subjects_add_interval(struct ks_explainer *explainer,
			      const struct ks_tracked_interval *interval)
{
	struct ks_ranking *ranking = &explainer->ranking;
	enum ks_subject subject = interval->type == KS_EVENT_RUN ? KS_SUBJECT_RUN :
								   KS_SUBJECT_SLEEP;
	struct ks_explanation explanation;
	struct state_candidate *candidate;

	if ((subject == KS_SUBJECT_SLEEP && !ks_event_is_sleep(interval->type)) ||
	    (ranking->query.subject != subject && ranking->query.subject != KS_SUBJECT_STATE))
		return;
	if (interval->type != KS_EVENT_DISCARDED_SLEEP &&
	    ks_ranking_ignores(ranking, ks_get_elapsed(interval->start, interval->end), 0))
		return;
	explanation = create_explanation(subject, interval);
	if (interval->type == KS_EVENT_DISCARDED_SLEEP) {
		if (!interval->initial && ranking->query.subject == subject)
			ks_ranking_omit(ranking, &ranking->discarded, &explanation);
		return;
	}
	if (!ks_ranking_accepts(ranking, &explanation))
		return;
	explanation.is_open = interval->partial || interval->type == KS_EVENT_OPEN_SLEEP;
	explanation.last_record = ks_task_log_link(&explainer->history, interval->task,
						   interval->end);
	if (ranking->query.subject == subject) {
		ks_explainer_rank(explainer, &explanation);
		return;
	}
	/* The interval that ends at the instant precedes the one that starts there. */
	candidate = get_candidate(explainer, interval->task);
	if (!candidate->has_explanation)
		candidate->explanation = explanation;
	candidate->has_explanation = true;
}

static void read_span_details(struct ks_explainer *explainer, const struct ks_entry *entry,
			      struct ks_explanation *explanation)
{
	struct ks_span_summary span = ks_span_read(
		ks_classifier_get(explainer->span_fields, entry->stream, entry->event), entry);
	g_autofree char *name = g_strndup((const char *)span.name.data, span.name.size);

	explanation->span = (struct ks_span_name){ ks_span_kind_names[span.kind],
						   g_string_chunk_insert_const(
							   explainer->span_names, name ?: "") };
	explanation->label = g_strndup((const char *)span.label.data, span.label.size);
	/* A keyed span, such as a block request, may end on any CPU. */
	explanation->is_cpu_time = !explanation->task.pid &&
				   (!span.is_keyed || span.kind == KS_SPAN_FREQUENCY ||
				    span.kind == KS_SPAN_IDLE);
}

void ks_subjects_add_span(struct ks_explainer *explainer, const struct ks_entry *entry)
{
	const struct ks_event *event = ks_events_of(explainer->events, entry);
	struct ks_ranking *ranking = &explainer->ranking;
	bool is_discarded = event->interval_status == KS_INTERVAL_DISCARDED;
	struct ks_explanation explanation;
	struct ks_tracked_task *task;
	struct ks_interval span;
	struct ks_error ignored; /* ks_explainer_add_matrix() reports it */

	if (ks_intervals_read(explainer->intervals, entry, &span, &ignored) ||
	    (!is_discarded &&
	     ks_ranking_ignores(ranking, ks_get_elapsed(span.start, entry->ts), 0)))
		return;
	task = ks_tracker_get_task(explainer->history.tracker, event->machine, entry->pid);
	explanation = create_explanation(KS_SUBJECT_SPAN,
					 &(struct ks_tracked_interval){ .type = entry->event,
									.task = task,
									.start = span.start,
									.end = entry->ts,
									.stream = entry->stream,
									.cpu = entry->cpu });
	if (is_discarded && !span.initial)
		ks_ranking_omit(ranking, &ranking->discarded, &explanation);
	if (is_discarded || !ks_ranking_accepts(ranking, &explanation) ||
	    !ks_ranking_matches_tasks(ranking, &explanation))
		return;
	explanation.is_open = span.partial || event->interval_status == KS_INTERVAL_OPEN;
	explanation.last_record = ks_task_log_link(&explainer->history, task, entry->ts);
	read_span_details(explainer, entry, &explanation);
	ks_explainer_rank(explainer, &explanation);
}

void ks_subjects_finish(struct ks_explainer *explainer)
{
	ks_task_logs_finish(&explainer->history);
	for (unsigned int i = 0; i < explainer->state_candidates->len; i++) {
		const struct state_candidate *candidate = explainer->state_candidates->pdata[i];

		if (candidate->has_explanation && !candidate->has_wait)
			ks_explainer_rank(explainer, &candidate->explanation);
	}
}
