#include <langinfo.h>
#include <locale.h>
#include <math.h>
#include <string.h>

#include <glib.h>

#include "blocks.h"

constexpr int FULL_BLOCK = 0x2588;
constexpr int EIGHTHS = 8;

static void *detect_utf8_locale(void *)
{
	locale_t locale = newlocale(LC_CTYPE_MASK, "", NULL);
	bool utf8 = locale && !strcmp(nl_langinfo_l(CODESET, locale), "UTF-8");

	if (locale)
		freelocale(locale);
	return GINT_TO_POINTER(utf8);
}

bool cli_blocks_available(void)
{
	static GOnce once = G_ONCE_INIT;

	return g_once(&once, detect_utf8_locale, NULL);
}

char *cli_bar(double fraction, unsigned int columns)
{
	unsigned int eighths = (unsigned int)ceil(fraction * columns * EIGHTHS);
	GString *bar;

	if (!cli_blocks_available())
		return g_strnfill((eighths + EIGHTHS - 1) / EIGHTHS, '#');
	bar = g_string_new(NULL);
	/* The characters after the full block are each an eighth narrower. */
	for (; eighths; eighths -= MIN(eighths, EIGHTHS))
		g_string_append_unichar(bar, FULL_BLOCK + EIGHTHS - MIN(eighths, EIGHTHS));
	return g_string_free(bar, FALSE);
}
