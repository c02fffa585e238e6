/* Estimates the linear map from one input's clock (OTHER) to another's (REF). */
#ifndef KS_SYNC_H
#define KS_SYNC_H

#include <ksstream/reader.h>

enum ks_sync_side { KS_SYNC_REF, KS_SYNC_OTHER, KS_SYNC_SIDES };
enum ks_sync_role { KS_SYNC_CAUSE, KS_SYNC_EFFECT, KS_SYNC_ROLES };

/* The caller sets and owns the first three members, and ks_sync_estimate() sets the rest. */
struct ks_sync_input {
	struct ks_reader *reader; /* no entry may have been read */
	const struct ks_header *header; /* the reader's */
	const char *name; /* for errors */
	enum ks_unit unit; /* the actual unit, which may differ from the header's label */
	struct ks_time_range range; /* of its entries */
};

constexpr size_t KS_SYNC_MAX_KEY_FIELDS = 16;

/* The event that sends or receives a message. */
struct ks_sync_endpoint {
	const char *event_pattern;
	const char *key_prefix; /* required in the first key field, and not hashed; or NULL */
	const char *key_fields[KS_SYNC_MAX_KEY_FIELDS + 1]; /* NULL-terminated; none for markers */
};

/* Times are in REF's unit. */
struct ks_sync_fit {
	int64_t offsets[2]; /* to add to OTHER's first and last timestamp */
	double rate; /* REF's ticks per tick of OTHER */
	double error_bound; /* valid over OTHER's whole range, including rounding */
	size_t pair_count;
	size_t excluded_count; /* events only: outliers and ambiguous repeats */
	double median_residual; /* events only */
	size_t ref_cause_count; /* messages only: the pairs whose cause is in REF */
};

/* The caller zeroes it, then sets inputs and either endpoints or patterns and tolerance. */
struct ks_sync {
	struct ks_sync_input inputs[KS_SYNC_SIDES];
	struct ks_sync_endpoint endpoints[KS_SYNC_ROLES];
	char *const *patterns; /* the events to match, NULL-terminated; NULL for all */
	int64_t tolerance; /* the largest residual of a pair, in REF's unit */
	struct ks_sync_fit fit;
	struct ks_error error;
};

/*
 * Reads both inputs to the end, and fits the messages between endpoints or else, in bounded
 * memory, the events that both recorded. Returns 0 with fit set, or -1 with error set.
 */
[[nodiscard]] int ks_sync_estimate(struct ks_sync *sync);

#endif
