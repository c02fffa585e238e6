#include "clocks.h"
#include "advice.h"
#include "program.h"

char *cli_get_clock_warning(ks_clock_check_fn *check, const struct ks_header *header,
			    uint16_t machine)
{
	struct ks_error err;

	return check(header, machine, &err) ? g_strconcat(err.text, cli_get_advice(&err), nullptr) :
					      nullptr;
}

void cli_note_suspect_clocks(const struct ks_header *header)
{
	for (size_t m = 0; m < header->n_machines; m++) {
		g_autofree char *mixed = cli_get_clock_warning(ks_check_mixed_clocks, header,
							       (uint16_t)m);
		g_autofree char *scaled = cli_get_clock_warning(ks_check_tsc_conversion, header,
								(uint16_t)m);

		if (mixed)
			cli_note("%s: %s", header->machines[m].source, mixed);
		if (scaled)
			cli_note("%s: %s", header->machines[m].source, scaled);
	}
}
