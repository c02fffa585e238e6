/* The text of the kernel, of trace-cmd report and of atrace. open() parses all of it. */
#include <zstd.h>

#include "lines.h"
#include "parser.h"
#include "stream/reader_state.h"

struct text_recording {
	struct ks_recording base;
	struct text_spool *spool;
	struct text_symbols symbols;
};

/* Returns prefix or, for UTF-16, its low bytes in copy. */
static struct ks_bytes narrow_prefix(struct ks_bytes prefix, uint8_t **copy)
{
	enum ks_encoding encoding = ks_text_detect_encoding(prefix);

	if (!encoding)
		return prefix;
	*copy = g_malloc(prefix.size / 2);
	for (size_t i = 0; i < prefix.size / 2; i++) {
		uint64_t unit = ks_load(prefix.data + 2 * i, 2, encoding == KS_ENCODING_UTF16BE);

		(*copy)[i] = unit < 0x80 ? (uint8_t)unit : ' ';
	}
	return (struct ks_bytes){ *copy, prefix.size / 2 };
}

static struct ks_bytes take_line(struct ks_bytes *text, char terminator)
{
	const uint8_t *end = memchr(text->data, terminator, text->size);
	struct ks_bytes line = take_bytes(text, end ? (size_t)(end - text->data) : text->size);

	skip_bytes(text, end != nullptr);
	remove_suffix(&line, "\r");
	return line;
}

static bool probe_text(struct ks_bytes prefix)
{
	g_autofree uint8_t *copy = nullptr;
	struct ks_bytes text = narrow_prefix(prefix, &copy);
	char terminator = ks_text_detect_terminator(text);
	struct text_columns columns;

	while (text.size) {
		struct ks_bytes line = take_line(&text, terminator);

		/* Binary data, JSON and SVG may quote such lines. */
		if (memchr(line.data, '\0', line.size) || has_prefix(line, "{") ||
		    has_prefix(line, "<?xml") || has_prefix(line, "<svg"))
			return false;
		if (ks_text_is_html(line))
			return contains_text(text, "Android System Trace") ||
			       contains_text(text, "class=\"trace-data\"");
		if (has_prefix(line, "# tracer: ") || ks_text_parse_columns(line, &columns) ||
		    (has_suffix(line, "TRACE:") && ks_text_is_deflated(text)) ||
		    (skip_prefix(&line, "cpus=") &&
		     take_decimal(&line, KS_MAX_CPUS, &(uint64_t){}) && !line.size))
			return true;
	}
	return false;
}

/* ks-dump's text has no header and no flags, and its times are not rounded. */
static bool is_dumped_text(struct ks_bytes prefix)
{
	struct text_columns columns;

	return ks_text_parse_columns(take_line(&prefix, '\n'), &columns) == LINE_EVENT &&
	       !columns.has_flags && columns.resolution <= 1;
}

static int open_text(struct ks_recording *recording, int,
		     const struct ks_recording_options *options, struct ks_header *header,
		     struct ks_error *err)
{
	struct text_recording *self = (struct text_recording *)recording;

	self->spool = ks_text_spool_new(recording);
	if (options->reference)
		return ks_fail(err, "libtracecmd cannot read text");
	header->machines[0].long_size = sizeof(uint64_t);
	header->machines[0].formats_complete = true;
	if (ks_text_parse(recording, &recording->reader->source, self->spool, &self->symbols,
			  header, err))
		return -1;
	return ks_text_spool_finish(self->spool, options, header, err);
}

static int read_attachments(struct ks_recording *recording, struct ks_error *err)
{
	struct text_recording *self = (struct text_recording *)recording;
	size_t size;
	g_autofree uint8_t *frame = ks_text_compress_symbols(&self->symbols, &size);

	if (!frame)
		return 0;
	if (ZSTD_isError(size))
		return ks_fail(err, "cannot compress the symbols: %s", ZSTD_getErrorName(size));
	return ks_recording_add_attachment(recording, "kallsyms", (struct ks_bytes){ frame, size },
					   0, err);
}

static int read_next(struct ks_recording *recording, struct ks_matrix **matrix,
		     struct ks_error *err)
{
	return ks_text_spool_read(((struct text_recording *)recording)->spool, matrix, err);
}

static void close_text(struct ks_recording *recording)
{
	struct text_recording *self = (struct text_recording *)recording;

	ks_text_spool_free(self->spool);
	ks_text_release_symbols(&self->symbols);
}

const struct ks_recording_format ks_text_format = {
	.name = KS_TEXT_FORMAT_NAME,
	.probe = probe_text,
	.is_export = is_dumped_text,
	.is_sequential = true,
	.state_size = sizeof(struct text_recording),
	.open = open_text,
	.read_attachments = read_attachments,
	.next = read_next,
	.close = close_text,
};
