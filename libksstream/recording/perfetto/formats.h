/* Builds the kernel-style formats of a trace's events. */
#ifndef KS_PFTRACE_FORMATS_H
#define KS_PFTRACE_FORMATS_H

#include "event_types.h"

/* The kernel's own layouts, whose fixed size makes them the fastest to write and to read. */
static const struct ks_field_spec compact_switch_fields[] = {
	{ "prev_comm", KS_INLINE_STRING, .size = COMM_SIZE },
	{ "prev_pid", .type = KS_S32 },
	{ "prev_prio", .type = KS_S32 },
	{ "prev_state", .type = KS_S64 },
	{ "next_comm", KS_INLINE_STRING, .size = COMM_SIZE },
	{ "next_pid", .type = KS_S32 },
	{ "next_prio", .type = KS_S32 },
};

static const struct ks_field_spec compact_waking_fields[] = {
	{ "comm", KS_INLINE_STRING, .size = COMM_SIZE },
	{ "pid", .type = KS_S32 },
	{ "prio", .type = KS_S32 },
	{ "target_cpu", .type = KS_S32 },
};

/* What the compact arrays of a trace hold. */
struct compact_summary {
	bool has_switches, has_wakings;
	uint64_t state_bits; /* the bitwise OR of all values of prev_state */
};

/* After the first pass, and once the header's machine has its uname. */
[[nodiscard]] int ks_pftrace_define_formats(struct event_types *types,
					    const struct compact_summary *compact,
					    struct ks_header *header, struct ks_error *err);

#endif
