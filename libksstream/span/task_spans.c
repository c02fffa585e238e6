/*
 * The spans that begin and end within one task. Those of one kind nest. Those of different kinds
 * may overlap, since a marker is written inside a system call. Each nanosecond is added to the
 * self_duration of the open span that began last.
 */
#include "pairing_state.h"
#include "sched/cpu_event.h"

constexpr int NOT_FOUND = -1;
constexpr int64_t NO_SYSCALL = -1;
constexpr uint32_t INTERRUPT_KINDS = 1U << KS_SPAN_IRQ | 1U << KS_SPAN_SOFTIRQ |
				     1U << KS_SPAN_TIMER;
/* No interrupt can begin in a span of these kinds and end after it. */
constexpr uint32_t ENCLOSING_KINDS = INTERRUPT_KINDS | 1U << KS_SPAN_SYSCALL | 1U << KS_SPAN_WORK |
				     1U << KS_SPAN_LOCK;
/* Several spans of these kinds can be open when the data begin. */
constexpr uint32_t RECURSIVE_KINDS = 1U << KS_SPAN_FUNCTION | 1U << KS_SPAN_MARKER;

struct span_stack *ks_task_spans_get_stack(struct span_task *task)
{
	if (G_UNLIKELY(!task->stack)) {
		task->stack = g_new0(struct span_stack, 1);
		task->stack->accounted_ts = INT64_MIN;
		task->stack->last_syscall = NO_SYSCALL;
	}
	return task->stack;
}

static inline void add_self_duration(struct open_span *span, int64_t duration)
{
	span->self_duration = ks_add_durations(span->self_duration, duration);
}

static inline void account_time(struct span_stack *stack, int64_t ts)
{
	if (stack->count)
		add_self_duration(&stack->spans[stack->count - 1],
				  ks_get_elapsed(stack->accounted_ts, ts));
	stack->accounted_ts = ts;
}

/* The time of a span that is no sample belongs to the span that encloses it. */
static inline void remove_span(struct ks_span_tracker *tracker, struct span_stack *stack, int index,
			       bool is_sample)
{
	struct open_span *span = &stack->spans[index];

	if (!is_sample && index)
		add_self_duration(span - 1, span->self_duration);
	tracker->task_span_count--;
	if (--stack->count > (uint32_t)index)
		memmove(span, span + 1, (stack->count - (uint32_t)index) * sizeof(*span));
}

static void discard_span(struct ks_span_tracker *tracker, struct span_task *task, int index,
			 enum ks_span_fault fault)
{
	struct span_stack *stack = task->stack;

	ks_span_discard(tracker, &stack->spans[index], task, stack->accounted_ts, fault);
	remove_span(tracker, stack, index, false);
}

/* Ties are ordered by CPU, so the begin of such a span may have followed the entry. */
static inline bool may_follow(const struct open_span *span, const struct ks_entry *entry)
{
	return span->start == entry->ts && span->cpu != entry->cpu;
}

/* Discards the spans after index that cannot outlast the span at index. */
static inline void discard_nested_spans(struct ks_span_tracker *tracker, struct span_task *task,
					const struct ks_entry *entry, int index)
{
	const struct open_span *spans = task->stack->spans;
	uint32_t kinds = 1U << spans[index].kind;

	if (kinds & ENCLOSING_KINDS)
		kinds |= INTERRUPT_KINDS;
	for (int i = (int)task->stack->count - 1; i > index; i--)
		if (kinds & 1U << spans[i].kind && !may_follow(&spans[i], entry))
			discard_span(tracker, task, i, KS_SPAN_MISSING_END);
}

/* Whether raw_syscalls and syscalls may have recorded one call with these keys. */
static inline bool is_duplicate_syscall(int64_t key, uint8_t variant,
					const struct ks_span_event *event)
{
	return variant != event->variant && (key == event->key || key < 0 || event->key < 0);
}

static inline bool has_equal_key(const struct open_span *span, const struct ks_span_event *event)
{
	if (event->kind == KS_SPAN_MARKER)
		return !*event->name || !strcmp(span->name, event->name);
	if (!event->has_key)
		return true;
	if (event->kind == KS_SPAN_USER)
		return !strcmp(span->label, event->label);
	if (event->kind == KS_SPAN_SYSCALL && is_duplicate_syscall(span->key, span->variant, event))
		return true;
	return span->key == event->key &&
	       (event->kind != KS_SPAN_FUNCTION || span->detail == event->call_depth);
}

/* The index of the last open span of the event's kind and variant and, if needs_key, its key. */
static inline int find_span(const struct span_stack *stack, const struct ks_span_event *event,
			    bool needs_key)
{
	for (int i = (int)stack->count - 1; i >= 0; i--) {
		const struct open_span *span = &stack->spans[i];

		if (span->kind == event->kind &&
		    (span->variant == event->variant || event->kind == KS_SPAN_SYSCALL) &&
		    (!needs_key || has_equal_key(span, event)))
			return i;
		/* Any hard interrupt can recur while a softirq runs. */
		if (span->kind == KS_SPAN_SOFTIRQ && event->kind == KS_SPAN_IRQ &&
		    event->phase == KS_SPAN_BEGIN)
			break;
	}
	return NOT_FOUND;
}

/* Whether a task has at most one open span of the event's kind and variant. */
static inline bool is_exclusive(const struct ks_span_event *event)
{
	constexpr uint32_t kinds = 1U << KS_SPAN_SOFTIRQ | 1U << KS_SPAN_SYSCALL |
				   1U << KS_SPAN_WORK | 1U << KS_SPAN_EXIT;

	/* Handlers nest where one demultiplexes others. */
	return event->kind == KS_SPAN_IRQ ? event->variant != KS_IRQ_HANDLER :
					    kinds & 1U << event->kind;
}

/* The index of the open span that must have ended before this begin. */
static inline int find_replaced_span(const struct span_stack *stack,
				     const struct ks_span_event *event)
{
	int found = NOT_FOUND;

	if (event->kind != KS_SPAN_FUNCTION)
		return is_exclusive(event) || event->has_key ?
			       find_span(stack, event, !is_exclusive(event)) :
			       NOT_FOUND;
	for (int i = (int)stack->count - 1; i >= 0; i--) {
		if (stack->spans[i].kind != KS_SPAN_FUNCTION)
			continue;
		if (stack->spans[i].detail < event->call_depth)
			break;
		found = i;
	}
	return found;
}

static inline void push_span(struct ks_span_tracker *tracker, struct span_task *task,
			     const struct ks_entry *entry, const struct ks_span_event *event)
{
	struct span_stack *stack = task->stack;
	struct open_span *span;

	if (G_UNLIKELY(stack->count == KS_MAX_SPAN_DEPTH))
		discard_span(tracker, task, 0, KS_SPAN_LIMIT);
	if (G_UNLIKELY(stack->count == stack->capacity)) {
		stack->capacity = MAX(2, 2 * stack->capacity);
		stack->spans = g_renew(struct open_span, stack->spans, stack->capacity);
	}
	span = &stack->spans[stack->count++];
	tracker->task_span_count++;
	ks_span_open(tracker, span, entry, event);
	for (struct open_span *outer = span; outer-- > stack->spans;) {
		if (outer->kind == span->kind) {
			span->depth = (uint8_t)MIN(outer->depth + 1, UINT8_MAX);
			outer->may_lack_end = span->kind == KS_SPAN_USER;
			break;
		}
	}
}

static inline void begin_span(struct ks_span_tracker *tracker, struct span_task *task,
			      const struct ks_entry *entry, const struct ks_span_event *event)
{
	int index = task->stack->count ? find_replaced_span(task->stack, event) : NOT_FOUND;

	if (index != NOT_FOUND) {
		const struct open_span *span = &task->stack->spans[index];

		if (event->phase == KS_SPAN_CONTINUE ||
		    is_duplicate_syscall(span->key, span->variant, event))
			return;
		/* A stale interrupt, lock or user span says nothing of the spans that began later.
		 */
		if (event->kind == KS_SPAN_FUNCTION || event->kind == KS_SPAN_SYSCALL ||
		    event->kind == KS_SPAN_WORK)
			discard_nested_spans(tracker, task, entry, index);
		discard_span(tracker, task, index, KS_SPAN_MISSING_END);
	}
	push_span(tracker, task, entry, event);
}

static inline void close_span(struct ks_span_tracker *tracker, struct span_task *task,
			      const struct ks_entry *entry, int index)
{
	struct span_stack *stack = task->stack;

	/* The end may be that of an enclosing span instead, if only their order pairs them. */
	if (G_UNLIKELY(may_follow(&stack->spans[index], entry)) && stack->spans[index].depth)
		for (int i = 0; i <= index; i++)
			if (stack->spans[i].kind == stack->spans[index].kind)
				stack->spans[i].fault = KS_SPAN_AMBIGUOUS;
	discard_nested_spans(tracker, task, entry, index);
	remove_span(tracker, stack, index,
		    ks_span_close(tracker, &stack->spans[index], task, entry));
}

static void report_unpaired_end(struct ks_span_tracker *tracker, struct span_task *task,
				const struct ks_entry *entry, const struct ks_span_event *event)
{
	const struct span_stack *stack = task->stack;
	int index = is_exclusive(event) ? find_span(stack, event, false) : NOT_FOUND;
	bool is_first = !(stack->seen_kinds & 1U << event->kind);
	int64_t since = INT64_MIN;

	if (index != NOT_FOUND)
		discard_span(tracker, task, index, KS_SPAN_MISSING_END);
	if (!is_first && is_exclusive(event) && event->kind != KS_SPAN_IRQ)
		since = stack->last_ts[event->kind];
	if (RECURSIVE_KINDS & 1U << event->kind) {
		struct ks_span_event any = { event->kind, .name = "" };

		is_first = find_span(stack, &any, false) == NOT_FOUND;
	}
	ks_span_report_unpaired_end(tracker, task, entry, event, since,
				    is_first && !task->is_forked);
}

static inline void end_span(struct ks_span_tracker *tracker, struct span_task *task,
			    const struct ks_entry *entry, const struct ks_span_event *event)
{
	struct span_stack *stack = task->stack;
	int index = find_span(stack, event, true);

	if (event->kind == KS_SPAN_SYSCALL) {
		bool is_duplicate =
			index != NOT_FOUND ?
				stack->spans[index].variant != event->variant :
				stack->last_syscall != NO_SYSCALL &&
					is_duplicate_syscall(stack->last_syscall,
							     stack->last_syscall_variant, event);

		if (is_duplicate)
			return;
		stack->last_syscall = event->key;
		stack->last_syscall_variant = event->variant;
	}
	if (G_LIKELY(index != NOT_FOUND))
		close_span(tracker, task, entry, index);
	else
		report_unpaired_end(tracker, task, entry, event);
}

static void add_whole_span(struct ks_span_tracker *tracker, struct span_task *task,
			   const struct ks_entry *entry, const struct ks_span_event *event)
{
	struct span_stack *stack = task->stack;
	struct open_span span;

	ks_span_open(tracker, &span, entry, event);
	if (ckd_sub(&span.start, entry->ts, event->duration))
		return;
	account_time(stack, MAX(span.start, stack->accounted_ts));
	span.self_duration = entry->ts - stack->accounted_ts;
	if (ks_span_close(tracker, &span, task, entry))
		stack->accounted_ts = entry->ts;
}

void ks_task_spans_apply(struct ks_span_tracker *tracker, struct span_task *task,
			 const struct ks_entry *entry, const struct ks_span_event *event)
{
	struct span_stack *stack = ks_task_spans_get_stack(task);

	if (G_UNLIKELY(event->phase == KS_SPAN_WHOLE)) {
		add_whole_span(tracker, task, entry, event);
		return;
	}
	account_time(stack, entry->ts);
	if (event->phase == KS_SPAN_END) {
		end_span(tracker, task, entry, event);
	} else {
		int index = event->phase == KS_SPAN_RESTART ? find_span(stack, event, false) :
							      NOT_FOUND;

		if (index != NOT_FOUND)
			close_span(tracker, task, entry, index);
		begin_span(tracker, task, entry, event);
	}
	stack->seen_kinds |= 1U << event->kind;
	stack->last_ts[event->kind] = entry->ts;
}

void ks_task_spans_apply_switch(struct ks_span_tracker *tracker, struct span_task *task, int64_t ts)
{
	for (int i = task->stack ? (int)task->stack->count - 1 : NOT_FOUND; i >= 0; i--) {
		if (task->stack->spans[i].kind == KS_SPAN_IRQ) {
			account_time(task->stack, ts);
			discard_span(tracker, task, i, KS_SPAN_MISSING_END);
		}
	}
}

void ks_task_spans_finish(struct ks_span_tracker *tracker, struct span_task *task, int64_t ts)
{
	for (struct span_stack *stack = task->stack; stack && stack->count;
	     tracker->task_span_count--)
		ks_span_cut(tracker, &stack->spans[--stack->count], task, ts);
	ks_task_spans_free(task);
}

void ks_task_spans_free(struct span_task *task)
{
	if (!task->stack)
		return;
	for (uint32_t i = 0; i < task->stack->count; i++)
		ks_span_release(&task->stack->spans[i]);
	g_free(task->stack->spans);
	g_clear_pointer(&task->stack, g_free);
}
