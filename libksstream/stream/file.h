/* Complete writes and temporary files. */
#ifndef KS_FILE_H
#define KS_FILE_H

#include <sys/types.h>

#include <ksstream/error.h>

/* The name of a temporary file in error messages. */
#define KS_TEMPORARY_NAME "temporary file in $TMPDIR"

/* Returns the descriptor of an unlinked file in $TMPDIR or /tmp, or -1. */
int ks_file_create_temporary(struct ks_error *err);

/* Writes all size bytes. name is for errors. */
int ks_file_write(int fd, const char *name, const void *data, size_t size, struct ks_error *err);

/* An append-only temporary file, which the first append creates. A zeroed one is empty. */
struct ks_spill {
	bool is_open;
	int fd;
	off_t size;
};

[[nodiscard]] int ks_spill_append(struct ks_spill *spill, const void *data, size_t size,
				  struct ks_error *err);
[[nodiscard]] int ks_spill_read(const struct ks_spill *spill, off_t offset, void *to, size_t size,
				struct ks_error *err);

/* Frees the disk space of a range that will not be read again, if the file system can. */
void ks_spill_discard(const struct ks_spill *spill, off_t offset, off_t size);
void ks_spill_release(struct ks_spill *spill);

#endif
