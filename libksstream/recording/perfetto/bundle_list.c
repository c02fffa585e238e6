#include <ksstream/header.h>

#include "bundle_list.h"

constexpr size_t BLOCK_LENGTH = 512;
constexpr size_t BLOCK_BYTES = BLOCK_LENGTH * sizeof(struct bundle_location);

int ks_pftrace_bundle_list_append(struct bundle_list *list, struct bundle_store *store,
				  const struct packet *packet, bool follows_gap,
				  struct ks_error *err)
{
	struct ks_bytes bytes = packet->data.bytes;
	int result;

	*KS_APPEND(list->tail, list->n_tail) = (struct bundle_location){
		.packet_offset = packet->offset,
		.offset = packet->is_compressed ? (uint64_t)store->spill.size : packet->data_offset,
		.size = (uint32_t)bytes.size,
		.is_in_spill = packet->is_compressed,
		.follows_gap = follows_gap,
	};
	if (packet->is_compressed && ks_spill_append(&store->spill, bytes.data, bytes.size, err))
		return -1;
	if (list->n_tail < BLOCK_LENGTH)
		return 0;
	*KS_APPEND(list->block_offsets, list->n_blocks) = store->spill.size;
	result = ks_spill_append(&store->spill, list->tail, BLOCK_BYTES, err);
	g_clear_pointer(&list->tail, g_free);
	list->n_tail = 0;
	return result;
}

int ks_pftrace_bundle_list_read(struct bundle_list *list, const struct bundle_store *store,
				struct bundle_location *location, GByteArray *bytes,
				struct ks_error *err)
{
	size_t block_index = list->read_count / BLOCK_LENGTH;
	size_t index = list->read_count % BLOCK_LENGTH;
	bool is_in_tail = block_index == list->n_blocks;
	int result;

	if (is_in_tail && index == list->n_tail)
		return 0;
	if (!is_in_tail && !index) {
		list->block = g_realloc(list->block, BLOCK_BYTES);
		if (ks_spill_read(&store->spill, list->block_offsets[block_index], list->block,
				  BLOCK_BYTES, err))
			return -1;
	}
	*location = (is_in_tail ? list->tail : list->block)[index];
	list->read_count++;
	g_byte_array_set_size(bytes, location->size);
	result = location->is_in_spill ? ks_spill_read(&store->spill, (off_t)location->offset,
						       bytes->data, bytes->len, err) :
					 ks_pftrace_read_at(store->fd, location->offset,
							    bytes->data, bytes->len, err);
	return result ? -1 : 1;
}

void ks_pftrace_bundle_list_release(struct bundle_list *list)
{
	g_free(list->tail);
	g_free(list->block_offsets);
	g_free(list->block);
}
