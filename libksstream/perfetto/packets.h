/* Packs Perfetto's packets into a buffer. */
#ifndef KS_PERFETTO_PACKETS_H
#define KS_PERFETTO_PACKETS_H

#include <perfetto.pb-c.h>

#include "event/print/context.h"

/* Enough for one field's tag, length and number, and those of the messages around it. */
enum { KS_PF_FIELD_OVERHEAD = 32 };

/* Perfetto rejects CPU numbers from this on. */
enum { KS_PF_MAX_CPUS = 1024 };

/*
 * Reserves space for packing a few nested messages with max_size bytes of data at the end of
 * buffer. Asking protobuf-c for the exact size would cost as much again as packing.
 */
static inline uint8_t *ks_pf_reserve(GString *buffer, size_t max_size)
{
	return (uint8_t *)ks_reserve(buffer, max_size + 3 * (size_t)KS_PF_FIELD_OVERHEAD);
}

/* The name and the arguments of a slice or an instant. */
struct ks_pf_label {
	ProtobufCBinaryData name;
	ProtobufCBinaryData annotations; /* empty, or from ks_pf_fields_pack() */
};

struct ks_pf_packets {
	GString *output; /* the caller consumes and truncates it */
	bool has_failed; /* Perfetto cannot represent something written; output is then invalid */
	struct ks_error error;

	/* Private. */
	GHashTable *by_cpu; /* borrows from bundles */
	GPtrArray *bundles; /* in order of first use, so that the output is reproducible */
	struct bundle *latest;
	size_t pending_size;
	GString *track_event;
};

void ks_pf_packets_init(struct ks_pf_packets *packets, struct ks_events *events);

/* Returns ts. Sets has_failed if it is negative, since Perfetto would drop the event. */
uint64_t ks_pf_check_time(struct ks_pf_packets *packets, int64_t ts);

void ks_pf_write_packet(struct ks_pf_packets *packets, uint16_t machine, KsPf__Packet *packet);

/*
 * Writes an instant, or a slice's begin or end. label may be NULL. Perfetto sorts what it loads,
 * so any order will do.
 */
void ks_pf_write_track_event(struct ks_pf_packets *packets, uint16_t machine, uint64_t track,
			     KsPf__TrackEvent__Type type, int64_t ts,
			     const struct ks_pf_label *label);

/* Writes the kernel events that are buffered by CPU. */
void ks_pf_flush_events(struct ks_pf_packets *packets);

/* Adds a kernel event. max_size is at least the packed size of its data. */
void ks_pf_write_event(struct ks_pf_packets *packets, uint16_t machine, uint16_t cpu, int64_t ts,
		       int32_t pid, KsPf__Event *event, size_t max_size);

/* Raises Perfetto's own warning that a CPU lost events. */
void ks_pf_write_loss(struct ks_pf_packets *packets, uint16_t machine, uint16_t cpu);

#endif
