/* The state that a reader shares with its lowest stage. */
#ifndef KS_READER_STATE_H
#define KS_READER_STATE_H

#include "source.h"
#include "stage.h"

struct ks_reader {
	char *name;
	struct ks_source source;
	int directory_fd; /* of a perf.data directory, whose "data" the reader has opened; else -1
			   */
	struct ks_header *header;
	bool is_merged; /* a merging reader owns header and attachments */
	GPtrArray *header_snapshots;
	uint16_t first_machine, first_stream; /* of its own part of a merged header */
	struct ks_writer *forward; /* NULL unless messages without entries are copied */
	enum ks_demand demand; /* of its consumer */
	bool adopts_demand; /* of the process that reads forward */
	struct ks_attachments *attachments; /* NULL unless they are kept */
	struct ks_recording *recording; /* NULL for a stream */
	struct ks_stage *top, *bottom;
	bool has_time_ranges; /* ks_reader_find_time_ranges() has run */
	struct ks_matrix *current; /* the matrix that was returned last; may be NULL */
	uint32_t next_entry; /* of current, for ks_reader_entry() */
};

/* Pushes a parser of the started source, and sets the header. */
[[nodiscard]] int ks_reader_open_stream(struct ks_reader *reader, struct ks_error *err);

/* Adds a late format to the header and to its snapshots. */
[[nodiscard]] int ks_reader_add_format(struct ks_reader *reader, uint16_t machine,
				       const struct ks_format *format, struct ks_error *err);

#endif
