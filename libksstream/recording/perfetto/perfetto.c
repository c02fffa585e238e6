/* The Perfetto format: a first pass builds the header and an index, and a second merges the CPUs.
 */
#include <inttypes.h>

#include "cpu_decoder.h"
#include "renames.h"
#include "streams.h"

/* One CPU of one stream. */
struct source {
	struct sequence_cpu *cpu; /* NULL after its last sequence */
	struct cpu_decoder decoder;
};

struct perfetto {
	struct ks_recording base;
	struct trace_index index;
	struct source *sources;
	struct ks_cpu_merge *merge;
	struct pending_renames *renames;
	GByteArray *bundle;
	uint8_t payload[UINT16_MAX];
};

static void close_perfetto(struct ks_recording *recording)
{
	struct perfetto *self = (struct perfetto *)recording;

	ks_cpu_merge_free(self->merge);
	ks_pftrace_renames_free(self->renames);
	g_free(self->sources);
	g_clear_pointer(&self->bundle, g_byte_array_unref);
	ks_pftrace_index_release(&self->index);
}

/* Appends the loaded bundle to batch, or when salvaging a damaged one, a gap. */
static int append_bundle(struct perfetto *self, struct source *source,
			 const struct bundle_location *location, struct ks_batch *batch,
			 struct ks_error *err)
{
	struct ks_bytes bytes = { self->bundle->data, self->bundle->len };
	uint32_t event_count = batch->events.count;
	size_t mark_count;

	if (location->follows_gap)
		ks_pftrace_decoder_add_gap(&source->decoder, batch);
	mark_count = batch->n_marks;
	self->base.bytes_read += location->is_in_spill ? 0 : bytes.size;
	if (!ks_pftrace_decode_bundle(&source->decoder, bytes, batch, err))
		return 0;
	ks_error_prefix(err, "ftrace bundle at byte %" PRIu64, location->packet_offset);
	batch->events.count = MIN(batch->events.count, event_count);
	batch->n_marks = MIN(batch->n_marks, mark_count);
	ks_pftrace_decoder_add_gap(&source->decoder, batch);
	self->index.bundle_count--;
	self->index.damage_count++;
	self->index.damaged_size += location->is_in_spill ? 0 : bytes.size;
	return ks_recording_salvage(&self->base, err);
}

static int read_batch(void *context, uint32_t index, struct ks_batch *batch, struct ks_error *err)
{
	struct perfetto *self = context;
	struct source *source = &self->sources[index];

	/* In an export, the next event decides whether to keep a candidate. */
	while (source->cpu && (!batch->events.count || (source->decoder.export_candidate.number &&
							batch->events.count < KS_MAX_MATRIX))) {
		struct sequence_cpu *cpu = source->cpu;
		struct bundle_location location;
		int result;

		source->decoder.has_all_switches = cpu->has_all_switches;
		if (cpu->starts_with_gap && !cpu->bundles.read_count)
			ks_pftrace_decoder_add_gap(&source->decoder, batch);
		result = ks_pftrace_bundle_list_read(&cpu->bundles, &self->index.store, &location,
						     self->bundle, err);
		if (result < 0 || (result && append_bundle(self, source, &location, batch, err)))
			return -1;
		if (!result && cpu->ends_with_gap)
			ks_pftrace_decoder_add_gap(&source->decoder, batch);
		if (!result)
			source->cpu = cpu->next;
	}
	return batch->events.count > 0;
}

static int open_perfetto(struct ks_recording *recording, int fd,
			 const struct ks_recording_options *options, struct ks_header *header,
			 struct ks_error *err)
{
	static const struct ks_recorded no_corrections = {};
	struct perfetto *self = (struct perfetto *)recording;
	struct ks_machine *machine = &header->machines[0];
	g_autoptr(GPtrArray) cpus = g_ptr_array_new();
	struct trace_index *index = &self->index;

	if (options->reference)
		return ks_fail(err, "libtracecmd cannot read a Perfetto trace");
	if (ks_pftrace_index_build(index, recording, fd, err))
		return -1;
	ks_pftrace_metadata_describe(&index->metadata, index->types.is_export, machine);
	ks_pftrace_metadata_release(&index->metadata);
	machine->long_size = sizeof(uint64_t);
	machine->formats_complete = true;
	/* Plain switches state both tasks, so the analyses can tell which ones are complete. */
	machine->lacks_switches = index->metadata.has_thread_filter && index->compact.has_switches;
	machine->lacks_irq_flags = true;
	machine->lacks_wakers = index->compact.has_wakings || index->has_unknown_pids;
	if (ks_pftrace_add_streams(index, options, header, cpus, err) ||
	    ks_pftrace_define_formats(&index->types, &index->compact, header, err))
		return -1;
	recording->bytes_total = index->file_size;
	self->bundle = g_byte_array_new();
	self->sources = g_new(struct source, cpus->len);
	for (guint i = 0; i < cpus->len; i++) {
		self->sources[i].cpu = cpus->pdata[i];
		ks_pftrace_decoder_init(&self->sources[i].decoder, index, self->payload);
	}
	self->renames = ks_pftrace_renames_new(header);
	self->merge = ks_cpu_merge_new(header, &no_corrections, read_batch, self);
	return 0;
}

static int read_attachments(struct ks_recording *, struct ks_error *)
{
	return 0;
}

/* A compact switch depends on the one before it, so no bundle before the window is skipped. */
static void seek_perfetto(struct ks_recording *recording, struct ks_time_range window)
{
	ks_cpu_merge_set_limit(((struct perfetto *)recording)->merge, window.last);
}

static char *format_salvage_summary(const struct trace_index *index)
{
	return g_strdup_printf("salvaged %" PRIu64 " bundles; marked as loss: %" PRIu64
			       " damaged or missing regions, holding %" PRIu64
			       " of the file's %" PRIu64 " bytes",
			       index->bundle_count, index->damage_count, index->damaged_size,
			       index->file_size);
}

static int read_next(struct ks_recording *recording, struct ks_matrix **matrix,
		     struct ks_error *err)
{
	struct perfetto *self = (struct perfetto *)recording;
	int result = ks_cpu_merge_next(self->merge, matrix, err);

	if (result > 0 && self->renames)
		ks_pftrace_renames_apply(self->renames, *matrix);
	if (!result && recording->salvage)
		g_ptr_array_add(recording->notes, format_salvage_summary(&self->index));
	return result;
}

const struct ks_recording_format ks_perfetto_format = {
	.name = "Perfetto",
	.probe = ks_pftrace_probe,
	.is_export = ks_pftrace_is_export,
	.state_size = sizeof(struct perfetto),
	.open = open_perfetto,
	.read_attachments = read_attachments,
	.seek = seek_perfetto,
	.next = read_next,
	.close = close_perfetto,
};
