/*
 * Keeps tgids right in a stream that lacks the entries that stated them. Where the output would
 * give a task another tgid than the input, a hidden ks/task_tgid precedes the next entry that is
 * about that task.
 */
#ifndef KS_TGID_WRITER_H
#define KS_TGID_WRITER_H

#include "name_writer.h"
#include "tgids.h"

struct ks_tgid_writer;

/*
 * Adds the format of ks/task_tgid to header, which is that of events. base is NULL, or has seen the
 * entries before those passed to the writer. emit receives only the
 * ks/task_tgid entries. The result lasts as long as events.
 */
struct ks_tgid_writer *ks_tgid_writer_new(struct ks_events *events, struct ks_header *header,
					  const struct ks_tgids *base, ks_entry_fn *emit,
					  void *context, struct ks_error *err);

/* Takes the rows from first to before end, which the output lacks. Needs their payloads. */
void ks_tgid_writer_skip(struct ks_tgid_writer *writer, const struct ks_matrix *matrix,
			 uint32_t first, uint32_t end);

/* Emits the tgids that must precede an entry. The caller then writes it, unless it is a
 * ks/task_tgid. */
[[nodiscard]] int ks_tgid_writer_prepare_entry(struct ks_tgid_writer *writer,
					       const struct ks_entry *entry, struct ks_error *err);

#endif
