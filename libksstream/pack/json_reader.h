/* Reads a sequence of JSON objects, which may span lines or be the elements of an array. */
#ifndef KS_JSON_READER_H
#define KS_JSON_READER_H

#include <ksstream/bytes.h>
#include <ksstream/error.h>

#include "json_tree.h"

struct ks_json_reader {
	struct ks_json *object; /* the last one read; it lasts until the next */
	uint64_t line_number; /* where that object, or the invalid text, starts */

	/* Private. */
	int fd;
	struct ks_json_arena *arena;
	bool is_at_eof;
	GString *buffer;
	size_t start, end; /* of the last object in buffer */
	bool has_value; /* an object or an array has started */
	uint64_t array_depth;
	uint64_t array_line; /* of the outermost open array */
	struct json_tokener *tokener;
};

/* fd and arena stay the caller's. Each read clears arena. */
struct ks_json_reader ks_json_reader_init(int fd, struct ks_json_arena *arena);
void ks_json_reader_release(struct ks_json_reader *reader);

/* 1 with an object, 0 at the end, or -1. An unclosed array, or empty input, is an error. */
[[nodiscard]] int ks_json_reader_next(struct ks_json_reader *reader, struct ks_error *err);

#endif
