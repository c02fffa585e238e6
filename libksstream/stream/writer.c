#include <inttypes.h>
#include <sys/stat.h>

#include <libdeflate.h>
#include <zstd.h>

#include <ksstream/limits.h>

#include "columns.h"
#include "relay.h"
#include "schema.h"

constexpr size_t FLUSH_SIZE = 64 << 10;
constexpr size_t MAX_PART_SIZE = 128 << 10;
constexpr int ZSTD_LEVEL = 1;

struct ks_writer {
	struct ks_pipe_output output;
	bool writes_rows;
	bool is_live;
	bool is_unlinked; /* a file without a name */
	bool has_checksum;
	uint32_t checksum; /* of the bytes that have left buffer */
	GString *buffer;
	msgpack_packer packer; /* into buffer */
	ZSTD_CStream *zstd;
	ZSTD_outBuffer compressed;
	struct ks_matrix pending;
	int64_t last_ts; /* of the last entry or watermark */
	uint64_t count;
};

static int write_compressed(struct ks_writer *writer, const void *data, size_t size,
			    ZSTD_EndDirective mode, struct ks_error *err)
{
	ZSTD_inBuffer in = { data, size, 0 };
	ZSTD_outBuffer *out = &writer->compressed;
	size_t remaining;

	do {
		out->pos = 0;
		remaining = ZSTD_compressStream2(writer->zstd, out, &in, mode);
		if (ZSTD_isError(remaining))
			return ks_fail(err, "%s: cannot compress: %s", writer->output.name,
				       ZSTD_getErrorName(remaining));
		if (ks_pipe_output_write(&writer->output, out->dst, out->pos, err))
			return -1;
	} while (mode == ZSTD_e_continue ? in.pos < in.size : remaining);
	return 0;
}

static int write_bytes(struct ks_writer *writer, const void *data, size_t size,
		       struct ks_error *err)
{
	if (writer->has_checksum && size)
		writer->checksum = libdeflate_crc32(writer->checksum, data, size);
	if (writer->zstd)
		return write_compressed(writer, data, size, ZSTD_e_continue, err);
	return ks_pipe_output_write(&writer->output, data, size, err);
}

static int flush_buffer(struct ks_writer *writer, struct ks_error *err)
{
	int result = write_bytes(writer, writer->buffer->str, writer->buffer->len, err);

	g_string_truncate(writer->buffer, 0);
	return result;
}

static int flush_if_full(struct ks_writer *writer, struct ks_error *err)
{
	return writer->buffer->len < FLUSH_SIZE ? 0 : flush_buffer(writer, err);
}

static void pack_watermark(struct ks_writer *writer, int64_t ts)
{
	ks_pack_message(&writer->packer, "watermark", 1);
	ks_pack_text(&writer->packer, "ts");
	msgpack_pack_int64(&writer->packer, ts);
	writer->last_ts = ts;
}

static void pack_header(struct ks_writer *writer, const struct ks_header *header)
{
	struct stat status;
	bool is_file = !fstat(writer->output.fd, &status) && S_ISREG(status.st_mode);
	g_autofree struct ks_machine *machines = g_memdup2(header->machines,
							   header->n_machines * sizeof(*machines));
	struct ks_header copy = *header;

	copy.machines = machines;
	for (size_t m = 0; m < copy.n_machines; m++)
		machines[m].live &= !is_file;
	writer->is_unlinked = is_file && !status.st_nlink;
	writer->is_live = ks_header_is_live(&copy);
	/* A zstd frame has its own. */
	writer->has_checksum = is_file && !writer->zstd;
	ks_header_pack(&writer->packer, &copy, writer->has_checksum);
	/* A 1.0 reader refuses this message, so it reads no entry of a live stream. */
	if (writer->is_live)
		pack_watermark(writer, INT64_MIN);
}

struct ks_writer *ks_writer_open(int fd, const char *name, const struct ks_header *header,
				 unsigned int flags, struct ks_error *err)
{
	struct ks_writer *writer = g_new0(struct ks_writer, 1);
	struct ks_frame frame = KS_FRAME_START;

	ks_pipe_output_init(&writer->output, fd, name);
	writer->writes_rows = flags & KS_WRITE_ROWS;
	writer->last_ts = INT64_MIN;
	writer->buffer = g_string_new(NULL);
	ks_packer_init(&writer->packer, writer->buffer);
	if (flags & KS_WRITE_ZSTD) {
		writer->zstd = ZSTD_createCStream();
		writer->compressed.size = ZSTD_CStreamOutSize();
		writer->compressed.dst = g_malloc(writer->compressed.size);
		ZSTD_CCtx_setParameter(writer->zstd, ZSTD_c_compressionLevel, ZSTD_LEVEL);
		ZSTD_CCtx_setParameter(writer->zstd, ZSTD_c_checksumFlag, 1);
	}
	pack_header(writer, header);
	/* A header that readers would refuse must not be written. */
	if (ks_frame_scan(&frame, (uint8_t *)writer->buffer->str, writer->buffer->len, err) < 0)
		ks_error_prefix(err, "%s: the header is too large", name);
	else if (!flush_buffer(writer, err))
		return writer;
	ks_writer_free(writer);
	return NULL;
}

void ks_writer_free(struct ks_writer *writer)
{
	if (!writer)
		return;
	ZSTD_freeCStream(writer->zstd);
	g_free(writer->compressed.dst);
	g_string_free(writer->buffer, TRUE);
	ks_matrix_release(&writer->pending);
	ks_pipe_output_release(&writer->output);
	g_free(writer);
}

static int write_entries(struct ks_writer *writer, const struct ks_matrix *matrix,
			 struct ks_bytes payloads, struct ks_error *err)
{
	uint32_t index;

	if (!matrix->count)
		return 0;
	index = ks_matrix_find_disorder(matrix, writer->last_ts);
	if (index < matrix->count)
		return ks_fail(err,
			       "%s: entry %" PRIu64 " has ts %" PRId64
			       ", less than its predecessor's",
			       writer->output.name, writer->count + index + 1, matrix->ts[index]);
	if (matrix->count > KS_MAX_MATRIX)
		return ks_fail(err, "%s: a matrix of %u entries; the limit is %d",
			       writer->output.name, matrix->count, KS_MAX_MATRIX);
	writer->last_ts = matrix->ts[matrix->count - 1];
	writer->count += matrix->count;
	if (writer->writes_rows) {
		for (uint32_t i = 0; i < matrix->count; i++)
			ks_row_pack(&writer->packer, ks_matrix_get_entry(matrix, i));
		return flush_if_full(writer, err);
	}
	ks_columns_pack(&writer->packer, matrix);
	return flush_buffer(writer, err) ?: write_bytes(writer, payloads.data, payloads.size, err);
}

static struct ks_bytes get_payloads(const struct ks_matrix *matrix)
{
	return (struct ks_bytes){ matrix->data, ks_matrix_get_payload_size(matrix) };
}

static int write_pending(struct ks_writer *writer, struct ks_error *err)
{
	int result = write_entries(writer, &writer->pending, get_payloads(&writer->pending), err);

	writer->pending.count = 0;
	return result;
}

int ks_writer_start_matrix(struct ks_writer *writer, const struct ks_matrix *matrix,
			   struct ks_bytes payloads, struct ks_error *err)
{
	return write_pending(writer, err) ?: write_entries(writer, matrix, payloads, err);
}

int ks_writer_write_matrix(struct ks_writer *writer, const struct ks_matrix *matrix,
			   struct ks_error *err)
{
	return ks_writer_start_matrix(writer, matrix, get_payloads(matrix), err);
}

int ks_writer_write_entry(struct ks_writer *writer, const struct ks_entry *entry,
			  struct ks_error *err)
{
	if (entry->size > KS_MAX_PAYLOAD)
		return ks_fail(err, "%s: a payload of %u bytes; the limit is %d",
			       writer->output.name, entry->size, KS_MAX_PAYLOAD);
	ks_matrix_append(&writer->pending, entry);
	return ks_matrix_is_full(&writer->pending) ? write_pending(writer, err) : 0;
}

enum ks_demand ks_writer_accept_demand(struct ks_writer *writer)
{
	enum ks_demand demand = writer->output.is_pipe ? ks_pipe_query_demand(writer->output.fd) :
							 KS_DEMAND_ALL;

	if (demand) {
		ks_pack_message(&writer->packer, "reduced", 1);
		ks_pack_text(&writer->packer, "demand");
		msgpack_pack_unsigned_int(&writer->packer, demand);
	}
	return demand;
}

struct ks_pipe_output *ks_writer_get_output(struct ks_writer *writer)
{
	return &writer->output;
}

bool ks_writer_is_unlinked(const struct ks_writer *writer)
{
	return writer->is_unlinked;
}

bool ks_writer_is_plain(const struct ks_writer *writer)
{
	return !writer->zstd && !writer->writes_rows && !writer->has_checksum;
}

int ks_writer_write_message(struct ks_writer *writer, const msgpack_object *message,
			    struct ks_error *err)
{
	msgpack_pack_object(&writer->packer, *message);
	return flush_if_full(writer, err);
}

int ks_writer_write_attachment(struct ks_writer *writer, uint16_t machine, const char *name,
			       struct ks_bytes part, uint8_t skip, struct ks_error *err)
{
	for (size_t offset = 0; offset < part.size; offset += MAX_PART_SIZE) {
		ks_pack_message(&writer->packer, "attachment", 4);
		ks_pack_text(&writer->packer, "machine");
		msgpack_pack_uint16(&writer->packer, machine);
		ks_pack_text(&writer->packer, "name");
		ks_pack_text(&writer->packer, name);
		ks_pack_text(&writer->packer, "skip");
		msgpack_pack_uint8(&writer->packer, skip);
		ks_pack_text(&writer->packer, "data");
		msgpack_pack_bin_with_body(&writer->packer, part.data + offset,
					   MIN(part.size - offset, MAX_PART_SIZE));
		if (flush_if_full(writer, err))
			return -1;
	}
	return 0;
}

int ks_writer_flush(struct ks_writer *writer, struct ks_error *err)
{
	if (writer->is_unlinked)
		return 0;
	if (write_pending(writer, err) || flush_buffer(writer, err) ||
	    (writer->zstd && write_compressed(writer, nullptr, 0, ZSTD_e_flush, err)))
		return -1;
	return ks_pipe_output_flush(&writer->output, err);
}

int ks_writer_advance(struct ks_writer *writer, int64_t ts, struct ks_error *err)
{
	if (writer->is_live) {
		if (write_pending(writer, err))
			return -1;
		/* Even if it repeats the last time, it makes the next stage flush. */
		pack_watermark(writer, MAX(ts, writer->last_ts));
	}
	return ks_writer_flush(writer, err);
}

int ks_writer_finish(struct ks_writer *writer, struct ks_error *err)
{
	if (write_pending(writer, err) || (writer->has_checksum && flush_buffer(writer, err)))
		return -1;
	ks_pack_message(&writer->packer, "end", 1U + writer->has_checksum);
	if (writer->has_checksum) {
		ks_pack_text(&writer->packer, KS_CHECKSUM_KEY);
		msgpack_pack_uint32(&writer->packer, writer->checksum);
	}
	ks_pack_text(&writer->packer, "count");
	msgpack_pack_uint64(&writer->packer, writer->count);
	if (flush_buffer(writer, err) ||
	    (writer->zstd && write_compressed(writer, NULL, 0, ZSTD_e_end, err)))
		return -1;
	return ks_pipe_output_flush(&writer->output, err);
}
