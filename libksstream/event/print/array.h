#ifndef KS_PRINT_ARRAY_H
#define KS_PRINT_ARRAY_H

#include <ksstream/event.h>

/*
 * Writes the result of ks_field_read_bytes() as "[1,-2]", without a NUL, and returns the end.
 * That takes at most 5 * bytes.size + 2 bytes.
 */
char *ks_write_array(char *to, const struct ks_field *field, struct ks_bytes bytes);

#endif
