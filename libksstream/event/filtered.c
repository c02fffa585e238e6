#include <ksstream/limits.h>

#include "derived.h"
#include "filtered.h"

static bool is_listed(const int32_t *ids, size_t count, int32_t id)
{
	for (size_t i = 0; i < count; i++)
		if (ids[i] == id)
			return true;
	return false;
}

enum ks_filtered ks_machine_get_filter_state(const struct ks_machine *machine, int32_t id)
{
	if (is_listed(machine->dropped, machine->n_dropped, id))
		return KS_DROPPED;
	return is_listed(machine->thinned, machine->n_thinned, id) ? KS_THINNED : KS_INTACT;
}

/* Frees the list ids, after raising the state of each id in it to at least state. */
static void move_to_states(uint8_t *states, int32_t **ids, size_t *count, enum ks_filtered state)
{
	for (size_t i = 0; i < *count; i++)
		if ((*ids)[i] >= KS_MIN_EVENT && (*ids)[i] <= KS_MAX_EVENT)
			states[(*ids)[i]] = (uint8_t)MAX(states[(*ids)[i]], state);
	g_clear_pointer(ids, g_free);
	*count = 0;
}

void ks_machine_note_filter(const struct ks_header *header, struct ks_machine *machine,
			    const enum ks_filtered *effects)
{
	g_autofree uint8_t *table = g_malloc0(KS_MAX_EVENT - KS_MIN_EVENT + 1);
	uint8_t *states = table - KS_MIN_EVENT;

	for (size_t f = 0; f < machine->n_formats; f++)
		states[header->formats[machine->formats[f]].id] = (uint8_t)effects[f];
	/* Every filter writes the names and tgids that its output needs. */
	states[KS_EVENT_TASK_NAME] = states[KS_EVENT_TASK_TGID] = KS_INTACT;
	move_to_states(states, &machine->dropped, &machine->n_dropped, KS_DROPPED);
	move_to_states(states, &machine->thinned, &machine->n_thinned, KS_THINNED);
	for (int32_t id = KS_MIN_EVENT; id <= KS_MAX_EVENT; id++) {
		if (states[id] == KS_DROPPED)
			*KS_APPEND(machine->dropped, machine->n_dropped) = id;
		else if (states[id] == KS_THINNED)
			*KS_APPEND(machine->thinned, machine->n_thinned) = id;
	}
}

void ks_machine_note_return(struct ks_machine *machine, int32_t id)
{
	g_autofree int32_t *dropped = g_steal_pointer(&machine->dropped);
	size_t count = machine->n_dropped;

	machine->n_dropped = 0;
	for (size_t i = 0; i < count; i++) {
		if (dropped[i] == id)
			*KS_APPEND(machine->thinned, machine->n_thinned) = id;
		else
			*KS_APPEND(machine->dropped, machine->n_dropped) = dropped[i];
	}
}
