/* JSON values in an arena, which is cleared for each line. A null is a NULL pointer. */
#ifndef KS_JSON_TREE_H
#define KS_JSON_TREE_H

#include <stdint.h>
#include <string.h>

#include <glib.h>

struct json_object;

struct ks_json_arena {
	char *cursor, *end; /* the free part of the last chunk */
	GPtrArray *chunks;
	GPtrArray *indexes; /* of its large objects */
};

enum ks_json_type : uint8_t {
	KS_JSON_NULL,
	KS_JSON_BOOLEAN,
	KS_JSON_INTEGER,
	KS_JSON_DOUBLE,
	KS_JSON_STRING,
	KS_JSON_ARRAY,
	KS_JSON_OBJECT
};

/* An element of an array has no name. */
struct ks_json_member {
	const char *name;
	size_t name_size;
	struct ks_json *value;
	struct ks_json_member *next;
};

struct ks_json {
	struct ks_json_arena *arena;
	enum ks_json_type type;
	uint32_t size; /* of text, or the number of members */
	union {
		__int128 integer; /* also of a Boolean */
		const char *text; /* of a string or a double; a string may hold NUL bytes */
		struct {
			struct ks_json_member *first, *last;
			GHashTable *index; /* by name, once a large object has been searched */
		};
	};
};

// NOLINTBEGIN(bugprone-macro-parentheses): member is a name to declare.
#define KS_JSON_FOR_EACH(member, container) \
	for (struct ks_json_member *member = (container)->first; member; member = member->next)
// NOLINTEND(bugprone-macro-parentheses)

void ks_json_arena_init(struct ks_json_arena *arena);
/* Invalidates all its values. */
void ks_json_arena_clear(struct ks_json_arena *arena);
void ks_json_arena_release(struct ks_json_arena *arena);

/* The slow path of ks_json_allocate(). */
void ks_json_arena_grow(struct ks_json_arena *arena, size_t min_size);

static inline void *ks_json_allocate(struct ks_json_arena *arena, size_t size)
{
	size = (size + alignof(struct ks_json) - 1) & -alignof(struct ks_json);
	if (G_UNLIKELY(size > (size_t)(arena->end - arena->cursor)))
		ks_json_arena_grow(arena, size);
	arena->cursor += size;
	return arena->cursor - size;
}

static inline bool ks_json_has_type(const struct ks_json *value, enum ks_json_type type)
{
	return value && value->type == type;
}

/* The copy is NUL-terminated. */
static inline char *ks_json_copy_text(struct ks_json_arena *arena, const char *text, size_t size)
{
	char *copy = ks_json_allocate(arena, size + 1);

	copy[size] = '\0';
	return memcpy(copy, text, size);
}

/* Zero, or empty. */
static inline struct ks_json *ks_json_new(struct ks_json_arena *arena, enum ks_json_type type)
{
	struct ks_json *value = ks_json_allocate(arena, sizeof(*value));

	*value = (struct ks_json){ .arena = arena, .type = type, .first = nullptr };
	return value;
}

struct ks_json *ks_json_new_integer(struct ks_json_arena *arena, __int128 integer);
/* Copies text. */
struct ks_json *ks_json_new_string(struct ks_json_arena *arena, const char *text);

/* The member's value, or NULL. */
struct ks_json *ks_json_get(struct ks_json *object, const char *name);

/* Adds a member, or replaces its value in place. name must last as long as the object. */
void ks_json_set(struct ks_json *object, const char *name, struct ks_json *value);

/* The same without the search, or with a NULL name for an array. */
void ks_json_append(struct ks_json *container, const char *name, size_t name_size,
		    struct ks_json *value);

/* Copies a value of json-c. */
struct ks_json *ks_json_import(struct ks_json_arena *arena, struct json_object *source);

/* The value as JSON text, by json-c's flags. It lasts as long as the value. */
const char *ks_json_format(const struct ks_json *value, int flags);

/* Appends a binary form of the value, which only this process reads. */
void ks_json_serialise(const struct ks_json *value, GString *buffer);

/* Reads such a value and advances *cursor. The result borrows the strings at *cursor. */
struct ks_json *ks_json_deserialise(struct ks_json_arena *arena, const char **cursor);

#endif
