/* --format folded: a line "KEY;FRAME;FRAME WEIGHT" for each stack, for flame graph tools. */
#include <inttypes.h>

#include "cli/output.h"
#include "cli/text.h"
#include "print.h"

struct line {
	__int128 weight;
	char *stack;
};

/* A semicolon would split the frame, and a # at the start of a line would begin a comment. */
static void append_frame(GString *stack, const char *name)
{
	g_autofree char *escaped = text_escaped(name);

	g_string_append(stack, stack->len ? ";" : "");
	for (const char *c = *escaped ? escaped : "\"\""; *c; c++)
		if (*c == ';' || (*c == '#' && !stack->len))
			g_string_append_printf(stack, "\\x%02x", *c);
		else
			g_string_append_c(stack, *c);
}

static char *format_stack(const struct ks_stats *stats, const struct ks_stack_total *total)
{
	g_auto(GStrv) keys = format_key_frames(stats, total->group);
	g_auto(GStrv) frames = g_strsplit(total->frames ?: "[no stack]",
					  (char[]){ KS_FRAME_SEPARATOR, '\0' }, -1);
	GString *stack = g_string_new(nullptr);

	for (char **key = keys; *key; key++)
		append_frame(stack, *key);
	for (char **frame = frames; *frame; frame++)
		append_frame(stack, *frame);
	return g_string_free(stack, false);
}

static int compare_lines(const void *a, const void *b)
{
	const struct line *left = a, *right = b;

	return (left->weight < right->weight) - (left->weight > right->weight) ?:
		       strcmp(left->stack, right->stack);
}

void print_folded(const struct ks_stats *stats, size_t max_line_count)
{
	g_autoptr(GArray) lines = g_array_new(false, false, sizeof(struct line));
	uint64_t stackless_count = 0, negative_count = 0, count = 0;
	GHashTableIter iterator;

	if (!stats->stacks->has_stacks)
		cli_die("there are no call stacks; record them with trace-cmd record -T, with "
			"-e sched_switch -R stacktrace for that event alone, or with perf record -g");
	g_hash_table_iter_init(&iterator, stats->stacks->totals);
	for (void *pointer; g_hash_table_iter_next(&iterator, &pointer, nullptr);) {
		const struct ks_stack_total *total = pointer;

		count += total->count;
		stackless_count += total->frames ? 0 : total->count;
		negative_count += total->weight < 0;
		/* Time without a stack stays in the graph, so that its widths are true shares. */
		if (total->weight > 0 && (total->frames || stats->query->interval_kind))
			g_array_append_vals(
				lines, &(struct line){ total->weight, format_stack(stats, total) },
				1);
	}
	g_array_sort(lines, compare_lines);
	for (unsigned int i = 0; i < lines->len; i++) {
		struct line *line = &g_array_index(lines, struct line, i);

		if (i < max_line_count)
			cli_printf("%s %s\n", line->stack, format_number(line->weight).text);
		g_free(line->stack);
	}
	if (!count)
		cli_note("no samples are selected");
	if (stackless_count)
		cli_note("%" PRIu64 " of %" PRIu64 " samples have no stack%s", stackless_count,
			 count, stats->query->interval_kind ? "" : ", and are left out");
	if (negative_count)
		cli_note("stacks with a negative sum are left out: %" PRIu64, negative_count);
	if (stats->stacks->lacks_symbols)
		cli_note(
			"frames are addresses, since the recording has no kernel symbols; perf needs --kcore to save them");
}
