/* Writes a stream: open, write entries, finish, free. */
#ifndef KSSTREAM_WRITER_H
#define KSSTREAM_WRITER_H

#include <ksstream/bytes.h>
#include <ksstream/header.h>
#include <ksstream/matrix.h>

#pragma GCC visibility push(default)

enum {
	KS_WRITE_ROWS = 1, /* one message per entry, not matrices */
	KS_WRITE_ZSTD = 2, /* compress the whole stream */
};

struct ks_writer;

/*
 * Writes the header, and keeps no pointer to it. fd stays the caller's; name is for errors. If
 * fd is a regular file, no machine is written as live.
 */
[[nodiscard]] struct ks_writer *ks_writer_open(int fd, const char *name,
					       const struct ks_header *header, unsigned int flags,
					       struct ks_error *err);

/* Both copy their input, and fail if ts decreases. They may be mixed. */
[[nodiscard]] int ks_writer_write_entry(struct ks_writer *writer, const struct ks_entry *entry,
					struct ks_error *err);
[[nodiscard]] int ks_writer_write_matrix(struct ks_writer *writer, const struct ks_matrix *matrix,
					 struct ks_error *err);

/*
 * Appends part to a machine's "kallsyms" or "printk" attachment, before any entry. The
 * concatenated parts are zstd frames, which decompress to skip ignored bytes and then the text.
 */
[[nodiscard]] int ks_writer_write_attachment(struct ks_writer *writer, uint16_t machine,
					     const char *name, struct ks_bytes part, uint8_t skip,
					     struct ks_error *err);

/* Passes all that has been written to the descriptor. */
[[nodiscard]] int ks_writer_flush(struct ks_writer *writer, struct ks_error *err);

/* Flushes. In a live stream, it first promises that no entry earlier than ts will follow. */
[[nodiscard]] int ks_writer_advance(struct ks_writer *writer, int64_t ts, struct ks_error *err);

/* Flushes and writes the end message. Without it, readers refuse the stream. */
[[nodiscard]] int ks_writer_finish(struct ks_writer *writer, struct ks_error *err);
void ks_writer_free(struct ks_writer *writer);

#pragma GCC visibility pop

#endif
