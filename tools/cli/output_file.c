#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include <glib.h>

#include "interrupt.h"
#include "output_file.h"
#include "permissions.h"
#include "program.h"
#include "recording/perf/directory.h"
#include "recording/recording.h"

static struct cli_output_file *volatile open_files;

void cli_output_abandon(void)
{
	for (const struct cli_output_file *file = open_files; file; file = file->next)
		if (file->temporary_path)
			unlink(file->temporary_path);
}

/* Chooses a name in the target's directory, which fatal signals will unlink. */
static void assign_temporary_path(struct cli_output_file *file)
{
	g_autofree char *directory = g_path_get_dirname(file->target_path);

	cli_catch_fatal_signals();
	file->temporary_path = g_strdup_printf("%s/.ksstream-%08x%08x", directory, g_random_int(),
					       g_random_int());
}

static mode_t get_umask(void)
{
	mode_t mask = umask(0077);

	umask(mask);
	return mask;
}

/* Also sets the mode of a new file. An O_TMPFILE file is deleted even after SIGKILL. */
static int open_temporary(struct cli_output_file *file)
{
	g_autofree char *directory = g_path_get_dirname(file->target_path);
	struct stat status;
	int fd = -1;

	errno = EOPNOTSUPP;
	if (!access("/proc/self/fd", F_OK))
		fd = open(directory, O_TMPFILE | O_WRONLY | O_CLOEXEC, DEFFILEMODE);
	if (fd >= 0 && !fstat(fd, &status)) {
		file->mode = status.st_mode & ACCESSPERMS;
		return fd;
	}
	if (errno != EOPNOTSUPP)
		return -1;
	/* NFS lacks O_TMPFILE, and linking such a file needs /proc. */
	assign_temporary_path(file);
	file->mode = DEFFILEMODE & ~get_umask();
	return open(file->temporary_path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
}

/* A recording cannot be reproduced. */
static void refuse_recording(const char *path, const char *name)
{
	struct stat status;
	const char *export_format = cli_common.export_format;
	const char *format;
	int fd;

	if (stat(path, &status) || !S_ISREG(status.st_mode) || !status.st_size)
		return;
	if (ks_perf_is_part(path))
		cli_die("%s: will not overwrite a part of a perf.data recording; give -o another name",
			name);
	fd = open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY);
	if (fd < 0)
		cli_die("%s: cannot check whether it is a recording: %s", name, g_strerror(errno));
	/* A report may replace ks-dump's text, which can be read as a recording too. */
	if (!export_format && cli_common.output_type != CLI_STREAM)
		export_format = KS_TEXT_FORMAT_NAME;
	if (ks_recording_probe_file(fd, export_format, &format, &cli_error))
		cli_die("%s: %s", name, cli_error.text);
	close(fd);
	if (format)
		cli_die("%s: will not overwrite a %s recording; give -o another name", name,
			format);
}

static int open_path(struct cli_output_file *file, const char *path)
{
	struct stat status;
	bool exists = !stat(path, &status);
	int fd;

	refuse_recording(path, file->name);
	if (exists && (!S_ISREG(status.st_mode) || g_str_has_prefix(path, "/dev/fd/") ||
		       g_str_has_prefix(path, "/dev/std")))
		return open(path, O_WRONLY | O_APPEND | O_CLOEXEC | O_NOCTTY);
	if (exists && access(path, W_OK))
		return -1;
	file->target_path = exists ? realpath(path, nullptr) : strdup(path);
	fd = file->target_path ? open_temporary(file) : -1;
	if (exists)
		file->mode = status.st_mode & ACCESSPERMS;
	return fd;
}

struct cli_output_file *cli_output_file_open(const char *path)
{
	struct cli_output_file *file = g_new0(struct cli_output_file, 1);

	file->name = g_strdup(path ? path : "standard output");
	file->next = open_files;
	open_files = file;
	file->fd = path ? open_path(file, path) : STDOUT_FILENO;
	if (file->fd < 0)
		cli_die("%s: cannot create: %s", file->name, g_strerror(errno));
	if ((fcntl(file->fd, F_GETFL) & O_ACCMODE) == O_RDONLY)
		cli_die("%s: cannot write: it is closed or read-only", file->name);
	return file;
}

static int set_final_mode(const struct cli_output_file *file)
{
	struct stat status;
	mode_t mode;

	if (fstat(file->fd, &status))
		return -1;
	mode = cli_restrict_output_mode(file->fd, status.st_gid, file->mode);
	return mode == (status.st_mode & ACCESSPERMS) ? 0 : fchmod(file->fd, mode);
}

/* Links an O_TMPFILE file to target_path or, if that exists, to a temporary path. */
static int link_unnamed(struct cli_output_file *file)
{
	g_autofree char *fd_path = g_strdup_printf("/proc/self/fd/%d", file->fd);

	if (!linkat(AT_FDCWD, fd_path, AT_FDCWD, file->target_path, AT_SYMLINK_FOLLOW))
		return 0;
	if (errno != EEXIST)
		return -1;
	assign_temporary_path(file);
	return linkat(AT_FDCWD, fd_path, AT_FDCWD, file->temporary_path, AT_SYMLINK_FOLLOW);
}

static int close_as_target(struct cli_output_file *file)
{
	/* A recording may have been created under that name during the run. */
	refuse_recording(file->target_path, file->name);
	if (set_final_mode(file) || (!file->temporary_path && link_unnamed(file)) ||
	    close(file->fd))
		return -1;
	return file->temporary_path ? rename(file->temporary_path, file->target_path) : 0;
}

void cli_output_file_commit(struct cli_output_file *file)
{
	struct cli_output_file *volatile *link = &open_files;

	if (file->target_path ? close_as_target(file) : close(file->fd))
		cli_die("%s: cannot write: %s", file->name, g_strerror(errno));
	while (*link != file)
		link = &(*link)->next;
	*link = file->next;
	g_free(file->temporary_path);
	free(file->target_path);
	g_free(file->name);
	g_free(file);
}
