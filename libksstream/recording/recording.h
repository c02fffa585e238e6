/*
 * One interface to every format that a recorder writes. A format is a
 * directory here, which defines a struct ks_recording_format, and a row in recording.c.
 */
#ifndef KS_RECORDING_H
#define KS_RECORDING_H

#include "stream/stage.h"

struct ks_batch;
struct ks_source;

/* A second decoder of trace.dat pages, to compare with. It applies the recorded corrections. */
struct ks_reference_reader {
	/* fd stays the caller's. All pages have been validated. */
	void *(*open)(int fd, struct ks_error *err);
	/* Appends a CPU's next events and gaps to batch. Returns 1, 0 at the end, or -1. */
	int (*read)(void *state, const char *buffer, uint16_t cpu, struct ks_batch *batch,
		    struct ks_error *err);
	void (*close)(void *state);
};

/* Zeroed options read everything, and fail at the first damage. */
struct ks_recording_options {
	const char **buffers; /* their names; none selects all */
	size_t n_buffers;
	bool raw_ts; /* do not apply the recorded clock corrections */
	bool salvage; /* mark damaged data as loss */
	const struct ks_reference_reader *reference; /* NULL for the native decoder */
};

/* A reader's lowest stage, and the first member of each format's state. */
struct ks_recording {
	struct ks_stage stage;
	struct ks_reader *reader;
	const struct ks_recording_format *format;
	bool salvage;
	bool may_omit_payloads; /* of recorded entries */
	bool has_read_attachments;
	bool has_output_error; /* the error names the output, not this file */
	uint64_t bytes_read, bytes_total; /* of event data, for a progress display */
	GPtrArray *notes; /* strings: what salvage has skipped or assumed */
};

/* The operations of one input format. The caller adds the file's name to their errors. */
struct ks_recording_format {
	const char *name;
	/* prefix has at least 64 KiB, unless the input is shorter. */
	bool (*probe)(struct ks_bytes prefix);
	/* Optional. Whether ks-export or ks-dump wrote the file, by the same prefix. */
	bool (*is_export)(struct ks_bytes prefix);
	bool is_sequential; /* open() reads the reader's source, and gets no fd */
	size_t state_size; /* allocated and zeroed by the caller */
	/*
	 * Describes the header's one machine, and adds its streams with the span of each CPU. The
	 * header is valid only during this call. fd is a regular file, and stays the caller's.
	 */
	int (*open)(struct ks_recording *recording, int fd,
		    const struct ks_recording_options *options, struct ks_header *header,
		    struct ks_error *err);
	/* Calls ks_recording_add_attachment() for each part. */
	int (*read_attachments)(struct ks_recording *recording, struct ks_error *err);
	/* Optional. Before the first entry: may skip entries outside window, but no mark of loss.
	 */
	void (*seek)(struct ks_recording *recording, struct ks_time_range window);
	/* Returns 1 with entries in time order, valid until the next call; 0 at the end; or -1. */
	int (*next)(struct ks_recording *recording, struct ks_matrix **matrix,
		    struct ks_error *err);
	/* Also called after open() has failed. */
	void (*close)(struct ks_recording *recording);
};

extern const struct ks_recording_format ks_tracedat_format;
extern const struct ks_recording_format ks_perfetto_format;
extern const struct ks_recording_format ks_perf_data_format;
extern const struct ks_recording_format ks_text_format;
#define KS_TEXT_FORMAT_NAME "text"

/* If salvaging, stores err as a note and returns 0. Else marks err as salvageable; returns -1. */
int ks_recording_salvage(struct ks_recording *recording, struct ks_error *err);

/* The arguments are those of ks_writer_write_attachment(). */
[[nodiscard]] int ks_recording_add_attachment(struct ks_recording *recording, const char *name,
					      struct ks_bytes part, uint8_t skip,
					      struct ks_error *err);

/* Starts source, and sets *format to that of its content or NULL, also after a failure. */
[[nodiscard]] int ks_recording_probe(struct ks_source *source,
				     const struct ks_recording_format **format,
				     struct ks_error *err);

/*
 * Sets *name to the format of fd's content, or NULL. Corrupt compressed data is no recording, and
 * neither is an export in export_format, which may be NULL.
 */
[[nodiscard]] int ks_recording_probe_file(int fd, const char *export_format, const char **name,
					  struct ks_error *err);

/*
 * Before ks_reader_header(): opens the input as a recording, with options. The
 * reader owns the result. Any other input is an error.
 */
struct ks_recording *ks_reader_open_recording(struct ks_reader *reader,
					      const struct ks_recording_options *options,
					      struct ks_error *err);

/* NULL if the reader's input is a stream. */
struct ks_recording *ks_reader_get_recording(const struct ks_reader *reader);

/* Before the first entry: lets a recording skip data that cannot affect the entries in window. */
void ks_reader_seek(struct ks_reader *reader, struct ks_time_range window);

#endif
