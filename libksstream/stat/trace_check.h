/* Finds evidence of lost events, untraced CPUs and faulty clocks in a trace. */
#ifndef KS_TRACE_CHECK_H
#define KS_TRACE_CHECK_H

#include <ksstream/reader.h>

#include "entry_counts.h"

/* For a member of a finding that does not apply or is unknown. */
constexpr int32_t KS_FINDING_NONE = -1;

struct ks_finding {
	const char *check; /* its stable name; NULL if this says that a check is impossible */
	uint16_t machine;
	int32_t stream;
	int32_t cpu;
	int64_t count;
	const int64_t *ts; /* of the first case; may be NULL */
	const int64_t *max_step; /* of a clock that stepped back; may be NULL */
	char **missing_events; /* NULL, or the names of those that an impossible check needs */
	struct ks_error description;
};

typedef void ks_finding_fn(void *context, const struct ks_finding *finding);

/* Reads the whole input, then calls on_finding for each finding. */
[[nodiscard]] int ks_check_trace(struct ks_reader *reader, ks_finding_fn *on_finding, void *context,
				 struct ks_error *err);

#endif
