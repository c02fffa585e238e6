#include <inttypes.h>

#include "cli/text.h"

#include "labels.h"

enum { MAX_NAME_COLUMNS = 48 };

const char *const box_kind_names[KS_BOX_KIND_COUNT] = {
	[KS_BOX_WAKEUP] = "wake-up wait",
	[KS_BOX_PREEMPT] = "preemption wait",
	[KS_BOX_OPEN] = "open wait",
	[KS_BOX_DISCARDED] = "discarded wait",
	[KS_BOX_THROTTLED] = "throttled",
	[KS_BOX_LATE_TIMER] = "late timer",
	[KS_BOX_BLOCKED] = "blocked on a task",
	[KS_BOX_SLEEP] = "sleep",
	[KS_BOX_INTERRUPT] = "interrupt",
	[KS_BOX_HYPERVISOR] = "hypervisor",
	[KS_BOX_IDLE] = "idle CPU",
	[KS_BOX_SPAN] = "span",
	[KS_BOX_FREQUENCY] = "frequency",
	[KS_BOX_OTHER] = "other interval",
	[KS_BOX_UNKNOWN] = "unknown task",
};

static void add_duration(GString *text, const struct plot *plot, int64_t duration)
{
	char number[TEXT_NUMBER_SIZE];

	g_string_append_len(text, number, text_duration(number, duration, plot->unit) - number);
}

static void add_time_range(GString *text, const struct plot *plot, int64_t start, int64_t end)
{
	char number[TEXT_NUMBER_SIZE];

	g_string_append_len(text, number, text_time(number, start, plot->unit) - number);
	g_string_append(text, " to ");
	g_string_append_len(text, number, text_time(number, end, plot->unit) - number);
	g_string_append_printf(text, " %s",
			       plot->unit == KS_UNIT_NS ? "s" : ks_unit_names[plot->unit]);
}

/* Escapes name. If it exceeds columns, it is truncated and ends in the one-column mark. */
static char *format_name(const char *name, size_t columns, const char *mark)
{
	g_autofree char *escaped = text_escaped(name);
	char *end = escaped;

	if (text_columns(escaped) <= columns)
		return g_steal_pointer(&escaped);
	for (size_t used = 1;; end = g_utf8_next_char(end)) {
		char character[8] = {};

		g_unichar_to_utf8(g_utf8_get_char(end), character);
		used += text_columns(character);
		if (used > columns || !*end)
			break;
	}
	*end = '\0';
	return g_strconcat(escaped, mark, NULL);
}

static void add_name(GString *text, const char *name)
{
	g_autofree char *escaped = format_name(name, MAX_NAME_COLUMNS, "~");

	g_string_append(text, escaped);
}

static void add_named_task(GString *text, const char *comm, const struct ks_timeline_lane *task,
			   bool with_pid)
{
	add_name(text, comm);
	if (with_pid)
		g_string_append_printf(text, " (%d)", task->id);
}

static void add_task(GString *text, const struct ks_box_interval *interval)
{
	add_named_task(text, interval->comm, interval->task, true);
}

/* "irq local_timer". */
static void add_interrupt(GString *text, const struct ks_cause *cause)
{
	g_string_append_printf(text, "%s%s", ks_cause_get_kind_name(cause->kind),
			       *cause->name ? " " : "");
	add_name(text, cause->name);
}

static enum ks_cause_kind get_cause_kind(const struct ks_box_interval *interval)
{
	return interval->cause ? interval->cause->kind : KS_CAUSE_TASK;
}

/* What delayed a task, to follow a verb: "behind hog", "in irq local_timer". */
static void add_cause(GString *text, const struct ks_box_interval *interval, bool with_pid)
{
	enum ks_cause_kind kind = get_cause_kind(interval);

	switch (kind) {
	case KS_CAUSE_TASK:
	case KS_CAUSE_HOST_TASK:
		g_string_append(text, "behind ");
		add_named_task(text, interval->name, interval->cause_task, with_pid);
		g_string_append(text, kind == KS_CAUSE_HOST_TASK ? " on the host" : "");
		break;
	case KS_CAUSE_IRQ:
	case KS_CAUSE_SOFTIRQ:
		g_string_append(text, "behind ");
		add_interrupt(text, interval->cause);
		break;
	case KS_CAUSE_IDLE:
		g_string_append(text, "on an idle CPU");
		break;
	case KS_CAUSE_UNKNOWN:
		g_string_append(text, "for an unknown cause");
		break;
	default:
		g_string_append(text, kind == KS_CAUSE_THROTTLED ? "throttled by the " :
								   "in the hypervisor: ");
		add_name(text, interval->cause->name);
	}
}

/* What a waker did, to follow its name: "ran", "waited behind hog". */
static void add_waker_activity(GString *text, const struct ks_box_interval *interval, bool with_pid)
{
	enum ks_cause_kind kind = get_cause_kind(interval);

	if (kind == KS_CAUSE_RUNNING) {
		g_string_append(text, " ran");
	} else if (kind == KS_CAUSE_SLEEP) {
		g_string_append(text, " slept: ");
		add_name(text, interval->cause->name);
	} else {
		g_string_append(text, kind == KS_CAUSE_THROTTLED ? " was " : " waited ");
		add_cause(text, interval, with_pid);
	}
}

/* A box in the sublane of causes of explained_task. */
static void add_delay(GString *text, const struct ks_timeline_lane *explained_task,
		      const struct ks_box_interval *interval, bool with_pid)
{
	if (interval->task == explained_task && get_cause_kind(interval) != KS_CAUSE_RUNNING &&
	    get_cause_kind(interval) != KS_CAUSE_SLEEP) {
		add_cause(text, interval, with_pid);
	} else {
		add_named_task(text, interval->comm, interval->task, with_pid);
		add_waker_activity(text, interval, with_pid);
	}
}

char *label_format_task(const struct ks_timeline_lane *task, size_t columns, const char *mark)
{
	g_autofree char *pid = g_strdup_printf(" %d", task->id);
	g_autofree char *name = format_name(task->comm, columns - strlen(pid), mark);

	return g_strconcat(name, pid, NULL);
}

char *label_format_lane(const struct ks_timeline_lane *lane, size_t columns, const char *mark)
{
	if (lane->row)
		return g_strdup_printf("level %u", lane->row + 1);
	if (lane->group == KS_GROUP_USER_SPANS)
		return g_strdup("spans");
	if (lane->title)
		return format_name(lane->title, columns, mark);
	return lane->is_task ? label_format_task(lane, columns, mark) :
			       g_strdup_printf("CPU %d", lane->id);
}

static void add_streams(GString *text, const struct ks_header *header, uint16_t machine)
{
	size_t first = header->n_streams;
	size_t last = 0;

	for (size_t s = 0; s < header->n_streams; s++)
		if (header->streams[s].machine == machine) {
			first = MIN(first, s);
			last = s;
		}
	if (first == last)
		g_string_append_printf(text, ", stream %zu", first);
	else
		g_string_append_printf(text, ", streams %zu-%zu", first, last);
}

char *label_format_machine(const struct plot *plot, uint16_t machine)
{
	const struct ks_machine *recording = &plot->timeline->header->machines[machine];
	g_autofree char *file = g_path_get_basename(*recording->source ? recording->source :
									 "trace");
	g_autoptr(GString) text = g_string_new(file);

	if (recording->host_id)
		g_string_append(text, ", guest");
	else if (recording->n_guests)
		g_string_append(text, ", host");
	if (plot->timeline->header->n_machines > 1)
		add_streams(text, plot->timeline->header, machine);
	if (!plot->timeline->has_runs[machine])
		g_string_append(text,
				" (no runs known: each bin shows the task of its last event)");
	return text_escaped(text->str);
}

static void add_subject(GString *text, const struct plot *plot)
{
	const struct ks_box_interval *subject = &plot->timeline->subject;

	if (subject->kind == KS_BOX_SPAN) {
		g_string_append(text, "\"");
		add_name(text, subject->name);
		g_string_append(text, "\" took ");
	}
	g_string_append(text, subject->kind == KS_BOX_LATE_TIMER ? "The timer of " : "");
	add_task(text, subject);
	switch (subject->kind) {
	case KS_BOX_SPAN:
		g_string_append(text, " ");
		break;
	case KS_BOX_LATE_TIMER:
		g_string_append(text, " was late by ");
		break;
	case KS_BOX_BLOCKED:
		g_string_append(text, " was blocked on ");
		add_named_task(text, subject->name, subject->waker, true);
		g_string_append(text, " for ");
		break;
	case KS_BOX_SLEEP:
		g_string_append(text, " slept ");
		break;
	case KS_BOX_RUN:
		g_string_append_printf(text, " had CPU %u for ", subject->cpu);
		break;
	default:
		g_string_append(text, subject->kind == KS_BOX_OPEN && !subject->is_initial ?
					      " was still waiting after " :
					      " waited ");
	}
	g_string_append(text, subject->is_initial ? "at least " : "");
	add_duration(text, plot, ks_box_interval_get_duration(subject));
}

static void add_main_cause(GString *text, const struct ks_timeline *timeline)
{
	const struct ks_box_interval *cause = &timeline->main_cause;
	enum ks_cause_kind kind = get_cause_kind(cause);

	if (cause->task != timeline->subject.task || kind == KS_CAUSE_RUNNING ||
	    kind == KS_CAUSE_SLEEP) {
		/* The subject has named a direct waker's pid. */
		g_string_append(text, " while ");
		add_named_task(text, cause->comm, cause->task,
			       timeline->subject.kind != KS_BOX_BLOCKED ||
				       cause->task != timeline->subject.waker);
		add_waker_activity(text, cause, true);
	} else if (!cause->cause || cause->kind == KS_BOX_RUN || cause->kind == KS_BOX_INTERRUPT) {
		g_string_append(text, " while ");
		if (!cause->cause || cause->kind == KS_BOX_RUN)
			add_named_task(text, cause->name, cause->cause_task, true);
		else
			add_interrupt(text, cause->cause);
		if (kind == KS_CAUSE_HOST_TASK)
			g_string_append(text, " ran on the host");
		else
			g_string_append_printf(text, " ran on CPU %u", cause->cpu);
	} else {
		g_string_append(text, ", ");
		add_cause(text, cause, true);
	}
}

char *label_format_headline(const struct plot *plot)
{
	const struct ks_timeline *timeline = plot->timeline;
	const struct ks_box_interval *subject = &timeline->subject;
	GString *text;

	if (!subject->task)
		return g_strdup(timeline->lane_count ? "Tasks on each CPU" : "No events");
	text = g_string_new(timeline->blocked_task ? "Priority inversion: " : "");
	add_subject(text, plot);
	if (timeline->main_cause.task && timeline->main_cause.kind != KS_BOX_UNKNOWN &&
	    timeline->main_cause.kind != KS_BOX_IDLE) {
		add_main_cause(text, timeline);
	} else if (subject->kind == KS_BOX_SLEEP && subject->cause) {
		g_string_append(text, " until ");
		add_interrupt(text, subject->cause);
	} else if (subject->kind == KS_BOX_WAKEUP || subject->kind == KS_BOX_PREEMPT ||
		   (subject->kind == KS_BOX_OPEN && subject->is_initial)) {
		g_string_append_printf(text, " to run on CPU %u", subject->cpu);
	}
	return g_string_free(text, FALSE);
}

static void add_priority(GString *text, const char *prefix, const struct ks_cause *task)
{
	constexpr int32_t MAX_RT_PRIO = 100;
	constexpr int32_t DEFAULT_PRIO = 120;

	g_string_append(text, prefix);
	add_name(text, task->name);
	if (task->prio < 0)
		g_string_append(text, task->prio == KS_NO_PRIO ? " unknown" : " deadline");
	else if (task->prio < MAX_RT_PRIO)
		g_string_append_printf(text, " RT %d", MAX_RT_PRIO - 1 - task->prio);
	else
		g_string_append_printf(text, " nice %d", task->prio - DEFAULT_PRIO);
}

char *label_format_subtitle(const struct plot *plot)
{
	GString *text = g_string_new(NULL);

	add_duration(text, plot, plot->bins->max - plot->bins->min);
	g_string_append(text, ", from ");
	add_time_range(text, plot, plot->bins->min, plot->bins->max);
	if (plot->timeline->blocked_task) {
		add_priority(text, "; priorities: ", plot->timeline->blocked_task);
		add_priority(text, ", ", plot->timeline->main_cause.cause);
		add_priority(text, ", ", plot->timeline->blocking_task);
	}
	if (plot->open_count || plot->discarded_count || plot->uncertain_count)
		g_string_append_printf(text,
				       "; these tasks' waits: %" PRId64 " open, %" PRId64
				       " discarded, %" PRId64 " uncertain",
				       plot->open_count, plot->discarded_count,
				       plot->uncertain_count);
	return g_string_free(text, FALSE);
}

char *label_format_duration(const struct plot *plot, const struct ks_box_interval *interval)
{
	GString *text = g_string_new(interval->kind == KS_BOX_DISCARDED ? "at most " :
				     interval->is_lower_bound		? "at least " :
									  "");

	add_duration(text, plot, ks_box_interval_get_duration(interval));
	return g_string_free(text, FALSE);
}

char *label_format_frequency(int64_t kilohertz)
{
	return g_strdup_printf("%.7g MHz", (double)kilohertz / 1000);
}

/* Of a span, an interrupt or another interval that has a name; else the name of its kind. */
static void add_interval_name(GString *text, const struct ks_timeline_lane *lane,
			      const struct ks_box_interval *interval)
{
	g_autofree char *frequency = nullptr;

	switch (interval->kind) {
	case KS_BOX_FREQUENCY:
		frequency = label_format_frequency(interval->frequency);
		g_string_append(text, frequency);
		break;
	case KS_BOX_SPAN:
	case KS_BOX_OTHER:
		/* The kernel records only the index of an idle state. */
		g_string_append(text, strcmp(lane->title, "idle") ? "" : "state ");
		add_name(text, interval->name);
		break;
	case KS_BOX_INTERRUPT:
		add_interrupt(text, interval->cause);
		break;
	case KS_BOX_BLOCKED:
		g_string_append(text, "blocked on ");
		add_name(text, interval->name);
		break;
	default:
		g_string_append(text, box_kind_names[interval->kind] ?: "run");
	}
}

/* Adds the labels of a box, from the most detailed one, separated by newlines. */
static void add_box_labels(GString *text, const struct plot *plot,
			   const struct ks_timeline_lane *lane,
			   const struct ks_box_interval *interval, bool is_brief)
{
	g_autofree char *duration = label_format_duration(plot, interval);
	g_autoptr(GString) name = g_string_new(nullptr);
	bool is_wait = interval->kind <= KS_BOX_THROTTLED;

	if (lane->group == KS_GROUP_CAUSES) {
		add_delay(text, lane->owner, interval, false);
		g_string_append(text, "\n");
		add_name(text, interval->kind == KS_BOX_RUN || interval->kind == KS_BOX_INTERRUPT ?
				       interval->name :
				       box_kind_names[interval->kind]);
		return;
	}
	if (!box_kind_names[interval->kind]) {
		add_name(name, interval->comm);
		if (is_brief)
			g_string_append(text, lane->is_task ? "" : name->str);
		else if (lane->is_task)
			g_string_append_printf(text, "running on CPU %u\nCPU %u", interval->cpu,
					       interval->cpu);
		else
			g_string_append_printf(text, "%s %d\n%s", name->str, interval->task->id,
					       name->str);
		return;
	}
	if (is_wait && interval->kind != KS_BOX_THROTTLED && interval->cause) {
		g_string_append(name, "ready ");
		add_cause(name, interval, false);
	} else {
		add_interval_name(name, lane, interval);
	}
	if (interval->kind == KS_BOX_FREQUENCY)
		g_string_append(text, name->str);
	else if (is_brief && is_wait && !interval->cause)
		g_string_append(text, duration);
	else
		g_string_append_printf(text, "%s, %s\n%s\n%s", name->str, duration,
				       is_wait && !interval->cause ? "" : name->str,
				       lane->is_task && !lane->title ? duration : "");
	if (interval->kind == KS_BOX_INTERRUPT)
		add_name(text, interval->cause->name);
}

char *label_format_box(const struct plot *plot, const struct ks_timeline_lane *lane,
		       const struct ks_box_interval *interval, size_t max_columns, bool is_brief)
{
	g_autoptr(GString) text = g_string_new(nullptr);
	g_auto(GStrv) labels = nullptr;

	add_box_labels(text, plot, lane, interval, is_brief);
	/* A newline in a name is escaped. */
	labels = g_strsplit(text->str, "\n", -1);
	for (char **label = labels; *label; label++)
		if (**label && text_columns(*label) <= max_columns)
			return g_strdup(*label);
	return nullptr;
}

static void add_interval_details(GString *text, const struct plot *plot,
				 const struct ks_timeline_lane *lane,
				 const struct ks_box_interval *interval)
{
	g_autofree char *duration = label_format_duration(plot, interval);

	add_interval_name(text, lane, interval);
	g_string_append_printf(text, ", %s, CPU %u%s%s", duration, interval->cpu,
			       interval->is_uncertain ? ", uncertain" : "",
			       interval->is_initial ? ", began before the data" : "");
	if (interval->cause && interval->kind == KS_BOX_SLEEP) {
		g_string_append(text, ", until ");
		add_interrupt(text, interval->cause);
	} else if (interval->cause && interval->kind != KS_BOX_INTERRUPT) {
		g_string_append(text, ", mostly ");
		add_cause(text, interval, true);
	}
}

char *label_format_tooltip(const struct plot *plot, const struct ks_timeline_lane *lane,
			   const struct ks_box *box)
{
	const struct ks_box_interval *interval = &box->longest;
	GString *text = g_string_new(NULL);

	if (box->count > 1) {
		g_string_append_printf(text, "%" PRId64 " short %s, %s", box->count,
				       interval->kind == KS_BOX_RUN	  ? "runs" :
				       interval->kind <= KS_BOX_DISCARDED ? "waits" :
									    "intervals",
				       interval->kind == KS_BOX_DISCARDED ? "at most " : "");
		add_duration(text, plot, box->time);
		g_string_append(text, " in all. The longest:\n");
	}
	if (lane->group == KS_GROUP_CAUSES) {
		add_delay(text, lane->owner, interval, true);
		g_string_append(text, ": ");
		add_duration(text, plot, box->time);
		g_string_append(text, " of the bins from");
	} else if (interval->kind == KS_BOX_EVENTS) {
		add_task(text, interval);
		g_string_append(text, " has the last event of each bin");
	} else {
		if (interval->task)
			add_task(text, interval);
		g_string_append(text, interval->task ? ": " : "");
		add_interval_details(text, plot, lane, interval);
	}
	g_string_append(text, "\n");
	add_time_range(text, plot, interval->start, interval->end);
	return g_string_free(text, FALSE);
}
