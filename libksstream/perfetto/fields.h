/* An entry's name and fields, packed for Perfetto. */
#ifndef KS_PERFETTO_FIELDS_H
#define KS_PERFETTO_FIELDS_H

#include <perfetto.pb-c.h>

#include <ksstream/event.h>

/* Text for a message: bytes that are not UTF-8 become U+FFFD, in a copy in texts. */
ProtobufCBinaryData ks_pf_make_text(GStringChunk *texts, const void *text, size_t size);

enum ks_pf_fields_encoding {
	KS_PF_GENERIC_EVENT, /* Event.generic, which includes the event's name */
	KS_PF_ANNOTATIONS, /* the annotations of a TrackEvent */
};

struct ks_pf_fields;

/* The result lasts as long as events. */
struct ks_pf_fields *ks_pf_fields_new(struct ks_events *events, const struct ks_event *event,
				      enum ks_pf_fields_encoding encoding);

/* The event's name, as from ks_pf_make_text(). */
ProtobufCBinaryData ks_pf_fields_get_name(const struct ks_pf_fields *fields);

/*
 * Arrays become text, as "[1,2]"; fields that the payload lacks are left out. The result lasts
 * until the next call.
 */
ProtobufCBinaryData ks_pf_fields_pack(struct ks_pf_fields *fields, const struct ks_entry *entry,
				      GStringChunk *texts);

#endif
