/* An entry without its print format, as trace-cmd prints one whose format it cannot parse. */
#ifndef KS_PRINT_RAW_H
#define KS_PRINT_RAW_H

#include "context.h"

/* Adds " name=value" for each field, or the payload's bytes if the fields are unknown. */
void ks_print_raw(struct ks_print_context *context);

#endif
