#include "name_lookup.h"
#include "event/derived.h"
#include "event/filtered.h"

/* Names are compared up to this length. */
constexpr size_t MAX_NAME_LENGTH = 64;

struct nearest_name {
	const char *query;
	char *name;
	unsigned int distance;
};

unsigned int ks_compute_edit_distance(const char *a, const char *b)
{
	unsigned int steps[MAX_NAME_LENGTH + 1][MAX_NAME_LENGTH + 1];
	unsigned int rows = (unsigned int)strnlen(a, MAX_NAME_LENGTH);
	unsigned int columns = (unsigned int)strnlen(b, MAX_NAME_LENGTH);

	for (unsigned int j = 0; j <= columns; j++)
		steps[0][j] = j;
	for (unsigned int i = 1; i <= rows; i++) {
		steps[i][0] = i;
		for (unsigned int j = 1; j <= columns; j++) {
			bool differs = g_ascii_tolower(a[i - 1]) != g_ascii_tolower(b[j - 1]);
			unsigned int gap = MIN(steps[i - 1][j], steps[i][j - 1]) + 1;

			steps[i][j] = MIN(gap, steps[i - 1][j - 1] + differs);
			if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1])
				steps[i][j] = MIN(steps[i][j], steps[i - 2][j - 2] + 1);
		}
	}
	return steps[rows][columns];
}

static void add_candidate(struct nearest_name *nearest, const char *name)
{
	unsigned int distance = 2 * ks_compute_edit_distance(nearest->query, name);

	/* A substring, such as "switch" or "pid", ranks between one edit and two. */
	if (strstr(name, nearest->query))
		distance = MIN(distance, 3);
	if (nearest->name &&
	    (distance > nearest->distance ||
	     (distance == nearest->distance && strlen(name) >= strlen(nearest->name))))
		return;
	g_free(nearest->name);
	nearest->name = g_strdup(name);
	nearest->distance = distance;
}

/* Appends the nearest name, or fallback if there is none, to err. Frees the name; returns -1. */
static int append_nearest_name(struct nearest_name *nearest, const char *fallback,
			       struct ks_error *err)
{
	g_autofree char *name = nearest->name;
	g_autofree char *text = name ? g_strdup_printf("; the nearest name is '%s'", name) :
				       nullptr;

	g_strlcat(err->text, text ?: fallback, sizeof(err->text));
	return -1;
}

bool ks_header_has_all_formats(const struct ks_header *header)
{
	for (size_t m = 0; m < header->n_machines; m++)
		if (!header->machines[m].formats_complete)
			return false;
	return true;
}

bool ks_format_matches(const struct ks_format *format, char *const *patterns)
{
	for (char *const *pattern = patterns; pattern && *pattern; pattern++)
		if (ks_event_matches(*pattern, format->system, format->name))
			return true;
	return !patterns;
}

bool ks_format_mentions_field(const struct ks_format *format, const char *field)
{
	size_t size = strlen(field);

	for (const char *at = format->text; size && (at = strstr(at, field)); at++)
		if (at > format->text && at[-1] != '_' && !g_ascii_isalnum(at[-1]) &&
		    (at[size] == ';' || at[size] == '['))
			return true;
	return false;
}

static bool matches_sched_interval(const char *pattern)
{
	for (int32_t id = KS_EVENT_WAKEUP_LATENCY; id >= KS_EVENT_DISCARDED; id--)
		if (ks_event_matches(pattern, "ks", ks_derived_get_name(id)))
			return true;
	return false;
}

int ks_check_event_pattern(const struct ks_header *header, const char *pattern,
			   struct ks_error *err)
{
	struct nearest_name nearest = { .query = pattern };
	bool is_system = false;

	for (size_t f = 0; f < header->n_formats; f++) {
		if (ks_event_matches(pattern, header->formats[f].system, header->formats[f].name))
			return 0;
		is_system |= !strcmp(header->formats[f].system, pattern);
	}
	if (!header->n_streams)
		return 0;
	if (matches_sched_interval(pattern))
		return ks_fail_as(err, KS_ERROR_NO_INTERVALS, "no event matches '%s'", pattern);
	if (is_system)
		return ks_fail(err, "'%s' is a system; the pattern for all its events is '%s/*'",
			       pattern, pattern);
	for (size_t f = 0; f < header->n_formats; f++) {
		const struct ks_format *format = &header->formats[f];
		g_autofree char *full_name = g_strconcat(format->system, "/", format->name, NULL);

		add_candidate(&nearest, strpbrk(pattern, "/:") ? full_name : format->name);
	}
	ks_error_set(err, "no event matches '%s'", pattern);
	return append_nearest_name(&nearest, ": the stream has no formats", err);
}

/* Whether the preceding machine shares the format, which was then visited already. */
static bool is_repeated(const struct ks_header *header, uint16_t machine,
			const struct ks_format *format)
{
	return machine && ks_header_find_format(header, machine - 1, format->id) == format &&
	       ks_machine_get_filter_state(&header->machines[machine - 1], format->id) !=
		       KS_DROPPED;
}

const struct ks_event *ks_event_iterator_next(struct ks_event_iterator *iterator)
{
	const struct ks_header *header = ks_events_get_header(iterator->events);

	for (; iterator->machine < header->n_machines; iterator->machine++) {
		const struct ks_machine *machine = &header->machines[iterator->machine];
		uint16_t m = (uint16_t)iterator->machine;

		while (iterator->format_index < machine->n_formats) {
			const struct ks_format *format =
				&header->formats[machine->formats[iterator->format_index++]];

			if (!is_repeated(header, m, format) &&
			    ks_format_matches(format, iterator->patterns) &&
			    (!iterator->field ||
			     ks_format_mentions_field(format, iterator->field)) &&
			    ks_machine_get_filter_state(machine, format->id) != KS_DROPPED)
				return ks_events_get(iterator->events, m, format->id);
		}
		iterator->format_index = 0;
	}
	return nullptr;
}

bool ks_events_have_field(struct ks_events *events, char *const *patterns, const char *name,
			  bool must_be_number)
{
	struct ks_event_iterator iterator = { events, patterns, .field = name };

	for (const struct ks_event *event; (event = ks_event_iterator_next(&iterator));) {
		const struct ks_field *field = ks_event_find_field(event, name);

		if (field && (!must_be_number || field->kind == KS_FIELD_NUMBER))
			return true;
	}
	return false;
}

int ks_check_interval_field(const struct ks_header *header, char *const *patterns, const char *name,
			    struct ks_error *err)
{
	static const char *const interval_fields[] = { "duration", "timer_lateness", "timer_slack",
						       "total_latency", nullptr };

	for (size_t m = 0; m < header->n_machines; m++)
		if (*header->machines[m].sched ||
		    (header->machines[m].n_spans && !strcmp(name, "duration")))
			return 0;
	if (patterns || !g_strv_contains(interval_fields, name))
		return 0;
	return ks_fail_as(err, KS_ERROR_NO_INTERVALS, "no entry has a field '%s'", name);
}

int ks_fail_unknown_field(struct ks_events *events, char *const *patterns, const char *name,
			  const char *const *builtins, struct ks_error *err)
{
	struct ks_event_iterator iterator = { .events = events, .patterns = patterns };
	struct nearest_name nearest = { .query = name };

	if (ks_check_interval_field(ks_events_get_header(events), patterns, name, err))
		return -1;
	for (; builtins && *builtins; builtins++)
		add_candidate(&nearest, *builtins);
	for (const struct ks_event *event; (event = ks_event_iterator_next(&iterator));)
		for (size_t f = 0; f < event->n_fields; f++)
			add_candidate(&nearest, event->fields[f].name);
	ks_error_set(err, "no %s has a field '%s'",
		     patterns ? "selected event" : "event in the stream", name);
	return append_nearest_name(&nearest, ", or any other", err);
}
