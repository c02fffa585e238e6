/*
 * A selection of entries, and its tests of tasks, CPUs and streams. matcher.h
 * tests whole entries, and ks_reader_select() removes the others from a reader.
 */
#ifndef KS_SELECTOR_H
#define KS_SELECTOR_H

#include <ksstream/reader.h>

#include "event/expression/filter.h"

/* A union of inclusive ranges. Zero-initialise it, and g_free() its ranges. */
struct ks_number_set {
	struct ks_time_range *ranges;
	size_t n_ranges;
};

static inline bool ks_number_set_contains(const struct ks_number_set *set, int64_t value)
{
	for (size_t i = 0; i < set->n_ranges; i++)
		if (value >= set->ranges[i].first && value <= set->ranges[i].last)
			return true;
	return false;
}

/* An empty set is no restriction. */
static inline bool ks_number_set_allows(const struct ks_number_set *set, int64_t value)
{
	return !set->n_ranges || ks_number_set_contains(set, value);
}

struct ks_comm_pattern {
	char *glob;
	char *list; /* the text that glob was split from; it matches as one glob too */
	bool has_matched;
};

/* An entry must match every member that is set. A zeroed selector matches all entries. */
struct ks_selector {
	struct ks_number_set pids, tgids, cpus, streams; /* within the types of ks_entry */
	struct ks_comm_pattern *comms;
	size_t comm_count;
	GPtrArray *events; /* NULL, or a NULL-terminated array of ks_event_matches() patterns */
	struct ks_filter *where;
	bool has_window;
	struct ks_time_range window;
	bool invert; /* select the entries that do not match */
	bool hide; /* clear the visibility of unselected entries instead of removing them */
	/* Optional. Receives a message for each part of the selector that matches nothing. */
	[[gnu::format(printf, 1, 2)]] void (*warn)(const char *format, ...);
};

/* Adds task names or globs. A comma separates them, unless it is escaped or in brackets. */
void ks_selector_add_comms(struct ks_selector *selector, const char *list);

/* Also matches a pattern that the kernel would truncate to comm. Sets has_matched. */
bool ks_selector_matches_comm(struct ks_selector *selector, const char *comm);

static inline bool ks_selector_restricts_tasks(const struct ks_selector *selector)
{
	return selector->pids.n_ranges || selector->tgids.n_ranges || selector->comm_count;
}

/* Does not test tgids, which need a ks_matcher or a ks_tgid_history. */
static inline bool ks_selector_matches_task(struct ks_selector *selector, int32_t pid,
					    const char *comm)
{
	return ks_selector_matches_comm(selector, comm) &&
	       ks_number_set_allows(&selector->pids, pid);
}

static inline bool ks_selector_matches_cpu(const struct ks_selector *selector, uint16_t stream,
					   uint16_t cpu)
{
	return ks_number_set_allows(&selector->streams, stream) &&
	       ks_number_set_allows(&selector->cpus, cpu);
}

/* Whether the selector's streams include one of that machine. */
bool ks_selector_matches_machine(const struct ks_selector *selector, const struct ks_header *header,
				 uint16_t machine);

/* NULL if every event is selected. */
static inline char *const *ks_selector_get_event_patterns(const struct ks_selector *selector)
{
	return selector->events ? (char *const *)selector->events->pdata : nullptr;
}

static inline struct ks_time_range ks_selector_get_window(const struct ks_selector *selector)
{
	return selector->has_window ? selector->window : KS_TIME_RANGE_ALL;
}

/* Whether the stream is truncated to the window, instead of testing each entry's time. */
static inline bool ks_selector_clips(const struct ks_selector *selector)
{
	return selector->has_window && !selector->invert && !selector->hide;
}

/* Whether it names an event or field that the header would have only with derived intervals. */
bool ks_selector_needs_intervals(const struct ks_selector *selector,
				 const struct ks_header *header);

/* Warns of each name pattern that ks_selector_matches_comm() never matched. Returns their count. */
size_t ks_selector_warn_unmatched_comms(const struct ks_selector *selector);

/* Warns that the task pid, unless that is 0, has an unknown tgid. */
void ks_selector_warn_unknown_tgid(const struct ks_selector *selector, int32_t pid);

/*
 * Makes the reader yield what ks-filter would write, and updates its header. Call
 * it before reading any entry. selector must outlive the reading.
 */
[[nodiscard]] int ks_reader_select(struct ks_reader *reader, struct ks_selector *selector,
				   struct ks_error *err);

#endif
