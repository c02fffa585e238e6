/*
 * Holds the parsed events until the header is complete, by buffer and CPU, in a temporary file.
 * Returns them in time order, with ties in the order of the file.
 */
#ifndef KS_TEXT_SPOOL_H
#define KS_TEXT_SPOOL_H

#include "columns.h"
#include "recording/recording.h"

/* Reports its progress in recording. */
struct text_spool *ks_text_spool_new(struct ks_recording *recording);
void ks_text_spool_free(struct text_spool *spool);

/*
 * Takes the buffer, CPU, time and pid from columns, and the rest from entry. Returns 1; 0 with the
 * cause in err if the time is damaged; or -1.
 */
[[nodiscard]] int ks_text_spool_add_event(struct text_spool *spool,
					  const struct text_columns *columns,
					  const struct ks_entry *entry, struct ks_error *err);

/* lost_count is -1 if unknown. */
[[nodiscard]] int ks_text_spool_add_gap(struct text_spool *spool, struct ks_bytes buffer_name,
					uint32_t cpu, int64_t lost_count, struct ks_error *err);

/* Adds a gap to every CPU, including those that have had no event yet. */
void ks_text_spool_add_global_gap(struct text_spool *spool);

/* After the last event: adds the buffers that options select to the header, as streams. */
[[nodiscard]] int ks_text_spool_finish(struct text_spool *spool,
				       const struct ks_recording_options *options,
				       struct ks_header *header, struct ks_error *err);

/* As ks_cpu_merge_next(). */
int ks_text_spool_read(struct text_spool *spool, struct ks_matrix **matrix, struct ks_error *err);

#endif
