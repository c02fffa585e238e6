/* Any stream through the tracker and the explainer. Each explanation's causes must sum to it. */
#include <ksstream/reader.h>

#include "memory_file.h"
#include "sched/cause/explainer.h"

static void check_sum(struct ks_shares shares, int64_t duration)
{
	int64_t sum = 0;

	for (size_t i = 0; i < shares.count; i++) {
		if (shares.items[i].duration <= 0)
			abort();
		sum = ks_add_durations(sum, shares.items[i].duration);
	}
	if (sum != duration)
		abort();
}

static void describe_sleep(struct ks_history *history, const struct ks_explanation *explanation)
{
	const struct ks_sleep_description *sleep = &explanation->activity->longest_sleep;
	struct ks_sleep_site site = ks_sleep_context_describe(history, explanation->task.machine,
							      &sleep->context);

	ks_sleep_site_get_function(&site);
	if (ks_sleep_find_steal(history, explanation->task.machine, sleep).duration < 0)
		abort();
	g_free(site.stack);
}

/* mode chooses the subject, and whether it is a summary. */
static void explain_input(struct ks_reader *reader, struct ks_events *events, size_t mode,
			  struct ks_error *err)
{
	struct ks_vcpus *vcpus = ks_vcpus_new(events);
	struct ks_selector selector = {};
	struct ks_time_range trace = ks_header_get_time_range(ks_events_get_header(events));
	enum ks_subject subject = mode / 2 % (KS_SUBJECT_STATE + 1);
	int64_t middle = trace.first / 2 + trace.last / 2;
	const struct ks_cause_query query = {
		.subject = subject,
		.range = mode % 5 < 2 ? KS_TIME_RANGE_ALL :
					(struct ks_time_range){ trace.first, middle },
		.selector = &selector,
		.at = subject == KS_SUBJECT_STATE ? (struct ks_time_range){ middle, middle } :
						    KS_TIME_RANGE_ALL,
		.max_count = SIZE_MAX,
		.is_summary = mode % 2,
		.folds_names = mode % 7 < 3,
		.measures_idle_cpus = true,
		.names_idle_states = true,
	};
	struct ks_explainer explainer;
	struct ks_matrix *matrix;
	int status;

	ks_explainer_init(&explainer, events, vcpus, NULL, &query);
	while ((status = ks_reader_read_matrix(reader, &matrix, err)) > 0)
		if (ks_explainer_add_matrix(&explainer, matrix, err))
			break;
	if (!status)
		status = ks_explainer_finish(&explainer, err);
	/* Causes are attributed only at the end of a complete stream. */
	for (unsigned int i = 0; !status && i < explainer.ranking.explanations->len; i++) {
		const struct ks_explanation *explanation = explainer.ranking.explanations->pdata[i];

		check_sum(explanation->causes, ks_explanation_get_duration(explanation));
		check_sum(explanation->timer_causes, explanation->wakeup.context.timer.lateness);
		if (explanation->activity)
			describe_sleep(&explainer.history, explanation);
		else if (explanation->other_cpu_idle.duration >
			 ks_explanation_get_duration(explanation))
			abort();
	}
	for (unsigned int i = 0; !status && i < explainer.ranking.totals->len; i++) {
		const struct ks_task_total *total = explainer.ranking.totals->pdata[i];

		check_sum(total->causes, total->duration);
	}
	ks_explainer_release(&explainer);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	int fd = memory_file(data, size);
	struct ks_reader *reader = ks_reader_new(fd, "input", NULL);
	struct ks_error err;
	struct ks_header *header = ks_reader_header(reader, &err);

	if (header && !ks_reader_find_time_ranges(reader, &err)) {
		struct ks_events *events = ks_events_new(header);

		explain_input(reader, events, size, &err);
		ks_events_free(events);
	}
	ks_reader_free(reader);
	close(fd);
	return 0;
}
