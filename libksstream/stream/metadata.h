/* The messages of a stream that hold no entries: formats, attachments and those to be copied. */
#ifndef KS_STREAM_METADATA_H
#define KS_STREAM_METADATA_H

#include <ksstream/reader.h>

#include "message.h"

struct ks_metadata_scope {
	struct ks_reader *reader;
	size_t n_machines, n_streams; /* the stream's own part of the header */
	bool is_prescan; /* the messages will be read again */
};

/* Applies the message to the reader, and renumbers its machine and stream in place. */
[[nodiscard]] int ks_metadata_parse(const struct ks_metadata_scope *scope, msgpack_object *message,
				    struct ks_error *err);

#endif
