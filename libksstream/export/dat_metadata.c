#include "dat_metadata.h"
#include "clock/clock_check.h"
#include "recording/tracedat/export_note.h"
#include "recording/tracedat/metadata.h"

struct encoder {
	const struct ks_dat_metadata *metadata;
	const struct ks_machine *machine;
	GByteArray *bytes;
	GPtrArray *formats; /* those to write, by system */
	uint32_t cpu_count;
};

static void store_number(const struct encoder *encoder, size_t offset, unsigned int width,
			 uint64_t value)
{
	ks_store(encoder->bytes->data + offset, width, encoder->machine->big_endian, value);
}

/* Returns the number's offset, for one that store_number() sets later. */
static size_t append_number(const struct encoder *encoder, unsigned int width, uint64_t value)
{
	size_t offset = encoder->bytes->len;

	g_byte_array_set_size(encoder->bytes, encoder->bytes->len + width);
	store_number(encoder, offset, width, value);
	return offset;
}

static void append_string(const struct encoder *encoder, const char *text)
{
	g_byte_array_append(encoder->bytes, (const uint8_t *)text, (guint)strlen(text) + 1);
}

static void append_sized_text(const struct encoder *encoder, unsigned int width, const char *text)
{
	append_number(encoder, width, strlen(text));
	g_byte_array_append(encoder->bytes, (const uint8_t *)text, (guint)strlen(text));
}

static void append_preamble(const struct encoder *encoder)
{
	const struct ks_page_store *store = encoder->metadata->store;
	unsigned int data_offset = (unsigned int)sizeof(uint64_t) + store->long_size;
	g_autofree char *note = ks_export_note_format(encoder->machine, encoder->metadata->stream,
						      encoder->formats);
	g_autofree char *layout =
		g_strdup_printf("\tfield: u64 timestamp;\toffset:0;\tsize:8;\tsigned:0;\n"
				"\tfield: local_t commit;\toffset:8;\tsize:%u;\tsigned:1;\n"
				"\tfield: int overwrite;\toffset:8;\tsize:1;\tsigned:1;\n"
				"\tfield: char data;\toffset:%u;\tsize:%u;\tsigned:1;\n",
				store->long_size, data_offset, store->page_size - data_offset);

	append_string(encoder, TRACE_MAGIC "6");
	append_number(encoder, 1, store->big_endian);
	append_number(encoder, 1, store->long_size);
	append_number(encoder, 4, store->page_size);
	append_string(encoder, "header_page");
	append_sized_text(encoder, 8, layout);
	append_string(encoder, "header_event");
	append_sized_text(encoder, 8, note);
}

/* The system "ftrace" comes first. */
static int compare_systems(const void *a, const void *b)
{
	const char *left = (*(struct ks_format *const *)a)->system;
	const char *right = (*(struct ks_format *const *)b)->system;

	return !strcmp(right, "ftrace") - !strcmp(left, "ftrace") ?: strcmp(left, right);
}

/* Unused ones too where readers rely on them, or the tracker on knowing that they exist. */
static void select_formats(const struct encoder *encoder)
{
	for (size_t i = 0; i < encoder->machine->n_formats; i++) {
		struct ks_format *format =
			&encoder->metadata->header->formats[encoder->machine->formats[i]];

		if (!strcmp(format->system, "ftrace") || !strcmp(format->system, "sched") ||
		    g_hash_table_contains(encoder->metadata->used_events,
					  GINT_TO_POINTER(format->id)))
			g_ptr_array_add(encoder->formats, format);
	}
	g_ptr_array_sort(encoder->formats, compare_systems);
}

/* Appends the formats of system from index first on, and returns the index after them. */
static guint append_system(const struct encoder *encoder, const char *system, guint first)
{
	const struct ks_format *const *formats = (const struct ks_format **)encoder->formats->pdata;
	size_t count_offset = append_number(encoder, 4, 0);
	guint end = first;

	for (; end < encoder->formats->len && !strcmp(formats[end]->system, system); end++)
		append_sized_text(encoder, 8, formats[end]->text);
	store_number(encoder, count_offset, 4, end - first);
	return end;
}

static void append_formats(const struct encoder *encoder)
{
	guint next = append_system(encoder, "ftrace", 0);
	size_t count_offset = append_number(encoder, 4, 0);
	uint32_t system_count = 0;

	for (; next < encoder->formats->len; system_count++) {
		const struct ks_format *format = encoder->formats->pdata[next];

		append_string(encoder, format->system);
		next = append_system(encoder, format->system, next);
	}
	store_number(encoder, count_offset, 4, system_count);
}

/* Returns the argument for end_option(). */
static size_t begin_option(const struct encoder *encoder, enum option_id id)
{
	append_number(encoder, 2, id);
	return append_number(encoder, 4, 0);
}

static void end_option(const struct encoder *encoder, size_t size_offset)
{
	store_number(encoder, size_offset, 4, encoder->bytes->len - size_offset - 4);
}

static void append_text_option(const struct encoder *encoder, enum option_id id, const char *text)
{
	size_t option = begin_option(encoder, id);

	append_string(encoder, text);
	end_option(encoder, option);
}

/* The ids by which a host and its guests find each other. The times are already corrected. */
static void append_peer_options(const struct encoder *encoder)
{
	const struct ks_machine *machine = encoder->machine;
	size_t option;

	if (machine->trace_id) {
		option = begin_option(encoder, OPTION_TRACEID);
		append_number(encoder, 8, machine->trace_id);
		end_option(encoder, option);
	}
	if (machine->host_id) {
		option = begin_option(encoder, OPTION_TIME_SHIFT);
		append_number(encoder, 8, machine->host_id);
		append_number(encoder, 8, 0); /* no flags, and samples for no CPU */
		end_option(encoder, option);
	}
	for (size_t g = 0; g < machine->n_guests; g++) {
		const struct ks_guest *guest = &machine->guests[g];

		option = begin_option(encoder, OPTION_GUEST);
		append_string(encoder, guest->name);
		append_number(encoder, 8, guest->trace_id);
		append_number(encoder, 4, guest->n_vcpus);
		for (size_t v = 0; v < guest->n_vcpus; v++) {
			append_number(encoder, 4, guest->vcpus[v].cpu);
			append_number(encoder, 4, (uint32_t)guest->vcpus[v].pid);
		}
		end_option(encoder, option);
	}
}

/* Readers take the unit from the clock's name, so a converted clock needs another. */
static const char *choose_clock_name(const struct ks_header *header, const struct ks_stream *stream)
{
	static const char *const names[] = { [KS_UNIT_NS] = "local",
					     [KS_UNIT_CYCLES] = "x86-tsc",
					     [KS_UNIT_JIFFIES] = "uptime",
					     [KS_UNIT_COUNTS] = "counter" };
	enum ks_unit unit = ks_check_clock_unit(header, stream);

	return *stream->clock && ks_clock_get_unit(stream->clock) == unit ? stream->clock :
									    names[unit];
}

/* Returns the offset of the first CPU's entry, which store_cpu_table() fills in. */
static size_t append_cpu_table(const struct encoder *encoder, const char *clock)
{
	size_t offset;

	append_string(encoder, "flyrecord");
	offset = encoder->bytes->len;
	for (uint32_t i = 0; i < 2 * encoder->cpu_count; i++)
		append_number(encoder, 8, 0);
	append_sized_text(encoder, 8, clock);
	return offset;
}

static void store_cpu_table(const struct encoder *encoder, const struct ks_dat_buffer *buffer,
			    size_t offset, uint64_t *data_offset)
{
	for (size_t cpu = 0; cpu < encoder->cpu_count; cpu++, offset += 2 * sizeof(uint64_t)) {
		uint64_t page_count = cpu < buffer->cpu_count ? buffer->cpus[cpu].page_count : 0;
		uint64_t size = page_count * encoder->metadata->store->page_size;

		store_number(encoder, offset, 8, *data_offset);
		store_number(encoder, offset + sizeof(uint64_t), 8, size);
		*data_offset += size;
	}
}

static void append_options_and_tables(const struct encoder *encoder)
{
	const struct ks_dat_metadata *metadata = encoder->metadata;
	g_autofree char *clock =
		g_strdup_printf("[%s]", choose_clock_name(metadata->header, metadata->stream));
	g_autofree size_t *offsets = g_new0(size_t, metadata->buffer_count);
	uint64_t data_offset;

	append_string(encoder, "options  ");
	append_text_option(encoder, OPTION_TRACECLOCK, clock);
	if (*encoder->machine->uname)
		append_text_option(encoder, OPTION_UNAME, encoder->machine->uname);
	append_peer_options(encoder);
	for (size_t b = 1; b < metadata->buffer_count; b++) {
		size_t option = begin_option(encoder, OPTION_BUFFER);

		offsets[b] = append_number(encoder, 8, 0);
		append_string(encoder, metadata->buffers[b].name);
		end_option(encoder, option);
	}
	append_number(encoder, 2, 0);
	for (size_t b = 0; b < metadata->buffer_count; b++) {
		if (b)
			store_number(encoder, offsets[b], 8, encoder->bytes->len);
		offsets[b] = append_cpu_table(encoder, clock);
	}
	while (encoder->bytes->len % metadata->store->page_size)
		append_number(encoder, 1, 0);
	data_offset = encoder->bytes->len;
	for (size_t b = 0; b < metadata->buffer_count; b++)
		store_cpu_table(encoder, &metadata->buffers[b], offsets[b], &data_offset);
}

GByteArray *ks_dat_encode_metadata(const struct ks_dat_metadata *metadata)
{
	g_autoptr(GPtrArray) formats = g_ptr_array_new();
	struct encoder encoder = { .metadata = metadata,
				   .formats = formats,
				   .machine = &metadata->header->machines[metadata->machine],
				   .bytes = g_byte_array_new() };

	encoder.cpu_count = MAX(encoder.machine->cpu_count, 1);
	for (size_t b = 0; b < metadata->buffer_count; b++)
		encoder.cpu_count = MAX(encoder.cpu_count,
					(uint32_t)metadata->buffers[b].cpu_count);
	select_formats(&encoder);
	append_preamble(&encoder);
	append_formats(&encoder);
	append_sized_text(&encoder, 4, metadata->kallsyms);
	append_sized_text(&encoder, 4, metadata->printk);
	append_sized_text(&encoder, 8, metadata->task_names);
	append_number(&encoder, 4, encoder.cpu_count);
	append_options_and_tables(&encoder);
	return encoder.bytes;
}
