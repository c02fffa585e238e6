/* Stores the context of the longest entries that a selector matches. */
#ifndef KS_RECORDER_H
#define KS_RECORDER_H

#include "excerpt.h"
#include "select/matcher.h"

struct ks_snapshot {
	struct ks_trigger trigger;
	int64_t duration;
	char *comm;
	uint64_t sequence; /* in the input's order */
	bool is_open; /* the data cut the interval, so duration is a lower bound */
	bool is_initial; /* the interval may have begun before the data */
	bool is_stored;
	int64_t context_start; /* private */
	void *user; /* NULL until the caller sets it; freed with g_free() */
};

struct ks_recorder_options {
	int64_t before, after; /* the minimum context around a trigger */
	size_t max_count;
	size_t history_size; /* in bytes */
	enum ks_interval_kind kind; /* of the triggers; KS_INTERVAL_NONE for any entry */
	struct ks_matcher *matcher;
	struct ks_symbols *symbols;
	/* A snapshot is stored by open, which is a ks_excerpt_open_fn for it, then commit. */
	struct ks_writer *(*open)(void *context, struct ks_snapshot *snapshot,
				  const struct ks_header *header);
	void (*commit)(void *context, struct ks_snapshot *snapshot);
	/* Called for a stored snapshot once max_count longer ones have been committed. */
	void (*remove)(void *context, struct ks_snapshot *snapshot);
	void *context;
};

struct ks_recorder;

/* The result lasts as long as events, whose header must have spans or be live. */
struct ks_recorder *ks_recorder_new(struct ks_events *events,
				    const struct ks_recorder_options *options);

[[nodiscard]] int ks_recorder_add_matrix(struct ks_recorder *recorder,
					 const struct ks_matrix *matrix, struct ks_error *err);

/*
 * In a live stream, stores the snapshots whose context ends before watermark. In any other they are
 * stored only when their context is about to be evicted, so that they have the most evidence.
 */
[[nodiscard]] int ks_recorder_advance(struct ks_recorder *recorder, int64_t watermark,
				      struct ks_error *err);

/* Stores the pending snapshots, with the context that has been read. */
[[nodiscard]] int ks_recorder_finish(struct ks_recorder *recorder, struct ks_error *err);

/* The struct ks_snapshot that are kept, the longest first. */
GSequence *ks_recorder_get_snapshots(const struct ks_recorder *recorder);

#endif
