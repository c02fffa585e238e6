#include "streams.h"

/* Sequences that form one stream. */
struct sequence_group {
	char *name;
	uint64_t clock;
	bool has_switches;
	GHashTable *last_cpus; /* by id: the end of the chain of struct sequence_cpu */
	GPtrArray *first_cpus;
};

static void free_group(void *data)
{
	struct sequence_group *group = data;

	g_hash_table_destroy(group->last_cpus);
	g_ptr_array_unref(group->first_cpus);
	g_free(group->name);
	g_free(group);
}

static int compare_sequences(const void *a, const void *b)
{
	const struct sequence *left = *(struct sequence *const *)a;
	const struct sequence *right = *(struct sequence *const *)b;

	if (left->has_switches != right->has_switches)
		return right->has_switches - left->has_switches;
	return (left->span.first > right->span.first) - (left->span.first < right->span.first);
}

static int compare_cpus(const void *a, const void *b)
{
	return (*(struct sequence_cpu *const *)a)->id - (*(struct sequence_cpu *const *)b)->id;
}

static bool has_content(const struct sequence_cpu *cpu)
{
	return !ks_time_range_is_empty(cpu->span) || cpu->has_lost_events || cpu->ends_with_gap;
}

/*
 * Old recorders have a sequence for each CPU, and a restarted recorder starts a new one. The
 * analyses take each CPU's switches from one stream, so these must not become several.
 */
static bool can_join(const struct sequence_group *group, const struct sequence *sequence)
{
	for (guint i = 0; i < sequence->cpus->len; i++) {
		const struct sequence_cpu *cpu = sequence->cpus->pdata[i];
		const struct sequence_cpu *last = g_hash_table_lookup(group->last_cpus,
								      GUINT_TO_POINTER(cpu->id));

		if (last && has_content(cpu) &&
		    !(group->has_switches && sequence->has_switches &&
		      last->span.last < cpu->span.first))
			return false;
	}
	return group->clock == sequence->clock;
}

static struct sequence_group *get_group(GPtrArray *groups, const struct sequence *sequence)
{
	struct sequence_group *group;

	for (guint i = 0; i < groups->len; i++)
		if (can_join(groups->pdata[i], sequence))
			return groups->pdata[i];
	group = g_new(struct sequence_group, 1);
	*group = (struct sequence_group){
		.name = groups->len ? g_strdup_printf("sequence%u", sequence->id) : g_strdup("top"),
		.clock = sequence->clock,
		.has_switches = sequence->has_switches,
		.last_cpus = g_hash_table_new(nullptr, nullptr),
		.first_cpus = g_ptr_array_new(),
	};
	g_ptr_array_add(groups, group);
	return group;
}

static void add_sequence(struct sequence_group *group, const struct sequence *sequence)
{
	for (guint i = 0; i < sequence->cpus->len; i++) {
		struct sequence_cpu *cpu = sequence->cpus->pdata[i];
		void *key = GUINT_TO_POINTER(cpu->id);
		struct sequence_cpu *last = g_hash_table_lookup(group->last_cpus, key);

		if (!has_content(cpu))
			continue;
		if (last) {
			last->next = cpu;
			last->ends_with_gap = true;
		} else {
			g_ptr_array_add(group->first_cpus, cpu);
		}
		g_hash_table_insert(group->last_cpus, key, cpu);
	}
}

static const char *get_clock_name(uint64_t clock)
{
	static const char *const names[] = { "boot", "unknown", "global", "local", "mono_raw" };

	return clock < G_N_ELEMENTS(names) ? names[clock] : "unknown";
}

static uint64_t get_increase(uint64_t start, uint64_t end)
{
	return end - MIN(start, end);
}

static void add_cpu(struct ks_stream *stream, const struct sequence_cpu *cpu)
{
	struct ks_cpu_stats stats = { .cpu = cpu->id };

	for (; cpu; cpu = cpu->next) {
		const struct cpu_counters *start = &cpu->start_counters, *end = &cpu->end_counters;

		ks_stream_extend_time_range(stream, cpu->id, cpu->span);
		stats.overrun += get_increase(start->overrun, end->overrun);
		stats.commit_overrun += get_increase(start->commit_overrun, end->commit_overrun);
		stats.dropped += get_increase(start->dropped, end->dropped);
	}
	if (stats.overrun || stats.commit_overrun || stats.dropped)
		*KS_APPEND(stream->stats, stream->n_stats) = stats;
}

static void add_stream(struct ks_header *header, const struct sequence_group *group, bool is_top,
		       const struct ks_recording_options *options)
{
	struct ks_stream *stream = KS_APPEND(header->streams, header->n_streams);
	struct ks_machine *machine = &header->machines[0];

	stream->buffer = g_strdup(is_top ? "" : group->name);
	stream->clock = g_strdup(get_clock_name(group->clock));
	stream->unit = ks_clock_get_unit(stream->clock);
	stream->raw = options->raw_ts;
	g_ptr_array_sort(group->first_cpus, compare_cpus);
	for (guint i = 0; i < group->first_cpus->len; i++) {
		const struct sequence_cpu *cpu = group->first_cpus->pdata[i];

		add_cpu(stream, cpu);
		machine->cpu_count = MAX(machine->cpu_count, cpu->id + 1U);
	}
}

static gboolean has_name(const void *group, const void *name)
{
	return !strcmp(((const struct sequence_group *)group)->name, name);
}

static int check_buffer_names(GPtrArray *groups, const struct ks_recording_options *options,
			      struct ks_error *err)
{
	g_autoptr(GString) names = g_string_new(nullptr);

	for (guint i = 0; i < groups->len; i++)
		g_string_append_printf(names, "%s%s", i ? ", " : "",
				       ((const struct sequence_group *)groups->pdata[i])->name);
	for (size_t i = 0; i < options->n_buffers; i++)
		if (!g_ptr_array_find_with_equal_func(groups, options->buffers[i], has_name,
						      nullptr))
			return ks_fail(err, "there is no buffer '%s'; it has %s",
				       options->buffers[i], names->str);
	return 0;
}

static bool is_selected(const struct sequence_group *group,
			const struct ks_recording_options *options)
{
	for (size_t i = 0; i < options->n_buffers; i++)
		if (has_name(group, options->buffers[i]))
			return true;
	return !options->n_buffers;
}

int ks_pftrace_add_streams(struct trace_index *index, const struct ks_recording_options *options,
			   struct ks_header *header, GPtrArray *cpus, struct ks_error *err)
{
	g_autoptr(GPtrArray) groups = g_ptr_array_new_with_free_func(free_group);

	g_ptr_array_sort(index->sequences, compare_sequences);
	for (guint i = 0; i < index->sequences->len; i++) {
		const struct sequence *sequence = index->sequences->pdata[i];

		if (!ks_time_range_is_empty(sequence->span))
			add_sequence(get_group(groups, sequence), sequence);
	}
	if (!groups->len)
		return ks_fail_as(err, KS_ERROR_NO_FTRACE_DATA,
				  "this Perfetto trace has no ftrace events");
	if (check_buffer_names(groups, options, err))
		return -1;
	for (guint i = 0; i < groups->len; i++) {
		const struct sequence_group *group = groups->pdata[i];

		if (is_selected(group, options)) {
			add_stream(header, group, !i, options);
			g_ptr_array_extend(cpus, group->first_cpus, nullptr, nullptr);
		}
	}
	return 0;
}
