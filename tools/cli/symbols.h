/* The kernel symbols of the stream that a program reads. */
#ifndef CLI_SYMBOLS_H
#define CLI_SYMBOLS_H

#include <ksstream/reader.h>

#include "event/symbols.h"

/* Call before the first entry is read. reader must outlive the result. Damage is fatal. */
struct ks_symbols *cli_open_symbols(struct ks_reader *reader, struct ks_events *events);

#endif
