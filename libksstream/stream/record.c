#include <inttypes.h>

#include <ksstream/limits.h>

#include "record.h"

constexpr size_t TGID_SIZE = 2 * sizeof(int32_t);

static void *get_member(const void *value, size_t offset)
{
	return (char *)value + offset;
}

/* A key's values: the member itself, or the elements of its list. */
static char *get_elements(const struct ks_record_key *key, const void *value, size_t *count)
{
	*count = key->count_offset ? *(size_t *)get_member(value, key->count_offset) : 1;
	return key->count_offset ? *(char **)get_member(value, key->offset) :
				   get_member(value, key->offset);
}

static void pack_value(msgpack_packer *packer, const struct ks_record_key *key, const void *value)
{
	const struct ks_time_range *range = value;
	unsigned int width = (unsigned int)key->size;
	uint64_t bits;

	switch (key->type) {
	case KS_KEY_INT:
		bits = ks_load(value, width, G_BYTE_ORDER == G_BIG_ENDIAN);
		msgpack_pack_int64(packer, key->min < 0 && width == sizeof(int32_t) ?
						   (int32_t)bits :
						   (int64_t)bits);
		break;
	case KS_KEY_U64:
		msgpack_pack_uint64(packer, *(const uint64_t *)value);
		break;
	case KS_KEY_BOOL:
		(*(const bool *)value ? msgpack_pack_true : msgpack_pack_false)(packer);
		break;
	case KS_KEY_TEXT:
		ks_pack_text(packer, *(char *const *)value);
		break;
	case KS_KEY_UNIT:
		ks_pack_text(packer, ks_unit_names[*(const enum ks_unit *)value]);
		break;
	case KS_KEY_RANGE:
		msgpack_pack_array(packer, ks_time_range_is_empty(*range) ? 0 : 2);
		if (!ks_time_range_is_empty(*range)) {
			msgpack_pack_int64(packer, range->first);
			msgpack_pack_int64(packer, range->last);
		}
		break;
	default:
		msgpack_pack_map(packer, ks_record_count_keys(key->record, value));
		ks_record_pack_keys(packer, key->record, value);
		break;
	}
}

static void pack_tasks(msgpack_packer *packer, const struct ks_task *tasks, size_t count)
{
	size_t size = 0;

	for (size_t i = 0; i < count; i++)
		size += sizeof(int32_t) + strlen(tasks[i].name) + 1;
	msgpack_pack_bin(packer, size);
	for (size_t i = 0; i < count; i++) {
		uint8_t pid[sizeof(int32_t)];

		ks_store(pid, sizeof(pid), false, (uint32_t)tasks[i].pid);
		msgpack_pack_bin_body(packer, pid, sizeof(pid));
		msgpack_pack_bin_body(packer, tasks[i].name, strlen(tasks[i].name) + 1);
	}
}

static void pack_tgids(msgpack_packer *packer, const struct ks_tgid *tgids, size_t count)
{
	msgpack_pack_bin(packer, count * TGID_SIZE);
	for (size_t i = 0; i < count; i++) {
		uint8_t pair[TGID_SIZE];

		ks_store(pair, sizeof(int32_t), false, (uint32_t)tgids[i].pid);
		ks_store(pair + sizeof(int32_t), sizeof(int32_t), false, (uint32_t)tgids[i].tgid);
		msgpack_pack_bin_body(packer, pair, sizeof(pair));
	}
}

static const struct ks_extra *get_extra(const struct ks_record *record, const void *value)
{
	static const struct ks_extra none;

	return record->extra_offset ? get_member(value, record->extra_offset) : &none;
}

size_t ks_record_count_keys(const struct ks_record *record, const void *value)
{
	return record->n_keys + get_extra(record, value)->count;
}

void ks_record_pack_keys(msgpack_packer *packer, const struct ks_record *record, const void *value)
{
	const struct ks_extra *extra = get_extra(record, value);

	for (size_t k = 0; k < record->n_keys; k++) {
		const struct ks_record_key *key = &record->keys[k];
		size_t count;
		const char *first = get_elements(key, value, &count);

		ks_pack_text(packer, key->name);
		if (key->type == KS_KEY_TASKS) {
			pack_tasks(packer, (const struct ks_task *)first, count);
			continue;
		}
		if (key->type == KS_KEY_TGIDS) {
			pack_tgids(packer, (const struct ks_tgid *)first, count);
			continue;
		}
		if (key->count_offset)
			msgpack_pack_array(packer, count);
		for (size_t i = 0; i < count; i++)
			pack_value(packer, key, first + i * key->size);
	}
	packer->callback(packer->data, extra->packed, extra->size);
}

static int unpack_range(const msgpack_object *object, struct ks_time_range *range,
			struct ks_error *err)
{
	const msgpack_object_array *ends = &object->via.array;

	*range = KS_TIME_RANGE_EMPTY;
	if (object->type == MSGPACK_OBJECT_ARRAY &&
	    (!ends->size ||
	     (ends->size == 2 &&
	      ks_object_get_int(&ends->ptr[0], INT64_MIN, INT64_MAX, &range->first) &&
	      ks_object_get_int(&ends->ptr[1], range->first, INT64_MAX, &range->last))))
		return 0;
	return ks_fail(err, "must be [first, last] or []");
}

static int unpack_value(const msgpack_object *object, const struct ks_record_key *key, void *value,
			struct ks_error *err)
{
	struct ks_bytes text;
	int64_t number;

	switch (key->type) {
	case KS_KEY_INT:
		if (!ks_object_get_int(object, key->min, key->max, &number))
			return ks_fail(err, "must be an integer from %" PRId64 " to %" PRId64,
				       key->min, key->max);
		ks_store(value, (unsigned int)key->size, G_BYTE_ORDER == G_BIG_ENDIAN,
			 (uint64_t)number);
		return 0;
	case KS_KEY_U64:
		if (object->type != MSGPACK_OBJECT_POSITIVE_INTEGER)
			return ks_fail(err, "must be an unsigned integer");
		*(uint64_t *)value = object->via.u64;
		return 0;
	case KS_KEY_BOOL:
		if (object->type != MSGPACK_OBJECT_BOOLEAN)
			return ks_fail(err, "must be true or false");
		*(bool *)value = object->via.boolean;
		return 0;
	case KS_KEY_TEXT:
		if (!ks_object_get_bytes(object, &text) || memchr(text.data, 0, text.size))
			return ks_fail(err, "must be text without a NUL");
		*(char **)value = g_strndup((const char *)text.data, text.size);
		return 0;
	case KS_KEY_UNIT:
		for (enum ks_unit unit = KS_UNIT_NS; ks_unit_names[unit]; unit++) {
			*(enum ks_unit *)value = unit;
			if (ks_object_equals(object, ks_unit_names[unit]))
				return 0;
		}
		return ks_fail(err, "must be ns, cycles, jiffies or counts");
	case KS_KEY_RANGE:
		return unpack_range(object, value, err);
	default:
		return ks_record_unpack(object, key->record, NULL, value, err);
	}
}

static int unpack_list(const msgpack_object *list, const struct ks_record_key *key, void *value,
		       struct ks_error *err)
{
	char **array = get_member(value, key->offset);
	size_t *count = get_member(value, key->count_offset);

	if (list->type != MSGPACK_OBJECT_ARRAY)
		return ks_fail(err, "%s: must be an array", key->name);
	if (!list->via.array.size)
		return 0;
	/* A power of two, so that KS_APPEND() can extend it. */
	*array = g_try_malloc0_n((size_t)1 << g_bit_storage(list->via.array.size), key->size);
	if (!*array)
		return ks_fail(err, "%s: out of memory for %u items", key->name,
			       list->via.array.size);
	while (*count < list->via.array.size) {
		size_t i = (*count)++;

		if (unpack_value(&list->via.array.ptr[i], key, *array + i * key->size, err))
			return ks_fail_in(err, "%s[%zu]", key->name, i);
	}
	return 0;
}

static int unpack_tasks(const msgpack_object *object, struct ks_task **tasks, size_t *count,
			struct ks_error *err)
{
	struct ks_bytes rest;

	if (!ks_object_get_bytes(object, &rest))
		return ks_fail(err, "tasks: must be a bin");
	while (rest.size) {
		const uint8_t *name = rest.data + MIN(sizeof(int32_t), rest.size);
		const uint8_t *end = memchr(name, 0, rest.size - (size_t)(name - rest.data));

		if (!end)
			return ks_fail(err, "tasks: the last name is not NUL-terminated");
		if (*count == KS_MAX_TASKS)
			return ks_fail(err, "tasks: more than the limit of %d", KS_MAX_TASKS);
		*KS_APPEND(*tasks, *count) =
			(struct ks_task){ (int32_t)ks_load(rest.data, sizeof(int32_t), false),
					  g_strdup((const char *)name) };
		rest = (struct ks_bytes){ end + 1, rest.size - (size_t)(end + 1 - rest.data) };
	}
	return 0;
}

static int unpack_tgids(const msgpack_object *object, struct ks_tgid **tgids, size_t *count,
			struct ks_error *err)
{
	struct ks_bytes bytes;

	if (!ks_object_get_bytes(object, &bytes) || bytes.size % TGID_SIZE ||
	    bytes.size / TGID_SIZE > KS_MAX_TASKS)
		return ks_fail(err, "tgids: must be a bin of at most %d pairs of 32-bit integers",
			       KS_MAX_TASKS);
	for (size_t offset = 0; offset < bytes.size; offset += TGID_SIZE)
		*KS_APPEND(*tgids, *count) = (struct ks_tgid){
			(int32_t)ks_load(bytes.data + offset, sizeof(int32_t), false),
			(int32_t)ks_load(bytes.data + offset + sizeof(int32_t), sizeof(int32_t),
					 false)
		};
	return 0;
}

static int unpack_key(const msgpack_object *map, const struct ks_record_key *key, void *value,
		      struct ks_error *err)
{
	const msgpack_object *object = ks_map_get(map, key->name);

	if (!object)
		return key->required ? ks_fail(err, "\"%s\" is missing", key->name) : 0;
	if (key->type == KS_KEY_TASKS)
		return unpack_tasks(object, get_member(value, key->offset),
				    get_member(value, key->count_offset), err);
	if (key->type == KS_KEY_TGIDS)
		return unpack_tgids(object, get_member(value, key->offset),
				    get_member(value, key->count_offset), err);
	if (key->count_offset)
		return unpack_list(object, key, value, err);
	return unpack_value(object, key, get_member(value, key->offset), err) ?
		       ks_fail_in(err, "%s", key->name) :
		       0;
}

static bool is_known_key(const msgpack_object *name, const struct ks_record *record,
			 const char *const *skip)
{
	for (size_t k = 0; k < record->n_keys; k++)
		if (ks_object_equals(name, record->keys[k].name))
			return true;
	for (; skip && *skip; skip++)
		if (ks_object_equals(name, *skip))
			return true;
	return false;
}

static void append_extra(struct ks_extra *extra, const void *pair, size_t size)
{
	extra->packed = g_realloc(extra->packed, extra->size + size);
	memcpy(extra->packed + extra->size, pair, size);
	extra->size += size;
	extra->count++;
}

/* Bounds the work of merging unknown keys. */
enum { MAX_KEYS = 1024 };

int ks_record_unpack(const msgpack_object *map, const struct ks_record *record,
		     const char *const *skip, void *value, struct ks_error *err)
{
	if (map->type != MSGPACK_OBJECT_MAP || map->via.map.size > MAX_KEYS)
		return ks_fail(err, "must be a map of at most %d keys", MAX_KEYS);
	for (size_t k = 0; k < record->n_keys; k++)
		if (unpack_key(map, &record->keys[k], value, err))
			return -1;
	for (uint32_t i = 0; i < map->via.map.size; i++) {
		const msgpack_object_kv *pair = &map->via.map.ptr[i];
		g_autoptr(GString) packed = NULL;
		msgpack_packer packer;

		if (is_known_key(&pair->key, record, skip))
			continue;
		if (!record->extra_offset)
			return ks_fail(err, "has a key that this version cannot apply");
		packed = g_string_new(NULL);
		ks_packer_init(&packer, packed);
		msgpack_pack_object(&packer, pair->key);
		msgpack_pack_object(&packer, pair->val);
		append_extra(get_member(value, record->extra_offset), packed->str, packed->len);
	}
	return 0;
}

void ks_record_set_defaults(const struct ks_record *record, void *value)
{
	for (const struct ks_record_key *key = record->keys; key < record->keys + record->n_keys;
	     key++) {
		size_t count;
		char *element = get_elements(key, value, &count);

		for (; key->type == KS_KEY_RECORD && count--; element += key->size)
			ks_record_set_defaults(key->record, element);
		if (key->type == KS_KEY_TEXT && !key->count_offset && !*(char **)element)
			*(char **)element = g_strdup("");
	}
}

void ks_record_release(const struct ks_record *record, void *value)
{
	for (size_t k = 0; k < record->n_keys; k++) {
		const struct ks_record_key *key = &record->keys[k];
		size_t count;
		char *first = get_elements(key, value, &count);

		for (size_t i = 0; i < count; i++) {
			void *element = first + i * key->size;

			if (key->type == KS_KEY_TEXT)
				g_free(*(char **)element);
			else if (key->type == KS_KEY_TASKS)
				g_free(((struct ks_task *)element)->name);
			else if (key->type == KS_KEY_RECORD)
				ks_record_release(key->record, element);
		}
		if (key->count_offset)
			g_free(first);
	}
	if (record->extra_offset)
		g_free(((struct ks_extra *)get_member(value, record->extra_offset))->packed);
}

/* The size of value_count complete msgpack values at offset. */
static size_t measure_values(const struct ks_extra *extra, size_t offset, uint64_t value_count)
{
	struct ks_frame frame = { .pending_count = value_count };
	struct ks_error unused;

	ks_frame_scan(&frame, (const uint8_t *)extra->packed + offset, extra->size - offset,
		      &unused);
	return frame.size;
}

void ks_extra_merge(struct ks_extra *extra, const struct ks_extra *from)
{
	for (size_t offset = 0; offset < from->size; offset += measure_values(from, offset, 2)) {
		size_t key_size = measure_values(from, offset, 1);
		size_t position = 0;

		while (position < extra->size &&
		       (measure_values(extra, position, 1) != key_size ||
			memcmp(extra->packed + position, from->packed + offset, key_size) != 0))
			position += measure_values(extra, position, 2);
		if (position == extra->size)
			append_extra(extra, from->packed + offset, measure_values(from, offset, 2));
	}
}
