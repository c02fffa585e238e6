/* The events that the lines and the template name, and the formats that the header has for them. */
#include "event/derived.h"
#include "packer_state.h"

/* Least significant digit first: a key need only be unique, and printf() is slow. */
static void append_number(GString *key, size_t number)
{
	for (; number; number /= 10)
		g_string_append_c(key, (char)('0' + number % 10));
	g_string_append_c(key, ' ');
}

static void append_text(GString *key, const char *text)
{
	append_number(key, strlen(text));
	g_string_append(key, text);
}

/* system may be NULL. The result lasts until the next use of packer->key. */
static const char *make_key(struct ks_packer *packer, uint16_t machine, const char *system,
			    const char *name)
{
	GString *key = g_string_truncate(packer->key, 0);

	append_number(key, machine);
	append_text(key, name);
	if (system)
		append_text(key, system);
	return key->str;
}

/* The other layouts' conversions may not suit the types that are inferred from the lines. */
static const struct ks_format_spec *find_standard_layout(const char *system, const char *name)
{
	if (strcmp(name, "sched_switch") != 0 && !g_str_has_prefix(name, "sched_wak"))
		return nullptr;
	return ks_kernel_find_event(system, name);
}

static struct named_event *get_event(struct ks_packer *packer, uint16_t machine, const char *system,
				     const char *name)
{
	const char *key = make_key(packer, machine, system, name);
	struct named_event *event = g_hash_table_lookup(packer->named_events, key);

	if (event)
		return event;
	event = g_new(struct named_event, 1);
	*event = (struct named_event){
		.machine = machine,
		.system = intern_string(packer, system),
		.name = intern_string(packer, name),
		.key = intern_string(packer, key),
		.standard = find_standard_layout(system, name),
		.value_kinds = g_hash_table_new(g_str_hash, g_str_equal),
		.waits = g_hash_table_new_full(NULL, NULL, NULL, g_free),
	};
	g_hash_table_insert(packer->named_events, (void *)event->key, event);
	return event;
}

/* system and name are those of a format, which JSON has with U+FFFD for invalid bytes. */
struct named_event *ks_pack_get_format_event(struct ks_packer *packer, uint16_t machine,
					     const char *system, const char *name)
{
	g_autofree char *valid_system = g_utf8_make_valid(system, -1);
	g_autofree char *valid_name = g_utf8_make_valid(name, -1);

	return get_event(packer, machine, valid_system, valid_name);
}

void ks_pack_free_event(void *data)
{
	struct named_event *event = data;

	g_hash_table_destroy(event->value_kinds);
	g_hash_table_destroy(event->waits);
	g_free(event);
}

/* system may be NULL. */
static struct named_event *find_format(struct ks_packer *packer, uint16_t machine,
				       const char *system, const char *name, struct ks_error *err)
{
	const struct ks_machine *owner = &packer->header->machines[machine];
	const struct ks_format *match = NULL;
	struct named_event *event;
	size_t match_count = 0;

	for (size_t i = 0; i < owner->n_formats; i++) {
		const struct ks_format *format = &packer->header->formats[owner->formats[i]];

		if (!ks_json_text_matches(name, ks_bytes_from_string(format->name)) ||
		    (system && !ks_json_text_matches(system, ks_bytes_from_string(format->system))))
			continue;
		if (match && strcmp(match->system, format->system) != 0) {
			ks_error_set(err, "event: both %s and %s have a %s; give \"system\"",
				     match->system, format->system, format->name);
			return NULL;
		}
		match = format;
		match_count++;
	}
	event = match ? ks_pack_get_format_event(packer, machine, match->system, match->name) :
			get_event(packer, machine,
				  system			       ?:
					  ks_kernel_guess_system(name) ?:
									 "user",
				  name);
	/* Formats that share a name were inferred, and are inferred again. */
	event->has_format = match_count == 1;
	event->id = match ? match->id : 0;
	return event;
}

static struct named_event *resolve_name(struct ks_packer *packer, uint16_t machine,
					const struct ks_line *line, struct ks_error *err)
{
	const char *slash = line->system ? NULL : strchr(line->event, '/');
	bool is_qualified = slash && slash[1];
	g_autofree char *system = is_qualified ?
					  g_strndup(line->event, (size_t)(slash - line->event)) :
					  g_strdup(line->system);
	const char *name = is_qualified ? slash + 1 : line->event;
	gint64 id;

	/* ks-dump's name for an event without a format. */
	if (!g_strcmp0(system, "") && g_str_has_prefix(name, "unknown_") &&
	    g_ascii_string_to_signed(name + strlen("unknown_"), 10, KS_MIN_EVENT, KS_MAX_EVENT, &id,
				     NULL)) {
		struct named_event *event = get_event(packer, machine, system, name);

		event->has_format = true;
		event->id = (int32_t)id;
		return event;
	}
	if (!g_strcmp0(system, "ks") && ks_marks_define(packer->header, machine, err))
		return NULL;
	return find_format(packer, machine, system, name, err);
}

/* The event that a line's "event" and "system" name. "system/name" is split. */
struct named_event *ks_pack_resolve_event(struct ks_packer *packer, uint16_t machine,
					  const struct ks_line *line, struct ks_error *err)
{
	const char *key = make_key(packer, machine, line->system, line->event);
	struct named_event *event = g_hash_table_lookup(packer->aliases, key);

	if (!event) {
		char *alias = intern_string(packer, key);

		event = resolve_name(packer, machine, line, err);
		g_hash_table_insert(packer->aliases, alias, event);
	}
	return event;
}
