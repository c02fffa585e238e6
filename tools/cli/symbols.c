#include "symbols.h"
#include "program.h"

static char *read_attachment(void *reader, uint16_t machine, const char *name)
{
	return cli_check_pointer(ks_reader_get_attachment(reader, machine, name, &cli_error));
}

struct ks_symbols *cli_open_symbols(struct ks_reader *reader, struct ks_events *events)
{
	ks_reader_keep_attachments(reader);
	return ks_symbols_new(events, read_attachment, reader);
}
