#include "lines.h"
#include "encoder.h"

constexpr size_t READ_SIZE = 256 << 10;
#define UTF8_BOM "\xef\xbb\xbf"

enum ks_encoding ks_text_detect_encoding(struct ks_bytes prefix)
{
	const uint8_t *data = prefix.data;

	if (prefix.size < 4)
		return KS_ENCODING_NONE;
	if (has_prefix(prefix, "\xff\xfe") || (data[0] && !data[1] && data[2] && !data[3]))
		return KS_ENCODING_UTF16LE;
	if (has_prefix(prefix, "\xfe\xff") || (!data[0] && data[1] && !data[2] && data[3]))
		return KS_ENCODING_UTF16BE;
	return KS_ENCODING_NONE;
}

char ks_text_detect_terminator(struct ks_bytes prefix)
{
	const uint8_t *newline = memchr(prefix.data, '\n', prefix.size);

	/* The only newline of such a file may be its last byte. */
	if (newline && newline + 1 < prefix.data + prefix.size)
		return '\n';
	return prefix.size > 2 && memchr(prefix.data, '\r', prefix.size - 2) ? '\r' : '\n';
}

bool ks_text_is_html(struct ks_bytes line)
{
	skip_prefix(&line, UTF8_BOM);
	skip_blanks(&line);
	return has_prefix(line, "<!DOCTYPE html") || has_prefix(line, "<!doctype html") ||
	       has_prefix(line, "<html");
}

/* A zlib header with a window of 32 KiB is a multiple of 31. */
bool ks_text_is_deflated(struct ks_bytes text)
{
	return text.size >= 2 && text.data[0] == 0x78 && !(ks_load(text.data, 2, true) % 31);
}

int ks_text_lines_init(struct text_lines *lines, struct ks_source *source, struct ks_error *err)
{
	enum ks_encoding encoding = ks_text_detect_encoding(ks_source_get_bytes(source));

	if ((encoding && ks_source_push_decoder(source, encoding, err)) ||
	    ks_source_fill(source, MAX_TEXT_SIZE, 0, err) < 0)
		return -1;
	*lines = (struct text_lines){
		.source = source,
		.terminator = ks_text_detect_terminator(ks_source_get_bytes(source)),
		.is_preamble = true,
	};
	return 0;
}

static int read_raw_line(struct text_lines *lines, struct ks_bytes *line, struct ks_error *err)
{
	struct ks_source *source = lines->source;
	const uint8_t *end;
	size_t size = 0;
	int result = 1;

	lines->is_too_long = false;
	while (!(end = memchr(ks_source_get_data(source) + size, lines->terminator,
			      ks_source_get_size(source) - size))) {
		size = ks_source_get_size(source);
		if (size > MAX_TEXT_SIZE) {
			lines->is_too_long = true;
			ks_source_consume(source, size);
			size = 0;
		}
		result = ks_source_fill(source, size + 1, READ_SIZE, err);
		if (result <= 0)
			break;
	}
	if (result < 0 || (!result && !size && !lines->is_too_long))
		return result;
	if (end)
		size = (size_t)(end - ks_source_get_data(source));
	lines->number++;
	lines->is_terminated = end;
	lines->is_too_long |= size > MAX_TEXT_SIZE;
	*line = (struct ks_bytes){ ks_source_get_data(source), lines->is_too_long ? 0 : size };
	ks_source_consume(source, size + lines->is_terminated);
	/* adb shell doubles the carriage return. */
	while (remove_suffix(line, "\r") || remove_suffix(line, "\n"))
		;
	skip_prefix(line, UTF8_BOM);
	return 1;
}

/* Returns false for a line outside the blocks of text. Other blocks hold JSON. */
static bool filter_html_line(struct text_lines *lines, struct ks_bytes *line)
{
	struct ks_bytes content = trim_blanks(*line);

	if (lines->html_state == HTML_MARKUP) {
		if (has_prefix(content, "<script class=\"trace-data\""))
			lines->html_state = HTML_BLOCK_START;
		return false;
	}
	if (lines->html_state == HTML_BLOCK_START && (content.size || lines->is_too_long)) {
		bool is_json = has_prefix(content, "{") || has_prefix(content, "[");

		lines->html_state = is_json || lines->is_too_long ? HTML_MARKUP : HTML_BLOCK;
		if (lines->html_state == HTML_MARKUP)
			return false;
	}
	*line = trim_end(*line);
	if (remove_suffix(line, "</script>")) {
		lines->html_state = HTML_MARKUP;
		lines->is_terminated = true;
	}
	return true;
}

static int detect_wrapper(struct text_lines *lines, struct ks_bytes line, struct ks_error *err)
{
	struct ks_source *source = lines->source;

	/* A task's name is padded, so no event line starts so. */
	if (line.size)
		lines->is_quoted = has_prefix(line, ">");
	if (ks_text_is_html(line))
		lines->html_state = HTML_MARKUP;
	if (!has_suffix(line, "TRACE:"))
		return 0;
	if (ks_source_fill(source, 2, READ_SIZE, err) < 0)
		return -1;
	if (ks_text_is_deflated(ks_source_get_bytes(source)) &&
	    ks_source_push_decoder(source, KS_ENCODING_ZLIB, err))
		return -1;
	return 1;
}

int ks_text_read_line(struct text_lines *lines, struct ks_bytes *line, struct ks_error *err)
{
	int result;

	while ((result = read_raw_line(lines, line, err)) > 0) {
		if (lines->is_preamble && !lines->html_state) {
			result = detect_wrapper(lines, *line, err);
			if (result < 0)
				break;
			if (result)
				continue;
		}
		while (lines->is_quoted && skip_prefix(line, ">"))
			skip_prefix(line, " ");
		if (!lines->html_state || filter_html_line(lines, line))
			return 1;
	}
	return result;
}
