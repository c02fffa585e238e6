/* Per-event state of an analysis: computed once per event, and found with one lookup per entry. */
#ifndef KS_CLASSIFIER_H
#define KS_CLASSIFIER_H

#include <ksstream/event.h>

#include "cache.h"
#include "pool.h"

/* Called once per event. Returns the event's class, which the classifier frees, or NULL. */
typedef void *ks_classify_fn(void *context, const struct ks_event *event);

/* Its members are private. */
struct ks_classifier {
	struct ks_cache cache; /* by stream and event id */
	struct ks_events *events;
	ks_classify_fn *classify;
	void *context;
	GHashTable *classes; /* by event */
	bool has_null_class[KS_MAX_EVENT - KS_MIN_EVENT + 1]; /* by id; set only with one machine */
};

/* The result lasts as long as events. */
struct ks_classifier *ks_classifier_new(struct ks_events *events, ks_classify_fn *classify,
					void *context);

/* The class of an event of the classifier's events. It is slower than ks_classifier_get(). */
void *ks_classifier_get_by_event(struct ks_classifier *classifier, const struct ks_event *event);

/* The slow path of ks_classifier_get(). */
void *ks_classifier_fill_cache(struct ks_classifier *classifier, uint16_t stream, int32_t id);

/* The class of the event with that id in that stream. */
static inline void *ks_classifier_get(struct ks_classifier *classifier, uint16_t stream, int32_t id)
{
	uint64_t key = ks_cache_make_key(stream, id);
	const struct ks_cache_slot *slot = ks_cache_get_slot(&classifier->cache, key);

	return G_LIKELY(slot->key == key) ? slot->value :
					    ks_classifier_fill_cache(classifier, stream, id);
}

/* A cheaper test for skipping entries. If it is true, ks_classifier_get() would return NULL. */
static inline bool ks_classifier_is_known_null(const struct ks_classifier *classifier, int32_t id)
{
	return classifier->has_null_class[id - KS_MIN_EVENT];
}

#endif
