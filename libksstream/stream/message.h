/* The msgpack helpers that the reader and the writer share. */
#ifndef KS_MESSAGE_H
#define KS_MESSAGE_H

#include <msgpack.h>

#include <ksstream/bytes.h>
#include <ksstream/error.h>

enum { KS_FORMAT_MAJOR = 1, KS_FORMAT_MINOR = 1 };

/*
 * Finds the end of a message without unpacking it. msgpack-c allocates whatever length a message
 * declares, so it gets only complete messages within the limits. Initialise to KS_FRAME_START.
 */
struct ks_frame {
	size_t size; /* of the values scanned so far; may exceed the available bytes */
	uint64_t pending_count; /* of values */
	uint64_t item_count;
};

#define KS_FRAME_START ((struct ks_frame){ .pending_count = 1 })

/* Resumes the scan. Returns the total size required so far, or -1. */
ssize_t ks_frame_scan(struct ks_frame *frame, const uint8_t *data, size_t available,
		      struct ks_error *err);

/* NULL if the object is no map or lacks the key. */
const msgpack_object *ks_map_get(const msgpack_object *map, const char *key);

/* These accept NULL, and return false unless the object has the type and range. */
bool ks_object_equals(const msgpack_object *object, const char *text);
bool ks_object_get_int(const msgpack_object *object, int64_t min, int64_t max, int64_t *value);
bool ks_object_get_bytes(const msgpack_object *object, struct ks_bytes *bytes); /* str or bin */

/* The packer appends to buffer. */
void ks_packer_init(msgpack_packer *packer, GString *buffer);

/* Packs a str, or a bin if the text is not UTF-8. NULL is "". */
void ks_pack_text(msgpack_packer *packer, const char *text);

/* Starts a map with the key "type", to be followed by key_count pairs. */
void ks_pack_message(msgpack_packer *packer, const char *type, size_t key_count);

#endif
