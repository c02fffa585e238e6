#include <errno.h>
#include <inttypes.h>
#include <sys/stat.h>

#include "index.h"

constexpr guint MAX_SEQUENCES = 1024;
constexpr guint MAX_SEQUENCE_CPUS = 1 << 15;
constexpr uint64_t MAX_RESIDENT_SIZE = 256 << 20;
/* The recorder drains the CPUs a last time after its final statistics. */
constexpr int64_t MAX_FINAL_DRAIN_NS = 1'000'000'000;

enum { STATS_PHASE = VARINT_TAG(1), STATS_CPU = BYTES_TAG(2) };
enum { PHASE_START = 1, PHASE_END = 2 };
enum {
	CPU_STATS_ID = VARINT_TAG(1),
	CPU_STATS_ENTRIES = VARINT_TAG(2),
	CPU_STATS_OVERRUN = VARINT_TAG(3),
	CPU_STATS_COMMIT_OVERRUN = VARINT_TAG(4),
	CPU_STATS_DROPPED = VARINT_TAG(8),
};

static void free_sequence_cpu(void *data)
{
	ks_pftrace_bundle_list_release(&((struct sequence_cpu *)data)->bundles);
	g_free(data);
}

static void free_sequence(void *data)
{
	g_ptr_array_unref(((struct sequence *)data)->cpus);
	g_free(data);
}

void ks_pftrace_index_release(struct trace_index *index)
{
	g_clear_pointer(&index->cpus, g_hash_table_destroy);
	g_clear_pointer(&index->sequences_by_id, g_hash_table_destroy);
	g_clear_pointer(&index->sequences, g_ptr_array_unref);
	g_clear_pointer(&index->names, g_array_unref);
	ks_pftrace_metadata_release(&index->metadata);
	ks_pftrace_types_release(&index->types);
	ks_spill_release(&index->store.spill);
}

static struct sequence *find_sequence(const struct trace_index *index, uint32_t id)
{
	return g_hash_table_lookup(index->sequences_by_id, GUINT_TO_POINTER(id));
}

static struct sequence *get_sequence(struct trace_index *index, uint32_t id, struct ks_error *err)
{
	struct sequence *sequence = find_sequence(index, id);

	if (sequence)
		return sequence;
	if (index->sequences->len == MAX_SEQUENCES) {
		ks_error_set(err, "more than the limit of %u ftrace sequences", MAX_SEQUENCES);
		return nullptr;
	}
	sequence = g_new(struct sequence, 1);
	*sequence = (struct sequence){ .id = id,
				       .cpus = g_ptr_array_new_with_free_func(free_sequence_cpu),
				       .span = KS_TIME_RANGE_EMPTY,
				       .flushed_ts = INT64_MIN };
	g_ptr_array_add(index->sequences, sequence);
	g_hash_table_insert(index->sequences_by_id, GUINT_TO_POINTER(id), sequence);
	return sequence;
}

static struct sequence_cpu *get_cpu(struct trace_index *index, struct sequence *sequence,
				    uint16_t id, struct ks_error *err)
{
	void *key = GSIZE_TO_POINTER((uint64_t)id << 32 | (sequence->id ^ (uint32_t)id << 16));
	struct sequence_cpu *cpu = g_hash_table_lookup(index->cpus, key);

	if (cpu)
		return cpu;
	if (g_hash_table_size(index->cpus) == MAX_SEQUENCE_CPUS) {
		ks_error_set(err, "the sequences have more than the limit of %u CPUs in total",
			     MAX_SEQUENCE_CPUS);
		return nullptr;
	}
	cpu = g_new(struct sequence_cpu, 1);
	*cpu = (struct sequence_cpu){ .id = id, .span = KS_TIME_RANGE_EMPTY };
	g_ptr_array_add(sequence->cpus, cpu);
	g_hash_table_insert(index->cpus, key, cpu);
	return cpu;
}

static void extend_span(struct ks_time_range *span, int64_t ts)
{
	span->first = MIN(span->first, ts);
	span->last = MAX(span->last, ts);
}

static int scan_compact_times(struct wire times, struct ks_time_range *span, struct ks_error *err)
{
	for (uint64_t ts = 0; times.next != times.end;) {
		ts += wire_read_varint(&times);
		if (ts > INT64_MAX || times.is_malformed)
			return ks_fail(err, "a compact_sched time exceeds 63 bits");
		extend_span(span, (int64_t)ts);
	}
	return 0;
}

static void scan_compact_names(struct trace_index *index, const struct bundle *bundle, int64_t ts)
{
	struct wire pids = bundle->arrays[SWITCH_NEXT_PID];
	struct wire name_indexes = bundle->arrays[SWITCH_NAME_INDEX];
	const uint8_t *names;

	ks_pftrace_load_names(bundle, index->names);
	names = (const uint8_t *)index->names->data;
	while (pids.next != pids.end) {
		uint64_t pid = wire_read_varint(&pids);
		uint64_t name_index = wire_read_varint(&name_indexes);

		if (name_index < index->names->len)
			ks_pftrace_metadata_add_comm(
				&index->metadata, pid,
				(struct ks_bytes){ names + name_index * COMM_SIZE, COMM_SIZE }, ts);
	}
}

static int scan_compact(struct trace_index *index, const struct bundle *bundle,
			struct ks_time_range *span, struct ks_error *err)
{
	struct wire states = bundle->arrays[SWITCH_PREV_STATE];

	if (scan_compact_times(bundle->arrays[SWITCH_TIME], span, err) ||
	    scan_compact_times(bundle->arrays[WAKING_TIME], span, err))
		return -1;
	scan_compact_names(index, bundle, span->last);
	while (!index->metadata.uname && states.next != states.end)
		index->compact.state_bits |= wire_read_varint(&states);
	index->compact.has_switches |= bundle->switch_count > 0;
	index->compact.has_wakings |= bundle->waking_count > 0;
	return 0;
}

static void note_recorded_waking(struct trace_index *index, const struct export_candidate *waking)
{
	if (waking->number == EVENT_SCHED_WAKING)
		index->first_waking_ts = MIN(index->first_waking_ts, waking->ts);
}

static int scan_event(struct trace_index *index, struct sequence *sequence,
		      struct sequence_cpu *cpu, struct ks_bytes bytes, struct ks_time_range *span,
		      struct ks_error *err)
{
	struct event_type *type;
	struct event event;

	if (ks_pftrace_parse_event(bytes, &event, err))
		return -1;
	if (index->types.is_export && ks_pftrace_is_placeholder_switch(&event))
		return 0;
	type = ks_pftrace_types_get(&index->types, &event, err);
	if (!type || ks_pftrace_type_add_event(type, event.body, err))
		return -1;
	extend_span(span, event.ts);
	index->has_unknown_pids |= event.pid == KS_UNKNOWN_PID;
	if (event.number == EVENT_SCHED_SWITCH) {
		sequence->has_switches = true;
		ks_pftrace_metadata_add_comm(
			&index->metadata, wire_find_field(event.body, EVENT_SWITCH_NEXT_PID).value,
			wire_find_field(event.body, EVENT_SWITCH_NEXT_COMM).bytes, event.ts);
	}
	if (index->types.is_export) {
		if (!ks_pftrace_is_added_event(&cpu->export_candidate, type, &event, INT64_MAX))
			note_recorded_waking(index, &cpu->export_candidate);
		cpu->export_candidate = ks_pftrace_get_export_candidate(&event);
	}
	return 0;
}

/* Descriptors may follow the events that they describe. */
static int scan_events(struct trace_index *index, struct sequence *sequence,
		       struct sequence_cpu *cpu, struct ks_bytes bytes, struct ks_time_range *span,
		       struct ks_error *err)
{
	struct wire_field field;

	for (struct wire wire = wire_open(bytes); wire_read_field(&wire, &field);)
		if (field.tag == BUNDLE_DESCRIPTOR &&
		    ks_pftrace_types_add_descriptor(&index->types, field.bytes, err))
			return -1;
	for (struct wire wire = wire_open(bytes); wire_read_field(&wire, &field);)
		if (field.tag == BUNDLE_EVENT &&
		    scan_event(index, sequence, cpu, field.bytes, span, err))
			return -1;
	return 0;
}

/* Damage and dropped packets may have held bundles of any CPU. */
static uint64_t count_discontinuities(const struct trace_index *index,
				      const struct sequence *sequence)
{
	return index->damage_count + sequence->dropped_packet_count;
}

/* Returns 0, PFTRACE_DAMAGE or -1. */
static int add_bundle(struct trace_index *index, const struct packet *packet, struct ks_error *err)
{
	struct ks_time_range span = KS_TIME_RANGE_EMPTY;
	struct ks_bytes bytes = packet->data.bytes;
	struct sequence *sequence;
	struct sequence_cpu *cpu;
	struct bundle bundle;
	bool follows_gap;

	if (ks_pftrace_parse_bundle(bytes, &bundle, err))
		return PFTRACE_DAMAGE;
	sequence = get_sequence(index, packet->sequence_id, err);
	cpu = sequence ? get_cpu(index, sequence, (uint16_t)bundle.cpu, err) : nullptr;
	if (!cpu)
		return -1;
	if (scan_compact(index, &bundle, &span, err) ||
	    scan_events(index, sequence, cpu, bytes, &span, err))
		return PFTRACE_DAMAGE;
	sequence->has_bundles = true;
	sequence->has_first_packet |= packet->is_first_of_sequence;
	sequence->has_switches |= bundle.switch_count > 0;
	sequence->is_from_service |= packet->is_from_service;
	sequence->clock = bundle.clock ?: sequence->clock;
	sequence->span = ks_time_range_union(sequence->span, span);
	if (!cpu->has_bundles && !sequence->has_first_packet) {
		cpu->starts_with_gap = bundle.previous_end_ts != 0;
		cpu->has_unverified_start = !bundle.has_previous_end_ts;
	}
	follows_gap = cpu->discontinuity_count != count_discontinuities(index, sequence);
	cpu->discontinuity_count = count_discontinuities(index, sequence);
	cpu->has_bundles = true;
	cpu->has_unread_events = false;
	cpu->has_lost_events |= bundle.has_lost_events;
	cpu->span = ks_time_range_union(cpu->span, span);
	index->bundle_count++;
	index->resident_size += bytes.size - MIN(bytes.size, cpu->max_bundle_size);
	cpu->max_bundle_size = MAX(cpu->max_bundle_size, bytes.size);
	if (index->resident_size > MAX_RESIDENT_SIZE)
		return ks_fail(err,
			       "the CPUs' largest bundles total more than the limit of %" PRIu64
			       " bytes",
			       MAX_RESIDENT_SIZE);
	return ks_pftrace_bundle_list_append(&cpu->bundles, &index->store, packet, follows_gap,
					     err);
}

/* Returns 0, PFTRACE_DAMAGE or -1. */
static int add_ftrace_stats(struct trace_index *index, const struct packet *packet,
			    struct ks_error *err)
{
	uint64_t phase = wire_find_field(packet->data.bytes, STATS_PHASE).value;
	struct sequence *sequence = get_sequence(index, packet->sequence_id, err);
	struct wire wire = wire_open(packet->data.bytes);
	struct wire_field field;

	if (!sequence)
		return -1;
	if (phase != PHASE_START && phase != PHASE_END)
		return 0;
	while (wire_read_field(&wire, &field)) {
		uint64_t id = wire_find_field(field.bytes, CPU_STATS_ID).value;
		struct sequence_cpu *cpu;

		if (field.tag != STATS_CPU || id >= KS_MAX_CPUS)
			continue;
		cpu = get_cpu(index, sequence, (uint16_t)id, err);
		if (!cpu)
			return -1;
		if (phase == PHASE_END)
			cpu->has_unread_events =
				wire_find_field(field.bytes, CPU_STATS_ENTRIES).value;
		*(phase == PHASE_START ? &cpu->start_counters :
					 &cpu->end_counters) = (struct cpu_counters){
			wire_find_field(field.bytes, CPU_STATS_OVERRUN).value,
			wire_find_field(field.bytes, CPU_STATS_COMMIT_OVERRUN).value,
			wire_find_field(field.bytes, CPU_STATS_DROPPED).value,
		};
	}
	if (wire.is_malformed) {
		ks_error_set(err, "malformed field");
		return PFTRACE_DAMAGE;
	}
	if (phase == PHASE_END)
		sequence->flushed_ts = MAX(sequence->span.last, 0);
	return 0;
}

/* Returns 0, PFTRACE_DAMAGE or -1. */
static int add_packet(struct trace_index *index, const struct packet *packet, struct ks_error *err)
{
	struct sequence *sequence = find_sequence(index, packet->sequence_id);
	uint32_t tag = packet->data.tag;
	int result;

	/* The flag is also set on the first packet of every sequence. */
	if (packet->follows_dropped_packet && sequence && sequence->has_bundles)
		sequence->dropped_packet_count++;
	if (!tag)
		return 0;
	if (tag != PACKET_TRACE_STATS && tag != PACKET_TRACE_CONFIG) {
		if (index->has_machine_id && packet->machine_id != index->machine_id)
			return ks_fail(err,
				       "the packet at byte %" PRIu64 " is of a second machine; "
				       "a Perfetto trace of several machines is not supported",
				       packet->offset);
		index->has_machine_id = true;
		index->machine_id = packet->machine_id;
	}
	if (tag == PACKET_BUNDLE)
		result = add_bundle(index, packet, err);
	else if (tag == PACKET_FTRACE_STATS)
		result = add_ftrace_stats(index, packet, err);
	else
		result = ks_pftrace_metadata_add(&index->metadata, &packet->data, err) ?
				 PFTRACE_DAMAGE :
				 0;
	if (result == PFTRACE_DAMAGE) {
		index->damaged_size += packet->is_compressed ? 0 : packet->data.bytes.size;
		ks_error_prefix(err, "%s at byte %" PRIu64,
				tag == PACKET_BUNDLE ? "ftrace bundle" : "packet", packet->offset);
	}
	return result;
}

static int scan_packets(struct trace_index *index, struct packet_reader *reader,
			struct ks_recording *recording, struct ks_error *err)
{
	struct packet packet;
	int result;

	while ((result = ks_pftrace_read_packet(reader, &packet, err))) {
		if (result > 0)
			result = add_packet(index, &packet, err);
		if (result == -1 || (result && ks_recording_salvage(recording, err)))
			return -1;
		index->damage_count += result == PFTRACE_DAMAGE;
	}
	index->damaged_size += ks_pftrace_get_skipped_size(reader);
	return 0;
}

/*
 * The format has no end marker. If the final statistics are missing, the file was truncated between
 * two packets or the service's buffer was full, and each CPU's data ends at a different time.
 */
static bool is_unfinished(const struct sequence *sequence)
{
	return sequence->is_from_service &&
	       (sequence->flushed_ts == INT64_MIN ||
		MAX(sequence->span.last, 0) - sequence->flushed_ts > MAX_FINAL_DRAIN_NS);
}

static bool ends_with_gap(const struct trace_index *index, const struct sequence *sequence,
			  const struct sequence_cpu *cpu)
{
	if (cpu->end_counters.overrun > cpu->start_counters.overrun && !cpu->has_lost_events)
		return true;
	if (!cpu->has_bundles)
		return false;
	/* A switch that was left in the kernel's buffer may end a wait that seems open. */
	if (cpu->has_unread_events && sequence->has_switches &&
	    cpu->span.last < sequence->span.last)
		return true;
	return is_unfinished(sequence) ||
	       cpu->discontinuity_count != count_discontinuities(index, sequence);
}

static void finish_sequence(struct trace_index *index, const struct sequence *sequence)
{
	for (guint i = 0; i < sequence->cpus->len; i++) {
		struct sequence_cpu *cpu = sequence->cpus->pdata[i];

		note_recorded_waking(index, &cpu->export_candidate);
		cpu->has_all_switches = sequence->has_switches &&
					!index->metadata.has_thread_filter;
		cpu->starts_with_gap |= cpu->has_unverified_start &&
					index->metadata.has_overwritten_chunks;
		cpu->ends_with_gap = ends_with_gap(index, sequence, cpu);
	}
}

static void finish_export(struct trace_index *index)
{
	struct event_type *wakings = ks_pftrace_types_find_number(&index->types,
								  EVENT_SCHED_WAKING);

	if (wakings)
		wakings->is_omitted = index->first_waking_ts == INT64_MAX;
	ks_pftrace_rename_export_copies(&index->types);
}

int ks_pftrace_index_build(struct trace_index *index, struct ks_recording *recording, int fd,
			   struct ks_error *err)
{
	uint8_t prefix[KS_MAGIC_SIZE];
	struct packet_reader *reader;
	struct stat status;
	size_t prefix_size;
	int result;

	if (fstat(fd, &status))
		return ks_fail(err, "cannot read: %s", g_strerror(errno));
	index->store.fd = fd;
	index->file_size = (uint64_t)status.st_size;
	index->first_waking_ts = INT64_MAX;
	prefix_size = MIN(sizeof(prefix), index->file_size);
	if (ks_pftrace_read_at(fd, 0, prefix, prefix_size, err))
		return -1;
	ks_pftrace_types_init(&index->types,
			      ks_pftrace_is_export((struct ks_bytes){ prefix, prefix_size }));
	index->sequences = g_ptr_array_new_with_free_func(free_sequence);
	index->sequences_by_id = g_hash_table_new(nullptr, nullptr);
	index->cpus = g_hash_table_new(nullptr, nullptr);
	index->names = g_array_new(FALSE, FALSE, COMM_SIZE);
	reader = ks_pftrace_packet_reader_new(fd, index->file_size);
	result = scan_packets(index, reader, recording, err);
	ks_pftrace_packet_reader_free(reader);
	for (guint i = 0; i < index->sequences->len; i++)
		finish_sequence(index, index->sequences->pdata[i]);
	if (index->types.is_export)
		finish_export(index);
	return result;
}
