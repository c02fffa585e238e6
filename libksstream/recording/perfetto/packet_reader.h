/* The packets of a Perfetto trace in file order, including those within compressed packets. */
#ifndef KS_PFTRACE_PACKET_READER_H
#define KS_PFTRACE_PACKET_READER_H

#include <ksstream/error.h>

#include "wire.h"

/* The fields of a TracePacket that describe ftrace data. */
struct packet {
	uint64_t offset; /* in the file; of the enclosing packet if is_compressed */
	uint64_t data_offset; /* of data in the file, unless is_compressed */
	struct wire_field data; /* its tag is an enum packet_tag, or 0 */
	uint32_t sequence_id;
	uint32_t machine_id;
	bool is_compressed;
	bool is_from_service; /* the tracing service wrote it */
	bool is_first_of_sequence;
	bool follows_dropped_packet;
};

enum packet_tag {
	PACKET_BUNDLE = BYTES_TAG(1),
	PACKET_PROCESS_TREE = BYTES_TAG(2),
	PACKET_TRACE_CONFIG = BYTES_TAG(33),
	PACKET_FTRACE_STATS = BYTES_TAG(34),
	PACKET_TRACE_STATS = BYTES_TAG(35),
	PACKET_SYSTEM_INFO = BYTES_TAG(45),
	PACKET_ZLIB = BYTES_TAG(50),
	PACKET_ZSTD = BYTES_TAG(133),
};

/* A damaged part of the input, after which reading can continue. */
enum { PFTRACE_DAMAGE = -2 };

bool ks_pftrace_probe(struct ks_bytes prefix);

/* Whether a trace with this prefix was written by ks_pf_exporter. */
bool ks_pftrace_is_export(struct ks_bytes prefix);

/* Reads exactly size bytes at offset. */
[[nodiscard]] int ks_pftrace_read_at(int fd, uint64_t offset, void *to, size_t size,
				     struct ks_error *err);

/* fd is a regular file of file_size bytes, and stays the caller's. */
struct packet_reader *ks_pftrace_packet_reader_new(int fd, uint64_t file_size);
void ks_pftrace_packet_reader_free(struct packet_reader *reader);

/*
 * Returns 1 with a packet, valid until the next call; 0 at the end; or -1. After PFTRACE_DAMAGE,
 * which also sets err, the next call continues at the next intact packet.
 */
int ks_pftrace_read_packet(struct packet_reader *reader, struct packet *packet,
			   struct ks_error *err);

/* The number of bytes of the file that damage has made the reader skip. */
uint64_t ks_pftrace_get_skipped_size(const struct packet_reader *reader);

#endif
