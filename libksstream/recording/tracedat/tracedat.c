/* The trace.dat format: each buffer is a stream, and each of its CPUs an input of the merge. */
#include <inttypes.h>

#include "export_note.h"
#include "readahead.h"
#include "unflagged_loss.h"

/* One block of every CPU is in memory at once. */
constexpr uint64_t MAX_RESIDENT_BYTES = UINT64_C(4) << 30;

/* One CPU of one buffer. */
struct source {
	struct cpu_reader reader;
	struct block_list block_list;
	struct cpu_sample sample;
	struct unflagged_loss loss;
	bool is_monotonic; /* its corrected times never decrease */
};

struct tracedat {
	struct trace trace;
	struct source *sources; /* by stream, then CPU */
	size_t n_sources;
	uint64_t resident_bytes;
	struct readahead *readahead;
	struct ks_cpu_merge *merge;
	const struct ks_reference_reader *reference;
	void *reference_state; /* NULL for the native decoder */
	struct ks_recorded tick_scale; /* the correction that the reference does not apply */
};

/* A file that ends within the magic is a truncated recording. */
static bool probe_tracedat(struct ks_bytes prefix)
{
	return prefix.size &&
	       !memcmp(prefix.data, TRACE_MAGIC, MIN(prefix.size, sizeof(TRACE_MAGIC) - 1));
}

static void close_tracedat(struct ks_recording *recording)
{
	struct tracedat *self = (struct tracedat *)recording;

	ks_readahead_free(self->readahead);
	ks_cpu_merge_free(self->merge);
	for (size_t i = 0; i < self->n_sources; i++)
		g_clear_pointer(&self->sources[i].block_list.offsets, g_array_unref);
	g_free(self->sources);
	if (self->reference_state)
		self->reference->close(self->reference_state);
	ks_dat_release_metadata(&self->trace);
}

static int add_source(struct tracedat *self, const struct trace_buffer *buffer,
		      const struct cpu_data *data, struct ks_error *err)
{
	struct source *source = KS_APPEND(self->sources, self->n_sources);
	struct blocks *blocks = &source->reader.blocks;
	struct trace *trace = &self->trace;
	uint64_t file_size = trace->file.size;

	source->reader = (struct cpu_reader){ .trace = trace, .buffer = buffer, .data = data };
	ks_blocks_init(blocks, trace, buffer, data);
	/* Salvage finds the same damage again as it reads, and adds the note then. */
	if (ks_blocks_list(blocks, &source->block_list, err) && !trace->base.salvage)
		return ks_cpu_reader_salvage(&source->reader, err);
	trace->base.bytes_total += MIN(blocks->end, file_size) - MIN(blocks->start, file_size);
	self->resident_bytes += source->block_list.max_size;
	if (self->resident_bytes > MAX_RESIDENT_BYTES)
		return ks_fail(err,
			       "the CPUs' largest chunks total more than the limit of %" PRIu64
			       " bytes",
			       MAX_RESIDENT_BYTES);
	return 0;
}

static bool is_clock_monotonic(const struct cpu_reader *reader, const struct ks_stream *stream)
{
	const struct ks_recorded *corrections = &reader->trace->corrections;
	const struct cpu_stats *stats = reader->data->stats;
	uint16_t cpu = reader->data->cpu;

	/* trace-cmd labels instances with the top buffer's clock, and damage can alter a time. */
	if (*stream->buffer || reader->trace->base.salvage || !ks_clock_is_monotonic(stream->clock))
		return false;
	/* The label is false if the kernel's statistics contradict its unit. */
	if (stats && stats->counters.in_ticks == (ks_clock_get_unit(stream->clock) == KS_UNIT_NS))
		return false;
	/* Of the recorded corrections, only a guest's shift can decrease. */
	return cpu >= corrections->n_shift || corrections->shift[cpu].n_samples <= 1;
}

/* Removes the sources that have neither events nor gaps, and adds the others to the header. */
static int add_streams(struct tracedat *self, bool raw_ts, struct ks_error *err)
{
	struct ks_stream *stream = nullptr;
	size_t count = 0;

	for (size_t i = 0; i < self->n_sources; i++) {
		struct source *source = &self->sources[i];
		const struct cpu_reader *reader = &source->reader;

		source->sample = ks_prescan_sample(reader, source->block_list.offsets);
		if (ks_time_range_is_empty(source->sample.span)) {
			struct cpu_scan scan;

			if (ks_prescan_count(reader, SCAN_ALL, &scan, err))
				return -1;
			if (!scan.has_gap && !ks_cpu_stats_show_events(reader->data->stats)) {
				g_clear_pointer(&source->block_list.offsets, g_array_unref);
				continue;
			}
		}
		if (!count || self->sources[count - 1].reader.buffer != reader->buffer)
			stream = ks_dat_add_stream(&self->trace, reader->buffer, raw_ts);
		ks_stream_extend_time_range(stream, reader->data->cpu, source->sample.span);
		source->is_monotonic = is_clock_monotonic(reader, stream);
		self->sources[count] = *source;
		if (count++ != i)
			source->block_list.offsets = nullptr;
	}
	self->n_sources = count;
	return 0;
}

/* libtracecmd takes damage for the end of the data, so all pages are validated first. */
static int open_reference(struct tracedat *self, struct ks_error *err)
{
	for (size_t i = 0; i < self->n_sources; i++)
		if (ks_prescan_count(&self->sources[i].reader, SCAN_ALL, &(struct cpu_scan){}, err))
			return -1;
	self->reference_state = self->reference->open(self->trace.file.fd, err);
	return self->reference_state ? 0 : -1;
}

static int read_batch(void *context, uint32_t index, struct ks_batch *batch, struct ks_error *err)
{
	struct tracedat *self = context;
	struct source *source = &self->sources[index];
	struct cpu_reader *reader = &source->reader;
	uint64_t start = reader->blocks.next;
	int result;

	reader->omits_payloads = self->trace.base.may_omit_payloads;
	if (self->reference && !ks_time_range_is_empty(source->sample.span))
		result = self->reference->read(self->reference_state, reader->buffer->name,
					       reader->data->cpu, batch, err);
	else
		result = ks_readahead_read(self->readahead, index, reader, &source->block_list,
					   batch, err);
	self->trace.base.bytes_read += reader->blocks.next - start;
	ks_unflagged_loss_mark(&source->loss, batch, !result);
	return result;
}

static int open_tracedat(struct ks_recording *recording, int fd,
			 const struct ks_recording_options *options, struct ks_header *header,
			 struct ks_error *err)
{
	struct tracedat *self = (struct tracedat *)recording;
	struct trace *trace = &self->trace;
	struct ks_recorded *recorded = &header->machines[0].recorded;
	struct ks_time_range span;

	self->reference = options->reference;
	if (ks_dat_read_metadata(trace, fd, header, err))
		return -1;
	if (options->salvage)
		ks_dat_drop_damaged_attachments(trace);
	if (trace->has_lost_options && !options->raw_ts)
		return ks_fail_as(err, KS_ERROR_BAD_CORRECTIONS,
				  "options that may hold clock corrections are damaged or missing");
	if (!recorded->tsc_mult) {
		recorded->tsc_mult = self->tick_scale.tsc_mult = ks_dat_get_tick_length(trace);
		recorded->tsc_shift = 0;
	}
	if (!options->raw_ts)
		ks_dat_copy_corrections(trace);
	if (ks_dat_select_buffers(trace, options, err))
		return -1;
	for (size_t b = 0; b < trace->n_buffers; b++)
		for (size_t c = 0; !trace->buffers[b].is_excluded && c < trace->buffers[b].n_cpus;
		     c++)
			if (add_source(self, &trace->buffers[b], &trace->buffers[b].cpus[c], err))
				return -1;
	if (add_streams(self, options->raw_ts, err) || ks_last_boot_select(trace, err) ||
	    (self->reference && open_reference(self, err)))
		return -1;
	span = ks_header_get_time_range(header);
	for (size_t i = 0; i < self->n_sources; i++)
		self->sources[i].loss = ks_unflagged_loss_find(&self->sources[i].reader,
							       &self->sources[i].sample, span);
	self->readahead = ks_readahead_new(&trace->file, self->n_sources);
	self->merge = ks_cpu_merge_new(header,
				       self->reference ? &self->tick_scale : &trace->corrections,
				       read_batch, self);
	trace->header = nullptr;
	return 0;
}

static void seek_tracedat(struct ks_recording *recording, struct ks_time_range window)
{
	struct tracedat *self = (struct tracedat *)recording;

	ks_cpu_merge_set_limit(self->merge, window.last);
	for (size_t i = 0; i < self->n_sources && !self->reference; i++) {
		struct source *source = &self->sources[i];
		struct blocks *blocks = &source->reader.blocks;

		/* A skipped event with a later time would hold all events after it at that time. */
		if (!source->is_monotonic || window.first <= source->sample.span.first)
			continue;
		/* The gap after the last event depends on the number of events before it. */
		if (source->loss.pending_count && window.last >= source->sample.span.last)
			continue;
		blocks->next = ks_prescan_find_block(&source->reader, source->block_list.offsets,
						     window.first);
		recording->bytes_read += blocks->next - blocks->start;
	}
}

static char *format_salvage_summary(const struct tracedat *self)
{
	uint64_t page_count = 0, region_count = 0, byte_count = 0;

	for (size_t i = 0; i < self->n_sources; i++) {
		page_count += self->sources[i].reader.intact_pages;
		region_count += self->sources[i].reader.damaged_regions;
		byte_count += self->sources[i].reader.damaged_bytes;
	}
	return g_strdup_printf("salvaged %" PRIu64 " pages; marked as loss: %" PRIu64
			       " damaged or missing regions, holding %" PRIu64
			       " of the file's %" PRIu64 " bytes",
			       page_count, region_count, byte_count, self->trace.file.size);
}

static int read_next(struct ks_recording *recording, struct ks_matrix **matrix,
		     struct ks_error *err)
{
	struct tracedat *self = (struct tracedat *)recording;
	int result = ks_cpu_merge_next(self->merge, matrix, err);

	if (!result && recording->salvage)
		g_ptr_array_add(recording->notes, format_salvage_summary(self));
	return result;
}

const struct ks_recording_format ks_tracedat_format = {
	.name = "trace.dat",
	.probe = probe_tracedat,
	.is_export = ks_export_note_is_in,
	.state_size = sizeof(struct tracedat),
	.open = open_tracedat,
	.read_attachments = ks_dat_read_attachments,
	.seek = seek_tracedat,
	.next = read_next,
	.close = close_tracedat,
};
