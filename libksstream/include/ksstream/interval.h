/* Runs, waits and other intervals: the entries whose event has an interval_kind. */
#ifndef KSSTREAM_INTERVAL_H
#define KSSTREAM_INTERVAL_H

#include <ksstream/event.h>
#include <ksstream/reader.h>

#pragma GCC visibility push(default)

/*
 * Makes the reader yield each machine's runs and waits among its entries, as after ks-sched.
 * Machines that have them already are left as they are. Call it before reading any entry.
 */
[[nodiscard]] int ks_reader_derive_intervals(struct ks_reader *reader, struct ks_error *err);
/* Likewise, and its sleeps, as after ks-sched --sleeps. */
[[nodiscard]] int ks_reader_derive_sleeps(struct ks_reader *reader, struct ks_error *err);

/* What an interval's entry says beyond its task, CPU and end. */
struct ks_interval {
	int64_t start; /* of a discarded wait, the earliest possible */
	struct ks_bytes comm; /* borrowed from the payload; may be empty */
	uint32_t life;
	bool uncertain;
	bool initial; /* the wait may have begun before the data */
	bool partial;
};

struct ks_intervals;

/* The result lasts as long as events. */
struct ks_intervals *ks_intervals_new(struct ks_events *events);

/* Takes an entry whose event has an interval_kind. Fails if it has no possible duration. */
int ks_intervals_read(struct ks_intervals *intervals, const struct ks_entry *entry,
		      struct ks_interval *interval, struct ks_error *err);

#pragma GCC visibility pop

#endif
