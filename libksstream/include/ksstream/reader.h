/* Reads a stream or a recording, detected by content and optionally compressed with zstd. */
#ifndef KSSTREAM_READER_H
#define KSSTREAM_READER_H

#include <ksstream/header.h>
#include <ksstream/matrix.h>
#include <ksstream/writer.h>

#pragma GCC visibility push(default)

struct ks_reader;

/*
 * Performs no I/O. The caller keeps ownership of fd; name is for errors. sibling is NULL, or
 * another reader that is read alternately with this one. While one sibling blocks, the pipes of the
 * others are drained to temporary files, so the branches of one tee cannot deadlock.
 */
struct ks_reader *ks_reader_new(int fd, const char *name, struct ks_reader *sibling);
void ks_reader_free(struct ks_reader *reader);
const char *ks_reader_get_name(const struct ks_reader *reader);

/*
 * Returns the header, reading it on the first call, which must precede the calls below. The
 * reader owns it, and adds formats that arrive later. The caller may modify it.
 */
[[nodiscard]] struct ks_header *ks_reader_header(struct ks_reader *reader, struct ks_error *err);

/* Creates a reader of the time-ordered merge of the inputs that are then added to it. */
struct ks_reader *ks_reader_new_merged(const char *name);

/*
 * Adds an input, before any entry is read from either reader. Its machines and streams are
 * appended to the header and renumbered; earlier inputs win ties. Afterwards the caller may only
 * free input, once it has finished reading. Inputs whose clocks have different units fail with a
 * KS_ERROR_UNIT_* code; err->stream is then the index in its input, or -1 if that has no other.
 */
[[nodiscard]] int ks_reader_add_input(struct ks_reader *reader, struct ks_reader *input,
				      struct ks_error *err);

/*
 * Before any entry is read: sets missing CPU spans, by spooling the input to a temporary file.
 * Without this call, the header gets them at the end of the input.
 */
[[nodiscard]] int ks_reader_find_time_ranges(struct ks_reader *reader, struct ks_error *err);

/*
 * Copies late formats, attachments and copyable messages to writer as they arrive. The reads
 * that do not return watermarks flush writer in their place.
 */
void ks_reader_forward(struct ks_reader *reader, struct ks_writer *writer);

/*
 * These return 1 with entries, 0 at the end of a complete input, or -1. They validate time order,
 * stream indexes and the limits of limits.h, but not the content of payloads. The result is valid
 * until the next call, and its columns may be modified. Do not mix ks_reader_entry() with others.
 */
[[nodiscard]] int ks_reader_entry(struct ks_reader *reader, struct ks_entry *entry,
				  struct ks_error *err);
[[nodiscard]] int ks_reader_read_matrix(struct ks_reader *reader, struct ks_matrix **matrix,
					struct ks_error *err);

/*
 * As ks_reader_read_matrix(), but the payloads, most of the bytes, stay in the
 * kernel. ks_reader_load_payloads() loads them, ks_reader_relay() forwards
 * them, and the next read discards them.
 */
[[nodiscard]] int ks_reader_read_columns(struct ks_reader *reader, struct ks_matrix **matrix,
					 struct ks_error *err);
[[nodiscard]] int ks_reader_load_payloads(struct ks_reader *reader, struct ks_error *err);

enum ks_read_result {
	KS_READ_ERROR = -1,
	KS_READ_END,
	KS_READ_ENTRIES,
	KS_READ_TIME, /* no entries, but none earlier than *watermark will follow */
};

/*
 * As ks_reader_read_columns(), but it also returns for a live stream's watermark, and before it
 * blocks on a slow input. The caller should then flush its output. A watermark may repeat.
 */
[[nodiscard]] enum ks_read_result ks_reader_advance(struct ks_reader *reader,
						    struct ks_matrix **matrix, int64_t *watermark,
						    struct ks_error *err);

/* Writes the current matrix, including changes to its columns. Consumes unloaded payloads. */
[[nodiscard]] int ks_reader_relay(struct ks_reader *reader, struct ks_writer *writer,
				  struct ks_error *err);

/* Forwards all messages, entries and watermarks to writer, which it does not finish. */
[[nodiscard]] int ks_reader_copy(struct ks_reader *reader, struct ks_writer *writer,
				 struct ks_error *err);

/* Before any entry is read: keeps attachments, for ks_reader_get_attachment(). */
void ks_reader_keep_attachments(struct ks_reader *reader);

/*
 * Returns a machine's "kallsyms" or "printk" text, or "" if it has none. It is complete once an
 * entry has been read. The caller frees it with g_free().
 */
[[nodiscard]] char *ks_reader_get_attachment(struct ks_reader *reader, uint16_t machine,
					     const char *name, struct ks_error *err);

#pragma GCC visibility pop

#endif
