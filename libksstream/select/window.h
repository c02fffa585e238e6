/* Truncates a stream to a time range, and clamps loss gaps to its boundaries. */
#ifndef KS_WINDOW_H
#define KS_WINDOW_H

#include <ksstream/event.h>

typedef void ks_window_output_fn(void *context, const struct ks_entry *entry);

struct ks_window;

/*
 * Clips the header's time ranges, and sets ks_machine.windowed where that removes time. range must
 * not be empty. A gap that ends at its first timestamp, or begins at its last, is outside it.
 */
struct ks_window *ks_window_new(struct ks_events *events, struct ks_header *header,
				struct ks_time_range range, ks_window_output_fn *emit,
				void *context);

/* Takes entries in time order. Outside the range only marks matter; the rest may be omitted. */
void ks_window_add_entry(struct ks_window *window, const struct ks_entry *entry);

/* Emits the entries before watermark. Returns the earliest timestamp that may follow. */
int64_t ks_window_advance(struct ks_window *window, int64_t watermark);

/* Emits the entries that are buffered at the boundaries. */
void ks_window_finish(struct ks_window *window);

#endif
