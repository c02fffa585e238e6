#include "encoder.h"
#include "event/kernel_events.h"
#include "event_forms.h"
#include "pattern.h"

constexpr size_t MAX_EVENT_NAME_SIZE = 255;
constexpr int32_t MAX_FORMATS = 8192;
constexpr guint MAX_PATTERNS = 16; /* of one event */
/* An editor replaces each byte that is not UTF-8 with the three of U+FFFD. */
constexpr size_t TRANSCODED_NAME_SIZE = 3 * TASK_NAME_SIZE;
enum { COMMON_FLAGS_AT = 2, COMMON_PREEMPT_COUNT_AT = 3 };

struct event_type {
	char *name;
	const char *system;
	const struct text_event_forms *forms; /* NULL if it keeps its text */
	GPtrArray *patterns; /* those of forms, then the inferred ones */
	int32_t text_id; /* of the format that keeps the text; 0 until it is defined */
	int32_t special_id; /* of the format of a marker or a stack; likewise */
};

struct text_encoder {
	struct ks_header *header;
	struct text_symbols *symbols;
	GHashTable *types; /* by name */
	int32_t format_count;
	GString *scratch;
	uint8_t payload[UINT16_MAX];
	uint32_t size; /* of payload */
	int32_t id; /* of its format */
};

static void free_type(void *data)
{
	struct event_type *type = data;

	g_ptr_array_unref(type->patterns);
	g_free(type->name);
	g_free(type);
}

struct text_encoder *ks_text_encoder_new(struct ks_header *header, struct text_symbols *symbols)
{
	struct text_encoder *encoder = g_new0(struct text_encoder, 1);

	encoder->header = header;
	encoder->symbols = symbols;
	encoder->types = g_hash_table_new_full(g_str_hash, g_str_equal, nullptr, free_type);
	encoder->scratch = g_string_new(nullptr);
	return encoder;
}

void ks_text_encoder_free(struct text_encoder *encoder)
{
	g_hash_table_destroy(encoder->types);
	g_string_free(encoder->scratch, TRUE);
	g_free(encoder);
}

static struct text_pattern *compile_pattern(const struct event_type *type, const char *source)
{
	return ks_text_pattern_new(source, ks_kernel_find_event(type->system, type->name));
}

static int fail_format_limit(struct ks_error *err)
{
	return ks_fail(err, "the number of event types exceeds the limit of %d", MAX_FORMATS);
}

static struct event_type *get_type(struct text_encoder *encoder, const char *name,
				   struct ks_error *err)
{
	struct event_type *type = g_hash_table_lookup(encoder->types, name);
	const struct text_event_forms *forms;

	if (type)
		return type;
	if (g_hash_table_size(encoder->types) == MAX_FORMATS) {
		fail_format_limit(err);
		return nullptr;
	}
	forms = ks_text_find_event_forms(name);
	type = g_new(struct event_type, 1);
	*type = (struct event_type){
		.name = g_strdup(name),
		.system = forms			       ? forms->system :
			  ks_kernel_guess_system(name) ?:
							 "unknown",
		.forms = forms,
		.patterns = g_ptr_array_new_with_free_func((GDestroyNotify)ks_text_pattern_free),
	};
	for (size_t i = 0; forms && forms->patterns[i]; i++)
		g_ptr_array_add(type->patterns, compile_pattern(type, forms->patterns[i]));
	g_hash_table_insert(encoder->types, type->name, type);
	return type;
}

/* Sets name, which has MAX_EVENT_NAME_SIZE + 1 bytes, and returns the text of the fields. */
static struct ks_bytes split_event_name(struct ks_bytes text, char *name)
{
	struct ks_bytes body = text;
	struct ks_bytes word = take_identifier(&body);
	const char *prefix = "";

	if (!word.size || word.size > MAX_EVENT_NAME_SIZE - strlen("sys_enter_")) {
		word.size = 0;
		prefix = has_prefix(text, "<stack trace>")	? "kernel_stack" :
			 has_prefix(text, "<user stack trace>") ? "user_stack" :
								  "unnamed";
		body = text;
	} else if (skip_prefix(&body, ":")) {
		/* The kernel prints a marker under the name of its caller; Linux 3.0 under "0". */
		if (is_equal_text(word, "tracing_mark_write") || is_equal_text(word, "0")) {
			prefix = "print";
			word.size = 0;
			body = text;
		}
		skip_blanks(&body);
	} else if (has_prefix(word, "sys_") && has_prefix(body, "(") && remove_suffix(&body, ")")) {
		prefix = "sys_enter_";
		skip_prefix(&word, "sys_");
		skip_prefix(&body, "(");
	} else if (has_prefix(word, "sys_") && skip_prefix(&body, " -> ")) {
		prefix = "sys_exit_";
		skip_prefix(&word, "sys_");
	} else {
		prefix = has_prefix(body, " <-") ? "function" : "unnamed";
		word.size = 0;
		body = text;
	}
	*(char *)mempcpy(stpcpy(name, prefix), word.data, word.size) = '\0';
	return body;
}

static int define_format(struct text_encoder *encoder, const struct ks_format_spec *spec,
			 int32_t *id, struct ks_error *err)
{
	if (encoder->format_count == MAX_FORMATS)
		return fail_format_limit(err);
	*id = ++encoder->format_count;
	return ks_format_define(encoder->header, 0, *id, spec, err);
}

/* Defines the format if *id is 0. */
static enum text_encoding_result encode_values(struct text_encoder *encoder,
					       const struct ks_format_spec *spec, int32_t *id,
					       const union ks_value *values, size_t count,
					       struct ks_error *err)
{
	if (!*id && define_format(encoder, spec, id, err))
		return ENCODING_FAILED;
	encoder->id = *id;
	encoder->size = ks_payload_encode(encoder->payload, sizeof(encoder->payload), spec->fields,
					  values, count);
	if (!encoder->size)
		return ks_fail(err, "the payload of %s exceeds the limit of %zu bytes", spec->name,
			       sizeof(encoder->payload));
	return ENCODING_DONE;
}

static struct text_pattern *find_pattern(const struct event_type *type, struct ks_bytes body,
					 struct text_match *match)
{
	for (guint i = 0; i < type->patterns->len; i++)
		if (ks_text_pattern_match(type->patterns->pdata[i], body, match))
			return type->patterns->pdata[i];
	return nullptr;
}

/* Adds a pattern for body: the source of base, and then one inferred from remainder. */
static struct text_pattern *extend_pattern(struct event_type *type, const char *base,
					   struct ks_bytes remainder, struct ks_bytes body,
					   struct text_match *match)
{
	g_autoptr(GString) source = g_string_new(base);
	struct text_pattern *pattern = ks_text_pattern_infer(source, remainder) ?
					       compile_pattern(type, source->str) :
					       nullptr;

	if (pattern && !ks_text_pattern_match(pattern, body, match))
		g_clear_pointer(&pattern, ks_text_pattern_free);
	if (pattern)
		g_ptr_array_add(type->patterns, pattern);
	return pattern;
}

static struct text_pattern *infer_pattern(struct event_type *type, struct ks_bytes body,
					  struct text_match *match)
{
	struct text_pattern *pattern = nullptr;

	if (type->patterns->len == MAX_PATTERNS)
		return nullptr;
	for (guint i = 0; !pattern && type->forms->patterns[i]; i++) {
		const struct text_pattern *base = type->patterns->pdata[i];
		struct text_match partial = { match->symbols, match->max_name_size,
					      .allows_remainder = true };

		if (ks_text_pattern_match(base, body, &partial))
			pattern = extend_pattern(type, type->forms->patterns[i], partial.remainder,
						 body, match);
	}
	if (!pattern && !type->forms->is_strict)
		pattern = extend_pattern(type, "", body, body, match);
	return pattern;
}

static enum text_encoding_result encode_typed(struct text_encoder *encoder, struct event_type *type,
					      struct ks_bytes body, bool is_complete,
					      struct ks_error *err)
{
	struct text_pattern *pattern;
	struct text_match match;

	match.symbols = encoder->symbols;
	match.max_name_size = TASK_NAME_SIZE;
	match.allows_remainder = false;
	pattern = find_pattern(type, body, &match);
	if (!pattern && is_complete) {
		match.max_name_size = TRANSCODED_NAME_SIZE;
		pattern = find_pattern(type, body, &match) ?: infer_pattern(type, body, &match);
	}
	if (!pattern)
		return ENCODING_MISMATCH;
	encoder->header->machines[0].lacks_preempted_state |= pattern->lacks_preemption;
	return encode_values(encoder,
			     &(struct ks_format_spec){ type->system, type->name,
						       .fields = pattern->fields },
			     &pattern->id, match.values, pattern->field_count, err);
}

static enum text_encoding_result encode_text(struct text_encoder *encoder, struct event_type *type,
					     struct ks_bytes body, struct ks_error *err)
{
	static const struct ks_field_spec fields[] = { { "text", KS_STRING, .print = "%s" }, {} };

	return encode_values(encoder,
			     &(struct ks_format_spec){ type->system, type->name, .fields = fields },
			     &type->text_id, &(union ks_value){ .bytes = body }, 1, err);
}

/* "CALLER: TEXT", or "ip=CALLER buf=TEXT". */
static enum text_encoding_result encode_marker(struct text_encoder *encoder,
					       struct event_type *type, struct ks_bytes body,
					       struct ks_error *err)
{
	static const struct ks_field_spec fields[] = {
		{ "ip", KS_U64, .print = "%ps:" },
		{ "buf", KS_INLINE_STRING, .print = "%s" },
		{},
	};
	static const struct ks_format_spec spec = { "ftrace", "print", .fields = fields };
	bool is_raw = skip_prefix(&body, "ip=");
	GString *text = encoder->scratch;
	uint64_t caller;

	if (!ks_text_take_symbol(encoder->symbols, &body, &caller) ||
	    !(is_raw ? skip_past(&body, " buf=") : skip_prefix(&body, ":")))
		return ENCODING_MISMATCH;
	if (!is_raw)
		skip_prefix(&body, " ");
	/* The kernel ends every marker with a newline. */
	g_string_append_len(g_string_truncate(text, 0), (const char *)body.data, (gssize)body.size);
	g_string_append_c(text, '\n');
	return encode_values(encoder, &spec, &type->special_id,
			     (union ks_value[]){ { .number = (int64_t)caller },
						 { .bytes = { (uint8_t *)text->str, text->len } } },
			     2, err);
}

static bool is_stack(const struct event_type *type)
{
	return !strcmp(type->name, "kernel_stack") || !strcmp(type->name, "user_stack");
}

/* "=> name", "=> name (ADDRESS)", "=> ADDRESS" or "=> <ADDRESS>". Any other frame is address 0. */
static bool parse_frame(struct text_symbols *symbols, struct ks_bytes line, uint64_t *address)
{
	skip_blanks(&line);
	if (!skip_prefix(&line, "=>"))
		return false;
	skip_blanks(&line);
	skip_prefix(&line, "<");
	if (!ks_text_take_symbol(symbols, &line, address))
		*address = 0;
	return true;
}

static enum text_encoding_result encode_stack(struct text_encoder *encoder, struct event_type *type,
					      struct ks_bytes body, struct ks_error *err)
{
	static const struct ks_field_spec fields[] = { { .name = "size", .type = KS_S32 },
						       { .name = "caller",
							 .type = KS_INLINE_U64_ARRAY },
						       {} };
	const struct ks_format_spec *spec = &(struct ks_format_spec){ "ftrace", type->name,
								      .fields = fields };
	GString *frames = g_string_truncate(encoder->scratch, 0);

	/* trace-cmd report -N and ks-dump print no "<stack trace>" before the first frame. */
	for (bool has_frame = !has_prefix(body, "<") || skip_past(&body, "\n"); has_frame;
	     has_frame = skip_past(&body, "\n")) {
		uint64_t address;

		if (!parse_frame(encoder->symbols, body, &address))
			return ENCODING_MISMATCH;
		address = GUINT64_TO_LE(address);
		g_string_append_len(frames, (const char *)&address, sizeof(address));
	}
	return encode_values(
		encoder, spec, &type->special_id,
		(union ks_value[]){ { .number = (int64_t)(frames->len / sizeof(uint64_t)) },
				    { .bytes = { (uint8_t *)frames->str, frames->len } } },
		2, err);
}

/* For a body that has none of the known forms. */
static bool is_damaged_text(const struct event_type *type, struct ks_bytes body)
{
	if (type->forms)
		return type->forms->is_strict || ks_text_has_column_fragment(body);
	if (is_stack(type))
		return has_prefix(body, "<");
	return skip_past(&body, "\n") && ks_text_has_column_fragment(body);
}

static enum text_encoding_result encode_complete(struct text_encoder *encoder,
						 struct event_type *type, struct ks_bytes body,
						 struct ks_error *err)
{
	enum text_encoding_result result = ENCODING_MISMATCH;

	if (memchr(body.data, '\0', body.size)) {
		ks_error_set(err, "the text of %s has a NUL byte", type->name);
		return ENCODING_MISMATCH;
	}
	if (type->forms)
		result = encode_typed(encoder, type, body, true, err);
	else if (!strcmp(type->name, "print"))
		result = encode_marker(encoder, type, body, err);
	else if (is_stack(type))
		result = encode_stack(encoder, type, body, err);
	if (result != ENCODING_MISMATCH)
		return result;
	if (is_damaged_text(type, body)) {
		ks_error_set(err, "the fields of %s have no known form: '%.*s'", type->name,
			     (int)MIN(body.size, 200), (const char *)body.data);
		return ENCODING_MISMATCH;
	}
	return encode_text(encoder, type, body, err);
}

enum text_encoding_result ks_text_encode(struct text_encoder *encoder,
					 const struct text_columns *columns, bool is_complete,
					 struct ks_entry *entry, struct ks_error *err)
{
	char name[MAX_EVENT_NAME_SIZE + 1];
	struct ks_bytes body = split_event_name(trim_end(columns->text), name);
	struct event_type *type = get_type(encoder, name, err);
	enum text_encoding_result result = ENCODING_MISMATCH;

	if (!type)
		return ENCODING_FAILED;
	if (is_complete)
		result = encode_complete(encoder, type, body, err);
	else if (type->forms)
		result = encode_typed(encoder, type, body, false, err);
	if (result != ENCODING_DONE)
		return result;
	if (encoder->symbols->has_overflowed)
		return ks_fail(err, "the function names exceed the limit of %zu bytes",
			       MAX_SYMBOL_TEXT);
	ks_payload_encode_common(encoder->payload, encoder->id, columns->pid);
	encoder->payload[COMMON_FLAGS_AT] = columns->flags;
	encoder->payload[COMMON_PREEMPT_COUNT_AT] = columns->preempt_count;
	entry->event = encoder->id;
	entry->data = encoder->payload;
	entry->size = encoder->size;
	return ENCODING_DONE;
}
