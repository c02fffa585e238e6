/* Merges, inspects and rewrites a stream. The output of a valid stream must be valid. */
#include <ksstream/names.h>
#include <ksstream/reader.h>

#include "memory_file.h"

static int copy_entries(struct ks_reader *reader, struct ks_header *header,
			struct ks_writer *writer, struct ks_error *err)
{
	struct ks_events *events = ks_events_new(header);
	struct ks_names *names = ks_names_new(events);
	struct ks_entry entry;
	int more;

	ks_reader_keep_attachments(reader);
	ks_reader_forward(reader, writer);
	while ((more = ks_reader_entry(reader, &entry, err)) > 0) {
		ks_names_update(names, &entry);
		if (ks_writer_write_entry(writer, &entry, err))
			abort();
	}
	ks_events_free(events);
	if (more || ks_writer_finish(writer, err))
		return -1;
	g_free(ks_reader_get_attachment(reader, 0, "kallsyms", err));
	return 0;
}

static int copy(int from, int to)
{
	struct ks_reader *input = ks_reader_new(from, "input", NULL);
	struct ks_reader *reader = ks_reader_new_merged("merged");
	struct ks_writer *writer = NULL;
	struct ks_error err;
	struct ks_header *header = ks_reader_header(reader, &err);
	int result;

	if (!ks_reader_add_input(reader, input, &err) && !ks_reader_find_time_ranges(reader, &err))
		writer = ks_writer_open(to, "output", header, 0, &err);
	result = writer ? copy_entries(reader, header, writer, &err) : -1;
	ks_writer_free(writer);
	ks_reader_free(reader);
	ks_reader_free(input);
	return result;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	int files[] = { memory_file(data, size), memory_file(data, 0), memory_file(data, 0) };

	if (!copy(files[0], files[1]) && (lseek(files[1], 0, SEEK_SET) || copy(files[1], files[2])))
		abort();
	for (size_t i = 0; i < G_N_ELEMENTS(files); i++)
		close(files[i]);
	return 0;
}
