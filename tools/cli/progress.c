#include <stdio.h>
#include <unistd.h>

#include <glib.h>

#include "progress.h"
#include "text.h"

enum { FIRST_DELAY_US = 1000000, INTERVAL_US = 200000, NAME_COLUMNS = 50 };

static bool is_shown;
static int64_t next_update_us = INT64_MAX;

void cli_progress_start(void)
{
	if (isatty(STDERR_FILENO))
		next_update_us = g_get_monotonic_time() + FIRST_DELAY_US;
}

void cli_progress(const char *name, uint64_t done, uint64_t total)
{
	int64_t now = g_get_monotonic_time();
	g_autofree char *base = NULL;
	g_autofree char *escaped = NULL;

	if (now < next_update_us || !total)
		return;
	next_update_us = now + INTERVAL_US;
	base = g_path_get_basename(name);
	escaped = text_escaped(base);
	/* The cursor returns to column 0, so a later stage's output overwrites the line. */
	(void)fprintf(stderr, "\033[Kreading %.*s: %.0f%%\r", NAME_COLUMNS, escaped,
		      100.0 * (double)MIN(done, total) / (double)total);
	is_shown = true;
}

void cli_progress_clear(void)
{
	if (is_shown)
		(void)fputs("\033[K", stderr);
	is_shown = false;
}
