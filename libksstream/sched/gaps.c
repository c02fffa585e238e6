/* The gaps of each stream, and whether they count for its machine. */
#include "tracker_streams.h"

void ks_gaps_count(struct stream *stream)
{
	if (!stream->are_gaps_counted)
		stream->machine->open_gaps += stream->open_gaps;
	stream->are_gaps_counted = true;
}

void ks_gap_open(struct ks_tracker *tracker, const struct step *step, bool has_begin_entry)
{
	struct stream *stream = &tracker->streams[step->entry.stream];
	uint8_t *cpu = &stream->cpus[step->entry.cpu];

	if (*cpu & CPU_IN_GAP)
		return;
	*cpu |= CPU_IN_GAP;
	if (may_hold_sched(stream)) {
		ks_gaps_count(stream);
		ks_waits_apply_gap_edge(tracker, step, has_begin_entry);
	}
	stream->open_gaps++;
	stream->has_uncounted_gaps |= !stream->are_gaps_counted;
	if (stream->are_gaps_counted) {
		stream->machine->open_gaps++;
		stream->machine->epoch++;
	}
	if (stream->are_gaps_counted || stream->has_selected_events) {
		*cpu |= CPU_GAP_REPORTED;
		UPDATE_CPU_STATES(tracker, apply_gap, &step->entry, true);
		CALL_HOOK(tracker, on_gap, &step->entry, true);
	}
}

void ks_gap_close(struct ks_tracker *tracker, const struct step *step)
{
	struct stream *stream = &tracker->streams[step->entry.stream];
	uint8_t *cpu = &stream->cpus[step->entry.cpu];

	/* A generated stream may mark only the end of a gap. */
	ks_gap_open(tracker, step, false);
	stream->open_gaps--;
	if (stream->are_gaps_counted) {
		ks_waits_apply_gap_edge(tracker, step, false);
		stream->machine->open_gaps--;
		stream->machine->gap_cpu = stream->machine->gap_end == step->entry.ts ?
						   KS_NO_CPU :
						   step->entry.cpu;
		stream->machine->gap_end = step->entry.ts;
		stream->machine->epoch++;
		stream->are_gaps_counted = stream->has_sched_events || stream->open_gaps;
	}
	if (*cpu & CPU_GAP_REPORTED) {
		UPDATE_CPU_STATES(tracker, apply_gap, &step->entry, false);
		CALL_HOOK(tracker, on_gap, &step->entry, false);
	}
	*cpu &= CPU_SEEN;
}
