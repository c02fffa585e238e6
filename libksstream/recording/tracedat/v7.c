/* File version 7: sections, which a chain of option sections points to. */
#include <inttypes.h>
#include <stdckdint.h>

#include "metadata.h"

enum {
	SECTION_HEADER_SIZE = 16,
	SECTION_OPTIONS = 0,
	SECTION_PAGES = 3,
	SECTION_FIRST_PART = 16,
	SECTION_MODULES = 25,
	SECTION_COMPRESSED = 1,
	OPTION_DONE = 0,
};

struct section {
	unsigned int id;
	bool compressed;
	uint64_t offset; /* of its header */
	uint64_t end; /* perhaps past the end of the file */
};

static int read_section_header(struct trace *trace, uint64_t offset, const char *label,
			       struct section *section, struct ks_error *err)
{
	SCOPED_CURSOR cursor = ks_cursor_open_file(&trace->file, offset, trace->file.size, label,
						   err);
	uint64_t size;

	section->offset = offset;
	section->id = (unsigned int)ks_cursor_read_uint(&cursor, 2);
	section->compressed = ks_cursor_read_uint(&cursor, 2) & SECTION_COMPRESSED;
	ks_cursor_skip(&cursor, 4);
	size = ks_cursor_read_uint(&cursor, 8);
	if (ckd_add(&section->end, cursor.offset, size))
		section->end = UINT64_MAX;
	/* trace-cmd sets the flag also where the file names no compression. */
	section->compressed &= trace->file.compression != COMPRESSION_NONE;
	return ks_cursor_get_status(&cursor);
}

static int find_section(struct trace *trace, uint64_t offset, unsigned int id, const char *label,
			struct section *section, struct ks_error *err)
{
	if (read_section_header(trace, offset, label, section, err))
		return -1;
	if (section->id != id)
		return ks_fail(err, "%s: damaged: the section at byte %" PRIu64 " has id %u", label,
			       offset, section->id);
	return 0;
}

static int find_chunk(struct trace *trace, const struct section *section, const char *label,
		      struct chunk *chunk, struct ks_error *err)
{
	if (ks_dat_find_chunk(&trace->file, section->offset + SECTION_HEADER_SIZE, section->end,
			      MAX_SECTION, chunk, err))
		return ks_fail_in(err, "%s", label);
	return 0;
}

static struct cursor open_section(struct trace *trace, const struct section *section,
				  const char *label, struct ks_error *err)
{
	struct chunk chunk;

	if (!section->compressed)
		return ks_cursor_open_file(&trace->file, section->offset + SECTION_HEADER_SIZE,
					   MIN(section->end, trace->file.size), label, err);
	if (find_chunk(trace, section, label, &chunk, err))
		return (struct cursor){ .file = &trace->file, .err = err, .failed = true };
	return ks_cursor_open_chunk(&trace->file, &chunk, label, err);
}

/* Sets *next to the offset of the next options section, or to 0. */
static int read_options(struct trace *trace, const struct section *section, uint64_t *next,
			struct ks_error *err)
{
	SCOPED_CURSOR cursor = open_section(trace, section, "options", err);

	trace->last_options = section->offset;
	for (;;) {
		unsigned int id = (unsigned int)ks_cursor_read_uint(&cursor, 2);
		struct ks_bytes payload = ks_cursor_read_bytes(&cursor,
							       ks_cursor_read_uint(&cursor, 4));

		if (id == OPTION_DONE && payload.size == sizeof(*next)) {
			*next = ks_load(payload.data, sizeof(*next), trace->file.big_endian);
			return 0;
		}
		if (id == OPTION_DONE)
			ks_cursor_fail(&cursor,
				       "damaged: the section at byte %" PRIu64
				       " has an invalid end",
				       section->offset);
		if (cursor.failed || ks_dat_read_option(trace, id, payload, err))
			break;
	}
	trace->bad_options = trace->bad_options ?: section->offset;
	return -1;
}

static int read_option_chain(struct trace *trace, uint64_t offset, struct ks_error *err)
{
	struct section section;

	while (offset) {
		if (find_section(trace, offset, SECTION_OPTIONS, "options", &section, err) ||
		    read_options(trace, &section, &offset, err))
			return -1;
		if (offset && offset <= section.offset)
			return ks_fail(err,
				       "options: damaged: the section at byte %" PRIu64
				       " links backwards",
				       section.offset);
	}
	return 0;
}

static int read_part(struct trace *trace, enum part part, struct ks_error *err)
{
	const char *label = ks_dat_section_names[part];
	struct section section;
	struct cursor cursor;
	int result;

	if (!trace->sections[part])
		return part == PART_HEADERS ? ks_fail(err, "the file has no page header") : 0;
	if (find_section(trace, trace->sections[part], SECTION_FIRST_PART + part, label, &section,
			 err))
		return -1;
	if (section.compressed && (part == PART_KALLSYMS || part == PART_PRINTK)) {
		struct chunk chunk;

		if (find_chunk(trace, &section, label, &chunk, err))
			return -1;
		trace->blobs[part - PART_KALLSYMS].chunk = chunk;
		return 0;
	}
	cursor = open_section(trace, &section, label, err);
	result = ks_dat_read_section(trace, part, &cursor);
	ks_cursor_release(&cursor);
	return result;
}

static bool is_listed(const struct trace *trace, const struct section *section)
{
	for (size_t b = 0; b < trace->n_buffers; b++)
		if (trace->buffers[b].offset == section->offset)
			return true;
	return false;
}

/* Pages that no option points to: the recorder was stopped, or the options are lost. */
static int recover_unlisted_pages(struct trace *trace, const struct section *section,
				  size_t buffer_index, struct ks_error *err)
{
	uint64_t start = section->offset + SECTION_HEADER_SIZE;
	uint64_t end = section->end;
	struct section next;

	/* The size is written last. If it is 0 and no section follows, pages do. */
	if (end == start && !read_section_header(trace, end, "", &next, err) &&
	    next.end == end + SECTION_HEADER_SIZE)
		end = UINT64_MAX;
	ks_error_set(err,
		     "the file is incomplete: no CPU table describes the pages at byte %" PRIu64,
		     section->offset);
	if (ks_recording_salvage(&trace->base, err))
		return -1;
	ks_dat_rebuild_buffer(trace, buffer_index, start, MIN(end, trace->file.size),
			      section->compressed);
	return 0;
}

/* Calls visit for each section, with the number of page sections before it. */
static int visit_sections(struct trace *trace, uint64_t offset,
			  int (*visit)(struct trace *, const struct section *, size_t,
				       struct ks_error *),
			  struct ks_error *err)
{
	struct section section;
	size_t buffer_count = 0;

	for (; offset < trace->file.size; offset = section.end) {
		if (read_section_header(trace, offset, "last section", &section, err))
			return -1;
		/* Zeros: padding after the last section. */
		if (section.id == SECTION_OPTIONS && section.end == offset + SECTION_HEADER_SIZE)
			return 0;
		if (visit(trace, &section, buffer_count, err))
			return -1;
		buffer_count += section.id == SECTION_PAGES;
	}
	if (offset > trace->file.size)
		return ks_fail(err, "the file is truncated at byte %" PRIu64 ", inside a section",
			       trace->file.size);
	return 0;
}

/* Salvage: reads the sections and options that a broken chain does not reach. */
static int visit_metadata(struct trace *trace, const struct section *section, size_t buffer_index,
			  struct ks_error *err)
{
	unsigned int part = section->id - SECTION_FIRST_PART;
	uint64_t next;

	if (part < PART_COUNT && !trace->sections[part])
		trace->sections[part] = section->offset;
	if (section->id == SECTION_OPTIONS && section->offset > trace->last_options &&
	    read_options(trace, section, &next, err))
		ks_recording_salvage(&trace->base, err);
	/* Clock corrections come before the first pages, unless all options come last. */
	if (section->id == SECTION_PAGES && !buffer_index && trace->bad_options)
		trace->has_lost_options |= trace->bad_options < section->offset;
	return 0;
}

static int visit_data(struct trace *trace, const struct section *section, size_t buffer_index,
		      struct ks_error *err)
{
	if (section->id == SECTION_PAGES && !is_listed(trace, section))
		return recover_unlisted_pages(trace, section, buffer_index, err);
	if (section->id != SECTION_MODULES || trace->modules ||
	    !g_hash_table_size(trace->last_boots))
		return 0;
	SCOPED_CURSOR cursor = open_section(trace, section, "modules", err);

	trace->modules = ks_cursor_read_remainder(&cursor);
	return cursor.failed ? ks_recording_salvage(&trace->base, err) : 0;
}

static int read_compression(struct trace *trace, struct cursor *cursor)
{
	g_autofree char *name = ks_cursor_read_string(cursor);

	g_free(ks_cursor_read_string(cursor));
	if (!strcmp(name, "zstd"))
		trace->file.compression = COMPRESSION_ZSTD;
	else if (!strcmp(name, "zlib"))
		trace->file.compression = COMPRESSION_ZLIB;
	else if (strcmp(name, "none") != 0)
		ks_cursor_fail(cursor, "compression '%.20s' is not zstd, zlib or none", name);
	return ks_cursor_get_status(cursor);
}

static int read_buffers(struct trace *trace, uint64_t first_section, struct ks_error *err)
{
	for (size_t b = 0; b < trace->n_buffers; b++) {
		struct trace_buffer *buffer = &trace->buffers[b];
		struct section section;

		buffer->is_chunked = trace->file.compression;
		if (!find_section(trace, buffer->offset, SECTION_PAGES, "pages", &section, err))
			buffer->is_chunked = section.compressed;
		else if (ks_recording_salvage(&trace->base, err))
			return -1;
	}
	if (visit_sections(trace, first_section, visit_data, err) &&
	    ks_recording_salvage(&trace->base, err))
		return -1;
	if (!trace->n_buffers && !trace->is_latency)
		return ks_fail(err, "the file is incomplete: it has no buffer by byte %" PRIu64,
			       trace->file.size);
	/* Statistics for more buffers than were found: those were truncated. */
	while (trace->base.salvage && trace->base.notes->len && trace->n_buffers < trace->n_stats)
		ks_dat_rebuild_buffer(trace, trace->n_buffers, trace->file.size, trace->file.size,
				      false);
	return 0;
}

int ks_dat_read_v7(struct trace *trace, struct cursor *cursor)
{
	struct ks_error *err = cursor->err;
	uint64_t options;

	read_compression(trace, cursor);
	options = ks_cursor_read_uint(cursor, 8);
	if (cursor->failed ||
	    (read_option_chain(trace, options, err) && ks_recording_salvage(&trace->base, err)))
		return -1;
	/* read_buffers() reports any error that stops this pass. */
	if (trace->base.salvage)
		visit_sections(trace, cursor->offset, visit_metadata, err);
	trace->has_lost_options |= !trace->last_options || trace->bad_options == options;
	for (enum part part = PART_HEADERS; part < PART_COUNT; part++)
		if (read_part(trace, part, err) &&
		    (part <= PART_FORMATS || ks_recording_salvage(&trace->base, err)))
			return -1;
	return read_buffers(trace, cursor->offset, err);
}
