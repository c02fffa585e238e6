#include <inttypes.h>

#include "cli/report.h"
#include "comparison.h"
#include "event/derived.h"
#include "json_values.h"
#include "output.h"

/* Moves the value in json, or null if it is empty, to the report. */
static void report_json(struct report *report, GString *json)
{
	report_literal(report, json->len ? g_string_truncate(json, json->len - 1)->str : "null");
	g_string_truncate(json, 0);
}

static void report_shares(struct report *report, const struct ks_explainer *explainer,
			  uint16_t machine, struct ks_shares shares)
{
	g_autoptr(GString) json = g_string_new(NULL);

	put_shares(json, explainer, machine, shares);
	report_json(report, json);
}

#define ACTIVITY_COLUMNS "running waiting sleeping page_faults priority_inversion sleep stack"

/* activity is NULL for a wait. */
static void report_activity(struct report *report, struct ks_history *history, uint16_t machine,
			    const struct ks_task_activity *activity, struct ks_shares shares)
{
	const struct ks_task_activity *values = activity ?: &(struct ks_task_activity){};
	const struct ks_sleep_description *sleep = &values->longest_sleep;
	const struct ks_share *inversion = ks_shares_find_inversion(shares);
	struct ks_sleep_site site = ks_sleep_context_describe(history, machine, &sleep->context);
	g_autoptr(GString) json = g_string_new(NULL);

	report_optional_int(report, activity, values->running);
	report_optional_int(report, activity, values->waiting);
	report_optional_int(report, activity, values->sleeping);
	report_optional_int(report, activity && ks_task_contexts_has_faults(history, machine),
			    (int64_t)values->page_fault_count);
	if (inversion)
		put_inversion(json, inversion);
	report_json(report, json);
	if (sleep->duration)
		put_sleep(json, sleep, &site, ks_sleep_find_steal(history, machine, sleep));
	report_json(report, json);
	if (site.stack)
		put_stack(json, site.stack);
	report_json(report, json);
	g_free(site.stack);
}

static void report_optional_text(struct report *report, const char *text)
{
	if (text)
		report_text(report, text);
	else
		report_null(report);
}

#define SPAN_COLUMNS "span_kind name"

static void report_span_name(struct report *report, struct ks_span_name span)
{
	report_optional_text(report, span.kind);
	report_optional_text(report, span.name);
}

static void add_columns(struct report *report, const char *keys)
{
	g_auto(GStrv) words = g_strsplit(keys, " ", 0);

	for (char **key = words; *key; key++)
		report_column(report, *key, NULL);
}

#define SHARE_COLUMNS "kind cause_pid cause_comm cause_prio cause_duration"

/* A wait of zero duration has no causes, and still gets its row. */
static void report_share(struct report *report, struct ks_shares shares, size_t i)
{
	const struct ks_cause *cause = i < shares.count ? shares.items[i].cause : NULL;

	report_text(report, cause ? ks_cause_get_kind_name(cause->kind) : "");
	report_optional_int(report, cause && has_pid(cause), cause ? cause->pid : 0);
	if (cause && ks_cause_get_idle_state(cause) >= 0) {
		g_autofree char *name = g_strdup_printf("%s state %" PRId64, cause->name,
							ks_cause_get_idle_state(cause));

		report_text(report, name);
	} else {
		report_text(report, cause ? cause->name : "");
	}
	report_optional_int(report, cause && has_prio(cause), cause ? cause->prio : 0);
	report_int(report, cause ? shares.items[i].duration : 0);
}

#define CHAIN_COLUMNS "waker_chain cause_count cause_max"

/* The chain is its pids, the nearest first, with spaces between them; if folded, its names. */
static void report_chain(struct report *report, struct ks_shares shares, size_t i)
{
	const struct ks_share *share = i < shares.count ? &shares.items[i] : &(struct ks_share){};
	g_autoptr(GPtrArray) wakers = ks_waker_chain_list_tasks(share->chain);
	g_autoptr(GString) pids = g_string_new(share->chain == &ks_waker_chain_omitted ? "omitted" :
											 "");

	for (unsigned int w = 0; w < wakers->len; w++) {
		const struct ks_cause *waker = wakers->pdata[w];

		if (has_pid(waker))
			g_string_append_printf(pids, "%s%d", w ? " " : "", waker->pid);
		else
			g_string_append_printf(pids, "%s%s", w ? " " : "", waker->name);
	}
	report_text(report, pids->str);
	report_wide(report, share->count);
	report_int(report, share->max_duration);
}

#define INTERVAL_COLUMNS "ts stream pid comm event duration start cpu prio uncertain"

static void report_interval(struct report *report, const struct ks_explanation *explanation)
{
	const struct ks_tracked_interval *wait = &explanation->interval;

	report_int(report, wait->end);
	report_int(report, wait->stream);
	report_int(report, explanation->task.pid);
	report_text(report, explanation->task.comm);
	report_text(report, explanation->subject == KS_SUBJECT_WAIT ?
				    ks_derived_get_name(wait->type) :
				    ks_subject_get_name(explanation->subject));
	report_int(report, ks_explanation_get_duration(explanation));
	report_int(report, wait->start);
	report_int(report, wait->cpu);
	report_optional_int(report, explanation->task.prio != KS_NO_PRIO, explanation->task.prio);
	report_bool(report, wait->uncertain);
}

/* Such a report has none of the columns that describe the other subjects. */
static bool has_only_waits(const struct ks_explainer *explainer)
{
	return explainer->ranking.query.subject == KS_SUBJECT_WAIT;
}

#define SUBJECT_COLUMNS "open " SPAN_COLUMNS " label"

static void report_subject(struct report *report, const struct ks_explanation *explanation)
{
	report_bool(report, explanation->is_open);
	report_span_name(report, explanation->span);
	report_optional_text(report, explanation->label);
}

static void report_explanation_object(struct report *report, struct ks_explainer *explainer,
				      const struct ks_explanation *explanation)
{
	g_autoptr(GString) json = g_string_new(NULL);
	uint16_t machine = explanation->task.machine;

	report_interval(report, explanation);
	report_shares(report, explainer, machine, explanation->causes);
	if (explanation->subject == KS_SUBJECT_SLEEP &&
	    ks_sleep_has_waker(&explanation->activity->longest_sleep))
		put_sleep_waker(json, &explanation->activity->longest_sleep);
	put_waker(json, explanation);
	report_json(report, json);
	put_timer(json, explainer, explanation);
	report_json(report, json);
	put_guest(json, &explainer->history, explanation);
	report_json(report, json);
	report_bool(report, explanation->interval.initial);
	report_optional_int(report,
			    explanation->subject == KS_SUBJECT_WAIT &&
				    explanation->other_cpu_idle.duration != KS_NO_VALUE,
			    explanation->other_cpu_idle.duration);
	if (has_only_waits(explainer))
		return;
	report_subject(report, explanation);
	report_activity(report, &explainer->history, machine, explanation->activity,
			explanation->causes);
}

static void report_explanation_rows(struct report *report, struct ks_explainer *explainer,
				    const struct ks_explanation *explanation)
{
	for (size_t i = 0; i < MAX(explanation->causes.count, 1); i++) {
		report_interval(report, explanation);
		report_optional_int(report, explanation->wakeup.context.timer.lateness,
				    explanation->wakeup.context.timer.lateness);
		report_share(report, explanation->causes, i);
		report_bool(report, explanation->interval.initial);
		if (has_only_waits(explainer))
			continue;
		report_subject(report, explanation);
		report_chain(report, explanation->causes, i);
	}
}

#define TOTAL_COLUMNS "stream pid comm count duration open uncertain"

static void declare_baseline_columns(struct report *report)
{
	report_begin_object(report, "baseline");
	add_columns(report, "count duration open uncertain");
	report_end_object(report);
	report_change_columns(report);
	if (report_format() == REPORT_CSV)
		add_columns(report, "cause_baseline");
}

static void report_counts(struct report *report, const struct ks_task_total *total)
{
	report_wide(report, total->count);
	report_int(report, total->duration);
	report_wide(report, total->open_count);
	report_wide(report, total->uncertain_count);
}

static void report_baseline(struct report *report, const struct ks_task_total *total, size_t i)
{
	report_counts(report, total->baseline);
	report_change(report, get_total_change(total));
	if (report_format() == REPORT_CSV)
		report_int(report, i < total->causes.count ? total->causes.items[i].baseline : 0);
}

static void report_total(struct report *report, struct ks_explainer *explainer,
			 const struct ks_task_total *total)
{
	struct ks_shares shares = total->causes;
	bool nested = report_format() == REPORT_JSONL;

	for (size_t i = 0; i < (nested ? 1 : MAX(shares.count, 1)); i++) {
		report_int(report, total->stream);
		report_optional_int(report, total->task.pid != KS_FOLDED_PID, total->task.pid);
		report_text(report, total->task.comm);
		report_counts(report, total);
		if (nested)
			report_shares(report, explainer, total->task.machine, shares);
		else
			report_share(report, shares, i);
		if (total->baseline)
			report_baseline(report, total, i);
		if (has_only_waits(explainer))
			continue;
		report_text(report, ks_subject_get_name(total->subject));
		report_span_name(report, total->span);
		if (nested)
			report_activity(report, &explainer->history, total->task.machine,
					total->subject == KS_SUBJECT_WAIT ? NULL : &total->activity,
					shares);
		else
			report_chain(report, shares, i);
	}
}

static struct report *create_report(const struct ks_explainer *explainer)
{
	const struct ks_ranking *ranking = &explainer->ranking;
	bool nested = report_format() == REPORT_JSONL;
	struct report *report = report_new();

	if (ranking->query.is_summary)
		add_columns(report,
			    nested ? TOTAL_COLUMNS " causes" : TOTAL_COLUMNS " " SHARE_COLUMNS);
	else if (nested)
		add_columns(report,
			    INTERVAL_COLUMNS " causes waker timer guest initial other_cpu_idle");
	else
		add_columns(report, INTERVAL_COLUMNS " timer_late " SHARE_COLUMNS " initial");
	if (ranking->has_baseline)
		declare_baseline_columns(report);
	if (!has_only_waits(explainer)) {
		add_columns(report,
			    ranking->query.is_summary ? "event " SPAN_COLUMNS : SUBJECT_COLUMNS);
		add_columns(report, nested ? ACTIVITY_COLUMNS : CHAIN_COLUMNS);
	}
	return report;
}

void print_records(struct ks_explainer *explainer, const char *path, struct record_output *output)
{
	const struct ks_ranking *ranking = &explainer->ranking;
	bool nested = report_format() == REPORT_JSONL;
	struct report *report;

	if (output->report && output->has_only_waits != has_only_waits(explainer)) {
		if (!nested)
			cli_die("%s: CSV cannot mix waits with other intervals; use --format jsonl, or choose one kind as with --waits",
				path);
		g_clear_pointer(&output->report, report_end);
	}
	if (!output->report)
		output->report = create_report(explainer);
	output->has_only_waits = has_only_waits(explainer);
	report = output->report;
	if (output->names_files)
		report_set_constant_column(report, "file", path);
	for (unsigned int i = 0; i < ranking->explanations->len; i++)
		if (nested)
			report_explanation_object(report, explainer,
						  ranking->explanations->pdata[i]);
		else
			report_explanation_rows(report, explainer, ranking->explanations->pdata[i]);
	for (unsigned int i = 0; i < ranking->totals->len; i++)
		report_total(report, explainer, ranking->totals->pdata[i]);
}
