/* The command line of ks-stat, and the defaults that depend on the first input. */
#ifndef STAT_OPTIONS_H
#define STAT_OPTIONS_H

#include "stat/query.h"

struct options {
	struct ks_query query; /* complete after complete_query() */
	GPtrArray *key_names;
	const char *sort;
	const char *baseline_path; /* or NULL */
	size_t max_row_count;
	bool has_histograms;
	bool needs_intervals; /* the options need values, and name no field */
	bool is_kind_implied; /* the first input has set query.interval_kind */
	bool is_default_report; /* the first input decides between intervals and counts */
};

void parse_options(struct options *options, int argc, char **argv);
void release_options(struct options *options);

/* For the first input's events, before anything is derived: a --field may select intervals. */
void resolve_field(struct options *options, struct ks_events *events);

/* events are the first input's, and interval_kind that of the intervals which it offers, if any. */
void complete_query(struct options *options, struct ks_events *events,
		    enum ks_interval_kind interval_kind);

#endif
