/* The perf.data format: each CPU's ring buffer is an input of the merge. */
#include <inttypes.h>
#include <time.h>
#include <unistd.h>

#include "perf.h"

static bool probe_perf_data(struct ks_bytes prefix)
{
	return prefix.size >= 8 && (!memcmp(prefix.data, "PERFILE2", 8) ||
				    !memcmp(prefix.data, "2ELIFREP", 8) || /* big-endian */
				    !memcmp(prefix.data, "PERFFILE", 8)); /* version 1 */
}

static void close_perf_data(struct ks_recording *recording)
{
	struct perf_data *perf = (struct perf_data *)recording;

	ks_prefetch_free(perf->prefetch);
	for (size_t i = 0; i < PREFETCH_SLOT_COUNT; i++)
		ks_matrix_release(&perf->prefetched[i].matrix);
	ks_cpu_merge_free(perf->merge);
	for (size_t i = 0; i < perf->n_readers; i++)
		ks_perf_lane_reader_release(&perf->readers[i]);
	g_free(perf->readers);
	for (size_t i = 0; i < perf->n_parts; i++)
		if (perf->parts[i].fd >= 0)
			close(perf->parts[i].fd);
	g_free(perf->parts);
	for (size_t i = 0; i < G_N_ELEMENTS(perf->lost_totals); i++)
		g_free(perf->lost_totals[i]);
	g_free(perf->decoder.records.data);
	g_free(perf->hostname);
	g_free(perf->release);
	g_free(perf->architecture);
	ks_perf_index_free(perf->index);
	ks_perf_tasks_release(&perf->tasks);
	ks_perf_attrs_release(&perf->attrs);
	ks_dat_release_metadata(&perf->trace);
}

/* The name of ftrace's equivalent clock, if it has one. NULL for an id that no kernel accepts. */
static const char *get_clock_name(const struct attr *attr)
{
	static const char *const names[] = { [CLOCK_REALTIME] = "realtime",
					     [CLOCK_MONOTONIC] = "mono",
					     [CLOCK_MONOTONIC_RAW] = "mono_raw",
					     [CLOCK_BOOTTIME] = "boot",
					     [CLOCK_TAI] = "tai" };

	if (!attr->has_clock_id)
		return "perf";
	return (size_t)attr->clock_id < G_N_ELEMENTS(names) ? names[attr->clock_id] : nullptr;
}

/* The size of the kernel's struct, as ftrace records it. 0 if it varies or is unknown. */
static uint32_t get_payload_size(const struct ks_event *event)
{
	uint64_t size = 0;

	for (size_t i = 0; i < event->n_fields; i++) {
		if (event->fields[i].location != KS_LOCATION_FIXED)
			return 0;
		size = MAX(size, (uint64_t)event->fields[i].offset + event->fields[i].size);
	}
	if (size < KS_COMMON_SIZE || size > UINT16_MAX)
		return 0;
	return (uint32_t)(size + 3) & ~3U;
}

/* Sets what depends on the tracepoints, and adds a buffer for each direction that they use. */
static int describe_tracepoints(struct perf_data *perf, struct ks_error *err)
{
	struct trace *trace = &perf->trace;
	struct ks_machine *machine = get_machine(trace);
	struct ks_events *events = ks_events_new(trace->header);
	enum scope scope = perf->id_scope ?: perf->thread_map_scope;
	const char *clocks[2] = {};
	bool has_call_chains = false;
	int status = 0;

	machine->staggered = true;
	machine->lacks_switches = scope == SCOPE_SOME_TASKS;
	for (guint i = 0; i < perf->attrs.attrs->len; i++) {
		struct attr *attr = perf->attrs.attrs->pdata[i];

		if (!attr->is_tracepoint)
			continue;
		attr->payload_size = get_payload_size(ks_events_get(events, 0, attr->event));
		has_call_chains |= attr->sample_type & PERF_SAMPLE_CALLCHAIN;
		machine->lacks_switches |= !scope && attr->is_enabled_on_exec;
		if (attr->is_sampled)
			*KS_APPEND(machine->thinned, machine->n_thinned) = attr->event;
		clocks[attr->is_backward] = get_clock_name(attr);
		if (!clocks[attr->is_backward])
			status = ks_fail(err, "damaged: an event's clock id is %d", attr->clock_id);
	}
	ks_events_free(events);
	for (size_t direction = 0; direction < G_N_ELEMENTS(clocks); direction++)
		if (clocks[direction])
			*KS_APPEND(trace->buffers, trace->n_buffers) = (struct trace_buffer){
				.name = g_strdup(direction && clocks[0] ? "overwrite" : ""),
				.clock = g_strdup(clocks[direction]),
			};
	perf->has_forward_tracepoints = clocks[0];
	perf->decoder.stacks = (struct stack_encoder){ .long_size = trace->commit_size,
						       .big_endian = machine->big_endian };
	if (status || !has_call_chains)
		return status;
	return ks_perf_stacks_define(&perf->decoder.stacks, trace->header, &perf->attrs, err);
}

static void add_stream(struct perf_data *perf, const struct trace_buffer *buffer, bool is_backward,
		       bool raw_ts)
{
	struct ks_machine *machine = get_machine(&perf->trace);
	struct ks_stream *stream = nullptr;

	for (uint16_t cpu = 0; cpu < KS_MAX_CPUS; cpu++) {
		const struct lane *lane = perf->index->lanes[is_backward][cpu];
		struct ks_time_range span = KS_TIME_RANGE_EMPTY;

		if (!lane)
			continue;
		for (size_t i = 0; i < lane->n_extents; i++) {
			span.first = MIN(span.first, lane->extents[i].min_ts);
			span.last = MAX(span.last, lane->extents[i].max_ts);
			perf->trace.base.bytes_total += lane->extents[i].size;
		}
		stream = stream ?: ks_dat_add_stream(&perf->trace, buffer, raw_ts);
		ks_stream_extend_time_range(stream, cpu, span);
		machine->cpu_count = MAX(machine->cpu_count, cpu + 1U);
		KS_APPEND(perf->readers, perf->n_readers)->lane = lane;
	}
}

static int check_tracepoints(const struct perf_data *perf, struct ks_error *err)
{
	bool has_tracepoints = false;

	for (guint i = 0; i < perf->attrs.attrs->len; i++)
		has_tracepoints |=
			((const struct attr *)perf->attrs.attrs->pdata[i])->is_tracepoint;
	if (!perf->attrs.attrs->len || (has_tracepoints && !perf->has_tracing_data))
		return ks_fail(err,
			       "the file is truncated or damaged: it ends at byte %" PRIu64
			       " without the event formats",
			       perf->trace.file.size);
	if (!has_tracepoints)
		return ks_fail_as(err, KS_ERROR_NO_TRACEPOINTS,
				  "this perf.data recording has no tracepoints, only %" PRIu64
				  " other records",
				  get_machine(&perf->trace)->skipped);
	return 0;
}

static int read_batch(void *context, uint32_t index, struct ks_batch *batch, struct ks_error *err)
{
	struct perf_data *perf = context;

	return ks_perf_lane_reader_read(&perf->readers[index], &perf->decoder, batch, err);
}

static int open_perf_data(struct ks_recording *recording, int fd,
			  const struct ks_recording_options *options, struct ks_header *header,
			  struct ks_error *err)
{
	struct perf_data *perf = (struct perf_data *)recording;
	struct ks_machine *machine = &header->machines[0];
	struct trace *trace = &perf->trace;

	ks_dat_init_metadata(trace, fd, header);
	ks_perf_attrs_init(&perf->attrs);
	perf->decoder.attrs = &perf->attrs;
	perf->index = g_new0(struct lane_index, 1);
	if (options->reference)
		return ks_fail(err, "libtracecmd does not read perf.data");
	if (ks_perf_read_header(perf, err) || ks_perf_scan_records(perf, err) ||
	    check_tracepoints(perf, err) || describe_tracepoints(perf, err) ||
	    ks_dat_select_buffers(trace, options, err))
		return -1;
	for (size_t b = 0; b < trace->n_buffers; b++)
		if (!trace->buffers[b].is_excluded)
			add_stream(perf, &trace->buffers[b], b || !perf->has_forward_tracepoints,
				   options->raw_ts);
	if (perf->release)
		machine->uname = g_strjoin(" ", "Linux", perf->hostname ?: "(none)", perf->release,
					   perf->architecture, nullptr);
	if (ks_perf_tasks_finish(&perf->tasks, header, err))
		return -1;
	perf->merge = ks_cpu_merge_new(header, &trace->corrections, read_batch, perf);
	trace->header = nullptr;
	return 0;
}

static int read_attachments(struct ks_recording *recording, struct ks_error *err)
{
	struct perf_data *perf = (struct perf_data *)recording;
	struct dat_file kallsyms = {};
	int status = 0;

	ks_perf_open_kallsyms(perf, &kallsyms);
	if (kallsyms.fd >= 0) {
		perf->trace.blobs[BLOB_KALLSYMS] = (struct blob){};
		status = ks_dat_write_attachment(&perf->trace, BLOB_KALLSYMS,
						 ks_cursor_open_file(&kallsyms, 0, kallsyms.size,
								     "kcore_dir/kallsyms", err),
						 false);
		close(kallsyms.fd);
	}
	return status ?: ks_dat_read_attachments(recording, err);
}

static void seek_perf_data(struct ks_recording *recording, struct ks_time_range window)
{
	struct perf_data *perf = (struct perf_data *)recording;

	ks_cpu_merge_set_limit(perf->merge, window.last);
	for (size_t i = 0; i < perf->n_readers; i++)
		ks_perf_lane_reader_seek(&perf->readers[i], &perf->decoder, window.first);
}

static int merge_lanes(struct perf_data *perf, struct ks_matrix **matrix, uint64_t *bytes_read,
		       struct ks_error *err)
{
	int result = ks_cpu_merge_next(perf->merge, matrix, err);

	*bytes_read = perf->decoder.bytes_read;
	return result;
}

/* Exchanges the merge's output for an empty matrix with the capacity of a full one. */
static int prefetch_matrix(void *context, size_t slot_index, struct ks_error *err)
{
	struct perf_data *perf = context;
	struct prefetched_matrix *slot = &perf->prefetched[slot_index];
	struct ks_matrix *matrix, empty;
	int result = merge_lanes(perf, &matrix, &slot->bytes_read, err);

	if (result <= 0)
		return result;
	ks_matrix_reserve(&slot->matrix, KS_MATRIX_ENTRIES, KS_MATRIX_BYTES);
	empty = slot->matrix;
	slot->matrix = *matrix;
	*matrix = empty;
	matrix->count = 0;
	return 1;
}

static int take_prefetched_matrix(struct perf_data *perf, struct ks_matrix **matrix,
				  struct ks_error *err)
{
	size_t slot_index;
	int result = ks_prefetch_next(perf->prefetch, &slot_index, err);

	*matrix = &perf->prefetched[slot_index].matrix;
	perf->trace.base.bytes_read = perf->prefetched[slot_index].bytes_read;
	return result;
}

static int read_next(struct ks_recording *recording, struct ks_matrix **matrix,
		     struct ks_error *err)
{
	struct perf_data *perf = (struct perf_data *)recording;
	int result;

	if (!perf->has_started && recording->bytes_total >= MIN_PREFETCH_SIZE)
		perf->prefetch = ks_prefetch_new(prefetch_matrix, perf);
	perf->has_started = true;
	result = perf->prefetch ? take_prefetched_matrix(perf, matrix, err) :
				  merge_lanes(perf, matrix, &recording->bytes_read, err);
	if (result > 0)
		*matrix = ks_perf_tasks_insert_renames(&perf->tasks, *matrix);
	if (!result && recording->salvage)
		g_ptr_array_add(recording->notes,
				g_strdup_printf("salvaged %" PRIu64
						" samples; marked as loss on all CPUs: %" PRIu64
						" damaged or missing regions, holding %" PRIu64
						" bytes",
						perf->sample_count, perf->index->damage_count,
						perf->damaged_size));
	return result;
}

const struct ks_recording_format ks_perf_data_format = {
	.name = "perf.data",
	.probe = probe_perf_data,
	.state_size = sizeof(struct perf_data),
	.open = open_perf_data,
	.read_attachments = read_attachments,
	.seek = seek_perf_data,
	.next = read_next,
	.close = close_perf_data,
};
