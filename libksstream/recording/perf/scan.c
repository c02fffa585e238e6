/* The first pass: splits files into records, decompresses, validates and indexes them. */
#include <inttypes.h>

#include "records.h"
#include "windows.h"

struct scanner {
	struct perf_data *perf;
	struct dat_file *file;
	uint64_t end; /* of the records in the file */
	struct window_reader windows;
	ZSTD_DCtx *zstd; /* all compressed records of a file are one frame */
	uint8_t *decompressed; /* WINDOW_SIZE bytes; a record may continue in the next input */
	size_t decompressed_size;
	uint64_t sample_end; /* of the latest uncompressed sample */
	uint64_t damage_offset; /* after SCAN_DAMAGED */
	bool is_truncated; /* likewise */
	uint64_t round_sample_count; /* perf->sample_count at the end of the latest round */
	int64_t previous_ts;
	bool has_disorder; /* between any two consecutive samples */
	struct ks_error *err;
};

static enum scan_result decompress_record(struct scanner *scanner, uint32_t type,
					  struct ks_bytes record);

static enum scan_result fail_sample(enum sample_status status, struct ks_error *err)
{
	if (status == SAMPLE_LACKS_FIELDS) {
		(void)ks_fail_as(err, KS_ERROR_NO_TRACEPOINTS,
				 "a tracepoint's sample lacks its time, CPU or raw data");
		return SCAN_FAILED;
	}
	ks_error_set(err, "damaged: %s",
		     status == SAMPLE_UNKNOWN_ID ? "no event has the sample's id" :
		     status == SAMPLE_BAD_SIZE ? "the sample's fields do not match its size" :
						 "the sample's time, CPU or event type is invalid");
	return SCAN_DAMAGED;
}

/* file is NULL if the record was decompressed. */
ALWAYS_INLINE enum scan_result scan_sample(struct scanner *scanner, struct ks_bytes record,
					   const struct dat_file *file, uint64_t offset,
					   bool big_endian)
{
	struct perf_data *perf = scanner->perf;
	struct sample sample;
	enum sample_status status = parse_sample(&perf->attrs, record, &sample, big_endian);
	int32_t tid, pid;

	if (G_UNLIKELY(status == SAMPLE_OTHER_EVENT)) {
		get_machine(&perf->trace)->skipped++;
		return SCAN_OK;
	}
	if (G_UNLIKELY(status != SAMPLE_TRACEPOINT))
		return fail_sample(status, scanner->err);
	/* The thread id of an exiting task is -1 or 0, like that of one outside the namespace. */
	tid = (int32_t)ks_load(record.data + sample.attr->tid_offset + 4, 4, big_endian);
	pid = (int32_t)ks_load(sample.payload.data + KS_COMMON_PID_AT, 4, big_endian);
	if (G_UNLIKELY(tid != pid) && tid > 0 && sample.attr->tid_offset)
		ks_perf_tasks_map_pid(&perf->tasks, tid, pid);
	perf->sample_count++;
	scanner->has_disorder |= sample.ts < scanner->previous_ts;
	scanner->previous_ts = sample.ts;
	scanner->sample_end = file ? offset + record.size : 0;
	if (G_UNLIKELY(!file ||
		       !try_extend_extent(perf->index, &sample, offset, (uint32_t)record.size))) {
		struct sample copy = sample;

		if (ks_perf_index_add_sample(perf->index, &copy, record, file, offset,
					     scanner->err))
			return SCAN_FAILED;
	}
	return SCAN_OK;
}

/* Adds the size of the data that follow the record, outside its own size, to *size. */
static enum scan_result scan_trailing_data(struct scanner *scanner, uint32_t type,
					   struct ks_bytes record, uint64_t offset, uint64_t *size)
{
	constexpr uint32_t MAX_TRACING_DATA_RECORD_SIZE = 16;
	struct perf_data *perf = scanner->perf;
	unsigned int width = type == RECORD_TRACING_DATA ? 4 : 8;
	uint64_t data_size = ks_load(record.data + RECORD_HEADER_SIZE, width,
				     perf->attrs.big_endian);
	/* simpleperf puts the tracing data inside the record. */
	bool is_inside = type == RECORD_TRACING_DATA && record.size > MAX_TRACING_DATA_RECORD_SIZE;
	uint64_t start = offset + (is_inside ? RECORD_HEADER_SIZE + width : record.size);
	SCOPED_CURSOR cursor = ks_cursor_open_file(scanner->file, start, start + data_size,
						   "tracing data", scanner->err);

	if (record.size < RECORD_HEADER_SIZE + width || data_size > scanner->end - start ||
	    (type == RECORD_TRACING_DATA && scanner->file != &perf->trace.file)) {
		ks_error_set(scanner->err,
			     "the file is truncated or damaged: %" PRIu64
			     " bytes should follow, but the records end at byte %" PRIu64,
			     data_size, scanner->end);
		return type == RECORD_TRACING_DATA && !perf->has_tracing_data ? SCAN_FAILED :
										SCAN_DAMAGED;
	}
	*size += is_inside ? 0 : data_size;
	if (type == RECORD_AUXTRACE) {
		get_machine(&perf->trace)->skipped++;
		return SCAN_OK;
	}
	return ks_perf_read_feature(perf, FEATURE_TRACING_DATA, &cursor) ? SCAN_FAILED : SCAN_OK;
}

static enum scan_result scan_other_record(struct scanner *scanner, uint32_t type,
					  struct ks_bytes record, const struct dat_file *file,
					  uint64_t offset, uint64_t *size)
{
	bool is_compressed = type == RECORD_COMPRESSED || type == RECORD_COMPRESSED2;

	if (type == RECORD_FINISHED_ROUND)
		scanner->round_sample_count = scanner->perf->sample_count;
	if (!is_compressed && type != RECORD_TRACING_DATA && type != RECORD_AUXTRACE)
		return ks_perf_apply_record(scanner->perf, type, record, scanner->err);
	if (!file) {
		ks_error_set(scanner->err, "damaged: it decompresses to a record of type %u", type);
		return SCAN_DAMAGED;
	}
	scanner->perf->index->current = nullptr;
	return is_compressed ? decompress_record(scanner, type, record) :
			       scan_trailing_data(scanner, type, record, offset, size);
}

/*
 * Scans the whole records in bytes, which start at offset in file, and sets *position to the
 * end of the last good one. That exceeds bytes.size if the record has trailing data.
 */
ALWAYS_INLINE enum scan_result scan_bytes_as(struct scanner *scanner, struct ks_bytes bytes,
					     const struct dat_file *file, uint64_t offset,
					     uint64_t *position, bool big_endian)
{
	enum scan_result result = SCAN_OK;
	uint64_t start = 0;

	while (start + RECORD_HEADER_SIZE <= bytes.size) {
		struct ks_bytes record = { bytes.data + start,
					   ks_load(bytes.data + start + 6, 2, big_endian) };
		uint32_t type = (uint32_t)ks_load(record.data, 4, big_endian);
		uint64_t size = record.size;

		if (G_UNLIKELY(size < RECORD_HEADER_SIZE)) {
			ks_error_set(scanner->err, "damaged: its size is %zu", record.size);
			result = SCAN_DAMAGED;
		} else if (G_UNLIKELY(size > bytes.size - start)) {
			break;
		} else if (G_LIKELY(type == PERF_RECORD_SAMPLE)) {
			result = scan_sample(scanner, record, file, offset + start, big_endian);
		} else {
			uint64_t total_size = size;

			result = scan_other_record(scanner, type, record, file, offset + start,
						   &total_size);
			size = total_size;
		}
		if (G_UNLIKELY(result))
			break;
		start += size;
	}
	*position = start;
	return result;
}

static enum scan_result scan_bytes(struct scanner *scanner, struct ks_bytes bytes,
				   const struct dat_file *file, uint64_t offset, uint64_t *position)
{
	if (scanner->perf->attrs.big_endian)
		return scan_bytes_as(scanner, bytes, file, offset, position, true);
	return scan_bytes_as(scanner, bytes, file, offset, position, false);
}

static enum scan_result decompress_record(struct scanner *scanner, uint32_t type,
					  struct ks_bytes record)
{
	ZSTD_inBuffer input = { record.data, record.size, RECORD_HEADER_SIZE };
	ZSTD_outBuffer output;

	if (type == RECORD_COMPRESSED2) {
		uint64_t size = ks_load(record.data + input.pos, 8,
					scanner->perf->attrs.big_endian);

		input.pos += sizeof(size);
		if (input.pos > input.size || size > input.size - input.pos) {
			ks_error_set(scanner->err,
				     "damaged: it cannot hold %" PRIu64 " compressed bytes", size);
			return SCAN_DAMAGED;
		}
		input.size = input.pos + size;
	}
	if (!scanner->zstd) {
		scanner->zstd = ZSTD_createDCtx();
		scanner->decompressed = g_malloc0(WINDOW_SIZE + KS_MATRIX_SLACK);
	}
	do {
		enum scan_result result;
		uint64_t position;
		size_t status;

		output = (ZSTD_outBuffer){ scanner->decompressed, WINDOW_SIZE,
					   scanner->decompressed_size };
		status = ZSTD_decompressStream(scanner->zstd, &output, &input);
		if (ZSTD_isError(status)) {
			ks_error_set(scanner->err, "damaged: %s", ZSTD_getErrorName(status));
			return SCAN_DAMAGED;
		}
		result = scan_bytes(scanner, (struct ks_bytes){ output.dst, output.pos }, nullptr,
				    0, &position);
		if (result)
			return result;
		scanner->decompressed_size = output.pos - position;
		memmove(scanner->decompressed, scanner->decompressed + position,
			scanner->decompressed_size);
	} while (input.pos < input.size || output.pos == output.size);
	return SCAN_OK;
}

/*
 * A pipe has no end marker, but perf ends each pass over the CPUs' buffers with a round marker.
 * perf inject removes those, and sorts the samples.
 */
static bool ends_within_round(const struct scanner *scanner)
{
	const struct perf_data *perf = scanner->perf;

	return perf->is_pipe && perf->sample_count > scanner->round_sample_count &&
	       (perf->index->round_count || scanner->has_disorder);
}

/* Scans from offset to the end, or to the first failure. */
static enum scan_result scan_range(struct scanner *scanner, uint64_t offset)
{
	for (uint64_t position = 1; offset < scanner->end && position; offset += position) {
		enum scan_result result;
		struct ks_bytes bytes;

		if (ks_perf_windows_read(&scanner->windows, offset, &bytes, scanner->err))
			return SCAN_FAILED;
		result = scan_bytes(scanner, bytes, scanner->file, offset, &position);
		if (result) {
			scanner->damage_offset = offset + position;
			ks_error_prefix(scanner->err, "the record at byte %" PRIu64,
					offset + position);
			return result;
		}
	}
	scanner->damage_offset = offset;
	scanner->is_truncated = true;
	if (offset < scanner->end)
		ks_error_set(scanner->err,
			     "the file is truncated or damaged: the record at byte %" PRIu64
			     " does not end by byte %" PRIu64,
			     offset, scanner->end);
	else if (scanner->decompressed_size || ends_within_round(scanner))
		ks_error_set(scanner->err, "the file is truncated at byte %" PRIu64 ", within a %s",
			     offset,
			     scanner->decompressed_size ? "compressed record" :
							  "pass over the CPUs' buffers");
	else
		return SCAN_OK;
	return SCAN_DAMAGED;
}

/* Advances *offset to the next valid sample of a tracepoint, or to the end. */
static int find_sample(struct scanner *scanner, uint64_t *offset)
{
	struct attr_table *attrs = &scanner->perf->attrs;

	while (*offset < scanner->end) {
		struct ks_bytes bytes;
		size_t start_count;

		if (ks_perf_windows_read(&scanner->windows, *offset, &bytes, scanner->err))
			return -1;
		start_count = *offset + bytes.size < scanner->end ? bytes.size - MAX_EXTENT_SIZE :
								    bytes.size;
		for (size_t start = 0; start < start_count; start++, ++*offset) {
			struct ks_bytes record = { bytes.data + start,
						   ks_load(bytes.data + start + 6, 2,
							   attrs->big_endian) };
			struct sample sample;

			if (ks_load(record.data, 4, attrs->big_endian) == PERF_RECORD_SAMPLE &&
			    record.size >= RECORD_HEADER_SIZE &&
			    record.size <= bytes.size - start &&
			    parse_sample(attrs, record, &sample, attrs->big_endian) ==
				    SAMPLE_TRACEPOINT)
				return 0;
		}
	}
	return 0;
}

/* Marks the damage on all CPUs, and sets *offset to where the scan can resume. */
static int skip_damage(struct scanner *scanner, uint64_t *offset)
{
	struct perf_data *perf = scanner->perf;

	/* The damage may begin in the preceding payload, where it cannot be detected. */
	if (!scanner->is_truncated && scanner->sample_end &&
	    scanner->sample_end == scanner->damage_offset) {
		ks_perf_index_drop_sample(perf->index);
		perf->sample_count--;
	}
	scanner->is_truncated = false;
	ks_perf_index_add_damage(perf->index);
	/* A zstd frame cannot be decoded from its middle. */
	*offset = perf->is_compressed || scanner->zstd ?
			  scanner->end :
			  MIN(scanner->damage_offset + 1, scanner->end);
	if (find_sample(scanner, offset))
		return -1;
	perf->damaged_size += *offset - scanner->damage_offset;
	return 0;
}

/* name is that of a file in a directory, or NULL. */
static int scan_file(struct perf_data *perf, struct dat_file *file, uint64_t offset, uint64_t end,
		     const char *name, struct ks_error *err)
{
	struct scanner scanner = { .perf = perf, .file = file, .end = end, .err = err };
	enum scan_result result;

	ks_perf_windows_init(&scanner.windows, file, offset, end);
	perf->index->current = nullptr;
	while ((result = scan_range(&scanner, offset))) {
		if (name)
			ks_error_prefix(err, "%s", name);
		if (result == SCAN_FAILED || ks_recording_salvage(&perf->trace.base, err) ||
		    skip_damage(&scanner, &offset))
			break;
		result = SCAN_OK;
		if (offset == end)
			break;
	}
	ks_perf_windows_release(&scanner.windows);
	g_free(scanner.decompressed);
	ZSTD_freeDCtx(scanner.zstd);
	return result ? -1 : 0;
}

int ks_perf_scan_records(struct perf_data *perf, struct ks_error *err)
{
	if (scan_file(perf, &perf->trace.file, perf->data_offset, perf->data_end, nullptr, err))
		return -1;
	for (size_t i = 0; i < perf->n_parts; i++) {
		g_autofree char *name = g_strdup_printf("data.%zu", i);

		if (scan_file(perf, &perf->parts[i], 0, perf->parts[i].size, name, err))
			return -1;
	}
	return ks_perf_apply_lost_totals(perf, err) ?:
		       ks_perf_index_finish(perf->index, get_machine(&perf->trace)->cpu_count, err);
}
