#include "classifier.h"

struct ks_classifier *ks_classifier_new(struct ks_events *events, ks_classify_fn *classify,
					void *context)
{
	struct ks_classifier *classifier = KS_NEW(events, struct ks_classifier, 1);

	classifier->events = events;
	classifier->classify = classify;
	classifier->context = context;
	classifier->classes = KS_OWN(events, g_hash_table_new_full(NULL, NULL, NULL, g_free));
	return classifier;
}

void *ks_classifier_get_by_event(struct ks_classifier *classifier, const struct ks_event *event)
{
	void *class;

	if (!g_hash_table_lookup_extended(classifier->classes, event, NULL, &class)) {
		class = classifier->classify(classifier->context, event);
		g_hash_table_insert(classifier->classes, (void *)event, class);
	}
	return class;
}

void *ks_classifier_fill_cache(struct ks_classifier *classifier, uint16_t stream, int32_t id)
{
	const struct ks_event *event = ks_events_of(
		classifier->events, &(struct ks_entry){ .stream = stream, .event = id });
	void *class = ks_classifier_get_by_event(classifier, event);

	/* An event without a format may yet get one. */
	if (!event->text)
		return class;
	ks_cache_put(&classifier->cache, ks_cache_make_key(stream, id), class);
	if (!class && ks_events_get_header(classifier->events)->n_machines == 1)
		classifier->has_null_class[id - KS_MIN_EVENT] = true;
	return class;
}
