/*
 * The name that a task had at the time of an entry: the latest that an entry up
 * to that one states, else the one that the kernel saved. The kernel saves one
 * name per pid, which is often a later one.
 */
#ifndef KSSTREAM_NAMES_H
#define KSSTREAM_NAMES_H

#include <ksstream/event.h>

#pragma GCC visibility push(default)

/* Whether the header has the format of a recorded event that states a task's name. */
bool ks_header_states_names(const struct ks_header *header);

struct ks_names;

/* The result lasts as long as events. */
struct ks_names *ks_names_new(struct ks_events *events);

/* Applies the names that an entry states. Pass every entry, hidden or not, in order. */
void ks_names_update(struct ks_names *names, const struct ks_entry *entry);

/*
 * A task's name as of the last entry seen. It lasts as long as names, and equal
 * names have one address. Pid 0 is "<idle>", and an unknown name is "<...>".
 */
const char *ks_names_get(struct ks_names *names, uint16_t machine, int32_t pid);

typedef void ks_name_fn(void *context, uint16_t machine, int32_t pid, const char *name);

/* Visits the latest name of each task that has a stated or a saved one. */
void ks_names_foreach(struct ks_names *names, ks_name_fn *visit, void *context);

#pragma GCC visibility pop

#endif
