/*
 * Infers formats from the lines. A field has one type in all lines of an event. Each set of
 * fields gets a format of its own, so that a number that a line lacks never reads as 0.
 */
#include "event/derived.h"
#include "event/layout.h"
#include "packer_state.h"
#include "span/span_event.h"

constexpr int MAX_NAME_LENGTH = 128;
/* The rest of a format's lines are for the common fields, or blank. */
constexpr int MAX_FIELDS = KS_MAX_FIELDS - 24;
constexpr int MAX_FIELD_SETS = 16384;

/* The kinds of a field's values, as a mask. */
enum { HAS_NUMBER = 1, HAS_ARRAY = 2, HAS_TEXT = 4, HAS_NEGATIVE = 8, HAS_ABOVE_INT64 = 16 };

static bool needs_prefix(const char *name)
{
	return !*name || g_ascii_isdigit(*name) || ks_line_is_default_common_field(name);
}

static bool has_invalid_character(const char *name)
{
	while (g_ascii_isalnum(*name) || *name == '_')
		name++;
	return *name;
}

static bool has_invalid_name(struct ks_json *fields)
{
	KS_JSON_FOR_EACH(member, fields) {
		if (member->value &&
		    (needs_prefix(member->name) || has_invalid_character(member->name)))
			return true;
	}
	return false;
}

/* "user-id" becomes user_id, and "2xx" _2xx. */
static int rename_fields(struct ks_line *line, struct ks_error *err)
{
	struct ks_json *renamed = ks_json_new(line->fields->arena, KS_JSON_OBJECT);
	int status = 0;

	KS_JSON_FOR_EACH(member, line->fields) {
		g_autofree char *prefixed = g_strcanon(g_strconcat("_", member->name, NULL),
						       KS_IDENTIFIER_CHARACTERS, '_');
		const char *key = prefixed + !needs_prefix(prefixed + 1);

		if (member->value && ks_json_get(renamed, key))
			status = ks_fail(err, "two fields would both be named %s; rename '%s'", key,
					 member->name);
		if (member->value)
			ks_json_set(renamed, ks_json_new_string(renamed->arena, key)->text,
				    member->value);
	}
	line->fields = renamed;
	return status;
}

static unsigned int classify_value(struct ks_json *value)
{
	unsigned int kinds = HAS_ARRAY;
	__int128 integer;

	if (ks_json_get_integer(value, &integer))
		return HAS_NUMBER | (integer < 0 ? HAS_NEGATIVE : 0) |
		       (integer > INT64_MAX ? HAS_ABOVE_INT64 : 0);
	if (!ks_json_has_type(value, KS_JSON_ARRAY))
		return HAS_TEXT;
	KS_JSON_FOR_EACH(member, value) {
		unsigned int element = classify_value(member->value);

		kinds |= element & HAS_NUMBER ? element & ~(unsigned int)HAS_NUMBER : HAS_TEXT;
	}
	return kinds;
}

static unsigned int get_value_kinds(const struct named_event *event, const char *name)
{
	return GPOINTER_TO_UINT(g_hash_table_lookup(event->value_kinds, name));
}

static int compare_names(const void *a, const void *b)
{
	return strcmp(*(char *const *)a, *(char *const *)b);
}

/* Adds the set under packer->key. */
static struct field_set *add_field_set(struct ks_packer *packer, struct named_event *event,
				       const struct ks_line *line, size_t field_count)
{
	struct field_set *set = g_malloc0(sizeof(*set) + field_count * sizeof(*set->names));

	set->event = event;
	KS_JSON_FOR_EACH(member, line->fields) {
		if (member->value)
			set->names[set->field_count++] = intern_string(packer, member->name);
	}
	g_ptr_array_add(packer->field_sets, set);
	g_hash_table_insert(packer->field_set_index, intern_string(packer, packer->key->str), set);
	return set;
}

/* Lists the kind of a span's line in its machine, so that ks-span does not add it again. */
static void note_span_kind(struct ks_machine *machine, const struct ks_line *line)
{
	const char *kind = ks_json_get_text(ks_json_get(line->fields, "kind"));

	if (!g_strv_contains(ks_span_kind_names, kind))
		kind = ks_span_kind_names[KS_SPAN_USER];
	for (size_t i = 0; i < machine->n_spans; i++)
		if (!strcmp(machine->spans[i], kind))
			return;
	*KS_APPEND(machine->spans, machine->n_spans) = g_strdup(kind);
}

/* Notes the kinds of the line's values, and renames its fields that are no C identifiers. */
struct field_set *ks_pack_infer_fields(struct ks_packer *packer, struct named_event *event,
				       struct ks_line *line, struct ks_error *err)
{
	const char *names[MAX_FIELDS];
	struct field_set *set;
	size_t count = 0;

	if (has_invalid_name(line->fields) && rename_fields(line, err))
		return NULL;
	if (!strcmp(event->system, "ks") && ks_event_is_span(ks_derived_find_interval(event->name)))
		note_span_kind(&packer->header->machines[event->machine], line);
	KS_JSON_FOR_EACH(member, line->fields) {
		unsigned int kinds = get_value_kinds(event, member->name);
		unsigned int new_kinds;

		if (!member->value)
			continue;
		if (count == MAX_FIELDS || strlen(member->name) > MAX_NAME_LENGTH) {
			ks_error_set(
				err,
				"field %zu, '%.40s', exceeds the limits of %d fields and %d bytes per name",
				count + 1, member->name, MAX_FIELDS, MAX_NAME_LENGTH);
			return NULL;
		}
		names[count++] = member->name;
		new_kinds = kinds | classify_value(member->value);
		if (new_kinds != kinds)
			g_hash_table_insert(event->value_kinds, intern_string(packer, member->name),
					    GUINT_TO_POINTER(new_kinds));
	}
	qsort(names, count, sizeof(*names), compare_names);
	g_string_assign(packer->key, event->key);
	for (size_t i = 0; i < count; i++)
		g_string_append(g_string_append_c(packer->key, ' '), names[i]);
	set = g_hash_table_lookup(packer->field_set_index, packer->key->str);
	if (set || packer->field_sets->len < MAX_FIELD_SETS)
		return set ?: add_field_set(packer, event, line, count);
	ks_error_set(err, "more than %d different events and sets of fields", MAX_FIELD_SETS);
	return NULL;
}

/* Values that no one integer type holds are kept as their JSON text. */
static enum ks_field_type choose_type(unsigned int kinds)
{
	if ((kinds & HAS_TEXT) || ((kinds & HAS_NUMBER) && (kinds & HAS_ARRAY)) ||
	    ((kinds & HAS_NEGATIVE) && (kinds & HAS_ABOVE_INT64)))
		return KS_STRING;
	if (kinds & HAS_ARRAY)
		return kinds & HAS_ABOVE_INT64 ? KS_U64_ARRAY : KS_S64_ARRAY;
	return kinds & HAS_ABOVE_INT64 ? KS_U64 : KS_S64;
}

/* The fields of a kernel event's standard layout come first, and print as in the kernel. */
static int define_format(struct ks_header *header, struct field_set *set, struct ks_error *err)
{
	const struct named_event *event = set->event;
	const struct ks_field_spec *standard = event->standard ? event->standard->fields : NULL;
	g_autofree struct ks_field_spec *fields = g_new0(struct ks_field_spec,
							 set->field_count + 1);
	struct ks_format_spec spec = { event->system, event->name, .fields = fields };
	size_t count = 0;

	for (; standard && standard->name; standard++) {
		for (size_t i = 0; i < set->field_count; i++) {
			if (!g_strcmp0(set->names[i], standard->name)) {
				fields[count++] = *standard;
				set->names[i] = NULL;
			}
		}
	}
	for (size_t i = 0; i < set->field_count; i++)
		if (set->names[i])
			fields[count++].name = set->names[i];
	for (size_t i = 0; i < count; i++)
		fields[i].type = choose_type(get_value_kinds(event, fields[i].name));
	return ks_format_define(header, event->machine, set->id, &spec, err);
}

/* Ids descend from *next_id, away from the kernel's, which entries without a format may have. */
static int choose_id(struct ks_header *header, struct field_set *set, int32_t *next_id,
		     struct ks_error *err)
{
	const struct named_event *event = set->event;
	struct ks_machine *machine = &header->machines[event->machine];

	set->id = strcmp(event->system, "ks") ? 0 : ks_derived_find_interval(event->name);
	if (set->id && ks_header_find_format(header, event->machine, set->id))
		return ks_fail(err, "every line of ks/%s must have the same fields", event->name);
	machine->sleeps |= ks_event_is_sleep(set->id);
	if ((ks_event_is_sched_interval(set->id) || machine->sleeps) &&
	    !(machine->sched && *machine->sched)) {
		g_free(machine->sched);
		machine->sched = g_strdup("waking");
	}
	for (; !set->id && *next_id > 0; --*next_id)
		if (!ks_header_find_format(header, event->machine, *next_id))
			set->id = *next_id;
	return set->id ? 0 : ks_fail(err, "no event id is free for %s", event->name);
}

/* Call once, after the last line. */
int ks_pack_define_formats(struct ks_packer *packer, struct ks_error *err)
{
	int32_t next_id = KS_MAX_EVENT;

	for (guint i = 0; i < packer->field_sets->len; i++)
		if (choose_id(packer->header, packer->field_sets->pdata[i], &next_id, err) ||
		    define_format(packer->header, packer->field_sets->pdata[i], err))
			return ks_fail_in(err, "%s", packer->name);
	return 0;
}
