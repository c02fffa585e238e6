/*
 * Perfetto sorts the begins of slices by time, and keeps the file's order for equal times. A span
 * arrives before the one that encloses it, so its begin is deferred while their times may be equal.
 */
#include "span_slices.h"
#include "event/classifier.h"
#include "event/print/decimal.h"
#include "fields.h"
#include "span/span_entry.h"

struct span_class {
	const struct ks_event *event;
	struct ks_span_fields span_fields;
	struct ks_pf_fields *fields;
};

struct deferred_begin {
	struct ks_entry entry; /* it owns the payload */
	int64_t start;
	uint8_t depth;
};

struct ks_pf_span_slices {
	struct ks_pf_packets *packets;
	struct ks_pf_tracks *tracks;
	GStringChunk *texts;
	struct ks_classifier *classes;
	GHashTable *parts; /* the parts of track keys, from 1, by kind and life */
	GTree *deferred; /* by track: a GArray of deferred_begin, each before those that enclose it
			  */
	GString *title;
};

static void *classify_event(void *events, const struct ks_event *event)
{
	struct span_class class = { event, ks_span_find_fields(event),
				    ks_pf_fields_new(events, event, KS_PF_ANNOTATIONS) };

	return g_memdup2(&class, sizeof(class));
}

static int compare_tracks(const void *a, const void *b, void *)
{
	return ((uintptr_t)a > (uintptr_t)b) - ((uintptr_t)a < (uintptr_t)b);
}

struct ks_pf_span_slices *ks_pf_span_slices_new(struct ks_events *events,
						struct ks_pf_packets *packets,
						struct ks_pf_tracks *tracks, GStringChunk *texts)
{
	struct ks_pf_span_slices *slices = KS_NEW(events, struct ks_pf_span_slices, 1);

	*slices = (struct ks_pf_span_slices){
		packets,
		tracks,
		texts,
		.classes = ks_classifier_new(events, classify_event, events),
		.parts = KS_OWN(events,
				g_hash_table_new_full(g_str_hash, g_str_equal, g_free, nullptr)),
		.deferred = KS_OWN(events, g_tree_new_full(compare_tracks, nullptr, nullptr,
							   (GDestroyNotify)g_array_unref)),
		.title = KS_OWN(events, g_string_new(nullptr)),
	};
	return slices;
}

/* Writes the entry's begin or instant, with its fields as arguments. */
static void write_labelled_event(struct ks_pf_span_slices *slices, uint64_t track,
				 KsPf__TrackEvent__Type type, const struct ks_entry *entry,
				 int64_t ts)
{
	const struct span_class *class = ks_classifier_get(slices->classes, entry->stream,
							   entry->event);
	struct ks_bytes name = ks_span_read_name(&class->span_fields, entry);
	struct ks_pf_label label = { .annotations = ks_pf_fields_pack(class->fields, entry,
								      slices->texts) };

	if (class->event->interval_status == KS_INTERVAL_COMPLETE) {
		label.name = ks_pf_make_text(slices->texts, name.data, name.size);
	} else {
		g_string_printf(slices->title, "%.*s (%s)", (int)name.size, (const char *)name.data,
				class->event->interval_status == KS_INTERVAL_OPEN ? "open" :
										    "discarded");
		label.name = ks_pf_make_text(slices->texts, slices->title->str, slices->title->len);
	}
	ks_pf_write_track_event(slices->packets, class->event->machine, track, type, ts, &label);
}

static void free_begin(void *begin)
{
	g_free((void *)((struct deferred_begin *)begin)->entry.data);
}

/* Writes and removes the deferred begins from index first on, outermost first. */
static void write_deferred(struct ks_pf_span_slices *slices, uint64_t track, GArray *deferred,
			   guint first)
{
	for (guint i = deferred->len; i > first; i--) {
		const struct deferred_begin *begin = &g_array_index(deferred, struct deferred_begin,
								    i - 1);

		write_labelled_event(slices, track, KS_PF__TRACK_EVENT__TYPE__BEGIN, &begin->entry,
				     begin->start);
	}
	g_array_set_size(deferred, first);
}

/* The index from which the deferred begins lie within a span that has this start. */
static guint find_enclosed(const GArray *deferred, int64_t start)
{
	guint first = deferred ? deferred->len : 0;

	while (first && g_array_index(deferred, struct deferred_begin, first - 1).start >= start)
		first--;
	return first;
}

static void add_nested_begin(struct ks_pf_span_slices *slices, uint64_t track,
			     const struct ks_entry *entry, int64_t start, uint8_t depth)
{
	GArray *deferred = g_tree_lookup(slices->deferred, GSIZE_TO_POINTER(track));
	struct deferred_begin begin = { *entry, start, depth };
	guint first = find_enclosed(deferred, start);

	/* It cannot start with its parent if a sibling precedes it. */
	if (!depth ||
	    (first && g_array_index(deferred, struct deferred_begin, first - 1).depth >= depth)) {
		write_labelled_event(slices, track, KS_PF__TRACK_EVENT__TYPE__BEGIN, entry, start);
		if (deferred)
			write_deferred(slices, track, deferred, first);
		return;
	}
	if (!deferred) {
		deferred = g_array_new(FALSE, FALSE, sizeof(begin));
		g_array_set_clear_func(deferred, free_begin);
		g_tree_insert(slices->deferred, GSIZE_TO_POINTER(track), deferred);
	}
	begin.entry.data = g_memdup2(entry->data, entry->size);
	g_array_append_val(deferred, begin);
}

static uint64_t find_track(struct ks_pf_span_slices *slices, uint16_t machine,
			   const struct ks_entry *entry, const struct ks_interval *interval,
			   const struct ks_span_summary *span, const char *comm, bool is_instant)
{
	bool is_of_cpu = !entry->pid || span->kind == KS_SPAN_IRQ || span->kind == KS_SPAN_NMI;
	struct ks_pf_track_key key = { machine, KS_PF_SPANS, is_of_cpu ? entry->cpu : entry->pid,
				       .row = 0 };
	/* Spans of different definitions need not nest. */
	struct ks_bytes definition = span->kind == KS_SPAN_USER ?
					     span->name :
					     ks_bytes_from_string(ks_span_kind_names[span->kind]);
	uint64_t life = is_of_cpu ? 0 : interval->life;
	GString *title = slices->title;
	char *end;
	void *part;

	title->len = 0;
	ks_put(title, definition.data, definition.size);
	end = ks_reserve(title, sizeof("\n18446744073709551615"));
	*end++ = '\n';
	*ks_write_decimal(end, life << 2 | (uint64_t)is_of_cpu << 1 | span->is_keyed) = '\0';
	part = g_hash_table_lookup(slices->parts, title->str);
	if (!part) {
		part = GUINT_TO_POINTER(g_hash_table_size(slices->parts) + 1);
		g_hash_table_insert(slices->parts, g_strdup(title->str), part);
	}
	key.part = GPOINTER_TO_UINT(part);
	ks_put_text(title, ": ");
	ks_put_text(title, is_of_cpu ? "CPU" : comm);
	title->str[title->len] = '\0';
	if (!span->is_keyed || is_instant)
		return ks_pf_tracks_get(slices->tracks, key, title->str);
	return ks_pf_tracks_get_free_row(slices->tracks, key, title->str,
					 (struct ks_time_range){ interval->start, entry->ts });
}

void ks_pf_span_slices_add(struct ks_pf_span_slices *slices, const struct ks_entry *entry,
			   const struct ks_interval *interval, const char *comm)
{
	const struct span_class *class = ks_classifier_get(slices->classes, entry->stream,
							   entry->event);
	struct ks_span_summary span = ks_span_read(&class->span_fields, entry);
	/* A discarded span's duration is only a bound, which a slice would show as exact. */
	bool is_instant = class->event->interval_status == KS_INTERVAL_DISCARDED;
	uint64_t track = find_track(slices, class->event->machine, entry, interval, &span, comm,
				    is_instant);

	if (is_instant) {
		GArray *deferred = g_tree_lookup(slices->deferred, GSIZE_TO_POINTER(track));

		/* The spans within it will get no enclosing slice. */
		if (deferred && !span.depth)
			write_deferred(slices, track, deferred,
				       find_enclosed(deferred, interval->start));
		write_labelled_event(slices, track, KS_PF__TRACK_EVENT__TYPE__INSTANT, entry,
				     entry->ts);
		return;
	}
	if (span.is_keyed || interval->start == entry->ts)
		write_labelled_event(slices, track, KS_PF__TRACK_EVENT__TYPE__BEGIN, entry,
				     interval->start);
	else
		add_nested_begin(slices, track, entry, interval->start, span.depth);
	ks_pf_write_track_event(slices->packets, class->event->machine, track,
				KS_PF__TRACK_EVENT__TYPE__END, entry->ts, nullptr);
}

static gboolean finish_track(void *track, void *deferred, void *slices)
{
	write_deferred(slices, GPOINTER_TO_SIZE(track), deferred, 0);
	return FALSE;
}

void ks_pf_span_slices_finish(struct ks_pf_span_slices *slices)
{
	g_tree_foreach(slices->deferred, finish_track, slices);
}
