/* Parses all of an input: assembles events from lines, and interprets header and loss lines. */
#ifndef KS_TEXT_PARSER_H
#define KS_TEXT_PARSER_H

#include "spool.h"
#include "stream/source.h"
#include "symbol_table.h"

/* Fills spool and symbols, and describes the header's first machine. */
[[nodiscard]] int ks_text_parse(struct ks_recording *recording, struct ks_source *source,
				struct text_spool *spool, struct text_symbols *symbols,
				struct ks_header *header, struct ks_error *err);

#endif
