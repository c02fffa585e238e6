/* What filters have removed from a machine: ks_machine.dropped and ks_machine.thinned. */
#ifndef KS_FILTERED_H
#define KS_FILTERED_H

#include <ksstream/header.h>

enum ks_filtered { KS_INTACT, KS_THINNED, KS_DROPPED };

enum ks_filtered ks_machine_get_filter_state(const struct ks_machine *machine, int32_t id);

/*
 * Adds what one more filter does. effects holds an element for each of the
 * machine's formats, in their order.
 */
void ks_machine_note_filter(const struct ks_header *header, struct ks_machine *machine,
			    const enum ks_filtered *effects);

/* For a stage that adds entries: an event that had lost them all now lacks only some. */
void ks_machine_note_return(struct ks_machine *machine, int32_t id);

#endif
