/* The ks-plot command that draws an explanation. */
#include "cli/output.h"
#include "cli/range.h"
#include "clock/recorded.h"
#include "text_report.h"

enum {
	MARGIN_DIVISOR = 8, /* the plot adds this fraction of the interval on either side */
	MIN_SHARE_DIVISOR = 50, /* a smaller fraction of the interval gets no lanes */
	MAX_LANES = 16, /* of tasks, and of CPUs */
};

struct lane_list {
	int32_t ids[MAX_LANES];
	size_t count;
};

static void add_lane(struct lane_list *lanes, int32_t id)
{
	for (size_t i = 0; i < lanes->count; i++)
		if (lanes->ids[i] == id)
			return;
	if (lanes->count < MAX_LANES)
		lanes->ids[lanes->count++] = id;
}

static void print_lanes(const char *option, const struct lane_list *lanes)
{
	for (size_t i = 0; i < lanes->count; i++)
		cli_printf("%s%d", i ? "," : option, lanes->ids[i]);
}

/* Adds the wakers, preempting tasks and CPUs of the large shares. */
static void add_cause_lanes(const struct ks_explanation *explanation, struct lane_list *pids,
			    struct lane_list *cpus)
{
	int64_t min_duration = ks_explanation_get_duration(explanation) / MIN_SHARE_DIVISOR;

	for (size_t i = 0; i < explanation->causes.count; i++) {
		const struct ks_share *share = &explanation->causes.items[i];
		g_autoptr(GPtrArray) wakers = NULL;

		if (share->duration < min_duration)
			break;
		wakers = ks_waker_chain_list_tasks(share->chain);
		for (unsigned int w = 0; w < wakers->len; w++)
			add_lane(pids, ((const struct ks_cause *)wakers->pdata[w])->pid);
		if (share->cause->kind == KS_CAUSE_TASK && share->cause->pid != KS_FOLDED_PID)
			add_lane(pids, share->cause->pid);
		if (share->cpu != KS_NO_CPU)
			add_lane(cpus, share->cpu);
	}
}

void print_plot_command(const struct text_report *report, const struct ks_explanation *explanation)
{
	struct ks_time_range range = ks_explanation_get_range(explanation);
	int64_t margin = ks_get_elapsed(range.first, range.last) / MARGIN_DIVISOR + 1;
	struct lane_list pids = {}, cpus = {};
	g_autofree char *window = NULL;

	ks_narrow((__int128)range.first - margin, &range.first);
	ks_narrow((__int128)range.last + margin, &range.last);
	window = cli_range_format_options(range, KS_UNIT_NS);
	if (explanation->task.pid)
		add_lane(&pids, explanation->task.pid);
	else
		add_lane(&cpus, explanation->interval.cpu);
	/* The pids and CPUs of two machines collide; ks-plot finds the causes of one task itself.
	 */
	if (explanation->subject != KS_SUBJECT_WAIT && report->header->n_machines == 1 &&
	    explanation->task.pid)
		add_cause_lanes(explanation, &pids, &cpus);
	cli_printf(INDENT "See it: ks-plot %s", window);
	print_lanes(" --pid ", &pids);
	print_lanes(" --cpu ", &cpus);
	if (report->header->n_machines > 1)
		cli_printf(" --stream %u", explanation->interval.stream);
	cli_printf("%s%s\n", report->operand ? " " : "", report->operand ?: "");
}

char *quote_operand(const char *path)
{
	g_autofree char *operand = g_strconcat(*path == '-' ? "./" : "", path, NULL);
	g_autofree char *printable = text_escaped(operand);
	g_autofree char *escaped = g_strescape(operand, NULL);

	if (g_regex_match_simple("^(-$|/dev/stdin$|/dev/fd/|/proc/self/)", path, G_REGEX_RAW, 0) ||
	    !g_file_test(path, G_FILE_TEST_IS_REGULAR))
		return NULL;
	if (!strcmp(printable, operand))
		return text_shell_word(operand);
	/* Control bytes must not reach the terminal, and $'...' restores them. */
	g_auto(GStrv) parts = g_strsplit(escaped, "'", -1);
	g_autofree char *quoted = g_strjoinv("\\'", parts);

	return g_strdup_printf("$'%s'", quoted);
}
