#include <errno.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <signal.h>
#include <sys/file.h>
#include <sys/vfs.h>
#include <unistd.h>

#include <ksstream/limits.h>
#include <tracefs.h>

#include "cli/interrupt.h"
#include "cli/program.h"
#include "instance.h"
#include "recording/tracedat/metadata.h"

#define NAME_PREFIX "ks-live-"

/* Two buffers have a file for each CPU. */
enum { MAX_FILES = 2 * KS_MAX_CPUS + 8, MAX_SETTINGS = 3 };

/* Signal handlers read this, so it has no array that moves. */
static struct {
	struct tracefs_instance *handle, *top;
	const char *volatile directory; /* NULL unless it exists */
	volatile int tracing_on_fd;
	int fds[MAX_FILES];
	_Atomic size_t fd_count;
	struct setting {
		char *path, *value;
	} settings[MAX_SETTINGS]; /* of the top buffer, to restore */
	_Atomic size_t setting_count;
} instance = { .tracing_on_fd = -1 };

[[noreturn]] static void die_on_errno(const char *path, const char *action)
{
	cli_die("%s: cannot %s: %s%s", path, action, g_strerror(errno),
		errno == EACCES || errno == EPERM || errno == EROFS ?
			"; ks-live needs root, or write access to tracefs" :
			"");
}

const char *find_tracefs(const char *option, bool *is_copy)
{
	const char *directory = option;
	struct statfs status;

	if (!option && tracefs_tracing_dir_is_mounted(false, &directory) <= 0)
		cli_die("tracefs is not mounted; as root, run: mount -t tracefs tracefs /sys/kernel/tracing");
	if (access(directory, R_OK | X_OK) || statfs(directory, &status))
		die_on_errno(directory, "open");
	*is_copy = status.f_type != TRACEFS_MAGIC;
	return directory;
}

static void write_setting(struct tracefs_instance *handle, const char *file, const char *value)
{
	if (tracefs_instance_file_write(handle, file, value) < 0) {
		int code = errno;
		const char *path = tracefs_instance_get_file(handle, file);

		errno = code;
		die_on_errno(path, "write");
	}
}

/* The result is for g_free(). */
static char *read_setting(const char *file)
{
	char *text = tracefs_instance_file_read(instance.top, file, nullptr);

	if (!text)
		die_on_errno(file, "read");
	return g_strchomp(text);
}

static bool has_setting(const char *file, const char *value)
{
	g_autofree char *text = read_setting(file);

	return !strcmp(text, value);
}

int instance_open_file(const char *path, int flags)
{
	int fd = open(path, flags | O_CLOEXEC);

	if (fd < 0)
		die_on_errno(path, "open");
	g_assert(instance.fd_count < MAX_FILES);
	instance.fds[instance.fd_count] = fd;
	instance.fd_count++;
	return fd;
}

static int open_control_file(const char *directory, const char *file)
{
	g_autofree char *path = g_build_filename(directory, file, nullptr);

	return instance_open_file(path, O_WRONLY);
}

/* SIGKILL leaves the directory. The kernel refuses to remove one whose files are open. */
static int remove_if_stale(const char *name, void *tracefs)
{
	g_autofree char *path = g_build_filename(tracefs, "instances", name, nullptr);
	int64_t pid;

	if (g_str_has_prefix(name, NAME_PREFIX) &&
	    g_ascii_string_to_signed(name + strlen(NAME_PREFIX), 10, 1, INT32_MAX, &pid, nullptr) &&
	    (pid == getpid() || (kill((pid_t)pid, 0) && errno == ESRCH)))
		rmdir(path);
	return 0;
}

const char *instance_create(const char *tracefs, const GPtrArray *events, int64_t buffer_kib)
{
	g_autofree char *name = g_strdup_printf(NAME_PREFIX "%d", getpid());
	g_autofree char *size = g_strdup_printf("%" G_GINT64_FORMAT, buffer_kib);
	g_autofree char *path = g_build_filename(tracefs, "instances", name, nullptr);
	/* Interned, since a signal handler drops the pointer and cannot free it. */
	const char *directory = g_intern_string(path);

	if (!tracefs_set_tracing_dir((char *)tracefs))
		instance.top = tracefs_instance_alloc(tracefs, nullptr);
	if (!instance.top)
		die_on_errno(tracefs, "open");
	tracefs_instances_walk(remove_if_stale, (void *)tracefs);
	cli_set_cleanup(instance_remove);
	instance.handle = tracefs_instance_create(name);
	if (!instance.handle)
		die_on_errno(directory, "create");
	if (!tracefs_instance_is_new(instance.handle))
		cli_die("%s: another process uses this instance", directory);
	instance.directory = directory;
	write_setting(instance.handle, "tracing_on", "0");
	write_setting(instance.handle, "trace_clock", "mono");
	/* Without overwrite, which the top buffer passes on, the kernel flags no loss in pages. */
	write_setting(instance.handle, "options/overwrite", "1");
	/* When free_buffer is closed, even by SIGKILL, tracing stops and the memory is freed. */
	write_setting(instance.handle, "options/disable_on_free", "1");
	open_control_file(directory, "free_buffer");
	instance.tracing_on_fd = open_control_file(directory, "tracing_on");
	for (unsigned int i = 0; i < events->len; i++) {
		g_autofree char *file = g_build_filename("events", events->pdata[i], "enable",
							 nullptr);

		/* The events of the system ftrace have no switch. */
		if (!g_str_has_prefix(events->pdata[i], "ftrace/"))
			write_setting(instance.handle, file, "1");
	}
	/* Last: in Linux 6.1, an earlier resize keeps the top buffer at its size from boot. */
	write_setting(instance.handle, "buffer_size_kb", size);
	return directory;
}

/* Takes ownership of old_value. */
static void change_top_setting(const char *file, char *old_value, const char *value)
{
	if (!old_value || !strcmp(old_value, value)) {
		g_free(old_value);
		return;
	}
	instance.settings[instance.setting_count] =
		(struct setting){ tracefs_instance_get_file(instance.top, file), old_value };
	instance.setting_count++;
	write_setting(instance.top, file, value);
}

/* Whether the top buffer holds a recording that was stopped and not yet read. */
static bool has_stopped_recording(void)
{
	if (!has_setting("tracing_on", "0"))
		return false;
	for (int cpu = 0;; cpu++) {
		g_autofree char *file = g_strdup_printf("per_cpu/cpu%d/stats", cpu);
		g_autofree char *stats = tracefs_instance_file_read(instance.top, file, nullptr);

		if (!stats)
			return false;
		if (g_str_has_prefix(stats, "entries: ") &&
		    !g_str_has_prefix(stats, "entries: 0\n"))
			return true;
	}
}

bool instance_include_markers(void)
{
	const char *tracefs = tracefs_instance_get_trace_dir(instance.top);
	g_autofree char *clocks = nullptr;

	if (tracefs_file_exists(instance.handle, "options/copy_trace_marker")) {
		write_setting(instance.handle, "options/copy_trace_marker", "1");
		return false;
	}
	/* Reading consumes the events, and a change of clock deletes them. */
	if (flock(open_control_file(tracefs, "trace_marker"), LOCK_EX | LOCK_NB) ||
	    !has_setting("events/enable", "0") || !has_setting("current_tracer", "nop") ||
	    has_stopped_recording())
		cli_die("--markers: this kernel has them only in the top buffer, which other tracing uses; "
			"end that, as with trace-cmd reset");
	/* This grows the buffer from its size at boot, a few KiB. */
	write_setting(instance.top, "events/enable", "0");
	clocks = read_setting("trace_clock");
	change_top_setting("trace_clock", ks_dat_parse_clock(clocks), "mono");
	change_top_setting("options/overwrite", read_setting("options/overwrite"), "1");
	change_top_setting("tracing_on", read_setting("tracing_on"), "1");
	return true;
}

void instance_start(void)
{
	write_setting(instance.handle, "tracing_on", "1");
}

void instance_stop(void)
{
	if (instance.tracing_on_fd >= 0)
		(void)!write(instance.tracing_on_fd, "0", 1);
}

void instance_remove(void)
{
	static const char message[] = "ks-live: cannot remove its tracefs instance\n";

	instance.tracing_on_fd = -1;
	while (instance.fd_count)
		close(instance.fds[--instance.fd_count]);
	while (instance.setting_count) {
		const struct setting *setting = &instance.settings[--instance.setting_count];
		int fd = open(setting->path, O_WRONLY | O_CLOEXEC);

		if (fd >= 0) {
			(void)!write(fd, setting->value, strlen(setting->value));
			close(fd);
		}
	}
	/* tracefs_instance_destroy() allocates, which a signal handler must not. */
	if (instance.directory && rmdir(instance.directory))
		(void)!write(STDERR_FILENO, message, sizeof(message) - 1);
	instance.directory = nullptr;
}
