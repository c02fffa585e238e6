/* Keeps a tracker's memory flat while tasks come and go. */
#ifndef KS_DEAD_TASKS_H
#define KS_DEAD_TASKS_H

#include "tracker.h"

/*
 * Once the tracker has many tasks, releases those that died well before ts. Their names and lives
 * are kept. The caller must hold no ks_tracked_task that its hook on_release does not keep, and a
 * task's user may pass to another task.
 */
void ks_tracker_release_dead_tasks(struct ks_tracker *tracker, int64_t ts);

#endif
