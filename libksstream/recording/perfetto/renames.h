/*
 * The prev_comm of a compact switch is the name that the task had at its switch-in. This corrects
 * it after a task_rename, which may be on any CPU, and so needs the merged entries.
 */
#ifndef KS_PFTRACE_RENAMES_H
#define KS_PFTRACE_RENAMES_H

#include <ksstream/event.h>

/* NULL if the header's machine has no compact switches, or no task_rename. */
struct pending_renames *ks_pftrace_renames_new(const struct ks_header *header);
void ks_pftrace_renames_free(struct pending_renames *renames);

/* Takes all matrices in order, and edits their payloads in place. */
void ks_pftrace_renames_apply(struct pending_renames *renames, struct ks_matrix *matrix);

#endif
