/* Writes spans as slices: nested on a track for each task and kind or, if keyed, in rows. */
#ifndef KS_PERFETTO_SPAN_SLICES_H
#define KS_PERFETTO_SPAN_SLICES_H

#include <ksstream/interval.h>

#include "tracks.h"

struct ks_pf_span_slices;

/* The result lasts as long as events. */
struct ks_pf_span_slices *ks_pf_span_slices_new(struct ks_events *events,
						struct ks_pf_packets *packets,
						struct ks_pf_tracks *tracks, GStringChunk *texts);

/* Takes each entry of KS_INTERVAL_SPAN, in order. comm is the name of its task. */
void ks_pf_span_slices_add(struct ks_pf_span_slices *slices, const struct ks_entry *entry,
			   const struct ks_interval *interval, const char *comm);

/* Call after the last entry. */
void ks_pf_span_slices_finish(struct ks_pf_span_slices *slices);

#endif
