/* Decides whether a span is a sample, given the gaps in the data, and reports it. */
#include "pairing_state.h"

struct span_cpu *ks_span_get_cpu(struct ks_span_tracker *tracker, uint16_t stream, uint16_t cpu)
{
	struct span_stream *own = &tracker->streams[stream];

	while (G_UNLIKELY(own->cpu_count <= cpu))
		(void)KS_APPEND(own->cpus, own->cpu_count);
	return &own->cpus[cpu];
}

void ks_span_apply_mark(struct ks_span_tracker *tracker, const struct ks_entry *mark)
{
	struct span_cpu *cpu = ks_span_get_cpu(tracker, mark->stream, mark->cpu);
	struct span_stream *stream = &tracker->streams[mark->stream];
	bool opens_gap = mark->event == KS_EVENT_LOST_BEGIN;

	tracker->has_faults = true;
	if (mark->event == KS_EVENT_CLOCK_HELD) {
		cpu->has_held_ts = true;
		cpu->held_ts = mark->ts;
		return;
	}
	stream->open_gap_count -= cpu->gap_position == GAP_IS_OPEN;
	stream->open_gap_count += opens_gap;
	cpu->gap_position = opens_gap ? GAP_IS_OPEN : tracker->position;
	stream->gap_position = stream->open_gap_count ? GAP_IS_OPEN : tracker->position;
}

static bool is_clock_held(struct ks_span_tracker *tracker, const struct ks_entry *entry)
{
	const struct span_cpu *cpu = ks_span_get_cpu(tracker, entry->stream, entry->cpu);

	return cpu->has_held_ts && cpu->held_ts == entry->ts;
}

void ks_span_open(struct ks_span_tracker *tracker, struct open_span *span,
		  const struct ks_entry *entry, const struct ks_span_event *event)
{
	*span = (struct open_span){
		.start = entry->ts,
		.position = tracker->position,
		.key = event->key,
		.detail = event->call_depth,
		.name = event->name,
		.stream = entry->stream,
		.cpu = entry->cpu,
		.kind = event->kind,
		.variant = event->variant,
		.is_keyed = event->scope != KS_SCOPE_TASK,
	};
	if (event->is_name_transient)
		span->name = span->owned_name = g_strdup(event->name);
	if (event->label)
		span->label = g_strdup(event->label);
	if (G_UNLIKELY(tracker->has_faults) && is_clock_held(tracker, entry))
		span->fault = KS_SPAN_CLOCK_HELD;
}

/* Whether every event that could end span is recorded on the CPU of its begin. */
static bool is_cpu_bound(const struct open_span *span, const struct span_task *task,
			 const struct span_cpu *cpu)
{
	constexpr uint32_t pinned_kinds = 1U << KS_SPAN_IRQ | 1U << KS_SPAN_SOFTIRQ |
					  1U << KS_SPAN_NMI | 1U << KS_SPAN_TIMER |
					  1U << KS_SPAN_IDLE;

	if (pinned_kinds & 1U << span->kind)
		return true;
	return !span->is_keyed &&
	       (!task->pid || (cpu->switch_position && cpu->switch_position < span->position));
}

/* For a span that lasts until the current entry, where stream and cpu record its end. */
static enum ks_span_fault find_fault(struct ks_span_tracker *tracker, const struct open_span *span,
				     const struct span_task *task, uint16_t stream, uint16_t cpu)
{
	struct span_cpu begin_cpu;

	if (G_LIKELY(!tracker->has_faults) || span->fault)
		return span->fault;
	begin_cpu = *ks_span_get_cpu(tracker, span->stream, span->cpu);
	if (begin_cpu.gap_position > span->position)
		return KS_SPAN_LOST;
	if (stream == span->stream && cpu == span->cpu && is_cpu_bound(span, task, &begin_cpu))
		return KS_SPAN_VALID;
	return MAX(tracker->streams[span->stream].gap_position,
		   tracker->streams[stream].gap_position) > span->position ?
		       KS_SPAN_LOST :
		       KS_SPAN_VALID;
}

static inline struct ks_span describe_span(const struct open_span *span,
					   const struct span_task *task, int64_t ts,
					   enum ks_span_fault fault)
{
	return (struct ks_span){
		.type = fault ? KS_EVENT_DISCARDED_SPAN : KS_EVENT_SPAN,
		.kind = span->kind,
		.fault = fault,
		.depth = span->depth,
		.is_keyed = span->is_keyed,
		.stream = span->stream,
		.cpu = span->cpu,
		.pid = task->pid,
		.life = task->life,
		.end = ts,
		.duration = ks_get_elapsed(span->start, ts),
		.self_duration = span->self_duration,
		.comm = task->name->text,
		.name = span->name,
		.label = span->label ?: "",
	};
}

static inline void report_span(struct ks_span_tracker *tracker, const struct ks_span *span)
{
	struct ks_span_counts *counts = &tracker->counts[span->kind];

	if (G_LIKELY(span->type == KS_EVENT_SPAN))
		counts->complete++;
	else if (span->type == KS_EVENT_OPEN_SPAN)
		counts->open++;
	else if (span->is_initial)
		counts->initial++;
	else
		counts->discarded[span->fault]++;
	tracker->report(tracker->context, span);
}

bool ks_span_close(struct ks_span_tracker *tracker, struct open_span *span,
		   const struct span_task *task, const struct ks_entry *end)
{
	enum ks_span_fault fault = find_fault(tracker, span, task, end->stream, end->cpu);
	struct ks_span closed;

	if (G_UNLIKELY(tracker->has_faults) && !fault && is_clock_held(tracker, end))
		fault = KS_SPAN_CLOCK_HELD;
	closed = describe_span(span, task, end->ts, fault);
	closed.stream = end->stream;
	closed.cpu = end->cpu;
	tracker->machines[task->machine].has_ends[span->kind][span->variant] = true;
	report_span(tracker, &closed);
	ks_span_release(span);
	return !fault;
}

void ks_span_discard(struct ks_span_tracker *tracker, struct open_span *span,
		     const struct span_task *task, int64_t ts, enum ks_span_fault fault)
{
	struct ks_span discarded = describe_span(
		span, task, ts, find_fault(tracker, span, task, span->stream, span->cpu) ?: fault);

	tracker->machines[task->machine].has_missing_ends[span->kind][span->variant] |=
		discarded.fault == KS_SPAN_MISSING_END;
	report_span(tracker, &discarded);
	ks_span_release(span);
}

void ks_span_cut(struct ks_span_tracker *tracker, struct open_span *span,
		 const struct span_task *task, int64_t ts)
{
	const struct span_machine *machine = &tracker->machines[task->machine];
	struct ks_span cut = describe_span(span, task, ts, KS_SPAN_VALID);

	/* Its duration is a lower bound only if its end would have been recorded. */
	if (find_fault(tracker, span, task, span->stream, span->cpu) || span->may_lack_end ||
	    (machine->has_missing_ends[span->kind][span->variant] &&
	     !machine->has_ends[span->kind][span->variant])) {
		ks_span_discard(tracker, span, task, ts, KS_SPAN_MISSING_END);
		return;
	}
	cut.type = KS_EVENT_OPEN_SPAN;
	report_span(tracker, &cut);
	ks_span_release(span);
}

void ks_span_report_unpaired_end(struct ks_span_tracker *tracker, const struct span_task *task,
				 const struct ks_entry *entry, const struct ks_span_event *event,
				 int64_t since, bool may_precede_data)
{
	struct open_span span;
	struct ks_span unpaired;
	struct ks_time_range range = tracker->machines[task->machine].range;
	bool follows_gap = tracker->streams[entry->stream].gap_position;

	ks_span_open(tracker, &span, entry, event);
	span.start =
		MIN(MAX(since, ks_time_range_is_empty(range) ? tracker->first_ts : range.first),
		    entry->ts);
	unpaired = describe_span(&span, task, entry->ts,
				 follows_gap ? KS_SPAN_LOST : KS_SPAN_NO_BEGIN);
	unpaired.is_initial = may_precede_data && !follows_gap;
	report_span(tracker, &unpaired);
	ks_span_release(&span);
}
