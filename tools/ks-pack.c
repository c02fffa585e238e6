/* ks-pack: JSON Lines to a stream. */
#include "cli/input.h"
#include "cli/output.h"
#include "pack/packer.h"

static const struct cli_option options[] = {
	{ "like", "FILE.rec",
	  "take formats, clocks, names and symbols from this\n"
	  "stream; without it they are inferred" },
	{ 0 },
};

static const struct cli_program program = {
	.name = "ks-pack",
	.operands = "[FILE]",
	.summary =
		"Turn JSON Lines, as 'ks-dump --format jsonl' prints them, into a stream.\n"
		"A line needs only \"ts\", in nanoseconds or as \"1.5ms\". Lines are sorted by it.",
	.example =
		"echo '{\"ts\":\"2s\",\"event\":\"login\",\"fields\":{\"uid\":7}}' | ks-pack | ks-dump",
	.output_type = CLI_STREAM,
	.options = options,
};

int main(int argc, char **argv)
{
	const char *template_path = NULL;
	const char *argument;
	struct ks_header *header;
	struct ks_packer *packer;
	const char *path;
	int count;

	cli_start(&program, argc, argv);
	while (cli_next_option(&argument) >= 0)
		template_path = argument;
	path = cli_operands(1, &count)[0];
	cli_refuse_terminal();
	packer = ks_packer_new(cli_input_name(path));
	if (template_path)
		cli_check(ks_packer_read_template(packer, cli_open_file(template_path),
						  cli_input_name(template_path), &cli_error));
	header = cli_check_pointer(ks_packer_read(packer, cli_open_file(path), &cli_error));
	cli_check(ks_packer_write(packer, cli_write_stream(header), &cli_error));
	ks_packer_free(packer);
	return cli_finish(CLI_OK);
}
