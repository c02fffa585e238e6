/* Converts entries to a Perfetto trace; ks-export(1) states how. */
#ifndef KS_PERFETTO_EXPORTER_H
#define KS_PERFETTO_EXPORTER_H

#include <ksstream/event.h>

struct ks_pf_exporter;

/* The result lasts as long as events, and its times must be nanoseconds. */
struct ks_pf_exporter *ks_pf_exporter_new(struct ks_events *events);

/*
 * Pass every matrix in order, then NULL. *output is the next part of the trace, and lasts
 * until the next call.
 */
[[nodiscard]] int ks_pf_exporter_convert(struct ks_pf_exporter *exporter,
					 const struct ks_matrix *matrix, struct ks_bytes *output,
					 struct ks_error *err);

#endif
