/* Converts an event's text to a payload, and defines its format on first use. */
#ifndef KS_TEXT_ENCODER_H
#define KS_TEXT_ENCODER_H

#include "columns.h"
#include "symbol_table.h"

/* Of a line, and of an event's text over several lines. A payload's offsets have 16 bits. */
constexpr size_t MAX_TEXT_SIZE = 65000;

enum text_encoding_result { ENCODING_FAILED = -1, ENCODING_MISMATCH, ENCODING_DONE };

/* Formats go to the header's first machine, and function names to symbols. */
struct text_encoder *ks_text_encoder_new(struct ks_header *header, struct text_symbols *symbols);
void ks_text_encoder_free(struct text_encoder *encoder);

/*
 * Sets the event, payload and size of entry; the payload lasts until the next call.
 *
 * Unless is_complete, further lines may belong to columns->text, and it is encoded only if it has
 * a known form. With is_complete, ENCODING_MISMATCH means damage, which err describes.
 */
enum text_encoding_result ks_text_encode(struct text_encoder *encoder,
					 const struct text_columns *columns, bool is_complete,
					 struct ks_entry *entry, struct ks_error *err);

#endif
