#include <ksstream/bytes.h>
#include <ksstream/limits.h>

#include "schema.h"
#include "search.h"

void *ks_array_grow(void *array, size_t count, size_t element_size)
{
	/* The capacity is a power of two, so it needs no member of its own. */
	if (!(count & (count - 1)))
		array = g_realloc_n(array, count ? 2 * count : 1, element_size);
	memset((char *)array + count * element_size, 0, element_size);
	return array;
}

struct ks_header *ks_header_new(void)
{
	return g_new0(struct ks_header, 1);
}

void ks_header_free(struct ks_header *header)
{
	if (!header)
		return;
	if (header->format_index)
		g_hash_table_destroy(header->format_index);
	ks_record_release(&ks_header_record, header);
	g_free(header);
}

static bool are_formats_equal(const struct ks_format *a, const struct ks_format *b)
{
	return a->id == b->id && !strcmp(a->system, b->system) && !strcmp(a->name, b->name) &&
	       !strcmp(a->text, b->text);
}

/* Hashes 8 bytes per step: a kernel has megabytes of formats, and every stage hashes them. */
static unsigned int hash_text(const void *text)
{
	size_t size = strlen(text);
	size_t index = size % sizeof(uint64_t);
	uint64_t hash = 0;

	for (memcpy(&hash, text, index); index < size; index += sizeof(uint64_t))
		hash = ((hash ^ hash >> 32) + ks_load((const uint8_t *)text + index, 8, false)) *
		       0x9e3779b97f4a7c15;
	return (unsigned int)(hash ^ hash >> 32);
}

/* Returns the index of an equal format, adding a copy if needed. Machines share formats. */
static uint32_t intern_format(struct ks_header *header, const struct ks_format *format)
{
	struct ks_format *copy;
	void *found;

	if (!header->format_index)
		header->format_index = g_hash_table_new(hash_text, g_str_equal);
	if (g_hash_table_lookup_extended(header->format_index, format->text, NULL, &found) &&
	    are_formats_equal(&header->formats[GPOINTER_TO_UINT(found)], format))
		return GPOINTER_TO_UINT(found);
	copy = KS_APPEND(header->formats, header->n_formats);
	copy->id = format->id;
	copy->system = g_strdup(format->system);
	copy->name = g_strdup(format->name);
	copy->text = g_strdup(format->text);
	ks_extra_merge(&copy->extra, &format->extra);
	g_hash_table_insert(header->format_index, copy->text,
			    GUINT_TO_POINTER(header->n_formats - 1));
	return (uint32_t)header->n_formats - 1;
}

/* The index at which id is stored, or would be inserted, in machine->formats. */
static size_t find_format_index(const struct ks_header *header, const struct ks_machine *machine,
				int32_t id)
{
	return KS_PARTITION_POINT(i, machine->n_formats,
				  header->formats[machine->formats[i]].id < id);
}

const struct ks_format *ks_header_find_format(const struct ks_header *header, uint16_t machine,
					      int32_t id)
{
	const struct ks_machine *owner = &header->machines[machine];
	size_t index = find_format_index(header, owner, id);

	if (index == owner->n_formats || header->formats[owner->formats[index]].id != id)
		return NULL;
	return &header->formats[owner->formats[index]];
}

int ks_header_add_format(struct ks_header *header, uint16_t machine, const struct ks_format *format,
			 struct ks_error *err)
{
	const struct ks_format *existing = ks_header_find_format(header, machine, format->id);
	struct ks_machine *owner = &header->machines[machine];
	size_t index = find_format_index(header, owner, format->id);

	if (existing && !are_formats_equal(existing, format))
		return ks_fail(err, "events %s and %s both have id %d", existing->name,
			       format->name, format->id);
	if (existing)
		return 0;
	(void)KS_APPEND(owner->formats, owner->n_formats);
	memmove(&owner->formats[index + 1], &owner->formats[index],
		(owner->n_formats - 1 - index) * sizeof(*owner->formats));
	owner->formats[index] = intern_format(header, format);
	return 0;
}

int ks_header_append(struct ks_header *header, struct ks_header *from, struct ks_error *err)
{
	size_t first_machine = header->n_machines;

	if (header->n_machines + from->n_machines > KS_MAX_STREAMS ||
	    header->n_streams + from->n_streams > KS_MAX_STREAMS)
		return ks_fail(err, "too many machines or streams in all; the limit is %d",
			       KS_MAX_STREAMS);
	for (size_t m = 0; m < from->n_machines; m++) {
		struct ks_machine *machine = KS_APPEND(header->machines, header->n_machines);

		*machine = from->machines[m];
		for (size_t i = 0; i < machine->n_formats; i++)
			machine->formats[i] = intern_format(header,
							    &from->formats[machine->formats[i]]);
	}
	for (size_t s = 0; s < from->n_streams; s++) {
		struct ks_stream *stream = KS_APPEND(header->streams, header->n_streams);

		*stream = from->streams[s];
		stream->machine = (uint16_t)(stream->machine + first_machine);
	}
	from->n_machines = 0;
	from->n_streams = 0;
	ks_extra_merge(&header->extra, &from->extra);
	return 0;
}

void ks_header_add_stage(struct ks_header *header, const char *command)
{
	for (size_t m = 0; m < header->n_machines; m++) {
		struct ks_machine *machine = &header->machines[m];

		*KS_APPEND(machine->stages, machine->n_stages) = g_strdup(command);
	}
}

enum ks_unit ks_header_get_unit(const struct ks_header *header)
{
	for (size_t s = 0; s < header->n_streams; s++)
		if (header->streams[s].unit != KS_UNIT_NS)
			return header->streams[s].unit;
	return KS_UNIT_NS;
}

void ks_machine_sort_tasks(struct ks_machine *machine)
{
	size_t unique_count = 0;

	KS_SORT_BY(machine->tgids, machine->n_tgids, pid);
	KS_SORT_BY(machine->tasks, machine->n_tasks, pid);
	for (size_t i = 0; i < machine->n_tasks; i++) {
		struct ks_task task = machine->tasks[i];

		if (unique_count && machine->tasks[unique_count - 1].pid == task.pid)
			g_free(task.name);
		else
			machine->tasks[unique_count++] = task;
	}
	machine->n_tasks = unique_count;
}

const char *ks_machine_get_saved_name(const struct ks_machine *machine, int32_t pid)
{
	size_t index = KS_PARTITION_POINT(i, machine->n_tasks, machine->tasks[i].pid < pid);

	if (!pid)
		return "<idle>";
	return index < machine->n_tasks && machine->tasks[index].pid == pid ?
		       machine->tasks[index].name :
		       "<...>";
}

int32_t ks_machine_get_tgid(const struct ks_machine *machine, int32_t pid)
{
	size_t index = KS_PARTITION_POINT(i, machine->n_tgids, machine->tgids[i].pid < pid);

	return index < machine->n_tgids && machine->tgids[index].pid == pid ?
		       machine->tgids[index].tgid :
		       KS_UNKNOWN_PID;
}

bool ks_header_is_live(const struct ks_header *header)
{
	for (size_t m = 0; m < header->n_machines; m++)
		if (header->machines[m].live)
			return true;
	return false;
}
