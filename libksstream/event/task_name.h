/* The parts of ks_names, for library code that has its own order of entries or table of tasks. */
#ifndef KS_TASK_NAME_H
#define KS_TASK_NAME_H

#include <ksstream/names.h>

enum { KS_COMM_SIZE = 16, KS_MAX_STATED_NAMES = 2 };

/* The field of ks/task_name. The entry's pid is the task. */
#define KS_TASK_NAME_FIELD "task_name"

struct ks_task_name {
	uint64_t key; /* machine and pid */
	const char *text; /* interned */
	const char *written; /* in a ks_name_writer: the name that its output gives the task */
	uint8_t comm[KS_COMM_SIZE]; /* the field that text came from; zeros if of another size */
	bool is_pinned;
};

/* A name in an entry's payload. It ends at a NUL or at its size. */
struct ks_stated_name {
	int32_t pid;
	struct ks_bytes name;
};

/* Whether the event's entries can change a task's name. */
bool ks_event_states_names(const struct ks_event *event);

/* Returns how many tasks the entry names, without applying the names. */
unsigned int ks_names_read(struct ks_names *names, const struct ks_entry *entry,
			   struct ks_stated_name stated[KS_MAX_STATED_NAMES]);

/* Applies the names that an entry states, to written too if asked. Returns entry->pid's task. */
struct ks_task_name *ks_names_apply_entry(struct ks_names *names, const struct ks_entry *entry,
					  bool is_written);

/* Applies the names that the rows from first to before end state. */
void ks_names_apply_rows(struct ks_names *names, const struct ks_matrix *matrix, uint32_t first,
			 uint32_t end);

/*
 * Finds a task, or adds it under its saved name. The result lasts until names is given another
 * entry, which may pack the tasks that are not pinned.
 */
struct ks_task_name *ks_names_find(struct ks_names *names, uint16_t machine, int32_t pid);

/* As ks_names_find(), but the result lasts until ks_names_release(). */
struct ks_task_name *ks_names_pin(struct ks_names *names, uint16_t machine, int32_t pid);

/* Packs a pinned task, which keeps its name, and frees the record. */
void ks_names_release(struct ks_names *names, struct ks_task_name *task);

/* The slow path of ks_names_set(). */
void ks_names_replace(struct ks_names *names, struct ks_task_name *task, struct ks_bytes name);

/* Renames a task. An empty name changes nothing, and neither does any name for pid 0. */
static inline void ks_names_set(struct ks_names *names, struct ks_task_name *task,
				struct ks_bytes name)
{
	if (name.size == KS_COMM_SIZE ? memcmp(name.data, task->comm, KS_COMM_SIZE) != 0 :
					name.size)
		ks_names_replace(names, task, name);
}

#endif
