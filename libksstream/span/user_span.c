#include <fnmatch.h>
#include <inttypes.h>

#include "candidates.h"
#include "event/classifier.h"
#include "marker.h"
#include "user_span.h"

enum { MAX_KEY_FIELDS = 16, SIDE_COUNT = 2 };

/* The begin or the end of the definition. Arrays of these are indexed by phase. */
struct side {
	char *text; /* NULL if there is no end */
	char *event;
	char *glob; /* NULL matches every entry of the event */
	size_t prefix_size, suffix_size; /* of the glob's literal text around its wildcards */
	char *key_fields[MAX_KEY_FIELDS];
	bool has_event, has_match;
	struct ks_candidates *events, *markers;
};

struct layout {
	const struct ks_field *marker; /* NULL for other events */
	bool is_selected[SIDE_COUNT];
	const struct ks_field *key_fields[SIDE_COUNT][MAX_KEY_FIELDS];
};

struct ks_user_decoder {
	struct side sides[SIDE_COUNT];
	size_t key_count;
	char *name;
	bool pairs_by_label; /* both globs have one "*", after the same text */
	struct ks_classifier *layouts;
	GString *text, *key_text, *label;
};

static void parse_side(struct ks_events *events, struct side *side, const char *text)
{
	const char *separator = strchrnul(text, '=');
	const char *event_name;

	side->text = KS_OWN(events, g_strdup(text));
	side->event = KS_OWN(events, g_strndup(text, (size_t)(separator - text)));
	event_name = strpbrk(side->event, "/:");
	side->events = KS_OWN(events, ks_candidates_new(event_name ? event_name + 1 : side->event));
	side->markers = KS_OWN(events, ks_candidates_new(*separator ? separator + 1 : text));
	if (!*separator)
		return;
	side->glob = KS_OWN(events, g_strdup(separator + 1));
	side->prefix_size = strcspn(side->glob, "*?[\\");
	for (const char *rest = side->glob + side->prefix_size; *rest; rest++)
		side->suffix_size = strchr("*?]\\", *rest) ? 0 : side->suffix_size + 1;
}

static int parse_key(struct ks_events *events, struct ks_user_decoder *decoder, const char *text,
		     struct ks_error *err)
{
	g_auto(GStrv) pairs = g_strsplit(text, ",", 0);

	if (!*pairs || g_strv_length(pairs) > MAX_KEY_FIELDS)
		return ks_fail(err, "the key '%s' must have 1 to %d fields", text, MAX_KEY_FIELDS);
	for (char **pair = pairs; *pair; pair++) {
		const char *separator = strchrnul(*pair, '=');
		size_t index = decoder->key_count++;

		decoder->sides[KS_SPAN_BEGIN].key_fields[index] =
			KS_OWN(events, g_strndup(*pair, (size_t)(separator - *pair)));
		decoder->sides[KS_SPAN_END].key_fields[index] =
			KS_OWN(events, g_strdup(*separator ? separator + 1 : *pair));
	}
	return 0;
}

static bool has_single_wildcard(const struct side *side)
{
	return side->glob && side->glob[side->prefix_size] == '*' &&
	       side->prefix_size + 1 + side->suffix_size == strlen(side->glob);
}

static void *create_layout(void *context, const struct ks_event *event)
{
	struct ks_user_decoder *decoder = context;
	struct layout layout = { ks_event_find_marker_field(event), .is_selected = {} };

	for (size_t s = 0; event->id >= 0 && s < SIDE_COUNT && decoder->sides[s].text; s++) {
		struct side *side = &decoder->sides[s];

		ks_candidates_add(side->events, event->name);
		if (!ks_event_matches(side->event, event->system, event->name))
			continue;
		side->has_event = true;
		layout.is_selected[s] = layout.marker || !side->glob;
		for (size_t k = 0; k < decoder->key_count; k++)
			layout.key_fields[s][k] = ks_event_find_field(event, side->key_fields[k]);
	}
	return g_memdup2(&layout, sizeof(layout));
}

static int report_no_event(const struct side *side, const struct ks_candidates *events,
			   const char *noun, struct ks_error *err)
{
	g_autofree char *nearest = ks_candidates_format(events);

	return ks_fail_as(err, KS_ERROR_SPAN_PATTERN, "no %s matches '%s'%s%s", noun, side->event,
			  nearest ? "; the nearest are " : "", nearest ?: "");
}

/* Fails before any entry is read if no format, present or late, can match the side's event. */
static int check_formats(const struct ks_header *header, const struct side *side,
			 struct ks_error *err)
{
	g_autofree struct ks_candidates *names = ks_candidates_new(side->event);

	for (size_t m = 0; m < header->n_machines; m++)
		if (!header->machines[m].formats_complete)
			return 0;
	for (size_t f = 0; f < header->n_formats; f++)
		if (ks_event_matches(side->event, header->formats[f].system,
				     header->formats[f].name))
			return 0;
	for (size_t f = 0; f < header->n_formats; f++)
		if (header->formats[f].id >= 0)
			ks_candidates_add(names, header->formats[f].name);
	return report_no_event(side, names, "event", err);
}

struct ks_user_decoder *ks_user_decoder_new(struct ks_events *events,
					    const struct ks_user_span *definition,
					    struct ks_error *err)
{
	const struct ks_header *header = ks_events_get_header(events);
	struct ks_user_decoder *decoder = KS_NEW(events, struct ks_user_decoder, 1);
	struct side *begin = &decoder->sides[KS_SPAN_BEGIN];
	struct side *end = &decoder->sides[KS_SPAN_END];
	const char *name = definition->name ?: definition->begin;

	decoder->name = KS_OWN(events,
			       g_strndup(name, ks_span_limit_name(ks_bytes_from_string(name))));
	decoder->layouts = ks_classifier_new(events, create_layout, decoder);
	decoder->text = KS_OWN(events, g_string_new(nullptr));
	decoder->key_text = KS_OWN(events, g_string_new(nullptr));
	decoder->label = KS_OWN(events, g_string_new(nullptr));
	parse_side(events, begin, definition->begin);
	if (definition->end)
		parse_side(events, end, definition->end);
	decoder->pairs_by_label = has_single_wildcard(begin) && has_single_wildcard(end) &&
				  begin->prefix_size &&
				  !strncmp(begin->glob, end->glob, begin->prefix_size + 1);
	if ((definition->key && parse_key(events, decoder, definition->key, err)) ||
	    check_formats(header, begin, err) || (end->text && check_formats(header, end, err)))
		return nullptr;
	return decoder;
}

static int report_missing_field(const struct ks_event *event, const char *name,
				struct ks_error *err)
{
	g_autoptr(GString) list = g_string_new(nullptr);

	for (size_t f = 0; f < event->n_fields; f++)
		if (!event->fields[f].common)
			g_string_append_printf(list, "%s %s", list->len ? "," : "; it has",
					       event->fields[f].name);
	return ks_fail(err, "%s has no field '%s'%s", event->name, name, list->str);
}

int ks_user_decoder_accepts(struct ks_user_decoder *decoder, const struct ks_event *event,
			    struct ks_error *err)
{
	const struct layout *layout = ks_classifier_get_by_event(decoder->layouts, event);

	for (size_t s = 0; s < SIDE_COUNT; s++)
		for (size_t k = 0; layout->is_selected[s] && k < decoder->key_count; k++)
			if (!layout->key_fields[s][k])
				return report_missing_field(event, decoder->sides[s].key_fields[k],
							    err);
	return layout->is_selected[KS_SPAN_BEGIN] || layout->is_selected[KS_SPAN_END];
}

static bool match_marker(struct side *side, GString *buffer, struct ks_bytes text)
{
	g_string_append_len(g_string_truncate(buffer, 0), (const char *)text.data,
			    (gssize)text.size);
	if (!side->glob || (!strncmp(side->glob, buffer->str, side->prefix_size) &&
			    !fnmatch(side->glob, buffer->str, 0)))
		return true;
	if (!side->has_match)
		ks_candidates_add(side->markers, buffer->str);
	return false;
}

/* Removes the glob's literal suffix from a text that it matches, and its prefix if asked. */
static struct ks_bytes trim_marker(const struct side *side, struct ks_bytes text, bool trims_prefix)
{
	size_t skipped = trims_prefix ? side->prefix_size : 0;

	text.size -= MIN(side->suffix_size, text.size - skipped);
	return (struct ks_bytes){ text.data + skipped, text.size - skipped };
}

/* Numbers are decimal text, so that they equal a marker's digits. */
static bool append_key_field(GString *key, const struct ks_field *field,
			     const struct ks_entry *entry)
{
	struct ks_bytes bytes;
	int64_t number;

	if (ks_field_read_number(field, entry, &number))
		g_string_append_printf(key, field->is_signed ? "%" PRId64 : "%" PRIu64, number);
	else if (field->kind == KS_FIELD_NUMBER || !ks_field_read_bytes(field, entry, &bytes))
		return false;
	else if (field->kind == KS_FIELD_STRING)
		g_string_append_len(key, (const char *)bytes.data, (gssize)bytes.size);
	else
		for (size_t i = 0; i < bytes.size; i++)
			g_string_append_printf(key, "%02x", bytes.data[i]);
	return true;
}

static bool build_key(struct ks_user_decoder *decoder, const struct layout *layout,
		      enum ks_span_phase phase, const struct ks_entry *entry, struct ks_bytes text)
{
	GString *key = g_string_truncate(decoder->key_text, 0);

	for (size_t k = 0; k < decoder->key_count; k++) {
		const struct ks_field *field = layout->key_fields[phase][k];

		if (k)
			g_string_append_c(key, ',');
		if (field == layout->marker) {
			struct ks_bytes wildcards = trim_marker(&decoder->sides[phase], text, true);

			g_string_append_len(key, (const char *)wildcards.data,
					    (gssize)wildcards.size);
		} else if (!append_key_field(key, field, entry)) {
			return false;
		}
	}
	return true;
}

bool ks_user_decode(struct ks_user_decoder *decoder, const struct ks_entry *entry,
		    enum ks_span_phase phase, struct ks_span_event *event)
{
	const struct layout *layout = ks_classifier_get(decoder->layouts, entry->stream,
							entry->event);
	struct side *side = &decoder->sides[phase];
	struct ks_bytes text = ks_bytes_from_string("");

	if (!layout->is_selected[phase])
		return false;
	if (layout->marker && (!ks_marker_read_text(layout->marker, entry, &text) ||
			       !match_marker(side, decoder->text, text)))
		return false;
	if (!build_key(decoder, layout, phase, entry, text))
		return false;
	side->has_match = true;
	*event = (struct ks_span_event){
		.kind = KS_SPAN_USER,
		.phase = decoder->sides[KS_SPAN_END].text ? phase : KS_SPAN_RESTART,
		.has_key = decoder->pairs_by_label,
		.name = decoder->name,
	};
	if (decoder->key_count) {
		event->scope = KS_SCOPE_ALL_MACHINES;
		event->key_text = decoder->key_text->str;
	}
	text = layout->marker ? trim_marker(side, text, false) :
				ks_bytes_from_string(decoder->key_text->str);
	event->label = g_string_append_len(g_string_truncate(decoder->label, 0),
					   (const char *)text.data,
					   (gssize)ks_span_limit_name(text))
			       ->str;
	return true;
}

int ks_user_decoder_finish(struct ks_user_decoder *decoder, struct ks_error *err)
{
	for (const struct side *side = decoder->sides; side < decoder->sides + SIDE_COUNT; side++) {
		g_autofree char *nearest = nullptr;

		if (!side->text || side->has_match)
			continue;
		if (!side->has_event)
			return report_no_event(side, side->events, "recorded event", err);
		nearest = ks_candidates_format(side->markers);
		if (nearest)
			return ks_fail(err, "no marker matches '%s'; the nearest are %s",
				       side->glob, nearest);
		return ks_fail_as(err, KS_ERROR_SPAN_PATTERN, "no entry matches '%s': %s",
				  side->text,
				  side->glob ? "only a marker has a text to match" :
					       "each is too short for its fields");
	}
	return 0;
}
