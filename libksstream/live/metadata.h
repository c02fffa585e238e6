/* The header and attachments of a live stream, from the files of tracefs and /proc. */
#ifndef KS_LIVE_METADATA_H
#define KS_LIVE_METADATA_H

#include <ksstream/writer.h>

#include "recording/tracedat/page.h"

/*
 * Adds the events of the tracefs directory that pattern matches to names, as "system/event".
 * It is a glob for SYSTEM, EVENT, SYSTEM:EVENT or SYSTEM/EVENT. Fails if none matches.
 */
[[nodiscard]] int ks_live_find_events(const char *directory, const char *pattern, GPtrArray *names,
				      struct ks_error *err);

/*
 * A header with one live machine, the formats of those events and no stream. Unless directory
 * is a copy, the machine is this one, with its current tasks.
 */
struct ks_header *ks_live_create_header(const char *directory, bool is_copy, const GPtrArray *names,
					struct ks_error *err);

/* directory is that of a buffer: tracefs itself, or an instance. */
[[nodiscard]] int ks_live_read_layout(const char *directory, struct page_layout *layout,
				      struct ks_error *err);

/* Writes the printk formats and, unless directory is a copy, the symbols. Both are optional. */
[[nodiscard]] int ks_live_write_attachments(const char *directory, bool is_copy,
					    struct ks_writer *writer, struct ks_error *err);

#endif
