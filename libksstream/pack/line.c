#include "line.h"

/* The keys before TS have integer values. */
enum key {
	STREAM,
	CPU,
	PID,
	ORIG_PID,
	VISIBLE,
	MACHINE,
	RAW_TS,
	TS,
	COMM,
	SYSTEM,
	EVENT,
	BUFFER,
	UNIT,
	RAW,
	FIELDS,
	KEY_COUNT
};

static const struct {
	const char *name;
	int64_t min, max, default_value;
} keys[KEY_COUNT] = {
	[STREAM] = { "stream", 0, KS_MAX_STREAMS - 1, 0 },
	[CPU] = { "cpu", 0, KS_MAX_CPUS - 1, 0 },
	[PID] = { "pid", INT32_MIN, INT32_MAX, 0 },
	[ORIG_PID] = { "orig_pid", INT32_MIN, INT32_MAX, 0 },
	[VISIBLE] = { "visible", 0, UINT8_MAX, KS_VISIBLE_ALL },
	[MACHINE] = { "machine", 0, KS_MAX_STREAMS - 1, -1 },
	[RAW_TS] = { "raw_ts", INT64_MIN, INT64_MAX, 0 },
	[TS] = { .name = "ts" },
	[COMM] = { .name = "comm" },
	[SYSTEM] = { .name = "system" },
	[EVENT] = { .name = "event" },
	[BUFFER] = { .name = "buffer" },
	[UNIT] = { .name = "unit" },
	[RAW] = { .name = "raw" },
	[FIELDS] = { .name = "fields" },
};

static int find_unit(const char *name)
{
	for (int unit = 0; ks_unit_names[unit]; unit++)
		if (!strcmp(name, ks_unit_names[unit]))
			return unit;
	return -1;
}

/* As g_ascii_strcasecmp(), but inlined, since it runs for every key of every line. */
static bool matches_in_any_case(const char *name, const char *lower_case)
{
	for (; *lower_case; name++, lower_case++)
		if (*name != *lower_case &&
		    (!g_ascii_isupper(*name) || *name - 'A' + 'a' != *lower_case))
			return false;
	return !*name;
}

static int find_key(const char *name)
{
	char initial = g_ascii_tolower(*name);

	for (int key = 0; key < KEY_COUNT; key++)
		if (initial == *keys[key].name && matches_in_any_case(name, keys[key].name))
			return key;
	return -1;
}

bool ks_line_is_default_common_field(const char *name)
{
	static const char *const names[] = { "common_type", "common_flags", "common_preempt_count",
					     "common_pid", NULL };

	return *name == 'c' && g_strv_contains(names, name);
}

/* The payload's type and pid come from the keys "event" and "pid". */
static bool is_common_key(const char *name, const struct ks_event *event)
{
	const struct ks_field *field;

	if (!g_str_has_prefix(name, "common_") || !strcmp(name, "common_type") ||
	    !strcmp(name, "common_pid"))
		return false;
	if (!event)
		return ks_line_is_default_common_field(name);
	field = ks_event_find_field(event, name);
	return field && field->common;
}

static bool is_payload_key(const struct ks_line *line, const struct ks_event *event)
{
	if (event)
		return !ks_event_find_field(event, keys[RAW].name) || line->has_dump_layout;
	return line->has_dump_layout && strlen(line->raw) >= 2 * KS_COMMON_SIZE &&
	       !line->raw[strspn(line->raw, G_CSET_DIGITS "abcdef")];
}

static bool is_field_key(const struct ks_line *line, const struct ks_event *event, const char *name)
{
	int key = find_key(name);

	if (key >= 0)
		return key == RAW && !line->raw;
	/* ks-dump derives these two from the fields. */
	if (line->has_dump_layout && !strcmp(name, "printk") && !strcmp(line->system, "ftrace"))
		return false;
	if (line->has_dump_layout && !strcmp(name, "names") &&
	    ks_json_has_type(ks_json_get(line->object, name), KS_JSON_OBJECT))
		return false;
	return !is_common_key(name, event);
}

int ks_line_collect_fields(struct ks_line *line, const struct ks_event *event, struct ks_error *err)
{
	if (line->raw && !is_payload_key(line, event))
		line->raw = NULL;
	if (!line->has_other_keys)
		return 0;
	KS_JSON_FOR_EACH(member, line->object) {
		if (!member->value || !is_field_key(line, event, member->name))
			continue;
		if (ks_json_get(line->fields, member->name))
			return ks_fail(err, "%s: is given both inside and outside \"fields\"",
				       member->name);
		ks_json_set(line->fields, member->name, member->value);
		member->value = nullptr;
	}
	return 0;
}

/* Finds each key's value. Returns 1 if the object has other keys too. */
static int find_key_values(struct ks_json *object, struct ks_json **values, struct ks_error *err)
{
	int has_other_keys = 0;

	KS_JSON_FOR_EACH(member, object) {
		int key = find_key(member->name);

		if (key >= 0 && values[key])
			return ks_fail(err, "%s: is given twice", keys[key].name);
		if (key >= 0)
			values[key] = member->value;
		else
			has_other_keys = 1;
	}
	return has_other_keys;
}

static int parse_ts(struct ks_line *line, struct ks_json *ts, struct ks_error *err)
{
	__int128 integer;

	if (!ts)
		return ks_fail(err, "the key \"ts\" is missing");
	if (ks_json_has_type(ts, KS_JSON_STRING))
		return ks_time_parse(ks_json_get_text(ts), &line->entry.ts, &line->ts_has_unit,
				     err) ?
			       ks_fail_in(err, "ts") :
			       0;
	if (ks_json_has_type(ts, KS_JSON_DOUBLE) && strchr(ks_json_get_text(ts), '.') &&
	    !ks_json_get_integer(ts, &integer))
		return ks_fail(err,
			       "ts: %.40s is not whole nanoseconds; for seconds write \"%.40ss\"",
			       ks_json_get_text(ts), ks_json_get_text(ts));
	if (ks_json_parse_integer(ts, "ts", INT64_MIN, INT64_MAX, &integer, err))
		return -1;
	line->entry.ts = (int64_t)integer;
	return 0;
}

static int parse_numbers(struct ks_line *line, struct ks_json **values, struct ks_error *err)
{
	__int128 numbers[TS];

	for (int key = 0; key < TS; key++) {
		numbers[key] = keys[key].default_value;
		if (values[key] && ks_json_parse_integer(values[key], keys[key].name, keys[key].min,
							 keys[key].max, &numbers[key], err))
			return -1;
	}
	if (parse_ts(line, values[TS], err))
		return -1;
	if (values[RAW_TS] && ks_json_integer_matches(values[TS], numbers[RAW_TS]))
		line->entry.ts = (int64_t)numbers[RAW_TS];
	line->entry.stream = (uint16_t)numbers[STREAM];
	line->entry.cpu = (uint16_t)numbers[CPU];
	line->entry.pid = (int32_t)numbers[PID];
	line->entry.visible = (uint8_t)(values[ORIG_PID] ? numbers[VISIBLE] & ~KS_UNTOUCHED :
							   numbers[VISIBLE] | KS_UNTOUCHED);
	line->recorded_pid = (int32_t)numbers[values[ORIG_PID] ? ORIG_PID : PID];
	line->has_pid = values[PID] || values[ORIG_PID];
	line->machine = (int32_t)numbers[MACHINE];
	return 0;
}

static const char *get_optional_text(struct ks_json *value)
{
	return value ? ks_json_get_text(value) : NULL;
}

int ks_line_parse(struct ks_line *line, struct ks_json *object, struct ks_error *err)
{
	struct ks_json *values[KEY_COUNT] = { 0 };
	int has_other_keys = find_key_values(object, values, err);

	*line = (struct ks_line){
		.object = object,
		.fields = values[FIELDS],
		.comm = get_optional_text(values[COMM]),
		.system = get_optional_text(values[SYSTEM]),
		.event = values[EVENT] ? ks_json_get_text(values[EVENT]) : "log",
		.buffer = get_optional_text(values[BUFFER]),
		.raw = get_optional_text(values[RAW]),
		.has_dump_layout = values[FIELDS] && values[SYSTEM],
		.has_other_keys = has_other_keys || values[RAW],
		.unit = values[UNIT] ? find_unit(ks_json_get_text(values[UNIT])) : -1,
	};
	if (has_other_keys < 0 || parse_numbers(line, values, err))
		return -1;
	if (!line->fields)
		line->fields = ks_json_new(object->arena, KS_JSON_OBJECT);
	if (!ks_json_has_type(line->fields, KS_JSON_OBJECT))
		return ks_fail(err, "fields: must be an object");
	if (values[UNIT] && line->unit < 0)
		return ks_fail(err, "unit: must be ns, cycles, jiffies or counts; "
				    "a field of that name belongs in \"fields\"");
	if (!*line->event)
		return ks_fail(err, "event: is empty");
	return 0;
}

void ks_line_serialise_fields(struct ks_line *line, GString *buffer)
{
	struct ks_json *common = ks_json_new(line->object->arena, KS_JSON_OBJECT);

	KS_JSON_FOR_EACH(member, line->object)
		if (g_str_has_prefix(member->name, "common_"))
			ks_json_append(common, member->name, member->name_size, member->value);
	g_string_truncate(buffer, 0);
	ks_json_serialise(common, buffer);
	ks_json_serialise(line->fields, buffer);
	line->entry.data = (const uint8_t *)buffer->str;
	line->entry.size = (uint32_t)buffer->len;
}

void ks_line_deserialise_fields(struct ks_line *line, struct ks_json_arena *arena)
{
	const char *cursor = (const char *)line->entry.data;

	line->object = ks_json_deserialise(arena, &cursor);
	line->fields = ks_json_deserialise(arena, &cursor);
}
