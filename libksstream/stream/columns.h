/* Entries as messages: a row each, or columns of a base and minimal-width deltas. */
#ifndef KS_COLUMNS_H
#define KS_COLUMNS_H

#include <ksstream/matrix.h>

#include "message.h"

/* An input has count machines or streams. Its id 0 is id first of the merged header. */
struct ks_id_range {
	uint16_t first;
	size_t count;
};

/* The bytes of the payloads must follow. The packer's data must be a GString. */
void ks_columns_pack(msgpack_packer *packer, const struct ks_matrix *matrix);
void ks_row_pack(msgpack_packer *packer, struct ks_entry entry);

/* Replaces all of matrix except the payloads. */
[[nodiscard]] int ks_columns_unpack(const msgpack_object *message, struct ks_matrix *matrix,
				    struct ks_id_range streams, struct ks_error *err);

/* Appends the entry to matrix. */
[[nodiscard]] int ks_row_unpack(const msgpack_object_array *row, struct ks_matrix *matrix,
				struct ks_id_range streams, struct ks_error *err);

#endif
