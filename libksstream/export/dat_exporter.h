/* Converts the recorded entries of one machine to a version 6 trace.dat; see ks-export(1). */
#ifndef KS_DAT_EXPORTER_H
#define KS_DAT_EXPORTER_H

#include <ksstream/event.h>

#include "event/symbols.h"

struct ks_dat_exporter;

/* The result belongs to events. It updates header's lists of filtered events. */
struct ks_dat_exporter *ks_dat_exporter_new(struct ks_header *header, struct ks_events *events,
					    struct ks_symbols *symbols);

/* Pass every matrix in order. Pages go to a temporary file, since each CPU's are contiguous. */
[[nodiscard]] int ks_dat_exporter_add(struct ks_dat_exporter *exporter,
				      const struct ks_matrix *matrix, struct ks_error *err);

/* After the last matrix: passes the file to write, in parts. */
[[nodiscard]] int ks_dat_exporter_finish(struct ks_dat_exporter *exporter,
					 void (*write)(const void *data, size_t size),
					 struct ks_error *err);

#endif
