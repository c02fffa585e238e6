/* Tests the entries of one reader against a selector, without removing any. */
#ifndef KS_MATCHER_H
#define KS_MATCHER_H

#include "selector.h"

/* The visibility bits to clear. As in KernelShark, graphs ignore the event tests. */
enum {
	KS_HIDE_EVENT = KS_VISIBLE_TEXT | KS_VISIBLE_EVENT,
	KS_HIDE_ALL = KS_HIDE_EVENT | KS_VISIBLE_GRAPH,
};

struct ks_matcher;

/*
 * Call before the first entry is read. The arguments must outlive the result.
 * Fails if the selector names an unknown event or field.
 */
struct ks_matcher *ks_matcher_new(struct ks_selector *selector, struct ks_reader *reader,
				  struct ks_events *events, struct ks_error *err);

/*
 * Returns 0 if the entry is selected, else the visibility bits to clear; or -1.
 * Marks are always selected, and an interval is in the window if it overlaps it.
 * Pass every entry in order, or those of ks_matcher_find_candidates().
 */
[[nodiscard]] int ks_matcher_test(struct ks_matcher *matcher, const struct ks_entry *entry,
				  struct ks_error *err);

/* At the stream's end: checks names against late formats, and warns of what matched nothing. */
[[nodiscard]] int ks_matcher_finish(struct ks_matcher *matcher, struct ks_error *err);

/* The rest serves ks_reader_select(). */

/* Records in the header which events lose entries. */
void ks_matcher_update_header(struct ks_matcher *matcher, struct ks_header *header);

/* Whether ks_matcher_test() reads payloads. */
bool ks_matcher_needs_payloads(const struct ks_matcher *matcher);

/* Stores the rows that their columns alone do not exclude, and returns their count. */
uint32_t ks_matcher_find_candidates(struct ks_matcher *matcher, const struct ks_matrix *matrix,
				    uint32_t *rows);

/* Whether the entry that was tested last matches the pids, tgids and names, before any inversion.
 */
bool ks_matcher_matches_task(struct ks_matcher *matcher, const struct ks_entry *entry);

#endif
