/*
 * The columns that precede an event's text:
 *
 *	[BUFFER:] NAME-PID [(TGID)] [CPU] [FLAGS] TIME: TEXT
 *	[BUFFER:] NAME-PID CPUFLAGS TIME: TEXT		(trace-cmd report -l)
 */
#ifndef KS_TEXT_COLUMNS_H
#define KS_TEXT_COLUMNS_H

#include "scan.h"

struct text_columns {
	struct ks_bytes buffer; /* empty for the top buffer */
	struct ks_bytes name; /* with its padding */
	size_t name_width; /* to which the name is padded */
	int32_t pid;
	int32_t tgid; /* 0 if it is not stated */
	uint32_t cpu;
	bool has_flags;
	uint8_t flags, preempt_count; /* as in the payload's common fields */
	int64_t ts;
	int64_t resolution; /* in nanoseconds; 0 if ts is a plain count */
	struct ks_bytes text;
};

/* trace-cmd report -l truncates names to this width. */
constexpr size_t SHORT_NAME_WIDTH = 8;

enum text_line_kind { LINE_OTHER, LINE_EVENT, LINE_LATENCY_FORMAT };

/* columns is valid only if the result is LINE_EVENT, and borrows from line. */
enum text_line_kind ks_text_parse_columns(struct ks_bytes line, struct text_columns *columns);

/* Whether text holds a part of the columns, as the remainder of a damaged event line does. */
bool ks_text_has_column_fragment(struct ks_bytes text);

#endif
