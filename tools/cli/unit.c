#include "unit.h"
#include "advice.h"
#include "clock/clock_check.h"

static const struct ks_stream *find_unconverted_stream(const struct ks_header *header)
{
	for (size_t s = 0; s < header->n_streams; s++)
		if (ks_check_clock_unit(header, &header->streams[s]) != KS_UNIT_NS)
			return &header->streams[s];
	return NULL;
}

enum ks_unit cli_unit(const struct ks_header *header)
{
	const struct ks_stream *stream = find_unconverted_stream(header);

	return stream ? ks_check_clock_unit(header, stream) : KS_UNIT_NS;
}

const char *cli_get_conversion_advice(const struct ks_header *header)
{
	return cli_get_conversion_command(
		ks_stream_get_conversion_code(header, find_unconverted_stream(header)));
}
