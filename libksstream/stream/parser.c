/* A stream as a reader's lowest stage. Payloads stay in the kernel until they are needed. */
#include <inttypes.h>

#include <libdeflate.h>

#include <ksstream/limits.h>

#include "columns.h"
#include "metadata.h"
#include "reader_state.h"
#include "relay.h"
#include "schema.h"

/* Bytes of readahead. It is small between matrices, so that their payloads stay in the kernel. */
constexpr size_t MATRIX_READAHEAD = 512;
constexpr size_t ROW_READAHEAD = 64 << 10;
constexpr size_t PAYLOAD_READAHEAD = 128 << 10;

/*
 * An input is slow if it delivers less than FAST_INPUT_SIZE bytes in FLUSH_DELAY_US. Only then
 * does the parser make the later stages flush, so batches keep their full matrices.
 */
constexpr int64_t FLUSH_DELAY_US = 50'000;
constexpr int64_t STALL_DELAY_US = 150'000; /* in its place, after an input has been fast */
constexpr uint64_t FAST_INPUT_SIZE = 64 << 10;

constexpr uint32_t PLAIN_END_KEY_COUNT = 2; /* type and count */

enum { BIN8 = 0xc4, BIN32 = 0xc6 }; /* msgpack type bytes */

struct parser {
	struct ks_stage stage;
	struct ks_reader *reader;
	struct ks_source *source;
	struct ks_metadata_scope scope;

	msgpack_zone zone;
	msgpack_object message;
	size_t message_size;
	size_t readahead;
	size_t columns_size; /* of the last matrix: an estimate for the next */

	struct ks_matrix columns; /* of a matrix message; borrows its payloads */
	struct ks_matrix rows; /* consecutive entry messages */
	struct ks_matrix *current;
	size_t unread_size; /* bytes of current's payloads */
	uint64_t count;
	int64_t last_ts; /* of the last entry or watermark */
	bool is_live;
	enum ks_demand demand; /* that it has published */
	bool has_watermark; /* last_ts is to be returned as one */
	int64_t deadline_us; /* of the next flush, or 0 */
	uint64_t deadline_position; /* of the source, when the deadline was set or cleared */
	struct ks_stream *observed; /* by stream, the spans so far; NULL if the header has all */
	bool is_at_end;
	bool has_checksum; /* the header announces one, so no byte may be skipped unread */
	uint32_t checksum; /* of the consumed bytes */
};

static int add_error_position(const struct parser *parser, struct ks_error *err)
{
	return ks_fail_in(err, "%s: at byte %" PRIu64 ", after %" PRIu64 " entries",
			  parser->reader->name, parser->source->position, parser->count);
}

static void consume_bytes(struct parser *parser, size_t size)
{
	if (parser->has_checksum && size)
		parser->checksum = libdeflate_crc32(parser->checksum,
						    ks_source_get_data(parser->source), size);
	ks_source_consume(parser->source, size);
}

static int require_bytes(struct parser *parser, size_t size, size_t readahead, struct ks_error *err)
{
	int filled = ks_source_fill(parser->source, size, readahead, err);

	if (!filled)
		return ks_fail(err, "the stream has no end message: "
				    "it is truncated, or the stage that wrote it failed");
	return MIN(filled, 0);
}

/* Unpacks the next message, and leaves its bytes to be consumed. */
static int peek_message(struct parser *parser, struct ks_error *err)
{
	struct ks_source *source = parser->source;
	struct ks_frame frame = KS_FRAME_START;
	size_t offset = 0;
	ssize_t min_size = 1;

	do {
		size_t estimate = MAX(parser->columns_size, (size_t)min_size) - (size_t)min_size;
		int result = require_bytes(parser, (size_t)min_size, estimate + parser->readahead,
					   err);

		if (result)
			return result;
		min_size = ks_frame_scan(&frame, ks_source_get_data(source),
					 ks_source_get_size(source), err);
		if (min_size < 0)
			return -1;
	} while ((size_t)min_size > ks_source_get_size(source));
	msgpack_zone_clear(&parser->zone);
	parser->message_size = frame.size;
	if (msgpack_unpack((const char *)ks_source_get_data(source), frame.size, &offset,
			   &parser->zone, &parser->message) != MSGPACK_UNPACK_SUCCESS)
		return ks_fail(err, "a message is nested too deeply, or memory ran out");
	return 0;
}

/* As peek_message(), but returns KS_INPUT_TIMEOUT if a slow input is due to be passed on. */
static int peek_until_deadline(struct parser *parser, struct ks_error *err)
{
	struct ks_source *source = parser->source;
	const struct ks_writer *writer = parser->reader->forward;
	uint64_t size = source->position - parser->deadline_position;
	int result;

	if (source->input.is_file || parser->scope.is_prescan ||
	    (writer && ks_writer_is_unlinked(writer)))
		return peek_message(parser, err);
	if (size >= (parser->deadline_us ? FAST_INPUT_SIZE : 1)) {
		parser->deadline_us = g_get_monotonic_time() +
				      (size >= FAST_INPUT_SIZE ? STALL_DELAY_US : FLUSH_DELAY_US);
		parser->deadline_position = source->position;
	}
	source->input.deadline_us = parser->deadline_us;
	result = peek_message(parser, err);
	source->input.deadline_us = 0;
	return result;
}

static int read_header(struct parser *parser, struct ks_error *err)
{
	const struct ks_source *source = parser->source;
	uint8_t first;

	if (!ks_source_get_size(source))
		return ks_fail(err, "no stream: it is empty, or the stage before this one failed");
	first = *ks_source_get_data(source);
	if (first == '{')
		return ks_fail_as(err, KS_ERROR_JSON_INPUT, "this looks like JSON");
	if (!ks_source_starts_with_map(source))
		return ks_fail(err, "not a ksstream stream: its first byte is 0x%02x", first);
	if (peek_message(parser, err))
		return ks_fail_in(err, "header");
	parser->reader->header = ks_header_unpack(&parser->message, err);
	if (!parser->reader->header)
		return -1;
	parser->scope.n_machines = parser->reader->header->n_machines;
	parser->scope.n_streams = parser->reader->header->n_streams;
	for (size_t s = 0; s < parser->scope.n_streams && !parser->observed; s++)
		if (!parser->reader->header->streams[s].n_cpus)
			parser->observed = g_new0(struct ks_stream, parser->scope.n_streams);
	parser->has_checksum = ks_map_get(&parser->message, KS_CHECKSUM_KEY);
	parser->is_live = ks_header_is_live(parser->reader->header);
	/* A live stream that was copied to a file has ended. */
	for (size_t m = 0; source->input.is_file && m < parser->scope.n_machines; m++)
		parser->reader->header->machines[m].live = false;
	parser->readahead = MATRIX_READAHEAD;
	consume_bytes(parser, parser->message_size);
	ks_source_trim(parser->source);
	msgpack_zone_clear(&parser->zone);
	return 0;
}

static struct ks_id_range get_streams(const struct parser *parser)
{
	return (struct ks_id_range){ parser->reader->first_stream, parser->scope.n_streams };
}

/* Reads up to the first byte of the matrix's payloads. */
static int parse_matrix(struct parser *parser, struct ks_error *err)
{
	struct ks_source *source = parser->source;
	unsigned int width;
	uint8_t type;

	if (ks_columns_unpack(&parser->message, &parser->columns, get_streams(parser), err))
		return ks_fail_in(err, "matrix");
	consume_bytes(parser, parser->message_size);
	parser->columns_size = parser->message_size;
	parser->readahead = MATRIX_READAHEAD;
	parser->current = &parser->columns;
	parser->unread_size = ks_matrix_get_payload_size(&parser->columns);
	if (require_bytes(parser, 1, MATRIX_READAHEAD, err))
		return -1;
	type = *ks_source_get_data(source);
	width = type >= BIN8 && type <= BIN32 ? 1U << (type - BIN8) : 0;
	if (require_bytes(parser, 1 + width, MATRIX_READAHEAD, err))
		return -1;
	if (!width || ks_load(ks_source_get_data(source) + 1, width, true) != parser->unread_size)
		return ks_fail(err, "a matrix is not followed by a bin of its %zu payload bytes",
			       parser->unread_size);
	consume_bytes(parser, 1 + width);
	parser->columns.data = (uint8_t *)ks_source_get_data(source);
	return 0;
}

/* A program that keeps unknown header keys may pass on the announcement without a checksum. */
static int verify_checksum(const struct parser *parser, struct ks_error *err)
{
	const msgpack_object *value = ks_map_get(&parser->message, KS_CHECKSUM_KEY);
	int64_t expected;

	if (!value &&
	    (!parser->has_checksum || parser->message.via.map.size == PLAIN_END_KEY_COUNT))
		return 0;
	if (!parser->has_checksum || !ks_object_get_int(value, 0, UINT32_MAX, &expected) ||
	    expected != parser->checksum)
		return ks_fail(err, "the checksum does not match: the stream is corrupt");
	return 0;
}

static int parse_end(struct parser *parser, struct ks_error *err)
{
	int64_t count;
	int more;

	if (!ks_object_get_int(ks_map_get(&parser->message, "count"), 0, INT64_MAX, &count))
		return ks_fail(err, "the end message has no count");
	if ((uint64_t)count != parser->count)
		return ks_fail(err, "the end message counts %" PRId64 " entries", count);
	if (verify_checksum(parser, err))
		return -1;
	consume_bytes(parser, parser->message_size);
	more = ks_source_fill(parser->source, 1, 0, err);
	if (more > 0)
		return ks_fail_as(err, KS_ERROR_TRAILING_BYTES,
				  "bytes follow the end of the stream");
	parser->is_at_end = true;
	return more;
}

static int parse_watermark(struct parser *parser, struct ks_error *err)
{
	int64_t ts;

	if (!parser->is_live)
		return ks_fail(err, "a watermark, but no machine of the header is live");
	if (!ks_object_get_int(ks_map_get(&parser->message, "ts"), INT64_MIN, INT64_MAX, &ts))
		return ks_fail(err, "a watermark has no ts");
	/* Once the spans are known, they alone say where a machine ends. */
	if (parser->source->input.is_file || parser->reader->has_time_ranges)
		return 0;
	parser->last_ts = MAX(parser->last_ts, ts);
	parser->has_watermark = true;
	return 0;
}

static int parse_reduced(const struct parser *parser, struct ks_error *err)
{
	int64_t demand;

	if (!parser->demand || !ks_object_get_int(ks_map_get(&parser->message, "demand"),
						  parser->demand, parser->demand, &demand))
		return ks_fail(err, "the stream has been reduced for another reader");
	return 0;
}

/* Reads until current holds entries, a watermark is due or the stream ends. */
static int read_entries(struct parser *parser, struct ks_error *err)
{
	struct ks_writer *writer = parser->reader->forward;

	ks_fd_input_balance_pipe(&parser->source->input,
				 writer ? ks_writer_get_output(writer)->fd : -1,
				 parser->source->position);
	parser->current = &parser->rows;
	parser->rows.count = 0;
	while (!parser->is_at_end && !parser->has_watermark && !ks_matrix_is_full(&parser->rows)) {
		int result = peek_until_deadline(parser, err);
		const msgpack_object *type;

		if (result == KS_INPUT_TIMEOUT) {
			parser->has_watermark = true;
			break;
		}
		if (result)
			return add_error_position(parser, err);
		type = ks_map_get(&parser->message, "type");
		if (parser->message.type == MSGPACK_OBJECT_ARRAY) {
			parser->readahead = ROW_READAHEAD;
			if (ks_row_unpack(&parser->message.via.array, &parser->rows,
					  get_streams(parser), err))
				return add_error_position(parser, err);
		} else if (parser->rows.count) {
			break;
		} else if (ks_object_equals(type, "matrix")) {
			return parse_matrix(parser, err) ? add_error_position(parser, err) : 0;
		} else if (ks_object_equals(type, "end")) {
			return parse_end(parser, err) ? add_error_position(parser, err) : 0;
		} else if (ks_object_equals(type, "watermark")) {
			if (parse_watermark(parser, err))
				return add_error_position(parser, err);
		} else if (ks_object_equals(type, "reduced")) {
			if (parse_reduced(parser, err))
				return add_error_position(parser, err);
		} else if (ks_metadata_parse(&parser->scope, &parser->message, err)) {
			return add_error_position(parser, err);
		} else if (writer && !parser->scope.is_prescan &&
			   ks_writer_write_message(writer, &parser->message, err)) {
			return -1;
		}
		consume_bytes(parser, parser->message_size);
	}
	return 0;
}

/* Moves the unread payloads to output, or discards them if it is NULL. */
static int forward_payloads(struct parser *parser, struct ks_pipe_output *output,
			    struct ks_error *err)
{
	struct ks_source *source = parser->source;

	while (parser->unread_size) {
		size_t size = 0;

		if (!ks_source_get_size(source) && !parser->has_checksum) {
			if (output && ks_pipe_output_flush(output, err))
				return -1;
			size = ks_source_splice(source, parser->unread_size,
						output ? output->fd : -1);
		}
		if (!size) {
			if (require_bytes(parser, 1, MIN(parser->unread_size, PAYLOAD_READAHEAD),
					  err))
				return add_error_position(parser, err);
			size = MIN(ks_source_get_size(source), parser->unread_size);
			if (output &&
			    ks_pipe_output_write(output, ks_source_get_data(source), size, err))
				return -1;
			consume_bytes(parser, size);
		}
		parser->unread_size -= size;
	}
	return 0;
}

static void observe_time_ranges(struct parser *parser, const struct ks_matrix *matrix)
{
	const struct ks_reader *reader = parser->reader;

	for (uint32_t i = 0; i < matrix->count; i++)
		if (!reader->header->streams[matrix->stream[i]].n_cpus)
			ks_stream_extend_time_range(
				&parser->observed[matrix->stream[i] - reader->first_stream],
				matrix->cpu[i],
				(struct ks_time_range){ matrix->ts[i], matrix->ts[i] });
}

/* Moves the observed spans to the header. */
static void store_time_ranges(struct parser *parser)
{
	struct ks_stream *streams = parser->reader->header->streams + parser->reader->first_stream;

	for (size_t s = 0; parser->observed && s < parser->scope.n_streams; s++) {
		const struct ks_stream *observed = &parser->observed[s];

		for (size_t c = 0; c < observed->n_cpus; c++)
			ks_stream_extend_time_range(&streams[s], observed->cpus[c].id,
						    observed->cpus[c].span);
		g_free(observed->cpus);
	}
	g_clear_pointer(&parser->observed, g_free);
}

static enum ks_read_result read_columns(struct ks_stage *stage, struct ks_matrix **matrix,
					int64_t *watermark, struct ks_error *err)
{
	struct parser *parser = (struct parser *)stage;
	struct ks_matrix *next;
	uint32_t index;

	if (forward_payloads(parser, NULL, err) || read_entries(parser, err))
		return KS_READ_ERROR;
	next = parser->current;
	if (!next->count && parser->has_watermark) {
		parser->has_watermark = false;
		parser->deadline_us = 0;
		parser->deadline_position = parser->source->position;
		*watermark = parser->last_ts;
		return KS_READ_TIME;
	}
	if (!next->count) {
		store_time_ranges(parser);
		return KS_READ_END;
	}
	index = ks_matrix_find_disorder(next, parser->last_ts);
	if (index < next->count)
		return ks_fail(err,
			       "%s: entry %" PRIu64 ": ts decreases from %" PRId64 " to %" PRId64,
			       parser->reader->name, parser->count + index + 1,
			       index ? next->ts[index - 1] : parser->last_ts, next->ts[index]);
	parser->last_ts = next->ts[next->count - 1];
	parser->count += next->count;
	if (parser->observed)
		observe_time_ranges(parser, next);
	*matrix = next;
	return KS_READ_ENTRIES;
}

static int load_payloads(struct ks_stage *stage, struct ks_error *err)
{
	struct parser *parser = (struct parser *)stage;

	if (!parser->unread_size)
		return 0;
	if (require_bytes(parser, parser->unread_size, MATRIX_READAHEAD, err))
		return add_error_position(parser, err);
	parser->columns.data = (uint8_t *)ks_source_get_data(parser->source);
	consume_bytes(parser, parser->unread_size);
	parser->unread_size = 0;
	return 0;
}

static int relay_matrix(struct ks_stage *stage, struct ks_writer *writer, struct ks_error *err)
{
	struct parser *parser = (struct parser *)stage;
	struct ks_source *source = parser->source;
	size_t buffered = MIN(ks_source_get_size(source), parser->unread_size);

	if (!parser->unread_size || !ks_writer_is_plain(writer))
		return load_payloads(stage, err) ?:
			       ks_writer_write_matrix(writer, parser->current, err);
	if (ks_writer_start_matrix(writer, parser->current,
				   (struct ks_bytes){ ks_source_get_data(source), buffered }, err))
		return -1;
	consume_bytes(parser, buffered);
	parser->unread_size -= buffered;
	return forward_payloads(parser, ks_writer_get_output(writer), err);
}

static int find_time_ranges(struct ks_stage *stage, struct ks_error *err)
{
	struct parser *parser = (struct parser *)stage;
	uint64_t position = parser->source->position;
	uint32_t checksum = parser->checksum;
	struct ks_matrix *matrix;
	int more;

	for (size_t m = 0; m < parser->scope.n_machines; m++)
		parser->reader->header->machines[parser->reader->first_machine + m].live = false;
	if (!parser->observed)
		return 0;
	parser->scope.is_prescan = true;
	if (ks_source_spool(parser->source, err))
		return add_error_position(parser, err);
	do
		more = read_columns(&parser->stage, &matrix, &(int64_t){}, err);
	while (more > 0);
	ks_source_rewind(parser->source, position);
	parser->scope.is_prescan = false;
	parser->is_at_end = false;
	parser->checksum = checksum;
	parser->count = 0;
	parser->last_ts = INT64_MIN;
	return more;
}

static void set_demand(struct ks_stage *stage, enum ks_demand demand)
{
	struct parser *parser = (struct parser *)stage;

	/* Missing spans are taken from the entries. */
	if (!parser->source->input.is_pipe || (demand == KS_DEMAND_DERIVED && parser->observed))
		return;
	parser->demand = demand;
	ks_pipe_publish_demand(parser->source->input.fd, demand);
}

static void free_parser(struct ks_stage *stage)
{
	struct parser *parser = (struct parser *)stage;

	for (size_t s = 0; parser->observed && s < parser->scope.n_streams; s++)
		g_free(parser->observed[s].cpus);
	g_free(parser->observed);
	ks_matrix_release(&parser->columns);
	ks_matrix_release(&parser->rows);
	msgpack_zone_destroy(&parser->zone);
	g_free(parser);
}

int ks_reader_open_stream(struct ks_reader *reader, struct ks_error *err)
{
	static const struct ks_stage_ops ops = {
		.read = read_columns,
		.load = load_payloads,
		.relay = relay_matrix,
		.find_time_ranges = find_time_ranges,
		.set_demand = set_demand,
		.free = free_parser,
	};
	struct parser *parser = g_new(struct parser, 1);

	*parser = (struct parser){
		.stage.ops = &ops,
		.reader = reader,
		.source = &reader->source,
		.scope.reader = reader,
		.readahead = ROW_READAHEAD,
		.current = &parser->rows,
		.last_ts = INT64_MIN,
	};
	msgpack_zone_init(&parser->zone, MSGPACK_ZONE_CHUNK_SIZE);
	ks_reader_push_stage(reader, &parser->stage);
	return read_header(parser, err) ? ks_fail_in(err, "%s", reader->name) : 0;
}
