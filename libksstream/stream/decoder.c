/*
 * libarchive decodes xz and bzip2. It does not verify the CRC of gzip data, so zlib decodes
 * that; libdeflate cannot decode in parts. libzstd is linked for trace.dat in any case.
 */
#define ZLIB_CONST

#include <errno.h>
#include <iconv.h>
#include <inttypes.h>

#include <zlib.h>
#include <zstd.h>

#include "archive_library.h"
#include "decoder.h"

constexpr size_t BUFFER_SIZE = 128 << 10;
constexpr int GZIP_WINDOW_BITS = MAX_WBITS + 16;

static const char *const encoding_names[] = {
	[KS_ENCODING_ZSTD] = "zstd",	    [KS_ENCODING_GZIP] = "gzip",
	[KS_ENCODING_ZLIB] = "zlib",	    [KS_ENCODING_XZ] = "xz",
	[KS_ENCODING_BZIP2] = "bzip2",	    [KS_ENCODING_UTF16LE] = "UTF-16LE",
	[KS_ENCODING_UTF16BE] = "UTF-16BE",
};

struct ks_decoder {
	enum ks_encoding encoding;
	struct ks_decoder *inner;
	struct ks_fd_input *input;
	uint8_t *buffer; /* of at least BUFFER_SIZE bytes */
	struct ks_bytes pending; /* the part of buffer that is not decoded yet */
	uint64_t decoded_size;
	bool is_in_frame; /* the input must not end here */

	ZSTD_DStream *zstd;
	z_stream zlib;

	iconv_t converter;
	char *text; /* BUFFER_SIZE bytes, since a caller's buffer may not hold one character */
	struct ks_bytes unread_text;

	struct ks_archive_library library;
	struct archive *archive;
	bool is_archive_open;
	bool has_input_failed, has_input_ended;
	struct ks_error *err; /* of the current read, for libarchive's callback */
};

static bool has_magic(struct ks_bytes prefix, const char *magic, size_t size)
{
	return prefix.size >= size && !memcmp(prefix.data, magic, size);
}

enum ks_encoding ks_encoding_detect_compression(struct ks_bytes prefix)
{
	uint64_t magic = prefix.size < 4 ? 0 : ks_load(prefix.data, 4, false);

	if (magic == ZSTD_MAGICNUMBER ||
	    (magic & ZSTD_MAGIC_SKIPPABLE_MASK) == ZSTD_MAGIC_SKIPPABLE_START)
		return KS_ENCODING_ZSTD;
	if (has_magic(prefix, "\x1f\x8b", 2))
		return KS_ENCODING_GZIP;
	if (has_magic(prefix, "\3757zXZ\0", 6))
		return KS_ENCODING_XZ;
	return has_magic(prefix, "BZh", 3) ? KS_ENCODING_BZIP2 : KS_ENCODING_NONE;
}

static bool is_utf16(const struct ks_decoder *decoder)
{
	return decoder->encoding >= KS_ENCODING_UTF16LE;
}

static int init_codec(struct ks_decoder *decoder, struct ks_error *err)
{
	const struct ks_archive_library *library = &decoder->library;
	enum ks_encoding encoding = decoder->encoding;
	bool is_ready;

	if (encoding == KS_ENCODING_ZSTD) {
		decoder->zstd = ZSTD_createDStream();
		is_ready = decoder->zstd;
	} else if (encoding == KS_ENCODING_GZIP || encoding == KS_ENCODING_ZLIB) {
		is_ready = inflateInit2(&decoder->zlib, encoding == KS_ENCODING_GZIP ?
								GZIP_WINDOW_BITS :
								MAX_WBITS) == Z_OK;
	} else if (is_utf16(decoder)) {
		decoder->converter = iconv_open("UTF-8", encoding_names[encoding]);
		is_ready = (intptr_t)decoder->converter != -1;
		decoder->text = is_ready ? g_malloc(BUFFER_SIZE) : nullptr;
	} else {
		if (ks_archive_library_load(&decoder->library, err))
			return -1;
		decoder->archive = library->read_new();
		/* ARCHIVE_WARN would mean that it runs an external program. */
		is_ready = decoder->archive &&
			   (encoding == KS_ENCODING_XZ ? library->read_support_filter_xz :
							 library->read_support_filter_bzip2)(
				   decoder->archive) == ARCHIVE_OK &&
			   library->read_support_format_raw(decoder->archive) == ARCHIVE_OK &&
			   library->read_support_format_empty(decoder->archive) == ARCHIVE_OK;
	}
	return is_ready ?
		       0 :
		       ks_fail(err, "cannot initialise the %s decoder", encoding_names[encoding]);
}

struct ks_decoder *ks_decoder_new(enum ks_encoding encoding, struct ks_bytes initial,
				  struct ks_decoder *inner, struct ks_fd_input *input,
				  struct ks_error *err)
{
	struct ks_decoder *decoder = g_new(struct ks_decoder, 1);
	uint8_t *buffer = g_malloc(MAX(initial.size, BUFFER_SIZE));

	*decoder = (struct ks_decoder){
		.encoding = encoding,
		.input = input,
		.buffer = buffer,
		.pending = { memcpy(buffer, initial.data, initial.size), initial.size },
	};
	if (init_codec(decoder, err)) {
		ks_decoder_free(decoder);
		return nullptr;
	}
	decoder->inner = inner;
	return decoder;
}

void ks_decoder_free(struct ks_decoder *decoder)
{
	if (!decoder)
		return;
	ZSTD_freeDStream(decoder->zstd);
	inflateEnd(&decoder->zlib);
	if (decoder->text)
		iconv_close(decoder->converter);
	if (decoder->archive)
		decoder->library.read_free(decoder->archive);
	ks_decoder_free(decoder->inner);
	g_free(decoder->text);
	g_free(decoder->buffer);
	g_free(decoder);
}

static void consume_bytes(struct ks_bytes *bytes, size_t size)
{
	bytes->data += size;
	bytes->size -= size;
}

/* Appends to the pending bytes, which are at most an incomplete character. As read(2). */
static ssize_t refill_buffer(struct ks_decoder *decoder, struct ks_error *err)
{
	size_t size = decoder->pending.size;
	uint8_t *to = decoder->buffer + size;
	ssize_t result;

	decoder->pending.data = memmove(decoder->buffer, decoder->pending.data, size);
	result = decoder->inner ? ks_decoder_read(decoder->inner, to, BUFFER_SIZE - size, err) :
				  ks_fd_input_read(decoder->input, to, BUFFER_SIZE - size, err);
	decoder->pending.size += (size_t)MAX(result, 0);
	return result;
}

static int fail_corrupt(const struct ks_decoder *decoder, const char *cause, struct ks_error *err)
{
	return ks_fail(err, "corrupt %s data: %s", encoding_names[decoder->encoding], cause);
}

static int fail_truncated(const struct ks_decoder *decoder, struct ks_error *err)
{
	return ks_fail(err, "truncated %s %s after %" PRIu64 " %s bytes",
		       encoding_names[decoder->encoding], decoder->zstd ? "frame" : "data",
		       decoder->decoded_size, is_utf16(decoder) ? "decoded" : "decompressed");
}

/* These three decode pending bytes. They return the size of the output, which may be 0, or -1. */

static ssize_t decode_zstd(struct ks_decoder *decoder, void *to, size_t size, struct ks_error *err)
{
	ZSTD_inBuffer in = { decoder->pending.data, decoder->pending.size, 0 };
	ZSTD_outBuffer out = { to, size, 0 };
	size_t hint = ZSTD_decompressStream(decoder->zstd, &out, &in);

	if (ZSTD_isError(hint))
		return fail_corrupt(decoder, ZSTD_getErrorName(hint), err);
	decoder->is_in_frame = hint;
	consume_bytes(&decoder->pending, in.pos);
	return (ssize_t)out.pos;
}

static ssize_t decode_deflate(struct ks_decoder *decoder, void *to, size_t size,
			      struct ks_error *err)
{
	z_stream *stream = &decoder->zlib;
	int status;

	/* Another gzip member may follow, or padding. Some atrace versions append stale bytes. */
	if (!decoder->is_in_frame && stream->total_in &&
	    (decoder->encoding == KS_ENCODING_ZLIB || !*decoder->pending.data)) {
		consume_bytes(&decoder->pending, 1);
		return 0;
	}
	if (!decoder->is_in_frame)
		inflateReset(stream);
	stream->next_in = decoder->pending.data;
	stream->avail_in = (uInt)decoder->pending.size;
	stream->next_out = to;
	stream->avail_out = (uInt)MIN(size, UINT_MAX);
	status = inflate(stream, Z_NO_FLUSH);
	if (status != Z_OK && status != Z_STREAM_END && status != Z_BUF_ERROR)
		return fail_corrupt(decoder, stream->msg ?: zError(status), err);
	decoder->is_in_frame = status != Z_STREAM_END;
	decoder->pending = (struct ks_bytes){ stream->next_in, stream->avail_in };
	return stream->next_out - (uint8_t *)to;
}

static ssize_t decode_utf16(struct ks_decoder *decoder, void *to, size_t size, struct ks_error *err)
{
	if (!decoder->unread_text.size) {
		char *in = (char *)decoder->pending.data;
		char *out = decoder->text;
		size_t capacity = BUFFER_SIZE;

		if (iconv(decoder->converter, &in, &decoder->pending.size, &out, &capacity) ==
			    SIZE_MAX &&
		    errno == EILSEQ && out == decoder->text)
			return fail_corrupt(decoder, "unpaired surrogate", err);
		decoder->pending.data = (const uint8_t *)in;
		decoder->unread_text = (struct ks_bytes){ (const uint8_t *)decoder->text,
							  BUFFER_SIZE - capacity };
	}
	size = MIN(size, decoder->unread_text.size);
	memcpy(to, decoder->unread_text.data, size);
	consume_bytes(&decoder->unread_text, size);
	decoder->is_in_frame = decoder->unread_text.size || decoder->pending.size;
	return (ssize_t)size;
}

static ssize_t read_frames(struct ks_decoder *decoder, void *to, size_t size, struct ks_error *err)
{
	auto decode = is_utf16(decoder) ? decode_utf16 :
		      decoder->zstd	? decode_zstd :
					  decode_deflate;

	for (;;) {
		ssize_t result = 0;

		if (decoder->pending.size || decoder->is_in_frame)
			result = decode(decoder, to, size, err);
		if (result)
			return result;
		if (decoder->pending.size && !is_utf16(decoder))
			continue;
		result = refill_buffer(decoder, err);
		if (result <= 0)
			return !result && decoder->is_in_frame ? fail_truncated(decoder, err) :
								 result;
	}
}

static la_ssize_t supply_archive_input(struct archive *, void *context, const void **data)
{
	struct ks_decoder *decoder = context;
	size_t size;

	if (!decoder->pending.size && refill_buffer(decoder, decoder->err) < 0) {
		decoder->has_input_failed = true;
		return -1;
	}
	*data = decoder->pending.data;
	size = decoder->pending.size;
	decoder->pending.size = 0;
	decoder->has_input_ended = !size;
	return (la_ssize_t)size;
}

static ssize_t read_archive(struct ks_decoder *decoder, void *to, size_t size, struct ks_error *err)
{
	const struct ks_archive_library *library = &decoder->library;
	struct archive *archive = decoder->archive;
	struct archive_entry *entry;
	ssize_t result = ARCHIVE_OK;

	decoder->err = err;
	if (!decoder->is_archive_open)
		result =
			library->read_open(archive, decoder, nullptr, supply_archive_input, nullptr) ?:
				library->read_next_header(archive, &entry);
	decoder->is_archive_open = true;
	/* libarchive passes data through if it does not recognise the header. */
	if (result >= ARCHIVE_OK && library->filter_count(archive) < 2)
		return decoder->has_input_ended ? fail_truncated(decoder, err) :
						  fail_corrupt(decoder, "invalid header", err);
	if (result == ARCHIVE_EOF)
		return 0;
	if (result == ARCHIVE_OK)
		result = library->read_data(archive, to, size);
	if (decoder->has_input_failed)
		return -1;
	if (result >= 0)
		return result;
	if (decoder->has_input_ended)
		return fail_truncated(decoder, err);
	return fail_corrupt(decoder, library->error_string(archive) ?: "decoding failed", err);
}

ssize_t ks_decoder_read(struct ks_decoder *decoder, void *to, size_t size, struct ks_error *err)
{
	ssize_t result = decoder->archive ? read_archive(decoder, to, size, err) :
					    read_frames(decoder, to, size, err);

	decoder->decoded_size += (uint64_t)MAX(result, 0);
	return result;
}
