/*
 * Text names kernel functions where a payload has their addresses. Each name gets a synthetic
 * address, outside any kernel's address range, and a row in the machine's kallsyms attachment.
 */
#ifndef KS_TEXT_SYMBOL_TABLE_H
#define KS_TEXT_SYMBOL_TABLE_H

#include "scan.h"

/* A zeroed table is empty. */
struct text_symbols {
	GHashTable *indexes; /* by name */
	GString *kallsyms;
	bool has_overflowed; /* some name exceeded MAX_SYMBOL_TEXT, and has address 0 */
};

constexpr size_t MAX_SYMBOL_TEXT = 16 << 20;

/* Takes a hexadecimal address, or "name", "name+0x10/0x24" or "name [module]". */
bool ks_text_take_symbol(struct text_symbols *symbols, struct ks_bytes *text, uint64_t *address);

/* The kallsyms text as a zstd frame, for g_free(); NULL if the table is empty. */
uint8_t *ks_text_compress_symbols(const struct text_symbols *symbols, size_t *size);
void ks_text_release_symbols(struct text_symbols *symbols);

#endif
