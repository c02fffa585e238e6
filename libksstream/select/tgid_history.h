/*
 * Tests a task against a selector's tgids at any time up to the last entry seen. It serves programs
 * that match a task later than they read its entries, when its pid may have been reused.
 */
#ifndef KS_TGID_HISTORY_H
#define KS_TGID_HISTORY_H

#include "selector.h"

struct ks_tgid_history;

/*
 * The result lasts as long as events, and selector must outlive it. It needs 16 bytes each time
 * that a pid enters or leaves the selected processes. Fails as ks_header_check_tgids() does.
 */
struct ks_tgid_history *ks_tgid_history_new(struct ks_events *events,
					    const struct ks_selector *selector,
					    struct ks_error *err);

/* Pass every matrix of the input, in order, with its payloads. */
void ks_tgid_history_add(struct ks_tgid_history *history, const struct ks_matrix *matrix);

/* Whether the task with that pid is in a selected process after the entries up to ts. */
bool ks_tgid_history_matches(struct ks_tgid_history *history, uint16_t machine, int32_t pid,
			     int64_t ts);

/* After the last matrix: fails if the input states no tgid, and warns if it lacks some. */
[[nodiscard]] int ks_tgid_history_finish(const struct ks_tgid_history *history,
					 struct ks_error *err);

#endif
