/* The spans that a key pairs across tasks, CPUs and machines. They do not nest. */
#include "pairing_state.h"

struct span_key {
	int64_t number;
	const char *text;
	int32_t machine; /* or ALL_MACHINES */
	enum ks_span_kind kind;
};

struct keyed_span {
	struct span_key key; /* it owns the text */
	struct open_span span;
	struct span_task task; /* at the begin */
	struct ks_task_name task_name;
	bool is_requeued;
	GList link; /* in keyed_order */
};

static unsigned int hash_key(const void *pointer)
{
	const struct span_key *key = pointer;

	return (g_str_hash(key->text) * 31 + g_int64_hash(&key->number)) * 31 +
	       (unsigned int)key->machine;
}

static gboolean keys_equal(const void *a, const void *b)
{
	const struct span_key *left = a;
	const struct span_key *right = b;

	return left->number == right->number && left->machine == right->machine &&
	       left->kind == right->kind && !strcmp(left->text, right->text);
}

/* Its span has been released. */
static void remove_span(struct ks_span_tracker *tracker, struct keyed_span *keyed)
{
	g_hash_table_remove(tracker->keyed_spans, &keyed->key);
	g_queue_unlink(&tracker->keyed_order, &keyed->link);
	g_free((char *)keyed->key.text);
	g_free(keyed);
}

static void free_spans(void *context)
{
	struct ks_span_tracker *tracker = context;

	while (tracker->keyed_order.head) {
		struct keyed_span *keyed = tracker->keyed_order.head->data;

		ks_span_release(&keyed->span);
		remove_span(tracker, keyed);
	}
}

void ks_keyed_spans_init(struct ks_span_tracker *tracker, struct ks_events *events)
{
	tracker->keyed_spans = KS_OWN(events, g_hash_table_new(hash_key, keys_equal));
	ks_events_own(events, tracker, free_spans);
}

static void discard_span(struct ks_span_tracker *tracker, struct keyed_span *keyed, int64_t ts,
			 enum ks_span_fault fault)
{
	ks_span_discard(tracker, &keyed->span, &keyed->task, ts, fault);
	remove_span(tracker, keyed);
}

static struct keyed_span *add_span(struct ks_span_tracker *tracker, struct span_key key,
				   const struct span_task *task, const struct ks_entry *entry,
				   const struct ks_span_event *event)
{
	struct keyed_span *keyed = g_new(struct keyed_span, 1);

	if (tracker->keyed_order.length == KS_MAX_KEYED_SPANS)
		discard_span(tracker, tracker->keyed_order.head->data, entry->ts, KS_SPAN_LIMIT);
	key.text = g_strdup(key.text);
	*keyed = (struct keyed_span){ key, .task = *task, .task_name = *task->name,
				      .link.data = keyed };
	keyed->task.name = &keyed->task_name;
	ks_span_open(tracker, &keyed->span, entry, event);
	g_hash_table_insert(tracker->keyed_spans, &keyed->key, keyed);
	g_queue_push_tail_link(&tracker->keyed_order, &keyed->link);
	return keyed;
}

static void close_span(struct ks_span_tracker *tracker, struct keyed_span *keyed,
		       const struct span_task *task, const struct ks_entry *entry)
{
	keyed->span.self_duration = ks_get_elapsed(keyed->span.start, entry->ts);
	/* A block request completes in an interrupt of an unrelated task. */
	ks_span_close(tracker, &keyed->span, keyed->key.kind == KS_SPAN_BLOCK ? &keyed->task : task,
		      entry);
	remove_span(tracker, keyed);
}

/* After a partial completion, the next one has the first remaining sector as its key. */
static void advance_request(struct ks_span_tracker *tracker, struct keyed_span *keyed, int64_t ts,
			    int64_t sector_count)
{
	struct keyed_span *other;

	g_hash_table_remove(tracker->keyed_spans, &keyed->key);
	keyed->key.number = (int64_t)((uint64_t)keyed->key.number + (uint64_t)sector_count);
	keyed->span.detail -= sector_count;
	other = g_hash_table_lookup(tracker->keyed_spans, &keyed->key);
	if (other) {
		discard_span(tracker, other, ts, KS_SPAN_AMBIGUOUS);
		keyed->span.fault = KS_SPAN_AMBIGUOUS;
	}
	g_hash_table_insert(tracker->keyed_spans, &keyed->key, keyed);
}

static void begin_span(struct ks_span_tracker *tracker, struct span_key key,
		       struct keyed_span *open, const struct span_task *task,
		       const struct ks_entry *entry, const struct ks_span_event *event)
{
	bool is_ambiguous = open && event->kind == KS_SPAN_BLOCK;
	struct keyed_span *added;

	if (open && open->is_requeued) {
		open->is_requeued = false;
		return;
	}
	if (open)
		discard_span(tracker, open, entry->ts,
			     is_ambiguous ? KS_SPAN_AMBIGUOUS : KS_SPAN_MISSING_END);
	added = add_span(tracker, key, task, entry, event);
	if (is_ambiguous)
		added->span.fault = KS_SPAN_AMBIGUOUS;
}

void ks_keyed_spans_apply(struct ks_span_tracker *tracker, const struct span_task *task,
			  const struct ks_entry *entry, const struct ks_span_event *event)
{
	/* A digest bounds the memory of a long key. */
	g_autofree char *digest = strlen(event->key_text) > KS_MAX_SPAN_NAME ?
					  g_compute_checksum_for_string(G_CHECKSUM_SHA256,
									event->key_text, -1) :
					  nullptr;
	struct span_key key = { event->key, digest ?: event->key_text,
				event->scope == KS_SCOPE_MACHINE ? task->machine : ALL_MACHINES,
				event->kind };
	struct keyed_span *open = g_hash_table_lookup(tracker->keyed_spans, &key);

	if (event->phase == KS_SPAN_BEGIN) {
		begin_span(tracker, key, open, task, entry, event);
	} else if (!open) {
		if (event->phase == KS_SPAN_END)
			ks_span_report_unpaired_end(tracker, task, entry, event, INT64_MIN, true);
	} else if (event->phase == KS_SPAN_REQUEUE) {
		open->is_requeued = true;
	} else if (event->kind == KS_SPAN_BLOCK && event->sector_count > 0 &&
		   event->sector_count < open->span.detail) {
		advance_request(tracker, open, entry->ts, event->sector_count);
	} else {
		close_span(tracker, open, task, entry);
	}
	if (event->phase == KS_SPAN_RESTART)
		add_span(tracker, key, task, entry, event);
}

void ks_keyed_spans_finish(struct ks_span_tracker *tracker, int32_t machine, int64_t ts)
{
	for (GList *link = tracker->keyed_order.head, *next; link; link = next) {
		struct keyed_span *keyed = link->data;

		next = link->next;
		if (keyed->key.machine != machine)
			continue;
		ks_span_cut(tracker, &keyed->span, &keyed->task, ts);
		remove_span(tracker, keyed);
	}
}
