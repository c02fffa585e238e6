#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

#include <glib.h>

#include "file.h"

int ks_file_create_temporary(struct ks_error *err)
{
	const char *dir = g_get_tmp_dir();
	int fd = open(dir, O_TMPFILE | O_RDWR | O_CLOEXEC, 0600);

	/* NFS and some container file systems do not support O_TMPFILE. */
	if (fd < 0 && errno == EOPNOTSUPP) {
		g_autofree char *path = g_build_filename(dir, "ksstream-XXXXXX", NULL);

		fd = mkostemp(path, O_CLOEXEC);
		if (fd >= 0)
			unlink(path);
	}
	if (fd < 0)
		return ks_fail(err, "%s: cannot make a temporary file: %s; set TMPDIR", dir,
			       g_strerror(errno));
	return fd;
}

int ks_file_write(int fd, const char *name, const void *data, size_t size, struct ks_error *err)
{
	const char *next = data;

	while (size) {
		ssize_t done = write(fd, next, size);

		if (done < 0 && errno == EINTR)
			continue;
		if (done < 0)
			return ks_fail(err, "%s: cannot write: %s", name, g_strerror(errno));
		next += done;
		size -= (size_t)done;
	}
	return 0;
}

int ks_spill_append(struct ks_spill *spill, const void *data, size_t size, struct ks_error *err)
{
	if (!spill->is_open)
		spill->fd = ks_file_create_temporary(err);
	spill->is_open = spill->fd >= 0;
	spill->size += (off_t)size;
	return spill->is_open ? ks_file_write(spill->fd, KS_TEMPORARY_NAME, data, size, err) : -1;
}

int ks_spill_read(const struct ks_spill *spill, off_t offset, void *to, size_t size,
		  struct ks_error *err)
{
	ssize_t result = pread(spill->fd, to, size, offset);

	if (result != (ssize_t)size)
		return ks_fail(err, KS_TEMPORARY_NAME ": cannot read: %s",
			       g_strerror(result < 0 ? errno : EIO));
	return 0;
}

void ks_spill_discard(const struct ks_spill *spill, off_t offset, off_t size)
{
	fallocate(spill->fd, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, offset, size);
}

void ks_spill_release(struct ks_spill *spill)
{
	if (spill->is_open)
		close(spill->fd);
}
