/* A planned calibration: for each stream, a chain of steps with their parameters resolved. */
#ifndef KS_PLAN_H
#define KS_PLAN_H

#include <ksstream/calibration.h>

struct ks_transform {
	struct ks_clock clock;
	const struct ks_step *step;
	/* The machine's time range before and after this transform. */
	struct ks_time_range before;
	struct ks_time_range after;
};

struct ks_chain {
	struct ks_transform *transforms;
	size_t count;
	bool is_per_cpu; /* the order among its CPUs can change */
};

struct ks_calibration {
	struct ks_reader *reader;
	struct ks_header *header;
	struct ks_chain *chains; /* by stream */
};

/* Whether a step has converted the stream to nanoseconds at a given rate. */
bool ks_stream_is_converted(const struct ks_stream *stream);

/* Reports that transform has no result for ts. Returns -1. */
int ks_transform_fail(const struct ks_transform *transform, size_t stream, int64_t ts,
		      struct ks_error *err);

/* ks_calibration_run() for chains that differ, or that change the order. */
int ks_calibration_reorder(struct ks_calibration *calibration, struct ks_writer *writer,
			   struct ks_error *err);

#endif
