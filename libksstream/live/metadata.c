#include <fnmatch.h>
#include <glob.h>
#include <sys/utsname.h>

#include <zstd.h>

#include "event/derived.h"
#include "event/name_writer.h"
#include "event/task_name.h"
#include "metadata.h"
#include "recording/tracedat/metadata.h"
#include "stream/schema.h"

constexpr int ZSTD_FAST_LEVEL = -1;

/* The result is for g_free(). */
static char *read_file(const char *directory, const char *name, struct ks_error *err)
{
	g_autofree char *path = g_build_filename(directory, name, nullptr);
	g_autoptr(GError) error = nullptr;
	char *text = nullptr;

	if (!g_file_get_contents(path, &text, nullptr, &error))
		ks_error_set(err, "%s", error->message);
	return text;
}

/* Adds the matching events of one system. Returns their count. */
static unsigned int find_system_events(const char *directory, const char *system,
				       const char *pattern, GPtrArray *names)
{
	g_autofree char *path = g_build_filename(directory, "events", system, nullptr);
	g_autoptr(GDir) events = g_dir_open(path, 0, nullptr);
	unsigned int count = 0;

	for (const char *event; events && (event = g_dir_read_name(events));) {
		g_autofree char *name = g_strconcat(system, "/", event, nullptr);
		g_autofree char *format = nullptr;

		if (fnmatch(pattern, name, FNM_PATHNAME) && fnmatch(pattern, system, 0) &&
		    fnmatch(pattern, event, 0))
			continue;
		format = g_build_filename(path, event, "format", nullptr);
		if (g_file_test(format, G_FILE_TEST_EXISTS)) {
			g_ptr_array_add(names, g_steal_pointer(&name));
			count++;
		}
	}
	return count;
}

int ks_live_find_events(const char *directory, const char *pattern, GPtrArray *names,
			struct ks_error *err)
{
	g_autofree char *path = g_build_filename(directory, "events", nullptr);
	g_autofree char *glob = g_strdelimit(g_strdup(pattern), ":", '/');
	g_autoptr(GError) error = nullptr;
	g_autoptr(GDir) systems = g_dir_open(path, 0, &error);
	unsigned int count = 0;

	if (!systems)
		return ks_fail(err, "%s", error->message);
	for (const char *system; (system = g_dir_read_name(systems));)
		count += find_system_events(directory, system, glob, names);
	return count ? 0 : ks_fail(err, "%s: no event or system matches '%s'", path, pattern);
}

static int add_format(struct ks_header *header, const char *directory, const char *name,
		      struct ks_error *err)
{
	g_autofree char *path = g_build_filename("events", name, "format", nullptr);
	g_autofree char *text = read_file(directory, path, err);
	g_autofree char *system = g_path_get_dirname(name);

	return text ? ks_dat_add_format(header, system, ks_bytes_from_string(text), err) : -1;
}

/* The kernel saves a name only once an event has been recorded, so /proc supplies them. */
static void add_current_tasks(struct ks_machine *machine)
{
	glob_t paths;

	if (glob("/proc/[1-9]*/task/*", GLOB_NOSORT, nullptr, &paths))
		return;
	for (size_t i = 0; i < paths.gl_pathc; i++) {
		const char *path = paths.gl_pathv[i];
		int32_t pid = (int32_t)g_ascii_strtoll(strrchr(path, '/') + 1, nullptr, 10);
		int32_t tgid = (int32_t)g_ascii_strtoll(path + strlen("/proc/"), nullptr, 10);
		g_autofree char *name = read_file(path, "comm", &(struct ks_error){});

		/* The task may have exited. /proc adds a newline, and for kernel threads a suffix.
		 */
		if (!name || !*name)
			continue;
		*KS_APPEND(machine->tasks, machine->n_tasks) = (struct ks_task){
			pid, g_strndup(name, MIN(strlen(name), KS_COMM_SIZE) - 1)
		};
		*KS_APPEND(machine->tgids, machine->n_tgids) = (struct ks_tgid){ pid, tgid };
	}
	globfree(&paths);
}

static int describe_machine(struct ks_machine *machine, const char *directory, bool is_copy,
			    struct ks_error *err)
{
	struct page_layout layout;
	struct utsname system;

	if (ks_live_read_layout(directory, &layout, err))
		return -1;
	machine->live = machine->formats_complete = true;
	machine->big_endian = layout.big_endian;
	machine->long_size = layout.commit_size;
	if (is_copy) {
		g_autofree char *names = read_file(directory, "saved_cmdlines", err);

		machine->source = g_strdup(directory);
		if (names && !ks_dat_parse_tasks(machine, names))
			return ks_fail(err, "%s: saved_cmdlines has too many lines", directory);
	} else if (!uname(&system)) {
		machine->source = g_strdup(system.nodename);
		machine->uname = g_strjoin(" ", system.sysname, system.nodename, system.release,
					   system.machine, nullptr);
		add_current_tasks(machine);
	}
	ks_machine_sort_tasks(machine);
	return 0;
}

struct ks_header *ks_live_create_header(const char *directory, bool is_copy, const GPtrArray *names,
					struct ks_error *err)
{
	struct ks_header *header = ks_header_new();
	int result = describe_machine(KS_APPEND(header->machines, header->n_machines), directory,
				      is_copy, err);

	result = result || ks_marks_define(header, 0, err) || ks_task_name_define(header, 0, err);
	for (unsigned int i = 0; !result && i < names->len; i++)
		result = add_format(header, directory, names->pdata[i], err);
	if (!result)
		return header;
	ks_header_free(header);
	return nullptr;
}

/* The number after key in the line of header_page that declares field, or 0. */
static uint64_t get_field_number(const char *text, const char *field, const char *key)
{
	const char *line = strstr(text, field);
	const char *value = line ? strstr(line, key) : nullptr;

	return value ? g_ascii_strtoull(value + strlen(key), nullptr, 10) : 0;
}

int ks_live_read_layout(const char *directory, struct page_layout *layout, struct ks_error *err)
{
	g_autofree char *text = read_file(directory, "events/header_page", err);
	uint64_t size, commit_size;

	if (!text)
		return -1;
	size = get_field_number(text, " data;", "offset:") +
	       get_field_number(text, " data;", "size:");
	commit_size = get_field_number(text, " commit;", "size:");
	if (size > MAX_PAGE_SIZE || !is_valid_page_size((uint32_t)size) ||
	    (commit_size != 4 && commit_size != 8))
		return ks_fail(err, "%s: events/header_page has an invalid data or commit field",
			       directory);
	*layout = (struct page_layout){ (uint32_t)size, (unsigned int)commit_size,
					G_BYTE_ORDER == G_BIG_ENDIAN };
	return 0;
}

static int write_attachment(const char *directory, const char *file, const char *name,
			    struct ks_writer *writer, struct ks_error *err)
{
	g_autofree char *text = read_file(directory, file, err);
	size_t size = text ? strlen(text) : 0;
	g_autofree uint8_t *frame = g_malloc(ZSTD_COMPRESSBOUND(size));

	if (!size)
		return 0;
	size = ZSTD_compress(frame, ZSTD_COMPRESSBOUND(size), text, size, ZSTD_FAST_LEVEL);
	if (ZSTD_isError(size))
		return ks_fail(err, "cannot compress %s: %s", file, ZSTD_getErrorName(size));
	return ks_writer_write_attachment(writer, 0, name, (struct ks_bytes){ frame, size }, 0,
					  err);
}

int ks_live_write_attachments(const char *directory, bool is_copy, struct ks_writer *writer,
			      struct ks_error *err)
{
	if (!is_copy && write_attachment("/proc", "kallsyms", "kallsyms", writer, err))
		return -1;
	return write_attachment(directory, "printk_formats", "printk", writer, err);
}
