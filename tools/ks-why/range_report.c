/* The text report of sleeps, runs, spans and ranges. */
#include <inttypes.h>

#include "cli/output.h"
#include "comparison.h"

enum {
	MAX_LISTED_WAKERS = 4,
	MAX_STACK_FRAMES = 8,
	MIN_SLEEP_DIVISOR = 100, /* a sleep below this fraction of the whole is not described */
};

static void print_cpu(const struct ks_share *share)
{
	if (share->has_several_cpus || share->cpu == KS_NO_CPU)
		cli_printf("a CPU");
	else
		cli_printf("CPU %d", share->cpu);
}

/* What the last waker, or else the explained task, did. */
static void print_predicate(const struct ks_share *share)
{
	const struct ks_cause *cause = share->cause;

	switch (cause->kind) {
	case KS_CAUSE_RUNNING:
		cli_printf(" ran");
		return;
	case KS_CAUSE_TASK:
		cli_printf(" waited for ");
		print_cpu(share);
		cli_printf(" behind ");
		break;
	case KS_CAUSE_IDLE:
		cli_printf(" waited for ");
		print_cpu(share);
		if (ks_cause_get_idle_state(cause) >= 0)
			cli_printf(", which was slow to leave idle state %" PRId64,
				   ks_cause_get_idle_state(cause));
		else
			cli_printf(", which was idle");
		return;
	case KS_CAUSE_HOST_TASK:
		cli_printf(" was delayed on the host by ");
		break;
	case KS_CAUSE_HYPERVISOR:
		cli_printf(" was out of guest mode: ");
		break;
	case KS_CAUSE_THROTTLED:
		cli_printf(" was throttled by its ");
		break;
	case KS_CAUSE_SLEEP:
		cli_printf(" slept until ");
		break;
	case KS_CAUSE_UNKNOWN:
		cli_printf(", unknown: ");
		break;
	default:
		cli_printf(" was delayed by %s ", ks_cause_get_kind_name(cause->kind));
	}
	if (ks_cause_is_task(cause))
		print_task(cause->name, cause->pid, cause->prio);
	else
		print_name(cause->name);
}

/* The wakers between the explained task and the last one. */
static void print_intermediate_wakers(const struct ks_waker_chain *chain)
{
	g_autoptr(GPtrArray) wakers = ks_waker_chain_list_tasks(chain);

	for (unsigned int i = 0; i + 1 < wakers->len; i++) {
		if (i == MAX_LISTED_WAKERS) {
			cli_printf(" and %u more", wakers->len - 1 - i);
			break;
		}
		cli_printf("%s", i ? ", " : "; via ");
		print_name(((const struct ks_cause *)wakers->pdata[i])->name);
	}
}

static void print_cause(const struct ks_tracked_task *task, const struct ks_share *share)
{
	const struct ks_cause *waker = share->chain ? share->chain->task : NULL;

	if (waker && waker->machine != task->machine) {
		cli_printf("it waited for ");
		print_task(waker->name, waker->pid, KS_NO_PRIO);
		cli_printf(" on the host: ");
		print_name(share->cause->name);
		cli_printf("%s", ks_cause_is_task(share->cause) ? " ran" : "");
	} else if (!task->pid) {
		cli_printf("%s ", ks_cause_get_kind_name(share->cause->kind));
		print_name(share->cause->name);
	} else {
		if (share->cause->kind == KS_CAUSE_RUNNING && share->chain)
			print_task(share->cause->name, share->cause->pid, KS_NO_PRIO);
		else
			print_name(waker ? waker->name : share->chain ? "a waker" : task->comm);
		print_predicate(share);
		if (share->cause->kind == KS_CAUSE_RUNNING && !share->chain &&
		    strcmp(share->cause->name, task->comm) != 0) {
			cli_printf(" under the name ");
			print_name(share->cause->name);
		}
	}
	print_intermediate_wakers(share->chain);
	if (share->count > 1)
		cli_printf(" [%" PRIu64 " times, max %s]", share->count,
			   format_duration(share->max_duration).text);
}

static void print_stack(const char *const *stack, const char *function)
{
	const char *const *frame = stack;

	while (*frame && *frame != function)
		frame++;
	if (!*frame)
		frame = stack;
	cli_printf(INDENT "Stack: ");
	for (size_t i = 0; frame[i] && i <= MAX_STACK_FRAMES; i++) {
		cli_printf("%s", i ? " < " : "");
		print_name(i < MAX_STACK_FRAMES ? frame[i] : "...");
	}
	cli_printf("\n");
}

static void print_request(const struct ks_block_request *request)
{
	cli_printf(INDENT "Block request ");
	print_name(request->name);
	if (request->issue_ts != KS_NO_VALUE)
		cli_printf(" took %s: issued at %s,",
			   format_duration(ks_get_elapsed(request->issue_ts, request->complete_ts))
				   .text,
			   format_time(request->issue_ts).text);
	cli_printf(" completed at %s.\n", format_time(request->complete_ts).text);
}

static void print_site(const struct ks_sleep_site *site, const char *function)
{
	if (site->is_io_wait)
		cli_printf(" for I/O");
	if (site->syscall || function) {
		cli_printf(" in ");
		print_name(function ?: site->syscall);
	}
	if (site->syscall && function) {
		cli_printf(", called from ");
		print_name(site->syscall);
	}
	if (site->lock) {
		cli_printf(" on lock ");
		print_name(site->lock);
	}
}

static void print_sleep_end(const struct ks_sleep_description *sleep)
{
	const struct ks_cause *end = sleep->ended_by;

	cli_printf("%s", end->kind == KS_CAUSE_UNKNOWN ? "; " : ", until ");
	if (end->kind == KS_CAUSE_TASK)
		print_task(end->name, end->pid, end->prio);
	else
		print_name(end->name);
	if (ks_sleep_has_waker(sleep))
		cli_printf(" woke it");
	if (sleep->timer_lateness)
		cli_printf(", %s after its expiry time",
			   format_duration(sleep->timer_lateness).text);
	cli_printf(".\n");
}

static void print_steal(struct ks_steal steal)
{
	cli_printf(INDENT "Just before that, its vCPU waited %s on the host, behind ",
		   format_duration(steal.duration).text);
	print_task(steal.task->name, steal.task->pid, steal.task->prio);
	cli_printf(".\n");
}

static void print_longest_sleep(struct text_report *report, uint16_t machine,
				const struct ks_task_activity *activity)
{
	const struct ks_sleep_description *sleep = &activity->longest_sleep;
	struct ks_sleep_site site = ks_sleep_context_describe(&report->explainer->history, machine,
							      &sleep->context);
	struct ks_steal steal = ks_sleep_find_steal(&report->explainer->history, machine, sleep);
	const char *function = ks_sleep_site_get_function(&site);

	cli_printf(INDENT "%s %s",
		   sleep->duration < activity->sleeping ? "Its longest sleep was" : "It slept",
		   format_duration(sleep->duration).text);
	if (sleep->state && sleep->state != KS_STATE_SLEEPING)
		cli_printf(" (state %s)", ks_state_name(sleep->state));
	print_site(&site, function);
	print_sleep_end(sleep);
	if (steal.duration > sleep->duration / MIN_SLEEP_DIVISOR)
		print_steal(steal);
	if (site.stack)
		print_stack(site.stack, function);
	if (site.request.name)
		print_request(&site.request);
	g_free(site.stack);
}

static void print_inversion(const struct ks_share *share)
{
	const struct ks_cause *waker = share->chain->task;

	cli_printf(INDENT "Priority inversion: ");
	print_name(share->cause->name);
	cli_printf(" kept ");
	print_name(waker->name);
	cli_printf(", and so ");
	print_name(share->blocked_task->name);
	cli_printf(", from running for %s.\n", format_duration(share->inversion_duration).text);
}

static void print_causes(struct text_report *report, const struct ks_tracked_task *task,
			 const struct ks_task_activity *activity, struct ks_shares shares,
			 int64_t duration)
{
	const struct ks_share *inversion = ks_shares_find_inversion(shares);

	if (activity->sleeping > duration / MIN_SLEEP_DIVISOR)
		print_longest_sleep(report, task->machine, activity);
	if (activity->page_fault_count)
		cli_printf(INDENT "It took %" PRIu64 " page fault%s while it ran.\n",
			   activity->page_fault_count, activity->page_fault_count > 1 ? "s" : "");
	print_shares(report, task, shares, duration,
		     &(struct row_style){ .print_cause = print_cause });
	if (inversion)
		print_inversion(inversion);
}

/* Prints nothing for a sleep or a run, which is one state. */
static void print_states(enum ks_subject subject, const struct ks_task_activity *activity)
{
	const struct {
		const char *name;
		int64_t duration;
	} states[] = { { "on a CPU", activity->running },
		       { "runnable", activity->waiting },
		       { "asleep", activity->sleeping } };
	const char *separator = ": ";

	for (size_t i = 0; subject >= KS_SUBJECT_SPAN && i < G_N_ELEMENTS(states); i++) {
		if (!states[i].duration)
			continue;
		cli_printf("%s%s %s", separator, format_duration(states[i].duration).text,
			   states[i].name);
		separator = ", ";
	}
	cli_printf("\n");
}

/* Up to the duration. */
static void print_heading(struct text_report *report, enum ks_subject subject,
			  const struct ks_tracked_task *task, struct ks_span_name span,
			  const char *label)
{
	if (subject == KS_SUBJECT_SPAN) {
		if (strcmp(span.kind, "user") != 0) {
			print_name(span.kind);
			cli_printf(" ");
		}
		cli_printf("\"");
		print_name(label && *label ? label : span.name);
		cli_printf("\" took ");
	}
	print_subject(report, task);
	cli_printf("%s", subject == KS_SUBJECT_SLEEP ? " slept " :
			 subject == KS_SUBJECT_RUN   ? " ran " :
			 subject == KS_SUBJECT_RANGE ? " over " :
						       " ");
}

void print_range_explanation(struct text_report *report, const struct ks_explanation *explanation)
{
	const struct ks_tracked_interval *interval = &explanation->interval;
	int64_t duration = ks_explanation_get_duration(explanation);

	print_heading(report, explanation->subject, &explanation->task, explanation->span,
		      explanation->label);
	cli_printf("%s%s\n" INDENT "%s to %s", explanation->is_open ? "at least " : "",
		   format_duration(duration).text, format_time(interval->start).text,
		   format_time(interval->end).text);
	if (explanation->subject == KS_SUBJECT_RUN)
		cli_printf(" on CPU %u", interval->cpu);
	print_states(explanation->subject, explanation->activity);
	print_causes(report, &explanation->task, explanation->activity, explanation->causes,
		     duration);
	if (interval->uncertain)
		cli_printf(INDENT
			   "Uncertain: it may have run meanwhile on a CPU that was not traced.\n");
}

void print_range_total(struct text_report *report, const struct ks_task_total *total)
{
	print_heading(report, total->subject, &total->task, total->span, NULL);
	cli_printf("%s", format_duration(total->duration).text);
	if (total->subject != KS_SUBJECT_RANGE || total->count > 1 || total->baseline)
		print_counts(total);
	print_states(total->subject, &total->activity);
	if (total->baseline)
		print_changes(report, total, &(struct row_style){ .print_cause = print_cause });
	else
		print_causes(report, &total->task, &total->activity, total->causes,
			     total->duration);
}
