/*
 * Reference results from libkshark, for tests to compare with. It loads the
 * trace.dat operands, and executes one command per line of standard input:
 *
 *   offset STREAM NS          kshark_set_clock_offset()
 *   show pid|cpu ID, show event SYSTEM/NAME, show all   filter as the GUI does
 *   range N MIN MAX, zoom-in R BIN, zoom-out R BIN, shift N, jump TS
 *   entries, bins, cells cpu|task   print one JSON array, in ks-dump's or ks-histo's keys
 *
 * libkshark's model puts the first entry in the wrong bin and aborts on some ranges.
 * So it gets a sentinel entry at each end, and is refilled after every move.
 */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include <glib.h>
#include <kernelshark/libkshark-model.h>
#include <kernelshark/libkshark-tepdata.h>

/* libkshark timestamps a loss entry this many ns before the event that follows the gap. */
enum { LOSS_TS_OFFSET = 10 };

struct model {
	GPtrArray *entries;
	struct kshark_trace_histo histo;
};

static struct kshark_context *context;
static struct kshark_entry **rows;
static size_t row_count;
static struct model events, losses;
static struct kshark_entry first_sentinel = { .ts = 1, .stream_id = -1 };
static struct kshark_entry last_sentinel = { .ts = INT64_MAX / 2, .stream_id = -1 };

[[noreturn]] static void die(const char *message, const char *detail)
{
	(void)fprintf(stderr, "kshark-oracle: %s: %s\n", message, detail);
	exit(2);
}

static void partition_entries(void)
{
	g_ptr_array_set_size(events.entries, 0);
	g_ptr_array_set_size(losses.entries, 0);
	g_ptr_array_add(events.entries, &first_sentinel);
	g_ptr_array_add(losses.entries, &first_sentinel);
	for (size_t i = 0; i < row_count; i++)
		g_ptr_array_add(rows[i]->event_id < 0 ? losses.entries : events.entries, rows[i]);
	g_ptr_array_add(events.entries, &last_sentinel);
	g_ptr_array_add(losses.entries, &last_sentinel);
}

static void load_traces(char **paths)
{
	ssize_t count;

	if (!kshark_instance(&context))
		die("cannot start", "libkshark");
	for (; *paths; paths++) {
		int stream = kshark_open(context, *paths);

		if (stream < 0 || kshark_tep_init_all_buffers(context, stream) < 0)
			die("cannot open", *paths);
	}
	count = kshark_load_all_entries(context, &rows);
	if (count <= 0)
		die("cannot load", "no entries");
	row_count = (size_t)count;
	for (size_t i = 0; i < row_count; i++)
		rows[i]->ts += rows[i]->event_id < 0 ? LOSS_TS_OFFSET : 0;
	context->filter_mask = KS_TEXT_VIEW_FILTER_MASK | KS_GRAPH_VIEW_FILTER_MASK |
			       KS_EVENT_VIEW_FILTER_MASK;
	events.entries = g_ptr_array_new();
	losses.entries = g_ptr_array_new();
	partition_entries();
}

static int64_t parse_integer(const char *token)
{
	return g_ascii_strtoll(token, NULL, 10);
}

static void apply_filter(const char *kind, const char *value)
{
	static const int filters[] = { KS_SHOW_TASK_FILTER, KS_SHOW_CPU_FILTER,
				       KS_SHOW_EVENT_FILTER };

	for (int s = 0; s < context->n_streams; s++) {
		struct kshark_data_stream *stream = kshark_get_data_stream(context, s);

		for (size_t f = 0; f < G_N_ELEMENTS(filters); f++)
			kshark_filter_clear(context, s, filters[f]);
		if (!strcmp(kind, "pid"))
			kshark_filter_add_id(context, s, KS_SHOW_TASK_FILTER,
					     (int)parse_integer(value));
		else if (!strcmp(kind, "cpu"))
			kshark_filter_add_id(context, s, KS_SHOW_CPU_FILTER,
					     (int)parse_integer(value));
		else if (!strcmp(kind, "event"))
			kshark_filter_add_id(context, s, KS_SHOW_EVENT_FILTER,
					     kshark_find_event_id(stream, value));
	}
	kshark_clear_all_filters(context, rows, row_count);
	kshark_filter_all_entries(context, (struct kshark_entry **)events.entries->pdata + 1,
				  events.entries->len - 2);
}

static void fill_model(struct kshark_trace_histo *histo, void *entries, size_t count, int bins,
		       int64_t min, int64_t max)
{
	ksmodel_set_bining(histo, (size_t)bins, min, max);
	ksmodel_fill(histo, entries, count);
}

static void set_range(int bins, int64_t min, int64_t max)
{
	fill_model(&events.histo, events.entries->pdata, events.entries->len, bins, min, max);
	fill_model(&losses.histo, losses.entries->pdata, losses.entries->len, bins, min, max);
}

static size_t get_bin_count(int bin)
{
	return ksmodel_bin_count(&events.histo, bin) - (bin < 0);
}

/* A move depends only on the first and last entries, so it runs on a model of those two. */
static void move_range(char **tokens)
{
	struct kshark_entry *ends[] = { events.entries->pdata[1],
					events.entries->pdata[events.entries->len - 2] };
	struct kshark_entry *sentinels[] = { &first_sentinel, &last_sentinel };
	bool is_shift = !strcmp(tokens[0], "shift");
	int64_t value = parse_integer(tokens[1]);
	struct kshark_trace_histo scratch;

	ksmodel_init(&scratch);
	fill_model(&scratch, is_shift ? sentinels : ends, 2, events.histo.n_bins, events.histo.min,
		   events.histo.max);
	if (!strcmp(tokens[0], "zoom-in"))
		ksmodel_zoom_in(&scratch, g_ascii_strtod(tokens[1], NULL),
				(int)parse_integer(tokens[2]));
	else if (!strcmp(tokens[0], "zoom-out"))
		ksmodel_zoom_out(&scratch, g_ascii_strtod(tokens[1], NULL),
				 (int)parse_integer(tokens[2]));
	else if (!strcmp(tokens[0], "jump"))
		ksmodel_jump_to(&scratch, value);
	else if (!is_shift)
		die("unknown command", tokens[0]);
	else if (value > 0 && get_bin_count(UPPER_OVERFLOW_BIN))
		ksmodel_shift_forward(&scratch, (size_t)value);
	else if (value < 0 && get_bin_count(LOWER_OVERFLOW_BIN))
		ksmodel_shift_backward(&scratch, (size_t)-value);
	set_range(scratch.n_bins, scratch.min, scratch.max);
	ksmodel_clear(&scratch);
}

static const char *separator;

static void open_object(void)
{
	printf("%s{", separator);
	separator = ",";
}

static void print_entries(void)
{
	for (guint i = 1; i + 1 < events.entries->len; i++) {
		const struct kshark_entry *entry = events.entries->pdata[i];
		char *name = kshark_get_event_name(entry);
		int slash = (int)strcspn(name, "/");

		open_object();
		printf("\"ts\":%" PRId64 ",\"stream\":%d,\"cpu\":%d,\"pid\":%d,", entry->ts,
		       entry->stream_id, entry->cpu, entry->pid);
		printf("\"system\":\"%.*s\",\"event\":\"%s\"}", slash, name, name + slash + 1);
		free(name);
	}
}

/* In time order: the lower overflow bin, the others, the upper one. */
static int get_bin_at(int index)
{
	if (index == 0)
		return LOWER_OVERFLOW_BIN;
	return index > events.histo.n_bins ? UPPER_OVERFLOW_BIN : index - 1;
}

static void print_bin(int bin)
{
	if (bin < 0 && !get_bin_count(bin))
		return;
	open_object();
	if (bin >= 0)
		printf("\"start\":%" PRId64 ",\"end\":%" PRId64 ",",
		       ksmodel_bin_ts(&events.histo, bin), ksmodel_bin_ts(&events.histo, bin + 1));
	printf("\"bin\":%d,\"count\":%zu,\"from\":%" PRId64 ",\"to\":%" PRId64 "}", bin,
	       get_bin_count(bin), events.histo.min, events.histo.max);
}

/* libkshark's query functions for a CPU or for a task. */
struct queries {
	const char *key, *other_key;
	matching_condition_func *match;
	typeof(ksmodel_first_index_at_cpu) *first_visible;
	typeof(ksmodel_get_pid_front) *front, *back;
	typeof(ksmodel_cpu_visible_event_exist) *visible;
	typeof(ksmodel_get_cpu_missed_events) *missed;
};

static const struct queries by_cpu = {
	"cpu",
	"pid",
	kshark_match_cpu,
	ksmodel_first_index_at_cpu,
	ksmodel_get_pid_front,
	ksmodel_get_pid_back,
	ksmodel_cpu_visible_event_exist,
	ksmodel_get_cpu_missed_events,
};

static const struct queries by_task = {
	"pid",
	"cpu",
	kshark_match_pid,
	ksmodel_first_index_at_pid,
	ksmodel_get_cpu_front,
	ksmodel_get_cpu_back,
	ksmodel_task_visible_event_exist,
	ksmodel_get_task_missed_events,
};

/* libkshark's negative results, for an empty or filtered cell, are printed as null. */
static void print_result(const char *prefix, const char *key, int64_t value)
{
	if (value < 0)
		printf(",\"%s%s\":null", prefix, key);
	else
		printf(",\"%s%s\":%" PRId64, prefix, key, value);
}

static void print_cell(const struct queries *queries, int bin, int stream, int id)
{
	struct kshark_trace_histo *histo = &events.histo;
	const struct kshark_entry *loss = queries->missed(&losses.histo, bin, stream, id, NULL,
							  NULL);
	ssize_t first;
	ssize_t last;
	const struct kshark_entry *front = ksmodel_get_entry_front(
		histo, bin, false, queries->match, stream, &id, NULL, &first);
	const struct kshark_entry *back = ksmodel_get_entry_back(histo, bin, false, queries->match,
								 stream, &id, NULL, &last);
	int count = 0;

	if (!front)
		return;
	for (ssize_t i = first; i <= last; i++)
		count += queries->match(context, histo->data[i], stream, &id);
	open_object();
	printf("\"bin\":%d,\"stream\":%d,\"%s\":%d,\"count\":%d,\"visible\":%s", bin, stream,
	       queries->key, id, count,
	       queries->visible(histo, bin, stream, id, NULL, NULL) ? "true" : "false");
	print_result("first_", "ts", front->ts);
	print_result("last_", "ts", back->ts);
	print_result("first_", "index", first - 1);
	print_result("last_", "index", last - 1);
	print_result("first_visible_", "index", queries->first_visible(histo, bin, stream, id) - 1);
	print_result("first_", queries->other_key,
		     queries->front(histo, bin, stream, id, false, NULL, NULL));
	print_result("last_", queries->other_key,
		     queries->back(histo, bin, stream, id, false, NULL, NULL));
	print_result("first_visible_", queries->other_key,
		     queries->front(histo, bin, stream, id, true, NULL, NULL));
	print_result("last_visible_", queries->other_key,
		     queries->back(histo, bin, stream, id, true, NULL, NULL));
	if (loss)
		printf(",\"first_loss\":%" PRId64, loss->offset);
	printf("}");
}

static void print_cells(const struct queries *queries, int bin)
{
	for (int s = 0; s < context->n_streams; s++) {
		int *pids = NULL;
		ssize_t count = queries == &by_task ? kshark_get_task_pids(context, s, &pids) :
						      kshark_get_data_stream(context, s)->n_cpus;

		for (int i = 0; i < count; i++)
			print_cell(queries, bin, s, pids ? pids[i] : i);
		free(pids);
	}
}

static void print_query(char **tokens)
{
	separator = "";
	printf("[");
	if (!strcmp(tokens[0], "entries"))
		print_entries();
	else
		for (int n = 0; n < events.histo.n_bins + 2; n++)
			if (!strcmp(tokens[0], "bins"))
				print_bin(get_bin_at(n));
			else
				print_cells(strcmp(tokens[1], "cpu") ? &by_task : &by_cpu,
					    get_bin_at(n));
	printf("]\n");
}

static void execute_command(char **tokens)
{
	if (!strcmp(tokens[0], "offset")) {
		kshark_set_clock_offset(context, rows, row_count, (int)parse_integer(tokens[1]),
					parse_integer(tokens[2]));
		partition_entries();
	} else if (!strcmp(tokens[0], "show")) {
		apply_filter(tokens[1], tokens[2]);
	} else if (!strcmp(tokens[0], "range")) {
		set_range((int)parse_integer(tokens[1]), parse_integer(tokens[2]),
			  parse_integer(tokens[3]));
	} else if (g_strv_contains((const char *[]){ "entries", "bins", "cells", NULL },
				   tokens[0])) {
		print_query(tokens);
	} else {
		move_range(tokens);
	}
}

int main(int, char **argv)
{
	char line[256];

	load_traces(argv + 1);
	while (fgets(line, sizeof(line), stdin)) {
		g_auto(GStrv) tokens = g_strsplit(g_strstrip(line), " ", -1);

		execute_command(tokens);
	}
	/* Skips the leak check of sanitized builds: libkshark leaks when it merges. */
	_Exit(fflush(stdout) ? 2 : 0);
}
