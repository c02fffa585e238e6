/* The JSON scanner against json-c: an object that it accepts has the same extent and value. */
#include <json.h>

#include "memory_file.h"
#include "pack/json_scanner.h"

static GString *serialise_value(const struct ks_json *value)
{
	GString *buffer = g_string_new(NULL);

	ks_json_serialise(value, buffer);
	return buffer;
}

static void compare_with_json_c(struct ks_json *scanned, const char *text, size_t size)
{
	struct json_tokener *tokener = json_tokener_new();
	g_autoptr(GString) actual = serialise_value(scanned);
	g_autoptr(GString) expected = nullptr;
	const char *cursor = actual->str;
	struct json_object *parsed;

	json_tokener_set_flags(tokener, JSON_TOKENER_STRICT);
	parsed = json_tokener_parse_ex(tokener, text, (int)size);
	if (!parsed || json_tokener_get_parse_end(tokener) != size)
		g_error("json-c refuses the object, or ends it elsewhere");
	expected = serialise_value(ks_json_import(scanned->arena, parsed));
	if (!g_string_equal(actual, expected))
		g_error("json-c parses the object differently");
	if (g_strcmp0(ks_json_format(ks_json_deserialise(scanned->arena, &cursor), 0),
		      json_object_to_json_string_ext(parsed, 0)))
		g_error("the deserialised object is formatted differently");
	json_object_put(parsed);
	json_tokener_free(tokener);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	g_autofree char *text = size && *data == '{' ? g_strndup((const char *)data, size) :
						       nullptr;
	struct ks_json_arena arena;
	struct ks_json *object;
	const char *end;

	if (!text)
		return -1;
	ks_json_arena_init(&arena);
	end = ks_json_scan_object(&arena, text, &object);
	if (end)
		compare_with_json_c(object, text, (size_t)(end - text));
	ks_json_arena_release(&arena);
	return 0;
}
