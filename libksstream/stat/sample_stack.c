/* Which stack a sample has, and its weight there. */
#include <stdckdint.h>

#include "sample.h"
#include "sched/tracker.h"

/* The entry's time, or that of its interval. */
static struct ks_time_range get_time_range(const struct sample *sample)
{
	int64_t duration = MAX(read_number(sample, sample->plan->duration), 0);
	int64_t start;

	return (struct ks_time_range){ ckd_sub(&start, sample->entry.ts, duration) ? INT64_MIN :
										     start,
				       sample->entry.ts };
}

static enum ks_stack_origin get_stack_origin(const struct sample *sample)
{
	if (sample->entry.event >= 0)
		return KS_STACK_OWN;
	if (sample->entry.event != KS_EVENT_WAKEUP_LATENCY)
		return KS_STACK_SWITCH_AT;
	/* A new task has not left a CPU, but an earlier one with its pid may have. */
	if (sample->plan->start &&
	    ks_bytes_equal_string(read_bytes(sample, sample->plan->start), "sched_wakeup_new"))
		return KS_STACK_NONE;
	return KS_STACK_LAST_SWITCH;
}

void ks_sample_add_to_stack(const struct sample *sample, const struct ks_group *group)
{
	const struct ks_event_plan *plan = sample->plan;
	struct ks_time_range range = get_time_range(sample);
	struct ks_time_range overlap =
		ks_time_range_intersection(range, sample->input->stats->stack_window);
	struct ks_stack_total total = { .group = group, .weight = 1 };

	if (plan->value && plan->value == plan->duration)
		total.weight = ks_get_elapsed(overlap.first, overlap.last);
	else if (plan->value)
		total.weight = ks_field_widen(plan->value, read_number(sample, plan->value));
	ks_stack_matcher_add_sample(
		sample->input->stack_matcher, &sample->entry, get_stack_origin(sample),
		plan->interval_kind == KS_INTERVAL_RUN ? range.last : range.first, total);
}

bool ks_sample_match_stack(const struct sample *sample)
{
	const struct ks_stat_input *input = sample->input;
	const struct ks_stack_event *event = &sample->plan->stack_event;

	return ks_stack_matcher_add_entry(input->stack_matcher, &sample->entry, event) &&
	       (!event->part || input->query->counts_stack_entries) &&
	       !ks_time_range_is_empty(ks_time_range_intersection(get_time_range(sample),
								  input->stats->stack_window));
}
