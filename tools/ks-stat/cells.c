#include <inttypes.h>

#include "cli/text.h"
#include "print.h"

void declare_column(struct report *report, const char *key, const char *title,
		    unsigned int priority)
{
	report_set_priority(report, priority);
	report_column(report, key, title);
	report_set_priority(report, REPORT_ESSENTIAL);
}

/* A key is omitted where it would repeat another, or be the same in every row. */
static bool is_key_shown(const struct ks_stats *stats, const struct ks_key *key)
{
	if (key->is_implicit)
		return stats->sources->len > 1;
	if (key->kind == KS_KEY_EVENT &&
	    (report_format() == REPORT_TABLE || report_format() == REPORT_FOLDED))
		return stats->query->interval_kind != KS_INTERVAL_RUN &&
		       get_incomplete_kind(stats->query) == KS_INTERVAL_WAIT;
	return key->kind != KS_KEY_PID || !ks_query_has_key(stats->query, KS_KEY_TASK);
}

static void declare_field_columns(struct report *report, const struct ks_query *query,
				  const char *field, bool has_names)
{
	static const char *const reserved[] = {
		"source",    "stream",	 "buffer", "cpu", "pid",  "comm",     "life",
		"system",    "event",	 "count",  "min", "mean", "p50",      "p99",
		"p999",	     "max",	 "max_ts", "sum", "open", "open_max", "discarded",
		"uncertain", "inferred", "starts", "low", "high", nullptr,
	};
	static const char *const comparison_keys[] = { "baseline", "status", "change",
						       "few_samples", nullptr };
	bool is_reserved = g_strv_contains(reserved, field) ||
			   (ks_query_has_key(query, KS_KEY_TGID) &&
			    (!strcmp(field, "tgid") || !strcmp(field, "process"))) ||
			   (query->interval_kind &&
			    (!strcmp(field, "steal") || !strcmp(field, "steal_unknown") ||
			     !strcmp(field, "self_duration"))) ||
			   (query->has_baseline && (g_strv_contains(comparison_keys, field) ||
						    g_str_has_prefix(field, "baseline_")));
	g_autofree char *key = g_strconcat(is_reserved ? "fields." : "", field, nullptr);
	g_autofree char *name_key = g_strconcat(key, "_name", nullptr);
	g_autofree char *title = g_ascii_strup(key, -1);

	report_column(report, key, has_names ? nullptr : title);
	if (has_names)
		report_column(report, name_key, title);
}

void declare_key_columns(struct report *report, const struct ks_stats *stats)
{
	const struct ks_query *query = stats->query;

	for (size_t k = 0; k < query->key_count; k++) {
		const struct ks_key *key = &query->keys[k];
		g_autofree char *title = g_ascii_strup(key->name, -1);

		if (!is_key_shown(stats, key))
			continue;
		switch (key->kind) {
		case KS_KEY_TASK:
			report_column(report,
				      ks_query_has_key(query, KS_KEY_COMM) ? nullptr : "comm",
				      title);
			report_column(report, "pid", "PID");
			if (report_format() != REPORT_TABLE)
				report_column(report,
					      ks_query_has_durations(query) ? "life" : nullptr,
					      nullptr);
			break;
		case KS_KEY_TGID:
			if (!query->has_baseline)
				report_column(report, key->name, title);
			report_column(report, "process", "PROCESS");
			break;
		case KS_KEY_EVENT:
			if (report_format() != REPORT_TABLE)
				report_column(report, "system", nullptr);
			report_column(report, "event",
				      query->interval_kind == KS_INTERVAL_WAIT ? "WAIT" : title);
			break;
		case KS_KEY_FIELD:
			declare_field_columns(report, query, key->field, stats->has_value_names[k]);
			break;
		default:
			report_column(report, key->name, title);
			if (key->kind == KS_KEY_STREAM)
				report_column(report, "buffer", "BUFFER");
		}
	}
}

/* The second task with pid 194 is "194#2". */
static struct number_text format_pid(int64_t task)
{
	struct number_text pid;
	char *end = text_int(pid.text, task >> 32);
	uint64_t life = (uint32_t)task;

	if (life) {
		*end++ = '#';
		end = text_uint(end, life + 1);
	}
	*end = '\0';
	return pid;
}

static void put_task(struct report *report, const struct ks_group *group, int64_t task)
{
	report_text(report, group->comm);
	if (report_format() == REPORT_TABLE) {
		report_literal(report, format_pid(task).text);
	} else {
		report_int(report, task >> 32);
		report_int(report, (uint32_t)task);
	}
}

static void put_event(struct report *report, const struct ks_query *query, const char *label)
{
	const char *name = strchr(label, '/') + 1;

	if (report_format() != REPORT_TABLE) {
		g_autofree char *system = g_strndup(label, (size_t)(name - label) - 1);

		report_text(report, system);
		report_text(report, name);
	} else if (query->interval_kind == KS_INTERVAL_WAIT) {
		report_text(report, strcmp(name, "preempt_latency") ? "wakeup" : "preempt");
	} else {
		report_text(report, *label == '/' ? name : label);
	}
}

static void put_key_value(struct report *report, const struct ks_key_value *value)
{
	if (value->type == KS_VALUE_NULL)
		report_null(report);
	else if (value->type < KS_VALUE_TEXT)
		report_wide(report, ks_key_value_get_number(value));
	else if (value->type == KS_VALUE_ARRAY && report_format() == REPORT_JSONL)
		report_literal(report, value->text);
	else
		report_text(report, value->text);
}

/* A table has only this column. It shows a number without a name, an address in hexadecimal. */
static void put_value_name(struct report *report, const struct ks_key_value *value)
{
	struct number_text address;

	if (value->text) {
		report_text(report, value->text);
	} else if (report_format() != REPORT_TABLE) {
		report_null(report);
	} else if (ks_key_value_get_number(value) > INT32_MAX) {
		g_snprintf(address.text, sizeof(address.text), "0x%" PRIx64,
			   (uint64_t)value->number);
		report_text(report, address.text);
	} else {
		put_key_value(report, value);
	}
}

void put_keys(struct report *report, const struct ks_stats *stats, const struct ks_group *group)
{
	for (size_t k = 0; k < group->key_count; k++) {
		const struct ks_key *key = &stats->query->keys[k];
		const struct ks_key_value *value = &group->keys[k];

		if (!is_key_shown(stats, key))
			continue;
		if (key->kind == KS_KEY_TASK)
			put_task(report, group, value->number);
		else if (key->kind == KS_KEY_EVENT)
			put_event(report, stats->query, value->text);
		else
			put_key_value(report, value);
		if (key->kind == KS_KEY_TGID && !stats->query->has_baseline && group->process_name)
			report_text(report, group->process_name);
		else if (key->kind == KS_KEY_TGID && !stats->query->has_baseline)
			report_null(report);
		if (key->kind == KS_KEY_STREAM)
			report_text(report, stats->buffer_names->pdata[value->number]);
		if (stats->has_value_names[k])
			put_value_name(report, value);
	}
}

/* Without has_key_name, only a number has the key's name before it. */
static char *format_key(const struct ks_key *key, const struct ks_group *group,
			const struct ks_key_value *value, bool has_key_name)
{
	if (key->kind == KS_KEY_TASK)
		return g_strdup_printf("%s (%s)", group->comm, format_pid(value->number).text);
	if (key->kind == KS_KEY_EVENT)
		return g_strdup(strchr(value->text, '/') + 1);
	if (value->type == KS_VALUE_NULL)
		return g_strdup_printf("unknown %s", key->name);
	if (key->kind == KS_KEY_TGID && !value->text)
		return g_strdup_printf("%s (tgid %" PRId64 ")", group->process_name, value->number);
	if (value->text &&
	    (key->kind == KS_KEY_SOURCE || key->kind == KS_KEY_TGID || !has_key_name))
		return g_strdup(value->text);
	return g_strdup_printf("%s %s", key->name,
			       value->text ?: format_number(ks_key_value_get_number(value)).text);
}

static char **format_keys(const struct ks_stats *stats, const struct ks_group *group,
			  bool has_key_names)
{
	g_autoptr(GStrvBuilder) texts = g_strv_builder_new();

	for (size_t k = 0; k < group->key_count; k++) {
		const struct ks_key *key = &stats->query->keys[k];
		g_autofree char *text = format_key(key, group, &group->keys[k], has_key_names);

		if (is_key_shown(stats, key))
			g_strv_builder_add(texts, text);
	}
	return g_strv_builder_end(texts);
}

char **format_key_frames(const struct ks_stats *stats, const struct ks_group *group)
{
	return format_keys(stats, group, false);
}

char *format_group_name(const struct ks_stats *stats, const struct ks_group *group)
{
	g_auto(GStrv) keys = format_keys(stats, group, true);

	if (!*keys)
		return g_strdup_printf("%ss",
				       ks_interval_kind_get_name(stats->query->interval_kind));
	return g_strjoinv(", ", keys);
}

struct number_text format_number(__int128 value)
{
	struct number_text result;

	*text_wide(result.text, value) = '\0';
	return result;
}

/* As text_duration(), to three digits: "39.5 ms". */
static char *write_brief_duration(char *to, uint64_t duration)
{
	static const char units[][sizeof(" us")] = { " us", " ms", " s" };
	unsigned int exponent = 1, digits, unit, integer_count;
	uint64_t step = 10;

	if (duration < 1000)
		return text_duration(to, (int64_t)duration, KS_UNIT_NS);
	/* The duration is digits * step, and step is 10 to the exponent. */
	for (; duration + step / 2 >= 1000 * step; step *= 10)
		exponent++;
	digits = (unsigned int)((duration + step / 2) / step);
	unit = (exponent - 1) / 3;
	if (unit >= G_N_ELEMENTS(units))
		return stpcpy(text_uint(to, digits * (step / 1'000'000'000)), " s");
	integer_count = exponent - 3 * unit;
	to[integer_count] = '.';
	to[0] = (char)('0' + digits / 100);
	to[1 + (integer_count < 2)] = (char)('0' + digits / 10 % 10);
	to[2 + (integer_count < 3)] = (char)('0' + digits % 10);
	to += 3 + (integer_count < 3);
	return (char *)memcpy(to, units[unit], sizeof(*units)) + (units[unit][2] ? 3 : 2);
}

static char *write_value(char *to, const struct ks_group *group, __int128 value, bool is_brief)
{
	if (!group->summary->interval_kind || group->summary->ts_unit != KS_UNIT_NS || value < 0 ||
	    value > INT64_MAX / 2)
		return text_wide(to, value);
	return is_brief ? write_brief_duration(to, (uint64_t)value) :
			  text_duration(to, (int64_t)value, KS_UNIT_NS);
}

struct number_text format_value(const struct ks_group *group, __int128 value, bool is_brief)
{
	struct number_text result;

	*write_value(result.text, group, value, is_brief) = '\0';
	return result;
}

struct number_text format_mean(const struct ks_group *group, unsigned int decimal_count)
{
	struct number_text result;
	uint32_t scale = 1;
	uint32_t fraction;
	__int128 mean;

	for (unsigned int i = 0; i < decimal_count; i++)
		scale *= 10;
	mean = ks_distribution_get_mean(&group->summary->values, scale);
	fraction = (uint32_t)(ABS(mean) % scale);
	for (; decimal_count && !(fraction % 10); decimal_count--)
		fraction /= 10;
	g_snprintf(result.text, sizeof(result.text), "%s%s%s%.*u", mean < 0 ? "-" : "",
		   format_number(ABS(mean) / scale).text, decimal_count ? "." : "",
		   (int)decimal_count, fraction);
	return result;
}

void put_value(struct report *report, const struct ks_group *group, __int128 value, bool is_brief)
{
	if (report_format() == REPORT_TABLE)
		report_end_cell(report, write_value(report_begin_cell(report, TEXT_NUMBER_SIZE),
						    group, value, is_brief));
	else
		report_wide(report, value);
}
