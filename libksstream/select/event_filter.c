#include "event_filter.h"
#include "event/expression/filter_syntax.h"
#include "event/pool.h"
#include "name_lookup.h"

/* The best binding of one field among several events. */
struct best_binding {
	enum ks_binding status;
	struct ks_error description;
};

struct ks_event_filter {
	const struct ks_selector *selector;
	const struct ks_filter *where; /* the selector's, or an empty one */
	char *const *patterns;
	struct ks_reader *reader;
	struct ks_events *events;
	struct ks_symbols *symbols;
	struct ks_error symbols_error; /* its text is empty until an attachment fails to load */
	GPtrArray *predicates;
	GPtrArray *observed; /* by field: its best_binding among the events that have entries */
};

static char *read_attachment(void *context, uint16_t machine, const char *name)
{
	struct ks_event_filter *filter = context;

	return ks_reader_get_attachment(filter->reader, machine, name, &filter->symbols_error) ?:
		       g_strdup("");
}

struct ks_event_filter *ks_event_filter_new(const struct ks_selector *selector,
					    struct ks_reader *reader, struct ks_events *events)
{
	static const struct ks_filter empty_filter;
	struct ks_event_filter *filter = KS_NEW(events, struct ks_event_filter, 1);

	*filter = (struct ks_event_filter){
		.selector = selector,
		.where = selector->where ?: &empty_filter,
		.patterns = ks_selector_get_event_patterns(selector),
		.reader = reader,
		.events = events,
		.symbols = ks_symbols_new(events, read_attachment, filter),
		.predicates = KS_OWN(
			events, g_ptr_array_new_with_free_func((GDestroyNotify)ks_predicate_free)),
		.observed = KS_OWN(events, g_ptr_array_new()),
	};
	while (ks_filter_get_field(filter->where, filter->observed->len))
		g_ptr_array_add(filter->observed, KS_NEW(events, struct best_binding, 1));
	if (filter->observed->len)
		ks_reader_keep_attachments(reader);
	return filter;
}

static const char *get_field_name(const struct ks_event_filter *filter, size_t index)
{
	return ks_filter_get_field(filter->where, index)->name;
}

static struct ks_predicate *make_predicate(const struct ks_event_filter *filter,
					   const struct ks_event *event)
{
	return ks_predicate_new(filter->where, ks_events_get_header(filter->events), event);
}

static void update_best_binding(struct best_binding *best, const struct ks_predicate *predicate,
				size_t index)
{
	struct best_binding binding = {};

	binding.status = ks_predicate_get_binding(predicate, index, &binding.description);
	if (binding.status > best->status)
		*best = binding;
}

/* Searches the selected events until a binding is at least sufficient. */
static struct best_binding find_best_binding(const struct ks_event_filter *filter, size_t index,
					     enum ks_binding sufficient)
{
	struct ks_event_iterator iterator = { filter->events, filter->patterns,
					      .field = get_field_name(filter, index) };
	struct best_binding best = {};
	const struct ks_event *event;

	while (best.status < sufficient && (event = ks_event_iterator_next(&iterator))) {
		struct ks_predicate *predicate = make_predicate(filter, event);

		update_best_binding(&best, predicate, index);
		ks_predicate_free(predicate);
	}
	return best;
}

int ks_event_filter_check(struct ks_event_filter *filter, struct ks_error *err)
{
	const struct ks_header *header = ks_events_get_header(filter->events);

	for (char *const *pattern = filter->patterns; pattern && *pattern; pattern++)
		if (ks_check_event_pattern(header, *pattern, err))
			return -1;
	for (size_t i = 0; header->n_streams && i < filter->observed->len; i++) {
		const struct ks_filter_field *field = ks_filter_get_field(filter->where, i);
		struct best_binding best = find_best_binding(filter, i, KS_BINDING_RIGHT_TYPE);

		if (best.status == KS_BINDING_ABSENT) {
			if (field->may_be_text && filter->selector->warn)
				filter->selector->warn("--where: if %s is text, write \"%s\"",
						       field->name, field->name);
			return ks_fail_unknown_field(filter->events, filter->patterns, field->name,
						     ks_filter_builtins, err);
		}
		if (best.status < KS_BINDING_RIGHT_TYPE)
			return ks_fail(err, "--where: %s", best.description.text);
	}
	return 0;
}

static bool mentions_field(const struct ks_event_filter *filter, const struct ks_format *format)
{
	for (size_t i = 0; i < filter->observed->len; i++)
		if (ks_format_mentions_field(format, get_field_name(filter, i)))
			return true;
	return false;
}

bool ks_event_filter_can_match(struct ks_event_filter *filter, uint16_t machine,
			       const struct ks_format *format)
{
	struct ks_predicate *predicate;
	bool can_match;

	if (!ks_format_matches(format, filter->patterns))
		return false;
	predicate = make_predicate(filter,
				   mentions_field(filter, format) ?
					   ks_events_get(filter->events, machine, format->id) :
					   nullptr);
	can_match = ks_predicate_can_match(predicate);
	ks_predicate_free(predicate);
	return can_match;
}

int ks_event_filter_bind(struct ks_event_filter *filter, const struct ks_event *event,
			 const struct ks_predicate **predicate, struct ks_error *err)
{
	const struct ks_format format = { .system = (char *)event->system,
					  .name = (char *)event->name,
					  .text = (char *)event->text };
	struct ks_predicate *bound;

	*predicate = nullptr;
	if (!ks_format_matches(&format, filter->patterns))
		return 0;
	if (event->format_error && event->text && mentions_field(filter, &format))
		return ks_fail(err, "%s: --where cannot test %s: %s",
			       ks_reader_get_name(filter->reader), event->name,
			       event->format_error);
	bound = make_predicate(filter, event);
	g_ptr_array_add(filter->predicates, bound);
	for (size_t i = 0; i < filter->observed->len; i++)
		update_best_binding(filter->observed->pdata[i], bound, i);
	if (ks_predicate_can_match(bound))
		*predicate = bound;
	return 0;
}

int ks_event_filter_test(struct ks_event_filter *filter, const struct ks_predicate *predicate,
			 const struct ks_entry *entry, const char *comm, struct ks_error *err)
{
	int result = ks_predicate_test(predicate, entry, comm, filter->symbols, err);

	if (*filter->symbols_error.text)
		return ks_fail(err, "%s", filter->symbols_error.text);
	if (result < 0)
		return ks_fail_in(err, "%s: --where", ks_reader_get_name(filter->reader));
	return result;
}

int ks_event_filter_finish(struct ks_event_filter *filter, struct ks_error *err)
{
	const struct ks_header *header = ks_events_get_header(filter->events);
	auto warn = filter->selector->warn;
	int warning_count = 0;

	for (size_t i = 0; header->n_streams && i < filter->observed->len; i++) {
		const struct best_binding *observed = filter->observed->pdata[i];
		const char *name = get_field_name(filter, i);

		if (observed->status == KS_BINDING_ABSENT &&
		    ks_check_interval_field(header, filter->patterns, name, err))
			return -1;
		/* ks_event_filter_check() passes if any unrecorded event has the field as text. */
		if (observed->status == KS_BINDING_UNKNOWN_NAME &&
		    find_best_binding(filter, i, KS_BINDING_KNOWN_NAME).status !=
			    KS_BINDING_KNOWN_NAME)
			return ks_fail(err, "--where: %s", observed->description.text);
		if (warn && observed->status == KS_BINDING_ABSENT)
			warn("no entry in question has a field '%s'", name);
		else if (warn && observed->status == KS_BINDING_WRONG_TYPE)
			warn("--where: %s", observed->description.text);
		warning_count += observed->status <= KS_BINDING_WRONG_TYPE;
	}
	return warning_count;
}
