/* Sequences that record concurrently are separate streams, like the buffers of a trace.dat. */
#ifndef KS_PFTRACE_STREAMS_H
#define KS_PFTRACE_STREAMS_H

#include "index.h"

/*
 * Adds the selected streams to the header. Appends to cpus the first struct sequence_cpu of each
 * of their CPUs, in the header's order.
 */
[[nodiscard]] int ks_pftrace_add_streams(struct trace_index *index,
					 const struct ks_recording_options *options,
					 struct ks_header *header, GPtrArray *cpus,
					 struct ks_error *err);

#endif
