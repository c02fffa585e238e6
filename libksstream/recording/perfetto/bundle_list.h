/* Where the bundles of one CPU are. All but the last block of a list is in a temporary file. */
#ifndef KS_PFTRACE_BUNDLE_LIST_H
#define KS_PFTRACE_BUNDLE_LIST_H

#include "packet_reader.h"
#include "stream/file.h"

struct bundle_store {
	int fd; /* of the trace */
	struct ks_spill spill; /* blocks of locations, and decompressed bundles */
};

struct bundle_location {
	uint64_t packet_offset; /* for messages */
	uint64_t offset;
	uint32_t size;
	uint16_t is_in_spill;
	uint16_t follows_gap;
};

/* A zeroed list is empty. It is first written, then read once. */
struct bundle_list {
	struct bundle_location *tail;
	size_t n_tail;
	off_t *block_offsets;
	size_t n_blocks;
	struct bundle_location *block; /* the one being read */
	size_t read_count;
};

[[nodiscard]] int ks_pftrace_bundle_list_append(struct bundle_list *list,
						struct bundle_store *store,
						const struct packet *packet, bool follows_gap,
						struct ks_error *err);

/* Returns 1 with the next bundle in bytes, 0 at the end, or -1. */
int ks_pftrace_bundle_list_read(struct bundle_list *list, const struct bundle_store *store,
				struct bundle_location *location, GByteArray *bytes,
				struct ks_error *err);

void ks_pftrace_bundle_list_release(struct bundle_list *list);

#endif
