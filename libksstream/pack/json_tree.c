#include <json.h>

#include "json_tree.h"

constexpr size_t ARENA_CHUNK_SIZE = 64 << 10;
/* A larger object is searched by a hash table. */
constexpr uint32_t MAX_LINEAR_SEARCH_SIZE = 32;

void ks_json_arena_grow(struct ks_json_arena *arena, size_t min_size)
{
	size_t size = MAX(min_size, ARENA_CHUNK_SIZE);

	arena->cursor = g_malloc(size);
	arena->end = arena->cursor + size;
	g_ptr_array_add(arena->chunks, arena->cursor);
}

void ks_json_arena_init(struct ks_json_arena *arena)
{
	arena->chunks = g_ptr_array_new_with_free_func(g_free);
	arena->indexes = g_ptr_array_new_with_free_func((GDestroyNotify)g_hash_table_unref);
	ks_json_arena_grow(arena, ARENA_CHUNK_SIZE);
}

void ks_json_arena_clear(struct ks_json_arena *arena)
{
	if (arena->chunks->len > 1)
		g_ptr_array_set_size(arena->chunks, 1);
	if (arena->indexes->len)
		g_ptr_array_set_size(arena->indexes, 0);
	arena->cursor = arena->chunks->pdata[0];
	arena->end = arena->cursor + ARENA_CHUNK_SIZE;
}

void ks_json_arena_release(struct ks_json_arena *arena)
{
	g_ptr_array_unref(arena->chunks);
	g_ptr_array_unref(arena->indexes);
}

static struct ks_json *new_text(struct ks_json_arena *arena, enum ks_json_type type,
				const char *text, size_t size)
{
	struct ks_json *value = ks_json_new(arena, type);

	value->text = ks_json_copy_text(arena, text, size);
	value->size = (uint32_t)size;
	return value;
}

struct ks_json *ks_json_new_integer(struct ks_json_arena *arena, __int128 integer)
{
	struct ks_json *value = ks_json_new(arena, KS_JSON_INTEGER);

	value->integer = integer;
	return value;
}

struct ks_json *ks_json_new_string(struct ks_json_arena *arena, const char *text)
{
	return new_text(arena, KS_JSON_STRING, text, strlen(text));
}

static struct ks_json_member *find_indexed_member(struct ks_json *object, const char *name)
{
	if (!object->index) {
		object->index = g_hash_table_new(g_str_hash, g_str_equal);
		g_ptr_array_add(object->arena->indexes, object->index);
		KS_JSON_FOR_EACH(member, object)
			g_hash_table_insert(object->index, (void *)member->name, member);
	}
	return g_hash_table_lookup(object->index, name);
}

static struct ks_json_member *find_member(struct ks_json *object, const char *name,
					  size_t name_size)
{
	if (object->size > MAX_LINEAR_SEARCH_SIZE)
		return find_indexed_member(object, name);
	KS_JSON_FOR_EACH(member, object)
		if (member->name_size == name_size && *member->name == *name &&
		    !memcmp(member->name, name, name_size))
			return member;
	return nullptr;
}

struct ks_json *ks_json_get(struct ks_json *object, const char *name)
{
	const struct ks_json_member *member = find_member(object, name, strlen(name));

	return member ? member->value : nullptr;
}

void ks_json_append(struct ks_json *container, const char *name, size_t name_size,
		    struct ks_json *value)
{
	struct ks_json_member *member = ks_json_allocate(container->arena, sizeof(*member));

	*member = (struct ks_json_member){ name, name_size, value, nullptr };
	*(container->last ? &container->last->next : &container->first) = member;
	container->last = member;
	container->size++;
	if (container->index)
		g_hash_table_insert(container->index, (void *)name, member);
}

void ks_json_set(struct ks_json *object, const char *name, struct ks_json *value)
{
	size_t name_size = strlen(name);
	struct ks_json_member *member = find_member(object, name, name_size);

	if (member)
		member->value = value;
	else
		ks_json_append(object, name, name_size, value);
}

static struct ks_json *import_integer(struct ks_json_arena *arena, struct json_object *source)
{
	struct ks_json *value = ks_json_new_integer(arena, json_object_get_int64(source));

	if (value->integer == INT64_MAX)
		value->integer = json_object_get_uint64(source);
	if (json_object_is_type(source, json_type_boolean))
		value->type = KS_JSON_BOOLEAN;
	return value;
}

static struct ks_json *import_array(struct ks_json_arena *arena, struct json_object *source)
{
	struct ks_json *array = ks_json_new(arena, KS_JSON_ARRAY);

	for (size_t i = 0; i < json_object_array_length(source); i++)
		ks_json_append(array, nullptr, 0,
			       ks_json_import(arena, json_object_array_get_idx(source, i)));
	return array;
}

static struct ks_json *import_object(struct ks_json_arena *arena, struct json_object *source)
{
	struct ks_json *object = ks_json_new(arena, KS_JSON_OBJECT);

	json_object_object_foreach(source, name, value)
	{
		size_t size = strlen(name);

		ks_json_append(object, ks_json_copy_text(arena, name, size), size,
			       ks_json_import(arena, value));
	}
	return object;
}

struct ks_json *ks_json_import(struct ks_json_arena *arena, struct json_object *source)
{
	const char *text;

	switch (json_object_get_type(source)) {
	case json_type_boolean:
	case json_type_int:
		return import_integer(arena, source);
	case json_type_double:
		text = json_object_get_string(source);
		return new_text(arena, KS_JSON_DOUBLE, text, strlen(text));
	case json_type_string:
		return new_text(arena, KS_JSON_STRING, json_object_get_string(source),
				(size_t)json_object_get_string_len(source));
	case json_type_array:
		return import_array(arena, source);
	case json_type_object:
		return import_object(arena, source);
	default:
		return nullptr;
	}
}

static struct json_object *export_value(const struct ks_json *value)
{
	struct json_object *container;

	switch (value ? value->type : KS_JSON_NULL) {
	case KS_JSON_BOOLEAN:
		return json_object_new_boolean(value->integer != 0);
	case KS_JSON_INTEGER:
		return value->integer < 0 ? json_object_new_int64((int64_t)value->integer) :
					    json_object_new_uint64((uint64_t)value->integer);
	case KS_JSON_DOUBLE:
		return json_object_new_double_s(0, value->text);
	case KS_JSON_STRING:
		return json_object_new_string_len(value->text, (int)value->size);
	case KS_JSON_ARRAY:
		container = json_object_new_array();
		KS_JSON_FOR_EACH(element, value)
			json_object_array_add(container, export_value(element->value));
		return container;
	case KS_JSON_OBJECT:
		container = json_object_new_object();
		KS_JSON_FOR_EACH(member, value)
			json_object_object_add(container, member->name,
					       export_value(member->value));
		return container;
	default:
		return nullptr;
	}
}

const char *ks_json_format(const struct ks_json *value, int flags)
{
	struct json_object *exported;
	const char *text;
	size_t size;

	if (!value)
		return "null";
	exported = export_value(value);
	text = json_object_to_json_string_length(exported, flags, &size);
	text = ks_json_copy_text(value->arena, text, size);
	json_object_put(exported);
	return text;
}

/* Grows the buffer by size bytes, and returns them. */
static char *extend_buffer(GString *buffer, size_t size)
{
	size_t offset = buffer->len;

	if (offset + size < buffer->allocated_len)
		buffer->len += size;
	else
		g_string_set_size(buffer, offset + size);
	return buffer->str + offset;
}

static void serialise_size(uint32_t size, GString *buffer)
{
	memcpy(extend_buffer(buffer, sizeof(size)), &size, sizeof(size));
}

static void serialise_text(const char *text, size_t size, GString *buffer)
{
	serialise_size((uint32_t)size, buffer);
	memcpy(extend_buffer(buffer, size + 1), text, size + 1);
}

void ks_json_serialise(const struct ks_json *value, GString *buffer)
{
	*extend_buffer(buffer, 1) = (char)(value ? value->type : KS_JSON_NULL);
	if (!value)
		return;
	if (value->type <= KS_JSON_INTEGER) {
		memcpy(extend_buffer(buffer, sizeof(value->integer)), &value->integer,
		       sizeof(value->integer));
	} else if (value->type <= KS_JSON_STRING) {
		serialise_text(value->text, value->size, buffer);
	} else {
		serialise_size(value->size, buffer);
		KS_JSON_FOR_EACH(member, value) {
			if (member->name)
				serialise_text(member->name, member->name_size, buffer);
			ks_json_serialise(member->value, buffer);
		}
	}
}

static uint32_t deserialise_size(const char **cursor)
{
	uint32_t size;

	memcpy(&size, *cursor, sizeof(size));
	*cursor += sizeof(size);
	return size;
}

static const char *deserialise_text(const char **cursor, uint32_t *size)
{
	const char *text;

	*size = deserialise_size(cursor);
	text = *cursor;
	*cursor += *size + 1;
	return text;
}

struct ks_json *ks_json_deserialise(struct ks_json_arena *arena, const char **cursor)
{
	enum ks_json_type type = (enum ks_json_type) * *cursor;
	struct ks_json *value;

	++*cursor;
	if (type == KS_JSON_NULL)
		return nullptr;
	value = ks_json_new(arena, type);
	if (type <= KS_JSON_INTEGER) {
		memcpy(&value->integer, *cursor, sizeof(value->integer));
		*cursor += sizeof(value->integer);
	} else if (type <= KS_JSON_STRING) {
		value->text = deserialise_text(cursor, &value->size);
	} else {
		for (uint32_t count = deserialise_size(cursor); count; count--) {
			uint32_t name_size = 0;
			const char *name = type == KS_JSON_OBJECT ?
						   deserialise_text(cursor, &name_size) :
						   nullptr;

			ks_json_append(value, name, name_size, ks_json_deserialise(arena, cursor));
		}
	}
	return value;
}
