#include <inttypes.h>

#include "sched/cpu_event.h"
#include "stacks.h"

/* The bit of common_flags. */
enum { FLAG_NMI = 0x40 };

/* An interrupt can record its own events between an event and its stack. */
enum context { CONTEXT_TASK, CONTEXT_SOFTIRQ, CONTEXT_HARDIRQ, CONTEXT_NMI, CONTEXT_COUNT };

struct switch_out {
	int64_t key; /* machine and pid */
	int64_t ts;
	uint64_t gap_mark_count; /* of the matcher, at ts */
	struct open_event *open_event; /* until its stack is complete */
	const char *frames; /* from then on */
};

/* The latest event of a CPU and context, which further parts of a stack may follow. */
struct open_event {
	int64_t key; /* stream, CPU and context */
	int32_t pid;
	uint16_t machine;
	enum ks_stack_part last_part;
	GArray *addresses; /* of uint64_t, innermost first */
	GArray *samples; /* of struct ks_stack_total */
	struct switch_out *switch_out; /* if it is the task's latest sched_switch */
};

struct ks_stack_matcher {
	struct ks_stacks *stacks;
	struct ks_groups *groups;
	const struct ks_header *header;
	struct ks_symbols *symbols;
	GHashTable *open_events, *switch_outs; /* sets, by their key */
	GHashTable *frame_texts; /* by GBytes: the addresses, then the machine */
	uint64_t gap_mark_count;
};

static unsigned int hash_total(const void *pointer)
{
	const struct ks_stack_total *total = pointer;

	return total->group->hash * 31 + g_direct_hash(total->frames);
}

static gboolean have_equal_keys(const void *a, const void *b)
{
	const struct ks_stack_total *left = a, *right = b;

	return left->group == right->group && left->frames == right->frames;
}

struct ks_stacks *ks_stacks_new(void)
{
	struct ks_stacks *stacks = g_new0(struct ks_stacks, 1);

	stacks->totals = g_hash_table_new_full(hash_total, have_equal_keys, g_free, nullptr);
	return stacks;
}

static void add_to_total(struct ks_stacks *stacks, struct ks_stack_total sample, const char *frames)
{
	struct ks_stack_total key = { .group = sample.group, .frames = frames };
	struct ks_stack_total *total = g_hash_table_lookup(stacks->totals, &key);

	if (!total) {
		total = g_memdup2(&key, sizeof(key));
		g_hash_table_add(stacks->totals, total);
	}
	total->weight += sample.weight;
	total->count++;
}

struct ks_stack_event ks_stack_event_classify(const struct ks_event *event)
{
	const struct ks_field *caller = ks_event_find_field(event, "caller");
	bool is_kernel = !strcmp(event->name, "kernel_stack");

	if (caller && caller->kind == KS_FIELD_ARRAY &&
	    (is_kernel || !strcmp(event->name, "user_stack")))
		return (struct ks_stack_event){ .part = is_kernel ? KS_KERNEL_STACK : KS_USER_STACK,
						.caller = caller,
						.size = ks_event_find_field(event, "size") };
	return (struct ks_stack_event){ .is_switch = !strcmp(event->name, "sched_switch") };
}

static void free_open_event(void *pointer)
{
	struct open_event *event = pointer;

	g_array_unref(event->addresses);
	g_array_unref(event->samples);
	g_free(event);
}

/* g_int64_hash() would fold the halves of a key onto each other. */
static unsigned int hash_key(const void *key)
{
	return (unsigned int)(*(const uint64_t *)key * 0x9e3779b97f4a7c15 >> 32);
}

struct ks_stack_matcher *ks_stack_matcher_new(struct ks_stacks *stacks, struct ks_groups *groups,
					      const struct ks_header *header,
					      struct ks_symbols *symbols)
{
	struct ks_stack_matcher matcher = {
		.stacks = stacks,
		.groups = groups,
		.header = header,
		.symbols = symbols,
		.open_events = g_hash_table_new_full(hash_key, g_int64_equal, free_open_event,
						     nullptr),
		.switch_outs = g_hash_table_new_full(hash_key, g_int64_equal, g_free, nullptr),
		.frame_texts = g_hash_table_new_full(g_bytes_hash, g_bytes_equal,
						     (GDestroyNotify)g_bytes_unref, nullptr),
	};

	return g_memdup2(&matcher, sizeof(matcher));
}

size_t ks_stack_matcher_count_stacks(const struct ks_stack_matcher *matcher)
{
	return MAX(g_hash_table_size(matcher->frame_texts),
		   g_hash_table_size(matcher->stacks->totals));
}

static const char *resolve_addresses(struct ks_stack_matcher *matcher, uint16_t machine,
				     const uint64_t *addresses, size_t count)
{
	g_autoptr(GString) text = g_string_new(nullptr);

	matcher->stacks->lacks_symbols |= ks_symbols_are_missing(matcher->symbols, machine);
	while (count--) {
		struct ks_bytes name;
		uint64_t offset;

		if (ks_symbols_find_function(matcher->symbols, machine, addresses[count], &name,
					     &offset))
			g_string_append_len(text, (const char *)name.data, (gssize)name.size);
		else
			g_string_append_printf(text, "0x%" PRIx64, addresses[count]);
		if (count)
			g_string_append_c(text, KS_FRAME_SEPARATOR);
	}
	return ks_groups_intern(matcher->groups, ks_bytes_from_string(text->str));
}

/* It appends to the event's addresses, of which there is at least one. */
static const char *get_frames(struct ks_stack_matcher *matcher, struct open_event *event)
{
	size_t count = event->addresses->len;
	g_autoptr(GBytes) key = nullptr;
	const char *frames;

	g_array_append_vals(event->addresses, &(uint64_t){ event->machine }, 1);
	key = g_bytes_new(event->addresses->data, (count + 1) * sizeof(uint64_t));
	frames = g_hash_table_lookup(matcher->frame_texts, key);
	if (!frames) {
		frames = resolve_addresses(matcher, event->machine,
					   (const uint64_t *)event->addresses->data, count);
		g_hash_table_insert(matcher->frame_texts, g_bytes_ref(key), (void *)frames);
	}
	return frames;
}

static void close_event(struct ks_stack_matcher *matcher, struct open_event *event)
{
	bool is_used = event->samples->len || event->switch_out;
	const char *frames = is_used && event->addresses->len ? get_frames(matcher, event) :
								nullptr;

	for (unsigned int i = 0; i < event->samples->len; i++)
		add_to_total(matcher->stacks,
			     g_array_index(event->samples, struct ks_stack_total, i), frames);
	if (event->switch_out) {
		event->switch_out->frames = frames;
		event->switch_out->open_event = nullptr;
	}
	event->switch_out = nullptr;
	event->last_part = KS_NOT_A_STACK;
	g_array_set_size(event->samples, 0);
	g_array_set_size(event->addresses, 0);
}

void ks_stack_matcher_finish(struct ks_stack_matcher *matcher)
{
	GHashTableIter iterator;

	g_hash_table_iter_init(&iterator, matcher->open_events);
	for (void *event; g_hash_table_iter_next(&iterator, &event, nullptr);)
		close_event(matcher, event);
	g_hash_table_destroy(matcher->open_events);
	g_hash_table_destroy(matcher->switch_outs);
	g_hash_table_destroy(matcher->frame_texts);
	g_free(matcher);
}

static enum context get_context(const struct ks_entry *entry)
{
	uint8_t flags = ks_entry_get_flags(entry);

	if (flags & (FLAG_NMI | KS_FLAG_HARDIRQ))
		return flags & FLAG_NMI ? CONTEXT_NMI : CONTEXT_HARDIRQ;
	return flags & KS_FLAG_SOFTIRQ ? CONTEXT_SOFTIRQ : CONTEXT_TASK;
}

static struct open_event *get_open_event(struct ks_stack_matcher *matcher,
					 const struct ks_entry *entry, enum context context)
{
	int64_t key = (int64_t)ks_cache_make_key(entry->stream,
						 entry->cpu * CONTEXT_COUNT + (int)context);
	struct open_event *event = g_hash_table_lookup(matcher->open_events, &key);

	if (!event) {
		event = g_new0(struct open_event, 1);
		event->key = key;
		event->machine = matcher->header->streams[entry->stream].machine;
		event->addresses = g_array_new(false, false, sizeof(uint64_t));
		event->samples = g_array_new(false, false, sizeof(struct ks_stack_total));
		g_hash_table_add(matcher->open_events, event);
	}
	return event;
}

static int64_t get_task_key(const struct ks_stack_matcher *matcher, const struct ks_entry *entry)
{
	return (int64_t)ks_cache_make_key(matcher->header->streams[entry->stream].machine,
					  ks_entry_get_recorded_pid(matcher->header, entry));
}

static void add_switch_out(struct ks_stack_matcher *matcher, const struct ks_entry *entry,
			   struct open_event *event)
{
	int64_t key = get_task_key(matcher, entry);
	struct switch_out *switch_out = g_hash_table_lookup(matcher->switch_outs, &key);

	if (!switch_out) {
		switch_out = g_memdup2(&(struct switch_out){ .key = key }, sizeof(*switch_out));
		g_hash_table_add(matcher->switch_outs, switch_out);
	}
	if (switch_out->open_event)
		switch_out->open_event->switch_out = nullptr;
	*switch_out = (struct switch_out){ key, entry->ts, matcher->gap_mark_count,
					   .open_event = event };
	event->switch_out = switch_out;
}

/* Zeros pad a short stack, and old kernels end one with an address of all ones. */
static void append_addresses(GArray *addresses, const struct ks_entry *entry,
			     const struct ks_stack_event *event)
{
	uint64_t mask = UINT64_MAX >> (64 - 8 * event->caller->width);
	unsigned int used_length = addresses->len;
	struct ks_bytes bytes;
	int64_t size;

	if (!ks_field_read_bytes(event->caller, entry, &bytes))
		return;
	if (!ks_field_read_number(event->size, entry, &size) || size <= 0)
		size = INT64_MAX;
	for (size_t i = 0; i < MIN(bytes.size / event->caller->width, (uint64_t)size); i++) {
		uint64_t address = (uint64_t)ks_field_read_element(event->caller, bytes.data, i) &
				   mask;

		if (address == mask)
			break;
		g_array_append_val(addresses, address);
		used_length = address ? addresses->len : used_length;
	}
	g_array_set_size(addresses, used_length);
}

bool ks_stack_matcher_add_entry(struct ks_stack_matcher *matcher, const struct ks_entry *entry,
				const struct ks_stack_event *event)
{
	struct open_event *open_event;
	int32_t pid;

	if (entry->event == KS_EVENT_LOST_BEGIN || entry->event == KS_EVENT_LOST) {
		matcher->gap_mark_count++;
		for (enum context context = 0; context < CONTEXT_COUNT; context++)
			close_event(matcher, get_open_event(matcher, entry, context));
	}
	if (entry->event < 0)
		return true;
	open_event = get_open_event(matcher, entry, get_context(entry));
	pid = ks_entry_get_recorded_pid(matcher->header, entry);
	/* A stack of another task, or a part out of order, is that of an unrecorded event. */
	if (pid != open_event->pid || event->part <= open_event->last_part)
		close_event(matcher, open_event);
	open_event->pid = pid;
	if (event->is_switch && pid)
		add_switch_out(matcher, entry, open_event);
	if (!event->part)
		return true;
	matcher->stacks->has_stacks = true;
	open_event->last_part = event->part;
	append_addresses(open_event->addresses, entry, event);
	return !open_event->samples->len;
}

void ks_stack_matcher_add_sample(struct ks_stack_matcher *matcher, const struct ks_entry *entry,
				 enum ks_stack_origin origin, int64_t switch_ts,
				 struct ks_stack_total sample)
{
	int64_t key = get_task_key(matcher, entry);
	const struct switch_out *switch_out;

	if (origin == KS_STACK_OWN) {
		g_array_append_val(get_open_event(matcher, entry, get_context(entry))->samples,
				   sample);
		return;
	}
	switch_out = g_hash_table_lookup(matcher->switch_outs, &key);
	if (!switch_out || origin == KS_STACK_NONE ||
	    (origin == KS_STACK_SWITCH_AT ? switch_out->ts != switch_ts :
					    switch_out->gap_mark_count != matcher->gap_mark_count))
		add_to_total(matcher->stacks, sample, nullptr);
	else if (switch_out->open_event)
		g_array_append_val(switch_out->open_event->samples, sample);
	else
		add_to_total(matcher->stacks, sample, switch_out->frames);
}
