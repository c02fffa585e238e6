/*
 * What a stream's header states and a trace.dat has no field for, such as that a filter has
 * removed events. ks-export stores it as the text of header_event, which trace-cmd ignores.
 */
#ifndef KS_EXPORT_NOTE_H
#define KS_EXPORT_NOTE_H

#include <ksstream/bytes.h>
#include <ksstream/header.h>

/* formats are those that the file holds. The result is for g_free(). */
char *ks_export_note_format(const struct ks_machine *machine, const struct ks_stream *stream,
			    const GPtrArray *formats);

/* Applies a note to machine, and sets its streams' *resolution. Any other text is ignored. */
void ks_export_note_parse(const char *text, struct ks_machine *machine, int64_t *resolution);

/* Whether the first bytes of a trace.dat include a note. */
bool ks_export_note_is_in(struct ks_bytes prefix);

#endif
