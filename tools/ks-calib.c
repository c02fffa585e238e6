/* ks-calib: rewrite timestamps. */
#include <errno.h>
#include <stdio.h>
#include <unistd.h>

#include "cli/input.h"
#include "cli/output.h"
#include "cli/selector.h"
#include "cli/text.h"
#include "cli/value.h"
#include "clock/offset_csv.h"
#include "stream/decimal.h"

enum option {
	OPT_OFFSET,
	OPT_SET_OFFSET,
	OPT_TSC,
	OPT_HZ,
	OPT_DRIFT,
	OPT_ANCHOR,
	OPT_TABLE,
	OPT_RECORDED,
};

static const struct cli_option option_table[] = {
	[OPT_OFFSET] = { "offset", "D", "add D: 300, -20us, 1.5s" },
	[OPT_SET_OFFSET] = { "set-offset", "D", "replace the offset of earlier stages with D" },
	[OPT_TSC] = { "tsc", "MULT,SHIFT[,OFFSET]",
		      "convert to ns: (ts * MULT >> SHIFT) + OFFSET" },
	[OPT_HZ] = { "hz", "F", "convert to ns from a counter of F Hz: 19200000,\n2.596GHz" },
	[OPT_DRIFT] = { "drift", "PPM", "add PPM millionths of the time since the anchor" },
	[OPT_ANCHOR] = { "anchor", "T",
			 "the time that --drift leaves in place\n(default: the first timestamp)" },
	[OPT_TABLE] = { "table", "FILE",
			"add offsets interpolated from CSV with the\n"
			"columns ts,offset[,cpu], as from ks-sync" },
	[OPT_RECORDED] = { "recorded", NULL,
			   "apply the file's own corrections, after\nks-read --raw-ts" },
	{},
};

static const struct cli_program program = {
	.name = "ks-calib",
	.operands = "[FILE]",
	.summary = "Put a stream on another clock. The options apply in the order given, and the\n"
		   "output is in time order again.",
	.example = "ks-read a.dat | ks-calib --offset 300 | ks-merge - b.rec | ks-histo",
	.output_type = CLI_STREAM,
	.options = option_table,
	.selector = CLI_SELECT_STREAM,
};

struct calib_options {
	struct ks_step *steps;
	size_t n_steps;
};

struct suffix {
	const char *text;
	int exponent;
};

static const struct suffix hz_suffixes[] = {
	{ "", 0 },    { "Hz", 0 }, { "k", 3 },	 { "kHz", 3 }, { "M", 6 },
	{ "MHz", 6 }, { "G", 9 },  { "GHz", 9 }, { 0 },
};
static const struct suffix ppm_suffixes[] = { { "", 0 }, { "ppm", 0 }, { "ppb", -3 }, { 0 } };

/* Parses a decimal number such as "-2.5e3 kHz" exactly. */
static struct ks_ratio parse_ratio(const char *text, const struct suffix *suffix,
				   const char *example)
{
	struct ks_decimal decimal;
	const char *unit = ks_decimal_parse(text, &decimal);
	struct ks_ratio ratio;

	while (unit && suffix->text &&
	       g_ascii_strcasecmp(suffix->text, unit + strspn(unit, " ")) != 0)
		suffix++;
	if (!unit || !suffix->text)
		cli_die_option("'%s' is not a number like %s", text, example);
	decimal.exponent += suffix->exponent;
	if (!ks_decimal_to_fraction(&decimal, &ratio.num, &ratio.den))
		cli_die_option("'%s' has more than 18 digits", text);
	return ratio;
}

/* Unlike a timestamp, an offset with a decimal point needs its unit: 1.5 may mean ticks. */
static int64_t parse_offset(const char *text, bool *has_unit)
{
	int64_t offset;

	if (ks_time_parse(text, &offset, has_unit, &cli_error))
		cli_die_option("%s", cli_error.text);
	return offset;
}

static struct ks_clock parse_tsc(const char *text)
{
	g_auto(GStrv) parts = g_strsplit(text, ",", -1);
	unsigned int count = g_strv_length(parts);

	if (count < 2 || count > 3)
		cli_die_option("'%s' is not MULT,SHIFT or MULT,SHIFT,OFFSET", text);
	return (struct ks_clock){
		.kind = KS_CLOCK_TSC,
		.mult = (uint32_t)cli_parse_integer(g_strstrip(parts[0]), 0, UINT32_MAX),
		.shift = (uint32_t)cli_parse_integer(g_strstrip(parts[1]), 0, 63),
		.offset = parts[2] ? parse_offset(g_strstrip(parts[2]), NULL) : 0,
	};
}

static void read_table(const char *path, struct ks_step *step)
{
	g_autoptr(GString) text = g_string_new(NULL);
	const char *name = cli_input_name(path);
	int fd = cli_open_file(path);
	char buffer[BUFSIZ];
	ssize_t size;

	while ((size = read(fd, buffer, sizeof(buffer))) > 0 && text->len <= KS_OFFSET_CSV_MAX_SIZE)
		g_string_append_len(text, buffer, size);
	if (size < 0)
		cli_die("%s: cannot read: %s", name, g_strerror(errno));
	if (!text->len)
		cli_die("%s: no table: it is empty, or the program that writes it failed", name);
	if (ks_offset_csv_parse(text->str, text->len, step, &cli_error)) {
		ks_error_prefix(&cli_error, "%s", name);
		cli_die_error();
	}
}

static struct ks_step parse_step(enum option option, const char *argument)
{
	g_autofree char *word = argument ? text_shell_word(argument) : NULL;
	g_autofree char *text = NULL;
	struct ks_step step = { .replaces = option == OPT_SET_OFFSET,
				.from_start = option == OPT_DRIFT };

	if (option == OPT_OFFSET || option == OPT_SET_OFFSET) {
		step.clock.kind = KS_CLOCK_OFFSET;
		step.clock.offset = parse_offset(argument, &step.in_ns);
	} else if (option == OPT_TSC) {
		step.clock = parse_tsc(argument);
	} else if (option == OPT_HZ) {
		step.clock.kind = KS_CLOCK_HZ;
		step.clock.rate = parse_ratio(argument, hz_suffixes, "19200000 or 2.596GHz");
	} else if (option == OPT_DRIFT) {
		step.clock.kind = KS_CLOCK_DRIFT;
		step.clock.rate = parse_ratio(argument, ppm_suffixes, "100 or -0.25");
	} else if (option == OPT_TABLE) {
		read_table(argument, &step);
	} else {
		step.clock.kind = KS_CLOCK_RECORDED;
	}
	if (ks_clock_check(&step.clock, &cli_error))
		cli_die_option("%s", cli_error.text);
	text = g_strconcat("--", option_table[option].name, word ? " " : NULL, word, NULL);
	step.text = g_intern_string(text);
	return step;
}

/* The nth --anchor belongs to the nth --drift, whether it precedes or follows it. */
static void assign_anchors(struct calib_options *options, const struct cli_time *anchors,
			   size_t count)
{
	size_t drift_count = 0;

	for (size_t i = 0; count && i < options->n_steps; i++) {
		struct ks_step *step = &options->steps[i];
		const struct cli_time *anchor;
		g_autofree char *text = NULL;

		if (step->clock.kind != KS_CLOCK_DRIFT || drift_count++ >= count)
			continue;
		anchor = &anchors[drift_count - 1];
		step->from_start = cli_time_is_relative(anchor);
		step->clock.anchor = anchor->value;
		step->in_ns = anchor->has_unit;
		text = g_strconcat(step->text, " --anchor ", anchor->text, NULL);
		step->text = g_intern_string(text);
	}
	if (drift_count != count)
		cli_die_usage("give one --anchor for each --drift, or none");
}

static struct calib_options parse_options(void)
{
	g_autofree struct cli_time *anchors = NULL;
	struct calib_options options = { 0 };
	size_t n_anchors = 0;
	const char *argument;
	int option;

	while ((option = cli_next_option(&argument)) >= 0) {
		if (option == OPT_ANCHOR)
			*KS_APPEND(anchors, n_anchors) = cli_parse_time(argument);
		else
			*KS_APPEND(options.steps, options.n_steps) = parse_step((enum option)option,
										argument);
	}
	assign_anchors(&options, anchors, n_anchors);
	return options;
}

static void note_if_corrected(const struct calib_options *options, const struct ks_header *header,
			      const bool *selected, const char *name)
{
	bool has_recorded_step = false;
	bool has_raw_stream = false;

	for (size_t i = 0; i < options->n_steps; i++)
		has_recorded_step |= options->steps[i].clock.kind == KS_CLOCK_RECORDED;
	for (size_t s = 0; s < header->n_streams; s++)
		has_raw_stream |= selected[s] && header->streams[s].raw;
	if (has_recorded_step && !has_raw_stream && header->n_streams)
		cli_note("%s: --recorded changes nothing: the corrections are applied already, "
			 "as always without ks-read --raw-ts",
			 name);
}

int main(int argc, char **argv)
{
	struct ks_calibration *calibration;
	struct ks_reader *reader;
	struct ks_header *header;
	struct calib_options options;
	bool *selected;

	cli_start(&program, argc, argv);
	options = parse_options();
	cli_refuse_terminal();
	reader = cli_open_stream(&header);
	cli_resolve_selector(reader);
	selected = g_new(bool, header->n_streams);
	for (size_t s = 0; s < header->n_streams; s++)
		selected[s] = ks_number_set_allows(&cli_selector.streams, (int64_t)s);
	note_if_corrected(&options, header, selected, ks_reader_get_name(reader));
	calibration = cli_check_pointer(
		ks_calibration_new(reader, options.steps, options.n_steps, selected, &cli_error));
	cli_check(ks_calibration_run(calibration, cli_write_stream(header), &cli_error));
	ks_calibration_free(calibration);
	ks_reader_free(reader);
	g_free(selected);
	for (size_t i = 0; i < options.n_steps; i++)
		ks_table_free((struct ks_table *)options.steps[i].clock.table);
	g_free(options.steps);
	return cli_finish(CLI_OK);
}
