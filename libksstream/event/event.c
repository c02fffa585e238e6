#include <fnmatch.h>

#include "derived.h"
#include "layout.h"
#include "pool.h"

/* Ids are looked up in pages, so that a machine costs only what it uses. */
enum { PAGE = 256, PAGES = (KS_MAX_EVENT - KS_MIN_EVENT) / PAGE + 1 };

struct machine_events {
	struct ks_event **pages[PAGES];
};

struct owned_object {
	void *object;
	GDestroyNotify destroy;
};

struct ks_events {
	const struct ks_header *header;
	struct machine_events *machines;
	uint32_t event_count;
	struct owned_object *pool;
	size_t pool_size;
	GStringChunk *names;
};

struct ks_events *ks_events_new(const struct ks_header *header)
{
	struct ks_events *events = g_new0(struct ks_events, 1);

	events->header = header;
	events->machines = KS_NEW(events, struct machine_events, header->n_machines);
	events->names = KS_OWN(events, g_string_chunk_new(PAGE));
	return events;
}

void ks_events_free(struct ks_events *events)
{
	if (!events)
		return;
	for (size_t i = events->pool_size; i--;)
		events->pool[i].destroy(events->pool[i].object);
	g_free(events->pool);
	g_free(events);
}

void *ks_events_own(struct ks_events *events, void *object, GDestroyNotify destroy)
{
	*KS_APPEND(events->pool, events->pool_size) = (struct owned_object){ object, destroy };
	return object;
}

void ks_free_string(void *string)
{
	g_string_free(string, TRUE);
}

void ks_free_indirect(void *pointer_address)
{
	g_clear_pointer((void **)pointer_address, g_free);
}

const struct ks_header *ks_events_get_header(const struct ks_events *events)
{
	return events->header;
}

static struct ks_event *create_event(struct ks_events *events, uint16_t machine, int32_t id)
{
	const struct ks_format *format = ks_header_find_format(events->header, machine, id);
	struct ks_event *event = KS_NEW(events, struct ks_event, 1);

	event->id = id;
	event->machine = machine;
	event->index = events->event_count++;
	KS_OWN_ARRAY(events, event->fields);
	if (format) {
		event->system = format->system;
		event->name = format->name;
		event->text = format->text;
		ks_layout_parse(event, &events->header->machines[machine], events->names);
	} else {
		g_autofree char *name = g_strdup_printf("unknown_%d", id);

		event->system = "";
		event->name = g_string_chunk_insert(events->names, name);
		event->format_error = "the trace has no format for it";
	}
	ks_derived_classify(event);
	return event;
}

const struct ks_event *ks_events_get(struct ks_events *events, uint16_t machine, int32_t id)
{
	uint32_t slot = (uint32_t)(id - KS_MIN_EVENT);
	struct ks_event ***page = &events->machines[machine].pages[slot / PAGE];
	struct ks_event **event;

	if (G_UNLIKELY(!*page))
		*page = KS_NEW(events, struct ks_event *, PAGE);
	event = &(*page)[slot % PAGE];
	/* An id that was asked for too early may have got its format since. */
	if (G_UNLIKELY(!*event ||
		       (!(*event)->text && ks_header_find_format(events->header, machine, id))))
		*event = create_event(events, machine, id);
	return *event;
}

const struct ks_event *ks_events_of(struct ks_events *events, const struct ks_entry *entry)
{
	return ks_events_get(events, events->header->streams[entry->stream].machine, entry->event);
}

bool ks_event_matches(const char *pattern, const char *system, const char *name)
{
	const char *separator = strpbrk(pattern, "/:");
	g_autofree char *system_pattern = NULL;

	if (!separator)
		return !fnmatch(pattern, name, 0);
	system_pattern = g_strndup(pattern, (size_t)(separator - pattern));
	return !fnmatch(separator + 1, name, 0) && !fnmatch(system_pattern, system, 0);
}

const struct ks_field *ks_event_find_field(const struct ks_event *event, const char *name)
{
	for (size_t i = 0; i < event->n_fields; i++)
		if (!strcmp(event->fields[i].name, name))
			return &event->fields[i];
	return NULL;
}

const struct ks_field *ks_event_find_marker_field(const struct ks_event *event)
{
	const struct ks_field *text = ks_event_find_field(event, "buf");

	return text && text->kind == KS_FIELD_STRING && !strcmp(event->name, "print") ? text : NULL;
}

bool ks_field_read_bytes(const struct ks_field *field, const struct ks_entry *entry,
			 struct ks_bytes *bytes)
{
	if (!ks_field_read_extent(field, entry, bytes))
		return false;
	bytes->size = field->kind == KS_FIELD_STRING ?
			      strnlen((const char *)bytes->data, bytes->size) :
			      bytes->size & ~(field->width - 1U);
	return true;
}
