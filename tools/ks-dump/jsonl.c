/*
 * One JSON object per entry. Keys beyond the usual ones appear only where they
 * differ from their defaults, and let ks-pack rebuild the entry.
 */
#include "dumper.h"

static char *put_label(char *to, const struct ks_event *event)
{
	to = text_json(PUT(to, ",\"system\":"), event->system, strlen(event->system));
	to = text_json(PUT(to, ",\"event\":"), event->name, strlen(event->name));
	return PUT(to, ",\"fields\":{");
}

/* jq and JavaScript round larger integers. */
static bool fits_double(int64_t value, bool is_signed)
{
	const int64_t limit = INT64_C(1) << 53;

	return value <= limit && value >= (is_signed ? -limit : 0);
}

static bool is_exact_array(const struct ks_field *field, struct ks_bytes bytes)
{
	for (size_t i = 0; field->width == sizeof(int64_t) && i < bytes.size / sizeof(int64_t); i++)
		if (!fits_double(ks_field_read_element(field, bytes.data, i), field->is_signed))
			return false;
	return field->location != KS_LOCATION_FIXED || bytes.size == field->size;
}

/* Some arrays of char hold binary data. What follows a task's name or a last field is padding. */
static bool has_data_after_nul(const struct ks_field *field, const struct ks_entry *entry,
			       size_t length)
{
	struct ks_bytes extent;

	if (field->location == KS_LOCATION_TAIL || !ks_field_read_extent(field, entry, &extent))
		return false;
	for (size_t i = length; i < extent.size; i++)
		if (extent.data[i])
			return !strstr(field->name, "comm");
	return false;
}

/* Clears *is_exact if a reader of the JSON may not get the field's bytes back. */
static char *put_value(char *to, const struct event_text *text, const struct ks_field *field,
		       const struct ks_entry *entry, bool *is_exact)
{
	struct ks_bytes bytes;
	int64_t value;
	char *end;

	if (ks_field_read_number(field, entry, &value)) {
		*is_exact &= fits_double(value, field->is_signed);
		return text_field_number(to, field, value);
	}
	if (field->kind == KS_FIELD_NUMBER || !ks_field_read_bytes(field, entry, &bytes)) {
		*is_exact = false;
		return PUT(to, "null");
	}
	to = reserve_text(to, text, bytes.size);
	if (field->kind == KS_FIELD_ARRAY) {
		*is_exact &= is_exact_array(field, bytes);
		return ks_write_array(to, field, bytes);
	}
	end = text_json(to, bytes.data, bytes.size);
	/* Where nothing was escaped, nothing was invalid. */
	*is_exact &= ((size_t)(end - to) == bytes.size + 2 ||
		      g_utf8_validate_len((const char *)bytes.data, bytes.size, NULL)) &&
		     !has_data_after_nul(field, entry, bytes.size);
	return end;
}

static char *put_key(char *to, const char *name, bool is_first)
{
	return PUT(stpcpy(is_first ? PUT(to, "\"") : PUT(to, ",\""), name), "\":");
}

/* The object "names", if any value has a name. */
static char *put_value_names(char *to, const struct dumper *dumper, const struct event_text *text,
			     const struct ks_entry *entry)
{
	bool is_first = true;

	for (size_t i = 0; i < text->field_count; i++) {
		struct ks_bytes name;

		if (!get_value_name(dumper, &text->fields[i], entry, &name))
			continue;
		to = reserve_text(to, text, name.size);
		to = put_key(is_first ? PUT(to, ",\"names\":{") : to, text->fields[i].field->name,
			     is_first);
		to = text_json(to, name.data, name.size);
		is_first = false;
	}
	return is_first ? to : PUT(to, "}");
}

/* The common fields that are not 0. The type and the pid have keys of their own. */
static char *put_common_fields(char *to, const struct ks_event *event, const struct ks_entry *entry)
{
	for (size_t i = 0; i < event->n_fields && event->fields[i].common; i++) {
		const struct ks_field *field = &event->fields[i];
		int64_t value;

		if (field->offset != KS_COMMON_TYPE_AT && field->offset != KS_COMMON_PID_AT &&
		    ks_field_read_number(field, entry, &value) && value)
			to = text_field_number(put_key(to, field->name, false), field, value);
	}
	return to;
}

static char *put_optional_keys(char *to, const struct ks_header *header,
			       const struct event_text *text, const struct ks_entry *entry)
{
	const struct ks_stream *stream = &header->streams[entry->stream];

	if (!(entry->visible & KS_UNTOUCHED))
		to = text_int(PUT(to, ",\"orig_pid\":"), ks_entry_get_recorded_pid(header, entry));
	if ((entry->visible | KS_UNTOUCHED) != KS_VISIBLE_ALL)
		to = text_uint(PUT(to, ",\"visible\":"), entry->visible);
	if (stream->machine)
		to = text_uint(PUT(to, ",\"machine\":"), stream->machine);
	if (*stream->buffer) {
		size_t size = strlen(stream->buffer);

		to = text_json(PUT(reserve_text(to, text, size), ",\"buffer\":"), stream->buffer,
			       size);
	}
	if (stream->unit != KS_UNIT_NS)
		to = PUT(stpcpy(PUT(to, ",\"unit\":\""), ks_unit_names[stream->unit]), "\"");
	if (!fits_double(entry->ts, true))
		to = PUT(text_int(PUT(to, ",\"raw_ts\":\""), entry->ts), "\"");
	return to;
}

static void print_entry(struct dumper *dumper, const struct event_text *text,
			const struct ks_entry *entry, struct ks_bytes comm)
{
	char *to = cli_reserve(text->max_fixed_size + TEXT_MAX_SIZE(comm.size));
	bool is_exact = !text->event->format_error;
	struct ks_bytes printk;

	to = text_int(PUT(to, "{\"ts\":"), entry->ts);
	to = text_uint(PUT(to, ",\"stream\":"), entry->stream);
	to = text_uint(PUT(to, ",\"cpu\":"), entry->cpu);
	to = text_int(PUT(to, ",\"pid\":"), entry->pid);
	to = text_json(PUT(to, ",\"comm\":"), comm.data, comm.size);
	to = mempcpy(to, text->label.data, text->label.size);
	for (size_t i = 0; i < text->field_count; i++) {
		to = mempcpy(to, text->fields[i].key.data, text->fields[i].key.size);
		to = put_value(to, text, text->fields[i].field, entry, &is_exact);
	}
	to = PUT(to, "}");
	if (text->has_namers)
		to = put_value_names(to, dumper, text, entry);
	if (text->may_have_printk && ks_printer_format_printk(dumper->printer, entry, &printk))
		to = text_json(PUT(reserve_text(to, text, printk.size), ",\"printk\":"),
			       printk.data, printk.size);
	to = put_common_fields(to, text->event, entry);
	to = put_optional_keys(to, dumper->header, text, entry);
	if (!is_exact)
		to = PUT(put_payload_hex(PUT(reserve_text(to, text, entry->size), ",\"raw\":\""),
					 entry),
			 "\"");
	cli_advance(PUT(to, "}\n"));
}

const struct output_format jsonl_format = {
	.shows_hidden = true,
	.put_label = put_label,
	.put_key = put_key,
	.print_entry = print_entry,
};
