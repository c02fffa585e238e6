/* Fits the clock map to messages between two machines: no effect may precede its cause. */
#include <inttypes.h>
#include <math.h>

#include "fit.h"
#include "select/name_lookup.h"

/* A cause or an effect. */
struct keyed_entry {
	uint64_t key;
	uint64_t time : 63;
	uint64_t side : 1;
};

/* A message: x is OTHER's time and y is REF's, both from 0 to 2^62. */
struct point {
	int64_t x;
	int64_t y;
};

struct point_set {
	struct point *points;
	size_t count;
};

struct collector {
	struct ks_sync *sync;
	enum ks_sync_side side;
	GArray *entries[KS_SYNC_SIDES]; /* of struct keyed_entry, by the side that sends */
};

struct event_class {
	/* NULL-terminated, and empty if the event does not have that role. */
	const struct ks_field *key_fields[KS_SYNC_ROLES][KS_SYNC_MAX_KEY_FIELDS + 1];
};

static int fail_unknown_field(struct ks_sync *sync, enum ks_sync_side side,
			      const struct ks_event *event, const char *name)
{
	struct ks_events *events = ks_events_new(sync->inputs[side].header);

	ks_fail_unknown_field(events, (char *[]){ (char *)event->name, NULL }, name, NULL,
			      &sync->error);
	ks_events_free(events);
	sync->error.code = KS_ERROR_SYNC_NO_FIELD;
	return -1;
}

static int resolve_key_fields(struct ks_sync *sync, enum ks_sync_side side, enum ks_sync_role role,
			      const struct ks_event *event, const struct ks_field **fields)
{
	const struct ks_sync_endpoint *endpoint = &sync->endpoints[role];

	fields[0] = ks_event_find_marker_field(event);
	for (size_t f = 0; endpoint->key_fields[f]; f++) {
		fields[f] = ks_event_find_field(event, endpoint->key_fields[f]);
		if (!fields[f])
			return fail_unknown_field(sync, side, event, endpoint->key_fields[f]);
	}
	if (!fields[0])
		return fail_input(sync, side, KS_ERROR_SYNC_BAD_KEY,
				  "event %s is not a marker, so it has no default key",
				  event->name);
	if (endpoint->key_prefix && fields[0]->kind != KS_FIELD_STRING)
		return fail_input(sync, side, KS_ERROR_SYNC_BAD_KEY,
				  "field %s of %s is not a string, so it cannot start with '%s'",
				  fields[0]->name, event->name, endpoint->key_prefix);
	return 0;
}

static void *classify_event(void *context, const struct ks_event *event)
{
	const struct collector *collector = context;
	struct ks_sync *sync = collector->sync;
	struct event_class info = {};
	bool selected = false;

	for (enum ks_sync_role role = 0; role < KS_SYNC_ROLES; role++) {
		if (!ks_event_matches(sync->endpoints[role].event_pattern, event->system,
				      event->name))
			continue;
		if (sync->error.code ||
		    resolve_key_fields(sync, collector->side, role, event, info.key_fields[role]))
			return NULL;
		selected = true;
	}
	return selected ? g_memdup2(&info, sizeof(info)) : NULL;
}

static bool hash_after_prefix(uint64_t *key, const char *prefix, const struct ks_field *field,
			      const struct ks_entry *entry)
{
	size_t length = strlen(prefix);
	struct ks_bytes text;

	if (!ks_field_read_bytes(field, entry, &text) || text.size < length ||
	    memcmp(text.data, prefix, length) != 0)
		return false;
	*key = ks_sync_hash_text(*key, (struct ks_bytes){ text.data + length, text.size - length });
	return true;
}

static void collect_entry(void *context, void *event_class, const struct ks_entry *entry)
{
	const struct collector *collector = context;
	const struct event_class *info = event_class;
	enum ks_sync_side side = collector->side;
	uint64_t time = (uint64_t)entry->ts - (uint64_t)collector->sync->inputs[side].range.first;

	for (enum ks_sync_role role = 0; role < KS_SYNC_ROLES; role++) {
		const char *prefix = collector->sync->endpoints[role].key_prefix;
		const struct ks_field *const *fields = info->key_fields[role];
		enum ks_sync_side sender = role == KS_SYNC_CAUSE ? side : get_peer(side);
		struct keyed_entry keyed = { 0, time & INT64_MAX, side == OTHER };
		bool valid = fields[0];

		for (size_t f = 0; valid && fields[f]; f++)
			valid = prefix && !f ?
					hash_after_prefix(&keyed.key, prefix, fields[f], entry) :
					ks_sync_hash_field(&keyed.key, fields[f], entry);
		if (valid)
			g_array_append_val(collector->entries[sender], keyed);
	}
}

static int compare_keys(const void *a, const void *b)
{
	return KS_COMPARE(((const struct keyed_entry *)a)->key,
			  ((const struct keyed_entry *)b)->key);
}

/* Appends a point for each key with exactly one cause and one effect: duplicates are ambiguous. */
static int join_messages(const struct collector *collector, enum ks_sync_side sender,
			 struct point_set *set)
{
	struct ks_sync *sync = collector->sync;
	GArray *array = collector->entries[sender];
	const struct keyed_entry *entries = (struct keyed_entry *)array->data;
	size_t counts[KS_SYNC_SIDES] = {};

	g_array_sort(array, compare_keys);
	for (size_t first = 0, end = 0; first < array->len; first = end) {
		int64_t times[KS_SYNC_SIDES] = {};

		for (; end < array->len && entries[end].key == entries[first].key; end++) {
			times[entries[end].side] = (int64_t)entries[end].time;
			counts[entries[end].side]++;
		}
		if (end - first == 2 && entries[first].side != entries[first + 1].side)
			*KS_APPEND(set->points, set->count) = (struct point){ times[OTHER],
									      times[REF] };
	}
	if (set->count)
		return 0;
	/* A misspelt event name is the most likely cause. */
	for (int side = 0; side < KS_SYNC_SIDES; side++)
		for (int role = 0; role < KS_SYNC_ROLES; role++)
			if (ks_check_event_pattern(sync->inputs[side].header,
						   sync->endpoints[role].event_pattern,
						   &sync->error))
				return -1;
	return fail_fit(sync, KS_ERROR_OTHER,
			"too few pairs: none of the %zu causes in %s shares a unique key "
			"with one of the %zu effects; a fit needs both directions",
			counts[sender], sync->inputs[sender].name, counts[get_peer(sender)]);
}

struct slope {
	int64_t rise;
	int64_t run;
};

/* Proportional to the point's distance below the line with this slope through the origin. */
static __int128 get_depth(struct point point, struct slope slope)
{
	return (__int128)slope.rise * point.x - (__int128)slope.run * point.y;
}

/* The vertex of the set's convex hull with the maximum depth or, with sign -1, the minimum. */
static struct point find_extreme_point(struct point_set set, struct slope slope, int sign)
{
	struct point best = set.points[0];

	for (size_t i = 1; i < set.count; i++)
		if (sign * get_depth(set.points[i], slope) > sign * get_depth(best, slope))
			best = set.points[i];
	return best;
}

/*
 * Finds the line of maximum or, with sign -1, minimum slope that has upper above it and lower
 * below it: a common tangent of their convex hulls. Starts with a vertical line and rotates it
 * to the pair of points with the largest violation, until there is none. This is Newton's method
 * on a concave function, so it needs few iterations, and the hulls need not be built.
 */
static int find_tangent(struct ks_sync *sync, struct point_set upper, struct point_set lower,
			int sign, struct line *line)
{
	const struct ks_sync_input *other = &sync->inputs[OTHER];
	struct slope slope = { sign, 0 };
	struct point pivot = {};

	for (;;) {
		struct point cause = find_extreme_point(upper, slope, 1);
		struct point effect = find_extreme_point(lower, slope, -1);

		if (get_depth(cause, slope) <= get_depth(effect, slope))
			break;
		pivot = effect;
		slope = (struct slope){ sign * (cause.y - effect.y), sign * (cause.x - effect.x) };
		if (slope.run <= 0)
			return fail_fit(sync, KS_ERROR_SYNC_CAUSALITY,
					"the pairs fit no line: on each, an effect precedes its "
					"cause; see ts %" PRId64 " and %" PRId64 " in %s",
					other->range.first + cause.x, other->range.first + effect.x,
					other->name);
	}
	if (!slope.run || slope.rise <= 0)
		return fail_fit(sync, KS_ERROR_OTHER,
				"too few pairs: %zu messages do not bound the rate; their "
				"directions must alternate for longer than a round trip",
				upper.count + lower.count);
	line->rate = (double)slope.rise / (double)slope.run;
	line->intercept = (double)pivot.y - line->rate * (double)pivot.x;
	return 0;
}

/*
 * Every separating line is between the two tangents at both ends of OTHER's range,
 * so it differs from their mean by at most half of their larger distance.
 */
static int fit_mean_line(struct ks_sync *sync, struct point_set upper, struct point_set lower,
			 struct line *line)
{
	double end = get_duration(&sync->inputs[OTHER]);
	struct line max;
	struct line min;
	double distance;

	if (find_tangent(sync, upper, lower, 1, &max) || find_tangent(sync, upper, lower, -1, &min))
		return -1;
	*line = (struct line){ (max.intercept + min.intercept) / 2, (max.rate + min.rate) / 2 };
	distance = fmax(min.intercept - max.intercept,
			evaluate_line(max, end) - evaluate_line(min, end));
	sync->fit.error_bound = distance / 2;
	return 0;
}

int ks_sync_fit_messages(struct ks_sync *sync, struct line *line)
{
	g_autoptr(GArray) from_ref = g_array_new(FALSE, FALSE, sizeof(struct keyed_entry));
	g_autoptr(GArray) from_other = g_array_new(FALSE, FALSE, sizeof(struct keyed_entry));
	struct collector collector = { sync, REF, { from_ref, from_other } };
	/* A message from OTHER is an upper bound on the line, and one from REF a lower bound. */
	struct point_set upper = {};
	struct point_set lower = {};
	int status = -1;

	for (; collector.side < KS_SYNC_SIDES; collector.side++)
		if (ks_sync_read_input(sync, collector.side, classify_event, collect_entry,
				       &collector))
			return -1;
	if (!join_messages(&collector, REF, &lower) && !join_messages(&collector, OTHER, &upper))
		status = fit_mean_line(sync, upper, lower, line);
	sync->fit.pair_count = upper.count + lower.count;
	sync->fit.ref_cause_count = lower.count;
	g_free(upper.points);
	g_free(lower.points);
	return status;
}
