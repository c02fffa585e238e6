#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "directory.h"
#include "perf.h"
#include "stream/reader_state.h"

/* Fails with EINVAL for any other type of file. O_NONBLOCK keeps a FIFO from blocking. */
static int open_regular_file(int directory_fd, const char *name, struct dat_file *file)
{
	struct stat status;

	file->fd = openat(directory_fd, name, O_RDONLY | O_CLOEXEC | O_NOCTTY | O_NONBLOCK);
	if (file->fd < 0)
		return -1;
	if (fstat(file->fd, &status) || !S_ISREG(status.st_mode)) {
		close(file->fd);
		errno = EINVAL;
		return -1;
	}
	file->size = (uint64_t)status.st_size;
	return 0;
}

int ks_perf_open_directory(int directory_fd)
{
	uint8_t prefix[KS_MAGIC_SIZE];
	struct dat_file file = {};

	if (open_regular_file(directory_fd, "data", &file))
		return -1;
	if (pread(file.fd, prefix, sizeof(prefix), 0) == sizeof(prefix) &&
	    ks_perf_data_format.probe((struct ks_bytes){ prefix, sizeof(prefix) }))
		return file.fd;
	close(file.fd);
	return -1;
}

/* The N of a file name of the form "data.N", or -1. */
static int parse_part_name(const char *name)
{
	guint64 number;

	if (!g_str_has_prefix(name, "data.") ||
	    !g_ascii_string_to_unsigned(name + strlen("data."), 10, 0, KS_MAX_CPUS - 1, &number,
					nullptr))
		return -1;
	return (int)number;
}

bool ks_perf_is_part(const char *path)
{
	g_autofree char *resolved = realpath(path, nullptr);
	char *slash = resolved ? strrchr(resolved, '/') : nullptr;
	int directory_fd, data_fd;

	if (!slash || parse_part_name(slash + 1) < 0)
		return false;
	slash[1] = '\0';
	directory_fd = open(resolved, O_PATH | O_CLOEXEC);
	if (directory_fd < 0)
		return false;
	data_fd = ks_perf_open_directory(directory_fd);
	close(directory_fd);
	return data_fd >= 0 && !close(data_fd);
}

/* One more than the highest N, and at least 1, so that a missing file is noticed. Else -1. */
static int count_parts(int directory_fd, struct ks_error *err)
{
	struct dirent **entries;
	int entry_count = scandirat(directory_fd, ".", &entries, nullptr, nullptr);
	int part_count = 1;

	if (entry_count < 0)
		return ks_fail(err, "cannot list the directory: %s", g_strerror(errno));
	for (int i = 0; i < entry_count; i++) {
		part_count = MAX(part_count, parse_part_name(entries[i]->d_name) + 1);
		free(entries[i]);
	}
	free((void *)entries);
	return part_count;
}

int ks_perf_open_parts(struct perf_data *perf, struct ks_error *err)
{
	int directory_fd = perf->trace.base.reader->directory_fd;
	int part_count;

	if (directory_fd < 0)
		return ks_fail_as(err, KS_ERROR_PART_OF_DIRECTORY,
				  "this is only the header of a perf.data directory");
	part_count = count_parts(directory_fd, err);
	for (int number = 0; number < part_count; number++) {
		g_autofree char *name = g_strdup_printf("data.%d", number);
		struct dat_file *part = KS_APPEND(perf->parts, perf->n_parts);

		if (!open_regular_file(directory_fd, name, part))
			continue;
		*part = (struct dat_file){ .fd = -1 };
		ks_error_set(err, "%s: cannot open: %s", name, g_strerror(errno));
		if (ks_recording_salvage(&perf->trace.base, err))
			return -1;
		ks_perf_index_add_damage(perf->index);
	}
	return part_count < 0 ? -1 : 0;
}

void ks_perf_open_kallsyms(const struct perf_data *perf, struct dat_file *file)
{
	int directory_fd = perf->trace.base.reader->directory_fd;

	if (directory_fd < 0 || open_regular_file(directory_fd, "kcore_dir/kallsyms", file))
		*file = (struct dat_file){ .fd = -1 };
}
