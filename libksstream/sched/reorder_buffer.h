/* Buffers the entries that can still change, and merges added entries among them in order. */
#ifndef KS_REORDER_BUFFER_H
#define KS_REORDER_BUFFER_H

#include <ksstream/header.h>
#include <ksstream/matrix.h>

/* A zeroed buffer is empty. */
struct ks_reorder_buffer {
	struct ks_matrix held; /* the entries just before the current matrix */
	struct ks_matrix added;
	uint32_t next_added;
	bool is_unsorted; /* added needs sorting */
	struct ks_matrix spare;
	/* A queue. From next_output to before complete_count are ready; the next is open. */
	struct ks_matrix *outputs;
	size_t output_count, next_output, complete_count;
};

/* Space for the payload of the entry that is added next, which then needs no copy. */
static inline uint8_t *ks_reorder_buffer_reserve(struct ks_reorder_buffer *buffer, size_t size)
{
	struct ks_matrix *added = &buffer->added;
	size_t position = ks_matrix_get_payload_size(added);

	if (position + size >= added->data_capacity)
		ks_matrix_reserve(added, 0, position + size + 1);
	return added->data + position;
}

/* Takes a copy. Its ts is not below that of any entry released before. */
void ks_reorder_buffer_add(struct ks_reorder_buffer *buffer, const struct ks_entry *entry);

/* Releases the entries before final_ts, and holds the rest. */
void ks_reorder_buffer_advance(struct ks_reorder_buffer *buffer, const struct ks_matrix *matrix,
			       int64_t final_ts);

/* The same, up to the matrix's last ts, but it drops the matrix's recorded entries. */
void ks_reorder_buffer_advance_derived(struct ks_reorder_buffer *buffer,
				       const struct ks_matrix *matrix);

/* True if the held entries exceed the memory limit, so that the caller must flush. */
bool ks_reorder_buffer_is_full(const struct ks_reorder_buffer *buffer);

/* Makes the entries before ts, or all, available at once, even if they fill no matrix. */
void ks_reorder_buffer_flush_before(struct ks_reorder_buffer *buffer, int64_t ts);
void ks_reorder_buffer_flush(struct ks_reorder_buffer *buffer);

/* The next matrix of released entries, valid until the next call; or NULL. */
struct ks_matrix *ks_reorder_buffer_pop(struct ks_reorder_buffer *buffer);

void ks_reorder_buffer_release(struct ks_reorder_buffer *buffer);

#endif
