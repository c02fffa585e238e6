/* Kernel symbols and printk strings, as compressed attachments. */
#include "metadata.h"

constexpr size_t PART_SIZE = 512 << 10;
constexpr uint8_t LENGTH_SIZE = 4; /* before the text, in a compressed section */
constexpr int FAST_LEVEL = -1;

static const char *const names[BLOB_COUNT] = { "kallsyms", "printk" };

static struct cursor open_text(struct trace *trace, size_t index, struct ks_error *err)
{
	const char *label = ks_dat_section_names[PART_KALLSYMS + index];
	const struct blob *blob = &trace->blobs[index];
	struct cursor cursor;

	if (!blob->chunk.compressed_size)
		return ks_cursor_open_file(&trace->file, blob->offset, blob->offset + blob->size,
					   label, err);
	cursor = ks_cursor_open_chunk(&trace->file, &blob->chunk, label, err);
	ks_cursor_skip(&cursor, LENGTH_SIZE);
	return cursor;
}

void ks_dat_drop_damaged_attachments(struct trace *trace)
{
	for (size_t i = 0; i < BLOB_COUNT; i++) {
		struct ks_error err;
		SCOPED_CURSOR cursor = open_text(trace, i, &err);

		if (cursor.failed && !ks_recording_salvage(&trace->base, &err))
			trace->blobs[i] = (struct blob){};
	}
}

int ks_dat_write_attachment(struct trace *trace, size_t index, struct cursor source,
			    bool is_compressed)
{
	uint8_t *frame = is_compressed ? nullptr : g_malloc(ZSTD_COMPRESSBOUND(PART_SIZE));
	SCOPED_CURSOR cursor = source;
	uint64_t remaining;

	while ((remaining = ks_cursor_get_remaining(&cursor))) {
		struct ks_bytes bytes = ks_cursor_read_bytes(&cursor, MIN(remaining, PART_SIZE));

		if (!is_compressed) {
			bytes.size = ZSTD_compress(frame, ZSTD_COMPRESSBOUND(PART_SIZE), bytes.data,
						   bytes.size, FAST_LEVEL);
			bytes.data = frame;
		}
		if (ZSTD_isError(bytes.size))
			ks_cursor_fail(&cursor, "cannot compress: %s",
				       ZSTD_getErrorName(bytes.size));
		if (!cursor.failed &&
		    ks_recording_add_attachment(&trace->base, names[index], bytes,
						is_compressed ? LENGTH_SIZE : 0, cursor.err))
			cursor.failed = true;
	}
	g_free(frame);
	return ks_cursor_get_status(&cursor);
}

static int write_relocated_attachments(struct trace *trace, struct ks_error *err)
{
	g_auto(GStrv) texts = g_new0(char *, BLOB_COUNT + 1);
	int result = 0;

	for (size_t i = 0; i < BLOB_COUNT && !result; i++) {
		SCOPED_CURSOR cursor = open_text(trace, i, err);

		texts[i] = ks_cursor_read_remainder(&cursor);
		result = ks_cursor_get_status(&cursor);
	}
	if (!result)
		ks_last_boot_relocate(trace, texts);
	for (size_t i = 0; i < BLOB_COUNT && !result; i++) {
		struct ks_bytes text = { (const uint8_t *)texts[i], strlen(texts[i]) };

		result = ks_dat_write_attachment(
			trace, i, ks_cursor_open_memory(&trace->file, text, names[i], err), false);
	}
	return result;
}

int ks_dat_read_attachments(struct ks_recording *recording, struct ks_error *err)
{
	struct trace *trace = (struct trace *)recording;

	if (trace->last_boot)
		return write_relocated_attachments(trace, err);
	for (size_t i = 0; i < BLOB_COUNT; i++) {
		const struct chunk *chunk = &trace->blobs[i].chunk;
		/* Decompressing megabytes of symbols would be most of the work on a small file. */
		bool is_zstd = chunk->compressed_size &&
			       trace->file.compression == COMPRESSION_ZSTD;
		struct cursor source =
			is_zstd ?
				ks_cursor_open_file(&trace->file, chunk->offset + CHUNK_HEADER_SIZE,
						    get_chunk_end(chunk), names[i], err) :
				open_text(trace, i, err);

		if (ks_dat_write_attachment(trace, i, source, is_zstd))
			return -1;
	}
	return 0;
}
