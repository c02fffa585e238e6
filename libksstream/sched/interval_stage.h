/* The work of ks-sched, as a stage of a reader. */
#ifndef KS_INTERVAL_STAGE_H
#define KS_INTERVAL_STAGE_H

#include <ksstream/reader.h>

#include "tracker.h"

static inline bool ks_machine_lacks_intervals(const struct ks_machine *machine, bool with_sleeps)
{
	return !*machine->sched || (with_sleeps && !machine->sleeps);
}

/* Where an earlier ks-sched has started the machine's wake-up waits, else fallback. */
static inline enum ks_start ks_machine_get_start(const struct ks_machine *machine,
						 enum ks_start fallback)
{
	if (!*machine->sched)
		return fallback;
	return strcmp(machine->sched, ks_start_names[KS_START_WAKEUP]) ? KS_START_WAKING :
									 KS_START_WAKEUP;
}

/*
 * As ks_reader_derive_intervals() or ks_reader_derive_sleeps(), with wake-up waits that begin at
 * start. *tracker belongs to the reader; it is NULL if every machine has its intervals already.
 */
[[nodiscard]] int ks_reader_push_interval_stage(struct ks_reader *reader, enum ks_start start,
						bool with_sleeps, const struct ks_tracker **tracker,
						struct ks_error *err);

#endif
