/* ks-filter: select entries. */
#include "cli/input.h"
#include "cli/output.h"
#include "cli/selector.h"

enum { OPT_INVERT, OPT_HIDE };

static const struct cli_option options[] = {
	[OPT_INVERT] = { "invert", nullptr, "select the entries that do not match" },
	[OPT_HIDE] = { "hide", nullptr, "keep the other entries, but make them invisible" },
	{},
};

static const struct cli_program program = {
	.name = "ks-filter",
	.operands = "[FILE]",
	.summary = "Select the entries that match all the options. An option given again adds\n"
		   "choices; --where again adds a condition. Marks of lost events always stay.",
	.example = "ks-read trace.dat | ks-filter --where 'next_pid == 1' | ks-dump",
	.output_type = CLI_STREAM,
	.options = options,
	.selector = CLI_SELECT_ALL,
};

int main(int argc, char **argv)
{
	struct ks_header *header;
	struct ks_reader *reader;
	struct ks_writer *writer;
	const char *argument;

	cli_start(&program, argc, argv);
	for (int option; (option = cli_next_option(&argument)) >= 0;) {
		cli_selector.invert |= option == OPT_INVERT;
		cli_selector.hide |= option == OPT_HIDE;
	}
	cli_refuse_terminal();
	reader = cli_open_stream(&header);
	cli_resolve_selector(reader);
	cli_check(ks_reader_select(reader, &cli_selector, &cli_error));
	writer = cli_write_stream(header);
	cli_check(ks_reader_copy(reader, writer, &cli_error));
	ks_reader_free(reader);
	return cli_finish(CLI_OK);
}
