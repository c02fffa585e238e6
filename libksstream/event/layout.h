/* Parses the field declarations of an event's format. */
#ifndef KS_LAYOUT_H
#define KS_LAYOUT_H

#include <ksstream/event.h>

enum {
	KS_MAX_FIELDS = 1024,
	/* A name is a C identifier of at most this many bytes. */
	KS_MAX_FIELD_NAME = 512,
};

/* The size of a long in bytes: 8 unless the machine states 4. */
static inline uint8_t ks_get_long_size(const struct ks_machine *machine)
{
	return machine->long_size == sizeof(int32_t) ? sizeof(int32_t) : sizeof(int64_t);
}

/* Sets the event's fields, or its format_error. Their names and types are kept in texts. */
void ks_layout_parse(struct ks_event *event, const struct ks_machine *machine, GStringChunk *texts);

#endif
