/* An entry as text, by its event's print format. Values are computed as the kernel does. */
#ifndef KS_PRINTER_H
#define KS_PRINTER_H

#include <ksstream/event.h>

#include "event/symbols.h"

struct ks_printer;

/* events and symbols must outlive the result. */
struct ks_printer *ks_printer_new(struct ks_events *events, struct ks_symbols *symbols);

/*
 * Returns the text, unescaped and without a final newline, which lasts until
 * the next call. If the print format or the payload is damaged, it lists the raw
 * fields. *is_multiline is set if the text has newlines, and none came from a field.
 */
struct ks_bytes ks_printer_format_entry(struct ks_printer *printer, const struct ks_entry *entry,
					bool *is_multiline);

/*
 * Sets *text to what a trace_printk() or trace_puts() call printed, without the
 * caller's name; it lasts until the next call. Returns false for other events,
 * and if the format string is missing or the payload is damaged.
 */
bool ks_printer_format_printk(struct ks_printer *printer, const struct ks_entry *entry,
			      struct ks_bytes *text);

#endif
