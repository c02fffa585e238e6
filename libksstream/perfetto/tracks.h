/* Named tracks of slices and instants, grouped by machine: waits, other intervals, markers, loss.
 */
#ifndef KS_PERFETTO_TRACKS_H
#define KS_PERFETTO_TRACKS_H

#include "packets.h"

enum ks_pf_track_group {
	KS_PF_WAITS,
	KS_PF_INTERVALS,
	KS_PF_MARKERS,
	KS_PF_LOSS,
	KS_PF_SPANS,
	KS_PF_GROUP_COUNT
};

struct ks_pf_track_key {
	uint16_t machine;
	uint16_t group;
	int32_t number; /* a pid or a CPU */
	uint32_t part; /* distinguishes the tracks of one number */
	uint32_t row; /* 0; see ks_pf_tracks_get_free_row() */
};

struct ks_pf_tracks;

struct ks_pf_tracks *ks_pf_tracks_new(struct ks_events *events, struct ks_pf_packets *packets);

/* The track's id. Its title is "NAME NUMBER", with the last name given. */
uint64_t ks_pf_tracks_get(struct ks_pf_tracks *tracks, struct ks_pf_track_key key,
			  const char *name);

/* For slices that may overlap, in the order of their ends: a track that has none within range. */
uint64_t ks_pf_tracks_get_free_row(struct ks_pf_tracks *tracks, struct ks_pf_track_key key,
				   const char *name, struct ks_time_range range);

/* As ks_pf_tracks_get(), but adds no track. */
void ks_pf_tracks_rename(struct ks_pf_tracks *tracks, struct ks_pf_track_key key, const char *name);

#endif
