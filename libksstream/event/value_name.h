/*
 * The name that an event's print format gives a numeric field's value: that of
 * an enumerator, of the kernel symbol at an address, or the string at an address.
 */
#ifndef KS_VALUE_NAME_H
#define KS_VALUE_NAME_H

#include <ksstream/event.h>

#include "symbols.h"

struct ks_value_namer;

/* NULL if the event prints the field without a name. The arguments must outlive the result. */
struct ks_value_namer *ks_value_namer_new(struct ks_events *events, const struct ks_event *event,
					  const struct ks_field *field);

/*
 * Sets *name for an entry of the event; it lasts until the next call. Returns false if this value
 * has no name. The name can depend on other fields: KVM's exit_reason depends on isa.
 */
bool ks_value_namer_get_name(struct ks_value_namer *namer, const struct ks_entry *entry,
			     struct ks_symbols *symbols, struct ks_bytes *name);

#endif
