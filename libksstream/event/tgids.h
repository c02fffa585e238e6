/*
 * The process (thread group) of a task at the time of an entry: the latest that an entry up to
 * that one states, else the one in the header's tgids. format/README.md has the rules.
 */
#ifndef KS_TGIDS_H
#define KS_TGIDS_H

#include <ksstream/event.h>

/* Whether the header has a table of tgids, or the format of an event that states one. */
bool ks_header_states_tgids(const struct ks_header *header);

/* Fails with KS_ERROR_NO_TGIDS if the header has all its formats, and states no tgid. */
[[nodiscard]] int ks_header_check_tgids(const struct ks_header *header, struct ks_error *err);

struct ks_tgids;

/* The result lasts as long as events. It needs about 5 bytes for each pid that an entry states. */
struct ks_tgids *ks_tgids_new(struct ks_events *events);

/*
 * Pass every entry, hidden or not, in order and with its payload: the reader's demand must be
 * KS_DEMAND_ALL. Returns the pid whose fork, exit or process the entry states, else 0.
 */
int32_t ks_tgids_update(struct ks_tgids *tgids, const struct ks_entry *entry);

/* The first row from first to before end that ks_tgids_update() does not ignore, else end. */
uint32_t ks_tgids_find_stating_row(struct ks_tgids *tgids, const struct ks_matrix *matrix,
				   uint32_t first, uint32_t end);

/* Applies the rows from first to before end. Returns whether ks_tgids_update() took any. */
bool ks_tgids_apply_rows(struct ks_tgids *tgids, const struct ks_matrix *matrix, uint32_t first,
			 uint32_t end);

/* Makes tgids, which has seen no entry, continue from the state of base. base must not change. */
void ks_tgids_set_base(struct ks_tgids *tgids, const struct ks_tgids *base);

/* A task's tgid as of the last entry seen, or KS_UNKNOWN_PID. That of pid 0 is 0. */
int32_t ks_tgids_get(struct ks_tgids *tgids, uint16_t machine, int32_t pid);

/* After the last entry: fails with KS_ERROR_NO_TGIDS if the input has stated no tgid. */
[[nodiscard]] int ks_tgids_check_stated(const struct ks_tgids *tgids, struct ks_error *err);

/* Gives a machine the format of ks/task_tgid, unless it has it. */
[[nodiscard]] int ks_task_tgid_define(struct ks_header *header, uint16_t machine,
				      struct ks_error *err);

enum { KS_TASK_TGID_SIZE = KS_COMMON_SIZE + sizeof(int32_t) };

/* A ks/task_tgid at the ts, stream and CPU of another entry, with its payload in the buffer. */
struct ks_entry ks_task_tgid_make(const struct ks_entry *at, struct ks_tgid task,
				  uint8_t payload[KS_TASK_TGID_SIZE]);

#endif
