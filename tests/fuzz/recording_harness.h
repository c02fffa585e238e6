/* Reads a whole recording, plainly and salvaged, whole or from its middle on. */
#ifndef FUZZ_RECORDING_HARNESS_H
#define FUZZ_RECORDING_HARNESS_H

#include "memory_file.h"
#include "recording/recording.h"

static void read_entries(struct ks_reader *reader, const struct ks_header *header, bool seek)
{
	struct ks_time_range span = ks_header_get_time_range(header);
	struct ks_matrix *matrix;
	int64_t latest = INT64_MIN;
	struct ks_error err;

	if (seek && !ks_time_range_is_empty(span))
		ks_reader_seek(reader,
			       (struct ks_time_range){ span.first / 2 + span.last / 2, INT64_MAX });
	while (ks_reader_read_matrix(reader, &matrix, &err) > 0) {
		if (ks_matrix_find_disorder(matrix, latest) != matrix->count)
			abort();
		latest = matrix->ts[matrix->count - 1];
	}
}

static int fuzz_recording(const uint8_t *data, size_t size)
{
	for (int salvage = 0; salvage < 2; salvage++) {
		int fd = memory_file(data, size);
		struct ks_reader *reader = ks_reader_new(fd, "input", nullptr);
		const struct ks_recording_options options = { .salvage = salvage };
		struct ks_error err;
		struct ks_recording *recording = ks_reader_open_recording(reader, &options, &err);

		ks_reader_keep_attachments(reader);
		if (recording)
			read_entries(reader, ks_reader_header(reader, &err), size % 2);
		ks_reader_free(reader);
		close(fd);
	}
	return 0;
}

#endif
