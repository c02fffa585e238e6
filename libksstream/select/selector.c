#include <fnmatch.h>

#include "event/task_name.h"
#include "name_lookup.h"
#include "selector.h"

void ks_selector_add_comms(struct ks_selector *selector, const char *list)
{
	g_auto(GStrv) globs = g_regex_split_simple("(?<!\\\\),(?![^[]*])", list, G_REGEX_RAW, 0);
	/* An item that matches no name or every name shows that the comma is literal. */
	bool is_list = *globs && !g_strv_contains((const char **)globs, "") &&
		       !g_strv_contains((const char **)globs, "*");

	for (size_t i = 0; i < (is_list ? g_strv_length(globs) : 1); i++)
		*KS_APPEND(selector->comms, selector->comm_count) = (struct ks_comm_pattern){
			.glob = g_strdup(is_list ? globs[i] : list),
			.list = is_list && globs[1] ? g_strdup(list) : nullptr,
		};
}

static bool glob_matches_comm(const char *glob, const char *comm)
{
	return !strcmp(glob, comm) || !fnmatch(glob, comm, 0) ||
	       (strlen(comm) == KS_COMM_SIZE - 1 && g_str_has_prefix(glob, comm));
}

bool ks_selector_matches_comm(struct ks_selector *selector, const char *comm)
{
	bool matches = !selector->comm_count;

	for (size_t i = 0; i < selector->comm_count; i++) {
		struct ks_comm_pattern *pattern = &selector->comms[i];

		if (glob_matches_comm(pattern->glob, comm) ||
		    (pattern->list && glob_matches_comm(pattern->list, comm)))
			matches = pattern->has_matched = true;
	}
	return matches;
}

bool ks_selector_matches_machine(const struct ks_selector *selector, const struct ks_header *header,
				 uint16_t machine)
{
	for (size_t s = 0; s < header->n_streams; s++)
		if (header->streams[s].machine == machine &&
		    ks_number_set_contains(&selector->streams, (int64_t)s))
			return true;
	return !selector->streams.n_ranges;
}

bool ks_selector_needs_intervals(const struct ks_selector *selector, const struct ks_header *header)
{
	char *const *patterns = ks_selector_get_event_patterns(selector);
	const struct ks_filter_field *field;
	struct ks_error err;

	for (char *const *pattern = patterns; pattern && *pattern; pattern++)
		if (ks_check_event_pattern(header, *pattern, &err) &&
		    err.code == KS_ERROR_NO_INTERVALS)
			return true;
	for (size_t i = 0; selector->where && (field = ks_filter_get_field(selector->where, i));
	     i++)
		if (ks_check_interval_field(header, patterns, field->name, &err))
			return true;
	return false;
}

size_t ks_selector_warn_unmatched_comms(const struct ks_selector *selector)
{
	size_t count = 0;

	for (size_t i = 0; selector->warn && i < selector->comm_count; i++) {
		if (selector->comms[i].has_matched)
			continue;
		selector->warn("no task is named '%s'", selector->comms[i].glob);
		count++;
	}
	return count;
}

void ks_selector_warn_unknown_tgid(const struct ks_selector *selector, int32_t pid)
{
	if (pid && selector->warn)
		selector->warn("the recording does not state the process of some tasks, such as "
			       "pid %d; they match no tgid",
			       pid);
}
