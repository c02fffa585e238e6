/* Private to stat/: the state of ks_stats_add_input(). */
#ifndef KS_STAT_INPUT_STATE_H
#define KS_STAT_INPUT_STATE_H

#include <ksstream/names.h>

#include "event/classifier.h"
#include "event/tgids.h"
#include "event/value_name.h"
#include "stats.h"

enum ks_stat_wait { KS_STAT_WAKEUP, KS_STAT_PREEMPT, KS_STAT_WAIT_COUNT };

/* What a stream has been seen to contain. */
enum : uint8_t {
	KS_STAT_HAS_GAP = 1,
	KS_STAT_HAS_SCHEDULER_ENTRY = 2,
	KS_STAT_HAS_OTHER_ENTRY = 4
};

struct ks_stat_machine {
	const char *source; /* interned, and unique among all inputs */
	bool has_waits[KS_STAT_WAIT_COUNT];
	bool has_discarded_wakeups;
	bool has_durations; /* the query measures some of its intervals */
	bool measures_waits;
	bool has_wakeup_samples;
	bool has_timers; /* the lateness of one of those is valid */
};

struct ks_stat_input {
	struct ks_stats *stats;
	const struct ks_query *query;
	struct ks_reader *reader;
	const struct ks_header *header;
	struct ks_events *events;
	struct ks_symbols *symbols;
	struct ks_classifier *plans;
	struct ks_names *names; /* NULL unless a key needs the names of entries' tasks */
	struct ks_tgids *tgids; /* NULL unless that is a key */
	struct ks_stack_matcher *stack_matcher; /* NULL unless the query needs stacks */
	struct ks_stat_machine *machines;
	uint8_t *stream_flags;
	unsigned int first_stream; /* the value of the stream key for stream 0 */
	struct ks_entry last_gap_begin; /* without its payload */
	bool has_task_key;
	bool needs_steal;
	/* NULL, or the groups by event, pid and life, if no key depends on anything else. */
	struct ks_cache *task_groups;
	bool tracks_names; /* from every entry; intervals carry their own */
	/* Checked once per matrix. err keeps the first failure. */
	bool has_failed;
	struct ks_error *err;
};

#define KS_STAT_FAIL(input, error_code, ...) \
	((input)->has_failed = (input)->has_failed || \
			       ks_fail_as((input)->err, error_code, __VA_ARGS__))

/* What the entries of one event contribute to the query. */
struct ks_event_plan {
	const struct ks_event *event;
	bool is_counted;
	bool has_namers;
	uint8_t stream_flags;
	enum ks_interval_kind interval_kind; /* set if value is the duration of an interval */
	const char *label; /* the value of the event key: "system/name" */
	const struct ks_field *value; /* NULL if entries are only counted */
	const struct ks_field *keys[KS_MAX_KEYS]; /* by key; NULL unless it is a field */
	struct ks_value_namer *namers[KS_MAX_KEYS]; /* by key; NULL unless its numbers have names */
	struct ks_stack_event stack_event;
	/* Of intervals, where they have them. */
	const struct ks_field *duration;
	const struct ks_field *comm, *life, *start, *uncertain, *inferred, *initial, *reason;
	const struct ks_field *timer, *timer_lateness, *total_latency, *steal, *steal_unknown;
	const struct ks_field *migrated, *self_duration;
	/*
	 * An open or discarded interval is no sample. It is added to the group of its complete
	 * event, if that is measured, even if it lacks a key's field.
	 */
	bool is_incomplete;
	bool adds_timer_lateness; /* to value, which is its duration, for a bound of the field */
	const struct ks_field *wait_kind; /* of a wait, which has a label for each kind */
	const char *labels[KS_STAT_WAIT_COUNT];
};

/* The ks_classify_fn of input->plans. It never returns NULL. */
void *ks_event_plan_new(void *context, const struct ks_event *event);

/* A machine's event of complete intervals with that id, if the query measures it; else NULL. */
const struct ks_event *ks_stat_get_measured_event(struct ks_stat_input *input, uint16_t machine,
						  enum ks_derived id);

/* Adds the entries at those indexes of a matrix to their groups. */
void ks_stat_add_entries(struct ks_stat_input *input, const struct ks_matrix *matrix,
			 const uint32_t *rows, uint32_t row_count);

#endif
