/* The lines of ftrace text, without their wrapping: encoding, atrace -z, HTML, mail quotes. */
#ifndef KS_TEXT_LINES_H
#define KS_TEXT_LINES_H

#include "scan.h"
#include "stream/source.h"

enum html_state {
	HTML_NONE, /* the input is plain text */
	HTML_MARKUP,
	HTML_BLOCK_START, /* in a script of class trace-data, before its content */
	HTML_BLOCK,
};

struct text_lines {
	struct ks_source *source;
	char terminator;
	enum html_state html_state;
	bool is_quoted; /* lines start with "> " */
	bool is_preamble; /* wrappers are detected until the caller clears this */

	/* Of the last line. */
	uint64_t number; /* from 1 */
	bool is_terminated;
	bool is_too_long; /* then the line is empty */
};

/* KS_ENCODING_NONE for UTF-8, or any other superset of ASCII. */
enum ks_encoding ks_text_detect_encoding(struct ks_bytes prefix);

/* '\r' if prefix has that and no '\n'. */
char ks_text_detect_terminator(struct ks_bytes prefix);

bool ks_text_is_html(struct ks_bytes line);

/* Whether text, which follows the line "TRACE:", is the output of atrace -z. */
bool ks_text_is_deflated(struct ks_bytes text);

[[nodiscard]] int ks_text_lines_init(struct text_lines *lines, struct ks_source *source,
				     struct ks_error *err);

/* Returns 1 with a line, which has no terminator and lasts until the next call; 0; or -1. */
int ks_text_read_line(struct text_lines *lines, struct ks_bytes *line, struct ks_error *err);

#endif
