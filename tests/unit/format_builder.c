#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "event/kernel_events.h"
#include "event/print/printer.h"
#include "event/value_name.h"

constexpr int32_t EVENT_ID = 0x107;
constexpr size_t COMMON_FIELD_COUNT = 4;

/* One machine with one event, and an entry of it. */
static struct {
	struct ks_header *header;
	struct ks_events *events;
	struct ks_symbols *symbols;
	const struct ks_format_spec *spec;
	const struct ks_event *event;
	struct ks_entry entry;
	uint8_t payload[128];
} fixture;

static char *fetch_attachment(void *, uint16_t, const char *name)
{
	return g_strdup(strcmp(name, "printk") ? "1000 T first\n1100 T second\n1200 T end\n" :
						 "0x2000 : \"Start\"\n");
}

static void define_event(const struct ks_format_spec *spec)
{
	struct ks_error err;

	fixture.header = ks_header_new();
	KS_APPEND(fixture.header->machines, fixture.header->n_machines)->long_size = 8;
	(void)KS_APPEND(fixture.header->streams, fixture.header->n_streams);
	assert_int_equal(ks_format_define(fixture.header, 0, EVENT_ID, spec, &err), 0);
	fixture.events = ks_events_new(fixture.header);
	fixture.symbols = ks_symbols_new(fixture.events, fetch_attachment, NULL);
	fixture.spec = spec;
	fixture.entry.event = EVENT_ID;
	fixture.event = ks_events_get(fixture.events, 0, EVENT_ID);
	assert_null(fixture.event->format_error);
}

static int free_fixture(void **)
{
	ks_events_free(fixture.events);
	ks_header_free(fixture.header);
	return 0;
}

static uint32_t encode_entry(uint16_t capacity, const union ks_value *values)
{
	ks_payload_encode_common(fixture.payload, EVENT_ID, 9);
	fixture.entry.data = fixture.payload;
	fixture.entry.size = ks_payload_encode(fixture.payload, capacity, fixture.spec->fields,
					       values,
					       fixture.event->n_fields - COMMON_FIELD_COUNT);
	return fixture.entry.size;
}

static union ks_value make_text(const char *text)
{
	return (union ks_value){ .bytes = ks_bytes_from_string(text) };
}

static void assert_text(struct ks_bytes actual, const char *expected)
{
	g_autofree char *text = g_strndup((const char *)actual.data, actual.size);

	assert_string_equal(text, expected);
}

static void assert_printed(const char *expected)
{
	struct ks_printer *printer = ks_printer_new(fixture.events, fixture.symbols);
	bool is_multiline;

	assert_text(ks_printer_format_entry(printer, &fixture.entry, &is_multiline), expected);
}

static void payload_follows_the_table_and_respects_capacity(void **)
{
	static const struct ks_field_spec fields[] = {
		{ .name = "a", .type = KS_U8 },
		{ .name = "b", .type = KS_STRING },
		{ .name = "c", .type = KS_INLINE_STRING, .size = 3 },
		{ .name = "d", .type = KS_S32 },
		{ .name = "e", .type = KS_S64_ARRAY },
		{},
	};
	static const struct ks_format_spec spec = { "user", "mixed", .fields = fields };
	static const char expected[] = "\7\1\0\0\11\0\0\0" /* common */
				       "\377\30\0\3\0z\0\0\376\377\377\377\33\0\10\0" /* a to e */
				       "xy\0\5\0\0\0\0\0\0\0";
	union ks_value values[] = { { 255 },
				    make_text("xy"),
				    make_text("z"),
				    { -2 },
				    { .bytes = { (const uint8_t[8]){ 5 }, 8 } } };

	define_event(&spec);
	assert_int_equal(encode_entry(64, values), sizeof(expected) - 1);
	assert_memory_equal(fixture.payload, expected, sizeof(expected) - 1);
	assert_printed("a=255 b=xy c=z d=-2 e=[5]");
	assert_int_equal(encode_entry(34, values), 0);
	assert_int_equal(encode_entry(23, values), 0);
	values[2] = make_text("four");
	assert_int_equal(encode_entry(64, values), 0);
}

static void standard_switch_prints_as_the_kernel_does(void **)
{
	const union ks_value values[] = {
		make_text("sh"),  { 9 },  { 120 }, { ks_kernel_parse_state("R+") },
		make_text("cat"), { 10 }, { -1 }
	};

	define_event(ks_kernel_find_event("sched", "sched_switch"));
	encode_entry(sizeof(fixture.payload), values);
	assert_printed(
		"prev_comm=sh prev_pid=9 prev_prio=120 prev_state=R+ ==> next_comm=cat next_pid=10 next_prio=-1");
}

/* expected is NULL for a value without a name. */
static void assert_value_name(const char *field, int64_t isa, int64_t value, const char *expected)
{
	struct ks_value_namer *namer = ks_value_namer_new(
		fixture.events, fixture.event, ks_event_find_field(fixture.event, field));
	struct ks_bytes name;

	assert_non_null(namer);
	encode_entry(sizeof(fixture.payload),
		     (const union ks_value[]){ { isa }, { value }, { value }, { value } });
	assert_int_equal(ks_value_namer_get_name(namer, &fixture.entry, fixture.symbols, &name),
			 expected != NULL);
	if (expected)
		assert_text(name, expected);
}

static void values_are_named_as_the_print_format_names_them(void **)
{
	static const struct ks_field_spec fields[] = {
		{ .name = "isa", .type = KS_U64 },
		{ "reason", KS_U32, .print = "%s",
		  .arguments =
			  "REC->isa == 1 ? __print_symbolic(REC->reason & 0xffff, { 12, \"HLT\" }) : "
			  "__print_symbolic(REC->reason, { 12, \"cr\" })" },
		{ "ip", KS_U64, .print = "%pS" },
		{ "text", KS_U64, .print = "%s" },
		{},
	};
	static const struct ks_format_spec spec = { "kvm", "exit", .fields = fields };

	define_event(&spec);
	assert_null(ks_value_namer_new(fixture.events, fixture.event,
				       ks_event_find_field(fixture.event, "isa")));
	assert_value_name("reason", 1, 0x1000c, "HLT");
	assert_value_name("reason", 2, 12, "cr");
	assert_value_name("reason", 1, 13, NULL);
	assert_value_name("ip", 1, 0x1110, "second");
	assert_value_name("ip", 1, 0xfff, NULL);
	assert_value_name("text", 1, 0x2000, "Start");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test_teardown(payload_follows_the_table_and_respects_capacity,
					  free_fixture),
		cmocka_unit_test_teardown(standard_switch_prints_as_the_kernel_does, free_fixture),
		cmocka_unit_test_teardown(values_are_named_as_the_print_format_names_them,
					  free_fixture),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
