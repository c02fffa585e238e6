#include <stdarg.h>
#include <stdio.h>

#include <glib.h>

#include <ksstream/error.h>

void ks_error_set(struct ks_error *err, const char *format, ...)
{
	va_list args;

	va_start(args, format);
	g_vsnprintf(err->text, sizeof(err->text), format, args);
	va_end(args);
	err->code = KS_ERROR_OTHER;
}

void ks_error_prefix(struct ks_error *err, const char *format, ...)
{
	struct ks_error inner = *err;
	va_list args;

	va_start(args, format);
	g_vsnprintf(err->text, sizeof(err->text), format, args);
	va_end(args);
	g_strlcat(err->text, ": ", sizeof(err->text));
	g_strlcat(err->text, inner.text, sizeof(err->text));
}
