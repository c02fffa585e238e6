#include <inttypes.h>

#include "cli/text.h"
#include "json_values.h"
#include "notes.h"

static void put_string(GString *json, const char *text)
{
	g_autofree char *quoted = g_malloc(TEXT_MAX_SIZE(strlen(text)));

	*text_json(quoted, text, strlen(text)) = '\0';
	g_string_append_printf(json, "%s,", quoted);
}

static void put_text(GString *json, const char *key, const char *text)
{
	g_string_append_printf(json, "\"%s\":", key);
	put_string(json, text);
}

static void put_number(GString *json, const char *key, int64_t value)
{
	g_string_append_printf(json, "\"%s\":%" PRId64 ",", key, value);
}

/* Every value is followed by a comma, which closing its object or array removes. */
static void put_close(GString *json, char bracket)
{
	if (json->str[json->len - 1] == ',')
		g_string_truncate(json, json->len - 1);
	g_string_append_printf(json, "%c,", bracket);
}

bool has_pid(const struct ks_cause *cause)
{
	return cause->pid != KS_FOLDED_PID &&
	       (ks_cause_is_task(cause) || cause->kind == KS_CAUSE_IDLE ||
		cause->kind == KS_CAUSE_RUNNING);
}

static void put_pid_and_name(GString *json, const struct ks_cause *cause)
{
	if (has_pid(cause))
		put_number(json, "pid", cause->pid);
	else
		g_string_append(json, "\"pid\":null,");
	put_text(json, "comm", cause->name);
}

static void put_task_object(GString *json, const struct ks_cause *task)
{
	g_string_append_c(json, '{');
	put_pid_and_name(json, task);
	put_close(json, '}');
}

bool has_prio(const struct ks_cause *cause)
{
	return ks_cause_is_task(cause) && cause->prio != KS_NO_PRIO;
}

static void put_waker_chain(GString *json, const struct ks_waker_chain *chain)
{
	g_autoptr(GPtrArray) wakers = NULL;

	g_string_append(json, "\"waker_chain\":");
	if (!chain || chain == &ks_waker_chain_omitted) {
		g_string_append(json, chain ? "null," : "[],");
		return;
	}
	wakers = ks_waker_chain_list_tasks(chain);
	g_string_append_c(json, '[');
	for (unsigned int i = 0; i < wakers->len; i++)
		put_task_object(json, wakers->pdata[i]);
	put_close(json, ']');
}

void put_shares(GString *json, const struct ks_explainer *explainer, uint16_t machine,
		struct ks_shares shares)
{
	g_string_append_c(json, '[');
	for (size_t i = 0; i < shares.count; i++) {
		const struct ks_cause *cause = shares.items[i].cause;
		g_autofree char *advice = shares.items[i].duration ?
						  format_record_options(explainer, machine, cause) :
						  NULL;

		g_string_append_c(json, '{');
		put_text(json, "kind", ks_cause_get_kind_name(cause->kind));
		put_pid_and_name(json, cause);
		put_number(json, "duration", shares.items[i].duration);
		if (explainer->ranking.has_baseline)
			put_number(json, "baseline", shares.items[i].baseline);
		if (has_prio(cause))
			put_number(json, "prio", cause->prio);
		if (ks_cause_get_idle_state(cause) >= 0)
			put_number(json, "idle_state", ks_cause_get_idle_state(cause));
		if (advice)
			put_text(json, "record", advice);
		put_waker_chain(json, shares.items[i].chain);
		put_number(json, "count", (int64_t)shares.items[i].count);
		put_number(json, "max", shares.items[i].max_duration);
		put_close(json, '}');
	}
	put_close(json, ']');
}

static void put_task(GString *json, const struct ks_tracked_task *task)
{
	put_number(json, "pid", task->pid);
	put_text(json, "comm", task->comm);
}

void put_waker(GString *json, const struct ks_explanation *explanation)
{
	const struct ks_cause *interrupt = explanation->wakeup.context.interrupt;

	if (explanation->subject != KS_SUBJECT_WAIT ||
	    explanation->interval.wait.kind != KS_WAIT_WAKEUP)
		return;
	g_string_append_c(json, '{');
	put_task(json, &explanation->wakeup.waker);
	put_number(json, "cpu", explanation->wakeup.cpu);
	if (interrupt)
		put_text(json, ks_cause_get_kind_name(interrupt->kind), interrupt->name);
	if (explanation->wakeup.context.may_be_softirq)
		g_string_append(json, "\"maybe_softirq\":true,");
	if (explanation->wakeup.context.may_be_interrupt)
		g_string_append(json, "\"maybe_interrupt\":true,");
	put_close(json, '}');
}

void put_timer(GString *json, const struct ks_explainer *explainer,
	       const struct ks_explanation *explanation)
{
	const struct ks_timer_expiry *timer = &explanation->wakeup.context.timer;

	if (!timer->lateness && !timer->slack)
		return;
	g_string_append_c(json, '{');
	put_number(json, "due", timer->due);
	put_number(json, "late", timer->lateness);
	put_number(json, "slack", timer->slack);
	put_number(json, "cpu", explanation->wakeup.cpu);
	g_string_append(json, "\"causes\":");
	put_shares(json, explainer, explanation->task.machine, explanation->timer_causes);
	put_close(json, '}');
}

void put_guest(GString *json, const struct ks_history *history,
	       const struct ks_explanation *explanation)
{
	if (!explanation->vcpu)
		return;
	g_string_append_c(json, '{');
	put_text(json, "name", explanation->vcpu->guest_name);
	put_number(json, "vcpu", explanation->vcpu->cpu);
	if (explanation->vcpu->guest != KS_NO_MACHINE)
		put_number(json, "stream",
			   history->machines[explanation->vcpu->guest].first_stream);
	if (explanation->guest_task.pid) {
		g_string_append(json, "\"running\":{");
		put_task(json, &explanation->guest_task);
		put_close(json, '}');
	}
	g_string_append(json, "\"woken\":[");
	for (size_t i = 0; i < explanation->guest_wakeup_count; i++) {
		g_string_append_c(json, '{');
		put_task(json, &explanation->guest_wakeups[i].task);
		put_number(json, "ts", explanation->guest_wakeups[i].ts);
		put_close(json, '}');
	}
	put_close(json, ']');
	put_close(json, '}');
}

static void put_request(GString *json, const struct ks_block_request *request)
{
	g_string_append(json, "\"block_request\":{");
	put_text(json, "name", request->name);
	if (request->issue_ts != KS_NO_VALUE)
		put_number(json, "issue", request->issue_ts);
	put_number(json, "complete", request->complete_ts);
	put_close(json, '}');
}

void put_stack(GString *json, const char *const *stack)
{
	g_string_append_c(json, '[');
	for (; *stack; stack++)
		put_string(json, *stack);
	put_close(json, ']');
}

void put_sleep_waker(GString *json, const struct ks_sleep_description *sleep)
{
	g_string_append_c(json, '{');
	put_pid_and_name(json, sleep->ended_by);
	put_number(json, "cpu", sleep->waker_cpu);
	put_close(json, '}');
}

/* Only the keys that the trace shows. */
void put_sleep(GString *json, const struct ks_sleep_description *sleep,
	       const struct ks_sleep_site *site, struct ks_steal steal)
{
	g_string_append_c(json, '{');
	put_number(json, "start", sleep->start);
	put_number(json, "ts", sleep->end);
	if (sleep->state)
		put_text(json, "state", ks_state_name(sleep->state));
	if (ks_sleep_has_waker(sleep)) {
		g_string_append(json, "\"waker\":");
		put_sleep_waker(json, sleep);
	}
	if (sleep->timer_lateness)
		put_number(json, "timer_lateness", sleep->timer_lateness);
	if (steal.task) {
		put_number(json, "steal", steal.duration);
		g_string_append(json, "\"host_task\":");
		put_task_object(json, steal.task);
	}
	if (site->syscall)
		put_text(json, "syscall", site->syscall);
	if (site->lock)
		put_text(json, "lock", site->lock);
	if (site->request.name)
		put_request(json, &site->request);
	if (site->blocked_function) {
		put_text(json, "blocked_reason", site->blocked_function);
		g_string_append_printf(json, "\"io_wait\":%s,",
				       site->is_io_wait ? "true" : "false");
	}
	if (site->stack) {
		g_string_append(json, "\"stack\":");
		put_stack(json, site->stack);
	}
	put_close(json, '}');
}

void put_inversion(GString *json, const struct ks_share *share)
{
	g_string_append_c(json, '{');
	put_number(json, "duration", share->inversion_duration);
	g_string_append(json, "\"blocked\":");
	put_task_object(json, share->blocked_task);
	g_string_append(json, "\"waker\":");
	put_task_object(json, share->chain->task);
	g_string_append(json, "\"preemptor\":");
	put_task_object(json, share->cause);
	put_close(json, '}');
}
