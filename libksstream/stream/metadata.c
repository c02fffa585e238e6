#include "metadata.h"
#include "attachments.h"
#include "reader_state.h"
#include "schema.h"

/* Renumbers a message's "machine" or "stream" in place. *value is -1 if it has none. */
static int renumber_key(msgpack_object *message, const char *key, size_t count, uint16_t first,
			int64_t *value, struct ks_error *err)
{
	msgpack_object *number = (msgpack_object *)ks_map_get(message, key);

	*value = -1;
	if (!number)
		return 0;
	if (!ks_object_get_int(number, 0, (int64_t)count - 1, value))
		return ks_fail(err, "a message names a %s that the header lacks", key);
	*value += first;
	number->via.u64 = (uint64_t)*value;
	return 0;
}

static int parse_format(const struct ks_metadata_scope *scope, msgpack_object *message,
			uint16_t machine, struct ks_error *err)
{
	static const char *const framing_keys[] = { "type", "machine", NULL };
	struct ks_format format = { 0 };
	int result = ks_record_unpack(message, &ks_format_record, framing_keys, &format, err);

	if (!result)
		result = ks_reader_add_format(scope->reader, machine, &format, err);
	ks_record_release(&ks_format_record, &format);
	return result ? ks_fail_in(err, "format message") : 0;
}

static int parse_attachment(const struct ks_metadata_scope *scope, msgpack_object *message,
			    uint16_t machine, struct ks_error *err)
{
	const msgpack_object *skip_key = ks_map_get(message, "skip");
	struct ks_bytes name;
	struct ks_bytes part;
	int64_t skip = 0;

	if (!ks_object_get_bytes(ks_map_get(message, "name"), &name) ||
	    !ks_object_get_bytes(ks_map_get(message, "data"), &part) ||
	    (skip_key && !ks_object_get_int(skip_key, 0, UINT8_MAX, &skip)))
		return ks_fail(err, "an attachment has a bad name, skip or data");
	if (!scope->reader->attachments || scope->is_prescan)
		return 0;
	return ks_attachments_add(scope->reader->attachments, machine, name, part, (uint8_t)skip,
				  err);
}

int ks_metadata_parse(const struct ks_metadata_scope *scope, msgpack_object *message,
		      struct ks_error *err)
{
	const msgpack_object *type = ks_map_get(message, "type");
	const msgpack_object *copy = ks_map_get(message, "copy");
	struct ks_bytes name;
	int64_t machine;
	int64_t stream;

	if (!ks_object_get_bytes(type, &name))
		return ks_fail(err, "a message is neither an entry nor a map with a type");
	if (renumber_key(message, "machine", scope->n_machines, scope->reader->first_machine,
			 &machine, err) ||
	    renumber_key(message, "stream", scope->n_streams, scope->reader->first_stream, &stream,
			 err))
		return -1;
	if (machine < 0 &&
	    (ks_object_equals(type, "format") || ks_object_equals(type, "attachment")))
		return ks_fail(err, "a format or attachment message names no machine");
	if (ks_object_equals(type, "format"))
		return parse_format(scope, message, (uint16_t)machine, err);
	if (ks_object_equals(type, "attachment"))
		return parse_attachment(scope, message, (uint16_t)machine, err);
	if (!copy || copy->type != MSGPACK_OBJECT_BOOLEAN || !copy->via.boolean)
		return ks_fail(err, "a message of type '%.*s' is unknown and lacks \"copy\": true",
			       (int)MIN(name.size, 40), (const char *)name.data);
	return 0;
}
