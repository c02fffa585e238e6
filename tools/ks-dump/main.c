/* ks-dump: a stream as text, CSV or JSON Lines. */
#include "cli/input.h"
#include "cli/output.h"
#include "cli/selector.h"
#include "cli/symbols.h"
#include "dumper.h"
#include "select/name_lookup.h"

enum { OPT_FORMAT, OPT_FIELDS };

static const struct cli_option options[] = {
	[OPT_FORMAT] = { "format", "FORMAT",
			 "text, csv or jsonl; by default the suffix of -o,\nor else text" },
	[OPT_FIELDS] = { "fields", "LIST",
			 "only these fields, each in its own column of CSV,\nwhich is then the default format" },
	{ 0 },
};

static const struct cli_program program = {
	.name = "ks-dump",
	.operands = "[FILE]",
	.summary = "Print a stream's entries: as 'trace-cmd report -N -t' does, as CSV, or as\n"
		   "JSON Lines with typed fields, which ks-pack turns back into a stream.",
	.example = "ks-read trace.dat | ks-dump --format jsonl | jq .fields.next_comm",
	.output_type = CLI_OTHER,
	.options = options,
	.selector = CLI_SELECT_ALL,
};

/* Without duplicates; NULL without --fields. */
static GPtrArray *field_names;

static void add_field_names(const char *list)
{
	g_autoptr(GPtrArray) names = g_ptr_array_new_with_free_func(g_free);

	cli_parse_names(names, list);
	if (!field_names)
		field_names = g_ptr_array_new_with_free_func(g_free);
	for (guint i = 0; i < names->len; i++)
		if (!g_ptr_array_find_with_equal_func(field_names, names->pdata[i], g_str_equal,
						      nullptr))
			g_ptr_array_add(field_names, g_strdup(names->pdata[i]));
}

static const struct output_format *parse_options(void)
{
	enum { TEXT, CSV };
	static const char *const names[] = { "text", "csv", "jsonl", NULL };
	static const struct output_format *const formats[] = { &text_format, &csv_format,
							       &jsonl_format };
	const char *argument;
	int index = -1;

	for (int option; (option = cli_next_option(&argument)) >= 0;)
		if (option == OPT_FIELDS)
			add_field_names(argument);
		else
			index = cli_parse_choice(argument, names);
	if (index < 0)
		index = cli_get_suffix_format(names, field_names ? CSV : TEXT);
	if (field_names && index == TEXT)
		cli_die_usage("--fields needs the format csv or jsonl, not text");
	return field_names && index == CSV ? &columns_format : formats[index];
}

static void check_field_names(struct ks_events *events)
{
	char *const *patterns = ks_selector_get_event_patterns(&cli_selector);

	for (guint i = 0;
	     field_names && ks_events_get_header(events)->n_streams && i < field_names->len; i++)
		if (!ks_events_have_field(events, patterns, field_names->pdata[i], false))
			cli_check(ks_fail_unknown_field(events, patterns, field_names->pdata[i],
							nullptr, &cli_error));
}

int main(int argc, char **argv)
{
	const struct output_format *format;
	struct ks_header *header;
	struct ks_reader *reader;
	struct ks_matrix *matrix;
	struct ks_events *events;
	struct ks_symbols *symbols;
	struct dumper *dumper;
	int result;

	cli_start(&program, argc, argv);
	format = parse_options();
	reader = cli_open_stream(&header);
	events = ks_events_new(header);
	symbols = cli_open_symbols(reader, events);
	cli_select_entries(reader);
	if (ks_header_has_all_formats(header))
		check_field_names(events);
	dumper = dumper_new(format, events, symbols, field_names);
	while ((result = cli_check(ks_reader_advance(reader, &matrix, &(int64_t){}, &cli_error)))) {
		if (result == KS_READ_TIME) {
			cli_flush();
			continue;
		}
		cli_check(ks_reader_load_payloads(reader, &cli_error));
		dumper_print_matrix(dumper, matrix);
	}
	check_field_names(events);
	ks_events_free(events);
	ks_reader_free(reader);
	return cli_finish(CLI_OK);
}
