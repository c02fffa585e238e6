#include "columns.h"

constexpr size_t NAME_WIDTH = 16;
/* The name ends within this many bytes of a line, even after a buffer's name of NAME_MAX. */
constexpr size_t MAX_NAME_END = 320;
constexpr uint64_t NS_PER_SECOND = 1'000'000'000;

/* The kernel's enum trace_flag_type. */
enum {
	IRQS_OFF = 0x01,
	NEED_RESCHED = 0x04,
	HARDIRQ = 0x08,
	SOFTIRQ = 0x10,
	PREEMPT_RESCHED = 0x20,
	NMI = 0x40,
	BH_OFF = 0x80,
};

/* "(  214)" or "(-------)". */
static bool parse_tgid(struct ks_bytes *text, struct text_columns *columns)
{
	uint64_t tgid = 0;

	if (skip_prefix(text, "(")) {
		skip_blanks(text);
		if (!take_decimal(text, INT32_MAX, &tgid))
			while (skip_prefix(text, "-"))
				;
		if (!skip_prefix(text, ")") || !skip_blanks(text))
			return false;
	}
	columns->tgid = (int32_t)tgid;
	return true;
}

/* "d.h3." or, before Linux 5.15, "d.h3". PREEMPT_RT kernels add a column before the context. */
static bool parse_flags(struct ks_bytes word, struct text_columns *columns)
{
	static const uint8_t flags_by_column[][128] = {
		{ ['d'] = IRQS_OFF, ['D'] = IRQS_OFF | BH_OFF, ['b'] = BH_OFF },
		{ ['N'] = NEED_RESCHED | PREEMPT_RESCHED,
		  ['B'] = NEED_RESCHED | PREEMPT_RESCHED,
		  ['n'] = NEED_RESCHED,
		  ['b'] = NEED_RESCHED,
		  ['p'] = PREEMPT_RESCHED,
		  ['L'] = PREEMPT_RESCHED },
		{ ['h'] = HARDIRQ,
		  ['H'] = HARDIRQ | SOFTIRQ,
		  ['s'] = SOFTIRQ,
		  ['z'] = NMI,
		  ['Z'] = NMI | HARDIRQ },
	};
	size_t depth_index = word.size > 5 ? 4 : 3;

	if (word.size < 4 || word.size > 8)
		return false;
	columns->flags = 0;
	for (size_t i = 0; i < word.size; i++) {
		if (word.data[i] != '.' && !g_ascii_isalnum(word.data[i]))
			return false;
		columns->flags |= flags_by_column[MIN(i, 2)][word.data[i]];
	}
	columns->preempt_count = word.data[depth_index] == '.' ?
					 0 :
					 g_ascii_xdigit_value((char)word.data[depth_index]) & 0xf;
	return true;
}

static enum text_line_kind parse_time(struct ks_bytes *text, struct text_columns *columns)
{
	static const int64_t resolutions[] = { [6] = 1000, [9] = 1 };
	uint64_t whole, fraction;
	size_t digit_count;

	if (!take_decimal(text, INT64_MAX, &whole))
		return LINE_OTHER;
	if (has_prefix(*text, "us") && text->size > 3 && text->data[3] == ':')
		return LINE_LATENCY_FORMAT;
	columns->ts = (int64_t)whole;
	columns->resolution = 0;
	if (skip_prefix(text, ".")) {
		digit_count = text->size;
		if (!take_decimal(text, NS_PER_SECOND, &fraction))
			return LINE_OTHER;
		digit_count -= text->size;
		if (digit_count >= G_N_ELEMENTS(resolutions) || !resolutions[digit_count])
			return LINE_OTHER;
		columns->resolution = resolutions[digit_count];
		if (ckd_mul(&columns->ts, whole, NS_PER_SECOND) ||
		    ckd_add(&columns->ts, columns->ts, (int64_t)fraction * columns->resolution))
			return LINE_OTHER;
	}
	return skip_prefix(text, ":") ? LINE_EVENT : LINE_OTHER;
}

/* trace-cmd report --ts-diff prints "(+123)" after the time. */
static void skip_time_difference(struct ks_bytes *text)
{
	if (has_prefix(*text, "(+")) {
		take_word(text);
		skip_blanks(text);
	}
}

static void split_name(struct ks_bytes start, struct text_columns *columns)
{
	struct ks_bytes label = { start.data, start.size - MIN(start.size, columns->name_width) };

	label = trim_blanks(label);
	columns->name = start;
	columns->buffer = (struct ks_bytes){ start.data, 0 };
	if (remove_suffix(&label, ":")) {
		columns->buffer = label;
		skip_bytes(&columns->name, start.size - columns->name_width);
	}
}

/* Parses line on the assumption that the name ends at dash_index. */
static enum text_line_kind parse_from_dash(struct ks_bytes line, size_t dash_index,
					   struct text_columns *columns)
{
	struct ks_bytes start = take_bytes(&line, dash_index);
	enum text_line_kind kind;
	uint64_t pid, cpu;
	bool has_brackets;

	if (!skip_prefix(&line, "-") || !take_decimal(&line, INT32_MAX, &pid) ||
	    !skip_blanks(&line) || !parse_tgid(&line, columns))
		return LINE_OTHER;
	has_brackets = skip_prefix(&line, "[");
	if (!take_decimal(&line, UINT32_MAX, &cpu) || (has_brackets && !skip_prefix(&line, "]")))
		return LINE_OTHER;
	if (has_brackets)
		skip_blanks(&line);
	columns->has_flags = !has_brackets || (line.size && !g_ascii_isdigit(*line.data));
	columns->flags = columns->preempt_count = 0;
	if (columns->has_flags && !parse_flags(take_word(&line), columns))
		return LINE_OTHER;
	skip_blanks(&line);
	kind = parse_time(&line, columns);
	if (kind != LINE_EVENT)
		return kind;
	skip_blanks(&line);
	skip_time_difference(&line);
	columns->name_width = has_brackets ? NAME_WIDTH : SHORT_NAME_WIDTH;
	split_name(start, columns);
	columns->pid = (int32_t)pid;
	columns->cpu = (uint32_t)cpu;
	columns->text = line;
	return LINE_EVENT;
}

enum text_line_kind ks_text_parse_columns(struct ks_bytes line, struct text_columns *columns)
{
	/* A name can imitate the columns, so the padded position takes precedence. */
	enum text_line_kind kind = line.size > NAME_WIDTH ?
					   parse_from_dash(line, NAME_WIDTH, columns) :
					   LINE_OTHER;

	for (size_t i = 0; !kind && i < MIN(line.size, MAX_NAME_END); i++)
		if (line.data[i] == '-')
			kind = parse_from_dash(line, i, columns);
	return kind;
}

/* In shape, '0' stands for any digit. */
static bool contains_shape(struct ks_bytes text, const char *shape)
{
	size_t size = strlen(shape);

	for (; text.size >= size; skip_bytes(&text, 1)) {
		size_t i = 0;

		while (i < size && (shape[i] == '0' ? g_ascii_isdigit(text.data[i]) :
						      text.data[i] == (uint8_t)shape[i]))
			i++;
		if (i == size)
			return true;
	}
	return false;
}

bool ks_text_has_column_fragment(struct ks_bytes text)
{
	return contains_shape(text, " [000] ") || contains_shape(text, "000000: ") ||
	       contains_text(text, "sched_switch: ") || contains_text(text, " next_pid=") ||
	       contains_text(text, " target_cpu=");
}
