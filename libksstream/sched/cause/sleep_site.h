/* Names the parts of a sleep's context. Call these after the last entry. */
#ifndef KS_SLEEP_SITE_H
#define KS_SLEEP_SITE_H

#include "task_context.h"

/* The KS_CAUSE_SLEEP of the timer, or of the block request, that ended a sleep; else NULL. */
const struct ks_cause *ks_sleep_context_get_timer(struct ks_history *history, uint16_t machine,
						  const struct sleep_context *context);
const struct ks_cause *ks_sleep_context_get_request(struct ks_history *history,
						    const struct sleep_context *context);

/* A sleep's context, by name. Each pointer may be NULL; the owner frees stack with g_free(). */
struct ks_sleep_site {
	const char *syscall, *lock;
	const char *blocked_function; /* by sched_blocked_reason */
	bool is_io_wait;
	struct ks_block_request request;
	const char **stack; /* the innermost frame first; it ends with NULL */
};

/* The function that went to sleep: the blocked one, else the stack's innermost outside the
 * scheduler. */
const char *ks_sleep_site_get_function(const struct ks_sleep_site *site);

struct ks_sleep_site ks_sleep_context_describe(struct ks_history *history, uint16_t machine,
					       const struct sleep_context *context);

#endif
