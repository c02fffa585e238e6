/* What a whole input's times count, for printing them. */
#ifndef CLI_UNIT_H
#define CLI_UNIT_H

#include <ksstream/header.h>

/* As ks_header_get_unit(), but a nanosecond label that the kernel contradicts is ignored. */
enum ks_unit cli_unit(const struct ks_header *header);

/* Text to follow "convert it with". cli_unit() must not be KS_UNIT_NS. */
const char *cli_get_conversion_advice(const struct ks_header *header);

#endif
