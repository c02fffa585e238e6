/*
 * Keeps task names right in a stream that lacks the entries that stated them.
 * Where the output would give an entry's task another name than the input, a
 * hidden ks/task_name entry is written before that entry.
 */
#ifndef KS_NAME_WRITER_H
#define KS_NAME_WRITER_H

#include <ksstream/event.h>

/* Receives entries in order. Returns 0 or -1. */
typedef int ks_entry_fn(void *context, const struct ks_entry *entry, struct ks_error *err);

/* Gives a machine the format of ks/task_name, unless it has it. */
int ks_task_name_define(struct ks_header *header, uint16_t machine, struct ks_error *err);

struct ks_name_writer;

/*
 * Adds the format of ks/task_name to header, which is that of events.
 * emit receives the output. It may drop the entries outside range, and no others.
 */
struct ks_name_writer *ks_name_writer_new(struct ks_events *events, struct ks_header *header,
					  struct ks_time_range range, ks_entry_fn *emit,
					  void *context, struct ks_error *err);

/* Every entry of the input goes to one of the next three functions, in order. */

/* Takes the rows from first to before end, which the output lacks. Needs their payloads. */
void ks_name_writer_skip(struct ks_name_writer *writer, const struct ks_matrix *matrix,
			 uint32_t first, uint32_t end);

/* Emits the entry, after the names that it needs. The input's own ks/task_name and ks/task_tgid are
 * not copied. */
int ks_name_writer_entry(struct ks_name_writer *writer, const struct ks_entry *entry,
			 struct ks_error *err);

/*
 * Likewise for an input that gives the name of entry->pid beside the entry, or
 * NULL. A name in the entry's payload takes precedence.
 */
int ks_name_writer_named_entry(struct ks_name_writer *writer, const struct ks_entry *entry,
			       const char *name, struct ks_error *err);

#endif
