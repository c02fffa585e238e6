#include "marker.h"

bool ks_marker_read_text(const struct ks_field *field, const struct ks_entry *entry,
			 struct ks_bytes *text)
{
	if (!ks_field_read_bytes(field, entry, text))
		return false;
	while (text->size && text->data[text->size - 1] == '\n')
		text->size--;
	return true;
}

/* What follows the first "|"; empty if there is none. */
static struct ks_bytes skip_field(struct ks_bytes text)
{
	const uint8_t *separator = memchr(text.data, '|', text.size);
	size_t skipped = separator ? (size_t)(separator + 1 - text.data) : text.size;

	return (struct ks_bytes){ text.data + skipped, text.size - skipped };
}

bool ks_marker_parse_atrace(struct ks_bytes text, struct ks_atrace_marker *marker)
{
	const uint8_t *cookie;
	uint8_t type;

	if (!text.size || (text.size == 1 ? text.data[0] != 'E' : text.data[1] != '|'))
		return false;
	type = text.data[0];
	/* A malformed B still begins a span, so that its E cannot end the enclosing one. */
	*marker = (struct ks_atrace_marker){ type == 'B' || type == 'S' ? KS_SPAN_BEGIN :
									  KS_SPAN_END,
					     .name = skip_field(skip_field(text)) };
	if (type != 'S' && type != 'F')
		return type == 'B' || type == 'E';
	cookie = memrchr(marker->name.data, '|', marker->name.size);
	if (!cookie)
		return false;
	marker->name.size = (size_t)(cookie - marker->name.data);
	marker->async_key = skip_field(text);
	return true;
}
