/* Packs, unpacks and frees a struct by a table of its keys. */
#ifndef KS_RECORD_H
#define KS_RECORD_H

#include <ksstream/header.h>

#include "message.h"

enum ks_key_type {
	KS_KEY_INT, /* any integer member, within min and max */
	KS_KEY_U64,
	KS_KEY_BOOL,
	KS_KEY_TEXT,
	KS_KEY_UNIT,
	KS_KEY_RANGE,
	KS_KEY_RECORD,
	KS_KEY_TASKS, /* a list in one bin, since there can be millions */
	KS_KEY_TGIDS, /* likewise */
};

struct ks_record;

struct ks_record_key {
	const char *name;
	size_t offset; /* the member's offset */
	size_t size; /* of the member, or of one element of a list */
	size_t count_offset; /* for a list, the offset of its length; else 0 */
	int64_t min, max;
	const struct ks_record *record;
	enum ks_key_type type;
	bool required;
};

struct ks_record {
	const struct ks_record_key *keys;
	size_t n_keys;
	size_t extra_offset; /* the offset of its struct ks_extra; 0 if unknown keys are refused */
};

/* The number of pairs that ks_record_pack_keys() writes. */
size_t ks_record_count_keys(const struct ks_record *record, const void *value);
void ks_record_pack_keys(msgpack_packer *packer, const struct ks_record *record, const void *value);

/*
 * Fills a zeroed value, to be released even on failure. The keys in skip, a
 * NULL-terminated list, are the caller's; skip may be NULL.
 */
int ks_record_unpack(const msgpack_object *map, const struct ks_record *record,
		     const char *const *skip, void *value, struct ks_error *err);
void ks_record_set_defaults(const struct ks_record *record, void *value); /* "" for NULL text */
void ks_record_release(const struct ks_record *record, void *value);

/* Adds the keys of from that extra lacks. */
void ks_extra_merge(struct ks_extra *extra, const struct ks_extra *from);

#endif
