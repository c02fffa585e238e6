#include "packets.h"
#include "event/pool.h"

/* Events are buffered by CPU up to MAX_PENDING_SIZE in total. */
enum { MAX_PENDING_SIZE = 256 << 10, SEQUENCE = 1 };

struct bundle {
	uint16_t machine;
	uint16_t cpu;
	GString *packed;
};

static void free_bundle(void *data)
{
	struct bundle *bundle = data;

	g_string_free(bundle->packed, TRUE);
	g_free(bundle);
}

void ks_pf_packets_init(struct ks_pf_packets *packets, struct ks_events *events)
{
	KsPf__Packet first = KS_PF__PACKET__INIT;

	*packets = (struct ks_pf_packets){ .output = KS_OWN(events, g_string_new(NULL)),
					   .by_cpu = KS_OWN(events, g_hash_table_new(NULL, NULL)),
					   .bundles = KS_OWN(events, g_ptr_array_new_with_free_func(
									     free_bundle)),
					   .track_event = KS_OWN(events, g_string_new(NULL)) };
	/* Perfetto does not recognise a file without any packet. */
	ks_pf_write_packet(packets, 0, &first);
}

uint64_t ks_pf_check_time(struct ks_pf_packets *packets, int64_t ts)
{
	if (ts < 0)
		packets->has_failed = ks_fail_as(&packets->error, KS_ERROR_NEGATIVE_TIME,
						 "Perfetto cannot show a time before 0");
	return (uint64_t)ts;
}

static void pack_packet(struct ks_pf_packets *packets, uint16_t machine, KsPf__Packet *packet,
			size_t max_size)
{
	KsPf__Trace trace = KS_PF__TRACE__INIT;
	uint8_t *end = ks_pf_reserve(packets->output, max_size);

	packet->sequence = SEQUENCE + machine;
	packet->has_machine = machine != 0;
	packet->machine = machine;
	trace.packet = packet;
	packets->output->len += ks_pf__trace__pack(&trace, end);
}

void ks_pf_write_packet(struct ks_pf_packets *packets, uint16_t machine, KsPf__Packet *packet)
{
	pack_packet(packets, machine, packet, ks_pf__packet__get_packed_size(packet));
}

void ks_pf_write_track_event(struct ks_pf_packets *packets, uint16_t machine, uint64_t track,
			     KsPf__TrackEvent__Type type, int64_t ts,
			     const struct ks_pf_label *label)
{
	KsPf__TrackEvent message = KS_PF__TRACK_EVENT__INIT;
	KsPf__Packet packet = KS_PF__PACKET__INIT;
	GString *packed = packets->track_event;
	uint8_t *end;

	packed->len = 0;
	message.type = type;
	message.track = track;
	if (label) {
		message.has_name = true;
		message.name = label->name;
		if (label->annotations.len)
			ks_put(packed, label->annotations.data, label->annotations.len);
	}
	end = ks_pf_reserve(packed, message.name.len);
	packed->len += ks_pf__track_event__pack(&message, end);
	packet.has_timestamp = true;
	packet.timestamp = ks_pf_check_time(packets, ts);
	packet.data_case = KS_PF__PACKET__DATA_TRACK_EVENT;
	packet.track_event = (ProtobufCBinaryData){ packed->len, (uint8_t *)packed->str };
	pack_packet(packets, machine, &packet, packed->len);
}

void ks_pf_flush_events(struct ks_pf_packets *packets)
{
	for (guint i = 0; i < packets->bundles->len; i++) {
		const struct bundle *bundle = packets->bundles->pdata[i];
		KsPf__Packet packet = KS_PF__PACKET__INIT;

		packet.data_case = KS_PF__PACKET__DATA_BUNDLE;
		packet.bundle = (ProtobufCBinaryData){ bundle->packed->len,
						       (uint8_t *)bundle->packed->str };
		ks_pf_write_packet(packets, bundle->machine, &packet);
	}
	g_hash_table_remove_all(packets->by_cpu);
	g_ptr_array_set_size(packets->bundles, 0);
	packets->latest = NULL;
	packets->pending_size = 0;
}

static size_t pack_bundle(GString *packed, const KsPf__Bundle *part, size_t max_size)
{
	size_t size = ks_pf__bundle__pack(part, ks_pf_reserve(packed, max_size));

	packed->len += size;
	return size;
}

static struct bundle *open_bundle(struct ks_pf_packets *packets, uint16_t machine, uint16_t cpu)
{
	struct bundle *bundle = g_new(struct bundle, 1);
	KsPf__Bundle start = KS_PF__BUNDLE__INIT;

	if (cpu >= KS_PF_MAX_CPUS)
		packets->has_failed = ks_fail_as(&packets->error, KS_ERROR_CPU_LIMIT,
						 "CPU %u: Perfetto takes CPU numbers below %d", cpu,
						 KS_PF_MAX_CPUS);
	*bundle = (struct bundle){ machine, cpu, g_string_new(NULL) };
	start.has_cpu = true;
	start.cpu = cpu;
	pack_bundle(bundle->packed, &start, 0);
	g_ptr_array_add(packets->bundles, bundle);
	return bundle;
}

static void add_to_bundle(struct ks_pf_packets *packets, uint16_t machine, uint16_t cpu,
			  const KsPf__Bundle *part, size_t max_size)
{
	struct bundle *bundle = packets->latest;

	if (!bundle || bundle->machine != machine || bundle->cpu != cpu) {
		void *key = GUINT_TO_POINTER((guint)machine << 16 | cpu);

		bundle = g_hash_table_lookup(packets->by_cpu, key);
		if (!bundle) {
			bundle = open_bundle(packets, machine, cpu);
			g_hash_table_insert(packets->by_cpu, key, bundle);
		}
		packets->latest = bundle;
	}
	packets->pending_size += pack_bundle(bundle->packed, part, max_size);
	if (packets->pending_size >= MAX_PENDING_SIZE)
		ks_pf_flush_events(packets);
}

void ks_pf_write_event(struct ks_pf_packets *packets, uint16_t machine, uint16_t cpu, int64_t ts,
		       int32_t pid, KsPf__Event *event, size_t max_size)
{
	KsPf__Bundle part = KS_PF__BUNDLE__INIT;

	event->timestamp = ks_pf_check_time(packets, ts);
	event->pid = (uint32_t)pid;
	part.event = event;
	add_to_bundle(packets, machine, cpu, &part, max_size);
}

void ks_pf_write_loss(struct ks_pf_packets *packets, uint16_t machine, uint16_t cpu)
{
	KsPf__Bundle part = KS_PF__BUNDLE__INIT;

	part.has_lost_events = part.lost_events = true;
	add_to_bundle(packets, machine, cpu, &part, 0);
}
