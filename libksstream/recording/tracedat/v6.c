/* File version 6: the sections in a fixed order, the options, then each buffer's CPU table. */
#include <inttypes.h>

#include <ksstream/limits.h>

#include "metadata.h"

static int read_options(struct trace *trace, struct cursor *cursor)
{
	unsigned int id;

	cursor->label = "options";
	while ((id = (unsigned int)ks_cursor_read_uint(cursor, 2))) {
		struct ks_bytes payload = ks_cursor_read_bytes(cursor,
							       ks_cursor_read_uint(cursor, 4));

		if (cursor->failed || ks_dat_read_option(trace, id, payload, cursor->err))
			return -1;
	}
	return ks_cursor_get_status(cursor);
}

static int read_table(struct trace *trace, struct trace_buffer *buffer, struct ks_error *err)
{
	SCOPED_CURSOR cursor = ks_cursor_open_file(&trace->file, buffer->offset, trace->file.size,
						   "CPU table", err);

	if (ks_cursor_accept(&cursor, "latency  ")) {
		trace->is_latency = true;
		return 0;
	}
	if (!ks_cursor_accept(&cursor, "flyrecord"))
		ks_cursor_fail(&cursor, "damaged: no flyrecord label at byte %" PRIu64,
			       buffer->offset);
	for (uint32_t cpu = 0; cpu < get_machine(trace)->cpu_count && !cursor.failed; cpu++) {
		struct cpu_data data = { .cpu = (uint16_t)cpu,
					 .offset = ks_cursor_read_uint(&cursor, 8) };

		data.size = ks_cursor_read_uint(&cursor, 8);
		if (data.size)
			*KS_APPEND(buffer->cpus, buffer->n_cpus) = data;
	}
	if (trace->has_clock_option) {
		g_autofree char *list = ks_cursor_read_text(&cursor, 8);

		buffer->clock = ks_dat_parse_clock(list);
	}
	return ks_cursor_get_status(&cursor);
}

static void mark_all_cpus_truncated(const struct trace *trace, struct trace_buffer *buffer)
{
	buffer->n_cpus = 0;
	for (uint32_t cpu = 0; cpu < get_machine(trace)->cpu_count; cpu++)
		*KS_APPEND(buffer->cpus, buffer->n_cpus) = (struct cpu_data){
			.cpu = (uint16_t)cpu, .offset = buffer->offset, .is_truncated = true
		};
}

int ks_dat_read_v6(struct trace *trace, struct cursor *cursor)
{
	struct trace_buffer *top = KS_APPEND(trace->buffers, trace->n_buffers);
	bool has_options;
	uint64_t cpus;

	top->name = g_strdup("");
	top->page_size = trace->page_size;
	for (enum part part = PART_HEADERS; part < PART_COUNT; part++)
		if (ks_dat_read_section(trace, part, cursor))
			return -1;
	cursor->label = "CPU count";
	cpus = ks_cursor_read_uint(cursor, 4);
	if (cpus > KS_MAX_CPUS)
		ks_cursor_fail(cursor, "%" PRIu64 "; the limit is %d", cpus, KS_MAX_CPUS);
	get_machine(trace)->cpu_count = (uint32_t)cpus;
	has_options = ks_cursor_accept(cursor, "options  ");
	if ((has_options && read_options(trace, cursor)) || cursor->failed)
		return -1;
	if (!ks_cursor_get_remaining(cursor))
		return ks_fail(
			cursor->err,
			"the file is incomplete: it ends after its options, at byte %" PRIu64,
			cursor->offset);
	trace->buffers[0].offset = cursor->offset;
	for (size_t b = 0; b < trace->n_buffers; b++) {
		if (!read_table(trace, &trace->buffers[b], cursor->err))
			continue;
		if (b)
			ks_error_prefix(cursor->err, "buffer '%s'", trace->buffers[b].name);
		/* If both labels are missing, a preceding section has a damaged size. */
		if (!has_options || ks_recording_salvage(&trace->base, cursor->err))
			return -1;
		mark_all_cpus_truncated(trace, &trace->buffers[b]);
	}
	return 0;
}
