#include <inttypes.h>

#include "event/classifier.h"
#include "event/filtered.h"
#include "task_context_state.h"
#include "task_log.h"

enum {
	MAX_STACK_FRAMES = 128,
	MAX_REQUESTS = 1 << 16, /* bounds the table, since completions may be unrecorded */
	/* A wake-up this soon after a completion or a handler, in its context, is due to it. */
	MAX_WAKEUP_DELAY_NS = 1'000'000,
};

enum context_event_kind {
	CONTEXT_SPAN,
	CONTEXT_STACK,
	CONTEXT_BLOCKED_REASON,
	CONTEXT_PAGE_FAULT,
	CONTEXT_TIMER_ENTRY,
	CONTEXT_TIMER_EXIT,
};

struct context_event {
	enum context_event_kind kind;
	const struct ks_field *address, *pid, *io_wait, *size;
};

/* Where an entry was recorded on its CPU. */
struct execution_context {
	int64_t ts;
	unsigned int irq_depth;
	uint8_t irq_flags;
};

struct cpu_context {
	int32_t switched_out_pid; /* until the stack that follows its switch; else 0 */
	struct timer_callback timer;
	struct execution_context timer_start;
	struct ks_block_request request; /* the latest that completed */
	struct execution_context request_end;
	const struct ks_cause *handler; /* the latest interrupt, if it was a device's */
	int64_t handler_exit_ts;
	struct spool_array faults; /* their times */
	uint64_t first_unassigned_fault;
};

struct issued_request {
	int32_t issuer_pid; /* 0 if it is unknown */
	uint32_t life;
	int64_t ts;
};

static void *classify_event(void *context, const struct ks_event *event)
{
	static const struct {
		const char *name, *address;
		enum context_event_kind kind;
	} events[] = {
		{ "kernel_stack", "caller", CONTEXT_STACK },
		{ "sched_blocked_reason", "caller", CONTEXT_BLOCKED_REASON },
		{ "page_fault_user", NULL, CONTEXT_PAGE_FAULT },
		{ "page_fault_kernel", NULL, CONTEXT_PAGE_FAULT },
		{ "timer_expire_entry", "function", CONTEXT_TIMER_ENTRY },
		{ "timer_expire_exit", NULL, CONTEXT_TIMER_EXIT },
	};
	struct ks_task_contexts *contexts = context;
	const struct ks_machine *machine =
		&ks_events_get_header(contexts->events)->machines[event->machine];
	struct context_event class = { CONTEXT_SPAN, .pid = ks_event_find_field(event, "pid"),
				       .io_wait = ks_event_find_field(event, "io_wait"),
				       .size = ks_event_find_field(event, "size") };

	if (event->id < 0 || ks_machine_get_filter_state(machine, event->id) == KS_THINNED)
		return NULL;
	for (size_t i = 0; i < G_N_ELEMENTS(events); i++) {
		if (strcmp(event->name, events[i].name) != 0)
			continue;
		class.kind = events[i].kind;
		if (events[i].address)
			class.address = ks_event_find_field(event, events[i].address);
		if (events[i].address && !class.address)
			return NULL;
		return g_memdup2(&class, sizeof(class));
	}
	return ks_span_decoder_accepts(contexts->spans, event) ? g_memdup2(&class, sizeof(class)) :
								 NULL;
}

void ks_task_contexts_init(struct ks_history *history, struct ks_events *events)
{
	struct ks_task_contexts *contexts = KS_NEW(events, struct ks_task_contexts, 1);

	*contexts = (struct ks_task_contexts){
		.events = events,
		.classifier = ks_classifier_new(events, classify_event, contexts),
		.spans = ks_span_decoder_new(events, history->symbols,
					     1U << KS_SPAN_LOCK | 1U << KS_SPAN_BLOCK),
		.machines = KS_NEW(events, struct machine_context, history->header->n_machines),
		.requests = KS_OWN(events,
				   g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free)),
		.names = KS_OWN(events, g_string_chunk_new(256)),
	};
	ks_spool_array_init_owned(&contexts->details, events, &history->spool,
				  sizeof(struct sleep_details));
	ks_spool_array_init_owned(&contexts->frames, events, &history->spool, sizeof(uint64_t));
	history->contexts = contexts;
}

bool ks_task_contexts_select_event(struct ks_history *history, const struct ks_event *event)
{
	return ks_classifier_get_by_event(history->contexts->classifier, event);
}

static struct cpu_context *get_cpu_context(struct ks_history *history, uint16_t machine,
					   uint16_t id)
{
	struct cpu_history *cpu = ks_history_get_cpu(history, machine, id);

	if (G_UNLIKELY(!cpu->context)) {
		cpu->context = KS_NEW(history->contexts->events, struct cpu_context, 1);
		ks_spool_array_init_owned(&cpu->context->faults, history->contexts->events,
					  &history->spool, sizeof(int64_t));
	}
	return cpu->context;
}

static struct task_context *get_task_context(struct ks_history *history,
					     struct ks_tracked_task *task)
{
	struct task_context *context = &ks_task_log_get(history, task)->context;

	if (context->gap_count != history->contexts->gap_count)
		*context = (struct task_context){ .gap_count = history->contexts->gap_count };
	return context;
}

static struct execution_context get_execution_context(const struct ks_cpu_state *cpu,
						      const struct ks_entry *entry)
{
	return (struct execution_context){ entry->ts, cpu->irq_depth,
					   ks_entry_get_flags(entry) &
						   (KS_FLAG_HARDIRQ | KS_FLAG_SOFTIRQ) };
}

/* True if the CPU is still in the run or interrupt of earlier, as it records wakeup. */
static bool is_same_context(const struct ks_cpu_state *cpu, const struct execution_context *earlier,
			    const struct ks_wakeup *wakeup)
{
	const struct ks_cause *interrupt = wakeup->context.interrupt;

	if (earlier->irq_depth != cpu->irq_depth)
		return false;
	if (!(earlier->irq_flags & KS_FLAG_HARDIRQ) != !(wakeup->flags & KS_FLAG_HARDIRQ) ||
	    (earlier->irq_flags && !interrupt && !wakeup->context.may_be_softirq))
		return false;
	return earlier->ts >=
	       (cpu->irq_depth ? cpu->irq_stack[cpu->irq_depth - 1].since : cpu->since);
}

static const char *keep_name(struct ks_task_contexts *contexts, const struct ks_span_event *event)
{
	return event->is_name_transient ?
		       g_string_chunk_insert_const(contexts->names, event->name) :
		       event->name;
}

/* task recorded entry; it is NULL in an interrupt. */
static void add_block_event(struct ks_history *history, struct ks_cpu_state *cpu,
			    struct ks_tracked_task *task, const struct ks_entry *entry,
			    const struct ks_span_event *event)
{
	GHashTable *requests = history->contexts->requests;
	g_autofree char *key = g_strdup_printf("%u %" PRId64 " %s", cpu->machine->index, event->key,
					       event->key_text ?: "");
	const struct issued_request *issued = g_hash_table_lookup(requests, key);
	struct cpu_context *context = get_cpu_context(history, cpu->machine->index, cpu->id);

	if (event->phase == KS_SPAN_BEGIN) {
		struct issued_request request = { task ? task->pid : 0, task ? task->life : 0,
						  entry->ts };

		if (g_hash_table_size(requests) == MAX_REQUESTS)
			g_hash_table_remove_all(requests);
		g_hash_table_insert(requests, g_steal_pointer(&key),
				    g_memdup2(&request, sizeof(request)));
	} else if (event->phase == KS_SPAN_END) {
		struct ks_tracked_task *issuer = issued && issued->issuer_pid ?
							 ks_tracker_find_task(history->tracker,
									      cpu->machine->index,
									      issued->issuer_pid) :
							 NULL;

		context->request = (struct ks_block_request){ keep_name(history->contexts, event),
							      issued ? issued->ts : KS_NO_VALUE,
							      entry->ts };
		context->request_end = get_execution_context(cpu, entry);
		if (issuer && issuer->life == issued->life)
			get_task_context(history, issuer)->details.request = context->request;
		g_hash_table_remove(requests, key);
	}
}

static bool is_end(const struct ks_span_event *event)
{
	return event->phase == KS_SPAN_END || event->phase == KS_SPAN_STOP;
}

static void add_span_event(struct ks_history *history, struct ks_cpu_state *cpu,
			   const struct ks_entry *entry)
{
	struct ks_task_contexts *contexts = history->contexts;
	struct machine_context *machine = &contexts->machines[cpu->machine->index];
	int32_t pid = ks_entry_get_recorded_pid(history->header, entry);
	struct ks_tracked_task *task = NULL;
	struct task_context *context;
	struct ks_span_event event;

	if (!ks_span_decode(contexts->spans, entry, &event))
		return;
	if (pid > 0 && !cpu->irq_depth && !get_execution_context(cpu, entry).irq_flags)
		task = ks_tracker_get_task(history->tracker, cpu->machine->index, pid);
	if (event.kind == KS_SPAN_BLOCK) {
		add_block_event(history, cpu, task, entry, &event);
		return;
	}
	if (!task)
		return;
	context = get_task_context(history, task);
	/* A lock that is contended meanwhile is one inside the first one's implementation. */
	if (!context->details.lock || context->lock_key == event.key) {
		machine->has_lock_ends |= is_end(&event);
		context->details.lock = is_end(&event) ? NULL : keep_name(contexts, &event);
		context->lock_key = event.key;
	}
}

void ks_task_contexts_add_syscall(struct ks_history *history, const struct ks_entry *entry,
				  const struct ks_span_event *event)
{
	uint16_t machine = history->header->streams[entry->stream].machine;
	int32_t pid = ks_entry_get_recorded_pid(history->header, entry);

	history->contexts->machines[machine].has_syscall_exits |= is_end(event);
	if (pid > 0)
		get_task_context(history, ks_tracker_get_task(history->tracker, machine, pid))
			->syscall = is_end(event) ? NULL : keep_name(history->contexts, event);
}

static uint64_t truncate_address(const struct ks_field *field, int64_t value)
{
	return field->width < sizeof(uint64_t) ? (uint32_t)value : (uint64_t)value;
}

/* The kernel declares a fixed number of frames, and records any number. */
static void add_stack(struct ks_history *history, uint16_t machine, struct cpu_context *cpu,
		      const struct context_event *event, const struct ks_entry *entry)
{
	struct ks_tracked_task *task = cpu->switched_out_pid ?
					       ks_tracker_find_task(history->tracker, machine,
								    cpu->switched_out_pid) :
					       NULL;
	struct spool_array *frames = &history->contexts->frames;
	const struct ks_field *field = event->address;
	struct sleep_details *details;
	int64_t count = MAX_STACK_FRAMES;

	cpu->switched_out_pid = 0;
	if (!task || task->pid != ks_entry_get_recorded_pid(history->header, entry) ||
	    ks_tracked_task_is_waiting(task) || field->kind == KS_FIELD_STRING ||
	    field->width < sizeof(uint32_t) || field->offset > entry->size)
		return;
	if (event->size && ks_field_read_number(event->size, entry, &count) && count <= 0)
		count = MAX_STACK_FRAMES;
	count = MIN(MIN(count, MAX_STACK_FRAMES), (entry->size - field->offset) / field->width);
	details = &get_task_context(history, task)->details;
	details->first_frame = frames->count;
	for (int64_t i = 0; i < count; i++) {
		uint64_t address = truncate_address(
			field,
			ks_field_read_element(field, entry->data + field->offset, (size_t)i));

		if (!address || address == truncate_address(field, -1))
			break;
		*(uint64_t *)ks_spool_array_append(frames) = address;
	}
	details->frame_count = (uint32_t)(frames->count - details->first_frame);
}

/* Android's kernels record it just before the switch-out, or just after the waking. */
static void add_blocked_reason(struct ks_history *history, uint16_t machine,
			       const struct context_event *event, const struct ks_entry *entry)
{
	struct ks_tracked_task *task;
	struct task_context *context;
	struct sleep_details *details;
	int64_t pid, caller, io_wait = 0;

	if (!event->pid || !ks_field_read_number(event->pid, entry, &pid) ||
	    !ks_field_read_number(event->address, entry, &caller))
		return;
	if (event->io_wait)
		ks_field_read_number(event->io_wait, entry, &io_wait);
	task = ks_tracker_get_task(history->tracker, machine, (int32_t)pid);
	context = get_task_context(history, task);
	details = &context->details;
	if (ks_tracked_task_is_waiting(task)) {
		if (!context->last_details)
			return;
		details = ks_spool_array_edit(&history->contexts->details,
					      context->last_details - 1);
	}
	details->blocked_caller = truncate_address(event->address, caller);
	details->is_io_wait = io_wait;
}

static void enter_timer(struct cpu_context *context, const struct ks_cpu_state *cpu,
			const struct ks_entry *entry, struct timer_callback timer)
{
	context->timer = timer;
	context->timer_start = get_execution_context(cpu, entry);
}

static void exit_timer(struct ks_history *history, struct cpu_context *context, uint16_t machine,
		       enum timer_kind kind)
{
	context->timer.kind = TIMER_NONE;
	history->contexts->machines[machine].has_timer_exits[kind] = true;
}

static struct timer_callback read_wheel_timer(struct ks_task_contexts *contexts,
					      const struct ks_field *function,
					      const struct ks_entry *entry)
{
	struct timer_callback timer = { .kind = TIMER_WHEEL };
	struct ks_bytes name;
	int64_t address;

	if (ks_field_read_number(function, entry, &address)) {
		timer.address = truncate_address(function, address);
	} else if (function->kind == KS_FIELD_STRING &&
		   ks_field_read_bytes(function, entry, &name)) {
		g_autofree char *text = g_strndup((const char *)name.data, name.size);

		timer.name = g_string_chunk_insert_const(contexts->names, text);
		timer.has_name = true;
	}
	return timer;
}

void ks_task_contexts_add_entry(struct ks_history *history, const struct ks_entry *entry)
{
	struct ks_task_contexts *contexts = history->contexts;
	const struct context_event *event = ks_classifier_get(contexts->classifier, entry->stream,
							      entry->event);
	uint16_t machine = history->header->streams[entry->stream].machine;
	struct ks_cpu_state *cpu = ks_cpu_states_get(history->cpu_states, machine, entry->cpu);
	struct cpu_context *context = get_cpu_context(history, machine, entry->cpu);

	switch (event->kind) {
	case CONTEXT_SPAN:
		add_span_event(history, cpu, entry);
		break;
	case CONTEXT_STACK:
		add_stack(history, machine, context, event, entry);
		break;
	case CONTEXT_BLOCKED_REASON:
		add_blocked_reason(history, machine, event, entry);
		break;
	case CONTEXT_PAGE_FAULT:
		contexts->machines[machine].has_faults = true;
		*(int64_t *)ks_spool_array_append(&context->faults) = entry->ts;
		break;
	case CONTEXT_TIMER_ENTRY:
		enter_timer(context, cpu, entry, read_wheel_timer(contexts, event->address, entry));
		break;
	case CONTEXT_TIMER_EXIT:
		exit_timer(history, context, machine, TIMER_WHEEL);
	}
}

void ks_task_contexts_add_cpu_event(struct ks_history *history, struct ks_cpu_state *cpu,
				    const struct ks_entry *entry, const struct ks_cpu_event *event)
{
	struct cpu_context *context = get_cpu_context(history, cpu->machine->index, cpu->id);
	struct timer_callback timer = { .kind = TIMER_HIGH_RESOLUTION, .has_name = event->cause };

	if (event->kind == KS_CPU_IRQ_ENTRY)
		context->handler = event->irq_class == KS_IRQ_HANDLER ? event->cause : NULL;
	if (event->kind == KS_CPU_IRQ_EXIT)
		context->handler_exit_ts = entry->ts;
	if (event->kind == KS_CPU_TIMER_EXIT)
		exit_timer(history, context, cpu->machine->index, TIMER_HIGH_RESOLUTION);
	if (event->kind != KS_CPU_TIMER_ENTRY)
		return;
	if (event->cause)
		timer.name = event->cause->name;
	else if (event->timer_entry.function != KS_NO_VALUE)
		timer.address = (uint64_t)event->timer_entry.function;
	enter_timer(context, cpu, entry, timer);
}

void ks_task_contexts_add_switch(struct ks_history *history, const struct ks_entry *entry,
				 struct ks_tracked_task *prev)
{
	struct task_context *context = get_task_context(history, prev);

	get_cpu_context(history, prev->machine, entry->cpu)->switched_out_pid = prev->pid;
	context->details.frame_count = 0;
	context->last_details = 0;
}

void ks_task_contexts_add_gap(struct ks_history *history)
{
	history->contexts->gap_count++;
	g_hash_table_remove_all(history->contexts->requests);
}

static void add_waker_context(struct ks_history *history, const struct ks_tracked_interval *sleep,
			      const struct ks_wakeup *wakeup, struct sleep_context *result,
			      struct sleep_details *details)
{
	uint16_t machine = sleep->task->machine;
	const struct ks_cpu_state *cpu = ks_cpu_states_get(history->cpu_states, machine,
							   wakeup->cpu);
	const struct cpu_context *context = get_cpu_context(history, machine, wakeup->cpu);
	const struct ks_block_request *request = &context->request;

	if (context->timer.kind && is_same_context(cpu, &context->timer_start, wakeup))
		result->timer = context->timer;
	/* A timer callback may itself complete a request, as in null_blk. */
	if (request->name && request->complete_ts >= sleep->start &&
	    (!result->timer.kind || request->complete_ts >= context->timer_start.ts) &&
	    ks_get_elapsed(request->complete_ts, sleep->end) <= MAX_WAKEUP_DELAY_NS &&
	    is_same_context(cpu, &context->request_end, wakeup) &&
	    (sleep->state == KS_STATE_BLOCKED ||
	     (details->request.name && details->request.complete_ts == request->complete_ts))) {
		if (!details->request.name || details->request.complete_ts < sleep->start ||
		    details->request.complete_ts == request->complete_ts)
			details->request = *request;
		details->is_ended_by_request = true;
	}
}

struct sleep_context ks_task_context_end_sleep(struct ks_history *history,
					       const struct ks_tracked_interval *sleep,
					       const struct ks_wakeup *wakeup)
{
	struct ks_task_contexts *contexts = history->contexts;
	struct task_context *context = get_task_context(history, sleep->task);
	struct sleep_details *details = &context->details;
	struct sleep_context result = { .syscall = context->syscall };

	if (wakeup)
		add_waker_context(history, sleep, wakeup, &result, details);
	/* Asynchronous I/O may complete during an unrelated sleep. */
	if (!details->is_ended_by_request &&
	    (sleep->state != KS_STATE_BLOCKED || details->request.complete_ts < sleep->start))
		details->request.name = NULL;
	/* The sched_blocked_reason of a blocked task may follow its waking. */
	if (details->lock || details->request.name || details->frame_count ||
	    details->blocked_caller || sleep->state == KS_STATE_BLOCKED) {
		*(struct sleep_details *)ks_spool_array_append(&contexts->details) = *details;
		result.details = contexts->details.count;
	}
	context->last_details = result.details;
	*details = (struct sleep_details){ .lock = details->lock };
	return result;
}

const struct ks_cause *ks_task_contexts_get_interrupt(struct ks_history *history,
						      const struct ks_tracked_interval *sleep,
						      const struct ks_wakeup *wakeup)
{
	const struct cpu_context *context = get_cpu_context(history, sleep->task->machine,
							    wakeup->cpu);
	const struct ks_cause *interrupt = wakeup->context.interrupt;

	/* The kernel wakes a handler's thread after irq_handler_exit. */
	if (interrupt->kind == KS_CAUSE_IRQ && !*interrupt->name && context->handler &&
	    g_str_has_prefix(sleep->task->comm, "irq/") &&
	    ks_get_elapsed(context->handler_exit_ts, sleep->end) <= MAX_WAKEUP_DELAY_NS)
		return context->handler;
	return interrupt;
}

uint32_t ks_task_contexts_take_faults(struct ks_history *history, uint16_t machine, uint16_t cpu,
				      uint64_t *first)
{
	struct cpu_context *context = get_cpu_context(history, machine, cpu);

	*first = context->first_unassigned_fault;
	context->first_unassigned_fault = context->faults.count;
	return (uint32_t)MIN(context->faults.count - *first, UINT32_MAX);
}

bool ks_task_contexts_has_faults(const struct ks_history *history, uint16_t machine)
{
	return history->contexts->machines[machine].has_faults;
}

uint64_t ks_task_contexts_count_faults(struct ks_history *history, uint16_t machine, uint16_t cpu,
				       uint64_t first, uint32_t count, struct ks_time_range range)
{
	struct spool_array *faults = &get_cpu_context(history, machine, cpu)->faults;
	uint64_t end = ks_spool_array_search(faults, first, first + count, range.last);

	if (range.first == INT64_MIN)
		return end - first;
	return end - ks_spool_array_search(faults, first, end, range.first - 1);
}
