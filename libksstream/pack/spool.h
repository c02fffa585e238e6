/* Entries in a temporary file, until the header that must precede them is complete. */
#ifndef KS_PACK_SPOOL_H
#define KS_PACK_SPOOL_H

#include <stdio.h>

#include <ksstream/error.h>
#include <ksstream/matrix.h>

struct ks_spool_item {
	struct ks_entry entry;
	uint64_t line_number;
	int32_t recorded_pid;
	const char *comm; /* interned; NULL if the line gives none */
	struct field_set
		*field_set; /* if set, the format is inferred, and entry.data is serialised */
};

/* Its members are private. */
struct ks_spool {
	FILE *file;
	void *payload; /* of the last item read */
	size_t payload_capacity;
	size_t count, next_index;
	int64_t last_ts;
	bool is_unsorted;
	struct item_position *order;
};

[[nodiscard]] int ks_spool_open(struct ks_spool *spool, struct ks_error *err);
/* Also takes a zeroed spool. */
void ks_spool_close(struct ks_spool *spool);

[[nodiscard]] int ks_spool_add(struct ks_spool *spool, const struct ks_spool_item *item,
			       struct ks_error *err);

/* Call after the last ks_spool_add(). Allocates 16 bytes per item, if they are out of order. */
[[nodiscard]] int ks_spool_rewind(struct ks_spool *spool, struct ks_error *err);

/* In stable time order: 1 with an item, which lasts until the next call; 0 at the end; or -1. */
[[nodiscard]] int ks_spool_next(struct ks_spool *spool, struct ks_spool_item *item,
				struct ks_error *err);

#endif
