/* Groups the entries of both inputs by key, in bounded memory. */
#include "event_match.h"
#include "select/name_lookup.h"

/* Memory is counted in stored times. A group's overhead equals GROUP_COST of them. */
constexpr size_t MAX_COST = 1 << 19;
constexpr size_t GROUP_COST = 16;
/* Markers are rare and written for synchronisation, so they get low keys and are evicted last. */
constexpr int MARKER_KEY_SHIFT = 12;
constexpr unsigned int MAX_SAMPLES = 1 << 15;

struct collector {
	struct matcher *matcher;
	enum ks_sync_side side;
	bool creates_groups; /* only the input that is read first does */
	size_t cost;
	uint64_t sample_stride; /* a power of two */
	uint64_t entry_count;
};

struct event_class {
	const struct ks_event *event;
	const struct ks_field *marker_field;
	uint64_t name_hash;
	bool hashes_cpu_and_pid;
	int32_t stream; /* the only one that the event is taken from, or -1 at first */
};

static void *classify_event(void *context, const struct ks_event *event)
{
	char *const *patterns = ((struct collector *)context)->matcher->sync->patterns;
	struct event_class info = { event, ks_event_find_marker_field(event),
				    ks_sync_hash_text(0, ks_bytes_from_string(event->name)),
				    !strcmp(event->system, "sched"), -1 };
	const struct ks_format format = { .system = (char *)event->system,
					  .name = (char *)event->name };

	return ks_format_matches(&format, patterns) && event->text && !event->format_error ?
		       g_memdup2(&info, sizeof(info)) :
		       NULL;
}

static bool compute_key(const struct ks_header *header, const struct event_class *info,
			const struct ks_entry *entry, uint64_t *key)
{
	const struct ks_event *event = info->event;

	*key = info->name_hash;
	if (info->marker_field) {
		bool valid = ks_sync_hash_field(key, info->marker_field, entry);

		*key >>= MARKER_KEY_SHIFT;
		return valid;
	}
	if (info->hashes_cpu_and_pid)
		*key = hash_integer(*key,
				    (uint64_t)entry->cpu << 32 |
					    (uint32_t)ks_entry_get_recorded_pid(header, entry));
	for (size_t f = 0; f < event->n_fields; f++)
		if (!event->fields[f].common && !ks_sync_hash_field(key, &event->fields[f], entry))
			return false;
	return true;
}

static void free_group(void *data)
{
	struct event_group *group = data;

	g_free(group->times[REF]);
	g_free(group->times[OTHER]);
	g_free(group);
}

static gboolean evict_above_max_key(void *, void *value, void *context)
{
	struct collector *collector = context;
	const struct event_group *group = value;

	if (group->key <= collector->matcher->max_key)
		return FALSE;
	collector->cost -= GROUP_COST + group->count[REF] + group->count[OTHER];
	return TRUE;
}

static void add_sample(struct collector *collector, struct sample sample)
{
	GArray *samples = collector->matcher->samples[collector->side];

	if (collector->entry_count++ & (collector->sample_stride - 1))
		return;
	g_array_append_val(samples, sample);
	if (samples->len < MAX_SAMPLES)
		return;
	for (unsigned int i = 0; 2 * i < samples->len; i++)
		g_array_index(samples, struct sample, i) = g_array_index(samples, struct sample,
									 2 * i);
	g_array_set_size(samples, samples->len / 2);
	collector->sample_stride *= 2;
}

static void collect_entry(void *context, void *event_class, const struct ks_entry *entry)
{
	struct collector *collector = context;
	struct matcher *matcher = collector->matcher;
	enum ks_sync_side side = collector->side;
	struct event_class *info = event_class;
	double time = get_relative_time(&matcher->sync->inputs[side], entry->ts);
	struct event_group *group;
	uint64_t key;

	/* An event recorded in two buffers would look like two close repeats. */
	if (info->stream < 0)
		info->stream = entry->stream;
	if ((info->stream != entry->stream && !info->marker_field) ||
	    !compute_key(matcher->sync->inputs[side].header, info, entry, &key) ||
	    key > matcher->max_key)
		return;
	if (!info->marker_field)
		add_sample(collector, (struct sample){ time, key, info->name_hash });
	group = g_hash_table_lookup(matcher->groups_by_key, &key);
	if (!group && collector->creates_groups) {
		group = g_new(struct event_group, 1);
		*group = (struct event_group){ .key = key, .is_marker = info->marker_field };
		g_hash_table_add(matcher->groups_by_key, group);
		collector->cost += GROUP_COST;
	}
	if (!group || group->count[side] == MAX_OCCURRENCES)
		return;
	*KS_APPEND(group->times[side], group->count[side]) = time;
	for (collector->cost++; collector->cost > MAX_COST;) {
		matcher->max_key -= matcher->max_key / 4 + 1;
		g_hash_table_foreach_remove(matcher->groups_by_key, evict_above_max_key, collector);
	}
}

/* Appends a group that occurs in both inputs to groups, and has any other removed. */
static gboolean list_or_remove_group(void *, void *value, void *groups)
{
	struct event_group *group = value;

	if (!group->count[REF] || !group->count[OTHER])
		return TRUE;
	g_ptr_array_add(groups, group);
	return FALSE;
}

static int compare_frequency(const void *a, const void *b)
{
	const struct event_group *left = *(struct event_group *const *)a;
	const struct event_group *right = *(struct event_group *const *)b;
	uint32_t left_count = MAX(left->count[REF], left->count[OTHER]);
	uint32_t right_count = MAX(right->count[REF], right->count[OTHER]);

	return KS_COMPARE(left_count, right_count) ?: KS_COMPARE(left->key, right->key);
}

/* A short excerpt of a long trace keeps all its keys if it is read first. */
static enum ks_sync_side get_shorter_side(const struct ks_sync_input *inputs)
{
	struct ks_time_range ref = ks_header_get_time_range(inputs[REF].header);
	struct ks_time_range other = ks_header_get_time_range(inputs[OTHER].header);

	return (__int128)other.last - other.first < (__int128)ref.last - ref.first ? OTHER : REF;
}

int ks_sync_collect_groups(struct matcher *matcher)
{
	struct collector collector = { .matcher = matcher };
	enum ks_sync_side first_side = get_shorter_side(matcher->sync->inputs);

	matcher->max_key = UINT64_MAX;
	matcher->groups_by_key = g_hash_table_new_full(g_int64_hash, g_int64_equal, free_group,
						       NULL);
	matcher->groups = g_ptr_array_new();
	matcher->samples[REF] = g_array_new(FALSE, FALSE, sizeof(struct sample));
	matcher->samples[OTHER] = g_array_new(FALSE, FALSE, sizeof(struct sample));
	for (unsigned int pass = 0; pass < KS_SYNC_SIDES; pass++) {
		collector.side = pass ? get_peer(first_side) : first_side;
		collector.creates_groups = !pass;
		collector.sample_stride = 1;
		if (ks_sync_read_input(matcher->sync, collector.side, classify_event, collect_entry,
				       &collector))
			return -1;
	}
	g_hash_table_foreach_remove(matcher->groups_by_key, list_or_remove_group, matcher->groups);
	g_ptr_array_sort(matcher->groups, compare_frequency);
	return 0;
}

void ks_sync_clear_matcher(struct matcher *matcher)
{
	g_hash_table_unref(matcher->groups_by_key);
	g_ptr_array_unref(matcher->groups);
	g_array_unref(matcher->samples[REF]);
	g_array_unref(matcher->samples[OTHER]);
}
