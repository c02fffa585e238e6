#include "tracks.h"
#include "event/pool.h"

static const char *const group_names[KS_PF_GROUP_COUNT] = {
	[KS_PF_WAITS] = "Waits",      [KS_PF_INTERVALS] = "Intervals", [KS_PF_MARKERS] = "Markers",
	[KS_PF_LOSS] = "Lost events", [KS_PF_SPANS] = "Spans",
};

/* Recent Perfetto merges sibling tracks by name by default, and then keeps a track's first name. */
constexpr uint32_t SIBLING_MERGE_BEHAVIOR_NONE = 2;

struct track {
	struct ks_pf_track_key key;
	uint64_t id;
	const char *name;
	int64_t end; /* of its last slice, in a row */
	GQueue rows; /* of row 0: all rows of the key, by increasing end */
};

struct ks_pf_tracks {
	const struct ks_header *header;
	struct ks_pf_packets *packets;
	GHashTable *by_key;
	GStringChunk *names;
	uint64_t *groups; /* their ids, by machine and group; 0 until written */
	uint64_t last_id;
};

static guint hash_key(const void *data)
{
	const struct ks_pf_track_key *key = data;

	return (guint)key->number ^ (guint)key->machine << 18 ^ (guint)key->group << 30 ^
	       (key->part + (key->row << 8)) * 0x9e3779b1;
}

static gboolean equal_keys(const void *a, const void *b)
{
	return !memcmp(a, b, sizeof(struct ks_pf_track_key));
}

static void free_track(void *data)
{
	g_queue_clear(&((struct track *)data)->rows);
	g_free(data);
}

struct ks_pf_tracks *ks_pf_tracks_new(struct ks_events *events, struct ks_pf_packets *packets)
{
	struct ks_pf_tracks *tracks = KS_NEW(events, struct ks_pf_tracks, 1);

	tracks->header = ks_events_get_header(events);
	tracks->packets = packets;
	tracks->by_key = KS_OWN(events,
				g_hash_table_new_full(hash_key, equal_keys, NULL, free_track));
	tracks->names = KS_OWN(events, g_string_chunk_new(4096));
	tracks->groups = KS_NEW(events, uint64_t, tracks->header->n_machines *KS_PF_GROUP_COUNT);
	return tracks;
}

static void write_descriptor(struct ks_pf_tracks *tracks, uint16_t machine, uint64_t id,
			     uint64_t parent, const char *name)
{
	g_autofree char *valid = g_utf8_make_valid(name, -1);
	KsPf__Packet packet = KS_PF__PACKET__INIT;
	KsPf__Track track = KS_PF__TRACK__INIT;

	track.uuid = id;
	track.name = (ProtobufCBinaryData){ strlen(valid), (uint8_t *)valid };
	track.has_parent = parent != 0;
	track.parent = parent;
	track.has_sibling_merge_behavior = true;
	track.sibling_merge_behavior = SIBLING_MERGE_BEHAVIOR_NONE;
	packet.data_case = KS_PF__PACKET__DATA_TRACK;
	packet.track = &track;
	ks_pf_write_packet(tracks->packets, machine, &packet);
}

static uint64_t get_group_id(struct ks_pf_tracks *tracks, struct ks_pf_track_key key)
{
	uint64_t *id = &tracks->groups[key.machine * KS_PF_GROUP_COUNT + key.group];
	g_autofree char *name = NULL;

	if (*id)
		return *id;
	/* Perfetto's viewer folds groups of one name together, and two sources may share theirs. */
	name = tracks->header->n_machines == 1 ?
		       g_strdup(group_names[key.group]) :
		       g_strdup_printf("%s, machine %u (%s)", group_names[key.group], key.machine,
				       tracks->header->machines[key.machine].source);
	*id = ++tracks->last_id;
	write_descriptor(tracks, key.machine, *id, 0, name);
	return *id;
}

uint64_t ks_pf_tracks_get(struct ks_pf_tracks *tracks, struct ks_pf_track_key key, const char *name)
{
	struct track *track = g_hash_table_lookup(tracks->by_key, &key);
	g_autofree char *title = NULL;

	if (!track) {
		track = g_new(struct track, 1);
		*track = (struct track){ .key = key, .id = ++tracks->last_id };
		g_hash_table_insert(tracks->by_key, &track->key, track);
	} else if (!strcmp(track->name, name)) {
		return track->id;
	}
	track->name = g_string_chunk_insert_const(tracks->names, name);
	title = g_strdup_printf("%s %d", name, key.number);
	write_descriptor(tracks, key.machine, track->id, get_group_id(tracks, key), title);
	return track->id;
}

uint64_t ks_pf_tracks_get_free_row(struct ks_pf_tracks *tracks, struct ks_pf_track_key key,
				   const char *name, struct ks_time_range range)
{
	const struct track *newest, *oldest;
	struct track *first, *row;

	ks_pf_tracks_get(tracks, key, name);
	first = g_hash_table_lookup(tracks->by_key, &key);
	newest = g_queue_peek_tail(&first->rows);
	oldest = g_queue_peek_head(&first->rows);
	if (newest && newest->end <= range.first)
		key = ((struct track *)g_queue_pop_tail(&first->rows))->key;
	else if (oldest && oldest->end <= range.first)
		key = ((struct track *)g_queue_pop_head(&first->rows))->key;
	else
		key.row = first->rows.length;
	ks_pf_tracks_get(tracks, key, name);
	row = g_hash_table_lookup(tracks->by_key, &key);
	row->end = range.last;
	g_queue_push_tail(&first->rows, row);
	return row->id;
}

void ks_pf_tracks_rename(struct ks_pf_tracks *tracks, struct ks_pf_track_key key, const char *name)
{
	const struct track *track = g_hash_table_lookup(tracks->by_key, &key);

	if (track && strcmp(track->name, name) != 0)
		ks_pf_tracks_get(tracks, key, name);
}
