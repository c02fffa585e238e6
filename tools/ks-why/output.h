/* The report, in the form that --format chose. */
#ifndef WHY_OUTPUT_H
#define WHY_OUTPUT_H

#include "cli/text.h"
#include "sched/cause/explainer.h"

/* path is the operand, which the suggested ks-plot commands name. It extends and prints notes. */
void print_text_report(struct ks_explainer *explainer, const char *path, GPtrArray *notes);

/* What the reports of several inputs share. */
struct record_output {
	bool names_files;
	unsigned int file_count; /* of those reported so far */
	struct report *report; /* of the last input, for the caller to end; or NULL */
	bool has_only_waits; /* decides the columns of report */
};

/* JSON Lines or CSV. */
void print_records(struct ks_explainer *explainer, const char *path, struct record_output *output);

struct number_text {
	char text[TEXT_NUMBER_SIZE];
};

static inline struct number_text format_duration(int64_t duration)
{
	struct number_text number;

	*text_duration(number.text, duration, KS_UNIT_NS) = '\0';
	return number;
}

#endif
