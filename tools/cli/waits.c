#include <inttypes.h>

#include "program.h"
#include "sched/interval_stage.h"
#include "sched/kernel.h"
#include "waits.h"

/* True if an earlier stage has removed all entries of an event that the machine describes. */
static bool is_event_dropped(const struct ks_header *header, uint16_t machine, const char *name)
{
	const struct ks_machine *recording = &header->machines[machine];

	for (size_t i = 0; i < recording->n_dropped; i++) {
		const struct ks_format *format = ks_header_find_format(header, machine,
								       recording->dropped[i]);

		if (format && !strcmp(format->name, name))
			return true;
	}
	return false;
}

/* How to get an event of which the machine shows no entries. The result is for g_free(). */
static char *format_advice(const struct ks_header *header, uint16_t machine, const char *name)
{
	if (is_event_dropped(header, machine, name))
		return g_strdup_printf("keep %s in ks-filter", name);
	if (header->machines[machine].windowed)
		return g_strdup("widen the time window");
	return g_strdup_printf("record them with trace-cmd record -e %s", name);
}

void cli_waits_require_switches(const struct ks_tracker *tracker, const struct ks_header *header,
				const char *name)
{
	if (ks_time_range_is_empty(ks_header_get_time_range(header)))
		return;
	for (size_t m = 0; m < header->n_machines; m++)
		if (ks_tracker_get_counts(tracker, (uint16_t)m)->events[KS_SCHED_SWITCH])
			return;
	cli_die("%s: no sched_switch events; %s",
		header->n_machines == 1 && *header->machines->source ? header->machines->source :
								       name,
		format_advice(header, 0, "sched_switch"));
}

/* sched_waking exists since Linux 4.3. */
static const char *choose_wakeup_event(const struct ks_header *header, uint16_t machine,
				       enum ks_start start)
{
	unsigned int version = ks_kernel_parse_version(header->machines[machine].uname);

	if (start == KS_START_WAKEUP || (version && version < KERNEL_VERSION(4, 3, 0)))
		return "sched_wakeup";
	if (is_event_dropped(header, machine, "sched_wakeup") &&
	    !is_event_dropped(header, machine, "sched_waking"))
		return "sched_wakeup";
	return "sched_waking";
}

void cli_waits_note(const struct ks_tracker *tracker, const struct ks_header *header,
		    uint16_t machine, enum ks_start start)
{
	const struct ks_tracker_counts *counts = ks_tracker_get_counts(tracker, machine);
	const char *source = header->machines[machine].source;
	bool wakings = counts->events[KS_SCHED_WAKING];

	if (!counts->events[KS_SCHED_SWITCH])
		return;
	if (!counts->events[KS_SCHED_WAKEUP] && !wakings) {
		g_autofree char *advice =
			format_advice(header, machine, choose_wakeup_event(header, machine, start));

		cli_note("%s: no wake-up events, so only preemption and run times are known; %s",
			 source, advice);
	} else if (!counts->events[KS_SCHED_WAKEUP] && start == KS_START_WAKEUP) {
		cli_note(
			"%s: no sched_wakeup events, so wake-up waits need ks-sched --start waking",
			source);
	}
	if (counts->unexplained.count || counts->mismatched.count)
		cli_note("%s: some waits may be missing: switch-ins without a wake-up: %" PRIu64
			 ", switches from an unexpected task: %" PRIu64 "; see ks-info --check",
			 source, counts->unexplained.count, counts->mismatched.count);
}

struct cli_waits cli_waits_derive(struct ks_reader *reader, enum ks_start start, bool with_sleeps)
{
	const struct ks_header *header = cli_check_pointer(ks_reader_header(reader, &cli_error));
	struct cli_waits waits = { .reader = reader, .start = start, .is_whole_input = true };

	for (size_t m = 0; m < header->n_machines; m++)
		waits.is_whole_input &= ks_machine_lacks_intervals(&header->machines[m],
								   with_sleeps);
	cli_check(ks_reader_push_interval_stage(reader, start, with_sleeps, &waits.tracker,
						&cli_error));
	return waits;
}

void cli_waits_finish(const struct cli_waits *waits)
{
	const struct ks_header *header = ks_reader_header(waits->reader, &cli_error);

	if (!waits->tracker)
		return;
	if (waits->is_whole_input)
		cli_waits_require_switches(waits->tracker, header,
					   ks_reader_get_name(waits->reader));
	for (uint16_t m = 0; m < header->n_machines; m++)
		cli_waits_note(waits->tracker, header, m,
			       ks_machine_get_start(&header->machines[m], waits->start));
}
