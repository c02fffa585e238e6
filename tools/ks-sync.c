/* ks-sync: estimate the clock map between two streams. */
#include <inttypes.h>
#include <math.h>

#include "cli/input.h"
#include "cli/output.h"
#include "cli/text.h"
#include "cli/value.h"
#include "clock/sync/sync.h"
#include "select/name_lookup.h"

/* The options before OPT_KEY are indexed by role. */
enum { OPT_KEY = KS_SYNC_ROLES, OPT_EVENT, OPT_TOLERANCE };

static const struct cli_option options[] = {
	[KS_SYNC_CAUSE] = { "cause", "EVENT[=TEXT]",
			    "for two machines: the event that sends; with\n"
			    "TEXT, only keys with that prefix: print=send" },
	[KS_SYNC_EFFECT] = { "effect", "EVENT[=TEXT]", "the event that receives" },
	[OPT_KEY] = { "key", "FIELD[=FIELD],...",
		      "the fields that pair a cause with its effect\n"
		      "(default: a marker's text)" },
	[OPT_EVENT] = { "event", "EVENT,...", "match only these events (default: all)" },
	[OPT_TOLERANCE] = { "tolerance", "D",
			    "the largest distance between the two records of\n"
			    "one event (default: 100us)" },
	{},
};

static const struct cli_program program = {
	.name = "ks-sync",
	.operands = "REF OTHER",
	.summary = "Measure offset and rate from OTHER's clock to REF's, from events that both\n"
		   "recorded or from messages between them. Prints a table for ks-calib --table,\n"
		   "and on standard error the pairs, offset, drift and error bound.",
	.example = "ks-sync a.rec b.rec >b.csv && ks-calib --table b.csv b.rec | ks-merge a.rec -",
	.output_type = CLI_OTHER,
	.options = options,
};

constexpr int64_t DEFAULT_TOLERANCE = 100'000;
/* No oscillator drifts this much, so the clocks have different units. */
constexpr double MAX_DRIFT = 0.01;

/* Owns the strings that struct ks_sync points into. */
struct arguments {
	GPtrArray *endpoints, *keys;
	GPtrArray *patterns; /* NULL-terminated */
	struct cli_time tolerance;
};

/* Truncates "LEFT=RIGHT" to LEFT. Returns RIGHT, or NULL if there is no "=". */
static const char *split_at_equals(char *text)
{
	char *equals = strchr(text, '=');

	if (!*text || equals == text || (equals && !equals[1]))
		cli_die_option("'%s' has an empty name", text);
	if (equals)
		*equals++ = '\0';
	return equals;
}

static void add_key_fields(struct ks_sync *sync, GPtrArray *keys, const char *list)
{
	unsigned int index = keys->len;

	cli_parse_names(keys, list);
	if (keys->len > KS_SYNC_MAX_KEY_FIELDS)
		cli_die_option("%u fields; the limit is %zu", keys->len, KS_SYNC_MAX_KEY_FIELDS);
	for (; index < keys->len; index++) {
		char *name = keys->pdata[index];

		sync->endpoints[KS_SYNC_CAUSE].key_fields[index] = name;
		sync->endpoints[KS_SYNC_EFFECT].key_fields[index] = split_at_equals(name) ?: name;
	}
}

static struct arguments parse_options(struct ks_sync *sync)
{
	struct arguments args = { .endpoints = g_ptr_array_new_with_free_func(g_free),
				  .keys = g_ptr_array_new_with_free_func(g_free),
				  .patterns = g_ptr_array_new_null_terminated(0, g_free, TRUE) };
	bool uses_messages = false;
	const char *value;
	int option;

	while ((option = cli_next_option(&value)) >= 0) {
		uses_messages |= option <= OPT_KEY;
		if (option == OPT_TOLERANCE) {
			args.tolerance = cli_parse_time(value + (*value == '+'));
		} else if (option == OPT_EVENT) {
			cli_parse_names(args.patterns, value);
			sync->patterns = (char **)args.patterns->pdata;
		} else if (option == OPT_KEY) {
			add_key_fields(sync, args.keys, value);
		} else if (sync->endpoints[option].event_pattern) {
			cli_die_option(
				"given twice; for several events use a pattern like 'tcp_*'");
		} else {
			char *text = g_strdup(value);

			g_ptr_array_add(args.endpoints, text);
			sync->endpoints[option].event_pattern = text;
			sync->endpoints[option].key_prefix = split_at_equals(text);
		}
	}
	if (uses_messages && args.endpoints->len < KS_SYNC_ROLES)
		cli_die_usage("pairing messages needs both --cause and --effect");
	if (uses_messages && (sync->patterns || args.tolerance.text))
		cli_die_usage("--event and --tolerance cannot be used with --cause and --effect");
	if (args.tolerance.text && args.tolerance.value <= 0)
		cli_die_usage("--tolerance must be above 0");
	return args;
}

static struct ks_sync_input open_input(struct ks_reader *reader)
{
	const struct ks_header *header = cli_read_header(reader);
	const char *name = ks_reader_get_name(reader);

	/* A pipe's name does not identify the input, so use the name of its recording. */
	if (header->n_machines == 1 && *header->machines->source &&
	    (g_str_has_prefix(name, "/dev/fd/") || g_str_has_prefix(name, "standard ")))
		name = header->machines->source;
	return (struct ks_sync_input){ .reader = reader, .header = header, .name = name };
}

static void print_table(const struct ks_sync_input *ref, const struct ks_sync_input *other,
			const struct ks_sync_fit *fit)
{
	bool converts_unit = ref->unit != other->unit &&
			     ref->unit != ks_header_get_unit(other->header);

	cli_printf("ts,offset%s\n", converts_unit ? ",unit" : "");
	for (size_t i = 0; i < G_N_ELEMENTS(fit->offsets); i++)
		cli_printf("%" PRId64 ",%" PRId64 "%s%s\n",
			   i ? other->range.last : other->range.first, fit->offsets[i],
			   converts_unit ? "," : "", converts_unit ? ks_unit_names[ref->unit] : "");
}

static void print_summary(const struct ks_sync_input *ref, const struct ks_sync_input *other,
			  const struct ks_sync_fit *fit, bool uses_messages)
{
	const char *unit = ks_unit_names[ref->unit];
	double drift = fit->rate - 1;
	char buffer[TEXT_NUMBER_SIZE];

	if (uses_messages) {
		cli_note("pairs: %zu (%zu messages from %s, %zu to it)", fit->pair_count,
			 fit->ref_cause_count, ref->name, fit->pair_count - fit->ref_cause_count);
	} else {
		*text_duration(buffer, llround(fit->median_residual), ref->unit) = '\0';
		cli_note("pairs: %zu (%zu outliers or close repeats left out; "
			 "median distance from the line %s)",
			 fit->pair_count, fit->excluded_count, buffer);
	}
	*text_time(buffer, other->range.first, other->unit) = '\0';
	cli_note("offset: %" PRId64 " %s, at %s in %s", fit->offsets[0], unit, buffer, other->name);
	/* Adding 0.0 turns -0.0 into 0.0. */
	if (fabs(drift) < MAX_DRIFT)
		cli_note("drift: %.3f ppm", round(drift * 1e9) / 1e3 + 0.0);
	else
		cli_note("drift: %.3f ppm, that is %.9g %s for each tick of %s", drift * 1e6,
			 fit->rate, unit, other->name);
	cli_note("error bound: %.0f %s%s", fit->error_bound, unit,
		 uses_messages ? "" : ", plus any steady delay between an event's two records");
}

int main(int argc, char **argv)
{
	struct ks_sync sync = {};
	const struct ks_sync_input *ref = &sync.inputs[KS_SYNC_REF];
	const struct ks_sync_input *other = &sync.inputs[KS_SYNC_OTHER];
	struct cli_inputs streams;
	struct arguments args;
	int operand_count;

	cli_start(&program, argc, argv);
	args = parse_options(&sync);
	cli_operands(G_MAXINT, &operand_count);
	if (operand_count != KS_SYNC_SIDES)
		cli_die_usage("needs two streams, REF and OTHER");
	streams = cli_open_readers(KS_SYNC_SIDES);
	for (int side = 0; side < KS_SYNC_SIDES; side++)
		sync.inputs[side] = open_input(streams.readers[side]);
	for (unsigned int i = 0; i < args.patterns->len && ks_header_has_all_formats(ref->header);
	     i++)
		cli_check(ks_check_event_pattern(ref->header, args.patterns->pdata[i], &cli_error));
	sync.tolerance = cli_resolve_time(&args.tolerance, ref->header, DEFAULT_TOLERANCE);
	if (ks_sync_estimate(&sync)) {
		cli_error = sync.error;
		cli_die_error();
	}
	print_table(ref, other, &sync.fit);
	print_summary(ref, other, &sync.fit, args.endpoints->len);
	g_ptr_array_unref(args.endpoints);
	g_ptr_array_unref(args.keys);
	g_ptr_array_unref(args.patterns);
	cli_close_streams(&streams);
	return cli_finish(CLI_OK);
}
