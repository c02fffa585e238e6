/*
 * The rare conversions, which libtraceevent prints: network addresses, UUIDs,
 * buffers and bit masks. It checks no bounds, so it gets a format and a payload
 * that are made here and hold just the one value.
 */
#ifndef KS_PRINT_DELEGATE_H
#define KS_PRINT_DELEGATE_H

#include <ksstream/event.h>

struct ks_delegate;

struct ks_delegate *ks_delegate_new(struct ks_events *events, bool big_endian);

/*
 * Adds bytes to out as "%p" and an extension prints them, or as the function
 * "bitmask" or "cpumask" does. False for an unsupported extension or size.
 */
bool ks_delegate_print(struct ks_delegate *delegate, GString *out, const char *specifier,
		       struct ks_bytes bytes);

#endif
