/* ks-merge: several streams to one, in time order. */
#include <ksstream/limits.h>

#include "cli/advice.h"
#include "cli/clocks.h"
#include "cli/input.h"
#include "cli/interrupt.h"
#include "cli/output.h"
#include "stream/search.h"

static const struct cli_program program = {
	.name = "ks-merge",
	.operands = "[FILE]...",
	.summary = "Merge streams in time order. Machines and streams are numbered in operand\n"
		   "order, and the earlier operand wins a tie. FILE may be a pipe, or - for\n"
		   "standard input.",
	.example = "ks-merge <(ks-read host.dat) <(ks-read guest.dat) | ks-dump",
	.output_type = CLI_STREAM,
};

struct input {
	const char *name;
	struct ks_time_range range;
};

[[noreturn]] static void die_on_merge_error(void)
{
	g_autofree char *stream_advice = cli_error.stream < 0 ?
						 g_strdup("") :
						 g_strdup_printf(" (with --stream %d for it alone)",
								 cli_error.stream);

	if (cli_error.code < KS_ERROR_UNIT_JIFFIES || cli_error.code > KS_ERROR_UNIT_TICKS)
		cli_die_error();
	cli_die("%s; convert it with %s%s, or measure it with ks-sync", cli_error.text,
		cli_get_conversion_command(cli_error.code), stream_advice);
}

/* Names the first time range that no input covers. Reorders the inputs. */
static void note_disjoint_inputs(struct input *inputs, size_t count)
{
	const struct input *latest = inputs;

	KS_SORT_BY(inputs, count, range.first);
	for (size_t i = 1; i < count && !ks_time_range_is_empty(inputs[i].range); i++) {
		if (inputs[i].range.first > latest->range.last) {
			cli_note(
				"%s and %s do not overlap in time; if they were recorded together, "
				"align them with ks-sync and ks-calib",
				latest->name, inputs[i].name);
			return;
		}
		if (inputs[i].range.last > latest->range.last)
			latest = &inputs[i];
	}
}

static struct ks_reader *merge_inputs(const struct cli_inputs *opened)
{
	struct ks_reader *merged = ks_reader_new_merged("the merged inputs");
	g_autofree struct input *inputs = g_new(struct input, opened->count);

	for (int i = 0; i < opened->count; i++) {
		struct ks_reader *reader = opened->readers[i];
		const struct ks_header *header =
			cli_check_pointer(ks_reader_header(reader, &cli_error));

		cli_note_suspect_clocks(header);
		cli_defer_interrupt_if_live(header);
		inputs[i] = (struct input){ ks_reader_get_name(reader),
					    ks_header_get_time_range(header) };
		if (ks_reader_add_input(merged, reader, &cli_error))
			die_on_merge_error();
	}
	note_disjoint_inputs(inputs, (size_t)opened->count);
	return merged;
}

int main(int argc, char **argv)
{
	struct cli_inputs inputs;
	struct ks_reader *reader;
	struct ks_writer *writer;
	const char *argument;

	cli_start(&program, argc, argv);
	cli_next_option(&argument);
	cli_refuse_terminal();
	inputs = cli_open_readers(KS_MAX_STREAMS);
	reader = merge_inputs(&inputs);
	writer = cli_write_stream(cli_check_pointer(ks_reader_header(reader, &cli_error)));
	cli_check(ks_reader_copy(reader, writer, &cli_error));
	ks_reader_free(reader);
	cli_close_streams(&inputs);
	return cli_finish(CLI_OK);
}
