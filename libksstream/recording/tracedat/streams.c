/* Buffers as streams: their selection, clocks and units. */
#include "metadata.h"

static const char *get_clock_name(const struct trace *trace, const struct trace_buffer *buffer)
{
	if (buffer->clock && *buffer->clock)
		return buffer->clock;
	return get_machine(trace)->trace_clock ?: "local";
}

uint32_t ks_dat_get_tick_length(const struct trace *trace)
{
	int64_t tick_length = 0;

	for (size_t b = 0; b < trace->n_buffers; b++) {
		const struct trace_buffer *buffer = &trace->buffers[b];
		const struct buffer_stats *stats = buffer->stats;

		tick_length = ks_clock_get_resolution(get_clock_name(trace, buffer));
		/* An instance that counts nanoseconds has the top buffer's label too. */
		if (!tick_length || (stats && !stats->cpus[0].counters.in_ticks))
			return 0;
	}
	return (uint32_t)tick_length;
}

struct ks_stream *ks_dat_add_stream(struct trace *trace, const struct trace_buffer *buffer,
				    bool raw_ts)
{
	struct ks_stream *stream = KS_APPEND(trace->header->streams, trace->header->n_streams);
	const struct ks_machine *machine = get_machine(trace);
	const struct buffer_stats *stats = buffer->stats;
	const char *selected = machine->trace_clock;

	stream->buffer = g_strdup(buffer->name);
	stream->clock = g_strdup(get_clock_name(trace, buffer));
	stream->raw = raw_ts;
	stream->resolution = trace->resolution;
	/* "tsc2nsec" names a conversion; the kernel's own clock tells what was counted. */
	stream->unit = ks_clock_get_unit(
		selected && !strcmp(stream->clock, "tsc2nsec") ? selected : stream->clock);
	/* trace-cmd split drops these options, and keeps the label on converted times. */
	if (!strcmp(stream->clock, "x86-tsc") && !selected && !machine->uname && !stats &&
	    !machine->recorded.tsc_mult)
		stream->unit = KS_UNIT_COUNTS;
	if (!raw_ts && machine->recorded.tsc_mult)
		stream->unit = KS_UNIT_NS;
	for (size_t c = 0; stats && c < stats->n_cpus; c++)
		*KS_APPEND(stream->stats, stream->n_stats) = stats->cpus[c].counters;
	return stream;
}

/* The top buffer has no name, so "top" means it unless an instance is called that. */
static struct trace_buffer *find_buffer(const struct trace *trace, const char *name)
{
	for (size_t b = 0; b < trace->n_buffers; b++)
		if (!strcmp(trace->buffers[b].name, name))
			return &trace->buffers[b];
	return strcmp(name, "top") ? nullptr : find_buffer(trace, "");
}

int ks_dat_select_buffers(struct trace *trace, const struct ks_recording_options *options,
			  struct ks_error *err)
{
	g_autoptr(GString) labels = g_string_new(nullptr);

	for (size_t b = 0; options->n_buffers && b < trace->n_buffers; b++) {
		trace->buffers[b].is_excluded = true;
		g_string_append_printf(labels, "%s%s", b ? ", " : "",
				       get_buffer_label(trace->buffers[b].name));
	}
	for (size_t i = 0; i < options->n_buffers; i++) {
		struct trace_buffer *buffer = find_buffer(trace, options->buffers[i]);

		if (!buffer)
			return ks_fail(err, "there is no buffer '%s'; it has %s",
				       options->buffers[i], labels->str);
		buffer->is_excluded = false;
	}
	return 0;
}
