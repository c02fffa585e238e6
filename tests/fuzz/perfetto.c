/* A whole Perfetto trace, read plainly or salvaged. */
#include <ksstream/event.h>

#include "memory_file.h"
#include "recording/recording.h"

/* Entries are in time order and within the header's span, and the formats describe their payloads.
 */
static void check_entries(struct ks_reader *reader, const struct ks_header *header)
{
	struct ks_time_range span = ks_header_get_time_range(header);
	struct ks_events *events = ks_events_new(header);
	int64_t latest = span.first;
	struct ks_matrix *matrix;
	struct ks_error err;

	while (ks_reader_read_matrix(reader, &matrix, &err) > 0) {
		if (ks_matrix_find_disorder(matrix, latest) != matrix->count)
			abort();
		latest = matrix->ts[matrix->count - 1];
		if (latest > span.last)
			abort();
		for (uint32_t i = 0; i < matrix->count; i++) {
			struct ks_entry entry = ks_matrix_get_entry(matrix, i);
			const struct ks_event *event = ks_events_of(events, &entry);

			for (size_t f = 0; f < event->n_fields; f++)
				if (event->fields[f].offset + event->fields[f].size > entry.size)
					abort();
		}
	}
	ks_events_free(events);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	if (!ks_perfetto_format.probe((struct ks_bytes){ data, size }))
		return -1;
	for (int salvage = 0; salvage < 2; salvage++) {
		int fd = memory_file(data, size);
		struct ks_reader *reader = ks_reader_new(fd, "input", nullptr);
		const struct ks_recording_options options = { .salvage = salvage };
		struct ks_error err;

		if (ks_reader_open_recording(reader, &options, &err))
			check_entries(reader, ks_reader_header(reader, &err));
		ks_reader_free(reader);
		close(fd);
	}
	return 0;
}
