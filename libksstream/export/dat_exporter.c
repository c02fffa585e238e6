#include <inttypes.h>

#include <ksstream/names.h>

#include "clock/clock_check.h"
#include "dat_exporter.h"
#include "dat_metadata.h"
#include "event/classifier.h"
#include "event/derived.h"
#include "event/filtered.h"
#include "event/layout.h"
#include "event/pool.h"

struct stream_pages {
	struct ks_cpu_pages *cpus; /* by id */
	size_t cpu_count;
};

struct event_state {
	unsigned int address_alignment;
	bool has_hidden_entries;
};

struct ks_dat_exporter {
	struct ks_header *header;
	struct ks_symbols *symbols;
	struct ks_names *names;
	struct ks_classifier *event_states;
	const struct ks_stream *first_stream; /* of the first exported event; NULL before it */
	struct ks_page_store *stores; /* by machine */
	struct stream_pages *streams;
	GHashTable *used_events;
	GHashTable *used_pids;
	struct ks_cache *used_pid_cache;
	GString *task_names;
};

static void *classify_event(void *context, const struct ks_event *event)
{
	struct ks_dat_exporter *exporter = context;
	struct event_state *state = g_new0(struct event_state, 1);

	state->address_alignment = ks_event_get_address_alignment(event);
	g_hash_table_add(exporter->used_events, GINT_TO_POINTER(event->id));
	return state;
}

static void release_pages(void *data)
{
	const struct ks_dat_exporter *exporter = data;

	for (size_t s = 0; s < exporter->header->n_streams; s++) {
		for (size_t cpu = 0; cpu < exporter->streams[s].cpu_count; cpu++)
			ks_cpu_pages_release(&exporter->streams[s].cpus[cpu]);
		g_free(exporter->streams[s].cpus);
	}
	for (size_t m = 0; m < exporter->header->n_machines; m++)
		ks_spill_release(&exporter->stores[m].spill);
}

struct ks_dat_exporter *ks_dat_exporter_new(struct ks_header *header, struct ks_events *events,
					    struct ks_symbols *symbols)
{
	struct ks_dat_exporter *exporter = KS_NEW(events, struct ks_dat_exporter, 1);

	*exporter = (struct ks_dat_exporter){
		.header = header,
		.symbols = symbols,
		.names = ks_names_new(events),
		.event_states = ks_classifier_new(events, classify_event, exporter),
		.stores = KS_NEW(events, struct ks_page_store, header->n_machines),
		.streams = KS_NEW(events, struct stream_pages, header->n_streams),
		.used_events = KS_OWN(events, g_hash_table_new(nullptr, nullptr)),
		.used_pids = KS_OWN(events, g_hash_table_new(nullptr, nullptr)),
		.used_pid_cache = KS_NEW(events, struct ks_cache, 1),
		.task_names = KS_OWN(events, g_string_new(nullptr)),
	};
	for (size_t m = 0; m < header->n_machines; m++)
		exporter->stores[m] = (struct ks_page_store){
			.big_endian = header->machines[m].big_endian,
			.long_size = ks_get_long_size(&header->machines[m]),
			.page_size = KS_DAT_MIN_PAGE_SIZE,
		};
	return ks_events_own(events, exporter, release_pages);
}

static struct ks_cpu_pages *get_cpu_pages(struct ks_dat_exporter *exporter,
					  const struct ks_entry *entry)
{
	struct stream_pages *stream = &exporter->streams[entry->stream];

	while (stream->cpu_count <= entry->cpu)
		(void)KS_APPEND(stream->cpus, stream->cpu_count);
	return &stream->cpus[entry->cpu];
}

/* A file has one machine and one clock. */
static int check_stream(struct ks_dat_exporter *exporter, const struct ks_stream *stream,
			struct ks_error *err)
{
	const struct ks_header *header = exporter->header;
	const struct ks_stream *first = exporter->first_stream = exporter->first_stream ?: stream;

	if (stream == first ||
	    (stream->machine == first->machine &&
	     ks_check_clock_unit(header, stream) == ks_check_clock_unit(header, first)))
		return 0;
	return ks_fail_as(
		err, KS_ERROR_SEVERAL_MACHINES,
		"a trace.dat holds one %s, but there are events of stream %td (%s) and stream %td (%s)",
		stream->machine == first->machine ? "clock unit" : "machine",
		first - header->streams, header->machines[first->machine].source,
		stream - header->streams, header->machines[stream->machine].source);
}

/*
 * The saved name, as in the original. Readers learn the others from the scheduler's events,
 * except those that only removed entries stated, which ks/task_name carries.
 */
static void add_task_name(struct ks_dat_exporter *exporter, const struct ks_entry *entry)
{
	uint16_t index = exporter->header->streams[entry->stream].machine;
	const struct ks_machine *machine = &exporter->header->machines[index];
	uint64_t key = ks_cache_make_key(0, entry->pid);
	const char *name;

	if (ks_cache_get(exporter->used_pid_cache, key))
		return;
	ks_cache_put(exporter->used_pid_cache, key, exporter->used_pids);
	if (!g_hash_table_add(exporter->used_pids, GINT_TO_POINTER(entry->pid)))
		return;
	name = ks_machine_get_saved_name(machine, entry->pid);
	if (!strcmp(name, "<...>") && (entry->event == KS_EVENT_TASK_NAME || !machine->n_tasks))
		name = ks_names_get(exporter->names, index, entry->pid);
	if (entry->pid > 0 && *name && strcmp(name, "<...>") != 0)
		g_string_append_printf(exporter->task_names, "%" PRId32 " %s\n", entry->pid, name);
}

static int add_entry(struct ks_dat_exporter *exporter, struct ks_entry *entry, struct ks_error *err)
{
	const struct ks_stream *stream = &exporter->header->streams[entry->stream];
	struct ks_machine *machine = &exporter->header->machines[stream->machine];
	struct ks_page_store *store = &exporter->stores[stream->machine];
	struct event_state *state;

	if (entry->ts < 0)
		return ks_fail_as(err, KS_ERROR_NEGATIVE_TIME,
				  "%s: a trace.dat cannot hold the negative time %" PRId64,
				  machine->source, entry->ts);
	if (entry->event == KS_EVENT_LOST)
		return ks_cpu_pages_add_gap(get_cpu_pages(exporter, entry), store, entry->ts,
					    ks_mark_get_value(entry), err);
	state = ks_classifier_get(exporter->event_states, entry->stream, entry->event);
	if (!(entry->visible & KS_VISIBLE_TEXT)) {
		if (!state->has_hidden_entries &&
		    ks_machine_get_filter_state(machine, entry->event) == KS_INTACT)
			*KS_APPEND(machine->thinned, machine->n_thinned) = entry->event;
		state->has_hidden_entries = true;
		return 0;
	}
	if (check_stream(exporter, stream, err))
		return -1;
	entry->pid = ks_entry_get_recorded_pid(exporter->header, entry);
	add_task_name(exporter, entry);
	ks_symbols_mark_used(exporter->symbols, exporter->header, entry, state->address_alignment);
	return ks_cpu_pages_add_event(get_cpu_pages(exporter, entry), store, entry, err);
}

int ks_dat_exporter_add(struct ks_dat_exporter *exporter, const struct ks_matrix *matrix,
			struct ks_error *err)
{
	for (uint32_t i = 0; i < matrix->count; i++) {
		struct ks_entry entry = ks_matrix_get_entry(matrix, i);

		ks_names_update(exporter->names, &entry);
		if (entry.event == KS_EVENT_TASK_NAME)
			add_task_name(exporter, &entry);
		else if ((entry.event >= 0 || entry.event == KS_EVENT_LOST) &&
			 add_entry(exporter, &entry, err))
			return -1;
	}
	return 0;
}

static int list_buffers(struct ks_dat_exporter *exporter, struct ks_dat_metadata *metadata,
			struct ks_error *err)
{
	KS_APPEND(metadata->buffers, metadata->buffer_count)->name = "";
	for (size_t s = 0; s < exporter->header->n_streams; s++) {
		const struct ks_stream *stream = &exporter->header->streams[s];
		const struct stream_pages *pages = &exporter->streams[s];
		struct ks_dat_buffer *buffer = metadata->buffers;

		if (stream->machine != metadata->machine || !pages->cpu_count)
			continue;
		for (size_t cpu = 0; cpu < pages->cpu_count; cpu++)
			if (ks_cpu_pages_flush(&pages->cpus[cpu],
					       &exporter->stores[stream->machine], err))
				return -1;
		if (*stream->buffer || buffer->cpus)
			buffer = KS_APPEND(metadata->buffers, metadata->buffer_count);
		*buffer = (struct ks_dat_buffer){ stream->buffer, pages->cpus, pages->cpu_count };
	}
	return 0;
}

static int write_file(const struct ks_dat_metadata *metadata, void (*write)(const void *, size_t),
		      struct ks_error *err)
{
	g_autoptr(GByteArray) bytes = ks_dat_encode_metadata(metadata);

	write(bytes->data, bytes->len);
	for (size_t b = 0; b < metadata->buffer_count; b++)
		for (size_t cpu = 0; cpu < metadata->buffers[b].cpu_count; cpu++)
			if (ks_cpu_pages_write(&metadata->buffers[b].cpus[cpu], metadata->store,
					       write, err))
				return -1;
	return 0;
}

int ks_dat_exporter_finish(struct ks_dat_exporter *exporter, void (*write)(const void *, size_t),
			   struct ks_error *err)
{
	static const struct ks_stream no_stream = { .clock = "" };
	struct ks_dat_metadata metadata = {
		.header = exporter->header,
		.stream = exporter->first_stream,
		.used_events = exporter->used_events,
		.task_names = exporter->task_names->str,
	};
	int result;

	if (!exporter->header->n_machines)
		return ks_fail(err, "the input has no machine");
	if (!metadata.stream)
		metadata.stream = exporter->header->n_streams ? exporter->header->streams :
								&no_stream;
	metadata.machine = metadata.stream->machine;
	metadata.store = &exporter->stores[metadata.machine];
	g_autofree char *kallsyms = ks_symbols_take_used(exporter->symbols, metadata.machine,
							 "kallsyms");
	g_autofree char *printk = ks_symbols_take_used(exporter->symbols, metadata.machine,
						       "printk");

	metadata.kallsyms = kallsyms;
	metadata.printk = printk;
	result = list_buffers(exporter, &metadata, err) ?: write_file(&metadata, write, err);
	g_free(metadata.buffers);
	return result;
}
