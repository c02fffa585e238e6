/*
 * The constants in an event's print format, which say what this kernel means by
 * a number. Any text is safe here, which is not true of libtraceevent's parser.
 */
#ifndef KS_SYMBOLIC_H
#define KS_SYMBOLIC_H

#include <stdbool.h>
#include <stdint.h>

/* Evaluates a C constant expression, up to any &&, || or ?, and moves *text past it. */
bool ks_symbolic_constant(const char **text, int64_t *value);

/*
 * The name for value in a format's __print_symbolic() table, where table counts
 * them from 0. NULL if there is none; else the caller frees it with g_free().
 */
char *ks_symbolic_name(const char *format, unsigned int table, int64_t value);

#endif
