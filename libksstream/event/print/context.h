/* The state of printing one entry. */
#ifndef KS_PRINT_CONTEXT_H
#define KS_PRINT_CONTEXT_H

#include "event/expression/evaluate.h"

struct ks_print_context {
	struct ks_evaluation evaluation;
	const struct ks_event *event;
	struct ks_delegate *delegate;
	GString *out;
	uint8_t long_size;
	bool is_damaged;
};

/* If so, out is of no use. The size is limited since a format can repeat a long field. */
static inline bool ks_print_has_failed(const struct ks_print_context *context)
{
	return context->is_damaged || context->evaluation.fault ||
	       context->evaluation.divided_by_zero || context->out->len > KS_MAX_PAYLOAD;
}

/* Reserves size more bytes. Unlike GLib's appending, these are inline, and add no NUL. */
static inline char *ks_reserve(GString *out, size_t size)
{
	size_t used = out->len;

	if (G_UNLIKELY(used + size >= out->allocated_len))
		g_string_set_size(out, used + size)->len = used;
	return out->str + used;
}

static inline void ks_put(GString *out, const void *text, size_t size)
{
	memcpy(ks_reserve(out, size), text, size);
	out->len += size;
}

static inline void ks_put_text(GString *out, const char *text)
{
	ks_put(out, text, strlen(text));
}

static inline struct ks_bytes ks_get_bytes(const GString *out)
{
	return (struct ks_bytes){ (const uint8_t *)out->str, out->len };
}

#endif
