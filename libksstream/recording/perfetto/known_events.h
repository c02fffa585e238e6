/* A trace names neither the events that Perfetto's schema defines, nor their fields. */
#ifndef KS_PFTRACE_KNOWN_EVENTS_H
#define KS_PFTRACE_KNOWN_EVENTS_H

#include <stdint.h>

struct known_event {
	uint32_t number; /* of its field in FtraceEvent */
	const char *system;
	const char *name;
	/*
	 * The kernel's names for fields 1, 2, ..., separated by spaces. "-" precedes that of a
	 * signed number, unless kernel_events.h has the field. "_" is an unused number.
	 */
	const char *fields;
};

/* Each returns NULL for an event that the table lacks. */
const struct known_event *ks_pftrace_find_known_number(uint32_t number);
const struct known_event *ks_pftrace_find_known_name(const char *name);

#endif
