/* ks-filter's --where. An input is an expression, a NUL, and a payload to test it on. */
#include "event/expression/filter.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

#define FIELD(field_name, field_kind, field_location, field_offset, field_size, element_width) \
	{ .name = #field_name, \
	  .type = "long", \
	  .kind = KS_FIELD_##field_kind, \
	  .location = KS_LOCATION_##field_location, \
	  .offset = (field_offset), \
	  .size = (field_size), \
	  .width = (element_width), \
	  .is_signed = !(field_offset) }

static struct ks_field fields[] = {
	FIELD(s, NUMBER, FIXED, 0, 8, 8),     FIELD(u, NUMBER, FIXED, 8, 8, 8),
	FIELD(name, STRING, FIXED, 16, 4, 1), FIELD(path, STRING, DATA_LOC, 20, 4, 1),
	FIELD(rel, ARRAY, REL_LOC, 24, 4, 2), FIELD(tail, ARRAY, TAIL, 28, 0, 8),
	FIELD(e, NUMBER, FIXED, 4, 1, 1),
};

static const struct ks_event event = {
	.system = "test",
	.name = "event",
	.text = "\nprint fmt: \"%s\", REC->s < 0 ? \"none\" : "
		"__print_symbolic(REC->e & 15, { 0, \"ZERO\" }, { 1, \"one\" })",
	.fields = fields,
	.n_fields = G_N_ELEMENTS(fields),
};

static char *fetch_attachment(void *, uint16_t, const char *)
{
	return g_strdup("0000000000000010 T start\n4000000000000000 t end\n");
}

static void test_entry(const struct ks_filter *filter, const struct ks_entry *entry)
{
	const struct ks_header header = { .machines = &(struct ks_machine){},
					  .n_machines = 1,
					  .streams = &(struct ks_stream){} };
	struct ks_predicate *predicate = ks_predicate_new(filter, &header, &event);
	struct ks_events *events = ks_events_new(&header);
	struct ks_symbols *symbols = ks_symbols_new(events, fetch_attachment, NULL);
	struct ks_error err;

	for (size_t i = 0; ks_filter_get_field(filter, i); i++)
		ks_predicate_get_binding(predicate, i, &err);
	/* ks-filter records an event as dropped if it cannot match. */
	if (ks_predicate_test(predicate, entry, "sh", symbols, &err) > 0)
		g_assert(ks_predicate_can_match(predicate));
	ks_predicate_free(predicate);
	ks_events_free(events);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	g_autofree char *text = g_strndup((const char *)data, size);
	size_t used = MIN(strlen(text) + 1, size);
	struct ks_filter *filter;
	struct ks_error err;

	/* libc takes exponential time on repeats and back-references. */
	if (strchr(text, '\\') && (strstr(text, "=~") || strstr(text, "!~")))
		return -1;
	filter = ks_filter_new();
	if (!ks_filter_add(filter, text, &err))
		test_entry(filter, &(struct ks_entry){ .data = data + used,
						       .size = (uint32_t)(size - used) });
	ks_filter_free(filter);
	return 0;
}
