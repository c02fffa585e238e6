#include <event-parse.h>

#include "context.h"
#include "delegate.h"
#include "event/format_builder.h"
#include "event/pool.h"

enum {
	LOCATION_AT = KS_COMMON_SIZE,
	VALUE_AT = 16,
	MAX_VALUE = 4096,
	SLACK = 128, /* a struct sockaddr_storage */
};

struct ks_delegate {
	struct tep_handle *tep;
	struct trace_seq seq;
	GHashTable *ids; /* by specifier */
	uint8_t payload[VALUE_AT + MAX_VALUE + SLACK] __attribute__((aligned(8)));
};

struct ks_delegate *ks_delegate_new(struct ks_events *events, bool big_endian)
{
	struct ks_delegate *delegate = KS_NEW(events, struct ks_delegate, 1);

	delegate->tep = ks_events_own(events, tep_alloc(), (GDestroyNotify)tep_free);
	tep_set_file_bigendian(delegate->tep, big_endian ? TEP_BIG_ENDIAN : TEP_LITTLE_ENDIAN);
	tep_set_long_size(delegate->tep, sizeof(int64_t));
	trace_seq_init(ks_events_own(events, &delegate->seq, (GDestroyNotify)trace_seq_destroy));
	delegate->ids = KS_OWN(events,
			       g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL));
	return delegate;
}

static bool is_mask(const char *specifier)
{
	return !strcmp(specifier, "bitmask") || !strcmp(specifier, "cpumask");
}

static bool is_supported(const char *specifier)
{
	return is_mask(specifier) || strchr("MmUh", *specifier) ||
	       (strchr("Ii", *specifier) && specifier[1] && strchr("46S", specifier[1]));
}

/* The size of the value; 0 if it may have any. */
static uint16_t get_fixed_size(const char *specifier)
{
	if (g_ascii_tolower(*specifier) == 'm')
		return 6;
	if (*specifier == 'U' || (*specifier && specifier[1] == '6'))
		return 16;
	return *specifier && specifier[1] == '4' ? 4 : 0;
}

static char *make_print_format(const char *specifier)
{
	if (is_mask(specifier))
		return g_strdup_printf("\"%%s\", __get_%s(located)", specifier);
	if (*specifier == 'h')
		return g_strdup_printf("\"%%*p%s\", %d, __get_dynamic_array(located)", specifier,
				       MAX_VALUE);
	return g_strdup_printf("\"%%p%s\", %s", specifier,
			       get_fixed_size(specifier) ? "REC->fixed" :
							   "__get_dynamic_array(located)");
}

static int define_event(struct ks_delegate *delegate, const char *specifier)
{
	int id = (int)g_hash_table_size(delegate->ids) + 1;
	const struct ks_field_spec fields[] = {
		{ .name = "located", .type = KS_U8_ARRAY }, /* at LOCATION_AT */
		{ .name = "padding", .type = KS_U32 },
		{ "fixed", KS_INLINE_BYTES, .size = get_fixed_size(specifier) }, /* at VALUE_AT */
		{},
	};
	g_autofree char *print = make_print_format(specifier);
	g_autofree char *text =
		ks_format_build_text(&(struct ks_format_spec){ "ks", "value", fields, print }, id);

	tep_parse_event(delegate->tep, text, strlen(text), "ks");
	g_hash_table_insert(delegate->ids, g_strdup(specifier), GINT_TO_POINTER(id));
	return id;
}

bool ks_delegate_print(struct ks_delegate *delegate, GString *out, const char *specifier,
		       struct ks_bytes bytes)
{
	int id = GPOINTER_TO_INT(g_hash_table_lookup(delegate->ids, specifier));
	bool big_endian = tep_is_file_bigendian(delegate->tep);
	struct tep_record record = { .data = delegate->payload,
				     .size = (int)(VALUE_AT + bytes.size + SLACK) };

	if (!is_supported(specifier) || bytes.size > MAX_VALUE ||
	    bytes.size < get_fixed_size(specifier))
		return false;
	if (!bytes.size)
		return true;
	ks_store(delegate->payload + KS_COMMON_TYPE_AT, sizeof(uint16_t), big_endian,
		 (uint64_t)(id ? id : define_event(delegate, specifier)));
	ks_store(delegate->payload + LOCATION_AT, sizeof(uint32_t), big_endian,
		 bytes.size << 16 | VALUE_AT);
	memset(mempcpy(delegate->payload + VALUE_AT, bytes.data, bytes.size), 0, SLACK);
	trace_seq_reset(&delegate->seq);
	tep_print_event(delegate->tep, &delegate->seq, &record, "%s", TEP_PRINT_INFO);
	ks_put(out, delegate->seq.buffer, delegate->seq.len);
	return true;
}
