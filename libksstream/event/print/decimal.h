#ifndef KS_PRINT_DECIMAL_H
#define KS_PRINT_DECIMAL_H

#include <stdint.h>

/* Writes at most 20 digits and no NUL, several times faster than printf. Returns their end. */
char *ks_write_decimal(char *to, uint64_t value);

#endif
