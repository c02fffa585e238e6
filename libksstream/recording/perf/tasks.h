/* Task names and process ids, from the COMM and FORK records of a perf.data file. */
#ifndef PERF_TASKS_H
#define PERF_TASKS_H

#include <ksstream/header.h>
#include <ksstream/matrix.h>

#include "event/task_name.h"

/* A COMM record, or a FORK record, whose task inherits the name of parent_pid. */
struct task_record {
	int64_t ts; /* 0 for a task that existed before the recording */
	int32_t pid, tgid;
	int32_t parent_pid;
	bool is_fork;
	bool reuses_pid; /* set by ks_perf_tasks_finish() */
	char name[KS_COMM_SIZE];
};

struct task_table {
	struct task_record *records; /* after ks_perf_tasks_finish(), only renames and reuses */
	size_t n_records;
	size_t next_rename;
	GHashTable *global_pids; /* by pid in the recorder's namespace; NULL if the two are equal */
	struct ks_matrix output;
};

void ks_perf_tasks_release(struct task_table *tasks);

[[nodiscard]] int ks_perf_tasks_add(struct task_table *tasks, const struct task_record *record,
				    struct ks_error *err);

/* For a sample whose thread id, in the recorder's pid namespace, differs from its common_pid. */
void ks_perf_tasks_map_pid(struct task_table *tasks, int32_t pid, int32_t global_pid);

/* Gives machine 0 each task's first name and tgid. */
[[nodiscard]] int ks_perf_tasks_finish(struct task_table *tasks, struct ks_header *header,
				       struct ks_error *err);

/*
 * Returns matrix, or a copy with a ks/task_name before the first entry after each rename, and a
 * ks/task_tgid before the first after each fork that reuses a pid.
 */
struct ks_matrix *ks_perf_tasks_insert_renames(struct task_table *tasks, struct ks_matrix *matrix);

#endif
