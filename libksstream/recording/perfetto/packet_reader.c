#include <errno.h>
#include <inttypes.h>
#include <unistd.h>

#include <libdeflate.h>
#include <zstd.h>

#include <ksstream/limits.h>

#include "packet_reader.h"

constexpr uint8_t TRACE_PACKET_TAG = BYTES_TAG(1);
constexpr size_t MAX_HEADER_SIZE = 1 + WIRE_MAX_VARINT_SIZE;
constexpr size_t READ_SIZE = 256 << 10;
/* The recorder compresses at most a few MiB into one packet. */
constexpr size_t MAX_DECOMPRESSED_SIZE = 32 << 20;
/* These bound the work for each candidate in the search for an intact packet. */
constexpr size_t MAX_CANDIDATE_SIZE = 1 << 20;
constexpr unsigned int MAX_CANDIDATE_FIELDS = 16;

enum {
	PACKET_TRUSTED_UID = VARINT_TAG(3),
	PACKET_SEQUENCE_ID = VARINT_TAG(10),
	PACKET_PREVIOUS_DROPPED = VARINT_TAG(42),
	PACKET_FIRST_OF_SEQUENCE = VARINT_TAG(87),
	PACKET_MACHINE_ID = VARINT_TAG(98),
};

struct packet_reader {
	int fd;
	uint64_t file_size;
	uint64_t offset; /* of the next packet */
	uint64_t skipped_size;
	bool is_at_damage;
	GByteArray *window; /* a copy of the file from window_offset on */
	uint64_t window_offset;
	GByteArray *decompressed;
	struct wire inner_packets; /* the unread part of decompressed */
	uint64_t outer_offset; /* of the packet that holds them */
};

/*
 * The format has no magic, and text can start with the same byte, a newline. But the tags and
 * lengths at the start of a trace include control characters. A short prefix may end within the
 * first timestamp, whose bytes are not ASCII.
 */
bool ks_pftrace_probe(struct ks_bytes prefix)
{
	constexpr size_t probe_size = 32;

	if (!prefix.size || prefix.data[0] != TRACE_PACKET_TAG)
		return false;
	for (size_t i = 1; i < MIN(prefix.size, probe_size); i++) {
		uint8_t byte = prefix.data[i];

		if ((byte < ' ' && !g_ascii_isspace(byte) && byte != '\033') ||
		    (byte >= 0x80 && prefix.size < probe_size))
			return true;
	}
	return false;
}

/* The tracing service writes no packet that has only a sequence id. */
bool ks_pftrace_is_export(struct ks_bytes prefix)
{
	static const uint8_t first_packet[] = { TRACE_PACKET_TAG, 2, PACKET_SEQUENCE_ID, 1 };

	return prefix.size >= sizeof(first_packet) &&
	       !memcmp(prefix.data, first_packet, sizeof(first_packet));
}

int ks_pftrace_read_at(int fd, uint64_t offset, void *to, size_t size, struct ks_error *err)
{
	ssize_t result = pread(fd, to, size, (off_t)offset);

	if (result != (ssize_t)size)
		return ks_fail(err, "cannot read %zu bytes at byte %" PRIu64 ": %s", size, offset,
			       result < 0 ? g_strerror(errno) : "the file has shrunk");
	return 0;
}

struct packet_reader *ks_pftrace_packet_reader_new(int fd, uint64_t file_size)
{
	struct packet_reader *reader = g_new(struct packet_reader, 1);

	*reader = (struct packet_reader){ .fd = fd,
					  .file_size = file_size,
					  .window = g_byte_array_new(),
					  .decompressed = g_byte_array_new() };
	return reader;
}

void ks_pftrace_packet_reader_free(struct packet_reader *reader)
{
	g_byte_array_unref(reader->window);
	g_byte_array_unref(reader->decompressed);
	g_free(reader);
}

uint64_t ks_pftrace_get_skipped_size(const struct packet_reader *reader)
{
	return reader->skipped_size;
}

/* Opens wire on the size bytes at reader->offset, or on as many as the file has. */
static int load_window(struct packet_reader *reader, size_t size, struct wire *wire,
		       struct ks_error *err)
{
	uint64_t remaining_size = reader->file_size - reader->offset;
	GByteArray *window = reader->window;

	size = MIN(size, remaining_size);
	if (reader->offset + size > reader->window_offset + window->len) {
		g_byte_array_set_size(window, (guint)MIN(size + READ_SIZE, remaining_size));
		reader->window_offset = reader->offset;
		if (ks_pftrace_read_at(reader->fd, reader->offset, window->data, window->len, err))
			return -1;
	}
	*wire = wire_open(
		(struct ks_bytes){ window->data + (reader->offset - reader->window_offset), size });
	return 0;
}

/* The service gives every packet a sequence id, which random bytes rarely imitate. */
static bool starts_with_intact_packet(struct wire wire)
{
	struct wire_field field;
	struct wire fields;
	bool has_sequence_id = false;

	if (*wire.next != TRACE_PACKET_TAG || !wire_read_field(&wire, &field) ||
	    (wire.next != wire.end && *wire.next != TRACE_PACKET_TAG))
		return false;
	fields = wire_open(field.bytes);
	for (unsigned int i = 0; i < MAX_CANDIDATE_FIELDS && wire_read_field(&fields, &field); i++)
		has_sequence_id |= field.tag == PACKET_SEQUENCE_ID || field.tag == PACKET_ZLIB ||
				   field.tag == PACKET_ZSTD;
	return has_sequence_id && !fields.is_malformed && fields.next == fields.end;
}

static int skip_damage(struct packet_reader *reader, struct ks_error *err)
{
	struct wire wire;

	do {
		reader->skipped_size++;
		if (++reader->offset == reader->file_size)
			break;
		if (load_window(reader, MAX_CANDIDATE_SIZE, &wire, err))
			return -1;
	} while (!starts_with_intact_packet(wire));
	reader->is_at_damage = false;
	return 0;
}

static bool parse_packet(struct ks_bytes bytes, struct packet *packet)
{
	struct wire wire = wire_open(bytes);
	struct wire_field field;

	while (wire_read_field(&wire, &field)) {
		switch (field.tag) {
		case PACKET_BUNDLE:
		case PACKET_PROCESS_TREE:
		case PACKET_TRACE_CONFIG:
		case PACKET_FTRACE_STATS:
		case PACKET_TRACE_STATS:
		case PACKET_SYSTEM_INFO:
		case PACKET_ZLIB:
		case PACKET_ZSTD:
			/* They are the members of a oneof. */
			if (packet->data.tag)
				return false;
			packet->data = field;
			break;
		case PACKET_TRUSTED_UID:
			packet->is_from_service = true;
			break;
		case PACKET_SEQUENCE_ID:
			packet->sequence_id = (uint32_t)field.value;
			break;
		case PACKET_PREVIOUS_DROPPED:
			packet->follows_dropped_packet = field.value;
			break;
		case PACKET_FIRST_OF_SEQUENCE:
			packet->is_first_of_sequence = field.value;
			break;
		case PACKET_MACHINE_ID:
			packet->machine_id = (uint32_t)field.value;
			break;
		default:
			break;
		}
	}
	return !wire.is_malformed;
}

static int read_outer_packet(struct packet_reader *reader, struct packet *packet,
			     struct ks_error *err)
{
	uint64_t remaining_size = reader->file_size - reader->offset;
	const uint8_t *start;
	size_t header_size;
	struct wire wire;
	uint64_t size;

	if (load_window(reader, MAX_HEADER_SIZE, &wire, err))
		return -1;
	*packet = (struct packet){ .offset = reader->offset };
	reader->is_at_damage = true;
	start = wire.next++;
	size = wire_read_varint(&wire);
	header_size = (size_t)(wire.next - start);
	if (*start != TRACE_PACKET_TAG) {
		ks_error_set(err, "no Perfetto packet starts at byte %" PRIu64, reader->offset);
		return PFTRACE_DAMAGE;
	}
	if (wire.is_malformed || size > remaining_size - header_size) {
		ks_error_set(err,
			     "truncated packet at byte %" PRIu64 ": the file ends at byte %" PRIu64,
			     reader->offset, reader->file_size);
		return PFTRACE_DAMAGE;
	}
	if (size > KS_MAX_MESSAGE) {
		ks_error_set(err, "the packet at byte %" PRIu64 " exceeds the limit of %d bytes",
			     reader->offset, KS_MAX_MESSAGE);
		return PFTRACE_DAMAGE;
	}
	if (load_window(reader, header_size + size, &wire, err))
		return -1;
	if (!parse_packet((struct ks_bytes){ wire.next + header_size, size }, packet)) {
		ks_error_set(err, "malformed packet at byte %" PRIu64, reader->offset);
		return PFTRACE_DAMAGE;
	}
	if (packet->data.tag)
		packet->data_offset = reader->offset +
				      (uint64_t)(packet->data.bytes.data - wire.next);
	reader->offset += header_size + size;
	reader->is_at_damage = false;
	return 1;
}

/* Adds space after the used_size bytes of output. False if it would exceed the limit. */
static bool grow_output(GByteArray *output, size_t used_size)
{
	if (used_size >= MAX_DECOMPRESSED_SIZE)
		return false;
	g_byte_array_set_size(output, (guint)(used_size + READ_SIZE));
	return true;
}

/* These two return whether the input is one complete stream, and set the length of output. */
static bool decompress_zlib(struct ks_bytes input, GByteArray *output)
{
	struct libdeflate_decompressor *decompressor = libdeflate_alloc_decompressor();
	enum libdeflate_result result = LIBDEFLATE_INSUFFICIENT_SPACE;
	size_t input_size = 0, output_size = 0;

	g_byte_array_set_size(output, 0);
	/* The size is not stored, so each attempt has twice the space of the one before. */
	while (decompressor && result == LIBDEFLATE_INSUFFICIENT_SPACE &&
	       output->len < MAX_DECOMPRESSED_SIZE) {
		g_byte_array_set_size(
			output, (guint)MIN(MAX(2 * (size_t)output->len, READ_SIZE + 8 * input.size),
					   MAX_DECOMPRESSED_SIZE));
		result = libdeflate_zlib_decompress_ex(decompressor, input.data, input.size,
						       output->data, output->len, &input_size,
						       &output_size);
	}
	if (result != LIBDEFLATE_INSUFFICIENT_SPACE)
		g_byte_array_set_size(output, result ? 0 : (guint)output_size);
	libdeflate_free_decompressor(decompressor);
	return !result && input_size == input.size;
}

static bool decompress_zstd(struct ks_bytes input, GByteArray *output)
{
	ZSTD_inBuffer in = { input.data, input.size, 0 };
	ZSTD_DStream *stream = ZSTD_createDStream();
	ZSTD_outBuffer out = {};
	size_t result = 1;

	while ((in.pos < in.size || (result && out.pos == out.size)) && !ZSTD_isError(result) &&
	       grow_output(output, out.pos)) {
		out.dst = output->data;
		out.size = output->len;
		result = ZSTD_decompressStream(stream, &out, &in);
	}
	g_byte_array_set_size(output, (guint)out.pos);
	ZSTD_freeDStream(stream);
	return !result && in.pos == in.size;
}

static int open_compressed_packet(struct packet_reader *reader, const struct packet *packet,
				  struct ks_error *err)
{
	bool is_zlib = packet->data.tag == PACKET_ZLIB;
	GByteArray *output = reader->decompressed;

	reader->outer_offset = packet->offset;
	if ((is_zlib ? decompress_zlib : decompress_zstd)(packet->data.bytes, output)) {
		reader->inner_packets = wire_open((struct ks_bytes){ output->data, output->len });
		return 0;
	}
	reader->skipped_size += reader->offset - packet->offset;
	if (output->len >= MAX_DECOMPRESSED_SIZE)
		ks_error_set(err,
			     "the packet at byte %" PRIu64
			     " decompresses to more than the limit of %zu bytes",
			     packet->offset, MAX_DECOMPRESSED_SIZE);
	else
		ks_error_set(err, "corrupt %s data in the packet at byte %" PRIu64,
			     is_zlib ? "zlib" : "zstd", packet->offset);
	return PFTRACE_DAMAGE;
}

static bool is_compressed(const struct packet *packet)
{
	return packet->data.tag == PACKET_ZLIB || packet->data.tag == PACKET_ZSTD;
}

static int read_inner_packet(struct packet_reader *reader, struct packet *packet,
			     struct ks_error *err)
{
	struct wire_field field;

	*packet = (struct packet){ .offset = reader->outer_offset, .is_compressed = true };
	if (wire_read_field(&reader->inner_packets, &field) && field.tag == TRACE_PACKET_TAG &&
	    parse_packet(field.bytes, packet) && !is_compressed(packet))
		return 1;
	wire_set_malformed(&reader->inner_packets);
	reader->skipped_size += reader->offset - packet->offset;
	ks_error_set(err, "malformed packet within the compressed packet at byte %" PRIu64,
		     packet->offset);
	return PFTRACE_DAMAGE;
}

int ks_pftrace_read_packet(struct packet_reader *reader, struct packet *packet,
			   struct ks_error *err)
{
	while (reader->inner_packets.next == reader->inner_packets.end) {
		int result;

		if (reader->is_at_damage && skip_damage(reader, err))
			return -1;
		if (reader->offset == reader->file_size)
			return 0;
		result = read_outer_packet(reader, packet, err);
		if (result < 0 || !is_compressed(packet))
			return result;
		if (open_compressed_packet(reader, packet, err))
			return PFTRACE_DAMAGE;
	}
	return read_inner_packet(reader, packet, err);
}
