/* The reports of ks-info. */
#ifndef INFO_PRINT_H
#define INFO_PRINT_H

#include <ksstream/reader.h>

#include "stat/entry_counts.h"

void print_contents(const struct ks_header *header, const struct ks_entry_counts *counts);

/* Reads the input and prints the findings of --check. Returns their count. */
size_t print_findings(struct ks_reader *reader, const struct ks_header *header);

/* Prints a machine's paragraph of the table format. */
void print_machine(const struct ks_header *header, uint16_t index);

/* Lists, possibly empty, for g_free(): recorded clock corrections; guests and their vCPUs. */
char *format_corrections(const struct ks_machine *machine);
char *format_omissions(const struct ks_header *header, size_t index);
char *format_guests(const struct ks_machine *machine);
char *join_strings(char *const *strings, size_t count, const char *separator);

/* The index of the machine's host, or -1 if that is not in the header. */
int find_host(const struct ks_header *header, const struct ks_machine *machine);

#endif
