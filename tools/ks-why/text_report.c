#include <inttypes.h>

#include "cli/output.h"
#include "comparison.h"
#include "notes.h"
#include "sched/cause/throttle.h"
#include "text_report.h"

enum {
	MIN_SHOWN_SLACK_NS = 1000, /* programs that want no slack ask for 1 ns */
	MIN_IDLE_DIFFERENCE_DIVISOR = 20, /* further CPUs must add this fraction of a wait */
	KIND_WIDTH = 12,
	MAX_RT_PRIO = 99,
	NICE_0_PRIO = 120,
};

struct number_text format_time(int64_t ts)
{
	struct number_text number;

	*text_time(number.text, ts, KS_UNIT_NS) = '\0';
	return number;
}

void print_name(const char *name)
{
	g_autofree char *safe = text_escaped(name);

	cli_printf("%s", safe);
}

/* Priorities as chrt and nice take them; the kernel's own numbers run the other way. */
void print_task(const char *comm, int32_t pid, int32_t prio)
{
	print_name(comm);
	if (pid == KS_FOLDED_PID)
		return;
	cli_printf(" (pid %d", pid);
	if (prio > MAX_RT_PRIO && prio != NICE_0_PRIO)
		cli_printf(", nice %d", prio - NICE_0_PRIO);
	else if (prio >= 0 && prio <= MAX_RT_PRIO)
		cli_printf(", RT priority %d", MAX_RT_PRIO - prio);
	else if (prio < 0 && prio != KS_NO_PRIO)
		cli_printf(", deadline");
	else if (prio == NICE_0_PRIO)
		cli_printf(", nice 0");
	cli_printf(")");
}

static void print_source(const struct text_report *report, uint16_t machine)
{
	g_autofree char *file = g_path_get_basename(report->header->machines[machine].source);

	print_name(file);
}

void print_subject(struct text_report *report, const struct ks_tracked_task *task)
{
	print_task(task->comm, task->pid, task->prio);
	if (report->header->n_machines > 1) {
		cli_printf(" in ");
		print_source(report, task->machine);
	}
	report->is_reported[task->machine] = true;
}

static void start_row(int64_t duration, int64_t total_duration)
{
	cli_printf(INDENT "%6.1f%%  %10s  ", 100 * (double)duration / (double)total_duration,
		   format_duration(duration).text);
}

static void print_cpu_cause(const struct ks_tracked_task *, const struct ks_share *share)
{
	const struct ks_cause *cause = share->cause;

	cli_printf("%-*s", KIND_WIDTH, ks_cause_get_kind_name(cause->kind));
	if (ks_cause_is_task(cause))
		print_task(cause->name, cause->pid, cause->prio);
	else if (ks_cause_get_idle_state(cause) >= 0)
		cli_printf("the CPU was slow to leave idle state %" PRId64,
			   ks_cause_get_idle_state(cause));
	else
		print_name(cause->kind == KS_CAUSE_IDLE ? "the CPU was idle, and slow to respond" :
							  cause->name);
}

static void print_wait_cause(const struct ks_tracked_task *task, const struct ks_share *share)
{
	print_cpu_cause(task, share);
	if (ks_throttle_is_lower_priority(share->cause, task->prio))
		cli_printf(", whose priority is lower");
}

static const struct row_style cpu_rows = { print_cpu_cause, KIND_WIDTH };
static const struct row_style wait_rows = { print_wait_cause, KIND_WIDTH };

void print_shares(struct text_report *report, const struct ks_tracked_task *task,
		  struct ks_shares shares, int64_t total_duration, const struct row_style *style)
{
	size_t rows = shares.count > MAX_ROWS ? MAX_ROWS - 1 : shares.count;
	int64_t rest = total_duration;

	for (size_t i = 0; i < rows; i++) {
		const struct ks_cause *cause = shares.items[i].cause;

		start_row(shares.items[i].duration, total_duration);
		style->print_cause(task, &shares.items[i]);
		cli_printf("\n");
		rest = MAX(rest - shares.items[i].duration, 0);
		notes_add_cause(report->notes, report->explainer, task->machine, cause);
	}
	if (rows < shares.count) {
		start_row(rest, total_duration);
		cli_printf("%*s%zu smaller causes\n", style->kind_width, "", shares.count - rows);
	}
}

static void print_waker(const struct ks_explanation *explanation)
{
	const struct ks_cause *interrupt = explanation->wakeup.context.interrupt;

	/* sched_wakeup may be recorded on the task's own CPU, far from its waker. */
	cli_printf("%s", explanation->interval.wait.started_by == KS_SCHED_WAKEUP_NEW ?
				 "created by " :
			 explanation->interval.wait.started_by == KS_SCHED_WAKEUP ?
				 "made runnable under " :
				 "woken by ");
	if (interrupt && *interrupt->name) {
		cli_printf("%s ", ks_cause_get_kind_name(interrupt->kind));
		print_name(interrupt->name);
	} else if (interrupt) {
		cli_printf("%s", interrupt->kind == KS_CAUSE_IRQ ? "an interrupt" : "a softirq");
	} else if (explanation->wakeup.waker.pid == KS_UNKNOWN_PID) {
		cli_printf("an unknown task");
	} else if (explanation->wakeup.waker.pid) {
		print_task(explanation->wakeup.waker.comm, explanation->wakeup.waker.pid,
			   KS_NO_PRIO);
	} else {
		cli_printf("the idle task");
	}
	cli_printf("%s on CPU %u",
		   explanation->wakeup.context.may_be_interrupt ? " or an interrupt" :
		   explanation->wakeup.context.may_be_softirq	? " or a softirq" :
								  "",
		   explanation->wakeup.cpu);
}

static void print_start_and_end(const struct text_report *report,
				const struct ks_explanation *explanation)
{
	const struct ks_tracked_interval *wait = &explanation->interval;

	cli_printf(INDENT "%s  ", format_time(wait->start).text);
	if (wait->wait.kind == KS_WAIT_WAKEUP) {
		print_waker(explanation);
	} else if (wait->wait.kind == KS_WAIT_UNKNOWN) {
		cli_printf("the trace begins, with the task already waiting");
	} else if (explanation->starts_throttled) {
		cli_printf("throttled while runnable");
	} else if (explanation->preemptor.pid) {
		cli_printf("preempted by ");
		print_task(explanation->preemptor.comm, explanation->preemptor.pid, KS_NO_PRIO);
	} else {
		cli_printf("switched out for the idle task while runnable");
	}
	cli_printf("%s\n" INDENT "%s  %s on CPU %u", wait->inferred ? " (inferred)" : "",
		   format_time(wait->end).text,
		   ks_wait_is_open_at_end(wait) ? "the trace ends, with the task still queued" :
						  "ran",
		   wait->cpu);
	/* Where a filter hides the causes, this is all that the trace shows of them. */
	if (explanation->predecessor.pid &&
	    ks_cpu_states_is_filtered(report->explainer->history.cpu_states,
				      explanation->task.machine)) {
		cli_printf(", following ");
		print_task(explanation->predecessor.comm, explanation->predecessor.pid, KS_NO_PRIO);
	}
	if (explanation->path.migration_count)
		cli_printf(", after %u migration%s", explanation->path.migration_count,
			   explanation->path.migration_count > 1 ? "s" : "");
	cli_printf("\n");
}

static void print_guest(const struct text_report *report, const struct ks_explanation *explanation)
{
	const struct ks_vcpu_thread *vcpu = explanation->vcpu;

	cli_printf(INDENT "This thread is vCPU %u of %s", vcpu->cpu,
		   *vcpu->guest_name ? "guest \"" : "the guest");
	print_name(vcpu->guest_name);
	cli_printf("%s", *vcpu->guest_name ? "\"" : "");
	if (vcpu->guest == KS_NO_MACHINE) {
		cli_printf("; merge its trace to see who was held up.\n");
		return;
	}
	cli_printf(" in ");
	print_source(report, (uint16_t)vcpu->guest);
	cli_printf(".\n");
	if (explanation->guest_task.pid) {
		cli_printf(INDENT "There, ");
		print_task(explanation->guest_task.comm, explanation->guest_task.pid,
			   explanation->guest_task.prio);
		cli_printf(" seemed to be running all that time.\n");
	}
	for (size_t i = 0; i < explanation->guest_wakeup_count; i++) {
		const struct ks_guest_wakeup *woken = &explanation->guest_wakeups[i];

		cli_printf(INDENT "There, ");
		print_task(woken->task.comm, woken->task.pid, woken->task.prio);
		cli_printf(" was woken %s after the vCPU came back.\n",
			   format_duration(woken->ts - explanation->interval.end).text);
	}
}

/* Another CPU would have helped only if tasks kept this one busy. */
static void print_other_cpu_idle(const struct ks_explanation *explanation)
{
	struct ks_other_cpu_idle idle = explanation->other_cpu_idle;
	int64_t duration = ks_explanation_get_duration(explanation);
	int64_t task_time = 0;

	for (size_t i = 0; i < explanation->causes.count; i++)
		if (explanation->causes.items[i].cause->kind == KS_CAUSE_TASK)
			task_time += explanation->causes.items[i].duration;
	if (MIN(task_time, idle.duration) <= duration / 2)
		return;
	cli_printf(INDENT "CPU %u was idle for %.1f%% of this wait", idle.cpu,
		   100 * (double)idle.max_duration / (double)duration);
	if (idle.duration - idle.max_duration > duration / MIN_IDLE_DIFFERENCE_DIVISOR)
		cli_printf("; some CPU was for %.1f%%",
			   100 * (double)idle.duration / (double)duration);
	cli_printf(".\n");
}

static void print_wait(struct text_report *report, const struct ks_explanation *explanation)
{
	struct ks_tracked_task task = explanation->task;
	const struct ks_timer_expiry *timer = &explanation->wakeup.context.timer;

	print_subject(report, &explanation->task);
	cli_printf(" waited %s%s\n",
		   explanation->interval.type == KS_EVENT_OPEN_WAIT ? "at least " : "",
		   format_duration(ks_explanation_get_duration(explanation)).text);
	print_start_and_end(report, explanation);
	task.prio = explanation->path.prio;
	print_shares(report, &task, explanation->causes, ks_explanation_get_duration(explanation),
		     &wait_rows);
	print_other_cpu_idle(explanation);
	if (timer->lateness) {
		cli_printf(INDENT "Before that, the timer that woke it fired %s late on CPU %u:\n",
			   format_duration(timer->lateness).text, explanation->wakeup.cpu);
		print_shares(report, &task, explanation->timer_causes, timer->lateness, &cpu_rows);
	}
	if (timer->slack >= MIN_SHOWN_SLACK_NS)
		cli_printf(
			INDENT
			"The timer that woke it had %s of slack, a delay that is not counted as late.\n",
			format_duration(timer->slack).text);
	if (explanation->vcpu)
		print_guest(report, explanation);
	if (explanation->interval.starts_late)
		cli_printf(
			INDENT
			"Uncertain: it began earlier, at a sched_waking that the trace lacks.\n");
	else if (explanation->interval.uncertain)
		cli_printf(INDENT
			   "Uncertain: it may have run meanwhile on a CPU that was not traced.\n");
}

static void print_count_list(const struct ks_task_total *total)
{
	cli_printf("%" PRIu64 " %s%s", total->count, ks_subject_get_name(total->subject),
		   total->count != 1 ? "s" : "");
	if (total->open_count)
		cli_printf(", %" PRIu64 " still open", total->open_count);
	if (total->uncertain_count)
		cli_printf(", %" PRIu64 " uncertain", total->uncertain_count);
}

void print_counts(const struct ks_task_total *total)
{
	cli_printf(" in ");
	print_count_list(total);
	if (total->baseline && total->baseline->count) {
		cli_printf(" (before: ");
		print_count_list(total->baseline);
		cli_printf(")");
	}
}

static void print_wait_total(struct text_report *report, const struct ks_task_total *total)
{
	print_subject(report, &total->task);
	cli_printf(" waited %s", format_duration(total->duration).text);
	print_counts(total);
	cli_printf("\n");
	if (total->baseline)
		print_changes(report, total, &cpu_rows);
	else
		print_shares(report, &total->task, total->causes, total->duration, &cpu_rows);
}

static void print_rank(unsigned int index)
{
	cli_printf("%s%u. ", index ? "\n" : "", index + 1);
}

void print_text_report(struct ks_explainer *explainer, const char *path, GPtrArray *notes)
{
	const struct ks_ranking *ranking = &explainer->ranking;
	g_autofree char *operand = quote_operand(path);
	bool *is_reported = g_new0(bool, ranking->header->n_machines);
	struct text_report report = { explainer, ranking->header, operand, notes, is_reported };

	notes_add_timer(notes, ranking);
	for (unsigned int i = 0; i < ranking->explanations->len; i++) {
		const struct ks_explanation *explanation = ranking->explanations->pdata[i];

		print_rank(i);
		if (explanation->subject == KS_SUBJECT_WAIT)
			print_wait(&report, explanation);
		else
			print_range_explanation(&report, explanation);
		print_plot_command(&report, explanation);
	}
	for (unsigned int i = 0; i < ranking->totals->len; i++) {
		const struct ks_task_total *total = ranking->totals->pdata[i];

		print_rank(i);
		if (total->subject == KS_SUBJECT_WAIT)
			print_wait_total(&report, total);
		else
			print_range_total(&report, total);
	}
	for (uint16_t m = 0; m < ranking->header->n_machines; m++)
		if (is_reported[m])
			notes_add_machine(notes, explainer, m);
	g_free(is_reported);
	if (ranking->has_baseline)
		add_pair_count_note(notes, ranking);
	if (!operand && ranking->explanations->len)
		g_ptr_array_add(
			notes,
			g_strdup(
				"To run a ks-plot command, give it the same stream on standard input."));
	if (notes->len && (ranking->explanations->len || ranking->totals->len))
		cli_printf("\n");
	for (unsigned int i = 0; i < notes->len; i++)
		cli_printf("%s\n", (const char *)notes->pdata[i]);
}
