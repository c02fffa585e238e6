/* A bounded sample of texts, from which to suggest those nearest to a pattern without a match. */
#ifndef KS_CANDIDATES_H
#define KS_CANDIDATES_H

#include <glib.h>

struct ks_candidates;

/* The result is for g_free(). */
struct ks_candidates *ks_candidates_new(const char *pattern);

/* Of texts that differ only in their numbers, the first represents all. */
void ks_candidates_add(struct ks_candidates *candidates, const char *text);

/* "'a', 'b'", nearest first, for g_free(); NULL if none was added. */
char *ks_candidates_format(const struct ks_candidates *candidates);

#endif
