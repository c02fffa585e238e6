/* The names of system calls, by a recording's architecture. */
#ifndef KS_SYSCALL_NAME_H
#define KS_SYSCALL_NAME_H

#include <ksstream/header.h>

/* Identifies a machine's table of system calls; 0 if unknown. word_size is the kernel's, in bytes.
 */
uint32_t ks_syscall_find_table(const struct ks_header *header, uint16_t machine,
			       unsigned int word_size);

/* "read", or "syscall 999" if the table lacks number. The result is for g_free(). */
char *ks_syscall_get_name(uint32_t table, int64_t number);

#endif
