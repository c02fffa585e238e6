#include <string.h>

#include <glib.h>

#include "decimal.h"

static unsigned int count_digits(uint64_t value)
{
	static const uint64_t powers[] = { 0,
					   10,
					   100,
					   1000,
					   10000,
					   100000,
					   1000000,
					   10000000,
					   100000000,
					   1000000000,
					   10000000000,
					   100000000000,
					   1000000000000,
					   10000000000000,
					   100000000000000,
					   1000000000000000,
					   10000000000000000,
					   100000000000000000,
					   1000000000000000000,
					   10000000000000000000U };
	/* 1233 / 4096 is log10(2), so this is the count or one less. */
	unsigned int digits = g_bit_storage(value) * 1233 >> 12;

	return digits + (value >= powers[digits]);
}

char *ks_write_decimal(char *to, uint64_t value)
{
	static const char pairs[] = "00010203040506070809101112131415161718192021222324"
				    "25262728293031323334353637383940414243444546474849"
				    "50515253545556575859606162636465666768697071727374"
				    "75767778798081828384858687888990919293949596979899";
	char *end = to + count_digits(value);
	char *at = end;

	for (; value >= 100; value /= 100) {
		at -= 2;
		memcpy(at, pairs + 2 * (value % 100), 2);
	}
	to[0] = pairs[2 * value + (value < 10)];
	at[-1] = pairs[2 * value + 1];
	return end;
}
