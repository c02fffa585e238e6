#include <sys/sysmacros.h>

#include "event_types.h"
#include "exported.h"
#include "known_events.h"

constexpr guint MAX_EVENT_TYPES = 4096;

enum { GENERIC_NAME = BYTES_TAG(1), GENERIC_FIELD = BYTES_TAG(2) };
enum {
	GENERIC_FIELD_NAME = BYTES_TAG(1),
	GENERIC_FIELD_TEXT = BYTES_TAG(3),
	GENERIC_FIELD_SIGNED = VARINT_TAG(4),
	GENERIC_FIELD_UNSIGNED = VARINT_TAG(5),
};

/* GenericEventDescriptor, then protobuf's DescriptorProto and FieldDescriptorProto. */
enum {
	DESCRIPTOR_NUMBER = VARINT_TAG(1),
	DESCRIPTOR_MESSAGE = BYTES_TAG(2),
	DESCRIPTOR_SYSTEM = BYTES_TAG(3),
};
enum { MESSAGE_NAME = BYTES_TAG(1), MESSAGE_FIELD = BYTES_TAG(2) };
enum { FIELD_NAME = BYTES_TAG(1), FIELD_NUMBER = VARINT_TAG(3), FIELD_TYPE = VARINT_TAG(5) };
enum { TYPE_INT64 = 3, TYPE_INT32 = 5 };

/* One field in the body of an event. */
struct body_field {
	struct ks_bytes name; /* only in a generic event */
	struct wire_field value;
};

static void free_type(void *data)
{
	struct event_type *type = data;

	for (size_t i = 0; i < type->n_fields; i++)
		g_free(type->fields[i].name);
	for (size_t i = 0; i < type->n_specs; i++)
		g_free((char *)type->specs[i].name);
	g_free(type->fields);
	g_free(type->specs);
	g_free(type->system);
	g_free(type->name);
	g_free(type);
}

void ks_pftrace_types_init(struct event_types *types, bool is_export)
{
	types->all = g_ptr_array_new_with_free_func(free_type);
	types->by_number = g_hash_table_new(nullptr, nullptr);
	types->by_name = g_hash_table_new(g_str_hash, g_str_equal);
	types->is_export = is_export;
}

void ks_pftrace_types_release(struct event_types *types)
{
	g_clear_pointer(&types->by_name, g_hash_table_destroy);
	g_clear_pointer(&types->by_number, g_hash_table_destroy);
	g_clear_pointer(&types->all, g_ptr_array_unref);
}

struct event_type *ks_pftrace_types_find_number(const struct event_types *types, uint32_t number)
{
	return g_hash_table_lookup(types->by_number, GUINT_TO_POINTER(number));
}

struct event_type *ks_pftrace_types_find_generic(const struct event_types *types, const char *name)
{
	return g_hash_table_lookup(types->by_name, name);
}

static struct event_type *add_type(struct event_types *types, uint32_t number, const char *system,
				   const char *name, struct ks_error *err)
{
	struct event_type *type;

	if (types->all->len == MAX_EVENT_TYPES) {
		ks_error_set(err, "more than the limit of %u event types", MAX_EVENT_TYPES);
		return nullptr;
	}
	type = g_new(struct event_type, 1);
	*type = (struct event_type){ .id = ID_FIRST_TYPE + (int32_t)types->all->len,
				     .number = number,
				     .system = g_strdup(system),
				     .name = g_strdup(name) };
	g_ptr_array_add(types->all, type);
	if (number == EVENT_GENERIC)
		g_hash_table_insert(types->by_name, type->name, type);
	else
		g_hash_table_insert(types->by_number, GUINT_TO_POINTER(number), type);
	return type;
}

/* Takes ownership of field.name. */
static int add_field(struct event_type *type, struct event_field field, struct ks_error *err)
{
	if (type->n_fields == MAX_EVENT_FIELDS) {
		g_free(field.name);
		return ks_fail(err, "%s has more than the limit of %zu fields", type->name,
			       MAX_EVENT_FIELDS);
	}
	*KS_APPEND(type->fields, type->n_fields) = field;
	return 0;
}

static enum field_conversion get_conversion(const struct event_types *types, const char *name)
{
	if (!strcmp(name, "dev") || !strcmp(name, "old_dev"))
		return CONVERSION_DEVICE;
	return types->is_export && !strcmp(name, "prev_state") ? CONVERSION_EXPORT_STATE :
								 CONVERSION_NONE;
}

static struct event_type *add_numbered_type(struct event_types *types, uint32_t number,
					    struct ks_error *err)
{
	const struct known_event *known = ks_pftrace_find_known_number(number);
	g_autofree char *default_name = g_strdup_printf("event_%u", number);
	struct event_type *type = add_type(types, number, known ? known->system : nullptr,
					   known ? known->name : default_name, err);
	g_auto(GStrv) names = g_strsplit(known ? known->fields : "", " ", 0);

	for (uint32_t i = 0; type && names[i]; i++) {
		bool is_signed = names[i][0] == '-';

		if (strcmp(names[i], "_") != 0)
			*KS_APPEND(type->fields, type->n_fields) = (struct event_field){
				.name = g_strdup(names[i] + is_signed),
				.number = i + 1,
				.is_signed = is_signed,
				.conversion = get_conversion(types, names[i]),
			};
	}
	return type;
}

int ks_pftrace_types_add_descriptor(struct event_types *types, struct ks_bytes descriptor,
				    struct ks_error *err)
{
	uint32_t number = (uint32_t)wire_find_field(descriptor, DESCRIPTOR_NUMBER).value;
	struct ks_bytes message = wire_find_field(descriptor, DESCRIPTOR_MESSAGE).bytes;
	struct wire wire = wire_open(message);
	g_autofree char *system = nullptr;
	g_autofree char *name = nullptr;
	struct event_type *type;
	struct wire_field field;

	if (number <= EVENT_GENERIC || !message.size)
		return ks_fail(err, "malformed event descriptor");
	if (ks_pftrace_types_find_number(types, number))
		return 0;
	system = wire_copy_string(wire_find_field(descriptor, DESCRIPTOR_SYSTEM).bytes,
				  MAX_NAME_SIZE);
	name = wire_copy_string(wire_find_field(message, MESSAGE_NAME).bytes, MAX_NAME_SIZE);
	type = add_type(types, number, *system ? system : nullptr, name, err);
	while (type && wire_read_field(&wire, &field)) {
		uint64_t field_type = wire_find_field(field.bytes, FIELD_TYPE).value;
		struct event_field described = {
			.number = (uint32_t)wire_find_field(field.bytes, FIELD_NUMBER).value,
			.is_signed = field_type == TYPE_INT64 || field_type == TYPE_INT32,
		};

		if (field.tag != MESSAGE_FIELD)
			continue;
		described.name = wire_copy_string(wire_find_field(field.bytes, FIELD_NAME).bytes,
						  MAX_NAME_SIZE);
		if (add_field(type, described, err))
			return -1;
	}
	if (wire.is_malformed)
		return ks_fail(err, "malformed event descriptor");
	return type ? 0 : -1;
}

struct event_type *ks_pftrace_types_get(struct event_types *types, const struct event *event,
					struct ks_error *err)
{
	struct event_type *type;

	if (event->number == EVENT_GENERIC) {
		struct ks_bytes bytes = wire_find_field(event->body, GENERIC_NAME).bytes;
		size_t size = MIN(bytes.size, MAX_NAME_SIZE);
		char name[MAX_NAME_SIZE + 1];

		memcpy(name, bytes.data, size);
		name[size] = '\0';
		return ks_pftrace_types_find_generic(types, name) ?:
			       add_type(types, EVENT_GENERIC, nullptr, name, err);
	}
	type = ks_cache_get(&types->cache, event->number);
	if (type)
		return type;
	type = ks_pftrace_types_find_number(types, event->number) ?:
		       add_numbered_type(types, event->number, err);
	return type ? ks_cache_put(&types->cache, event->number, type) : nullptr;
}

/* False at the end of the body, or if it is malformed. Skips a generic field without a value. */
static bool read_body_field(const struct event_type *type, struct wire *body,
			    struct body_field *result)
{
	struct wire_field outer, field;

	*result = (struct body_field){ .name.data = (const uint8_t *)"" };
	if (type->number != EVENT_GENERIC)
		return wire_read_field(body, &result->value);
	while (!result->value.tag && wire_read_field(body, &outer)) {
		struct wire wire = wire_open(outer.bytes);

		while (outer.tag == GENERIC_FIELD && wire_read_field(&wire, &field)) {
			if (field.tag == GENERIC_FIELD_NAME)
				result->name = field.bytes;
			else if (field.tag == GENERIC_FIELD_TEXT ||
				 field.tag == GENERIC_FIELD_SIGNED ||
				 field.tag == GENERIC_FIELD_UNSIGNED)
				result->value = field;
		}
		if (wire.is_malformed)
			wire_set_malformed(body);
	}
	result->name.size = strnlen((const char *)result->name.data,
				    MIN(result->name.size, MAX_NAME_SIZE));
	return result->value.tag && !body->is_malformed;
}

/* Returns n_fields if there is none. Fields usually come in order, so it starts at first_index. */
static size_t find_field_index(const struct event_type *type, const struct body_field *field,
			       size_t first_index)
{
	for (size_t i = 0, index = first_index; i < type->n_fields; i++, index++) {
		if (index >= type->n_fields)
			index = 0;
		if (type->number == EVENT_GENERIC ?
			    ks_bytes_equal_string(field->name, type->fields[index].name) :
			    wire_get_number(&field->value) == type->fields[index].number)
			return index;
	}
	return type->n_fields;
}

static struct event_field make_field(const struct event_type *type, const struct body_field *field)
{
	uint32_t number = wire_get_number(&field->value);

	if (type->number == EVENT_GENERIC)
		return (struct event_field){ .name = wire_copy_string(field->name, MAX_NAME_SIZE) };
	return (struct event_field){ .name = g_strdup_printf("field_%u", number),
				     .number = number,
				     .is_signed = true };
}

int ks_pftrace_type_add_event(struct event_type *type, struct ks_bytes body, struct ks_error *err)
{
	struct wire wire = wire_open(body);
	struct body_field found;

	type->event_count++;
	for (size_t index = 0; read_body_field(type, &wire, &found); index++) {
		bool is_text = wire_get_type(&found.value) == WIRE_BYTES;
		struct event_field *field;

		index = find_field_index(type, &found, index);
		if (index == type->n_fields && add_field(type, make_field(type, &found), err))
			return -1;
		field = &type->fields[index];
		if (field->last_event && field->is_text != is_text)
			return ks_fail(err, "field %s of %s is both a number and a string",
				       field->name, type->name);
		field->is_text = is_text;
		field->is_signed |= type->number == EVENT_GENERIC &&
				    found.value.tag == GENERIC_FIELD_SIGNED;
		field->is_repeated |= field->last_event == type->event_count;
		field->last_event = type->event_count;
		field->value_bits |= found.value.value;
	}
	return wire.is_malformed ? ks_fail(err, "malformed %s event", type->name) : 0;
}

bool ks_pftrace_type_read_field(const struct event_type *type, struct ks_bytes body,
				const char *name, struct wire_field *value)
{
	struct wire wire = wire_open(body);
	struct body_field found;

	for (size_t index = 0; read_body_field(type, &wire, &found); index++) {
		index = find_field_index(type, &found, index);
		if (index < type->n_fields && !strcmp(type->fields[index].name, name)) {
			*value = found.value;
			return true;
		}
	}
	return false;
}

static int64_t convert_number(enum field_conversion conversion, uint64_t value)
{
	constexpr unsigned int kernel_minor_bits = 20;

	if (conversion == CONVERSION_DEVICE)
		return major(value) << kernel_minor_bits | minor(value);
	return conversion == CONVERSION_EXPORT_STATE ? ks_pftrace_decode_export_state(value) :
						       (int64_t)value;
}

uint32_t ks_pftrace_type_encode(const struct event_type *type, const struct event *event,
				uint8_t *payload, struct ks_error *err)
{
	union ks_value by_field[MAX_EVENT_FIELDS], by_spec[MAX_EVENT_FIELDS];
	struct wire wire = wire_open(event->body);
	struct body_field found;
	uint32_t size;

	for (size_t i = 0; i < type->n_fields; i++)
		by_field[i] = type->fields[i].is_text ? (union ks_value){ .bytes = {} } :
							(union ks_value){ .number = 0 };
	for (size_t index = 0; read_body_field(type, &wire, &found); index++) {
		index = find_field_index(type, &found, index);
		if (index == type->n_fields)
			continue;
		if (type->fields[index].is_text)
			by_field[index].bytes = found.value.bytes;
		else
			by_field[index].number = convert_number(type->fields[index].conversion,
								found.value.value);
	}
	for (size_t i = 0; i < type->n_specs; i++)
		by_spec[i] = by_field[type->specs[i].tag];
	ks_payload_encode_common(payload, type->id, event->pid);
	payload[COMMON_FLAGS_OFFSET] = event->flags;
	size = ks_payload_encode(payload, UINT16_MAX, type->specs, by_spec, type->n_specs);
	if (!size)
		ks_error_set(err, "a %s event exceeds the limit of %d bytes", type->name,
			     UINT16_MAX);
	return size;
}
