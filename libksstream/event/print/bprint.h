/* trace_printk(): the address of a format, and its arguments as the kernel packed them. */
#ifndef KS_PRINT_BPRINT_H
#define KS_PRINT_BPRINT_H

#include "context.h"

/* Appends format, with the arguments in the context's field buffer. */
void ks_print_packed(struct ks_print_context *context, const char *format,
		     const struct ks_field *buffer);

#endif
