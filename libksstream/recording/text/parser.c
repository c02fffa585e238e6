/*
 * An event whose fields match a known form ends with its line. Any other is pending until the next
 * event, since a marker, a stack or a task's name can continue on further lines. Before the first
 * event, unknown lines are skipped: a title, a prompt, or the recorder's messages.
 */
#include <inttypes.h>

#include "encoder.h"
#include "lines.h"
#include "parser.h"

constexpr int QUOTED_SIZE = 80; /* of a line in an error */

struct parser {
	struct ks_recording *recording;
	struct text_lines lines;
	struct text_encoder *encoder;
	struct text_spool *spool;
	struct ks_machine *machine;
	GHashTable *named_pids; /* those in machine->tasks */
	GHashTable *tgid_positions; /* by pid: its index in machine->tgids, plus 1 */

	bool has_pending_event;
	struct text_columns pending; /* its buffer and text are the next two members */
	GString *pending_buffer;
	GString *pending_text; /* each line that is no event is appended, after a newline */
	uint64_t pending_line_number;

	bool has_header, has_loss_lines;
	uint64_t skipped_line_number; /* of the last unknown line before the first event, or 0 */
	uint64_t event_count, stated_event_count, damage_count;
};

static struct ks_bytes get_bytes(const GString *string)
{
	return (struct ks_bytes){ (const uint8_t *)string->str, string->len };
}

static void append_bytes(GString *string, struct ks_bytes bytes)
{
	g_string_append_len(string, (const char *)bytes.data, (gssize)bytes.size);
}

static int fail_at_line(uint64_t line_number, struct ks_error *err)
{
	return ks_fail_in(err, "line %" PRIu64, line_number);
}

/* err has the cause. The damage may conceal an event of any CPU. */
static int report_damage(struct parser *parser, uint64_t line_number, struct ks_error *err)
{
	fail_at_line(line_number, err);
	if (ks_recording_salvage(parser->recording, err))
		return -1;
	parser->damage_count++;
	ks_text_spool_add_global_gap(parser->spool);
	return 0;
}

static int report_unknown_line(struct parser *parser, struct ks_bytes line, uint64_t line_number,
			       struct ks_error *err)
{
	const uint8_t *end = memchr(line.data, '\n', line.size);

	line.size = end ? (size_t)(end - line.data) : line.size;
	line = trim_blanks(line);
	ks_error_set(err, "not an event, or a part of a damaged or wrapped one: '%.*s'",
		     (int)MIN(line.size, QUOTED_SIZE), (const char *)line.data);
	return report_damage(parser, line_number, err);
}

static enum text_encoding_result store_event(struct parser *parser,
					     const struct text_columns *columns, bool is_complete,
					     struct ks_error *err)
{
	struct ks_entry entry;
	enum text_encoding_result result = ks_text_encode(parser->encoder, columns, is_complete,
							  &entry, err);

	if (result == ENCODING_DONE)
		result = ks_text_spool_add_event(parser->spool, columns, &entry, err);
	if (result == ENCODING_DONE) {
		parser->event_count++;
		parser->machine->lacks_irq_flags |= !columns->has_flags;
	}
	return result;
}

static int flush_pending(struct parser *parser, struct ks_error *err)
{
	struct ks_bytes text = get_bytes(parser->pending_text);
	uint64_t line_number = parser->pending_line_number;
	enum text_encoding_result result;

	parser->pending_text->len = 0;
	if (!parser->has_pending_event)
		return skip_prefix(&text, "\n") && !parser->lines.is_preamble ?
			       report_unknown_line(parser, text, line_number, err) :
			       0;
	parser->has_pending_event = false;
	parser->pending.buffer = get_bytes(parser->pending_buffer);
	parser->pending.text = text;
	result = store_event(parser, &parser->pending, true, err);
	if (result == ENCODING_MISMATCH)
		return report_damage(parser, line_number, err);
	return result == ENCODING_FAILED ? fail_at_line(line_number, err) : 0;
}

/*
 * A newline in a task's name splits the first column. If the end of the pending lines completes
 * the padded width, moves it to the start of name. Otherwise leaves name empty.
 */
static void take_name_start(struct parser *parser, const struct text_columns *columns,
			    GString *name)
{
	GString *text = parser->pending_text;
	size_t size = columns->name_width - columns->name.size;
	const char *start;

	if (size < 2 || size > text->len)
		return;
	start = text->str + text->len - size;
	if (start[0] != '\n' || (start[1] != ' ' && columns->name_width != SHORT_NAME_WIDTH))
		return;
	g_string_append_len(name, start + 1, (gssize)size - 1);
	g_string_append_c(name, '\n');
	append_bytes(name, columns->name);
	text->len -= size;
}

/* "<...>" or "<1234>". */
static bool is_placeholder_name(struct ks_bytes name)
{
	return skip_prefix(&name, "<") &&
	       (skip_prefix(&name, "...") || take_decimal(&name, INT32_MAX, &(uint64_t){})) &&
	       is_equal_text(name, ">");
}

static struct ks_tgid *find_tgid(const struct parser *parser, int32_t pid)
{
	size_t position =
		GPOINTER_TO_SIZE(g_hash_table_lookup(parser->tgid_positions, GINT_TO_POINTER(pid)));

	return position ? &parser->machine->tgids[position - 1] : nullptr;
}

/* The pid of the task that the event creates, or 0. */
static int32_t parse_child_pid(struct ks_bytes text)
{
	uint64_t pid;

	if (skip_prefix(&text, "sched_process_fork:") ?
		    !skip_past(&text, " child_pid=") :
		    !skip_prefix(&text, "task_newtask:") || !skip_past(&text, " pid="))
		return 0;
	return take_decimal(&text, INT32_MAX, &pid) ? (int32_t)pid : 0;
}

/* The kernel looks the column up as it prints, so it is wrong for the earlier task of a reused pid.
 */
static void save_tgid(struct parser *parser, const struct text_columns *columns)
{
	struct ks_machine *machine = parser->machine;
	struct ks_tgid *saved = find_tgid(parser, columns->pid);
	int32_t child_pid = parse_child_pid(columns->text);

	if (saved && columns->tgid && saved->tgid != columns->tgid) {
		saved->tgid = KS_UNKNOWN_PID;
	} else if (!saved && columns->tgid) {
		*KS_APPEND(machine->tgids, machine->n_tgids) = (struct ks_tgid){ columns->pid,
										 columns->tgid };
		g_hash_table_insert(parser->tgid_positions, GINT_TO_POINTER(columns->pid),
				    GSIZE_TO_POINTER(machine->n_tgids));
	}
	saved = child_pid ? find_tgid(parser, child_pid) : nullptr;
	if (saved)
		saved->tgid = KS_UNKNOWN_PID;
}

static int save_task(struct parser *parser, const struct text_columns *columns,
		     struct ks_bytes name, struct ks_error *err)
{
	struct ks_machine *machine = parser->machine;
	void *key = GINT_TO_POINTER(columns->pid);

	if (!columns->pid)
		return 0;
	if (columns->tgid || machine->n_tgids)
		save_tgid(parser, columns);
	skip_blanks(&name);
	if (!is_placeholder_name(name) &&
	    (columns->name_width != SHORT_NAME_WIDTH || name.size < SHORT_NAME_WIDTH) &&
	    g_hash_table_add(parser->named_pids, key))
		*KS_APPEND(machine->tasks, machine->n_tasks) = (struct ks_task){
			columns->pid, g_strndup((const char *)name.data, name.size)
		};
	if (MAX(machine->n_tasks, machine->n_tgids) > KS_MAX_TASKS)
		return ks_fail(err, "the number of tasks exceeds the limit of %d", KS_MAX_TASKS);
	return 0;
}

/* ks-dump prints a gap as two entries. */
static bool parse_dumped_gap(struct ks_bytes text, int64_t *lost_count)
{
	uint64_t count;

	*lost_count = 0;
	if (!skip_prefix(&text, "lost:"))
		return has_prefix(text, "lost_begin:");
	skip_blanks(&text);
	if (!skip_prefix(&text, "count="))
		return false;
	*lost_count = take_decimal(&text, INT64_MAX, &count) ? (int64_t)count : -1;
	return true;
}

static int parse_event(struct parser *parser, const struct text_columns *columns,
		       struct ks_error *err)
{
	g_autoptr(GString) split_name = nullptr;
	struct ks_bytes name = columns->name;
	enum text_encoding_result result;
	int64_t lost_count;

	if (parser->pending_text->len && name.size < columns->name_width) {
		split_name = g_string_new(nullptr);
		take_name_start(parser, columns, split_name);
		name = split_name->len ? get_bytes(split_name) : name;
	}
	if (flush_pending(parser, err))
		return -1;
	parser->lines.is_preamble = false;
	if (parse_dumped_gap(columns->text, &lost_count))
		result =
			ks_text_spool_add_gap(parser->spool, columns->buffer, columns->cpu, lost_count, err) ?:
				ENCODING_DONE;
	else
		result = save_task(parser, columns, name, err) ?:
				 store_event(parser, columns, false, err);
	if (result != ENCODING_MISMATCH)
		return result == ENCODING_FAILED ? fail_at_line(parser->lines.number, err) : 0;
	parser->has_pending_event = true;
	parser->pending = *columns;
	parser->pending_line_number = parser->lines.number;
	append_bytes(g_string_truncate(parser->pending_buffer, 0), columns->buffer);
	append_bytes(parser->pending_text, columns->text);
	return 0;
}

struct loss_line {
	struct ks_bytes buffer;
	uint64_t cpu;
	int64_t count; /* -1 if unknown */
};

/* "CPU:0 [LOST 167 EVENTS]" or "CPU:0 [840 EVENTS DROPPED]"; the count is optional. */
static bool parse_loss_line(struct ks_bytes line, struct loss_line *loss)
{
	uint64_t count = 0;

	loss->count = -1;
	loss->buffer = (struct ks_bytes){ line.data, 0 };
	if (skip_prefix(&line, "##### CPU "))
		return take_decimal(&line, UINT32_MAX, &loss->cpu) &&
		       has_prefix(line, " buffer started");
	if (!has_prefix(line, "CPU:")) {
		loss->buffer = take_word(&line);
		if (!remove_suffix(&loss->buffer, ":") || !skip_blanks(&line))
			return false;
	}
	if (!skip_prefix(&line, "CPU:") || !take_decimal(&line, UINT32_MAX, &loss->cpu) ||
	    !skip_prefix(&line, " ["))
		return false;
	skip_prefix(&line, "LOST ");
	if (take_decimal(&line, INT64_MAX, &count) && count)
		loss->count = (int64_t)count;
	skip_blanks(&line);
	return is_equal_text(line, "EVENTS]") || is_equal_text(line, "EVENTS DROPPED]");
}

static int parse_header_line(struct parser *parser, struct ks_bytes line, struct ks_error *err)
{
	uint64_t entry_count, written_count, cpu_count;

	if (contains_text(line, " latency trace v") ||
	    is_equal_text(line, "# tracer: function_graph"))
		return ks_fail_as(err, KS_ERROR_LATENCY_TEXT, "the %s is not supported",
				  has_suffix(line, "graph") ?
					  "format of the function_graph tracer" :
					  "latency format");
	if (has_prefix(line, "# tracer:") || has_prefix(line, "cpus=")) {
		parser->has_header = true;
		/* Nothing is known of the time between concatenated traces. */
		if (parser->event_count)
			ks_text_spool_add_global_gap(parser->spool);
	}
	if (skip_prefix(&line, "# entries-in-buffer/entries-written: ") &&
	    take_decimal(&line, INT64_MAX, &entry_count) && skip_prefix(&line, "/") &&
	    take_decimal(&line, INT64_MAX, &written_count)) {
		parser->stated_event_count = parser->event_count + entry_count;
		if (written_count > entry_count)
			ks_text_spool_add_global_gap(parser->spool);
	}
	if ((skip_prefix(&line, "cpus=") || skip_past(&line, "#P:")) &&
	    take_decimal(&line, KS_MAX_CPUS, &cpu_count))
		parser->machine->cpu_count = MAX(parser->machine->cpu_count, (uint32_t)cpu_count);
	return 0;
}

static bool is_header_line(struct ks_bytes line)
{
	return has_prefix(line, "#") ||
	       (skip_prefix(&line, "cpus=") && take_decimal(&line, INT32_MAX, &(uint64_t){}) &&
		!line.size) ||
	       (skip_prefix(&line, "CPU ") && has_suffix(line, " is empty"));
}

static int parse_continuation(struct parser *parser, struct ks_bytes line, struct ks_error *err)
{
	GString *text = parser->pending_text;
	/* Only the rest of a scheduler event that a name has split may resemble an event. */
	bool is_split_event = parser->has_pending_event && has_prefix(get_bytes(text), "sched_");

	if (!is_split_event && ks_text_has_column_fragment(line))
		return flush_pending(parser, err) ?:
			       report_unknown_line(parser, line, parser->lines.number, err);
	if (parser->lines.is_preamble) {
		parser->skipped_line_number = parser->lines.number;
		text->len = 0;
	}
	if (text->len + line.size >= MAX_TEXT_SIZE) {
		parser->has_pending_event = false;
		text->len = 0;
		ks_error_set(err, "the text since the last event exceeds the limit of %zu bytes",
			     MAX_TEXT_SIZE);
		return report_damage(parser, parser->lines.number, err);
	}
	if (!parser->has_pending_event && !text->len)
		parser->pending_line_number = parser->lines.number;
	append_bytes(g_string_append_c(text, '\n'), line);
	return 0;
}

/* Whether a line without a terminator ends with a field that truncation would have changed. */
static bool is_visibly_complete(struct ks_bytes text)
{
	g_autofree char *string = g_strndup((const char *)text.data, text.size);

	return g_regex_match_simple(
		"^(sched|softirq|irq_handler)_\\w+: .*((prio=|_cpu=|CPU:)\\d{3}|\\]|handled) *$",
		string, G_REGEX_RAW, 0);
}

static int parse_line(struct parser *parser, struct ks_bytes line, struct ks_error *err)
{
	const struct text_lines *lines = &parser->lines;
	struct text_columns columns;
	enum text_line_kind kind = ks_text_parse_columns(line, &columns);
	struct ks_bytes content;
	struct loss_line loss = {};

	if (kind == LINE_EVENT && (lines->is_terminated || is_visibly_complete(columns.text)))
		return parse_event(parser, &columns, err);
	if (kind == LINE_LATENCY_FORMAT) {
		ks_error_set(err, "the latency format is not supported");
		err->code = KS_ERROR_LATENCY_TEXT;
		return fail_at_line(lines->number, err);
	}
	content = trim_blanks(line);
	if (lines->is_too_long && !lines->is_preamble) {
		if (flush_pending(parser, err))
			return -1;
		ks_error_set(err, "its length exceeds the limit of %zu bytes", MAX_TEXT_SIZE);
		return report_damage(parser, lines->number, err);
	}
	if (!content.size)
		return 0;
	if (parse_loss_line(content, &loss)) {
		parser->has_loss_lines |= !has_prefix(content, "#");
		if (flush_pending(parser, err))
			return -1;
		return ks_text_spool_add_gap(parser->spool, loss.buffer, (uint32_t)loss.cpu,
					     loss.count, err) ?
			       fail_at_line(lines->number, err) :
			       0;
	}
	if (!lines->is_terminated) {
		if (flush_pending(parser, err))
			return -1;
		ks_error_set(err, "it has no newline, so the file may be truncated");
		if (!report_damage(parser, lines->number, err))
			return 0;
		err->code = KS_ERROR_UNTERMINATED_LINE;
		return -1;
	}
	if (is_header_line(lines->is_preamble ? content : trim_end(line)))
		return flush_pending(parser, err) ?: parse_header_line(parser, content, err);
	return parse_continuation(parser, line, err);
}

static int check_end(struct parser *parser, struct ks_error *err)
{
	const struct text_lines *lines = &parser->lines;

	if (lines->html_state > HTML_MARKUP) {
		ks_error_set(err, "truncated: the trace-data block has no </script>");
		return report_damage(parser, lines->number, err);
	}
	if (!parser->event_count && lines->html_state)
		return ks_fail(err, "the HTML has no trace-data block with ftrace events");
	if (!parser->event_count && (parser->skipped_line_number || !parser->has_header))
		return ks_fail(err, "none of the %" PRIu64 " lines is an ftrace event",
			       lines->number);
	/* With loss lines, the kernel has overwritten some of the events that it counted. */
	if (parser->event_count >= parser->stated_event_count || lines->html_state ||
	    parser->has_loss_lines)
		return 0;
	ks_error_set(err, "truncated: the header states %" PRIu64 " events, and %" PRIu64 " follow",
		     parser->stated_event_count, parser->event_count);
	return parser->damage_count ? 0 : report_damage(parser, lines->number, err);
}

static int parse_lines(struct parser *parser, struct ks_error *err)
{
	struct ks_bytes line;
	int result;

	while ((result = ks_text_read_line(&parser->lines, &line, err)) > 0)
		if (parse_line(parser, line, err))
			return -1;
	if (result || flush_pending(parser, err) || check_end(parser, err))
		return -1;
	if (parser->recording->salvage)
		g_ptr_array_add(parser->recording->notes,
				g_strdup_printf("salvaged %" PRIu64
						" events; marked as loss: %" PRIu64
						" damaged or missing regions",
						parser->event_count, parser->damage_count));
	return 0;
}

int ks_text_parse(struct ks_recording *recording, struct ks_source *source,
		  struct text_spool *spool, struct text_symbols *symbols, struct ks_header *header,
		  struct ks_error *err)
{
	struct parser parser = {
		.recording = recording,
		.encoder = ks_text_encoder_new(header, symbols),
		.spool = spool,
		.machine = &header->machines[0],
		.named_pids = g_hash_table_new(nullptr, nullptr),
		.tgid_positions = g_hash_table_new(nullptr, nullptr),
		.pending_buffer = g_string_new(nullptr),
		.pending_text = g_string_new(nullptr),
	};
	int result = ks_text_lines_init(&parser.lines, source, err) ?: parse_lines(&parser, err);

	ks_machine_sort_tasks(parser.machine);
	g_string_free(parser.pending_text, TRUE);
	g_string_free(parser.pending_buffer, TRUE);
	g_hash_table_destroy(parser.tgid_positions);
	g_hash_table_destroy(parser.named_pids);
	ks_text_encoder_free(parser.encoder);
	return result;
}
