/* Any ftrace text, read plainly or salvaged. */
#include <ksstream/event.h>

#include "memory_file.h"
#include "recording/recording.h"

/* Entries are in time order, on the stream's resolution, and all their fields can be read. */
static void check_entries(struct ks_reader *reader, const struct ks_header *header)
{
	struct ks_events *events = ks_events_new(header);
	int64_t latest = INT64_MIN;
	struct ks_entry entry;
	struct ks_error err;

	while (ks_reader_entry(reader, &entry, &err) > 0) {
		const struct ks_event *event = ks_events_of(events, &entry);
		int64_t resolution = header->streams[entry.stream].resolution;

		if (entry.ts < latest || event->format_error ||
		    (resolution && entry.event >= 0 && entry.ts % resolution))
			abort();
		latest = entry.ts;
		for (size_t f = 0; f < event->n_fields; f++)
			if (!ks_field_read_extent(&event->fields[f], &entry, &(struct ks_bytes){}))
				abort();
	}
	ks_events_free(events);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	for (int salvage = 0; salvage < 2; salvage++) {
		int fd = memory_file(data, size);
		struct ks_reader *reader = ks_reader_new(fd, "input", nullptr);
		const struct ks_recording_options options = { .salvage = salvage };
		struct ks_error err;
		const struct ks_recording *recording = ks_reader_open_recording(reader, &options,
										&err);

		ks_reader_keep_attachments(reader);
		if (recording && recording->format == &ks_text_format)
			check_entries(reader, ks_reader_header(reader, &err));
		ks_reader_free(reader);
		close(fd);
	}
	return 0;
}
