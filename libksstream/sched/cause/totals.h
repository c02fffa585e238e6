/* Sums of time by cause, and by the chain of wakers that led to it. */
#ifndef KS_TOTALS_H
#define KS_TOTALS_H

#include "sched/cause.h"

/* A time with one cause. */
struct ks_cause_segment {
	const struct ks_cause *cause;
	int64_t from, to;
	int32_t cpu; /* on which the task ran, waited or was woken, or KS_NO_CPU */
	struct vcpu_history *vcpu; /* of that CPU, or NULL */
};

/* Receives the segments of an attribution. Those of one run or residency come in time order. */
struct ks_cause_sink {
	void (*add)(struct ks_cause_sink *sink, const struct ks_cause_segment *segment);
};

static inline void ks_sink_add(struct ks_cause_sink *sink, struct ks_cause_segment segment)
{
	if (segment.from < segment.to)
		sink->add(sink, &segment);
}

/* The last of the wakers that were followed. NULL is the empty chain: the task's own time. */
struct ks_waker_chain {
	const struct ks_waker_chain *parent; /* the wakers nearer to the explained task */
	const struct ks_cause *task; /* a KS_CAUSE_TASK, as it was at one of its wakings */
	uint32_t length;
};

/* Represents every chain past the max_size of a ks_cause_totals. Its task is NULL. */
extern const struct ks_waker_chain ks_waker_chain_omitted;

/* The KS_CAUSE_TASK of each waker, the nearest first. Empty if chain is omitted. Unref it. */
GPtrArray *ks_waker_chain_list_tasks(const struct ks_waker_chain *chain);

struct ks_share {
	const struct ks_waker_chain *chain;
	const struct ks_cause *cause;
	int64_t duration;
	int64_t baseline; /* the duration before; see comparison.h */
	/* An occurrence is contiguous, except for the interrupts and host time nested in it. */
	uint64_t count;
	int64_t max_duration;
	int32_t cpu; /* of the longest occurrence, or KS_NO_CPU */
	bool has_several_cpus;
	/* The part of duration that is a priority inversion, and the task that it blocked. */
	int64_t inversion_duration;
	const struct ks_cause *blocked_task;
	int64_t pending_inversion; /* private to chain.c */
};

/* A total order of causes and chains by their values, so it holds between two inputs. */
int ks_shares_compare_keys(const struct ks_share *left, const struct ks_share *right);

/* The largest first. */
struct ks_shares {
	struct ks_share *items;
	size_t count;
	GHashTable *chains; /* owns those of items; may be NULL */
};

void ks_shares_release(struct ks_shares *shares);

/* The share with the longest priority inversion, or NULL. */
const struct ks_share *ks_shares_find_inversion(struct ks_shares shares);

enum { KS_NESTING_LEVELS = 4 };

/* Start it as ks_cause_totals_make(). */
struct ks_cause_totals {
	struct ks_cause_sink sink; /* adds to the empty chain */
	size_t max_size; /* of the shares and chains together, before chains are omitted */
	struct ks_causes *causes; /* creates the folded causes; if it is NULL, there are none */
	bool folds_names; /* all tasks are folded by name, not only those past the share limit */
	/* Optional. Called for each segment that is added. */
	void (*on_segment)(void *context, const struct ks_cause_segment *segment,
			   const struct ks_waker_chain *chain);
	void *context;
	size_t size; /* read-only: the number of shares and chains */
	/* Private: */
	GHashTable *shares, *chains;
	int64_t duration; /* of all shares */
	struct occurrence {
		struct ks_share *share;
		int64_t duration;
	} occurrences[KS_NESTING_LEVELS]; /* those that the next segment may continue */
	int64_t end; /* of the latest segment */
};

struct ks_cause_totals ks_cause_totals_make(void);

/* True if totals has too many shares to add one for a task with so short a segment. */
bool ks_cause_totals_is_full(const struct ks_cause_totals *totals, int64_t duration);

/* The result lasts until totals is emptied. */
struct ks_share *ks_cause_totals_add(struct ks_cause_totals *totals,
				     const struct ks_waker_chain *chain,
				     const struct ks_cause_segment *segment);

/*
 * chain followed by waker. It lasts as long as the shares that totals yields next. If tasks are
 * folded, consecutive wakers with one name count once.
 */
const struct ks_waker_chain *ks_cause_totals_extend_chain(struct ks_cause_totals *totals,
							  const struct ks_waker_chain *chain,
							  const struct ks_cause *waker);

/* Empties totals, which then owns no memory. */
struct ks_shares ks_cause_totals_take_shares(struct ks_cause_totals *totals);

#endif
