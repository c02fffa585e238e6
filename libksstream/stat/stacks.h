/*
 * The weight of each recorded call stack within each group, for flame graphs.
 *
 * A kernel_stack or user_stack entry belongs to the previous event of its CPU, interrupt context
 * and task. A run, wait or sleep has the stack of the sched_switch at which its task left the CPU.
 */
#ifndef KS_STACKS_H
#define KS_STACKS_H

#include "event/symbols.h"
#include "groups.h"

constexpr char KS_FRAME_SEPARATOR = '\n';

struct ks_stack_total {
	const struct ks_group *group;
	const char
		*frames; /* symbols or addresses, outermost first; NULL for samples without any */
	__int128 weight;
	uint64_t count;
};

struct ks_stacks {
	GHashTable *totals; /* a set of struct ks_stack_total */
	bool has_stacks; /* in the inputs, whether selected or not */
	bool lacks_symbols; /* a machine with stacks has no kernel symbols */
};

struct ks_stacks *ks_stacks_new(void);

/* In the order in which they are recorded. */
enum ks_stack_part { KS_NOT_A_STACK, KS_KERNEL_STACK, KS_USER_STACK };

/* What an event means to a matcher. */
struct ks_stack_event {
	enum ks_stack_part part;
	const struct ks_field *caller, *size; /* NULL unless it is a stack */
	bool is_switch;
};

struct ks_stack_event ks_stack_event_classify(const struct ks_event *event);

/* Matches the stacks of one input with its samples. It interns the frames in groups. */
struct ks_stack_matcher;

struct ks_stack_matcher *ks_stack_matcher_new(struct ks_stacks *stacks, struct ks_groups *groups,
					      const struct ks_header *header,
					      struct ks_symbols *symbols);

/* Adds the samples that may still have awaited a stack, and frees matcher. */
void ks_stack_matcher_finish(struct ks_stack_matcher *matcher);

/* The number of distinct stacks so far. */
size_t ks_stack_matcher_count_stacks(const struct ks_stack_matcher *matcher);

/*
 * Pass every entry, hidden or not, in order. Returns false for a stack whose event, or another
 * part of the same stack, is a sample already.
 */
bool ks_stack_matcher_add_entry(struct ks_stack_matcher *matcher, const struct ks_entry *entry,
				const struct ks_stack_event *event);

/* The stack that a sample has. */
enum ks_stack_origin {
	KS_STACK_NONE,
	KS_STACK_OWN, /* that of its recorded entry */
	KS_STACK_SWITCH_AT, /* that of its task's switch-out at switch_ts */
	KS_STACK_LAST_SWITCH, /* that of its task's last switch-out, unless events were lost since
			       */
};

/* entry is the one that was passed last. The frames and count of sample are ignored. */
void ks_stack_matcher_add_sample(struct ks_stack_matcher *matcher, const struct ks_entry *entry,
				 enum ks_stack_origin origin, int64_t switch_ts,
				 struct ks_stack_total sample);

#endif
