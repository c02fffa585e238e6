/* ks-live: this machine's events as a live stream. */
#include <fcntl.h>
#include <inttypes.h>
#include <signal.h>
#include <sys/time.h>
#include <unistd.h>

#include <ksstream/limits.h>

#include "cli/input.h"
#include "cli/interrupt.h"
#include "cli/output.h"
#include "cli/value.h"
#include "instance.h"
#include "live/live_reader.h"
#include "live/metadata.h"
#include "stream/schema.h"

enum { OPTION_EVENT, OPTION_MARKERS, OPTION_DURATION, OPTION_BUFFER_SIZE, OPTION_TRACEFS };

static const struct cli_option option_table[] = {
	[OPTION_EVENT] = { "event", "LIST",
			   "record these events or systems, as sched,irq or\n'sched:sched_wak*' (default: sched)" },
	[OPTION_MARKERS] = { "markers", nullptr,
			     "also record what programs write to trace_marker" },
	[OPTION_DURATION] = { "duration", "TIME",
			      "stop after TIME, as 30s (default: at a signal)" },
	[OPTION_BUFFER_SIZE] = { "buffer-size", "KIB",
				 "the kernel's buffer for each CPU (default: 4096)" },
	[OPTION_TRACEFS] = { "tracefs", "DIR", "where tracefs is mounted, or a copy to replay" },
	{},
};

static const struct cli_program program = {
	.name = "ks-live",
	.operands = "",
	.summary = "Stream this machine's trace events as they occur, from a tracefs instance of\n"
		   "its own. Ctrl-C ends the stream. It needs root.",
	.example = "ks-live -e sched -e irq | ks-sched | ks-stat",
	.output_type = CLI_STREAM,
	.first_option_letter = 'e',
	.options = option_table,
};

struct options {
	GPtrArray *patterns;
	bool has_markers;
	int64_t duration; /* 0 for none */
	int64_t buffer_kib;
	const char *tracefs;
};

static struct ks_live_source source = { .stop_ts = INT64_MAX };

static int64_t parse_duration(const char *text)
{
	bool has_unit;
	int64_t duration = cli_parse_duration(text, &has_unit);

	if (duration <= 0 || !has_unit)
		cli_die_option("'%s' is not a positive time with a unit, like 30s", text);
	return duration;
}

static struct options parse_options(void)
{
	struct options options = { g_ptr_array_new_with_free_func(g_free), .buffer_kib = 4096 };
	const char *argument;

	for (int option; (option = cli_next_option(&argument)) >= 0;) {
		if (option == OPTION_EVENT)
			cli_parse_names(options.patterns, argument);
		else if (option == OPTION_MARKERS)
			options.has_markers = true;
		else if (option == OPTION_DURATION)
			options.duration = parse_duration(argument);
		else if (option == OPTION_BUFFER_SIZE)
			options.buffer_kib = cli_parse_integer(argument, 8, INT32_MAX);
		else
			options.tracefs = argument;
	}
	cli_operands(0, &(int){});
	if (!options.patterns->len)
		cli_parse_names(options.patterns, "sched");
	if (options.has_markers)
		cli_parse_names(options.patterns, "ftrace/print");
	return options;
}

/* Adds a stream, and opens its CPUs. */
static void add_buffer(struct ks_header *header, const char *directory, const char *name)
{
	struct ks_live_cpu cpu = { .stream = (uint16_t)header->n_streams };
	struct ks_stream *stream = KS_APPEND(header->streams, header->n_streams);

	stream->buffer = g_strdup(name);
	stream->clock = g_strdup("mono");
	cli_check(ks_live_read_layout(directory, &cpu.layout, &cli_error));
	for (; cpu.id < KS_MAX_CPUS; cpu.id++) {
		g_autofree char *path = g_strdup_printf("%s/per_cpu/cpu%u/trace_pipe_raw",
							directory, cpu.id);

		if (cpu.id && access(path, F_OK))
			break;
		cpu.fd = instance_open_file(path, O_RDONLY | O_NONBLOCK);
		*KS_APPEND(source.cpus, source.cpu_count) = cpu;
	}
	header->machines->cpu_count = cpu.id;
}

static void open_buffers(struct ks_header *header, const char *tracefs, const GPtrArray *events,
			 const struct options *options)
{
	cli_raise_open_file_limit();
	if (source.is_copy) {
		add_buffer(header, tracefs, "");
	} else {
		const char *directory = instance_create(tracefs, events, options->buffer_kib);

		add_buffer(header, directory, strrchr(directory, '/') + 1);
		if (options->has_markers && instance_include_markers())
			add_buffer(header, tracefs, "");
	}
	header->machines->trace_clock = g_strdup("mono");
	ks_header_set_defaults(header);
}

/* A copy starts at its earliest page. */
static int64_t find_start_time(void)
{
	int64_t start_ts = ks_live_get_time(), ts;

	for (size_t i = 0; source.is_copy && i < source.cpu_count; i++)
		if (pread(source.cpus[i].fd, &ts, sizeof(ts), 0) == sizeof(ts))
			start_ts = MIN(start_ts, MAX(ts, 0));
	return start_ts;
}

static void stop_tracing(void)
{
	source.stop_ts = ks_live_get_time();
	instance_stop();
}

static void start_tracing(int64_t duration)
{
	int64_t duration_us = duration / 1000 + 1;
	struct itimerval timer = { .it_value = { duration_us / G_USEC_PER_SEC,
						 duration_us % G_USEC_PER_SEC } };

	if (!source.is_copy)
		instance_start();
	cli_defer_signal(SIGINT, stop_tracing);
	cli_defer_signal(SIGTERM, stop_tracing);
	cli_defer_signal(SIGALRM, stop_tracing);
	if (duration)
		setitimer(ITIMER_REAL, &timer, nullptr);
}

int main(int argc, char **argv)
{
	g_autoptr(GPtrArray) events = g_ptr_array_new_with_free_func(g_free);
	struct ks_header *header;
	struct ks_writer *writer;
	struct options options;
	const char *tracefs;

	cli_start(&program, argc, argv);
	options = parse_options();
	cli_refuse_terminal();
	tracefs = find_tracefs(options.tracefs, &source.is_copy);
	for (unsigned int i = 0; i < options.patterns->len; i++)
		cli_check(ks_live_find_events(tracefs, options.patterns->pdata[i], events,
					      &cli_error));
	header = cli_check_pointer(
		ks_live_create_header(tracefs, source.is_copy, events, &cli_error));
	open_buffers(header, tracefs, events, &options);
	writer = cli_write_stream(header);
	cli_check(ks_live_write_attachments(tracefs, source.is_copy, writer, &cli_error));
	source.start_ts = find_start_time();
	start_tracing(options.duration);
	cli_check(ks_live_copy(&source, header, writer, &cli_error));
	instance_remove();
	if (source.late_count)
		cli_note(
			"%" PRIu64
			" events became visible too late to be put in order, and are marked as lost",
			source.late_count);
	ks_header_free(header);
	g_ptr_array_unref(options.patterns);
	return cli_finish(CLI_OK);
}
