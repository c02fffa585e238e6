#include <ksstream/interval.h>
#include <ksstream/names.h>

#include "event/classifier.h"
#include "event/filtered.h"
#include "event/tgids.h"
#include "event_filter.h"
#include "matcher.h"
#include "name_lookup.h"
#include "stream/vectors.h"

/* Exists for each event whose entries can match. */
struct event_rule {
	const struct ks_predicate *predicate; /* NULL if binding failed */
};

struct ks_matcher {
	struct ks_selector *selector;
	const struct ks_header *header;
	struct ks_events *events;
	struct ks_event_filter *filter;
	struct ks_classifier *rules;
	struct ks_intervals *intervals;
	struct ks_names *names; /* NULL unless the selector tests names */
	struct ks_tgids *tgids; /* NULL unless the selector tests them */
	int32_t unknown_tgid_pid; /* the first task that was rejected for an unknown tgid, or 0 */
	struct ks_cache comm_results; /* by interned name */
	uint8_t column_results[KS_MAX_MATRIX]; /* by row */
	bool has_checked_names;
	bool has_matched;
	struct ks_error bind_error;
};

static void *classify_event(void *context, const struct ks_event *event)
{
	struct ks_matcher *matcher = context;
	struct event_rule rule;
	int result = ks_event_filter_bind(matcher->filter, event, &rule.predicate,
					  &matcher->bind_error);

	return result || rule.predicate ? g_memdup2(&rule, sizeof(rule)) : nullptr;
}

struct ks_matcher *ks_matcher_new(struct ks_selector *selector, struct ks_reader *reader,
				  struct ks_events *events, struct ks_error *err)
{
	struct ks_matcher *matcher = KS_NEW(events, struct ks_matcher, 1);

	matcher->selector = selector;
	matcher->header = ks_events_get_header(events);
	matcher->events = events;
	matcher->filter = ks_event_filter_new(selector, reader, events);
	matcher->rules = ks_classifier_new(events, classify_event, matcher);
	matcher->intervals = ks_intervals_new(events);
	matcher->has_checked_names = ks_header_has_all_formats(matcher->header);
	if (selector->comm_count || (selector->where && ks_filter_uses_comm(selector->where)))
		matcher->names = ks_names_new(events);
	if (selector->tgids.n_ranges) {
		if (ks_header_check_tgids(matcher->header, err))
			return nullptr;
		matcher->tgids = ks_tgids_new(events);
	}
	if (matcher->has_checked_names && ks_event_filter_check(matcher->filter, err))
		return nullptr;
	return matcher;
}

/* The possible results for a set of entries, as bits. */
enum match_set { MATCH_ALL = 1, MATCH_NONE = 2, MATCH_SOME = MATCH_ALL | MATCH_NONE };

static enum match_set intersect_matches(enum match_set a, enum match_set b)
{
	return (a & b & MATCH_ALL) | ((a | b) & MATCH_NONE);
}

static enum match_set match_format(struct ks_matcher *matcher, uint16_t machine,
				   const struct ks_format *format)
{
	const struct ks_selector *selector = matcher->selector;

	if (!ks_event_filter_can_match(matcher->filter, machine, format))
		return MATCH_NONE;
	if (selector->where || ks_selector_restricts_tasks(selector) || selector->cpus.n_ranges ||
	    (selector->has_window && selector->invert))
		return MATCH_SOME;
	return MATCH_ALL;
}

static enum ks_filtered get_filter_state(enum match_set matches, bool invert)
{
	if (matches == MATCH_SOME)
		return KS_THINNED;
	return (matches == MATCH_ALL) != invert ? KS_INTACT : KS_DROPPED;
}

void ks_matcher_update_header(struct ks_matcher *matcher, struct ks_header *header)
{
	const struct ks_selector *selector = matcher->selector;
	g_autofree enum match_set *by_format = g_new0(enum match_set, header->n_formats);
	g_autofree enum match_set *by_machine = g_new0(enum match_set, header->n_machines);

	for (size_t s = 0; s < header->n_streams; s++)
		by_machine[header->streams[s].machine] |=
			ks_number_set_allows(&selector->streams, (int64_t)s) ? MATCH_ALL :
									       MATCH_NONE;
	for (size_t m = 0; m < header->n_machines; m++) {
		struct ks_machine *machine = &header->machines[m];
		g_autofree enum ks_filtered *states = g_new0(enum ks_filtered, machine->n_formats);

		for (size_t f = 0; f < machine->n_formats; f++) {
			const struct ks_format *format = &header->formats[machine->formats[f]];
			enum match_set *matches = &by_format[machine->formats[f]];

			if (ks_event_is_mark(format->id))
				continue;
			if (!*matches)
				*matches = match_format(matcher, (uint16_t)m, format);
			states[f] = get_filter_state(intersect_matches(*matches,
								       by_machine[m] ?: MATCH_ALL),
						     selector->invert);
		}
		ks_machine_note_filter(header, machine, states);
	}
}

static void match_known_name(void *selector, uint16_t, int32_t, const char *name)
{
	ks_selector_matches_comm(selector, name);
}

int ks_matcher_finish(struct ks_matcher *matcher, struct ks_error *err)
{
	struct ks_selector *selector = matcher->selector;
	struct ks_time_range range = ks_header_get_time_range(matcher->header);
	int warning_count;

	if (!matcher->has_checked_names && ks_event_filter_check(matcher->filter, err))
		return -1;
	warning_count = ks_event_filter_finish(matcher->filter, err);
	/* Without any time range the input is empty, or the window is outside it. */
	if (warning_count < 0 || ks_time_range_is_empty(range))
		return MIN(warning_count, 0);
	if (matcher->tgids && ks_tgids_check_stated(matcher->tgids, err))
		return -1;
	ks_selector_warn_unknown_tgid(selector, matcher->unknown_tgid_pid);
	if (selector->comm_count)
		ks_names_foreach(matcher->names, match_known_name, selector);
	if (!ks_selector_warn_unmatched_comms(selector) && !warning_count &&
	    !matcher->has_matched && selector->warn)
		selector->warn("no entry matches the selection");
	return 0;
}

bool ks_matcher_needs_payloads(const struct ks_matcher *matcher)
{
	const struct ks_selector *selector = matcher->selector;

	return ks_selector_restricts_tasks(selector) || selector->where || selector->has_window;
}

/* A derived entry can stay in the output although its columns do not match. */
static bool is_exempt(struct ks_matcher *matcher, uint16_t stream, int32_t id)
{
	return ks_selector_clips(matcher->selector) || ks_event_is_mark(id) ||
	       ks_events_get(matcher->events, matcher->header->streams[stream].machine, id)
			       ->interval_status != KS_INTERVAL_COMPLETE;
}

/* The tests that a row's columns pass, as bits. */
enum { IN_WINDOW = 1, IN_STREAMS = 2, IN_CPUS = 4, IN_PIDS = 8, IN_ALL = 15, IS_DERIVED = 16 };

/* One loop per column and range, so that each is vectorised. */
#define TEST_COLUMN(results, count, column, ranges, range_count, bit) \
	for (size_t r = 0; r < (range_count); r++) { \
		typeof(*(column)) *restrict values = (column); \
		typeof(*(column)) first = (typeof(first))(ranges)[r].first; \
		typeof(*(column)) last = (typeof(last))(ranges)[r].last; \
\
		for (uint32_t i = 0; i < (count); i++) \
			(results)[i] |= ((values[i] >= first) & (values[i] <= last)) ? (bit) : 0; \
	}

TARGET_CLONES static void test_columns(const struct ks_selector *selector,
				       const struct ks_matrix *matrix, uint8_t *restrict results)
{
	const struct ks_number_set streams = selector->streams;
	const struct ks_number_set cpus = selector->cpus;
	const struct ks_number_set pids = selector->pids;
	const int32_t *restrict ids = matrix->event;
	const uint8_t *restrict visible = matrix->visible;
	uint32_t count = matrix->count;
	uint8_t untested = (selector->has_window ? 0 : IN_WINDOW) |
			   (streams.n_ranges ? 0 : IN_STREAMS) | (cpus.n_ranges ? 0 : IN_CPUS) |
			   (pids.n_ranges ? 0 : IN_PIDS);

	/* A rewritten pid must be read from the payload. */
	for (uint32_t i = 0; i < count; i++)
		results[i] = untested | (ids[i] < 0 ? IS_DERIVED : 0) |
			     (visible[i] & KS_UNTOUCHED ? 0 : IN_PIDS);
	TEST_COLUMN(results, count, matrix->ts, &selector->window, selector->has_window, IN_WINDOW)
	TEST_COLUMN(results, count, matrix->stream, streams.ranges, streams.n_ranges, IN_STREAMS)
	TEST_COLUMN(results, count, matrix->cpu, cpus.ranges, cpus.n_ranges, IN_CPUS)
	TEST_COLUMN(results, count, matrix->pid, pids.ranges, pids.n_ranges, IN_PIDS)
}

uint32_t ks_matcher_find_candidates(struct ks_matcher *matcher, const struct ks_matrix *matrix,
				    uint32_t *rows)
{
	bool needs_all = matcher->selector->invert || matcher->names || matcher->tgids;
	const uint8_t *results = matcher->column_results;
	uint32_t row_count = matrix->count;
	uint32_t passed_count = 0;
	uint32_t count = 0;

	test_columns(matcher->selector, matrix, matcher->column_results);
	for (uint32_t i = 0; i < row_count; i++) {
		rows[passed_count] = i;
		passed_count += needs_all | (results[i] >= IN_ALL);
	}
	if (needs_all)
		return passed_count;
	for (uint32_t i = 0; i < passed_count; i++) {
		uint32_t row = rows[i];
		int32_t id = matrix->event[row];

		rows[count] = row;
		if (id < 0 && is_exempt(matcher, matrix->stream[row], id))
			count++;
		else if ((results[row] & IN_ALL) == IN_ALL)
			count += !!ks_classifier_get(matcher->rules, matrix->stream[row], id);
	}
	return count;
}

/* name is interned. Its result is cached as an element's address in a constant array. */
static bool matches_comm(struct ks_matcher *matcher, const char *name)
{
	static const bool results[] = { false, true };
	const bool *result = ks_cache_get(&matcher->comm_results, (uintptr_t)name);

	if (!result)
		result = ks_cache_put(
			&matcher->comm_results, (uintptr_t)name,
			(void *)&results[ks_selector_matches_comm(matcher->selector, name)]);
	return *result;
}

/* Returns 1, 0 or -1. An interval stays if any part of it lies in the time that stays. */
static int test_time(struct ks_matcher *matcher, const struct ks_entry *entry, struct ks_error *err)
{
	struct ks_interval interval = { .start = entry->ts };
	struct ks_time_range window = matcher->selector->window;

	if (entry->event < 0 && ks_events_of(matcher->events, entry)->interval_kind &&
	    ks_intervals_read(matcher->intervals, entry, &interval, err))
		return -1;
	if (matcher->selector->invert)
		return interval.start >= window.first && entry->ts <= window.last;
	return entry->ts >= window.first && interval.start <= window.last;
}

/* Returns 1, 0 or -1. */
static int test_event(struct ks_matcher *matcher, const struct ks_entry *entry, const char *comm,
		      struct ks_error *err)
{
	const struct event_rule *rule = ks_classifier_get(matcher->rules, entry->stream,
							  entry->event);

	if (!rule || !matcher->selector->where)
		return !!rule;
	if (!rule->predicate)
		return ks_fail(err, "%s", matcher->bind_error.text);
	return ks_event_filter_test(matcher->filter, rule->predicate, entry, comm, err);
}

/* NULL unless the selector tests names. */
static const char *get_task_name(struct ks_matcher *matcher, const struct ks_entry *entry)
{
	if (!matcher->names)
		return nullptr;
	return ks_names_get(matcher->names, matcher->header->streams[entry->stream].machine,
			    entry->pid);
}

static bool matches_tgid(struct ks_matcher *matcher, const struct ks_entry *entry)
{
	int32_t tgid = ks_tgids_get(matcher->tgids, matcher->header->streams[entry->stream].machine,
				    entry->pid);

	if (tgid == KS_UNKNOWN_PID && !matcher->unknown_tgid_pid && entry->pid > 0 &&
	    !ks_event_is_task_attribute(entry->event))
		matcher->unknown_tgid_pid = entry->pid;
	return ks_number_set_contains(&matcher->selector->tgids, tgid);
}

static bool matches_task(struct ks_matcher *matcher, const struct ks_entry *entry, const char *comm)
{
	return (!matcher->selector->comm_count || matches_comm(matcher, comm)) &&
	       ks_number_set_allows(&matcher->selector->pids, entry->pid) &&
	       (!matcher->tgids || matches_tgid(matcher, entry));
}

bool ks_matcher_matches_task(struct ks_matcher *matcher, const struct ks_entry *entry)
{
	return matches_task(matcher, entry, get_task_name(matcher, entry));
}

/* As ks_matcher_test(), before any inversion. */
static int test_entry(struct ks_matcher *matcher, const struct ks_entry *entry,
		      struct ks_error *err)
{
	const struct ks_selector *selector = matcher->selector;
	const char *comm;
	int result;

	if (matcher->names)
		ks_names_update(matcher->names, entry);
	if (matcher->tgids)
		ks_tgids_update(matcher->tgids, entry);
	comm = get_task_name(matcher, entry);
	if (!matches_task(matcher, entry, comm) ||
	    !ks_selector_matches_cpu(selector, entry->stream, entry->cpu))
		return KS_HIDE_ALL;
	result = selector->has_window ? test_time(matcher, entry, err) : 1;
	if (result <= 0)
		return result ?: KS_HIDE_ALL;
	result = test_event(matcher, entry, comm, err);
	if (result <= 0)
		return result ?: KS_HIDE_EVENT;
	matcher->has_matched |= !ks_event_is_task_attribute(entry->event);
	return 0;
}

int ks_matcher_test(struct ks_matcher *matcher, const struct ks_entry *entry, struct ks_error *err)
{
	const struct ks_selector *selector = matcher->selector;
	struct ks_entry recorded;
	int result;

	if (ks_event_is_mark(entry->event))
		return 0;
	if (!(entry->visible & KS_UNTOUCHED) && ks_matcher_needs_payloads(matcher)) {
		recorded = *entry;
		recorded.pid = ks_entry_get_recorded_pid(matcher->header, entry);
		entry = &recorded;
	}
	result = test_entry(matcher, entry, err);
	if (result < 0 || !selector->invert)
		return result;
	if (result)
		return 0;
	return selector->events || selector->where ? KS_HIDE_EVENT : KS_HIDE_ALL;
}
