#include <string.h>

#include "candidates.h"
#include "select/name_lookup.h"

enum { MAX_CANDIDATES = 5, MAX_LENGTH = 80 };

struct candidate {
	char text[MAX_LENGTH + 1];
	char shape[MAX_LENGTH + 1];
	unsigned int distance;
};

struct ks_candidates {
	char pattern[MAX_LENGTH + 1]; /* its shape */
	struct candidate nearest[MAX_CANDIDATES + 1]; /* by distance; the last is for an overflow */
	size_t count;
};

/* Replaces each run of digits by "*". */
static void make_shape(char shape[MAX_LENGTH + 1], const char *text)
{
	size_t length = 0;

	for (size_t i = 0; i < MAX_LENGTH && text[i]; i++)
		if (!g_ascii_isdigit(text[i]))
			shape[length++] = text[i];
		else if (!i || !g_ascii_isdigit(text[i - 1]))
			shape[length++] = '*';
	shape[length] = '\0';
}

struct ks_candidates *ks_candidates_new(const char *pattern)
{
	struct ks_candidates *candidates = g_new0(struct ks_candidates, 1);

	make_shape(candidates->pattern, pattern);
	return candidates;
}

void ks_candidates_add(struct ks_candidates *candidates, const char *text)
{
	size_t index = candidates->count;
	struct candidate added = {};

	make_shape(added.shape, text);
	for (size_t i = 0; i < candidates->count; i++)
		if (!strcmp(added.shape, candidates->nearest[i].shape))
			return;
	g_strlcpy(added.text, text, sizeof(added.text));
	added.distance = ks_compute_edit_distance(candidates->pattern, added.shape);
	for (; index && candidates->nearest[index - 1].distance > added.distance; index--)
		candidates->nearest[index] = candidates->nearest[index - 1];
	candidates->nearest[index] = added;
	candidates->count = MIN(candidates->count + 1, MAX_CANDIDATES);
}

char *ks_candidates_format(const struct ks_candidates *candidates)
{
	GString *list = g_string_new(nullptr);

	for (size_t i = 0; i < candidates->count; i++)
		g_string_append_printf(list, "%s'%s'", i ? ", " : "", candidates->nearest[i].text);
	return g_string_free(list, !candidates->count);
}
