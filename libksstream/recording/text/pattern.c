#include "pattern.h"
#include "task_state.h"

constexpr size_t MAX_STRING_SIZE = 4096; /* PATH_MAX */
constexpr size_t MAX_KEY_SIZE = 64;
constexpr unsigned int MINOR_BITS = 20;

static struct ks_field_spec make_field(struct text_pattern *pattern, const char *name,
				       enum capture_type type)
{
	struct ks_field_spec field = { .name = name, .type = KS_U64 };
	g_autofree char *print = nullptr;

	if (type == CAPTURE_WORD || type == CAPTURE_TASK_NAME || type == CAPTURE_STRING)
		field.type = KS_STRING;
	else if (type == CAPTURE_ARGUMENTS)
		field.type = KS_U64_ARRAY;
	else if (type == CAPTURE_HEXADECIMAL)
		print = g_strconcat(name, "=0x%llx", nullptr);
	else if (type == CAPTURE_SYMBOL)
		print = g_strconcat(name, g_str_has_prefix(name, "call") ? "=%pS" : "=%ps",
				    nullptr);
	else
		field.type = KS_S64;
	if (print)
		field.print = g_string_chunk_insert(pattern->strings, print);
	return field;
}

static void add_field(struct text_pattern *pattern, struct text_capture *capture, const char *name,
		      const struct ks_field_spec *standard)
{
	struct ks_field_spec field = make_field(pattern, name, capture->type);

	if (standard && capture->type != CAPTURE_SYMBOL &&
	    (standard->type == field.type || MAX(standard->type, field.type) < KS_STRING))
		field = *standard;
	capture->is_32_bits = field.type < KS_S64;
	capture->field_index = pattern->field_count;
	pattern->fields[pattern->field_count++] = field;
}

/* names has the field of each capture, and is NULL-terminated. */
static void add_fields(struct text_pattern *pattern, const char **names,
		       const struct ks_field_spec *standard)
{
	for (; standard && standard->name; standard++)
		for (size_t i = 0; names[i]; i++)
			if (!strcmp(names[i], standard->name))
				add_field(pattern, &pattern->captures[i], names[i], standard);
	for (size_t i = 0; names[i]; i++)
		if (*names[i] && pattern->captures[i].field_index == MAX_CAPTURES)
			add_field(pattern, &pattern->captures[i], names[i], nullptr);
}

static struct ks_bytes take_literal(const char **source)
{
	struct ks_bytes literal = { (const uint8_t *)*source, strcspn(*source, "{") };

	*source += literal.size;
	return literal;
}

struct text_pattern *ks_text_pattern_new(const char *source, const struct ks_format_spec *standard)
{
	struct text_pattern *pattern = g_new0(struct text_pattern, 1);
	const char *names[MAX_CAPTURES + 1] = {};

	pattern->strings = g_string_chunk_new(256);
	source = g_string_chunk_insert(pattern->strings, source);
	pattern->prefix = take_literal(&source);
	while (*source) {
		const char *colon = strchr(source, ':');
		const char *name = g_string_chunk_insert_len(pattern->strings, source + 1,
							     colon - source - 1);

		if (pattern->capture_count == MAX_CAPTURES ||
		    (*name && g_strv_contains(names, name))) {
			ks_text_pattern_free(pattern);
			return nullptr;
		}
		source = colon + strlen(":d}");
		names[pattern->capture_count] = name;
		pattern->captures[pattern->capture_count++] = (struct text_capture){
			.type = (enum capture_type)colon[1],
			.field_index = MAX_CAPTURES,
			.suffix = take_literal(&source),
		};
		pattern->lacks_preemption |= colon[1] == CAPTURE_PLUGIN_STATE;
	}
	add_fields(pattern, names, standard ? standard->fields : nullptr);
	return pattern;
}

void ks_text_pattern_free(struct text_pattern *pattern)
{
	g_string_chunk_free(pattern->strings);
	g_free(pattern);
}

static bool take_signed_decimal(struct ks_bytes *text, uint64_t *number)
{
	struct ks_bytes rest = *text;

	if (!skip_prefix(&rest, "-"))
		return take_decimal(text, UINT64_MAX, number);
	if (!take_decimal(&rest, UINT64_C(1) << 63, number))
		return false;
	*number = -*number;
	*text = rest;
	return true;
}

static void skip_decimal_copy(struct ks_bytes *text)
{
	struct ks_bytes rest = *text;

	if (skip_prefix(&rest, " (") && take_signed_decimal(&rest, &(uint64_t){}) &&
	    skip_prefix(&rest, ")"))
		*text = rest;
}

static bool take_number(struct ks_bytes *text, bool is_hexadecimal, uint64_t *number)
{
	if (!is_hexadecimal && !has_prefix(*text, "0x"))
		return take_signed_decimal(text, number);
	if (!take_hexadecimal(text, number))
		return false;
	skip_decimal_copy(text);
	return true;
}

static bool take_arguments(struct ks_bytes *text, struct text_match *match, struct ks_bytes *array)
{
	uint64_t number;

	*array = (struct ks_bytes){ match->arguments, 0 };
	do {
		if (array->size == sizeof(match->arguments) || !take_hexadecimal(text, &number))
			return false;
		ks_store(match->arguments + array->size, sizeof(number), false, number);
		array->size += sizeof(number);
	} while (skip_prefix(text, ", "));
	return true;
}

static bool take_device(struct ks_bytes *text, uint64_t *device)
{
	uint64_t major, minor;

	if (!take_decimal(text, UINT32_MAX >> MINOR_BITS, &major) || !skip_prefix(text, ",") ||
	    !take_decimal(text, (1U << MINOR_BITS) - 1, &minor))
		return false;
	*device = major << MINOR_BITS | minor;
	return true;
}

static void take_lock_flags(struct ks_bytes *text, uint64_t *flags)
{
	/* The kernel's LCB_F_ flags, by bit. */
	static const char *const names[] = { "SPIN", "READ", "WRITE", "RT", "PERCPU", "MUTEX" };

	*flags = 0;
	for (size_t i = 0; i < G_N_ELEMENTS(names); i++) {
		*flags |= (uint64_t)skip_prefix(text, names[i]) << i;
		skip_prefix(text, "|");
	}
}

static bool take_state(struct ks_bytes *text, const struct text_pattern *pattern,
		       struct text_match *match, int64_t *state)
{
	struct ks_bytes comm = match->values[pattern->captures[0].field_index].bytes;
	uint64_t number;

	if (!take_number(text, false, &number))
		return ks_text_take_state_letters(text, pattern->lacks_preemption, comm, state);
	*state = ks_text_convert_state_number(number, comm);
	return true;
}

/* Takes a capture whose end does not depend on what follows. May change text on failure. */
static bool take_value(struct ks_bytes *text, const struct text_pattern *pattern,
		       const struct text_capture *capture, struct text_match *match)
{
	union ks_value *value = &match->values[capture->field_index];
	uint64_t *number = (uint64_t *)&value->number;

	switch (capture->type) {
	case CAPTURE_WORD:
		value->bytes = take_word(text);
		return true;
	case CAPTURE_ARGUMENTS:
		return take_arguments(text, match, &value->bytes);
	case CAPTURE_DEVICE:
		return take_device(text, number);
	case CAPTURE_HANDLED:
		*number = !skip_prefix(text, "un");
		return skip_prefix(text, "handled");
	case CAPTURE_LOCK_FLAGS:
		take_lock_flags(text, number);
		return true;
	case CAPTURE_SYMBOL:
		if (!ks_text_take_symbol(match->symbols, text, number))
			return false;
		skip_decimal_copy(text);
		return true;
	case CAPTURE_STATE:
	case CAPTURE_PLUGIN_STATE:
		return take_state(text, pattern, match, &value->number);
	default:
		/* Printers disagree on the signedness of a field. */
		return take_number(text, capture->type != CAPTURE_NUMBER, number) &&
		       (!capture->is_32_bits ||
			(value->number >= INT32_MIN && value->number <= UINT32_MAX));
	}
}

static bool skip_literal(struct ks_bytes *text, struct ks_bytes literal)
{
	if (text->size < literal.size || memcmp(text->data, literal.data, literal.size) != 0)
		return false;
	skip_bytes(text, literal.size);
	return true;
}

/* trace-cmd report -R prints a name that is not ASCII as "ARRAY[d0, b7, 00]". */
static bool take_name_array(struct ks_bytes *text, uint8_t *storage, struct ks_bytes *name)
{
	struct ks_bytes rest = *text;
	size_t size = 0;
	uint64_t byte;

	if (!skip_prefix(&rest, "ARRAY["))
		return false;
	do {
		if (size > TASK_NAME_SIZE || !take_hexadecimal(&rest, &byte))
			return false;
		storage[size++] = (uint8_t)byte;
	} while (skip_prefix(&rest, ", "));
	if (!skip_prefix(&rest, "]"))
		return false;
	*name = (struct ks_bytes){ storage, size };
	*text = rest;
	return true;
}

static bool match_captures(const struct text_pattern *pattern, size_t index, struct ks_bytes text,
			   struct text_match *match);

static bool match_string(const struct text_pattern *pattern, size_t index, struct ks_bytes text,
			 struct text_match *match)
{
	const struct text_capture *capture = &pattern->captures[index];
	size_t max_size = capture->type == CAPTURE_STRING ? MAX_STRING_SIZE : match->max_name_size;

	if (capture->type == CAPTURE_TASK_NAME &&
	    take_name_array(&text, match->names[index], &match->values[capture->field_index].bytes))
		return skip_literal(&text, capture->suffix) &&
		       match_captures(pattern, index + 1, text, match);
	/* Without a suffix, the string ends the text. */
	for (size_t size = capture->suffix.size ? 0 : text.size; size <= MIN(max_size, text.size);
	     size++) {
		struct ks_bytes rest = text;

		if (capture->suffix.size &&
		    (size == text.size || text.data[size] != *capture->suffix.data))
			continue;
		match->values[capture->field_index].bytes = take_bytes(&rest, size);
		if (skip_literal(&rest, capture->suffix) &&
		    match_captures(pattern, index + 1, rest, match))
			return true;
	}
	return false;
}

static bool match_captures(const struct text_pattern *pattern, size_t index, struct ks_bytes text,
			   struct text_match *match)
{
	for (; index < pattern->capture_count; index++) {
		const struct text_capture *capture = &pattern->captures[index];

		if (capture->type == CAPTURE_TASK_NAME || capture->type == CAPTURE_STRING)
			return match_string(pattern, index, text, match);
		if (!take_value(&text, pattern, capture, match) ||
		    !skip_literal(&text, capture->suffix))
			return false;
	}
	match->remainder = text;
	return !text.size || (match->allows_remainder && *text.data == ' ');
}

bool ks_text_pattern_match(const struct text_pattern *pattern, struct ks_bytes text,
			   struct text_match *match)
{
	return skip_literal(&text, pattern->prefix) && match_captures(pattern, 0, text, match);
}

static bool is_key_in(struct ks_bytes key, const char *const *keys)
{
	while (*keys && !is_equal_text(key, *keys))
		keys++;
	return *keys;
}

static bool take_whole_number(struct ks_bytes *text, bool is_hexadecimal)
{
	struct ks_bytes rest = *text;

	if (!take_number(&rest, is_hexadecimal, &(uint64_t){}) || (rest.size && *rest.data != ' '))
		return false;
	*text = rest;
	return true;
}

/* Takes the value of key from text, and returns its type. */
static enum capture_type infer_type(struct ks_bytes key, struct ks_bytes *text)
{
	static const char *const symbol_keys[] = { "function", "caller",    "callsite", "callback",
						   "ip",       "parent_ip", "handler",	nullptr };
	/* The kernel prints a pointer without "0x". */
	static const char *const pointer_keys[] = { "hrtimer", "timer", "work", "pt_regs",
						    nullptr };
	bool is_hexadecimal = has_prefix(*text, "0x") || is_key_in(key, pointer_keys);
	bool is_number = take_whole_number(text, is_hexadecimal);

	if (!is_number)
		take_word(text);
	if (is_key_in(key, symbol_keys)) {
		if (has_prefix(*text, " ["))
			skip_past(text, "]");
		return CAPTURE_SYMBOL;
	}
	if (!is_number || has_suffix(key, "comm"))
		return CAPTURE_WORD;
	return is_hexadecimal ? CAPTURE_HEXADECIMAL : CAPTURE_NUMBER;
}

bool ks_text_pattern_infer(GString *source, struct ks_bytes text)
{
	const char *separator = skip_prefix(&text, " ") ? " " : "";

	for (size_t count = 0; text.size; count++) {
		struct ks_bytes key = take_identifier(&text);
		bool is_argument = skip_prefix(&text, ": ");
		enum capture_type type = CAPTURE_HEXADECIMAL;

		if (count == MAX_CAPTURES || !key.size || key.size > MAX_KEY_SIZE ||
		    g_ascii_isdigit(*key.data) || contains_text(key, ".") ||
		    has_prefix(key, "common_"))
			return false;
		if (is_argument ? !take_hexadecimal(&text, &(uint64_t){}) :
				  !skip_prefix(&text, "="))
			return false;
		if (!is_argument)
			type = infer_type(key, &text);
		g_string_append_printf(source, "%s%.*s%s{%.*s:%c}", separator, (int)key.size,
				       (const char *)key.data, is_argument ? ": " : "=",
				       (int)key.size, (const char *)key.data, type);
		separator = is_argument ? ", " : " ";
		if (text.size && !skip_prefix(&text, separator))
			return false;
	}
	return true;
}
