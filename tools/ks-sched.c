/* ks-sched: adds each task's waits and runs to a stream. */
#include "cli/input.h"
#include "cli/output.h"
#include "cli/value.h"
#include "cli/waits.h"

enum { OPTION_SLEEPS, OPTION_START };

static const struct cli_option options[] = {
	[OPTION_SLEEPS] = { "sleeps", nullptr, "also add ks/sleep, from switch-out to waking" },
	[OPTION_START] = { "start", "EVENT",
			   "start wake-up waits at waking (the default), or at\n"
			   "wakeup, as trace-cmd report -w does" },
	{ 0 },
};

static const struct cli_program program = {
	.name = "ks-sched",
	.operands = "[FILE]",
	.summary = "Add scheduler intervals to a stream: ks/wakeup_latency, ks/preempt_latency,\n"
		   "ks/run, ks/open_wait and ks/discarded. The trace needs sched_switch events,\n"
		   "and sched_waking or sched_wakeup for wake-up waits.",
	.example = "ks-read trace.dat | ks-sched | ks-stat",
	.output_type = CLI_STREAM,
	.options = options,
};

static void refuse_other_start(const struct ks_header *header, enum ks_start start)
{
	for (size_t m = 0; m < header->n_machines; m++) {
		const struct ks_machine *machine = &header->machines[m];

		if (*machine->sched && strcmp(machine->sched, ks_start_names[start]) != 0)
			cli_die("%s: it has been through ks-sched --start %s; start again from ks-read",
				machine->source, machine->sched);
	}
}

int main(int argc, char **argv)
{
	enum ks_start start = KS_START_WAKING;
	const char *start_name = nullptr;
	const char *argument;
	bool with_sleeps = false;
	struct ks_header *header;
	struct ks_reader *reader;
	struct ks_writer *writer;
	struct cli_waits waits;

	cli_start(&program, argc, argv);
	for (int option; (option = cli_next_option(&argument)) >= 0;) {
		if (option == OPTION_SLEEPS) {
			with_sleeps = true;
		} else {
			start_name = argument;
			start = (enum ks_start)cli_parse_choice(argument, ks_start_names);
		}
	}
	cli_refuse_terminal();
	reader = cli_open_stream(&header);
	if (start_name)
		refuse_other_start(header, start);
	waits = cli_waits_derive(reader, start, with_sleeps);
	writer = waits.tracker ? cli_write_stream(header) : cli_copy_stream(header);
	cli_check(ks_reader_copy(reader, writer, &cli_error));
	cli_waits_finish(&waits);
	ks_reader_free(reader);
	return cli_finish(CLI_OK);
}
