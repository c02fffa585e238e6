/* The kernel symbols and printk strings of a stream's machines, each parsed on first use. */
#ifndef KS_SYMBOLS_H
#define KS_SYMBOLS_H

#include <ksstream/event.h>

/* Returns a machine's "kallsyms" or "printk" text, for g_free(); "" if there is none. */
typedef char *ks_attachment_loader(void *context, uint16_t machine, const char *name);

struct ks_symbols;

struct ks_symbols *ks_symbols_new(struct ks_events *events, ks_attachment_loader *fetch,
				  void *context);

/* Finds the symbol that contains address, and address's offset in it. A NUL follows name. */
bool ks_symbols_find_function(struct ks_symbols *symbols, uint16_t machine, uint64_t address,
			      struct ks_bytes *name, uint64_t *offset);

bool ks_symbols_are_missing(struct ks_symbols *symbols, uint16_t machine);

/* 0 unless a symbol in a text section has that name. */
uint64_t ks_symbols_find_address(struct ks_symbols *symbols, uint16_t machine, const char *name);

/* The string at address, without a final newline. NULL if there is none. */
const char *ks_symbols_find_string(struct ks_symbols *symbols, uint16_t machine, uint64_t address);

/* The alignment at which the event's payloads can hold an address: 4, or 1 if they are packed. */
unsigned int ks_event_get_address_alignment(const struct ks_event *event);

/* Marks the symbols and strings that any aligned word of the entry's payload points to. */
void ks_symbols_mark_used(struct ks_symbols *symbols, const struct ks_header *header,
			  const struct ks_entry *entry, unsigned int alignment);

/*
 * The marked lines of a machine's "kallsyms" or "printk" text, for g_free(). They resolve
 * those addresses as the whole text does. It clears the marks.
 */
char *ks_symbols_take_used(struct ks_symbols *symbols, uint16_t machine, const char *name);

#endif
