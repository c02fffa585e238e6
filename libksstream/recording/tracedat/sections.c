/* The metadata sections that both file versions share: page layout, formats, symbols and names. */
#include <ksstream/limits.h>

#include "export_note.h"
#include "metadata.h"

enum { MAX_TASK_NAME = 15 };

const char *const ks_dat_section_names[PART_COUNT] = {
	"page header",	  "ftrace formats", "event formats",
	"kernel symbols", "printk formats", "task names",
};

static void read_headers(struct trace *trace, struct cursor *cursor)
{
	g_autofree char *page = nullptr;
	g_autofree char *note = nullptr;
	const char *commit;
	const char *size;

	if (!ks_cursor_accept(cursor, "header_page"))
		ks_cursor_fail(cursor, "damaged: it does not start with header_page");
	page = ks_cursor_read_text(cursor, 8);
	commit = strstr(page, " commit;");
	size = commit ? strstr(commit, "size:") : nullptr;
	/* The file's own long is user space's, which may be narrower than the kernel's. */
	if (size && (g_str_has_prefix(size, "size:4;") || g_str_has_prefix(size, "size:8;")))
		trace->commit_size = (unsigned int)g_ascii_digit_value(size[strlen("size:")]);
	else
		ks_cursor_fail(cursor, "damaged: it has no commit field of 4 or 8 bytes");
	if (!ks_cursor_accept(cursor, "header_event"))
		ks_cursor_fail(cursor, "damaged: header_event is missing");
	note = ks_cursor_read_text(cursor, 8);
	ks_export_note_parse(note, get_machine(trace), &trace->resolution);
}

int ks_dat_add_format(struct ks_header *header, char *system, struct ks_bytes bytes,
		      struct ks_error *err)
{
	g_autofree char *text = g_strndup((const char *)bytes.data, bytes.size);
	const char *id = strstr(text, "\nID: ");
	struct ks_format format = { .system = system, .text = text };
	g_autofree char *name = nullptr;
	uint64_t number = UINT64_MAX;
	char *end = text;

	if (id && g_str_has_prefix(text, "name: ") && id == strchr(text, '\n'))
		number = g_ascii_strtoull(id + strlen("\nID: "), &end, 10);
	if (number > KS_MAX_EVENT || *end != '\n')
		return ks_fail(err, "a format of system '%s' is damaged: it has no name or ID",
			       system);
	name = g_strndup(text + strlen("name: "), (size_t)(id - text) - strlen("name: "));
	if (strlen(text) + 1 < bytes.size)
		return ks_fail(err, "the format of %s/%s is damaged: it contains a NUL", system,
			       name);
	format.name = name;
	format.id = (int32_t)number;
	return ks_header_add_format(header, 0, &format, err);
}

static void read_formats(struct trace *trace, struct cursor *cursor, char *system)
{
	for (uint64_t count = ks_cursor_read_uint(cursor, 4); count && !cursor->failed; count--) {
		struct ks_bytes bytes = ks_cursor_read_bytes(cursor,
							     ks_cursor_read_uint(cursor, 8));

		if (bytes.size && ks_dat_add_format(trace->header, system, bytes, cursor->err) &&
		    ks_recording_salvage(&trace->base, cursor->err))
			ks_cursor_propagate_error(cursor);
	}
}

static void read_systems(struct trace *trace, struct cursor *cursor)
{
	for (uint64_t count = ks_cursor_read_uint(cursor, 4); count && !cursor->failed; count--) {
		g_autofree char *system = ks_cursor_read_string(cursor);

		read_formats(trace, cursor, system);
	}
}

static void locate_blob(struct blob *blob, struct cursor *cursor)
{
	uint64_t size = ks_cursor_read_uint(cursor, 4);
	uint64_t offset = cursor->offset;

	ks_cursor_skip(cursor, size);
	if (!cursor->failed)
		*blob = (struct blob){ .offset = offset, .size = size };
}

/* Lines of "pid name". Any other line is the rest of a name that holds a newline. */
bool ks_dat_parse_tasks(struct ks_machine *machine, char *text)
{
	struct ks_task *task = nullptr;
	char *rest = text;

	for (char *line; (line = strsep(&rest, "\n")) && (rest || *line);) {
		char *name = line;
		uint64_t pid = g_ascii_isdigit(*line) ? g_ascii_strtoull(line, &name, 10) : 0;

		if (machine->n_tasks == KS_MAX_TASKS)
			return false;
		if (name != line && *name == ' ' && pid <= INT32_MAX) {
			task = KS_APPEND(machine->tasks, machine->n_tasks);
			task->pid = (int32_t)pid;
			task->name = g_strdup(name + 1);
		} else if (task && strlen(task->name) + strlen(line) < MAX_TASK_NAME) {
			g_autofree char *start = task->name;

			task->name = g_strconcat(start, "\n", line, nullptr);
		}
	}
	return true;
}

static void read_tasks(struct ks_machine *machine, struct cursor *cursor)
{
	g_autofree char *text = ks_cursor_read_text(cursor, 8);

	if (!ks_dat_parse_tasks(machine, text))
		ks_cursor_fail(cursor, "more than the limit of %d", KS_MAX_TASKS);
}

int ks_dat_read_section(struct trace *trace, enum part part, struct cursor *cursor)
{
	cursor->label = ks_dat_section_names[part];
	if (part == PART_HEADERS)
		read_headers(trace, cursor);
	else if (part == PART_FTRACE)
		read_formats(trace, cursor, "ftrace");
	else if (part == PART_FORMATS)
		read_systems(trace, cursor);
	else if (part == PART_TASKS)
		read_tasks(get_machine(trace), cursor);
	else
		locate_blob(&trace->blobs[part - PART_KALLSYMS], cursor);
	return ks_cursor_get_status(cursor);
}
