/*
 * As KernelShark's sched plugin does, gives the next task's pid to each
 * sched_switch, and to the last entry after it that has the previous task's.
 */
#ifndef KS_PID_REWRITER_H
#define KS_PID_REWRITER_H

#include <ksstream/event.h>

struct ks_pid_rewriter;

/*
 * Skips the machines that have been through ks-sched. At each later call, held
 * must end with the entries that were passed before and can still change.
 */
struct ks_pid_rewriter *ks_pid_rewriter_new(struct ks_events *events, struct ks_matrix *held);

/* Rewrites entries of matrix and of held. Returns the ts before which all entries are final. */
int64_t ks_pid_rewriter_apply(struct ks_pid_rewriter *rewriter, struct ks_matrix *matrix);

/* Likewise when time reaches ts without an entry. INT64_MAX makes all entries final. */
int64_t ks_pid_rewriter_advance(struct ks_pid_rewriter *rewriter, int64_t ts);

#endif
