/* Writes a time range of a backlog as a stream that stands alone. */
#ifndef KS_EXCERPT_H
#define KS_EXCERPT_H

#include "backlog.h"
#include "event/symbols.h"
#include "trigger.h"

/* Returns a writer that has written header, or NULL. The callee finishes and frees it. */
typedef struct ks_writer *ks_excerpt_open_fn(void *context, const struct ks_header *header,
					     struct ks_error *err);

/*
 * Writes the entries in range, which backlog->range must include. They follow a ks/current_task
 * for each CPU, and have the task names and symbols that they need.
 */
[[nodiscard]] int ks_excerpt_write(const struct ks_backlog *backlog, struct ks_symbols *symbols,
				   const struct ks_trigger *trigger, struct ks_time_range range,
				   ks_excerpt_open_fn *open, void *context, struct ks_error *err);

#endif
