#include "array.h"
#include "decimal.h"

char *ks_write_array(char *to, const struct ks_field *field, struct ks_bytes bytes)
{
	*to++ = '[';
	for (size_t i = 0; i * field->width < bytes.size; i++) {
		__int128 value = ks_field_widen(field, ks_field_read_element(field, bytes.data, i));

		if (i)
			*to++ = ',';
		if (value < 0)
			*to++ = '-';
		to = ks_write_decimal(to, (uint64_t)ABS(value));
	}
	*to++ = ']';
	return to;
}
