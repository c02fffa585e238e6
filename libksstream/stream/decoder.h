/* Incremental decompression and character conversion of an input. Decoders can be stacked. */
#ifndef KS_DECODER_H
#define KS_DECODER_H

#include <ksstream/bytes.h>

#include "fd_input.h"

enum ks_encoding {
	KS_ENCODING_NONE,
	KS_ENCODING_ZSTD,
	KS_ENCODING_GZIP,
	KS_ENCODING_ZLIB,
	KS_ENCODING_XZ,
	KS_ENCODING_BZIP2,
	/* These are decoded to UTF-8. */
	KS_ENCODING_UTF16LE,
	KS_ENCODING_UTF16BE,
};

/* The compression whose magic number starts prefix, or KS_ENCODING_NONE. */
enum ks_encoding ks_encoding_detect_compression(struct ks_bytes prefix);

/*
 * Decodes a copy of initial, and then the output of inner, or input if inner is NULL.
 * On success the result owns inner.
 */
struct ks_decoder *ks_decoder_new(enum ks_encoding encoding, struct ks_bytes initial,
				  struct ks_decoder *inner, struct ks_fd_input *input,
				  struct ks_error *err);
void ks_decoder_free(struct ks_decoder *decoder);

/* As read(2), with a size of at least 1. Truncated or corrupt input is an error. */
ssize_t ks_decoder_read(struct ks_decoder *decoder, void *to, size_t size, struct ks_error *err);

#endif
