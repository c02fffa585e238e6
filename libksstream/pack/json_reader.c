#include <errno.h>
#include <inttypes.h>
#include <unistd.h>

#include <json.h>

#include "json_reader.h"
#include "json_scanner.h"

constexpr size_t READ_SIZE = 64 << 10;
constexpr int MAX_OBJECT_SIZE = 4 << 20;

struct ks_json_reader ks_json_reader_init(int fd, struct ks_json_arena *arena)
{
	struct ks_json_reader reader = { .fd = fd,
					 .arena = arena,
					 .line_number = 1,
					 .buffer = g_string_new(NULL),
					 .tokener = json_tokener_new() };

	json_tokener_set_flags(reader.tokener,
			       JSON_TOKENER_STRICT | JSON_TOKENER_ALLOW_TRAILING_CHARS);
	return reader;
}

void ks_json_reader_release(struct ks_json_reader *reader)
{
	json_tokener_free(reader->tokener);
	g_string_free(reader->buffer, TRUE);
}

/* Reads until min_size bytes follow end, or the input ends. What precedes start is dropped. */
static int fill_buffer(struct ks_json_reader *reader, size_t min_size, struct ks_error *err)
{
	GString *buffer = reader->buffer;

	while (!reader->is_at_eof && buffer->len - reader->end < min_size) {
		size_t kept_size = g_string_erase(buffer, 0, (gssize)reader->start)->len;
		ssize_t read_size =
			read(reader->fd,
			     g_string_set_size(buffer, kept_size + READ_SIZE)->str + kept_size,
			     READ_SIZE);

		if (read_size < 0 && errno != EINTR)
			return ks_fail(err, "cannot read: %s", g_strerror(errno));
		g_string_truncate(buffer, kept_size + (size_t)MAX(read_size, 0));
		reader->end -= reader->start;
		reader->start = 0;
		reader->is_at_eof = !read_size;
	}
	return 0;
}

static void consume_text(struct ks_json_reader *reader)
{
	const char *cursor = reader->buffer->str + reader->start;
	const char *end = reader->buffer->str + reader->end;

	for (; (cursor = memchr(cursor, '\n', (size_t)(end - cursor))); cursor++)
		reader->line_number++;
	reader->start = reader->end;
}

static int report_invalid_text(const char *text, struct ks_error *err)
{
	if (g_str_has_prefix(text, "\xff\xfe") || g_str_has_prefix(text, "\xfe\xff"))
		return ks_fail_as(err, KS_ERROR_UTF16_INPUT, "the text is UTF-16");
	if (g_str_has_prefix(text, "\x17\x08\x44"))
		return ks_fail_as(err, KS_ERROR_RECORDING_INPUT, "this is a trace.dat file");
	if (!g_ascii_isprint(*text) && !g_utf8_validate(text, -1, NULL))
		return ks_fail_as(err, KS_ERROR_BINARY_INPUT, "this is not text");
	return ks_fail(err, "expected a JSON object, found '%.*s'",
		       (int)MIN(strcspn(text, "\r\n"), 30), text);
}

static int parse_bracket(struct ks_json_reader *reader, char bracket, struct ks_error *err)
{
	if (bracket == ']' && !reader->array_depth)
		return ks_fail(err, "']' closes no array; the start of the input may be missing");
	if (!reader->array_depth)
		reader->array_line = reader->line_number;
	if (bracket == '[')
		reader->array_depth++;
	else
		reader->array_depth--;
	reader->has_value = true;
	return 0;
}

/* JSON Lines have no end marker, so these are the only signs of a failed producer. */
static int check_end(const struct ks_json_reader *reader, struct ks_error *err)
{
	if (reader->array_depth)
		return ks_fail(err,
			       "truncated input: the array opened on line %" PRIu64 " has no ']'",
			       reader->array_line);
	if (!reader->has_value)
		return ks_fail(
			err,
			"no JSON object: the input is empty, or the program that writes it failed; write [] for a trace without entries");
	return 0;
}

/*
 * Moves to the next "{", past white space, byte order marks, # comments and
 * the punctuation of an enclosing array. Returns 0 at the end.
 */
static int find_object(struct ks_json_reader *reader, struct ks_error *err)
{
	static const char bom[] = "\xef\xbb\xbf";
	bool in_comment = false;

	for (;; reader->end++) {
		const char *cursor;

		consume_text(reader);
		if (fill_buffer(reader, sizeof(bom) - 1, err))
			return -1;
		if (reader->end == reader->buffer->len)
			return check_end(reader, err);
		cursor = reader->buffer->str + reader->end;
		if (in_comment || *cursor == '#') {
			in_comment = *cursor != '\n' && *cursor != '\r';
		} else if (*cursor == '{') {
			reader->has_value = true;
			return 1;
		} else if (*cursor == '[' || *cursor == ']') {
			if (parse_bracket(reader, *cursor, err))
				return -1;
		} else if (!strncmp(cursor, bom, sizeof(bom) - 1)) {
			reader->end += sizeof(bom) - 2;
		} else if (!g_ascii_isspace(*cursor) && *cursor != ',') {
			return report_invalid_text(cursor, err);
		}
	}
}

/* json-c silently clamps an integer that exceeds 64 bits. */
static int check_integers(const struct ks_json_reader *reader, struct ks_error *err)
{
	const char *cursor = reader->buffer->str + reader->start;
	const char *end = reader->buffer->str + reader->end;

	for (; cursor < end; cursor++) {
		/* The limits as jq rounds them, which are accepted. */
		const char *limit = *cursor == '-' ? "-9223372036854776000" :
						     "18446744073709552000";
		size_t length = 1;

		if (*cursor == '"') {
			for (cursor++; cursor < end && *cursor != '"'; cursor++)
				cursor += *cursor == '\\';
		} else if (*cursor == '-' || g_ascii_isdigit(*cursor)) {
			while (g_ascii_isdigit(cursor[length]))
				length++;
			if (length >= strlen(limit) && cursor[-1] != '.' &&
			    !strchr(".eE", cursor[length]) &&
			    (length > strlen(limit) || memcmp(cursor, limit, length) > 0))
				return ks_fail(err,
					       "%.*s does not fit in 64 bits; write it as a string",
					       (int)MIN(length, 40), cursor);
			cursor += length - 1;
		}
	}
	return 0;
}

static int parse_object(struct ks_json_reader *reader, struct ks_error *err)
{
	enum json_tokener_error status = json_tokener_continue;

	json_tokener_reset(reader->tokener);
	while (status == json_tokener_continue) {
		struct json_object *object;
		size_t size;

		if (fill_buffer(reader, 1, err))
			return -1;
		size = reader->buffer->len - reader->end;
		if (!size)
			return ks_fail(err, "the input ends inside this JSON object");
		object = json_tokener_parse_ex(reader->tokener, reader->buffer->str + reader->end,
					       (int)size);
		reader->object = ks_json_import(reader->arena, object);
		json_object_put(object);
		status = json_tokener_get_error(reader->tokener);
		reader->end += json_tokener_get_parse_end(reader->tokener);
		if (reader->end - reader->start > MAX_OBJECT_SIZE)
			return ks_fail(err, "the object exceeds the limit of %d bytes",
				       MAX_OBJECT_SIZE);
	}
	if (status != json_tokener_success)
		return ks_fail(err, "invalid JSON after %zu bytes: %s", reader->end - reader->start,
			       json_tokener_error_desc(status));
	return check_integers(reader, err);
}

int ks_json_reader_next(struct ks_json_reader *reader, struct ks_error *err)
{
	int status = find_object(reader, err);
	const char *end;

	if (status <= 0)
		return status;
	ks_json_arena_clear(reader->arena);
	end = ks_json_scan_object(reader->arena, reader->buffer->str + reader->end,
				  &reader->object);
	if (!end)
		return parse_object(reader, err) ? -1 : 1;
	reader->end = (size_t)(end - reader->buffer->str);
	return 1;
}
