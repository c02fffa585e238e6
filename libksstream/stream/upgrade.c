/* Derives the header keys of version 1.1 from the command lines in a 1.0 header. */
#include "schema.h"

/* Stages are stored as shell words, with each option under its full name. */
static bool has_option(const char *command, const char *option)
{
	g_auto(GStrv) words = NULL;

	return strstr(command, option) && g_shell_parse_argv(command, NULL, &words, NULL) &&
	       g_strv_contains((const char *const *)words, option);
}

static void upgrade_machine(struct ks_machine *machine)
{
	if (machine->n_stages && g_str_has_prefix(machine->stages[0], "ks-read")) {
		machine->formats_complete = true;
		machine->salvaged |= has_option(machine->stages[0], "--salvage");
	}
	for (size_t i = 0; i < machine->n_stages; i++)
		machine->windowed |= has_option(machine->stages[i], "--from") ||
				     has_option(machine->stages[i], "--to");
}

static void upgrade_stream(struct ks_stream *stream)
{
	for (size_t i = 0; i < stream->n_calibrations; i++) {
		const char *step = stream->calibrations[i];

		stream->table_applied |= g_str_has_prefix(step, "--table");
		if (!*stream->conversion &&
		    (g_str_has_prefix(step, "--tsc") || g_str_has_prefix(step, "--hz"))) {
			g_free(stream->conversion);
			stream->conversion = g_strdup(step);
		}
	}
}

void ks_header_upgrade_1_0(struct ks_header *header)
{
	for (size_t m = 0; m < header->n_machines; m++)
		upgrade_machine(&header->machines[m]);
	for (size_t s = 0; s < header->n_streams; s++)
		upgrade_stream(&header->streams[s]);
}
