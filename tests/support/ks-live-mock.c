/*
 * Linked with the code of ks-live, these make it take a copy of tracefs for a mounted one, and hide
 * this machine's /proc. The test supplies the instance, as the directory instances/unused.
 */
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <glob.h>
#include <linux/magic.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

#include <glib.h>

/* A tracefs that is really mounted is refused. */
// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name)
int statfs(const char *path, struct statfs *status)
{
	int fd = open(path, O_PATH | O_CLOEXEC);
	int result = fd < 0 ? -1 : fstatfs(fd, status);

	if (fd >= 0)
		close(fd);
	if (result)
		return -1;
	if (status->f_type == TRACEFS_MAGIC) {
		errno = ENOTSUP;
		return -1;
	}
	status->f_type = TRACEFS_MAGIC;
	return 0;
}

/* The result is for g_free(). */
static char *make_unused_path(const char *instance)
{
	g_autofree char *parent = g_path_get_dirname(instance);

	return g_build_filename(parent, "unused", nullptr);
}

/* Visible, since libtracefs calls it. */
[[gnu::visibility("default")]] int mkdir(const char *path, mode_t)
{
	g_autofree char *unused = make_unused_path(path);

	return rename(unused, path);
}

/* The instance's files remain for the test to inspect. */
int rmdir(const char *path)
{
	g_autofree char *unused = make_unused_path(path);

	return rename(path, unused);
}

int glob(const char *, int, int (*)(const char *, int), glob_t *)
{
	return GLOB_NOMATCH;
}

gboolean g_file_get_contents(const char *filename, char **contents, gsize *length, GError **error)
{
	typeof(g_file_get_contents) *read_file;

	*(void **)&read_file = dlsym(RTLD_NEXT, "g_file_get_contents");
	return read_file(g_str_has_prefix(filename, "/proc/") ? "/dev/null" : filename, contents,
			 length, error);
}
