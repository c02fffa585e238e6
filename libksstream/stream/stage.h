/*
 * A reader is a stack of stages. The lowest parses a stream, reads a recording or merges
 * other readers. Each higher one does in the process what a program does in a pipeline.
 */
#ifndef KS_STAGE_H
#define KS_STAGE_H

#include "demand.h"

struct ks_stage;

struct ks_stage_ops {
	/* As ks_reader_advance(). Payloads may be left unloaded unless load is NULL. */
	enum ks_read_result (*read)(struct ks_stage *stage, struct ks_matrix **matrix,
				    int64_t *watermark, struct ks_error *err);
	/* Optional. As ks_reader_load_payloads() and ks_reader_relay(). */
	int (*load)(struct ks_stage *stage, struct ks_error *err);
	int (*relay)(struct ks_stage *stage, struct ks_writer *writer, struct ks_error *err);
	/* Optional, and only in the lowest stage. As ks_reader_find_time_ranges(). */
	int (*find_time_ranges)(struct ks_stage *stage, struct ks_error *err);
	/* Optional. Called at most once, before or between reads. */
	void (*set_demand)(struct ks_stage *stage, enum ks_demand demand);
	void (*free)(struct ks_stage *stage);
};

/* The first member of each stage's state. */
struct ks_stage {
	const struct ks_stage_ops *ops;
	struct ks_stage *input; /* NULL in the lowest */
};

/*
 * Puts a stage on top, after the header and before any entry has been read. The
 * reader owns it. The stage has already changed the reader's header to describe its output.
 */
void ks_reader_push_stage(struct ks_reader *reader, struct ks_stage *stage);

/*
 * A copy of the reader's header as it is now, for a stage that must not see the
 * changes of higher stages. The reader owns it, and adds late formats to it.
 */
struct ks_header *ks_reader_snapshot_header(struct ks_reader *reader, struct ks_error *err);

/*
 * For a stage that can work without spans: as ks_reader_find_time_ranges(), unless the input is
 * live, or a pipe with one stream. Several streams may end at different times.
 */
[[nodiscard]] int ks_reader_find_stored_time_ranges(struct ks_reader *reader, struct ks_error *err);

static inline enum ks_read_result ks_stage_read(struct ks_stage *stage, struct ks_matrix **matrix,
						int64_t *watermark, struct ks_error *err)
{
	return stage->ops->read(stage, matrix, watermark, err);
}

static inline int ks_stage_load(struct ks_stage *stage, struct ks_error *err)
{
	return stage->ops->load ? stage->ops->load(stage, err) : 0;
}

#endif
