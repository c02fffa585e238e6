/* Layouts of the kernel's events, for inputs that have their values and no formats. */
#ifndef KS_KERNEL_EVENTS_H
#define KS_KERNEL_EVENTS_H

#include "format_builder.h"

/* NULL for an event without a standard layout. Its fields are in the order of printing. */
const struct ks_format_spec *ks_kernel_find_event(const char *system, const char *name);

/* The system of the kernel's events with such a name, or NULL. */
const char *ks_kernel_guess_system(const char *name);

/* The standard prev_state is that of Linux 4.20 and later: bit i is letter i of these. */
#define KS_KERNEL_STATE_LETTERS "SDTtXZPI"
constexpr int32_t KS_KERNEL_STATE_PREEMPTED = 0x100;

/* The standard prev_state for "R", "R+" or one of the letters; -1 for other text. */
int32_t ks_kernel_parse_state(const char *text);

#endif
