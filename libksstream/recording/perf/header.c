/* The file header, its attrs and its feature sections. */
#include <inttypes.h>

#include "perf.h"

constexpr uint64_t PIPE_HEADER_SIZE = 16;
constexpr uint64_t FILE_HEADER_SIZE = 104;
constexpr uint64_t SECTION_ENTRY_SIZE = 16; /* an offset and a size */
constexpr unsigned int FEATURE_COUNT = 256;
constexpr uint64_t MAX_ATTR_SIZE = 4096;

/* Reads an offset and a size from entry, and returns a cursor over that part of the file. */
static struct cursor open_section(struct cursor *entry, const char *label)
{
	uint64_t offset = ks_cursor_read_uint(entry, 8);
	uint64_t size = ks_cursor_read_uint(entry, 8);
	uint64_t file_size = entry->file->size;
	struct cursor section = ks_cursor_open_file(entry->file, offset, offset + size, label,
						    entry->err);

	section.failed = entry->failed;
	if (offset > file_size || size > file_size - offset)
		ks_cursor_fail(&section,
			       "the file is truncated or damaged: it ends at byte %" PRIu64
			       ", but %" PRIu64 " bytes should follow byte %" PRIu64,
			       file_size, size, offset);
	return section;
}

/* The saved task names that may follow are stale; COMM records have the recording's own. */
static void read_tracing_data(struct perf_data *perf, struct cursor *cursor)
{
	struct ks_bytes magic;

	cursor->label = "tracing data";
	magic = ks_cursor_read_bytes(cursor, strlen(TRACE_MAGIC));
	if (memcmp(magic.data, TRACE_MAGIC, magic.size) != 0)
		ks_cursor_fail(cursor, "damaged: it has no magic number");
	g_free(ks_cursor_read_string(cursor));
	ks_dat_read_machine_layout(&perf->trace, cursor);
	if (perf->trace.file.big_endian != perf->attrs.big_endian)
		ks_cursor_fail(cursor, "damaged: its byte order is not the file's");
	for (enum part part = PART_HEADERS; part < PART_TASKS && !cursor->failed; part++)
		(void)ks_dat_read_section(&perf->trace, part, cursor);
	perf->has_tracing_data = !cursor->failed;
}

static void read_text_feature(char **text, struct cursor *cursor)
{
	g_free(*text);
	*text = ks_cursor_read_text(cursor, 4);
}

int ks_perf_read_feature(struct perf_data *perf, uint64_t feature, struct cursor *cursor)
{
	uint64_t count;

	if (cursor->failed)
		return -1;
	switch (feature) {
	case FEATURE_TRACING_DATA:
		read_tracing_data(perf, cursor);
		break;
	case FEATURE_HOSTNAME:
		read_text_feature(&perf->hostname, cursor);
		break;
	case FEATURE_RELEASE:
		read_text_feature(&perf->release, cursor);
		break;
	case FEATURE_ARCHITECTURE:
		read_text_feature(&perf->architecture, cursor);
		break;
	case FEATURE_CPU_COUNT:
		count = ks_cursor_read_uint(cursor, 4);
		if (count > KS_MAX_CPUS)
			ks_cursor_fail(cursor, "%" PRIu64 " CPUs; the limit is %d", count,
				       KS_MAX_CPUS);
		else
			get_machine(&perf->trace)->cpu_count = (uint32_t)count;
		break;
	case FEATURE_DIRECTORY:
		/* Version 0, of perf record --kcore, keeps all records in one file. */
		perf->is_directory = ks_cursor_read_uint(cursor, 8);
		break;
	case FEATURE_COMPRESSED:
		perf->is_compressed = true;
		break;
	default:
		break;
	}
	return ks_cursor_get_status(cursor);
}

static int read_attrs(struct perf_data *perf, struct cursor *header)
{
	uint64_t slot_size = ks_cursor_read_uint(header, 8);
	SCOPED_CURSOR slots = open_section(header, "events");

	if (slot_size <= SECTION_ENTRY_SIZE || slot_size > MAX_ATTR_SIZE)
		ks_cursor_fail(&slots, "damaged: the size at byte 16 is %" PRIu64, slot_size);
	while (ks_cursor_get_remaining(&slots)) {
		uint64_t offset = slots.offset;
		struct ks_bytes attr = ks_cursor_read_bytes(&slots, slot_size - SECTION_ENTRY_SIZE);
		g_autofree uint8_t *copy = g_memdup2(attr.data, attr.size);
		SCOPED_CURSOR section = open_section(&slots, "event ids");
		struct ks_bytes ids = ks_cursor_read_bytes(&section,
							   ks_cursor_get_remaining(&section));

		if (section.failed ||
		    ks_perf_attrs_add(&perf->attrs, (struct ks_bytes){ copy, attr.size }, ids,
				      slots.err))
			return ks_fail_in(slots.err, "the event at byte %" PRIu64, offset);
	}
	return ks_cursor_get_status(&slots);
}

/*
 * The map is an array of longs, whose width matters in a big-endian file. As in perf, the
 * position of the host name's bit tells it.
 */
static void read_feature_map(struct cursor *header, uint64_t map[static FEATURE_COUNT / 64])
{
	bool has_32_bit_words = false;

	for (size_t i = 0; i < FEATURE_COUNT / 64; i++) {
		map[i] = ks_cursor_read_uint(header, 8);
		if (!i && header->file->big_endian)
			has_32_bit_words = !(*map >> FEATURE_HOSTNAME & 1) &&
					   *map >> (32 + FEATURE_HOSTNAME) & 1;
		if (has_32_bit_words)
			map[i] = map[i] << 32 | map[i] >> 32;
	}
}

/* Salvage skips any section but the tracing data, without which no payload can be decoded. */
static int read_features(struct perf_data *perf, struct cursor *header)
{
	struct dat_file *file = &perf->trace.file;
	SCOPED_CURSOR table = ks_cursor_open_file(file, perf->data_end, file->size, "feature table",
						  header->err);
	uint64_t map[FEATURE_COUNT / 64];

	read_feature_map(header, map);
	if (header->failed)
		return -1;
	for (unsigned int feature = 0; feature < FEATURE_COUNT; feature++) {
		if (map[feature / 64] >> feature % 64 & 1) {
			SCOPED_CURSOR section = open_section(&table, "section");

			perf->is_directory |= feature == FEATURE_DIRECTORY;
			perf->is_compressed |= feature == FEATURE_COMPRESSED;
			if (!ks_perf_read_feature(perf, feature, &section))
				continue;
			ks_error_prefix(header->err, "feature %u at byte %" PRIu64, feature,
					section.offset);
			if (table.failed || feature == FEATURE_TRACING_DATA ||
			    ks_recording_salvage(&perf->trace.base, header->err))
				return -1;
		}
	}
	return 0;
}

static int locate_data(struct perf_data *perf, struct cursor *header)
{
	SCOPED_CURSOR data = open_section(header, "records");

	if (data.failed)
		return ks_fail_in(header->err,
				  "the event formats, which follow the records, are missing");
	if (data.offset == data.end)
		return ks_fail_as(
			header->err, KS_ERROR_RECORDER_KILLED,
			"perf record was killed or is still running, so the file lacks its event formats");
	perf->data_offset = data.offset;
	perf->data_end = data.end;
	return 0;
}

int ks_perf_read_header(struct perf_data *perf, struct ks_error *err)
{
	struct dat_file *file = &perf->trace.file;
	SCOPED_CURSOR header = ks_cursor_open_file(file, 0, file->size, "header", err);
	struct ks_bytes magic = ks_cursor_read_bytes(&header, 8);
	uint64_t size;

	if (!header.failed && !memcmp(magic.data, "PERFFILE", magic.size))
		return ks_fail(err, "perf.data version 1, from before Linux 3.4, is not supported");
	get_machine(&perf->trace)->big_endian = file->big_endian = perf->attrs.big_endian =
		*magic.data == '2';
	size = ks_cursor_read_uint(&header, 8);
	if (size != PIPE_HEADER_SIZE && size != FILE_HEADER_SIZE)
		ks_cursor_fail(&header, "damaged: the size at byte 8 is %" PRIu64, size);
	if (header.failed)
		return -1;
	if (size == PIPE_HEADER_SIZE) {
		perf->is_pipe = true;
		perf->data_offset = size;
		perf->data_end = file->size;
		return 0;
	}
	if (read_attrs(perf, &header) || locate_data(perf, &header))
		return -1;
	ks_cursor_skip(&header, SECTION_ENTRY_SIZE);
	if (read_features(perf, &header))
		return -1;
	return perf->is_directory ? ks_perf_open_parts(perf, err) : 0;
}
