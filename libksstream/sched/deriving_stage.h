/* The read loop of a stage that merges derived entries into its input. */
#ifndef KS_DERIVING_STAGE_H
#define KS_DERIVING_STAGE_H

#include "reorder_buffer.h"
#include "stream/stage.h"

struct ks_deriving_stage;

/* Each returns 0 or -1, and may add entries to the stage's buffer. */
struct ks_deriving_ops {
	/* The matrix has its payloads. It is for this function to pass it to the buffer. */
	int (*add_matrix)(struct ks_deriving_stage *stage, struct ks_matrix *matrix,
			  struct ks_error *err);
	/* For a watermark. Lowers *ts if entries before it may still be added or changed. */
	int (*advance)(struct ks_deriving_stage *stage, int64_t *ts, struct ks_error *err);
	int (*finish)(struct ks_deriving_stage *stage, struct ks_error *err);
};

/* The first member of such a stage's state. Zero it, and set both ops. */
struct ks_deriving_stage {
	struct ks_stage stage;
	const struct ks_deriving_ops *ops;
	struct ks_reorder_buffer buffer;
	/* Private: */
	bool has_watermark; /* to be returned once the buffer's output is consumed */
	int64_t watermark;
	bool has_ended;
};

/* For ks_stage_ops.read. */
enum ks_read_result ks_deriving_stage_read(struct ks_stage *stage, struct ks_matrix **matrix,
					   int64_t *watermark, struct ks_error *err);

#endif
