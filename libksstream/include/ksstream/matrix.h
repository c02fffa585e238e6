/* Entries, one at a time and as columns. */
#ifndef KSSTREAM_MATRIX_H
#define KSSTREAM_MATRIX_H

#include <stdint.h>
#include <string.h>

#pragma GCC visibility push(default)

/* The bits of ks_entry.visible, as in libkshark. */
enum {
	KS_VISIBLE_TEXT = 0x01,
	KS_VISIBLE_GRAPH = 0x02,
	KS_VISIBLE_EVENT = 0x04,
	KS_UNTOUCHED = 0x80, /* clear once pid differs from the payload's */
	KS_VISIBLE_ALL = 0xff,
};

struct ks_entry {
	int64_t ts;
	const uint8_t *data; /* the event's payload; borrowed */
	uint32_t size;
	int32_t pid;
	int32_t event; /* a format id; negative for a derived entry */
	uint16_t stream;
	uint16_t cpu;
	uint8_t visible;
};

enum {
	/* Writers end a matrix at either size, so that it stays in cache. */
	KS_MATRIX_ENTRIES = 4096,
	KS_MATRIX_BYTES = 256 << 10,
	/* Readable padding, in bytes, after a matrix's last payload. */
	KS_MATRIX_SLACK = 64,
	/* Readable padding, in values, after each column. */
	KS_MATRIX_BLOCK = 8,
};

/* A zeroed matrix is empty and ready for use. */
struct ks_matrix {
	uint32_t count;
	uint32_t capacity;
	int64_t *ts;
	uint16_t *stream;
	uint16_t *cpu;
	int32_t *pid;
	int32_t *event;
	uint8_t *visible;

	/* Private: get payloads through ks_matrix_get_entry(). */
	uint32_t *offset; /* count + 1 offsets into data */
	uint8_t *data;
	size_t data_capacity; /* 0 if data is borrowed */
};

/* Ensures a total capacity of entry_count entries and payload_size bytes. */
void ks_matrix_reserve(struct ks_matrix *matrix, uint32_t entry_count, size_t payload_size);
void ks_matrix_release(struct ks_matrix *matrix);

static inline size_t ks_matrix_get_payload_size(const struct ks_matrix *matrix)
{
	return matrix->count ? matrix->offset[matrix->count] : 0;
}

static inline bool ks_matrix_is_full(const struct ks_matrix *matrix)
{
	return matrix->count >= KS_MATRIX_ENTRIES ||
	       ks_matrix_get_payload_size(matrix) >= KS_MATRIX_BYTES;
}

/* The entry's payload is valid until the matrix changes. */
static inline struct ks_entry ks_matrix_get_entry(const struct ks_matrix *matrix, uint32_t i)
{
	return (struct ks_entry){
		.ts = matrix->ts[i],
		.data = matrix->data + matrix->offset[i],
		.size = matrix->offset[i + 1] - matrix->offset[i],
		.pid = matrix->pid[i],
		.event = matrix->event[i],
		.stream = matrix->stream[i],
		.cpu = matrix->cpu[i],
		.visible = matrix->visible[i],
	};
}

/* Copies the entry and its payload. Setting count to 0 clears a matrix. */
void ks_matrix_append(struct ks_matrix *matrix, const struct ks_entry *entry);

/* Appends the entries of from with first <= index < end. */
void ks_matrix_append_range(struct ks_matrix *to, const struct ks_matrix *from, uint32_t first,
			    uint32_t end);

/* The first index at which ts decreases, starting from previous_ts, or count. Needs count > 0. */
uint32_t ks_matrix_find_disorder(const struct ks_matrix *matrix, int64_t previous_ts);

/* Copies a payload between buffers that both have KS_MATRIX_SLACK bytes of padding. */
static inline void ks_payload_copy(uint8_t *to, const uint8_t *from, size_t size)
{
	/* Most payloads fit one fixed-size copy, which has no branches to mispredict. */
	if (__builtin_expect(size <= KS_MATRIX_SLACK, 1))
		memcpy(to, from, KS_MATRIX_SLACK);
	else
		memcpy(to, from, size);
}

#pragma GCC visibility pop

#endif
