/* What both kinds of fit share: reading an input, hashing its entries, and time coordinates. */
#ifndef KS_SYNC_FIT_H
#define KS_SYNC_FIT_H

#include "event/classifier.h"
#include "stream/search.h"
#include "sync.h"

constexpr enum ks_sync_side REF = KS_SYNC_REF;
constexpr enum ks_sync_side OTHER = KS_SYNC_OTHER;

static inline enum ks_sync_side get_peer(enum ks_sync_side side)
{
	return side == REF ? OTHER : REF;
}

/* ks_fail_as() for an error in one input, and for one that concerns both. */
#define fail_input(sync, side, ...) \
	((void)ks_fail_as(&(sync)->error, __VA_ARGS__), \
	 ks_fail_in(&(sync)->error, "%s", (sync)->inputs[side].name))
#define fail_fit(sync, ...) \
	((void)ks_fail_as(&(sync)->error, __VA_ARGS__), \
	 ks_fail_in(&(sync)->error, "%s and %s", (sync)->inputs[REF].name, \
		    (sync)->inputs[OTHER].name))

typedef void visit_fn(void *context, void *event_class, const struct ks_entry *entry);

/* Visits each recorded entry whose class is not NULL. classify may fail with fail_input(). */
[[nodiscard]] int ks_sync_read_input(struct ks_sync *sync, enum ks_sync_side side,
				     ks_classify_fn *classify, visit_fn *visit, void *context);

/* Keys are 64-bit hashes, independent of the machine's byte order and word size. */
static inline uint64_t hash_integer(uint64_t key, uint64_t value)
{
	unsigned __int128 product = (unsigned __int128)(key ^ value ^ 0x2545f4914f6cdd1d) *
				    0x9e3779b97f4a7c15;

	return (uint64_t)product ^ (uint64_t)(product >> 64);
}

/* Ignores leading and trailing whitespace, such as a marker's newline. */
uint64_t ks_sync_hash_text(uint64_t key, struct ks_bytes text);

/* Updates *key. Returns false if the field is outside the payload. */
[[nodiscard]] bool ks_sync_hash_field(uint64_t *key, const struct ks_field *field,
				      const struct ks_entry *entry);

/* A "time" is relative to its input's first timestamp, so that a double keeps its precision. */
static inline double get_relative_time(const struct ks_sync_input *input, int64_t ts)
{
	return (double)((uint64_t)ts - (uint64_t)input->range.first);
}

static inline double get_duration(const struct ks_sync_input *input)
{
	return get_relative_time(input, input->range.last);
}

/* Maps OTHER's time to REF's. */
struct line {
	double intercept;
	double rate;
};

static inline double evaluate_line(struct line line, double other_time)
{
	return line.intercept + line.rate * other_time;
}

/* These set *line and, in sync->fit, the statistics and the error bound before rounding. */
[[nodiscard]] int ks_sync_fit_events(struct ks_sync *sync, struct line *line);
[[nodiscard]] int ks_sync_fit_messages(struct ks_sync *sync, struct line *line);

#endif
