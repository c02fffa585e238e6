#include "idle_state.h"
#include "event/filtered.h"
#include "span/span_event.h"

void ks_idle_states_init(struct ks_history *history, struct ks_events *events)
{
	history->idle_decoder = ks_span_decoder_new(events, nullptr, 1U << KS_SPAN_IDLE);
}

bool ks_idle_states_select_event(struct ks_history *history, const struct ks_event *event)
{
	return history->idle_decoder && ks_span_decoder_accepts(history->idle_decoder, event) &&
	       !ks_machine_get_filter_state(&history->header->machines[event->machine], event->id);
}

void ks_idle_state_end(struct cpu_history *cpu, int64_t ts)
{
	if (cpu->is_in_idle_state)
		ks_timeline_set(&cpu->idle_states, ts, nullptr);
	cpu->is_in_idle_state = false;
}

bool ks_idle_states_add_entry(struct ks_history *history, const struct ks_entry *entry)
{
	struct ks_span_event event;
	struct cpu_history *cpu;
	guint64 state;

	if (!history->idle_decoder || !ks_span_decode(history->idle_decoder, entry, &event))
		return false;
	/* The kernel records cpu_idle on the CPU that it describes. */
	if (event.key != entry->cpu)
		return true;
	cpu = ks_history_get_cpu(history, history->header->streams[entry->stream].machine,
				 entry->cpu);
	ks_idle_state_end(cpu, entry->ts);
	if (event.phase == KS_SPAN_STOP ||
	    !g_ascii_string_to_unsigned(event.name, 10, 0, INT32_MAX, &state, nullptr))
		return true;
	ks_timeline_set(&cpu->idle_states, entry->ts,
			ks_causes_get_idle_state(history->causes, (uint32_t)state));
	cpu->is_in_idle_state = true;
	return true;
}
