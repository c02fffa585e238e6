/* A print format's arguments for %s, and for a %p that prints what it points to. */
#ifndef KS_PRINT_ARGUMENT_H
#define KS_PRINT_ARGUMENT_H

#include "conversion.h"

/* Printed for a value that depends on something that the trace lacks, such as a kernel variable. */
#define KS_UNKNOWN_TEXT "?"

void ks_print_argument(const struct ks_node *argument, const struct ks_conversion *conversion,
		       struct ks_print_context *context);

#endif
