/* Lines as "trace-cmd report -N -t" prints them. */
#include "dumper.h"
#include "event/pool.h"

/* trace-cmd's columns. */
enum {
	COMM_WIDTH = 16,
	PID_WIDTH = 5,
	CPU_DIGITS = 3,
	SECONDS_WIDTH = 15,
	COUNT_WIDTH = 12,
	NAME_WIDTH = 20,
};

/* Identifies a stream: its buffer and, among several machines, its file. */
static char *make_stream_name(const struct ks_header *header, const struct ks_stream *stream)
{
	const char *source = header->machines[stream->machine].source;
	g_autofree char *file = g_path_get_basename(*source ? source : "-");

	if (header->n_machines == 1)
		return g_strdup(stream->buffer);
	return g_strconcat(file, *stream->buffer ? ":" : "", stream->buffer, NULL);
}

static void make_stream_prefixes(struct dumper *dumper)
{
	const struct ks_header *header = dumper->header;
	g_autoptr(GHashTable) used_names = g_hash_table_new_full(g_str_hash, g_str_equal, g_free,
								 NULL);
	char **prefixes = g_new0(char *, header->n_streams + 1);
	size_t width = 0;

	for (size_t s = 0; s < header->n_streams; s++) {
		g_autofree char *name = make_stream_name(header, &header->streams[s]);
		g_autofree char *escaped = text_escaped(name);

		prefixes[s] = g_hash_table_add(used_names, g_strdup(escaped)) ?
				      g_strdup(escaped) :
				      g_strdup_printf("%s#%zu", escaped, s);
		width = MAX(width, strlen(prefixes[s]));
	}
	for (size_t s = 0; width && s < header->n_streams; s++) {
		g_autofree char *name = prefixes[s];

		prefixes[s] = g_strdup_printf("%*s%c ", (int)width, name, *name ? ':' : ' ');
	}
	dumper->stream_prefixes = ks_events_own(dumper->events, prefixes,
						(GDestroyNotify)g_strfreev);
}

/* These pad what lies from start to end, and return its new end. */
static char *align_left(const char *start, char *end, size_t width)
{
	while ((size_t)(end - start) < width)
		*end++ = ' ';
	return end;
}

static char *align_right(char *start, char *end, size_t width, char fill)
{
	size_t size = (size_t)(end - start);

	if (size >= width)
		return end;
	memmove(start + width - size, start, size);
	memset(start, fill, width - size);
	return start + width;
}

static char *put_label(char *to, const struct ks_event *event)
{
	char *name = PUT(to, ": ");

	to = PUT(text_name(name, event->name, strlen(event->name)), ": ");
	return align_left(name, to, NAME_WIDTH + 2);
}

static void print_entry(struct dumper *dumper, const struct event_text *text,
			const struct ks_entry *entry, struct ks_bytes comm)
{
	const char *prefix = dumper->stream_prefixes[entry->stream];
	size_t prefix_size = *prefix ? strlen(prefix) : 0;
	enum ks_unit unit = dumper->header->streams[entry->stream].unit;
	bool is_multiline;
	struct ks_bytes body = ks_printer_format_entry(dumper->printer, entry, &is_multiline);
	char *to = cli_reserve(prefix_size + TEXT_MAX_SIZE(comm.size) + text->max_fixed_size +
			       TEXT_MAX_SIZE(body.size));

	to = mempcpy(to, prefix, prefix_size);
	to = PUT(align_right(to, text_name(to, comm.data, comm.size), COMM_WIDTH, ' '), "-");
	to = PUT(align_left(to, text_int(to, entry->pid), PID_WIDTH), " [");
	to = PUT(align_right(to, text_uint(to, entry->cpu), CPU_DIGITS, '0'), "]");
	if (unit == KS_UNIT_NS)
		to = PUT(to, " ");
	to = align_right(to, text_time(to, entry->ts, unit),
			 unit == KS_UNIT_NS ? SECONDS_WIDTH : COUNT_WIDTH, ' ');
	to = mempcpy(to, text->label.data, text->label.size);
	to = (is_multiline ? text_lines : text_line)(to, body.data, body.size);
	cli_advance(PUT(to, "\n"));
}

const struct output_format text_format = {
	.shows_saved_name = true,
	.start = make_stream_prefixes,
	.put_label = put_label,
	.print_entry = print_entry,
};
