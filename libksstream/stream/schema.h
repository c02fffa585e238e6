/* The header as a message. */
#ifndef KS_SCHEMA_H
#define KS_SCHEMA_H

#include "record.h"

extern const struct ks_record ks_header_record;
extern const struct ks_record ks_format_record;

/* The header's key that announces a checksum, and the end message's key that holds it. */
#define KS_CHECKSUM_KEY "crc32"

void ks_header_pack(msgpack_packer *packer, const struct ks_header *header, bool has_checksum);

/* Validates the version and all indexes, and sorts the lists. */
struct ks_header *ks_header_unpack(const msgpack_object *message, struct ks_error *err);

/* A deep copy, by packing and unpacking. Fails if a reader would refuse the header. */
struct ks_header *ks_header_copy(const struct ks_header *header, struct ks_error *err);

/* Replaces every NULL text with "", as in an unpacked header. */
void ks_header_set_defaults(struct ks_header *header);

/* Moves the machines and streams of from to the end of header. */
[[nodiscard]] int ks_header_append(struct ks_header *header, struct ks_header *from,
				   struct ks_error *err);

void ks_header_upgrade_1_0(struct ks_header *header);

#endif
