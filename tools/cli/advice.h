/* What to type about a failure that the library reports. */
#ifndef CLI_ADVICE_H
#define CLI_ADVICE_H

#include <ksstream/error.h>

/* Text to follow the error's, starting with "; ". "" if none. Valid until the next call. */
const char *cli_get_advice(const struct ks_error *err);

/* The command that converts a clock to nanoseconds, for a KS_ERROR_UNIT_* code. */
const char *cli_get_conversion_command(enum ks_error_code code);

#endif
