/* The template stream: its header, attachments, task names, tgids, time ranges and entry counts. */
#include <zstd.h>

#include <ksstream/names.h>

#include "event/classifier.h"
#include "packer_state.h"

constexpr int ZSTD_LEVEL = 1;

struct event_class {
	struct named_event *event;
	bool is_wait;
};

static void *classify_event(void *packer, const struct ks_event *event)
{
	struct event_class class = { ks_pack_get_format_event(packer, event->machine, event->system,
							      event->name),
				     ks_pack_is_budgeted(event) };

	return g_memdup2(&class, sizeof(class));
}

static int read_entries(struct ks_packer *packer, struct ks_error *err)
{
	struct ks_classifier *classes = ks_classifier_new(packer->events, classify_event, packer);
	struct ks_names *names = ks_names_new(packer->events);
	struct ks_cache *last_names = KS_NEW(packer->events, struct ks_cache, 1);
	struct ks_entry entry;
	int status;

	while ((status = ks_reader_entry(packer->template, &entry, err)) > 0) {
		const struct event_class *class = ks_classifier_get(classes, entry.stream,
								    entry.event);
		uint16_t machine = class->event->machine;
		uint64_t key = ks_cache_make_key(machine, entry.pid);
		const char *name;

		ks_stream_extend_time_range(&packer->observed->streams[entry.stream], entry.cpu,
					    (struct ks_time_range){ entry.ts, entry.ts });
		class->event->counts[SOURCE_TEMPLATE]++;
		if (class->is_wait)
			ks_pack_count_wait(packer, class->event, SOURCE_TEMPLATE, &entry);
		ks_pack_record_tgid_change(packer, &entry);
		ks_names_update(names, &entry);
		name = ks_names_get(names, machine, entry.pid);
		if (ks_cache_get(last_names, key) != name)
			ks_pack_add_template_name(packer, machine, entry.pid,
						  ks_cache_put(last_names, key, (void *)name));
	}
	return status;
}

static void swap_cpus(struct ks_stream *a, struct ks_stream *b)
{
	struct ks_stream copy = *a;

	a->cpus = b->cpus;
	a->n_cpus = b->n_cpus;
	b->cpus = copy.cpus;
	b->n_cpus = copy.n_cpus;
}

/* Reads to the end, since formats may follow the header. */
int ks_packer_read_template(struct ks_packer *packer, int fd, const char *name,
			    struct ks_error *err)
{
	struct ks_header *header;

	packer->template = ks_reader_new(fd, name, NULL);
	ks_reader_keep_attachments(packer->template);
	header = packer->header = ks_reader_header(packer->template, err);
	if (!header)
		return -1;
	packer->events = ks_events_new(header);
	packer->machine_count = header->n_machines;
	for (size_t m = 0; m < header->n_machines; m++)
		for (size_t i = 0; i < header->machines[m].n_tasks; i++)
			ks_pack_add_template_name(packer, (uint16_t)m,
						  header->machines[m].tasks[i].pid,
						  header->machines[m].tasks[i].name);
	for (size_t i = 0; i < header->n_streams; i++) {
		swap_cpus(&header->streams[i],
			  KS_APPEND(packer->declared->streams, packer->declared->n_streams));
		(void)KS_APPEND(packer->observed->streams, packer->observed->n_streams);
	}
	ks_pack_init_tgid_changes(packer);
	return read_entries(packer, err);
}

static bool have_equal_cpus(const struct ks_stream *a, const struct ks_stream *b)
{
	bool is_equal = a->n_cpus == b->n_cpus;

	for (size_t i = 0; is_equal && i < a->n_cpus; i++)
		is_equal = a->cpus[i].id == b->cpus[i].id &&
			   a->cpus[i].span.first == b->cpus[i].span.first &&
			   a->cpus[i].span.last == b->cpus[i].span.last;
	return is_equal;
}

/*
 * A stream gets the template's time ranges only if its lines start and end on each CPU where
 * its entries did. Otherwise the time that the lines omit would count as idle.
 */
void ks_pack_finish_time_ranges(struct ks_packer *packer)
{
	for (size_t i = 0; i < packer->header->n_streams; i++) {
		struct ks_stream *stream = &packer->header->streams[i];

		if (packer->template && have_equal_cpus(stream, &packer->observed->streams[i]) &&
		    packer->declared->streams[i].n_cpus)
			swap_cpus(stream, &packer->declared->streams[i]);
		/* A reader would search a stream without CPUs for its time range. */
		if (!stream->n_cpus)
			ks_stream_extend_time_range(stream, 0, KS_TIME_RANGE_EMPTY);
	}
}

static int write_attachment(struct ks_packer *packer, uint16_t machine, const char *name,
			    struct ks_error *err)
{
	g_autofree char *text = ks_reader_get_attachment(packer->template, machine, name, err);
	g_autofree void *frame = NULL;
	size_t size;

	if (!text || !*text)
		return text ? 0 : -1;
	size = ZSTD_compressBound(strlen(text));
	frame = g_malloc(size);
	size = ZSTD_compress(frame, size, text, strlen(text), ZSTD_LEVEL);
	if (ZSTD_isError(size))
		return ks_fail(err, "cannot compress %s: %s", name, ZSTD_getErrorName(size));
	return ks_writer_write_attachment(packer->writer, machine, name,
					  (struct ks_bytes){ frame, size }, 0, err);
}

int ks_pack_write_attachments(struct ks_packer *packer, struct ks_error *err)
{
	for (size_t m = 0; packer->template && m < packer->header->n_machines; m++)
		if (write_attachment(packer, (uint16_t)m, "kallsyms", err) ||
		    write_attachment(packer, (uint16_t)m, "printk", err))
			return -1;
	return 0;
}
