/* Loads and stores integers in either byte order, at any alignment. */
#ifndef KSSTREAM_BYTES_H
#define KSSTREAM_BYTES_H

#include <stdint.h>
#include <string.h>

#include <glib.h>

#pragma GCC visibility push(default)

/* Borrowed bytes, not NUL-terminated. */
struct ks_bytes {
	const uint8_t *data;
	size_t size;
};

/* Every event's payload starts with these fields, in every kernel since 2.6.30. */
enum { KS_COMMON_TYPE_AT = 0, KS_COMMON_PID_AT = 4, KS_COMMON_SIZE = 8 };

/* Whether this byte order differs from the host's. */
static inline bool ks_needs_byte_swap(bool big_endian)
{
	return big_endian != (G_BYTE_ORDER == G_BIG_ENDIAN);
}

/* Loads an unsigned integer of width 1, 2, 4 or 8 bytes. */
static inline uint64_t ks_load(const uint8_t *from, unsigned int width, bool big_endian)
{
	uint16_t u16;
	uint32_t u32;
	uint64_t u64;

	switch (width) {
	case 1:
		return *from;
	case 2:
		memcpy(&u16, from, sizeof(u16));
		return ks_needs_byte_swap(big_endian) ? __builtin_bswap16(u16) : u16;
	case 4:
		memcpy(&u32, from, sizeof(u32));
		return ks_needs_byte_swap(big_endian) ? __builtin_bswap32(u32) : u32;
	default:
		memcpy(&u64, from, sizeof(u64));
		return ks_needs_byte_swap(big_endian) ? __builtin_bswap64(u64) : u64;
	}
}

/* Stores the low 1, 2, 4 or 8 bytes of value. */
static inline void ks_store(uint8_t *to, unsigned int width, bool big_endian, uint64_t value)
{
	uint16_t u16 = ks_needs_byte_swap(big_endian) ? __builtin_bswap16((uint16_t)value) :
							(uint16_t)value;
	uint32_t u32 = ks_needs_byte_swap(big_endian) ? __builtin_bswap32((uint32_t)value) :
							(uint32_t)value;
	uint64_t u64 = ks_needs_byte_swap(big_endian) ? __builtin_bswap64(value) : value;

	if (width == 1)
		*to = (uint8_t)value;
	else if (width == 2)
		memcpy(to, &u16, sizeof(u16));
	else if (width == 4)
		memcpy(to, &u32, sizeof(u32));
	else
		memcpy(to, &u64, sizeof(u64));
}

#pragma GCC visibility pop

#endif
