/* ks-info: the contents of a stream, and evidence that it is faulty. */
#include "cli/input.h"
#include "cli/output.h"
#include "cli/selector.h"
#include "print.h"

static const struct cli_option options[] = {
	{ "check", nullptr,
	  "instead, list loss, untraced CPUs and faulty\n"
	  "clocks, and exit with 1 if there are any" },
	{},
};

static const struct cli_program program = {
	.name = "ks-info",
	.operands = "[FILE]",
	.summary =
		"Show what a stream holds: sources, buffers, clocks, CPUs, span, events by kind,\n"
		"loss, and the stages that made it.",
	.example = "ks-read trace.dat | ks-info --check",
	.output_type = CLI_REPORT,
	.options = options,
	.selector = CLI_SELECT_ALL,
};

static void count_and_print(struct ks_reader *reader, const struct ks_header *header)
{
	struct ks_entry_counts *counts = ks_entry_counts_new(header);
	struct ks_matrix *matrix;

	while (cli_check(ks_reader_read_columns(reader, &matrix, &cli_error))) {
		if (ks_matrix_has_marks(matrix))
			cli_check(ks_reader_load_payloads(reader, &cli_error));
		ks_entry_counts_add(counts, matrix);
	}
	print_contents(header, counts);
	ks_entry_counts_free(counts);
}

int main(int argc, char **argv)
{
	struct ks_reader *reader;
	struct ks_header *header;
	const char *argument;
	bool is_check = false;
	size_t finding_count = 0;

	cli_start(&program, argc, argv);
	while (cli_next_option(&argument) >= 0)
		is_check = true;
	reader = cli_open_stream(&header);
	cli_select_entries(reader);
	if (is_check)
		finding_count = print_findings(reader, header);
	else
		count_and_print(reader, header);
	ks_reader_free(reader);
	return cli_finish(finding_count ? CLI_CHECK_FAILED : CLI_OK);
}
