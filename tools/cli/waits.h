/* Derivation of waits in a program, and its diagnostics for incomplete traces. */
#ifndef CLI_WAITS_H
#define CLI_WAITS_H

#include <ksstream/reader.h>

#include "sched/tracker.h"

/* The derivation of one input's runs and waits. */
struct cli_waits {
	struct ks_reader *reader;
	const struct ks_tracker *tracker; /* NULL if the input has them already */
	enum ks_start start;
	bool is_whole_input; /* no machine had them */
};

/* Makes the reader yield intervals, as after ks-sched or ks-sched --sleeps. */
struct cli_waits cli_waits_derive(struct ks_reader *reader, enum ks_start start, bool with_sleeps);

/* After the last entry: refuses or notes what ks-sched does. */
void cli_waits_finish(const struct cli_waits *waits);

/* Fatal if there are entries, but no sched_switch among them. name is the input's. */
void cli_waits_require_switches(const struct ks_tracker *tracker, const struct ks_header *header,
				const char *name);

/* Notes on standard error which of a machine's waits are missing, and why. */
void cli_waits_note(const struct ks_tracker *tracker, const struct ks_header *header,
		    uint16_t machine, enum ks_start start);

#endif
