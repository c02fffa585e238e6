/*
 * An open, discarded or uncertain interval shows that the samples are incomplete.
 * It can fail a selector that the true interval would match, since it lacks
 * fields, or has only a bound for its duration and an estimate for its CPU. Such
 * an entry is hidden instead of removed, so that a budget still sees it.
 */
#ifndef KS_INCOMPLETE_H
#define KS_INCOMPLETE_H

#include "matcher.h"

/*
 * True if a ks/discarded entry with this reason stands for one wait, on the entry's
 * CPU and no longer than its duration. With any other reason, more waits may be missing.
 */
static inline bool ks_discard_is_single_wait(struct ks_bytes reason)
{
	return ks_bytes_equal_string(reason, "no_wakeup") ||
	       ks_bytes_equal_string(reason, "ambiguous") ||
	       ks_bytes_equal_string(reason, "unknown_start");
}

struct ks_incomplete_test;

/* The arguments must outlive the result. */
struct ks_incomplete_test *ks_incomplete_test_new(const struct ks_selector *selector,
						  struct ks_matcher *matcher,
						  struct ks_events *events);

/* Takes a derived entry that ks_matcher_test() has just rejected. Returns 1 to keep it, 0 or -1. */
[[nodiscard]] int ks_incomplete_test_entry(struct ks_incomplete_test *test,
					   const struct ks_entry *entry, struct ks_error *err);

#endif
