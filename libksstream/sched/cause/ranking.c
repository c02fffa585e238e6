#include "ranking.h"

const char *ks_subject_get_name(enum ks_subject subject)
{
	static const char *const names[] = { "wait", "sleep", "run",
					     "span", "range", "wait, sleep or run" };

	return names[subject];
}

static void free_explanation(void *data)
{
	struct ks_explanation *explanation = data;

	ks_shares_release(&explanation->causes);
	ks_shares_release(&explanation->timer_causes);
	g_free(explanation->activity);
	g_free(explanation->label);
	g_free(explanation->guest_wakeups);
	g_free(explanation);
}

static void free_total(void *total)
{
	ks_shares_release(&((struct ks_task_total *)total)->causes);
	g_free(total);
}

static unsigned int hash_total(const void *key)
{
	const struct ks_task_total *total = key;
	const struct ks_tracked_task *task = &total->task;

	return ((unsigned int)task->pid * 31 + task->life) * 31 + task->machine +
	       g_direct_hash(total->span.name) +
	       (task->pid == KS_FOLDED_PID ? g_direct_hash(task->comm) : 0);
}

static int compare_tasks(const struct ks_tracked_task *a, const struct ks_tracked_task *b)
{
	if (a->machine != b->machine)
		return ks_compare(a->machine, b->machine);
	if (a->pid == KS_FOLDED_PID && b->pid == KS_FOLDED_PID)
		return strcmp(a->comm, b->comm);
	return ks_compare(a->pid, b->pid) ?: ks_compare(a->life, b->life);
}

static int compare_span_names(struct ks_span_name a, struct ks_span_name b)
{
	if (a.kind == b.kind && a.name == b.name)
		return 0;
	return g_strcmp0(a.kind, b.kind) ?: g_strcmp0(a.name, b.name);
}

int ks_task_totals_compare_keys(const struct ks_task_total *a, const struct ks_task_total *b)
{
	return compare_tasks(&a->task, &b->task)	  ?:
		       ks_compare(a->subject, b->subject) ?:
							    compare_span_names(a->span, b->span);
}

static gboolean totals_equal(const void *a, const void *b)
{
	return !ks_task_totals_compare_keys(a, b);
}

void ks_ranking_init(struct ks_ranking *ranking, const struct ks_header *header,
		     const struct ks_cause_query *query)
{
	*ranking = (struct ks_ranking){
		.header = header,
		.query = *query,
		.threshold = query->min_duration,
		.explanations = g_ptr_array_new_with_free_func(free_explanation),
		.totals = g_ptr_array_new(),
		.totals_by_task = g_hash_table_new_full(hash_total, totals_equal, NULL, free_total),
	};
}

void ks_ranking_release(struct ks_ranking *ranking)
{
	g_ptr_array_unref(ranking->explanations);
	g_ptr_array_unref(ranking->totals);
	g_hash_table_destroy(ranking->totals_by_task);
}

static bool matches_task(const struct ks_ranking *ranking, const struct ks_tracked_task *task,
			 int64_t ts)
{
	return ks_selector_matches_task(ranking->query.selector, task->pid, task->comm) &&
	       ks_selector_matches_machine(ranking->query.selector, ranking->header,
					   task->machine) &&
	       (!ranking->query.tgids ||
		ks_tgid_history_matches(ranking->query.tgids, task->machine, task->pid, ts));
}

bool ks_ranking_matches_tasks(const struct ks_ranking *ranking,
			      const struct ks_explanation *explanation)
{
	const struct ks_number_set *cpus = &ranking->query.selector->cpus;
	int64_t end = explanation->subject == KS_SUBJECT_RANGE ? explanation->last_seen_ts :
								 explanation->interval.end;

	if (ks_number_set_allows(cpus, explanation->interval.cpu) &&
	    matches_task(ranking, &explanation->task, end))
		return true;
	if (!explanation->vcpu || !ks_number_set_allows(cpus, explanation->vcpu->cpu))
		return false;
	for (size_t i = 0; i < explanation->guest_wakeup_count; i++)
		if (matches_task(ranking, &explanation->guest_wakeups[i].task,
				 explanation->guest_wakeups[i].ts))
			return true;
	return explanation->guest_task.pid && matches_task(ranking, &explanation->guest_task, end);
}

static int64_t get_ranked_duration(const struct ks_ranking *ranking,
				   const struct ks_explanation *explanation)
{
	int64_t lateness = explanation->wakeup.context.timer.lateness;

	return ks_add_durations(ks_explanation_get_duration(explanation),
				ranking->query.adds_timer_lateness ? lateness : 0);
}

static bool matches_windows(const struct ks_ranking *ranking,
			    const struct ks_explanation *explanation)
{
	struct ks_time_range range = ks_explanation_get_range(explanation);
	struct ks_time_range window = ks_selector_get_window(ranking->query.selector);
	const struct ks_trigger *trigger = ranking->query.trigger;

	if (trigger)
		return explanation->interval.end == trigger->end &&
		       (trigger->is_truncated || explanation->interval.start == trigger->start) &&
		       explanation->task.pid == trigger->pid &&
		       explanation->task.machine ==
			       ranking->header->streams[trigger->stream].machine;
	return range.first <= MIN(window.last, ranking->query.at.last) &&
	       range.last >= MAX(window.first, ranking->query.at.first);
}

bool ks_ranking_accepts(struct ks_ranking *ranking, const struct ks_explanation *explanation)
{
	int64_t lateness = explanation->wakeup.context.timer.lateness;

	if (!ranking->query.max_count || !matches_windows(ranking, explanation))
		return false;
	if (lateness > ranking->max_timer_lateness &&
	    ks_ranking_matches_tasks(ranking, explanation)) {
		ranking->max_timer_lateness = lateness;
		ranking->max_timer_task = explanation->task;
	}
	return get_ranked_duration(ranking, explanation) >= ranking->threshold;
}

static int compare_explanations(const void *a, const void *b, void *ranking)
{
	const struct ks_explanation *left = *(const struct ks_explanation *const *)a;
	const struct ks_explanation *right = *(const struct ks_explanation *const *)b;
	int order = ks_compare(get_ranked_duration(ranking, right),
			       get_ranked_duration(ranking, left));

	if (!order)
		order = ks_compare(left->interval.end, right->interval.end);
	return order						?:
		       compare_tasks(&left->task, &right->task) ?:
		       compare_span_names(left->span, right->span);
}

static void keep_longest_explanations(struct ks_ranking *ranking)
{
	GPtrArray *explanations = ranking->explanations;

	g_ptr_array_sort_with_data(explanations, compare_explanations, ranking);
	if (explanations->len <= ranking->query.max_count)
		return;
	g_ptr_array_set_size(explanations, (int)ranking->query.max_count);
	ranking->threshold = get_ranked_duration(ranking,
						 explanations->pdata[explanations->len - 1]);
}

struct ks_task_total *ks_ranking_add_total(struct ks_ranking *ranking,
					   const struct ks_task_total *key)
{
	struct ks_task_total *total = g_new(struct ks_task_total, 1);

	*total = (struct ks_task_total){ key->task, key->subject, key->span, .stream = key->stream,
					 .sums = ks_cause_totals_make() };
	g_hash_table_add(ranking->totals_by_task, total);
	g_ptr_array_add(ranking->totals, total);
	return total;
}

static struct ks_task_total *add_to_total(struct ks_ranking *ranking,
					  const struct ks_explanation *explanation)
{
	int64_t duration = ks_explanation_get_duration(explanation);
	struct ks_task_total key; /* only the members that identify it are set */
	struct ks_task_total *total;

	key.task = explanation->task;
	if (ranking->query.folds_names && key.task.pid)
		key.task = (struct ks_tracked_task){ .pid = KS_FOLDED_PID,
						     .machine = key.task.machine,
						     .prio = KS_NO_PRIO,
						     .comm = key.task.comm };
	key.subject = explanation->subject;
	key.span = explanation->span;
	key.stream = explanation->interval.stream;
	total = g_hash_table_lookup(ranking->totals_by_task, &key) ?:
			ks_ranking_add_total(ranking, &key);
	if (duration > total->max_duration) {
		total->max_duration = duration;
		total->task = key.task;
	}
	total->count++;
	total->open_count += explanation->is_open;
	total->uncertain_count += explanation->interval.uncertain;
	total->duration = ks_add_durations(total->duration, duration);
	return total;
}

struct ks_task_total *ks_ranking_add(struct ks_ranking *ranking,
				     const struct ks_explanation *explanation)
{
	bool matches = ks_ranking_matches_tasks(ranking, explanation);

	if (!matches || ranking->query.is_summary) {
		g_free(explanation->guest_wakeups);
		g_free(explanation->label);
		return matches ? add_to_total(ranking, explanation) : NULL;
	}
	g_ptr_array_add(ranking->explanations, g_memdup2(explanation, sizeof(*explanation)));
	if (ranking->explanations->len / 2 >= ranking->query.max_count)
		keep_longest_explanations(ranking);
	return NULL;
}

void ks_ranking_omit(struct ks_ranking *ranking, struct ks_omitted_intervals *omitted,
		     const struct ks_explanation *explanation)
{
	int64_t duration = ks_explanation_get_duration(explanation);

	if (duration < ranking->query.min_duration || !matches_windows(ranking, explanation) ||
	    !ks_ranking_matches_tasks(ranking, explanation))
		return;
	omitted->count++;
	omitted->max_duration = MAX(omitted->max_duration, duration);
}

static int compare_totals(const void *a, const void *b)
{
	const struct ks_task_total *left = *(const struct ks_task_total *const *)a;
	const struct ks_task_total *right = *(const struct ks_task_total *const *)b;

	return ks_compare(right->duration, left->duration) ?:
							     ks_task_totals_compare_keys(left, right);
}

void ks_ranking_sort(struct ks_ranking *ranking)
{
	struct ks_time_range range = ks_time_range_intersection(
		ks_time_range_intersection(ks_header_get_time_range(ranking->header),
					   ranking->query.range),
		ks_selector_get_window(ranking->query.selector));

	ranking->covered_duration = ks_time_range_is_empty(range) ?
					    0 :
					    ks_get_elapsed(range.first, range.last);
	keep_longest_explanations(ranking);
	g_ptr_array_sort(ranking->totals, compare_totals);
	if (ranking->totals->len > ranking->query.max_count)
		g_ptr_array_set_size(ranking->totals, (int)ranking->query.max_count);
}
